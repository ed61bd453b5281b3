"""The tools that rank passages and query tables. What they need is imported when they run."""

import time
from collections.abc import Callable

from tyke.core.errors import ToolError
from tyke.safety.plan import TIMEOUT, Plan, ToolOutput
from tyke.tools.base import Existing, File, ToolContext
from tyke.tools.locate import locate

LOADING_SECONDS = 120.0  # enough for several million rows


def search_files(context: ToolContext, query: str, path: Existing = ".") -> Plan:
    """Find the passages about a topic in a folder or a long document, best first."""
    top = locate(context.workspace, path)
    name = context.workspace.show(top)

    def run() -> ToolOutput:
        from tyke.documents.search import best_passages

        # A small window gets fewer and shorter passages, and none is clipped.
        limit, chars = (8, 700) if context.room >= 16_000 else (3, min(400, context.room // 6))
        if context.capabilities.small:
            limit, chars = 3, 160
        check = context.run.cancel.check
        found = best_passages(context.workspace, top, query, limit=limit, chars=chars, check=check)
        where = f"{found.files:,} file{'s' * (found.files != 1)}" if top.is_dir() else name
        nothing = f"None of those words is in {where}. Try other words for the same thing."
        text = "\n\n".join(map(str, found.passages)) or nothing
        notes = "".join(f"\n({note})" for note in found.notes)
        return ToolOutput(text + notes, empty=not found.passages)

    return Plan("read", run, f"Search {name}", query, reads=(top,), timeout=None)


def query_table(context: ToolContext, path: File, sql: str = "") -> Plan:
    """Count, sum or filter a CSV, workbook, JSON Lines or log file with SQLite. The table is t. \
With no sql, list its columns."""
    target = locate(context.workspace, path)
    name = context.workspace.show(target)

    def run() -> str | ToolOutput:
        from tyke.documents.tables.database import open_database
        from tyke.documents.tables.query import Query

        with open_database(target, name, _time_limit(context, LOADING_SECONDS)) as database:
            if not sql.strip():
                return database.describe()
            return Query(database, sql, _time_limit(context, TIMEOUT)).run(context.room)

    # A signal cannot stop SQLite, so the call keeps its own time.
    return Plan("read", run, f"Query {name}", sql, reads=(target,), timeout=None)


def _time_limit(context: ToolContext, seconds: float) -> Callable[[], None]:
    deadline = time.monotonic() + seconds

    def check() -> None:
        context.run.cancel.check()
        if time.monotonic() > deadline:
            raise ToolError(f"Timed out after {seconds:g} s. Try something smaller.")

    return check
