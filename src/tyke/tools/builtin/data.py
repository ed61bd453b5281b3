"""The tools that rank passages and query tables, and the wording of what they find.

What they need is imported when they run.
"""

import os
import stat
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tyke.core.errors import ToolError
from tyke.core.text import listed
from tyke.documents.read.containers import holder
from tyke.safety.plan import TIMEOUT, Plan, ToolOutput
from tyke.tools import gate
from tyke.tools.base import Existing, File, ToolContext
from tyke.tools.locate import locate
from tyke.tools.walk import HIDDEN, LINK, walk

if TYPE_CHECKING:
    from tyke.documents.search import Corpus, Found
    from tyke.documents.tables import Description
    from tyke.documents.tables.database import Database
    from tyke.documents.tables.query import QueryResult

LOADING_SECONDS = 120.0  # enough for several million rows
MOST_FILES = 200_000
MOST_ROWS = 200
WHOLE_DIVISION = "SQLite divides whole numbers with no fraction. To keep it, write 1.0 * a / b."


def search_files(context: ToolContext, query: str, path: Existing = ".") -> Plan:
    """Find the passages about a topic in a folder or a long document, best first."""
    top = locate(context.workspace, path)
    name = context.workspace.show(top)

    def run() -> ToolOutput:
        return found_output(search_in(context, top, query), "" if top.is_dir() else name)

    return Plan("read", run, f"Search {name}", query, reads=(top,), timeout=None)


def search_in(context: ToolContext, top: Path, query: str) -> "Found":
    # A small window gets fewer and shorter passages, and none is clipped.
    limit, chars = (8, 700) if context.room >= 16_000 else (3, min(400, context.room // 6))
    if context.capabilities.small:
        limit, chars = 3, 160
    options = {"check": context.run.cancel.check, "redact": context.run.redact}
    return find_passages(context, top, query, limit=limit, chars=chars, **options)


def find_passages(context: ToolContext, top: Path, query: str, **options: Any) -> "Found":
    """Searches what the gate lets through under the resolved `top`, as `best_passages` does."""
    from tyke.documents.search import Corpus, best_passages
    from tyke.documents.search.terms import match_expression

    workspace = context.workspace
    on_disk = holder(top) or top
    if not on_disk.exists():
        raise ToolError(f"{workspace.show(top)} does not exist. Leave out path to search all.")
    if not match_expression(query):
        raise ToolError("The query has no words. Use grep to find signs.")
    folder = top if top.is_dir() else top.parent
    prefix = "" if folder == workspace.root else workspace.show(folder).rstrip("/") + "/"
    hidden = "/." in "/" + workspace.show(top) and top != workspace.root
    corpus = Corpus(top, prefix, private=hidden)
    if top.is_dir():
        withheld = _survey(context, corpus)
        if any(guard.guards_reads() for guard in context.guards):
            withheld.update([gate.GUARDED])
    else:
        withheld = {}
        corpus.add(top.name, on_disk.stat())
    while True:
        found = best_passages(corpus, query, **options)
        names = dict.fromkeys(passage.path.removeprefix(prefix) for passage in found.passages)
        refused = [name for name in names if not gate.may_read(context, folder / name)]
        if not refused:
            return replace(found, unsearched={**withheld, **found.unsearched})
        corpus.refused.update(refused)


def _survey(context: ToolContext, corpus: "Corpus") -> dict[str, str]:
    """Fills `corpus`. Returns the files that rules keep out of it, with the reason."""
    workspace, withheld = context.workspace, {}
    prefix, folder = corpus.prefix, os.path.join(corpus.top, "")
    for shown in walk(workspace, corpus.top, on_skip=corpus.skipped.__setitem__):
        name = shown[len(prefix) :]
        if (start := f"{os.sep}{name}".find(f"{os.sep}.")) >= 0:
            corpus.skipped[prefix + name[:start] + name[start:].split(os.sep)[0]] = HIDDEN
            continue
        if len(corpus.stamps) == MOST_FILES:
            break
        try:
            status = os.lstat(folder + name)
        except OSError:  # it has just been deleted
            continue
        if stat.S_ISLNK(status.st_mode):  # it may lead outside the workspace
            corpus.skipped[shown] = LINK
        elif workspace.permissions and gate.check(context, Path(folder + name), hooks=False).reason:
            withheld[shown] = gate.RULED
        else:
            corpus.add(name, status)
    return withheld


def found_output(found: "Found", name: str) -> ToolOutput:
    """`name` is that of the one file that was searched, or empty for a folder."""
    notes = list(_not_searched(found.unsearched))
    if found.pending:
        notes.append(f"{found.pending:,} files are not indexed yet. Search again to go on.")
    if found.files == MOST_FILES:
        notes.append(f"Only the first {MOST_FILES:,} files were searched. Narrow it with path.")
    text = "\n\n".join(map(str, found.passages))
    if not text:
        files = "1 file" if found.files == 1 else f"{found.files:,} files"
        text = f"None of those words is in {name or files}. Try other words for the same thing."
        notes += _not_searched(found.skipped)  # most folders have some, which would be clutter
    text += "".join(f"\n({note})" for note in notes)
    return ToolOutput(text, empty=not found.passages, data=found)


def _not_searched(reasons: Mapping[str, str]) -> Iterator[str]:
    from tyke.documents.search.index import TOO_LONG

    groups = defaultdict(list)
    for name, why in reasons.items():
        groups[f"{why} Use grep or query_table." if why == TOO_LONG else why].append(name)
    for why, names in islice(groups.items(), 5):
        yield f"Not searched: {listed(names, 3)}{': each' if len(names) > 1 else ''} {why}"
    if rest := sum(map(len, list(groups.values())[5:])):
        yield f"{rest:,} more files could not be searched."


def query_table(context: ToolContext, path: File, sql: str = "") -> Plan:
    """Count, sum or filter a CSV, workbook, JSON Lines or log file with SQLite. The table is t. \
With no sql, list its columns."""
    from tyke.tools.reading import kept_table

    kept = kept_table(context, path)
    target = kept or locate(context.workspace, path)
    name = path if kept else context.workspace.show(target)

    def run() -> str | ToolOutput:
        from tyke.documents.read.containers.members import as_file
        from tyke.documents.tables.database import open_database

        check = _time_limit(context, LOADING_SECONDS)
        with as_file(target, name) as file, open_database(file, name, check) as database:
            if not sql.strip():
                return description_text(database.describe())
            return query_output(database, sql, _time_limit(context, TIMEOUT), context.room)

    # A signal cannot stop SQLite, so the call keeps its own time.
    return Plan("read", run, f"Query {name}", sql, reads=() if kept else (target,), timeout=None)


def _time_limit(context: ToolContext, seconds: float) -> Callable[[], None]:
    deadline = time.monotonic() + seconds

    def check() -> None:
        context.run.cancel.check()
        if time.monotonic() > deadline:
            raise ToolError(f"Timed out after {seconds:g} s. Try something smaller.")

    return check


def description_text(description: "Description") -> str:
    from tyke.documents.tables import MOST_DESCRIBED, spelled

    lines = []
    for table in description.tables:
        name = "t" if table is description.tables[0] else spelled(table.name)
        lines.append(f"Table {name} ({table.source}) has the columns:")
        for column in table.columns[:MOST_DESCRIBED]:
            kind = "date, as YYYY-MM-DD" if column.kind == "date" else column.kind
            unit = f", in {column.unit}" if column.unit else ""
            values = f": {_literals(column.values)}" if column.values else ""
            lines.append(f"- {spelled(column.name)} ({kind}{unit}){values}")
        if rest := [spelled(column.name) for column in table.columns[MOST_DESCRIBED:]]:
            lines.append(f"- {listed(rest, 200)}")
        lines += [*table.notes, *(note for column in table.columns for note in column.notes)]
    return "\n".join([*lines, *description.notes])


def query_output(
    database: "Database", sql: str, check: Callable[[], None], room: int
) -> ToolOutput:
    """The result in about `room` bytes, with its source."""
    from tyke.documents.tables.query import Query, QueryError, ReadOnlyError

    try:
        with Query(database, sql, check).run() as result:
            return _result_output(database, result, room)
    except ReadOnlyError as error:
        raise ToolError(f"{error} To change the file, use another tool.") from None
    except QueryError as error:
        raise ToolError(f"{error}\n{description_text(database.describe())}") from None


def _result_output(database: "Database", result: "QueryResult", room: int) -> ToolOutput:
    lines, rows, left = [" | ".join(result.columns)], [], room * 3 // 4
    for row in islice(result.rows, MOST_ROWS):
        rows.append(row)
        lines.append(" | ".join(map(_cell, row)))
        if (left := left - len(lines[-1].encode())) < 0:
            break
    if next(result.rows, None):
        lines.append(f"[Only the first {len(rows)} rows. Use COUNT, SUM, GROUP BY or OFFSET.]")
    cells = [cell for row in rows for cell in row]
    if not cells:
        lines = ["No rows match."]
    elif len(cells) == 1:
        lines = [" = ".join(lines)]
    lines += _footer(database, result, blank=not any(cells))
    if cells and result.whole_division and float not in map(type, cells):
        lines.append(WHOLE_DIVISION)
    return ToolOutput("\n".join(lines), empty=not cells)


def _footer(database: "Database", result: "QueryResult", blank: bool) -> Iterator[str]:
    """The source, what was assumed in reading it and, if nothing was found, what is there."""
    from tyke.documents.tables import spelled

    for table in result.tables:
        yield f"Source: {table.source}."
        yield from table.notes
        for column in table.columns:
            yield from column.notes
            if column in result.summed_text:
                yield (
                    f"{column.name} is text, so only the digits at the start of each cell "
                    "were added, and this result may be wrong. Clean it with replace()."
                )
            if column.unit:
                yield f"{column.name} is in {column.unit}."
            if blank and (values := database.few_values(table, column)):
                yield f"The values of {spelled(column.name)} are: {_literals(values)}."
    used = {table.name for table in result.tables}
    if used and (others := [spelled(t.name) for t in database.tables if t.name not in used]):
        yield f"Other sheets, each a table: {listed(others)}."


def _literals(values: tuple[str | float, ...]) -> str:
    """Values as they are written in SQL."""
    return ", ".join(
        "'" + v.replace("'", "''") + "'" if isinstance(v, str) else str(v).removesuffix(".0")
        for v in values
    )


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.12g}" if abs(value) < 1e9 else f"{value:.15g}"  # hides rounding in sums
    return "NULL" if value is None else str(value).replace("\n", "\\n")
