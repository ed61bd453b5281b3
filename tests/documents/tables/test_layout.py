"""A sheet's tables, headers and totals are found as a person would find them."""

import random

import pytest

from tyke.documents.tables.query import AmbiguityError


def lines(text):
    return text.replace(" / ", "\n") + "\n"


def dated(*amounts):
    rows = (f"2026-01-{day:02},thing {chr(96 + day) * 3},{n}" for day, n in enumerate(amounts, 1))
    return "day,what,n / " + " / ".join(rows)


@pytest.mark.parametrize(
    ("sheet", "total", "count"),
    [
        (
            "x,n / fig,10 / pear,20 / Subtotal,30 / kale,100 / leek,7 / Subtotal,107 / Total,137",
            137,
            4,
        ),
        ("x,n / fig,10 / pear,20 / 果物,30 / kale,100 / leek,7 / 野菜,107 / 合計,137", 137, 4),
        ("x,n / aa,10 / bb,20 / cc,30 / Zwischen,60 / dd,5 / ee,5 / Zwischen,10 / Alle,70", 70, 5),
        ("x,n / fig,12 / pear,25 / Fruit,37 / kale,9 / Veg,9 / Everything,46", 46, 3),
        ("x,n / fig,12 / pear,25 / Fruit,37 /  / kale,9 / leek,8 / Veg,17", 54, 4),
        ("x,n / rent,812.50 / food,233.10 / bus,41.00 / Итого,1086.60", 1086.6, 3),
        ("x,n / Total,1237 / Peru,811 / Chad,233 / Fiji,193", 1237, 3),
        ("x,n / Ann,2 / Bob,1 / Cy,3 / Grand Total:,6", 6, 3),
        ("x,n / Ann,10 / Bob,20 / TOTAL,30", 30, 2),
        ("x,n / Total Gym,40 / Rent,812 / Bus,41 / Food,233 / Total,1126", 1126, 4),
        ("x,n / 家賃,812 / 食費,233 / バス,41 / 合計,1086", 1086, 3),
        ("x,n / Jan,812 / Feb,233 / Mar,41 / Quarter,1086", 1086, 3),
        ("x,n / Ann,812 / Bob,233 / Cy,41 /  / Team,1086", 1086, 3),
        ("x,n,m / Ann,812,17 / Bob,233,40 / Cy,41,9 / Team,1086,66", 1086, 3),
        ("x,n,tax / Ann,810,162 / Bob,230,46 / Cy,40,8 / Total,1080,216", 1080, 3),
        ("x,n / Fruit,37 / fig,12 / pear,25 / Veg,170 / kale,91 / leek,79", 207, 4),
        ("x,n,m / fig,10,7 / pear,20,4 / kale,30,12 / Suma,60,23", 60, 3),
        ("x,n / fig,33.3 / pear,41.3 / kale,25.3 / Yhteensä,100.0", 99.9, 3),
        ("x,n / fig,120 / pear,45 / Net,165 / VAT,33 / Due,198", 198, 3),
        ("x,y,n / fig,a,10 / pear,b,25 / All,,35 / Exported today,,", 35, 2),
        ("x,y,n / fig,a,10 / pear,b,25 / kale,c,10 / All,,45 / Mean,,15", 45, 3),
        (dated(10, 20) + " / Total,,30", 30, 2),
        ("x,n / Fruit, / fig,12 / pear,25 /  / Veg, / kale,9 / leek,8 /  / Source: a shop,", 54, 4),
        ("x,n / aa,12 / bb,25 / Sub,37 / cc,0 / Sub,0 / dd,9 / ee,4 / Sub,13 / All,50", 50, 5),
        # Real rows that equal a sum.
        (dated(10, 20, 30, 40, 100), 200, 5),
        (dated(12.5, 30.2, 7.99, 50.69), 101.38, 4),
        ("x,n / Ann,10 / Bob,20 / Cy,30 / Di,40", 100, 4),
        ("x,n / Ann,10 / Bob,20 /  / Cy,30 / Di,5", 65, 4),
        ("x,n / Jan,100 / Feb,200 / Mar,300", 600, 3),
        ("x,n / tea,2.5 / bun,3.2 / tea,5.7", 11.4, 3),
        ("id,x,n / 1,Ann,12 / 2,Bob,35 / 3,Cy,47", 94, 3),
        ("x,n / Ann,5 / Bob,5", 10, 2),
        ("x,n / Shell,52.10 / Total,48.75 / Esso,61.30 / Total,20.15", 182.3, 4),
        ("day,n,tax / 2026-01-01,815,163 / 2026-01-02,235,47 / 2026-01-03,1050,210", 2100, 3),
        ("x,n / Ann,30 / Bob,20 / Cy,10", 60, 3),
        ("x,n / Ann,10 / Bob,21 / Cy,", 31, 3),
    ],
)
def test_totals_are_left_out_and_real_rows_are_not(ask, sheet, total, count):
    rows = ask("select round(sum(n), 2), count(*) from t", lines(sheet)).data.rows
    assert rows == [(total, count)]


def test_long_tables_of_small_numbers_lose_no_row(value):
    chance = random.Random(1)
    for _ in range(20):
        numbers = [(chance.randint(0, 6), chance.randint(-3, 9)) for _ in range(150)]
        rows = (f"{''.join(chance.choices('abcdefg', k=6))},{a},{b}\n" for a, b in numbers)
        assert value("select count(*) from t", "x,a,b\n" + "".join(rows)) == 150


@pytest.mark.parametrize(
    ("sheet", "both"),
    [
        ("x,n / fig,10 / pear,20 / rest,30", (60, 30)),
        ("x,y,n / fig,a,100 / pear,b,37 / Total,,140", (277, 137)),
    ],
)
def test_a_row_that_may_be_a_total_refuses_only_what_it_changes(ask, value, sheet, both):
    with pytest.raises(AmbiguityError, match="line 4") as raised:
        value("select sum(n) from t", lines(sheet))
    assert raised.value.results == {"all rows": [both[:1]], "no totals": [both[1:]]}
    assert value("select sum(n) from t /* all rows */") == both[0]
    assert value("select sum(n) from t -- no totals") == both[1]
    assert value("select count(*) from t where x = 'fig'") == 1
    assert len(ask("select * from t").data.rows) == 3


@pytest.mark.parametrize(
    "sheet",
    [
        "x,n / Ann,812 / Bob,233 / Cy,41 / Di,1086",
        "x,n / Di,1086 / Ann,812 / Bob,233 / Cy,41",
        "x,n,tax / Ann,812,162.4 / Bob,233,46.6 / Cy,41,8.2 / Di,1086,217.2",
        "n / 812 / 233 / 41 / 1086",
    ],
)
def test_a_row_like_the_others_is_not_dropped_for_one_unlikely_sum(value, sheet):
    with pytest.raises(AmbiguityError) as raised:
        value("select sum(n) from t", lines(sheet))
    assert raised.value.results == {"all rows": [(2172,)], "no totals": [(1086,)]}


def test_rows_that_are_left_out_are_named_and_can_be_queried(ask, value):
    output = ask("select sum(n) from t", lines("x,y,n / fig,a,10 / pear,b,25 / All,,35"))
    assert 'totals of other rows: line 4 ("All")' in output.text
    assert value("select n from t_left_out") == 35


def test_blanks_under_a_groups_name_are_not_guessed(value):
    sheet = lines("team,who,n / Reds,Ann,1 / ,Bob,4 / Blues,Cy,9 / ,Di,2")
    assert value("select sum(n) from t", sheet) == 16
    with pytest.raises(AmbiguityError, match="the one above"):
        value("select sum(n) from t where team = 'Reds'")
    assert value("select sum(n) from t where team = 'Reds' /* blank as above */") == 5


def test_a_heading_among_the_rows_names_their_section(value):
    sheet = lines("x,n / Fruit, / fig,12 / pear,25 /  / Veg, / kale,9 / leek,8")
    assert value("select sum(n) from t where section = 'veg'", sheet) == 17


@pytest.mark.parametrize(
    ("sheet", "columns", "count"),
    [
        (
            ",2025,,2026, / x,kg,price,kg,price / fig,1,2,3,4",
            "x|2025 kg|2025 price|2026 kg|2026 price",
            1,
        ),
        (
            "x,2025,,2026, / ,kg,price,kg,price / fig,1,2,3,4",
            "x|2025 kg|2025 price|2026 kg|2026 price",
            1,
        ),
        ("In thousands,,First half / ,Jan,Feb / fig,1,2 / kale,4,9", "column 1|Jan|Feb", 2),
        ("In thousands,First half, / ,2025,2026 / fig,1,2 / kale,4,9", "column 1|2025|2026", 2),
        ("In thousands,First half / ,sales / fig,1 / kale,4", "column 1|sales", 2),
        ("x,weight,price / ,-,€ / fig,1,2 / kale,4,9", "x|weight|price", 2),
        ("Ann,10 / Bob,20 / Cy,31", "column 1|column 2", 3),
        ("Scores / Ann,10 / Bob,20 / Cy,31", "column 1|column 2", 3),
        ("1,2,3 / 4,5,6 / 7,8,10", "column 1|column 2|column 3", 3),
        ("5 / 8 / 21", "column 1", 3),
        ("Ann,1990 / Bob,1985 / Cy,2001", "column 1|column 2", 3),
        ("x,2024,2025 / rent,1200,1300 / food,900,950", "x|2024|2025", 2),
        ("x,2024 / rent,7 / food,2", "x|2024", 2),
        ("team,1,2,3 / Reds,4,0,2 / Blues,1,1,7", "team|1|2|3", 2),
        ("x,2026-01-01,2026-02-01 / rent,5,6", "x|2026-01-01|2026-02-01", 1),
        ("x,1st,2nd / Ann,5,6 / Bob,1,9", "x|1st|2nd", 2),
        ("name,town,note / Ann,,hi / Bob,Hull,ho", "name|town|note", 2),
        (
            "name,,score / Ann,Hull,n/a / Bob,York,5 / Cy,Ely,7",
            "name|column 2|score|score_as_written",
            3,
        ),
    ],
)
def test_the_header_is_found(ask, sheet, columns, count):
    data = ask("select * from t", lines(sheet)).data
    assert ("|".join(data.columns), len(data.rows)) == (columns, count)


def test_what_stands_above_the_header_is_told(ask):
    sheet = lines("In thousands,,First half / ,Jan,Feb / fig,1,2 / kale,4,9")
    assert "In thousands" in ask("select sum(jan) from t", sheet).text


def test_a_first_row_that_may_be_a_header_is_not_guessed(value):
    with pytest.raises(AmbiguityError, match="may be the header"):
        value("select sum(column_2) from t", lines("x,2024 / rent,1200 / food,900"))
    assert value("select sum(column_2) from t /* header */") == 2100


@pytest.mark.parametrize(
    "sheet",
    [
        "x,kg / fig,1 / pear,4 /  /  / town,people / Hull,70 / Ely,20 / Rye,9",
        "x,kg / fig,1 / pear,4 /  / Towns / town,people,area / Hull,70,1 / Ely,20,5 / Rye,9,2",
        "x,kg,price / fig,1,3 / pear,4,8 /  / town,people / Hull,70 / Ely,20 / Rye,9",
        "x,kg,,town,people / fig,1,,Hull,70 / pear,4,,Ely,20 / ,,,Rye,9",
        "x,kg,,, / fig,1,,town,people / pear,4,,Hull,70 / ,,,Ely,20 / ,,,Rye,9",
    ],
)
def test_each_table_of_a_sheet_is_its_own(ask, sheet):
    first = ask("select sum(kg), count(*) from t", lines(sheet))
    assert first.data.rows == [(5, 2)] and "Other tables: t2" in first.text
    for name in ("t", "t2"):
        assert ask(f"select sum(people), count(*) from {name}").data.rows == [(99, 3)]


def test_tables_with_the_same_header_go_by_their_titles(value):
    sheet = lines("May / x,kg / fig,1 / pear,4 /  / June / x,kg / fig,7 / pear,9")
    assert value("select sum(kg) from t", sheet) == 5
    assert value("select sum(kg) from june") == 16


@pytest.mark.parametrize(
    "sheet",
    [
        "x,n / fig,1 / pear,4 /  / kale,n/a / leek,7",
        "x,y,,n,m / fig,a,,1,2 / pear,b,,4,7 / kale,c,,7,1 / leek,d,,,",
        "x,n /  / fig,1 /  / pear,4 /  / kale,0 /  / leek,7",
    ],
)
def test_empty_rows_and_columns_inside_a_table_do_not_cut_it(ask, sheet):
    assert ask("select sum(n), count(x) from t", lines(sheet)).data.rows == [(12, 4)]


def test_a_table_in_a_document_is_queried_like_a_sheet(value):
    text = "# Fruit\n\n| x | kg |\n|-|-|\n| fig | 1,200 |\n| pear | (25) |\n\n# Towns\n\n"
    text += "| town | people |\n|-|-|\n| Hull | 70 |\n"
    assert value("select sum(kg) from t", text, "a.md") == 1175
    assert value("select people from towns", name="a.md") == 70


def test_a_web_page_keeps_its_merged_cells(ask):
    page = """<table><tr><th rowspan=2>Team<th colspan=2>2025<th colspan=2>2026
    <tr><th>W<th>L<th>W<th>L<tr><td rowspan=2>Reds<td>1<td>2<td>4,500<sup>2</sup><td>4
    <tr><td>5<td>6<td>7<sup>[a]</sup><td>8</table>"""
    output = ask('select team, sum("2026 W") from t group by 1', page, "a.html")
    assert output.data.rows == [("Reds", 4507)]
