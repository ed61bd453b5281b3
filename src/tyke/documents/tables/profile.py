"""Gathers what a column's cells look like, and says in which ways they can be read."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import date
from typing import Literal

from tyke.documents.tables.values import (
    CURRENCY,
    DECIMAL,
    INTEGER,
    VALUE_START,
    is_dash,
    match_date,
    read_amount,
    read_date,
)
from tyke.documents.workbook.grid import ERROR

Spelling = Literal[".", ",", "dmy", "mdy"]  # a decimal mark, or the order of a date

PADDED = re.compile(r"0[0-9]+")
CODE = re.compile(r"0[0-9]{3,}|0[0-9]{1,4}(?: [0-9]{2,8})+|[0-9]{19,}|\+[0-9][0-9 ]{7,}")
MULTIPLIER = re.compile(r"(?:.* )?(?:[kKmMB]|bn|mn|M[ir][od]|[mbtr]+illion|thousand|万|億|亿)")
MOST_UNITS = 4


class ColumnProfile:
    def __init__(self) -> None:
        self.filled = 0
        self.neutral = 0  # dashes, errors and headings, which say nothing of the column's kind
        self.errors = 0
        self.fits: Counter[Spelling] = Counter()
        self.plain = 0  # cells that SQLite reads as they are
        self.has_fractions = False
        self.units: set[str] = set()  # with "" for a bare number
        self.is_marked = False  # a number says more than its value: 1st, 05, 7 (DNF)
        self.ambiguous = ""  # a cell that has two values
        self.short_years: set[int] = set()
        self.zones: set[str] = set()
        self.is_ascii = True
        self._lengths: set[int] = set()  # of the cells that are all digits
        self._is_padded = self._has_codes = False

    def add(self, cells: Iterable[str]) -> None:
        counts = Counter(cells)
        del counts[""]
        self.filled += counts.total()
        self.is_ascii = self.is_ascii and "".join(counts).isascii()
        self._lengths.update(map(len, filter(str.isdigit, counts)))
        # Most cells are plain numbers or plain text, and `filter` finds those fastest.
        integers = sum(map(counts.pop, list(filter(INTEGER.fullmatch, counts))))
        decimals = sum(map(counts.pop, list(filter(DECIMAL.fullmatch, counts))))
        for text in filter(VALUE_START.match, counts):
            if CODE.fullmatch(text):
                self._has_codes = True
            elif is_dash(text):
                self.neutral += counts[text]
            elif ERROR.fullmatch(text):
                self.neutral += counts[text]
                self.errors += counts[text]
            elif not self._add_date(text, counts[text]):
                self._add_amount(text, counts[text])
        self.fits.update({".": integers + decimals, ",": integers})
        self.plain += integers + decimals
        self.has_fractions |= decimals > 0
        if integers or decimals:
            self.units.add("")

    def _add_date(self, text: str, count: int) -> bool:
        if not (match := match_date(text)):
            return False
        found = self._count(
            text, count, {"dmy": read_date(text, "dmy"), "mdy": read_date(text, "mdy")}
        )
        if found and len(match[4]) == 2 and not (len(match[1]) == 4 and match[1].isdigit()):
            self.short_years.add(int(match[4]))
        if found and match[8]:
            self.zones.add(match[8])
        return found

    def _add_amount(self, text: str, count: int) -> None:
        point, comma = read_amount(text, "."), read_amount(text, ",")
        if amount := point or comma:
            values = {".": point and point.value, ",": comma and comma.value}
            self._count(text, count, values)  # type: ignore[arg-type]
            self.units.add(unit_key(amount.unit))
            self.has_fractions |= isinstance(amount.value, float)
            self._is_padded |= bool(PADDED.fullmatch(text))
            self.is_marked |= amount.is_marked or self._is_padded

    def _count(self, text: str, count: int, values: dict[Spelling, object]) -> bool:
        values = {spelling: value for spelling, value in values.items() if value is not None}
        for spelling in values:
            self.fits[spelling] += count
        if len(set(values.values())) > 1:
            self.ambiguous = self.ambiguous or text
        return bool(values)

    def spellings(self) -> list[Spelling]:
        """Those that fit best, or none for a column of text."""
        most = max(self.fits.values(), default=0)
        if self.errors and self.neutral == self.filled:
            return ["."]
        if self._has_codes or most * 2 <= self.filled - self.neutral or not most:
            return []
        if self._is_padded and self._lengths == {3}:  # 007 and 120, unlike 05 and 120
            return []
        words = [unit for unit in self.units if unit and not re.match(CURRENCY, unit)]
        names = [word for word in words if word.istitle() and len(word) > 2]
        if len(words) > MOST_UNITS or len(names) > 1:  # 12 Elm and 7 Oak
            return []
        return [each for each in (".", ",", "dmy", "mdy") if self.fits[each] == most]

    def differing_units(self) -> list[str]:
        """A bare number has the unit of the others, unless that multiplies it: 900 and 1.2k."""
        named = sorted(self.units - {""})
        if "" in self.units and any(map(MULTIPLIER.fullmatch, named)):
            return [*named, "bare numbers"]
        return named if len(named) > 1 else []

    def last_years(self) -> list[int]:
        """The latest year that two digits can mean: one, or two if the century is in doubt."""
        now = date.today().year
        ahead = [year - now % 100 for year in self.short_years if year > now % 100]
        if not ahead or max(ahead) <= 10:
            return [now + 10]
        if max(ahead) > 40 or min(ahead) > 25:
            return [now]
        return [now, now + 40]


def unit_key(unit: str) -> str:
    """The same for `1 day` and `2 days`."""
    unit = unit.removesuffix(".")
    return unit.removesuffix("s") if len(unit) > 2 and unit.islower() else unit
