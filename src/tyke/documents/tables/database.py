"""Opens files as a temporary SQLite database, and describes their tables."""

import sqlite3
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from tyke.core.errors import ToolError
from tyke.documents.tables import (
    MOST_DESCRIBED,
    Column,
    Description,
    SqlValue,
    Table,
    quoted,
    spelled,
)
from tyke.documents.tables.files import FoundTable, find_tables
from tyke.documents.tables.functions import add_functions
from tyke.documents.tables.load import load

FEW_VALUES = 12
SHORT_VALUE = 40
COVER_ROWS = 15


@dataclass
class Database:
    connection: sqlite3.Connection
    tables: list[Table] = field(default_factory=list)  # the main file's. `t` means the first
    notes: list[str] = field(default_factory=list)
    others: dict[str, list[Table]] = field(default_factory=dict)  # by each file's name in the query

    def describe(self) -> Description:
        tables = []
        joined = [replace(tables[0], name=name) for name, tables in self.others.items()]
        for table in [*self.tables, *joined]:
            first, rest = table.columns[:MOST_DESCRIBED], table.columns[MOST_DESCRIBED:]
            first = [replace(each, values=self.few_values(table, each)) for each in first]
            tables.append(replace(table, columns=first + rest))
        return Description(tables, self.notes)

    def distinct(self, table: Table, column: Column) -> Iterator[str | float]:
        """Each value of a column once, in the file's order, fetched as it is asked for."""
        name = quoted(column.name)
        query = f"SELECT DISTINCT {name} FROM {quoted(table.stored)} WHERE {name} IS NOT NULL"
        return (value for (value,) in self.connection.execute(query))

    def rows(self, table: Table, columns: list[Column]) -> Iterator[tuple[SqlValue, ...]]:
        names = ", ".join(quoted(column.name) for column in columns)
        return self.connection.execute(f"SELECT {names} FROM {quoted(table.stored)}")

    def few_values(self, table: Table, column: Column) -> tuple[str | float, ...]:
        """Every value of a column that has few. A mere sample would be copied into WHERE."""
        values = []
        for value in self.distinct(table, column):
            values.append(value)
            if len(values) > FEW_VALUES or len(str(value)) > SHORT_VALUE:
                return ()
        if column.kind == "number" and len(values) * 2 > table.rows:
            return ()
        return tuple(sorted(values))


_lock = threading.Lock()
_latest: dict[object, Database] = {}  # a second query on unchanged files does not load them again


@contextmanager
def open_database(
    path: Path,
    name: str,
    check: Callable[[], None] = lambda: None,
    others: Mapping[str, Path] = {},
) -> Iterator[Database]:
    """The file's database, for this thread alone. `check` raises to stop the loading.

    `others` are more files, by the names that a query gives them.
    """
    key = tuple(_version(*each) for each in [(name, path), *others.items()])
    with _lock:
        if key not in _latest:
            while _latest:
                _latest.popitem()[1].connection.close()
            _latest[key] = _load(path, name, others, check)
        yield _latest[key]


def _version(name: str, path: Path) -> object:
    if not path.is_file():
        problem = "is not a file" if path.exists() else "does not exist"
        raise ToolError(f"{name} {problem}. Give a CSV, a workbook, a document, JSON or a log.")
    status = path.stat()
    return path, name, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _load(path: Path, name: str, others: Mapping[str, Path], check: Callable[[], None]) -> Database:
    # With no name, SQLite uses a temporary file, so memory does not grow with the table.
    connection = sqlite3.connect("", check_same_thread=False, cached_statements=0)
    database = Database(connection)
    try:
        add_functions(connection)
        database.tables = _load_file(database, path, name, check)
        for other, place in others.items():
            database.others[other] = _load_file(database, place, other, check)
    except BaseException:
        connection.close()
        raise
    return database


def _load_file(database: Database, path: Path, name: str, check: Callable[[], None]) -> list[Table]:
    loaded: list[tuple[Table, FoundTable]] = []
    prefix = f"file{len(database.others) + bool(database.tables)}_table"
    try:
        with database.connection as db:
            for found in find_tables(path, name, database.notes.append):
                if table := load(db, f"{prefix}{len(loaded)}", found.sheet, found.notes, check):
                    loaded.append((table, found))
    except (ValueError, sqlite3.Error) as error:
        if str(error) == "user-defined function raised exception":  # they raise nothing else
            raise KeyboardInterrupt from None
        raise ToolError(f"{name}: {error}.") from None
    if not loaded:
        raise ToolError(f"{name}: it is empty.")
    _label(loaded, name)
    tables = [table for table, _ in loaded]
    main = next((t for t, found in loaded if not _is_cover(t, found)), tables[0])
    return [main, *(table for table in tables if table is not main)]


def _label(loaded: list[tuple[Table, FoundTable]], file: str) -> None:
    """Says where each table is, and names it: for its sheet, or t, t2, t3 and so on."""
    sizes, counts = Counter(found.worksheet for _, found in loaded), Counter[str]()
    for table, found in loaded:
        sheet = found.worksheet
        counts[sheet] += 1
        table.file, table.title, table.name = file, table.title or found.heading, sheet or "t"
        if counts[sheet] > 1:
            table.name += f"_{counts[sheet]}" if sheet else str(counts[sheet])
        places = [f"sheet {sheet}"] if len(sizes) > 1 else []
        if sizes[sheet] > 1:
            places.append(f"table {counts[sheet]}")
        table.place = ", ".join(filter(None, [*places, found.place]))
        if rest := table.left_out:
            rest.file, rest.place, rest.name = file, "the rows left out", f"{table.name}_left_out"
            table.notes.append(f"The table {spelled(rest.name)} has those rows.")


def _is_cover(table: Table, found: FoundTable) -> bool:
    """Whether a sheet holds a title or a few facts, and is not what `t` should mean."""
    if not found.worksheet or table.rows > COVER_ROWS:
        return False
    own = [column for column in table.columns if not column.helper]
    has_figures = any(column.kind != "text" and not column.written for column in own)
    is_table = has_figures and found.sheet.line and table.rows > 1
    return not table.rows or (len(own) <= 2 and not is_table)
