"""Keeps what typing a column loses or leaves open: its text, its units and its other readings."""

import re
import sqlite3
from collections.abc import Sequence, Set
from itertools import count

from tyke.core.text import listed
from tyke.documents.tables import (
    Affected,
    Ambiguity,
    Column,
    Interpretation,
    Table,
    quoted,
    spelled,
)
from tyke.documents.tables.columns import StagedColumn, register, unique
from tyke.documents.tables.profile import unit_key
from tyke.documents.tables.values import CURRENCY, read_amount
from tyke.documents.workbook.grid import ERROR

# By the range of a column's numbers, the dates that they could be.
DATES = {
    (1_000, 80_000): "replace(datetime({} + 2415018.5), ' 00:00:00', '')",  # a spreadsheet's days
    (1900_01_01, 2100_12_31): "printf('%d-%02d-%02d', {0} / 10000, {0} / 100 % 100, {0} % 100)",
    (10**8, 4 * 10**9): "datetime({}, 'unixepoch')",
    (10**11, 4 * 10**12): "datetime({} / 1000, 'unixepoch')",
}
MOST_SPELLINGS = 2000
_saved = count()


class Caveats:
    """Adds to `table`, and to `selected`, which has the SQL for each of its columns."""

    KEPT = "role IN ('', 'lone', 'unsure')"  # the rows of `typed` that the table gets

    def __init__(
        self, db: sqlite3.Connection, table: Table, selected: dict[str, str], taken: set[str]
    ) -> None:
        self.db, self.table, self.selected, self.taken = db, table, selected, taken

    def add(self, columns: Sequence[StagedColumn], merged: Set[int]) -> None:
        self.db.create_function("is_error", 1, lambda text: bool(ERROR.fullmatch(text)))
        for each in columns:
            column = each.column
            if each.problem:
                readings = (self._reading(name, each, sql) for name, sql in each.readings.items())
                self.table.ambiguities.append(Ambiguity(each.problem, tuple(readings), column.name))
            if each.value:
                self._keep_text(each)
            elif each.seen.errors and (errors := self._cells(each, f"is_error(c{each.index})")):
                column.notes.append(f"{column.name} holds an error in {errors}.")
            if column.kind == "number":
                self._keep_units(each)
                self._as_dates(each)
                if each.index in merged:
                    self._doubt_merged(each)
        self._link_currencies(columns)

    def saved(self, value: str, where: str) -> str:
        """The name of a new table of some rows' `rowid`, as `row`, each with a `value`."""
        name = f"saved{next(_saved)}"
        rows = f"SELECT row_number() OVER (ORDER BY n) AS row, * FROM typed WHERE {self.KEPT}"
        self.db.execute(f"CREATE TABLE {name} (row INTEGER PRIMARY KEY, value)")
        self.db.execute(f"INSERT INTO {name} SELECT row, {value} FROM ({rows}) kept WHERE {where}")
        return name

    def _reading(
        self, name: str, each: StagedColumn, value: str, where: str = "1"
    ) -> Interpretation:
        table, saved = quoted(self.table.stored), self.saved(value, where)
        change = f"""
            UPDATE {table} SET {quoted(each.column.name)} =
                (SELECT value FROM {saved} WHERE {saved}.row = {table}.rowid)
            WHERE rowid IN (SELECT row FROM {saved})"""
        return Interpretation(name, change)

    def _cells(self, each: StagedColumn, where: str) -> str:
        """How many rows meet a condition, and the first of them."""
        query = f"SELECT count(*), min(line), {each.text} FROM typed WHERE {self.KEPT} AND {where}"
        rows, line, text = self.db.execute(query).fetchone()
        if not rows:
            return ""
        first = f'line {line} ("{text[:40]}")'
        return first if rows == 1 else f"{rows:,} rows, first on {first}"

    def _helper(self, name: str, value: str) -> str:
        self.table.columns.append(Column(name := unique(name, self.taken), helper=True))
        self.selected[name] = value
        return name

    def _keep_text(self, each: StagedColumn) -> None:
        column, seen, text = each.column, each.seen, f"c{each.index}"
        is_certain = not (each.problem or seen.differing_units())  # 5 may be both €5 and $5
        if (column.kind == "date" or seen.units) and is_certain:
            first = f"SELECT {each.typed}, {text} FROM typed LIMIT {MOST_SPELLINGS}"
            column.spellings = dict(
                self.db.execute(f"SELECT * FROM ({first}) WHERE {each.typed} NOTNULL")
            )
        untyped = f"{text} != '' AND {each.typed} ISNULL"
        others = self._cells(each, untyped) if max(seen.fits.values()) < seen.filled else ""
        if not (others or seen.is_marked or seen.differing_units()):
            return
        column.written = self._helper(f"{column.name}_as_written", each.text)
        if others:
            column.notes.append(
                f"{column.name} has no {column.kind} in {others}, and is NULL there."
            )
        column.notes.append(f"{spelled(column.written)} has the cells as text.")
        if others and seen.errors:
            self._doubt_gaps(each, f"is_error({text})", "an error in place of a value", "gaps")
        if others and column.kind == "number":  # "n/a" is nothing, but "12-15" is something
            unread = f"{untyped} AND {text} GLOB '*[0-9]*' AND NOT is_error({text})"
            self._doubt_gaps(each, unread, "figures that are not one number", "sums")

    def _doubt_gaps(self, each: StagedColumn, where: str, what: str, affects: Affected) -> None:
        """A result stands if it is the same whatever those cells should hold."""
        if cells := self._cells(each, where):
            ends = ("1e12", "-1e12") if each.column.kind == "number" else ("'9999'", "'0001'")
            readings = (
                Interpretation("skip unknown"),
                *(self._reading("", each, e, where) for e in ends),
            )
            problem = f"{each.column.name} has {what} in {cells}."
            self.table.ambiguities.append(Ambiguity(problem, readings, each.column.name, affects))

    def _keep_units(self, each: StagedColumn) -> None:
        if units := each.seen.differing_units():
            value = f"{register(self.db, _unit)}(c{each.index})"
            each.column.units = self._helper(f"{each.column.name}_unit", value)
            each.column.notes.append(f"{each.column.name} mixes {listed(units)}.")

    def _as_dates(self, each: StagedColumn) -> None:
        if not each.column.unit:
            query = f"SELECT min({each.typed}), max({each.typed}) FROM typed WHERE {self.KEPT}"
            least, most = self.db.execute(query).fetchone()
            for (low, high), date in DATES.items():
                # Small numbers are years or counts, unless some in the column are recent days.
                if least is not None and low <= least <= most <= high and most > 10_000:
                    each.column.as_date = date.format(quoted(each.column.name))

    def _doubt_merged(self, each: StagedColumn) -> None:
        where = f"instr(copied, '({each.index})')"
        if cells := self._cells(each, where):
            readings = (
                Interpretation("merged in each row"),
                self._reading("merged once", each, "NULL", where),
            )
            problem = f"In {each.column.name}, a merged cell reaches down into {cells}."
            self.table.ambiguities.append(Ambiguity(problem, readings, each.column.name, "sums"))

    def doubt_blanks(self, first: StagedColumn) -> None:
        """A group's name is often written once, which is also how a CSV keeps a merged cell."""
        text, rows = first.text, f"FROM typed WHERE {self.KEPT}"
        query = f"SELECT count(*), count({text}), count(DISTINCT {text}) {rows}"
        if first.value or first.seen.filled * 5 > self.table.rows * 4:
            return
        total, names, distinct = self.db.execute(query).fetchone()
        opens = self.db.execute(f"SELECT {text} {rows} ORDER BY n LIMIT 1").fetchone()
        if 1 < names == distinct <= total * 0.8 and opens[0]:
            above = f"SELECT {text} FROM typed AS u WHERE u.n < kept.n AND {text} NOTNULL"
            value = f"({above} ORDER BY u.n DESC LIMIT 1)"
            filling = self._reading("blank as above", first, value, f"{text} ISNULL")
            problem = f"An empty {first.column.name} may mean the same as the one above it."
            readings = Interpretation("blank as empty"), filling
            self.table.ambiguities.append(Ambiguity(problem, readings, first.column.name, "groups"))

    def _link_currencies(self, columns: Sequence[StagedColumn]) -> None:
        """A column of currencies gives the unit of the amounts beside it."""
        for at, each in enumerate(columns):
            query = f"SELECT DISTINCT c{each.index} FROM typed WHERE c{each.index} != '' LIMIT 40"
            names = [] if each.value else [name for (name,) in self.db.execute(query)]
            if len(names) < 2 or sum(bool(re.fullmatch(CURRENCY, n)) for n in names) * 2 <= len(
                names
            ):
                continue
            beside = [c for c in columns[max(at - 1, 0) : at + 2] if c.column.kind == "number"]
            for amounts in [c for c in beside if c.seen.has_fractions] or beside:
                if not amounts.column.unit and not amounts.column.units:
                    amounts.column.units = each.column.name


def _unit(text: str) -> str | None:
    amount = read_amount(text, ".") or read_amount(text, ",")
    return unit_key(amount.unit) if amount else None
