"""Streams the answer to a terminal as plain text."""

from typing import TextIO

from tyke.core.events import Event, StreamReset, TextDelta
from tyke.core.messages import Message
from tyke.core.text import escape_controls
from tyke.frontends.terminal.screen import Screen


class LiveAnswer:
    def __init__(self, screen: Screen, out: TextIO) -> None:
        self.screen, self.out = screen, out
        self._shown = ""  # the last piece of the reply that is streaming

    def emit(self, event: Event) -> None:
        if isinstance(event, TextDelta):
            self._write("" if event.thinking else event.text)
            return
        if isinstance(event, Message) and event.role == "assistant" and not self._shown:
            self._write(event.text)
        if self._shown and not self._shown.endswith("\n"):
            self._write("\n")
        if self._shown and isinstance(event, StreamReset):
            self.screen.say("(Never mind that: trying again.)")
        if isinstance(event, Message | StreamReset):
            self._shown = ""
        self.screen.emit(event)

    def _write(self, text: str) -> None:
        if text:
            self.screen.status("")
            print(escape_controls(text), end="", file=self.out, flush=True)
            self._shown = text
