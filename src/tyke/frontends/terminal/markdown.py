"""Streams Markdown to a terminal, at a cost that does not grow with its length."""

import re
import time
from textwrap import dedent
from typing import ClassVar

from markdown_it import MarkdownIt
from pygments.token import Token
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.live import Live
from rich.markdown import Heading, Markdown, MarkdownElement, TableElement
from rich.segment import SegmentLines
from rich.style import Style
from rich.syntax import ANSISyntaxTheme, Syntax
from rich.table import Table
from rich.theme import Theme

from tyke.core.text import escape_controls
from tyke.frontends.terminal.margin import Margin

# The terminal's own colours, and only those that show on both light and dark.
CODE = {
    Token.Comment: "dim",
    Token.Keyword: "magenta",
    Token.Operator.Word: "magenta",
    Token.String: "green",
    Token.Number: "cyan",
    Token.Name.Builtin: "cyan",
    Token.Name.Function: "bright_blue",
    Token.Name.Class: "bright_blue",
    Token.Name.Tag: "bright_blue",
    Token.Generic.Inserted: "green",
    Token.Generic.Deleted: "red",
}
PROSE = {"code": "cyan", "h2": "bold magenta", "block_quote": "italic", "link_url": "underline"}
FENCE = r"( *)(`{3,}|~{3,})\s*([^`\s]*)[^`]*"
LONGEST_BLOCK = 40  # lines; a longer one is printed in parts
LONGEST_LINE = 4_000  # characters; likewise
REFRESH = 0.05


class _Heading(Heading):
    LEVEL_ALIGN: ClassVar = dict.fromkeys(Heading.LEVEL_ALIGN, "left")


class _TableElement(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"  # or a narrow window would cut words off
            yield table


class _Prose(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = Markdown.elements | {
        "heading_open": _Heading,
        "table_open": _TableElement,
    }

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False)
        # These rules would drop `List<int>` and `[1]: url`, and turn `&#27;` into an escape.
        parser = MarkdownIt("js-default").disable(["entity", "reference", "code", "autolink"])
        self.parsed = parser.parse(text)
        for token in (child for block in self.parsed for child in block.children or ()):
            if token.type == "softbreak":
                token.type = "hardbreak"
            elif token.markup == "__":  # far more often `__init__.py` than bold
                token.type, token.tag, token.content = "text", "", "__"

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        with console.use_theme(Theme({f"markdown.{k}": style for k, style in PROSE.items()})):
            return list(super().__rich_console__(console, options))


class Blocks:
    """Cuts growing Markdown into the blocks that are finished and the one that is not."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._partial = ""
        self._fence = self._language = self._indent = ""
        self._theme = ANSISyntaxTheme({kind: Style.parse(style) for kind, style in CODE.items()})

    def feed(self, text: str) -> list[RenderableType]:
        """The blocks that `text` finishes. An empty string stands for a gap between two."""
        *lines, self._partial = (self._partial + text).split("\n")
        done: list[RenderableType] = []
        for line in (line.removesuffix("\r") for line in lines):
            fence = re.fullmatch(FENCE, line)
            if self._fence and fence and fence[2].startswith(self._fence) and not fence[3]:
                done += self._take()
                self._fence = ""
            elif self._fence or (line.strip() and not fence):
                self._lines.append(line)
                in_table = not self._fence and line.lstrip().startswith("|")
                if len(self._lines) >= LONGEST_BLOCK * (10 if in_table else 1):
                    done += self._take()
            else:
                done += self._take()
                if fence:
                    self._indent, self._fence, self._language = fence.groups()
                else:
                    done.append("")
        while len(self._partial) > LONGEST_LINE:
            cut = self._partial.rfind(" ", 0, LONGEST_LINE) + 1 or LONGEST_LINE
            self._lines.append(self._partial[:cut])
            self._partial = self._partial[cut:]
            done += self._take()
        return done

    def tail(self) -> RenderableType | None:
        """The end of the unfinished block, as it looks so far."""
        lines = self._lines
        if len(lines) > LONGEST_BLOCK:  # a table, which needs its head
            lines = [*lines[:2], *lines[2 - LONGEST_BLOCK :]]
        return self._block([*lines, self._partial] if self._partial.strip("`~ ") else lines)

    def close(self) -> list[RenderableType]:
        """The blocks that are left when the text ends."""
        return [*(self.feed("\n") if self._partial else ()), *self._take()]

    def _take(self) -> list[RenderableType]:
        block, self._lines = self._block(self._lines), []
        return [block] if block else []

    def _block(self, lines: list[str]) -> RenderableType | None:
        if not lines:
            return None
        text = escape_controls("\n".join(lines))
        if self._fence:
            code = re.sub(f"(?m)^{self._indent}", "", text)
            syntax = Syntax(code, self._language or "text", theme=self._theme, word_wrap=True)
            return Margin(syntax, self._indent + "  ")
        indent = min(len(line) - len(line.lstrip(" ")) for line in lines)
        if indent >= 4 and not re.match(r"\s*([-*+]|\d+[.)]) ", text):
            return Margin(Syntax(text, "text", theme=self._theme, word_wrap=True), "")
        return Margin(_Prose(dedent(text)), " " * indent, tight=True)


class MarkdownStream:
    """Prints each finished block once, and redraws only the last."""

    def __init__(self, console: Console) -> None:
        self.console = console
        self._blocks, self._drawn = Blocks(), 0.0
        self._live: Live | None = None
        self._gap = True

    def write(self, text: str) -> None:
        if self._live is None:
            self._live = Live(
                console=self.console,
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()
        finished = self._blocks.feed(text)
        if finished:
            self._live.update("")
        self._print(finished)
        if time.monotonic() - self._drawn > REFRESH:
            lines = self.console.render_lines(self._blocks.tail() or "", pad=False)
            shown = SegmentLines(lines[-(self.console.height - 2) :], new_lines=True)
            self._live.update(shown, refresh=True)
            self._drawn = time.monotonic()

    def close(self) -> bool:
        """End the text; True if there was any."""
        if self._live is None:
            return False
        self._live.update("")
        self._live.stop()
        self._print(self._blocks.close())
        self._blocks, self._live, self._gap = Blocks(), None, True
        return True

    def _print(self, blocks: list[RenderableType]) -> None:
        for block in blocks:
            if block or not self._gap:
                self.console.print(block)
            self._gap = not block
