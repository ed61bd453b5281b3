"""Stores typed text in a cell as a spreadsheet would: as a number, a date, a truth or text."""

import re
from copy import deepcopy
from datetime import datetime, timedelta
from typing import Any

from tyke.core.errors import ToolError
from tyke.documents.workbook.formats import BUILT_IN, number_format
from tyke.documents.workbook.grid import cell_place
from tyke.documents.write.cell.book import EditedBook, add
from tyke.documents.write.cells import DAY_AND_MONTH, Formatted, notation_of, typed
from tyke.documents.write.workbook import LONGEST_TEXT, formatted_width

CLOCK = re.compile(r"([0-9]{1,4}):([0-5][0-9])(?::([0-5][0-9]))?")
UNWRITABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
FIRST_OWN_FORMAT = 164
USUAL_WIDTH = 9


def put_value(book: EditedBook, cell: Any, text: str) -> None:
    """`cell` is empty. As in a spreadsheet, a ' in front keeps anything as text."""
    code = _format_of(book, cell)
    kind, bare = number_format(code).kind, text.strip()
    value = typed(bare, notation_of([bare])._replace(codes=False))
    if not text:
        return
    if text.startswith("'") or code == "@":
        _put_text(cell, text.removeprefix("'"))
    elif kind != "number" and (clock := CLOCK.fullmatch(bare)):
        hours, minutes, seconds = map(int, clock.groups("0"))
        add(cell, "v", str((hours * 3600 + minutes * 60 + seconds) / 86400))
    elif bare.upper() in ("TRUE", "FALSE"):
        cell.set("t", "b")
        add(cell, "v", str(int(bare.upper() == "TRUE")))
    elif isinstance(value, Formatted):
        _put_number(book, cell, value, code)
    elif DAY_AND_MONTH.fullmatch(bare):
        raise ToolError(f"It is unclear which day {bare} is. Write it as YYYY-MM-DD.")
    else:
        _put_text(cell, text)


def _put_text(cell: Any, text: str) -> None:
    if len(text.encode("utf-16-le", "replace")) > 2 * LONGEST_TEXT:
        raise ToolError(f"An Excel cell holds at most {LONGEST_TEXT:,} characters.")
    cell.set("t", "inlineStr")
    escaped = UNWRITABLE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
    add(add(cell, "is"), "t", escaped).set(
        "{http://www.w3.org/XML/1998/namespace}space", "preserve"
    )


def _put_number(book: EditedBook, cell: Any, given: Formatted, code: str) -> None:
    """The cell keeps its own format, unless that would show a date as a number or the reverse."""
    number, shows_dates = given.value, number_format(code).kind != "number"
    if isinstance(number, datetime):
        options = book.xml(book.main).find("{*}workbookPr")
        from_1904 = options is not None and options.get("date1904") in ("1", "true")
        start = datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 30)
        number, suits = (number - start) / timedelta(days=1), shows_dates
    elif shows_dates:
        suits = False
    else:
        suits = bool(code) or (not number_format(given.code).unit and abs(number) < 10**11)
    add(cell, "v", f"{number:.15g}")
    if not suits:
        _set_format(book, cell, given.code)
        _widen(cell, formatted_width(given))


def _widen(cell: Any, width: int) -> None:
    """A number that does not fit its column shows as ###."""
    root, number = cell.getroottree().getroot(), cell_place(cell.get("r"))[1] + 1
    spans = root.findall("{*}cols/{*}col")
    span = next((s for s in spans if int(s.get("min")) <= number <= int(s.get("max"))), None)
    usual = root.find("{*}sheetFormatPr[@defaultColWidth]")
    now = USUAL_WIDTH if usual is None else usual.get("defaultColWidth")
    if float(now if span is None else span.get("width", now)) >= width:
        return
    if not spans:
        root.find("{*}sheetData").addprevious(add(root, "cols"))
    columns = root.find("{*}cols")
    if span is None:
        span = add(columns, "col", min=str(number), max=str(number))
    for edge, other in (
        ("max", number - 1),
        ("min", number + 1),
    ):  # its neighbours stay as they are
        rest = deepcopy(span)
        rest.set(edge, str(other))
        if int(rest.get("min")) <= int(rest.get("max")):
            columns.append(rest)
    span.attrib.update({"min": str(number), "max": str(number)})
    span.attrib.update({"width": str(width + 1), "customWidth": "1"})
    columns[:] = sorted(columns, key=lambda each: int(each.get("min")))


def _format_of(book: EditedBook, cell: Any) -> str:
    """Empty for General."""
    styles = book.package.related_xml(book.main, "styles")
    style = styles.find(f"cellXfs/xf[{int(cell.get('s', 0)) + 1}]")
    number = 0 if style is None else int(style.get("numFmtId", 0))
    codes = BUILT_IN | {11: "0.00E+00", 12: "# ?/?", 13: "# ??/??", 49: "@"}
    for each in styles.iterfind("numFmts/numFmt"):
        codes[int(each.attrib["numFmtId"])] = each.attrib["formatCode"]
    code = codes.get(number, "")
    return "" if code.lower() == "general" else code


def _set_format(book: EditedBook, cell: Any, code: str) -> None:
    """Gives the cell a copy of its style, with that number format."""
    if not (parts := book.package.related(book.main, "styles")):
        raise ToolError("This workbook has no styles. Save it once from a spreadsheet.")
    root = book.xml(parts[0])
    if (codes := root.find("{*}numFmts")) is None:
        root.insert(0, codes := add(root, "numFmts"))
    numbers = {each.get("formatCode"): int(each.get("numFmtId")) for each in codes}
    if code not in numbers:
        taken = [int(each.get("numFmtId")) for each in root.iter("{*}numFmt")]
        numbers[code] = max([FIRST_OWN_FORMAT - 1, *taken]) + 1
        add(codes, "numFmt", numFmtId=str(numbers[code]), formatCode=code)
        codes.set("count", str(len(codes)))
    styles = root.find("{*}cellXfs")
    styles.append(style := deepcopy(styles[int(cell.get("s", 0))]))
    style.attrib.update({"numFmtId": str(numbers[code]), "applyNumberFormat": "1"})
    styles.set("count", str(len(styles)))
    cell.set("s", str(len(styles) - 1))
