"""Names each cell of a table in a document by its row and its column."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate

Rows = Sequence[Sequence[str]]
HEADER_ROWS = 4
FIGURE = r"(?!\W*(?:19|20)\d\d\b|\W*000)\W*\d[\d\W]*"  # a year, or $'000, is a heading
IN_BRACKETS = r"^([^\w(]?) ?\((\W?\d[\d.,]*%?)\)"  # as accounts write a negative figure


def cells(rows: Rows) -> dict[str, list[str]]:
    """Each as "column = value", by row. A row with no name of its own takes its section's too."""
    top = header_rows(rows)
    columns, uses = _columns(rows[:top]), Counter(row[0] for row in rows[top:])
    named: dict[str, list[str]] = {}
    section = next((row[0] for row in rows[1:top][::-1] if row[0]), "")
    for label, *values in rows[top:]:
        signed = (re.sub(IN_BRACKETS, r"-\1\2", value) for value in values)
        pairs = zip(columns, signed, strict=False)
        if not (filled := [f"{column} = {value}".lstrip() for column, value in pairs if value]):
            section = label.rstrip(":")
            continue
        if uses[label] > 1 or not label:
            label = ", ".join(filter(None, [section[:60], label])) or "Total"
        named.setdefault(label[:120], []).extend(filled)
    return named


def header_rows(rows: Rows) -> int:
    """How many stand above the first row with a figure in it."""
    filled = [number for number, row in enumerate(rows) if number and any(row[1:])]
    for number in filled[:HEADER_ROWS]:
        if any(re.fullmatch(FIGURE, cell) for cell in rows[number][1:]):
            return number
    return 1


def _columns(header: Rows) -> list[str]:
    """From the rows that tell columns apart. An empty cell is part of the one to its left."""
    telling = [row[1:] for row in header if len({*row[1:]} - {""}) > 1] or [header[0][1:]]
    spread: list[Iterable[str]] = [accumulate(row, lambda a, b: b or a) for row in telling]
    names = (" ".join(dict.fromkeys(each)).strip() for each in zip(*spread, strict=False))
    return [name if len(name) <= 60 else name[-60:].partition(" ")[2] for name in names]
