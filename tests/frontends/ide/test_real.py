"""A whole job in the IDE, on a real model."""

import re
import subprocess

import pytest
from tmux import Terminal, needs_tmux

from tyke.frontends.chat.worker import SPINNER

MODEL = "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"
BUSY = re.compile(f"[{SPINNER}]")
BUGGY = "def add(a, b):\n    return a - b\n"
TEST = """\
import unittest
from maths import add

class Add(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)
"""


@pytest.mark.real
@pytest.mark.large
@needs_tmux
def test_a_bug_is_fixed_tested_and_undone(ws, tyke):
    (ws / "maths.py").write_text(BUGGY)
    (ws / "test_maths.py").write_text(TEST)
    git = "git init -q; git add .; git -c user.name=t -c user.email=t@example.com commit -qm a"
    subprocess.run(git, shell=True, cwd=ws, check=True)
    try:
        with Terminal(ws, (130, 40)) as terminal:
            terminal.start("tyke", "ide", "-m", MODEL, "--mode", "auto").wait("coder ·")
            terminal.enter("Fix the bug in maths.py: it should return the sum of a and b.")
            terminal.wait(BUSY)
            terminal.wait(BUSY, gone=True, timeout=900)
            terminal.wait(re.compile(r"│ ?2 +return a \+ b"))
            terminal.press("F3")
            terminal.enter("python -B -m unittest")
            print(terminal.wait("│OK"))
            terminal.press("F4")
            terminal.enter("/undo")
            print(terminal.wait(re.compile(r"│ ?2 +return a - b")))
    finally:
        tyke("models", "--stop")
    assert (ws / "maths.py").read_text() == BUGGY
