"""Opens a file as a temporary SQLite database, and describes its tables."""

import re
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import IO

from tyke.core.errors import ToolError
from tyke.core.text import listed
from tyke.documents.tables import (
    DELIMITED,
    JSON_LINES,
    MOST_DESCRIBED,
    WORKBOOKS,
    Column,
    Description,
    Table,
    is_log,
)
from tyke.documents.tables.delimited import read_delimited
from tyke.documents.tables.lines import read_json, read_lines
from tyke.documents.tables.load import load, quoted
from tyke.documents.tables.records import json_sheet, log_sheet
from tyke.documents.tables.sheet import HEAD, Sheet, Tell, read_sheet, width
from tyke.documents.tables.workbook import Workbook

FEW_VALUES = 12
SHORT_VALUE = 40


@dataclass
class Database:
    connection: sqlite3.Connection
    tables: list[Table]  # a workbook's are named for its sheets. `t` means the first
    notes: list[str]

    def describe(self) -> Description:
        tables = []
        for table in self.tables:
            first, rest = table.columns[:MOST_DESCRIBED], table.columns[MOST_DESCRIBED:]
            first = [replace(each, values=self.few_values(table, each)) for each in first]
            tables.append(replace(table, columns=first + rest))
        return Description(tables, self.notes)

    def few_values(self, table: Table, column: Column) -> tuple[str | float, ...]:
        """Every value of a column that has few. A mere sample would be copied into WHERE."""
        name = quoted(column.name)
        query = f"SELECT DISTINCT {name} FROM {quoted(table.name)} WHERE {name} IS NOT NULL LIMIT ?"
        values = [value for (value,) in self.connection.execute(query, [FEW_VALUES + 1])]
        if len(values) > FEW_VALUES or any(len(str(value)) > SHORT_VALUE for value in values):
            return ()
        if column.kind == "number" and len(values) * 2 > table.rows:
            return ()
        return tuple(sorted(values))


_lock = threading.Lock()
_latest: dict[object, Database] = {}  # a second query on an unchanged file does not load it again


@contextmanager
def open_database(
    path: Path, name: str, check: Callable[[], None] = lambda: None
) -> Iterator[Database]:
    """The file's database, for this thread alone. `check` raises to stop the loading."""
    if not path.is_file():
        problem = "is not a file" if path.exists() else "does not exist"
        raise ToolError(f"{name} {problem}. Give a CSV, a workbook, JSON Lines or a log.")
    status = path.stat()
    key = (path, name, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    with _lock:
        if key not in _latest:
            while _latest:
                _latest.popitem()[1].connection.close()
            _latest[key] = _load(path, name, check)
        yield _latest[key]


def _load(path: Path, name: str, check: Callable[[], None]) -> Database:
    # With no name, SQLite uses a temporary file, so memory does not grow with the table.
    connection = sqlite3.connect("", check_same_thread=False, cached_statements=0)
    database = Database(connection, [], [])
    try:
        with path.open("rb") as file, connection:
            if path.suffix.lower() in WORKBOOKS:
                _load_workbook(database, Workbook(file), check)
            else:
                notes: list[str] = []
                if table := load(connection, "t", _sheet(path, file, notes.append), notes, check):
                    database.tables.append(table)
        if not database.tables:
            raise ValueError("it is empty")
    except BaseException as error:
        connection.close()
        if str(error) == "user-defined function raised exception":  # they raise nothing else
            raise KeyboardInterrupt from None
        if isinstance(error, ValueError | sqlite3.Error):
            raise ToolError(f"{name}: {error}.") from None
        raise
    for table in database.tables:
        table.file, table.sheet = name, table.name if len(database.tables) > 1 else ""
    return database


def _load_workbook(database: Database, book: Workbook, check: Callable[[], None]) -> None:
    for name in book.visible:
        notes: list[str] = []
        sheet = read_sheet(book.rows(name), set(), notes.append)
        sheet.decimal, sheet.typed = ".", True
        if re.fullmatch(r"(?i)t|staged|sqlite_.*", name):
            name = f"sheet {name}"
        if table := load(database.connection, name, sheet, notes, check):
            database.tables.append(table)
    if hidden := [name for name in book.names if name not in book.visible]:
        database.notes.append(f"Hidden sheets are left out: {listed(hidden)}.")


def _sheet(path: Path, file: IO[bytes], note: Tell) -> Sheet:
    ending, rest = path.suffix.lower(), read_lines(file)
    head = list(islice(rest, HEAD))
    lines = chain(head, rest)
    if ending in DELIMITED:
        return read_delimited(lines, set(), note, tsv=ending == ".tsv")
    if ending in (*JSON_LINES, ".json") or "".join(head).lstrip().startswith('{"'):
        return json_sheet(read_json(lines, set(), note, jsonl=ending in JSON_LINES), note)
    if is_log(path) or not _has_columns(head):
        return log_sheet(lines, note)
    return read_delimited(lines, set(), note)


def _has_columns(head: list[str]) -> bool:
    try:
        sheet = read_delimited(iter(head), set(), lambda _: None)
        return width(sheet.header) > 1 and all(len(cells) > 1 for _, cells in sheet.rows)
    except ValueError:
        return False
