"""Which files hold rows, by their endings."""

from pathlib import Path

DELIMITED = (".csv", ".tsv")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
JSON_LINES = (".jsonl", ".ndjson")


def is_table(path: Path) -> bool:
    """Whether the file's ending says that it holds rows."""
    return path.suffix.lower() in (*DELIMITED, *WORKBOOKS, *JSON_LINES) or is_log(path)


def is_log(path: Path) -> bool:
    """True for `app.log`, and for `app.log.1` as rotation names it."""
    return path.name.lower().rstrip("0123456789.-").endswith(".log")
