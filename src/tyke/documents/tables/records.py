"""Makes a sheet of JSON objects, or of the fields in a log's lines."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from tyke.documents.tables.sheet import Sheet, Tell
from tyke.documents.workbook.grid import Row

FieldRecord = tuple[int, dict[str, str]]  # a line number, and cells by their column's name

MOST_COLUMNS = 500
DEEPEST = 3  # levels of a JSON object that become columns

# The group that matches gives the column its name.
LOG_FIELD = re.compile(
    r"""(?<![^\s\["(|])(?:
      (?P<key>[A-Za-z_][\w.-]{0,40})=(?P<value>"[^"]*"|[^\s,;"]*)
    | (?P<date>\d{4}[-/]\d\d[-/]\d\d|\d\d/[A-Z][a-z]{2}/\d{4}|^[A-Z][a-z]{2}\ [ \d]\d)
      (?:[T:\ ](?P<clock>\d\d:\d\d(?::\d\d)?)(?:[.,]\d+)?(?:Z|\ ?[-+]\d\d:?\d\d)?)?
    | (?P<time>\d\d:\d\d:\d\d)(?:[.,]\d+)?
    | (?P<ip>\d{1,3}(?:\.\d{1,3}){3})
    | (?P<level>TRACE|DEBUG|INFO|NOTICE|WARN(?:ING)?|ERROR|CRITICAL|FATAL
                |(?<=\[)(?:debug|info|notice|warn(?:ing)?|error|crit))
    | (?P<method>GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)\ (?P<path>\S+?)(?:\ HTTP/[\d.]+)?
      (?:"?\ (?P<status>[1-5]\d\d)(?:\ (?P<bytes>\d+))?)?
    )(?![^\s\]"),;|])[\],;]?""",
    re.VERBOSE,
)


def json_sheet(values: Iterable[tuple[int, Any]], note: Tell) -> Sheet:
    """`{"user": {"id": 1}}` has the column `user_id`. A list stays as JSON text."""
    objects = ((n, value if isinstance(value, dict) else {"value": value}) for n, value in values)
    sheet = _sheet(((number, dict(_flat(value))) for number, value in objects), note)
    sheet.typed = True
    return sheet


def log_sheet(lines: Iterable[str], note: Tell) -> Sheet:
    """The fields that logs usually have, the words that remain, and the whole line."""
    numbered = enumerate(map(str.strip, lines), 1)
    return _sheet(((number, _fields(line)) for number, line in numbered if line), note)


def _sheet(records: Iterable[FieldRecord], note: Tell) -> Sheet:
    header: list[str] = []

    def rows() -> Iterator[Row]:
        known: set[str] = set()
        for number, record in records:
            if len(header) <= MOST_COLUMNS and not record.keys() <= known:
                new = [name for name in record if name not in known]
                known.update(new)
                header.extend(new[: MOST_COLUMNS + 1 - len(header)])
                if len(header) > MOST_COLUMNS:
                    note(f"From line {number} on, fields past {MOST_COLUMNS} columns are left out.")
            yield Row(number, [record.get(name, "") for name in header])

    return Sheet(header, rows(), decimal=".", by_hand=False)


def _flat(value: dict[str, Any], prefix: str = "", depth: int = 1) -> Iterator[tuple[str, str]]:
    for key, inner in value.items():
        if isinstance(inner, dict) and depth < DEEPEST:
            yield from _flat(inner, f"{prefix}{key}_", depth + 1)
        else:
            text = inner if isinstance(inner, str | None) else json.dumps(inner, ensure_ascii=False)
            yield _encodable(prefix + key), _encodable(text or "")


def _encodable(text: str) -> str:
    # JSON can spell half of a surrogate pair, which SQLite refuses.
    return text if text.isascii() else text.encode(errors="replace").decode()


def _fields(line: str) -> dict[str, str]:
    fields: dict[str, str] = {}

    def take(match: re.Match[str]) -> str:
        if match["key"]:
            found = {match["key"]: match["value"].strip('"')}
        else:
            groups = match.groupdict().items()
            found = {"time" if name == "clock" else name: text for name, text in groups if text}
        if found.keys() & fields.keys():
            return match[0]  # a second address or time is part of the message
        fields.update(found)
        return ""

    words = [word for word in LOG_FIELD.sub(take, line).split() if word.strip('[]"-|:')]
    if words:
        fields.setdefault("message", " ".join(words))
    return fields | {"text": line}
