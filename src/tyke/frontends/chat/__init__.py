"""The terminal chat, and all of it that the IDE shares: commands, transcript and worker."""

from collections.abc import Sequence
from pathlib import Path

from tyke.agent.session import Session
from tyke.frontends.terminal.screen import Screen


def main(session: Session, screen: Screen, files: Sequence[Path] = ()) -> int:
    """Chat until the person leaves. `files` go with the first message."""
    from tyke.frontends.chat import commands
    from tyke.frontends.chat.controller import ChatController
    from tyke.frontends.chat.prompt import ChatPrompt

    controller = ChatController(session, commands.run, files, verbose=screen.shows("verbose"))
    ChatPrompt(controller).run()
    return 130 if controller.killed else 0
