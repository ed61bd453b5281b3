"""Says what a few rows look like: their kinds of cells, and whether one names the others."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from itertools import pairwise, zip_longest
from typing import Literal

from tyke.documents.tables.values import (
    CURRENCY,
    is_dash,
    is_value,
    is_year,
    match_date,
    read_number,
)
from tyke.documents.workbook.grid import ERROR, Row

Kind = Literal["date", "number", "text", ""]  # the last for an empty cell

MOST_FACTS = 12  # the lines of names and values that may stand above a header
SAMPLE = 8  # the rows that tell what kind of cells a column has
UNIT = re.compile(rf"[(\[].{{1,15}}[)\]]|{CURRENCY}|%|°.?|[a-zµ][a-zA-Z²³]{{0,2}}(?:/\w+)?")


def width(cells: Sequence[str]) -> int:
    """How many cells there are, up to the last that is filled."""
    count = len(cells)
    while count and not cells[count - 1]:
        count -= 1
    return count


def filled(row: Row) -> list[int]:
    return [column for column, cell in enumerate(row.cells) if cell]


def kind_of(cell: str) -> Kind:
    if is_dash(cell) or ERROR.fullmatch(cell) or cell.lower() in ("n/a", "na", "nan", "null"):
        return ""
    if not is_value(cell):
        return "text"
    return "date" if match_date(cell) else "number"


def column_kinds(rows: Sequence[Row]) -> dict[int, Kind]:
    """The commonest kind of cell in each column that has any."""
    kinds = {}
    for column, cells in enumerate(zip_longest(*(row.cells for row in rows), fillvalue="")):
        if counts := Counter(filter(None, map(kind_of, cells))):
            kinds[column] = max(counts, key=lambda kind: (counts[kind], kind != "text"))
    return kinds


def names_columns(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row is all labels, of which one stands over numbers or dates."""
    kinds, years = column_kinds(below[:SAMPLE]), are_periods(row, below)
    differs = False
    for column in filled(row):
        kind, under = kind_of(row.cells[column]), kinds.get(column, "")
        if kind == under != "text" and kind and not years:
            return False
        differs |= under in ("number", "date") and bool(kind)
    return differs


def is_grid(rows: Sequence[Row]) -> bool:
    """Whether rows with no gap among them hold a table, and not a title or a list of facts."""
    rows = [row for row in rows if len(filled(row)) > 1]
    if len(rows) > MOST_FACTS or (len(rows) > 2 and min(len(filled(row)) for row in rows) > 2):
        return True
    return any(_has_figures(rows[at], rows[at + 1 :]) for at in range(min(3, len(rows) - 1)))


def _has_figures(header: Row, below: Sequence[Row]) -> bool:
    """Facts stand in two columns, of which the second mixes words, dates and numbers."""
    if not names_columns(header, below):
        return False
    if len(filled(header)) > 2 or header.bold:
        return True
    kinds = {kind_of(row.cells[filled(row)[-1]]) for row in below} - {""}
    return len(below) > 1 and len(kinds) == 1


def units_in(row: Row, below: Sequence[Row]) -> dict[int, str]:
    """The cells of a row such as `, kg, €`, which has nothing but units over numbers."""
    kinds = column_kinds(below[:SAMPLE])
    units = {at: row.cells[at] for at in filled(row) if row.cells[at] not in ("-", "–", "—")}
    if len(units) >= len(kinds) or any(kinds.get(column) != "number" for column in units):
        return {}
    if not all(kind_of(unit) != "number" and UNIT.fullmatch(unit) for unit in units.values()):
        return {}
    return {column: unit.strip("()[]") for column, unit in units.items()}


def are_periods(row: Row, below: Sequence[Row]) -> bool:
    """Whether the numbers in a row name columns, as years or the rounds 1, 2, 3 do."""
    numbers = {column: cell for column, cell in enumerate(row.cells) if is_value(cell)}
    under = cells_in(numbers, below)
    if not numbers or not all(cell.isdecimal() for cell in numbers.values()):
        # 1st, 100m or 2010[1], over bare numbers
        worded = [bool(re.search(r"[^\W\d]|\[", cell)) for cell in (*numbers.values(), *under)]
        return bool(numbers) and all(worded[: len(numbers)]) and not any(worded[len(numbers) :])
    if row.bold and below and not below[0].bold:
        return True
    steps = {int(right) - int(left) for left, right in pairwise(numbers.values())}
    if all(map(is_year, numbers.values())):
        if sum(map(is_year, under)) * 2 > len(under):
            return False
        if steps and all(abs(step) <= 10 for step in steps):
            return True
        sizes = [abs(read_number(cell, ".") or 0) for cell in under]
        return not any(500 <= size <= 8000 for size in sizes)
    has_label = len(numbers) < len(filled(row))
    return len(numbers) > 2 and steps == {1} and (has_label or row.cells[0] == "0")


def cells_in(columns: Container[int], rows: Sequence[Row]) -> list[str]:
    return [row.cells[at] for row in rows[:SAMPLE] for at in filled(row) if at in columns]
