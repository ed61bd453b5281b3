"""Steps by conversation, turn and id, and how their changes are shown."""

import os

from trees import call, picture, sh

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
    reports = UndoHistory(ws).rewind("ours", range(2, 4))
    assert [(r.step.turn, r.left) for r in reports] == [(3, {}), (2, {})]
    assert sorted(os.listdir(ws)) == ["a", "b", "made1"]
    assert ((ws / "a").read_text(), (ws / "b").read_text()) == ("1\n", "3\n")
    assert UndoHistory(ws).rewind("ours", range(2, 4)) == []


def test_a_conversations_diff_is_the_net_change_of_its_steps_that_stand(ws):
    sh(ws, "echo 0 >a")
    turn(ws, "echo 1 | tee a scratch", "ours", 1)
    turn(ws, "echo 1 >b", "theirs", 1)
    turn(ws, "echo 2 >a; rm scratch", "ours", 2)
    UndoHistory(ws).undo(turn(ws, "echo 3 >a", "ours", 3))
    assert UndoHistory(ws).diff(conversation="ours") == "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-0\n+2\n"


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
