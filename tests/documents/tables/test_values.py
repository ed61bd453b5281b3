"""Cells mean what a person takes them for, and a query that hangs on a guess is refused."""

from datetime import date

import pytest

from tyke.core.errors import ToolError
from tyke.documents.tables.query import AmbiguityError


def column(*cells, separator=","):
    return f"x{separator}v\n" + "".join(
        f'x{n}{separator}"{cell}"\n' for n, cell in enumerate(cells)
    )


@pytest.mark.parametrize(
    ("cells", "sql", "right"),
    [
        (["9", "10", "120", "05"], "max(v)", 120),
        (["9 kg", "10 kg", "120 kg"], "max(v)", 120),
        (["9kg", "10", "1,200kg"], "sum(v)", 1219),
        (["1 day", "5 days"], "sum(v)", 6),
        (["(7,125)", "10,000", "–"], "sum(v)", 2875),
        (["4,500²", "500[a]", "12*"], "sum(v)", 5012),
        (["01234", "00999"], "max(v)", "01234"),
        (["3.1.12", "3.1.10"], "max(v)", "3.1.12"),
        (["12 Elm", "7 Oak"], "min(v)", "7 Oak"),
        (["3", "4"], "min(v) / max(v)", 0.75),
        (["13/01/55", "14/02/72", "20/03/90"], "min(v)", "1955-01-13"),
        (["13/01/99", "14/02/03"], "max(v)", "2003-02-14"),
        (["1st March 2026", "2026年1月2日"], "min(v)", "2026-01-02"),
        (["1/13/2024 1:05 PM", "1/2/2024 9:00 AM"], "max(v)", "2024-01-13 13:05"),
        (["2026-01-31 22:00 -0500"], "strftime('%Y-%m', v)", "2026-01"),
        (["2026-01-31T22:00:00-05:00"], "date(v)", "2026-01-31"),
        (["2026-01-31 22:00 -0500"], "date(v, 'utc')", "2026-02-01"),
        (["2026-01-31 22:00 -0500", "2026-02-01 01:00 +0100"], "max(v)", "2026-01-31 22:00-05:00"),
        (["46035", "46060"], "sum(v >= '2026-02-01')", 1),
        (["46035", "46060"], "max(strftime('%m', v))", "02"),
        (["46035", "46060"], "sum(v)", 92095),
        (["20260113", "20260207"], "sum(v like '2026-01%')", 1),
        (["13.01.2026", "14.01.2026"], "sum(v = '13.01.2026')", 1),
        (["9 kg", "120 kg"], "sum(v > '10 kg')", 1),
        (["ÉCOLE", "Москва"], "sum(v = 'école' or v = 'МОСКВА')", 2),
        (["ÉCOLE 1", "Москва", "ecole"], "sum(v like 'éc%' or v like '%МОСК_А')", 2),
        (["Straße", "STRASSE"], "sum(v like '%strasse') + sum(v like 'stra_e')", 3),
        (["É 5%", "É 50"], "sum(v like 'é 5!%' escape '!')", 1),
        (["ÉMILE"], "lower(v) || upper('é') || lower(1)", "émileÉ1"),
        (["3. März 2026", "13. Okt. 2025"], "min(v) || max(v)", "2025-10-132026-03-03"),
        (["1er février 2026", "14 juil. 2026"], "min(v) || max(v)", "2026-02-012026-07-14"),
        (["5 de enero de 2026", "13-DIC-25"], "min(v) || max(v)", "2025-12-132026-01-05"),
        (["9 мая 2026 г.", "2 września 2026"], "min(v) || max(v)", "2026-05-092026-09-02"),
        (["7 ARALIK 2026", "2026년 1월 13일"], "min(v) || max(v)", "2026-01-132026-12-07"),
        (["12 Baker 2024", "3 Elm 1999"], "max(v)", "3 Elm 1999"),
        (["5", "absent", "ill", "away"], "avg(number(v))", 5),
    ],
)
def test_a_column_is_read_as_it_is_meant(value, cells, sql, right):
    assert value(f"select {sql} from t", column(*cells)) == right


def test_division_keeps_the_columns_name_and_leaves_text_alone(ask):
    data = ask("select a / b, 'x/y' /* a/b */ from t", "a,b\n3,4\n").data
    assert (data.columns[0], data.rows) == ("a / b", [(0.75, "x/y")])


THIS_YEAR = date.today().year % 100


@pytest.mark.parametrize(
    ("data", "sql", "results"),
    [
        (
            column("01/02/2024", "03/04/2024"),
            "max(v)",
            {"day first": "2024-04-03", "month first": "2024-03-04"},
        ),
        (
            column("1.234", "2.500", separator=";"),
            "max(v)",
            {"decimal point": 2.5, "decimal comma": 2500},
        ),
        (
            column(f"13/01/{THIS_YEAR + 2}", f"13/01/{THIS_YEAR + 20}"),
            "min(v)",
            {"past": f"19{THIS_YEAR + 2}-01-13", "future": f"20{THIS_YEAR + 2}-01-13"},
        ),
        (column("10", "#N/A", "21"), "sum(v)", {"skip unknown": 31}),
        (column("10", "12-15", "21"), "sum(v)", {"skip unknown": 31}),
    ],
)
def test_a_figure_that_the_file_leaves_open_is_refused_with_each_reading(value, data, sql, results):
    with pytest.raises(AmbiguityError) as raised:
        value(f"select {sql} from t", data)
    assert raised.value.results == {name: [(result,)] for name, result in results.items()}
    for name, result in results.items():
        assert f"/* {name} */" in str(raised.value)
        assert value(f"select {sql} from t /* {name} */") == result
    assert value("select count(*) from t") == data.count("\n") - 1


def test_a_doubt_refuses_no_query_that_it_does_not_affect(value):
    assert (
        value("select v from t where x = 'x0'", column("01/02/2024", "03/04/2024")) == "01/02/2024"
    )
    assert value("select count(*) from t where strftime('%Y', v) = '2024'") == 2
    assert value("select x from t where v = '03/04/2024'") == "x1"
    assert value("select sum(v) from t where x != 'x1'", column("10", "#N/A", "21")) == 31
    assert value("select sum(v) from t where v is not null") == 31


@pytest.mark.parametrize(
    ("data", "unit"),
    [
        (column("$100", "¥2000", "$5"), "v_unit"),
        (column("100 g", "2000 kg", "5 g"), "v_unit"),
        ("x,v,money\nx0,100,USD\nx1,2000,JPY\nx2,5,USD\n", "money"),
    ],
)
def test_different_units_are_not_added_or_ranked(ask, value, data, unit):
    for sql in ("sum(v) from t", f"sum(v), {unit} from t", "x from t order by v desc limit 1"):
        with pytest.raises(ToolError, match=f"GROUP BY {unit}"):
            ask(f"select {sql}", data)
    assert ask(f"select sum(v) from t group by {unit} order by 1").data.rows == [(105,), (2000,)]
    assert value("select sum(t.v) from t where x != 'x1'") == 105


@pytest.mark.parametrize(
    ("cells", "sql", "cause"),
    [
        (["5", "absent", "ill"], "avg(v)", 'holds text, such as "5"'),
        (["2026-01-13"], "max(v - '2026-01-01')", "julianday"),
        (["900", "1.2k"], "sum(v)", "mixes units"),
        (["13 Brumaire 2026"], "strftime('%m', v)", "not read as a date"),
        (["7", "8"], "sum(v > '2026-01-01')", "not read as a date"),
    ],
)
def test_what_sqlite_would_get_wrong_in_silence_is_refused(value, cells, sql, cause):
    with pytest.raises(ToolError, match=cause):
        value(f"select {sql} from t", column(*cells))


RESULTS = """Rank,Driver,Pos,Points,Gold
1,Ann[a],1st,"1,025",7
2,Bob,2nd,310†,4
3,Cy,7 (DNF),–,0
4,Di,10th,12,1
5,Ed,Ret,3,1
Total,Total,,"1,350",13
"""


@pytest.mark.parametrize(
    ("sql", "right"),
    [
        ("count(*) from t", 5),
        ("sum(points) from t", 1350),
        ("driver from t order by pos desc limit 1", "Di"),
        ("count(*) from t where pos <= 2", 2),
        ("driver from t where pos = '2nd'", "Bob"),
        ("driver from t where pos like '%dnf%'", "Cy"),
        ("driver from t where pos in ('ret', 'dsq')", "Ed"),
        (
            "driver from s where rowid = (select rowid from t u where u.driver = 'bob') + 1",
            "Cy",
        ),
    ],
)
def test_a_table_from_an_encyclopedia_needs_no_cleaning(value, sql, right):
    assert value(f"select {sql}", RESULTS) == right
