"""The rows that a batch gives, and their forms as JSON Lines, CSV and a workbook."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, starmap, zip_longest
from typing import Any, BinaryIO

from tyke.core.messages import Json
from tyke.documents.write.cells import Formatted
from tyke.documents.write.delimited import DIALECTS, write_delimited
from tyke.documents.write.workbook import LONGEST_TEXT, OutputSheet, typed_rows, write_workbook

STORED_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?(e[-+][0-9]+)?")
CUT = "… [Cut, as a cell holds no more. An output in .csv or .jsonl has it all.]"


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


@dataclass(frozen=True)
class OutputColumns:
    """The input's own columns, then the answers, then what became of the item."""

    titles: Mapping[str | None, str]  # by its key in an item; None for an item with no keys
    formats: Mapping[str | None, str]  # likewise, the number formats of a workbook
    schema: Json | None
    has_files: bool

    @property
    def fields(self) -> list[str]:
        return list((self.schema or {}).get("properties", ()))

    @property
    def facts(self) -> list[str]:
        return ["status", "error", "files"] if self.has_files else ["status", "error"]

    def header(self) -> list[str]:
        """A name that is taken gets a prefix. The input's own names never change."""
        own = list(self.titles.values())
        taken = {name.lower() for name in own}
        facts = [_free(name, "batch", taken) for name in self.facts]
        return [*own, *(_free(name, "output", taken) for name in self.fields or ["output"]), *facts]

    def cells(self, rows: Iterable[ItemRow]) -> Iterator[list[Any]]:
        fields, facts = self.fields, self.facts
        for row in rows:
            given = row.input if isinstance(row.input, dict) else {None: row.input}
            answers = [row.output]
            if fields:
                found = row.output if isinstance(row.output, dict) else {fields[0]: row.output}
                answers = list(map(found.get, fields))
            values = [*map(given.get, self.titles), *answers, *(getattr(row, f) for f in facts)]
            yield [_flat(value) for value in values]


def as_json(row: ItemRow) -> bytes:
    # JSON reads the escape of a lone surrogate as Python writes it.
    return json.dumps(vars(row), ensure_ascii=False).encode(errors="backslashreplace") + b"\n"


def write(file: BinaryIO, rows: Iterable[ItemRow], ending: str, columns: OutputColumns) -> None:
    if ending in DIALECTS:
        write_delimited(file, chain([columns.header()], columns.cells(rows)), ending)
    elif ending == ".xlsx":
        codes = [columns.formats.get(key) for key in columns.titles]
        cells = typed_rows(
            [*starmap(_for_excel, zip_longest(r, codes))] for r in columns.cells(rows)
        )
        write_workbook(file, [OutputSheet(columns.header(), cells)])
    else:
        file.writelines(map(as_json, rows))


def _free(name: str, prefix: str, taken: set[str]) -> str:
    while name.lower() in taken:
        name = f"{prefix}.{name}"
    taken.add(name.lower())
    return name


def _flat(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, bool | list | dict) else value


def _for_excel(value: Any, code: str | None) -> Any:
    if code and value and STORED_NUMBER.fullmatch(value):
        return Formatted(float(value), code)
    # One long answer must not cost the whole output.
    if (
        isinstance(value, str)
        and len(units := value.encode("utf-16-le", "replace")) > 2 * LONGEST_TEXT
    ):
        return units[: 2 * (LONGEST_TEXT - len(CUT))].decode("utf-16-le", "ignore") + CUT
    return value
