"""Keeps a table's definition in step with its header and totals, or Excel would repair the file."""

import re
from typing import Any

from tyke.core.errors import ToolError
from tyke.documents.workbook.grid import cell_place
from tyke.documents.write.cell.book import EditedBook, Place, add, area_of, covers, name_cells

# The elements that hold a formula: in cells, names, rules and tables.
TAGS = "f definedName formula formula1 formula2 calculatedColumnFormula totalsRowFormula"
FORMULAS = [f"{{*}}{tag}" for tag in TAGS.split()]
BARE = re.compile(rb"(?:[>(=+*/&\s-]|[^\]],)\[")  # a reference with no table before it
# Text, or a reference such as Sales[[#This Row],[Cost]], in which ' escapes the next sign.
REFERENCE = re.compile(
    r""""[^"]*"|(?P<table>[\w.]*)(?P<columns>\[(?:'.|[^\[\]']|\[(?:'.|[^\]'])*\])*\])""", re.DOTALL
)


def name_tables(book: EditedBook) -> None:
    """Within a table, a formula may say [Cost] for Sales[Cost]. The engine needs the name."""
    for grid in book.sheets.values():
        if not book.package.related(grid, "table") or not BARE.search(book.package.read(grid)):
            continue
        name_cells(book.xml(grid))
        for part in book.package.related(grid, "table"):
            table = book.package.xml(part)
            area, cells = area_of(table.attrib["ref"]), book.xml(grid).iter("{*}c")
            roots = [cell for cell in cells if covers(area, cell_place(cell.get("r")))]
            if BARE.search(book.package.read(part)):
                roots.append(book.xml(part))
            for root in roots:
                for formula in root.iter(*FORMULAS):
                    formula.text = formula.text and in_full(
                        formula.text, table.attrib["displayName"]
                    )


def in_full(formula: str, table: str) -> str:
    """With each reference to a column as a file stores it: [@Cost] is Sales[[#This Row],[Cost]]."""

    def spelled_out(match: re.Match[str]) -> str:
        columns = match["columns"]
        if not columns or columns[1:-1].isdigit():  # [1] is another workbook
            return match[0]
        if columns.startswith("[@["):
            columns = f"[[#This Row],{columns[2:]}"
        elif columns.startswith("[@"):
            columns = f"[[#This Row],[{columns[2:]}]"
        return (match["table"] or table) + columns

    return REFERENCE.sub(spelled_out, formula)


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
    _rename_in_formulas(book, table.attrib["displayName"], old, name)
    return True


def _rename_in_formulas(book: EditedBook, table: str, old: str, new: str) -> None:
    def renamed(match: re.Match[str]) -> str:
        if (match["table"] or "").casefold() != table.casefold():
            return match[0]
        return re.sub(f"(?i){re.escape(_bracketed(old))}", lambda _: _bracketed(new), match[0])

    for part in book.parts:
        if part.endswith(".xml") and (
            book.is_open(part) or f"{table}[".encode() in book.package.read(part)
        ):
            for formula in book.xml(part).iter(*FORMULAS):
                formula.text = formula.text and REFERENCE.sub(renamed, formula.text)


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
