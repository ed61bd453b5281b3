"""Copies a sheet into an SQLite table, with its numbers and dates as SQL can use them."""

import math
import re
import sqlite3
from collections.abc import Callable, Set
from functools import lru_cache
from itertools import islice
from typing import NamedTuple
from unicodedata import normalize

from tyke.core.text import listed
from tyke.documents.tables import Column, Table
from tyke.documents.tables.sheet import Sheet
from tyke.documents.tables.values import Evidence, Reading, reader

CELLS_AT_ONCE = 50_000
MOST_COLUMNS = 900  # each may need a second, and SQLite allows 2,000
TYPES = {"number": "NUMERIC", "date": "TEXT", "text": "TEXT COLLATE NOCASE"}


class _Field(NamedTuple):
    """A column, and the SQL that gets it from the staged text."""

    column: Column
    raw: str
    value: str
    has_others: bool = False  # cells that are not of the column's kind


def quoted(name: str) -> str:
    # SQLite takes an unknown name in double quotes for a string, but not one in backticks.
    return "`" + name.replace("`", "``") + "`"


def load(
    db: sqlite3.Connection, name: str, sheet: Sheet, notes: list[str], check: Callable[[], None]
) -> Table | None:
    """None for a sheet with no columns. A row's `rowid` is its line. `check` raises to stop."""
    evidence = _stage(db, sheet, check)
    certain = {readings[0] for each in evidence if len(readings := each.readings()) == 1}
    taken: set[str] = set()
    fields: list[_Field] = []
    for index, (title, seen) in enumerate(zip(sheet.header, evidence, strict=True)):
        if title or seen.filled:
            column = Column(_unique(title or f"column {index + 1}", taken))
            raw = value = f"nullif(c{index}, '')"
            if reading := _choose(column, seen, certain, sheet):
                db.create_function(f"read{index}", 1, lru_cache(1024)(reader(reading)))
                plain = reading == "." and seen.plain == seen.filled
                value = f"({raw} + 0)" if plain else f"read{index}(c{index})"
            fields.append(
                _Field(column, raw, value, seen.fits[reading] < seen.filled if reading else False)
            )
    table = None
    if fields:
        if line := _totals(db, fields):
            db.execute("DELETE FROM staged WHERE line = ?", [line])
            notes.append(f"Line {line} holds the totals of the rows above, and is left out.")
        fields += [extra for each in fields if (extra := _as_written(db, each, taken))]
        names = [quoted(each.column.name) for each in fields]
        typed = [_declaration(each.column) for each in fields]
        db.execute(f"CREATE TABLE {quoted(name)} ({', '.join(typed)})")
        rows = db.execute(
            f"INSERT INTO {quoted(name)} (_rowid_, {', '.join(names)}) "
            f"SELECT line, {', '.join(each.value for each in fields)} FROM staged"
        ).rowcount
        table = Table(name, [each.column for each in fields], rows, notes)
        _note_sums(db, table)
    db.execute("DROP TABLE temp.staged")
    return table


def _declaration(column: Column) -> str:
    # NUMERIC would store 10.00 as an integer, and 10.00 / 4 would then be 2.
    return f"{quoted(column.name)} {'REAL' if column.has_fractions else TYPES[column.kind]}"


def _stage(db: sqlite3.Connection, sheet: Sheet, check: Callable[[], None]) -> list[Evidence]:
    """Stores the cells as text, since a column's last cell can decide how to read its first."""
    db.execute("CREATE TEMP TABLE staged (line INTEGER PRIMARY KEY)")
    evidence: list[Evidence] = []
    while True:
        check()
        rows = list(islice(sheet.rows, CELLS_AT_ONCE // max(len(sheet.header), 10)))
        if (size := len(sheet.header)) > MOST_COLUMNS:
            raise ValueError(f"it has {size:,} columns, and the limit is {MOST_COLUMNS}")
        for index in range(len(evidence), size):
            db.execute(f"ALTER TABLE staged ADD c{index} TEXT DEFAULT ''")
            evidence.append(Evidence())
        if not rows:
            return evidence
        padded = [(line, *_as_typed(cells), *[""] * (size - len(cells))) for line, cells in rows]
        db.executemany(f"INSERT INTO staged VALUES (?{', ?' * size})", padded)
        for seen, cells in zip(evidence, islice(zip(*padded, strict=True), 1, None), strict=True):
            seen.add(cells)


def _as_typed(cells: list[str]) -> list[str]:
    """Cells as a query would spell them: with plain spaces and digits, and accents joined."""
    if "".join(cells).isascii():
        return cells
    forms = (normalize("NFC" if any(map(str.isalpha, cell)) else "NFKC", cell) for cell in cells)
    return [cell.replace("\xa0", " ") for cell in forms]


def _choose(column: Column, seen: Evidence, certain: Set[Reading], sheet: Sheet) -> Reading | None:
    """Sets the column's kind. Where its cells leave a doubt, the other columns settle it."""
    if not (readings := seen.readings()):
        return None
    if len(readings) > 1 and seen.ambiguous and not (sheet.typed and "." in readings):
        readings = [each for each in readings if each in certain] or readings
    reading, doubt = readings[0], len(readings) > 1 and seen.ambiguous
    if reading in ("dmy", "mdy"):
        if doubt:
            column.notes.append(
                f"{column.name} is left as text: in {doubt}, the day or the month may come first."
            )
            return None
        column.kind = "date"
        return reading
    if doubt:
        reading = "," if sheet.decimal == "," else "."
    guessed = doubt and (sheet.decimal != "." or "," in doubt)
    if (cell := seen.ambiguous) and (guessed or (reading, sheet.decimal) == (",", ".")):
        column.notes.append(f"In {column.name}, {cell} is read as {reader(reading)(cell)}.")
    column.has_fractions = seen.has_fractions
    units = sorted(seen.units - {""})
    column.kind, column.unit = "number", units[0] if len(units) == 1 else ""
    if len(units) > 1:
        column.notes.append(f"{column.name} mixes {listed(units)}, and they are not converted.")
    return reading


def _unique(title: str, taken: set[str]) -> str:
    name = stem = re.sub(r"[\s\0]+", " ", title).strip()
    count = 1
    while name.casefold() in taken or name.casefold() == "_rowid_":
        count += 1
        name = f"{stem}_{count}"
    taken.add(name.casefold())
    return name


def _totals(db: sqlite3.Connection, fields: list[_Field]) -> int | None:
    """The last line with numbers, if it holds the sums of the others and would double every SUM."""
    if not (numbers := [each.value for each in fields if each.column.kind == "number"]):
        return None
    values, filled = ", ".join(each.value for each in fields), " NOTNULL OR ".join(numbers)
    query = f"SELECT line, {values} FROM staged WHERE {filled} NOTNULL ORDER BY 1 DESC LIMIT 1"
    if not (row := db.execute(query).fetchone()):
        return None
    line, *cells = row
    last = dict(zip((each.value for each in fields), cells, strict=True))
    counts = []
    for value in filter(last.get, numbers):
        query = f"SELECT total({value}), total({value} != 0) FROM staged WHERE line < ?"
        total, terms = db.execute(query, [line]).fetchone()
        if not _is_sum(last[value], total, terms):
            return None
        counts.append(terms)
    # In a short table, a row may be such a sum by chance: 1, 2, 3. A gap that no other row has
    # sets it apart.
    gaps = (f"SELECT 1 FROM staged WHERE line < ? AND {v} ISNULL" for v in last if last[v] is None)
    if counts and (min(counts) >= 4 or not all(db.execute(q, [line]).fetchone() for q in gaps)):
        return int(line)
    return None


def _note_sums(db: sqlite3.Connection, table: Table) -> None:
    """Points out a last row that `_totals` was not sure of, in each column that it sums."""
    for column in (column for column in table.columns if column.kind == "number"):
        value, rows = quoted(column.name), quoted(table.name)
        query = f"SELECT _rowid_, {value} FROM {rows} WHERE {value} NOTNULL ORDER BY 1 DESC LIMIT 1"
        line, last = db.execute(query).fetchone() or (0, 0)
        query = f"SELECT total({value}), total({value} != 0) FROM {rows} WHERE _rowid_ < ?"
        if last and _is_sum(last, *db.execute(query, [line]).fetchone()):
            column.notes.append(
                f"On line {line}, {column.name} equals the sum of the rows above. "
                "That row is counted: if it holds totals, leave it out with WHERE."
            )


def _is_sum(claimed: float, total: float, terms: float) -> bool:
    return terms >= 2 and math.isclose(total, claimed, abs_tol=0.005)


def _as_written(db: sqlite3.Connection, typed: _Field, taken: set[str]) -> _Field | None:
    """A second column for the text of one in which some cells are not numbers or dates."""
    if not typed.has_others:
        return None
    others = f"FROM staged WHERE {typed.raw} IS NOT NULL AND {typed.value} IS NULL"
    count, line, text = db.execute(f"SELECT count(*), min(line), {typed.raw} {others}").fetchone()
    if not count:
        return None
    column = typed.column
    written = Column(_unique(f"{column.name}_as_written", taken))
    rows = "1 row" if count == 1 else f"{count:,} rows"
    sample = f' ("{text}")' if len(text) <= 40 else ""
    column.notes.append(
        f"{column.name} is NULL in {rows} with no {column.kind}, "
        f"first on line {line}{sample}. {written.name} has the cells as text."
    )
    return _Field(written, typed.raw, typed.raw)
