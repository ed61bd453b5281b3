"""Cuts a model's streamed reasoning into whole lines, for a screen to show dimly."""

from collections.abc import Callable

from tyke.core.events import Event, Notice, Progress, TextDelta


class Reasoning:
    def __init__(self, show: Callable[[str], None]) -> None:
        self._show, self._rest = show, ""

    def hear(self, event: Event) -> None:
        """Any step or word of the answer ends the line that was being thought."""
        if isinstance(event, TextDelta) and event.thinking:
            *lines, self._rest = (self._rest + event.text).split("\n")
        elif self._rest and not isinstance(event, Notice | Progress):
            lines, self._rest = [self._rest], ""
        else:
            return
        for line in filter(str.strip, lines):
            self._show(f"┊ {line}")
