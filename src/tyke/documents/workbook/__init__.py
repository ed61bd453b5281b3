"""Reads the sheets of an Excel or OpenDocument workbook, with all that a person sees in them."""

import io
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice
from typing import Any
from zipfile import BadZipFile, ZipFile

from tyke.core.parts import advice
from tyke.documents import worker
from tyke.documents.errors import DocumentError
from tyke.documents.workbook.binary import xls_sheets, xlsb_sheets
from tyke.documents.workbook.grid import Row, Worksheet, laid_out
from tyke.documents.workbook.ods import ods_sheets
from tyke.documents.workbook.xlsx import xlsx_sheets

ROWS_AT_ONCE = 2000
COMPOUND = b"\xd0\xcf\x11\xe0"  # Microsoft's older container, which also wraps an encrypted .xlsx
PASSWORD = "needs a password. Save a copy without one."


def is_workbook(data: bytes, name: str) -> bool:
    if data.startswith(COMPOUND):  # a Word file with a chart in it holds a workbook too
        return ".xl" in name.lower()[-5:]
    return _reader(data) is not None


def read_workbook(data: bytes, name: str) -> Generator[Worksheet, None, None]:
    """Each sheet, whose rows can be read until the next is asked for. Raises DocumentError."""

    def rows() -> Iterator[Row]:
        while batch := parts.send(True):
            yield from map(Row._make, batch)

    with closing(worker.stream(name, _parts, data, name)) as parts:
        for sheet in parts:
            yield replace(sheet, rows=rows())


def _parts(data: bytes, name: str) -> Generator[Any, bool | None, None]:
    """Each sheet without its rows, and then more of those for as long as True is sent."""
    for sheet in sheets_here(data, name):
        rows = map(tuple, laid_out(sheet.rows, sheet.merges))  # a plain tuple is quicker to pickle
        wanted = yield Worksheet(sheet.name, sheet.hidden)
        while wanted:
            wanted = yield list(islice(rows, ROWS_AT_ONCE))


def sheets_here(data: bytes, name: str) -> Iterator[Worksheet]:
    """The sheets as they are stored. It is for code that already runs in a worker."""
    if _is_encrypted(data):
        raise DocumentError(name, PASSWORD)
    if not (reader := _reader(data)):
        raise DocumentError(name, "cannot be read as a workbook. Save it again as xlsx or CSV.")
    try:
        yield from reader(data)
    except ImportError as error:
        raise DocumentError(name, f"cannot be read. {advice(error.name or '')}") from None
    except MemoryError:
        raise
    except Exception as error:
        if "encrypted" in str(error):  # xlrd has one class for all its errors
            raise DocumentError(name, PASSWORD) from None
        problem = f"cannot be read as a workbook ({error}). Save it again as xlsx or CSV."
        raise DocumentError(name, problem) from None


def _reader(data: bytes) -> Callable[[bytes], Iterator[Worksheet]] | None:
    if data.startswith(COMPOUND):
        return xls_sheets
    with suppress(BadZipFile, KeyError), ZipFile(io.BytesIO(data)) as archive:
        if "xl/workbook.bin" in archive.namelist():
            return xlsb_sheets
        if any(part.startswith("xl/workbook") for part in archive.namelist()):
            return xlsx_sheets
        with archive.open("mimetype") as kind:
            if b"opendocument.spreadsheet" in kind.read(100):
                return ods_sheets
    return None


def _is_encrypted(data: bytes) -> bool:
    if data.startswith(COMPOUND):
        return "EncryptedPackage".encode("utf-16-le") in data
    with suppress(BadZipFile, KeyError), ZipFile(io.BytesIO(data)) as archive:
        return b"encryption-data" in archive.read("META-INF/manifest.xml")
    return False
