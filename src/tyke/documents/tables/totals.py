"""Tells the rows of totals from the others, by how they add up and how they are set."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from tyke.documents.tables.columns import StagedColumn
from tyke.documents.tables.sums import COST, SumCell, sum_cells
from tyke.documents.tables.words import month_number, names_a_total

RowVerdict = Literal["total", "unsure", "data"]

MOST_CELLS = 3_000_000  # that are added up. A longer table has only its first columns tried
SHORT = 50_000  # the rows of a table that may have its totals above their terms
SURE, CERTAIN = 8, 24  # in bits of evidence, for a row at the end and for one in the middle


@dataclass
class _Support:
    """What the columns that add up say for one row."""

    bits: float = 0
    columns: int = 0
    sums: int = 0  # of several cells, in it and in the totals that fit with it
    terms: int = 0
    is_exact: bool = False
    is_closed: bool = False  # the totals go on to the table's end


def mark_totals(
    db: sqlite3.Connection, columns: Sequence[StagedColumn], rows: int, check: Callable[[], None]
) -> None:
    """Sets the `role` of rows in the table `typed` to "total", or to "unsure"."""
    numbers = [each.typed for each in columns if each.column.kind == "number"]
    counters = [value for value in numbers if _counts_rows(db, value)]
    numbers = [value for value in numbers if value not in counters]
    numbers = numbers[: max(3, MOST_CELLS // max(rows, 1))]
    if not numbers or not (numbers := _independent(db, numbers)):
        return
    named = _named(db, columns, rows)
    signs = [named, "bold", *(f"{each.typed} ISNULL" for each in columns)]
    shares = db.execute(
        f"SELECT {', '.join(f'avg({sign})' for sign in signs)} FROM typed"
    ).fetchone()
    most = 0.5 if rows < 200 else 0.2
    signs = [sign for sign, share in zip(signs, shares, strict=True) if 0 < (share or 0) <= most]
    if not signs:
        numbers = [value for value in numbers if not _doubles(db, value)]
    for order in ("ASC", "DESC") if rows <= SHORT else ("ASC",):
        support: defaultdict[int, _Support] = defaultdict(_Support)
        for value in numbers:
            check()
            _add(support, _sum_cells(db, value, _any(signs), order))
        if support:
            verdicts = _verdicts(db, support, columns, numbers, counters, signs, named)
            if order == "DESC" and "total" not in verdicts.values():
                # A total on top is rare, so only a first row that sums several is worth a doubt.
                verdicts = {n: v for n, v in verdicts.items() if n == 1 and support[n].terms > 2}
            marks = [(verdict, n) for n, verdict in verdicts.items() if verdict != "data"]
            db.executemany("UPDATE typed SET role = ? WHERE n = ?", marks)
        if db.execute("SELECT 1 FROM typed WHERE role IN ('total', 'unsure')").fetchone():
            break
    for each in columns:
        if each.column.kind == "text":
            _mark_namesakes(db, each.text)


def _mark_namesakes(db: sqlite3.Connection, label: str) -> None:
    """A label that mostly stands by totals marks one that is zero or out of date too."""
    query = f"SELECT {label} FROM typed WHERE role = 'total' GROUP BY 1 HAVING count({label}) > 1"
    if db.execute(query).fetchone():
        mostly = f"SELECT {label} FROM typed WHERE {label} IN ({query}) GROUP BY 1"
        mostly += " HAVING avg(role = 'total') > 0.5"
        db.execute(f"UPDATE typed SET role = 'total' WHERE {label} IN ({mostly})")


def _any(conditions: Sequence[str]) -> str:
    return f"1 IN ({', '.join(conditions)})"  # a long chain of OR is too deep for SQLite


def _counts_rows(db: sqlite3.Connection, value: str) -> bool:
    """Whether a column goes up by one in each row, as row numbers and years do."""
    query = f"SELECT count({value}) > 2 AND min({value} - n) = max({value} - n) FROM typed"
    return bool(db.execute(query).fetchone()[0])


def _doubles(db: sqlite3.Connection, value: str) -> bool:
    """Whether a column has several powers of two and nothing else. Those add up by nature."""
    powers = f"min({value} = round({value}) AND {value} & ({value} - 1) = 0)"
    query = f"SELECT {powers} AND count(DISTINCT {value}) > 3 FROM typed"
    return bool(db.execute(query).fetchone()[0])


def _independent(db: sqlite3.Connection, numbers: Sequence[str]) -> list[str]:
    """A column in proportion to another, as a tax is, adds up by the very same chance.

    Such columns balance at the same row.
    """
    balances = ", ".join(f"total(abs({v} * 1.0) * n) / total(abs({v} * 1.0))" for v in numbers)
    kept: dict[str, float] = {}
    found = db.execute(f"SELECT {balances} FROM typed").fetchone()
    for value, balance in zip(numbers, found, strict=True):
        if balance and all(abs(balance - other) > 0.001 for other in kept.values()):
            kept[value] = balance
    return list(kept)


def _named(db: sqlite3.Connection, columns: Sequence[StagedColumn], rows: int) -> str:
    """SQL for whether a row's label calls it a total. Of a long table, the end is read."""
    labels = [f"c{each.index}" for each in columns if each.column.kind == "text"][:5]
    query = f"SELECT {', '.join(['n', *labels])} FROM typed WHERE n > {rows - SHORT}"
    named = [str(n) for n, *cells in db.execute(query) if any(map(names_a_total, cells))]
    return f"n IN ({', '.join(named)})"


def _sum_cells(db: sqlite3.Connection, value: str, apart: str, order: str) -> list[SumCell]:
    rows = f"FROM typed WHERE abs({value}) < 1e18 AND role = '' ORDER BY n"
    end = db.execute(f"SELECT n {rows} {'DESC' if order == 'ASC' else 'ASC'} LIMIT 1").fetchone()
    opens = "gap OR n - 1 IN (SELECT n FROM typed WHERE role != '')" if order == "ASC" else "0"
    cells = db.execute(f"SELECT n, {value}, {apart}, {opens} {rows} {order}")
    return sum_cells(cells, end[0]) if end else []


def _add(support: defaultdict[int, _Support], cells: list[SumCell]) -> None:
    """Totals that fit together are one coincidence, so each has the evidence of all."""
    sums = sum(cell.terms > 1 for cell in cells)
    bits = sum(cell.bits for cell in cells)
    if cells and cells[0].is_last:
        bits += COST * max(sums - 1, 0)
    else:  # the search was free to stop wherever it did best
        bits -= COST * (len(cells) - 1)
    for cell in cells:
        row = support[cell.row]
        row.bits, row.columns, row.sums = row.bits + bits, row.columns + 1, row.sums + sums
        row.terms = max(row.terms, cell.terms)
        row.is_exact |= cell.is_exact
        row.is_closed |= cells[0].is_last


def _verdicts(
    db: sqlite3.Connection,
    support: dict[int, _Support],
    columns: Sequence[StagedColumn],
    numbers: Sequence[str],
    counters: Sequence[str],
    signs: Sequence[str],
    named: str,
) -> dict[int, RowVerdict]:
    db.execute("CREATE TEMP TABLE candidates (n INTEGER PRIMARY KEY)")
    db.executemany("INSERT INTO candidates VALUES (?)", zip(support))
    db.create_function("shape", 1, _shape)
    others = "FROM typed WHERE role = '' AND n NOT IN candidates"
    # A gap or bold type sets a row apart only if the other rows have none.
    signs = [
        s for s in signs if (db.execute(f"SELECT avg({s}) {others}").fetchone()[0] or 0) < 0.05
    ]
    keys = [*counters, *(each.typed for each in columns if each.column.kind == "date")]
    labels = [each.text for each in columns if each.column.kind == "text"][:5]
    familiar = [
        f"shape({text}) IN (SELECT shape({text}) {others} LIMIT {SHORT})" for text in labels
    ]
    one_series = "count(DISTINCT shape({0})) = 1 AND count(DISTINCT {0}) > 1"
    unlike = [
        f"(NOT {known} AND (SELECT {one_series.format(text)} FROM (SELECT * {others} LIMIT 100)))"
        for text, known in zip(labels, familiar, strict=True)
    ]
    facts = (
        _any(signs),
        _any([named, *unlike]),
        _any([f"{key} NOTNULL" for key in keys]),
        " AND ".join(familiar) or "0",
        " + ".join(f"ifnull({value} != 0, 0)" for value in numbers[:200]),
    )
    query = f"SELECT n, gap, {', '.join(facts)} FROM typed WHERE n IN candidates ORDER BY n"
    verdicts: dict[int, RowVerdict] = {}
    for n, gap, apart, is_unlike, has_key, is_familiar, figures in db.execute(query).fetchall():
        row = support[n]
        row.bits -= 2 * max(figures - row.columns, 0)
        if gap:
            row.bits += 3
        verdicts[n] = _verdict(row, apart, has_key, is_familiar)
        if verdicts[n] == "total" and row.sums == 1 and not (apart or gap or is_unlike):
            verdicts[n] = "unsure"  # one sum, however unlikely, may be chance
        if verdicts[n] == "unsure" and apart and verdicts.get(n - 1) == "total":
            verdicts[n] = "total"  # an average under the sum
    db.execute("DROP TABLE temp.candidates")
    return verdicts


def _verdict(row: _Support, apart: bool, has_key: bool, is_familiar: bool) -> RowVerdict:
    """`has_key`: it has a date or a row number. `is_familiar`: other rows have its labels."""
    bits = row.bits
    if apart:
        if not row.is_exact or not row.sums:
            return "unsure" if row.is_closed and not has_key and bits >= 0 else "data"
        bits += SURE if row.is_closed and not has_key else SURE / 2
        if bits >= SURE or (row.is_closed and not has_key and row.terms > 2):
            return "total"
        return "unsure" if row.is_closed or not has_key else "data"
    if not row.is_exact or not row.sums:
        return "data"
    if has_key or is_familiar:
        if row.sums == 1:
            return "data"
        bits -= SURE
    if not row.is_closed:
        if bits >= CERTAIN and row.sums > 1:
            return "total"
        return "unsure" if bits > CERTAIN / 2 else "data"
    if bits >= SURE and (row.terms > 2 or row.sums > 1):
        return "total"
    return "unsure" if bits > 0 else "data"


def _shape(label: str | None) -> str:
    """The same for labels of one series: `item 1` and `item 2`, `a` and `b`, `Jan` and `Feb`."""
    label = (label or "").casefold()
    if month_number(label):
        return "jan"
    return re.sub(r"\d+", "0", re.sub(r"\b[a-z]\b", "a", label))
