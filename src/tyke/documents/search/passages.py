"""Cuts a document into passages, and a passage down to its best sentences."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from tyke.documents.read.document import Block
from tyke.documents.search.terms import rank

SIZE = 700  # characters: a paragraph or two
# Up to the end of a sentence or a line, or else to a space, or else to the size.
SENTENCE = re.compile(
    rf".{{0,{SIZE // 2}}}?(?:[.!?][\"')]? +|[。！？]|\n+|\Z)|.{{1,{SIZE // 2}}} |.{{{SIZE // 2}}}"
)


@dataclass(frozen=True)
class Passage:
    path: str
    line: int  # where it starts: in the file, or on its page
    page: int | None
    heading: str
    text: str
    score: float = 0.0  # higher is better, within one search

    @property
    def source(self) -> str:
        return f"{self.path}, page {self.page}" if self.page else f"{self.path}:{self.line}"

    def __str__(self) -> str:
        heading = f" ({self.heading})" if self.heading else ""
        return self.source + heading + (f": {self.text}" if self.text else "")


def split(path: str, blocks: Iterable[Block]) -> Iterator[Passage]:
    """No passage spans two headings or two pages. A heading with no text is a passage too."""
    section: list[Block] = []
    for block in blocks:
        if section and (block.kind == "heading" or block.page != section[0].page):
            yield from _section(path, section)
            section = []
        section.append(block)
    if section:
        yield from _section(path, section)


def _section(path: str, blocks: list[Block]) -> Iterator[Passage]:
    first = blocks[0]
    heading = first.headings[-1] if first.headings else ""
    body = blocks[1:] if first.kind == "heading" else blocks
    for line, text in _packed(body) if body else [(first.line, "")]:
        yield Passage(path, line, first.page, heading, text.rstrip())


def _packed(blocks: list[Block]) -> Iterator[tuple[int, str]]:
    """Texts of up to SIZE, each with its line. One that is half full ends at an empty line."""
    held, start, size, last = "", 0, 0, 0
    for block in blocks:
        for number, line in enumerate(block.text.split("\n"), block.line):
            if not line.strip():
                continue
            gap = "\n" * (number - last - 1) if held else ""
            last = number
            for piece in [f"{line}\n"] if len(line) < SIZE else SENTENCE.findall(f"{line}\n"):
                if size + len(piece) > SIZE or (gap and size > SIZE // 2):
                    if held.strip():
                        yield start, held
                    held, size, gap = "", 0, ""
                if not held:
                    start = number
                held, size, gap = held + gap + piece, size + len(piece), ""
    if held.strip():
        yield start, held


def narrow(passage: Passage, query: str, chars: int) -> Passage:
    skipped, text = best_sentences(passage.text, query, chars)
    return replace(passage, line=passage.line + skipped, text=text)


def best_sentences(text: str, query: str, chars: int) -> tuple[int, str]:
    """The sentence that matches best, with the neighbours that fit, and the lines before them."""
    if len(text) <= chars:
        return 0, text
    sentences = [each for each in SENTENCE.findall(text) if each]
    first = (rank(sentences, query, 1) or [0])[0]
    end, size = first + 1, len(sentences[first])
    while True:
        if end < len(sentences) and size + len(sentences[end]) <= chars:
            size, end = size + len(sentences[end]), end + 1
        elif first and size + len(sentences[first - 1]) <= chars:
            size, first = size + len(sentences[first - 1]), first - 1
        else:
            break
    return "".join(sentences[:first]).count("\n"), "".join(sentences[first:end]).strip()
