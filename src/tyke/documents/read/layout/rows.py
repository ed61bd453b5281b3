"""Gathers the lines of a table whose columns are known into rows."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from tyke.documents.read.layout.spans import Line, RulingLine, Span, is_figure, reads_leftward

ColumnBounds = tuple[float, float]  # its left and right
WRAPPED = 1.75  # from one line of a cell to the next


@dataclass
class PlacedTable:
    rows: list[list[str]]  # a cell's lines are still apart
    columns: list[ColumnBounds]
    top: float


def tabulated(
    lines: list[Line],
    cells: list[list[int]],
    columns: list[ColumnBounds],
    across: list[RulingLine],
    em: float,
) -> PlacedTable:
    """`cells` gives the column of each span of each line."""
    rows, levels = [], []
    for numbers in _rows(lines, cells, columns, across, em):
        levels.append(lines[numbers[0]][0].y - 0.2 * em)
        row = [""] * len(columns)
        for number in numbers:
            previous = -1
            for span, column in zip(lines[number], cells[number], strict=True):
                if row[column]:
                    row[column] += " " if column == previous else "\n"
                row[column] += span.text.strip()
                previous = column
        rows.append(row)
    _fill_merged(rows, levels, columns, across)
    if reads_leftward([span for line in lines[:5] for span in line]):
        return PlacedTable([row[::-1] for row in rows], columns[::-1], lines[0][0].y)
    return PlacedTable(rows, columns, lines[0][0].y)


def _fill_merged(
    rows: list[list[str]],
    levels: list[float],
    columns: list[ColumnBounds],
    across: list[RulingLine],
) -> None:
    """A label counts for each row of its cell, which the rules between those rows stop short of."""
    left, right = columns[0][0], columns[-1][1]
    between: dict[int, list[RulingLine]] = {}  # by the row below
    for rule in across:
        if rule.start < right and left < rule.end:
            between.setdefault(bisect(levels, rule.at), []).append(rule)
    # A line under some figures that are added up is no cell's side.
    inner = [rules for number, rules in between.items() if 0 < number < len(rows)]
    whole = sum(rules[0].start <= left + 3 and rules[0].end >= right - 3 for rules in inner)
    if not 0 < whole < len(inner) or len(inner) < len(rows) - 1:
        return
    for column, (start, end) in enumerate(columns):
        x = (start + end) / 2
        cuts = [n for n in range(1, len(rows)) if any(r.start < x < r.end for r in between[n])]
        for first, last in pairwise([0, *cuts, len(rows)]):
            label = "\n".join(row[column] for row in rows[first:last] if row[column])
            if last > first + 1 and "\n" not in label and not (column and is_figure(label)):
                for row in rows[first:last]:
                    row[column] = label


def _rows(
    lines: list[Line],
    cells: list[list[int]],
    columns: list[ColumnBounds],
    across: list[RulingLine],
    em: float,
) -> Iterator[Sequence[int]]:
    """The numbers of the lines of each row."""
    left, right = columns[0][0], columns[-1][1]
    long = (r.at for r in across if min(r.end, right) - max(r.start, left) > 0.4 * (right - left))
    levels = sorted(long)
    places = [bisect(levels, line[0].y - 0.2 * em) for line in lines]
    bands = [list(band) for _, band in groupby(range(len(lines)), places.__getitem__)]
    for band in bands:
        if len(band) == 1:
            yield band
            continue
        amounts = Counter(
            column
            for number in band
            for span, column in zip(lines[number], cells[number], strict=True)
            if is_figure(span.text)
        )
        stacked = sum(count > 1 for count in amounts.values())
        full = sum(len(lines[number]) == len(columns) for number in band)
        # Some tables rule off only their head, their groups and their total.
        each_ruled = len(bands) > 3 or (len(bands) > 1 and full < 3)
        if each_ruled and (not stacked or (stacked == 1 and len(amounts) > 1 and full < 2)):
            yield band
        else:
            yield from _unruled_rows([lines[n] for n in band], [cells[n] for n in band], band, em)


def _unruled_rows(
    lines: list[Line], cells: list[list[int]], numbers: list[int], em: float
) -> Iterator[Sequence[int]]:
    steps = [below[0].y - above[0].y for above, below in pairwise(lines)]
    interleaved = _drawn_together(lines)
    # Where rows are padded, the lines of one cell are closer than rows are.
    usual = sorted(steps)[len(steps) * 3 // 4]
    tight = min(usual - 0.2 * em, 1.5 * em)
    padded = min(steps) < tight
    start = 0
    for number, step in enumerate(steps, 1):
        line, at = lines[number], cells[number]
        if number in interleaved or step < 0.8 * em:
            continue
        if step < WRAPPED * em and (not padded or step < tight):
            above = list(zip(lines[start:number], cells[start:number], strict=True))
            if _is_rest(line, at, above, padded):
                continue
        yield numbers[start:number]
        start = number
    yield numbers[start:]


def _drawn_together(lines: list[Line]) -> set[int]:
    """The lines that were begun before the line above was done, as those of wrapped cells are."""
    together, latest = set(), 0
    for number, line in enumerate(lines):
        orders = [span.order for span in line]
        if min(orders) < latest:
            together.add(number)
        latest = max(latest, *orders)
    by_columns = len(together) > 0.8 * (len(lines) - 1) and len(together) > 1
    return set() if by_columns and sum(len(line) > 1 for line in lines) > 2 else together


def _is_rest(line: Line, at: list[int], above: list[tuple[Line, list[int]]], padded: bool) -> bool:
    """Whether a line holds the rest of the cells of the row above."""
    row: dict[int, Span] = {}
    for spans, columns in above:
        row.update(zip(columns, spans, strict=True))
    for span, column in zip(line, at, strict=True):
        if is_figure(span.text) and (column not in row or is_figure(row[column].text)):
            return padded and column not in row and len(row) == 1
    if padded and len(line) < len(row):
        return True
    if not row.keys() > set(at):
        return False
    if all(span.text[0].islower() for span in line):
        return any(" " in row[column].text.strip() for column in at)
    return min(at) > min(row) and any(is_figure(span.text) for span in row.values())
