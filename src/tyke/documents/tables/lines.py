"""Reads a text file of any length line by line, and JSON records from those lines."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import IO, Any

from tyke.core import bounded_json
from tyke.core.encoding import open_text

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


def read_json(lines: Iterable[str]) -> Iterator[tuple[int, Any]]:
    """The values of JSON Lines, each with its line, or those of one list, each with its place."""
    numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    if not (first := next(numbered, None)):
        return
    if first[1].lstrip().startswith("[") or first[1].strip() == "{":
        yield from enumerate(_document(chain([first], numbered)), 1)
        return
    for number, line in chain([first], numbered):
        if line.lstrip().startswith("["):
            raise ValueError(f"line {number} opens a list. Give one object a line: jq -c '.[]'")
        yield number, _parse(line.rstrip(), number)


def _document(lines: Iterable[tuple[int, str]]) -> list[Any]:
    parts, size, last = [], 0, 0
    for number, line in lines:
        if (size := size + len(line)) > LARGEST_JSON:
            limit = LARGEST_JSON // 10**6
            raise ValueError(f"it is over {limit} MB. Give one object a line: jq -c '.[]'")
        parts.append("\n" * (number - last - 1) + line)  # an error counts the blank lines too
        last = number
    value = _parse("".join(parts), 1)
    return value if isinstance(value, list) else [value]


def _parse(text: str, start: int) -> Any:
    try:
        return bounded_json.loads(text, parse_constant=lambda _: None)
    except ValueError as error:
        number = start + getattr(error, "lineno", 1) - 1
        problem = f"line {number} is not JSON ({getattr(error, 'msg', error)})"
        raise ValueError(f"{problem}. Give one object a line, or one list of objects") from None
