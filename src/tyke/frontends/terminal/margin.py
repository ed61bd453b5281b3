"""Sets a block of text behind a margin, as a list item hangs behind its bullet."""

from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.segment import Segment


@dataclass(frozen=True)
class Margin:
    """No line is padded: padding spoils copying, and wraps when the window narrows."""

    body: RenderableType
    mark: str = "  "  # before the first line; the others get as many spaces
    style: str = "none"  # of the mark
    tight: bool = False  # without empty lines

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        inner = options.update(width=max(options.max_width - len(self.mark), 4), height=None)
        mark = Segment(self.mark, console.get_style(self.style))
        for line in console.render_lines(self.body, inner, pad=False):
            while line and not line[-1].text.strip():
                line.pop()
            if line:
                *start, last = line
                yield from (mark, *start, Segment(last.text.rstrip(), last.style))
                mark = Segment(" " * len(self.mark))
            if line or not self.tight:
                yield Segment.line()
