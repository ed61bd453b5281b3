"""The tutorial and each recipe, run as written, with a model that makes the calls they describe."""

import csv
import json
import re
import shutil
from pathlib import Path

import docx
import pytest
from manual import run_blocks
from scripted import call, fault

from tyke.core import paths

ROOT = Path(__file__).parents[1]


def relay(body):
    """Answers with what it was last sent, so that a tool's real result reaches stdout."""
    return body["messages"][-1]["content"]


@pytest.fixture
def recipe(ws, server, monkeypatch):
    """Runs one section of the cookbook in an empty folder."""
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.com")

    def run(title):
        sections = re.split(r"(?m)^## ", (ROOT / "docs/cookbook.md").read_text())
        (ws / "page").write_text(next(s for s in sections if s.startswith(title)))
        return run_blocks(ws / "page")

    return run


@pytest.fixture
def claude(server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-real-key")
    monkeypatch.setenv("TYKE_MODEL", "claude-sonnet-5-5")


@pytest.fixture
def guided(server):
    """Scripts what a small model writes at each stage. `auto` stands in for the reader's `y`."""
    settings = 'small = true\ntool_mode = "guided"\nmode = "auto"'
    (paths.private(paths.config_dir()) / "config.toml").write_text(settings)
    return lambda *values: server.script(*map(json.dumps, values))


@pytest.fixture
def approving():
    """In place of the reader's `y`."""
    (paths.private(paths.config_dir()) / "config.toml").write_text('mode = "auto"')


def test_the_readmes_answer_has_the_form_and_the_source_that_it_shows(tyke, ws, guided):
    shutil.copytree(ROOT / "examples", ws / "examples")
    readme = (ROOT / "README.md").read_text()
    question, answer = re.search(r"(?s)bin/tyke '(.*?)'.*?```text\n(.*?)```", readme).groups()
    said = {"quote": "You can claim up to €140", "answer": answer.split("\n")[0]}
    guided("answer look", said, "yes")
    assert tyke(question).stdout == answer


def test_the_tutorial_gives_the_answers_that_it_promises(ws, server, approving):
    shutil.copy(ROOT / "examples/travel-policy.docx", ws)
    shutil.copy(ROOT / "docs/tutorial.md", ws / ".page")
    hotel = call("search_files", query="hotel", path="travel-policy.docx")
    server.script(hotel, relay, call("search_files", query="meals"), relay)
    sql = "SELECT sum(amount) FROM t WHERE category = 'hotel'"
    server.script(call("query_table", path="trip.csv", sql=sql), relay)
    server.script(call("move_file", path="trip.csv", to="march.csv"), relay)
    server.script(relay, hotel, relay, relay, call("mileage", kilometres=250), relay)

    printed = run_blocks(ws / ".page")

    promised = ["€140", "€45", "# Travel policy", "265", "march.csv", "restored trip.csv"]
    promised += ["30 days", "€140", "€80.00", "€80.00", "You work out travel claims"]
    for words, output in zip(promised, printed, strict=True):
        assert words in output
    assert (ws / "trip.csv").exists() and not (ws / "march.csv").exists()


def test_notes_are_searched_and_cannot_be_changed(recipe, server, ws):
    server.script(call("delete_file", path="may.md"), call("search_files", query="shed"), relay)
    assert "april.md:3 (Garden): The code for the bike shed is 7391." in recipe("Ask your notes")[0]
    assert (ws / "notes/may.md").exists()


def test_only_the_fuel_rows_are_saved(recipe, server, tyke, approving):
    sql = "SELECT * FROM t WHERE Category = 'Fuel'"
    server.script(call("query_table", path="bank.csv", sql=sql, save_as="fuel.xlsx"), relay)
    recipe("Save a filtered sheet")
    saved = tyke("read:fuel.xlsx").stdout
    assert "Shell" in saved and "Esso" in saved and "Boots" not in saved


@pytest.mark.parametrize(
    ("label", "kind"), [("strftime('%Y-%m', Date)", "line chart"), ("Payee", "bar chart")]
)
def test_months_give_a_line_and_payees_bars(recipe, server, ws, approving, label, kind):
    sql = f"SELECT {label}, sum(Amount) FROM t GROUP BY 1"
    server.script(call("query_table", path="bank.csv", sql=sql, save_as="months.svg"), relay)
    assert kind in recipe("Chart spending")[0] and "<svg" in (ws / "months.svg").read_text()


def test_the_leases_notice_period_stays_bold(recipe, server, ws, approving):
    lease = docx.Document()
    lease.add_paragraph("The notice period is ").add_run("two months").bold = True
    lease.save(ws / "lease.docx")
    server.script(call("edit_file", path="lease.docx", old_text="two", new_text="three"), "Done.")
    assert "three months" in recipe("Change a notice period")[0]
    runs = docx.Document(ws / "lease.docx").paragraphs[0].runs
    assert "".join(run.text for run in runs if run.bold) == "three months"


def test_receipts_become_a_workbook_in_both_ways(recipe, server, tyke, ws, approving):
    (ws / "receipts").mkdir()
    for name, total in (("a", "12.25"), ("b", "30.75")):
        (ws / f"receipts/{name}.txt").write_text(f"Dune Cafe\n2026-04-10\nTotal: {total}\n")

    def facts(body):
        total = float(re.search(r"Total: ([\d.]+)", str(body))[1])
        return json.dumps({"vendor": "Dune Cafe", "date": "2026-04-10", "total": total})

    read = call("read_all", path="receipts", question="Facts", columns="vendor, date, total float")
    save = call("query_table", path="table1", sql="SELECT * FROM t", save_as="receipts.xlsx")
    server.script(read, facts, facts, save, "Done.", facts, facts)
    recipe("Turn receipts")
    for name in ("receipts.xlsx", "expenses.xlsx"):
        assert re.search(r"(?s)Dune Cafe.*12\.25.*30\.75", tyke(f"read:{name}").stdout)


def test_the_digest_is_written_from_the_days_notes(recipe, server):
    server.script(relay)
    assert "move the launch to Friday" in recipe("A daily digest")[0]


def test_a_failed_digest_leaves_no_file(recipe, server, ws):
    server.script(fault(401, "Bad key."))
    with pytest.raises(AssertionError, match="Bad key"):
        recipe("A daily digest")
    assert not (ws / "digests").exists()


def test_each_ticket_is_tagged_once(recipe, server, ws):
    tags = {"charged": "billing", "closes": "bug", "dark": "request"}
    server.default = lambda body: json.dumps(
        {"tag": next(tag for word, tag in tags.items() if word in relay(body))}
    )
    recipe("Tag a spreadsheet")
    rows = csv.DictReader((ws / "tagged.csv").read_text("utf-8-sig").splitlines())
    assert [row["tag"] for row in rows] == [*tags.values()] and len(server.requests) == 3


@pytest.mark.parametrize(("bugs", "said"), [([], ""), (["A sign"], "The review ended with 1\n")])
def test_the_review_fails_only_if_it_finds_a_bug(recipe, server, claude, bugs, said):
    server.script(call("read_file", path="sums.py"), json.dumps({"bugs": bugs}))
    assert recipe("Review a diff")[-1] == said
    assert "+def add(a, b): return a - b" in str(server.requests[0]) and len(server.requests) == 2


def test_coder_edits_unasked_in_a_repository(recipe, server, claude):
    edit = call("edit_file", path="sums.py", old_text="a - b", new_text="a + b")
    server.script(call("read_file", path="sums.py"), edit, "Fixed.")
    assert "+def add(a, b): return a + b" in recipe("Code with Claude")[0]
