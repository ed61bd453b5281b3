"""Shows a run on a terminal: the answer as it streams, the rest as the Screen's lines."""

from typing import TYPE_CHECKING, TextIO

from tyke.core.events import Event, Notice, StreamReset, TextDelta
from tyke.core.messages import Message
from tyke.core.text import escape_controls
from tyke.frontends.terminal.reasoning import Reasoning
from tyke.frontends.terminal.screen import Screen

if TYPE_CHECKING:
    from tyke.frontends.terminal.markdown import MarkdownStream


class PlainStream:
    """Prints text as it comes, where `MarkdownStream` would draw it."""

    def __init__(self, out: TextIO) -> None:
        self._out, self._last = out, ""

    def write(self, text: str) -> None:
        if text:
            print(escape_controls(text), end="", file=self._out, flush=True)
            self._last = text

    def close(self) -> bool:
        """End the text; True if there was any."""
        last, self._last = self._last, ""
        if last and not last.endswith("\n"):
            print(file=self._out, flush=True)
        return bool(last)


class LiveAnswer:
    def __init__(self, screen: Screen, out: TextIO, *, rich: bool = False) -> None:
        """`rich` draws Markdown, and shows reasoning and waiting. It needs the library rich."""
        self.screen, self._rich = screen, rich
        self.stream = _markdown_stream(out) if rich else PlainStream(out)
        self._streamed = False
        self._reasoning = Reasoning(screen.say)

    def emit(self, event: Event) -> None:
        if self._rich and not self._streamed:  # it must not land in the middle of the answer
            self._reasoning.hear(event)
        if isinstance(event, TextDelta) and event.thinking:
            if self._rich and not self._streamed:
                self.screen.status("Thinking…")
        elif isinstance(event, TextDelta):
            self._write(event.text)
        elif not (isinstance(event, Notice) and event.level == "debug" and self._hides_debug):
            if isinstance(event, Message) and event.role == "assistant" and not self._streamed:
                self._write(event.text)
            if self.stream.close() and isinstance(event, StreamReset):
                self.screen.say("(Never mind that: trying again.)")
            self._streamed = self._streamed and not isinstance(event, Message | StreamReset)
            self.screen.emit(event)
            if self._rich and isinstance(event, Message) and event.role != "assistant":
                self.screen.status("…")

    @property
    def _hides_debug(self) -> bool:
        return not self.screen.shows("verbose")

    def _write(self, text: str) -> None:
        if text.strip() or self._streamed:
            self._streamed = True
            self.screen.status("")
            self.stream.write(text)


def _markdown_stream(out: TextIO) -> "MarkdownStream":
    from rich.console import Console

    from tyke.frontends.terminal.markdown import MarkdownStream

    return MarkdownStream(Console(file=out, highlight=False))
