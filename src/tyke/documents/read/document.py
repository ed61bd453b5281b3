"""What reading a file gives, and how a text is cut into blocks."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NamedTuple

from tyke.core import parts
from tyke.documents.errors import DocumentError as DocumentError

BINARY = "is binary (it holds NUL bytes): not text, a known document, PNG, JPEG, GIF or WebP."
HEADING = re.compile(r"(#{1,6})[ \t]+(\S.*)")
LONGEST_HEADING = 100

BlockKind = Literal["heading", "paragraph", "table", "code"]


class Block(NamedTuple):
    text: str
    kind: BlockKind
    page: int | None
    line: int  # where it starts: in the file, or on its page
    headings: tuple[str, ...] = ()  # those that it stands under, outermost first, and its own
    rows: Sequence[Sequence[str]] = ()  # a table's cells, with the header first


@dataclass(frozen=True)
class Document:
    """A reader gives two views of a file: its lines, and the blocks that those lines make up."""

    pages: Sequence[str]  # with LF endings. One, unless `paged`; a PDF's are read on demand
    blocks: Callable[[], Iterable[Block]]  # in reading order, made only when they are asked for
    paged: bool = False
    scan: Callable[[int], bytes] = lambda index: b""  # a JPEG of a page, if it is a PDF's scan

    @property
    def text(self) -> str:
        return "".join(self.marked())

    def marked(self, first: int = 1) -> Iterator[str]:
        """The pages from number `first` on. Each of several opens with a line that names it."""
        for number in range(first, len(self.pages) + 1):
            page = self.pages[number - 1]
            if len(self.pages) == 1:
                yield page
            else:
                yield f"[Page {number}]\n{page}\n" if page else f"[Page {number} {no_text()}]\n"

    def blank_pages(self) -> list[int]:
        return [n for n, page in enumerate(self.pages, 1) if self.paged and not page.strip()]


def no_text(where: str = "") -> str:
    """The end of a sentence about a file or a page in which nothing was found."""
    if parts.has("rapidocr"):
        return f"has no text{where}."
    return f"has no text{where}. If it is a scan, it needs OCR. {parts.advice('rapidocr')}"


def from_text(pages: Sequence[str], *, paged: bool = False, markdown: bool = False) -> Document:
    """For a reader that has only text. Unless that is `markdown`, each block is a paragraph."""

    def blocks() -> Iterator[Block]:
        for number, text in enumerate(pages, 1):
            yield from _blocks(text, number if paged else None, markdown)

    return Document(pages, blocks, paged)


def _blocks(text: str, page: int | None, markdown: bool) -> Iterator[Block]:
    fenced, number = False, 1
    titles: dict[int, str] = {}  # by level

    def kind_of(line: str) -> BlockKind | None:
        nonlocal fenced
        if markdown and (fenced or line.startswith("```")):
            fenced ^= line.startswith("```")
            return "code"
        if markdown and len(line) < LONGEST_HEADING and HEADING.match(line):
            return "heading"
        if markdown and line.startswith("|"):
            return "table"
        return "paragraph" if line.strip() else None

    for kind, group in groupby(text.split("\n"), kind_of):
        lines = list(group)
        if kind == "heading":
            for offset, (marks, title) in enumerate(HEADING.findall("\n".join(lines))):
                titles = {level: each for level, each in titles.items() if level < len(marks)}
                titles[len(marks)] = title.strip()
                yield Block(title.strip(), kind, page, number + offset, tuple(titles.values()))
        elif kind:
            rows = [_cells(line) for line in lines if kind == "table" and line.strip("|:- ")]
            yield Block("\n".join(lines), kind, page, number, tuple(titles.values()), rows)
        number += len(lines)


def _cells(line: str) -> list[str]:
    cells = re.split(r"(?<!\\)\|", line.strip().removeprefix("|").removesuffix("|"))
    return [cell.strip().replace("\\|", "|") for cell in cells]
