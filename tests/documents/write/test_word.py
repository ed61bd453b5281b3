import io
import zipfile

import docx
import pytest
import samples
from lxml import etree
from PIL import Image

from tyke.core import parts
from tyke.documents.read import parse
from tyke.documents.write import word, word_styles


def made(markdown, **pictures):
    data = word.append(word_styles.blank(".docx"), markdown, pictures)
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for name in archive.namelist():
            if name.endswith((".xml", ".rels")):
                etree.fromstring(archive.read(name))
    return data


def opened(markdown, **pictures):
    return docx.Document(io.BytesIO(made(markdown, **pictures)))


def picture(size=(40, 20), kind="PNG", **options):
    return samples.saved(lambda file: Image.new("RGB", size).save(file, kind, **options))


@pytest.mark.parametrize(
    "markdown",
    [
        "# One\n\n## Two\n\nText & <more> with [a link](https://example.org/?a=1&b=2).\n",
        "1. a\n  1. b\n  2. c\n    - d\n2. e\n  1. f\n\nThen\n\n1. g\n\nAnd\n\n7) h\n8) i\n",
        "| A | B |\n| --- | --- |\n| x \\| y |  |\n",
        "Yours,\nAnn\n",
        "A claim.[^1] ~~No.~~\n\n[^1]: Source\n",
    ],
)
def test_it_reads_back_as_it_was_written(markdown):
    assert parse(made(markdown), "a.docx").text == markdown


def test_emphasis_code_and_quotes_are_formatting_and_styles():
    text, quote, code = opened(
        "**a** *b* `c` 2<sup>3</sup>\n\n> q\n\n```\n if x:\n\ty\n```"
    ).paragraphs
    runs = {run.text: run for run in text.runs}
    assert runs["a"].bold and runs["b"].italic and runs["3"].font.superscript
    assert runs["c"].style.name == "HTML Code" and quote.style.name == "Quote"
    assert code.text == " if x:\n\ty"


def test_chinese_takes_emphasis_and_hebrew_runs_from_the_right():
    chinese, hebrew = opened("**注意：**本文\n\nשלום Word!").paragraphs
    assert [(run.text, run.bold) for run in chinese.runs] == [("注意：", True), ("本文", None)]
    assert hebrew._p.xpath("w:pPr/w:bidi")
    assert [(r.text, r.font.rtl) for r in hebrew.runs] == [
        ("שלום ", True),
        ("Word", None),
        ("!", True),
    ]


def test_a_picture_is_upright_and_fits_the_page():
    exif = Image.Exif()
    exif[0x112] = 6
    pictures = {"a": picture((4000, 100), "WEBP"), "b": picture(kind="JPEG", exif=exif)}
    wide, turned = opened("![](a) ![](b)", **pictures).inline_shapes
    assert round(wide.width.cm) == 16 and turned.height == 2 * turned.width


def test_cells_beyond_the_header_are_not_dropped(use):
    result = use("write_file", path="a.docx", content="|a|b|\n|-|-|\n|1|2|3|")
    assert "Line 3 has more cells" in result.text


def test_pictures_pass_the_gate_and_none_is_fetched(use, ws, tmp_path_factory):
    (ws / "my chart.png").write_bytes(picture())
    content = "![Sales](my%20chart.png) ![Logo](http://127.0.0.1:9/logo.png)"
    assert "never fetched" in use("write_file", path="out/a.docx", content=content).text
    assert len(docx.Document(ws / "out/a.docx").inline_shapes) == 1
    (outside := tmp_path_factory.mktemp("other") / "b.png").write_bytes(picture())
    (ws / "text.png").write_text("no")
    for source, why in {
        outside: "may not be read",
        "c.png": "not exist",
        "text.png": "not a whole",
    }.items():
        assert why in use("write_file", path="b.docx", content=f"![]({source})").text
    assert not (ws / "b.docx").exists()


def test_appending_keeps_what_is_there_and_restarts_a_list(use, ws):
    (ws / "a.docx").write_bytes(old := samples.word("First", header="Top"))
    for _ in range(2):
        use("write_file", path="a.docx", content="# More\n1. a\n2. b", append=True)
    more = "# More\n\n1. a\n2. b\n\n"
    assert use("read_file", path="a.docx").text.startswith(f"First\n\n{more}{more}[Header: Top]")
    before, after = zipfile.ZipFile(io.BytesIO(old)), zipfile.ZipFile(ws / "a.docx")
    changed = {name for name in before.namelist() if before.read(name) != after.read(name)}
    assert changed == {"word/document.xml", "word/numbering.xml"}


def test_only_a_file_with_no_formatting_of_a_persons_is_written_anew(use, ws):
    (ws / "theirs.docx").write_bytes(data := samples.word("one"))
    assert "lose its formatting" in use("write_file", path="theirs.docx", content="two").text
    assert (ws / "theirs.docx").read_bytes() == data
    (ws / "ours.docx").write_text("plain text")
    for content in ("one", "two"):
        assert use("write_file", path="ours.docx", content=content).text == "Changed ours.docx."
    assert [each.text for each in docx.Document(ws / "ours.docx").paragraphs] == ["two"]


def test_a_slim_install_names_what_to_add(use, monkeypatch):
    monkeypatch.setattr(parts, "has", lambda module: False)
    assert "mdit-py-plugins pillow" in use("write_file", path="a.docx", content="x").text
