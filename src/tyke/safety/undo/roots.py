"""Keeps a history with its folder, when that is renamed, moved, or replaced by another."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tyke.safety.undo import files
from tyke.safety.undo.store import UndoStore

EVIDENCE = 50  # of the last changes that are looked at, to know a folder on another disk


class FolderId(NamedTuple):
    """A new folder often gets the inode of a deleted one, and devices are numbered at boot."""

    device: int
    inode: int
    born: int  # 0 where the file system does not tell
    modified: int

    def is_at_its_path(self, now: "FolderId") -> bool:
        # FAT and many network disks give out new inodes each time that they are mounted.
        return self.born == now.born or not (self.born and now.born)

    def was_renamed_to(self, now: "FolderId") -> bool:
        same = (self.inode, self.born) == (now.inode, now.born)
        return same and (self.born != 0 or self.device == now.device)


def remember(store: UndoStore, root: Path) -> None:
    """Note what is at `root` as the history's folder. A command may have replaced it."""
    store.db.execute("DELETE FROM roots WHERE root = ?", (os.fsencode(root),))
    if now := _identify(root):
        row = os.fsencode(root), os.fsencode(root), json.dumps(now)
        store.db.execute("INSERT INTO roots VALUES (?, ?, ?)", row)


def follow(store: UndoStore, root: Path) -> None:
    """Make the steps that are filed under `root` those of the folder that is there now."""
    if not (now := _identify(root)):
        return
    key = os.fsencode(root)
    if row := store.db.execute("SELECT id FROM roots WHERE root = ?", (key,)).fetchone():
        if FolderId(*json.loads(row[0])).is_at_its_path(now):
            return
        _refile(store, key, os.urandom(8).hex().encode())  # until its own folder turns up
    if found := _find(store, root, now):
        filed, path = found
        _rebase(store, filed, path, root)
        _refile(store, filed, key)
    if store.db.execute("SELECT 1 FROM steps WHERE root = ?", (key,)).fetchone():
        remember(store, root)  # stores before version 3 knew only the path


def _find(store: UndoStore, root: Path, now: FolderId) -> tuple[bytes, Path] | None:
    """Where the steps of this folder are filed, and the path that it had."""
    query = "SELECT root, path, id FROM roots WHERE root IN (SELECT root FROM steps)"
    for filed, name, stored in store.db.execute(query).fetchall():
        was, path = FolderId(*json.loads(stored)), Path(os.fsdecode(name))
        moved = was.was_renamed_to(now)
        if not moved and was.device != now.device:
            moved = _exact(was.modified, now.modified) or _has_its_files(store, filed, root)
        if moved:
            there = _identify(path)
            if path == root or not there or not was.is_at_its_path(there):
                return filed, path
    return None


def _has_its_files(store: UndoStore, filed: bytes, root: Path) -> bool:
    for key, state in store.last_written(filed, EVIDENCE):
        with suppress(OSError):
            if not os.path.isabs(key) and _exact(state.mtime_ns, os.lstat(root / key).st_mtime_ns):
                return True
    return False


def _exact(was: int, now: int) -> bool:
    """A move to another disk keeps only the times. Whole seconds, as in archives, prove little."""
    return was == now and was % 10**9 != 0


def _refile(store: UndoStore, old: bytes, new: bytes) -> None:
    for table in ("steps", "notices", "roots"):
        store.db.execute(f"UPDATE OR REPLACE {table} SET root = ? WHERE root = ?", (new, old))


def _rebase(store: UndoStore, filed: bytes, old: Path, new: Path) -> None:
    """If a folder above the workspace moved, so did its repository, whose paths are absolute."""
    while old.name and old.name == new.name and not old.parent.exists():
        old, new = old.parent, new.parent
    was, now = os.path.join(old, ""), os.path.join(new, "")
    for (step,) in store.db.execute("SELECT id FROM steps WHERE root = ?", (filed,)).fetchall():
        query = "UPDATE steps SET data = replace(data, ?, ?) WHERE id = ?"
        store.db.execute(query, (json.dumps(was)[:-1], json.dumps(now)[:-1], step))
        for key in store.changed_paths(step):
            if key.startswith(was):
                query = "UPDATE OR REPLACE changes SET path = ? WHERE step = ? AND path = ?"
                moved = now + key.removeprefix(was)
                store.db.execute(query, (os.fsencode(moved), step, os.fsencode(key)))


def _identify(folder: Path) -> FolderId | None:
    if sys.platform == "emscripten":  # its files are made anew whenever the page loads
        return None
    try:
        stat = os.stat(folder)
    except OSError:
        return None
    return FolderId(stat.st_dev, stat.st_ino, files.born_ns(str(folder), stat), stat.st_mtime_ns)
