"""Puts new content in a person's file, and keeps all else about it as it was."""

import errno
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tyke.core.atomic import write_atomic
from tyke.safety.plan import Change
from tyke.safety.workspace import Workspace
from tyke.tools import seen
from tyke.tools.base import ToolContext
from tyke.tools.walk import walk

PATIENCE = 10  # seconds. Some other program may hold the same lock for as long as it runs


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes other runs wait before they change a file in `folder`, where the system has locks.

    A lock on the file itself would stay behind when a new file took its place.
    """
    with ExitStack() as stack:
        if sys.platform not in ("win32", "emscripten"):
            import fcntl

            with suppress(OSError):  # a network drive may have no locks
                folder.mkdir(parents=True, exist_ok=True)
                handle = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, handle)
                end = time.monotonic() + PATIENCE
                while time.monotonic() < end:
                    with suppress(BlockingIOError):
                        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        break
                    time.sleep(0.01)
        yield


def other_names(workspace: Workspace, paths: Sequence[Path]) -> dict[Path, list[Path]]:
    """The hard links of those `paths` that have some, if all are among the workspace's files.

    Any other link may be a package manager's cache or a backup, which a write must not reach.
    """
    linked = {
        path: found for path in paths if path.exists() and (found := path.stat()).st_nlink > 1
    }
    if not linked:
        return {}
    names: dict[tuple[int, int], list[Path]] = {}
    for name in walk(workspace, workspace.root):
        with suppress(OSError):
            if (found := (workspace.root / name).lstat()).st_nlink > 1:
                names.setdefault((found.st_dev, found.st_ino), []).append(workspace.root / name)
    others = {}
    for path, found in linked.items():
        twins = [each for each in names.get((found.st_dev, found.st_ino), []) if each != path]
        if len(twins) == found.st_nlink - 1:
            others[path] = twins
    return others


def save(context: ToolContext, change: Change, *, keep_links: bool = False) -> None:
    """Call it under `locked`, having checked that the file still holds `change.old`."""
    path, old, new = change.path, change.old, change.new
    stale = seen.is_stale(context, path, old)
    if old is None or (path.stat().st_nlink > 1 and not keep_links):
        write_atomic(path, new)
    elif new.startswith(old):
        _append(path, new[len(old) :])
    elif keep_links or not _replaceable(path):
        _overwrite(path, old, new)
    else:
        write_atomic(path, new)
    seen.note(context, path, new, stale=stale)


def _replaceable(path: Path) -> bool:
    """Whether a new file can be given this one's place, owner and attributes."""
    if not hasattr(os, "listxattr"):  # as on macOS, whose files have tags, and on Windows
        return False
    if os.geteuid() == 0:
        return True
    found = path.stat()
    ours = found.st_uid == os.geteuid() and found.st_gid in (os.getegid(), *os.getgroups())
    return ours and os.access(path.parent, os.W_OK)


def _append(path: Path, more: bytes) -> None:
    """Another program that has the file open, or adds to it just now, loses nothing."""
    with open(path, "ab", buffering=0) as file:
        if (written := file.write(more)) < len(more):
            file.truncate(file.tell() - written)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        os.fsync(file.fileno())


def _overwrite(path: Path, old: bytes, new: bytes) -> None:
    def put(data: bytes) -> None:
        with open(path, "r+b") as file:
            file.write(data)
            file.truncate()
            os.fsync(file.fileno())

    try:
        put(new)
    except BaseException:  # a full disk, or Ctrl-C
        with suppress(OSError):
            put(old)
        raise
