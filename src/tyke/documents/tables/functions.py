"""What tyke adds to SQLite: collations, `number`, case in any script, and dates that keep zones."""

import re
import sqlite3
from contextlib import suppress
from datetime import datetime
from functools import lru_cache, partial
from unicodedata import normalize

from tyke.documents.tables import SqlValue
from tyke.documents.tables.values import read_number

BY_SENSE = "by_sense"  # ignores case in any script, and puts 2nd before 10th
BY_MOMENT = "by_moment"  # orders times in different zones
ZONE = re.compile(r"(?<=\d\d:\d\d)((?::\d\d(?:\.\d+)?)?)(?:Z|[-+]\d\d:\d\d)$")


def add_functions(db: sqlite3.Connection) -> None:
    db.create_collation(BY_SENSE, _compare_text)
    db.create_collation(BY_MOMENT, _compare_times)
    db.create_function("number", 1, _number, deterministic=True)


def keep_zones(db: sqlite3.Connection) -> None:
    """SQLite moves a time to UTC before it takes it apart, which can change its day and month."""
    for name in ("date", "time", "datetime", "strftime"):
        db.create_function(name, -1, partial(_local, name))


def know_all_cases(db: sqlite3.Connection) -> None:
    """SQLite's own functions, which are faster, know the case of only the letters A to Z."""
    db.create_function("like", 2, _like, deterministic=True)
    db.create_function("like", 3, _like, deterministic=True)
    for name in ("lower", "upper"):
        db.create_function(name, 1, partial(_recased, name), deterministic=True)


def _like(*args: SqlValue) -> SqlValue:
    folded = [arg.casefold() if isinstance(arg, str) else arg for arg in args]
    # Folding makes two letters of ß, which one _ must still match.
    return _builtin("like", *folded) or _builtin("like", *args)


def _recased(function: str, cell: SqlValue) -> SqlValue:
    return getattr(cell, function)() if isinstance(cell, str) else _builtin(function, cell)


@lru_cache(1)
def _plain_sqlite() -> sqlite3.Connection:
    return sqlite3.connect(":memory:", check_same_thread=False)


def _local(function: str, *args: SqlValue) -> SqlValue:
    if not {"utc", "localtime", "%s", "%J"} & set(args):  # those ask for the moment itself
        args = tuple(ZONE.sub(r"\1", arg) if isinstance(arg, str) else arg for arg in args)
    return _builtin(function, *args)


def _builtin(function: str, *args: SqlValue) -> SqlValue:
    query = f"SELECT {function}({', '.join('?' * len(args))})"
    value: SqlValue = _plain_sqlite().execute(query, args).fetchone()[0]
    return value


def _number(cell: SqlValue) -> SqlValue:
    if not isinstance(cell, str):
        return cell
    number = read_number(cell, ".")
    return read_number(cell, ",") if number is None else number


@lru_cache(2**16)
def _text_key(text: str) -> tuple[bool, int, str]:
    digits = re.match(r"[0-9]{1,18}", text)
    return not digits, int(digits[0]) if digits else 0, normalize("NFKC", text).casefold()


def _compare_text(left: str, right: str) -> int:
    first, second = _text_key(left), _text_key(right)
    return (first > second) - (first < second)


def _compare_times(left: str, right: str) -> int:
    if ZONE.search(left) and ZONE.search(right):
        with suppress(ValueError):
            first, second = datetime.fromisoformat(left), datetime.fromisoformat(right)
            return (first > second) - (first < second)
    return (left > right) - (left < right)
