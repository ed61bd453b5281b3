"""Turns lines, JSON Lines, sheets and files into items, and an item into its prompt."""

import glob
import hashlib
import io
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from tyke.agent.attachments import compose, file_content
from tyke.core.errors import ToolError, UsageError, suggest
from tyke.core.messages import Part
from tyke.core.text import listed
from tyke.documents.errors import DocumentError
from tyke.documents.read.containers import holder, is_packed
from tyke.documents.read.containers.members import Packed
from tyke.documents.read.containers.unpack import HIDDEN
from tyke.documents.tables import JSON_LINES
from tyke.documents.tables.delimited import read_delimited
from tyke.documents.tables.lines import read_json, read_lines
from tyke.documents.tables.sheet import HEAD, Sheet, Tell, column_key, read_sheet
from tyke.tools.base import ToolContext

ENDINGS = {
    "lines": ".txt",  # and all that is not named here
    "jsonl": ".jsonl .ndjson .json",
    "csv": ".csv .tsv",
    "xlsx": ".xlsx .xlsm .xlsb .xls .ods .numbers",  # the last, to say what is wrong
    "files": ".md .html .pdf .docx .doc .pptx .odt .rtf .epub .ipynb .png .jpg .jpeg .gif .webp "
    ".tif .tiff .odp .ppt .zip .mbox .mbx .eml .msg",
}
MOST_NAMED = 5
# {name} is a column and {{name}} is not. Nor is JSON, whose first key is in quotes.
FIELD = r"""\{(\{[^{}\n]+\})\}|\{(?!\s*["'}])([^{}\n]+)\}"""


class Item(NamedTuple):
    input: Any  # text, an object of columns, or a file's path
    is_file: bool = False
    header: Mapping[str, str] = {}  # by its key, each column's name as a sheet has it
    formats: Mapping[str, str] = {}  # by its key, the format of each number of a workbook

    @property
    def titles(self) -> dict[str | None, str]:
        """Its columns in an output, by their keys. The key None is the item as a whole."""
        if isinstance(self.input, dict):
            return {str(key): self.header.get(key, str(key)) for key in self.input}
        return {None: "file" if self.is_file else "input"}

    @property
    def columns(self) -> dict[str, Any]:
        if self.is_file:
            return {"path": self.input, "name": os.path.basename(self.input), "text": ""}
        if isinstance(self.input, dict):
            return {column_key(str(name)): value for name, value in self.input.items()}
        return {"text": self.input}


class PromptTemplate:
    def __init__(self, text: str) -> None:
        self.text = text
        self.wanted = {column_key(name) for _, name in re.findall(FIELD, text) if name}

    def checked(self, items: Iterable[Item]) -> Iterator[Item]:
        """`items`, and then an error if a wanted column was in none of them."""
        seen: dict[str, Any] = {}
        for item in items:
            if not seen or not self.wanted <= seen.keys():
                seen |= dict.fromkeys(item.columns)
            yield item
        if seen and (unknown := sorted(self.wanted - seen.keys())):
            only_lines = list(seen) == ["text"]
            hint = " (--as csv or --as jsonl finds columns in lines)" if only_lines else ""
            raise UsageError(
                f'The input has no column "{unknown[0]}".{suggest(unknown[0], seen)} '
                f"Its columns are: {listed(list(seen), 50)}.{hint}"
            )

    def digest(self, item: Item) -> str:
        """Changes with all that the model would see of an item, and with nothing else."""
        seen = [item.columns.get(name) for name in sorted(self.wanted)] or [item.input]
        if item.is_file:
            with suppress(OSError, ToolError), _opened(item.input) as file:
                seen += [item.input, hashlib.file_digest(file, "sha256").hexdigest()]
        return hashlib.sha256(json.dumps(seen, default=str).encode()).hexdigest()[:24]

    def parts(self, item: Item, gate: ToolContext | None = None) -> list[Part]:
        """What the prompt does not place, a whole item or a file, comes after it.

        The caller has put the file to `gate`, which here judges a mail's attachments.
        """
        columns, files = item.columns, [Path(item.input)] if item.is_file else []
        if files and "text" in self.wanted:
            with suppress(ToolError):  # `compose` reports it
                if isinstance(content := file_content(item.input, files[0], gate), str):
                    columns["text"], files = content, []
        words = re.sub(FIELD, lambda m: m[1] or _shown(columns.get(column_key(m[2]))), self.text)
        if files:
            return compose(words, files=files, context=gate if is_packed(files[0]) else None)
        if not any(_shown(columns.get(name)).strip() for name in self.wanted or columns):
            raise UsageError(
                f"Nothing to answer: {listed(sorted(self.wanted or columns))} is empty."
            )
        if self.wanted:
            return compose(words)
        named = (f"{k}: {_shown(v)}" if len(columns) > 1 else _shown(v) for k, v in columns.items())
        return compose(words, "\n".join(named).encode(errors="replace"))


def read(
    names: Sequence[str],
    kind: str | None,
    sheet: str | None,
    wanted: set[str],
    ours: Sequence[Path],
    note: Tell,
) -> Iterator[Item]:
    """`ours` are the batch's own results, which no pattern should take for input."""
    name = names[0] if names else "-"
    if len(names) > 1 or (name != "-" and (os.path.isdir(name) or not os.path.exists(name))):
        if kind not in (None, "files") and (len(names) > 1 or os.path.isdir(name)):
            raise UsageError(f"--as {kind} takes one file. Join them, or run a batch for each.")
        kind = "files"
    ending = Path(name).suffix.lower()
    if name == "-" and not kind and wanted and sys.stdin.buffer.peek(2)[:2] == b'{"':  # type: ignore[union-attr]
        kind = "jsonl"
    kind = kind or next((k for k, endings in ENDINGS.items() if ending in endings.split()), "lines")
    if kind == "files":
        yield from _files(names or [name], ours)
        return
    try:
        with nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb") as file:
            if kind == "xlsx":
                yield from _in_workbook(file.read(), name, sheet, wanted, note)
            elif kind == "csv":
                rows, _ = read_delimited(read_lines(file), wanted, note, tsv=ending == ".tsv")
                yield from _records(read_sheet(rows, wanted, note), wanted, note)
            elif kind == "jsonl":
                found = read_json(read_lines(file), wanted, note, jsonl=ending in JSON_LINES)
                yield from (Item(value) for _, value in found)
            else:
                yield from map(Item, filter(None, map(str.strip, read_lines(file))))
    except DocumentError as error:
        raise UsageError(str(error)) from None
    except (ValueError, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UsageError(f"{'stdin' if name == '-' else name}: {cause}.") from None


def _in_workbook(
    data: bytes, file: str, name: str | None, wanted: set[str], note: Tell
) -> Iterator[Item]:
    """The rows of the sheet called `name`, or else of the only one with the `wanted` columns."""
    from tyke.documents.workbook import read_workbook

    visible, chosen = [], []
    for sheet in read_workbook(data, file):
        if not sheet.hidden:
            visible.append(sheet.name)
        if name:
            suits = column_key(sheet.name) == column_key(name)
        else:
            heads = (set(map(column_key, row.cells)) for row in islice(sheet.rows, HEAD))
            suits = not sheet.hidden and any(wanted <= cells for cells in heads)
        if suits:
            chosen.append(sheet.name)
    if not name and not chosen:
        chosen = visible[:1]
    if len(chosen) != 1:
        raise UsageError(f"Choose a sheet with --sheet. There are: {', '.join(visible)}.")
    for sheet in read_workbook(data, file):
        if sheet.name == chosen[0]:
            yield from _records(read_sheet(sheet.rows, wanted, note, cut=True), wanted, note)


def _records(sheet: Sheet, wanted: set[str], note: Tell) -> Iterator[Item]:
    if sheet.above and sheet.line:
        note(f"Line {sheet.line} is taken as the header, and what is above it is left out.")
    elif sheet.above:
        note(f"Left out, as a title: {'; '.join(sheet.above)}")
    header = list(map(column_key, sheet.header))
    if twice := next((name for name in wanted if header.count(name) > 1), None):
        raise ValueError(f'line {sheet.line}: two columns are called "{twice}". Rename one')
    names = [n if n and n not in header[:i] else f"column {i + 1}" for i, n in enumerate(header)]
    thin: list[str] = []
    titles = {name: given for name, given in zip(names, sheet.header, strict=True) if given}
    for line in sheet.rows:
        number, cells = line.number, line.cells
        names += (f"column {i + 1}" for i in range(len(names), len(cells)))
        row = zip_longest(names, header, cells, fillvalue="")
        record = {name: cell for name, given, cell in row if given or cell}
        if len(thin) < MOST_NAMED and sum(map(bool, cells)) * 2 < len(record):
            thin.append(str(number))
        formats = {names[at]: code for at, code in line.formats.items() if at < len(names)}
        yield Item(record, header=titles, formats=formats)
    if thin:
        where = ", ".join(thin) + (" …" if len(thin) == MOST_NAMED else "")
        note(f"Mostly empty rows are run too. Delete any that hold totals or units: line {where}")


def _files(patterns: Sequence[str], ours: Sequence[Path]) -> Iterator[Item]:
    own = tuple(f"{path}{os.sep}" for path in ours)
    for pattern in map(os.path.expanduser, patterns):
        found = [pattern]
        if os.path.isdir(pattern) and len(patterns) == 1:
            found = glob.glob(os.path.join(glob.escape(pattern), "**"), recursive=True)
        elif not os.path.exists(holder(Path(pattern)) or pattern) and not (found := _glob(pattern)):
            raise UsageError(f'No file matches "{pattern}".{suggest(pattern, os.listdir())}')
        for path in sorted(found):
            is_file = os.path.isfile(path) or holder(Path(path))
            if is_file and not (os.path.realpath(path) + os.sep).startswith(own):
                yield from _members(path)


def _members(name: str) -> Iterator[Item]:
    """An archive or a mailbox stands for its files. A mail is one item, attachments and all."""
    names = [name]
    if is_packed(Path(name)) and not name.lower().endswith((".eml", ".msg")):
        with suppress(ToolError):  # its item will report it
            files = Packed.at(Path(name).absolute(), name).files(attachments=False)
            names = [each.name for each in files if each.member.problem != HIDDEN]
    return (Item(each, is_file=True) for each in names)


def _opened(name: str) -> io.BufferedIOBase:
    path = Path(name).absolute()
    return io.BytesIO(Packed.at(path, name).data) if holder(path) else path.open("rb")


def _glob(pattern: str) -> list[str]:
    # Nobody writes [1] for 1, so a `report[1].pdf` that is gone is not `report1.pdf`.
    return glob.glob(re.sub(r"\[(\w)\]", r"[[]\1]", pattern), recursive=True)


def _shown(value: Any) -> str:
    if isinstance(value, str | None):
        return value or ""
    return json.dumps(value, ensure_ascii=False)
