"""Undo under kills, a full disk, other runs and trees that are too large."""

import itertools
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from shell_context import eventually
from trees import call, forked, picture, run, sh

from tyke.core.cancel import Cancelled
from tyke.core.errors import TykeError
from tyke.core.events import RunIO
from tyke.safety.undo import UndoHistory, UndoStep, pulse, snapshot, store
from tyke.safety.workspace import Workspace

TREE = "mkdir -p d/e r; echo 1 | tee a b d/e/f r/g; ln -s a link; chmod 555 r"
CHANGE = """rm -r d b link; mkdir b; echo 2 | tee a d b/c link
chmod 755 r; echo 2 >r/g; chmod 500 r"""
WRITES = ("os.rename", "os.chmod", "os.chown", "os.mkdir", "os.remove", "os.rmdir", "os.symlink")


def killed_at(nth, events, work):
    """Do `work` in a process that gets SIGKILL at the nth of some audit events."""
    count = itertools.count(1)

    def hook(event, _):
        if event in events and next(count) == nth:
            os.kill(os.getpid(), signal.SIGKILL)

    code = forked(lambda: (sys.addaudithook(hook), work()))
    assert code in (0, -signal.SIGKILL)
    return code != 0


def test_a_kill_in_mid_snapshot_harms_no_earlier_step(ws, tmp_path):
    sh(ws, TREE)
    first = picture(ws)
    run(ws, CHANGE)
    sh(ws, "mkdir new; for n in $(seq 10); do head -c 900000 /dev/urandom >new/$n; done")
    assert killed_at(12, ["open"], lambda: run(ws, "true"))
    assert (tmp_path / "tyke/undo/store.db-journal").exists()  # the store was half written
    sh(ws, "rm -r new")
    UndoHistory(ws).undo()
    assert picture(ws) == first


@pytest.mark.parametrize("then", ["undo", "redo"])
def test_a_kill_at_any_point_of_a_restore_is_made_good(ws, then):
    for nth in itertools.count(2):  # the first makes the store's folder
        root = ws / str(nth)
        root.mkdir()
        sh(root, TREE)
        first = picture(root)
        run(root, CHANGE)
        wanted = first if then == "undo" else picture(root)
        if not killed_at(nth, WRITES, UndoHistory(root).undo):
            break
        assert getattr(UndoHistory(root), then)().left == {}
        assert picture(root) == wanted
    assert nth > 20


def killed_in(ws, script, monkeypatch, watchdog):
    """Kill a run during a command. Without its watchdog, it ends as in a power cut."""
    if not watchdog:
        monkeypatch.setattr(pulse, "WATCHDOG", "read -r _")
        monkeypatch.setattr(pulse, "BEAT", 0.2)
    assert forked(lambda: run(ws, f"{script}; sleep 0.05; kill -9 $PPID")) == -signal.SIGKILL
    if watchdog:
        eventually(lambda: not list(store.default_folder().glob("*.pulse")))
    else:
        time.sleep(0.25)


@pytest.mark.parametrize("watchdog", [True, False])
def test_a_command_whose_run_was_killed_can_be_undone(ws, monkeypatch, watchdog):
    sh(ws, TREE)
    first = picture(ws)
    killed_in(ws, CHANGE, monkeypatch, watchdog)
    run(ws, "echo later >later")
    assert UndoHistory(ws).undo().restored == ("later",)
    assert UndoHistory(ws).undo().notes == ()
    assert picture(ws) == first


@pytest.mark.parametrize("watchdog", [True, False])
def test_what_the_user_does_after_a_kill_stays(ws, monkeypatch, watchdog):
    sh(ws, "mkdir d; echo 1 | tee edited deleted both mine moved d/x")
    killed_in(ws, "echo 2 | tee edited both made; rm deleted", monkeypatch, watchdog)
    sh(ws, "echo 3 | tee both mine new; mv moved here; mv d e")
    UndoHistory(ws).undo()
    texts = {name: data for name, (_, data) in picture(ws).items() if data}
    assert texts == {
        **dict.fromkeys(["edited", "deleted", "here", "e/x"], b"1\n"),
        **dict.fromkeys(["both", "mine", "new"], b"3\n"),
    }


def test_a_file_that_the_user_deletes_after_a_kill_stays_deleted(ws, monkeypatch):
    sh(ws, "echo 1 | tee a b")
    killed_in(ws, "rm a", monkeypatch, watchdog=True)
    sh(ws, "rm b")
    UndoHistory(ws).undo()
    assert os.listdir(ws) == ["a"]


def on_a_full_disk(disk, roomy):
    os.environ["TYKE_HOME"] = str(disk / "tyke")
    fill = f"cat /dev/zero >{disk}/filler 2>/dev/null || true"
    sh(roomy, "echo 1 >a")
    run(roomy, "echo 2 >a")
    sh(roomy, "head -c 5000000 /dev/urandom >b")
    step = UndoStep(Workspace(roomy), "large")
    assert step.before(None, RunIO()) == {"b": "no room for more large files"}
    step.close()
    sh(roomy, "split -b 500000 b part; rm b")
    with pytest.raises(TykeError, match=r"Cannot write the undo store.*full"):
        run(roomy, "rm part*")
    sh(roomy, "rm part*")
    run(roomy, f"echo 3 >a; {fill}")  # full by the time that the call is recorded
    (disk / "filler").unlink()
    for text in ("2\n", "1\n"):
        UndoHistory(roomy).undo()
        assert (roomy / "a").read_text() == text

    os.environ["TYKE_HOME"] = str(roomy / "tyke")
    sh(disk, "mkdir ws; seq 50000 >ws/a")
    first = picture(disk / "ws")
    run(disk / "ws", "echo 2 >a")
    sh(disk, fill)
    with pytest.raises(TykeError, match="No space left"):
        UndoHistory(disk / "ws").undo()
    assert (os.listdir(disk / "ws"), (disk / "ws/a").read_text()) == (["a"], "2\n")
    (disk / "filler").unlink()
    UndoHistory(disk / "ws").undo()
    assert picture(disk / "ws") == first


def test_a_full_disk_stops_the_call_and_loses_nothing(ws, tmp_path):
    (disk := tmp_path.resolve() / "disk").mkdir()
    mounted = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=2m none "$0" && "$@"', disk]
    if subprocess.run(["env", *mounted, "true"]).returncode:
        pytest.skip("needs a private mount")
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    subprocess.run([*mounted, sys.executable, __file__, disk, ws], env=env, check=True)


def test_two_overlapping_runs_each_keep_their_own_changes(ws):
    slow = UndoStep(Workspace(ws), "slow")
    slow.before(None, RunIO())
    run(ws, "echo quick >quick", [ws / "quick"])
    with pytest.raises(TykeError, match='"slow" is still running'):
        UndoHistory(ws).undo()
    sh(ws, "echo slow >slow")
    assert slow.after() == ("slow",)
    slow.close()
    assert [UndoHistory(ws).undo().restored for _ in "12"] == [("slow",), ("quick",)]


def test_many_runs_at_once_are_all_undone(ws):
    def work(name):
        step = UndoStep(Workspace(ws), name)
        for number in range(3):
            call(step, ws, f"echo {number} >{name}{number}", [ws / f"{name}{number}"])
        step.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, "abcd"))
    assert [len(UndoHistory(ws).undo().restored) for _ in "abcd"] == [3] * 4
    assert os.listdir(ws) == []


def test_a_home_folder_is_saved_within_limits_and_nothing_unseen_is_removed(tmp_path, monkeypatch):
    home, events = (tmp_path / "home").resolve(), []
    monkeypatch.setenv("TYKE_HOME", str(home / ".local/tyke"))
    monkeypatch.setattr(snapshot, "MOST_ENTRIES", 60)
    monkeypatch.setattr(snapshot, "MOST_BYTES", 200_000)
    sh(
        home,
        """mkdir -p .ssh .local/tyke .cache/x photos; echo key >.ssh/id; echo 1 >notes
        touch .cache/x/{1..100}
        for n in {1..20}; do head -c 50000 /dev/urandom >photos/$n; done""",
    )
    first = picture(home / "photos"), picture(home / ".cache")
    for _ in range(3):
        changed = run(home, "echo 2 >>notes; echo 2 >>.ssh/id", events=events)
    assert changed == ("notes",)
    assert "no room" in events[0].text
    assert (home / ".local/tyke/undo/store.db").stat().st_size < 300_000
    run(home, "mv photos pictures; mv .cache/x x")
    UndoHistory(home).undo()
    assert (picture(home / "photos"), picture(home / ".cache")) == first


def test_a_snapshot_ends_at_its_deadline_or_when_cancelled(ws, monkeypatch):
    io, events = RunIO(), []
    io.cancel.cancel()
    step = UndoStep(Workspace(ws), "stopped")
    with pytest.raises(Cancelled):
        step.before(None, io)
    step.close()
    monkeypatch.setattr(snapshot, "MOST_SECONDS", -1)
    run(ws, "true", events=events)
    assert "too many files" in events[0].text


if __name__ == "__main__":
    on_a_full_disk(*map(Path, sys.argv[1:]))
