"""Reads the number formats of cells, such as `#,##0.00 €` and `dd/mm/yy`."""

import re
from datetime import datetime, timedelta
from decimal import ROUND_HALF_UP, localcontext
from decimal import Decimal as Exact
from functools import lru_cache
from typing import Literal, NamedTuple

from tyke.documents.workbook.grid import number_text

# The formats that a file names by number alone (ECMA-376, 18.8.30). Any date stands for all.
BUILT_IN = {
    1: "0",
    2: "0.00",
    3: "#,##0",
    4: "#,##0.00",
    9: "0%",
    10: "0.00%",
    46: "[h]:mm:ss",
    **dict.fromkeys((5, 6, 37, 38, 41, 42), "#,##0"),
    **dict.fromkeys((7, 8, 39, 40, 43, 44), "#,##0.00"),
    **dict.fromkeys((*range(14, 18), 22, *range(27, 32), *range(34, 37), *range(50, 59)), "y-m-d"),
    **dict.fromkeys((*range(18, 22), 32, 33, 45, 47), "h:mm:ss"),
}
PIECE = re.compile(
    r'"(?P<quoted>[^"]*)"|\\(?P<escaped>.)|\[\$(?P<currency>[^\]-]*)[^\]]*\]'
    r"|\[(?P<elapsed>h+|m+|s+)\]|\[[^\]]*\]|[_*].|(?P<digits>general|[#0?][#0?,.]*)|(?P<sign>.)",
    re.IGNORECASE,
)


class NumberFormat(NamedTuple):
    kind: Literal["number", "date", "time", "duration"]
    before: str = ""
    digits: str = ""  # such as #,##0.00, or nothing to show the number as it is stored
    after: str = ""

    @property
    def unit(self) -> str:
        return self.before.strip(" (+-") or self.after.strip(" )")


@lru_cache(1024)
def number_format(code: str) -> NumberFormat:
    """The section of `code` that is for positive numbers."""
    texts, digits, signs = [""], [], ""
    for piece in PIECE.finditer(code):
        if piece["sign"] == ";":
            break
        if piece["elapsed"]:
            return NumberFormat("duration")
        if piece["digits"]:
            digits.append(piece["digits"])
            texts.append("")
        else:
            signs += (piece["sign"] or "").lower()
            texts[-1] += piece["quoted"] or piece["escaped"] or piece["currency"] or ""
            texts[-1] += piece["sign"] or ""
    if not digits or re.search(r":.*s", signs):
        if re.search("[dy]", signs) or ("m" in signs and not re.search("[hs]", signs)):
            return NumberFormat("date")
        if re.search("[hs]", signs):
            return NumberFormat("time")
    if len(digits) != 1 or digits[0].endswith(","):  # a fraction, a power, or scaled to thousands
        return NumberFormat("number")
    return NumberFormat("number", texts[0], digits[0] if "0" in digits[0] else "", texts[1])


def stored_text(number: float, code: str, from_1904: bool = False) -> str:
    """A cell's value without its format, except that a date or a time is written as one."""
    kind = number_format(code).kind
    if kind == "number" or not 0 <= number < 2_950_000:
        return number_text(number)
    seconds = round(number * 86400)
    if kind == "duration" or (kind == "time" and number < 1):
        return clock_text(seconds)
    start = datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 30)
    return str(start + timedelta(seconds=seconds)).removesuffix(" 00:00:00")


def clock_text(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def shown_text(stored: str, code: str) -> str:
    """A stored number with the decimals, separators and unit of its format."""
    _, before, digits, after = number_format(code)
    with localcontext(rounding=ROUND_HALF_UP):
        number = Exact(stored)
        if "%" in before + after:
            number *= 100
        whole, _, decimals = digits.partition(".")
        if not digits:
            text = f"{abs(number):f}"
        elif "," in whole:
            text = f"{abs(number):,.{len(decimals)}f}"
        else:
            text = f"{abs(number):.{len(decimals)}f}".zfill(whole.count("0"))
    sign = "-" if number < 0 else ""
    return f"{sign}{before.lstrip()}{text}{after.rstrip()}"
