"""The rows and sheets that every format is read into, and the names of their cells."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

UNCALCULATED = "#UNCALCULATED!"  # a formula whose value was not saved and cannot be worked out
ERROR = re.compile(r"#(?:N/A|NV|[^\W\d][\w/]*[!?])|Err:\d{3}")


class Row(NamedTuple):
    """A row with at least one filled cell. Rows count from 1, and columns from 0."""

    number: int
    cells: list[str]
    gap: int = 0  # the empty rows just above it
    hidden: bool = False
    bold: bool = False  # its first filled cell is
    formulas: Mapping[int, str] = {}  # by column, with no "="
    formats: Mapping[int, str] = {}  # by column, the number format of each cell that has one
    spans: Mapping[int, int] = {}  # by its first column, the last column of a merged cell
    copied: Sequence[int] = ()  # the columns that a merged cell above reaches down into


class Merge(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int


@dataclass
class Worksheet:
    name: str
    hidden: bool = False
    rows: Iterator[Row] = field(default_factory=lambda: iter(()))  # they can be read once
    merges: list[Merge] = field(default_factory=list)
    hidden_columns: set[int] = field(default_factory=set)
    comments: dict[tuple[int, int], str] = field(default_factory=dict)  # by row and column


@cache
def column_letters(column: int) -> str:
    rest, last = divmod(column, 26)
    letter = chr(ord("A") + last)
    return column_letters(rest - 1) + letter if rest else letter


@cache
def column_index(letters: str) -> int:
    index = 0
    for letter in letters.upper():
        index = index * 26 + ord(letter) - ord("A") + 1
    return index - 1


def cell_place(name: str) -> tuple[int, int]:
    """The row and the column of a cell such as B2."""
    letters = name.rstrip("0123456789")
    return int(name[len(letters) :]), column_index(letters)


def put(cells: list[str], column: int, text: str) -> None:
    cells.extend([""] * (column + 1 - len(cells)))
    cells[column] = text


def number_text(number: float) -> str:
    return f"{number:.15g}"  # the digits that a spreadsheet keeps


def laid_out(rows: Iterator[Row], merges: Sequence[Merge]) -> Iterator[Row]:
    """The rows with their gaps and spans, and with a merged cell in each row that it covers."""
    waiting = sorted(merges, reverse=True)
    reaching: list[tuple[Merge, Row]] = []
    last = 0
    for row in rows:
        if reaching or (waiting and waiting[-1].top <= row.number):
            reaching = [each for each in reaching if each[0].bottom >= row.number]
            while waiting and waiting[-1].top <= row.number:
                merge = waiting.pop()
                if merge.top == row.number and any(row.cells[merge.left : merge.left + 1]):
                    reaching.append((merge, row))
            row = _merged(row, reaching)
        if row.number > last + 1:
            row = row._replace(gap=row.number - last - 1)
        last = row.number
        yield row


def _merged(row: Row, merges: list[tuple[Merge, Row]]) -> Row:
    cells, formats, spans, copied = list(row.cells), dict(row.formats), {}, []
    for merge, top in merges:
        if merge.right > merge.left:
            spans[merge.left] = merge.right
        if top is not row:
            put(cells, merge.left, top.cells[merge.left])
            copied.append(merge.left)
            if merge.left in top.formats:
                formats[merge.left] = top.formats[merge.left]
    return row._replace(cells=cells, formats=formats, spans=spans, copied=copied)
