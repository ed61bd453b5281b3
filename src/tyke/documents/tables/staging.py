"""Stores a table's cells as text, since a column's last cell can decide how to read its first."""

import re
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain, islice
from unicodedata import normalize

from tyke.documents.tables.profile import ColumnProfile
from tyke.documents.tables.rows import SAMPLE, kind_of, units_in
from tyke.documents.tables.sheet import Sheet
from tyke.documents.tables.values import is_value
from tyke.documents.workbook.formats import number_format
from tyke.documents.workbook.grid import Row, column_letters

CELLS_AT_ONCE = 50_000
MOST_COLUMNS = 900  # each is staged as text and as a value, and SQLite allows 2,000
# `role` is "total" by formula, "lone" for one cell of words, or empty. `copied` lists columns.
FACTS = "line, gap, bold, hidden, role, copied"
SUMMARY = r"(?:SUM|SUBTOTAL|AGGREGATE|AVERAGE|MEDIAN|MIN|MAX|COUNTA?)\((?:\d+[,;])*([^()]*)\)"


@dataclass
class Staged:
    """The table `staged` has `n`, which counts its rows, the FACTS, and c0, c1 and so on."""

    profiles: list[ColumnProfile] = field(default_factory=list)
    rows: int = 0
    units: dict[int, str] = field(default_factory=dict)  # from a row of them under the header
    percentages: set[int] = field(default_factory=set)  # columns that show 0.12 as 12%
    merged: set[int] = field(default_factory=set)  # columns with a cell that covers several rows


def stage(db: sqlite3.Connection, sheet: Sheet, check: Callable[[], None]) -> Staged:
    db.execute(f"CREATE TEMP TABLE staged (n INTEGER PRIMARY KEY, {FACTS})")
    staged, head = Staged(), list(islice(sheet.rows, SAMPLE))
    if sheet.line and head and (units := units_in(head[0], head[1:])):
        staged.units, head = units, head[1:]
    source, profiles = chain(head, sheet.rows), staged.profiles
    while True:
        check()
        rows = list(islice(source, CELLS_AT_ONCE // max(len(sheet.header), 10)))
        if (size := len(sheet.header)) > MOST_COLUMNS:
            raise ValueError(f"it has {size:,} columns, and the limit is {MOST_COLUMNS}")
        for index in range(len(profiles), size):
            db.execute(f"ALTER TABLE staged ADD c{index} TEXT DEFAULT ''")
            profiles.append(ColumnProfile())
        if not rows:
            return staged
        records = [_record(row, size, sheet.by_hand and size > 1, staged) for row in rows]
        db.executemany(f"INSERT INTO staged VALUES (NULL{', ?' * (size + 6)})", records)
        for seen, cells in zip(profiles, islice(zip(*records, strict=True), 6, None), strict=True):
            seen.add(cells)
        staged.rows += len(rows)


def _record(row: Row, size: int, may_be_lone: bool, staged: Staged) -> tuple[object, ...]:
    cells, role, copied = row.cells, "", ""
    if row.formats:
        cells = _with_units(row, staged)
    if row.formulas and any(_sums_its_column(text, at) for at, text in row.formulas.items()):
        role = "total"
    elif may_be_lone and cells.count("") == len(cells) - 1 and kind_of(max(cells)) == "text":
        role = "lone"
        staged.profiles[cells.index(max(cells))].neutral += 1
    if row.copied:
        staged.merged.update(row.copied)
        copied = "".join(f"({column})" for column in row.copied)
    if not "".join(cells).isascii():
        cells = list(map(_as_typed, cells))
    bold = row.bold or (role == "lone" and bool(row.spans))
    padding = [""] * (size - len(cells))
    return row.number, row.gap, int(bold), int(row.hidden), role, copied, *cells, *padding


def _with_units(row: Row, staged: Staged) -> list[str]:
    """A workbook keeps a cell's currency in its format, where a CSV has it in the text."""
    cells = list(row.cells)
    for column, code in row.formats.items():
        if (unit := number_format(code).unit) and any(cells[column : column + 1]):
            if unit == "%":
                staged.percentages.add(column)
            elif is_value(text := f"{cells[column]} {unit}"):
                cells[column] = text
    return cells


def _sums_its_column(formula: str, column: int) -> bool:
    """Whether a formula does nothing but sum up several cells of the column that it is in."""
    cell = rf"{column_letters(column)}\d+"
    formula = re.sub(r"[$\s]|^\+", "", formula.upper())
    if rounded := re.fullmatch(r"ROUND\((.*)[,;]\d\)", formula):
        formula = rounded[1]
    if summary := re.fullmatch(SUMMARY, formula):
        several = rf"{cell}(?:[:,;+]{cell})+|\w*\[[^\[\]@#]+\]"  # or a table's whole column
        return bool(re.fullmatch(several, summary[1]))
    return bool(re.fullmatch(rf"{cell}(?:[-+]{cell})+", formula))


def _as_typed(cell: str) -> str:
    """A cell as a query would spell it: with plain spaces and digits, and accents joined."""
    keeps_form = any(map(str.isalpha, cell)) or re.search("[¹²³⁰-⁹¼-¾]", cell)
    return re.sub("[\xa0\u202f]", " ", normalize("NFC" if keeps_form else "NFKC", cell))
