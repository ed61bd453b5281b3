import csv
import json
from base64 import b64decode
from datetime import datetime

import openpyxl
import pytest
from scripted import call

from tyke.core.events import Answer
from tyke.documents.write import workbook

ALL = {"path": "s.csv", "sql": "SELECT * FROM t"}
BY_MONTH = {"path": "s.csv", "sql": "SELECT substr(day, 1, 7), SUM(cost) FROM t GROUP BY 1"}


@pytest.fixture(autouse=True)
def sheet(ws):
    rows = (f"{n:04},2024-0{n % 9 + 1}-01,{n}.5,=cmd()" for n in range(300))
    (ws / "s.csv").write_text("\n".join(["id,day,cost,note", *rows]))


def test_the_whole_result_is_saved_and_its_text_runs_nowhere(use, ws):
    for name in ("out/a.csv", "a.xlsx"):
        assert use("query_table", **ALL, save_as=name).text.startswith(f"Saved 300 rows to {name}.")
    lines = list(csv.reader((ws / "out/a.csv").read_text("utf-8-sig").splitlines()))
    assert (len(lines), lines[2]) == (301, ["0001", "2024-02-01", "1.5", "'=cmd()"])
    saved = openpyxl.load_workbook(ws / "a.xlsx").active
    assert [cell.value for cell in saved[3]] == ["0001", datetime(2024, 2, 1), 1.5, "=cmd()"]
    assert (saved.max_row, saved["D3"].data_type) == (301, "s")


def test_the_question_shows_the_rows_and_a_no_saves_nothing(use, ws):
    use.mode, use.answers = "ask", [Answer("no")]
    assert use("query_table", **ALL, save_as="a.csv").status == "denied"
    assert "0001 | 2024-02-01 | 1.5" in use.questions[0].detail
    assert "300 rows" in use.questions[0].detail and not (ws / "a.csv").exists()


def test_a_source_that_may_not_be_read_is_not_previewed(use, ws, tmp_path):
    (tmp_path / "far.csv").write_text("name,pay\nAda,123456\n")
    use.mode = "preview"
    result = use("query_table", **ALL | {"path": str(tmp_path / "far.csv")}, save_as="a.csv")
    assert result.status != "ok" and "123456" not in result.text + result.display


@pytest.mark.parametrize(
    ("sql", "name", "cause"),
    [
        ("SELECT * FROM t", "s.csv", "cannot replace it"),
        ('SELECT * FROM t JOIN "old.csv" USING (id)', "old.csv", "cannot replace it"),
        ("SELECT * FROM t WHERE cost < 0", "old.csv", "No rows match, so old.csv was not saved"),
        ("SELECT nope FROM t", "old.csv", "nope"),
        ("SELECT * FROM t", "a.pdf", "must end in"),
        ("SELECT note FROM t", "a.png", "column of numbers"),
        ("SELECT * FROM t", "a.xlsx", "Save them as .csv"),
    ],
)
def test_nothing_is_written_when_it_should_not_be(use, ws, monkeypatch, sql, name, cause):
    monkeypatch.setattr(workbook, "MOST_ROWS", 299)
    (ws / "old.csv").write_text("id,x\n0001,y\n")
    before = {path: path.read_bytes() for path in ws.iterdir()}
    assert cause in use("query_table", path="s.csv", sql=sql, save_as=name).text
    assert {path: path.read_bytes() for path in ws.iterdir()} == before


def test_a_saved_file_that_was_edited_since_is_kept(use, ws):
    assert [use("query_table", **ALL, save_as="a.csv").status for _ in "12"] == ["ok", "ok"]
    (ws / "a.csv").write_text("mine")
    assert "has changed" in use("query_table", **ALL, save_as="a.csv").text
    assert (ws / "a.csv").read_text() == "mine"


def test_an_agent_that_may_not_write_cannot_save(tyke, server, ws):
    server.script(call("query_table", **ALL, save_as="a.csv"), "No.")
    tyke("Save it.", "--tools", "query_table", "-y")
    assert "write_file" in server.requests[1]["messages"][-1]["content"]
    assert not (ws / "a.csv").exists()


def test_a_chart_is_shown_to_the_person_alone_and_can_be_undone(tyke, server, ws):
    server.script(call("query_table", **BY_MONTH, save_as="c.png"), "Done.")
    events = map(json.loads, tyke("Chart it.", "-y", "--json").stdout.splitlines())
    (result,) = (p for e in events for p in e.get("parts", ()) if p["type"] == "result")
    assert result["text"].startswith("Saved a line chart of 9 rows to c.png.")
    assert b64decode(result["pictures"][0]["data"]) == (ws / "c.png").read_bytes()
    assert "base64" not in json.dumps(server.requests[1])
    assert tyke("undo").returncode == 0 and not (ws / "c.png").exists()
