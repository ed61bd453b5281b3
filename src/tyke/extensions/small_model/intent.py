"""Finds out whether the person asked a question or gave an order, by asking the model."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import zip_longest

from tyke.core.messages import HARNESS, Message, Text, user
from tyke.core.model import Request, ToolSpec
from tyke.extensions.small_model import mentions
from tyke.extensions.small_model.confidence import RIVALS, Intent, intent_of
from tyke.extensions.small_model.example import HOW_TO, KINDS, ORDER, QUESTION

GUIDE = (
    f'If asked to sort a message, say "{ORDER}" if it orders a change to files, '
    f'"{HOW_TO}" if it asks how, whether or what if, else "{QUESTION}"'
)
ASKING = f'Sort this message, with one word, "{QUESTION}", "{HOW_TO}" or "{ORDER}":'
LONGEST_REREAD = 1000  # tokens of a conversation
SCHEMA = {
    "type": "object",
    "properties": {"sort": {"enum": list(KINDS)}},
    "required": ["sort"],
    "additionalProperties": False,
}


def guide(tools: Sequence[ToolSpec]) -> str:
    """Examples for the system prompt. Without any, a small model takes all for an order.

    Empty if no tool is known to change files.
    """
    lines = [f"{task} => {kind}" for task, kind in _examples(tools)]
    return "\n".join([f"{GUIDE}:", *lines]) if lines else ""


def ask(request: Request, task: str, send: Callable[[Request], Message]) -> Intent:
    """What `task` is. An answer that cannot be read counts as a question, which is harmless.

    The first question extends `request`, so that a server's cache holds all the rest. But there a
    model leans towards "order". So that is checked without the conversation, with the examples as
    turns, unless the conversation is too long for the server to read again.
    """
    task = mentions.ends(task, 300)
    first = _sort(request, [*request.messages, user(f"{ASKING}\n{task} =>", HARNESS)], send)
    if first == "question" or sum(m.tokens for m in request.messages) > LONGEST_REREAD:
        return first
    pairs = [
        (f"{GUIDE}.", "Understood."),
        *((f"Sort: {t}", k) for t, k in _examples(request.tools)),
    ]
    turns = [
        turn
        for asked, said in pairs
        for turn in (user(asked, HARNESS), Message("assistant", (Text(said),)))
    ]
    turns[-1] = replace(turns[-1], provider_data={"prefix": True})
    return _sort(request, [*turns, user(f"Sort: {task}", HARNESS)], send)


def _sort(request: Request, messages: list[Message], send: Callable[[Request], Message]) -> Intent:
    """The schema is a second resort: with it some servers drop the tools, which head the prompt."""
    plain = replace(
        request, messages=messages, schema=None, temperature=0, think="off", max_tokens=4
    )
    weighed = replace(plain, top_logprobs=RIVALS)
    for attempt in (weighed, replace(plain, schema=SCHEMA, must_answer=True, max_tokens=16)):
        reply = send(attempt)
        if said := re.fullmatch(rf"(?i)\W*(?:sort\W+)?({'|'.join(KINDS)})\W*", reply.text):
            return intent_of(said[1].lower(), reply)
    return "question"


def _examples(tools: Sequence[ToolSpec]) -> list[tuple[str, str]]:
    """Tasks and their kinds: one of each kind from each tool that works on files."""
    found: dict[str, list[tuple[str, str]]] = {kind: [] for kind in KINDS}
    for tool in tools:
        plans = [each for e in tool.examples if e.sees for each in e.plans.items()]
        for kind, task in {plan.split()[0]: task for task, plan in reversed(plans)}.items():
            found[kind].append((task, kind))
    dealt = [each for row in zip_longest(*found.values()) for each in row if each]
    return dealt if found[ORDER] else []
