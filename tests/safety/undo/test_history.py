"""What undo brings back, what it leaves alone, and what it says."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from trees import call, forked, only_small_files, picture, run, sh

from tyke.core.events import RunIO
from tyke.safety.undo import UndoHistory, UndoStep, contents, files, forget, prune, store
from tyke.safety.workspace import Workspace

NAMES = st.sampled_from(["a", "b", "-c d", ".é\n", os.fsdecode(b"\xff")])
PATHS = st.lists(NAMES, min_size=1, max_size=3).map("/".join)
ACTS = {
    "write": lambda path, other, data: path.write_bytes(data),
    "folder": lambda path, other, data: path.mkdir(),
    "link": lambda path, other, data: path.symlink_to(other.name),
    "move": lambda path, other, data: path.rename(other),
    "remove": lambda path, other, data: None,
}
MODES = st.sampled_from([0o700, 0o755, 0o2750, 0o777])
EDITS = st.lists(
    st.tuples(st.sampled_from(sorted(ACTS)), PATHS, PATHS, st.binary(max_size=12), MODES),
    max_size=12,
)


def edit(root, edits):
    for act, name, other, data, mode in edits:
        path = root / name
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            if act != "move" and os.path.lexists(path):
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
            ACTS[act](path, root / other, data)
            path.chmod(mode)


@pytest.mark.parametrize("largest", [100, 0], ids=["saved", "only moved"])
@settings(suppress_health_check=list(HealthCheck))
@given(tree=EDITS, calls=st.lists(EDITS, min_size=1, max_size=3))
def test_any_tree_changed_at_random_and_undone_is_identical(ws, monkeypatch, largest, tree, calls):
    only_small_files(monkeypatch)
    root = Path(tempfile.mkdtemp(dir=ws))
    edit(root, tree)
    if not largest:  # files too large to save, which the run moves about
        for name in "xyz":
            (root / name).write_text(name * 200)
    first, step = picture(root), UndoStep(Workspace(root), "random")
    for number, edits in enumerate(calls):
        step.before(None, RunIO())
        edit(root, edits)
        if not largest:
            (root / f"to{number}").mkdir()
            (root / "xyz"[number]).rename(root / f"to{number}" / "big")
        step.after()
    step.close()
    last, history = picture(root), UndoHistory(root)
    report = history.undo()
    assert picture(root) == first
    assert (report is None) == (first == last)
    assert not (report and report.left)
    history.redo()
    assert picture(root) == last


def test_what_git_loses_comes_back(ws):
    sh(
        ws,
        """git init -q; git init -q nested; echo '*.log' >.gitignore; echo '* text=auto' \
        >.gitattributes; printf 'a\\r\\n' >crlf; echo k >key; chmod 600 key; echo x >run
        chmod +x run; ln -s nowhere link; mkdir empty; echo l >a.log; echo n >nested/n""",
    )
    first = picture(ws)
    run(ws, "rm key link .gitignore; rmdir empty; chmod -x run; echo | tee crlf a.log nested/n")
    UndoHistory(ws).undo()
    assert picture(ws) == first


@pytest.mark.parametrize("paths", [None, ["sub", "old/sub2"]], ids=["shell", "file tool"])
def test_a_moved_folder_comes_back_with_its_repositories(ws, paths):
    sh(ws, "git init -q sub; mkdir sub/module; echo 'gitdir: ..' | tee sub/a sub/module/.git")
    first = picture(ws)
    run(ws, "mkdir old; mv sub old/sub2", paths and [ws / path for path in paths])
    last, report = picture(ws), UndoHistory(ws).undo()
    assert (report.left, picture(ws)) == ({}, first)
    assert "removed old/sub2/a\n" in str(report) and "restored sub/a\n" in str(report)
    assert (UndoHistory(ws).redo().left, picture(ws)) == ({}, last)


def test_a_later_change_is_left_alone_and_named(ws):
    sh(ws, "echo 1 | tee a b")
    run(ws, "mkdir d; echo 2 | tee a b d/c")
    sh(ws, "echo mine | tee a d/mine")
    report = UndoHistory(ws).undo()
    assert report.left == {"a": "changed since", "d": "it holds other files"}
    assert [(ws / name).read_text() for name in ("a", "b", "d/mine")] == ["mine\n", "1\n", "mine\n"]
    sh(ws, "echo mine >b")
    assert set(UndoHistory(ws).redo().left) == {"a", "b"}


def test_edits_between_two_calls_are_kept(ws):
    step = UndoStep(Workspace(ws), "two calls")
    assert call(step, ws, "echo 1 >a") == ("a",)
    sh(ws, "echo mine | tee a b")
    assert call(step, ws, "echo 2 >>a") == ("a",)
    step.close()
    assert "someone else" in str(UndoHistory(ws).undo())
    assert (ws / "a").read_text() == (ws / "b").read_text() == "mine\n"


def test_restoring_never_writes_through_a_link(ws, tmp_path):
    sh(ws, "mkdir d ../outside; echo 1 | tee d/a d/gone")
    run(ws, "echo 2 | tee d/a d/new; rm d/gone")
    sh(ws, "mv d/* ../outside; rmdir d; ln -s ../outside d")
    outside = picture(tmp_path / "outside")
    assert set(UndoHistory(ws).undo().left) == {"d/a", "d/gone"}
    assert picture(tmp_path / "outside") == outside


def test_an_edit_that_keeps_size_and_mtime_is_seen_through_a_warm_cache(ws, monkeypatch):
    monkeypatch.setattr(files, "CLOCK_TICK_NS", 0)
    sh(ws, "echo 1 >a; touch -d 2020-01-01 a; sleep 0.05")
    assert run(ws, "true") == ()
    assert UndoHistory(ws).steps() == []
    assert run(ws, "echo 2 >a; touch -d 2020-01-01 a") == ("a",)


def test_a_file_tool_saves_only_its_paths_wherever_they_are(ws, tmp_path):
    sh(ws, "mkdir node_modules ../bob; echo 1 | tee node_modules/a ../bob/MEMORY.md; mkfifo pipe")
    home, events = (tmp_path / "bob").resolve(), []
    first, step = (picture(ws), picture(home)), UndoStep(Workspace(ws, home), "tools")
    paths = [ws / "node_modules/a", ws / "p/q/r", home / "MEMORY.md"]
    script = "mkdir -p p/q; echo 2 | tee node_modules/a p/q/r ../bob/MEMORY.md"
    changed = call(step, ws, script, paths, events)
    step.close()
    assert set(changed) == {"node_modules/a", "p", "p/q", "p/q/r", "MEMORY.md"}
    UndoHistory(ws).undo()
    assert ((picture(ws), picture(home)), events) == (first, [])


def test_what_is_not_saved_is_said_once_before_and_again_at_undo(ws, monkeypatch):
    only_small_files(monkeypatch)
    sh(ws, "mkdir node_modules; seq 99 >big; mkfifo pipe")
    events = []
    assert run(ws, "true", events=events) == ()
    assert run(ws, "rm big; seq 98 >new", events=events) == ("big", "new")
    (warning,) = events
    report = str(UndoHistory(ws).undo())
    assert warning.level == "warn"
    assert all(name in warning.text and name in report for name in ("big", "node_modules", "pipe"))
    assert "big (not saved: no room for more large files)" in report


@pytest.mark.parametrize(
    "script",
    [
        "mv d e",
        "mv d/x small",
        "mv d/y z; mv d/x d/y",
        "mv d/node_modules deps",
        "mv d/x z; echo new >d/x",
        "chmod 600 d/x",
    ],
)
def test_what_is_too_large_to_save_is_still_moved_back(ws, monkeypatch, script):
    only_small_files(monkeypatch)
    sh(ws, "mkdir -p d/node_modules/m; seq 99 >d/x; seq 98 >d/y; echo | tee small d/node_modules/i")
    first = picture(ws)
    run(ws, script)
    assert UndoHistory(ws).undo().left == {}
    assert picture(ws) == first


@pytest.mark.parametrize("script", ["mv x t; mv y x; mv t y", "cp x z; rm x", "mv ../far z"])
def test_the_only_copy_of_a_large_file_is_never_removed(ws, monkeypatch, script):
    only_small_files(monkeypatch)
    sh(ws, "seq 99 >x; seq 98 >y; seq 97 >../far; echo >small")
    run(ws, script)
    last = picture(ws)
    assert UndoHistory(ws).undo().left
    assert picture(ws) == last


def test_a_redo_keeps_a_large_file_that_it_cannot_move(ws, monkeypatch):
    only_small_files(monkeypatch)
    sh(ws, "seq 99 >x; seq 98 >y")
    run(ws, "mv x y; mkdir x")
    UndoHistory(ws).undo()
    assert "as x.kept" in str(UndoHistory(ws).redo())
    assert (ws / "x.kept").read_text().endswith("99\n")


def test_runs_are_undone_and_redone_in_order(ws):
    for number in "123":
        run(ws, f"echo {number} >a", label=number)
    history = UndoHistory(ws)
    assert [history.undo().step.label, history.undo().step.label] == ["3", "2"]
    assert [(s.label, s.undone) for s in history.steps()] == [("1", 0), ("2", 1), ("3", 1)]
    assert [history.redo().step.label, history.redo().step.label] == ["2", "3"]
    assert (history.redo(), (ws / "a").read_text()) == (None, "3\n")


def test_the_diff_shows_bytes_modes_and_folders(ws):
    sh(ws, "echo 1 | tee a b; chmod 644 b")
    run(ws, "echo 2 >a; chmod 755 b; mkdir -m 700 d")
    assert UndoHistory(ws).diff() == (
        "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-1\n+2\n"
        "b: -rw-r--r-- -> -rwxr-xr-x\nd: nothing -> drwx------\n"
    )


def test_an_ordinary_user_gets_read_only_folders_back():
    def work():
        if os.geteuid() == 0:
            os.setgid(65534)
            os.setuid(65534)
        with tempfile.TemporaryDirectory(dir="/tmp") as folder:
            root, events = Path(folder, "ws").resolve(), []
            os.environ["TYKE_HOME"] = os.environ["HOME"] = folder
            sh(folder, "mkdir -p ws/{r/s,t,shut}; cd ws; echo 1 | tee r/s/a t/b c; chmod -R a-w .")
            first = picture(root)
            script = "chmod -R u+w .; rm -r r; mkdir n; echo 2 | tee n/x t/b; chmod -R a-w ."
            run(root, script + "; chmod 0 c shut")
            assert UndoHistory(root).undo().left == {}
            assert picture(root) == first
            sh(root, "chmod 0 c shut")
            run(root, "true", events=events)
            assert "c (unreadable), shut (unreadable folder)" in events[0].text

    assert forked(work) == 0


def test_the_store_is_private_deduplicated_and_free_of_secrets(ws, tmp_path):
    sh(ws, "head -c 300000 /dev/urandom >a; for n in 1 2 3 4; do cp a $n; done; echo KEY=1 >.env")
    assert run(ws, "rm a; echo KEY=2 >.env") == (".env", "a")
    UndoHistory(ws).undo()
    assert (ws / ".env").read_text() == "KEY=2\n"
    (file,) = (tmp_path / "tyke/undo").iterdir()
    assert (file.parent.stat().st_mode & 0o77, file.stat().st_mode & 0o77) == (0, 0)
    assert file.stat().st_size < 400_000
    with store.transaction() as opened:
        names = {name for (name,) in opened.db.execute("SELECT digest FROM blobs")}
    assert contents.digest((ws / "a").read_bytes()) in names
    assert not names & {contents.digest(b"KEY=1\n"), contents.digest(b"KEY=2\n")}


def test_pruning_keeps_the_newest_steps_whole_within_the_limit(ws, tmp_path, monkeypatch):
    monkeypatch.setattr(prune, "MOST_BYTES", 1_000_000)
    pictures = []
    for _ in range(20):
        pictures.append(picture(ws))
        run(ws, "head -c 100000 /dev/urandom >a")
        assert (tmp_path / "tyke/undo/store.db").stat().st_size <= 1_000_000
    kept = len(UndoHistory(ws).steps())
    assert 3 <= kept < 10
    for _ in range(kept):
        UndoHistory(ws).undo()
        assert picture(ws) == pictures.pop()


def test_forgetting_a_workspace_erases_its_copies_alone(ws, tmp_path):
    private = os.urandom(200)  # stored as it is, as it does not compress
    (other := ws.with_name("ws2")).mkdir()
    for root, data in ((ws, private), (other, b"kept")):
        (root / "a").write_bytes(data)
        run(root, "rm a", label=f"said in {root.name}.")
    file = tmp_path / "tyke/undo/store.db"
    assert private in file.read_bytes()
    forget(ws)
    assert private not in file.read_bytes() and b"said in ws." not in file.read_bytes()
    assert UndoHistory(ws).steps() == []
    UndoHistory(other).undo()
    assert (other / "a").read_bytes() == b"kept"
