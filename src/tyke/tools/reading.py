"""What `read_all` found, and the tables that it keeps for the rest of a conversation."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from tyke.core.messages import Json
from tyke.tools.base import ToolContext


@dataclass(frozen=True)
class Reading:
    """The `data` of a result of `read_all`."""

    text: str  # the whole answer, fit to show as it is. Empty if nothing was found
    source: str  # "all 9 parts of lease.pdf", and what was not read
    table: str = ""  # the name that `query_table` takes as its path
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[Any]] = ()


def keep_table(context: ToolContext, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """Returns the table's name, which is no file's."""
    conversation = context.run.conversation
    for number in count(1):
        name = f"table{number}"
        if _key(name) not in conversation.state and not (context.workspace.root / name).exists():
            break
    conversation.remember(_key(name), {"columns": [*columns], "rows": [[*row] for row in rows]})
    return name


def kept_table(context: ToolContext, name: str) -> Path | None:
    """A temporary JSON Lines file that holds the table of that name, if one was kept."""
    if not (table := context.run.conversation.state.get(_key(name))):
        return None
    files: _TableFiles = context.resources.get("kept tables", _TableFiles)
    return files.write(table)


def _key(name: str) -> str:
    return f"table {name}"


class _TableFiles:
    def __init__(self) -> None:
        from tempfile import TemporaryDirectory

        self._folder = TemporaryDirectory(prefix="tyke-tables-")
        self._numbers = count()  # queries run side by side, so each gets its own file

    def write(self, table: Json) -> Path:
        path = Path(self._folder.name, f"{next(self._numbers)}.jsonl")
        records = (dict(zip(table["columns"], row, strict=True)) for row in table["rows"])
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        return path

    def close(self) -> None:
        self._folder.cleanup()
