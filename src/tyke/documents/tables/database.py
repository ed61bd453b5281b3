"""Opens a file as a temporary SQLite database, and describes its tables."""

import re
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO

from tyke.core.errors import ToolError
from tyke.core.text import listed
from tyke.documents.tables.delimited import read_delimited
from tyke.documents.tables.kinds import DELIMITED, JSON_LINES, WORKBOOKS, is_log
from tyke.documents.tables.lines import read_json, read_lines
from tyke.documents.tables.load import Column, Table, load, quoted
from tyke.documents.tables.records import json_sheet, log_sheet
from tyke.documents.tables.sheet import HEAD, Sheet, Tell, read_sheet, width
from tyke.documents.tables.workbook import Workbook

FEW_VALUES = 12
SHORT_VALUE = 40
MOST_DESCRIBED = 60  # columns


@dataclass
class Database:
    name: str  # the file's, as it is shown
    connection: sqlite3.Connection
    tables: list[Table]  # a workbook's are named for its sheets. `t` means the first
    notes: list[str]

    def source(self, table: Table) -> str:
        sheet = f", sheet {table.name}" * (len(self.tables) > 1)
        return f"{self.name}{sheet}, {table.rows:,} row{'s' * (table.rows != 1)}"

    def describe(self) -> str:
        """Sample values are left out, as small models copy them into WHERE."""
        lines = []
        for table in self.tables:
            name = "t" if table is self.tables[0] else spelled(table.name)
            lines.append(f"Table {name} ({self.source(table)}) has the columns:")
            for column in table.columns[:MOST_DESCRIBED]:
                values = self.few_values(table, column)
                kind = {"date": "date, as YYYY-MM-DD"}.get(column.kind, column.kind)
                kind += f", in {column.unit}" * bool(column.unit)
                lines.append(f"- {spelled(column.name)} ({kind}){': ' * bool(values)}{values}")
            if rest := [spelled(column.name) for column in table.columns[MOST_DESCRIBED:]]:
                lines.append(f"- {listed(rest, 200)}")
            lines += [*table.notes, *(note for column in table.columns for note in column.notes)]
        return "\n".join([*lines, *self.notes])

    def few_values(self, table: Table, column: Column) -> str:
        """Every value of a column that has few, written as SQL."""
        name = quoted(column.name)
        query = f"SELECT DISTINCT {name} FROM {quoted(table.name)} WHERE {name} IS NOT NULL LIMIT ?"
        values = [value for (value,) in self.connection.execute(query, [FEW_VALUES + 1])]
        if len(values) > FEW_VALUES or any(len(str(value)) > SHORT_VALUE for value in values):
            return ""
        if column.kind == "number":
            numbers = (str(value).removesuffix(".0") for value in sorted(values))
            return ", ".join(numbers) * (len(values) * 2 <= table.rows)
        return ", ".join("'" + value.replace("'", "''") + "'" for value in sorted(values))


def spelled(name: str) -> str:
    """A name as it has to be written in SQL."""
    return name if re.fullmatch(r"(?!\d)\w+", name) else '"' + name.replace('"', '""') + '"'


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
    database = Database(name, connection, [], [])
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
        return json_sheet(read_json(lines), note)
    if is_log(path) or not _has_columns(head):
        return log_sheet(lines, note)
    return read_delimited(lines, set(), note)


def _has_columns(head: list[str]) -> bool:
    try:
        sheet = read_delimited(iter(head), set(), lambda _: None)
        return width(sheet.header) > 1 and all(len(cells) > 1 for _, cells in sheet.rows)
    except ValueError:
        return False
