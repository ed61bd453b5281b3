"""The words that guided mode adds: the turns before a conversation, and the cue before a step."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import zip_longest

from tyke.core.messages import HARNESS, Json, Message, Text, user
from tyke.core.model import Request
from tyke.extensions.small_model.example import (
    HOW_TO,
    LOOK,
    ORDER,
    QUESTION,
    REPLY,
    SORTING,
    Action,
)
from tyke.models.toolcalling.grammar import compact

GUIDE = (
    f'Plan each task: "{ORDER}" if it asks you to change, fix or remove something, '
    f'"{HOW_TO}" if it asks how, whether or what if, else "{QUESTION}". Then name any steps'
)
GENERAL = ("Write a haiku", "Who painted Guernica?")  # tasks that need no step
OPENING = "Real tasks start now."
# Shown, as a small model that is only told to admit what it cannot find still invents an answer.
ABSENT = (
    "pin.txt:\n1: bike 2291\n2: gate 7730\n\nWhat's the safe's code?",
    {REPLY: "I could not find the safe's code in pin.txt."},
)
FROM_RESULT = "(Answer in a sentence.)"
IF_ABSENT = (
    "(The text may put it in other words. If it has nothing on this, say you found nothing.)"
)
READY = {REPLY: "I am ready."}
WORKED_TOOLS = 8  # of those without examples; the rest are only listed
SUMMARY_CHARS = 300


def system(actions: Mapping[str, Action]) -> str:
    """Only the tools' examples shape it, so that agents share the engine's saved prompt."""
    fallbacks = {action.example.instead for action in actions.values()}
    steps = dict.fromkeys(
        f"{LOOK} (in files)"
        if a.kind == "look"
        else a.name + f" ({a.example.about})" * bool(a.example.about)
        for a in actions.values()
        if a.taught and a.name not in fallbacks
    )
    return f"{GUIDE}: {', '.join(steps)}." if steps else f"{GUIDE}."


def opening(request: Request, actions: Mapping[str, Action]) -> list[Message]:
    """Example plans, then the agent's own prompt, which a small model heeds best if it is last.

    The examples are real turns. As lines of a system prompt they cost half, and teach far less.
    """
    own = [action for action in actions.values() if not action.taught]
    plans = [
        *_plans(actions),
        *((_summary(a) or a.name, f"{QUESTION} {a.name}") for a in own[:WORKED_TOOLS]),
    ]
    plans.insert(0, (GENERAL[0], QUESTION))
    plans.insert(len(plans) if own else len(plans) // 2, (GENERAL[1], QUESTION))
    turns = [
        turn for task, plan in plans for turn in (user(f"Task: {task}", HARNESS), _wrote(plan))
    ]
    if any(action.kind == "look" for action in actions.values()):
        asked = ABSENT[0].rpartition("\n")[2]
        turns += [user(f"Task: {asked}", HARNESS), _wrote(f"{QUESTION} {LOOK}")]
        turns += [user(ABSENT[0], HARNESS), _wrote(ABSENT[1])]
    listed = [f"Step {action.name}: {_summary(action)}" for action in own[WORKED_TOOLS:]]
    sections = [text for source, text in request.sections if source != SORTING]
    turns.append(user("\n".join([*listed, OPENING, *sections]), HARNESS))
    return [*turns, replace(_wrote(READY), provider_data={"prefix": True})]


def cue(offered: Iterable[Action], task: str, advice: str = "") -> str:
    """How to take the actions, and the task again: a small model answers what it read last."""
    guides = [f"Example: {_worked(a)}" if a.example.task else _manual(a) for a in offered]
    return "\n".join([*guides, f"Now: {task}" if guides else task, advice]).rstrip()


def _wrote(value: object) -> Message:
    return Message("assistant", (Text(compact(value)),))


def _plans(actions: Mapping[str, Action]) -> Iterator[tuple[str, str]]:
    """The examples whose steps are all on offer, with the questions spread among the orders."""
    known = {*actions, LOOK}
    groups = [action.example.plans.items() for action in actions.values()]
    dealt = [each for row in zip_longest(*groups) for each in row if each]
    usable = [each for each in dealt if known.issuperset(each[1].split()[1:])]
    kinds = [[e for e in usable if e[1].startswith(ORDER) == order] for order in (True, False)]
    spread = {each: (index + 0.5) / len(kind) for kind in kinds for index, each in enumerate(kind)}
    yield from sorted(spread, key=spread.__getitem__)


def _worked(action: Action) -> str:
    example = action.example
    shown = f" ({example.shown})" if example.shown else ""
    return f"{example.task}{shown} => {compact({action.name: [example.args]})}"


def _manual(action: Action) -> str:
    schema = action.tool.schema
    lines = [f"{action.name}: {_summary(action)}"] if action.taught else []
    lines.append(f"Call {action.name}, once for each case that the task asks for. Arguments:")
    for key, about in schema.get("properties", {}).items():
        optional = "" if key in schema.get("required", ()) else ", optional"
        lines.append(f"- {key} ({_type(about)}{optional}) {_described(about)}".rstrip())
    return "\n".join(lines)


def _type(schema: Json | bool) -> str:
    if not isinstance(schema, dict):
        return "any"
    if "enum" in schema:
        return "|".join(map(str, schema["enum"]))
    if isinstance(schema.get("properties"), dict):
        return "{" + ", ".join(schema["properties"]) + "}"
    return (
        f"list of {_type(schema['items'])}" if "items" in schema else str(schema.get("type", "any"))
    )


def _described(schema: Json | bool) -> str:
    return str(schema.get("description", ""))[:SUMMARY_CHARS] if isinstance(schema, dict) else ""


def _summary(action: Action) -> str:
    return " ".join(action.tool.description.split("\n\n")[0].split())[:SUMMARY_CHARS]
