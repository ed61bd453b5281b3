"""PDFs that Chromium and LibreOffice printed from the sources beside them, and some drawn here."""

import io
import re
import subprocess
import sys
from pathlib import Path

import pypdf
import pypdfium2
import pytest
import samples
from pypdf.annotations import Text
from pypdf.generic import ContentStream

from tyke.documents.errors import DocumentError
from tyke.documents.read import parse, read
from tyke.documents.read.pdf.plain import PlainPages

PRINTED = Path(__file__).parent / "printed"
PROSE = [
    "The first column opens the story and",
    "runs on for a line or two before it",
    "crosses over to the other side of the",
    "page, where the reader picks it up",
    "again and follows it all the way to",
    "the full stop that ends the matter.",
]


def drawn(*pages):
    """Each page is a content stream, with Helvetica as /F."""
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(samples.pdf(*["x"] * len(pages))))
    for page, operators in zip(writer.pages, pages, strict=True):
        content = ContentStream(None, writer)
        content.set_data(operators.encode("latin-1"))
        page.replace_contents(content)
    return samples.saved(writer.write)


def at(x, y, text, size=10):
    return f"BT /F {size} Tf {x} {y} Td ({text}) Tj ET "


def grid(rows, xs=(50, 150, 250, 350), top=700):
    cells = [(x, y, cell) for y, row in enumerate(rows) for x, cell in zip(xs, row, strict=False)]
    return "".join(at(x, top - 14 * y, cell) for x, y, cell in cells if cell)


def tables(document):
    return [[list(row) for row in b.rows] for b in document.blocks() if b.kind == "table"]


def source_rows(name):
    lines = re.findall("<tr>(.*?)(?:</thead>|</table>)?\n", (PRINTED / name).read_text())
    return [re.split("<t[dh]>", line)[1:] for line in lines]


def test_a_statement_is_one_table_with_its_empty_and_wrapped_cells():
    document = read(PRINTED / "statement.pdf")
    assert tables(document) == [source_rows("statement.html")]
    assert "Your limit is 4,500^2 a month, and H_2O is free." in document.pages[0]
    assert document.pages[1].startswith("| Date | Details | Out | In | Balance |\n")
    assert document.text.count("Harbour Bank") == 1
    for block in document.blocks():
        assert (
            block.text.split("\n")[0] in document.pages[block.page - 1].split("\n")[block.line - 1]
        )


def test_columns_scripts_and_a_ruled_table_read_as_their_source_does():
    document = read(PRINTED / "columns.pdf")
    source = (PRINTED / "columns.html").read_text()
    source = source.replace("termi-<br>", "termi").replace("<br>", "")
    paragraphs = re.findall("<p[^>]*>(.*)</p>", source)
    assert [line for line in document.text.split("\n") if line in paragraphs] == paragraphs
    assert tables(document) == [source_rows("columns.html")]
    headings = [block.headings for block in document.blocks() if block.kind == "heading"]
    assert headings == [("The ferry contract",), ("The ferry contract", "What passengers said")]


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_a_printed_sheet_keeps_its_narrow_columns_however_it_is_turned_or_nested(degrees):
    sheet, outer = pypdfium2.PdfDocument(PRINTED / "sheet.pdf"), pypdfium2.PdfDocument.new()
    form = sheet.page_as_xobject(0, outer).as_pageobject()
    form.transform(pypdfium2.PdfMatrix().scale(0.8, 0.8).rotate(degrees).translate(900, 900))
    page = outer.new_page(1800, 1800)
    page.insert_obj(form)
    page.gen_content()
    page.set_rotation(90)
    rows = [line.split(",") for line in (PRINTED / "sheet.csv").read_text().splitlines()]
    assert tables(parse(samples.saved(outer.save), "a.pdf")) == [rows]


def test_short_and_long_figures_share_a_column_whose_name_is_set_to_the_left():
    page = grid([["Item", "Balance"], ["Tea"]]) + at(190, 686, "4.10")
    page += at(50, 672, "Rent") + at(170, 672, "1,200.00")
    rows = tables(parse(drawn(page), "a.pdf"))
    assert rows == [[["Item", "Balance"], ["Tea", "4.10"], ["Rent", "1,200.00"]]]


def test_letter_spacing_can_put_digits_in_columns():
    page = grid([["Team", "Won", "Drawn", "Lost"]]) + at(50, 686, "Ayr") + "94 Tc "
    rows = tables(parse(drawn(page + at(150, 686, "703")), "a.pdf"))
    assert rows == [[["Team", "Won", "Drawn", "Lost"], ["Ayr", "7", "0", "3"]]]


def test_columns_that_were_drawn_line_by_line_are_read_in_turn():
    page = grid(list(zip(PROSE[:3], PROSE[3:], strict=True)), xs=(50, 240))
    assert parse(drawn(page), "a.pdf").text == " ".join(PROSE)


def test_a_table_goes_on_with_no_header_and_an_empty_column():
    rows = [["Item", "Out", "In"], ["Pay", "", "90"], ["Tea", "2", ""], ["Bus", "3", ""]]
    pages = grid(rows[:3]), grid(rows[3:] * 2), grid(rows[3:])
    assert tables(parse(drawn(*pages), "a.pdf")) == [[*rows, rows[3], rows[3]]]


def test_names_that_stand_clear_of_their_columns_are_paired_with_them():
    rows = [["Name", "Role"], ["Ann", "Chair"], ["Bob", "Clerk"]]
    for header, body in [((90, 240), (50, 200)), ((50, 200), (90, 240))]:
        page = grid(rows[:1], header, top=714) + grid(rows[1:], body)
        assert tables(parse(drawn(page), "a.pdf")) == [rows]


def test_a_merged_label_counts_for_each_of_its_rows():
    rows = [["Team", "Goals"], ["Reds", "3"], ["", "2"], ["Blues", "0"]]
    lefts = [45, 45, 145, 45, 45]
    rules = [f"{x} {711 - 14 * n} m 245 {711 - 14 * n} l" for n, x in enumerate(lefts)]
    rules += [f"{x} 711 m {x} 655 l" for x in (45, 145, 245)]
    [found] = tables(parse(drawn(grid(rows) + " ".join(rules) + " S"), "a.pdf"))
    assert found == [*rows[:2], ["Reds", "2"], rows[3]]


def test_a_table_with_a_header_of_its_own_is_another():
    one, other = [["Item", "Cost"], ["Tea", "2"]], [["Town", "Miles"], ["Ayr", "30"]]
    assert tables(parse(drawn(grid(one), grid(other)), "a.pdf")) == [one, other]


def test_running_headers_and_page_numbers_break_no_sentence():
    bodies = ["We gave notice of termi-", "nation in May and", "left in June."]
    pages = [
        at(50, 810, "Terms") + at(50, 700, body) + at(290, 30, n)
        for n, body in enumerate(bodies, 1)
    ]
    read_pages = list(parse(drawn(*pages), "a.pdf").pages)
    assert read_pages == ["Terms\n\nWe gave notice of termination", "in May and", "left in June."]


def test_a_line_in_the_margin_that_differs_is_kept():
    pages = [at(50, 810, f"Invoice {number}") + at(50, 700, "Due now.") for number in (1001, 1002)]
    assert "Invoice 1002" in parse(drawn(*pages), "a.pdf").pages[1]


@pytest.mark.parametrize(
    ("page", "text"),
    [
        (at(50, 700, "Keep 100") + at(50.4, 700, "Keep 100"), "Keep 100"),
        (at(50, 700, "\\256ne of\\256ce"), "fine office"),
        (at(50, 700, "Seen") + at(-400, 700, "Off the page"), "Seen"),
        (at(50, 700, "a third-") + at(50, 688, "party claim"), "a third-party claim"),
        (at(50, 700, "die Kundi-") + at(50, 688, "gung"), "die Kundigung"),
        (grid([["1.", "Open it"], ["2.", "Shut it"]], xs=(50, 75)), "1. Open it\n2. Shut it"),
        (at(50, 700, "10") + at(61.2, 704, "-3", 7) + at(70, 700, " kg"), "10^-3 kg"),
    ],
)
def test_text_is_what_a_person_sees(page, text):
    assert parse(drawn(page), "a.pdf").text == text


def test_comments_are_read():
    writer = pypdf.PdfWriter(clone_from=PRINTED / "sheet.pdf")
    writer.add_annotation(0, Text(rect=(0, 0, 9, 9), text="Check Łódź"))
    assert parse(samples.saved(writer.write), "a.pdf").text.endswith("Comment: Check Łódź")


def encrypted(password):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(samples.pdf("Ripe pears")))
    writer.encrypt(password, "owner", algorithm="AES-256")
    return samples.saved(writer.write)


def test_aes_with_an_empty_password_opens_with_either_library():
    assert parse(encrypted(""), "a.pdf").text == "Ripe pears"
    assert PlainPages(encrypted(""), "a.pdf").pieces(0)[0].text == "Ripe pears"
    with pytest.raises(DocumentError, match="needs a password"):
        PlainPages(encrypted("p"), "a.pdf")


def test_with_no_cipher_library_the_error_names_one():
    code = (
        "import sys; sys.modules.update(cryptography=None, Crypto=None)\n"
        "from tyke.documents.read.pdf.plain import PlainPages\n"
        "PlainPages(sys.stdin.buffer.read(), 'a.pdf')"
    )
    done = subprocess.run([sys.executable, "-c", code], input=encrypted(""), capture_output=True)
    assert done.stderr.strip().endswith(b" pycryptodome")
