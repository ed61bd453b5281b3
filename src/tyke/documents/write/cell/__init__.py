"""Sets one cell of an .xlsx or .xlsm workbook, and keeps every part that it need not touch."""

import re
from typing import Any, NamedTuple

from tyke.core.errors import ToolError, suggest
from tyke.documents.workbook.grid import UNCALCULATED, cell_place
from tyke.documents.workbook.xlsx import xlsx_sheets
from tyke.documents.write.cell import formulas, stale, tables
from tyke.documents.write.cell.book import EditedBook, Place, add, area_of, cell_at, clear, covers
from tyke.documents.write.cell.values import put_value
from tyke.documents.write.workbook import MOST_COLUMNS, MOST_ROWS

REFERENCE = re.compile(
    r"(?:(?P<sheet>.+)!)?\$?(?P<column>[A-Za-z]{1,3})\$?(?P<row>[1-9][0-9]{0,6})"
)


class CellEdit(NamedTuple):
    data: bytes
    cell: str  # with its sheet
    gives: str  # what a formula comes to
    notes: list[str]


def set_cell(data: bytes, reference: str, text: str) -> CellEdit:
    """`text` is taken as if it were typed into the cell. Run it in a worker."""
    book = EditedBook(data)
    sheet, name = _located(book, reference)
    root, place = book.xml(book.sheets[sheet]), cell_place(name)
    for merged in root.iterfind("{*}mergeCells/{*}mergeCell"):
        first = merged.get("ref").partition(":")[0]
        if first != name and covers(area_of(merged.get("ref")), place):
            raise ToolError(f"{name} is merged into {first}. Set {first}.")
    cell, is_formula = cell_at(root, place), text.startswith("=")
    formulas.unshare(root, cell)
    array = _array_from(root, place, name)
    notes = []
    tables.name_tables(book)
    if tables.rename_column(book, sheet, place, text):
        text = f"'{text}"
    clear(cell)
    if is_formula:
        formula = tables.in_full(text, tables.name_at(book, sheet, place))
        add(cell, "f", formulas.stored(formula), **array)
    else:
        cell.attrib.pop("cm", None)
        put_value(book, cell, text)
        if ":" in array.get("ref", ""):
            notes.append(f"The array formula in {array['ref']} is gone, with all its values.")
    tables.note_total(book, sheet, place, cell)
    data, more = stale.refreshed(book, sheet, place)
    gives = _value(data, sheet, place) if is_formula else ""
    return CellEdit(data, f"{sheet}!{name}", gives, notes + more)


def _value(data: bytes, sheet: str, place: Place) -> str:
    rows = next(each.rows for each in xlsx_sheets(data) if each.name == sheet)
    cells = next((row.cells for row in rows if row.number == place[0]), [])
    return "".join(cells[place[1] : place[1] + 1]).removeprefix(UNCALCULATED)


def _located(book: EditedBook, reference: str) -> tuple[str, str]:
    if not (match := REFERENCE.fullmatch(reference.strip())):
        raise ToolError(f"{reference} is not one cell. Give one such as B2 or Sheet 2!B2.")
    name = match["column"].upper() + match["row"]
    row, column = cell_place(name)
    if row > MOST_ROWS + 1 or column >= MOST_COLUMNS:
        raise ToolError(f"{name} is past the edge of a sheet.")
    wanted = formulas.unquoted(match["sheet"] or book.first_sheet)
    for sheet in book.sheets:
        if sheet.strip().casefold() == wanted.strip().casefold():
            return sheet, name
    hint = suggest(wanted, book.sheets) or f" There are: {', '.join(book.sheets)}."
    raise ToolError(f"There is no sheet {wanted}.{hint}")


def _array_from(root: Any, place: Place, name: str) -> dict[str, str]:
    """Empties the array formula that starts at `place`, if one does, and gives its attributes."""
    for formula in root.iterfind("{*}sheetData/{*}row/{*}c/{*}f[@ref]"):
        ref, kind = formula.get("ref"), formula.get("t")
        if kind == "shared" or not covers(area_of(ref), place):
            continue
        if kind == "dataTable":
            raise ToolError(f"{name} is in the data table {ref}, which only a spreadsheet changes.")
        if (first := ref.partition(":")[0]) != name:
            raise ToolError(f"{name} is filled by the array formula in {first}. Set {first}.")
        stale.empty_area(root, area_of(ref))
        return dict(formula.attrib)
    return {}
