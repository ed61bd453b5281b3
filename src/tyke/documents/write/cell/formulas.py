"""Turns a typed formula into a stored one, and parts a cell from a formula that others share."""

import io
import re
from typing import Any
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

from tyke.core.errors import ToolError
from tyke.documents.workbook.formulas import shifted
from tyke.documents.workbook.grid import cell_place

TEXT = r'"[^"]*"'


def stored(formula: str) -> str:
    """Excel takes a file with a bad formula for a damaged one, so that is refused."""
    from formualizer import ParserError, parse
    from xlsxwriter import Workbook

    try:
        parse(formula)
    except ParserError:
        raise ToolError(
            f"{formula} is not a whole formula. Close each bracket, and put commas between "
            "arguments. For text, put a ' in front."
        ) from None
    # Newer functions are stored with a prefix, as in _xlfn.XLOOKUP, and XlsxWriter knows which.
    with Workbook(file := io.BytesIO(), {"in_memory": True, "use_future_functions": True}) as book:
        formula = re.sub(rf"({TEXT}|'[^']*')|[A-Za-z][\w.]*\(", _capitals, formula)
        book.add_worksheet().write_formula(0, 0, formula)
    return fromstring(ZipFile(file).read("xl/worksheets/sheet1.xml")).findtext(".//{*}f", "")


def _capitals(match: re.Match[str]) -> str:
    return match[1] or match[0].upper().replace("XLFN.", "xlfn.").replace("XLWS.", "xlws.")


def unshare(root: Any, cell: Any) -> None:
    """If `cell` holds the text of a filled formula, each of the other cells gets its own."""
    first = cell.find("{*}f[@t='shared']")
    if first is None or not first.text:
        return
    (top, left), text = cell_place(cell.get("r")), first.text
    for formula in root.findall(f"{{*}}sheetData/*/*/{{*}}f[@si='{int(first.get('si'))}']"):
        row, column = cell_place(formula.getparent().get("r"))
        formula.text = shifted(text, row - top, column - left)
        for name in ("t", "si", "ref"):
            formula.attrib.pop(name, None)


def unquoted(sheet: str) -> str:
    """A sheet's name, from the way that a formula writes it."""
    return sheet[1:-1].replace("''", "'") if sheet.startswith("'") else sheet
