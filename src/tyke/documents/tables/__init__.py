"""Tables: one reader for sheets, JSON records and logs, and read-only SQL over what it reads."""

from pathlib import Path

from tyke.documents.tables.kinds import DELIMITED, JSON_LINES, WORKBOOKS, is_log, is_table

__all__ = ["DELIMITED", "JSON_LINES", "WORKBOOKS", "describe_table", "is_log", "is_table"]


def describe_table(path: Path, name: str) -> str:
    """The row count and columns of each table in the file, which is shown as `name`."""
    from tyke.documents.tables.database import open_database

    with open_database(path, name) as database:
        return database.describe()
