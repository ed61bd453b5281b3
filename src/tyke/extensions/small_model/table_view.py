"""Shows a table to a small model as it has seen them in training: a definition and a few rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, product
from pathlib import PurePosixPath

from tyke.documents.tables import Column, Table, quoted
from tyke.documents.tables.database import Database
from tyke.extensions.small_model import mentions
from tyke.extensions.small_model.evidence import readable
from tyke.extensions.small_model.turn import GuidedTurn
from tyke.tools.builtin.query import opened
from tyke.tools.reading import kept_table

MOST_COLUMNS = 24
SEARCHED = 20_000  # rows, and values of a column, that are looked through for the task's words
FEW, SHORT = 12, 30  # values of a column that are all shown, and characters of a cell
TYPES = {"text": "TEXT", "number": "REAL", "date": "DATE"}


@dataclass(frozen=True)
class ColumnView:
    name: str  # as the model is shown it
    column: Column
    values: list[str]  # each text in it, once
    is_category: bool  # they are few, and so are all shown


@dataclass(frozen=True)
class TableView:
    name: str  # as the model is shown it
    source: str  # its name in a query
    columns: list[ColumnView]
    text: str


def views_of(turn: GuidedTurn, files: Sequence[str]) -> list[TableView]:
    """The first is named t, and another after its file."""
    tables = [_view(turn, files[0], "t", is_main=True)]
    for file in files[1:]:
        name = _plain(PurePosixPath(file).stem)
        tables.append(_view(turn, file, name if name.isidentifier() else "u", is_main=False))
    return tables


def described(tables: Sequence[TableView]) -> str:
    """With the join of two tables, which a model would leave out."""
    texts = [table.text for table in tables]
    if len(tables) == 2:
        one, other = tables
        pairs = product(one.columns, other.columns)
        a, b = max(
            pairs, key=lambda p: (len({*p[0].values} & {*p[1].values}), p[0].name == p[1].name)
        )
        if a.name == b.name or {*a.values} & {*b.values}:
            join = f"FROM t JOIN {other.name} ON t.{a.name} = {other.name}.{b.name}"
            texts.append(f"For columns of both tables, use: {join}")
    return "\n\n".join(texts)


def _view(turn: GuidedTurn, file: str, name: str, *, is_main: bool) -> TableView:
    """Of the file's table that has most of the task's words. A joined file gives its first."""
    words, redact = mentions.telling(turn.focus.question), turn.context.run.redact

    def fit(view: ColumnView) -> int:
        return len(words & mentions.stems(" ".join([view.name, *view.values[:200]])))

    def overall(option: tuple[Table, list[ColumnView]]) -> tuple[int, int]:
        named = len(words & mentions.stems(option[0].name))
        return named + sum(map(fit, option[1])), option[0].rows

    if not kept_table(turn.context, file):
        readable(turn, file)
    with opened(turn.context, file) as database:
        tables = database.tables if is_main else database.tables[:1]
        table, views = max(((each, _columns(database, each)) for each in tables), key=overall)
        kept = sorted(views, key=fit, reverse=True)[:MOST_COLUMNS]
        views = [view for view in views if view in kept]
        rows = list(islice(database.rows(table, [view.column for view in views]), SEARCHED))
    shown = _samples(rows, words)
    types = ", ".join(f"{view.name} {TYPES[view.column.kind]}" for view in views)
    lines = [f"CREATE TABLE {name}({types});", f"/* {len(shown)} of {table.rows} rows"]
    lines += ["|".join(redact(cell_text(cell))[:SHORT] for cell in rows[at]) for at in shown]
    for view in views:
        if view.is_category:
            lines.append(redact(f"{view.name} is one of: {'|'.join(view.values)}"))
    source = quoted(table.name) if len(tables) > 1 else "t" if is_main else quoted(file)
    return TableView(name, source, views, "\n".join([*lines, "*/"]))


def _samples(rows: Sequence[Sequence[object]], words: set[str]) -> list[int]:
    """Three rows' indexes: the first, and those that have the task's rarest words."""
    held = [words & mentions.stems(" ".join(map(str, row))) for row in rows]
    spread = Counter(stem for stems in held for stem in stems)
    scores = {at: sum(1 / spread[stem] for stem in stems) for at, stems in enumerate(held) if stems}
    closest = sorted(scores, key=lambda at: -scores[at])[:2]
    wanted = dict.fromkeys([0, *closest, 1, len(rows) - 1])
    return sorted([at for at in wanted if 0 <= at < len(rows)][:3])


def cell_text(value: object) -> str:
    if isinstance(value, float):
        return f"{round(value, 4) if abs(value) >= 1 else value:.15g}"
    return "" if value is None else " ".join(str(value).split())


def _plain(name: str) -> str:
    plain = re.sub(r"\W+", "_", name.lower()).strip("_")
    return plain if plain.isidentifier() else quoted(name)


def _columns(database: Database, table: Table) -> list[ColumnView]:
    views = []
    for column in (each for each in table.columns if not each.helper):
        found = islice(database.distinct(table, column), SEARCHED) if column.kind == "text" else ()
        values = [str(value) for value in found]
        is_few = 1 < len(values) <= min(FEW, table.rows / 15) and len("".join(values)) < 10 * FEW
        views.append(ColumnView(_plain(column.name), column, values, is_few))
    return views
