"""Reads a text file of any length line by line, and JSON records from those lines."""

import re
from collections.abc import Iterable, Iterator, Set
from functools import partial
from itertools import chain, islice
from typing import IO, Any

from tyke.core import bounded_json
from tyke.core.encoding import open_text
from tyke.core.text import listed
from tyke.documents.tables.sheet import Tell, column_key

LONGEST_LINE = 10_000_000
LARGEST_JSON = 50_000_000  # a document that is not JSON Lines is parsed whole


def read_lines(file: IO[bytes]) -> Iterator[str]:
    """Every line, so that callers can count them. ValueError names a line that is not text."""
    fenced = False
    for number, line in enumerate(iter(partial(open_text(file).readline, LONGEST_LINE), ""), 1):
        if len(line) == LONGEST_LINE:
            raise ValueError(f"line {number} is over {LONGEST_LINE // 10**6} MB")
        if "\0" in line:
            raise ValueError(f"line {number} has a NUL byte, which no text has. Remove it")
        line = line.removeprefix("\ufeff")  # joined files have several
        if number == 1 and re.fullmatch(r"```\w*\s*", line):  # pasted from a chat
            fenced, line = True, "\n"
        yield "\n" if fenced and line.strip() == "```" else line


def read_json(
    lines: Iterable[str], wanted: Set[str], note: Tell, *, jsonl: bool = False
) -> Iterator[tuple[int, Any]]:
    """The values of JSON Lines, each with its line, or those of one list, each with its place.

    The list may be wrapped in an object, as APIs send it. `wanted` holds the keys of columns that
    the caller expects, and `jsonl` says that the file's name promises a record a line.
    """
    numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    if not (head := list(islice(numbered, 2))):
        return
    first, second = head[0][1].strip(), head[-1][1].strip()
    is_open = first[0] == "{" and (first[-1] in "{[,:" or second[0] in ",]}")
    if first[0] == "[" or is_open or len(head) == 1:
        value = _document(chain(head, numbered))
        if isinstance(value, dict) and (len(value) == 1 or not jsonl):
            value = _unwrapped(value, wanted, note)
        yield from enumerate(value if isinstance(value, list) else [value], 1)
        return
    for number, line in chain(head, numbered):
        if line.lstrip().startswith("["):
            raise ValueError(f"line {number} opens a list. Give one object a line: jq -c '.[]'")
        yield number, _parse(line.rstrip(), number)


def _unwrapped(whole: dict[str, Any], wanted: Set[str], note: Tell) -> Any:
    """The list of records in `whole`, or `whole` if it is a record itself."""

    def suits(records: list[dict[str, Any]]) -> bool:
        return bool(wanted) and wanted <= {column_key(key) for each in records for key in each}

    fields = dict(_fields(whole))
    lists = {
        name: value
        for name, value in fields.items()
        if isinstance(value, list) and value and all(isinstance(each, dict) for each in value)
    }
    lists = {name: records for name, records in lists.items() if suits(records)} or lists
    if suits([whole]) and not any(map(suits, lists.values())):
        return whole
    if len(fields) == 1 and isinstance(only := next(iter(fields.values())), list):
        return only
    if not lists:
        return whole
    name, *others = lists
    if others:
        raise ValueError(
            f"it holds several lists of records: {listed(list(lists))}. "
            "Save the one that you want in a file of its own"
        )
    left_out = listed([each for each in fields if each != name])
    note(f'The rows are those of "{name}". Left out, as they stand beside it: {left_out}.')
    return lists[name]


def _fields(value: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, inner in value.items():
        if isinstance(inner, dict):
            yield from _fields(inner, f"{prefix}{key}.")
        else:
            yield prefix + key, inner


def _document(lines: Iterable[tuple[int, str]]) -> Any:
    parts, size, last = [], 0, 0
    for number, line in lines:
        if (size := size + len(line)) > LARGEST_JSON:
            limit = LARGEST_JSON // 10**6
            raise ValueError(f"it is over {limit} MB. Give one object a line: jq -c '.[]'")
        parts.append("\n" * (number - last - 1) + line)  # an error counts the blank lines too
        last = number
    return _parse("".join(parts).rstrip(), 1)


def _parse(text: str, start: int) -> Any:
    try:
        return bounded_json.loads(text, parse_constant=lambda _: None)
    except ValueError as error:
        number = start + getattr(error, "lineno", 1) - 1
        problem = f"line {number} is not JSON ({getattr(error, 'msg', error)})"
        raise ValueError(f"{problem}. Give one object a line, or one list of objects") from None
