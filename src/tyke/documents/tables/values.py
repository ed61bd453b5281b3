"""Reads numbers and dates as people write them, and decides which way a column is written."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import date
from typing import Literal

Number = int | float
Reading = Literal[".", ",", "dmy", "mdy"]  # a decimal mark, or the order of a date

CURRENCY = (
    r"[A-Z]{0,2}[$¢-¥₠-₿￥]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN"
    r"|ZAR|kr\.?|zł|Kč|Fr\.|円|元"
)
AMOUNT = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−–])?\s?(?P<before>{CURRENCY})?\s?(?P<inner>[-−–(])?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,'’\s]{0,40}[0-9])?)(?P<power>[eE][-+]?[0-9]{1,2})?"
    rf"(?P<close>\))?\s?(?P<after>{CURRENCY}|%)?(?P<end>[-)])?"
)
# A leading zero marks a code, and more than 18 digits do not fit an integer.
DIGITS = {
    mark: re.compile(
        rf"(0|[1-9][0-9]{{0,17}}|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}}){{0,4}}{group}[0-9]{{3}})?"
        rf"(?:[{mark}]([0-9]+))?"
    )
    for mark, group in ((".", r"[,'’\s]"), (",", r"[.'’\s]"))
}
INTEGER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})")
DECIMAL = re.compile(r"-?(?:0|[1-9][0-9]{0,17})\.(?:[0-9]{1,2}|[0-9]{4,})")
CODE = re.compile(r"0[0-9]+|[0-9]{19,}|\+[0-9]{8,}")

MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
PART = rf"[0-9]{{1,4}}|(?:{'|'.join(MONTHS)})[a-z]{{0,6}}"
DATE = re.compile(
    rf"({PART})([-/. ]) ?({PART})(?:[-/., ]) ?([0-9]{{1,4}})"
    r"(?:(?:T|,? )([0-9]{1,2})(:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?) ?([ap]m)?"
    r"(Z|UTC|GMT|[-+][0-9]{2}(?::?[0-9]{2})?)?)?",
    re.IGNORECASE | re.ASCII,
)
VALUE_START = re.compile(rf"[\W0-9]|{CURRENCY}|(?i:{PART})")


def read_number(text: str, mark: str) -> Number | None:
    """`£1,234.50`, `(12.00)` or `7%`, where `mark` is the decimal mark."""
    if INTEGER.fullmatch(text):
        return int(text)
    if mark == "." and DECIMAL.fullmatch(text):
        return float(text)
    if not (amount := AMOUNT.fullmatch(text)) or text.count("(") != text.count(")"):
        return None
    if not (digits := DIGITS[mark].fullmatch(amount["digits"])):
        return None
    whole = re.sub(r"\D", "", digits[1] or "0")
    if digits[2] or amount["power"]:
        value: Number = float(f"{whole}.{digits[2] or 0}{amount['power'] or ''}")
    else:
        value = int(whole)
    negative = amount["open"] or amount["inner"] or amount["end"] or (amount["sign"] or "+") != "+"
    return -value if negative else value


def read_date(text: str, order: str) -> str | None:
    """The ISO form. `order` is "dmy" or "mdy", and matters only for a date such as 01/02/2024."""
    if not (match := DATE.fullmatch(text)):
        return None
    first, separator, second, third, hour, rest, half, zone = match.groups()
    if len(first) == 4 and first.isdigit():
        year, month, day = first, second, third
    elif first.isalpha() or (order == "mdy" and separator != "." and second.isdigit()):
        month, day, year = first, second, third
    else:
        day, month, year = first, second, third
    spelt = month.isalpha()
    if len(year) not in (2, 4) or (separator == " " and not spelt):
        return None
    if len(year) == 2 and separator == "." and len(day + month) < 4:  # a version, such as 3.1.12
        return None
    try:
        if len(year) == 2:
            year = ("20" if int(year) < 69 else "19") + year  # as POSIX has it
        number = MONTHS.index(month[:3].lower()) + 1 if spelt else int(month)
        iso = date(int(year), number, int(day)).isoformat()
    except ValueError:
        return None
    if hour is None:
        return iso
    hours = int(hour)
    if half:
        hours = hours % 12 + (12 if half.lower() == "pm" else 0)
    return f"{iso} {hours:02}{rest}{_offset(zone) if zone else ''}"


def _offset(zone: str) -> str:
    """SQLite's date functions give NULL for any zone but `Z` or one such as `+01:00`."""
    return "Z" if zone.isalpha() else f"{zone[:3]}:{zone[3:].lstrip(':') or '00'}"


def reader(reading: Reading) -> Callable[[str], Number | str | None]:
    if reading in ".,":
        return lambda text: read_number(text, reading)
    return lambda text: read_date(text, reading)


def is_value(text: str) -> bool:
    """Whether a cell is a number or a date, however it is written."""
    return bool(AMOUNT.fullmatch(text) or DATE.fullmatch(text))


def is_measurement(text: str) -> Literal["date", "amount", ""]:
    """The kind of a value that is unlikely to name a column, as a whole number may."""
    if DATE.fullmatch(text):
        return "date"
    return "amount" if AMOUNT.fullmatch(text) and not text.isdigit() else ""


class Evidence:
    """Counts how many of a column's cells fit each reading."""

    def __init__(self) -> None:
        self.filled = 0
        self.fits: Counter[Reading] = Counter()
        self.plain = 0  # cells that SQLite reads as they are
        self.dashes = 0  # cells with no letter or digit, as accountants write for nothing
        self.has_fractions = False
        self.units: set[str] = set()
        self.ambiguous = ""  # a cell that has two values
        self.has_codes = False

    def add(self, cells: Iterable[str]) -> None:
        counts = Counter(cells)
        del counts[""]
        self.filled += counts.total()
        # Most cells are plain numbers or plain text, and `filter` finds those fastest.
        integers = sum(map(counts.pop, list(filter(INTEGER.fullmatch, counts))))
        decimals = sum(map(counts.pop, list(filter(DECIMAL.fullmatch, counts))))
        for text in filter(VALUE_START.match, counts):
            if CODE.fullmatch(text):
                self.has_codes = True
            elif not any(map(str.isalnum, text)):
                self.dashes += counts[text]
            elif DATE.fullmatch(text) and self._try(text, counts[text], "dmy", "mdy"):
                pass
            elif (amount := AMOUNT.fullmatch(text)) and self._try(text, counts[text], ".", ","):
                self.units.add(amount["before"] or amount["after"] or "")
        self.fits.update({".": integers + decimals, ",": integers})
        self.plain += integers + decimals
        self.has_fractions |= decimals > 0

    def _try(self, text: str, count: int, *readings: Reading) -> bool:
        values = {each: value for each in readings if (value := reader(each)(text)) is not None}
        self.fits.update(dict.fromkeys(values, count))
        self.has_fractions |= any(isinstance(value, float) for value in values.values())
        if len(set(values.values())) > 1:
            self.ambiguous = self.ambiguous or text
        return bool(values)

    def readings(self) -> list[Reading]:
        """Those that fit best, or none for a column of text."""
        most = max(self.fits.values(), default=0)
        if self.has_codes or most * 2 <= self.filled - self.dashes:
            return []
        return [each for each in (".", ",", "dmy", "mdy") if self.fits[each] == most]
