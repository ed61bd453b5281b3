import os
from pathlib import Path

import pytest
from scripted import call


@pytest.fixture
def work(tyke, server, ws, tmp_path):
    """Runs a batch in which each item makes its calls and answers with their results."""

    def run(*flags, agent="worker", **plans):
        def step(body):
            item = next(m["content"] for m in body["messages"] if m["role"] == "user").split()[-1]
            results = [m["content"] for m in body["messages"] if m["role"] == "tool"]
            return (plans[item][len(results) :] or ["|".join(results) or "ok"])[0]

        server.default = step
        items = "\n".join(name for name in plans if name != "delegated")
        return tyke("batch", agent, "-o", "out.jsonl", *flags, stdin=items, env={"TMPDIR": temp})

    temp = str(tmp_path / "temp")
    os.mkdir(temp)
    (ws / "worker.agent").write_text("---\nname: worker\n---\nWork.")
    (ws / "notes.txt").write_text("old")
    yield run
    assert not os.listdir(temp)


def written(ws):
    top = ws / "out.jsonl.files"
    return {str(p.relative_to(top)): p.is_file() and p.read_text() for p in top.rglob("*")}


def test_an_item_that_needs_approval_gets_that_status(work, rows, ws):
    run = work(
        a=[call("write_file", path="x", content="1")], b=[call("read_file", path="notes.txt")]
    )
    assert (run.returncode, rows("status")) == (3, ["unapproved", "done"])
    assert rows("error")[0].startswith('Needs approval: write_file {"path": "x"')
    assert not (ws / "x").exists() and not (ws / "out.jsonl.files").exists()


def test_items_read_the_workspace_and_write_to_folders_of_their_own(work, rows, ws):
    edit = call("edit_file", path="notes.txt", old_text="old", new_text="new")
    work(
        "--mode=auto",
        a=[edit, call("read_file", path="notes.txt")],
        b=[call("write_file", path="d/x", content="b"), call("grep", pattern="^old")],
        c=[call("read_file", path="notes.txt")],
        d=[call("delete_file", path="notes.txt")],
        e=[call("write_file", path=str(ws / "notes.txt"), content="e")],
    )
    a, b, c, _, e = rows("output")
    assert a.endswith("|new") and "notes.txt:1" in b and c == "old" and "Refused" in e
    assert written(ws) == {"1": False, "1/notes.txt": "new", "2": False, "2/d": False, "2/d/x": "b"}
    assert rows("files") == ["out.jsonl.files/1", "out.jsonl.files/2", None, None, None]
    assert (ws / "notes.txt").read_text() == "old"
    assert not Path(os.environ["TYKE_HOME"], "undo").exists()


def test_a_command_gets_the_files_that_it_names_but_no_secret(work, rows, ws):
    (ws / ".env").write_text("PRIVATE=hunter2")
    work(
        "-y",
        a=[call("bash", command="tr a-z A-Z <notes.txt >loud.txt")],
        b=[call("bash", command="cat 'notes.txt' .env"), call("read_file", path=".env")],
    )
    assert written(ws) == {"1": False, "1/loud.txt": "OLD"}
    a, b = rows("output")
    assert "Changed: loud.txt" in a and "old" in b and "hunter2" not in b


def test_an_earlier_runs_folder_is_never_written_over(work, rows, ws):
    for content in "12":
        work("-y", "--restart", a=[call("write_file", path="x", content=content)])
    assert (written(ws)["1/x"], written(ws)["1.2/x"]) == ("1", "2")
    assert rows("files") == ["out.jsonl.files/1.2"]


def test_an_item_changes_neither_its_agent_nor_the_workspace_through_another(work, ws):
    (ws / "boss").mkdir()
    (ws / "boss/AGENT.md").write_text("---\nagents: [worker]\n---\nLead.")
    (ws / "boss/MEMORY.md").write_text("old")
    work(
        "-y",
        agent="boss",
        a=[call("write_file", path="MEMORY.md", content="new"), call("worker", task="delegated")],
        delegated=[call("write_file", path="notes.txt", content="theirs")],
    )
    assert written(ws) == {"1": False, "1/MEMORY.md": "new", "1/notes.txt": "theirs"}
    assert (ws / "boss/MEMORY.md").read_text() == (ws / "notes.txt").read_text() == "old"


def test_an_item_sees_its_own_changes_and_no_other_does(work, rows, ws):
    (ws / "d").mkdir()
    for name in "ab":
        (ws / f"d/{name}.md").write_text(f"old {name}\n")
    edit = call("edit_file", path="d/a.md", old_text="old", new_text="new")
    work(
        "--mode=auto",
        a=[edit, call("grep", pattern="^(old|new)", path="d"), call("search_files", query="new")],
        b=[call("delete_file", path="d/a.md"), call("read_file", path="d/a.md")],
        c=[call("move_file", path="d/*.md", to="e/"), call("list_files", pattern="*.md")],
        d=[call("grep", pattern="^(old|new)", path="d")],
    )
    a, b, c, d = (output.split("|")[-2:] for output in rows("output"))
    assert a[0] == "d/a.md:1: new a\nd/b.md:1: old b" and a[1].startswith("d/a.md:1: new a")
    assert "does not exist" in b[1]
    assert c[1] == "e/a.md\ne/b.md"
    assert d == ["d/a.md:1: old a\nd/b.md:1: old b"]
    kept = {name for name, text in written(ws).items() if text}
    assert kept == {"1/d/a.md", "3/e/a.md", "3/e/b.md"}


def test_a_folder_too_large_to_copy_is_named_as_such(work, rows, ws):
    (ws / "d").mkdir()
    with open(ws / "d/film.mp4", "wb") as film:
        film.truncate(60_000_000)
    work(
        "--mode=auto",
        a=[call("write_file", path="d/x", content="1"), call("list_files", path="d")],
        b=[call("move_file", path="d", to="e")],
    )
    a, b = rows("output")
    assert "your changes do not show here: d/x" in a and "Name a smaller folder" in b


def test_a_saved_query_goes_to_the_items_own_folder(work, ws):
    (ws / "s.csv").write_text("shop,sales\nNorth,3\n")
    work("-y", a=[call("query_table", path="s.csv", save_as="t.csv")])
    assert "North" in written(ws)["1/t.csv"] and not (ws / "t.csv").exists()
