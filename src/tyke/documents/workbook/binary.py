"""Reads Excel's two binary formats, with libraries that give values and no formulas."""

import io
from collections.abc import Iterator
from typing import Any

from tyke.documents.workbook.formats import number_format, stored_text
from tyke.documents.workbook.grid import Merge, Row, Worksheet, number_text


def xls_sheets(data: bytes) -> Iterator[Worksheet]:
    import xlrd  # type: ignore[import-untyped]

    log = io.StringIO()  # it would print its warnings
    book = xlrd.open_workbook(
        file_contents=data, formatting_info=True, ragged_rows=True, logfile=log
    )
    for sheet in book.sheets():
        yield Worksheet(
            sheet.name,
            bool(sheet.visibility),
            _xls_rows(book, sheet),
            [Merge(top + 1, left, low, end - 1) for top, low, left, end in sheet.merged_cells],
            {column for column, info in sheet.colinfo_map.items() if info.hidden},
            {(row + 1, column): note.text for (row, column), note in sheet.cell_note_map.items()},
        )


def _xls_rows(book: Any, sheet: Any) -> Iterator[Row]:
    import xlrd

    for index, row in enumerate(sheet.get_rows()):
        cells, formats, bold = list[str](), {}, False
        for column, cell in enumerate(row):
            style, text = book.xf_list[cell.xf_index], str(cell.value).strip()
            if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
                code = book.format_map[style.format_key].format_str or ""
                text = stored_text(cell.value, code, bool(book.datemode))
                if number_format(code).kind == "number":
                    formats[column] = code
            elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
                text = str(bool(cell.value))
            elif cell.ctype == xlrd.XL_CELL_ERROR:
                text = xlrd.error_text_from_code.get(cell.value, "#N/A")
            if text and not any(cells):
                bold = book.font_list[style.font_index].weight > 400
            cells.append(text)
        if any(cells):
            hidden = index in sheet.rowinfo_map and bool(sheet.rowinfo_map[index].hidden)
            yield Row(index + 1, cells, hidden=hidden, bold=bold, formats=formats)


def xlsb_sheets(data: bytes) -> Iterator[Worksheet]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    def rows(name: str) -> Iterator[Row]:
        values = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
        for number, row in enumerate(values, 1):
            if any(cells := list(map(_xlsb_text, row))):
                yield Row(number, cells)

    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    for sheet in book.sheets_metadata:
        if sheet.typ == SheetTypeEnum.WorkSheet:
            yield Worksheet(sheet.name, sheet.visible != SheetVisibleEnum.Visible, rows(sheet.name))


def _xlsb_text(value: object) -> str:
    if isinstance(value, float):
        return number_text(value)
    return str(value).replace("\r\n", "\n").strip().removesuffix(" 00:00:00")
