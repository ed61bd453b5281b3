"""The rows that a batch gives, and their forms as JSON Lines and CSV."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from tyke.core.messages import Json

COLUMNS = ("id", "input", "output", "status", "error", "usage", "files")
DIALECTS = {".csv": "excel", ".tsv": "excel-tab"}
FORMULA = r"[\t\r]|\s*[=+\-@＝＋－＠]"
NUMBER = r"[+-]?\d+([.,]\d+)?"


@dataclass(frozen=True)
class ItemRow:
    """What became of one item."""

    id: int  # its place in the input, from 1
    input: Any
    output: Any  # the answer, parsed if the agent has a schema; None unless done
    status: str  # done, failed, invalid, unapproved or limit
    error: str | None
    usage: Json  # tokens, and the cost in US dollars if it is known
    files: str | None = None  # the folder that holds what it wrote


def as_json(row: ItemRow) -> bytes:
    # JSON reads the escape of a lone surrogate as Python writes it.
    return json.dumps(vars(row), ensure_ascii=False).encode(errors="backslashreplace") + b"\n"


def encoded(rows: Iterable[ItemRow], ending: str, schema: Json | None) -> Iterator[bytes]:
    if ending not in DIALECTS:
        yield from map(as_json, rows)
        return

    def line(values: Iterable[Any]) -> bytes:
        text = io.StringIO()
        csv.writer(text, DIALECTS[ending], quoting=csv.QUOTE_NONNUMERIC).writerow(
            map(_cell, values)
        )
        return text.getvalue().encode(errors="replace")

    fields = list((schema or {}).get("properties", ()))
    titles = [f"output.{name}" if name.lower() in COLUMNS else name for name in fields]
    # Without the mark, Excel does not take it for UTF-8.
    yield "\ufeff".encode() + line([*COLUMNS[:3], *titles, *COLUMNS[3:]])
    for row in rows:
        own, answer = list(vars(row).values()), row.output if isinstance(row.output, dict) else {}
        yield line([*own[:3], *map(answer.get, fields), *own[3:]])


def _cell(value: Any) -> Any:
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False)
    runs = isinstance(value, str) and re.match(FORMULA, value) and not re.fullmatch(NUMBER, value)
    return f"'{value}" if runs else value
