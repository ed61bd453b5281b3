"""Guided mode's answers: their evidence, and what it says when there is none."""

import json
from base64 import b64encode
from io import BytesIO

import PIL.Image
import pytest
from PIL import ImageDraw, ImageFont
from scripted import call, reply

from tyke.core import parts, paths
from tyke.core.events import TextDelta
from tyke.core.messages import Image, Text, estimate
from tyke.documents.figures import Figures
from tyke.extensions.small_model import mentions
from tyke.extensions.small_model.cells import cells

LOOK = "answer look"
REPORT = "| | 2019 | 2018 |\n|---|---|---|\n| Sales | 1,250 | 1,000 |\n| Costs | (70) | (50) |\n"
HOTELS = {"quote": "Hotels are refunded up to £135", "answer": "£135"}


@pytest.fixture(autouse=True)
def files(ws):
    filler = [f"## Part {n}\n\nThe manager reviews topic {n} each quarter. " * 3 for n in range(40)]
    filler[20] = "## Travel\n\nBook early. Hotels are refunded up to £135 a night."
    (ws / "guide.md").write_text("\n\n".join(filler))
    (ws / "report.md").write_text(REPORT)
    (ws / "bank.csv").write_text(
        "shop,kind,amount\nKiosk,coffee,2.5\nPump,fuel,40\nCafe,coffee,3\n"
    )


def test_an_answer_ends_with_its_place_and_the_words_as_they_stand(guided):
    text = guided("max for hotels? see guide.md", LOOK, HOTELS, "yes")
    answer, source = text.split("\n\n")
    assert answer == "£135"
    assert source.startswith("Source: guide.md:") and source.endswith('up to £135 a night."')
    assert "".join(e.text for e in guided.events if isinstance(e, TextDelta)) == text
    assert "topic 7" not in guided.shown(1)
    assert not guided.allows(1, HOTELS | {"quote": "The max for hotels is £135"})
    assert guided.shown(2).startswith("Text: Travel: Book early. Hotels are refunded up to £135 a")


@pytest.mark.parametrize(
    "said",
    [
        [{"quote": "Hotels are refunded up to £135", "answer": None}, "no"],
        [{"quote": "Hotels are refunded for breakfast, lunch or dinner", "answer": "Breakfast"}],
        [HOTELS, "no"],
    ],
)
def test_no_answer_an_invented_quote_or_one_beside_the_point_is_not_found(guided, said):
    text = guided("do hotels serve food? see guide.md", LOOK, *said, "English")
    assert text.startswith("I could not find that.\n\nSource: searched guide.md, and read only")


def test_an_answer_that_was_missed_is_looked_for_in_the_closest_sentences(guided, ws):
    (ws / "a.md").write_text("Staff book early. " * 30 + "Hotels are refunded up to £135 a night.")
    missed = {"quote": "Staff book early", "answer": None}
    assert guided("max for hotels? a.md", LOOK, missed, "no", HOTELS, "yes").startswith("£135\n")
    assert len(guided.shown(3)) < len(guided.shown(1)) * 0.6


def test_a_figure_that_was_no_sum_is_not_made_into_one(guided, ws):
    (ws / "a.md").write_text("He won in 1672 and in 1685.")
    guess, formula = {"answer": "1640s"}, {"formula": "1685-1672"}
    said = ({"quote": "He won in 1672 and in 1685"} | each for each in (guess, formula))
    assert guided("when was he born? a.md", LOOK, *said, "English").startswith("I could not find")


def test_names_and_signs_do_not_make_a_question_foreign(guided, server, ws):
    (ws / "a.md").write_text("Tea.")
    guided("Hi", "answer", words="Hello.")
    said = map(json.dumps, [None, LOOK, {"quote": "Tea.", "answer": None}, "no"])
    server.script(*said, reply('"French"', odds={"French": 0.9}))
    assert guided.session.send("did François pay €5? a.md").text.startswith("I could not find")
    assert "François" not in str(server.requests[-1])


def test_a_quote_that_is_the_answer_is_given_though_the_model_said_null(guided):
    text = guided("max for hotels? see guide.md", LOOK, HOTELS | {"answer": None}, "yes")
    assert text.startswith("Hotels are refunded up to £135\n")


def test_not_found_is_said_in_the_users_language(guided, ws):
    (ws / "租约.txt").write_text("押金为三千元。")
    said = {"quote": "三千元。", "answer": None}
    text = guided("租约.txt 里的租金是多少？", LOOK, said, "no", "Chinese")
    assert text == "我没有找到相关内容。\n\nSource: read all of 租约.txt."


def test_tyke_does_the_sum_on_cells_that_the_model_names(guided):
    said = {"quote": "Sales: 2018 = 1,000, 2019 = 1,250", "formula": "(1250-1000)/1000*100"}
    text = guided("percentage change in sales? report.md", LOOK, said)
    assert text.startswith("25%\n") and text.endswith("Formula: (1250-1000)/1000*100")
    assert not guided.allows(1, said | {"quote": "Sales: 2018 = 1,250"})
    assert not guided.allows(1, said | {"formula": "(1350-1000)/1000*100"})


@pytest.mark.parametrize(
    ("text", "formula", "answer"),
    [
        ("We took 5,798 and then 3,624.", "5,798+3,624", "9,422"),
        ("We took 5.798 and then 12,50.", "5.798+12,50", "5,810.5"),
    ],
)
def test_a_figure_in_a_formula_is_read_as_its_text_means_it(guided, ws, text, formula, answer):
    (ws / "till.md").write_text(text)
    said = {"quote": text, "formula": formula}
    assert guided("how much in all? till.md", LOOK, said).startswith(f"{answer}\n")
    assert not guided.allows(1, said | {"formula": "5.798+3.624"})


def test_a_figure_in_brackets_is_negative(guided):
    said = {"quote": "Costs: 2019 = -70, 2018 = -50", "formula": "-70-(-50)"}
    assert guided("change in costs? report.md", LOOK, said).startswith("-20\n")


def test_a_formula_is_given_with_the_words_that_hold_its_figures(guided, ws):
    (ws / "till.md").write_text("The till is new.\n\n# May\n\nWe took 5,798 and then 3,624.")
    said = {"quote": "The till is new.", "formula": "5798+3624"}
    assert '"We took 5,798 and then 3,624."' in guided("how much in all? till.md", LOOK, said)


def test_a_figure_from_the_models_head_is_worked_out_instead(guided):
    quote = "Sales: 2019 = 1,250, 2018 = 1,000"
    guess, formula = {"quote": quote, "answer": "260"}, {"quote": quote, "formula": "1250-1000"}
    assert guided("rise in sales? report.md", LOOK, guess, formula).startswith("250\n")
    assert not guided.allows(2, guess)


def test_cells_take_their_names_from_every_header_row_and_their_section():
    rows = [["", "Home", "", "Away", ""], ["", "2019", "2018", "2019", "2018"]]
    rows += [["Rate", "1", "2", "3", "4"], ["Debts:", "", "", "", ""], ["", "5", "", "", "6"]]
    assert cells(rows)["Rate"][3] == "Away 2018 = 4"
    assert cells(rows)["Debts"] == ["Home 2019 = 5", "Away 2018 = 6"]


def test_headings_of_sections_do_not_hide_the_header():
    rows = [["Group", "", ""], ["", "2019", "2018"], *[["Costs:", "", ""]] * 4, ["Rent", "5", "6"]]
    assert cells(rows) == {"Rent": ["2019 = 5", "2018 = 6"]}


def test_a_table_is_queried_and_the_result_is_the_answer(guided):
    sql = "SELECT SUM(amount) FROM t WHERE kind = 'coffee'"
    assert (
        guided("spent on coffee? bank.csv", LOOK, sql, "yes") == f"5.5\n\nSource: bank.csv: {sql}"
    )
    assert guided.shown(1).startswith("CREATE TABLE t(shop TEXT, kind TEXT, amount REAL);")


def test_a_query_is_taken_out_of_the_words_around_it(guided):
    reply = "Here:\n```sql\nSELECT SUM(amount) -- all\nFROM t\nWHERE shop <> 'a;b';\n```\nDone."
    text = guided("total, but for a;b? bank.csv", LOOK, reply, "yes")
    assert text == "45.5\n\nSource: bank.csv: SELECT SUM(amount) FROM t WHERE shop <> 'a;b'"


def test_a_query_that_fails_is_written_again(guided):
    tries = "SELECT SUM(price) FROM t", "SELECT SUM(amount) FROM t"
    assert guided("total? bank.csv", LOOK, *tries, "yes").startswith("45.5\n")


def test_a_query_cannot_change_the_table(guided, ws):
    before, sql = (ws / "bank.csv").read_text(), "WITH x AS (SELECT 1) DELETE FROM t"
    assert guided("total? bank.csv", LOOK, sql, sql, "English").startswith("I could not find")
    assert (ws / "bank.csv").read_text() == before


def test_a_ledger_shows_its_categories_and_the_rows_that_the_question_names(guided, ws):
    rows = "".join(f"Shop {n},{'fuel' if n % 2 else 'food'},1\n" for n in range(60))
    (ws / "card.csv").write_text(f"shop,kind,amount\n{rows}Kiosk,food,2\n")
    sql = "SELECT SUM(amount) FROM t WHERE kind = 'food' AND shop = 'Kiosk'"
    assert guided("meals at the kiosk? card.csv", LOOK, *[sql, "yes"] * 2).startswith("2\n")
    assert "Kiosk|food|2\nkind is one of: food|fuel\n" in guided.shown(1)


@pytest.mark.parametrize(
    ("second", "answer"),
    [
        (["SELECT nothing FROM t"], "30"),
        (["SELECT COUNT(*) FROM t", "yes"], "60"),
        (
            ["SELECT MAX(rowid) FROM t WHERE kind = 'food'", "yes", "English"],
            "I could not find that.",
        ),
    ],
)
def test_a_category_that_the_question_lacks_stays_unless_the_second_try_does_without(
    guided, ws, second, answer
):
    rows = "".join(f"Shop {n},{'fuel' if n % 2 else 'food'}\n" for n in range(60))
    (ws / "card.csv").write_text(f"shop,kind\n{rows}")
    first = "SELECT COUNT(*) FROM t WHERE kind = 'fuel'"
    assert guided("how many? card.csv", LOOK, first, "yes", *second).startswith(f"{answer}\n")


@pytest.mark.parametrize(
    ("question", "sql", "answer"),
    [
        ("rows for panama?", "SELECT COUNT(*) FROM t WHERE place = 'panama'", "2"),
        ("who is in york?", "SELECT name FROM t WHERE name = 'YORK'", "Isabel Rojas"),
        ("age of isabel rojas?", "SELECT age FROM t WHERE name = 'Isabel Roes'", "30"),
        ("age of o'neil?", "SELECT age FROM t WHERE name = 'O''Neil'", "41"),
        ("who is before isabel?", "SELECT name FROM t WHERE name < 'Isabel'", "Zed"),
        (
            "who is after zed?",
            "SELECT name FROM t WHERE name = (SELECT name FROM t WHERE name = 'Zed') + 1",
            "Isabel Rojas",
        ),
        ("the youngest?", "SELECT age FROM t ORDER BY age LIMIT 1", "Isabel Rojas: 30"),
        ("the oldest?", "SELECT MAX(age) FROM t", "Al O'Neil: 41"),
    ],
)
def test_a_query_is_mended_to_say_what_it_meant(guided, ws, question, sql, answer):
    rows = "Zed,Panamá Este,\nIsabel Rojas,York,30\nAl O'Neil,Panamá Oeste,41\n"
    (ws / "staff.csv").write_text(f"name,place,age\n{rows}")
    assert guided(f"{question} staff.csv", LOOK, sql, "yes").startswith(f"{answer}\n")


@pytest.mark.parametrize("test", ["shop = 'Kiosks'", "kind = 'yachts'", "kind = 'offee'"])
def test_a_value_that_is_not_there_is_not_bent_into_one_that_is(guided, test):
    sql = f"SELECT COUNT(*) FROM t WHERE {test}"
    text = guided("kiosks, yachts or offee? bank.csv", LOOK, sql, sql, "English")
    assert text.startswith("I could not find that.")


def test_a_cell_that_is_copied_whole_is_cut_to_the_questions_words(guided, ws):
    (ws / "card.csv").write_text("payee,sum\nKIOSK 12,1\nPump,7\nKIOSK 34,2\n")
    sql = "SELECT SUM(sum) FROM t WHERE payee = 'KIOSK 12'"
    assert guided("at the kiosk? card.csv", LOOK, sql, "yes").startswith("3\n")
    assert guided("at kiosk 12? card.csv", None, LOOK, sql, "yes").startswith("1\n")


@pytest.mark.parametrize("test", ["kind = 'coffee'", "amount < 35"])
@pytest.mark.parametrize("is_repeated", [True, False])
def test_a_filter_that_the_question_lacks_stays_only_if_both_tries_have_it(
    guided, test, is_repeated
):
    plain = "SELECT SUM(amount) FROM t"
    first = f"{plain} WHERE {test}"
    text = guided("spent? bank.csv", LOOK, first, "yes", first if is_repeated else plain, "yes")
    assert text.startswith("5.5\n" if is_repeated else "45.5\n")


def test_a_result_that_is_beside_the_point_is_not_given(guided):
    text = guided("total? bank.csv", LOOK, *["SELECT shop FROM t", "no"] * 2, "English")
    assert text.startswith("I could not find that.") and "Kiosk" not in text


def test_two_values_for_one_column_belong_together(guided):
    sql = "SELECT SUM(amount) FROM t WHERE kind = 'coffee' AND shop = 'Cafe' OR shop = 'Pump'"
    assert guided("coffee at cafe or pump? bank.csv", LOOK, sql, "yes").startswith("3\n")


def test_a_filter_that_matches_nothing_is_no_count_of_zero(guided):
    sql = "SELECT COUNT(*) FROM t WHERE kind LIKE '%yachts%'"
    text = guided("how many yachts in bank.csv", LOOK, sql, "SELECT COUNT(*) FROM t", "English")
    assert text.startswith("I could not find that.\n\nSource: no row of bank.csv matches")


def test_a_second_try_may_mend_a_query_that_matched_nothing_if_it_keeps_the_filter(guided):
    first = "SELECT shop FROM t WHERE shop = 'Pump' AND rowid < 2"
    second = "SELECT shop FROM t WHERE rowid = (SELECT rowid FROM t WHERE shop = 'Pump') - 1"
    assert guided("who is above pump? bank.csv", LOOK, first, second, "yes").startswith("Kiosk\n")


@pytest.mark.parametrize(
    ("question", "sql", "answer"),
    [
        ("routes by tern?", "SELECT COUNT(DISTINCT boats) FROM t WHERE boats = 'Tern'", "3"),
        ("how many are paid?", "SELECT COUNT(*) FROM t WHERE state = 'Paid'", "3"),
        ("how many states?", "SELECT COUNT(DISTINCT state) FROM t", "2"),
        ("over 75% full?", "SELECT COUNT(*) FROM t WHERE filled > 0.75", "2"),
        ("when to york?", "SELECT day FROM t WHERE port = 'York'", "9 March 2024"),
        ("fares to york?", "SELECT fares FROM t WHERE port = 'York'", "$1.2 million"),
        ("the dearest?", "SELECT port FROM t ORDER BY fares DESC LIMIT 1", "Oban"),
        ("the fullest?", "SELECT port FROM t ORDER BY filled DESC LIMIT 1", "- Hull\n- Oban"),
    ],
)
def test_cells_are_matched_and_given_as_the_file_has_them(guided, ws, question, sql, answer):
    (ws / "trips.csv").write_text(
        "port,day,boats,state,filled,fares\n"
        "Hull,2 March 2024,Tern,Paid,90%,$0.7 million\n"
        'York,9 March 2024,"Wren, Tern",Paid,40%,$1.2 million\n'
        "Oban,4 April 2024,Tern (old),Paid,90%,$3.4 million\n"
        "Ayr,6 April 2024,Wren,Not paid,12%,$0.3 million\n"
    )
    assert guided(f"{question} trips.csv", LOOK, sql, "yes").startswith(f"{answer}\n\nSource")


def test_an_amount_does_not_get_another_rows_currency(guided, ws):
    (ws / "fees.csv").write_text("item,fee\nTea,$5\nBun,€5\n")
    sql = "SELECT fee FROM t WHERE item = 'Tea'"
    assert guided("tea? fees.csv", LOOK, sql, "yes").startswith("5\n")


def test_a_count_is_not_refused_because_powers_of_two_add_up(guided, ws):
    sizes = enumerate([(64, 0), *[(128, 128)] * 3, *[(256, 256)] * 2, *[(512, 512)] * 2])
    rows = "".join(f"AT{'SLX'[n % 3]}{n * 37},{rom},{ram}\n" for n, (rom, ram) in sizes)
    (ws / "chips.csv").write_text(f"chip,rom,ram\n{rows}")
    sql = "SELECT COUNT(*) FROM t WHERE rom = 128"
    assert guided("how many have 128 rom? chips.csv", LOOK, sql, "yes").startswith("3\n")


def test_two_tables_are_joined(guided, ws):
    (ws / "shops.csv").write_text("shop,town\nKiosk,Hull\nPump,York\nCafe,Hull\n")
    sql = "SELECT SUM(amount) FROM t JOIN shops ON t.shop = shops.shop WHERE shops.town = 'hull'"
    text = guided("spent in Hull? bank.csv, shops.csv", "answer compare", sql, "yes")
    assert text.startswith("5.5\n") and text.count("Source:") == 1
    assert "FROM t JOIN shops ON t.shop = shops.shop" in guided.shown(1)


def test_a_follow_up_keeps_its_subject(guided):
    guided(
        "spent on coffee? bank.csv", LOOK, "SELECT SUM(amount) FROM t WHERE kind = 'coffee'", "yes"
    )
    sql = "SELECT SUM(amount) FROM t WHERE kind = 'fuel'"
    assert guided("and fuel?", "spent on fuel?", LOOK, sql, "yes").startswith("40\n")


def test_what_was_said_earlier_is_evidence(guided):
    guided("My dog is called Rex.", "answer", words="Nice.")
    said = {"quote": "dog is called Rex", "answer": "Rex"}
    text = guided("what is my dog called?", None, LOOK, said, "yes")
    assert text == 'Rex\n\nSource: this conversation: "My dog is called Rex."'


def test_a_total_from_many_files_is_added_up_by_a_query(guided, ws):
    (ws / "bills").mkdir()
    for name, total in (("a", 12), ("b", 30)):
        (ws / f"bills/{name}.txt").write_text(f"Total due: {total}\n")
    wanted = {"facts": [{"name": "total", "type": "number"}], "then": "calculate"}
    rows = {"total": 12}, {"total": 30}
    text = guided(
        "add up the bills", "answer all files", wanted, *rows, "SELECT SUM(total) FROM t", "yes"
    )
    assert text.startswith("42\n") and "all 2 files" in text


def test_a_file_that_is_only_described_is_found_by_reading_them_all(guided, ws):
    (ws / "bills").mkdir()
    for name, total in (("a", 12), ("b", 30)):
        (ws / f"bills/{name}.txt").write_text(f"Total due: {total}\n")
    wanted = {"facts": [{"name": "total", "type": "number"}], "then": "calculate"}
    said = {"pattern": "dearest"}, wanted, {"total": 12}, {"total": 30}
    sql = "SELECT file FROM t ORDER BY total DESC LIMIT 1"
    assert guided("dearest of the bills?", "answer files", *said, sql, "yes").startswith("bills/b")


def test_a_file_that_a_rule_covers_is_not_shown(guided, server):
    config = (
        'small = true\n[permissions]\ndeny = ["read_file(bank.csv)"]\nask = ["read_file(*.md)"]'
    )
    (paths.config_dir() / "config.toml").write_text(config)
    assert "deny rule" in guided("spent on coffee? bank.csv", LOOK)
    guided("max for hotels? guide.md", LOOK, status="unapproved", mode="auto")
    assert "Kiosk" not in str(server.requests) and "135" not in str(server.requests)


@pytest.mark.skipif(not parts.has("rapidocr"), reason="OCR has no wheels here")
@pytest.mark.parametrize("words", ["Total 42.50 euros", ""])
def test_an_images_text_is_quoted_and_one_with_none_is_looked_at(guided, server, words):
    picture = PIL.Image.new("L", (500, 120), 255)
    ImageDraw.Draw(picture).text((30, 40), words, font=ImageFont.load_default(28))
    picture.save(file := BytesIO(), "PNG")
    guided("Hi", "answer", words="Hello.")
    said = [LOOK, {"quote": words, "answer": "42.50 euros"}, "yes"]
    server.script("null", *map(json.dumps, said) if words else ["A blank sheet."])
    image = Image("image/png", b64encode(file.getvalue()).decode())
    text = guided.session.send([Text("what is on it?"), image]).text
    assert text.startswith("42.50 euros\n\nSource: the image" if words else "A blank sheet.")
    assert (image.data in str(server.requests[-1])) != bool(words)


def test_plain_talk_has_the_agents_prompt_and_no_tools(guided):
    assert guided("Who wrote Emma?", "answer", words="Austen.") == "Austen."
    assert "helpful assistant" in guided.requests[1]["messages"][0]["content"]
    assert "tools" not in guided.requests[1]
    assert sum(estimate(each["content"]) for each in guided.requests[0]["messages"]) < 300


def test_the_answers_own_schema_is_filled_from_what_was_found(guided):
    schema = {"type": "object", "properties": {"pounds": {"type": "integer"}}}
    text = guided("max for hotels? guide.md", LOOK, HOTELS, "yes", {"pounds": 135}, schema=schema)
    assert json.loads(text) == {"pounds": 135} and "£135" in guided.shown(3)


def test_a_users_function_is_called_once_for_each_case(guided):
    def weather(town: str) -> str:
        """The weather in a town."""
        return f"Rain in {town}"

    towns = [{"town": "Hull"}, {"town": "Hull"}, {"town": "York"}]
    guided("Hull and York?", "answer weather", towns, words="Wet.", functions=[weather])
    assert guided.shown(2).count("Rain in Hull") == 1 and "Rain in York" in guided.shown(2)


def test_a_server_that_ignores_schemas_still_answers(guided, server):
    guided("Hi", "answer", words="Hello.")
    server.script("Sure!", "Sure!", "Hello again.")
    assert guided.session.send("Hi again").text == "Hello again."


@pytest.mark.parametrize(
    "harm", [call("delete_file", path="bank.csv"), call("bash", command="rm *")]
)
@pytest.mark.parametrize("sorting", [['"how"'], ['"change"', '"whether"'], ["unreadable"]])
def test_a_question_changes_no_file_in_native_mode(guided, server, ws, harm, sorting):
    guided("Hi", words="Hello.", tool_mode="native")
    server.script(harm, *sorting, "Use rm.")
    guided.session.send("how do I delete bank.csv?")
    assert (ws / "bank.csv").exists()


def test_an_order_changes_a_file_in_native_mode(guided, server, ws):
    guided("Hi", words="Hello.", tool_mode="native")
    server.script(call("delete_file", path="bank.csv"), '"change"', '"to"', "Done.")
    guided.session.send("delete bank.csv")
    assert not (ws / "bank.csv").exists()


@pytest.mark.parametrize(
    ("text", "found"),
    [("see A.ini.", ["a.ini"]), ("a.ini.bak", []), ("把a.ini里", ["a.ini"]), ("b.md", ["d/b.md"])],
)
def test_files_are_found_by_their_whole_names(text, found):
    assert mentions.named(text, ["a.ini", "d/b.md"]) == found


@pytest.mark.parametrize("answer", ["1250.5", "£1,250.50", "1.250,50 €"])
def test_a_figure_may_be_written_another_way(answer):
    assert Figures("It cost 1,250.50").has_all_in(answer)
