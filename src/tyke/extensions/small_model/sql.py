"""Makes a small model's query say what it meant, in the table's own spelling."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from tyke.documents.tables import literal
from tyke.extensions.small_model import mentions
from tyke.extensions.small_model.table_view import ColumnView

NAME, STRING = r"`[^`]+`|[\w.]+", r"'(?:[^']|'')*'"
TEXT_TEST = rf"({NAME}) (=|<>|!=|LIKE|NOT LIKE) ({STRING})"
NEIGHBOUR = rf"({NAME}) = \(SELECT \1 (FROM t WHERE .*?\) [+-] 1)"
BY_ALPHABET = rf"WHERE ({NAME}) ([<>]) ('[^\d']+')( ORDER BY .*)?$"


def overlooked(sql: str, views: Sequence[ColumnView], question: str) -> str:
    """Tests for the cells that the question spells out in full, and the query does not use."""
    used = mentions.stems(" ".join([sql, *(view.name for view in views)]))
    tests = (
        f"{view.name} = {literal(cell)}"
        for view in views
        if view.column.kind == "text" and len(view.values) > 1
        for cell in map(str, view.samples)
        if mentions.mentioned(question, cell) and not mentions.telling(cell) <= used
    )
    return ", ".join(tests)


def unsaid(sql: str, question: str) -> set[str]:
    """The columns that are tested for words which the question does not have."""
    tests = ((name, mentions.stems(text)) for name, _, text in re.findall(TEXT_TEST, sql))
    said = mentions.stems(question)
    return {name for name, words in tests if any(map(str.isalpha, words)) and not words & said}


def mended(sql: str, views: Sequence[ColumnView], task: str) -> str:
    numbers = [view.name for view in views if view.column.kind == "number"]
    label = next((view.name for view in views if view.column.kind == "text"), "")
    sql = sql.removesuffix(";")
    # One more than a name, or greater than it, is the row after it.
    if (found := re.search(BY_ALPHABET, sql)) and "COUNT" not in sql:
        row = f"(SELECT rowid FROM t WHERE {found[1]} = {found[3]})"
        sql = sql.replace(found[0], f"WHERE rowid = {row} {'+' if found[2] == '>' else '-'} 1")
    elif (found := re.search(NEIGHBOUR, sql)) and found[1] not in numbers:
        sql = sql.replace(found[0], f"rowid = (SELECT rowid {found[2]}")
    # Two values for one column belong together, whatever else must hold.
    choice = rf"({NAME}) (?:=|LIKE) {STRING} OR \1 (?:=|LIKE) {STRING}"
    sql = re.sub(rf"(?<= AND ){choice}", r"(\g<0>)", sql)
    sql = re.sub(rf"(?<=WHERE ){choice}(?= AND )", r"(\g<0>)", sql)
    # The largest of a column means little without the name of its row.
    top = re.fullmatch(r"SELECT (\S+) FROM .* ORDER BY \1( \w+)? LIMIT 1", sql)
    if top and label and top[1] != label and "GROUP BY" not in sql:
        sql = f"SELECT {label}, {sql.removeprefix('SELECT ')}"
    # SQLite takes an empty cell for the smallest.
    sql = re.sub(r"( ORDER BY (?!rowid)\S+( ASC)?)(?= LIMIT)", r"\1 NULLS LAST", sql)
    said = mentions.folded(task)
    return re.sub(TEXT_TEST, lambda test: _bound(test, views, said), sql)


def _bound(test: re.Match[str], views: Sequence[ColumnView], task: str) -> str:
    """A test for a text, on the column that holds it, and spelt as it is there."""
    name, sign, text = test[1], test[2], test[3][1:-1].replace("''", "'").replace("…", "%")
    texts = [view for view in views if view.column.kind == "text"]
    wanted = mentions.folded(text.strip("%"))
    is_affix = (
        sign.endswith("LIKE") and "…" not in test[3] and text.startswith("%") != text.endswith("%")
    )
    if is_affix or not wanted or name not in (view.name for view in texts):
        return test[0]
    negated = sign not in ("=", "LIKE")
    for view in sorted(texts, key=lambda view: view.name != name):
        cells = {mentions.folded(str(value)): str(value) for value in view.values}
        if wanted in cells and not text.startswith("%"):
            return f"{view.name} {'<>' if negated else '='} {literal(cells[wanted])}"
        for folded, cell in cells.items():
            if found := re.search(rf"(?<!{mentions.LETTER}){re.escape(wanted)}", folded):
                part = literal(f"%{cell[found.start() : found.end()]}%")
                return f"{view.name} {'NOT ' * negated}LIKE {part}"
        said = [folded for folded in cells if folded in task and wanted not in task]
        if miscopied := get_close_matches(wanted, said, 1, 0.8):
            return f"{view.name} {'<>' if negated else '='} {literal(cells[miscopied[0]])}"
    return test[0]
