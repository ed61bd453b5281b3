"""Steps by conversation, turn and id, and how their changes are shown."""

import os

import pytest
from trees import call, picture, run, sh

from tyke.core.errors import TykeError
from tyke.core.events import RunIO
from tyke.safety.undo import UndoHistory, UndoStep
from tyke.safety.workspace import Workspace


def turn(ws, script, conversation, number, **more):
    step = UndoStep(Workspace(ws), script, conversation=conversation, turn=number, **more)
    call(step, ws, script)
    step.close()
    return step.id


def test_rewinding_takes_back_the_given_turns_of_one_conversation(ws):
    for number in (1, 2, 3):
        turn(ws, f"echo {number} >a; touch made{number}", "ours", number)
        turn(ws, f"echo {number} >b", "theirs", number)
    reports = UndoHistory(ws, conversation="ours").rewind(range(2, 4))
    assert [(r.step.turn, r.left) for r in reports] == [(3, {}), (2, {})]
    assert sorted(os.listdir(ws)) == ["a", "b", "made1"]
    assert ((ws / "a").read_text(), (ws / "b").read_text()) == ("1\n", "3\n")
    assert UndoHistory(ws, conversation="ours").rewind(range(2, 4)) == []


def test_a_conversations_diff_is_the_net_change_of_its_steps_that_stand(ws):
    sh(ws, "echo 0 >a")
    turn(ws, "echo 1 | tee a scratch", "ours", 1)
    turn(ws, "echo 1 >b", "theirs", 1)
    turn(ws, "echo 2 >a; rm scratch", "ours", 2)
    UndoHistory(ws).undo(turn(ws, "echo 3 >a", "ours", 3))
    whole = UndoHistory(ws, conversation="ours").diff(whole=True)
    assert whole == "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-0\n+2\n"


def test_any_one_step_is_undone_and_redone_in_a_store_of_the_callers_choosing(ws, tmp_path):
    first, _ = (turn(ws, f"echo 1 >{name}", "c", 1, store=tmp_path / "own") for name in "ab")
    history = UndoHistory(ws, tmp_path / "own")
    assert "b/a" in history.diff(step=first)
    assert (history.undo(first).restored, history.undo(first)) == (("a",), None)
    assert (history.redo(first).restored, sorted(os.listdir(ws))) == (("a",), ["a", "b"])
    assert not (tmp_path / "tyke/undo").exists()


def test_ignored_files_are_a_count_after_the_users_own(ws):
    sh(ws, "echo '*.log' >.gitignore")
    first, step = picture(ws), UndoStep(Workspace(ws), "tests")
    script = """mkdir -p .cache/v __pycache__; echo '*' >.cache/.gitignore
        echo 1 | tee .cache/v/x __pycache__/z.pyc run.log z.py"""
    changed = call(step, ws, script)
    assert (changed[0], step.describe(changed)) == ("z.py", "z.py and 4 ignored files")
    assert step.describe(call(step, ws, "echo 1 >asked.log", [ws / "asked.log"])) == "asked.log"
    step.close()
    history = UndoHistory(ws)
    assert history.diff().endswith("b/z.py\n@@ -0,0 +1 @@\n+1\nAlso changed: 4 ignored files\n")
    assert "b/run.log" in history.diff(ignored=True)
    assert str(history.undo()).splitlines()[1:] == [
        "  removed asked.log",
        "  removed z.py",
        "  undid 4 ignored files",
    ]
    assert picture(ws) == first


def test_a_conversation_undoes_and_redoes_only_its_own_turns(ws):
    turn(ws, "echo 1 >a", "ours", 1)
    turn(ws, "echo 1 >b", "theirs", 1)
    ours = UndoHistory(ws, conversation="ours")
    assert "b/a" in ours.diff()
    assert (ours.undo().restored, ours.undo(), os.listdir(ws)) == (("a",), None, ["b"])
    UndoHistory(ws).undo()
    assert (ours.redo().restored, ours.redo(), os.listdir(ws)) == (("a",), None, ["a"])


def test_another_conversation_holds_up_an_undo_only_during_a_call(ws):
    turn(ws, "echo 1 >a", "ours", 1)
    theirs = UndoStep(Workspace(ws), "slow", conversation="theirs")
    theirs.before(None, RunIO())
    with pytest.raises(TykeError, match="still running"):
        UndoHistory(ws, conversation="ours").undo()
    theirs.after()
    assert UndoHistory(ws, conversation="ours").undo().restored == ("a",)
    theirs.close()


@pytest.mark.parametrize(
    ("script", "shown"),
    [
        ("mv a b", "renamed a -> b\n"),
        ("cp a b; rm a", "renamed a -> b\n"),
        ("mv empty void", "renamed empty -> void\n"),
        ("mv d e", "renamed d -> e\n"),
        ("mv a d/z", "renamed a -> d/z\n"),
        (
            "mv a b; echo 10 >>b",
            "renamed a -> b\n--- a/b\n+++ b/b\n@@ -7,3 +7,4 @@\n 7\n 8\n 9\n+10\n",
        ),
    ],
)
def test_the_diff_shows_a_rename_as_one(ws, script, shown):
    sh(ws, "seq 9 >a; touch empty; mkdir -p d/in; echo x >d/x; echo y >d/in/y")
    run(ws, script)
    assert UndoHistory(ws).diff() == shown


@pytest.mark.parametrize("script", ["rm a; seq 20 29 >b", "cp a b", "rmdir d; mkdir e"])
def test_what_is_no_rename_is_not_shown_as_one(ws, script):
    sh(ws, "seq 9 >a; mkdir d")
    run(ws, script)
    assert "renamed" not in UndoHistory(ws).diff()
