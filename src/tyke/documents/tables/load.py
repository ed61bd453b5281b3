"""Copies a sheet into an SQLite table of its data rows, typed as SQL can use them."""

import sqlite3
from collections.abc import Callable, Sequence

from tyke.core.text import listed
from tyke.documents.tables import Ambiguity, Column, Interpretation, Table, quoted
from tyke.documents.tables.caveats import Caveats
from tyke.documents.tables.columns import StagedColumn, typed_columns, unique
from tyke.documents.tables.functions import BY_MOMENT, BY_SENSE, keep_zones, know_all_cases
from tyke.documents.tables.sheet import Sheet
from tyke.documents.tables.staging import stage
from tyke.documents.tables.totals import mark_totals

MOST_COLLATED = 200_000  # rows. Comparing in Python is too slow for more
LONGEST_TITLE = 300
LEFT_OUT = "role IN ('total', 'hidden')"


def load(
    db: sqlite3.Connection, name: str, sheet: Sheet, notes: list[str], check: Callable[[], None]
) -> Table | None:
    """None for a sheet with no columns. `check` raises to stop."""
    staged, taken = stage(db, sheet, check), set[str]()
    columns = list(typed_columns(db, sheet, staged, taken))
    values = "".join(f", {each.value} AS {each.typed}" for each in columns if each.value)
    db.execute(f"CREATE TEMP TABLE typed AS SELECT *{values} FROM staged")
    db.execute("CREATE UNIQUE INDEX temp.typed_rows ON typed (n)")
    db.execute("DROP TABLE temp.staged")
    table = Table(name, [each.column for each in columns], staged.rows, notes)
    if columns:
        if sheet.above:
            table.title = sheet.above[-1]
            notes.insert(0, f"Above the header: {'; '.join(sheet.above)[:LONGEST_TITLE]}")
        selected = {each.column.name: each.text if each.problem else each.typed for each in columns}
        if sheet.by_hand:
            mark_totals(db, columns, staged.rows, check)
            if section := _mark_headings(db, columns, notes):
                table.columns.append(Column(unique("section", taken), helper=True))
                selected[table.columns[-1].name] = section
            _mark_hidden(db, notes)
        caveats = Caveats(db, table, selected, taken)
        caveats.add(columns, staged.merged)
        if sheet.by_hand:
            caveats.doubt_blanks(columns[0])
        _doubt_rows(caveats, columns, sheet)
        _create(db, table, columns, selected)
    db.execute("DROP TABLE temp.typed")
    db.execute("DROP TABLE IF EXISTS temp.headings")
    return table if columns else None


def _mark_headings(
    db: sqlite3.Connection, columns: Sequence[StagedColumn], notes: list[str]
) -> str:
    """Marks the headings and footnotes among the rows. Gives SQL for a row's heading, if any."""
    if not any(each.value for each in columns):
        return ""
    first = columns[0]
    query = f"""
        SELECT n, gap OR bold OR {int(bool(first.value))}
               OR n - 1 IN (SELECT n FROM typed WHERE role = 'total')
        FROM typed WHERE role = 'lone' AND {first.text} NOTNULL ORDER BY n"""
    lone, marked = db.execute(query).fetchall(), set[int]()
    for n, is_apart in lone:
        if is_apart or n - 1 in marked:
            marked.add(n)
    end = db.execute("SELECT max(n) FROM typed WHERE role = ''").fetchone()[0] or 0
    has_headings = any(n < end for n in marked)
    if has_headings and lone[0][0] == 1:  # the first heading has no gap above it
        marked.add(1)
    db.executemany("UPDATE typed SET role = 'words' WHERE n = ?", zip(marked))
    if lines := _lines(db, columns, "role = 'words'"):
        notes.append(f"Left out, as headings or notes: {lines}.")
    if not has_headings:
        return ""
    db.execute("CREATE TEMP TABLE headings (row INTEGER PRIMARY KEY, words)")
    db.execute(f"INSERT INTO headings SELECT n, {first.text} FROM typed WHERE role = 'words'")
    return "(SELECT words FROM headings WHERE row < n ORDER BY row DESC LIMIT 1)"


def _mark_hidden(db: sqlite3.Connection, notes: list[str]) -> None:
    rows = "hidden AND role IN ('', 'lone', 'unsure')"
    if not (lines := _lines(db, [], rows)):
        return
    query = "SELECT count(*) > 1 FROM typed WHERE role = 'total' AND NOT hidden"
    if db.execute(query).fetchone()[0]:  # a group is folded away, and its subtotal shows
        notes.append(f"Hidden rows are counted, as they are in the subtotals: {lines}.")
    else:
        db.execute(f"UPDATE typed SET role = 'hidden' WHERE {rows}")
        notes.append(f"Hidden rows are left out: {lines}.")


def _lines(db: sqlite3.Connection, columns: Sequence[StagedColumn], where: str) -> str:
    """Some rows, each by its line and its first words."""
    texts = [each.text for each in columns if not each.value][:20] + [e.text for e in columns[:1]]
    query = f"SELECT line, coalesce({', '.join([*texts, 'NULL', 'NULL'])}) FROM typed WHERE {where}"
    rows = db.execute(query)
    return listed([f'line {n} ("{text[:60]}")' if text else f"line {n}" for n, text in rows], 4)


def _doubt_rows(caveats: Caveats, columns: Sequence[StagedColumn], sheet: Sheet) -> None:
    db, table = caveats.db, caveats.table
    if lines := _lines(db, columns, "role = 'total'"):
        table.notes.append(f"Left out, as totals of other rows: {lines}.")
    delete = f"DELETE FROM {quoted(table.stored)} WHERE rowid"
    if lines := _lines(db, columns, "role = 'unsure'"):
        rows = caveats.saved("NULL", "role = 'unsure'")
        readings = (
            Interpretation("all rows"),
            Interpretation("no totals", f"{delete} IN (SELECT row FROM {rows})"),
        )
        problem = f"This adds up like a total of other rows, but may be data: {lines}."
        table.ambiguities.append(Ambiguity(problem, readings))
    if sheet.may_have_header:
        readings = Interpretation("no header"), Interpretation("header", f"{delete} = 1")
        problem = f"This may be the header, or data: {_lines(db, columns, 'n = 1')}."
        table.ambiguities.append(Ambiguity(problem, readings))


def _create(
    db: sqlite3.Connection, table: Table, columns: Sequence[StagedColumn], selected: dict[str, str]
) -> None:
    types = {column.name: "TEXT COLLATE NOCASE" for column in table.columns}
    for each in columns:
        types[each.column.name] = _type(each, table.rows)
        if each.seen.zones:
            keep_zones(db)
        if not each.seen.is_ascii:
            know_all_cases(db)
    declared = ", ".join(f"{quoted(name)} {kind}" for name, kind in types.items())
    values = ", ".join(selected[name] for name in types)

    def create(name: str, where: str) -> int:
        db.execute(f"CREATE TABLE {quoted(name)} ({declared})")
        query = f"INSERT INTO {quoted(name)} SELECT {values} FROM typed WHERE {where} ORDER BY n"
        return db.execute(query).rowcount

    table.rows = create(table.stored, Caveats.KEPT)
    if db.execute(f"SELECT 1 FROM typed WHERE {LEFT_OUT}").fetchone():
        name = f"{table.stored}_left_out"
        table.left_out = Table(name, table.columns, create(name, LEFT_OUT), [])


def _type(each: StagedColumn, rows: int) -> str:
    if each.column.kind == "number":
        return "" if each.problem else "NUMERIC"  # NUMERIC would take the text 1.234 for a number
    if each.column.kind == "date":
        is_mixed = len(each.seen.zones) > 1 and rows <= MOST_COLLATED
        return f"TEXT COLLATE {BY_MOMENT}" if is_mixed else "TEXT"
    is_plain = each.seen.is_ascii and not any(each.seen.fits.values())
    return "TEXT COLLATE NOCASE" if is_plain or rows > MOST_COLLATED else f"TEXT COLLATE {BY_SENSE}"
