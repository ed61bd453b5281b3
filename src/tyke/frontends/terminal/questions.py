"""Puts questions on the controlling terminal, whatever stdin and stderr are."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Literal

from tyke.core import paths
from tyke.core.cancel import CancelToken
from tyke.core.events import Answer, Ask, Question
from tyke.core.text import escape_controls
from tyke.frontends.terminal.screen import Screen

TTY = "/dev/tty"
Choice = Literal["yes", "always", "project", "no"]

_asking = threading.Lock()


def choices(question: Question) -> dict[str, tuple[Choice, str]]:
    """By key: each answer on offer to a yes-or-no question, and its label."""
    offered: dict[str, tuple[Choice, str]] = {"y": ("yes", "[y]es")}
    if question.always:
        offered["a"] = ("always", "[a]lways")
    if question.rules:
        offered["p"] = ("project", "always in this [p]roject")
    return offered | {"n": ("no", "[n]o")}


def rules_line(question: Question) -> str:
    """What the answer "always in this project" would store; empty if it is not on offer."""
    rules = escape_controls(", ".join(question.rules)).replace("\n", "\\n")
    return rules and f"p allows from now on: {rules}"


def terminal_ask(cancel: CancelToken | None = None) -> Ask | None:
    """None if there is no terminal."""
    if sys.platform == "win32":
        return _ask_by_lines if sys.stdin and sys.stdin.isatty() else None
    try:
        os.close(os.open(TTY, os.O_RDWR))
    except OSError:
        return None
    return lambda question: _ask(question, cancel or CancelToken())


def _ask(question: Question, cancel: CancelToken) -> Answer:
    with (
        _turn(cancel),
        open(TTY, "w", errors="replace") as out,
        open(TTY, "rb", buffering=0) as keys,
    ):
        screen, fd = Screen(stream=out), keys.fileno()

        def line(prompt: str, echo: bool = True) -> str:
            with _keyboard(fd, lines=True, echo=echo):
                print(prompt, end="", file=out, flush=True)
                return _read(fd, cancel).strip()

        out.write("\r\x1b[K" if screen.live else "")
        screen.detail(question.detail, question.kind == "diff")
        title = screen.styled(escape_controls(question.title).replace("\n", "\\n"), "bold")
        if question.kind in ("secret", "line"):
            text = line(f"{title}: ", echo=question.kind == "line")
            return Answer("yes" if text else "no", text)
        offered = choices(question)
        with _keyboard(fd, lines=False, echo=False):
            if question.rules:
                print(screen.styled(rules_line(question), "dim"), file=out)
            print(f"{title}? {_labels(question)} ", end="", file=out, flush=True)
            key = "?"
            while key not in offered:
                key = _read(fd, cancel)[:1].lower().replace("\x04", "n") or "n"
        print(key, file=out, flush=True)
        if key == "n":
            return Answer("no", line("Why not? (Enter to skip) "))
        return Answer(offered[key][0])


def _labels(question: Question) -> str:
    return ", ".join(label for _, label in choices(question).values())


@contextmanager
def _turn(cancel: CancelToken) -> Iterator[None]:
    """The agents of a pipeline take turns at their terminal, and hold up no other terminal.

    /dev/tty is one file for all terminals, so a lock on it would not do. A terminal belongs to one
    session, and the lock is on the byte of a file whose offset is that session's number.
    """
    import fcntl

    with _asking, ExitStack() as stack:  # threads share their process's file locks
        with suppress(OSError):  # with nowhere to keep the lock, ask without it
            path = paths.private(paths.data_dir()) / "terminal.lock"
            file = stack.enter_context(open(path, "ab"))
            while True:
                try:
                    fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, os.getsid(0))
                    break
                except (BlockingIOError, PermissionError):
                    cancel.sleep(0.05)
        yield


@contextmanager
def _keyboard(fd: int, *, lines: bool, echo: bool) -> Iterator[None]:
    import termios

    before, during = termios.tcgetattr(fd), termios.tcgetattr(fd)
    during[3] &= ~(termios.ICANON | termios.ECHO)
    during[3] |= (termios.ICANON | termios.ECHONL) * lines | termios.ECHO * echo
    if not lines:
        during[6][termios.VMIN], during[6][termios.VTIME] = 1, 0
    # What was typed before a yes-or-no question showed is no answer to it.
    termios.tcsetattr(fd, termios.TCSANOW if lines else termios.TCSAFLUSH, during)
    try:
        yield
    finally:
        termios.tcsetattr(fd, termios.TCSANOW, before)


def _read(fd: int, cancel: CancelToken) -> str:
    import select

    while not select.select([fd], [], [], 0.05)[0]:
        cancel.check()
    return os.read(fd, 65536).decode(errors="replace")


def _ask_by_lines(question: Question) -> Answer:
    from getpass import getpass

    screen = Screen()
    screen.detail(question.detail, question.kind == "diff")
    wants_text = question.kind in ("secret", "line")
    if question.rules:
        screen.say(rules_line(question), "error", "dim")
    screen.say(question.title + (":" if wants_text else f"? {_labels(question)}"), "error", "bold")
    text = (getpass("") if question.kind == "secret" else input()).strip()
    if wants_text:
        return Answer("yes" if text else "no", text)
    return Answer(choices(question).get(text[:1].lower(), ("no", ""))[0])
