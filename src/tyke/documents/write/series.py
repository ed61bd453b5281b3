"""Decides what chart a query's result makes: which columns are labels, and which are series."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, Literal

from tyke.core.errors import ToolError

MOST_POINTS = 100_000
MOST_BARS = 50  # categories
MOST_SERIES = 20
NO_LABEL = "(empty)"


@dataclass(frozen=True)
class Chart:
    kind: Literal["bar", "line", "scatter"]
    axis: str  # what the places are
    places: list[Any]  # the bars' labels, or dates, or numbers
    series: dict[str, list[float]]  # NaN where there is no value
    measure: str = ""  # what every series measures, if they share that
    notes: tuple[str, ...] = ()  # what is left out


def chart_of(names: Sequence[str], rows: Sequence[Sequence[Any]]) -> Chart:
    if len(rows) > MOST_POINTS:
        raise ToolError(f"A chart holds at most {MOST_POINTS:,} rows. Sum them up with GROUP BY.")
    columns = list(zip(*rows, strict=True))
    numbers = [at for at, column in enumerate(columns) if _holds_numbers(column)]
    labels = [at for at, column in enumerate(columns) if at not in numbers and any(column)]
    if not numbers:
        raise ToolError("A chart needs a column of numbers. Select a label, and a SUM or COUNT.")
    if len(rows) == 1 and not labels and not _are_years(columns[0]):
        values = [_height(rows[0][at]) for at in numbers]
        return Chart("bar", "", [names[at] for at in numbers], {"": values})
    for at in numbers[:-1]:
        if (at == 0 and not labels) or (_are_years(columns[at]) and _repeats(columns, labels)):
            labels = sorted([*labels, at])
            numbers.remove(at)
    if not labels:
        raise ToolError("A chart needs a column of labels or dates. Select one before the numbers.")
    labels.sort(key=lambda at: not _moments(columns[at]))
    if len(labels) == 2 and len(numbers) == 1 and _is_grouped(*(columns[at] for at in labels)):
        return _placed(_pivoted(names, rows, labels[0], labels[1], numbers[0]))
    places: list[Any] = list(columns[labels[0]])
    if len(labels) > 1:
        places = [", ".join(_label(row[at]) for at in labels) for row in rows]
    if len(numbers) > MOST_SERIES:
        raise ToolError(f"A chart holds at most {MOST_SERIES} columns of numbers. Select fewer.")
    series = {names[at]: list(map(_height, columns[at])) for at in numbers}
    if len(series) < len(numbers):
        raise ToolError("Two columns have the same name. Give each its own with AS.")
    return _placed(Chart("bar", ", ".join(names[at] for at in labels), places, series))


def _holds_numbers(column: Sequence[object]) -> bool:
    filled = [cell for cell in column if cell is not None]
    return bool(filled) and all(isinstance(cell, int | float) for cell in filled)


def _are_years(column: Sequence[object]) -> bool:
    filled = [str(cell) for cell in column if cell is not None]
    return all(len(c) == 4 and c.isdecimal() and 1800 <= int(c) <= 2100 for c in filled)


def _repeats(columns: Sequence[Sequence[object]], labels: Sequence[int]) -> bool:
    """Whether the `labels` are too few to tell the rows apart."""
    return len(set(zip(*(columns[at] for at in labels), strict=True))) < len(columns[0])


def _is_grouped(places: Sequence[object], groups: Sequence[object]) -> bool:
    return len(set(places)) < len(places) and len(set(groups)) <= min(MOST_SERIES, len(groups) - 1)


def _pivoted(
    names: Sequence[str], rows: Sequence[Sequence[Any]], place: int, group: int, value: int
) -> Chart:
    """Rows such as month, shop, sales give a series for each shop."""
    found = {(row[place], _label(row[group])): _height(row[value]) for row in rows}
    if len(found) < len(rows):
        raise _ungrouped(f"{names[place]} and {names[group]}")
    places = list(dict.fromkeys(each for each, _ in found))
    groups = dict.fromkeys(name for _, name in found)
    series = {name: [found.get((each, name), math.nan) for each in places] for name in groups}
    return Chart("bar", names[place], places, series, names[value])


def _placed(chart: Chart) -> Chart:
    """The chart with the kind that suits its places, and those in order."""
    places = chart.places
    repeats = len(set(places)) < len(places)
    if _holds_numbers(places) and not _are_years(places):
        if repeats:
            return _along(replace(chart, kind="scatter"), places)
        if len(places) > MOST_BARS or any(isinstance(each, float) for each in places):
            return _along(replace(chart, kind="line"), places)
    if repeats:
        raise _ungrouped(chart.axis)
    if len(places) > 1 and (moments := _moments(places)):
        return _along(replace(chart, kind="line"), moments)
    chart = replace(chart, places=list(map(_label, places)))
    if len(places) <= MOST_BARS:
        return chart
    rows = zip(*chart.series.values(), strict=True)
    sizes = [sum(abs(value) for value in row if not math.isnan(value)) for row in rows]
    largest = sorted(range(len(places)), key=lambda at: -sizes[at])[:MOST_BARS]
    return _only(chart, largest, f"Only the {MOST_BARS} largest of {len(places):,} are drawn.")


def _along(chart: Chart, places: list[Any]) -> Chart:
    known = sorted(
        (at for at, each in enumerate(places) if each is not None), key=places.__getitem__
    )
    chart = replace(chart, places=places)
    if len(known) < len(places):
        return _only(chart, known, f"Rows with no {chart.axis} are not drawn.")
    return _only(chart, known)


def _only(chart: Chart, kept: Sequence[int], *notes: str) -> Chart:
    series = {name: [values[at] for at in kept] for name, values in chart.series.items()}
    return replace(chart, places=[chart.places[at] for at in kept], series=series, notes=notes)


def _moments(column: Sequence[object]) -> list[datetime | None]:
    """Empty unless every label is a year, or an ISO month, day or time."""
    if _are_years(column):
        return [datetime(int(str(cell)), 1, 1) if cell else None for cell in column]
    with suppress(ValueError, OverflowError):
        return [_moment(str(cell)) if cell is not None else None for cell in column]
    return []


def _moment(text: str) -> datetime:
    if text[4:5] != "-":
        raise ValueError(text)
    moment = datetime.fromisoformat(f"{text}-01" if len(text) == 7 else text)
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _ungrouped(what: str) -> ToolError:
    return ToolError(f"Several rows have the same {what}. Use GROUP BY, with SUM, AVG or COUNT.")


def _label(cell: object) -> str:
    return NO_LABEL if cell in (None, "") else str(cell)


def _height(cell: float | None) -> float:
    return cell if cell is not None and math.isfinite(cell) else math.nan
