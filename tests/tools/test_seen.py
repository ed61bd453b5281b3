import time

import pytest
from scripted import call

from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core.messages import Message, Text, user

WRITE = call("write_file", path="f", content="new")
READ = call("read_file", path="f")
THEIRS = "the person's\none\n"


def turn(server, session, *calls):
    server.script(*calls, "ok")
    assert session.send("go").status == "done"
    time.sleep(0.02)  # a file's time comes from a coarser clock
    return server.requests[-1]["messages"][-1]["content"]


@pytest.mark.parametrize("agent", [None, "coder"])
@pytest.mark.parametrize("first", [[READ], [call("grep", pattern="one")], []])
@pytest.mark.parametrize(
    "then",
    [
        [],
        [WRITE],
        [call("edit_file", path="f", line=1, new_text="x")],
        [call("edit_file", path="f", old_text="one", new_text="two")],
        [call("edit_file", path="*", old_text="one", new_text="two")],
        [call("write_file", path="f", content="more", append=True)],
    ],
)
def test_a_file_that_changed_is_not_overwritten_until_it_is_read(server, ws, agent, first, then):
    (file := ws / "f").write_text("one\n")
    session = Session(Options(agent, ws, mode="yolo"))
    turn(server, session, *first)
    file.write_text(THEIRS)
    assert "has changed since" in turn(server, session, *then, WRITE)
    assert file.read_text().startswith("the person's")
    turn(server, session, READ, WRITE)
    assert file.read_text() == "new"


def test_what_nobody_else_changed_is_overwritten_unread(server, ws):
    (ws / "f").write_text("one\n")
    session = Session(Options(cwd=ws, mode="yolo"))
    copy = call("copy_file", path="f", to="g")
    turn(server, session, WRITE, copy, call("write_file", path="g", content="a"))
    turn(server, session, call("write_file", path="f", content="b"))
    assert [(ws / name).read_text() for name in "fg"] == ["b", "a"]


def test_a_file_of_its_prompt_is_shown_again_to_an_agent_that_cannot_read(server, ws):
    (home := ws / "pip").mkdir()
    (home / "AGENT.md").write_text("---\ntools: [write_file]\n---\nYou are Pip.")
    (file := home / "USER.md").write_text("one\n")
    session = Session(Options(str(home), ws, mode="yolo"))
    turn(server, session)
    file.write_text(THEIRS)
    assert THEIRS in turn(server, session, call("write_file", path="USER.md", content="two\n"))
    assert file.read_text() == THEIRS
    turn(server, session, call("write_file", path="USER.md", content=f"{THEIRS}two\n"))
    assert file.read_text() == f"{THEIRS}two\n"


def test_a_history_from_elsewhere_vouches_for_no_file(server, ws):
    (ws / "f").write_text(THEIRS)
    session = Session(Options(cwd=ws, mode="yolo"))
    session.conversation.messages += [user("What is in f?"), Message("assistant", (Text("one"),))]
    assert "has changed since" in turn(server, session, WRITE)


def test_a_resumed_conversation_knows_too(tyke, server, ws):
    (ws / "f").write_text("one\n")
    server.script("ok", WRITE, "ok")
    tyke("-f", "f", "Read this.")
    (ws / "f").write_text(THEIRS)
    assert tyke("-c", "-y", "Now rewrite it.").returncode == 0
    assert (ws / "f").read_text() == THEIRS
