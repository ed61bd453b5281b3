"""Fills in one row of a table for each file."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tyke.core.errors import ToolError
from tyke.core.messages import Json
from tyke.core.text import listed
from tyke.documents.figures import Figures
from tyke.extensions.read_all.portions import Portion
from tyke.extensions.read_all.reader import (
    Overlong,
    PartReader,
    Unanswered,
    record,
)
from tyke.extensions.read_all.sources import Sources

FILL = "From the text above, give: {names}. Copy each as it is written. Give null if it is missing."
SAMPLE = "Tern Ferries\nTicket 88\nTo pay: 1,204.50"
FILLED = {"seller": "Tern Ferries", "price": "1,204.50", "seat": None}
# Held to a JSON number, a small model that copies 1,250.00 would have to stop after the 1.
COPIED_NUMBER = r"^-?[0-9]([ ]?[0-9,.])*$"
NUMBERS = ("number", "integer")
AROUND = 100  # characters on each side of a value, to tell it from its rivals

Filled = list[tuple[Portion, Json | None]]  # None where the model gave no usable reply


@dataclass
class FileRows:
    rows: list[list[Any]] = field(default_factory=list)  # each begins with the file's name
    notes: list[str] = field(default_factory=list)


def tabulate(
    reader: PartReader,
    sources: Sources,
    parts: Sequence[Portion],
    task: str,
    kinds: Mapping[str, str],
) -> FileRows:
    """`kinds` gives each column's JSON type. What could not be read is added to `sources`."""
    schema = record(**{name: _nullable(reader, kind) for name, kind in kinds.items()})
    by_file: dict[str, Filled] = {name: [] for name in sources.files}
    label = f"Reading {sources.what}"
    for filled in reader.each(label, lambda part: _fill(reader, part, task, schema), parts):
        by_file[filled[0][0].name] += filled
    table, absent, disputed = FileRows(), [], []
    for name, filled in by_file.items():
        replies = [(part, reply) for part, reply in filled if reply is not None]
        for part, reply in filled:
            if reply is None:
                sources.unread[f"{part.place} of {name}"] = "got no usable reply."
        if not replies:
            continue
        figures = Figures("\n".join(block.text for block in sources.files[name]))
        row: list[Any] = [name]
        for column, kind in kinds.items():
            given = [(p, reply[column]) for p, reply in replies if reply[column] not in (None, "")]
            rivals: dict[Any, str] = {}
            for part, said in given:
                if (value := _checked(said, kind, figures)) is not None:
                    rivals.setdefault(value, _surroundings(part, str(said)))
            if given and not rivals:
                absent.append(f"{column} of {name}")
            if len(rivals) > 1 and kind != "boolean":
                disputed.append(f"{column} of {name} ({listed([str(v) for v in rivals], 4)})")
            row.append(_settled(reader, task, column, kind, rivals))
        table.rows.append(row)
    if not table.rows:
        raise ToolError(f"The model gave no usable reply for any part of {sources.what}.")
    if absent:
        table.notes.append(f"Left empty, as the figure given is not in the file: {listed(absent)}.")
    if disputed:
        table.notes.append(f"The model chose among several values for {listed(disputed)}.")
    return table


def _nullable(reader: PartReader, kind: str) -> Json:
    schema = {"type": kind}
    if kind in NUMBERS and reader.small and reader.strict:
        schema = {"type": "string", "pattern": COPIED_NUMBER}
    return {"anyOf": [schema, {"type": "null"}]}


def _fill(reader: PartReader, part: Portion, task: str, schema: Json) -> Filled:
    prompt = _prompt(part.text, part.name, task, schema["properties"])
    examples = [(_prompt(SAMPLE, "a.txt", "compare the fares", FILLED), FILLED)]
    try:
        return [(part, reader.ask(prompt, schema, examples=examples if reader.small else ()))]
    except Unanswered as error:
        if isinstance(error, Overlong) and (halves := part.halves()):
            return [each for half in halves for each in _fill(reader, half, task, schema)]
        return [(part, None)]


def _prompt(text: str, name: str, task: str, columns: Iterable[str]) -> str:
    order = FILL.format(names=", ".join(columns))
    return f"<text>\n{text}\n</text>\n\nFile: {name}\nTask: {task}\n\n{order}"


def _checked(said: Any, kind: str, figures: Figures) -> Any:
    """The cell for what the model said, or None if that has a figure which the file has not."""
    if kind == "boolean":
        return said
    if kind == "string":
        text = " ".join(said.split())
        return text if text and figures.has_all_in(text) else None
    number = figures.number(said)
    if kind == "integer" and number is not None and number == int(number):
        return int(number)
    return number


def _surroundings(part: Portion, said: str) -> str:
    text = part.text
    if (at := text.rfind(said)) < 0:
        return part.place
    near = text[max(at - AROUND, 0) : at + len(said) + AROUND]
    return f"{part.place}: {' '.join(near.split())}"


def _settled(
    reader: PartReader, task: str, column: str, kind: str, rivals: Mapping[Any, str]
) -> Any:
    """One value for a file whose parts gave `rivals`, each with where it stands."""
    if len(rivals) < 2:
        return next(iter(rivals), None)
    if kind == "boolean":
        return True  # what one part states holds for the file, though the others are silent
    values = {str(value): value for value in rivals}
    lines = "\n".join(f"- {value} ({near})" for value, near in rivals.items())
    prompt = f"Values found in one file:\n{lines}\n\nTask: {task}\n\nWhich is the file's {column}?"
    try:
        choice = reader.ask(prompt, record(value={"type": "string", "enum": [*values]}))
    except Unanswered:
        return None
    return values[choice["value"]]
