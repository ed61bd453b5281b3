"""Where conversations are kept, and how one is found again."""

import os
import re
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tyke.core import paths
from tyke.core.conversation import Conversation, records
from tyke.core.errors import Problem, TykeError, UsageError
from tyke.core.program import command


def start(root: Path, *, logged: bool = True) -> Conversation:
    id = os.urandom(4).hex()
    path = _folder(root) / f"{id}.jsonl" if logged else None
    started = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    return Conversation(path, id=id, started=started, workspace=str(root))


def newest(root: Path | None) -> Iterator[Path]:
    """The logs of a workspace, or of all, in which something was said; the latest first."""
    paths = _folder(root).glob("*.jsonl") if root else _logs().glob("*/*.jsonl")
    for path in sorted(paths, key=lambda path: path.stat().st_mtime_ns, reverse=True):
        if any(record["type"] == "message" for record in records(path)):
            yield path


def locate(root: Path, id: str) -> Path:
    """By the start of its id; the workspace's latest if that is empty or `last`."""
    if id in ("", "last"):
        if latest := next(newest(root), None):
            return latest
        raise UsageError(f"There is no conversation in {root} to continue.")
    found = list(_logs().glob(f"*/{id}*.jsonl")) if re.fullmatch("[0-9a-f]+", id) else []
    if len(found) != 1:
        problem = "More than one conversation starts with" if found else "No conversation"
        raise UsageError(f'{problem} "{id}". ({command("log")} lists them)')
    return found[0]


@contextmanager
def held(conversation: Conversation) -> Iterator[None]:
    """Keep other processes out of the log, where they would part calls from their results."""
    path = conversation.path
    if path is None:
        yield
        return
    try:
        for folder in (_logs(), path.parent):
            paths.private(folder)
        lock = _lock(path)
    except OSError as error:
        cause = f"Cannot write the log {path}: {error.strerror}. "
        raise TykeError(Problem(cause, "Use --no-log to go without.", "command")) from error
    try:
        conversation.catch_up()
        yield
    finally:
        os.close(lock)


def _lock(path: Path) -> int:
    """A descriptor that holds the log's lock until it is closed."""
    lock = os.open(path, os.O_CREAT | os.O_WRONLY, 0o600)
    try:
        if sys.platform == "win32":
            import msvcrt

            # Windows bars all access to a locked byte, so it lies far past the log's end.
            os.lseek(lock, 2**31 - 2, os.SEEK_SET)
            msvcrt.locking(lock, msvcrt.LK_NBLCK, 1)
        elif sys.platform != "emscripten":
            import fcntl

            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        os.close(lock)
        raise UsageError(f"Another tyke is busy in conversation {path.stem}.") from None
    return lock


def _logs() -> Path:
    return paths.data_dir() / "logs"


def _folder(root: Path) -> Path:
    data = os.fsencode(root)
    return _logs() / f"{zlib.crc32(data):08x}{zlib.adler32(data):08x}"
