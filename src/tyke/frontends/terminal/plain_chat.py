"""A chat of plain lines, for an exported agent and a slim install."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tyke.agent import build
from tyke.agent.session import Session
from tyke.core.cancel import CancelToken
from tyke.core.events import RunIO
from tyke.frontends.terminal.answer import LiveAnswer
from tyke.frontends.terminal.questions import terminal_ask
from tyke.frontends.terminal.screen import Screen


def main(session: Session, screen: Screen, files: Sequence[Path] = ()) -> int:
    with suppress(ImportError):
        import readline  # noqa: F401  (it gives `input` editing keys and a history)
    screen.say(f"Chatting with {session.agent.name}. Ctrl-D leaves.")
    with suppress(EOFError):
        while (line := _next_line(session, screen)) not in ("/exit", "/quit"):
            if line:
                cancel = CancelToken()
                io = RunIO(LiveAnswer(screen, sys.stdout).emit, terminal_ask(cancel), cancel)
                parts, files = session.compose(line, io, files=files), ()
                session.run(parts, io)
    print()
    return 0


def _next_line(session: Session, screen: Screen) -> str:
    if invite := build.invitation(session.agent):
        invite(session.conversation, RunIO(LiveAnswer(screen, sys.stdout).emit, terminal_ask()))
    return input("> ").strip()
