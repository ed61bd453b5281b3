"""Finds the tables in a file of any kind that can hold some."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO

from tyke.core.encoding import decode_text
from tyke.core.text import listed
from tyke.documents import read
from tyke.documents.tables import DELIMITED, JSON_LINES, WORKBOOKS, is_log
from tyke.documents.tables.delimited import read_delimited
from tyke.documents.tables.html import HtmlTables
from tyke.documents.tables.lines import read_json, read_lines
from tyke.documents.tables.records import json_sheet, log_sheet
from tyke.documents.tables.regions import regions
from tyke.documents.tables.sheet import HEAD, Sheet, Tell, read_sheet
from tyke.documents.workbook.grid import Row

MARKDOWN, HTML = (".md", ".markdown"), (".html", ".htm")
# Spreadsheets save with semicolons where the comma is the decimal mark.
DECIMAL_MARKS = {";": ",", ",": ".", "\t": ".", "|": "."}


@dataclass
class FoundTable:
    sheet: Sheet
    notes: list[str]  # more come as its rows are read
    worksheet: str = ""
    place: str = ""  # where it is in a document
    heading: str = ""


def find_tables(path: Path, name: str, note: Tell) -> Iterator[FoundTable]:
    """Each is read to its end before the next. `note` is told what holds for the whole file."""
    ending = path.suffix.lower()
    with path.open("rb") as file:
        is_document = read.is_document(file.peek(read.HEAD), name) or ending in MARKDOWN
        if ending in WORKBOOKS:
            yield from _in_workbook(file.read(), name, note)
        elif ending in HTML:
            yield from _in_html(file.read())
        elif is_document and ending not in DELIMITED:
            yield from _in_document(path, name)
        else:
            yield from _in_text(path, file)


def _in_grid(rows: Iterator[Row], decimal: str, typed: bool = False) -> Iterator[FoundTable]:
    for region in regions(rows):
        notes: list[str] = []
        sheet = read_sheet(region, set(), notes.append, cut=typed)
        sheet.decimal, sheet.typed = decimal, typed
        yield FoundTable(sheet, notes)


def _in_workbook(data: bytes, name: str, note: Tell) -> Iterator[FoundTable]:
    from tyke.documents.workbook import read_workbook

    hidden = []
    for worksheet in read_workbook(data, name):
        if worksheet.hidden:
            hidden.append(worksheet.name)
            continue
        for found in _in_grid(worksheet.rows, ".", typed=True):
            found.worksheet = worksheet.name
            yield found
    if hidden:
        note(f"Hidden sheets are left out: {listed(hidden)}.")


def _in_html(data: bytes) -> Iterator[FoundTable]:
    if not (tables := HtmlTables(decode_text(data)).sheets):
        raise ValueError("it has no table")
    for table in tables:
        notes: list[str] = []
        sheet = read_sheet(table.rows, set(), notes.append, cut=True)
        yield FoundTable(sheet, notes, heading=table.name)


def _in_document(path: Path, name: str) -> Iterator[FoundTable]:
    """A table that goes on at the top of the next page is one table."""
    tables: list[tuple[list[list[str]], str, str]] = []
    page = None
    for block in read.read(path, name).blocks():
        if block.kind == "heading":
            page = None
        if block.kind != "table" or not block.rows:
            continue
        rows = [[" ".join(cell.split()) for cell in row] for row in block.rows]
        if page and block.page == page + 1 and _goes_on(tables[-1][0], rows):
            tables[-1][0].extend(rows[1:] if rows[0] == tables[-1][0][0] else rows)
        else:
            heading = block.headings[-1] if block.headings else ""
            tables.append((rows, f"page {block.page}" if block.page else "", heading))
        page = block.page
    if not tables:
        raise ValueError("it has no table")
    for rows, place, heading in tables:
        notes: list[str] = []
        grid = (Row(number, cells) for number, cells in enumerate(rows, 1) if any(cells))
        sheet = read_sheet(grid, set(), notes.append, cut=True)
        yield FoundTable(sheet, notes, place=place, heading=heading)


def _goes_on(before: list[list[str]], rows: list[list[str]]) -> bool:
    if rows[0] == before[0]:
        return True
    grid = (Row(number, cells) for number, cells in enumerate([*rows, before[-1]], 1) if any(cells))
    return len(rows[0]) == len(before[0]) and not read_sheet(grid, set(), _unheard, cut=True).line


def _in_text(path: Path, file: IO[bytes]) -> Iterator[FoundTable]:
    ending, rest, notes = path.suffix.lower(), read_lines(file), list[str]()
    head = list(islice(rest, HEAD))
    lines, note = chain(head, rest), notes.append
    is_json = ending in (*JSON_LINES, ".json") or "".join(head).lstrip().startswith('{"')
    if is_json and ending not in DELIMITED:
        values = read_json(lines, set(), note, jsonl=ending in JSON_LINES)
        yield FoundTable(json_sheet(values, note), notes)
    elif ending not in DELIMITED and (is_log(path) or not _has_columns(head)):
        yield FoundTable(log_sheet(lines, note), notes)
    else:
        rows, delimiter = read_delimited(lines, set(), note, tsv=ending == ".tsv")
        for found in _in_grid(rows, DECIMAL_MARKS[delimiter]):
            yield found
            found.notes += notes
            notes.clear()


def _has_columns(head: list[str]) -> bool:
    try:
        sheet = read_sheet(read_delimited(iter(head), set(), _unheard)[0], set(), _unheard)
        return len(sheet.header) > 1 and all(len(row.cells) > 1 for row in sheet.rows)
    except ValueError:
        return False


def _unheard(note: str) -> None:
    """For a trial reading, whose notes are for nobody."""
