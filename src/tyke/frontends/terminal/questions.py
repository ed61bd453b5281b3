"""Puts questions on the controlling terminal, whatever stdin and stderr are."""

import os
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress

from tyke.core import paths
from tyke.core.cancel import CancelToken
from tyke.core.events import Answer, Ask, Question, Word, chosen
from tyke.core.text import escape_controls
from tyke.frontends.terminal.screen import Screen

TTY = "/dev/tty"
HOW_TO_ANSWER = "Type an answer, or why not, then Enter."
TOO_EARLY = "You began that line before the question showed, so please answer again."
PASTE_GAP = 0.05  # seconds: what follows Enter sooner than this belongs to the same paste

_asking = threading.Lock()


def labels(offered: Mapping[Word, str]) -> dict[Word, str]:
    """Each phrase, with the letter that is short for it in brackets."""
    return {
        word: phrase.replace(word, f"[{word[0]}]{word[1:]}", 1) for word, phrase in offered.items()
    }


def heading(question: Question) -> str:
    title = escape_controls(question.title).replace("\n", "\\n")
    return title if question.wants_text else f"{title}?"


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
        screen, fd, echo = Screen(stream=out), keys.fileno(), question.kind != "secret"
        with _keyboard(fd, lines=True, echo=echo):
            # Whole lines typed ahead answer nothing. Half of one may yet be finished.
            begun = _waiting(fd, 0).replace("\r", "\n").rpartition("\n")[2]
            out.write("\r\x1b[K" if screen.live else "")
            _show(question, screen)
            typed = _line(fd, cancel)
            if typed is not None and begun.strip():
                if not question.wants_text and not chosen(typed, question.offered):
                    return question.unanswered((begun + typed).strip())
                print(TOO_EARLY, end="\n› ", file=out, flush=True)
                typed = _line(fd, cancel)
        if typed is None:
            print(file=out)
            return question.unanswered()
        return question.read(typed)


def _show(question: Question, screen: Screen) -> None:
    screen.detail(question.detail, question.kind == "diff")
    title = screen.styled(heading(question), "bold")
    if question.wants_text:
        lines = [f"{title}: "]
    else:
        lines = [
            screen.styled(rules_line(question), "dim"),
            f"{title} {', '.join(labels(question.offered).values())}",
            screen.styled(HOW_TO_ANSWER, "dim"),
            "› ",
        ]
    print("\n".join(filter(None, lines)), end="", file=screen.stream, flush=True)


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
    if echo:
        during[3] |= termios.ECHO
    if lines:
        during[3] |= termios.ICANON | termios.ECHONL
    else:
        during[6][termios.VMIN], during[6][termios.VTIME] = 1, 0
    termios.tcsetattr(fd, termios.TCSANOW, during)
    try:
        yield
    finally:
        termios.tcsetattr(fd, termios.TCSANOW, before)


def _line(fd: int, cancel: CancelToken) -> str | None:
    """All up to Enter, with the rest of a paste. None if the input ends first, as by Ctrl-D."""
    import select

    typed = b""
    while not typed.endswith(b"\n"):
        while not select.select([fd], [], [], 0.05)[0]:
            cancel.check()
        if not (more := os.read(fd, 65536)):
            return None
        typed += more
    return typed.decode(errors="replace") + _waiting(fd, PASTE_GAP)


def _waiting(fd: int, gap: float) -> str:
    """Take all that has been typed, ended or not, until nothing comes for `gap` seconds."""
    import select

    typed = b""
    with _keyboard(fd, lines=False, echo=False):
        while select.select([fd], [], [], gap)[0] and (more := os.read(fd, 65536)):
            typed += more
    return typed.decode(errors="replace").replace("\0", "")  # Linux keeps a Ctrl-D as a zero


def _ask_by_lines(question: Question) -> Answer:
    from getpass import getpass

    if sys.platform == "win32":
        import msvcrt

        while msvcrt.kbhit():  # what was typed ahead answers nothing
            msvcrt.getwch()
    _show(question, Screen())
    try:
        return question.read(getpass("") if question.kind == "secret" else input())
    except EOFError:
        return question.unanswered()
