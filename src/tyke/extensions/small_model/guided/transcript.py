"""Writes a conversation as the plain turns that a guided model reads."""

from collections.abc import Iterator, Sequence
from typing import Any

from tyke.core.messages import HARNESS, Context, Image, Message, Part, Text, ToolResult
from tyke.extensions.small_model.example import FIRST_LOOK, REPLY
from tyke.extensions.small_model.guided.turn import GuidedTurn, is_task, note_of
from tyke.models.toolcalling.grammar import compact


def turns(turn: GuidedTurn, cue: str | None) -> list[Message]:
    """The conversation up to the request for a step, or with no `cue` for a plan.

    A task is planned before its first look is shown: a small model sorts a bare task far better.
    """
    messages = turn.request.messages
    written: list[Message] = []
    said: list[Part] = []  # since the model last wrote

    def answer(value: object) -> None:
        written.extend([_user(said), Message("assistant", (Text(compact(value)),))])
        said.clear()

    for index, message in enumerate(messages):
        if is_task(message):
            said += [Text(f"Task: {message.text}"), *(p for p in message.parts if type(p) is Image)]
            plan = _plan_after(messages, index, turn.plan)
            if plan:
                answer(plan)
            if plan is None or plan:
                said += _contexts(message, plan or "", turn)
        elif message.role == "assistant":
            said.append(Text(note_of(message).cue))
            answer(dict([_move(message)]))
        else:
            said += [Text(message.content), *(p for r in message.results for p in _result(r))]
    return [*written, _user([*said, Text(cue or "")])]


def _plan_after(messages: Sequence[Message], index: int, current: str) -> str | None:
    """The plan for the task at `index`: empty if it is yet to be made, None if it had none."""
    for later in range(index + 1, len(messages)):
        if is_task(messages[later]):
            return None
        if plan := note_of(messages[later]).plan:
            return plan
    return current


def _contexts(task: Message, plan: str, turn: GuidedTurn) -> Iterator[Text]:
    """What tyke added to a task, less the parts of the first look that no step has a use for."""
    steps = [turn.actions.get(name) for name in plan.split()[1:]] or [None]
    useful = {source for step in steps for source in (step.example.sees if step else FIRST_LOOK)}
    for part in task.parts:
        if isinstance(part, Context) and (part.source in useful or part.source not in FIRST_LOOK):
            yield Text(part.text)


def _move(reply: Message) -> tuple[str, Any]:
    if not reply.calls:
        return REPLY, reply.content
    if (note := note_of(reply)).wrote:
        return note.action, note.wrote
    if len({call.name for call in reply.calls}) == 1:
        return reply.calls[0].name, [call.args for call in reply.calls]
    return "calls", [{call.name: call.args} for call in reply.calls]


def _result(result: ToolResult) -> list[Part]:
    label = "Result" if result.status == "ok" else "Failed"
    return [Text(f"{label}: {result.text}"), *result.images]


def _user(parts: list[Part]) -> Message:
    text = "\n\n".join(p.text.strip("\n") for p in parts if isinstance(p, Text) and p.text)
    images = [part for part in parts if isinstance(part, Image)]
    return Message("user", (Text(text or "Go on."), *images), HARNESS)
