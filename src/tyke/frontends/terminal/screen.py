"""Shows a run's progress on stderr, in plain lines."""

import os
import sys
from contextlib import suppress
from typing import TextIO

from tyke.core.events import Event, Notice, Progress, RunEnd, ToolProgress
from tyke.core.messages import Message, ToolCall, ToolResult
from tyke.core.program import command
from tyke.core.text import escape_controls
from tyke.frontends.terminal.lines import MARKS, amount, call_line, result_line

LEVELS = ("error", "warn", "info", "verbose", "debug")
STYLES = {"dim": "2", "bold": "1", "red": "31", "green": "32", "yellow": "33", "cyan": "36"}
NOTICES = {"error": "red", "warn": "yellow", "info": "dim", "debug": "dim"}
DIFF = {"+": "green", "-": "red", "@": "cyan"}


class Screen:
    def __init__(self, level: str = "info", stream: TextIO | None = None) -> None:
        self.level, self.stream = level, stream or sys.stderr
        self.live = self.stream.isatty() and os.environ.get("TERM") != "dumb"
        self._colour = self.live and not os.environ.get("NO_COLOR")
        self._call: ToolCall | None = None
        self._status = ""  # the passing line that is on the screen now
        self._told = ("", 0)  # without a terminal: the last job, and its quarter

    def shows(self, level: str) -> bool:
        return LEVELS.index(level) <= LEVELS.index(self.level)

    def emit(self, event: Event) -> None:
        match event:
            case Notice(text, level):
                # The tool mode is news to few, and traffic to fewer.
                self.say(text, "verbose" if level == "debug" else level, NOTICES[level])
            case Progress():
                self._progress(event)
            case ToolCall():
                self._call = event
                if self.live:
                    self.status(f"· {call_line(event)}")
            case ToolProgress(_, text) if self._call and text.strip():
                latest = text.strip().replace("\r", "\n").rpartition("\n")[2].expandtabs(1)
                self.status(f"· {call_line(self._call, self.width // 3)} │ {latest}")
            case Message(role="tool"):
                self._result(event.results[0])
            case RunEnd(changed=changed, error=error):
                self.status("")
                if changed:
                    from tyke.safety.changes import summary

                    self.say(summary(event, command("undo")))
                if error:
                    self.say(error, "error", "red")

    def say(self, text: str, level: str = "info", style: str = "dim") -> None:
        if self.shows(level):
            self.status("")
            self._write(self.styled(escape_controls(text), style) + "\n")

    def detail(self, text: str, diff: bool = False) -> None:
        """A diff or a command, whole, at any level."""
        self.status("")
        for line in escape_controls(text).removesuffix("\n").split("\n") if text else ():
            self._write(f"  {self.styled(line, DIFF.get(line[:1], '') if diff else '')}\n")

    def status(self, text: str) -> None:
        """A line that the next one replaces."""
        if self.live and self.shows("info") and text != self._status:
            self._status = text
            self._write("\r\x1b[K" + self.styled(escape_controls(text)[: self.width - 1], "dim"))

    def styled(self, text: str, style: str) -> str:
        return f"\x1b[{STYLES[style]}m{text}\x1b[0m" if self._colour and style and text else text

    @property
    def width(self) -> int:
        with suppress(OSError, ValueError):
            return os.get_terminal_size(self.stream.fileno()).columns or 80
        return 120

    def _result(self, result: ToolResult) -> None:
        call = self._call if self._call and self._call.id == result.call_id else None
        width = self.width
        what = call_line(call, width // 2) if call else result.name
        line = f"{MARKS.get(result.status, '·')} {what}"
        if result.status == "preview":
            self.say(line, "error", "yellow")
            self.detail(result.display, result.diff)
            return
        summary = result_line(result, width - len(line) - 4)
        self.say(f"{line} → {summary}", "info", "dim" if result.status == "ok" else "yellow")
        if self.shows("verbose"):
            self.detail(result.display or result.text, result.diff)

    def _progress(self, job: Progress) -> None:
        over = job.total is not None and job.done >= job.total
        share = job.done / job.total if job.total else 0
        sizes = amount(job)
        if self.live:
            bar = f" {'━' * round(share * 20):─<20}" if job.total else ""
            self.status("" if over else f"{job.label}{bar}{sizes}")
        elif not over and self._told != (told := (job.label, int(share * 4))):
            self._told = told
            self.say(job.label + sizes)

    def _write(self, text: str) -> None:
        with suppress(OSError):  # a closed stderr must not cost the answer
            self.stream.write(text)
            self.stream.flush()
