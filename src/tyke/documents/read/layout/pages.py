"""Lays out each page, and mends what runs across pages: headers, split words and tables."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

from tyke.documents.read.layout.columns import flows
from tyke.documents.read.layout.grids import ruled_tables
from tyke.documents.read.layout.prose import (
    ENDINGS,
    Paragraph,
    is_split,
    paragraphs,
    runs_on,
    unwrapped,
)
from tyke.documents.read.layout.rows import ColumnBounds, PlacedTable
from tyke.documents.read.layout.spans import (
    Drawing,
    Line,
    Span,
    is_figure,
    lines_of,
    text_of,
    usual_size,
)
from tyke.documents.read.layout.tables import is_marker, with_tables
from tyke.documents.read.paged import PagePiece

RECOGNISED = "[Recognised text (OCR), which may have errors.]"
MARGIN = 0.12  # the share of a page's height in which a running header or footer stands
FRONT_MATTER = 40  # pages that may come before the one that is numbered 1
PageItem = Paragraph | PlacedTable


@dataclass
class PageLayout:
    """One page, with no regard to the others."""

    body: list[PageItem] = field(default_factory=list)
    header: list[str] = field(default_factory=list)
    footer: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    opening: Line = field(default_factory=list)  # the first line, which may be a table's last row
    closing: Line = field(default_factory=list)  # the last, which may be a table's header
    recognised: bool = False

    def first_table(self) -> PlacedTable | None:
        return _as_table(self.body[0], self.opening) if self.body else None

    def last_table(self) -> PlacedTable | None:
        return _as_table(self.body[-1], self.closing) if self.body else None


class Pages:
    """A page is drawn only when it, or one near it, is asked for."""

    def __init__(self, count: int, draw: Callable[[int], Drawing]) -> None:
        self.count, self._draw = count, draw
        self._layouts: dict[int, PageLayout] = {}
        self._heads: dict[int, PlacedTable | None] = {}  # of the table that a page goes on with

    def pieces(self, index: int) -> list[PagePiece]:
        page = self._layout(index)
        body = list(page.body)
        head = self._head(index)
        if head:
            body[0] = _continued(head, page) or body[0]
        # A footer goes above the text, where it is in the middle of no sentence.
        once = [text for text in page.footer if not self._neighbour_has(text, index, (1, 2))]
        margins = [text for text in page.header + page.footer if text not in once]
        above = [text for text in margins if not self._is_running(text, index)]
        below = [text for text in once if not self._is_running(text, index)]
        if not body and not above and not below:
            above = page.header + page.footer
        pieces = [_piece(item) for item in body]
        if head and isinstance(self._layout(index - 1).body[-1], PlacedTable):
            pieces[0] = pieces[0]._replace(continues=True)
        if self._split_word(index - 1):
            pieces[0] = PagePiece("paragraph", pieces[0].text.partition(" ")[2])
        if rest := self._split_word(index):
            pieces[-1] = PagePiece("paragraph", unwrapped([pieces[-1].text, rest], ""))
        before, after = "\n".join(above), "\n".join(below + page.notes)
        pieces = [PagePiece("paragraph", before), *pieces, PagePiece("paragraph", after)]
        pieces = [piece for piece in pieces if piece.text or piece.rows]
        if page.recognised and pieces:
            pieces.insert(0, PagePiece("paragraph", RECOGNISED, recognised=True))
        return pieces

    def _layout(self, index: int) -> PageLayout:
        if not 0 <= index < self.count:
            return PageLayout()
        if index not in self._layouts:
            self._layouts[index] = _laid_out(self._draw(index))
        return self._layouts[index]

    def _is_running(self, text: str, index: int) -> bool:
        """Whether a line in a margin says nothing but the page's number and what was said."""
        if re.fullmatch(r"\W*\d{1,4}\W*", text) and self._neighbour_has(text, index, (-1, 1)):
            return True
        numbered = _unnumbered(text, index) - {text}
        return self._neighbour_has(text, index, (-1, -2) if numbered else (-1,))

    def _neighbour_has(self, text: str, index: int, steps: tuple[int, ...]) -> bool:
        forms = _unnumbered(text, index)
        for step in steps:
            if abs(step) > 1 and self._layout(index).recognised:  # it would take too long
                break
            other = self._layout(index + step)
            if any(forms & _unnumbered(t, index + step) for t in other.header + other.footer):
                return True
        return False

    def _split_word(self, index: int) -> str:
        """The rest of a word that page `index` ends in the middle of."""
        last = self._layout(index).body[-1:]
        if last and isinstance(last[0], Paragraph) and is_split(last[0].text, "a"):
            first = self._layout(index + 1).body[:1]
            if first and isinstance(first[0], Paragraph) and runs_on(first[0].text):
                return first[0].text.partition(" ")[0]
        return ""

    def _head(self, index: int) -> PlacedTable | None:
        """The first part of the table that page `index` opens with a further part of."""
        first = index
        while first not in self._heads and self._may_continue(first):
            first -= 1
        self._heads.setdefault(first, None)
        for number in range(first + 1, index + 1):
            before = self._layout(number - 1)
            head = self._heads[number - 1] if len(before.body) == 1 else None
            head = head or before.last_table()
            self._heads[number] = head if head and _continued(head, self._layout(number)) else None
        return self._heads[index]

    def _may_continue(self, index: int) -> bool:
        return bool(self._layout(index).first_table() and self._layout(index - 1).last_table())


def _as_table(item: PageItem, line: Line) -> PlacedTable | None:
    """`item`, if it is a table or else all of `line`, which has cells."""
    if isinstance(item, PlacedTable):
        return item
    if len(line) < 2 or item.text != text_of(line) or is_marker(line[0].text):
        return None
    return PlacedTable([[s.text.strip() for s in line]], [(s.left, s.right) for s in line], 0)


def _unnumbered(text: str, index: int) -> set[str]:
    """`text`, and its forms with the offset from the page's place instead of a page number."""
    forms = {text}
    for found in re.finditer(r"(?<![\d.,])\d{1,4}(?![.,]?\d)", text):
        offset = index + 1 - int(found[0])
        if 0 <= offset <= FRONT_MATTER or not any(map(str.isalpha, text)):
            forms.add(f"{text[: found.start()]}\0{offset}\0{text[found.end() :]}")
    return forms


def _continued(head: PlacedTable, page: PageLayout) -> PlacedTable | None:
    """The table that `page` opens with, under the header and in the columns of `head`."""
    table, header = page.first_table(), head.rows[0]
    if not table:
        return None
    if table.rows[0] == header:
        return table
    places = [_nearest(column, head.columns) for column in table.columns]
    if None in places or len(set(places)) < len(places):
        return None
    rows = []
    for row in table.rows:
        placed = dict(zip(places, row, strict=True))
        rows.append([placed.get(number, "") for number in range(len(header))])
    if rows[0] == header:
        return PlacedTable(rows, head.columns, 0)
    if any(map(is_figure, head.rows[-1])) and not any(map(is_figure, rows[0])) and rows[0][0]:
        return None  # it has a header of its own
    return PlacedTable([header, *rows], head.columns, 0)


def _nearest(column: ColumnBounds, others: list[ColumnBounds]) -> int | None:
    shared = [min(column[1], right) - max(column[0], left) for left, right in others]
    return shared.index(max(shared)) if sum(each > 1 for each in shared) == 1 else None


def _piece(item: PageItem) -> PagePiece:
    if isinstance(item, PlacedTable):
        return PagePiece("table", rows=item.rows)
    return PagePiece("heading" if item.level else "paragraph", item.text, item.level)


def _laid_out(drawing: Drawing) -> PageLayout:
    page = PageLayout(recognised=drawing.recognised)
    for aside in drawing.asides:
        page.notes += map(text_of, lines_of(aside))
    page.notes += drawing.notes
    em = usual_size(drawing.spans)
    words = "\n".join([span.text for span in drawing.spans])
    tables, spans = ruled_tables(drawing, em)
    lines = lines_of(spans)
    reach = MARGIN * (drawing.bottom - drawing.top)
    if len(lines) > 1 or tables:
        top = min([drawing.top + reach, *(table.top for table in tables)])
        bottom = max([drawing.bottom - reach, *(table.top for table in tables)])
        header = _margin(lines, lambda y: y < top, em)
        footer = _margin(lines[len(header) :][::-1], lambda y: y > bottom, em)[::-1]
        lines = lines[len(header) : len(lines) - len(footer)]
        page.header, page.footer = list(map(text_of, header)), list(map(text_of, footer))
    if lines:
        page.opening, page.closing = lines[0], lines[-1]
    for item in _items(lines, tables, drawing, em, words):
        last = page.body[-1] if page.body else None
        if isinstance(item, PlacedTable):
            item.rows = [[_cell(cell, words) for cell in row] for row in item.rows]
        elif isinstance(last, Paragraph) and _goes_on(last, item):
            last.text, last.unfinished = unwrapped([last.text, item.text], words), item.unfinished
            continue
        page.body.append(item)
    return page


def _cell(text: str, words: str) -> str:
    return unwrapped(text.split("\n"), words) if "\n" in text else text


def _goes_on(last: Paragraph, item: Paragraph) -> bool:
    unfinished = last.unfinished and not last.text.endswith(ENDINGS)
    mid_sentence = runs_on(item.text) or (len(last.text) > 80 and last.text[-1].islower())
    return unfinished and not item.level and mid_sentence


def _margin(lines: list[Line], outside: Callable[[float], bool], em: float) -> list[Line]:
    """The first few of `lines`, if they are at the page's edge and set off from the others."""
    for count, line in enumerate(lines[:3], 1):
        if not outside(line[0].y) or line[0].size > 1.13 * em:
            break
        if count == len(lines):
            return lines
        beside = lines[count]
        gap = abs(beside[0].y - line[0].y) / em
        if gap < 3.6 and _lined_up(line, beside):
            break
        if gap > 1.7 and not (line[0].text[0].islower() and gap < 2.6):
            return lines[:count]
    return []


def _lined_up(line: Line, other: Line) -> bool:
    """Whether two lines look like rows of one table."""
    fewer, more = sorted((line, other), key=len)
    met = sum(any(a.left < b.right and b.left < a.right for b in more) for a in fewer)
    return len(fewer) > 1 and met * 2 >= len(fewer) and len(more) <= 2 * len(fewer)


def _items(
    lines: list[Line], ruled: list[PlacedTable], drawing: Drawing, em: float, words: str
) -> Iterator[PageItem]:
    """A ruled table takes its place in the reading order as one span with no text."""
    places = {}
    for table in ruled:
        (left, _), (_, right) = min(table.columns), max(table.columns)
        order = min((span.order for span in drawing.spans if span.y == table.top), default=0)
        span = Span("\ufffc", left, right, table.top, em, order)
        places[left, table.top] = table
        lines = sorted([*lines, [span]], key=lambda line: line[0].y)
    for flow in flows(lines, em):
        parts: list[Line | PlacedTable] = []
        held: list[Line] = []
        for line in flow:
            found = [
                places[s.left, s.y] for s in line if s.text == "\ufffc" and (s.left, s.y) in places
            ]
            if found:
                parts += [*with_tables(held, drawing.across, em), *found]
                held, line = [], [span for span in line if span.text != "\ufffc"]
            if line:
                held.append(line)
        parts += with_tables(held, drawing.across, em)
        for _, group in groupby(parts, type):
            run = list(group)
            yield from (part for part in run if isinstance(part, PlacedTable))
            if text := [part for part in run if isinstance(part, list)]:
                yield from paragraphs(text, em, words)
