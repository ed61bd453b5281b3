"""Cuts a page at the gutters between columns of text, which are not those of a table."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby, pairwise
from operator import attrgetter

from tyke.documents.read.layout.spans import Line, Span, is_figure, lines_of, reads_leftward

NARROWEST = 7  # a column of text
MOST_GUTTERS = 8  # that are tried


def flows(lines: list[Line], em: float) -> Iterator[list[Line]]:
    """The stretches of `lines` that are each read from top to bottom, in reading order."""
    for x in _gutters(lines, em):
        for start, end in _clear(lines, x, 0.2 * em):
            if found := _side_by_side(lines[start:end], x, em):
                first, last = start + found[0], start + found[1]
                spans = [span for line in lines[first:last] for span in line]
                sides = [lines_of(side) for side in _sides(spans, x)]
                if reads_leftward(spans):
                    sides.reverse()
                for part in (lines[:first], *sides, lines[last:]):
                    yield from flows(part, em)
                return
    if lines:
        yield lines


def _gutters(lines: list[Line], em: float) -> list[float]:
    """Places beside the edges of long spans, with text on their other side too."""
    edges: Counter[int] = Counter()
    for above, line in pairwise([[], *lines]):
        both = sorted(above + line, key=attrgetter("left"))
        reach = both[0]
        for span in both[1:]:
            if span.left > reach.right + 0.4 * em:
                if span.right - span.left > NARROWEST * em:
                    edges[round(span.left - 0.4 * em)] += 1
                if reach.right - reach.left > NARROWEST * em:
                    edges[round(reach.right + 0.4 * em)] += 1
            if span.right > reach.right:
                reach = span
    return [x for x, count in edges.most_common(MOST_GUTTERS) if count > 1]


def _clear(lines: list[Line], x: float, margin: float) -> Iterator[tuple[int, int]]:
    """The stretches of several lines in which no text comes near `x`."""
    low, high = x - margin, x + margin
    crossed = [n for n, line in enumerate(lines) for s in line if s.left < high and s.right > low]
    for before, after in pairwise([-1, *crossed, len(lines)]):
        if after - before > 2:
            yield before + 1, after


def _sides(spans: list[Span], x: float) -> tuple[list[Span], list[Span]]:
    return [span for span in spans if span.left < x], [span for span in spans if span.left >= x]


def _side_by_side(lines: list[Line], x: float, em: float) -> tuple[int, int] | None:
    """Which of `lines` are columns. Programs draw a column at a time, but a table by rows."""
    spans = sorted([span for line in lines for span in line], key=attrgetter("order"))
    turns = [list(turn) for _, turn in groupby(spans, lambda span: span.left < x)]
    if len(turns) < 2:
        return None
    if spans[-1].order:
        one, other = max(pairwise(turns), key=lambda pair: len(pair[0]) * len(pair[1]))
        fewer = min(len(one), len(other))
        most = fewer > 7 or fewer * 2 > min(map(len, _sides(spans, x)))
        if most and _apart(one, other, em):
            top, bottom = min(s.y for s in one + other), max(s.y for s in one + other)
            inside = [
                n for n, line in enumerate(lines) if top - em / 2 < line[0].y < bottom + em / 2
            ]
            return (inside[0], inside[-1] + 1) if inside else None
        if len(turns) < len(lines):
            return None
    return _by_looks(lines, x, em)


def _apart(one: list[Span], other: list[Span], em: float) -> bool:
    """Whether texts that were drawn in turn stand side by side, and are no table's columns."""
    heights = [{round(span.y) for span in side} for side in (one, other)]
    fewer, more = sorted(heights, key=len)
    if len(more) < 3 or min(fewer) > max(more) or min(more) > max(fewer):
        return False
    if any(sum(bool(is_figure(s.text)) for s in side) * 2 > len(side) for side in (one, other)):
        return len(fewer) > 3 and (_is_prose(one, em) or _is_prose(other, em))
    if _is_prose(one, em) or _is_prose(other, em):
        return len(fewer) > 1 or (len(more) > 7 and len(one) > len(other))
    return len(fewer) > 2 and len(fewer & more) * 2 < len(fewer)


def _by_looks(lines: list[Line], x: float, em: float) -> tuple[int, int] | None:
    """With no order of drawing to go by, columns are prose on both sides."""
    cuts = [n for n in range(1, len(lines)) if lines[n][0].y - lines[n - 1][0].y > 1.9 * em]
    first, last, level_ends = None, 0, False
    for start, end in pairwise([0, *cuts, len(lines)]):
        sides = _sides([span for line in lines[start:end] for span in line], x)
        prose = [_is_prose(side, em) for side in sides]
        if first is None and all(prose):
            first = start
        if level_ends and not all(sides):  # balanced columns are over, and text goes on below
            break
        if any(prose):
            last = end
        feet = [side[-1].y for side in sides if side]
        level_ends = first is not None and len(feet) == 2 and abs(feet[0] - feet[1]) < 2.5 * em
    if first is None:
        return None
    # Rows of wrapped cells also start level after each gap, but all of them with a capital.
    starts = [lines[n] for n in cuts if first < n < last]
    level = [line for line in starts if len(line) > 1 and not any(map(_runs_on, line))]
    if len(level) > 1 and len(level) == len(starts):
        return None
    if first and len(lines[first - 1]) == 2 and lines[first - 1][1].size > 1.1 * em:
        first -= 1  # each column's heading
    return first, last


def _is_prose(spans: list[Span], em: float) -> bool:
    """Long lines, whose sentences run on from one to the next."""
    long = [span for span in spans if span.right - span.left > NARROWEST * em]
    if len(long) < 2 or sum(len(s.text) for s in long) < 0.55 * sum(len(s.text) for s in spans):
        return False
    return sum(map(_runs_on, long)) >= 0.35 * len(long)


def _runs_on(span: Span) -> bool:
    first = span.text.lstrip()[:1]
    return first.isalpha() and not first.isupper()
