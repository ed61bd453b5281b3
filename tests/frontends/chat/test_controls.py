"""The keys and commands that need a terminal, in the chat and the IDE alike."""

import shlex
import sys

import pytest
from tmux import Terminal, needs_tmux

pytestmark = needs_tmux
NO_DESKTOP = {"DISPLAY": "", "WAYLAND_DISPLAY": ""}
EDITOR = """import pathlib, sys
path = pathlib.Path(sys.argv[1])
more = input("Add to " + path.read_text() + ": ")
path.write_text(f"{path.read_text()} {more}\\nsecond line\\n")
sys.exit(more == "nothing")
"""


@pytest.fixture(params=[["tyke"], ["tyke", "ide"]], ids=["chat", "ide"])
def start(ws, server, request):
    with Terminal(ws, (100, 40)) as terminal:

        def start(**env):
            terminal.start(*request.param, env=NO_DESKTOP | env).wait("· ask ·")
            return terminal

        yield start


def test_modes_the_editor_copy_and_rewind(start, server, tmp_path):
    (tmp_path / "my editor.py").write_text(EDITOR)
    editor = shlex.join([sys.executable, str(tmp_path / "my editor.py")])
    terminal = start(VISUAL=editor, EDITOR="false")
    for mode in ("auto", "preview", "plan", "ask"):
        terminal.press("BTab")
        terminal.wait(f"· {mode} ·")

    server.script("Café **open**.", "Again.")
    terminal.type("pears")
    for more, shown in (("nothing", "status 1"), ("and plums", "second line")):
        terminal.press("C-g")
        terminal.wait("Add to pears:", scrolled=False)
        terminal.enter(more)
        terminal.wait(shown)
    assert not server.requests
    terminal.press("Enter")
    terminal.wait("Café open.")

    terminal.enter("/copy")
    terminal.wait("Copied")
    assert terminal.tmux("show-buffer") == "Café **open**."

    terminal.enter("/rewind 1")
    terminal.wait("Took back")
    terminal.enter("!")
    terminal.wait("Again.")
    said = [request["messages"][-1]["content"].split("\n\n")[-1] for request in server.requests]
    assert said == ["pears and plums\nsecond line", "pears and plums\nsecond line!"]


def test_an_agents_task_and_mode_and_an_added_folder(start, server, ws, tmp_path):
    (ws / "job.agent").write_text("---\nprompt: Count the pears.\nmode: plan\n---\nDo it.")
    (tmp_path / "my lib").mkdir()
    terminal = start()
    terminal.enter("/add-dir ../my lib")
    terminal.wait("The workspace is")
    server.script("Three.")
    terminal.enter("/agent job")
    terminal.wait("Count the pears.")
    terminal.press("Enter")
    terminal.wait("Three.")
    assert f"Also in the workspace: {tmp_path.resolve()}/my lib" in str(server.requests[0])
    for mode in ("preview", "plan"):
        terminal.press("BTab")
        terminal.wait(f"· {mode} ·")
    terminal.enter("/mode auto")
    terminal.wait("allows")
