"""A chat of plain lines, for an exported agent and a slim install."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tyke.agent import attachments, build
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
                parts, files, cancel = attachments.compose(line, b"", files), (), CancelToken()
                emit = LiveAnswer(screen, sys.stdout).emit
                session.send(parts, emit=emit, ask=terminal_ask(cancel), cancel=cancel)
    print()
    return 0


def _next_line(session: Session, screen: Screen) -> str:
    if invite := build.invitation(session.agent):
        invite(session.conversation, RunIO(LiveAnswer(screen, sys.stdout).emit, terminal_ask()))
    return input("> ").strip()
