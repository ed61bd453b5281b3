"""The one-line forms of calls, results and totals."""

import json
from collections.abc import Iterable, Sequence

from tyke.core.events import Progress, RunEnd
from tyke.core.messages import ToolCall, ToolResult, Usage
from tyke.core.text import escape_controls

MARKS = {"ok": "✓", "error": "✗", "denied": "✗", "preview": "?"}


def shorten(text: str, width: int) -> str:
    line = " ".join(escape_controls(text[: width * 4]).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def call_line(call: ToolCall, width: int = 70) -> str:
    values = (
        value
        if isinstance(value, str)
        else key
        if value is True
        else json.dumps(value, ensure_ascii=False)
        for key, value in call.args.items()
        if value is not False
    )
    return shorten(" ".join([call.name, *values]), width)


def result_line(result: ToolResult, width: int = 70) -> str:
    first, *rest = result.text.strip().split("\n")
    more = f" (+{len(rest):,} line{'s' * (len(rest) > 1)})" if rest else ""
    return shorten(first, max(width - len(more), 10)) + more


def totals(usage: Usage, cost: float | None) -> str:
    tokens = f"{usage.input:,} in, {usage.output:,} out"
    return tokens if cost == 0 else f"{tokens} · {money(cost)}"


def money(cost: float | None) -> str:
    return "cost unknown" if cost is None else f"${cost:.{2 if cost >= 1 else 4}f}"


def closing_line(outcome: RunEnd, model: str, seconds: float) -> str:
    return f"{model} · {totals(outcome.usage, outcome.cost)} · {seconds:.1f} s"


def table(rows: Iterable[Sequence[str]]) -> str:
    cells = [[escape_controls(cell).replace("\n", "\\n") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def amount(job: Progress) -> str:
    """How far a job is, to follow its label."""
    if not job.total:
        return "…"
    if job.unit != "bytes":
        return f" {job.done:,} of {job.total:,} {job.unit}"
    return f" {job.done / 1e6:,.0f} of {job.total / 1e6:,.0f} MB"
