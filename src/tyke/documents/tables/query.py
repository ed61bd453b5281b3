"""Runs one SELECT that can read nothing but the given files' tables."""

import hashlib
import re
import sqlite3
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain

from tyke.core.errors import ToolError
from tyke.core.text import listed
from tyke.documents.tables import (
    Ambiguity,
    Column,
    ColumnKind,
    SqlValue,
    Table,
    quoted,
    spelled,
    uses,
)
from tyke.documents.tables.binding import EXACTLY, QueryError, bind, guarded
from tyke.documents.tables.database import Database
from tyke.documents.tables.statement import AGGREGATES, Statement

SAMPLE = 200  # the rows that tell a result column's kind
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?: \d\d:\d\d\S*)?")

ResultRow = tuple[SqlValue, ...]


class AmbiguityError(ToolError):
    """The result depends on how the file is read. A comment in the query chooses a reading."""

    def __init__(self, problem: str, results: dict[str, list[ResultRow]]) -> None:
        self.problem = problem
        self.results = results  # by the name of each reading, the first rows that it gives
        ways = [f"With /* {name} */ it gives {_brief(rows)}." for name, rows in results.items()]
        advice = "Add the comment that fits to the query, or tell the user."
        super().__init__(" ".join([problem, "The result depends on that.", *ways, advice]))


@dataclass(frozen=True)
class QueryResult:
    columns: list[str]
    kinds: list[ColumnKind]  # of each column, going by its first rows. A date is ISO text
    rows: Iterator[ResultRow]  # all of them, each fetched as it is asked for
    tables: list[Table]  # those that were read, each with only the columns that the query names
    matched: bool  # false if no row met the WHERE, though COUNT then gives a row with 0
    notes: list[str]  # how what the file leaves open was read


class Query:
    """A query as it was typed. It is refused if the file's text does not decide its result."""

    def __init__(self, database: Database, sql: str, check: Callable[[], None]) -> None:
        self.database, self.sql, self.check = database, sql, check
        self.db, self.notes = database.connection, list[str]()

    @contextmanager
    def run(self) -> Iterator[QueryResult]:
        """The result, whose rows can be read inside the `with` block."""
        statement, tables = bind(self.database, self.sql, self.check)
        used = [(table, column) for table in tables for column in table.columns]
        with self._changed([]):
            for table, column in used:
                self._check_kind(statement, table, column)
            self._settle(statement, tables)
            for _, column in used:
                self._check_units(statement, column)
            with self._rows(statement) as cursor:
                names = [column[0].replace(EXACTLY, "/") for column in cursor.description]
                head = cursor.fetchmany(SAMPLE)
                kinds = [_kind([row[at] for row in head]) for at in range(len(names))]
                matched = len(head) > 1 or (bool(head) and self._matches(statement, head[0]))
                yield QueryResult(names, kinds, chain(head, cursor), tables, matched, self.notes)

    @contextmanager
    def _rows(self, statement: Statement) -> Iterator[sqlite3.Cursor]:
        with guarded(self.db, self.check), closing(self.db.execute(statement.sql)) as cursor:
            yield cursor

    @contextmanager
    def _changed(self, changes: Sequence[str]) -> Iterator[None]:
        """Whatever is done to the tables is taken back, since they are kept for the next query."""
        self.db.execute("SAVEPOINT reading")
        try:
            for change in changes:
                self.db.execute(change)
            yield
        finally:
            if self.db.in_transaction:
                self.db.execute("ROLLBACK TO reading")
                self.db.execute("RELEASE reading")

    def _check_kind(self, statement: Statement, table: Table, column: Column) -> None:
        """SQLite would add up text as 0, and find no date among numbers, without a word."""
        name, source = quoted(column.name), quoted(table.stored)
        sample = f"SELECT {name} FROM {source} WHERE {name} NOTNULL"
        if column.kind == "date" and uses.is_added_as_it_is(statement, column):
            raise QueryError(f"{column.name} is a date. For days between, subtract julianday(x).")
        if column.kind == "date" or not (first := self.db.execute(sample).fetchone()):
            return
        holds = f"{column.name} holds {'text' if column.kind == 'text' else 'numbers'}, such as"
        if column.kind == "text" and uses.is_added_as_it_is(statement, column):
            raise QueryError(
                f'{holds} "{first[0][:40]}". number({spelled(column.name)}) reads the cells that '
                "are numbers, and is NULL for the rest."
            )
        if not uses.is_taken_for_a_date(statement, column):
            return
        if column.as_date:
            self.db.execute(f"UPDATE {source} SET {name} = {column.as_date} WHERE {name} NOTNULL")
            day = self.db.execute(sample).fetchone()[0]
            self.notes.append(
                f"The numbers in {column.name} are read as dates: {first[0]} is {day}."
            )
        elif not self.db.execute(
            f"{sample} AND typeof({name}) = 'text' AND date({name})"
        ).fetchone():
            raise QueryError(f'{holds} "{str(first[0])[:40]}", which is not read as a date.')

    def _settle(self, statement: Statement, tables: list[Table]) -> None:
        """Reads each ambiguity as the query says, or else checks that all its readings agree."""
        open_ones = []
        for table in tables:
            columns = {column.name: column for column in table.columns}
            for each in table.ambiguities:
                if each.column and each.column not in columns:
                    continue
                chosen = [r for r in each.readings if r.name and r.name in statement.comments]
                if chosen:
                    self.db.execute(chosen[0].change)
                    self.notes.append(f"{each.problem} Read as: {chosen[0].name}.")
                elif uses.is_affected(statement, each, columns.get(each.column)):
                    open_ones.append(each)
                elif each.affects == "values":
                    self.notes.append(f"{each.problem} It is shown as the file has it.")
        for each in open_ones:
            self.db.execute(each.readings[0].change)
        for each in open_ones:
            self._compare(statement, each)

    def _compare(self, statement: Statement, ambiguity: Ambiguity) -> None:
        digests, results = set(), {}
        for reading in ambiguity.readings:
            with self._changed([reading.change]), self._rows(statement) as cursor:
                head, digest = cursor.fetchmany(4), hashlib.sha256()
                for row in chain(head, cursor):
                    digest.update(repr(row).encode())
            digests.add(digest.digest())
            if reading.name:
                results[reading.name] = head
        if len(digests) > 1:
            raise AmbiguityError(ambiguity.problem, results)

    def _check_units(self, statement: Statement, column: Column) -> None:
        """Amounts in different units cannot be added or ranked, unless the query sees to that."""
        if not column.units or uses.converts(statement, column):
            return
        mixes: list[set[str | None]] = []

        class OneUnit(set[str | None]):
            step = set.add

            def finalize(self) -> None:
                if len(self - {None}) > 1:
                    mixes.append(self)

        if probe := uses.unit_probe(statement, column):
            self.db.create_aggregate("one_unit", 1, OneUnit)  # type: ignore[arg-type]
            with suppress(QueryError), self._rows(probe) as cursor:
                deque(cursor, maxlen=0)
                if not mixes:
                    return
        if not mixes and (
            statement.mentions(column.units)
            or not uses.is_computed(statement, column, as_text=True)
        ):
            return
        units = f" ({listed(sorted(filter(None, mixes[0])))})" if mixes else ""
        raise ToolError(
            f"{column.name} mixes units or currencies{units}, which are not converted. Keep them "
            f"apart with GROUP BY {spelled(column.units)}, or choose one with WHERE."
        )

    def _matches(self, statement: Statement, row: ResultRow) -> bool:
        """Whether any row met the WHERE of a query that gave just this one."""
        if statement.has("group") or not statement.calls(AGGREGATES):
            return True
        outer = [token for token in statement.tokens if not token.calls]
        marks = [token.start for token in outer if token.word in ("select", "from")]
        ends = [token.start for token in outer if token.word in ("having", "order", "limit", ";")]
        if len(marks) == 2 and statement.has("where"):
            sql, end = statement.sql, min(ends, default=None)
            rows = f"{sql[: marks[0]]} SELECT 1 {sql[marks[1] : end]}\nLIMIT 1"
            with suppress(sqlite3.Error), closing(self.db.execute(rows)) as cursor:
                return bool(cursor.fetchone())
        return any(row) or not any(token.word == "where" for token in statement.tokens)


def _kind(values: Sequence[SqlValue]) -> ColumnKind:
    filled = [value for value in values if value is not None]
    if filled and all(isinstance(value, int | float) for value in filled):
        return "number"
    if filled and all(isinstance(value, str) and ISO_DATE.fullmatch(value) for value in filled):
        return "date"
    return "text"


def value_text(value: SqlValue) -> str:
    if isinstance(value, float):
        return f"{value:.12g}" if abs(value) < 1e9 else f"{value:.15g}"  # hides rounding in sums
    return "NULL" if value is None else str(value).replace("\n", "\\n")


def _brief(rows: list[ResultRow]) -> str:
    text = "; ".join(" | ".join(map(value_text, row))[:100] for row in rows[:3])
    return f"{text}; …" if len(rows) > 3 else text or "no rows"
