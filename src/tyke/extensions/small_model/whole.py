"""Jobs that need all of a document, or something from each of many files."""

import re
from dataclasses import replace
from pathlib import PurePosixPath

from tyke.core.errors import ToolError
from tyke.core.messages import Json, ToolCall, call_id
from tyke.documents.read import read
from tyke.extensions.small_model import mentions, queries
from tyke.extensions.small_model.asking import FewShot, closed, matching, one_of, several
from tyke.extensions.small_model.evidence import readable
from tyke.extensions.small_model.not_found import not_found
from tyke.extensions.small_model.turn import Conclusion, GuidedTurn, Job, call
from tyke.tools.reading import Reading


def _wants(then: str, **facts: str) -> Json:
    return {"facts": [{"name": name, "type": kind} for name, kind in facts.items()], "then": then}


COLUMNS = FewShot(
    "The task is about many files. Name the facts to take from each file, and say whether the task "
    "then lists them or calculates with them. A summary needs no facts.",
    [
        ("what do the fines come to?", _wants("calculate", total="number")),
        ("a table of name and age from the forms", _wants("list", name="text", age="number")),
        ("which letters complain about noise?", _wants("list")),
        ("name the papers by their date", _wants("list", date="text")),
        ("which offer is cheapest?", _wants("calculate", seller="text", price="number")),
        ("rename the scans by what they are", _wants("list", title="text")),
    ],
)


def read_whole(turn: GuidedTurn, *, by_file: bool = False) -> Job[Conclusion]:
    columns, calculates = wanted_columns(turn) if by_file else ([], False)
    reading = yield from read_all(turn, columns)
    if not reading.text:
        return not_found(turn, f"read {reading.source}")
    if reading.table and calculates:
        result = yield from queries.query(turn, [reading.table])
        return replace(result, source=f"{result.source}\nFrom {reading.source}:\n{reading.text}")
    return Conclusion(reading.text, reading.source)


def wanted_columns(turn: GuidedTurn, *, least: int = 0) -> tuple[list[str], bool]:
    """As `read_all` takes them, and whether the task calculates with them."""
    fact = closed(name=matching("[a-zA-Z_\u00c0-\ud7af]{1,24}"), type=one_of(["text", "number"]))
    schema = closed(facts=several(fact, 8, least), then=one_of(["list", "calculate"]))
    if not (said := turn.asker.ask(COLUMNS, turn.focus.task, schema).fields):
        return [], False
    types = {fact["name"]: "float" if fact["type"] == "number" else "str" for fact in said["facts"]}
    types.pop("file", None)  # each row begins with that
    return [f"{name} {kind}" for name, kind in types.items()], said["then"] == "calculate"


def read_all(turn: GuidedTurn, columns: list[str]) -> Job[Reading]:
    given = {"columns": ", ".join(columns)} if columns else {}
    result = yield from call("read_all", path=turn.focus.place, question=turn.focus.task, **given)
    if result.status != "ok":
        raise ToolError(result.text)
    reading: Reading = result.data
    return reading


def renamings(turn: GuidedTurn) -> Job[list[ToolCall]]:
    """A move for each file, to the name that its content gives. It keeps its folder and ending."""
    facts = wanted_columns(turn, least=1)[0] or ["title"]
    reading = yield from read_all(turn, facts)
    taken, calls = {name.casefold() for name in turn.focus.known}, []
    for file, *cells in reading.rows:
        old = PurePosixPath(file)
        words = " ".join(str(cell).removesuffix(".0") for cell in cells if cell is not None)
        stem = re.sub(r"[^\w.]+", "-", words.removesuffix(old.suffix)).strip("-.")[:80]
        names = (f"{stem}{f'-{n}' if n > 1 else ''}{old.suffix}" for n in range(1, len(taken) + 2))
        held = mentions.stems(read(readable(turn, file), file).text)  # else the name is invented
        if mentions.stems(stem) & held and stem != old.stem:
            new = next(p for p in map(old.with_name, names) if str(p).casefold() not in taken)
            taken.add(str(new).casefold())
            calls.append(ToolCall(call_id(), "move_file", {"path": file, "to": str(new)}))
    return calls
