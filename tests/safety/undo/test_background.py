"""Undo takes back what a background job did, and not what a person did beside it."""

import os
import threading

import pytest
from scripted import call
from shell_context import eventually
from trees import picture, sh

from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.safety.sandbox import probe
from tyke.safety.undo import UndoHistory, background, store, tracer
from tyke.testing import ScriptedModel
from tyke.testing import call as scripted_call

WAIT = "echo up; until test -e go; do sleep 0.01; done"


@pytest.fixture
def traced(ws):
    found = []
    thread = threading.Thread(target=lambda: found.append(tracer.trace_this_thread()))
    thread.start()
    thread.join()
    if found[0]:
        found[0].close()
    if not found[0] or getattr(probe(ws), "name", "") != "bubblewrap":
        pytest.skip("needs bubblewrap and Linux 5.19")


@pytest.fixture
def chat(ws, monkeypatch):
    """Starts a job in a first turn. It runs its script once there is a file `go`."""
    monkeypatch.setattr(background, "BURST", 0.1)
    sessions = []

    def start(script, *later, **options):
        job = scripted_call("bash", command=f"{WAIT}; {script}", background=True)
        model = ScriptedModel(job, "Started.", *later)
        sessions.append(Session(Options(cwd=ws, mode="yolo", **options), model=model))
        assert sessions[-1].send("Start it.").status == "done"
        return sessions[-1]

    yield start
    for session in sessions:
        session.close()


def texts(root):
    return {name: data.decode().strip() for name, (_, data) in picture(root).items() if data}


def test_a_jobs_changes_between_calls_go_with_the_run(tyke, server, ws, traced):
    def once_it_has_written(request):
        sh(ws, "echo mine | tee mine go")
        eventually((ws / "built").exists)
        return call("bash", command="echo 3 | tee made edited")

    sh(ws, "echo 1 | tee deleted edited mine")
    job = f"{WAIT}; rm deleted; echo 2 | tee edited built; sleep 60"
    server.script(call("bash", command=job, background=True), once_it_has_written, "Done.")
    assert "Changed: edited, made, built, deleted (" in tyke("-y", "Build it.").stderr
    assert tyke("undo").returncode == 0
    assert texts(ws) == {"deleted": "1", "edited": "1", "mine": "mine", "go": "mine"}


@pytest.mark.parametrize(
    "script",
    [
        "rm -r d a",
        "mv d e; mv a e/in",
        "sed -i s/1/2/ a; chmod 600 d/x; ln -s a link; mkdir -p p/q",
        "cd d; tar cf ../d.tar x; truncate -s 0 x; cp ../a copy",
        "git init -q; git add a d",
    ],
)
@pytest.mark.parametrize("then", ["true", "sleep 60"], ids=["ends", "runs on"])
def test_between_turns_the_jobs_work_goes_and_the_users_stays(ws, chat, traced, script, then):
    sh(ws, "mkdir d; echo 1 | tee a d/x mine old")
    session = chat(f"({script}); touch done; {then}")
    sh(ws, "echo 2 | tee mine new d/unsaved; rm old")
    wanted = picture(ws)
    sh(ws, "touch go")
    eventually((ws / "done").exists)
    sh(ws, "rm go")
    report = UndoHistory(ws, conversation=session.conversation.id).undo()
    assert (report.left, report.step.label, picture(ws)) == ({}, "Start it.", wanted)


def test_a_file_that_the_user_edits_after_the_job_is_left(ws, chat, traced):
    def recorded():
        with store.transaction() as opened:
            return any(opened.change(step.id, "b") for step in opened.records(ws))

    chat("echo job >a; echo job >b; sleep 60")
    sh(ws, "touch go")
    eventually(recorded)
    sh(ws, "echo mine >a")
    assert UndoHistory(ws).undo().left == {"a": "changed since"}
    assert texts(ws) == {"a": "mine"}


def test_an_open_log_stays_with_the_turn_that_began_it(ws, chat, traced):
    write = scripted_call("write_file", path="a", content="a")
    session = chat("while sleep 0.02; do echo line; done >log", write, "Done.")
    sh(ws, "touch go")
    eventually((ws / "log").exists)
    assert session.send("Write a.").changed == ("a",)
    history = UndoHistory(ws)
    assert history.undo().restored == ("a",)
    session.close()
    assert (history.undo().restored, history.undo(), os.listdir(ws)) == (("log",), None, ["go"])


def test_untraced_only_deletions_come_back_unless_more_is_asked_for(tyke, ws, chat):
    sh(ws, "echo 1 | tee deleted edited moved")
    session = chat("rm deleted; echo 2 >edited; touch done; sleep 60", sandbox=False)
    sh(ws, "mv moved here; touch go")
    eventually((ws / "done").exists)
    session.close()
    assert "tyke undo --jobs" in tyke("undo").stdout
    assert texts(ws) == {"deleted": "1", "edited": "2", "here": "1"}
    assert "--jobs" in tyke("undo").stderr
    assert "-1\n+2\n" in tyke("undo", "--diff", "--jobs").stdout
    assert tyke("undo", "--jobs").returncode == 0
    assert texts(ws) == {"deleted": "1", "edited": "1", "moved": "1"}


@pytest.mark.parametrize("sandbox", [True, False])
@pytest.mark.parametrize("script", ["sleep 60", "true"], ids=["runs on", "ends in the call"])
def test_a_calls_own_changes_beside_a_job_go_with_its_turn(ws, chat, sandbox, script):
    sh(ws, "echo 1 | tee a b")
    first = picture(ws)
    calls = [
        scripted_call("bash", command="echo 2 | tee a c go; sleep 0.3"),
        scripted_call("delete_file", path="b"),
    ]
    session = chat(script, *calls, "Done.", sandbox=sandbox)
    assert sorted(session.send("Edit.").changed) == ["a", "b", "c", "go"]
    report = UndoHistory(ws).undo()
    assert (report.step.label, picture(ws)) == ("Edit.", first)
