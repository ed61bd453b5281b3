"""Tables: one reader for sheets, JSON records and logs, and read-only SQL over what it reads."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

DELIMITED = (".csv", ".tsv")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
JSON_LINES = (".jsonl", ".ndjson")
MOST_DESCRIBED = 60  # columns


@dataclass
class Column:
    name: str
    kind: Literal["text", "number", "date"] = "text"
    unit: str = ""
    has_fractions: bool = False
    notes: list[str] = field(default_factory=list)  # told with each result that uses the column
    values: tuple[str | float, ...] = ()  # in a description: all of them, if they are few


@dataclass
class Table:
    name: str
    columns: list[Column]
    rows: int
    notes: list[str]
    file: str = ""  # as it is shown
    sheet: str = ""  # if the file has several

    @property
    def source(self) -> str:
        place = f"{self.file}, sheet {self.sheet}" if self.sheet else self.file
        return f"{place}, {self.rows:,} {'row' if self.rows == 1 else 'rows'}"


@dataclass(frozen=True)
class Description:
    tables: list[Table]  # `t` means the first
    notes: list[str]


def describe_table(path: Path, name: str) -> Description:
    """The tables in the file, which is shown as `name`."""
    from tyke.documents.tables.database import open_database

    with open_database(path, name) as database:
        return database.describe()


def is_table(path: Path) -> bool:
    """Whether the file's ending says that it holds rows."""
    return path.suffix.lower() in (*DELIMITED, *WORKBOOKS, *JSON_LINES) or is_log(path)


def is_log(path: Path) -> bool:
    """True for `app.log`, and for `app.log.1` as rotation names it."""
    return path.name.lower().rstrip("0123456789.-").endswith(".log")


def spelled(name: str) -> str:
    """A name as it has to be written in SQL."""
    return name if re.fullmatch(r"(?!\d)\w+", name) else '"' + name.replace('"', '""') + '"'
