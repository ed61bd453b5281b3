"""Runs one SELECT that can read nothing but a file's tables."""

import re
import sqlite3
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

from tyke.core.errors import ToolError, suggest
from tyke.documents.tables import Column, Table, spelled
from tyke.documents.tables.database import Database
from tyke.documents.tables.load import quoted

LARGEST_VALUE = 20_000_000
TEXT = r"'(?:[^']|'')*'|--[^\n]*|/\*.*?\*/"  # strings and comments, which are never touched
QUOTED = r'"(?:[^"]|"")*"|`(?:[^`]|``)*`|\[[^\]]*\]'
ALLOWED = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)


class QueryError(ToolError):
    """The SQL does not fit the tables, so their description would help to mend it."""


class ReadOnlyError(ToolError):
    """The SQL would do more than read."""


@dataclass(frozen=True)
class QueryResult:
    columns: list[str]
    rows: Iterator[tuple[str | float | bytes | None, ...]]  # each is fetched as it is asked for
    tables: list[Table]  # those that were read, each with only the columns that the query names
    summed_text: list[Column]  # added up, though only the digits that open a cell count
    whole_division: bool  # it divides, with no sign that a fraction takes part


class Query:
    """A query as it was typed. A name that fails is looked up more loosely."""

    def __init__(self, database: Database, sql: str, check: Callable[[], None]) -> None:
        self.database, self.check = database, check
        self.sql = _strict(re.sub(r"\A```\w*\n|\n?```\Z", "", sql.strip()))
        self.read: set[tuple[str, str]] = set()  # the tables and columns that it uses
        self.aliases: list[str] = []

    @contextmanager
    def run(self) -> Iterator[QueryResult]:
        """The result, whose rows can be read inside the `with` block."""
        if name := self._number_for_column():
            raise ToolError(f'{name} is a number here. For the column, write "{name}" in quotes.')
        try:
            while True:
                started = False
                try:
                    with self._guarded() as db, closing(db.execute(self.sql)) as cursor:
                        started = True
                        yield self._result(cursor)
                        return
                except (sqlite3.Error, ValueError) as error:
                    self.check()
                    if str(error) == "interrupted":  # SQLite swallows what a callback raises
                        raise KeyboardInterrupt from None
                    if started or not self._mend(str(error)):
                        raise self._explain(str(error)) from None
        finally:
            for alias in self.aliases:
                self.database.connection.execute(f"DROP VIEW temp.{quoted(alias)}")

    @contextmanager
    def _guarded(self) -> Iterator[sqlite3.Connection]:
        def authorize(action: int, table: str | None, column: str | None, *_: object) -> int:
            if action == sqlite3.SQLITE_READ:
                self.read.add((table or "", column or ""))
            return sqlite3.SQLITE_OK if action in ALLOWED else sqlite3.SQLITE_DENY

        connection = self.database.connection
        # SQLite sets up json_each on first use, by a step that the authorizer would refuse.
        connection.execute("SELECT * FROM json_each('[]'), json_tree('[]')").fetchall()
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, LARGEST_VALUE)
        connection.set_authorizer(authorize)
        connection.set_progress_handler(self.check, 10_000)  # an exception stops the query
        self.read.clear()
        try:
            yield connection
        finally:
            connection.set_authorizer(None)
            connection.set_progress_handler(None, 0)

    def _mend(self, error: str) -> bool:
        """Lets any one name stand for the first table, and `unit_price` for "Unit Price"."""
        tables = self.database.tables
        if error.startswith("no such table: "):
            name = error.removeprefix("no such table: ")
            sheet = next((table for table in tables if _key(table.name) == _key(name)), None)
            source = rf"\b(?:from|join)\s+({QUOTED}|'[^']*'|[\w./-]+)"
            named = re.findall(rf"(?is){TEXT}|{source}", self.sql)
            known = {_key(each) for each in ("t", *self.aliases, *(t.name for t in tables))}
            # Beside a known table, an unknown one is meant to be another file.
            alone = not known & set(map(_key, named))
            if "." not in name or name in (each[1:-1] for each in named):
                if name in self.aliases or not (sheet or alone or name.lower() == "t"):
                    return False
                self._alias(name, sheet or tables[0])
                return True
        before, self.sql = self.sql, _with_real_names(self.sql, tables)
        return self.sql != before

    def _alias(self, name: str, table: Table) -> None:
        view = f"CREATE TEMP VIEW {quoted(name)} AS SELECT * FROM main.{quoted(table.name)}"
        try:
            self.database.connection.execute(view)
        except sqlite3.Error as error:
            raise self._explain(str(error)) from None
        self.aliases.append(name)

    def _explain(self, error: str) -> ToolError:
        if re.search("not authorized|authorization denied|one statement|cannot modify", error):
            return ReadOnlyError("Only one SELECT can be run.")
        tables, hint = self.database.tables, ""
        if error.startswith("no such column: "):
            names = [column.name for table in tables for column in table.columns]
            hint = suggest(error.split(": ", 1)[1], names) or " Text goes in 'single quotes'."
        elif error.startswith("no such table: "):
            hint = " A query reads one file."
        elif error.startswith("no such function: "):
            hint = " This is SQLite: for parts of a date, use strftime('%Y-%m', column)."
        return QueryError(f"{error}.{hint}")

    def _result(self, cursor: sqlite3.Cursor) -> QueryResult:
        if not cursor.description:
            raise QueryError("Give a SELECT.")
        tables = []
        for table in self.database.tables:
            if read := {column for name, column in self.read if name == table.name}:
                named = [c for c in table.columns if c.name in read and self._mentions(c)]
                tables.append(replace(table, columns=named))
        text = [column for table in tables for column in table.columns if column.kind != "number"]
        summed = list(filter(self._adds_up, text))
        names = [column[0] for column in cursor.description]
        return QueryResult(names, cursor, tables, summed, self._divides_whole_numbers())

    def _unquoted(self, filler: str) -> str:
        """The query with `filler` in place of each string, comment and quoted name."""
        return re.sub(f"(?s){TEXT}|{QUOTED}", filler, self.sql)

    def _number_for_column(self) -> str:
        """A column named like a number, such as a year, that is used where a number is useless."""
        names = {column.name for table in self.database.tables for column in table.columns}
        bare = self._unquoted("x")
        alone = r"(?i)(?:\b(?:sum|avg|total|min|max)\s*\(|\bselect\s)\s*(\d{2,})\s*(?:\)|from\b)"
        return next((number for number in re.findall(alone, bare) if number in names), "")

    def _adds_up(self, column: Column) -> bool:
        added = re.findall(r"(?i)\b(?:sum|avg|total)\s*\(([^()=<>]*)\)", re.sub(TEXT, "", self.sql))
        terms = (term for each in added for term in (each, *re.split(r"[-+*/.]", each)))
        return _key(column.name) in map(_key, terms)

    def _divides_whole_numbers(self) -> bool:
        bare = self._unquoted("")
        columns = (
            (table.name, column) for table in self.database.tables for column in table.columns
        )
        real = (c.has_fractions and (name, c.name) in self.read for name, c in columns)
        return "/" in bare and not re.search(r"\d\.\d", bare) and not any(real)

    def _mentions(self, column: Column) -> bool:
        # Through an alias, which is a view, SQLite reports every column as read.
        return _key(column.name) in _key(self.sql) or bool(re.search(r"(?<!\()\*", self.sql))


def _strict(sql: str) -> str:
    """Makes a misspelt "name" an error. SQLite would take it for text, and sum that to 0."""

    def rewrite(match: re.Match[str]) -> str:
        return quoted(match[1].replace('""', '"')) if match[1] else match[0]

    string = r'"(?:[^"]|"")*"'
    value = rf"(?:[=<>]|\b(?:like|then|else)\b|\bstrftime\()\s*{string}"
    values = rf"\bin\s*\(\s*{string}(?:\s*,\s*{string})*"
    other = r"`[^`]*`|\[[^\]]*\]"
    return re.sub(rf'(?is){TEXT}|{other}|{value}|{values}|"((?:[^"]|"")+)"', rewrite, sql)


def _with_real_names(sql: str, tables: list[Table]) -> str:
    """Quotes a file's name after FROM, and puts each column's name as the table has it."""
    names = {_key(c.name): c.name for table in tables for c in table.columns if _key(c.name)}
    # A name with a space or a sign in it, left unquoted. The longest wins.
    loose = sorted((name for name in names.values() if spelled(name) != name), key=len)
    bare = "".join(rf"(?<!\w){re.escape(n)}(?!\w)|" for n in reversed(loose) if not n.isdigit())

    def rewrite(match: re.Match[str]) -> str:
        if match["file"]:
            return f"{match['verb']} {quoted(match['file'])}"
        word = match["name"] or ""
        name = names.get(_key(word))
        if not name or word.isdigit() or (word.isascii() and word.lower() == spelled(name).lower()):
            return match[0]
        return word if word[0] in '"`[' and word[1:-1] in names.values() else quoted(name)

    file = r"\b(?P<verb>from|join)\s+(?P<file>[\w./-]*[./-][\w./-]+)"
    return re.sub(rf"(?is){TEXT}|{file}|(?P<name>{QUOTED}|{bare}\w+\b(?!\())", rewrite, sql)


def _key(name: str) -> str:
    """A name without its case, accents, spaces and signs."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", name).casefold())
