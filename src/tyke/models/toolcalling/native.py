"""Native tool calling, with the calls recovered that a model wrote as text instead."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from tyke.core.bounded_json import check_depth
from tyke.core.events import Emit, Event, RunIO, StreamReset, TextDelta
from tyke.core.messages import Message, Part, Text, Thinking, ToolCall, call_id
from tyke.core.model import Request, Send
from tyke.models.toolcalling.parsers import CLOSERS, NOTATIONS, Schemas

# Text from one of these on is kept off the screen until it is known not to be a call.
MARKS = ("<<tool:", "<tool_call>", "<function=", "[TOOL_CALLS]", "<|", "<｜", "```tool_code")
SIGNS = "<[{(`="  # every notation has one, so plain prose need not be matched against them all
# How the words before a quoted call end.
QUOTING = (
    r"(?i)(?:[`\"']|(?m:^>)|(?:\b(?:example|instance|like(?: this| so)?|such as|as follows|syntax"
    r"|format|would (?:be|write|use|send|call))(?: is)?|e\.g\.)[:,]?\s*)\Z"
)
# Openings in a row that are no call. Each costs a scan of the text, and a model can loop on one.
MOST_MISSES = 50


def prepare(request: Request) -> Request:
    return request


def reply(send: Send, request: Request, io: RunIO, *, rambles: bool = False) -> Message:
    """With `rambles`, a reply that opens with a call counts, and what follows it is dropped."""
    screen = _ProseFilter(io.emit)
    raw = send(request, RunIO(screen.emit, io.ask, io.cancel))
    message = recovered(raw, {tool.name: tool.schema for tool in request.tools}, rambles=rambles)
    if request.must_answer and not raw.calls:  # it may not call, so such markup is only dropped
        prose = (part for part in message.parts if not isinstance(part, ToolCall))
        message = replace(message, parts=tuple(prose))
    screen.finish(message.text)
    return message


def recovered(message: Message, schemas: Schemas, *, rambles: bool = False) -> Message:
    if any("<|" in call.name for call in message.calls):  # gpt-oss leaks control tokens into names
        return replace(message, parts=tuple(map(_named, message.parts)))
    if message.calls:
        return message
    kept = [part for part in message.parts if not isinstance(part, Text)]
    if message.text.strip():
        prose, calls = split(message.text, schemas, rambles=rambles)
    else:  # Qwen3.5 may end its reasoning with its only call
        thought = "".join(part.text for part in kept if isinstance(part, Thinking))
        prose, calls = "", [call for call in split(thought, schemas)[1] if not call.error]
    if not calls:
        return message
    return replace(message, parts=(*kept, *([Text(prose)] if prose else []), *calls))


def split(text: str, schemas: Schemas, *, rambles: bool = False) -> tuple[str, list[ToolCall]]:
    """The prose and the calls of a reply. Calls that prose goes on from are only being quoted."""
    if not any(sign in text for sign in SIGNS):
        return text.strip(), []
    spans = list(_spans(text, schemas))
    if spans and text[spans[-1].end :].strip():
        opens = not text[: spans[0].start].strip() and text[spans[0].end] == "\n"
        return ("", spans[0].calls) if rambles and opens else (text, [])
    edges = [0, *(edge for span in spans for edge in (span.start, span.end)), len(text)]
    prose = [text[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True)]
    return "\n".join(filter(None, prose)), [call for span in spans for call in span.calls]


class _CallSpan(NamedTuple):
    start: int
    end: int
    calls: list[ToolCall]


def _spans(text: str, schemas: Schemas) -> Iterator[_CallSpan]:
    openings = [
        (opening, notation)
        for notation in NOTATIONS.values()
        for opening in re.finditer(notation.opening, text)
    ]
    done = misses = 0
    for opening, notation in sorted(openings, key=lambda pair: pair[0].start()):
        if opening.start() < done:
            continue
        if (misses := misses + 1) > MOST_MISSES:
            return
        if _is_quoted(text[done : opening.start()]):
            continue
        name = opening.groupdict().get("name", "")
        try:
            found, rest = notation.read(text[opening.end() :], name, schemas)
            check_depth([args for _, args in found])
            json.dumps(found, allow_nan=False)  # no server would take NaN back in the history
        except (ValueError, RecursionError) as error:
            # A tag in the middle of a sentence is more likely talk about calls than a bad one.
            if notation.marked and re.search(r"(?:\A|[\n.:!])\s*\Z", text[done : opening.start()]):
                why = f"Not run: the call could not be read, as {error}. Make it again."
                broken = ToolCall(call_id(), name or "unreadable", {}, why)
                yield _CallSpan(opening.start(), len(text), [broken])
                return
            continue
        if notation.marked or all(tool in schemas for tool, _ in found):
            misses = 0
            done = len(text) - len(re.sub(rf"\A{notation.closing}{CLOSERS}", "", rest))
            yield _CallSpan(opening.start(), done, [ToolCall(call_id(), *each) for each in found])


def _is_quoted(before: str) -> bool:
    fenced = len(re.findall(r"(?m)^\s*(?:```|~~~)", before)) % 2
    line = before.rpartition("\n")[2]
    inline = line.count("`") % 2 or line.startswith((">", "    "))
    return bool(fenced or inline or re.search(QUOTING, before[-40:]))


def _named(part: Part) -> Part:
    return replace(part, name=part.name.split("<|")[0]) if isinstance(part, ToolCall) else part


class _ProseFilter:
    """Streams a reply's prose, but not the markup of a call."""

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._shown, self._held = "", ""

    def emit(self, event: Event) -> None:
        if isinstance(event, StreamReset):
            self._shown, self._held = "", ""
        if not isinstance(event, TextDelta) or event.thinking:
            self._emit(event)
            return
        held = self._held + event.text
        marks = MARKS if self._shown else (*MARKS, '{"name"', '```json\n{"name"', "call:")
        starts = (found.start() for found in re.finditer(r"[<\[`]|\A.", held))
        doubtful = (i for i in starts if any(m.startswith(held[i : i + len(m)]) for m in marks))
        cut = next(doubtful, len(held))
        self._show(held[:cut])
        self._held = held[cut:]

    def finish(self, prose: str) -> None:
        if not prose.startswith(self._shown.rstrip()):
            self.emit(StreamReset())
        elif not self._held:
            return
        self._show(prose[len(self._shown) :])

    def _show(self, text: str) -> None:
        if text:
            self._shown += text
            self._emit(TextDelta(text))
