"""Reads the state of one path."""

import json
import os
import struct
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from stat import S_ISDIR, S_ISLNK, S_ISREG
from typing import Any, BinaryIO

from tyke.safety.undo.contents import digest, name_of
from tyke.safety.undo.records import SPECIAL, UNREADABLE, FileState

CLOCK_TICK_NS = 2_000_000_000  # FAT's: an edit within one tick may leave every stat as it was
OWN_ATTRIBUTES = ("user.", "system.posix_acl_")


def stamp(stat: os.stat_result) -> str:
    return f"{stat.st_ino} {stat.st_size} {stat.st_mtime_ns}"


def unchanged(state: FileState, stat: os.stat_result) -> bool:
    """Whether stats alone prove that a path is as it was."""
    return (state.ctime, state.mode, state.stamp) == (stat.st_ctime_ns, stat.st_mode, stamp(stat))


def is_real(folder: str) -> bool:
    """Whether a folder exists, with no link on the way to it."""
    return os.path.realpath(folder) == folder and os.path.isdir(folder)


def unread(stat: os.stat_result, why: str) -> FileState:
    """The state of a folder, or of something whose content is not saved."""
    return FileState(stat.st_mode, "", why, stamp(stat), stat.st_ctime_ns, stat.st_uid, stat.st_gid)


def read(
    path: str,
    stat: os.stat_result,
    keep_link: Callable[[bytes], str] = digest,
    keep_file: Callable[[BinaryIO, str, int], str] = name_of,
) -> FileState:
    """The two functions give a content its name, and may save it. By default they do not."""
    if S_ISDIR(stat.st_mode):
        return unread(stat, "")._replace(attributes=_attributes(path))
    settled = time.time_ns() - stat.st_ctime_ns > CLOCK_TICK_NS
    staged = attributes = ""
    try:
        if S_ISLNK(stat.st_mode):
            name = keep_link(os.fsencode(os.readlink(path)))
        elif S_ISREG(stat.st_mode):
            with open(path, "rb", opener=_open_plain) as file:
                name, attributes = keep_file(file, path, stat.st_size), _attributes(path)
                if name and path.endswith(f"{os.sep}index"):
                    staged = _staged(file)
        else:
            return unread(stat, SPECIAL)
    except OSError:
        return unread(stat, UNREADABLE)
    ctime = stat.st_ctime_ns if settled else 0
    return unread(stat, "")._replace(digest=name, ctime=ctime, staged=staged, attributes=attributes)


def age_when_moved(path: str) -> float:
    """Seconds from a file's making to its last move or write; 0 where the system does not tell.

    Both times come from the file system's own clock, which on a network may not be ours.
    """
    try:
        stat = os.lstat(path)
    except OSError:
        return 0
    born = born_ns(path, stat)
    return (stat.st_ctime_ns - born) / 1e9 if born and stat.st_nlink == 1 else 0


def born_ns(path: str, stat: os.stat_result) -> int:
    """When a file was made; 0 where the system does not tell."""
    if not (statx := _statx()):
        return int(getattr(stat, "st_birthtime", 0) * 1e9)
    import ctypes

    # linux/stat.h: AT_FDCWD, AT_SYMLINK_NOFOLLOW, STATX_BTIME, and where stx_btime lies.
    found = ctypes.create_string_buffer(256)
    failed = statx(-100, os.fsencode(path), 0x100, 0x800, found)
    if failed or not struct.unpack_from("I", found)[0] & 0x800:
        return 0
    seconds, nanoseconds = struct.unpack_from("qI", found, 80)
    return int(seconds * 10**9 + nanoseconds)


def put_attributes(path: str, state: FileState) -> None:
    for name, value in json.loads(state.attributes or "{}").items():
        with suppress(OSError, AttributeError):  # the folder is on another kind of disk by now
            os.setxattr(path, name, bytes.fromhex(value))


def _attributes(path: str) -> str:
    """Tags and access lists. Python reads them on Linux alone, where the system sets the rest."""
    try:
        names = [name for name in os.listxattr(path) if name.startswith(OWN_ATTRIBUTES)]
        return json.dumps({name: os.getxattr(path, name).hex() for name in names}) if names else ""
    except (OSError, AttributeError):
        return ""


@cache
def _statx() -> Any:
    if sys.platform == "linux":
        import ctypes

        return getattr(ctypes.CDLL(None), "statx", None)
    return None


def _open_plain(path: str, flags: int) -> int:
    # A file may have become a link or a pipe since its stat. Windows has neither flag.
    return os.open(path, flags | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0))


def _staged(file: BinaryIO) -> str:
    """A digest of the entries of git's index without their stats, which `git status` rewrites.

    Empty for any other file, and for an index that is split or uses SHA-256: those are compared
    by their bytes. The layout is that of gitformat-index(5).
    """
    file.seek(0)
    if file.read(4) != b"DIRC":
        return ""
    data, entries, at = b"DIRC" + file.read(), sha256(), 12
    try:
        version, count = struct.unpack_from(">II", data, 4)
        for _ in range(count):
            (flags,) = struct.unpack_from(">H", data, at + 60)
            name = at + (64 if flags & 0x4000 else 62)
            if version == 4:  # the name begins with a number: how much of the last one to drop
                while data[name] & 0x80:
                    name += 1
                name += 1
            end = data.index(b"\0", name)
            if version < 4 and min(end - name, 0xFFF) != flags & 0xFFF:
                return ""
            entries.update(data[at + 24 : at + 28] + data[at + 40 : end + 1])
            at = end + 1 if version == 4 else at + ((end - at + 8) & ~7)
        while at < len(data) - 20:  # extensions
            if data[at : at + 4] == b"link":
                return ""
            at += 8 + struct.unpack_from(">I", data, at + 4)[0]
    except (struct.error, ValueError, IndexError):
        return ""
    return entries.hexdigest()[:40] if at == len(data) - 20 else ""
