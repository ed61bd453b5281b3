"""Workbooks as openpyxl and LibreOffice write them."""

import datetime
import io
import shutil
import subprocess
import sys

import openpyxl
import pytest
import samples
from openpyxl.comments import Comment
from openpyxl.styles import Font

from tyke.batch import inputs
from tyke.core.errors import ToolError
from tyke.documents.read import parse
from tyke.documents.tables.query import AmbiguityError

SHEETS = {
    "Cover": [["Annual report"], ["Written by", "Ann"], ["For", "The board"]],
    "Teams": [
        ["Team", "Player", 2025, None, 2026],
        [None, None, "kg", "price", "kg", "price"],
        ["Reds", "Ann", 1, 2, 3, "=E3*2"],
        [None, "Bob", 5, 6, 7, "=E4*2"],
        [None, "Cy", 9, 1, 2, "=E5*2"],
        ["Blues", "Di", 4, 4, 50, 100],
        ["Blues", "Ed", 3, 8, 1, 1200.5],
        ["Blues", "Flo", None, None, None, "=SUM(F3:F7)"],
    ],
    "Trips": [
        ["day", "fare", "tax", "toll", "share"],
        [datetime.date(2026, 1, 31), 100, 5, 30, 0.125],
        [datetime.datetime(2026, 2, 1, 9, 30), 2000, "=NA()", None, 0.5],
    ],
    "Old": [["x"]],
}


def report():
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in SHEETS.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    teams, trips = book["Teams"], book["Trips"]
    for cells in ("A1:A2", "B1:B2", "C1:D1", "E1:F1", "A3:A5"):
        teams.merge_cells(cells)
    teams.row_dimensions[6].hidden = True
    teams["B3"].comment = Comment("Left in May", "Bob")
    teams["A1"].font = Font(bold=True)
    trips["B2"].number_format, trips["B3"].number_format = '"$"#,##0.00', "[$¥-411]#,##0"
    trips["E2"].number_format = "0.0%"
    trips.merge_cells("D2:D3")
    book["Old"].sheet_state = "hidden"
    return samples.saved(book.save)


@pytest.fixture(scope="module", params=["as written", "xlsx", "ods", "xls"])
def saved(request, tmp_path_factory):
    """The report's name and bytes, after LibreOffice has saved it in each format."""
    if request.param == "as written":
        return "a.xlsx", report()
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice is not installed")
    folder = tmp_path_factory.getbasetemp() / "libreoffice"
    folder.mkdir(exist_ok=True)
    (folder / "a.xlsx").write_bytes(report())
    line = ["soffice", f"-env:UserInstallation={folder.as_uri()}/profile", "--headless"]
    line += ["--convert-to", request.param, "--outdir", "out", "a.xlsx"]
    subprocess.run(line, cwd=folder, check=True, capture_output=True, timeout=120)
    return f"a.{request.param}", (folder / "out" / f"a.{request.param}").read_bytes()


def test_a_query_sees_what_a_person_sees(ask, value, saved):
    name, data = saved
    output = ask('select team, sum("2026 price") from t group by 1 order by 1', data, name)
    assert output.data.rows == [("Blues", 1200.5), ("Reds", 24)]
    assert "sheet Teams" in output.text and "Hidden rows are left out: line 6" in output.text
    assert value("select max(day) from t", name=name) == "2026-02-01 09:30:00"
    with pytest.raises(ToolError, match="mixes units"):
        value("select sum(fare) from trips", name=name)
    with pytest.raises(AmbiguityError, match=r'line 3 \("#N/A"\)'):
        value("select sum(tax) from trips", name=name)
    with pytest.raises(AmbiguityError, match=r"gives 60\..*gives 30\."):
        value("select sum(toll) from trips", name=name)
    assert value("select toll from trips where rowid = 2", name=name) == 30


def test_reading_shows_the_grid_with_formulas_and_comments(saved):
    name, data = saved
    text = parse(data, name).text
    formula = "" if name == "a.xls" else " [=E3*2]"
    assert "|  | A | B | C | D | E | F |" in text
    assert (
        f"| 3 | Reds [merged A3:A5] | Ann [comment: Left in May] | 1 | 2 | 3 | 6{formula} |" in text
    )
    assert "| 2 | 2026-01-31 | $100.00 | 5 | 30 [merged D2:D3] | 12.5% |" in text
    assert "Di" not in text and "[Hidden rows are left out: 6.]" in text
    assert "[Hidden sheets are left out: Old.]" in text


def test_a_batch_loses_no_row(ws, saved):
    name, data = saved
    (ws / name).write_bytes(data)
    items = inputs.read([str(ws / name)], None, "Teams", set(), [], print)
    found = [(item.input["team"], item.input["player"]) for item in items]
    assert found[2:] == [("Reds", "Cy"), ("Blues", "Di"), ("Blues", "Ed"), ("Blues", "Flo")]


def test_a_total_is_known_by_its_formula(value):
    rows = [["x", "n"], ["fig", 10], ["pear", 20], ["rest", "=B2+B3"], ["tax", "=B4*0.1"]]
    assert value("select sum(n) from t", samples.workbook(*rows), "a.xlsx") == 33


def test_a_formula_that_cannot_be_worked_out_is_never_an_empty_cell(monkeypatch):
    from tyke.documents.read.sheets import workbook_text

    monkeypatch.setitem(sys.modules, "formualizer", None)
    assert "#UNCALCULATED! [=1+1]" in workbook_text(samples.workbook(["n"], ["=1+1"]), "a.xlsx")


def test_a_stray_cell_far_away_costs_nothing(ask):
    book = openpyxl.load_workbook(io.BytesIO(samples.workbook(["x", "n"], ["a", 1], ["b", 4])))
    book.active["BZ1048576"] = "oops"
    data = samples.saved(book.save)
    output = ask("select count(*), sum(n) from t", data, "a.xlsx")
    assert output.data.rows == [(2, 5)] and "BZ1048576" in output.text
    assert parse(data, "a.xlsx").text.endswith("| 1048576 |  |  | oops |\n")


def test_an_encrypted_workbook_needs_a_password(ask):
    data = b"\xd0\xcf\x11\xe0" + bytes(600) + "EncryptedPackage".encode("utf-16-le")
    with pytest.raises(ToolError, match=r"a\.xlsx needs a password"):
        ask("select 1", data, "a.xlsx")
    with pytest.raises(ToolError, match=r"a\.xlsx needs a password"):
        parse(data, "a.xlsx")
