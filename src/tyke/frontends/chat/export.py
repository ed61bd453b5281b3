"""`/export`: saves the conversation as Markdown."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from tyke.core.atomic import write_atomic
from tyke.core.codec import decode, redacted
from tyke.core.conversation import Conversation, records
from tyke.core.errors import UsageError
from tyke.core.events import Question
from tyke.core.messages import HARNESS, Image, Message
from tyke.core.text import escape_controls

if TYPE_CHECKING:
    from tyke.frontends.chat.controller import ChatController

ENDINGS = (".md", ".markdown", ".txt")


def export(controller: ChatController, name: str) -> None:
    session, say = controller.session, controller.transcript.say
    if not (messages := redacted(_whole(session.conversation), session.redact)):
        raise UsageError("There is nothing to export yet.")
    sections = [f"# A conversation with {controller.name}"]
    sections += [block for message in messages for block in _blocks(message, controller.name)]
    data = escape_controls("\n\n".join(filter(None, sections)) + "\n").encode(errors="replace")
    path = _target(session.workspace.root, name.strip("\"'"), session.conversation.id)
    shown = session.workspace.show(path)
    try:
        with path.open("xb") as file:
            file.write(data)
    except FileExistsError:
        if controller.ask(Question(f"Overwrite {shown}")).choice != "yes":
            say("Nothing was saved. /export FILE takes another name.")
            return
        write_atomic(path.resolve(), data)
    say(f"Saved the conversation as {shown}")


def _target(root: Path, name: str, conversation: str) -> Path:
    path = root / os.path.expanduser(name)
    if path.is_dir() or name.endswith("/"):
        path /= f"tyke-{conversation or 'chat'}.md"
    if not path.suffix[1:].isalpha():  # no ending, or the end of a date
        path = path.with_name(f"{path.name}.md")
    if path.suffix.lower() not in ENDINGS:
        raise UsageError(
            f"/export writes Markdown. Give a name that ends in .md, not {path.suffix}."
        )
    if not path.parent.is_dir():
        raise UsageError(f"There is no folder {path.parent}.")
    return path


def _whole(conversation: Conversation) -> list[Message]:
    """With what compaction has dropped, which only a log keeps, and without what was rewound."""
    if not (conversation.path and conversation.path.exists()):
        return conversation.messages
    whole = Conversation()
    for record in records(conversation.path):
        if record["type"] == "message":
            whole.append(decode(record))
        elif record["type"] == "rewind":
            whole.rewind(record["turns"])
    return whole.messages


def _blocks(message: Message, agent: str) -> list[str]:
    if message.role == "tool":
        return [f"Result of `{r.name}` ({r.status}):\n\n{_fenced(r.text)}" for r in message.results]
    if message.role == "assistant":
        blocks = [f"## {agent}", message.text.strip("\n")]
        for call in message.calls:
            arguments = json.dumps(call.args, ensure_ascii=False, indent=2)
            blocks.append(f"Call of `{call.name}`:\n\n{_fenced(arguments, 'json')}")
        return blocks
    blocks = ["## Note to the model" if message.author == HARNESS else "## You", message.words]
    blocks += [f"Attached: {name}" for name, _ in message.attachments]
    return blocks + ["Attached: an image" for part in message.parts if isinstance(part, Image)]


def _fenced(text: str, language: str = "") -> str:
    fence = max(["``", *re.findall("`+", text)], key=len) + "`"
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
