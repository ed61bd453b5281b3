"""Jobs that need all of a document, or something from each of many files."""

import re
from pathlib import PurePosixPath
from typing import Any

from tyke.core.errors import ToolError
from tyke.core.messages import ToolCall, call_id
from tyke.extensions.small_model import queries
from tyke.extensions.small_model.asking import FewShot, closed, matching, one_of, several
from tyke.extensions.small_model.not_found import not_found
from tyke.extensions.small_model.turn import Conclusion, GuidedTurn, Job, call
from tyke.tools.reading import Reading

COLUMNS = FewShot(
    "The task is about many files. Name the facts to take from each file, with float for an "
    "amount. Then say whether the task wants them listed or calculated with. "
    "A summary needs none.",
    [
        ("what do the bills add up to?", {"facts": ["total float"], "then": "calculate"}),
        ("make a table of name, town and age from the forms",
         {"facts": ["name", "town", "age float"], "then": "list"}),
        ("what are my notes about?", {"facts": [], "then": "list"}),
        ("which offer is cheapest?", {"facts": ["firm", "price float"], "then": "calculate"}),
        ("which letters complain about noise?", {"facts": [], "then": "list"}),
    ],
)  # fmt: skip


def read_whole(turn: GuidedTurn, *, by_file: bool = False) -> Job[Conclusion]:
    wanted = wanted_columns(turn) if by_file else {}
    reading = yield from read_all(turn, wanted.get("facts", []))
    if reading.table and wanted.get("then") == "calculate":
        result = yield from queries.query(turn, [reading.table])
        rows = f"{reading.source}\n{reading.text}"
        return Conclusion(result.text, f"{result.source}\nTaken from {rows}", found=result.found)
    if not reading.text:
        return not_found(turn, f"read {reading.source}")
    return Conclusion(reading.text, reading.source)


def wanted_columns(turn: GuidedTurn, *, least: int = 0) -> dict[str, Any]:
    facts = several(matching("[a-zA-Z\u00c0-\ud7af_]{1,24}( float)?"), 8, least)
    schema = closed(facts=facts, then=one_of(["list", "calculate"]))
    value = turn.asker.ask(COLUMNS, turn.focus.task, schema).value
    return value if isinstance(value, dict) else {}


def read_all(turn: GuidedTurn, columns: list[str]) -> Job[Reading]:
    given = {"columns": ", ".join(columns)} if columns else {}
    result = yield from call("read_all", path=turn.focus.place, question=turn.focus.task, **given)
    if result.status != "ok":
        raise ToolError(result.text)
    reading: Reading = result.data
    return reading


def renamings(turn: GuidedTurn) -> Job[list[ToolCall]]:
    """A move for each file, to the name that its content gives. It keeps its folder and ending."""
    facts = wanted_columns(turn, least=1).get("facts", ["title"])
    reading = yield from read_all(turn, facts)
    taken, calls = {name.casefold() for name in turn.focus.known}, []
    for file, *cells in reading.rows:
        old = PurePosixPath(file)
        words = " ".join(str(cell).removesuffix(".0") for cell in cells if cell is not None)
        stem = re.sub(r"[^\w.]+", "-", words.removesuffix(old.suffix)).strip("-.")[:80]
        names = (f"{stem}{f'-{n}' if n > 1 else ''}{old.suffix}" for n in range(1, len(taken) + 2))
        if stem and stem != old.stem:
            new = next(p for p in map(old.with_name, names) if str(p).casefold() not in taken)
            taken.add(str(new).casefold())
            calls.append(ToolCall(call_id(), "move_file", {"path": file, "to": str(new)}))
    return calls
