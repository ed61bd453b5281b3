"""Finds the table or column that a name in a query means, however loosely it is spelt."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from tyke.documents.tables import Table, quoted, spelled
from tyke.documents.tables.database import Database
from tyke.documents.tables.statement import COMMENT, QUOTED, STRING, TableName, name_key

TEXT = f"{STRING}|{COMMENT}"  # never touched


def named_table(database: Database, named: TableName, main: Table) -> Table | None:
    """`main` is what `t` means. None if the name is that of no file, sheet or table."""
    name, sheet = named.name, named.sheet
    if name in database.others:
        tables = database.others[name]
        return _among(tables, sheet) if sheet else tables[0]
    if name.lower() == "t" or (name == main.file and not sheet):
        return main
    if table := _among(database.tables, sheet or name):
        return table
    file = PurePosixPath(main.file)
    return main if name in (file.name, file.stem) and not sheet else None


def _among(tables: Sequence[Table], name: str) -> Table | None:
    names = {name_key(table.title): table for table in reversed(tables)}
    names |= {f"t{number}": table for number, table in enumerate(tables, 1)}
    if tables[0].left_out:
        names["tleftout"] = tables[0].left_out
    every = [*tables, *(table.left_out for table in tables if table.left_out)]
    names |= {name_key(table.name): table for table in every}
    exact = next((table for table in every if table.name == name), None)
    return exact or (names.get(name_key(name)) if name_key(name) else None)


def strict(sql: str) -> str:
    """Makes a misspelt "name" an error. SQLite would take it for text, and sum that to 0."""

    def rewrite(match: re.Match[str]) -> str:
        return quoted(match[1].replace('""', '"')) if match[1] else match[0]

    string = r'"(?:[^"]|"")*"'
    value = rf"(?:[=<>]|\b(?:like|then|else)\b|\bstrftime\()\s*{string}(?!\.)"
    values = rf"\bin\s*\(\s*{string}(?:\s*,\s*{string})*"
    other = r"`[^`]*`|\[[^\]]*\]"
    return re.sub(rf'(?is){TEXT}|{other}|{value}|{values}|"((?:[^"]|"")+)"', rewrite, sql)


def with_real_names(sql: str, tables: Sequence[Table]) -> str:
    """Puts each column's name as the table has it: `unit_price` finds "Unit Price"."""
    real = [column.name for table in tables for column in table.columns]
    names = {name_key(name): name for name in real if name_key(name)}
    # A name with a space or a sign in it, left unquoted. The longest wins.
    loose = sorted((name for name in names.values() if spelled(name) != name), key=len)
    bare = "".join(rf"(?<!\w){re.escape(n)}(?!\w)|" for n in reversed(loose) if not n.isdigit())

    def rewrite(match: re.Match[str]) -> str:
        word = match["name"] or ""
        name = names.get(name_key(word))
        if not name or word.isdigit() or (word.isascii() and word.lower() == spelled(name).lower()):
            return match[0]
        return word if word[0] in '"`[' and word[1:-1] in real else quoted(name)

    return re.sub(rf"(?is){TEXT}|(?P<name>{QUOTED}|{bare}\w+\b(?!\())", rewrite, sql)
