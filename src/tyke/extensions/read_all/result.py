"""Carries out a call of `read_all`, and words its result."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tyke.core.errors import ToolError
from tyke.core.schema import short_schema
from tyke.extensions.read_all.points import KINDS, Point, bulleted, condensed, gather
from tyke.extensions.read_all.portions import Portion, cut, portions, size_of
from tyke.extensions.read_all.reader import PartReader
from tyke.extensions.read_all.rows import tabulate
from tyke.extensions.read_all.sources import Sources, collect
from tyke.extensions.read_all.versions import differences
from tyke.safety.plan import ToolOutput
from tyke.tools.base import ToolContext
from tyke.tools.reading import Reading, keep_table

COMPARE = {"compare": "say what differs or has changed between two texts"}
TABLE_PORTIONS = 3  # a larger table is for SQL


def read_files(context: ToolContext, top: Path | str, question: str, columns: str) -> ToolOutput:
    kinds = _kinds(columns) if columns.strip() else {}
    if not question.strip() and not kinds:
        raise ToolError("Give a question, or columns.")
    reader = PartReader(context)
    sources = collect(context, top, reader.most_bytes, TABLE_PORTIONS * reader.size)
    parts = [
        p for name, blocks in sources.files.items() for p in portions(name, blocks, reader.size)
    ]
    if kinds:
        reader.announce(sources.what, len(parts), sources.size)
        return _as_table(context, reader, sources, parts, question, kinds)
    kind = reader.choose(question, KINDS | COMPARE if len(sources.files) == 2 else KINDS)
    if kind == "compare" and (changes := differences(sources.files)) is not None:
        changes = changes or [Point("", "The two files have the same words.")]
        return _as_list(context, changes, _source(sources, parts), named=False)
    reader.announce(sources.what, len(parts), sources.size)
    summary = kind in ("summary", "compare")
    found = gather(reader, sources.what, parts, question, summary)
    sources.unread |= found.unread
    points, source = found.points, _source(sources, parts)
    room = _room(context, source)
    named = len(sources.files) > 1 or not isinstance(top, Path) or top.is_dir()
    if kind == "summary" and size_of(bulleted(points, named)) > room:
        source = _source(sources, parts, f", condensed from {len(points):,} points")
        points = condensed(reader, points, question, room)
    return _as_list(context, points, source, named)


def _kinds(columns: str) -> dict[str, str]:
    """The JSON type of each column. The file's name is filled in without the model."""
    columns = re.sub(r'[][{}"]', "", columns)  # models also give them as a JSON list
    properties = short_schema(columns)["properties"]
    kinds = {name: each["type"] for name, each in properties.items() if name.lower() != "file"}
    if not kinds:
        raise ToolError("Name the columns to fill in, as in: vendor, date, total float")
    return kinds


def _as_list(context: ToolContext, points: Sequence[Point], source: str, named: bool) -> ToolOutput:
    text = bulleted(points, named)
    if size_of(text) <= _room(context, source):
        return _output(context, Reading(text, source))
    columns, rows = ("file", "point", "place"), [list(point) for point in points]
    reading = Reading(text, source, keep_table(context, columns, rows), columns, rows)
    return _output(context, reading)


def _as_table(
    context: ToolContext,
    reader: PartReader,
    sources: Sources,
    parts: Sequence[Portion],
    question: str,
    kinds: dict[str, str],
) -> ToolOutput:
    table = tabulate(reader, sources, parts, question, kinds)
    columns, source = ("file", *kinds), " ".join([f"{_source(sources, parts)}.", *table.notes])
    lines = [_table_line(row) for row in (columns, ["---"] * len(columns), *table.rows)]
    found = any(cell is not None for row in table.rows for cell in row[1:])
    name = keep_table(context, columns, table.rows)
    text = "\n".join(lines) if found else ""
    return _output(context, Reading(text, source.removesuffix("."), name, columns, table.rows))


def _table_line(cells: Sequence[Any]) -> str:
    texts = ("" if cell is None else str(cell).replace("|", "\\|") for cell in cells)
    return f"| {' | '.join(texts)} |"


def _source(sources: Sources, parts: Sequence[Portion], remark: str = "") -> str:
    """What was read. It says "all" only if nothing was left out."""
    names = list(sources.files)
    if len(names) > 1:
        read = f"{len(names):,} files in {sources.what}"
    elif len(parts) > 1:
        read = f"{len(parts):,} parts of {names[0]}"
    else:
        read = names[0]
    if sources.unread:
        return f"{read}{remark}. {sources.not_read()}".removesuffix(".")
    return f"all {read}{remark}" if len(parts) > 1 else f"all of {read}{remark}"


def _room(context: ToolContext, source: str) -> int:
    """The bytes of a result that are left for the answer."""
    return max(context.room - size_of(source) - 400, context.room // 4)


def _output(context: ToolContext, reading: Reading) -> ToolOutput:
    start = next(cut(reading.text, _room(context, reading.source)), "")
    lines = [start.rstrip() or "Nothing was found."]
    if start != reading.text:
        lines.append("[That is only the start. The table has all of it.]")
    lines.append(f"\nSource: {reading.source}.")
    if reading.table:
        lines.append(
            f"Kept as a table of {len(reading.rows):,} rows ({', '.join(reading.columns)}). "
            f'To add up, filter or save it, call query_table with path "{reading.table}".'
        )
    return ToolOutput("\n".join(lines), empty=not reading.text, data=reading)
