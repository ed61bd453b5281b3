"""The tool that queries tables, and the wording of what it finds.

What it needs is imported when it runs.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tyke.core.errors import ToolError
from tyke.core.text import listed
from tyke.documents.read.containers import holder
from tyke.documents.tables import MOST_DESCRIBED, Description, SqlValue, literal, spelled
from tyke.safety.plan import TIMEOUT, Plan, ToolOutput
from tyke.tools.base import ToolContext
from tyke.tools.locate import locate

if TYPE_CHECKING:
    from tyke.documents.tables.database import Database
    from tyke.documents.tables.query import QueryResult

LOADING_SECONDS = 300.0  # enough for a workbook's million rows on a slow machine
SAVING_SECONDS = 600.0
MOST_ROWS = 200
MOST_TABLES = 20  # that a description gives in full


class TableFile(NamedTuple):
    path: Path
    name: str  # as it is shown
    is_kept: bool = False  # `read_all` made it, of files that passed the gate then


@dataclass(frozen=True)
class QueryData:
    """What the text of a query's result was made from."""

    columns: list[str]
    rows: list[tuple[SqlValue, ...]]  # those that are shown
    more: bool
    caveats: list[str]  # what was left out or assumed in reading the tables
    matched: bool  # false if no row met the WHERE, though COUNT then gives a row with 0


def query_table(context: ToolContext, path: str, sql: str = "", save_as: str = "") -> Plan:
    """Query a CSV, workbook, JSON, log or document's table with SQLite. The table is t; join \
"b.csv" adds a file. With no sql, list its columns. save_as: a .csv, .xlsx or chart .png."""
    main = _table_file(context, path)
    others = _named_files(context, main.path, sql)

    def run() -> str | ToolOutput:
        with opened(context, path, others) as database:
            if not sql.strip():
                return description_text(database.describe())
            return query_output(database, sql, _time_limit(context, TIMEOUT), context.room)

    reads = tuple(file.path for file in (main, *others.values()) if not file.is_kept)
    if save_as:
        from tyke.tools.builtin.save_query import plan_saving

        whole = sql.strip() or "SELECT * FROM t"
        query = partial(_whole_result, context, path, others, whole)
        return plan_saving(context, query, whole, reads, save_as)
    # A signal cannot stop SQLite, so the call keeps its own time.
    return Plan("read", run, f"Query {main.name}", sql, reads=reads, timeout=None)


def _table_file(context: ToolContext, path: str) -> TableFile:
    from tyke.tools.reading import kept_table

    if kept := kept_table(context, path):
        return TableFile(kept, path, is_kept=True)
    target = locate(context.workspace, path)
    return TableFile(target, context.workspace.show(target))


def _named_files(context: ToolContext, main: Path, sql: str) -> dict[str, TableFile]:
    """The other files that a query names as tables: in the workspace, or else beside `main`."""
    from tyke.documents.tables.statement import Statement

    files = {}
    for name in (table.name for table in Statement(sql).tables()):
        for place in (name, str(main.parent / name)):
            file = _table_file(context, place)
            if file.path == main:
                break
            is_named = file.is_kept or file.path.suffix  # a bare word is never taken for a file
            if is_named and (file.path.is_file() or holder(file.path)):
                files[name] = file
                break
    return files


@contextmanager
def opened(
    context: ToolContext, path: str, others: Mapping[str, TableFile] = {}
) -> Iterator[Database]:
    """The tables of a file that the caller may read, and of `others`, by their names in a query."""
    from tyke.documents.read.containers.members import as_file
    from tyke.documents.tables.database import open_database

    target, name, _ = _table_file(context, path)
    check = _time_limit(context, LOADING_SECONDS)
    with ExitStack() as stack:
        file = stack.enter_context(as_file(target, name))
        files = {each: stack.enter_context(as_file(others[each].path, each)) for each in others}
        yield stack.enter_context(open_database(file, name, check, files))


@contextmanager
def _whole_result(
    context: ToolContext, path: str, others: Mapping[str, TableFile], sql: str
) -> Iterator[tuple[QueryResult, list[str]]]:
    with opened(context, path, others) as database:
        check = _time_limit(context, TIMEOUT)
        with _running(database, sql, lambda: check()) as result:
            check = _time_limit(context, SAVING_SECONDS)  # from here on, writing takes the time
            yield result, [*_sources(result), *_notes(database, result)]


def _time_limit(context: ToolContext, seconds: float) -> Callable[[], None]:
    deadline = time.monotonic() + seconds

    def check() -> None:
        context.run.cancel.check()
        if time.monotonic() > deadline:
            raise ToolError(f"Timed out after {seconds:g} s. Try something smaller.")

    return check


def description_text(description: Description) -> str:
    lines = []
    for table in description.tables[:MOST_TABLES]:
        name = "t" if table is description.tables[0] else spelled(table.name)
        lines.append(f"Table {name} ({table.source}) has the columns:")
        for column in table.columns[:MOST_DESCRIBED]:
            kind = "date, as YYYY-MM-DD" if column.kind == "date" else column.kind
            unit = f", in {column.unit}" if column.unit else ""
            values = f": {', '.join(map(literal, column.values))}" if column.values else ""
            lines.append(f"- {spelled(column.name)} ({kind}{unit}){values}")
        if rest := [spelled(column.name) for column in table.columns[MOST_DESCRIBED:]]:
            lines.append(f"- {listed(rest, 200)}")
        lines += [*table.notes, *(note for column in table.columns for note in column.notes)]
        lines += (each.problem for each in table.ambiguities if each.affects == "values")
    if rest := [spelled(table.name) for table in description.tables[MOST_TABLES:]]:
        lines.append(f"Other tables: {listed(rest, 100)}.")
    return "\n".join([*lines, *description.notes])


def query_output(database: Database, sql: str, check: Callable[[], None], room: int) -> ToolOutput:
    """The result in about `room` bytes, with its source."""
    with _running(database, sql, check) as result:
        return _result_output(database, result, room)


@contextmanager
def _running(database: Database, sql: str, check: Callable[[], None]) -> Iterator[QueryResult]:
    from tyke.documents.tables.binding import QueryError, ReadOnlyError
    from tyke.documents.tables.query import Query

    try:
        with Query(database, sql, check).run() as result:
            yield result
    except ReadOnlyError as error:
        raise ToolError(f"{error} To change the file, use another tool.") from None
    except QueryError as error:
        raise ToolError(f"{error}\n{description_text(database.describe())}") from None


def _result_output(database: Database, result: QueryResult, room: int) -> ToolOutput:
    from tyke.documents.tables.query import value_text

    lines, rows, left = [" | ".join(result.columns)], [], room * 3 // 4
    for row in islice(result.rows, MOST_ROWS):
        rows.append(row)
        lines.append(" | ".join(map(value_text, row)))
        if (left := left - len(lines[-1].encode())) < 0:
            break
    if more := next(result.rows, None) is not None:
        lines.append(f"[Only the first {len(rows)} rows. Use COUNT, SUM, GROUP BY or OFFSET.]")
    elif not rows:
        lines = ["No rows match."]
    elif len(rows) == len(result.columns) == 1:
        lines = [" = ".join(lines)]
    caveats = list(_notes(database, result))
    data = QueryData(result.columns, rows, more, caveats, result.matched)
    return ToolOutput("\n".join([*lines, *_sources(result), *caveats]), empty=not rows, data=data)


def _sources(result: QueryResult) -> list[str]:
    return [f"Source: {table.source}." for table in result.tables]


def _notes(database: Database, result: QueryResult) -> Iterator[str]:
    """What was assumed in reading the tables and, if nothing was found, what is there."""
    for table in result.tables:
        yield from table.notes
        for column in table.columns:
            yield from column.notes
            if column.unit:
                yield f"{column.name} is in {column.unit}."
            if not result.matched and (values := database.few_values(table, column)):
                shown = ", ".join(map(literal, values))
                yield f"The values of {spelled(column.name)} are: {shown}."
    yield from result.notes
    used = {table.stored for table in result.tables}
    others = [table for table in database.tables if table.stored not in used]
    if used and others and len(database.tables) > 1:
        names = [spelled(t.name) + (f" ({t.title[:40]})" if t.title else "") for t in others]
        yield f"Other tables: {listed(names)}."
