"""The chat, in a real terminal."""

import os
import re
import signal

import pytest
from scripted import call, fault, stall
from tmux import Terminal, needs_tmux

pytestmark = needs_tmux


@pytest.fixture
def terminal(ws, server):
    with Terminal(ws) as terminal:
        yield terminal


def chat(terminal, *args):
    terminal.start("tyke", *args).wait("tokens")


def said(server):
    return [
        request["messages"][-1]["content"].split("</environment>\n\n")[-1]
        for request in server.requests
    ]


def test_approve_refuse_and_leave(terminal, server, ws):
    server.script(
        call("write_file", path="a.txt", content="one\n"),
        call("write_file", path="b.txt", content="two\n"),
        "```python\nreturn 1\n```",
    )
    chat(terminal)
    terminal.enter("write")
    assert "+one" in terminal.wait("a.txt? [y]es, [a]lways, always in this [p]roject, [n]o")
    terminal.enter("y")
    terminal.wait("b.txt? [y]es")
    terminal.enter("any other name")
    terminal.wait("Changed: a.txt")
    coloured = terminal.screen(colours=True, scrolled=True)
    assert re.search(r"\x1b\[32m\+one", coloured) and re.search(r"\x1b\[35mreturn", coloured)
    assert (ws / "a.txt").exists() and not (ws / "b.txt").exists()
    assert said(server)[-1].endswith("said no: any other name")
    terminal.press("C-d")
    assert terminal.ended() == 0


def test_interrupt_and_resize_keep_the_conversation(terminal, server):
    server.script(stall("Half an answer"), fault(401, "bad key"), "pears and plums " * 5)
    chat(terminal)
    terminal.enter("one")
    terminal.wait("Half an answer")
    terminal.type("two")
    terminal.resize(40, 15)
    terminal.wait("› two")
    terminal.press("C-c")
    terminal.wait("Interrupted.")
    assert server.hung_up.wait(30)
    terminal.press("Enter")
    terminal.wait("bad key")
    terminal.enter("three")
    terminal.wait("pears and plums pears and plums pears\nand plums")
    assert "</environment>\n\none" in server.requests[-1]["messages"][1]["content"]
    terminal.enter("!echo sta''rted; sleep 600")
    terminal.wait("started")
    terminal.press("C-c")
    terminal.wait("started\nInterrupted.")
    terminal.enter("/quit")
    assert terminal.ended() == 0


def test_pastes_new_lines_completion_and_history(terminal, server, ws):
    (ws / "notes.txt").write_text("pears")
    server.script("First.", "Second.", "Third.")
    chat(terminal)
    terminal.paste("one\n\ttwo")
    terminal.press("M-Enter")
    terminal.enter("three\\\rfour")
    terminal.wait("First.")
    terminal.type("see @no")
    terminal.wait("@notes.txt")
    terminal.press("Tab", "Enter")
    terminal.wait("Second.")
    terminal.press("C-d")
    assert terminal.ended() == 0
    with Terminal(ws) as again:
        chat(again, "-c")
        again.wait("Second.")
        again.press("Up", "Enter")
        again.wait("Third.")
    attached = 'see @notes.txt\n\n<file name="notes.txt">\npears\n</file>'
    assert said(server) == ["one\n\ttwo\nthree\nfour", attached, attached]


def test_a_secret_is_never_shown_or_kept(terminal, server, tmp_path):
    server.script(call("set_secret", name="KEY"), "Kept.")
    chat(terminal, "--tools", "set_secret", "-y")
    terminal.enter("ask me")
    terminal.wait(re.compile(r"KEY[^·]*\n›"))
    terminal.type("hunter2hunter2")
    assert "hunter2" not in terminal.wait("› **************")
    terminal.press("Enter")
    terminal.wait("Kept.")
    terminal.press("Up")
    assert "hunter2" not in terminal.wait(re.compile("(?s)Kept.*› ask me"))
    holders = [p.name for p in tmp_path.rglob("*") if p.is_file() and b"hunter2" in p.read_bytes()]
    assert holders == ["secrets.json"]


def test_a_signal_in_mid_turn_leaves_the_terminal_sane(terminal, server):
    server.script(stall("Half"))
    chat(terminal)
    terminal.enter("one")
    terminal.wait("Half")
    os.kill(terminal.pid, signal.SIGTERM)
    assert terminal.ended() == 130
    assert "Traceback" not in terminal.screen(scrolled=True)


def test_a_bug_in_drawing_leaves_the_terminal_sane(terminal, ws):
    (ws / "bug.py").write_text(
        "from tyke.frontends.chat.transcript import Transcript\n"
        "Transcript.tail = lambda self: 1 / 0\n"
        "from tyke.frontends.cli.main import main\nraise SystemExit(main([]))"
    )
    terminal.start("python", "bug.py")
    assert terminal.ended() == 1
    assert "ZeroDivisionError" in terminal.screen()


def test_a_paste_with_no_markers_is_one_message_and_escape_stops_the_turn(terminal, server):
    server.script(call("bash", command="echo li''ve; sleep 600"))
    chat(terminal, "-y")
    terminal.enter("one\rtwo\rthree")
    terminal.wait("  live")
    terminal.press("Escape")
    terminal.wait("Interrupted.")
    assert said(server) == ["one\ntwo\nthree"]
