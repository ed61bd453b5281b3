"""Turns a query as it was typed into one over the database's own tables and columns."""

import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from tyke.core.errors import ToolError, suggest
from tyke.core.text import listed
from tyke.documents.tables import Table, quoted, spelled
from tyke.documents.tables.database import Database
from tyke.documents.tables.names import named_table, strict, with_real_names
from tyke.documents.tables.statement import SUMS, Edit, Statement
from tyke.documents.tables.uses import typed_comparisons

LARGEST_VALUE = 20_000_000
EXACTLY = "*1.0/"  # SQLite divides whole numbers with no fraction
ALLOWED = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)
ONLY_SELECT = "Only one SELECT can be run."


class QueryError(ToolError):
    """The SQL does not fit the tables, so their description would help to mend it."""


class ReadOnlyError(ToolError):
    """The SQL would do more than read."""


class _NoSuchColumnError(QueryError):
    pass


@contextmanager
def guarded(db: sqlite3.Connection, check: Callable[[], None]) -> Iterator[set[tuple[str, str]]]:
    """Lets SQL only read, and only until `check` raises. Gives the tables and columns it reads."""
    read = set()

    def authorize(action: int, table: str | None, column: str | None, *_: object) -> int:
        if action == sqlite3.SQLITE_READ:
            read.add((table or "", column or ""))
        return sqlite3.SQLITE_OK if action in ALLOWED else sqlite3.SQLITE_DENY

    # SQLite sets up json_each on first use, by a step that the authorizer would refuse.
    db.execute("SELECT * FROM json_each('[]'), json_tree('[]')").fetchall()
    db.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, LARGEST_VALUE)
    db.set_authorizer(authorize)
    db.set_progress_handler(check, 10_000)  # an exception stops the query
    try:
        yield read
    except (sqlite3.Error, UnicodeEncodeError) as error:
        check()
        if str(error) == "interrupted":  # SQLite swallows what a callback raises
            raise KeyboardInterrupt from None
        raise _explained(str(error)) from None
    finally:
        db.set_authorizer(None)
        db.set_progress_handler(None, 0)


def _explained(error: str) -> ToolError:
    if re.search("not authorized|authorization denied|one statement|cannot modify", error):
        return ReadOnlyError(ONLY_SELECT)
    if error.startswith(("no such column: ", "cannot join using column")):
        return _NoSuchColumnError(error)
    if error.startswith("no such function: "):
        return QueryError(
            f"{error}. This is SQLite: for parts of a date, use strftime('%Y-%m', x)."
        )
    return QueryError(f"{error}.")


def bind(database: Database, sql: str, check: Callable[[], None]) -> tuple[Statement, list[Table]]:
    """The query to run, and the tables that it reads, each with only the columns that it names.

    `t` is the first table or, if that lacks a column, the only one that has them all.
    """
    typed = Statement(strict(re.sub(r"\A```\w*\n|\n?```\Z", "", sql.strip())))
    first, *rest = database.tables
    _check_select(typed)
    try:
        return _bound(database, typed, first, check)
    except _NoSuchColumnError as error:
        missing = str(error)
    fitting = {}
    for table in rest:
        with suppress(QueryError):
            fitting[spelled(table.name)] = _bound(database, typed, table, check)
    if len(fitting) == 1:
        return fitting.popitem()[1]
    if fitting:
        raise QueryError(f"{missing}. Name one of the tables that have it: {listed([*fitting])}.")
    name = missing.removeprefix("no such column: ")
    tables = [
        *database.tables,
        *(replace(each[0], name=file) for file, each in database.others.items()),
    ]
    for table in tables:
        if any(column.name.lower() == name.lower() for column in table.columns):
            raise QueryError(f"{missing}. The table {spelled(table.name)} has it.")
    hint = suggest(name, [column.name for table in tables for column in table.columns])
    raise QueryError(f"{missing}." + (hint or " Text goes in 'single quotes'."))


def _check_select(typed: Statement) -> None:
    """`guarded` enforces this. Here it is only said before SQLite finds a lesser fault."""
    writes = {"insert", "update", "delete", "replace", "drop", "create", "alter", "attach"}
    writes |= {"detach", "pragma", "vacuum", "analyze", "reindex", "begin", "commit", "explain"}
    for at, token in enumerate(typed.tokens):
        starts = typed[at - 1].text in ("", ";", ")") and not token.calls
        if starts and token.word in writes and token.clause != "select":
            raise ReadOnlyError(ONLY_SELECT)
    if not typed.tokens:
        raise QueryError("Give a SELECT.")


def _bound(
    database: Database, typed: Statement, main: Table, check: Callable[[], None]
) -> tuple[Statement, list[Table]]:
    statement, tables = _with_tables(database, typed, main)
    _refuse_bare_numbers(statement, tables)
    try:
        read = _compiled(database, statement, check)
    except QueryError:
        statement = Statement(with_real_names(statement.sql, tables))
        read = _compiled(database, statement, check)
    used, edits = [], set[Edit]()
    for table in tables:
        columns = [c for c in table.columns if statement.has_star or statement.mentions(c.name)]
        if len(tables) > 1:  # a name may be in several of them
            columns = [column for column in columns if (table.stored, column.name) in read]
        used.append(replace(table, columns=columns))
        unsettled = {each.column for each in table.ambiguities if each.affects == "values"}
        for column in columns:
            if column.name not in unsettled:
                edits.update(typed_comparisons(statement, column))
    edits.update(Edit(t.start, t.end, EXACTLY) for t in statement.tokens if t.text == "/")
    return statement.edited(list({edit.start: edit for edit in edits}.values())), used


def _with_tables(
    database: Database, typed: Statement, main: Table
) -> tuple[Statement, list[Table]]:
    """Any one name stands for the main table. Beside a known table, it is meant to be a file."""
    found = {named: named_table(database, named, main) for named in typed.tables()}
    unknown = {named.name for named, table in found.items() if not table}
    edits, tables = [], {}
    for named, table in found.items():
        if not table and (len(unknown) > 1 or any(found.values()) or named.sheet):
            name = named.sheet or named.name
            raise QueryError(
                f'no such table or file: {name}. Name a file whole, as in "towns.csv".'
            )
        table = table or main
        tables[table.stored] = table
        alias = named.sheet or named.name
        # `towns.size` is how people write a column of "towns.csv".
        stem = alias.rpartition("/")[2].partition(".")[0]
        if any(
            t.name == stem and typed[at + 1].text == "." and t.clause != "from"
            for at, t in enumerate(typed.tokens)
        ):
            alias = stem
        text = (
            quoted(table.stored)
            if named.has_alias
            else f"{quoted(table.stored)} AS {quoted(alias)}"
        )
        edits.append(Edit(named.start, named.end, text))
    return typed.edited(edits), list(tables.values())


def _compiled(
    database: Database, statement: Statement, check: Callable[[], None]
) -> set[tuple[str, str]]:
    with guarded(database.connection, check) as read:
        database.connection.execute(f"EXPLAIN {statement.sql}").close()
    return read


def _refuse_bare_numbers(statement: Statement, tables: list[Table]) -> None:
    """A column named like a number, such as a year, may be used where a number is useless."""
    names = {column.name for table in tables for column in table.columns}
    for at, token in enumerate(statement.tokens):
        if token.text in names and token.text.isdigit() and len(token.text) > 1:
            around = statement[at - 1].word, statement[at + 1].word
            is_summed = around == ("(", ")") and token.calls[-1] in {*SUMS, "min", "max"}
            if is_summed or around == ("select", "from"):
                name = token.text
                raise ToolError(
                    f'{name} is a number here. For the column, write "{name}" in quotes.'
                )
