"""Cuts a document into passages, and a passage down to its best sentences."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tyke.documents.search.terms import rank

SIZE = 700  # characters: a paragraph or two
LONGEST_HEADING = 100
HEADING = re.compile(r"#{1,6}[ \t]+(\S.*)")
PROSE = (".md", ".markdown", ".txt", ".org", ".rst")  # elsewhere, `# ` opens a comment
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

    @property
    def source(self) -> str:
        return f"{self.path}, page {self.page}" if self.page else f"{self.path}:{self.line}"

    def __str__(self) -> str:
        heading = f" ({self.heading})" if self.heading else ""
        return self.source + heading + (f": {self.text}" if self.text else "")


def split(text: str, *, headings: bool) -> Iterator[tuple[int, str, str]]:
    """The line, heading and text of each passage. `headings` says whether `#` marks them."""
    heading, start, size, fenced = "", 1, 0, False
    held: list[str] = []
    told = True  # whether a passage carries the heading yet

    def flush() -> Iterator[tuple[int, str, str]]:
        nonlocal size, told
        if body := "".join(held).rstrip():
            told = True
            yield start, heading, body
        held.clear()
        size = 0

    for number, line in enumerate(text.split("\n"), 1):
        fenced ^= line.startswith("```")
        if headings and not fenced and len(line) < LONGEST_HEADING and (m := HEADING.match(line)):
            yield from flush()
            if not told:
                yield start, heading, ""
            heading, start, told = m[1].strip(), number, False
        elif not line.strip():
            if size > SIZE // 2:
                yield from flush()
            elif held:
                held.append("\n")
        else:
            for piece in [f"{line}\n"] if len(line) < SIZE else SENTENCE.findall(f"{line}\n"):
                if size + len(piece) > SIZE:
                    yield from flush()
                if not held:
                    start = number
                held.append(piece)
                size += len(piece)
    yield from flush()
    if not told:
        yield start, heading, ""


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
