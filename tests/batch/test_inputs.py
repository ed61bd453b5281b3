import datetime
import io
import json
import re

import openpyxl
import pytest

from tyke.batch import inputs
from tyke.batch.inputs import Item, PromptTemplate, read
from tyke.core.errors import UsageError

CLEAN = [
    {"id": "1", "text": "Good, cheap; fast"},
    {"id": "2", "text": 'A "café"\nof sorts'},
    {"id": "3", "text": "Bad"},
]
CSV = 'id,text\n1,"Good, cheap; fast"\n2,"A ""café""\nof sorts"\n3,Bad\n'
SEMICOLONS = 'id;text\n1;"Good, cheap; fast"\n2;"A ""café""\nof sorts"\n3;Bad\n'
SAVED = {
    "clean": CSV,
    "semicolons": SEMICOLONS,
    "tabs": 'id\ttext\n1\tGood, cheap; fast\n2\t"A ""café""\nof sorts"\n3\tBad\n',
    "a BOM": "\ufeff" + CSV,
    "UTF-16": CSV.encode("utf-16"),
    "Windows-1252": CSV.encode("cp1252"),
    "CRLF": CSV.replace("\n", "\r\n"),
    "another case": CSV.replace("id,text", " ID , Text"),
    "empty rows": "\n,\n" + CSV.replace("3,Bad", ",\n\n3,Bad") + ",\n\n",
    "empty columns": ',id,text,\n,1,"Good, cheap; fast",\n,2,"A ""café""\nof sorts",\n,3,Bad,\n',
    "a title": "Reviews\n\n" + CSV,
    "a padded title": "Reviews,\n" + CSV,
    "a title with a comma, over semicolons": "Reviews, March\n" + SEMICOLONS,
    "Excel's sep line": "sep=;\n" + SEMICOLONS,
    "a Markdown fence": f"```csv\n{CSV}```\n",
    "a repeated header": CSV.replace("3,Bad", "id,text\n3,Bad"),
}


@pytest.fixture
def load(ws, monkeypatch):
    monkeypatch.chdir(ws)

    def load(name, data=None, prompt="{text}", kind=None, sheet=None):
        if data is not None:
            (ws / name).write_bytes(data.encode() if isinstance(data, str) else data)
        template = PromptTemplate(prompt)
        items = read([name], kind, sheet, template.wanted, [], load.said.append)
        return [item.input for item in template.checked(items)]

    load.said = []
    return load


def workbook(**sheets):
    book, data = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, lines in sheets.items():
        sheet = book.create_sheet(name)
        for line in lines:
            sheet.append(line)
    book.save(data)
    return data.getvalue()


@pytest.mark.parametrize("prompt", ["{text}", "{Text} {ID}", ""])
@pytest.mark.parametrize("form", SAVED)
def test_a_sheet_as_people_save_it_reads_like_a_clean_one(load, form, prompt):
    assert load("in.csv", SAVED[form], prompt) == CLEAN


@pytest.mark.parametrize("prompt", ["{text}", ""])
def test_so_does_a_workbook(load, prompt):
    body = [[int(row["id"]), row["text"]] for row in CLEAN]
    lines = [["Reviews"], [], ["ID", "Text "], body[0], [], *body[1:], [None, " "]]
    assert load("in.xlsx", workbook(A=lines), prompt) == CLEAN
    assert load.said == ["Line 3 is taken as the header, and what is above it is left out."]


def test_cells_read_as_the_sheet_shows_them(load):
    data = workbook(A=[["text"], [0.1 + 0.2], [3.0], [datetime.date(2024, 2, 1)]])
    assert [row["text"] for row in load("in.xlsx", data)] == ["0.3", "3", "2024-02-01"]


def test_the_sheet_is_the_one_with_the_columns_or_else_must_be_named(load):
    assert load("in.xlsx", workbook(Notes=[["Hello"]], B=[["text"], ["b"]])) == [{"text": "b"}]
    with pytest.raises(UsageError, match=r"--sheet. There are: A, B"):
        load("in.xlsx", workbook(A=[["text"], ["a"]], B=[["text"], ["b"]]))
    assert load("in.xlsx", sheet="b") == [{"text": "b"}]


def test_one_column_of_prose_is_not_split(load):
    assert load("in.csv", 'text\nSo, so\n"Good; cheap"\n') == [
        {"text": "So, so"},
        {"text": "Good; cheap"},
    ]


def test_stray_quotes_in_a_tsv_stay_as_typed(load):
    texts = ['"Best purchase ever', "fine", 'screen is 15"', '"Great" is an understatement']
    data = "id\ttext\n" + "".join(f"{n}\t{text}\n" for n, text in enumerate(texts))
    assert [row["text"] for row in load("in.tsv", data)] == texts
    data = "text\tid\n" + "".join(f"{text}\t{n}\n" for n, text in enumerate(texts))
    assert [row["text"] for row in load("in.tsv", data)] == texts


def test_rows_that_stray_quotes_may_have_joined_in_a_csv_are_named(load):
    assert len(load("in.csv", 'id,text\n1,"Best\n2,fine\n3,is 15"\n4,ok\n')) == 2
    assert load.said == ["Lines 2 to 4 are one row, as a quote opens and closes there."]


@pytest.mark.parametrize("prompt", ["{text}", ""])
@pytest.mark.parametrize("last", ["5", "five"])
def test_a_header_whose_last_column_has_no_name_stays_the_header(load, prompt, last):
    rows = load("in.csv", f"name,text,\nAda,hi,{last}\nBo,ho,{last}\n", prompt)
    assert rows[0] == {"name": "Ada", "text": "hi", "column 3": last}


def test_no_row_is_lost_to_the_header_in_silence(load):
    assert load("in.csv", "word\nWord\nword\n", "{word}") == [{"word": "Word"}, {"word": "word"}]
    assert load.said == []
    assert load("in.csv", "apple\npear\n", "") == [{"apple": "pear"}]
    assert load("in.csv", "id,text\n1,a\nid,text\n") == [{"id": "1", "text": "a"}]
    assert load.said == [
        'Line 1, "apple", is taken as the header and not as a row.',
        "Line 3 repeats the header. Such lines are left out.",
    ]


@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_list_gives_its_objects(load, indent):
    assert load("in.json", json.dumps(CLEAN, indent=indent)) == CLEAN


def test_a_notebook_is_one_item(load):
    assert load("in.ipynb", json.dumps({"cells": []}, indent=1)) == ["in.ipynb"]


def test_a_row_of_units_or_totals_is_pointed_out(load):
    assert len(load("in.csv", "id,text,price\n,,$\n1,a,\n,,5\n")) == 3
    assert load.said[0].endswith("totals or units: line 2, 4")


def test_an_index_column_with_no_name_is_kept(load):
    assert load("in.csv", ",text\n0,a\n1,b\n", "")[0] == {"column 1": "0", "text": "a"}


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("in.csv", "id,txt\n1,a\n", 'Did you mean "txt"? Its columns are: id, txt.'),
        ("in.csv", "Title\nid;body\n1;a\n", "Its columns are: id, body."),
        ("in.csv", "id,text\n1,a\n2,b,c\n", "line 3 has 3 cells, but the header on line 1 has 2"),
        ("in.csv", 'id,text\n1,"a\n2,b\n', "line 2: unexpected end of data"),
        ("in.csv", "text,Text\na,b\n", 'two columns are called "text"'),
        ("in.tsv", 'text\n"Best\nfine\nis 15"\n', "line 2 opens a quote that line 4 closes"),
        ("in.csv", "name,text\nAda,hi,5\nBo,ho,6\n", "line 2 has 3 cells"),
        ("in.xlsx", "id,text\n", "cannot be read as a workbook"),
        ("in.xls", b"\xd0\xcf\x11\xe0\0", "Save it again as xlsx"),
        ("in.jsonl", '{"text": "a"}\n{"text": \n', "line 2 is not JSON"),
        ("in.json", '[\n\n{"text": "a"},\n,]', "line 4 is not JSON"),
        ("in.txt", "text\0more", "line 1 has a NUL byte"),
        ("in.jsonl", '{"body": "a"}\n{"more": 1}', "Its columns are: body, more."),
        ("in.txt", "a" * 10_000_001, "line 1 is over 10 MB"),
        ("*.nothing", None, 'No file matches "*.nothing"'),
    ],
    ids=lambda value: str(value)[:24],
)
def test_what_cannot_be_read_is_named(load, name, data, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        load(name, data)


def test_lines_and_json_lines_pass_over_blanks_and_marks(load):
    assert load("in.txt", "\ufeffone\r\n\r\n two\u2028three \r\n") == ["one", "two\u2028three"]
    data = '\ufeff{"Text": "a", "n": NaN}\r\n\r\n"b"\r\n'
    assert load("in.jsonl", data) == [{"Text": "a", "n": None}, "b"]
    assert load("export.dat", "text;n\na;1\n", kind="csv") == [{"text": "a", "n": "1"}]


@pytest.mark.parametrize(
    ("prompt", "value", "sent"),
    [
        ("Tag: {Text} ({n})", {"text": "{n}", "N": [1]}, "Tag: {n} ([1])"),
        ('{text} as {"a": {"b": 1}} {{text}} {}', "x", 'x as {"a": {"b": 1}} {text} {}'),
        ("{What's wrong?}", {"what's  wrong?": "x"}, "x"),
        ("", "a line", "a line"),
        ("Tag:", {"a": 1, "b": "x"}, "Tag:\n\n<input>\na: 1\nb: x\n</input>"),
    ],
)
def test_a_prompt_is_filled_in_once(prompt, value, sent):
    assert "".join(part.text for part in PromptTemplate(prompt).parts(Item(value))) == sent


def test_a_file_is_attached_or_placed(load, ws):
    (ws / "docs").mkdir()
    for name in ("b.md", "a.md"):
        (ws / "docs" / name).write_text(f"In {name}\n")
    assert load("**/*.md") == load("docs") == ["docs/a.md", "docs/b.md"]
    item = Item("docs/a.md", is_file=True)
    assert PromptTemplate("{name}: {text}!").parts(item)[0].text == "a.md: In a.md!"
    attached = 'Sum up\n\n<file name="docs/a.md">\nIn a.md\n</file>'
    assert "".join(part.text for part in PromptTemplate("Sum up").parts(item)) == attached


@pytest.mark.parametrize(
    ("name", "text", "count"),
    [
        ("a.csv", "name,comment\nAnn,good\nBob,bad\n\nCy,fine\nDi,5\nEd,ok\n", 5),
        ("a.csv", "name,comment\nAnn,good\n\nBob,bad\nCy,3\nDi,5\nEd,4\n", 5),
        ("a.csv", "comment\ngood\nbad\nfine\n\nok\n5\n", 5),
        ("a.csv", "Holder,Ann\nBank,Ours\n\ndate,sum\n2026-01-02,5\n2026-01-03,6\n", 2),
        ("a.json", '{"data": [{"a": 1}, {"a": 2}, {"a": 3}]}', 3),
        ("a.jsonl", '{"data": [{"a": 1}, {"a": 2}, {"a": 3}]}', 3),
        ("a.json", '{"data": [\n{"a": 1},\n{"a": 2}\n], "next": null}', 2),
        ("a.json", '{\n"ok": true, "hits": {"tags": ["x"], "hits": [{"a": 1}, {"a": 2}]}\n}', 2),
        ("a.jsonl", '{"order": 7, "items": [{"a": 1}, {"a": 2}]}', 1),
        ("a.json", '{"data": [{"a": 1}, {"a": 2}]}\n{"data": [{"a": 3}, {"a": 4}]}', 2),
    ],
)
def test_a_batch_and_a_query_find_every_row(use, ws, name, text, count):
    (ws / name).write_text(text)
    assert len(list(inputs.read([str(ws / name)], None, None, set(), [], print))) == count
    result = use("query_table", path=name, sql="select count(*) * 1000 + 777 from t")
    assert f"{count}777" in result.text.replace(",", "")


def test_the_prompts_columns_choose_among_lists(ws):
    def read(*wanted):
        found = inputs.read([str(ws / "a.json")], None, None, set(wanted), [], print)
        return [item.input for item in found]

    (ws / "a.json").write_text('{"n": 1, "cats": [{"a": 1}], "dogs": [{"b": 2}, {"b": 3}]}')
    assert read("b") == [{"b": 2}, {"b": 3}]
    assert [item["n"] for item in read("n")] == [1]
    with pytest.raises(UsageError, match="several lists of records: cats, dogs"):
        read()
