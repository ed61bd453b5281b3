import pytest
import samples

from tyke.core.errors import TykeError
from tyke.frontends.ide.buffer import Buffer
from tyke.frontends.lab.folder import AgentFolder


@pytest.mark.parametrize("name", ["a.pdf", "a.PPTX", "a.doc", "a.xls", "a.odt", "a.png", "a.zip"])
@pytest.mark.parametrize("append", [False, True])
def test_text_is_not_saved_under_a_binary_name(use, ws, name, append):
    result = use("write_file", path=name, content="%PDF-1.4\nHello", append=append)
    assert result.status == "error" and "Word (.docx)" in result.text
    assert not (ws / name).exists()


def test_a_picture_is_not_overwritten_with_text_even_through_a_link(use, ws):
    (ws / "a.png").write_bytes(data := b"\x89PNG\r\n\x1a\n\0\0")
    (ws / "link.txt").symlink_to("a.png")
    for name in ("a.png", "link.txt"):
        assert "would not open as .png" in use("write_file", path=name, content="x").text
    assert (ws / "a.png").read_bytes() == data


def test_a_file_that_was_text_under_such_a_name_can_be_edited(use, ws):
    (ws / "bank.xls").write_text("<table>1</table>")
    use("edit_file", path="bank.xls", old_text="1", new_text="2")
    assert (ws / "bank.xls").read_text() == "<table>2</table>"


@pytest.mark.parametrize("tool", ["move_file", "copy_file"])
@pytest.mark.parametrize(
    ("path", "to"),
    [("a.md", "a.docx"), ("*.md", "*.pdf"), ("b.docx", "b.pdf"), ("b.docx", "b.xlsx")],
)
def test_a_new_ending_converts_nothing(use, ws, tool, path, to):
    (ws / "a.md").write_text("# A")
    (ws / "b.docx").write_bytes(samples.word("B"))
    assert "does not convert" in use(tool, path=path, to=to).text
    assert {file.name for file in ws.glob("[ab].*")} == {"a.md", "b.docx"}


@pytest.mark.parametrize("to", ["a.docx", "a.zip", "a.bak"])
def test_a_file_may_take_the_ending_of_what_it_is(use, ws, to):
    (ws / "download").write_bytes(samples.word("B"))
    assert use("move_file", path="download", to=to).status == "ok"


def test_the_editors_keep_the_same_rule(ws):
    folder = AgentFolder(ws)
    folder.write("a.md", "text")
    for attempt in (
        lambda: folder.write("a.docx", "text"),
        lambda: folder.rename("a.md", "a.docx"),
        Buffer(ws / "a.docx").save,
    ):
        with pytest.raises(TykeError, match=r"would not open as \.docx"):
            attempt()
    assert not (ws / "a.docx").exists()
