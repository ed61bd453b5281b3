"""Finds text in a Word file as the reader shows it, and knows where each letter comes from."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, groupby
from typing import Literal, NamedTuple
from unicodedata import normalize
from xml.etree.ElementTree import Element

from tyke.documents.read.formatted.pieces import BodyPiece, TableCell, from_pieces, paragraph
from tyke.documents.read.formatted.spans import GONE, TextRun, with_marks
from tyke.documents.read.formatted.word import WordReader, continues
from tyke.documents.write.word_package import WordPackage, XmlNode

# Only "text" is the document's own. The reader adds a "label" (a list's number, a heading's #),
# a "mark" (^ or ~~), a "remark" (a comment, deleted text) and a "frame" (|, or [Header: ]).
Role = Literal["text", "label", "mark", "remark", "frame"]
# A model may quote the text with all that, or leave these out.
LEFT_OUT: tuple[tuple[Role, ...], ...] = ((), ("remark",), ("label",), ("remark", "label"))
PARAGRAPH = "\u2029"  # ends a paragraph or a row, where "\n" only breaks a line
LOOKALIKES = ("'‘’‚ʼ", '"“”„', "-‐‑–—−")


class ShownRun(NamedTuple):
    text: str
    role: Role
    node: XmlNode | None = None  # a paragraph stands for the text that it lacks
    shifted: bool = False  # raised, lowered or struck out


@dataclass(eq=False)
class Letter:
    """One character that is shown, and what an edit does to it."""

    text: str
    role: Role
    node: XmlNode | None
    shifted: bool
    kept: bool = True
    before: str = ""
    after: str = ""


@dataclass(eq=False)
class ShownLine:
    """A paragraph, a table's row, or all of a header, footer or note."""

    number: int
    kind: Literal["paragraph", "row", "aside"]
    paragraphs: list[XmlNode] = field(default_factory=list)
    runs: list[ShownRun] = field(default_factory=list)

    @cached_property
    def letters(self) -> list[Letter]:
        return [Letter(each, *run[1:]) for run in self.runs for each in run.text]

    def text(self, *roles: Role) -> str:
        return "".join(run.text for run in self.runs if not roles or run.role in roles)


class Stretch(NamedTuple):
    """The part of a match that lies in one line."""

    line: ShownLine
    start: int
    end: int
    left_out: tuple[Role, ...]

    @property
    def letters(self) -> list[Letter]:
        found = self.line.letters[self.start : self.end]
        return [letter for letter in found if letter.role not in self.left_out]

    @property
    def has_head(self) -> bool:
        return self._counts(self.line.letters[: self.start])

    @property
    def has_tail(self) -> bool:
        return self._counts(self.line.letters[self.end :])

    @property
    def number(self) -> int:
        breaks = sum(letter.text == "\n" for letter in self.line.letters[: self.start])
        return self.line.number + breaks

    def _counts(self, outside: list[Letter]) -> bool:
        """Whether the line goes on outside the match."""
        roles = ("text", "frame") if self.line.kind == "row" else ("text",)
        return any(letter.role in roles and letter.text.strip() for letter in outside)


class WordView(WordReader):
    """Has the reader lay the document out, with a number between NULs for each paragraph."""

    def __init__(self, package: WordPackage) -> None:
        super().__init__(package, package.main)
        self._numbers: dict[XmlNode, int] = {}
        self._runs: dict[XmlNode, list[ShownRun]] = {}

    def lines(self) -> list[ShownLine]:
        layout = from_pieces(self.pieces()).text
        nodes, lines, breaks = list(self._numbers), [], 0
        for number, text in enumerate(layout.split("\n"), 1):
            if not text:
                continue
            first, *rest = text.split("\0")
            line = ShownLine(number + breaks, "row" if first.startswith("|") else "aside")
            if not first.strip("# "):
                line.kind = "paragraph"
            line.runs.append(ShownRun(first, "label" if line.kind == "paragraph" else "frame"))
            for index, frame in zip(rest[::2], rest[1::2], strict=True):
                line.paragraphs.append(node := nodes[int(index)])
                for run in self._runs[node]:
                    if line.kind != "paragraph" or first.startswith("#"):
                        run = run._replace(text=run.text.replace("\n", " "))
                    if line.kind != "paragraph" and run.role == "label":
                        run = run._replace(role="remark")
                    line.runs.append(run)
                line.runs.append(ShownRun(frame, "frame"))
            breaks += line.text().count("\n")
            lines.append(line)
        return lines

    def _rendered(
        self, element: Element, spans: list[TextRun], label: str, heading: int, depth: int
    ) -> list[BodyPiece]:
        pieces = paragraph(spans, label, heading, depth)
        assert isinstance(element, XmlNode)
        if not pieces or any(node.tag == "comment" for node in element.above()):
            return pieces
        runs = [_shown(span) for span in with_marks(spans)]
        for edge in (0, -1):  # the reader strips a paragraph
            while runs and runs[edge].text in ("\n", "\t"):
                del runs[edge]
        runs = runs or [ShownRun(" ", "text", element)]
        if label:
            runs.insert(0, ShownRun(f"{label} ", "label"))
        return [pieces[0]._replace(text=self._placed(element, runs))]

    def _row(self, row: Element, style: TextRun) -> list[TableCell]:
        """An empty cell gets a space, which can be typed over."""
        cells = super()._row(row, style)
        assert isinstance(row, XmlNode)
        if not any(cell.pieces for cell in cells):
            return cells
        own = [cell for cell in row.below("tc") if _row_of(cell) is row]
        own = [cell for cell in own if not (continues(cell, "vMerge") or continues(cell, "hMerge"))]
        places = [index for index, cell in enumerate(cells) if not cell.merged]
        for index, cell in zip(reversed(places), reversed(own), strict=False):
            if not cells[index].pieces and (found := cell.below("p")):
                text = self._placed(found[0], [ShownRun(" ", "text", found[0])])
                cells[index] = TableCell([BodyPiece(text)])
        return cells

    def _placed(self, node: XmlNode, runs: list[ShownRun]) -> str:
        self._runs[node] = runs
        return f"\0{self._numbers.setdefault(node, len(self._numbers))}\0"


def _row_of(cell: XmlNode) -> XmlNode:
    return next(node for node in cell.above() if node.tag == "tr")


def _shown(span: TextRun) -> ShownRun:
    node = span.source if isinstance(span.source, XmlNode) else None
    role: Role = "text"
    if span.aside or span.change in GONE:
        role = "remark"
    elif node is None or (node.tag != "t" and len(span.text) > 1):
        role = "mark"
    return ShownRun(span.text, role, node, bool(span.position or span.struck))


def pattern(text: str) -> str:
    """Matches `text` with any quotes, dashes and spaces, and with accents joined or apart."""

    def forms(each: str) -> str:
        if each.isspace():
            return rf"\s*[\n{PARAGRAPH}]\s*?" if "\n" in each else rf"[^\S{PARAGRAPH}]+"
        if each == r"\|":
            return r"\\?\|"
        if alike := next((group for group in LOOKALIKES if each in group), ""):
            return f"[{re.escape(alike)}]"
        apart = normalize("NFD", each)
        return re.escape(each) if apart == each else f"(?:{each}|{re.escape(apart)})"

    return "".join(map(forms, re.findall(r"\s+|\\\||.", normalize("NFC", text))))


def find(lines: list[ShownLine], old: str) -> tuple[list[list[Stretch]], bool]:
    """Each place that has `old`, in order, and whether what the reader adds has it too."""
    core = pattern(old.strip("\n")) + "(?![\u0300-\u036f\u3099\u309a])"
    if old.startswith("\n"):
        core = rf"(?<![^\n{PARAGRAPH}])" + core
    if old.endswith("\n"):
        core += rf"(?= *[\n{PARAGRAPH}])"
    places: dict[tuple[tuple[int, int], ...], list[Stretch]] = {}
    added = False
    for left_out in LEFT_OUT:
        for match in _matches(lines, re.compile(core), left_out):
            own = [
                (stretch.line.number, index)
                for stretch in match
                for index in range(stretch.start, stretch.end)
                if stretch.line.letters[index].role == "text"
            ]
            if own:
                places.setdefault((own[0], own[-1]), match)
            else:
                added = True
    return [places[key] for key in sorted(places)], added


def _matches(
    lines: list[ShownLine], wanted: re.Pattern[str], left_out: tuple[Role, ...]
) -> Iterator[list[Stretch]]:
    texts, origins = [], []
    for line in lines:
        offset = 0
        for run in line.runs:
            if run.text and run.role not in left_out:
                texts.append(run.text)
                origins.append((line, offset))
            offset += len(run.text)
        texts.append(PARAGRAPH)
        origins.append((line, offset))
    starts = [0, *accumulate(map(len, texts))]
    text, at = "".join(texts), 0

    def origin(index: int) -> tuple[ShownLine, int]:
        run = bisect_right(starts, index) - 1
        return origins[run][0], origins[run][1] + index - starts[run]

    while found := wanted.search(text, at):
        at = found.end() - len(found[0].lstrip()) + 1  # two places may overlap
        stretches = []
        for line, group in groupby(map(origin, range(*found.span())), lambda each: each[0]):
            offsets = [offset for _, offset in group]
            end = min(offsets[-1] + 1, len(line.letters))
            stretches.append(Stretch(line, offsets[0], end, left_out))
        yield stretches
