"""Reads the tables of a web page, with their merged cells."""

from dataclasses import dataclass, field
from html.parser import HTMLParser

from tyke.documents.workbook.grid import Merge, Row, Worksheet, laid_out, put

HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6", "caption")
UNSEEN = ("script", "style")
WIDEST = 1000  # the largest colspan that browsers take


@dataclass
class _OpenTable:
    title: str
    rows: list[Row] = field(default_factory=list)
    merges: list[Merge] = field(default_factory=list)
    reach: dict[int, int] = field(default_factory=dict)  # by column, the last row that is taken
    column: int = 0
    words: list[str] | None = None  # of the cell that is open


class HtmlTables(HTMLParser):
    """Each of `sheets` is a table, named for its caption or for the heading above it."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self._all: list[_OpenTable] = []
        self._open: list[_OpenTable] = []
        self._heading, self._within = "", ""
        self.feed(html)
        self.sheets = [_sheet(table) for table in self._all]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in HEADINGS:
            self._heading, self._within = "", tag
        elif tag in UNSEEN:
            self._within = tag
        elif tag == "table":
            self._open.append(_OpenTable(self._heading))
            self._all.append(self._open[-1])
        elif self._open and tag in ("tr", "td", "th"):
            self._start(self._open[-1], tag, dict(attrs))
        elif tag in ("br", "p", "div", "li"):
            self.handle_data(" ")
        elif tag == "sup":
            self.handle_data("^")

    def handle_endtag(self, tag: str) -> None:
        if tag == self._within:
            self._within = ""
        if self._open and tag == "caption":
            self._open[-1].title = self._heading
        if self._open and tag in ("td", "th", "table"):
            self._close_cell(self._open[-1])
        if self._open and tag == "table":
            self._open.pop()

    def handle_data(self, data: str) -> None:
        if self._within in HEADINGS:
            self._heading += data
        if self._within not in UNSEEN and self._open and self._open[-1].words is not None:
            self._open[-1].words.append(data)

    def _start(self, table: _OpenTable, tag: str, attributes: dict[str, str | None]) -> None:
        self._close_cell(table)
        if tag == "tr" or not table.rows:
            table.rows.append(Row(len(table.rows) + 1, []))
            table.column = 0
        if tag == "tr":
            return
        number = len(table.rows)
        while table.reach.get(table.column, 0) >= number:
            table.column += 1
        down, across = (_span(attributes.get(name)) for name in ("rowspan", "colspan"))
        area = Merge(number, table.column, number + down - 1, table.column + across - 1)
        table.reach |= dict.fromkeys(range(area.left, area.right + 1), area.bottom)
        if down * across > 1:
            table.merges.append(area)
        table.words = []

    def _close_cell(self, table: _OpenTable) -> None:
        if table.words is not None:
            text = " ".join("".join(table.words).split()).replace("^[", "[")
            put(table.rows[-1].cells, table.column, text)
            table.words = None


def _span(text: str | None) -> int:
    return min(max(int(text), 1), WIDEST) if text and text.isdecimal() else 1


def _sheet(table: _OpenTable) -> Worksheet:
    rows = (row for row in table.rows if any(row.cells))
    return Worksheet(" ".join(table.title.split()), rows=laid_out(rows, table.merges))
