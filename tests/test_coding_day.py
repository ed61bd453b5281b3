"""A day's coding in a real terminal: find, edit, test, serve, steer, commit, rewind and resume."""

import re
import subprocess
import sys

import pytest
from scripted import call
from shell_context import bench as bench
from tmux import Terminal, needs_tmux

pytestmark = needs_tmux
PORT = 8765  # in the sandbox's own network
QUERY = (
    f"import urllib.request as web; print('status', web.urlopen('http://127.0.0.1:{PORT}/').status)"
)


def git(ws, *args):
    return subprocess.check_output(["git", *args], cwd=ws, text=True)


def day(ws, server, command, name):
    """Renames `name` throughout the project in `ws`, whose tests are in `tests`."""
    git(ws, "init", "-q")
    git(ws, "config", "user.name", "test")
    git(ws, "config", "user.email", "test@example.com")
    git(ws, "add", ".")
    git(ws, "commit", "-qm", "Start")
    python = sys.executable

    def turn(line, *items):
        """Types the line, and gives what the tools answered."""
        start = len(server.requests)
        server.script(*items)
        terminal.enter(line)
        terminal.wait(items[-1])
        terminal.wait("Esc stops", gone=True, scrolled=False)
        return [request["messages"][-1]["content"] for request in server.requests[start + 1 :]]

    with Terminal(ws, (160, 45)) as terminal:
        terminal.start("tyke", command).wait("tokens")
        [found] = turn(f"Where is {name}?", call("grep", pattern=name), "Found it.")
        assert "src/" in found and "tests/" in found

        edit = call("edit_file", path="**/*.py", old_text=name, new_text="renamed")
        tests = call("bash", command=f"PYTHONPATH=src {python} -B -m unittest")
        edited, tested = turn("Rename it and test", edit, tests, "All pass.")
        assert edited.startswith("Replaced") and "\nOK" in tested

        serve = call(
            "bash", command=f"{python} -um http.server -b 127.0.0.1 {PORT}", background=True
        )
        query = call("bash", command=f'until {python} -c "{QUERY}"; do sleep 0.2; done')
        assert "status 200" in turn("Serve it", serve, query, "It answers.")[1]
        terminal.wait("1 job")

        def steered(body):
            """The line is typed while the model is at work."""
            terminal.enter("Stop, no note")
            terminal.wait("1 queued")
            return call("write_file", path="late.txt", content="no")

        server.script(steered, "Left alone.")
        terminal.enter("Write a note")
        terminal.wait("Left alone.")
        terminal.wait("Esc stops", gone=True, scrolled=False)
        assert server.requests[-1]["messages"][-1]["content"] == "Stop, no note"
        assert not (ws / "late.txt").exists()

        server.script(call("bash", command="git commit -qam Rename"), "Committed.")
        terminal.enter("Commit")
        terminal.wait("[y]es")
        terminal.wait("git commit -qam Rename", scrolled=False)
        terminal.enter("y")
        terminal.wait("Committed.")
        terminal.wait("Esc stops", gone=True, scrolled=False)
        assert git(ws, "log", "--format=%s") == "Rename\nStart\n"

        turn("A bad idea", call("write_file", path="bad.txt", content="bad\n"), "Written.")
        assert (ws / "bad.txt").exists()
        terminal.enter("/rewind 1")
        terminal.wait("Took back 1 turn")
        assert not git(ws, "status", "--porcelain")
        back_on_the_line = re.compile("(?s)Took back.*› A bad idea")
        terminal.wait(back_on_the_line, scrolled=False)
        terminal.press("C-u")
        terminal.wait(back_on_the_line, gone=True, scrolled=False)
        terminal.press("C-d")
        assert terminal.ended() == 0

    with Terminal(ws, (160, 45)) as terminal:
        terminal.start("tyke", command).wait("tokens")
        terminal.enter("/resume")
        terminal.wait("Which number?")
        terminal.enter("1")
        terminal.wait("Committed.")
        turn("Go on", "Back again.")
    sent = str(server.requests[-1]["messages"])
    assert "Stop, no note" in sent and "A bad idea" not in sent


@pytest.mark.parametrize("command", ["coder", "ide"])
def test_a_day_of_coding(ws, server, bench, command):
    bench("bubblewrap")  # which skips the test where there is none
    for folder in ("src", "tests"):
        (ws / folder).mkdir()
    (ws / "src/sums.py").write_text("def total(a, b):\n    return a + b\n")
    (ws / "tests/__init__.py").touch()
    (ws / "tests/test_sums.py").write_text(
        "import unittest, sums\n\nclass Sums(unittest.TestCase):\n"
        "    def test_it(self):\n        assert sums.total(1, 2) == 3\n"
    )
    day(ws, server, command, "total")
