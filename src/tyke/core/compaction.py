"""Keeps each request inside the model's window."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from operator import attrgetter

from tyke.core.codec import redacted
from tyke.core.errors import ModelError, Problem
from tyke.core.events import Event, Notice, RunIO, StreamReset, TextDelta
from tyke.core.messages import HARNESS, Image, Message, ToolResult, estimate, user
from tyke.core.model import Capabilities, Model, Request
from tyke.core.run_context import RunContext
from tyke.core.text import truncate

OLD_RESULT_BYTES = 300
SUMMARY = "Summary of the earlier part of this conversation:\n"
SUMMARISE = (
    "Summarise this part of a conversation for the assistant that continues it. Keep what was "
    "asked, what was done and found, names of files, and what is left to do. Be brief."
)


def result_limit(window: int) -> int:
    """The bytes of one tool result that a model gets: about a seventh of its window."""
    return max(4_000, min(50_000, window // 2))


def count_tokens(request: Request) -> int:
    """The tokens that a request takes: our estimate, or the server's last count if higher."""
    guess = _fixed(request) + _size(request.messages)
    for back, message in enumerate(reversed(request.messages)):
        if message.usage:
            since = request.messages[len(request.messages) - back - 1 :]
            return max(guess, message.usage.input + _size(since))
    return guess


def crowds(request: Request, prompt: Message, window: int) -> bool:
    """Whether `prompt` leaves no room for what extensions add to it, even with no history."""
    return count_tokens(replace(request, messages=[prompt])) > _room(window) - min(
        window // 16, 2_000
    )


def admit(request: Request, prompt: Message, capabilities: Capabilities) -> None:
    """Refuse a prompt that no compaction could make room for, before it enters the history."""
    if not capabilities.vision and any(isinstance(part, Image) for part in prompt.parts):
        raise ModelError(
            Problem("This model cannot see images. Choose one that can", ", with -m.", "model")
        )
    _refuse_over(count_tokens(replace(request, messages=[prompt])), capabilities.window)


def reply(
    model: Model, request: Request, run: RunContext, send: Callable[[Request], Message]
) -> Message:
    """What `send` answers to the request, once room has been made for it."""
    capabilities = model.connect(run)
    room = _cheap_room(request, capabilities)
    if count_tokens(request) > room:
        request = compact(model, request, run, room // 2)
        _refuse_over(count_tokens(request), capabilities.window)
    try:
        return send(request)
    except ModelError as error:
        if error.error_kind != "overflow":
            raise
        window = model.connect(run).window  # the error may have told it
        smaller = compact(model, request, run, min(count_tokens(request), _room(window)) // 2)
        if smaller is request:
            _refuse_over(count_tokens(request), window)
            raise
    run.emit(StreamReset())
    return send(smaller)


def _cheap_room(request: Request, capabilities: Capabilities) -> int:
    """The room at the model's lower price, unless to stay there would lose what the person sent."""
    if capabilities.dearer_above:
        room = _room(min(capabilities.dearer_above, capabilities.window))
        prompts = [message for message in request.messages if message.opens_turn]
        if _fixed(request) + _size(prompts) <= room // 2:
            return room
    return _room(capabilities.window)


def compact(model: Model, request: Request, run: RunContext, target: int) -> Request:
    """Shrink the history towards `target` tokens: clip old results, then summarise."""
    if len(request.messages) < 2:
        return request
    before = count_tokens(request)
    # Counts from the server describe the old history.
    original = [replace(m, usage=None) if m.usage else m for m in request.messages]
    # Digits and many scripts take more tokens than we guess, and from here on we can only guess.
    target = target * (_fixed(request) + _size(original)) // before
    budget = target - _fixed(request)
    groups = [i for i, message in enumerate(original) if message.role != "tool"]
    messages = _clipped(original[: groups[-1]], OLD_RESULT_BYTES) + original[groups[-1] :]
    if _size(messages) > budget:
        messages = _summarised(model, messages, groups, run, budget)
    if (excess := _size(messages) - target) > 0:  # the latest results are too much
        results = [r for message in messages for r in message.results]
        share = (sum(len(r.text) for r in results) - excess * 3) // max(len(results), 1)
        messages = _clipped(messages, max(share, 4 * OLD_RESULT_BYTES))
    if messages == original:
        return request
    run.conversation.rewrite(messages)
    request = replace(request, messages=messages)
    run.emit(Notice(f"Compacted the history from {before:,} to {count_tokens(request):,} tokens."))
    return request


def _summarised(
    model: Model, messages: list[Message], groups: list[int], run: RunContext, budget: int
) -> list[Message]:
    """Replace the oldest whole call groups by a summary, keeping the task and what is pinned."""
    asked = [i for i in groups if messages[i].opens_turn]
    # The latest prompt may be only "go on", so the first stays too unless it is bulky.
    task = {asked[-1], *(i for i in asked[:1] if messages[i].tokens <= max(budget // 4, 200))}
    cut, kept = groups[-1], _size([*messages[groups[-1] :], *(messages[i] for i in task)])
    for start in reversed(groups[:-1]):
        kept += _size(messages[start:cut])
        if kept > budget * 2 // 3:
            break
        cut = start
    for start, end in pairwise(groups):
        if any(result.pinned for message in messages[start:end] for result in message.results):
            task.update(range(start, end))
    old = [message for i, message in enumerate(messages[:cut]) if i not in task]
    if not old:
        return messages
    note = user(run.redact(SUMMARY + _summary(model, old, run)), HARNESS)
    return [*(messages[i] for i in sorted(task) if i < cut), note, *messages[cut:]]


def _summary(model: Model, old: list[Message], run: RunContext) -> str:
    def unstreamed(event: Event) -> None:
        if not isinstance(event, TextDelta | StreamReset):
            run.emit(event)

    room = _room(model.connect(run).window)
    length = max(200, min(2_000, room // 10, _size(old) // 4))
    transcript = "\n".join(map(_line, old))
    size = min(len(transcript.encode()), max(room - length, 500) * 7 // 2)
    while True:
        request = Request([("summary", SUMMARISE)], [user(truncate(transcript, size))])
        try:
            io = RunIO(unstreamed, run.ask, run.cancel)
            summary = run.metered(model)(replace(request, max_tokens=length), io)
        except ModelError as error:
            if error.error_kind != "overflow" or size < 2_000:
                raise
            size //= 2
        else:
            run.conversation.note_summary(redacted(summary, run.redact))
            return truncate(summary.text or transcript, length * 4)


def _clipped(messages: Sequence[Message], limit: int) -> list[Message]:
    def short(result: ToolResult) -> ToolResult:
        if result.pinned:
            return result
        return replace(result, text=truncate(result.text, limit), display="", diff=False, images=())

    return [replace(m, parts=tuple(map(short, m.results))) if m.results else m for m in messages]


def _line(message: Message) -> str:
    calls = [truncate(f"{call.name}({call.args})", OLD_RESULT_BYTES) for call in message.calls]
    words = [message.text, *calls, *(result.text for result in message.results)]
    return f"{message.role}: " + " ".join(filter(None, words))


def _fixed(request: Request) -> int:
    tools = sum(estimate(f"{t.name}{t.description}{t.schema}") for t in request.tools)
    return estimate(request.system) + tools


def _size(messages: Sequence[Message]) -> int:
    return sum(map(attrgetter("tokens"), messages))


def _room(window: int) -> int:
    """The part of a window that a request may fill; the rest is for the reply."""
    return window - min(window // 8, 16_000)


def _refuse_over(tokens: int, window: int) -> None:
    if tokens > _room(window):
        raise ModelError(
            Problem.of_model(
                f"The input takes about {tokens:,} tokens, but the model's window is {window:,} "
                f"({_room(window):,} for input). Send less, or choose a larger model"
            ),
            "overflow",
        )
