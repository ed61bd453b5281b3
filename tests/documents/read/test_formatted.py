"""Word files and slides read as a person sees them."""

import shutil
import subprocess
from pathlib import Path

import docx
import pytest
import samples
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from tyke.documents.errors import DocumentError
from tyke.documents.read import parse, read

LEASE = """# 1 Terms
## 1.1 Rent
The rent is [deleted by Landlord: 700][inserted by Landlord: 850] a month. \
[comment by Tenant: Too high] The deposit is 4,500[^1].
[^1]: Held in trust.
## 1.2 Water
Up to 10^3 litres of H_2O, ~~free~~.[^i]
[^i]: By the meter.
(a) Keys
  i. Front
  ii. Back
(b) Bins
  i. Green
# 2 Costs
(a) Again
- See [the fees](https://example.org/fees)
| Room | Out | In |
| --- | --- | --- |
| Hall | 10 |  |
| Hall |  | 20 |
| Shed |  | 5 |
Signed.
No pets
[Header: Draft lease]
[Footer: Ref 77]
"""


@pytest.fixture(scope="module")
def saved_as(tmp_path_factory):
    """Has LibreOffice save a file of `sources/` in the format that the name ends with."""
    if not shutil.which("soffice"):
        pytest.skip("needs LibreOffice")
    folder = tmp_path_factory.mktemp("office")

    def convert(name):
        stem, ending = name.split(".")
        source = next((Path(__file__).parent / "sources").glob(f"{stem}.*"))
        profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
        command = ["soffice", profile, "--headless", "--convert-to", ending, source]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return folder / name

    return convert


@pytest.mark.parametrize("name", ["lease.docx", "lease.odt"])
def test_changes_comments_notes_numbers_and_tables(saved_as, name):
    document = read(saved_as(name))
    assert document.text.replace("\n\n", "\n") == LEASE
    [table] = [block for block in document.blocks() if block.kind == "table"]
    assert table.rows[1:] == [["Hall", "10", ""], ["Hall", "", "20"], ["Shed", "", "5"]]
    assert table.headings == ("2 Costs",)
    assert document.text.split("\n")[table.line - 1] == "| Room | Out | In |"


@pytest.mark.parametrize("name", ["talk.pptx", "talk.odp"])
def test_slides_with_their_notes_and_comments(saved_as, name):
    first, second = read(saved_as(name)).text.split("# Slide 2 (hidden)")
    assert "We have 10^6 users\n\n1. Hire\n2. Ship" in first
    assert "[Speaker notes: Pause here.]" in first
    assert "[comment by Editor: Check the figure]" in first
    assert "| Red |  |\n| Red | 20 |" in second


def test_old_formats_never_join_deleted_text_to_the_new(saved_as):
    text = read(saved_as("lease.rtf")).text
    assert "[deleted: 700][inserted: 850] a month. [comment: Too high]" in text
    assert "10^3 litres of H_2O" in text
    with pytest.raises(DocumentError, match="has tracked changes"):
        read(saved_as("lease.doc"))


def xml(tag, inner="", attributes=""):
    return parse_xml(f"<w:{tag} {nsdecls('w', 'm')} {attributes}>{inner}</w:{tag}>")


def lines(document):
    return [line for line in parse(samples.saved(document.save), "a").text.split("\n") if line]


def test_a_level_given_only_by_the_style_and_a_list_that_restarts():
    document = docx.Document()
    levels = "".join(
        f'<w:lvl w:ilvl="{n}"><w:start w:val="1"/><w:pStyle w:val="Heading{n + 1}"/>'
        f'<w:lvlText w:val="{pattern}"/></w:lvl>'
        for n, pattern in enumerate(["%1", "%1.%2"])
    )
    numbering, shared = document.part.numbering_part.element, '<w:abstractNumId w:val="90"/>'
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="7"/></w:lvlOverride>'
    numbering.insert(0, xml("abstractNum", levels, 'w:abstractNumId="90"'))
    numbering.extend(
        [xml("num", shared, 'w:numId="90"'), xml("num", shared + restart, 'w:numId="91"')]
    )
    for style in ("Heading 1", "Heading 2"):
        document.styles[style].element.pPr.append(xml("numPr", '<w:numId w:val="90"/>'))
    headings = [document.add_heading("x", level) for level in (1, 2, 2, 1, 1, 2)]
    headings[4]._p.pPr.append(xml("numPr", '<w:numId w:val="91"/>'))
    assert [line.split()[1] for line in lines(document)] == ["1", "1.1", "1.2", "2", "7", "7.1"]


def test_a_comment_names_its_text_and_an_ordinal_stays_a_word():
    document = docx.Document()
    paragraph = document.add_paragraph("Due on the 1")
    paragraph.add_run("st").font.superscript = True
    paragraph.add_run("never").font.hidden = True
    document.add_comment(paragraph.add_run(" of May"), "June?", author="Buyer")
    half = "<m:num><m:r><m:t>a+b</m:t></m:r></m:num><m:den><m:r><m:t>2</m:t></m:r></m:den>"
    document.element.body.insert(1, xml("p", f"<m:oMath><m:f>{half}</m:f></m:oMath>"))
    assert lines(document) == [
        'Due on the 1st of May [comment by Buyer on "of May": June?]',
        "(a+b)/2",
    ]


def test_rows_hold_accepted_text_and_a_merged_amount_once():
    document = docx.Document()
    table = document.add_table(3, 3)
    table.cell(0, 1).merge(table.cell(0, 2)).text = "2026"
    table.cell(1, 1).merge(table.cell(2, 1)).text = "£100"
    old, new = "<w:r><w:delText>7</w:delText></w:r>", "<w:r><w:t>8</w:t></w:r>"
    table.cell(2, 2).paragraphs[0]._p.extend([xml("del", old), xml("ins", new)])
    [block] = parse(samples.saved(document.save), "a").blocks()
    assert block.rows == [["", "2026", "2026"], ["", "£100", ""], ["", "", "8"]]
    assert block.text.endswith("|  | (merged with above) | [deleted: 7][inserted: 8] |")


def test_a_cell_with_only_its_number_and_an_emoji():
    document = docx.Document()
    cells = document.add_table(1, 2).rows[0].cells
    cells[0].paragraphs[0].style = "List Number"
    cells[1].paragraphs[0]._p.append(xml("r", '<w:symEx w:char="1F60A"/>'))
    assert lines(document)[0] == "| 1. | 😊 |"
