"""Keeps a table's definition in step with its header and totals, or Excel would repair the file."""

import re
from typing import Any

from tyke.core.errors import ToolError
from tyke.documents.write.cell.book import EditedBook, Place, add, area_of, covers

# The elements that hold a formula: in cells, names, rules and tables.
FORMULAS = "f definedName formula formula1 formula2 calculatedColumnFormula totalsRowFormula"


def name_at(book: EditedBook, sheet: str, place: Place) -> str:
    part = _table_at(book, sheet, place)
    return book.package.xml(part).get("displayName", "") if part else ""


def rename_column(book: EditedBook, sheet: str, place: Place, name: str) -> bool:
    """If `place` is a table's header, renames that column, in every formula too."""
    if not (part := _table_at(book, sheet, place)):
        return False
    table = book.package.xml(part)
    (top, left), _ = area_of(table.attrib["ref"])
    if place[0] != top or table.get("headerRowCount") == "0":
        return False
    columns = book.xml(part).findall("{*}tableColumns/{*}tableColumn")
    column = columns.pop(place[1] - left)
    taken = [each.get("name").casefold() for each in columns]
    if not name.strip() or name.startswith("=") or name.casefold() in taken:
        raise ToolError("That cell heads a table's column, so it needs a name that no other has.")
    old = column.get("name").replace("_x000a_", "\n")
    column.set("name", name.replace("\n", "_x000a_"))
    own = re.escape(table.attrib["displayName"])
    reference = rf'(?is)"[^"]*"|(?<![\w.]){own}\[(?:\'.|[^\[\]\']|\[(?:\'.|[^\]\'])*\])*\]'

    def renamed(match: re.Match[str]) -> str:
        if match[0].startswith('"'):
            return match[0]
        return re.sub(f"(?i){re.escape(_bracketed(old))}", lambda _: _bracketed(name), match[0])

    for each in book.parts:
        if each.endswith(
            ".xml"
        ) and f"{table.attrib['displayName']}[".encode() in book.package.read(each):
            for formula in book.xml(each).iter(*(f"{{*}}{tag}" for tag in FORMULAS.split())):
                formula.text = formula.text and re.sub(reference, renamed, formula.text)
    return True


def note_total(book: EditedBook, sheet: str, place: Place, cell: Any) -> None:
    """A table keeps its own copy of each cell in its row of totals."""
    if not (part := _table_at(book, sheet, place)):
        return
    table = book.package.xml(part)
    (_, left), (bottom, _) = area_of(table.attrib["ref"])
    if place[0] != bottom or table.get("totalsRowCount", "0") == "0":
        return
    column = book.xml(part).findall("{*}tableColumns/{*}tableColumn")[place[1] - left]
    for name in ("totalsRowLabel", "totalsRowFunction"):
        column.attrib.pop(name, None)
    for old in column.findall("{*}totalsRowFormula"):
        column.remove(old)
    if formula := cell.findtext("{*}f"):
        column.set("totalsRowFunction", "custom")
        at = len(column.findall("{*}calculatedColumnFormula"))
        column.insert(at, add(column, "totalsRowFormula", formula))
    elif label := cell.findtext("{*}is/{*}t"):
        column.set("totalsRowLabel", label)


def _table_at(book: EditedBook, sheet: str, place: Place) -> str:
    for part in book.package.related(book.sheets[sheet], "table"):
        if covers(area_of(book.package.xml(part).attrib["ref"]), place):
            return part
    return ""


def _bracketed(column: str) -> str:
    return "[" + re.sub(r"[\[\]#'@]", r"'\g<0>", column) + "]"
