"""Makes a small model's query say what it meant, in the table's own spelling."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from itertools import groupby

from tyke.documents.figures import Figures
from tyke.documents.tables import literal
from tyke.documents.tables.statement import QUOTED, STRING, Edit, Statement
from tyke.extensions.small_model import mentions
from tyke.extensions.small_model.table_view import ColumnView, TableView

NAME = rf"{QUOTED}|\w+"
TEXT_TEST = rf"({NAME}) ?(=|<>|!=|LIKE|NOT LIKE) ?({STRING})"
NEIGHBOUR = rf"({NAME}) = \(SELECT \1 (FROM t WHERE .*?\) [+-] 1)"
BY_ALPHABET = rf"WHERE ({NAME}) ([<>]) ('[^\d']+')( ORDER BY .*)?$"
EXTREME = r"SELECT (?:(\S+) FROM .* ORDER BY \1( \w+)? LIMIT 1|(?:MAX|MIN)\((\w+)\) FROM t\b.*)"


def has_unsaid(sql: str, tables: Sequence[TableView], question: str) -> bool:
    """Whether it filters by a word or figure that may only be copied from the sample rows."""
    tests = [token for token in Statement(sql).tokens if token.clause == "where"]
    texts = {t.name for t in tests if t.is_string and "strftime" not in t.calls}
    texts -= {v for table in tables for c in table.columns if c.is_category for v in c.values}
    words = ({stem for stem in mentions.stems(text) if not stem.isdigit()} for text in texts)
    # A month or an ordinal is a small number that the question has as a word.
    numbers = {t.text for t in tests if t.text[0].isdigit()} - {*map(str, range(13))}
    has_figures = Figures(question).has_all_in(" and ".join(numbers))
    return not has_figures or any(each and not each & mentions.stems(question) for each in words)


def mended(reply: str, tables: Sequence[TableView], task: str) -> str:
    """The query in the model's reply. Empty if there is none."""
    if not (found := re.search(rf"(?s)\b(WITH|SELECT)\s({STRING}|(?!```)[^;])*", reply)):
        return ""
    sql = re.sub(r"\s*\n\s*", " ", re.sub(r"(?m)(^| )-- .*", "", found[0]).strip())
    views = [view for table in tables for view in table.columns]
    texts = [view.name for view in tables[0].columns if view.values]
    # One more than a name, or greater than it, is the row after it.
    if (found := re.search(BY_ALPHABET, sql)) and "COUNT" not in sql:
        row = f"(SELECT rowid FROM t WHERE {found[1]} = {found[3]})"
        sql = sql.replace(found[0], f"WHERE rowid = {row} {'+' if found[2] == '>' else '-'} 1")
    elif (found := re.search(NEIGHBOUR, sql)) and found[1] in texts:
        sql = sql.replace(found[0], f"rowid = (SELECT rowid {found[2]}")
    # The largest of a column means little without the name of its row.
    top = re.fullmatch(EXTREME, sql)
    if top and texts and (top[1] or top[3]) != texts[0] and not re.search("GROUP BY|JOIN", sql):
        sql = f"SELECT {texts[0]}, {sql.removeprefix('SELECT ')}"
    # Two values for one column belong together, whatever else must hold.
    choice = rf"({NAME}) (?:=|LIKE) {STRING} OR \1 (?:=|LIKE) {STRING}"
    sql = re.sub(rf"(?<= AND ){choice}", r"(\g<0>)", sql)
    sql = re.sub(rf"(?<=WHERE ){choice}(?= AND )", r"(\g<0>)", sql)
    # SQLite takes an empty cell for the smallest.
    sql = re.sub(r"( ORDER BY (?!rowid)\S+( ASC)?)(?= LIMIT)", r"\1 NULLS LAST", sql)
    said = mentions.folded(task)
    statement = Statement(re.sub(TEXT_TEST, lambda test: _bound(test, views, said), sql))
    sources = {table.name: table.source for table in tables if table.source != table.name}
    edits = [
        Edit(each.start, each.end, source if each.has_alias else f"{source} {each.name}")
        for each in statement.tables()
        if (source := sources.get(each.name.lower()))
    ]
    return statement.edited(edits).sql


def _bound(test: re.Match[str], views: Sequence[ColumnView], task: str) -> str:
    """A test for a text, on the column that holds it, and spelt as it is there."""
    name, sign, text = test[1].strip('"`'), test[2], test[3][1:-1].replace("''", "'")
    own = [view for view in views if view.values and view.name.strip('"`') == name]
    wanted = mentions.folded(text.strip("%"))
    if text.startswith("%") != text.endswith("%") or not (own and wanted):
        return test[0]
    equals, like = ("=", "LIKE") if sign in ("=", "LIKE") else ("<>", "NOT LIKE")
    for view in [*own, *views]:
        column = test[1] if view is own[0] else view.name
        cells = {mentions.folded(value): value for value in view.values}
        if wanted not in task and not view.is_category:
            if close := get_close_matches(wanted, [each for each in cells if each in task], 1, 0.8):
                return f"{column} {equals} {literal(cells[close[0]])}"
            if any(wanted in cell for cell in cells):
                wanted = _said_part(wanted, task)
        if wanted in cells and not text.startswith("%"):
            return f"{column} {equals} {literal(cells[wanted])}"
        for folded, cell in cells.items():
            if found := re.search(rf"(?<!{mentions.LETTER}){re.escape(wanted)}", folded):
                return f"{column} {like} {literal(f'%{cell[found.start() : found.end()]}%')}"
    return test[0]


def _said_part(cell: str, task: str) -> str:
    """Shown KIOSK 12 and asked about the kiosk, a model tests for the whole of that one cell."""
    said, words = re.findall(r"\w+", task), re.finditer(r"\w+", cell)
    runs = groupby(words, key=lambda word: bool(get_close_matches(word[0], said, 1, 0.8)))
    found = [list(run) for is_said, run in runs if is_said]
    parts = [cell[run[0].start() : run[-1].end()] for run in found]
    return max(filter(mentions.telling, parts), key=len, default=cell)
