"""Writes a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


def write_atomic(path: Path, data: bytes, mode: int | None = None) -> None:
    """Put `data` in place of the file at `path`, as `atomic_writer` does."""
    with atomic_writer(path, mode) as file:
        file.write(data)


@contextmanager
def atomic_writer(
    path: Path,
    mode: int | None = None,
    *,
    owner: tuple[int, int] | None = None,
    draft: Path | None = None,
    sync: bool = True,
) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block ends without an error.

    Without `mode`, an old file keeps its mode, and a new one follows the umask. Without `owner`
    (user and group, which only root may set), an old file keeps its own. On Linux it keeps its
    extended attributes, and so its ACL. `draft` names the temporary file, for a caller that
    clears up after a crash. `sync` waits for the disk.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    if os.path.exists(path):
        old = path.stat()
        mode = old.st_mode & 0o7777 if mode is None else mode
        owner = owner or (old.st_uid, old.st_gid)
    draft = draft or path.with_name(f".tyke-{os.urandom(6).hex()}.tmp")
    first = 0o666 if mode is None else 0o600
    try:
        draft.unlink(missing_ok=True)
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, first)) as file:
            yield file
            if sync:
                file.flush()
                os.fsync(file.fileno())
        if owner and hasattr(os, "geteuid"):
            with suppress(OSError):  # others may choose only among their own groups
                os.chown(draft, owner[0] if os.geteuid() == 0 else -1, owner[1])
        _copy_attributes(path, draft)
        if mode is not None:
            draft.chmod(mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _copy_attributes(old: Path, new: Path) -> None:
    if not hasattr(os, "listxattr"):
        return
    with suppress(OSError):  # there is no old file, or its file system has none
        names = set(os.listxattr(old))
        # The kernel takes a program's capabilities away at any write.
        for name in (names | set(os.listxattr(new))) - {"security.capability"}:
            with suppress(OSError):
                if name in names:
                    os.setxattr(new, name, os.getxattr(old, name))
                else:
                    os.removexattr(new, name)  # an ACL that came from the folder
