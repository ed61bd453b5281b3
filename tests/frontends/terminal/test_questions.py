"""Questions on real terminals."""

import os
import select
import subprocess
import sys
from contextlib import ExitStack

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs pseudo-terminals")

ASK = """
import os, sys
from tyke.core.events import Question
from tyke.frontends.terminal.questions import terminal_ask
os.login_tty(int(sys.argv[1]))
name = "second" if sys.argv[2] == "pipeline" and os.fork() else "first"
answer = terminal_ask()(Question(name, "git add a", "command", True, rules=("bash(git add *)",)))
print("answer:", answer.choice, ascii(answer.text), "end", flush=True)
if name == "second":
    os.wait()
"""


@pytest.fixture
def terminal():
    """`terminal(kind)` starts a question on a new terminal, and gives the terminal's other end."""
    with ExitStack() as stack:

        def start(kind="alone", ahead=b""):
            ours, theirs = os.openpty()
            os.write(ours, ahead)
            argv = [sys.executable, "-c", ASK, str(theirs), kind]
            stack.enter_context(subprocess.Popen(argv, pass_fds=[theirs]))
            stack.callback(os.close, ours)  # which hangs up on it
            stack.callback(os.close, theirs)
            return ours

        yield start


def read_until(fd, text):
    seen = ""
    while text not in seen:
        assert select.select([fd], [], [], 30)[0], seen
        seen += os.read(fd, 4096).decode()
    return seen


def test_an_unanswered_question_holds_up_no_other_terminal(terminal):
    read_until(terminal(), "[n]o")
    shown = read_until(other := terminal(), "[n]o")
    assert "bash(git add *)" in shown and "always in this [p]roject" in shown
    os.write(other, b"p\n")
    read_until(other, "answer: project")


def test_the_agents_of_a_pipeline_take_turns(terminal):
    fd = terminal("pipeline")
    assert read_until(fd, "[n]o").count("[n]o") == 1
    assert not select.select([fd], [], [], 0.3)[0]
    os.write(fd, b"y\n")
    read_until(fd, "[n]o")
    os.write(fd, b"a\n")
    read_until(fd, "answer: always")


@pytest.mark.parametrize(
    ("ahead", "typed", "answer"),
    [
        (b"", b" Yes \r", "yes ''"),
        (b"", b"stop\r", "no 'stop'"),
        (b"", b"\r", "no ''"),
        (b"", b"\x04", "no ''"),
        (b"", b"y\x04\x04", "no ''"),
        (b"", b"y\rbut not\rthat", r"no 'y\nbut not\nthat'"),
        (b"y\ry\r", b"wait\r", "no 'wait'"),
        (b"y", b"\r", "no 'y'"),
        (b"keep the es", b"say\r", "no 'keep the essay'"),
    ],
)
def test_only_a_whole_line_typed_under_the_question_answers_it(terminal, ahead, typed, answer):
    read_until(fd := terminal(ahead=ahead), "› ")
    os.write(fd, typed)
    assert f"answer: {answer} end" in read_until(fd, " end")


def test_the_end_of_a_word_that_was_begun_earlier_is_no_yes(terminal):
    read_until(fd := terminal(ahead=b"keep the essa"), "› ")
    os.write(fd, b"y\r")
    read_until(fd, "answer again")
    os.write(fd, b"n\r")
    read_until(fd, "answer: no")
