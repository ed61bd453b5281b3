"""Turns a run's events into blocks for a screen: written on one thread, and read on another."""

from __future__ import annotations

import json
import re
import threading
import time
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.console import RenderableType
from rich.control import Control
from rich.segment import ControlType
from rich.text import Text

from tyke.core.events import Event, Notice, Progress, RunEnd, StreamReset, TextDelta, ToolProgress
from tyke.core.messages import Message, ToolCall, ToolResult
from tyke.core.text import escape_controls
from tyke.frontends.terminal.lines import MARKS, amount, call_line, result_line
from tyke.frontends.terminal.margin import Margin
from tyke.frontends.terminal.reasoning import Reasoning
from tyke.frontends.terminal.screen import DIFF, NOTICES
from tyke.safety.changes import summary

if TYPE_CHECKING:
    from tyke.frontends.terminal.markdown import Blocks

FOLD = 20  # lines of a diff or a message that are shown unasked
LIVE = 6  # lines at the end of a running command's output
CHUNK = 100  # lines to a block, so that none takes long to draw
LONGEST_LINE = 2_000
SLICE = 0.03  # seconds of drawing, before the keyboard gets its turn
COLOURS = r"\x1b\[[0-9;?]*[A-Za-z]"


class Transcript:
    def __init__(self, verbose: bool = False) -> None:
        self.verbose = verbose
        self.status = ""  # what is going on now
        self.waiting: deque[RenderableType] = deque()  # finished, and not yet on the screen
        self._lock = threading.RLock()
        self._answer: Blocks | None = None
        self._partial = ""  # a program's unfinished line
        self._live = ""  # the end of a running command's output
        self._reasoning = Reasoning(self.say)
        self._gap = True
        self._calls: dict[str, ToolCall] = {}
        self._folded: deque[tuple[ToolCall, ToolResult]] = deque(maxlen=50)
        self._detail = ""  # the last one shown, which a result need not repeat

    def finished(self) -> Iterator[RenderableType]:
        """The blocks that are ready, for as long as the reader draws them within one slice."""
        end = time.monotonic() + SLICE
        while self.waiting and time.monotonic() < end:
            yield self.waiting.popleft()

    def tail(self) -> RenderableType | None:
        """The block that is still growing."""
        with self._lock:
            if self.waiting:
                return None
            if self._answer:
                return self._answer.tail()
            if live := self._live.strip("\n"):
                lines = (f"  {_printed(line)}" for line in live.split("\n")[-LIVE:])
                return Text("\n".join(lines), "dim", no_wrap=True, overflow="ellipsis")
            return Text(_printed(self._partial)) if self._partial else None

    def emit(self, event: Event) -> None:
        self._reasoning.hear(event)
        match event:
            case TextDelta(thinking=True):
                self.status = "Thinking"
            case TextDelta(text):
                self.write(text)
            case StreamReset() if self._answer:
                self.end()
                self.say("(Never mind that: trying again.)")
            case Notice(text, level) if level != "debug" or self.verbose:
                self.say(text, NOTICES[level])
            case Progress(label, done, total):
                over = total is not None and done >= total
                self.status = "" if over else escape_controls(label) + amount(event) * bool(total)
            case ToolProgress(_, text):
                self._live = "\n".join((self._live + text).split("\n")[-LIVE - 1 :])[-LONGEST_LINE:]
            case ToolCall():
                self.status = call_line(event)
            case Message(role="assistant"):
                self.write("" if self._answer else event.text)
                self.end()
                self._calls = {call.id: call for call in event.calls}
            case Message(role="tool"):
                self._result(event.results[0])
            case RunEnd(status, changed=changed, error=error):
                self.end()
                if changed:
                    self.say(summary(event, "/undo"))
                if status == "unapproved":
                    error = "What is marked ? was not run. /mode ask or /mode auto allows it."
                self.say(error, "yellow" if status in ("interrupted", "unapproved") else "red")

    def add(self, *blocks: RenderableType) -> None:
        """An empty string is a gap, and two gaps are one."""
        with self._lock:
            for block in blocks:
                if block != "" or not self._gap:
                    self.waiting.append(block)
                self._gap = block == ""

    def wipe(self) -> None:
        self.add(Control(ControlType.CLEAR, ControlType.HOME))

    def say(self, text: str, style: str = "dim") -> None:
        lines = escape_controls(text).removesuffix("\n").split("\n") if text else []
        self._lines([Text(line, style) for line in lines], "")

    def said(self, text: str, mark: str = "› ") -> None:
        """What the person typed."""
        self.add("", Margin(Text(escape_controls(_folded(text, "")), "bold"), mark, "bold cyan"))

    def detail(self, text: str, diff: bool = False) -> None:
        """A diff, in colour, or any other text that belongs to the line before or after it."""
        self._detail = text
        lines = escape_controls(text).removesuffix("\n").split("\n") if text else []
        self._lines([Text(line, DIFF.get(line[:1], "") if diff else "") for line in lines], "  ")

    def write(self, markdown: str) -> None:
        """A piece of an answer."""
        if self._answer is None and markdown.strip():
            from tyke.frontends.terminal.markdown import Blocks

            self.add("")
            self._answer, self.status = Blocks(), "Writing"
        with self._lock:
            if self._answer:
                self.add(*self._answer.feed(markdown))

    def output(self, text: str) -> None:
        """A piece of what a program prints."""
        with self._lock:
            *lines, rest = (self._partial + text).split("\n")
            self._partial = rest[rest.rfind("\r", 0, -1) + 1 :][: LONGEST_LINE + 1]
            self._lines([Text(_printed(line)) for line in lines], "")

    def end(self) -> None:
        """Finish whatever is growing."""
        with self._lock:
            if self._answer:
                self.add(*self._answer.close(), "")
            self.output("\n" if self._partial else "")
            self._answer, self.status, self._live = None, "", ""

    def unfold(self) -> None:
        """Show a tool call whole: the latest, and each time after that the one before."""
        if not self._folded:
            self.say("There is no folded tool call.")
            return
        call, result = self._folded.pop()
        self.add("")
        self.say(f"{call.name} {json.dumps(call.args, ensure_ascii=False)}", "bold")
        self.detail(result.text)
        self.detail(result.display, result.diff)

    def _result(self, result: ToolResult) -> None:
        call = self._calls.get(result.call_id) or ToolCall(result.call_id, result.name, {})
        self._folded.append((call, result))
        self.status, self._live, fine = "", "", result.status == "ok"
        # Under a diff or a list, only the first argument is news.
        args = {k: v for k, v in call.args.items() if k == "path" or not result.display}
        line = Text(call_line(ToolCall(call.id, call.name, args), 50))
        line.append(f" → {result_line(result, 70 if fine else 200)}", "dim" if fine else "yellow")
        self.add(Margin(line, MARKS.get(result.status, "·") + " ", "green" if fine else "yellow"))
        if result.display != self._detail:
            whole = self.verbose or result.status == "preview"
            shown = result.display if whole else _folded(result.display, ": Ctrl-O")
            self.detail(shown, result.diff)
        self._detail = ""

    def _lines(self, lines: list[Text], margin: str) -> None:
        for at in range(0, len(lines), CHUNK):
            self.add(Margin(Text("\n").join(lines[at : at + CHUNK]), margin))


def typed(message: Message) -> str:
    """A person's message without what was attached to it."""
    return re.split(r"\n\n<(?:file |input>)", message.text)[0]


def _folded(text: str, hint: str) -> str:
    lines = text.removesuffix("\n").split("\n")
    rest = [f"… {len(lines) - FOLD:,} more lines{hint}"] if len(lines) > FOLD + 1 else lines[FOLD:]
    return "\n".join([*map(_cut, lines[:FOLD]), *rest])


def _printed(line: str) -> str:
    """A line of output as a terminal would leave it: a progress bar shows its last state."""
    return escape_controls(_cut(re.sub(COLOURS, "", line.rstrip("\r").rpartition("\r")[2])))


def _cut(line: str) -> str:
    return line if len(line) <= LONGEST_LINE else line[:LONGEST_LINE] + "…"
