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

MOST_TIED = 20
NAME = rf"{QUOTED}|\w+"
TEXT_TEST = rf"({NAME}) ?(=|<>|!=|LIKE|NOT LIKE) ?({STRING})"
NEIGHBOUR = rf"({NAME}) = \(SELECT \1 (FROM t WHERE .*?\) [+-] 1)"
BY_ALPHABET = rf"WHERE ({NAME}) ([<>]) ('[^\d']+')( ORDER BY .*)?$"
EXTREME = r"SELECT (?:(\S+) FROM .* ORDER BY \1( \w+)? LIMIT 1|(?:MAX|MIN)\((\w+)\) FROM t\b.*)"
TOP_ROW = r"SELECT (.*)( ORDER BY (?!rowid|\d)([^\s,]+)(?: \w+)*) LIMIT 1"


def filters(sql: str) -> set[str]:
    """The stems of the words that the query looks for."""
    tests = (t for t in Statement(sql).tokens if t.clause == "where" and "strftime" not in t.calls)
    return mentions.stems(" ".join(t.name for t in tests if t.is_string or t.text[0].isdigit()))


def unsaid(sql: str, question: str) -> set[str]:
    """The words and figures that it filters by, and that may only be copied from the samples."""
    tests = [token for token in Statement(sql).tokens if token.clause == "where"]
    said, figures = mentions.stems(question), Figures(question)
    texts = {t.name for t in tests if t.is_string and "strftime" not in t.calls}
    words = {text: {stem for stem in mentions.stems(text) if not stem.isdigit()} for text in texts}
    # A month or an ordinal is a small number that the question has as a word.
    numbers = {t.text for t in tests if t.text[0].isdigit()} - {*map(str, range(13))}
    missing = {number for number in numbers if not figures.has_all_in(number)}
    return missing | {text for text in texts if words[text] and not words[text] & said}


def with_rank(sql: str) -> str:
    """For a query that takes the top row: the top rows, each after what it is ranked by."""
    if not (found := re.fullmatch(TOP_ROW, sql)) or Statement(sql).has("distinct"):
        return ""
    alias = re.search(rf"(\S+) (?i:AS) {re.escape(found[3])}(?!\w)", sql)
    return f"SELECT {alias[1] if alias else found[3]}, {found[1]}{found[2]} LIMIT {MOST_TIED}"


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
    # Of a column that must have one value, the rows are meant, and not its different values.
    sql = re.sub(rf"COUNT\(DISTINCT ({NAME})\)(?=.* \1 = (?!.* OR ))", "COUNT(*)", sql)
    # A column of percentages holds 75, and not 0.75.
    for share in re.findall(r"(\d+) ?%", task):
        if any(view.column.unit == "%" for view in views):
            sql = re.sub(rf"(?<=[<>=] ){int(share) / 100}0?(?!\d)", share, sql)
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
        # A cell may list several things, or have a remark in brackets.
        listed = sum(wanted in re.split(r"\s*[,;(]\s*", cell) for cell in cells)
        if wanted in cells and listed < 2 and not text.startswith("%"):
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
