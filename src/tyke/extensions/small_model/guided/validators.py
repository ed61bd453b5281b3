"""Checks on a step. One that doubts it makes another offer, and never rewrites it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tyke.core.messages import Part, Text, ToolCall
from tyke.extensions.small_model import mentions
from tyke.extensions.small_model.example import FILE, LOOK, PASSAGES, Action
from tyke.extensions.small_model.guided.steps import Offer, offer_for, stop
from tyke.extensions.small_model.guided.turn import GuidedTurn

SHORT = 60  # characters: a text of this length is a result, where a longer one is composed


def repeated(
    turn: GuidedTurn, offer: Offer, action: Action, calls: Sequence[ToolCall]
) -> Offer | None:
    """The same calls again, with nothing changed in between, would give the same results."""
    made = []
    for step in reversed(turn.steps):
        if not any(result.pending for result in step.results):
            made += [(call.name, call.args) for call in step.calls]
        if any(result.changed for result in step.results):
            break
    if not all((call.name, call.args) in made for call in calls):
        return None
    # A plan may list a step twice where one reply made both its calls.
    return offer_for(turn, offer.then) if offer.planned and turn.steps[-1].succeeded else stop(turn)


def copied(
    turn: GuidedTurn, offer: Offer, action: Action, calls: Sequence[ToolCall]
) -> Offer | None:
    """The example's own arguments were written, though they are not in the task or the files."""
    own = (action.example.args or {}).items()
    foreign = any(isinstance(text, str) and text.strip("*") not in turn.evidence for _, text in own)
    same = any(own <= call.args.items() for call in calls)
    return replace(offer, worked=False) if same and foreign and action.kind == "change" else None


def guessed(
    turn: GuidedTurn, offer: Offer, action: Action, calls: Sequence[ToolCall]
) -> Offer | None:
    """A figure from nowhere is about to be saved, though there is a tool to work it out."""
    computing = turn.of_kind("compute")
    if action.hints.get("path") != "new" or any(step.action in computing for step in turn.steps):
        return None
    texts = [text for call in calls for text in call.args.values() if isinstance(text, str)]
    doubted = any(mentions.unfounded(text, turn.evidence) for text in texts if len(text) <= SHORT)
    has_operands = len(mentions.figures(turn.task)) > 1 or turn.has_seen_text
    return Offer(computing, todo=offer.todo) if doubted and computing and has_operands else None


def wasteful(
    turn: GuidedTurn, offer: Offer, action: Action, calls: Sequence[ToolCall]
) -> Offer | None:
    """Removing a file that this turn has just changed is far more likely a slip than a wish."""
    changed = {name for step in turn.steps for result in step.results for name in result.changed}
    doubted = action.example.destroys and any(call.args.get("path") in changed for call in calls)
    return offer_for(turn, offer.then) if doubted else None


def unsupported(turn: GuidedTurn, offer: Offer, answer: str) -> Offer | None:
    """The plan was to look, but there was no search, and the answer is not from the first look.

    A model that has looked in another way is left alone, unless that began as a guess that failed.
    """
    searching = [action for action in turn.actions.values() if action.example.last_resort]
    if LOOK not in turn.plan.split() or turn.shows(FILE) or not searching:
        return None
    guessed = not turn.named and all(not step.succeeded for step in turn.steps[:1])
    if turn.steps and (not guessed or any(step.action in searching for step in turn.steps)):
        return None
    results = [result.text for step in turn.steps for result in step.results]
    # The passages' title is tyke's own, and would support "I found nothing".
    looked = [each.body if each.source == PASSAGES else each.text for each in turn.look]
    shown = "\n".join([*looked, *results])
    listed = mentions.named_files(answer, turn.files) and not turn.shows(PASSAGES)
    supported = mentions.support(answer, turn.task, shown) >= mentions.SUPPORTED
    if listed or (supported and not mentions.unfounded(answer, turn.evidence)):
        return None
    return Offer(searching, todo=[LOOK], planned=True)


def doubts(
    turn: GuidedTurn, offer: Offer, action: Action | None, parts: Sequence[Part]
) -> Iterator[tuple[str, Offer]]:
    """The name of each check that doubts a step, and its offer."""
    calls = [part for part in parts if isinstance(part, ToolCall) and not part.error]
    for check in (repeated, copied, guessed, wasteful):
        if action and calls and (better := check(turn, offer, action, calls)):
            yield check.__name__, better
    answer = "".join(part.text for part in parts if isinstance(part, Text))
    if answer and not turn.request.must_answer and (better := unsupported(turn, offer, answer)):
        yield unsupported.__name__, better
