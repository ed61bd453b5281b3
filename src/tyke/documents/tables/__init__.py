"""Tables: one reader for sheets, JSON records and logs, and read-only SQL over what it reads."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

DELIMITED = (".csv", ".tsv")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
JSON_LINES = (".jsonl", ".ndjson")
MOST_DESCRIBED = 60  # columns

SqlValue = str | float | bytes | None
ColumnKind = Literal["text", "number", "date"]
# Of a column: all its values, only its sums, some values that are unknown, or its rows' groups.
Affected = Literal["values", "sums", "gaps", "groups"]


@dataclass
class Column:
    name: str
    kind: ColumnKind = "text"
    unit: str = ""
    notes: list[str] = field(default_factory=list)  # told with each result that uses the column
    values: tuple[str | float, ...] = ()  # in a description: all of them, if they are few
    helper: bool = False  # tyke added it, and the file has no such column
    written: str = ""  # the helper with its cells as text, if typing them lost anything
    spellings: dict[SqlValue, str] = field(default_factory=dict)  # of its first dates or amounts
    units: str = ""  # the column with each row's unit or currency, if those differ
    as_date: str = ""  # SQL for the dates that its numbers could stand for
    read: Callable[[str], SqlValue] | None = None  # types a text as its cells were


class Interpretation(NamedTuple):
    name: str  # a query chooses it by naming it in a comment. With none, it is only tried
    change: str = ""  # the SQL that makes the table read that way


@dataclass(frozen=True)
class Ambiguity:
    """What the file leaves open. A query is refused if its result depends on the reading."""

    problem: str
    readings: tuple[Interpretation, ...]
    column: str = ""  # none, if it is about which rows count
    affects: Affected = "values"


@dataclass
class Table:
    stored: str  # its name in the database
    columns: list[Column]
    rows: int  # `rowid` numbers them from 1, in the file's order
    notes: list[str]
    file: str = ""  # as it is shown
    place: str = ""  # in a file that has several: "sheet Orders", "table 2, page 3"
    name: str = ""  # in a query
    title: str = ""  # what stands above it
    ambiguities: list[Ambiguity] = field(default_factory=list)
    left_out: "Table | None" = None  # its totals and hidden rows

    @property
    def source(self) -> str:
        place = f"{self.file}, {self.place}" if self.place else self.file
        return f"{place}, {self.rows:,} {'row' if self.rows == 1 else 'rows'}"


@dataclass(frozen=True)
class Description:
    tables: list[Table]  # `t` means the first
    notes: list[str]


def is_table(path: Path) -> bool:
    """Whether the file's ending says that it holds rows."""
    return path.suffix.lower() in (*DELIMITED, *WORKBOOKS, *JSON_LINES) or is_log(path)


def is_log(path: Path) -> bool:
    """True for `app.log`, and for `app.log.1` as rotation names it."""
    return path.name.lower().rstrip("0123456789.-").endswith(".log")


def spelled(name: str) -> str:
    """A name as it has to be written in SQL."""
    return name if re.fullmatch(r"(?!\d)\w+", name) else '"' + name.replace('"', '""') + '"'


def quoted(name: str) -> str:
    # SQLite takes an unknown name in double quotes for a string, but not one in backticks.
    return "`" + name.replace("`", "``") + "`"


def literal(value: SqlValue) -> str:
    """A value as it is written in SQL."""
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return "NULL" if value is None else str(value).removesuffix(".0")
