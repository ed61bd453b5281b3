"""Decides, from the plan and the results so far, what the model may do next."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile, groupby, takewhile

from tyke.extensions.small_model.example import FILE, LISTING, LOOK, ORDER, PASSAGES, TABLE, Action
from tyke.extensions.small_model.guided.turn import GuidedStep, GuidedTurn

TRIES = 2  # at one step
FEW_FILES = 20  # a first look lists as many by name
SPARE_STEPS = 4  # beyond those planned


@dataclass(frozen=True)
class Offer:
    """With neither actions nor a reply, the turn is over, and tyke reports what was done."""

    actions: Sequence[Action] = ()
    reply: bool = False
    todo: Sequence[str] = ()  # the planned steps that are left
    planned: bool = False  # any of the actions serves the first of those
    worked: bool = True  # an example may be shown

    @property
    def then(self) -> Sequence[str]:
        return self.todo[self.planned :]


def next_offer(turn: GuidedTurn) -> Offer:
    if turn.request.must_answer:
        return Offer(reply=True)
    if not turn.steps:
        return offer_for(turn, _steps_of_plan(turn))
    last = turn.steps[-1]
    refused = any(result.status not in ("ok", "error") for result in last.results)
    if refused or len(turn.steps) >= len(turn.plan.split()) + SPARE_STEPS:
        return stop(turn)
    # A command that fails has still run, and what it printed may be what was wanted.
    if last.succeeded or not last.action or last.action.kind == "call":
        return offer_for(turn, last.note.then)
    return _retry(turn, last, last.action)


def stop(turn: GuidedTurn) -> Offer:
    """End the turn. A model's own account of an order would claim work that was never done."""
    reports = _is_for_changes(turn) and turn.steps and turn.request.schema is None
    return Offer(reply=not reports)


def report(turn: GuidedTurn) -> str:
    """What was done and what was not, in the tools' own words."""
    changes = [s for s in turn.steps if s.action and s.action.kind == "change"]
    done = [result for step in changes for result in step.results if result.status == "ok"]
    lines = [result.text.strip() for result in done]
    last = turn.steps[-1]
    failed = [result for result in last.results if result.status != "ok"]
    lines += [
        f"Not done. {result.text.strip().splitlines()[0]}"
        for result in failed
        if result.text.strip()
    ]
    if left := [name for name in last.note.then if name != LOOK]:
        lines.append(f"I did not get to these steps: {', '.join(left)}.")
    return "\n".join(dict.fromkeys(lines)) or "I could not do that."


def _steps_of_plan(turn: GuidedTurn) -> list[str]:
    """The planned steps, fitted to the first look, which the model had not seen when it planned."""
    steps = [name for name, _ in groupby(turn.plan.split()[1:])]  # one step can make many calls
    gathering = {LOOK, *(action.name for action in turn.of_kind("compute"))}
    needed = [a.name for a in turn.actions.values() if turn.shows(a.example.follows)]
    commands = {action.name for action in turn.of_kind("call") if action.example.sees}
    only_reads = turn.plan.split()[0] != ORDER or set(steps) - gathering - commands
    if only_reads and len(turn.named) == 1 and not turn.shows(FILE):
        gathering |= commands  # one on a table would only do a query's work, and worse
    if needed and (not steps or steps[0] in gathering):
        return [needed[0], *dropwhile(gathering.__contains__, steps)]
    return [step for step in steps if step != LOOK or not turn.shows(FILE, PASSAGES)]


def offer_for(turn: GuidedTurn, todo: Sequence[str]) -> Offer:
    """The offer when these are the steps that are left."""
    todo = [name for name in todo if name == LOOK or name in turn.actions]
    if not todo:
        return _after_plan(turn)
    looking = _ways_to_look(turn)
    if todo[0] == LOOK:
        listed = turn.shows(LISTING) and len(todo) == 1  # which may be all that was asked for
        return Offer(looking, listed or not looking, todo, planned=True)
    action = turn.actions[todo[0]]
    if action.line_key and not turn.shows(FILE):
        if looking and not turn.has_seen_text:
            return Offer(looking, todo=todo)
        action = turn.actions.get(action.example.instead, action)
    if not (turn.named or turn.missing or turn.shows(FILE)):
        action = turn.actions.get(action.example.wider, action)
    # The plan may be a mistake if it makes a file that nobody named, or follows a failure.
    unnamed = action.hints.get("path") == "new" and not (turn.named or turn.missing)
    doubtful = unnamed or any(not step.succeeded for step in turn.steps[-1:])
    milder = turn.actions.get(action.example.milder)
    actions = [action, milder] if milder and turn.quotes_a_file else [action]
    if milder and turn.quotes_a_line and turn.plan.split()[1:] == [action.name]:
        actions = [milder]
    return Offer(actions, doubtful and not turn.request.must_call, todo, planned=True)


def _ways_to_look(turn: GuidedTurn) -> Sequence[Action]:
    """Among many files, of which none has come up, opening one could only be a guess."""
    looking = turn.of_kind("look")
    leads = turn.named or turn.missing or turn.shown or turn.shows(FILE, TABLE, PASSAGES)
    if leads or len(turn.files) <= FEW_FILES:
        return looking
    return [action for action in looking if action.hints.get("path") != "file"] or looking


def _after_plan(turn: GuidedTurn) -> Offer:
    last = turn.steps[-1].action if turn.steps else None
    if last and last.kind == "change":
        return stop(turn)
    planned = turn.plan.split()[1:]
    if last and (last.kind == "compute" or last.example.follows) and not turn.request.must_call:
        return Offer(reply=True)  # its result is the answer, and the model would only make it again
    actions = turn.of_kind("look", "compute") if planned or turn.request.must_call else ()
    if any(action.name in planned for action in turn.of_kind("call")):
        actions += turn.of_kind("call")  # one call's result may be what another needs
    return Offer(actions, reply=not (turn.request.must_call and actions))


def _retry(turn: GuidedTurn, last: GuidedStep, action: Action) -> Offer:
    failures = takewhile(lambda step: not step.succeeded, reversed(turn.steps))
    if len(list(failures)) >= TRIES:
        return stop(turn)
    others = _ways_to_look(turn) if last.found_nothing and not action.example.follows else ()
    return Offer(others or [action], False, last.note.todo, last.note.todo != last.note.then)


def _is_for_changes(turn: GuidedTurn) -> bool:
    kind, *steps = turn.plan.split()
    return kind == ORDER and any(action.name in steps for action in turn.of_kind("change"))
