"""Reads one cell as a number or a date, however people write them."""

import re
from datetime import date
from functools import lru_cache
from typing import Literal, NamedTuple

from tyke.documents.tables.words import ENGLISH_MONTHS, month_number

Number = int | float
DateOrder = Literal["dmy", "mdy"]

CURRENCY = (
    r"[A-Z]{0,2}[$¢-¥₠-₿￥]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN"
    r"|ZAR|RUB|TRY|KRW|SGD|HKD|RON|AED|ILS|THB|IDR|kr\.?|zł|Kč|Fr\.|Rs\.?|Rp|円|元"
)
# One word. With no space before it, a capital makes a code such as 12B, unless it is a multiplier.
UNIT = r"(?:°?[^\W\d_A-Z]|(?<=\s)[A-Z]|°[A-Z]?|[KM]\b|[KMGT]B\b)[^\W\d_]{0,9}(?:/[^\W\d_]{1,4})?\.?"
ORDINAL = r"st|nd|rd|th|er|re|ème|\.?[ºª]|\."
FOOTNOTE = r"\s?(?:\[[^\[\]]{1,20}\]|[*†‡§]+|(?<!\b10)\^\w{1,3}|(?<!\b10)[¹²³⁰-⁹]+)"
REMARK = r"\s?\([^()]{1,40}\)"
AMOUNT = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−–])?\s?(?P<before>{CURRENCY})?\s?(?P<inner>[-−–(])?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,'’\s]{0,40}[0-9])?)(?P<power>[eE][-+]?[0-9]{1,3})?"
    rf"(?P<close>\))?(?:[.,][-–])?(?:(?P<ordinal>{ORDINAL})|\s?(?P<after>{CURRENCY}|%|{UNIT}))?"
    rf"(?P<end>[-)])?(?P<remark>(?:{FOOTNOTE}|{REMARK}){{1,4}})?"
)
# More than 18 digits do not fit an integer.
DIGITS = {
    mark: re.compile(
        rf"([0-9]{{1,18}}|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{2,3}}){{0,4}}{group}[0-9]{{3}})?"
        rf"(?:[{mark}]([0-9]+))?"
    )
    for mark, group in ((".", r"[,'’\s]"), (",", r"[.'’\s]"))
}
INTEGER = re.compile(r"-?(?:0|[1-9][0-9]{0,17})")
DECIMAL = re.compile(r"-?(?:0|[1-9][0-9]{0,17})\.(?:[0-9]{1,2}|[0-9]{4,})")
DECADE = re.compile(r"[12][0-9]{2}0s")

# Only English puts a month's name first.
MONTH = sorted({name[:n] for name in ENGLISH_MONTHS.split() for n in (3, 4, len(name))})
PART = rf"[0-9]{{1,4}}|{'|'.join(MONTH)}"
DATE = re.compile(
    rf"({PART})(?:st|nd|rd|th|er|\.?º)?([-/. 年년]) ?(?:de )?([0-9]{{1,4}}|(?u:[^\W\d_]){{3,12}})"
    r"(?:st|nd|rd|th|(?<![0-9])\.)?[-/., 月월] ?(?:del? )?([0-9]{1,4})(?:[日일]| ?[гр]\.| r\.)?"
    r"(?:(?:T|,? )([0-9]{1,2})(:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?) ?([ap]m)? ?"
    rf"(Z|UTC|GMT|(?:UTC|GMT)?[-+][0-9]{{2}}(?::?[0-9]{{2}})?)?)?(?:{FOOTNOTE}){{0,4}}",
    re.IGNORECASE | re.ASCII,
)
VALUE_START = re.compile(rf"[\W0-9]|{CURRENCY}|(?i:{PART})")


class Amount(NamedTuple):
    value: Number
    unit: str = ""
    is_marked: bool = False  # the cell says more: 1st, 7 (DNF), 4,500[2]


def read_amount(text: str, mark: str) -> Amount | None:
    """`£1,234.50`, `(12.00)`, `9 kg` or `7%`, where `mark` is the decimal mark."""
    if INTEGER.fullmatch(text):
        return Amount(int(text))
    if mark == "." and DECIMAL.fullmatch(text):
        return Amount(float(text))
    if not (match := AMOUNT.fullmatch(text)) or text.count("(") != text.count(")"):
        return None
    if not (digits := DIGITS[mark].fullmatch(match["digits"])):
        return None
    if (match["after"] or "").lower().rstrip(".") in (*MONTH, "am", "pm") or DECADE.match(text):
        return None
    whole = re.sub(r"\D", "", digits[1] or "0")
    if digits[2] or match["power"]:
        value: Number = float(f"{whole}.{digits[2] or 0}{match['power'] or ''}")
    else:
        value = int(whole)
    if match["open"] or match["inner"] or match["end"] or (match["sign"] or "+") != "+":
        value = -value
    unit = " ".join(filter(None, match.group("before", "after")))
    return Amount(value, unit, bool(match["ordinal"] or match["remark"]))


def read_number(text: str, mark: str) -> Number | None:
    amount = read_amount(text, mark)
    return amount.value if amount else None


def match_date(text: str) -> re.Match[str] | None:
    match = DATE.fullmatch(text)
    return match if match and (match[3].isdecimal() or month_number(match[3])) else None


def read_date(text: str, order: DateOrder, last_year: int = 2068) -> str | None:
    """The ISO form, with the zone as the cell has it.

    `order` matters only for a date such as 01/02/2024. A two-digit year is not past `last_year`.
    """
    if not (match := match_date(text)):
        return None
    first, separator, second, third, hour, rest, half, zone = match.groups()
    if len(first) == 4 and first.isdigit():
        year, month, day = first, second, third
    elif first.isalpha() or (order == "mdy" and separator != "." and second.isdigit()):
        month, day, year = first, second, third
    else:
        day, month, year = first, second, third
    if len(year) not in (2, 4) or (separator == " " and not month.isalpha()):
        return None
    if len(year) == 2 and separator == "." and len(day + month) < 4:  # a version, such as 3.1.12
        return None
    try:
        full_year = int(year) if len(year) == 4 else last_year - (last_year - int(year)) % 100
        iso = date(full_year, month_number(month) or int(month), int(day)).isoformat()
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
    if not (offset := zone.upper().lstrip("ZUTCGM")):
        return "Z"
    return f"{offset[:3]}:{offset[3:].lstrip(':') or '00'}"


@lru_cache(4096)
def is_value(text: str) -> bool:
    """Whether a cell is a number or a date, however it is written."""
    return bool(AMOUNT.fullmatch(text) or match_date(text))


def is_year(text: str) -> bool:
    return len(text) == 4 and text.isdecimal() and 1900 <= int(text) <= 2100


def is_dash(text: str) -> bool:
    """Whether a cell has no letter or digit, as accountants write for nothing."""
    return not any(map(str.isalnum, text))
