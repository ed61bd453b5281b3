"""Keeps an agent from overwriting a file that has changed since it last saw it.

The conversation holds a digest of each file that was read or written, so a resumed one knows too.
A file can also be seen in the prompt, an attachment, a search or a command's output. So one with
no digest counts as seen when the conversation began.
"""

import hashlib
import time
from pathlib import Path

from tyke.tools.base import ToolContext

BEGAN = "began"
STALE = "stale"  # in place of a digest: the file changed, and an edit since then did not show how


def begin_turn(context: ToolContext) -> None:
    conversation = context.run.conversation
    if BEGAN not in conversation.state and not context.dry_run:
        # A history that came from elsewhere, as a client of `tyke serve` sends it, is of any age.
        inherited = any(message.role == "assistant" for message in conversation.messages)
        conversation.remember(BEGAN, 0 if inherited else time.time())


def note(context: ToolContext, path: Path, data: bytes | Path, *, stale: bool = False) -> None:
    """The agent now knows that the file holds `data`, unless what it knew was `stale`."""
    context.run.conversation.remember(_key(context, path), STALE if stale else _digest(data))


def is_noted(context: ToolContext, path: Path) -> bool:
    return _key(context, path) in context.run.conversation.state


def is_stale(context: ToolContext, path: Path, data: bytes | Path | None) -> bool:
    """Whether the file, which holds `data` if it exists, has changed behind the agent's back."""
    if data is None:
        return False
    state = context.run.conversation.state
    if noted := state.get(_key(context, path)):
        return bool(noted != _digest(data))
    if not data or BEGAN not in state or context.workspace.show(path) in context.run.changed:
        return False
    return bool(state[BEGAN] < path.stat().st_mtime <= time.time())


def _key(context: ToolContext, path: Path) -> str:
    return f"seen:{context.workspace.show(path)}"


def _digest(data: bytes | Path) -> str:
    """A path stands for what it holds, which may be too much for memory."""
    if isinstance(data, Path):
        with data.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return hashlib.sha256(data).hexdigest()[:16]
