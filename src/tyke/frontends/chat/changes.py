"""The slash commands that show the changes to files, and take them back."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyke.core.errors import UsageError
from tyke.core.text import listed

if TYPE_CHECKING:
    from tyke.frontends.chat.controller import ChatController


def undo(controller: ChatController, _: str) -> None:
    """take back what the last turn did to files"""
    _restore(controller, "undo")


def redo(controller: ChatController, _: str) -> None:
    """do it again after all"""
    _restore(controller, "redo")


def diff(controller: ChatController, scope: str) -> None:
    """show what /undo would take back; /diff all, what this conversation changed"""
    from tyke.safety.undo import UndoHistory

    if scope not in ("", "all"):
        raise UsageError("Write /diff for the last change, or /diff all for this conversation's.")
    session = controller.session
    history = UndoHistory(session.workspace.root, conversation=session.conversation.id)
    text = session.redact(history.diff(whole=bool(scope)))
    controller.transcript.detail(text or "Nothing was changed.", diff=True)


def _restore(controller: ChatController, verb: str) -> None:
    from tyke.safety.undo import UndoHistory

    session = controller.session
    history = UndoHistory(session.workspace.root, conversation=session.conversation.id)
    report = history.undo() if verb == "undo" else history.redo()
    controller.transcript.say(str(report or f"Nothing to {verb} in this conversation."), "")
    # Untold, the model would count on its old edits.
    if report and report.restored and session.conversation.messages:
        controller.notes.append(f"I used {verb} on the last changes to {listed(report.restored)}.")
