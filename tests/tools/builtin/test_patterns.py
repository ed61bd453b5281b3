import pytest
from scripted import call

from tyke.core.events import Answer

NAMES = {"a.jpeg", "b.c.jpeg", "D.PNG", ".e.jpeg", "sub/f.jpeg", "node_modules/g.jpeg", ".env"}


def contents(ws):
    return {str(p.relative_to(ws)): p.read_text() for p in ws.rglob("*") if p.is_file()}


@pytest.fixture(autouse=True)
def tree(ws):
    for name in NAMES:
        (ws / name).parent.mkdir(exist_ok=True)
        (ws / name).write_text(name)


@pytest.mark.parametrize(
    ("path", "to", "moved"),
    [
        ("*.jpeg", "img", {"a.jpeg": "img/a.jpeg", "b.c.jpeg": "img/b.c.jpeg"}),
        ("*.jpeg", "*.jpg", {"a.jpeg": "a.jpg", "b.c.jpeg": "b.c.jpg"}),
        ("sub/*.jpeg", "old-*.jpg", {"sub/f.jpeg": "sub/old-f.jpg"}),
        ("a*.jpeg", "img/*", {"a.jpeg": "img/a.jpeg"}),
        ("sub/*.jpeg", "old-*", {"sub/f.jpeg": "sub/old-f.jpeg"}),
        ("*.PNG", "*", {"D.PNG": "D"}),
        ("sub/*", ".", {"sub/f.jpeg": "f.jpeg"}),
        ("**/?.jpeg", "img/", {"a.jpeg": "img/a.jpeg", "sub/f.jpeg": "img/f.jpeg"}),
        ("**/?.jpeg", "img/**", {"a.jpeg": "img/a.jpeg", "sub/f.jpeg": "img/sub/f.jpeg"}),
        ("**/f*.jpeg", "**/x*.jpg", {"sub/f.jpeg": "sub/x.jpg"}),
        ("*.png", "img/", {"D.PNG": "img/D.PNG"}),
        ("*.png", "cover.png", {"D.PNG": "cover.png"}),
        ("{a.jpeg,D.PNG}", "sub", {"a.jpeg": "sub/a.jpeg", "D.PNG": "sub/D.PNG"}),
        ("[as]*", "sub/", {"a.jpeg": "sub/a.jpeg"}),
    ],
)
@pytest.mark.parametrize("tool", ["move_file", "copy_file"])
def test_moving_and_copying_by_pattern_asks_once(use, ws, tool, path, to, moved):
    use.mode, use.answers = "ask", [Answer("yes")]
    assert use(tool, path=path, to=to).status == "ok"
    stay = NAMES - moved.keys() if tool == "move_file" else NAMES
    assert contents(ws) == {name: name for name in stay} | {new: old for old, new in moved.items()}
    [question] = use.questions
    lines = question.detail.partition("\nNot ")[0].split("\n")
    assert sorted(lines) == sorted(f"{a} → {b}" for a, b in moved.items())


@pytest.mark.parametrize(
    ("tool", "path", "to", "title"),
    [
        ("move_file", "a.jpeg", "z.jpeg", "Rename a.jpeg to z.jpeg"),
        ("move_file", "sub/f.jpeg", "sub/z.jpeg", "Rename sub/f.jpeg to sub/z.jpeg"),
        ("move_file", "sub", "photos", "Rename sub to photos"),
        ("move_file", "*.jpeg", "*.jpg", "Rename 2 files to *.jpg"),
        ("move_file", "a.jpeg", "sub", "Move a.jpeg to sub/a.jpeg"),
        ("move_file", "*.jpeg", "img/", "Move 2 files to img/"),
        ("copy_file", "a.jpeg", "z.jpeg", "Copy a.jpeg to z.jpeg"),
    ],
)
def test_a_move_within_a_folder_is_asked_as_a_rename(use, tool, path, to, title):
    use.mode, use.answers = "ask", [Answer("yes")]
    assert use(tool, path=path, to=to).status == "ok"
    assert [question.title for question in use.questions] == [title]


@pytest.mark.parametrize(
    ("path", "to", "cause"),
    [
        ("*.jpeg", "*.jpeg", "already at"),
        ("{a,b.c}.*", "x.*", "would both become x.jpeg"),
        ("[ab].*", "b.c.*", "already exists"),
        ("*.*", "x*", "as many *"),
        ("f.*", "img/", "**/f.* matches in subfolders"),
        ("../*", "img/", "only inside the workspace"),
        (".en*", "img/", "Nothing matches"),
        ("*.jpeg", "D.PNG", "D.PNG is a file"),
    ],
)
def test_a_move_that_cannot_be_whole_moves_nothing(use, ws, path, to, cause):
    assert cause in use("move_file", path=path, to=to).text
    assert contents(ws) == {name: name for name in NAMES}


def test_deleting_stays_in_one_folder_takes_ignored_files_and_names_the_rest(use, ws):
    (ws / ".gitignore").write_text("*.jpeg")
    (ws / "h.JPEG").touch()
    result = use("delete_file", path="*.jpeg")
    assert result.text.split("\n") == [
        "Deleted 2 files: a.jpeg, b.c.jpeg.",
        "Not matched, as the case differs: h.JPEG.",
    ]
    assert "Folders are left alone: node_modules, sub." in use("delete_file", path="*").text


def test_a_file_with_wildcards_in_its_name_is_that_file(use, ws):
    (ws / "[a].jpeg").touch()
    assert use("delete_file", path="[a].jpeg").changed == ("[a].jpeg",)


def test_a_pattern_reaches_through_no_link(use, ws, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/x.jpeg").write_text("jpeg")
    (ws / "folder").symlink_to(tmp_path / "out")
    (ws / "link.jpeg").symlink_to(tmp_path / "out/x.jpeg")
    assert "link.jpeg" in use("edit_file", path="**", old_text="jpeg", new_text="x").text
    use("copy_file", path="l*", to="copies/")
    assert (ws / "copies/link.jpeg").is_symlink()
    use("delete_file", path="**/*.jpeg")
    assert (tmp_path / "out/x.jpeg").read_text() == "jpeg"


def test_replacing_in_many_files_is_all_or_none(use, ws):
    (ws / "z.jpeg").write_bytes(b"jpeg jpeg caf\xe9")
    refused = use("edit_file", path="**/*.jpeg", old_text="jpeg", new_text="写真")
    assert "because of z.jpeg" in refused.text and refused.changed == ()
    use.mode, use.answers = "ask", [Answer("yes")]
    result = use("edit_file", path="**/*.jpeg", old_text="jpeg", new_text="é")
    assert result.text.startswith("Replaced 5 occurrences in 4 files")
    assert use.questions[0].detail.count("+++ ") == 4
    assert (ws / "z.jpeg").read_bytes() == b"\xe9 \xe9 caf\xe9"


def test_one_undo_takes_back_a_whole_pattern(server, tyke, ws):
    server.script(call("move_file", path="**/*.jpeg", to="img/*.jpg"), "Done.")
    tyke("-y", "Tidy up")
    assert len(list((ws / "img").iterdir())) == 3
    tyke("undo")
    assert contents(ws) == {name: name for name in NAMES}


@pytest.mark.parametrize("gone", ["r[1].txt", "r[0-9].txt", "r?.txt", "d[1]/*.txt", "r[1].*"])
@pytest.mark.parametrize(
    ("tool", "args"),
    [
        ("delete_file", {}),
        ("move_file", {"to": "old/"}),
        ("copy_file", {"to": "old/"}),
        ("edit_file", {"old_text": "x", "new_text": "y"}),
    ],
)
def test_a_name_that_is_gone_never_means_another_file(use, ws, gone, tool, args):
    (ws / "d1").mkdir()
    for name in ("r1.txt", "d1/a.txt"):
        (ws / name).write_text("x")
    before = contents(ws)
    assert use(tool, path=gone, **args).status == "error" and contents(ws) == before


def test_brackets_beside_a_star_are_first_tried_as_typed(use, ws):
    for name in ("[draft] a.md", "d a.md"):
        (ws / name).touch()
    assert use("delete_file", path="[draft] *.md").changed == ("[draft] a.md",)


def test_what_a_pattern_passes_over_is_named(use, ws):
    files = {".github/ci.yml": "jpeg", ".other": "", ".gitignore": "dist", "dist/a": "jpeg"}
    for name, text in files.items():
        (ws / name).parent.mkdir(exist_ok=True)
        (ws / name).write_text(text)
    (ws / "linked").symlink_to("sub")
    notes = use("edit_file", path="**/*", old_text="jpeg", new_text="x").text.split("\n")[1:4]
    named = [note.rpartition(": ")[2] for note in notes]
    assert named == ["linked.", "dist.", ".e.jpeg, .github/ci.yml."]
    assert ".github/ci.yml" in use("edit_file", path="**/*", old_text="jpeg", new_text="x").text
    assert use("edit_file", path=".github/**", old_text="jpeg", new_text="x").status == "ok"


def test_a_pattern_through_a_linked_folder_gives_its_files_or_the_reason(use, ws):
    (ws / "linked").symlink_to("node_modules")
    assert use("list_files", pattern="linked/*.jpeg").text == "node_modules/g.jpeg"
    assert use("grep", pattern="g", path="linked/*.jpeg").text.startswith("node_modules/g.jpeg:1")
    assert "linked/. It is a link" in use("list_files", pattern="**/*.jpeg").text
    assert "links to folders" in use("delete_file", path="l*/g.jpeg").text
