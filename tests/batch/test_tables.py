import csv
import json
from datetime import datetime

import openpyxl
import pytest


def table(path):
    if path.suffix == ".xlsx":
        return [list(row) for row in openpyxl.load_workbook(path).active.values]
    return list(csv.reader(path.read_text("utf-8-sig").splitlines()))


@pytest.mark.parametrize("words", [["in/"], ["in"], ["in/*.txt"], ["in/a.txt", "in/b.txt"]])
def test_files_become_a_workbook_with_no_agent(tyke, server, ws, words):
    (ws / "in").mkdir()
    (ws / "in/a.txt").write_text("Acme, 5 March 2024, 1,250.50")
    (ws / "in/b.txt").write_text("A blank form")
    found = {"vendor": "=Acme", "date": "2024-03-05", "total": 1250.5}
    server.default = lambda body: json.dumps(found if "Acme" in str(body) else dict.fromkeys(found))
    run = tyke("batch", *words, "--schema", "vendor, date, total float", "-o", "out.xlsx")
    assert run.returncode == 0 and not any(body.get("tools") for body in server.requests)
    assert table(ws / "out.xlsx") == [
        ["file", "vendor", "date", "total", "status", "error"],
        ["in/a.txt", "=Acme", datetime(2024, 3, 5), 1250.5, "done", None],
        ["in/b.txt", None, None, None, "done", None],
    ]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_a_sheets_own_columns_come_first_as_typed_and_it_resumes(tyke, server, ws, name):
    (ws / "in.csv").write_text("Order ID,Status,Tag,Tag\n007,open,a,b\n8,shut,c,d\n")
    server.default = '{"tag": "x"}'
    command = "batch", "in.csv", "--schema", "tag", "-o", name
    assert [tyke(*command, "--limit", 1).returncode, tyke(*command).returncode] == [0, 0]
    header, *rows = (row[:6] for row in table(ws / name))
    assert header == ["Order ID", "Status", "Tag", "Tag", "output.tag", "batch.status"]
    assert rows == [["007", "open", "a", "b", "x", "done"], ["8", "shut", "c", "d", "x", "done"]]
    assert len(server.requests) == 2


def test_a_workbooks_numbers_keep_their_formats(tyke, echo, ws):
    book = openpyxl.Workbook()
    for row in (["Name", "Share"], ["a", 0.15]):
        book.active.append(row)
    book.active["B2"].number_format = "0%"
    book.save(ws / "in.xlsx")
    tyke("batch", "tagger", "in.xlsx", "--prompt", "{name}", "-o", "out.xlsx")
    cell = openpyxl.load_workbook(ws / "out.xlsx").active["B2"]
    assert (cell.value, cell.number_format) == (0.15, "0%")


@pytest.mark.parametrize("words", [["tag.md", "in.csv"], ["tag.md"], ["./tag.md", "in.csv"]])
def test_an_agents_file_is_still_an_agent(tyke, server, ws, words):
    (ws / "tag.md").write_text("Tag it.")
    (ws / "in.csv").write_text("id,text\n1,a\n")
    server.default = '{"tag": "x"}'
    assert tyke("batch", *words, "--schema", "tag", stdin="a").returncode == 0
    assert "Tag it." in server.requests[0]["messages"][0]["content"]


def test_input_with_no_agent_and_no_schema_is_refused(tyke, server, ws):
    (ws / "in").mkdir()
    run = tyke("batch", "in/")
    assert run.returncode == 2 and "--schema" in run.stderr and not server.requests
