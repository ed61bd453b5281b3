"""Holds the figures that a model reports to those that a text has."""

import re
from collections import Counter

NUMERAL = re.compile(r"\d+(?:[.,]\d+)*")
# Thousands may be set apart by a space or an apostrophe, and so may two numbers.
SPACED = re.compile(r"(?<![\d.,])\d{1,3}(?:[ '’\u00a0\u202f]\d{3})+(?:[.,]\d+)?(?!\d)")
ISO_DATE = re.compile(r"\d\d(\d\d)-\d\d-(\d\d)")


class Figures:
    """The numbers in one file."""

    def __init__(self, text: str) -> None:
        numerals = NUMERAL.findall(text) + SPACED.findall(text)
        marks = Counter(filter(None, map(_decimal_mark, numerals)))
        self._mark = "," if marks[","] > marks["."] else "."  # which tells what 1,234 is
        self.written = {each: v for each in numerals if (v := self._value(each)) is not None}
        self._values = set(self.written.values())
        self._runs = {run.lstrip("0") for run in re.findall(r"\d+", text)}

    def number(self, given: str | float) -> float | None:
        """The value of a figure that the model gave, if the text has it."""
        if not isinstance(given, str):
            return given if abs(given) in self._values else None
        if not (found := SPACED.search(given) or NUMERAL.search(given)):
            return None
        # The model may have copied the figure, or have rewritten it with a decimal point.
        for value in (self._value(found[0]), _float(found[0])):
            if value is not None and value in self._values:
                return -value if given.startswith("-") else value
        return None

    def has_all_in(self, words: str) -> bool:
        """Whether the text has each figure in `words`. A date's month may be a word there."""
        if date := ISO_DATE.fullmatch(words):
            years = {words[:4], date[1].lstrip("0")}
            return bool(years & self._runs) and date[2].lstrip("0") in self._runs
        for numeral in NUMERAL.findall(words):
            runs = {run.lstrip("0") for run in re.findall(r"\d+", numeral)}
            if self.number(numeral) is None and (_float(numeral) or not runs <= self._runs):
                return False
        return True

    def _value(self, numeral: str) -> float | None:
        mark = _decimal_mark(numeral) or self._mark
        return _float(re.sub(rf"[^\d{mark}]", "", numeral).replace(mark, "."))


def _decimal_mark(numeral: str) -> str:
    """The mark that this numeral alone shows to be the decimal one, or nothing."""
    if not (marks := re.findall("[.,]", numeral)):
        return ""
    last: str = marks[-1]
    three = len(numeral.rpartition(last)[2]) == 3
    if marks.count(last) > 1:  # thousands, or else a date
        return {".": ",", ",": "."}[last] if three else ""
    return last if len(marks) > 1 or not three or numeral.startswith("0") else ""


def _float(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
