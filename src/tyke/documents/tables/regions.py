"""Cuts a sheet into its tables, at the empty rows and columns between them."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain, groupby, islice, takewhile, tee

from tyke.documents.tables.rows import SAMPLE, column_kinds, filled, is_grid, kind_of, names_columns
from tyke.documents.tables.sheet import HEAD, find_header
from tyke.documents.tables.values import is_value, is_year
from tyke.documents.workbook.grid import Row

AHEAD = 1000  # the rows that tell whether tables stand side by side
MOST_TITLES = 3  # the lines between an empty row and a header


def regions(rows: Iterator[Row]) -> Iterator[Iterator[Row]]:
    """The rows of each table, with its titles. Each is read to its end before the next."""
    for _, numbered in groupby(_numbered(rows), key=lambda pair: pair[0]):
        section = (row for _, row in numbered)
        head = list(islice(section, AHEAD))
        if not (edges := _edges(head)):
            yield chain(head, section)
            continue
        copies = tee(chain(head, section), len(edges) + 1)
        for copy, start, end in zip(copies, [0, *edges], [*edges, None], strict=True):
            yield from regions(_between(copy, start, end))


def _numbered(rows: Iterator[Row]) -> Iterator[tuple[int, Row]]:
    """Each row, with the number of the table that it is in, from the top."""
    ahead = deque(islice(rows, MOST_TITLES + SAMPLE))
    table, opening, is_open = 0, list[Row](), False
    while ahead:
        row = ahead[0]
        if row.gap and opening:
            is_open = is_open or is_grid(opening)
            if not is_open:
                opening = []  # titles and facts, which go with the table below them
            elif _starts_table(list(ahead), opening):
                table, opening, is_open = table + 1, [], False
        if len(opening) < HEAD:
            opening.append(row)
        yield table, ahead.popleft()
        ahead.extend(islice(rows, 1))


def _starts_table(rows: Sequence[Row], before: Sequence[Row]) -> bool:
    """Whether `rows`, which follow a gap, have a header of their own."""
    titles = list(takewhile(lambda row: len(filled(row)) == 1, rows[:MOST_TITLES]))
    if len(rows) < len(titles) + 2 or len(filled(rows[len(titles)])) < 2:
        return False
    first = rows[len(titles)]
    below = [rows[len(titles) + 1], *takewhile(lambda row: not row.gap, rows[len(titles) + 2 :])]
    if _is_like(first, below[0]):  # most gaps end here, which spares the work below
        return False
    at = find_header(before, set())
    body = before[at + 1 :]
    if first.cells == before[at].cells:
        return True
    kinds = column_kinds(body)
    cells = [(first.cells[column], kinds.get(column, "")) for column in filled(first)]
    if any(kind_of(cell) == kind != "text" and kind and not is_year(cell) for cell, kind in cells):
        return False
    seen = {cell for row in body for cell in row.cells}
    misfits = [
        cell for cell, kind in cells if kind != "text" and kind_of(cell) and cell not in seen
    ]
    if names_columns(first, below) or (below[1:] and names_columns(below[0], below[1:])):
        return bool(misfits) or column_kinds(below) != kinds
    # With no figures below it, a header is known by how it is set.
    if any(kind_of(cell) not in ("text", "") for cell in first.cells):
        return False
    if first.bold and not below[0].bold:
        return True
    is_recast = bool(misfits) and column_kinds(below) != kinds and len(below) > 1
    return is_recast or (filled(first) == filled(below[0]) != filled(before[at]) and first.gap > 1)


def _is_like(row: Row, other: Row) -> bool:
    """Whether two rows have a date, or a number that is no year, in the same column."""
    pairs = zip(row.cells, other.cells, strict=False)
    return any(is_value(a) and not is_year(a) and kind_of(a) == kind_of(b) for a, b in pairs)


def _edges(head: Sequence[Row]) -> list[int]:
    """The columns at which another table starts, beside the first."""
    used = sorted({at for row in head if len(columns := filled(row)) > 1 for at in columns})
    runs = groupby(enumerate(used), key=lambda pair: pair[1] - pair[0])
    bands = [[column for _, column in run] for _, run in runs]
    bands = [band for band in bands if len(band) > 1]
    if len(bands) < 2:
        return []
    parts = [list(_between(iter(head), band[0], band[-1] + 1)) for band in bands]
    return [
        band[0] for band, part in zip(bands[1:], parts[1:], strict=True) if _apart(parts[0], part)
    ]


def _apart(left: list[Row], right: list[Row]) -> bool:
    """Whether these are two tables, and not one with an empty column for its looks."""
    left, right = (rows[find_header(rows[:HEAD], set()) :] for rows in (left, right))
    if len(left) < 2 or len(right) < 2:
        return False
    keys = [rows[0].cells[filled(rows[0])[0]] for rows in (left, right)]
    if left[0].number != right[0].number:
        return True
    if next(iter(column_kinds(right[1:]).values()), "") == "number" and keys[0] != keys[1]:
        return False  # figures with no labels of their own
    if keys[0] == keys[1]:
        return True
    lines = [[row.number for row in rows] for rows in (left, right)]
    return len(left) != len(right) and not right[1].gap and lines[0][-1] != lines[1][-1]


def _between(rows: Iterator[Row], start: int, end: int | None) -> Iterator[Row]:
    """The rows with only the cells of some columns, each still in its place."""
    gap = 0
    for row in rows:
        gap += row.gap
        if any(cells := row.cells[start:end]):
            yield row._replace(cells=[""] * start + cells, gap=gap)
            gap = 0
        else:
            gap += 1
