"""Shows a transcript. Each block is drawn once for each width, and only the last is redrawn."""

import time
from collections import deque
from dataclasses import dataclass

from rich.console import RenderableType
from rich.control import Control
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip

from tyke.frontends.chat.transcript import SLICE, Transcript

MOST = 20_000  # lines


@dataclass
class _Drawn:
    block: RenderableType
    width: int
    strips: list[Strip]


class Feed(ScrollView, can_focus=False):
    def __init__(self, transcript: Transcript) -> None:
        super().__init__()
        self.transcript = transcript
        self.following = True  # the end, until the person scrolls away from it
        self._blocks: deque[_Drawn] = deque()
        self._strips: list[Strip] = []
        self._tail: list[Strip] = []
        self._width = 0  # that all blocks have been drawn at

    @property
    def text(self) -> str:
        return "\n".join(strip.text for strip in self._strips + self._tail)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.following = new_value >= self.max_scroll_y

    def clear(self) -> None:
        self._blocks.clear()
        self._strips.clear()
        self._width = 0

    def catch_up(self) -> None:
        width = self.scrollable_content_region.width or self._width or 80  # none while hidden
        changed = width != self._width
        if changed:
            self._rewrap(width)
        for block in self.transcript.finished():
            if isinstance(block, Control):
                self.clear()
            else:
                self._blocks.append(drawn := self._draw(block, width))
                self._strips += drawn.strips
            changed = True
        while len(self._strips) > MOST:
            del self._strips[: len(self._blocks.popleft().strips)]
        growing = self.transcript.tail()
        tail = self._draw(growing, width).strips if growing else []
        if changed or tail != self._tail:
            self._tail = tail
            self.virtual_size = Size(0, len(self._strips) + len(tail))
            self.refresh()
        if self.following and self.scroll_y != self.max_scroll_y:
            self.scroll_to(y=self.max_scroll_y, animate=False, immediate=True, force=True)

    def render_line(self, y: int) -> Strip:
        row, done = y + self.scroll_offset.y, len(self._strips)
        if not 0 <= row < done + len(self._tail):
            return Strip.blank(self.size.width, self.rich_style)
        strip = self._strips[row] if row < done else self._tail[row - done]
        if self.text_selection and (span := self.text_selection.get_span(row)):
            start, end = span[0], strip.cell_length if span[1] < 0 else span[1]
            chosen = self.screen.get_component_rich_style("screen--selection").background_style
            middle = strip.crop(start, end).apply_style(chosen)
            strip = Strip.join([strip.crop(0, start), middle, strip.crop(end)])
        strip = strip.crop_extend(0, self.size.width, None).apply_style(self.rich_style)
        return strip.apply_offsets(0, row)

    def get_selection(self, selection: Selection) -> tuple[str, str]:
        return selection.extract(self.text), "\n"

    def _rewrap(self, width: int) -> None:
        """The newest first, and a slice at a time."""
        end = time.monotonic() + SLICE
        for drawn in reversed(self._blocks):
            if time.monotonic() > end:
                self._width = 0
                break
            if drawn.width != width:
                drawn.width, drawn.strips = width, self._draw(drawn.block, width).strips
        else:
            self._width = width
        self._strips = [strip for drawn in self._blocks for strip in drawn.strips]

    def _draw(self, block: RenderableType, width: int) -> _Drawn:
        console = self.app.console
        lines = console.render_lines(block, console.options.update_width(width), pad=False)
        return _Drawn(block, width, [Strip(line) for line in lines])
