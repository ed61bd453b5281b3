"""Reads the sheets of an Excel or OpenDocument workbook, with cells as text."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from tyke.core.parts import advice
from tyke.documents.tables.sheet import Row


class Workbook:
    """Raises ValueError for a file that cannot be read."""

    def __init__(self, file: IO[bytes]) -> None:
        try:
            from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum
        except ImportError:
            raise ValueError(f"{advice('python_calamine')} (or save it as CSV)") from None
        with _explained():
            self._book = CalamineWorkbook.from_filelike(file)
        sheets = [s for s in self._book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        self.names = [sheet.name for sheet in sheets]
        self.visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]

    def rows(self, name: str) -> Iterator[Row]:
        with _explained():
            sheet = self._book.get_sheet_by_name(name)
            if not sheet.start:
                return
            margin = [""] * sheet.start[1]  # calamine keeps empty rows above, but not columns
            for number, values in enumerate(sheet.iter_rows(), 1):
                if values.count("") < len(values) and any(cells := list(map(_text, values))):
                    yield number, margin + cells


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # A panic in Rust is a BaseException, whose class cannot be imported.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        problem = f"it cannot be read as a workbook ({error})"
        raise ValueError(f"{problem}. Save it again as xlsx or CSV") from None


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # the digits that a spreadsheet shows
    if isinstance(value, str):
        return value.replace("\r\n", "\n").strip()
    return str(value).removesuffix(" 00:00:00")
