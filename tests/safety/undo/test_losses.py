"""Undo never leaves less than there was, and says beforehand what it cannot save."""

import os
import time

import pytest
from trees import call, only_small_files, picture, run, sh

from tyke.core.events import RunEnd, RunIO
from tyke.safety.changes import summary
from tyke.safety.undo import UndoHistory, UndoStep, files, forget, prune
from tyke.safety.workspace import Workspace


@pytest.mark.parametrize(
    "script",
    [
        "gzip -1 big.log",
        "split -b 15M big.log; rm big.log",
        "printf x | dd of=big.log conv=notrunc",
    ],
)
def test_a_large_file_comes_back(ws, script):
    sh(ws, "yes a line of the log | head -c 40M >big.log")
    first, step = picture(ws), UndoStep(Workspace(ws), "large")
    assert step.before(None, RunIO()) == {}
    sh(ws, script)
    step.after()
    step.close()
    assert (step.irreversible, UndoHistory(ws).undo().left, picture(ws)) == ({}, {}, first)


def test_a_deleted_file_comes_back_with_its_date_and_its_holes(ws):
    sh(ws, "echo a >disk; truncate -s 20M disk; touch -d 2020-01-01 disk")
    was, first = (ws / "disk").stat(), picture(ws)
    run(ws, "rm disk", [ws / "disk"])
    assert "disk: 20,971,520 bytes become 0" in UndoHistory(ws).diff()
    UndoHistory(ws).undo()
    now = (ws / "disk").stat()
    assert (picture(ws), now.st_mtime_ns) == (first, was.st_mtime_ns)
    assert now.st_blocks * 512 < 2_000_000


def test_a_damaged_copy_is_not_restored_and_the_archive_stays(ws, tmp_path):
    sh(ws, "seq 300000 >big")
    run(ws, "gzip big")
    (saved,) = (tmp_path / "tyke/undo/files").iterdir()
    saved.write_bytes(b"damaged")
    assert UndoHistory(ws).undo().left["big"] == "the saved copy is damaged"
    assert os.listdir(ws) == ["big.gz"]


def test_copies_of_large_files_are_pruned_and_forgotten(ws, tmp_path, monkeypatch):
    monkeypatch.setattr(prune, "MOST_LARGE_BYTES", 7_000_000)
    monkeypatch.setattr(files, "CLOCK_TICK_NS", 0)
    for _ in range(9):  # the user's own edits, which only the snapshot before a call sees
        sh(ws, "head -c 1100000 /dev/urandom >a")
        run(ws, "true")
        assert len(os.listdir(tmp_path / "tyke/undo/files")) <= 6
    for _ in range(9):
        before = picture(ws)
        run(ws, "head -c 1100000 /dev/urandom >a")
        assert len(os.listdir(tmp_path / "tyke/undo/files")) <= 6
    UndoHistory(ws).undo()
    assert picture(ws) == before
    forget(ws)
    assert os.listdir(tmp_path / "tyke/undo/files") == []


@pytest.mark.parametrize(
    ("script", "lost"),
    [
        ("gzip big", "big"),
        ("split -b 90 big; rm big", "big"),
        ("gzip -c big >big.gz; : >big", "big"),
        ("git init -q; git add big; git commit -qm big; rm big", "big"),
        ("tar czf deps.tgz node_modules; rm -r node_modules", "node_modules"),
    ],
)
def test_when_a_file_cannot_come_back_what_may_hold_it_stays(ws, monkeypatch, script, lost):
    only_small_files(monkeypatch)
    sh(ws, "yes | head -c 500 >big; mkdir node_modules; echo patched >node_modules/a")
    step = UndoStep(Workspace(ws), "lossy")
    assert step.before(None, RunIO()) == {"big": "no room for more large files"}
    sh(ws, script)
    changed, last = step.after(), picture(ws)
    step.close()
    end = RunEnd("done", changed=changed, irreversible=(lost,))
    assert f"cannot take back {lost}" in summary(end, "undo")
    assert lost in step.irreversible
    assert "Could not undo" in str(UndoHistory(ws).undo())
    assert picture(ws) == last


def test_a_file_that_was_overwritten_with_a_lost_one_is_kept_beside_the_old(ws, monkeypatch):
    only_small_files(monkeypatch)
    sh(ws, "yes | head -c 500 >big; echo old >old.gz")
    run(ws, "gzip -c big >old.gz; rm big")
    assert "Kept what was in old.gz as old.gz.kept" in str(UndoHistory(ws).undo())
    sh(ws, "grep -qx old old.gz; test $(zcat <old.gz.kept | wc -c) = 500")


@pytest.mark.parametrize("script", ["gzip log", "mv log log.1; seq 9 >log"])
def test_a_rotated_log_stays_while_its_old_name_is_in_use(ws, script):
    sh(ws, "echo old >log")
    first = picture(ws)
    run(ws, script)
    last = picture(ws)
    sh(ws, "cp -a . ../copy; echo new >>log")
    assert len(UndoHistory(ws).undo().left) == len(os.listdir(ws)) == 2
    sh(ws, "rm log; cp -a ../copy/. .")
    assert picture(ws) == last
    UndoHistory(ws).undo()
    assert picture(ws) == first


def test_a_file_that_was_moved_in_from_outside_stays_but_an_unpacked_one_goes(ws):
    sh(ws, "echo only >../far; touch -d 2020-01-01 ../old; tar cf old.tar -C .. old")
    time.sleep(1)
    os.utime(ws / "old.tar")
    if not files.age_when_moved(str(ws / "old.tar")):
        pytest.skip("this file system keeps no birth times")
    step = UndoStep(Workspace(ws), "gather")
    call(step, ws, "mv ../far near; tar xf old.tar")
    call(step, ws, "mv near here")
    step.close()
    report = UndoHistory(ws).undo()
    assert (report.restored, [*report.left], [*step.irreversible]) == (("old",), ["here"], ["here"])


@pytest.mark.parametrize("script", ["mv big moved", "chmod 600 big", "mv node_modules deps"])
def test_what_can_be_moved_back_is_not_called_irreversible(ws, monkeypatch, script):
    only_small_files(monkeypatch)
    sh(ws, "seq 99 >big; mkdir node_modules")
    step = UndoStep(Workspace(ws), "move")
    assert call(step, ws, script)
    step.close()
    assert step.irreversible == {}


def test_a_file_tool_learns_only_of_its_own_paths_and_may_wait_for_an_answer(ws, monkeypatch):
    only_small_files(monkeypatch)
    sh(ws, "mkdir -p d/node_modules; seq 99 | tee big d/big")
    step = UndoStep(Workspace(ws), "delete")
    assert set(step.before([ws / "d"], RunIO())) == {"d/big", "d/node_modules"}
    step.abandon()
    sh(ws, "echo mine >d/mine")
    step.close()
    assert UndoHistory(ws).steps() == []


@pytest.mark.parametrize("before", ["true", "echo KEY=1 >.env"])
def test_a_change_to_dotenv_is_reported_though_it_is_never_saved(ws, before):
    sh(ws, f"echo KEY= >.env.example; echo .env >.gitignore; {before}")
    step = UndoStep(Workspace(ws), "set up")
    assert step.describe(call(step, ws, "cp .env.example .env")) == ".env"
    step.close()
    assert step.irreversible == {".env": "it holds secrets"}
    assert "KEY" not in UndoHistory(ws).diff()
    assert [*UndoHistory(ws).undo().left] == [".env"]
    assert (ws / ".env").read_text() == "KEY=\n"


@pytest.mark.parametrize("script", ["echo 2 >a", "echo 2 | tee a b"], ids=["all", "part"])
def test_what_was_left_alone_is_undone_once_the_edit_is_reverted(ws, script):
    sh(ws, "echo 1 | tee a b")
    run(ws, "echo >older")
    first = picture(ws)
    run(ws, script)
    sh(ws, "echo mine >a")
    assert UndoHistory(ws).undo().left == {"a": "changed since"}
    sh(ws, "echo 2 >a")
    assert UndoHistory(ws).undo().restored == ("a",)
    assert picture(ws) == first


def test_a_step_that_cannot_be_undone_stays_and_does_not_block_those_before_it(ws):
    run(ws, "echo >older", label="older")
    run(ws, "mkdir d; echo 2 >d/a", label="stuck")
    sh(ws, "echo mine >d/a")
    history = UndoHistory(ws)
    reports = [history.undo() for _ in range(3)]
    assert [(r.step.label, r.step.undone) for r in reports] == [
        ("stuck", False),
        ("older", True),
        ("stuck", False),
    ]
    assert str(reports[0]).startswith(
        "Could not undo: stuck\n  left alone d/a (changed since)\nThe"
    )


@pytest.mark.parametrize("script", ["rm -r d", "echo 2 >d/a", "sed -i s/1/2/ d/a"])
def test_extended_attributes_come_back(ws, script):
    sh(ws, "mkdir d; echo 1 >d/a")
    try:
        for name in ("d", "d/a"):
            os.setxattr(ws / name, "user.tags", b"red\0")
    except (OSError, AttributeError):
        pytest.skip("needs extended attributes")
    run(ws, script)
    UndoHistory(ws).undo()
    assert [os.getxattr(ws / name, "user.tags") for name in ("d", "d/a")] == [b"red\0"] * 2


def test_an_edit_is_taken_back_under_every_name_of_a_file(ws):
    sh(ws, "echo 1 >a; ln a ../other")
    run(ws, "echo 2 >a", [ws / "a"])
    UndoHistory(ws).undo()
    assert ((ws.parent / "other").read_text(), os.listdir(ws)) == ("1\n", ["a"])
