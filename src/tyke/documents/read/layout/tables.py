"""Finds tables by the way that their text lines up."""

import re
from bisect import bisect, bisect_left
from collections.abc import Iterator
from itertools import pairwise

from tyke.documents.read.layout.rows import WRAPPED, ColumnBounds, PlacedTable, tabulated
from tyke.documents.read.layout.spans import Line, RulingLine, is_figure

FARTHEST = 3.6  # from one row to the next
is_marker = re.compile(
    r" ?(?:[^\w\s]|o|\(?(?:\d{1,3}|[a-zA-Z]|[ivx]+)[.)]|\[\d+\]|[\d.]+\.\d\.?)"
).fullmatch


def with_tables(
    lines: list[Line], across: list[RulingLine], em: float
) -> Iterator[Line | PlacedTable]:
    """`lines`, with a table in place of those that make one."""
    start = done = 0
    while start < len(lines):
        if not _has_cells(lines[start]):
            start += 1
            continue
        end = _end(lines, start, em)
        columns = _columns(lines[start:end])
        if not _is_table(lines[start:end], columns, em):
            start = end
            continue
        # A cell that is set in the middle or at the foot of its row starts above the others.
        while start > done and _wraps(lines[start - 1], lines[start], columns, em):
            start -= 1
        while end < len(lines) and _wraps(lines[end], lines[end - 1], columns, em):
            end += 1
        yield from lines[done:start]
        rights = [right for _, right in columns[:-1]]
        cells = [[bisect(rights, span.left) for span in line] for line in lines[start:end]]
        yield tabulated(lines[start:end], cells, columns, across, em)
        start = done = end
    yield from lines[done:]


def _has_cells(line: Line) -> bool:
    if len(line) == 2 and is_marker(line[0].text):  # an item of a list
        return bool(is_figure(line[1].text))
    return len(line) > 1


def _end(lines: list[Line], start: int, em: float) -> int:
    """Where the rows that begin at `start` end."""
    last, fullest, pitch = start, lines[start], 0.0
    for number in range(start + 1, len(lines)):
        line = lines[number]
        step = line[0].y - lines[number - 1][0].y
        if step > FARTHEST * max(em, line[0].size):
            break
        if len(line) == 1:
            # One line may run across the columns, as a section's name does, but no paragraph.
            across = line[0].left < fullest[0].right and line[0].right > fullest[1].left
            if across and (number > last + 1 or step > 1.2 * (pitch or 2 * em)):
                break
            if line[0].size > 1.2 * fullest[0].size or number > last + 12:
                break
            continue
        set_off = step > 1.4 * (pitch or 1.6 * em) or number > last + 1
        if set_off and not _continues(line, lines[last], fullest, step > 1.4 * pitch > 0):
            break
        if number == last + 1:
            pitch = max(pitch, step)
        last = number
        if len(line) >= len(fullest):
            fullest = line
    return last + 1


def _continues(line: Line, last: Line, fullest: Line, after_gap: bool) -> bool:
    """Whether a line that is set off belongs to the table above, and opens no other."""
    if after_gap and _figures(last) and not _figures(line) and len(line) >= len(last):
        return False
    under = [
        [n for n, above in enumerate(fullest) if above.left < s.right and s.left < above.right]
        for s in line
    ]
    hit = [each[0] for each in under if len(each) == 1]
    if len(line) > len(fullest) + 1 or len(set(hit)) < len(hit):
        return (
            len(hit) == len(line) and not _figures(last) and not after_gap
        )  # under a group's name
    met = len(hit) * 2 >= len(line) or (bool(hit) and not after_gap)
    return met and all(len(each) < 2 for each in under[1:])


def _figures(line: Line) -> bool:
    return any(is_figure(span.text) for span in line)


def _columns(lines: list[Line]) -> list[ColumnBounds]:
    """The fullest lines mark the columns out, and a span over several of them changes none."""
    lefts: list[float] = []
    rights: list[float] = []
    for line in sorted(lines, key=len, reverse=True):
        for span in line:
            first, end = bisect(rights, span.left), bisect_left(lefts, span.right)
            if first == end:
                lefts.insert(first, span.left)
                rights.insert(first, span.right)
            elif first + 1 == end:
                if span.left < lefts[first]:
                    lefts[first] = span.left
                if span.right > rights[first]:
                    rights[first] = span.right
    columns = list(zip(lefts, rights, strict=True))
    if len(columns) > len(max(lines, key=len)):
        return _paired(_bridged(columns, lines), lines)
    return columns


def _bridged(columns: list[ColumnBounds], lines: list[Line]) -> list[ColumnBounds]:
    """Short cells may stand clear of their column's name, while long ones reach it."""
    lefts, rights = zip(*columns, strict=True)
    bridges, apart = set(), set()  # each by the second of two columns
    for line in lines:
        places = [(bisect(rights, s.left), bisect_left(lefts, s.right) - 1) for s in line]
        apart |= {after for (_, before), (after, _) in pairwise(places) if before + 1 == after}
        if len(line) > 1:
            bridges |= {last for first, last in places if first + 1 == last}
    whole = list(columns)
    for number in sorted(bridges - apart, reverse=True):
        whole[number - 1] = lefts[number - 1], whole.pop(number)[1]
    return whole


def _paired(columns: list[ColumnBounds], lines: list[Line]) -> list[ColumnBounds]:
    """A name that is set to the left may stand clear of its figures, which are set to the right."""
    rights = [right for _, right in columns]
    named = {bisect(rights, span.left) for span in lines[0]}
    filled = {bisect(rights, span.left) for line in lines[1:] for span in line}
    bare = filled - named
    # The names of one table stand to the same side: they may also be centred over text.
    sides = [[n for n in sorted(named - filled) if n + step in bare] for step in (1, -1)]
    lefts = max(sides[0], [number - 1 for number in sides[1]], key=len)
    paired = dict(enumerate(columns))
    for number in lefts:
        paired[number] = columns[number][0], paired.pop(number + 1)[1]
    return list(paired.values())


def _is_table(lines: list[Line], columns: list[ColumnBounds], em: float) -> bool:
    rows = [line for line in lines if len(line) > 1]
    if len(rows) < 2 or len(columns) < 2:
        return False
    rights = [right for _, right in columns]
    spans = [span for line in rows for span in line]
    if all(abs(line[-1].right - rows[0][-1].right) < 0.1 * em for line in rows):
        words = sum(span.text[0].islower() for span in spans)
        if words * 2 > len(spans):  # a narrow column, justified
            return False
    crossing = sum(span.right > rights[bisect(rights, span.left)] for span in spans)
    return crossing * 5 <= len(spans) and len(spans) * 3 > len(rows) * min(len(columns), 8)


def _wraps(line: Line, beside: Line, columns: list[ColumnBounds], em: float) -> bool:
    """Whether a line next to a table is more of one of its cells."""
    span, step = line[0], abs(line[0].y - beside[0].y)
    if len(line) > 1 or step > FARTHEST * em or abs(span.size - beside[0].size) > 0.1 * em:
        return False
    under = [
        n for n, (left, right) in enumerate(columns) if left < span.right and span.left < right
    ]
    if len(under) != 1:
        return False
    if step < 0.9 * em or beside[0].order < span.order < beside[-1].order:
        return True
    if span.y < beside[0].y:  # the end of a row that began on the page before
        return under != [0] and span.text[0].islower()
    return step < WRAPPED * em and (under != [0] or span.text[0].islower())
