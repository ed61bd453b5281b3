"""Tells an agent the date, where it is and what it may do there."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tyke.core.errors import TykeError
from tyke.core.messages import Context, Message
from tyke.core.text import escape_controls
from tyke.tools.base import ToolContext
from tyke.tools.extension import Extension

SOURCE = "environment"
SYSTEMS = {"linux": "Linux", "darwin": "macOS", "win32": "Windows", "emscripten": "a browser"}
UNFINISHED = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
}
STATUS = ("git", "--no-optional-locks", "status", "--porcelain", "--ignore-submodules")
STATUS_SECONDS = 2
MOST_CHANGES = 10
PLANNING = (
    "Plan mode is on: you can read and run commands, but change nothing. Explore as far as you "
    "need, then answer with a plan of numbered steps that names the files, for the user to approve."
)
PLANNING_BRIEFLY = "Change nothing. Answer with a plan."


class Environment(Extension):
    """It goes in the turn, and only when it has changed, so that the cached prefix holds."""

    def __init__(self, *, workspace: bool, shell: bool) -> None:
        """Whether the agent works in the folder at all, and whether the shell may be started."""
        self._workspace, self._shell = workspace, shell

    def turn_context(self, context: ToolContext, message: Message) -> Iterator[Context]:
        small = context.capabilities.small  # which takes 50 ms to read each token
        text = self._briefly(context) if small else self._fully(context)
        if not _last_told(context).startswith(context.run.redact(text)):
            yield Context(text, source=SOURCE)

    def _briefly(self, context: ToolContext) -> str:
        facts = [f"Today is {time.strftime('%A %Y-%m-%d')}"]
        if self._workspace:
            root = context.workspace.root
            facts += [SYSTEMS.get(sys.platform, sys.platform), f"folder {root.name}", _branch(root)]
            facts += [f"also folder {folder}" for folder in context.workspace.added]
        if self._shell and "bash" in context.tools():
            from tyke.safety.process import shell_name

            shell = context.shell()
            facts.append(
                shell_name() + " without network" * (shell.confined and not shell.allow_net)
            )
        planning = f" {PLANNING_BRIEFLY}" * (context.mode == "plan")
        return escape_controls(f"({', '.join(filter(None, facts))}.{planning})")

    def _fully(self, context: ToolContext) -> str:
        root, lines = context.workspace.root, [f"Date: {time.strftime('%A %Y-%m-%d')}"]
        lines.append(f"System: {SYSTEMS.get(sys.platform, sys.platform)}")
        if self._workspace:
            lines.append(f"Workspace: {root}")
            if branch := _branch(root):
                state = _changes(context) if self._shell and not context.dry_run else ""
                lines.append(", ".join(filter(None, [branch.replace("git", "Git:", 1), state])))
            lines += [f"Also in the workspace: {folder}" for folder in context.workspace.added]
        if self._shell and "bash" in context.tools():
            from tyke.tools.builtin.shell import describe_sandbox

            lines.append(describe_sandbox(context))
        if context.mode == "plan":
            lines.append(PLANNING)
        elif PLANNING in _last_told(context):
            lines.append("Plan mode is over, so you can make changes.")
        return escape_controls("\n".join(["<environment>", *lines, "</environment>"]))


def _last_told(context: ToolContext) -> str:
    """What the model can still see of it, which after a compaction may be nothing."""
    parts = (part for m in reversed(context.run.conversation.messages) for part in m.parts)
    return next((p.text for p in parts if isinstance(p, Context) and p.source == SOURCE), "")


def _branch(root: Path) -> str:
    """Read from git's files, since git itself may run the repository's programs."""
    for folder in (root, *root.parents):
        store = folder / ".git"
        with suppress(OSError):
            if store.is_file():
                store = folder / os.fsdecode(store.read_bytes()).removeprefix("gitdir:").strip()
            if not (store / "HEAD").is_file():
                continue
            with open(store / "HEAD", encoding="utf-8", errors="replace") as file:
                head = file.readline(200).strip()
            name = head.removeprefix("ref: refs/heads/")
            where = f"git branch {name}" if name != head else "git HEAD detached"
            doing = [what for file, what in UNFINISHED.items() if (store / file).exists()]
            return where + (f", in the middle of a {doing[0]}" if doing else "")
    return ""


def _changes(context: ToolContext) -> str:
    """Known only where git can run in a sandbox, and answers soon."""
    pieces: list[str] = []
    with suppress(TykeError, OSError):
        shell, cancel = context.shell(), context.run.cancel
        if not shell.confined:
            return ""
        ended = shell.run(STATUS, pieces.append, cancel, timeout=STATUS_SECONDS, readonly=True)
        if ended.code == 0:
            lines = [" ".join(line.split()) for line in "".join(pieces).splitlines()]
            more = f" and {len(lines) - MOST_CHANGES} more" * (len(lines) > MOST_CHANGES)
            return f"uncommitted: {'; '.join(lines[:MOST_CHANGES])}{more}" if lines else "clean"
    return ""
