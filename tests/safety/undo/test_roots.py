"""A history stays with its folder, wherever that goes, and no other folder takes it."""

import os
import tempfile
from pathlib import Path

import pytest
from trees import git, picture, run, sh

from tyke.safety.undo import UndoHistory, files


@pytest.fixture
def old(ws):
    if not files.born_ns(str(ws), ws.stat()):
        pytest.skip("this file system keeps no birth times")
    sh(ws, "mkdir old; echo 1 | tee old/a old/b; sleep 0.02")
    run(ws / "old", "echo 2 >a; rm b")
    return ws / "old"


def undone(root):
    report = UndoHistory(root).undo()
    return report and report.restored


@pytest.mark.parametrize("script", ["mv old new", "mkdir d; mv old d/x; mv d/x new"])
def test_a_renamed_folder_keeps_its_history(ws, old, script):
    sh(ws, script)
    assert undone(ws / "new") == ("a", "b")
    sh(ws, "mv new old")
    assert UndoHistory(old).redo().restored == ("a", "b")


def test_a_copy_has_no_history_even_once_the_original_has_moved(ws, old):
    sh(ws, "cp -a old copy; mv old new")
    assert (undone(ws / "copy"), undone(ws / "new")) == (None, ("a", "b"))


@pytest.mark.parametrize("script", ["rm -r old; mkdir old", "mv old new; cp -a new old"])
def test_a_new_folder_at_the_old_path_has_no_history(ws, old, script):
    sh(ws, script)
    assert undone(old) is None


def test_two_folders_that_swap_names_each_keep_their_own(ws, old):
    sh(ws, "mkdir other")
    run(ws / "other", "echo 1 >c")
    sh(ws, "mv old t; mv other old; mv t other")
    assert (undone(old), undone(ws / "other")) == (("c",), ("a", "b"))


def test_a_workspace_that_a_command_deleted_is_restored_into_a_new_folder(old):
    run(old, "rm -r $PWD")
    old.mkdir()
    assert undone(old) and os.listdir(old) == ["a"]


def test_a_move_to_another_disk_takes_the_history_and_a_copy_does_not(ws, old):
    if not os.path.isdir("/dev/shm") or os.stat("/dev/shm").st_dev == ws.stat().st_dev:
        pytest.skip("needs a second file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as disk:
        sh(ws, f"cp -a old {disk}/copy")
        assert undone(Path(disk, "copy")) is None
        sh(ws, f"mv old {disk}/new; touch {disk}/new/mine")
        assert undone(Path(disk, "new")) == ("a", "b")


def test_the_repository_above_a_workspace_moves_with_it(ws, old):
    sh(old, "git init -q; git add a; git commit -qm one; mkdir sub")
    first = picture(old)
    run(old / "sub", "echo 1 >c; git add c; git commit -qm two")
    sh(ws, "mv old new")
    assert UndoHistory(ws / "new/sub").undo().left == {}
    assert (picture(ws / "new"), git(ws / "new", "log", "--format=%s")) == (first, "one\n")
