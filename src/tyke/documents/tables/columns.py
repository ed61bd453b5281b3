"""Decides each column's kind, and the SQL that gets its values from the staged text."""

import re
import sqlite3
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import count

from tyke.documents.tables import Column, SqlValue
from tyke.documents.tables.profile import ColumnProfile, Spelling
from tyke.documents.tables.sheet import Sheet
from tyke.documents.tables.staging import Staged
from tyke.documents.tables.values import read_date, read_number

Reader = Callable[[str], SqlValue]
ORDERS = {"dmy": "day first", "mdy": "month first"}
MARKS = {".": "decimal point", ",": "decimal comma"}
_functions = count()


@dataclass
class StagedColumn:
    column: Column
    index: int  # its text is staged as c0, and its value as v0
    seen: ColumnProfile
    value: str = ""  # the SQL for a number or a date
    problem: str = ""  # why it can be read in several ways
    readings: dict[str, str] = field(default_factory=dict)  # by name, the SQL for each of those

    @property
    def text(self) -> str:
        return f"nullif(c{self.index}, '')"

    @property
    def typed(self) -> str:
        return f"v{self.index}" if self.value else self.text


def typed_columns(
    db: sqlite3.Connection, sheet: Sheet, staged: Staged, taken: set[str]
) -> Iterator[StagedColumn]:
    """A column with no name and no cells is passed over."""
    certain = {
        found[0]
        for each in staged.profiles
        if len(found := each.spellings()) == 1 and each.plain < each.filled
    }
    certain |= {"." for each in staged.profiles if each.plain == each.filled and each.has_fractions}
    margin = next((at for at, each in enumerate(staged.profiles) if each.filled), 0)
    for index, (title, seen) in enumerate(zip(sheet.header, staged.profiles, strict=True)):
        if not title and not seen.filled:
            continue
        number = index + 1 if sheet.line else index + 1 - margin
        each = StagedColumn(Column(unique(title or f"column {number}", taken)), index, seen)
        if spellings := seen.spellings():
            if spellings[0] in MARKS:
                readers = _number_readers(each, _narrowed(spellings, certain, sheet), sheet)
                each.column.unit = each.column.unit or staged.units.get(index, "")
            else:
                readers = _date_readers(each, _narrowed(spellings, certain, sheet))
            each.readings = {
                name: f"{register(db, read)}(c{index})" for name, read in readers.items()
            }
            each.value, each.column.read = (
                next(iter(each.readings.values())),
                next(iter(readers.values())),
            )
            if seen.plain == seen.filled and MARKS["."] in readers:
                each.value = f"({each.text} + 0)"
            if index in staged.percentages:
                each.column.notes.append(f"In {each.column.name}, 0.12 is shown as 12%.")
        yield each


def register(db: sqlite3.Connection, function: Reader) -> str:
    """The name by which SQL can call `function`."""
    name = f"read{next(_functions)}"
    db.create_function(name, 1, lru_cache(4096)(function))
    return name


def unique(title: str, taken: set[str]) -> str:
    name = stem = re.sub(r"[\s\0]+", " ", title).strip()
    number = 1
    while name.casefold() in taken or name.casefold() in ("rowid", "_rowid_"):
        number += 1
        name = f"{stem}_{number}"
    taken.add(name.casefold())
    return name


def _narrowed(spellings: list[Spelling], certain: Set[Spelling], sheet: Sheet) -> list[Spelling]:
    """Where a column's own cells leave a doubt, the other columns may settle it."""
    if sheet.typed and "." in spellings:
        return ["."]
    return [each for each in spellings if each in certain] or spellings


def _number_readers(each: StagedColumn, marks: list[Spelling], sheet: Sheet) -> dict[str, Reader]:
    column, cell = each.column, each.seen.ambiguous
    column.kind, marks = "number", [mark for mark in marks if mark in MARKS] or ["."]
    if not each.seen.differing_units():
        column.unit = max(each.seen.units, default="")
    # 1,234 is a thousand and more, unless the file is saved where the comma is the decimal mark.
    if len(marks) > 1 and (not cell or sheet.decimal == "." or ("," in cell and not sheet.decimal)):
        marks = ["."]
    if len(marks) > 1:
        point, comma = (read_number(cell, mark) for mark in marks)
        each.problem = f"In {column.name}, {cell} may be {point} or {comma}."
    elif cell and marks == [","] and sheet.decimal != ",":
        column.notes.append(f"In {column.name}, {cell} is read as {read_number(cell, ',')}.")
    return {MARKS[mark]: partial(read_number, mark=mark) for mark in marks}


def _date_readers(each: StagedColumn, spellings: list[Spelling]) -> dict[str, Reader]:
    column, seen = each.column, each.seen
    column.kind, years = "date", seen.last_years()
    orders = [order for order in ("dmy", "mdy") if order in spellings]
    if not seen.ambiguous:
        orders = orders[:1]
    problems = []
    if len(orders) > 1:
        problems.append(f"in {seen.ambiguous} the day or the month may come first")
    if len(years) > 1:
        problems.append(f"the year {max(seen.short_years)} may be in the past or the future")
    if problems:
        each.problem = f"In {column.name}, {', and '.join(problems)}."
    readers: dict[str, Reader] = {}
    for order in orders:
        for year, when in zip(years, ("past", "future"), strict=False):
            words = [ORDERS[order]] if len(orders) > 1 else []
            if len(years) > 1:
                words.append(when)
            readers[", ".join(words)] = partial(read_date, order=order, last_year=year)
    return readers
