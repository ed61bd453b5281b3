"""Shows a run on a terminal: the answer as streamed Markdown, the rest as the Screen's lines."""

from typing import TextIO

from rich.console import Console

from tyke.core.events import Event, Notice, StreamReset, TextDelta
from tyke.core.messages import Message
from tyke.frontends.terminal.markdown import MarkdownStream
from tyke.frontends.terminal.reasoning import Reasoning
from tyke.frontends.terminal.screen import Screen


class LiveAnswer:
    def __init__(self, screen: Screen, out: TextIO) -> None:
        self.screen = screen
        self.stream = MarkdownStream(Console(file=out, highlight=False))
        self._streamed = False
        self._reasoning = Reasoning(screen.say)

    def emit(self, event: Event) -> None:
        if not self._streamed:  # it must not land in the middle of the answer
            self._reasoning.hear(event)
        if isinstance(event, TextDelta) and event.thinking:
            if not self._streamed:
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
            if isinstance(event, Message) and event.role != "assistant":
                self.screen.status("…")

    @property
    def _hides_debug(self) -> bool:
        return not self.screen.shows("verbose")

    def _write(self, text: str) -> None:
        if text.strip() or self._streamed:
            self._streamed = True
            self.screen.status("")
            self.stream.write(text)
