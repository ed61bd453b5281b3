from pathlib import Path

import docx
import pytest
import samples

from tyke.agent.attachments import compose
from tyke.core.errors import UsageError
from tyke.documents.read import parse
from tyke.documents.read.document import DocumentError

LINE = "The hotel limit is 140 [net] a_night"
FILES = {
    "a.docx": lambda: samples.word(LINE),
    "a.xlsx": lambda: samples.workbook(["rule"], [LINE]),
    "a.odt": lambda: samples.open_document(LINE),
    "a.rtf": lambda: rb"{\rtf1\ansi %b\par}" % LINE.encode(),
    "a.pdf": lambda: samples.pdf("Cover", LINE),
    "a.ipynb": lambda: samples.notebook(f"# {LINE}"),
    "a.log": lambda: LINE.encode("utf-16"),
    "no-ending": lambda: samples.word(LINE),
}


@pytest.mark.parametrize("name", FILES)
def test_reading_searching_and_attaching_all_get_the_text(use, ws, name):
    (ws / name).write_bytes(FILES[name]())
    assert LINE in use("read_file", path=name).text
    assert LINE in compose("q", files=[Path(name)], root=ws)[1].text
    file, number, hit = use("grep", pattern=r"140 \[net").text.split(":")
    assert file == name and LINE in hit
    assert LINE in use("read_file", path=name, offset=number, limit=1).text


def test_what_the_converter_leaves_out_is_added_or_named():
    assert "[Header: Draft & secret]" in parse(samples.word("x", header="Draft & secret"), "a").text
    text = parse(samples.workbook(["n"], ["=1+1", 3], hidden=True), "a").text
    assert "Hidden sheets" in text and "2 [=1+1]" in text
    assert "[" not in parse(samples.workbook(["n"], [3]), "a").text


def test_bold_and_italic_type_do_not_break_a_phrase_and_typed_stars_stay():
    document = docx.Document()
    paragraph = document.add_paragraph("The hotel ")
    paragraph.add_run("lim").bold = True
    paragraph.add_run("it is ")
    paragraph.add_run("£90*").italic = True
    typed = ["5 * 3 * 2", "2**3 and 2**4", "*a* `b` 5*3"]
    for text in typed:
        document.add_paragraph(text)
    text = parse(samples.saved(document.save), "a").text
    assert text.strip().split("\n\n") == ["The hotel limit is £90*", *typed]
    assert "| 5*3 | 2*4 |" in parse(samples.workbook(["5*3", "2*4"]), "a").text


def test_a_log_with_zeros_from_a_crash_is_text_for_every_reader(use, ws):
    (ws / "a.log").write_bytes(b"fine\n" * 2000 + bytes(500) + b"restarted\n")
    assert use("read_file", path="a.log", offset=2001).text == "\ufffdrestarted\n"
    assert use("grep", pattern="restarted").text == "a.log:2001: \ufffdrestarted"
    assert "restarted" in use("search_files", query="restarted").text
    assert "restarted" in compose("q", files=[ws / "a.log"])[1].text


def test_a_form_gives_its_values_and_a_scanned_page_is_named(use, ws):
    assert parse(samples.pdf("Name:", fields={"name": "Ada"}), "a").text == "Name:\n\nname: Ada"
    (ws / "a.pdf").write_bytes(samples.pdf("Cover", ""))
    assert "Cover\n[Page 2 has no text." in use("read_file", path="a.pdf").text
    assert "Not searched: a.pdf, page 2." in use("grep", pattern="Cover").text
    assert use("grep", pattern="Page").empty


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: samples.pdf("", ""), "has no text"),
        (lambda: samples.pdf("x", password="p"), "needs a password"),
        (lambda: samples.pdf("x")[:200], "cannot be read"),
        (lambda: samples.word("x")[:3000], "cannot be read"),
        (lambda: samples.word(), "has no text"),
        (lambda: b"\0\1\2\xff", "is binary"),
    ],
)
def test_a_file_that_gives_no_text_says_why(make, cause):
    with pytest.raises(DocumentError, match=f"^a.docx .*{cause}"):
        parse(make(), "a.docx")


def test_blocks_have_their_kind_place_and_headings():
    text = "# A\nOne\ntwo\n\n## B\n| x | y |\n|---|---|\n| 1 | a\\|b |\n# C\n```\n# no\n\n```\n"
    blocks = list(parse(text.encode(), "a.md").blocks())
    assert [(block.kind, block.line, block.headings) for block in blocks] == [
        ("heading", 1, ("A",)),
        ("paragraph", 2, ("A",)),
        ("heading", 5, ("A", "B")),
        ("table", 6, ("A", "B")),
        ("heading", 9, ("C",)),
        ("code", 10, ("C",)),
    ]
    assert blocks[3].rows == [["x", "y"], ["1", "a|b"]]
    assert {block.kind for block in parse(text.encode(), "a.py").blocks()} == {"paragraph"}
    pages = parse(samples.pdf("one", "", "three"), "a.pdf").blocks()
    assert [(block.page, block.text) for block in pages] == [(1, "one"), (3, "three")]


def test_a_16_mb_pdf_is_read_by_pages_and_attached(use, ws):
    (ws / "a.pdf").write_bytes(samples.pdf("one", "two", "three", padding=16_000_000))
    assert use("read_file", path="a.pdf", page=2).text == "[Page 2]\ntwo\n[Page 3]\nthree\n"
    assert "Its last is 3" in use("read_file", path="a.pdf", page=4).text
    assert "three" in compose("q", files=[ws / "a.pdf"])[1].text


def test_a_notebook_is_its_cells_and_their_text_output():
    text = parse(samples.notebook("a = 1\nplot(a)", "b", "c"), "n.ipynb").text
    assert text.startswith("[Cell 1: code]\na = 1\nplot(a)\n[Output]\nmean 4.2\n")
    assert "[Cell 3: code]" in text and "[Left out: image/png]" in text and len(text) < 400
    assert parse(b'{"cells": [', "n.ipynb").text == '{"cells": ['


def test_an_image_is_shown(use, ws):
    (ws / "a.png").write_bytes(samples.PNG)
    result = use("read_file", path="a.png")
    assert result.images == (compose("", files=[ws / "a.png"])[0],) and "an image" in result.text


def test_a_folder_or_a_pattern_is_attached_and_what_is_left_out_is_named(ws):
    (ws / "notes/old").mkdir(parents=True)
    files = {"a.md": b"A", "old/b.md": b"B", "c.bin": b"\0", "old/.env": b"KEY=1"}
    for name, data in files.items():
        (ws / "notes" / name).write_bytes(data)
    assert "".join(part.text for part in compose("", files=[Path("notes")], root=ws)) == (
        '<file name="notes/a.md">\nA\n</file>\n\n<file name="notes/old/b.md">\nB\n</file>\n\n'
        '<file name="notes">\n[Not attached: old/.env, c.bin.]\n</file>'
    )
    text = compose("", files=[ws / "notes/*.md"])[0].text
    assert text == f'<file name="{ws}/notes/a.md">\nA\n</file>'
    with pytest.raises(UsageError, match="Nothing matches"):
        compose("", files=[Path("*.txt")], root=ws)


def test_project_notes_in_a_windows_encoding_are_used(server, tyke, ws):
    (ws / "AGENTS.md").write_bytes(b"Call it the caf\xe9.")
    assert "Call it the café." in tyke("--dry-run", "Say hi").stdout


def test_a_direct_read_prints_a_long_file_plainly(tyke, ws):
    (ws / "a.log").write_bytes((text := "é line\n" * 40_000).encode("utf-16"))
    assert tyke("read:a.log").stdout == text


def test_a_pdf_may_have_bytes_before_it_and_a_text_may_speak_of_one():
    assert parse(b"\xef\xbb\xbf\n" + samples.pdf("one"), "a.pdf").text == "one"
    assert parse(b"%PDF-1.7 is a header", "a.txt").text == "%PDF-1.7 is a header"


def test_the_user_is_told_what_a_folder_leaves_out(server, tyke, ws):
    (ws / "notes").mkdir()
    (ws / "notes/a.md").write_text("A")
    (ws / "notes/b.pdf").write_bytes(samples.pdf("x", password="p"))
    done = tyke("--dry-run", "Sum up", "-f", "notes")
    assert "Not attached from notes: b.pdf (it needs a password" in done.stderr
