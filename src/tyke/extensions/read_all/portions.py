"""Cuts a text into portions that a model can read at once. Sizes are in bytes of UTF-8."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from tyke.documents.read.document import Block

# Where a text may be cut, best first: after an empty line, a line, a sentence or a word.
BREAKS = (r"\n\s*\n", r"\n", r"[.!?][\"')]? +|[。！？]", r"\s+")
SAMPLE_LINES = 20
SMALLEST_PORTION = 400


@dataclass(frozen=True)
class Portion:
    """What one request reads. To people and models it is a "part"."""

    name: str  # of its file
    blocks: Sequence[Block]
    header: str = ""  # of the table that it begins in the middle of

    @property
    def text(self) -> str:
        return self.opening + "\n\n".join(map(shown, self.blocks))

    @property
    def opening(self) -> str:
        """What the blocks stand under, where that was in an earlier portion."""
        first = self.blocks[0]
        above = first.headings[:-1] if first.kind == "heading" else first.headings
        lines = [f"# {title}" for title in above[-1:]]
        return "".join(f"{line}\n" for line in (*lines, self.header) if line)

    @property
    def place(self) -> str:
        return place(self.blocks)

    def halves(self) -> list["Portion"]:
        """The same text in smaller portions, or none if it is too small to cut."""
        size = sum(size_of(block.text) for block in self.blocks)
        smaller = list(portions(self.name, self.blocks, max(size * 3 // 5, SMALLEST_PORTION)))
        if len(smaller) < 2:
            return []
        return [replace(each, header=each.header or self.header) for each in smaller]


def size_of(text: str) -> int:
    return len(text.encode(errors="replace"))


def shown(block: Block) -> str:
    return f"# {block.text}" if block.kind == "heading" else block.text


def place(blocks: Sequence[Block]) -> str:
    first, last = blocks[0], blocks[-1]
    unit, start, end = "line", first.line, last.line + last.text.count("\n")
    if first.page and last.page:
        unit, start, end = "page", first.page, last.page
    return f"{unit} {start}" if start >= end else f"{unit}s {start}-{end}"


def portions(name: str, blocks: Iterable[Block], size: int) -> Iterator[Portion]:
    """Whole blocks, as many as fit. Only a block that is too large by itself is cut."""
    held: list[Block] = []
    used, header = 0, ""
    for block in blocks:
        for piece, continues in _pieces(block, size):
            length = size_of(piece.text) + 2
            if held and used + length > size:
                # A heading goes with what follows it.
                carried = [held.pop()] if len(held) > 1 and held[-1].kind == "heading" else []
                if len(held) > 1 or held[0].kind != "heading":
                    yield Portion(name, held, header)
                    held = []
                held += carried
                used, header = sum(size_of(each.text) for each in held), continues
            held.append(piece)
            used += length
    if held:
        yield Portion(name, held, header)


def _pieces(block: Block, size: int) -> Iterator[tuple[Block, str]]:
    """The block in pieces, each with the header of the table that it continues."""
    if size_of(block.text) <= size:
        yield block, ""
        return
    header = block.text.partition("\n")[0] if block.kind == "table" else header_of(block.text)
    if size_of(header) > size // 2:
        header = ""
    line = block.line
    for number, text in enumerate(cut(block.text, size - size_of(header))):
        yield block._replace(text=text.rstrip("\n"), line=line), header if number else ""
        line += text.count("\n")


def header_of(text: str) -> str:
    """The first line, if `text` begins like a CSV or TSV."""
    lines = text[:20_000].split("\n")[:-1][:SAMPLE_LINES]
    for delimiter in ",\t;":
        try:
            widths = {len(row) for row in csv.reader(lines, delimiter=delimiter)}
        except csv.Error:
            continue
        if len(lines) == SAMPLE_LINES and len(widths) == 1 and min(widths) > 1:
            return lines[0]
    return ""


def cut(text: str, size: int) -> Iterator[str]:
    """Pieces that join up to `text` exactly. Each ends at the best break in its second half."""
    start = 0
    while start < len(text):
        piece = text[start : start + size].encode(errors="replace")[:size].decode(errors="ignore")
        end = max(len(piece), 1)
        if start + end < len(text):
            for pattern in BREAKS:
                if found := list(re.compile(pattern).finditer(piece, end // 2)):
                    end = found[-1].end()
                    break
        yield text[start : start + end]
        start += end
