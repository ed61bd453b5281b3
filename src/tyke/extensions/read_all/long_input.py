"""Reads a prompt's attachments in parts, when they are too long for the model's window."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from tyke.core.compaction import admit, count_tokens
from tyke.core.errors import TykeError, UsageError
from tyke.core.events import Level, Notice, TextDelta
from tyke.core.messages import HARNESS, Message, Text, attached, attachment, user
from tyke.core.model import Request, Send
from tyke.core.output import OutputValidator
from tyke.core.text import listed, truncate
from tyke.documents.read.document import from_text
from tyke.extensions.read_all.points import KINDS, bulleted, condensed, gather
from tyke.extensions.read_all.portions import SMALLEST_PORTION, cut, header_of, portions, size_of
from tyke.extensions.read_all.reader import Overlong, PartReader, Unanswered
from tyke.tools.base import ToolContext
from tyke.tools.extension import Extension

REWRITE = {"rewrite": "write the whole text again: translate, correct, convert or restyle it"}
COUNT = {"count": "count or add up the lines or rows"}
ONE_PART = (
    "The input is one part of a long text. Give only the result for this part, with no remark."
)
UNMERGED = (
    "The input was read in parts, and their answers do not join up under the schema. "
    "Ask for texts and lists only, or send less."
)
LONGEST_TASK = 2_000  # bytes of the agent's prompt, which go with each part
LARGEST_REWRITE = 12_000  # bytes at once, so that the reply is within any model's output limit
LINES_OF_DATA = 50  # to a paragraph: no prose has as many

Texts = Sequence[tuple[str, str]]  # each with its name


class LongInput(Extension):
    """`shortened` gives the message to log and send. If the answer is as long as the input,
    no one reply can hold it, and `reply` then puts it together.
    """

    def __init__(self) -> None:
        self._words = ""
        self._to_rewrite: Texts = ()
        self._list = ""  # the answer, when it is a list that the window cannot hold

    def shortened(self, context: ToolContext, request: Request, message: Message) -> Message:
        """`message` with notes in place of its attachments. `request` is the agent's own."""
        rest = replace(message, parts=tuple(p for p in message.parts if not attachment(p)))
        admit(request, rest, context.capabilities)
        reader, self._words = PartReader(context), message.words
        texts = [(name, context.run.redact(text)) for name, text in message.attachments]
        what = listed([name for name, _ in texts], 3)
        if sum(size_of(text) for _, text in texts) > reader.most_bytes:
            raise UsageError(
                f"There is over {reader.most_bytes / 10**6:g} MB of text in {what}, which is the "
                "most that this model reads in parts. Send less, or have the agent search it."
            )
        # A text filter's task is in its prompt. That of an agent with tools is about the tools.
        own = "" if request.tools and self._words else truncate(request.system, LONGEST_TASK)
        task = f"{own}\n{self._words}".strip()
        kinds = KINDS | REWRITE
        if any(text.count("\n") > LINES_OF_DATA * (text.count("\n\n") + 1) for _, text in texts):
            kinds |= COUNT
        kind = reader.choose(task, kinds)
        if kind == "count":
            raise UsageError(
                f"The model's window cannot hold {what}, and a count or sum made in parts would "
                "be wrong. Name the file in the prompt of an agent that has query_table."
            )
        if kind == "rewrite":
            self._to_rewrite, note = texts, "[Too long to keep here. It was sent in parts.]"
        else:
            free = context.capabilities.window - count_tokens(replace(request, messages=[rest]))
            room = min(free * 3 // 2, 2 * reader.size)
            note = self._notes(context, reader, texts, task, kind, room)
        gap = "\n\n" if self._words else ""
        short = attached(what, note, "<input>\n", "\n</input>")
        return replace(rest, parts=(*rest.parts, replace(short, text=gap + short.text)))

    def _notes(
        self,
        context: ToolContext,
        reader: PartReader,
        texts: Texts,
        task: str,
        kind: str,
        room: int,
    ) -> str:
        what = listed([name for name, _ in texts], 3)
        parts = [
            part
            for name, text in texts
            for part in portions(name, from_text([text], markdown=True).blocks(), reader.size)
        ]
        reader.announce(what, len(parts), sum(size_of(text) for _, text in texts))
        found = gather(reader, what, parts, task, kind == "summary")
        points = [point._replace(place="") for point in found.points]
        notes = bulleted(points, named=len(texts) > 1)
        read = f"all {len(parts):,} parts of {what}"
        if found.unread:
            read = f"{what}, except for {listed(list(found.unread))}, which got no usable reply"
        if size_of(notes) > room and kind == "list":  # to condense it would lose items
            self._list, notes = notes, f"(A list of {len(points):,} items, too long to keep here.)"
        elif size_of(notes) > room:
            notes = bulleted(condensed(reader, points, task, room))
            read += f", condensed from {len(points):,} points"
        level: Level = "warn" if found.unread else "info"
        context.run.emit(Notice(f"The answer is from notes on {read}.", level))
        notes = notes or "Nothing in it bears on the task."
        return f"[Too long to show whole. These are notes on {read}.]\n{notes}"

    def reply(self, context: ToolContext, request: Request, send: Send) -> Message:
        texts, found = self._to_rewrite, self._list
        self._to_rewrite, self._list = (), ""
        if found and request.schema is None:
            return Message("assistant", (Text(found),), HARNESS)
        if found:
            texts = [("the list", found)]
        if not texts:
            return send(request, context.run)
        if request.tools:
            context.run.emit(Notice("The answer is written part by part, so no tool is used."))
        reader = PartReader(context)
        answer = self._rewritten(context, reader, replace(request, tools=(), guide=None), texts)
        return Message("assistant", (Text(answer),), reader.author)

    def _rewritten(
        self, context: ToolContext, reader: PartReader, request: Request, texts: Texts
    ) -> str:
        """What the agent makes of each part, in order."""
        size = min(reader.size * 2 // 3, LARGEST_REWRITE)
        jobs = []
        for name, text in texts:
            header = header_of(text)
            for number, piece in enumerate(cut(text, size)):
                title = f"\n\n{name}:\n" if len(texts) > 1 and not number else ""
                jobs.append((title, piece, header if number else ""))
        what = listed([name for name, _ in texts], 3)
        reader.announce(what, len(jobs), sum(size_of(text) for _, text in texts))

        def work(job: tuple[str, str, str]) -> list[str]:
            title, piece, header = job
            answers = list(self._answers(reader, request, piece, header))
            return answers if request.schema is not None else [title, *answers]

        written: list[str] = []
        for answers in reader.each(f"Working through {what}", work, jobs):
            written += answers
            if request.schema is None:
                context.run.emit(TextDelta("".join(answers)))
        if request.schema is None:
            return "".join(written)
        whole = Message("assistant", (Text(json.dumps(reduce(_merged, map(json.loads, written)))),))
        text, complaint = OutputValidator().check(whole, request.schema, request.fits)
        if complaint:
            raise TykeError(UNMERGED)
        return text

    def _answers(
        self, reader: PartReader, request: Request, piece: str, header: str
    ) -> Iterator[str]:
        """The agent's answer to `piece`, with the white space that followed that."""
        if not piece.strip():
            yield from [piece] if request.schema is None else []
            return
        body = piece.strip("\n").rstrip()
        prompt = f"{self._words}\n\n<input>\n{body}\n</input>" if self._words else body
        sections = [*request.sections, ("long input", ONE_PART)]
        if header:
            sections.append(("long input", f"It continues a table with the header: {header}"))
        try:
            text = reader.answer(replace(request, sections=sections, messages=[user(prompt)]))
        except Unanswered as error:
            if not isinstance(error, Overlong) or size_of(piece) <= SMALLEST_PORTION:
                raise TykeError(f"Stopped at the part that begins “{body[:60]}”. {error}") from None
            for half in cut(piece, size_of(piece) * 3 // 5):
                yield from self._answers(reader, request, half, header)
            return
        yield text + piece[len(piece.rstrip()) :]


def _merged(first: Any, second: Any) -> Any:
    """The JSON answers to two parts, as one."""
    if first is None or second is None:
        return second if first is None else first
    if isinstance(first, dict) and isinstance(second, dict):
        return {key: _merged(first.get(key), second.get(key)) for key in first | second}
    if isinstance(first, list) and isinstance(second, list):
        return first + second
    if first == second:
        return first
    if isinstance(first, str) and isinstance(second, str):
        return f"{first}\n\n{second}"
    raise TykeError(UNMERGED)
