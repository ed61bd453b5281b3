"""Plans the saving of a query's whole result, as rows or as a chart."""

import os
from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from tyke.core.atomic import atomic_writer
from tyke.core.errors import ToolError
from tyke.core.messages import Image
from tyke.core.parts import require
from tyke.documents import worker
from tyke.documents.tables import SqlValue
from tyke.documents.tables.query import QueryResult, value_text
from tyke.documents.write import ending
from tyke.documents.write.chart import draw
from tyke.documents.write.delimited import DIALECTS, write_delimited
from tyke.documents.write.series import MOST_POINTS, chart_of
from tyke.documents.write.workbook import OutputSheet, write_workbook
from tyke.safety.plan import Plan, ToolOutput
from tyke.tools import gate, seen
from tyke.tools.base import ToolContext
from tyke.tools.builtin.rewrite import counted
from tyke.tools.locate import locate, require_file, require_parent

CHARTS = (".png", ".svg")
LIBRARIES = {".xlsx": "xlsxwriter"} | dict.fromkeys(CHARTS, "matplotlib")
PREVIEWED = 8  # rows

# Runs the query, and gives its result with the notes on how its files were read.
RunQuery = Callable[[], AbstractContextManager[tuple[QueryResult, list[str]]]]


class _Written(NamedTuple):
    what: str
    notes: Sequence[str] = ()
    pictures: tuple[Image, ...] = ()


def plan_saving(
    context: ToolContext, query: RunQuery, sql: str, sources: tuple[Path, ...], save_as: str
) -> Plan:
    if "write_file" not in context.tools():  # such an agent is meant only to read
        raise ToolError("save_as needs the tool write_file, which this agent was not given.")
    target = locate(context.workspace, save_as, new=True)
    name, before = context.workspace.show(target), _stamp(target)
    _check_target(context, target, sources)
    preview = sql
    # Other sources are opened only once the policy has let them be.
    if all(gate.may_read(context, source) for source in sources):
        with query() as (result, notes):
            if not result.matched:
                nothing = _nothing_saved(name, notes)
                return Plan("read", lambda: nothing, f"Query for {name}", sql, reads=sources)
            preview += "\n\n" + _preview(result, ending(target))

    def run() -> ToolOutput:
        with query() as (result, notes):
            if not result.matched:
                return _nothing_saved(name, notes)
            with atomic_writer(target) as file:
                written = _write(file, result, target, context.run.cancel.check)
                if _stamp(target) != before:
                    raise ToolError(f"{name} was changed by someone else meanwhile, and is kept.")
        seen.note(context, target, target)
        text = "\n".join([f"Saved {written.what} to {name}.", *written.notes, *notes])
        return ToolOutput(text, pictures=written.pictures)

    what = "a chart" if ending(target) in CHARTS else "the query's rows"
    title = f"Replace {name} with {what}" if before else f"Save {what} as {name}"
    return Plan("write", run, title, preview, reads=sources, writes=(target,), timeout=None)


def _check_target(context: ToolContext, target: Path, sources: Sequence[Path]) -> None:
    name, kind = context.workspace.show(target), ending(target)
    if kind not in (*DIALECTS, *LIBRARIES):
        raise ToolError("save_as must end in .csv, .tsv or .xlsx, or for a chart in .png or .svg.")
    if kind in LIBRARIES:
        require(LIBRARIES[kind])
    if not os.path.lexists(target):
        require_parent(context.workspace, target)
        return
    require_file(context.workspace, target)
    if any(source.exists() and target.samefile(source) for source in sources):
        raise ToolError(f"The query reads {name}, so it cannot replace it. Give another name.")
    if not os.access(target, os.W_OK):
        raise ToolError(f"{name} is read-only.")
    if seen.is_stale(context, target, target):
        raise ToolError(f"{name} has changed since you last saw it. Give another name.")


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_mtime_ns, path.stat().st_size) if path.exists() else None


def _nothing_saved(name: str, notes: list[str]) -> ToolOutput:
    return ToolOutput("\n".join([f"No rows match, so {name} was not saved.", *notes]), empty=True)


def _preview(result: QueryResult, kind: str) -> str:
    rows = list(islice(result.rows, MOST_POINTS + 1))
    if kind in CHARTS:
        chart_of(result.columns, rows)  # nobody is asked about a chart that cannot be drawn
    shown = ([value_text(cell)[:40] for cell in row] for row in rows[:PREVIEWED])
    count = f"Over {MOST_POINTS:,} rows" if len(rows) > MOST_POINTS else counted(len(rows), "row")
    return "\n".join([*map(" | ".join, [result.columns, *shown]), f"({count} in all)"])


def _write(
    file: BinaryIO, result: QueryResult, target: Path, check: Callable[[], None]
) -> _Written:
    kind, count = ending(target), 0

    def rows() -> Iterator[list[str | float | None]]:
        nonlocal count
        for row in result.rows:
            if (count := count + 1) % 1000 == 0:
                check()
            yield [cell.hex() if isinstance(cell, bytes) else cell for cell in row]

    if kind in CHARTS:
        return _draw(file, result.columns, list(islice(result.rows, MOST_POINTS + 1)), target)
    if kind in DIALECTS:
        write_delimited(file, chain([result.columns], rows()), kind)
    else:
        write_workbook(file, [OutputSheet(result.columns, rows(), target.stem)])
    return _Written(counted(count, "row"))


def _draw(
    file: BinaryIO, names: list[str], rows: list[tuple[SqlValue, ...]], target: Path
) -> _Written:
    chart = chart_of(names, rows)
    drawing, notes = worker.call(target.name, draw, chart, ending(target)), list(chart.notes)
    file.write(drawing.file)
    if drawing.undrawn:
        notes.append(
            f"No installed font has {drawing.undrawn[:10]}, so boxes are drawn. Save it as .svg."
        )
    picture = Image("image/png", b64encode(drawing.png).decode())
    return _Written(f"a {chart.kind} chart of {counted(len(rows), 'row')}", notes, (picture,))
