"""Answers from a table: the model writes a query, and tyke runs it and has its result checked."""

from collections.abc import Sequence
from dataclasses import replace

from tyke.core.text import listed
from tyke.documents.tables import SqlValue
from tyke.documents.tables.statement import Statement, name_key
from tyke.extensions.small_model import mentions
from tyke.extensions.small_model.asking import FewShot
from tyke.extensions.small_model.not_found import not_found
from tyke.extensions.small_model.sql import MOST_TIED, filters, mended, unsaid, with_rank
from tyke.extensions.small_model.table_view import TableView, cell_text, described, views_of
from tyke.extensions.small_model.turn import Conclusion, GuidedTurn, Job, call
from tyke.tools.builtin.query import QueryData

PLAUSIBLE = 0.55  # the least chance that a result answers the question
SAMPLE = """\
CREATE TABLE t(day DATE, boat TEXT, port TEXT, crates REAL);
/* 2 of 40 rows
2024-03-02|Wren|Oban (north pier)|120
2024-03-09|Osprey|Hull|35
*/

"""
# A model copies the shapes of examples. That helps on a ledger, and hurts on other tables.
ASKING = FewShot(
    "You write SQLite queries. Reply with the one simplest query that answers the question, and "
    "nothing else. rowid gives the order of the rows."
)
TAUGHT = FewShot(
    f"{ASKING.instruction} Filter only by what the question says.",
    [
        (f"{SAMPLE}Question: how many trips sailed to oban?",
         "SELECT COUNT(*) FROM t WHERE port LIKE '%oban%'"),
        ("Question: who sailed after osprey?",
         "SELECT boat FROM t WHERE rowid = (SELECT rowid FROM t WHERE boat = 'Osprey') + 1"),
        ("Question: how much went out in may?",
         "SELECT SUM(crates) FROM t WHERE day LIKE '%-05-%'"),
        ("Question: what is the first port listed?", "SELECT port FROM t ORDER BY rowid LIMIT 1"),
        ("Question: which boat is listed before wren?",
         "SELECT boat FROM t WHERE rowid = (SELECT rowid FROM t WHERE boat = 'Wren') - 1"),
        ("Question: what did the wren bring in?", "SELECT SUM(crates) FROM t WHERE boat = 'Wren'"),
    ],
)  # fmt: skip
SAVING = FewShot(
    "Reply with the SQLite query for the rows that are to be saved or drawn, and nothing else.",
    [
        (f"{SAMPLE}Task: save the hull trips to h.csv", "SELECT * FROM t WHERE port = 'Hull'"),
        ("Task: chart crates by month",
         "SELECT strftime('%Y-%m', day) AS month, SUM(crates) FROM t GROUP BY 1 ORDER BY 1"),
        ("Task: put boat and day of trips with over 100 crates in big.xlsx",
         "SELECT boat, day FROM t WHERE crates > 100"),
        ("Task: total crates for each port, as p.png",
         "SELECT port, SUM(crates) FROM t GROUP BY port"),
    ],
)  # fmt: skip
RESULT = "Question: {}\nQuery: {}\nResult: {}\nDoes that answer the question?".format
CHECKING = FewShot(
    "Does the query work out exactly what was asked?",
    [
        (RESULT("how many trips sailed to oban?",
                "SELECT COUNT(*) FROM t WHERE port LIKE '%Oban%'", 4), "yes"),
        (RESULT("which boat is the biggest?",
                "SELECT port FROM t ORDER BY crew DESC LIMIT 1", "Hull"), "no"),
        (RESULT("who sailed last?",
                "SELECT boat FROM t ORDER BY rowid DESC LIMIT 1", "Osprey"), "yes"),
        (RESULT("how many crates came in march?",
                "SELECT COUNT(*) FROM t WHERE day LIKE '%-03-%'", 2), "no"),
        (RESULT("who is next after wren?", "SELECT boat FROM t WHERE rowid = "
                "(SELECT rowid FROM t WHERE boat LIKE '%Wren%') + 1", "Tern (old)"), "yes"),
        (RESULT("spent on fuel?", "SELECT SUM(amount) FROM t WHERE kind = 'Fuel'", 310.5), "yes"),
        (RESULT("total crates?", "SELECT crates FROM t WHERE crew = 4", 120), "no"),
    ],
)  # fmt: skip


def query(turn: GuidedTurn, files: Sequence[str]) -> Job[Conclusion]:
    """The model has two tries. A filter that the question does not spell out must agree in both,
    unless it is one of a column's few values, as Fuel is for "petrol", and has no rival."""
    where, question, tables = listed(files), turn.focus.question, views_of(turn, files)
    looked, unmatched, doubted, best = f"wrote no query for {where}", set[str](), "", None
    categories = {v for table in tables for c in table.columns if c.is_category for v in c.values}
    for shots in (TAUGHT, ASKING) if categories else (ASKING, TAUGHT):
        sql = written_query(turn, tables, shots)
        if not sql or unmatched - filters(sql):  # without that filter, it answers something else
            continue
        result = yield from call("query_table", path=files[0], sql=sql)
        if result.status != "ok":
            looked = f"{where}: {sql}\n{result.text.splitlines()[0].rstrip('.')}"
            continue
        data: QueryData = result.data
        if not data.matched or all(cell is None for row in data.rows for cell in row):
            looked = f"no row of {where} matches {sql}"
            unmatched = filters(sql) & mentions.telling(question)
            continue
        looked = f"the closest query of {where} does not seem to answer it: {sql}"
        shown = "; ".join(", ".join(map(cell_text, row)) for row in data.rows)
        if turn.asker.agrees(CHECKING, RESULT(question, sql, shown[:60])) < PLAUSIBLE:
            continue
        if shown == doubted or not (guessed := unsaid(sql, question)):
            best = sql, data
            break
        is_lone = not doubted and len(guessed) == 1 and guessed <= categories
        best, doubted = (sql, data) if is_lone else None, shown
    if not best:
        return not_found(turn, looked)
    sql, data = best[0], (yield from _with_ties(files[0], *best))
    text = rendered(data, _spellings(sql, tables))
    return Conclusion(text, "\n".join([f"{where}: {sql}", *data.caveats]))


def _with_ties(file: str, sql: str, data: QueryData) -> Job[QueryData]:
    """LIMIT 1 would name one of several rows that rank alike as the only one."""
    if ranked := with_rank(sql):
        result = yield from call("query_table", path=file, sql=ranked)
        rows = result.data.rows if result.status == "ok" else []
        tied = list(dict.fromkeys(row[1:] for row in rows if row[0] == rows[0][0]))
        if len(tied) > 1:
            more, caveats = len(tied) == MOST_TIED, ["These are tied.", *data.caveats]
            return replace(data, rows=tied, more=more, caveats=caveats)
    return data


def _spellings(sql: str, tables: Sequence[TableView]) -> dict[SqlValue, str]:
    """How the file writes the dates and amounts of the columns that the query selects."""
    names = {name_key(t.name) for t in Statement(sql).tokens if t.clause == "select"}
    views = (view for table in tables for view in table.columns if name_key(view.name) in names)
    found = [view.column for view in views if view.column.kind != "text"]
    return found[0].spellings if len(found) == 1 and not names & {"count", "rowid"} else {}


def written_query(turn: GuidedTurn, tables: Sequence[TableView], shots: FewShot) -> str:
    """In plain text: held to a grammar or to JSON, a small model writes worse SQL."""
    task = f"Task: {turn.focus.task}" if shots is SAVING else f"Question: {turn.focus.question}"
    asked = f"{described(tables)}\n\n{task}"
    return mended(turn.asker.write(shots, asked, most=160), tables, turn.focus.question)


def rendered(data: QueryData, spellings: dict[SqlValue, str]) -> str:
    rows = [[cell_text(spellings.get(value, value)) for value in row] for row in data.rows]
    if len(rows) == 1 and len(data.columns) <= 2:
        return ": ".join(rows[0])
    if len(data.columns) == 1:
        lines = [f"- {row[0]}" for row in rows]
    else:
        table = [data.columns, ["---"] * len(data.columns), *rows]
        lines = ["| " + " | ".join(c.replace("|", "\\|") for c in row) + " |" for row in table]
    if data.more:
        lines.append(f"\nThese are only the first {len(rows)} rows.")
    return "\n".join(lines)
