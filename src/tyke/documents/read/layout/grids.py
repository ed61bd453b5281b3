"""Finds the tables whose columns are ruled."""

from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from operator import itemgetter

from tyke.documents.read.layout.rows import PlacedTable, tabulated
from tyke.documents.read.layout.spans import Drawing, RulingLine, Span, lines_of

NEAR = 2.5  # points within which two rules are one


def merged(rules: Iterable[Sequence[float]]) -> list[RulingLine]:
    """Programs draw a rule in pieces, often one for each cell."""
    levels: list[list[Sequence[float]]] = []
    for rule in sorted(rules, key=itemgetter(0)):
        if levels and rule[0] - levels[-1][0][0] < NEAR:
            levels[-1].append(rule)
        else:
            levels.append([rule])
    whole = []
    for level in levels:
        (start, end), *pieces = sorted([(low, high) for _, low, high in level])
        for low, high in pieces:
            if low > end + 2 * NEAR:
                whole.append(RulingLine(level[0][0], start, end))
                start = low
            if high > end:
                end = high
        whole.append(RulingLine(level[0][0], start, end))
    return whole


def ruled_tables(drawing: Drawing, em: float) -> tuple[list[PlacedTable], list[Span]]:
    """The tables, and the spans that are in none."""
    tables, rest = [], drawing.spans
    for across, down in _grids(drawing, em):
        left = min(*(rule.start for rule in across), down[0].at)
        right = max(*(rule.end for rule in across), down[-1].at)
        top, bottom = min(rule.start for rule in down), max(rule.end for rule in down)
        inside: list[Span] = []
        outside: list[Span] = []
        for span in rest:
            within = top < span.y <= bottom and left - NEAR < span.left < right
            (inside if within else outside).append(span)
        walls = sorted({rule.at for rule in down if left + em / 2 < rule.at < right - em / 2})
        lines = lines_of(inside)
        cells = [[bisect(walls, span.left + NEAR) for span in line] for line in lines]
        used = {cell for line in cells for cell in line}
        # A frame around other things is no table, and nor are a chart's lines.
        crowded = sum(len(set(line)) < len(line) for line in cells)
        if len(used) < 2 or len(used) * 2 <= len(walls) or crowded * 2 > len(lines):
            continue
        columns = list(pairwise([left, *walls, right]))
        tables.append(tabulated(lines, cells, columns, across, em))
        rest = outside
    return tables, rest


def _grids(drawing: Drawing, em: float) -> Iterator[tuple[list[RulingLine], list[RulingLine]]]:
    """Sets of rules that touch, across and down. The smallest is first, as it may be in a frame."""
    down = [rule for rule in drawing.down if rule.end - rule.start > em]
    groups: list[tuple[list[RulingLine], set[RulingLine]]] = []
    for rule in drawing.across if down else ():
        y, low, high = rule.at, rule.start - NEAR, rule.end + NEAR
        touched = {d for d in down if low < d.at < high and d.start - NEAR < y < d.end + NEAR}
        if not touched:
            continue
        across = [rule]
        for group in [group for group in groups if not touched.isdisjoint(group[1])]:
            groups.remove(group)
            across += group[0]
            touched |= group[1]
        groups.append((across, touched))
    for across, touched in sorted(groups, key=lambda group: group[0][0].end - group[0][0].start):
        if len(across) > 1:
            yield across, sorted(touched)
