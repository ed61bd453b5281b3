"""Lets an item read the workspace, while all that it writes goes to a folder of its own."""

from __future__ import annotations

import os
import re
import shutil
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from tyke.agent.session import Session
from tyke.core.errors import ToolError
from tyke.core.limits import UsageLimits
from tyke.core.messages import ToolCall, ToolResult
from tyke.core.model import Request
from tyke.core.text import listed
from tyke.safety.workspace import Workspace
from tyke.tools.base import ToolContext
from tyke.tools.catalog import canonical
from tyke.tools.extension import Extension
from tyke.tools.walk import walk

SEARCHERS = ("list_files", "grep", "search_files")
READERS = (*SEARCHERS, *"read_file read_all query_table calc help todo load_skill".split())
LARGEST_COPY = 50_000_000  # of a file, or of a folder's files together
MOST_COPIES = 5000
STALE = "\n(This folder is too large to copy, so your changes do not show here: {}.)"
TOO_MANY = (
    f"An item of a batch can change at most {MOST_COPIES:,} files or {LARGEST_COPY // 10**6} MB "
    "in one call. Name a smaller folder."
)
WORDS = r""""([^"]+)"|'([^']+)'|([^\s"';|&<>()=]+)"""
NOTE = "Commands run in a folder of your own, with a copy of each file that they name from {}."

Stamp = tuple[int, int, int]


@dataclass(frozen=True)
class _Own(Workspace):
    secrets: tuple[Path, ...] = ()  # those of the real workspace

    @cached_property
    def secret_paths(self) -> tuple[Path, ...]:
        return (self.root / ".env", *self.secrets)


class ItemFolder:
    """Made at the first call that needs it. It stands in for the undo step too: the person's
    files cannot change, so there is nothing to save."""

    def __init__(self, shared: Workspace) -> None:
        self._shared = shared
        self._root: Path | None = None
        self._copies: dict[str, Stamp] = {}
        self._before: dict[str, Stamp] = {}
        self.ignored: set[str] = set()
        self.irreversible: dict[str, str] = {}
        self._lock = threading.Lock()  # calls that only read may run side by side
        self.remarks: dict[str, str] = {}  # by a call's id: what to add to its result
        self.refusals: dict[str, str] = {}

    def workspace(self, call: ToolCall) -> Workspace:
        """Where a call should run, with copies there of the files that it names."""
        tool = canonical(call.name)
        with self._lock:
            named, changed = self._named(call), self._changed()
            many = self._many(call)
            if many is not None:  # a folder or a pattern
                changed = [
                    name for name in changed if (self._shared.root / name).is_relative_to(many)
                ]
            else:
                changed = [name for name in changed if name in named]
            reads = tool in READERS and not call.args.get("save_as")
            if reads and not changed:
                return self._shared
            if many is not None:
                if (under := self._under(many, str(call.args.get("path")))) is not None:
                    named |= under
                elif reads:
                    self.remarks[call.id] = STALE.format(listed(changed))
                    return self._shared
                else:
                    self.refusals[call.id] = TOO_MANY
            root, shared = self._copy(named), self._shared
            return _Own(root, permissions=shared.permissions, secrets=shared.secret_paths)

    def _copy(self, files: dict[str, Path]) -> Path:
        root = self._root = self._root or Path(tempfile.mkdtemp(prefix="tyke-item-")).resolve()
        rules = self._shared.permissions
        for name, source in files.items():
            if rules and rules.covering(source, self._shared.root, writing=False):
                continue  # a rule with an absolute path would not cover the copy
            copy = root / name
            # A command may have left a link, which would lead the copy out of the folder.
            fresh = name not in self._copies and os.path.realpath(copy) == str(copy)
            with suppress(OSError):
                small = source.is_file() and source.stat().st_size <= LARGEST_COPY
                if fresh and small and not copy.exists():
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    self._copies[name] = _stamp(shutil.copy2(source, copy))
        return root

    def before(self, *_: object) -> dict[str, str]:
        self._before = self._stamps()
        return {}  # nothing is at risk

    def describe(self, changed: Sequence[str]) -> str:
        return listed(changed)

    def after(self, *, git: bool = True) -> tuple[str, ...]:
        return tuple(sorted({name for name, _ in self._stamps().items() ^ self._before.items()}))

    def close(self, *, keep: bool) -> Path | None:
        """The folder, if the item wrote anything and that is to be kept."""
        if not (root := self._root):
            return None
        if keep:
            for name, _ in self._stamps().items() & self._copies.items():
                (root / name).unlink()
            for folder, _, _ in os.walk(root, topdown=False):
                with suppress(OSError):
                    os.rmdir(folder)
        else:
            shutil.rmtree(root, ignore_errors=True)
        return root if keep and root.exists() else None

    def _named(self, call: ToolCall) -> dict[str, Path]:
        texts = [value for value in call.args.values() if isinstance(value, str)]
        if canonical(call.name) == "bash":
            texts = ["".join(word) for text in texts for word in re.findall(WORDS, text)]
        named = {}
        for text in (text for text in texts if len(text) < 1024):
            with suppress(ToolError, ValueError):
                path = self._shared.resolve(text)
                if not os.path.isabs(name := self._shared.show(path)):
                    named[name] = path
        return named

    def _many(self, call: ToolCall) -> Path | None:
        """The folder whose files a call works on, unless it is about one file."""
        path = call.args.get("path") or ("." if canonical(call.name) in SEARCHERS else None)
        if not isinstance(path, str):
            return None
        with suppress(ToolError, ValueError, OSError):
            top = self._shared.resolve(path)
            if not top.exists() and (wild := re.search(r"[^/]*[*?{\[]", path)):
                top = self._shared.resolve(path[: wild.start()])
            name = top.relative_to(self._shared.root)
            if top.is_dir() or (self._root and (self._root / name).is_dir()):
                return top
        return None

    def _under(self, top: Path, path: str) -> dict[str, Path] | None:
        """The files under `top` that `path` may mean, or None if they are too much to copy."""
        ending = "".join(re.findall(r"\*(\.\w+)$", path.lower()))
        files, size = {}, 0
        for name in walk(self._shared, top):
            source = self._shared.root / name
            with suppress(OSError):
                if name.lower().endswith(ending) and not source.is_symlink():
                    size += source.stat().st_size
                    files[name] = source
            if size > LARGEST_COPY or len(files) > MOST_COPIES:
                return None
        return files

    def _changed(self) -> list[str]:
        """The files that the item has written or deleted."""
        return sorted({name for name, _ in self._stamps().items() ^ self._copies.items()})

    def _stamps(self) -> dict[str, Stamp]:
        walked = os.walk(self._root) if self._root else ()
        paths = (os.path.join(folder, name) for folder, _, names in walked for name in names)
        return {os.path.relpath(path, self._root): _stamp(path) for path in paths}


class BatchExtension(Extension):
    def __init__(self, folder: ItemFolder) -> None:
        self._folder = folder

    def before_call(self, context: ToolContext, call: ToolCall) -> str | None:
        return self._folder.refusals.pop(call.id, None)

    def after_call(self, context: ToolContext, call: ToolCall, result: ToolResult) -> ToolResult:
        return replace(result, text=result.text + self._folder.remarks.pop(call.id, ""))

    def before_request(self, context: ToolContext, request: Request) -> Request:
        if "bash" not in context.tools():
            return request
        note = ("the batch", NOTE.format(context.workspace.root))
        return replace(request, sections=[*request.sections, note])


def item_session(session: Session, folder: ItemFolder, budget: UsageLimits) -> Session:
    """A new conversation whose calls, and those of its sub-agents, run in `folder`."""
    step: Any = folder
    host = replace(session.host, workspace_for=folder.workspace, step=lambda: step, budget=budget)
    return session.fork(host=host, extensions=[BatchExtension(folder)])


def _stamp(path: str | Path) -> Stamp:
    found = os.lstat(path)
    return found.st_ino, found.st_size, found.st_mtime_ns
