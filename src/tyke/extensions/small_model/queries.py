"""Answers from a table: the model writes a query, which can only name what the table holds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, product

from tyke.core.errors import ToolError
from tyke.core.text import listed
from tyke.documents.tables import Table
from tyke.extensions.small_model import mentions
from tyke.extensions.small_model.asking import FewShot, matching
from tyke.extensions.small_model.evidence import readable
from tyke.extensions.small_model.not_found import not_found
from tyke.extensions.small_model.sql import mended, overlooked, unsaid
from tyke.extensions.small_model.table_view import ColumnView, described, query_pattern, view_of
from tyke.extensions.small_model.turn import Conclusion, GuidedTurn, Job, call
from tyke.tools.builtin.query import QueryData, opened
from tyke.tools.reading import kept_table

MOST_COLUMNS = 24
MOST_VALUES = 20_000  # of one column, that are looked through for the question's words
PLAUSIBLE = 0.25  # the least chance that a result answers the question
SAMPLE = """\
Table t, 40 rows:
day: '2024-03-02', '2024-03-09'
boat: 'Sea Wren II', 'Osprey'
port: 'Oban (north pier)', 'Hull'
crew: numbers up to 11
crates: numbers up to 120"""
ASKING = FewShot(
    "Answer each question with one SQLite query on table t. rowid is a row's place in the table. "
    "Filter only by what the question says.",
    [
        (f"{SAMPLE}\n\nhow many trips sailed to oban?",
         "SELECT COUNT(*) FROM t WHERE port LIKE '%oban%'"),
        ("what is the biggest boat?", "SELECT boat FROM t ORDER BY crew DESC LIMIT 1"),
        ("who sailed after osprey?",
         "SELECT boat FROM t WHERE rowid = (SELECT rowid FROM t WHERE boat = 'Osprey') + 1"),
        ("how much went out in may?", "SELECT SUM(crates) FROM t WHERE day LIKE '%-05-%'"),
        ("what is the last port listed?", "SELECT port FROM t ORDER BY rowid DESC LIMIT 1"),
        ("which port was used most?",
         "SELECT port FROM t GROUP BY port ORDER BY COUNT(*) DESC LIMIT 1"),
        ("how many crew did the sea wren have?", "SELECT crew FROM t WHERE boat = 'Sea Wren'"),
        ("how much went to hull?", "SELECT SUM(crates) FROM t WHERE port = 'Hull'"),
    ],
)  # fmt: skip
SAVING = FewShot(
    "Give the SQLite query for the rows that are to be saved or drawn.",
    [
        (f"{SAMPLE}\n\nsave the hull trips to h.csv", "SELECT * FROM t WHERE port = 'Hull'"),
        ("chart crates by month",
         "SELECT strftime('%Y-%m', day), SUM(crates) FROM t GROUP BY 1 ORDER BY 1"),
        ("put boat and crew of trips with over 100 crates in big.xlsx",
         "SELECT boat, crew FROM t WHERE crates > 100"),
        ("total crates for each port, as p.png",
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
        (RESULT("spent on fuel?", "SELECT SUM(amount) FROM t WHERE kind = 'Fuel'", 310.5), "yes"),
        (RESULT("total crates?", "SELECT crates FROM t WHERE crew = 4", 120), "no"),
    ],
)  # fmt: skip


def query(turn: GuidedTurn, files: Sequence[str]) -> Job[Conclusion]:
    where = listed(files)
    if not (sql := written_query(turn, files, ASKING)):
        return not_found(turn, f"wrote no query for {where}")
    result = yield from call("query_table", path=files[0], sql=sql)
    if result.status != "ok":
        return Conclusion(not_found(turn, "").text, f"{where}: {sql}\n{result.text}", found=False)
    data: QueryData = result.data
    if not data.matched or all(cell is None for row in data.rows for cell in row):
        return not_found(turn, f"no row of {where} matches {sql}")
    asked = RESULT(turn.focus.question, sql, " ".join(rendered(data).split())[:60])
    if turn.asker.agrees(CHECKING, asked) < PLAUSIBLE:
        return not_found(turn, f"the closest query of {where} does not seem to answer it: {sql}")
    return Conclusion(rendered(data), "\n".join([f"{where}: {sql}", *data.notes[1:]]))


def written_query(turn: GuidedTurn, files: Sequence[str], shots: FewShot) -> str:
    task = turn.focus.question if shots is ASKING else turn.focus.task
    source, rows, views = _best_table(turn, files[0], task)
    if len(files) > 1:
        join, views = _joined(views, files[1], _best_table(turn, files[1], task)[2])
        source = f"{source} {join}"
    schema = matching(query_pattern(views, saving=shots is SAVING))

    def written(shown: Sequence[ColumnView], hint: str = "") -> str:
        asked = f"{described(rows, shown, turn.context.run.redact)}\n\n{task}{hint}"
        return mended(str(turn.asker.ask(shots, asked, schema).value or ""), views, task)

    if (sql := written(views)) and (left_out := overlooked(sql, views, turn.focus.question)):
        sql = written(views, f" ({left_out})")
    elif doubted := unsaid(sql, task):
        # A filter that goes once the column's samples are hidden was only copied from them.
        blind = written([replace(v, samples=()) if v.name in doubted else v for v in views])
        if blind and not any(name in blind.partition(" WHERE ")[2] for name in doubted):
            sql = blind
    return sql.replace(" FROM t", f" FROM {source}")


def _joined(
    left: list[ColumnView], file: str, right: list[ColumnView]
) -> tuple[str, list[ColumnView]]:
    """The join on the columns that share most values, and the columns of the one table it makes."""

    def fit(pair: tuple[ColumnView, ColumnView]) -> tuple[bool, int]:
        shared = len(set.intersection(*({str(v).casefold() for v in c.values} for c in pair)))
        return bool(shared) and pair[0].name == pair[1].name, shared

    mine, theirs = max(product(left, right), key=fit)
    if not fit((mine, theirs))[1]:
        raise ToolError(f"{file} shares no column's values with the other table.")
    names = {view.name for view in left}
    views = left + [view for view in right if view is not theirs and view.name not in names]
    both = names & {view.name for view in right}
    views = [replace(view, name=f"t.{view.name}") if view.name in both else view for view in views]
    return f"JOIN `{file}` u ON t.{mine.name} = u.{theirs.name}", views


def rendered(data: QueryData) -> str:
    rows = [[_cell(value) for value in row] for row in data.rows]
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


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{round(value, 4) if abs(value) >= 1 else value:.15g}"
    return "" if value is None else " ".join(str(value).split())


def _best_table(turn: GuidedTurn, file: str, task: str) -> tuple[str, int, list[ColumnView]]:
    """The name, rows and columns of the file's table that has most of the task's words."""
    words = mentions.telling(task)
    if not kept_table(turn.context, file):
        readable(turn, file)
    with opened(turn.context, file) as database:

        def views(table: Table) -> Iterator[ColumnView]:
            for column in table.columns:
                if not column.helper:
                    values = list(islice(database.distinct(table, column), MOST_VALUES))
                    yield view_of(column, values, task, table.rows)

        options = [(table, list(views(table))) for table in database.tables]

    def fit(view: ColumnView) -> int:
        return len(words & mentions.stems(" ".join([view.name, *map(str, view.samples)])))

    def overall(option: tuple[Table, list[ColumnView]]) -> tuple[int, int]:
        named = len(words & mentions.stems(option[0].name))
        return named + sum(map(fit, option[1])), option[0].rows

    table, columns = max(options, key=overall)
    kept = sorted(columns, key=fit, reverse=True)[:MOST_COLUMNS]
    name = "t" if len(options) == 1 else f"`{table.name}` t"
    return name, table.rows, [view for view in columns if view in kept]
