"""`tyke ide`, in a real terminal."""

import os
import re
import select
import signal
import subprocess
import time

import pytest
from scripted import call, fault, stall
from tmux import Terminal, needs_tmux

from tyke.frontends.cli.ide import CONFIG

pytestmark = needs_tmux


@pytest.fixture
def terminal(ws, server):
    with Terminal(ws.parent) as terminal:
        yield terminal


def ide(terminal):
    return terminal.start("tyke", "ide", "ws").wait("coder ·")


def test_approve_refuse_interrupt_and_resize(terminal, server, ws):
    server.script(
        call("write_file", path="a.txt", content="one\n"),
        call("write_file", path="b.txt", content="two\n"),
        stall("pears and plums " * 4),
    )
    ide(terminal)
    terminal.wait(re.compile("(?s)F1 Files.*F2 Editor.*F4 Chat.*F3 Shell.*q Quit"))
    terminal.paste("please\nwrite")
    terminal.press("C-j")
    terminal.enter("them")
    terminal.wait("+one")
    terminal.click("[y]es")
    terminal.wait("b.txt?")
    terminal.enter("any other name")
    terminal.wait("pears and plums")
    terminal.resize(180, 40)
    terminal.wait("pears and plums " * 4)
    terminal.press("C-c")
    terminal.wait("Interrupted.")
    assert (ws / "a.txt").exists() and not (ws / "b.txt").exists()
    assert server.requests[-1]["messages"][-1]["content"].endswith("said no: any other name")
    assert server.requests[0]["messages"][-1]["content"].endswith("\n\nplease\nwrite\nthem")
    terminal.enter("/clear")
    assert "pears" not in terminal.wait("new conversation")
    terminal.press("C-d")
    assert terminal.ended() == 0


def test_the_mouse_a_paste_and_a_signal_that_costs_no_work(terminal, ws, tmp_path):
    (ws / "a.txt").write_bytes(b"plain \x1b[2J\r\n")
    ide(terminal)
    terminal.click("a.txt")
    terminal.wait("plain ␛[2J")
    terminal.paste("one\ntwo\n")
    terminal.wait("(unsaved)")
    terminal.click("Your own")
    terminal.enter("echo $((6 * 7))")
    terminal.wait("│42")
    terminal.press("F5")
    terminal.wait("F1 Files", gone=True)
    os.kill(terminal.pid, signal.SIGTERM)
    assert terminal.ended() == 130
    assert "Your unsaved text is in" in terminal.screen()
    [copy] = (tmp_path / "tyke").rglob("a.txt")
    assert copy.read_bytes() == b"one\r\ntwo\r\nplain \x1b[2J\r\n"


def test_the_first_run_s_config_needs_only_four_values(terminal, server, tmp_path, monkeypatch):
    ide(terminal)
    terminal.press("C-q")
    assert terminal.ended() == 0
    config = tmp_path / "tyke/config.toml"
    assert config.read_text() == CONFIG and config.stat().st_mode & 0o777 == 0o600
    values = {"api_key": "k-12345678", "base_url": server.url, "model": "a/b", "fallback": "c:d"}
    config.write_text(re.sub('(?m)^(.*) = ""', lambda m: f'{m[1]} = "{values[m[1]]}"', CONFIG))
    monkeypatch.delenv("TYKE_MODEL")
    server.default = lambda body: "Spare." if body["model"] == "c:d" else fault(402, "no balance")
    with Terminal(tmp_path) as again:
        ide(again)
        again.enter("hi")
        again.wait("Spare.")
    assert server.requests[0]["model"] == "a/b"
    assert server.headers[-1]["authorization"] == "Bearer k-12345678"


def test_the_config_as_written_changes_nothing(tyke, tmp_path):
    before = tyke("--dry-run", "hi there")
    (tmp_path / "tyke").mkdir(exist_ok=True)
    (tmp_path / "tyke/config.toml").write_text(CONFIG)
    after = tyke("--dry-run", "hi there")
    assert (after.returncode, after.stdout, after.stderr) == (0, before.stdout, before.stderr)


def test_a_bug_in_drawing_leaves_the_terminal_sane(terminal, tmp_path):
    (tmp_path / "bug.py").write_text(
        "from tyke.frontends.chat.transcript import Transcript\n"
        "Transcript.tail = lambda self: 1 / 0\n"
        "from tyke.frontends.cli.main import main\nraise SystemExit(main(['ide', 'ws']))"
    )
    assert terminal.start("python", "bug.py").ended() == 1
    screen = terminal.screen(scrolled=True)
    assert "ZeroDivisionError" in screen and "Traceback" not in screen


def test_it_needs_a_folder_and_a_terminal(tyke):
    for args, complaint in {("nowhere",): "is not a folder", (): "needs a terminal"}.items():
        done = tyke("ide", *args)
        assert done.returncode == 2 and complaint in done.stderr


@pytest.mark.parametrize("command", ["tyke ide", "tyke"])
@pytest.mark.parametrize("deaf", ["", "trap '' HUP;"], ids=["signalled", "nohup"])
def test_closing_the_terminal_ends_tyke_and_its_commands(ws, server, command, deaf):
    os.mkfifo(ws / "held")
    with Terminal(ws) as terminal:
        terminal.start("sh", "-c", f"{deaf} exec {command}").wait("tokens")
        terminal.enter("!exec 3>held; echo wai''ting; sleep 600")
        held = os.open(ws / "held", os.O_RDONLY | os.O_NONBLOCK)
        terminal.wait("waiting")
        pid = terminal.pid
    end = time.monotonic() + 30
    while subprocess.getoutput(f"ps -o stat= -p {pid}").strip()[:1] not in ("", "Z"):
        if time.monotonic() > end:
            os.kill(pid, signal.SIGKILL)
            pytest.fail("tyke outlived its terminal")
        time.sleep(0.05)
    assert select.select([held], [], [], 30)[0] and os.read(held, 1) == b""
    os.close(held)
