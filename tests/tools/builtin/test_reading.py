import re
import subprocess
from unicodedata import normalize

import pytest
import samples

from tyke.safety.ignore import Ignore
from tyke.safety.permissions import Permissions
from tyke.safety.secrets import Secrets
from tyke.safety.workspace import Workspace
from tyke.tools.locate import expand
from tyke.tools.walk import walk


def follow(use, path):
    """Each result's text without its note, doing as the notes say."""
    args = {}
    while True:
        text = use("read_file", path=path, **args).text
        assert len(text.encode()) <= 50_000
        note = re.search(r"\[The rest is left out.* Go on with (.*)\.\]\Z", text)
        yield text[: note.start()] if note else text
        if not note:
            return
        args, before = dict(pair.split("=") for pair in note[1].split(", ")), args
        assert args != before


def test_a_long_file_comes_in_whole_numbered_lines(use, ws):
    (ws / "f.py").write_text("".join(f"value_{n} = compute(é, {n})\n" for n in range(1, 3001)))
    parts = list(follow(use, "f.py"))
    assert len(parts) > 1
    assert "".join(parts) == "".join(f"{n}\tvalue_{n} = compute(é, {n})\n" for n in range(1, 3001))


@pytest.mark.parametrize("block", [4_000_000, 7_001])
def test_a_long_line_can_be_read_to_its_end(use, ws, monkeypatch, block):
    monkeypatch.setattr("tyke.tools.builtin.excerpt.BLOCK", block)
    line = str([f"é{n}" for n in range(12_000)])
    (ws / "f.json").write_text(line)
    assert "".join(part.removeprefix("1\t").rstrip("\n") for part in follow(use, "f.json")) == line


def test_a_secret_is_masked_at_any_column_and_keeps_line_numbers(use, ws):
    Secrets().set("KEY", "first-half\nsecond-half")
    (ws / "f").write_text("a\nfirst-half\nsecond-half\nlast\n")
    assert "half" not in use("read_file", path="f", offset=3, column=3).text
    assert use("read_file", path="f", offset=4).text == "last\n"
    assert use("grep", pattern="last").text == "f:4: last"


@pytest.mark.parametrize(
    ("stored", "asked"),
    [
        (normalize("NFD", "Köln/Grüße.txt"), "Köln/Grüße.txt"),
        ("d/Shot at 9.41\u202fAM.txt", "d/Shot at 9.41 AM.txt"),
        ("d/Ada’s.txt", "d/Ada's.txt"),
    ],
)
def test_a_name_that_looks_the_same_finds_the_file(use, ws, stored, asked):
    (ws / stored).parent.mkdir()
    (ws / stored).write_text("one")
    use("edit_file", path=asked, old_text="one", new_text="two")
    assert use("read_file", path=asked).text == "two"
    assert use("delete_file", path=asked).changed == (stored,)


def test_grep_matches_accents_in_either_form_and_gives_context(use, ws):
    (ws / "f").write_text(normalize("NFD", "1\ncafé\n3\n4\n5\ncafé\n"))
    text = use("grep", pattern="café", context=1).text
    assert text == "f-1- 1\nf:2: café\nf-3- 3\n--\nf-5- 5\nf:6: café"


def test_an_empty_search_names_what_was_not_searched(use, ws):
    files = {".gitignore": b"*.log", "a.log": b"x", "b.bin": b"\0", "c.png": samples.PNG}
    for name, data in (files | {"d.pdf": samples.pdf("x", password="p")}).items():
        (ws / name).write_bytes(data)
    result = use("grep", pattern="needle")
    assert result.empty
    for note in (
        "a.log. It is ignored",
        "b.bin. It is binary",
        "c.png. It is an",
        "d.pdf. It needs",
    ):
        assert note in result.text
    assert use("grep", pattern="needle", glob="*.py").text == "No matches."
    assert use("grep", pattern="log").text.count("Not searched") == 1


def test_brackets_in_a_glob_are_a_name_if_there_is_one_and_else_a_set(use, ws):
    for name in ("app/[lang]/(shop)/page.tsx", "app/a/(shop)/page.tsx", "v1.txt"):
        (ws / name).parent.mkdir(parents=True, exist_ok=True)
        (ws / name).touch()
    assert use("list_files", pattern="app/[lang]/(shop)/**").text == "app/[lang]/(shop)/page.tsx"
    assert use("list_files", pattern="v[0-9].txt").text == "v1.txt"
    assert use("delete_file", path="app/[lang]/(shop)/**").changed == (
        "app/[lang]/(shop)/page.tsx",
    )


@pytest.mark.parametrize("named", [False, True])
def test_nested_repositories_and_the_global_ignore_file_count_as_in_git(
    use, ws, tmp_path, monkeypatch, named
):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    rules = tmp_path / ("mine" if named else "config/git/ignore")
    rules.parent.mkdir(parents=True, exist_ok=True)
    rules.write_text("*.scratch\n")
    (tmp_path / "gitconfig").write_text(f"[core]\n\texcludesFile = {rules}\n" * named)
    for folder in (ws, ws / "lib"):
        subprocess.run(["git", "init", "-q", folder], check=True)
        for name in ("a.py", "a.scratch"):
            (folder / name).write_text("needle")
    (ws / ".gitignore").write_text("*.py\n")
    assert use("grep", pattern="needle").text == "lib/a.py:1: needle"
    assert use("grep", pattern="needle", path="lib").text == "lib/a.py:1: needle"
    names = ("a.py", "lib/a.py", "lib/gone.scratch", "node_modules/x/y")
    assert [Ignore(ws).ignores(ws / name) for name in names] == [True, False, True, True]


def test_grep_streams_one_named_file_past_the_size_limit(use, ws, monkeypatch):
    monkeypatch.setattr("tyke.tools.builtin.search.LARGEST", 100)
    monkeypatch.setattr("tyke.tools.builtin.excerpt.BLOCK", 50)
    (ws / "f").write_text("a line\n" * 99 + "needle\n")
    assert use("grep", pattern="needle", path="f").text == "f:100: needle"


def test_a_deny_rule_hides_a_file_from_walks_and_patterns(ws):
    for name in ("a.txt", "private.txt"):
        (ws / name).touch()
    rules = Permissions.from_table({"deny": ["read_file(private.txt)"]})
    workspace = Workspace(ws, permissions=rules)
    assert list(walk(workspace, ws)) == ["a.txt"]
    assert [match.path.name for match in expand(workspace, "*")[0]] == ["a.txt"]
