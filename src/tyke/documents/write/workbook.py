"""Writes rows as an .xlsx workbook, in memory that does not grow with them."""

import math
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache
from itertools import chain, islice, zip_longest
from typing import Any, BinaryIO, NamedTuple

from tyke.core.errors import ToolError
from tyke.core.parts import require
from tyke.documents.write.cells import (
    EXACT_DIGITS,
    Formatted,
    iso_date,
    notation_of,
    text_width,
    typed,
)

MOST_ROWS = 1_048_575  # under the header
MOST_COLUMNS = 16_384
LONGEST_TEXT = 32_767  # in UTF-16 units
SAMPLE = 1000  # the rows that tell how a column is written
NARROWEST, WIDEST = 6, 60  # in characters. Longer text is wrapped
TOO_MANY_ROWS = f"An Excel sheet holds at most {MOST_ROWS:,} rows. Save them as .csv."

CellValue = str | float | Formatted | None


class OutputSheet(NamedTuple):
    header: Sequence[str]
    rows: Iterable[Sequence[CellValue]]  # text stays text, unless it is an ISO date
    name: str = ""


def typed_rows(
    rows: Iterable[Sequence[CellValue]], decimal: str = "."
) -> Iterator[list[CellValue]]:
    """The rows, with the numbers and dates that people wrote as text made real ones."""
    rows = iter(rows)
    head = list(islice(rows, SAMPLE))
    notations = [
        notation_of([cell for cell in column if isinstance(cell, str)], decimal)
        for column in zip_longest(*head)
    ]
    for row in chain(head, rows):
        yield [
            typed(cell, notations[at]) if isinstance(cell, str) else cell
            for at, cell in enumerate(row)
        ]


def write_workbook(file: BinaryIO, sheets: Iterable[OutputSheet]) -> None:
    require("xlsxwriter")
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    with tempfile.TemporaryDirectory(prefix="tyke-") as folder:
        book = Workbook(file, {"constant_memory": True, "tmpdir": folder})
        try:
            for sheet in sheets:
                _fill(book, sheet)
            book.close()
        except FileCreateError as error:  # it wraps the OSError, as of a full disk
            raise error.args[0] from None
        finally:
            for each in book.worksheets():
                each.row_data_fh.close()


def _fill(book: Any, given: OutputSheet) -> None:
    if len(given.header) > MOST_COLUMNS:
        raise ToolError(f"An Excel sheet holds at most {MOST_COLUMNS:,} columns. Save it as .csv.")
    sheet = book.add_worksheet(_free_name(given.name, [each.name for each in book.worksheets()]))
    heading = book.add_format({"bold": True, "bottom": 1, "bg_color": "#F2F2F2", "text_wrap": True})
    wrapped = book.add_format({"text_wrap": True})
    style = cache(lambda code, side: book.add_format({"num_format": code, "align": side}))
    widths = [text_width(name) + 3 for name in given.header]  # with the filter's button

    def write_text(row: int, column: int, text: str, look: object) -> None:
        # `write` would make a formula or a link of some text.
        if sheet.write_string(row, column, text.encode(errors="replace").decode(), look):
            raise ToolError(
                f"Row {row + 1:,} has a text of over {LONGEST_TEXT:,} characters, which is more "
                "than an Excel cell holds. Save it as .csv."
            )

    for column, name in enumerate(given.header):
        write_text(0, column, name, heading)
    row = 0
    for row, cells in enumerate(given.rows, 1):
        if row > MOST_ROWS:
            raise ToolError(TOO_MANY_ROWS)
        for column, cell in enumerate(map(_storable, cells)):
            if cell is None or cell == "":
                continue
            if isinstance(cell, str):
                width = text_width(cell)
                write_text(row, column, cell, wrapped if width > WIDEST or "\n" in cell else None)
            elif isinstance(cell, Formatted):
                width = formatted_width(cell)
                side = "left" if isinstance(cell.value, datetime) else "right"
                sheet.write(row, column, cell.value, style(cell.code, side))
            else:
                width = len(f"{cell:.10g}")
                sheet.write(row, column, cell)
            widths[column] = max(widths[column], width)
    for column, width in enumerate(widths):
        sheet.set_column(column, column, min(max(width, NARROWEST), WIDEST) * 1.1 + 1)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, row, len(widths) - 1)
    sheet.repeat_rows(0)
    if sum(widths) > 75:  # what a printed page holds
        sheet.set_landscape()
    if sum(widths) < 220:
        sheet.fit_to_pages(1, 0)


def _storable(cell: CellValue) -> CellValue:
    if isinstance(cell, str):
        return iso_date(cell) or cell
    if isinstance(cell, float) and not math.isfinite(cell):
        return str(cell)
    if isinstance(cell, int) and abs(cell) >= 10**EXACT_DIGITS:
        return str(cell)
    if isinstance(cell, int) and abs(cell) >= 10**10:
        return Formatted(cell, "0")  # or it would show as 1.2E+11
    return cell


def formatted_width(cell: Formatted) -> int:
    code = cell.code.partition(";")[0]
    if isinstance(cell.value, datetime):
        return len(code.replace("mmmm", "September").replace("\\", "")) + 1
    return len(f"{cell.value:,.0f}") + len(code.replace("#,##", "").replace('"', "")) + 1


def _free_name(wanted: str, taken: list[str]) -> str:
    """Excel takes 31 characters, and none of a few signs."""
    stem = re.sub(r"[\[\]:*?/\\\s]+", " ", wanted)[:31].strip("' ") or f"Sheet{len(taken) + 1}"
    name, number = stem, 1
    while name.lower() in ("history", *map(str.lower, taken)):  # Excel keeps the first for itself
        number += 1
        name = f"{stem[:27]} {number}"
    return name
