"""Shows a table to a small model, and gives the pattern of the queries that it may write."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tyke.documents.tables import Column, literal, quoted
from tyke.extensions.small_model import mentions
from tyke.extensions.small_model.asking import either

FEW = 12  # values of a column, which are then all shown
LONGEST = 40  # characters of a value
COMPARED = "(=|<>|!=|>|<|>=|<=)"
STRING = r"""'([^"\\\n']|'')*'"""


@dataclass(frozen=True)
class ColumnView:
    """A column as the model is shown it."""

    name: str  # in a form that needs no double quotes, which JSON would have to escape
    column: Column
    samples: Sequence[str | float]
    values: Sequence[str | float]


def view_of(column: Column, values: list[str | float], task: str, rows: int) -> ColumnView:
    """The samples are the values closest to the task, or all of them if they are few."""
    texts = [value for value in values if isinstance(value, str) and column.kind == "text"]
    words = mentions.telling(task)
    shared = {text: len(words & mentions.stems(text)) for text in texts}
    most = max(shared.values(), default=0)
    hits = sorted((text for text in texts if shared[text] == most > 0), key=len)[:3]
    if len(hits) > 1 and not mentions.mentioned(task, hits[0]):  # or it would pick just one
        said = re.findall(r"\w+", task.lower())
        runs = (" ".join(said[at : at + n]) for n in (4, 3, 2, 1) for at in range(len(said)))
        full = (run for run in runs if len(words & mentions.stems(run)) == most)
        if common := next((run for run in full if all(run in hit.lower() for hit in hits)), ""):
            hits = [f"%{common}%", *hits[:2]]
    few = texts if len(values) <= FEW and len(values) * 2 <= rows else []
    count = max(2, len(hits), len(few) if sum(map(len, few)) < 90 else 0)
    name = re.sub(r"\W+", "_", column.name.lower()).strip("_")
    if not name or name[0].isdigit():
        name = quoted(column.name)
    return ColumnView(name, column, list(dict.fromkeys([*hits, *values[:count]]))[:count], values)


def described(rows: int, views: Sequence[ColumnView], redact: Callable[[str], str]) -> str:
    def shown(value: str | float) -> str:
        if isinstance(value, str) and len(value := " ".join(redact(value).split())) > LONGEST:
            value = f"{value[:LONGEST]}…"
        return literal(value)

    lines = [f"Table t, {rows} rows:"]
    for view in views:
        unit = f" (in {view.column.unit})" if view.column.unit else ""
        values = ", ".join(map(shown, view.samples)) or "text"
        if numbers := [value for value in view.values if not isinstance(value, str)]:
            values = f"numbers up to {shown(max(numbers))}"  # a sample would be copied into WHERE
        lines.append(f"{view.name}{unit}: {values}")
    return "\n".join(lines)


def query_pattern(views: Sequence[ColumnView], *, saving: bool) -> str:
    """It can name only real columns.

    Values are free: if they had to be real, one that is not there would be bent into one that is.
    """
    column = either([*(view.name for view in views), "rowid"])
    value = rf"(-?[0-9]+(\.[0-9]+)?|{STRING})"
    key = rf"({column}( [*+/-] {column})?|strftime\('%(Y|m|Y-%m)', {column}\))"
    condition = (
        rf"{key} ({COMPARED} {value}|(NOT )?LIKE {STRING}|BETWEEN {value} AND {value}"
        rf"|(NOT )?IN \({value}(, {value})*\)|IS (NOT )?NULL)"
    )
    total = rf"(COUNT\((\*|(DISTINCT )?{column})\)|(SUM|AVG|MIN|MAX)\({key}\))"
    inner = rf"\(SELECT ({column}|{total}) FROM t( WHERE {condition}( AND {condition})?)?\)"
    test = rf"({condition}|{column} {COMPARED} {inner}( [+-] 1)?|\({condition} OR {condition}\))"
    chosen = f"(DISTINCT )?({key}|{total})(, ({column}|{total}))*" + r"|\*" * saving
    return (
        f"SELECT (({chosen}) FROM t( WHERE {test}( (AND|OR) {test}){{0,2}})?"
        f"( GROUP BY ({key}|1)( HAVING {total} {COMPARED} {value})?)?"
        f"( ORDER BY ({key}|{total}|1|2)( DESC| ASC)?)?( LIMIT [0-9]{{1,3}})?|{inner} - {inner});?"
    )
