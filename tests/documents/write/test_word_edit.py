import io
import random
import re
import zipfile

import pytest
import samples
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from tyke.core.errors import ToolError
from tyke.core.events import Answer
from tyke.documents import worker
from tyke.documents.read import parse
from tyke.documents.write import word, word_styles
from tyke.documents.write.word_edit import replace
from tyke.documents.write.word_package import WordPackage, parsed
from tyke.safety.undo import UndoHistory

BOLD, RAISED = "<w:b/>", '<w:vertAlign w:val="superscript"/>'
LEASE = """# Lease

## Rent

The rent is due monthly.[^1] See [the site](https://example.org)

1. Pay the rent
2. Keep it clean
  - No pets
3. Give notice

| Item | Cost |
| --- | --- |
| Keys | 10 |
| Alarm |  |

Signed by both.

[^1]: On the first day.
"""


@pytest.fixture(autouse=True)
def in_place(monkeypatch):
    monkeypatch.setattr(worker, "in_place", True)


def made(markdown):
    return word.append(word_styles.blank(".docx"), markdown, {})


def run(text, look=""):
    return f'<w:r><w:rPr>{look}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def document(*paragraphs):
    package = WordPackage(word_styles.blank(".docx"))
    nodes = (parsed(f"<w:p>{each}</w:p>".encode()) for each in paragraphs)
    package.xml(package.main).below("body")[0].put(0, *nodes)
    comment = f'<w:comment w:id="1" w:author="Bob"><w:p>{run("Why?")}</w:p></w:comment>'
    package.own_part("comments", comment)
    return package.saved()


def body(data):
    xml = zipfile.ZipFile(io.BytesIO(data)).read("word/document.xml")
    etree.fromstring(xml)
    return re.search("<w:body>(.*)<w:sectPr", xml.decode())[1]


def shown(data):
    body(data)
    return parse(data, "a.docx").text


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("monthly", "weekly & <early>"),
        ("## Rent", "## Payments"),
        ("monthly.[^1] See", "weekly.[^1] Visit"),
        ("[the site](https://example.org)", "[our page](https://example.org) now"),
        ("[^1]: On the first", "[^1]: On the last"),
        ("2. Keep it clean", "2. Keep it tidy"),
        ("  - No pets\n", ""),
        ("  - No pets", "  - No pets\n  - No smoking"),
        ("3. Give notice", "3. Give notice\n4. Leave"),
        ("3. Give notice", "3. Give notice\n\nThat is all."),
        ("## Rent", "## Term\n\nOne year.\n\n## Rent"),
        ("## Rent", "## Rent\n\nRead this."),
        ("| Keys | 10 |", "| Key fobs | 12 |"),
        ("| Alarm |  |", "| Alarm | 5 |"),
        ("| Keys | 10 |\n", ""),
        ("| Keys | 10 |", "| Keys | 10 |\n| Gas \\| oil | 7 |"),
        ("| Item | Cost |\n| --- | --- |\n| Keys", "| Thing | Cost |\n| --- | --- |\n| Key"),
        ("due monthly", "due.\n\nIt is paid monthly"),
        ("Signed by both.", "Signed\n\nby both."),
        ("# Lease\n\n", ""),
        ("rent\n2.", "fee\n2."),
        ("--- |\n| Keys | 10 |\n| Al", "--- |\n| Keys | 11 |\n| Al"),
        ("Keys | 10 |\n| Alarm", "Keys | 11 |\n| Alarm"),
    ],
)
def test_an_edit_does_to_the_document_what_it_does_to_its_text(old, new):
    data = made(LEASE)
    assert shown(replace(data, old, new).data) == shown(data).replace(old, new)


def test_a_deleted_item_renumbers_the_rest_and_a_deleted_paragraph_takes_its_note():
    assert "1. Keep it clean\n  - No pets\n2. Give" in shown(
        replace(made(LEASE), "Pay the rent", "").data
    )
    data = replace(made(LEASE), "The rent is due monthly. See the site", "").data
    assert "## Rent\n\n1. Pay" in shown(data)
    assert b"first day" not in zipfile.ZipFile(io.BytesIO(data)).read("word/footnotes.xml")


def test_only_the_differing_letters_change_across_runs():
    def lease(days, unit):
        return document(run("The tenant’s\xa0notice is ") + run(days, BOLD) + run(unit), run("End"))

    edited = replace(
        lease("30", " days."), "tenant's notice is 30 days", "tenant's notice is 2 months"
    )
    assert body(edited.data) == body(lease("2", " months."))


@pytest.mark.parametrize(
    ("old", "new"), [("10^3", "10^6"), ("10^3", "1000"), ("10^3", "10^3 kg"), ("10", "20")]
)
def test_raised_text(old, new):
    data = document(run("Up to 10") + run("3", RAISED))
    assert shown(replace(data, old, new).data) == "Up to 10^3\n".replace(old, new)


TRACKED = (
    run("Rent is ")
    + '<w:del w:author="Ann"><w:r><w:delText>700</w:delText></w:r></w:del>'
    + f'<w:ins w:author="Ann">{run("850")}</w:ins><w:commentRangeStart w:id="1"/>{run(" a month")}'
    + '<w:commentRangeEnd w:id="1"/><w:r><w:commentReference w:id="1"/></w:r>'
)


@pytest.mark.parametrize(
    "old", ["850", "is 850 a month", "is [deleted by Ann: 700][inserted by Ann: 850] a month"]
)
def test_tracked_changes_and_comments_stay(old):
    edited = replace(document(TRACKED), old, old.replace("850", "900"))
    assert body(edited.data) == body(document(TRACKED.replace("850", "900")))


@pytest.mark.parametrize(
    ("data", "old", "new"),
    [
        (document(TRACKED), "700", "750"),
        (document(TRACKED), "Why?", "Fine"),
        (document(TRACKED), "is [deleted by Ann: 700]", "is [deleted by Ann: 750]"),
        (made(LEASE), "[the site](https://example.org)", "[the site](https://example.com)"),
        (made(LEASE), "3. Give", "4. Give"),
    ],
    ids=range(5),
)
def test_what_the_reader_adds_is_never_typed_into_the_text(data, old, new):
    with pytest.raises(ToolError, match="cannot be edited"):
        replace(data, old, new)


def test_a_deleted_paragraph_leaves_its_anchors_and_its_section_break():
    marked = f'<w:commentRangeStart w:id="1"/>{run("One")}<w:commentRangeEnd w:id="1"/>'
    data = document(marked, "<w:pPr><w:sectPr/></w:pPr>" + run("Two"), run("Three"))
    after = body(replace(data, "One\n\nTwo", "").data)
    assert after.count("<w:p>") == 2 and "<w:sectPr/>" in after and after.count("commentRange") == 2


def test_joined_paragraphs_keep_their_formatting():
    data = document(run("One", BOLD) + run(" two."), run("Gone"), run("Three ") + run("four", BOLD))
    edited = replace(data, "two.\n\nGone\n\nThree", "and").data
    assert shown(edited) == "One and four\n" and body(edited).count(BOLD) == 2


def test_a_text_box_changes_in_both_its_forms_and_a_control_keeps_the_new_text():
    box = f"<w:txbxContent><w:p>{run('Draft')}</w:p></w:txbxContent>"
    forms = f"<w:Choice>{box}</w:Choice><w:Fallback>{box}</w:Fallback>"
    both = f"<w:AlternateContent>{forms}</w:AlternateContent>"
    content = f"<w:sdtContent>{run('Draft')}</w:sdtContent>"
    control = f"<w:sdt><w:sdtPr><w:dataBinding/></w:sdtPr>{content}</w:sdt>"
    data = document(f"<w:r>{both}</w:r>", control)
    edited = replace(data, "Draft", "Final", every=True)
    assert len(edited.lines) == 2
    assert body(edited.data) == body(data).replace("Draft", "Final").replace("<w:dataBinding/>", "")


WORDS = st.text("ab. ", max_size=6)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(WORDS, max_size=4), st.integers(0, 20), st.integers(1, 9), WORDS)
def test_any_cut_into_runs_gives_the_same_text(texts, start, size, new):
    texts = ["<", *texts, ">"]
    data = document("".join(run(text.replace("<", "&lt;"), BOLD) for text in texts))
    text = "".join(texts)
    old = text[: start + size]
    new = old[:start] + new
    if old != new and not old.endswith(" "):
        expected = text.replace(old, new)
        if expected.strip():
            assert shown(replace(data, old, new).data) == expected.strip() + "\n"


def test_the_usual_errors_name_lines_that_can_be_given(use, ws):
    (ws / "a.docx").write_bytes(data := samples.word("Pay\nnow", "Pay later"))
    assert (
        "2 times (lines 1, 4)" in use("edit_file", path="a.docx", old_text="Pay", new_text="x").text
    )
    assert (
        "Nearest, at line 4"
        in use("edit_file", path="a.docx", old_text="Pay latr", new_text="").text
    )
    assert (ws / "a.docx").read_bytes() == data
    use("edit_file", path="a.docx", old_text="Pay", new_text="Leave", line=4)
    use("edit_file", path="a.docx", new_text="today", line=2)
    assert shown((ws / "a.docx").read_bytes()).startswith("Pay\ntoday\n\nLeave later\n")


def test_a_pattern_edits_headers_and_keeps_macros(use, ws):
    (ws / "a.docx").write_bytes(samples.word("Acme Ltd", header="Acme"))
    package = WordPackage(word.append(word_styles.blank(".docm"), "Acme", {}))
    package.add_part("word/vbaProject", ".bin", "application/vnd.ms-office.vbaProject", b"\0Acme")
    (ws / "b.docm").write_bytes(package.saved())
    (ws / "~$a.docx").write_bytes(b"\3Ann\0")
    result = use("edit_file", path="*.doc*", old_text="Acme", new_text="Zenith")
    assert "3 occurrences in 2 files" in result.text and "~$a.docx" in result.text
    assert "+[Header: Zenith]" in result.display
    assert zipfile.ZipFile(ws / "b.docm").read("word/vbaProject.bin") == b"\0Acme"


def test_a_patch_is_applied_whole_or_not_at_all(use, ws):
    (ws / "a.docx").write_bytes(data := samples.word("one two"))
    hunks = [{"old_text": old, "new_text": old.upper()} for old in ("one", "two", "six")]
    assert "Hunk 3 failed" in use("patch", path="a.docx", hunks=hunks).text
    assert (ws / "a.docx").read_bytes() == data
    assert "-one two\n+ONE TWO\n" in use("patch", path="a.docx", hunks=hunks[:2]).display


def test_the_question_and_undo_show_the_text_of_a_file_full_of_pictures(use, ws):
    package = WordPackage(made("Notice: 30 days"))
    package.add_part("word/media/photo", ".png", "image/png", random.Random(1).randbytes(1_500_000))
    (ws / "a.docx").write_bytes(data := package.saved())
    use.mode, use.answers = "ask", [Answer("yes")]
    use("edit_file", path="a.docx", old_text="30", new_text="60")
    change = "-Notice: 30 days\n+Notice: 60 days\n"
    assert change in use.questions[0].detail and change in UndoHistory(ws).diff()
    UndoHistory(ws).undo()
    assert (ws / "a.docx").read_bytes() == data
