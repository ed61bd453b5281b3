import json
import os
import struct
from unicodedata import normalize

import pytest
import samples
from scripted import call


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be", "utf-8-sig"])
def test_every_way_of_writing_keeps_the_encoding(use, ws, encoding):
    (ws / "f").write_bytes("café\r\nx\r\n".encode(encoding))
    use("edit_file", path="f", old_text="café", new_text="thé")
    use("edit_file", path="f", line=2, new_text="£2")
    use("write_file", path="f", content="Müller", append=True)
    assert (ws / "f").read_bytes() == "thé\r\n£2\r\nMüller\r\n".encode(encoding)
    use("write_file", path="f", content="naïve\n")
    assert (ws / "f").read_bytes() == "naïve\r\n".encode(encoding)


def test_text_that_the_encoding_cannot_hold_is_refused_or_converts_the_whole(use, ws):
    (ws / "f").write_bytes(b"caf\xe9")
    assert "cp1252, which has no '茶'" in use("edit_file", path="f", line=1, new_text="茶").text
    assert (ws / "f").read_bytes() == b"caf\xe9"
    assert "now in UTF-8" in use("write_file", path="f", content="café 茶").text
    assert (ws / "f").read_bytes() == "café 茶".encode()


def test_text_as_it_was_shown_matches_cr_endings_and_decomposed_accents(use, ws):
    (ws / "f").write_bytes(normalize("NFD", "é\rcafé\rb\r").encode())
    assert use("edit_file", path="f", old_text="cafe", new_text="x").status == "error"
    use("edit_file", path="f", old_text="café\nb", new_text="tea\nc")
    assert (ws / "f").read_bytes() == normalize("NFD", "é\rtea\rc\r").encode()


@pytest.mark.parametrize(
    ("args", "after"),
    [
        ({"line": 2, "new_text": "y"}, "x\n  y\nx x"),
        ({"line": 2, "new_text": "\ty\n"}, "x\n\ty\nx x"),
        ({"line": 2, "new_text": "x"}, "x\nx\nx x"),
        ({"line": 1, "new_text": ""}, "  x\nx x"),
        ({"line": 3, "new_text": "a\nb"}, "x\n  x\na\nb"),
        ({"line": 2, "old_text": "x", "new_text": "y"}, "x\n  y\nx x"),
        ({"replace_all": True, "old_text": "x", "new_text": "xx"}, "xx\n  xx\nxx xx"),
        ({"line": 3, "old_text": "x", "new_text": "y"}, None),
        ({"line": 4, "new_text": "y"}, None),
        ({"new_text": "y"}, None),
    ],
)
def test_a_numbered_line_or_every_occurrence(use, ws, args, after):
    (ws / "f").write_text("x\n  x\nx x")
    assert use("edit_file", path="f", **args).status == ("ok" if after else "error")
    assert (ws / "f").read_text() == (after or "x\n  x\nx x")


@pytest.mark.parametrize("before", ["a", "a\n"])
def test_appending_adds_whole_lines(use, ws, before):
    (ws / "f").write_text(before)
    assert use("write_file", path="f", content="b", append=True).text == "Added 1 line to f."
    use("write_file", path="new", content="b", append=True)
    assert [(ws / name).read_text() for name in ("f", "new")] == ["a\nb\n", "b\n"]


def test_copied_line_numbers_are_named_as_the_cause(use, ws):
    (ws / "f").write_text("a\nb\n")
    assert "line numbers" in use("edit_file", path="f", old_text="1\ta\n2\tb", new_text="c").text


@pytest.mark.parametrize("path", ["f", "*"])
def test_hard_links_in_the_workspace_stay_one_file(use, ws, path):
    (ws / "f").write_text("old")
    os.link(ws / "f", ws / "g")
    assert use("edit_file", path=path, old_text="old", new_text="new").changed == ("f", "g")
    assert (ws / "g").read_text() == "new" and (ws / "g").samefile(ws / "f")


@pytest.mark.parametrize("append", [True, False])
def test_no_write_leaves_the_workspace_through_a_hard_link(use, ws, tmp_path, append):
    (tmp_path / "cached").write_text("old")
    os.link(tmp_path / "cached", ws / "f")
    assert "which is unchanged" in use("write_file", path="f", content="new", append=append).text
    assert (tmp_path / "cached").read_text() == "old" and "new" in (ws / "f").read_text()


@pytest.mark.skipif(not hasattr(os, "setxattr"), reason="needs Linux")
@pytest.mark.parametrize("as_on_macos", [False, True])
def test_a_file_keeps_its_attributes_acl_mode_and_owner(use, ws, monkeypatch, as_on_macos):
    (file := ws / "f").write_text("old\n")
    entries = [(1, 7, -1), (2, 4, 1234), (4, 4, -1), (16, 4, -1), (32, 0, -1)]  # u:1234:r
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    attributes = {"user.xdg.tags": b"red", "system.posix_acl_access": acl}
    try:
        for name, value in attributes.items():
            os.setxattr(file, name, value)
    except OSError:
        pytest.skip("this file system has no extended attributes")
    if os.geteuid() == 0:
        os.chown(file, 1000, 1001)
    before = file.stat()
    if as_on_macos:
        monkeypatch.delattr(os, "listxattr")
    use("edit_file", path="f", old_text="old", new_text="longer")
    use("write_file", path="f", content="a\n")
    use("write_file", path="f", content="b", append=True)
    after = file.stat()
    assert file.read_text() == "a\nb\n"
    assert {name: os.getxattr(file, name) for name in attributes} == attributes
    for field in ("st_mode", "st_uid", "st_gid"):
        assert getattr(after, field) == getattr(before, field)


def test_runs_that_append_at_once_all_arrive(tyke, server, ws):
    def reply(body):
        if (last := body["messages"][-1])["role"] == "tool":
            return "ok"
        run = last["content"][-1]
        lines = [f"{run}-{n}" for n in range(8)]
        return [call("write_file", path="new/log", content=line, append=True) for line in lines]

    server.default = reply
    for process in [tyke.start("-y", f"add for {run}") for run in "abcd"]:
        process.communicate(timeout=120)
    lines = (ws / "new/log").read_text().splitlines()
    assert sorted(lines) == [f"{run}-{n}" for run in "abcd" for n in range(8)]


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("a.py", "x = 1\ny = (2)\n", "x = 1\ny = (2\n"),
        ("a.json", '{"a": 1}', '{"a": 1,}'),
        ("a.toml", "a = 1", "a = "),
        ("a.yml", "a: [1]", "a: [1"),
        ("a.js", "function f() { return 1 }", "function f() { return 1"),
        ("a.rs", "fn f() {}", "fn f( {}"),
    ],
)
def test_an_edit_that_breaks_the_syntax_says_so_once(use, ws, name, good, bad):
    assert use("write_file", path=name, content=good).text == f"Created {name}."
    result = use("edit_file", path=name, old_text=good, new_text=bad)
    assert f"syntax error: {name}:" in result.text and (ws / name).read_text() == bad
    assert use("write_file", path=name, content=bad + " ").text == f"Changed {name}."


def test_a_document_is_never_overwritten_with_its_own_text(use, ws):
    (ws / "a.odt").write_bytes(data := samples.open_document("one"))
    assert "not plain text" in use("write_file", path="a.odt", content="two").text
    assert (ws / "a.odt").read_bytes() == data


def test_a_notebook_is_edited_as_it_is_shown(use, ws):
    (ws / "n.ipynb").write_bytes(samples.notebook("a = 1\nb = 2", "c"))
    use("edit_file", path="n.ipynb", old_text="1\nb = 2", new_text='1\nb = "x"')
    assert (ws / "n.ipynb").read_bytes() == samples.notebook('a = 1\nb = "x"', "c")
    use("edit_file", path="n.ipynb", old_text='"nbformat": 4', new_text='"nbformat": 5')
    assert json.loads((ws / "n.ipynb").read_text())["nbformat"] == 5


def test_a_pattern_edits_notebooks_in_their_cells(use, ws):
    (ws / "n.ipynb").write_bytes(samples.notebook('a = "x"', 'b = "x"'))
    (ws / "other.ipynb").write_bytes(samples.notebook("c"))
    result = use("edit_file", path="*.ipynb", old_text='"x"', new_text='"y"\nz')
    assert result.text == "Replaced 2 occurrences in 1 file: n.ipynb."
    assert (ws / "n.ipynb").read_bytes() == samples.notebook('a = "y"\nz', 'b = "y"\nz')
    assert "in no file" in use("edit_file", path="*.ipynb", old_text="BOR", new_text="x").text


def test_plain_text_written_over_rtf_is_refused(use, ws):
    (ws / "a.rtf").write_text(r"{\rtf1 old}")
    assert use("edit_file", path="a.rtf", old_text="old", new_text="new").text == "Changed a.rtf."
    assert "would not open as .rtf" in use("write_file", path="a.rtf", content="new").text
