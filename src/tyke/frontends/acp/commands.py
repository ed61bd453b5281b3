"""The slash commands that an editor offers. The docstring of each is its description there."""

from collections.abc import Callable
from typing import NamedTuple

from acp import schema

from tyke.agent import slash
from tyke.agent.session import Session
from tyke.core.errors import UsageError
from tyke.core.events import RunIO
from tyke.core.text import listed
from tyke.extensions.claude_code import slash_commands
from tyke.safety.undo import UndoHistory


class CommandResult(NamedTuple):
    to_person: str
    to_model: str = ""  # goes with the next prompt


def undo(session: Session, io: RunIO) -> CommandResult:
    """Take back what the last turn did to files"""
    return _restore(session, "undo")


def redo(session: Session, io: RunIO) -> CommandResult:
    """Do it again after all"""
    return _restore(session, "redo")


def compact(session: Session, io: RunIO) -> CommandResult:
    """Summarise the conversation, to make room"""
    if before := session.conversation.messages:
        session.compact(io.emit, io.cancel)
    same = session.conversation.messages is before
    return CommandResult(
        "There is too little to compact." if same else "The conversation is compacted."
    )


def _restore(session: Session, verb: str) -> CommandResult:
    history = UndoHistory(session.workspace.root, conversation=session.conversation.id)
    if not (report := history.undo() if verb == "undo" else history.redo()):
        return CommandResult(f"Nothing to {verb} in this conversation.")
    told = f"The user used {verb} on the last changes to {listed(report.restored)}.\n\n"
    return CommandResult(str(report), told if report.restored else "")


COMMANDS: dict[str, Callable[[Session, RunIO], CommandResult]] = {
    f"/{command.__name__}": command for command in (undo, redo, compact)
}


def offered(session: Session) -> list[schema.AvailableCommand]:
    """Those above, and then the ones that are kept in `.claude`."""
    found = [
        schema.AvailableCommand(name=name[1:], description=command.__doc__ or "")
        for name, command in COMMANDS.items()
    ]
    # An editor takes words after a command only if it has an input.
    words = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint="arguments"))
    for name, kept in slash_commands.discover(session.workspace).items():
        if f"/{name}" not in COMMANDS and (about := kept.about()) is not None:
            found.append(schema.AvailableCommand(name=name, description=about, input=words))
    return found


def expand(session: Session, io: RunIO, words: str) -> str:
    if (first := "".join(words.split()[:1])) not in COMMANDS:
        return slash.expand(session, words, io)
    if words != first:
        raise UsageError(f"{first} takes nothing after it.")
    return words
