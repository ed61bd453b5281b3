"""Types text for a workbook's cells, but only where the cell will still show what was written."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from tyke.documents.tables.values import CURRENCY, DateOrder, read_date, read_number

EXACT_DIGITS = 15  # that a spreadsheet keeps of a number
FLOAT_DIGITS = 17  # that programs print of a fraction, such as 0.30000000000000004
FIRST_DAY = "1900-03-01"  # Excel counts a 29 February before it, which there never was
NUMBER = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+−])?(?P<before>(?:{CURRENCY})\s?)?-?"
    rf"(?P<digits>[0-9](?:[0-9.,'’\s]*[0-9])?)(?P<after>\s?(?:{CURRENCY}|%))?(?(open)\))"
)
CODE = re.compile(r"0[0-9]+|\+[0-9]{7,}|[0-9]{16,}")  # a postcode, a phone number, a card
ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2})?)?")
DAY_AND_MONTH = re.compile(r"([0-9]{1,2})([-/.])([0-9]{1,2})\2[0-9]{4}")


class Formatted(NamedTuple):
    value: float | datetime
    code: str  # its number format, such as #,##0.00


class ColumnNotation(NamedTuple):
    """How one column writes its values."""

    decimal: str = "."
    order: DateOrder | None = None  # of a date such as 01/02/2024, if the column shows it
    codes: bool = False  # its strings of digits are names, and not amounts


def notation_of(cells: Sequence[str], decimal: str = ".") -> ColumnNotation:
    """`decimal` is the mark to assume where the cells could have either."""
    digits = [match["digits"] for match in map(NUMBER.fullmatch, cells) if match]
    marks = [
        mark for mark in ".," if any(mark in each and _readings(each) == [mark] for each in digits)
    ]
    orders = {order for cell in cells if (order := _order_shown(cell))}
    bare = [cell for cell in cells if cell.isdecimal()]
    # Phone and account numbers are all as long, and not round.
    uniform = len(set(map(len, bare))) == 1 and len(bare[0]) >= 10
    codes = any(map(CODE.fullmatch, cells)) or (uniform and any(c[-3:] != "000" for c in bare))
    if len(marks) == 1:
        decimal = marks[0]
    return ColumnNotation(decimal, orders.pop() if len(orders) == 1 else None, codes)


def typed(text: str, notation: ColumnNotation) -> Formatted | str:
    if notation.codes and text.isdecimal():
        return text
    return _number(text, notation.decimal) or _date(text, notation.order) or text


def iso_date(text: str) -> Formatted | None:
    if not ISO_DATE.fullmatch(text) or text < FIRST_DAY:
        return None
    try:
        return Formatted(datetime.fromisoformat(text), "yyyy-mm-dd hh:mm:ss"[: len(text)])
    except ValueError:
        return None


def text_width(text: str) -> int:
    """In Latin letters, of its longest line."""
    if "\n" in text:
        return max(map(text_width, text.split("\n")))
    if text.isascii():
        return len(text)
    return len(text) + sum(unicodedata.east_asian_width(sign) in "WF" for sign in text)


def _readings(digits: str) -> list[str]:
    return [mark for mark in ".," if read_number(digits, mark) is not None]


def _order_shown(text: str) -> DateOrder | None:
    if not (match := DAY_AND_MONTH.match(text)):
        return None
    if int(match[1]) > 12 or match[2] == ".":
        return "dmy"
    return "mdy" if int(match[3]) > 12 else None


def _number(text: str, mark: str) -> Formatted | None:
    if not (match := NUMBER.fullmatch(text)) or (value := read_number(text, mark)) is None:
        return None
    whole, _, decimals = match["digits"].partition(mark)
    before, after = match["before"] or "", match["after"] or ""
    figures = re.sub(r"\D", "", whole)
    if CODE.fullmatch(figures) or CODE.fullmatch(text):
        return None
    if not (decimals or before or after) and (re.search(r"\s", whole) or whole.count(".") > 1):
        return None  # 612 345 678 and 192.168.100.200
    if len((figures + decimals).strip("0")) > FLOAT_DIGITS:
        return None
    code = "0" if whole == figures else "#,##0"
    if decimals:
        code += "." + "0" * min(len(decimals), EXACT_DIGITS)
    if before:
        code = f'"{before}"{code}'
    if "%" in after:
        value, code = value / 100, code + after
    elif after:
        code += f'"{after}"'
    if match["open"]:
        code = f"{code};({code})"
    elif match["sign"] == "+":
        code = f"+{code};-{code}"
    return Formatted(value, code)


def _date(text: str, order: DateOrder | None) -> Formatted | None:
    if found := iso_date(text):
        return found
    if not re.search("[0-9]{4}", text) or not text[-1].isalnum():  # 1-2-34, or a footnote's mark
        return None
    iso = read_date(text, order or "dmy")
    if not iso or not (found := iso_date(iso)):
        return None
    if not order and iso != read_date(text, "mdy"):
        return None
    clock = found.code.removeprefix("yyyy-mm-dd")
    if match := DAY_AND_MONTH.match(text):
        first, second = "md" if order == "mdy" and match[2] != "." else "dm"
        pieces = first * len(match[1]), second * len(match[3]), "yyyy"
        return Formatted(found.value, f"\\{match[2]}".join(pieces) + clock)
    if month := re.search("[A-Za-z]{3,}", text):
        name = "mmm" if len(month[0]) == 3 else "mmmm"
        return Formatted(
            found.value, (f"d {name} yyyy" if month.start() else f"{name} d, yyyy") + clock
        )
    return found
