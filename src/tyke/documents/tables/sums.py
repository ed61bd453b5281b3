"""Finds the cells of a column that are the sums of the cells before them.

Any cell may be such a sum by chance, and taking it for one changes what the later cells should add
up to. So every reading is followed at once: each says which running sum its next total would make,
and a cell is looked up among those. That takes one step for each row.
"""

from collections.abc import Iterable, Iterator
from math import gcd, log2
from typing import NamedTuple

SCALE = 10**6  # sums are of whole millionths, so that they are exact
DEEPEST = 30  # the subtotals that one total can sum, short of all
# In bits of evidence: what a total must show to be worth supposing, and what speaks for one.
COST, SET_APART, AT_THE_END, GIVEN_UP = 3, 8, 6, 12


class SumCell(NamedTuple):
    row: int
    terms: int  # the cells that it sums, not counting zeros and other totals
    bits: float  # how unlikely it is by chance
    is_exact: bool = True  # up to the rounding of its terms
    is_last: bool = False


class _Prefix(NamedTuple):
    total: int
    terms: int

    def less(self, other: "_Prefix") -> "_Prefix":
        return _Prefix(self.total - other.total, self.terms - other.terms)


class _Chain(NamedTuple):
    """One reading of the cells so far."""

    score: float = 0
    removed: _Prefix = _Prefix(0, 0)  # of its totals
    starts: tuple[_Prefix, ...] = (_Prefix(0, 0),)  # of the other cells, where a sum could start
    last: SumCell | None = None
    earlier: "_Chain | None" = None

    def cells(self) -> Iterator[SumCell]:
        chain: _Chain | None = self
        while chain and chain.last:
            yield chain.last
            chain = chain.earlier


def sum_cells(cells: Iterable[tuple[int, float, int, int]], last_row: int) -> list[SumCell]:
    """The likeliest totals. A cell is its row, its value, whether the row is set apart from the
    others, and whether a group opens with it."""
    best = _Chain()
    expected = {0: (best, 0)}  # by the running sum less a total, its chain and where it starts
    total = terms = unit = 0

    def expect(chain: _Chain) -> None:
        for at, start in enumerate(chain.starts):
            key = chain.removed.total + start.total
            if key not in expected or expected[key][0].score <= chain.score:
                expected[key] = chain, at

    for row, number, apart, opens in cells:
        value = round(number * SCALE)
        if opens:
            best = best._replace(
                starts=_with(best.starts, _Prefix(total, terms).less(best.removed))
            )
            expect(best)
        if not value:
            continue
        if apart or total - value in expected or row == last_row:
            so_far, found = _Prefix(total, terms), None
            if hit := expected.get(total - value):
                found = _exact(row, value, unit, so_far, *hit)
            if not found and (apart or row == last_row):
                found = _near(row, value, gcd(unit, value), so_far, best, bool(apart))
            if found:
                chain = _extended(*found, value, so_far, bool(apart), row == last_row)
                if chain.score > best.score - GIVEN_UP:
                    expect(chain)
                best = chain if chain.score > best.score else best
        total, terms, unit = total + value, terms + 1, gcd(unit, value)
    return list(best.cells())


SumMatch = tuple[_Chain, int, SumCell]  # a chain, where in its starts the sum begins, and the cell


def _exact(
    row: int, value: int, unit: int, so_far: _Prefix, chain: _Chain, at: int
) -> SumMatch | None:
    terms = so_far.less(chain.removed).less(chain.starts[at]).terms
    if terms < 1:
        return None
    size = abs(value) // gcd(unit, value)
    bits = log2(size) if terms > 1 else 0
    if size >= terms > 1:  # an ordinary cell is seldom as large as many others together
        bits += min(terms - 2, 6)
    return chain, at, SumCell(row, terms, bits)


def _near(
    row: int, value: int, unit: int, so_far: _Prefix, chain: _Chain, apart: bool
) -> SumMatch | None:
    """A sum of rounded figures. In a row that is set apart, also a stale sum or an average."""
    size = abs(value)
    for at, start in enumerate(chain.starts):
        total, terms = so_far.less(chain.removed).less(start)
        off = abs(total - value)
        if terms > 1 and off <= min(unit * terms / 2, size / 100):
            return chain, at, SumCell(row, terms, log2(size / (2 * off + unit)))
    total, terms = so_far.less(chain.removed)
    if not apart or terms < 2:
        return None
    is_average = terms > 2 and abs(total / terms - value) <= size / 200
    if is_average or abs(total - value) <= size / 10:
        return chain, 0, SumCell(row, terms, 1, is_exact=False)
    return None


def _extended(
    chain: _Chain, at: int, cell: SumCell, value: int, so_far: _Prefix, apart: bool, is_last: bool
) -> _Chain:
    score = chain.score + cell.bits - COST
    if apart and (cell.is_exact or is_last):
        score += SET_APART
    if is_last:
        score += AT_THE_END
    starts = _with(chain.starts[: at + 1], so_far.less(chain.removed))
    removed = _Prefix(chain.removed.total + value, chain.removed.terms + 1)
    return _Chain(score, removed, starts, cell._replace(is_last=is_last), chain)


def _with(starts: tuple[_Prefix, ...], start: _Prefix) -> tuple[_Prefix, ...]:
    if start == starts[-1]:
        return starts
    return (starts[0], *starts[1:][-DEEPEST:], start)
