import re
import shutil
import subprocess
import sys

import pytest
from tmux import Terminal, needs_tmux

from tyke.frontends.cli.main import COMMANDS

# How each is started bare, and the line that the manual gives for it.
SHELLS = {
    "bash": (["--norc"], 'eval "$(tyke completion bash)"'),
    "zsh": (["-f"], 'autoload -U compinit && compinit -u -D; eval "$(tyke completion zsh)"'),
    "fish": (["--no-config"], "tyke completion fish | source"),
}


@pytest.fixture
def complete(tyke, tmp_path):
    def complete(line):
        out = tmp_path / "completions"
        env = {"_ARGCOMPLETE": "1", "_ARGCOMPLETE_STDOUT_FILENAME": str(out)}
        env |= {"_ARGCOMPLETE_IFS": "\n", "COMP_LINE": line, "COMP_POINT": str(len(line))}
        done = tyke(env=env)
        assert (done.returncode, done.stderr) == (0, "")
        return {word.strip() for word in out.read_text().splitlines()}

    return complete


@needs_tmux
@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_in_a_real_shell(ws, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    for name in ("haiku.agent", "odd $(touch x).agent", "notes.txt"):
        (ws / name).write_text("Be brief.")
    flags, setup = SHELLS[shell]
    with Terminal(ws, (150, 40)) as terminal:
        terminal.start(shell, *flags)
        terminal.enter(f"{setup}; expr 600 + 66")
        terminal.wait("666")
        for typed, whole in {
            "hai": "haiku",
            "expo": "export",
            "export pir": "export pirate",
            "bob --mode pre": "bob --mode preview",
            "bob --dry": "bob --dry-run",
            "bob -f not": "bob -f notes.txt",
        }.items():
            terminal.type(f"tyke {typed}\t")
            terminal.wait(re.compile(f"tyke {whole}(?![.\\w])"))
            terminal.press("C-u")
        terminal.type("tyke odd\t")
        terminal.wait(re.compile(r"tyke odd\\ \\\$\\\(touch\\ x\\\)"))
    assert not (ws / "x").exists()


def test_only_the_first_word_is_a_command_or_an_agent(complete, ws):
    (ws / "sub").mkdir()
    (ws / "sub/far.agent").write_text("Be far.")
    assert {*COMMANDS, "bob", "coder"} <= complete("tyke ")
    assert complete("tyke bob p") == complete("tyke --agent bob p") == set()
    assert complete("tyke run el") == {"eli5"}
    assert complete("tyke -y --cwd sub fa") == {"far"}
    assert complete("tyke sub/") == {"sub/far.agent"}
    assert complete("tyke mcp bob pe") == {"penny"}
    assert complete("tyke --tools files,+ba") == {"files,+bash"}
    assert complete("tyke undo --l") == {"--list"}


def test_an_ordinary_run_loads_neither_completion_nor_mcp(server, ws):
    server.script("Hi.")
    line = [sys.executable, "-X", "importtime", "-m", "tyke", "coder", "hi", "--no-stdin"]
    done = subprocess.run(line, cwd=ws, capture_output=True, text=True, start_new_session=True)
    assert done.stdout == "Hi.\n" and not re.search("argcomplete|mcp|servers", done.stderr)
