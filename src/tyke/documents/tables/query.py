"""Runs one SELECT that can read nothing but a file's tables, and words its result."""

import re
import sqlite3
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice

from tyke.core.errors import ToolError, suggest
from tyke.core.text import listed
from tyke.documents.tables.database import Database, spelled
from tyke.documents.tables.load import Column, Table, quoted
from tyke.safety.plan import ToolOutput

MOST_ROWS = 200
LARGEST_VALUE = 20_000_000
TEXT = r"'(?:[^']|'')*'|--[^\n]*|/\*.*?\*/"  # strings and comments, which are never touched
QUOTED = r'"(?:[^"]|"")*"|`(?:[^`]|``)*`|\[[^\]]*\]'
READ_ONLY = "Only one SELECT can be run. To change the file, use another tool."
WHOLE_DIVISION = "SQLite divides whole numbers with no fraction. To keep it, write 1.0 * a / b."
ALLOWED = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)


class Query:
    """A query as a model wrote it. A name that fails is looked up more loosely."""

    def __init__(self, database: Database, sql: str, check: Callable[[], None]) -> None:
        self.database, self.check = database, check
        self.sql = _strict(re.sub(r"\A```\w*\n|\n?```\Z", "", sql.strip()))
        self.read: set[tuple[str, str]] = set()  # the tables and columns that it uses
        self.aliases: list[str] = []

    def run(self, room: int) -> ToolOutput:
        """The result in about `room` bytes, with its source."""
        if name := self._number_for_column():
            raise ToolError(f'{name} is a number here. For the column, write "{name}" in quotes.')
        try:
            while True:
                try:
                    with self._guarded() as connection:
                        return self._result(connection.execute(self.sql), room)
                except (sqlite3.Error, ValueError) as error:
                    self.check()
                    if str(error) == "interrupted":  # SQLite swallows what a callback raises
                        raise KeyboardInterrupt from None
                    if not self._mend(str(error)):
                        raise ToolError(self._explain(str(error))) from None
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
            raise ToolError(self._explain(str(error))) from None
        self.aliases.append(name)

    def _explain(self, error: str) -> str:
        if re.search("not authorized|authorization denied|one statement|cannot modify", error):
            return READ_ONLY
        tables, hint = self.database.tables, ""
        if error.startswith("no such column: "):
            names = [column.name for table in tables for column in table.columns]
            hint = suggest(error.split(": ", 1)[1], names) or " Text goes in 'single quotes'."
        elif error.startswith("no such table: "):
            hint = " A query reads one file."
        elif error.startswith("no such function: "):
            hint = " This is SQLite: for parts of a date, use strftime('%Y-%m', column)."
        return f"{error}.{hint}\n{self.database.describe()}"

    def _result(self, cursor: sqlite3.Cursor, room: int) -> ToolOutput:
        if not cursor.description:
            raise ToolError(f"Give a SELECT.\n{self.database.describe()}")
        lines = [" | ".join(column[0] for column in cursor.description)]
        left, count, blank, whole = room * 3 // 4, 0, True, True
        for row in islice(cursor, MOST_ROWS):
            count += 1
            blank = blank and not any(row)
            whole = whole and float not in map(type, row)
            lines.append(" | ".join(map(_shown, row)))
            if (left := left - len(lines[-1].encode())) < 0:
                break
        if cursor.fetchone():
            lines.append(f"[Only the first {count} rows. Use COUNT, SUM, GROUP BY or OFFSET.]")
        cursor.close()
        if not count:
            lines = ["No rows match."]
        elif count == 1 and len(row) == 1:
            lines = [" = ".join(lines)]
        lines += self._footer(blank)
        if count and whole and self._divides_whole_numbers():
            lines.append(WHOLE_DIVISION)
        return ToolOutput("\n".join(lines), empty=not count)

    def _footer(self, blank: bool) -> Iterator[str]:
        """The source, what was assumed in reading it and, if nothing was found, what is there."""
        database, read = self.database, set(self.read)
        used = [table for table in database.tables if table.name in {name for name, _ in read}]
        for table in used:
            yield f"Source: {database.source(table)}."
            yield from table.notes
            for column in table.columns:
                if (table.name, column.name) in read and self._mentions(column):
                    yield from column.notes
                    if column.kind != "number" and self._adds_up(column):
                        yield (
                            f"{column.name} is text, so only the digits at the start of each cell "
                            "were added, and this result may be wrong. Clean it with replace()."
                        )
                    if column.unit:
                        yield f"{column.name} is in {column.unit}."
                    if blank and (values := database.few_values(table, column)):
                        yield f"The values of {spelled(column.name)} are: {values}."
        if used and (others := [spelled(t.name) for t in database.tables if t not in used]):
            yield f"Other sheets, each a table: {listed(others)}."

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
        """Whether the query has a division, and no sign that a fraction takes part in it."""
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

    def replace(match: re.Match[str]) -> str:
        return quoted(match[1].replace('""', '"')) if match[1] else match[0]

    string = r'"(?:[^"]|"")*"'
    value = rf"(?:[=<>]|\b(?:like|then|else)\b|\bstrftime\()\s*{string}"
    values = rf"\bin\s*\(\s*{string}(?:\s*,\s*{string})*"
    other = r"`[^`]*`|\[[^\]]*\]"
    return re.sub(rf'(?is){TEXT}|{other}|{value}|{values}|"((?:[^"]|"")+)"', replace, sql)


def _with_real_names(sql: str, tables: list[Table]) -> str:
    """Quotes a file's name after FROM, and puts each column's name as the table has it."""
    names = {_key(c.name): c.name for table in tables for c in table.columns if _key(c.name)}
    # A name with a space or a sign in it, left unquoted. The longest wins.
    loose = sorted((name for name in names.values() if spelled(name) != name), key=len)
    bare = "".join(rf"(?<!\w){re.escape(n)}(?!\w)|" for n in reversed(loose) if not n.isdigit())

    def replace(match: re.Match[str]) -> str:
        if match["file"]:
            return f"{match['verb']} {quoted(match['file'])}"
        word = match["name"] or ""
        name = names.get(_key(word))
        if not name or word.isdigit() or (word.isascii() and word.lower() == spelled(name).lower()):
            return match[0]
        return word if word[0] in '"`[' and word[1:-1] in names.values() else quoted(name)

    file = r"\b(?P<verb>from|join)\s+(?P<file>[\w./-]*[./-][\w./-]+)"
    return re.sub(rf"(?is){TEXT}|{file}|(?P<name>{QUOTED}|{bare}\w+\b(?!\())", replace, sql)


def _key(name: str) -> str:
    """A name without its case, accents, spaces and signs."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", name).casefold())


def _shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.12g}" if abs(value) < 1e9 else f"{value:.15g}"  # hides rounding in sums
    return "NULL" if value is None else str(value).replace("\n", "\\n")
