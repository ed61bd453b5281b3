"""Shows a table to a small model, and gives the pattern of the queries that it may write."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tyke.documents.search.terms import STOP_WORDS
from tyke.documents.tables import Column
from tyke.extensions.small_model import mentions
from tyke.extensions.small_model.asking import either
from tyke.extensions.small_model.turn import GuidedTurn

FEW = 12  # values of a column, which a query may then use though the question does not
LONGEST = 40  # characters of a value
COMPARED = "(=|<>|>|<|>=|<=)"


@dataclass(frozen=True)
class ColumnView:
    """A column as the model is shown it."""

    name: str  # in a form that needs no double quotes, which JSON would have to escape
    column: Column
    samples: Sequence[str]  # as SQL literals
    usable: Sequence[str]  # those that the question mentions, or all if they are few
    phrases: Sequence[str]  # the question's that stand in one of its values
    values: frozenset[str]


def view_of(
    turn: GuidedTurn, column: Column, values: list[str | float], task: str, rows: int
) -> ColumnView:
    def literal(value: str | float) -> str:
        if not isinstance(value, str):
            return str(value).removesuffix(".0")
        text = " ".join(turn.context.run.redact(value).split())
        return (
            "'" + (text if len(text) <= LONGEST else f"{text[:LONGEST]}…").replace("'", "''") + "'"
        )

    texts = [value for value in values if isinstance(value, str) and column.kind == "text"]
    words, everything = mentions.telling(task), "\n".join(texts).lower()
    shared = {text: len(words & mentions.stems(text)) for text in texts}
    most = max(shared.values(), default=0)
    hits = sorted((text for text in texts if shared[text] == most > 0), key=len)[:3]
    few = texts if len(values) <= FEW and len(values) * 2 <= rows else []
    count = max(2, len(hits), len(few) if sum(map(len, few)) < 90 else 0)
    samples = list(dict.fromkeys([*hits, *values[:count]]))[:count]
    name = re.sub(r"\W+", "_", column.name.lower()).strip("_")
    if not name or name[0].isdigit():
        name = f"`{column.name}`"
    usable = [literal(text) for text in [*hits, *few] if len(text) <= LONGEST]
    phrases = [phrase for phrase in _phrases(task) if phrase in everything]
    held = frozenset(str(value).casefold() for value in values)
    return ColumnView(name, column, [*map(literal, samples)], usable, phrases, held)


def _phrases(task: str) -> list[str]:
    """Runs of up to three words, and words without a plural's s."""
    words = re.findall(r"[\w./-]*\w", task.lower())
    runs = (words[i : i + n] for n in (1, 2, 3) for i in range(len(words) - n + 1))
    found = [" ".join(run) for run in runs if STOP_WORDS.isdisjoint((run[0], run[-1]))]
    return found + [phrase[:-1] for phrase in found if len(phrase) > 3 and phrase.endswith("s")]


def described(rows: int, views: Sequence[ColumnView]) -> str:
    lines = [f"Table t, {rows} rows. Columns and some values:"]
    for view in views:
        unit = f" (in {view.column.unit})" if view.column.unit else ""
        lines.append(f"{view.name}{unit}: {', '.join(view.samples)}")
    return "\n".join(lines)


def query_pattern(views: Sequence[ColumnView], task: str, *, saving: bool) -> str:
    """A value must come from the table or from the task.

    Any word of the task may be looked for, so one that is not there matches nothing, and is not
    bent into one that is.
    """
    column = either([*(view.name for view in views), "rowid"])
    numbers = [view.name for view in views if view.column.kind == "number"]
    numeric = either(numbers) if numbers else column
    held = {phrase for view in views for phrase in view.phrases}
    absent = [phrase for phrase in _phrases(task) if held.isdisjoint((phrase, phrase[:-1]))]
    figures = (f"{figure:.15g}" for figure in mentions.figures(task))
    # A number may be spelt out, or have a k after it.
    number, day = f"-?{either([*figures, *map(str, range(13))])}(000)?", "'[0-9:.-]{1,12}'"

    def like(columns: str, phrases: Sequence[str]) -> str:
        return f"{columns} (NOT )?LIKE '%{either([*phrases, *map(str.title, phrases)])}%'"

    conditions = [
        *(f"{either([v.name])} (=|<>|!=) {either(v.usable)}" for v in views if v.usable),
        *(like(either([view.name]), view.phrases) for view in views if view.phrases),
        like(column, absent),
        f"{column} (NOT )?LIKE '(%?[0-9-]{{2,10}}|[A-Z]|%[\u2e80-\ud7af]{{1,8}})%'",
        f"{column} {COMPARED} ({number}|{day})",
        f"{column} BETWEEN ({number} AND {number}|{day} AND {day})",
    ]
    condition, source = f"({'|'.join(conditions)})", " FROM t"
    summed = rf"(SUM|AVG)\({numeric}( \* {numeric})?\)"
    total = rf"(COUNT\((\*|DISTINCT {column})\)|{summed}|(MIN|MAX)\({column}\))"
    inner = rf"\(SELECT ({column}|{total}){source}( WHERE {condition})?\)"
    neighbour = rf"rowid = \(SELECT rowid{source} WHERE {condition}\) [+-] 1"
    compared = rf"{column} {COMPARED} {inner}"
    test = f"({condition}|{neighbour}|{compared})"
    tests = f"{test}( (AND|OR) {test}){{0,2}}|{column} IS (NOT )?NULL"
    key = rf"({column}|strftime\('%Y(-%m)?', {column}\))"
    chosen = f"(DISTINCT )?{key}(, ({column}|{total})){{0,{8 if saving else 2}}}|{total}"
    chosen += r"|\*" if saving else f"|{inner} - {inner}"
    return (
        f"SELECT ({chosen}){source}( WHERE ({tests}))?( GROUP BY ({key}|1))?"
        f"( ORDER BY ({key}|{total}|1|2)( DESC| ASC)?( LIMIT [0-9]{{1,3}})?)?"
    )
