import re
from datetime import datetime, time
from zipfile import ZipFile

import openpyxl
import pytest
import xlsxwriter

TYPES = "[Content_Types].xml"


def cells(path, sheet=0, values=False):
    return list(openpyxl.load_workbook(path, data_only=values).worksheets[sheet].values)


def parts(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repack(path, change):
    changed = change(parts(path))
    with ZipFile(path, "w") as archive:
        for name, data in changed.items():
            archive.writestr(name, data)


@pytest.mark.parametrize(
    ("column", "stored"),
    [
        (["7", "-1,234.50", "(12.00)", "£9.99", "12.5%"], [7, -1234.5, -12, 9.99, 0.125]),
        (["1.234,50", "2,5", "1.000"], [1234.5, 2.5, 1000]),
        (["2500000000", "4100000000"], [2500000000, 4100000000]),
        (["2024-03-05", "5 March 2024"], [datetime(2024, 3, 5)] * 2),
        (["03/04/2024", "25/04/2024"], [datetime(2024, 4, 3), datetime(2024, 4, 25)]),
        (["03/04/2024", "04/25/2024"], [datetime(2024, 3, 4), datetime(2024, 4, 25)]),
        (["03/04/2024", "1899-01-01", "2024-02-30", "2024-01-01T10:00+02:00"], None),
        (["02134", "90210"], None),
        (["5551234567", "2125550199"], None),
        (["+447700900123", "612 345 678", "4111111111111111", "12E3", "1-2-34"], None),
        (["=1+1", "{=A1}", "@SUM(A1)", "https://example.com", "mailto:a@b.c"], None),
    ],
)
def test_cells_are_typed_only_where_nothing_is_lost(use, ws, column, stored):
    use("write_file", path="a.xlsx", content="\n".join(["v,n", *(f'"{c}",1' for c in column)]))
    _, *found = openpyxl.load_workbook(ws / "a.xlsx").active["A"]
    assert [cell.value for cell in found] == (stored or column)
    assert not any(cell.hyperlink or cell.data_type == "f" for cell in found)


def test_markdown_tables_become_sheets_with_a_frozen_header_and_fitted_columns(use, ws):
    table = "| Item | Cost |\n|---|--:|\n| **A long name \\| of a thing** | 2*3*4 |\n"
    result = use("write_file", path="a.xlsx", content=f"Hello\n\n# Q1/Q2\n{table}\n{table}")
    book = openpyxl.load_workbook(ws / "a.xlsx")
    assert book.sheetnames == ["Q1 Q2", "Sheet2"]
    assert list(book.active.values)[1] == ("A long name | of a thing", "2*3*4")
    assert book.active.freeze_panes == "A2" and book.active["B1"].font.bold
    assert book.active.column_dimensions["A"].width > 24
    assert result.text == "Saved 2 rows to a.xlsx.\nLeft out, as it is in no table: Hello"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "CSV or a Markdown table"),
        ('[{"a": 1}]', "CSV or a Markdown table"),
        ("a,b\nx,1,200", "Row 2 has 3 cells"),
        ("a|b\n-|-\n1|2|3", "more cells"),
        ('a,b\n"x,1', "not valid CSV"),
        ("a\n" + "x" * 40_000, "more than an Excel cell holds"),
    ],
    ids=range(6),
)
def test_rows_that_would_lose_something_are_refused(use, ws, content, cause):
    assert cause in use("write_file", path="a.xlsx", content=content).text
    assert not (ws / "a.xlsx").exists()


@pytest.fixture
def book(ws):
    with xlsxwriter.Workbook(ws / "b.xlsx") as made:
        sheet, other, plain = map(made.add_worksheet, ("Costs", "Year's sum", "Plain"))
        money = made.add_format({"num_format": "0.00", "bold": True})
        sheet.write_column("A1", ["a", "b", "c"])
        sheet.write_column("B1", [1, 2, 3], money)
        for row in (1, 2, 3):
            sheet.write_formula(f"C{row}", f"=B{row}*$B$1+SUM(B:B)", None, row + 6)
        sheet.write_array_formula("D1:D3", "{=B1:B3*2}", None, 2)
        sheet.merge_range("A5:C5", "Title", money)
        sheet.write_blank("E1", None, made.add_format({"num_format": "hh:mm"}))
        sheet.write_comment("B2", "Checked")
        sheet.insert_textbox("G1", "A shape")
        for place, column in (("G9", "Costs!$C$1:$C$3"), ("G30", "Plain!$A$1:$A$2")):
            chart = made.add_chart({"type": "bar"})
            chart.add_series({"values": f"={column}"})
            sheet.insert_chart(place, chart)
        other.write_formula("A1", "=SUM(Costs!B1:B3)", None, 6)
        other.add_table("C1:D3", {"data": [[1, 2], [3, 4]], "name": "T"})
        other.write_formula("D2", "=SUM([Column1])", None, 4)
        other.write_formula("A2", "=SUM(T[Column1])", None, 4)
        plain.write_column("A1", [5, 6])

    def share(found):
        name, shared = "xl/worksheets/sheet1.xml", b'<f t="shared" si="0"'
        found[name] = re.sub(rb"<f>B[23]\*.*?</f>", shared + b"/>", found[name])
        found[name] = found[name].replace(b"<f>B1*", shared + b' ref="C1:C3">B1*')
        kind = b'<Default Extension="bin" ContentType="application/vnd.ms-office.vbaProject"/>'
        found[TYPES] = found[TYPES].replace(b"<Default", kind + b"<Default", 1)
        return found | {"xl/vbaProject.bin": b"macros"}

    repack(ws / "b.xlsx", share)
    return ws / "b.xlsx"


def test_a_cell_is_set_and_all_that_depends_on_it_follows(use, book):
    before = parts(book)
    assert use("edit_file", path="b.xlsx", cell="b2", new_text="20").status == "ok"
    after = parts(book)
    assert [row[1:4] for row in cells(book, values=True)[:3]] == [
        (1, 25, 2),
        (20, 44, 40),
        (3, 27, 6),
    ]
    assert cells(book, 1, values=True)[0][0] == 24
    assert openpyxl.load_workbook(book).active["B2"].font.bold
    changed = {name for name in before if before[name] != after[name]}
    assert changed <= {
        *("xl/workbook.xml", "xl/charts/chart1.xml"),
        *("xl/worksheets/sheet1.xml", "xl/worksheets/sheet2.xml"),
    }
    assert b"numCache" in before["xl/charts/chart1.xml"]
    assert b"numCache" not in after["xl/charts/chart1.xml"]


def test_the_first_of_a_shared_formula_is_set_without_the_rest(use, book):
    result = use("edit_file", path="b.xlsx", cell="C1", new_text='=xlookup("b",A1:A3,B1:B3)')
    assert result.text.endswith("which gives 2.")
    assert [row[2] for row in cells(book)[:3]] == [
        '=_xlfn.XLOOKUP("b",A1:A3,B1:B3)',
        "=B2*$B$1+SUM(B:B)",
        "=B3*$B$1+SUM(B:B)",
    ]


def test_values_that_cannot_be_worked_out_are_not_kept(use, book):
    result = use("edit_file", path="b.xlsx", cell="F1", new_text="=IFERROR(MyMacro(B1),0)")
    assert "no values until" in result.text and "gives" not in result.text
    assert [row[2:6] for row in cells(book, values=True)[:3]] == [(None,) * 4] * 3
    assert "MYMACRO" in cells(book)[0][5] and cells(book, 1, values=True)[0][0] is None
    assert "#UNCALCULATED!" in use("read_file", path="b.xlsx").text


@pytest.mark.parametrize(
    ("cell", "text", "value"),
    [
        ("B2", "2024-03-05", datetime(2024, 3, 5)),
        ("AA9", "15%", 0.15),
        ("E1", "14:30", time(14, 30)),
        ("A4", "007", "007"),
        ("A4", "'=1", "=1"),
        ("A5", " <a> & b", " <a> & b"),
        ("A1", "true", True),
        ("A1", "", None),
    ],
)
def test_text_is_taken_as_a_spreadsheet_takes_it(use, book, cell, text, value):
    use("edit_file", path="b.xlsx", cell=cell, new_text=text)
    assert openpyxl.load_workbook(book, data_only=True).active[cell].value == value


def test_a_column_is_widened_for_a_date_and_its_neighbours_are_not(use, book):
    def narrow(found):
        name, span = "xl/worksheets/sheet3.xml", b'<cols><col min="1" max="3" width="5"/></cols>'
        return found | {name: found[name].replace(b"<sheetData>", span + b"<sheetData>")}

    repack(book, narrow)
    use("edit_file", path="b.xlsx", cell="Plain!B1", new_text="2024-03-05")
    columns = openpyxl.load_workbook(book)["Plain"].column_dimensions
    assert [columns[name].width for name in "ABC"] == [5, 12, 5]


def test_a_tables_header_is_renamed_in_its_definition_and_in_formulas(use, book):
    use("edit_file", path="b.xlsx", cell="'Year''s sum'!C1", new_text="Net #")
    sheet = openpyxl.load_workbook(book)["Year's sum"]
    assert sheet.tables["T"].column_names == ["Net #", "Column2"]
    assert sheet["D2"].value == "=SUM(T[Net '#])"
    assert sheet["A2"].value == "=SUM(T[Net '#])" and cells(book, 1, values=True)[1][0] == 4


@pytest.mark.parametrize(
    ("cell", "text", "cause"),
    [
        ("B5", "1", "merged into A5"),
        ("D2", "1", "array formula in D1"),
        ("Cost!A1", "1", "Costs"),
        ("A1:B2", "1", "not one cell"),
        ("A1", "=SUM(B1;B2)", "commas"),
        ("A1", "03/04/2024", "YYYY-MM-DD"),
        ("Year's sum!C1", "column2", "no other has"),
        ("", "1", "give cell"),
    ],
)
def test_an_edit_that_would_do_harm_is_refused(use, book, cell, text, cause):
    before = book.read_bytes()
    assert cause in use("edit_file", path="b.xlsx", cell=cell, new_text=text).text
    assert book.read_bytes() == before


def test_a_cell_of_a_text_file_is_refused(use, ws):
    (ws / "a.csv").write_text("a,b\n")
    assert "only in an .xlsx" in use("edit_file", path="a.csv", cell="A1", new_text="x").text
    assert (ws / "a.csv").read_text() == "a,b\n"
