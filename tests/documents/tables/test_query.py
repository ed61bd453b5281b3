import datetime
import json
import re
import threading
import time

import openpyxl
import pytest
import samples
from hypothesis import given
from hypothesis import strategies as st

from tyke.core.cancel import Cancelled, CancelToken
from tyke.core.errors import ToolError
from tyke.documents.tables import is_table
from tyke.documents.tables.database import open_database
from tyke.documents.tables.query import Query
from tyke.tools.builtin.query import description_text, query_output

SPENDING = """Date,Category,Unit Price
2026-01-13,coffee,1200.50
2026-01-14,Café,2.25
2026-02-01,coffee,-3.00
2026-02-20,rent,40
"""


def described(path):
    with open_database(path, path.name) as database:
        return database.describe()


@pytest.fixture
def query(ws, ask):
    (ws / "s.csv").write_text(SPENDING)
    return lambda *args, **options: ask(*args, **options).text


def test_a_result_names_its_source(query):
    answer = query("select sum(\"unit price\") as total from t where category = 'COFFEE'")
    assert answer == "total = 1197.5\nSource: s.csv, 4 rows."


def test_rows_are_data_and_come_as_they_are_asked_for(query, ws):
    endless = "with recursive n(i) as (select 1 union all select i + 1 from n) select i from n"
    with open_database(ws / "s.csv", "s.csv") as database:
        with Query(database, endless, lambda: None).run() as result:
            assert (result.columns, next(result.rows), next(result.rows)) == (["i"], (1,), (2,))
        assert database.describe().tables[0].columns[1].values == ("Café", "coffee", "rent")


GERMAN = """Date;Category;Unit Price
13.01.2026;coffee;1.200,50 €
14.01.2026;Café;2,25 €
01.02.2026;coffee;-3,00 €
20.02.2026;rent;40 €
"""
SAVED = {
    "German": GERMAN,
    "Windows-1252": GERMAN.encode("cp1252"),
    "UTF-16 with tabs": GERMAN.replace(";", "\t").encode("utf-16"),
    "French": GERMAN.replace("1.200", "1\u202f200").replace(".", "/"),
    "American": 'Date,Category,Unit Price\n1/13/26,coffee,"$1,200.50"\n1/14/26,Café,$2.25\n'
    "2/1/26,coffee,($3.00)\n2/20/26,rent,$40\n",
    "months by name": 'Date,Category,Unit Price\n13 Jan 2026,coffee,1\'200.50\n"January 14, 2026",'
    "Café,2.25\n01-Feb-26,coffee,3.00-\n2026/02/20,rent,40\n",
    "accents apart, and full-width digits": SPENDING.replace("é", "e\u0301").replace("40", "４０"),
    "a title": "Spending\n\n" + SPENDING,
    "facts about the account": "Account,12345,\nFrom,2026-01-01,2026-02-28\n\n" + SPENDING,
    "totals": SPENDING + "Total,,1239.75\n",
    "groups over the header": "Details,,Values\n" + SPENDING,
}


@pytest.mark.parametrize("form", SAVED)
def test_a_sheet_as_people_save_it_gives_the_same_rows(query, form):
    clean = query("select * from t").partition("Source")[0]
    assert "2026-01-13 | coffee | 1200.5\n" in clean
    assert query("select * from t", SAVED[form], "other.csv").partition("Source")[0] == clean


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT SUM(unit_price) FROM t",
        "SELECT SUM(Unit Price) FROM t;",
        "SELECT SUM(UnitPrice) FROM spending",
        "SELECT SUM(s.[unit price]) FROM s",
        "SELECT SUM(unit_price) FROM s.csv",
        "SELECT SUM(unit_price) FROM 's.csv'",
        'SELECT SUM("unit_price") FROM "my data/s.csv"',
        "SELECT SUM(unit_price) FROM data/bank-2026.csv WHERE category != 'unit price'",
        '```sql\nSELECT SUM(`Unit Price`) FROM t WHERE category IN ("coffee", "Café", "rent")\n```',
    ],
)
def test_names_are_found_however_they_are_written(query, sql):
    assert " = 1239.75\nSource: s.csv" in query(sql)


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        (
            'select sum("unit prize") from t',
            'no such column: unit prize. Did you mean "Unit Price"',
        ),
        ("select * from t where category = coffee", "Text goes in 'single quotes'"),
        ("select * from t join customers", "no such table or file"),
        ("select * from orders join customers", "no such table or file"),
        ("select month(date) from t", "use strftime"),
        ("how much coffee", "syntax error"),
    ],
)
def test_an_error_lists_the_columns(query, sql, message):
    with pytest.raises(ToolError, match=re.escape(message)) as raised:
        query(sql)
    assert "- Category (text): 'Café', 'coffee', 'rent'" in str(raised.value)


def test_a_filter_that_matches_nothing_gets_the_values(query):
    assert "are: 'Café', 'coffee', 'rent'." in query("select count(*) from t where category='tea'")


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM t",
        "DROP TABLE t",
        "SELECT 1; DELETE FROM t",
        "WITH x AS (SELECT 1) UPDATE t SET category = 'x'",
        "ATTACH '{ws}/other.db' AS other",
        "VACUUM INTO '{ws}/other.db'",
        "PRAGMA writable_schema = 1",
        "SELECT load_extension('{ws}/other')",
    ],
)
def test_a_query_cannot_write_or_open_another_file(query, ws, sql):
    with pytest.raises(ToolError, match="Only one SELECT"):
        query(sql.format(ws=ws))
    assert [path.name for path in ws.iterdir()] == ["s.csv"]
    assert query("select count(*) n from t where category != 'x'").startswith("n = 4")


def test_an_endless_query_can_be_stopped_and_an_endless_result_is_cut(query):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"
    assert "[Only the first 200 rows." in query(endless.format("i"))
    token = CancelToken()
    threading.Timer(0.05, token.cancel).start()
    with pytest.raises(Cancelled):
        query(endless.format("count(*)"), check=token.check)
    with pytest.raises(ToolError, match="too big"):
        query("select zeroblob(900000000)")


@pytest.mark.parametrize(
    ("cells", "first", "note"),
    [
        (["n/a", "5", "70"], "70", 'no number in line 2 ("n/a"), and is NULL there'),
        (["5%", "12.5%"], "12.5", "is in %"),
    ],
)
def test_what_is_assumed_about_a_column_is_said(query, cells, first, note):
    data = "name;v\n" + "".join(f"x{n};{cell}\n" for n, cell in enumerate(cells))
    answer = query("select v from t order by v desc limit 1", data)
    assert answer.startswith(f"v = {first}\n")
    assert note in answer
    assert query("select count(*) n from t").count("\n") == 1


def test_a_short_table_that_adds_up_by_chance_keeps_its_last_row(query):
    assert query("select count(*) n from t", "name,n\na,1\nb,2\nc,3\n").startswith("n = 3")


@pytest.mark.parametrize("name", ["a.xlsx", "a.jsonl"])
def test_a_stored_number_is_not_read_by_the_commas_of_another_column(query, name):
    workbook = samples.workbook(["ids", "kg"], ["1,2", 1.234], ["3,4", 2.125])
    records = '{"ids": "1,2", "kg": 1.234}\n{"ids": "3,4", "kg": 2.125}'
    data = workbook if name == "a.xlsx" else records
    assert query("select sum(kg) n from t", data, name).startswith("n = 3.359\n")


@pytest.mark.parametrize(
    ("data", "sql", "value", "note"),
    [
        ("a,b\n10.00,4\n", "a / b", "2.5", ""),
        ("a;b\n10,00 €;4\n", "a / b", "2.5", "a is in €"),
        ("a,b\n10,4\n", "1.0 * a / b", "2.5", ""),
        ('a,b\n"1,2",1.234\n', "b", "1234", "1.234 is read as 1234"),
        ("a\n3,20\n4,50\n1\n", "sum(a)", "8.7", "is taken as the header"),
        ('a,b\nx,-\ny,-\nz,"1,200.50"\n', "sum(b)", "1200.5", "no number in 2 rows"),
        ('a,b\nx,"1,200 kg"\n', "sum(t.b)", "1200", "b is in kg"),
        ("a,b\nx,y\n", "sum(b = 'y')", "1", ""),
        ("a,b\n2026-01-13T10:00:00+0100,x\n", "strftime('%m %H', a)", "01 10", ""),
        ("a,b\n2026-01-13 10:00:00 UTC,x\n", "strftime('%m %H', a)", "01 10", ""),
    ],
)
def test_arithmetic_is_right_or_says_why_it_may_not_be(query, data, sql, value, note):
    result, _, *notes = query(f"select {sql} v from t", data).split("\n")
    assert result == f"v = {value}"
    assert note in notes[0] if note else not notes


def test_a_file_with_no_header_keeps_its_first_row(query):
    assert query("select sum(column_2) n from t", "2026-01-01,1.50\n2026-01-02,2.25\n")[:8] == (
        "n = 3.75"
    )


def test_a_changed_file_is_read_again(query):
    assert query("select count(*) n from t").startswith("n = 4")
    time.sleep(0.01)
    assert query("select count(*) n from t", SPENDING + "2026-03-01,tea,1\n").startswith("n = 5")


def test_each_sheet_of_a_workbook_is_a_table(query, ws):
    book = openpyxl.Workbook()
    book.active.title = "Orders"
    for row in [["Orders, 2026"], [], ["Day", "Who", "Sum"], [datetime.date(2026, 1, 2), 7, 1.5]]:
        book.active.append(row)
    people = book.create_sheet("Our people")
    for row in [["id", "name"], [7, "Ada"]]:
        people.append(row)
    book.create_sheet("Empty")
    book.create_sheet("Old").sheet_state = "hidden"
    book.save(ws / "b.xlsx")
    answer = query("select day, name from t join our_people on who = id", name="b.xlsx")
    assert answer.startswith("Day | name\n2026-01-02 | Ada\nSource: b.xlsx, sheet Orders, 1 row.")
    assert 'Other tables: "Our people"' in query("select * from b", name="b.xlsx")
    assert "Hidden sheets are left out: Old" in described(ws / "b.xlsx").notes[0]


@pytest.mark.parametrize("name", ["e.jsonl", "e.json", "e.log"])
def test_json_objects_are_rows(query, name):
    rows = [{"n": 1, "user": {"id": "a"}}, {"n": 2.5, "tags": ["x", "y"], "ok": True}]
    data = json.dumps(rows, indent=1) if name == "e.json" else "\n".join(map(json.dumps, rows))
    answer = query("select * from t", data, name)
    assert answer.startswith(
        'n | user_id | tags | ok\n1 | a | NULL | NULL\n2.5 | NULL | ["x", "y"]'
    )
    assert query("select count(*) n from t, json_each(tags)", name=name).startswith("n = 2")


@pytest.mark.parametrize(
    ("line", "fields"),
    [
        ("12:00:05 GET /cart status=404", "time 12:00:05, method GET, path /cart, status 404"),
        (
            '192.0.2.1 - - [10/Oct/2026:13:55:36 +0000] "GET /a?b=1 HTTP/1.1" 404 23 "-" "curl/8"',
            "ip 192.0.2.1, date 2026-10-10, time 13:55:36, method GET, path /a?b=1, status 404, "
            'bytes 23, message "curl/8"',
        ),
        (
            '2026-01-02 03:04:05,678 [ERROR] disk full user="Ada L" ms=12',
            "date 2026-01-02, time 03:04:05, level ERROR, user Ada L, ms 12, message disk full",
        ),
    ],
)
def test_a_log_is_a_table_of_its_fields(query, line, fields):
    names, values = query("select * from t", line + "\n", "a.log.1").split("\n")[:2]
    pairs = zip(names.split(" | "), values.split(" | "), strict=True)
    assert ", ".join(map(" ".join, pairs)) == f"{fields}, text {line}"


def test_a_description_gives_few_values_and_no_samples(ws):
    rows = "".join(f"2026-01-{n + 1:02},{'ab'[n % 2]},£{n}.50\n" for n in range(20))
    (ws / "s.csv").write_text("date,the kind,amount\n" + rows)
    assert is_table(ws / "s.csv")
    assert description_text(described(ws / "s.csv")) == (
        "Table t (s.csv, 20 rows) has the columns:\n- date (date, as YYYY-MM-DD)\n"
        "- \"the kind\" (text): 'a', 'b'\n- amount (number, in £)"
    )


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("no.csv", None, "no.csv does not exist"),
        ("e.csv", "\n", "e.csv: it is empty"),
        ("e.csv", "a,b\n1,2\n1,2,3\n", "e.csv: line 3 has 3 cells"),
        ("e.xlsx", "a,b\n", "cannot be read as a workbook"),
        ("e.jsonl", '{"a":' * 5000 + "1" + "}" * 5000, "nested more than"),
        ("e.csv", "a," * 2000 + "\n", "the limit is 900"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_read_is_named(query, name, data, message):
    with pytest.raises(ToolError, match=message):
        query("select 1", data, name)


PIECES = [
    *',;\t"\n\n\n',
    "a",
    "A",
    "_rowid_",
    "`",
    "1",
    "2.5",
    "1,5",
    "€",
    "1/2/24",
    "x=1",
    '{"a":',
    "}",
]


@given(st.lists(st.sampled_from(PIECES), max_size=40), st.sampled_from([".csv", ".tsv", ".txt"]))
def test_any_text_is_a_table_or_an_error_that_says_why(tmp_path_factory, pieces, ending):
    path = tmp_path_factory.mktemp("table") / f"a{ending}"
    path.write_text("".join(pieces))
    try:
        with open_database(path, "a") as database:
            answer = query_output(database, "select count(*) n from t", lambda: None, 4000).text
            assert answer.startswith(f"n = {database.tables[0].rows}\n")
    except ToolError as error:
        assert re.match(r"a: (line \d+|it is empty)", str(error))


@pytest.mark.parametrize(
    ("sql", "matched"),
    [
        ("select count(*) from t where category = 'tea'", False),
        ("select 'all', sum(unit_price) from t where category = 'tea' -- none", False),
        ("select date from t where category = 'tea'", False),
        ("select (select count(*) from t where category = 'tea')", False),
        ("select sum(unit_price > 9999) from t where category = 'rent'", True),
        ("select count(*) - 4 from t", True),
    ],
)
def test_a_result_says_whether_any_row_matched(query, ask, sql, matched):
    assert ask(sql).data.matched is matched


def test_a_whole_result_is_streamed_with_its_kinds(ws):
    (ws / "s.csv").write_text("day,x,n\n" + "13.01.2026,007,1.5\n" * 1000)
    with (
        open_database(ws / "s.csv", "s.csv") as database,
        Query(database, "select * from t", lambda: None).run() as result,
    ):
        assert result.kinds == ["date", "text", "number"]
        assert list(result.rows) == [("2026-01-13", "007", 1.5)] * 1000


@pytest.mark.parametrize(
    "sql",
    [
        "select sum(kg) n from t join \"towns.csv\" using (town) where land = 'Wales'",
        "select sum(a.kg) n from sales.csv a, towns.csv b where a.town = b.town and b.rowid = 2",
        "select sum(kg) n from t join `data/towns.csv` on t.town = towns.town and land = 'wales'",
        "select sum(kg) n from t where town in (select town from 'towns.csv' where rowid = 2)",
        'select sum(kg) n from t join "towns.xlsx".Sheet using (town)',
    ],
)
def test_another_file_is_a_table_under_its_name(use, ws, sql):
    (ws / "data").mkdir()
    (ws / "data/sales.csv").write_text("town,kg\nHull,1\nRhyl,4\nrhyl,7\n")
    (ws / "data/towns.csv").write_text("town,land\nHull,England\nRhyl,Wales\n")
    (ws / "towns.xlsx").write_bytes(samples.workbook(["town", "size"], ["Rhyl", 3]))
    assert use("query_table", path="data/sales.csv", sql=sql).data.rows == [(11,)]


def test_a_joined_file_passes_the_gate(use, ws, tmp_path):
    (ws / "s.csv").write_text(SPENDING)
    (outside := tmp_path / "pay.csv").write_text("who,pay\nAnn,987\n")
    (ws / ".env.csv").symlink_to(outside)
    use.mode = "ask"
    for name in (outside, ".env.csv"):
        result = use("query_table", path="s.csv", sql=f'select pay from t join "{name}"')
        assert result.status != "ok" and "987" not in result.text


@pytest.mark.parametrize("sql", ["SELECT sum(2024) FROM t", "SELECT 2024 FROM t"])
def test_a_year_that_names_a_column_is_not_taken_for_a_number(query, sql):
    with pytest.raises(ToolError, match='write "2024"'):
        query(sql, "item,2024,2025\nrent,7,8\nfood,2,1\n")
    assert "= 9" in str(query('SELECT sum("2024") FROM t WHERE "2025" < 2024'))
