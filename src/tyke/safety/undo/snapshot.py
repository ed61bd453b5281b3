"""Saves what is at some paths now, and tells what differs between two such snapshots."""

import heapq
import json
import marshal
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import BinaryIO, NamedTuple

from tyke.safety.undo import contents, files
from tyke.safety.undo.records import (
    CLOSED,
    DEPENDENCIES,
    LOCKED,
    NO_ROOM,
    SECRET,
    TOO_LARGE,
    TOO_MANY,
    FileState,
    PathChange,
    PathChanges,
    Snapshot,
    same,
)
from tyke.safety.undo.store import UndoStore

# What one snapshot may hold. The one after a call may hold twice as much.
MOST_BYTES = 400_000_000  # of small files
MOST_LARGE_BYTES = 2_000_000_000
MOST_ENTRIES = 200_000
MOST_SECONDS = 30  # not counting the copying of large files
DEPENDENCY_FOLDERS = {"node_modules", "bower_components", "site-packages", ".venv", ".tox", ".nox"}

FACTS = attrgetter("st_ino", "st_size", "st_mtime_ns", "st_ctime_ns")
Stats = tuple[list[str], list[os.stat_result]]


class Cached(NamedTuple):
    """A row of the stat cache."""

    fingerprint: str
    listing: str
    small_bytes: int
    large_bytes: int
    unsaved: str  # JSON, or empty
    subfolders: bytes  # their names, with a slash between


BY_PATH = f"SELECT {', '.join(Cached._fields)} FROM folders WHERE path = ?"
BY_FINGERPRINT = BY_PATH.replace("path =", "fingerprint =")


def child(folder: str, name: str) -> str:
    return name if folder == "." else folder.removesuffix(os.sep) + os.sep + name


def absolute(root: Path, key: str) -> str:
    return str(root) if key == "." else os.path.join(root, key)


def parents(key: str) -> Iterable[str]:
    """The folders above a path, nearest first."""
    while (above := os.path.dirname(key)) not in ("", key):
        yield (key := above)


def differences(store: UndoStore, old: Snapshot, new: Snapshot) -> PathChanges:
    pairs = {key: (top, new.tops.get(key)) for key, top in old.tops.items()}
    for folder in old.folders.keys() | new.folders.keys():
        was, now = old.folders.get(folder), new.folders.get(folder)
        if was == now or (not (was and now) and _blind(folder, old if now else new)):
            continue
        a, b = store.listing(was), store.listing(now)
        pairs |= {child(folder, name): (a.get(name), b.get(name)) for name in a | b}
    changes = {}
    for key, (before, after) in sorted(pairs.items()):
        if before and key in old.unsaved:
            before = before._replace(unsaved=old.unsaved[key])
        if after and key in new.unsaved:
            after = after._replace(unsaved=new.unsaved[key])
        if not same(before, after):
            changes[key] = PathChange(before, after)
    return changes


def _blind(folder: str, snapshot: Snapshot) -> bool:
    """Whether a snapshot lacks a folder because it did not look, rather than found none."""
    return any(snapshot.unsaved.get(up) in CLOSED for up in (".", folder, *parents(folder)))


class Scan:
    """One snapshot in the making. That after a call looks where the `earlier` one did."""

    def __init__(
        self,
        store: UndoStore,
        root: Path,
        tick: Callable[[], None] = lambda: None,
        earlier: Snapshot | None = None,
    ) -> None:
        self.store, self.root, self.tick, self.earlier = store, root, tick, earlier
        slack = 2 if earlier else 1  # room for what the call added
        self.room, self.large_room = MOST_BYTES * slack, MOST_LARGE_BYTES * slack
        self._is_real = cache(files.is_real)
        self.entries = MOST_ENTRIES * slack
        self.deadline = time.monotonic() + MOST_SECONDS * slack

    def take(self, paths: list[str], hidden: list[str], new_parents: Iterable[str]) -> Snapshot:
        """Save `paths` with all that they hold, but for `hidden`, and note `new_parents` alone."""
        self.shot = shot = Snapshot(paths, hidden)
        self.hidden: dict[str, set[str]] = {}
        for folder, name in (os.path.split(absolute(self.root, key).lower()) for key in hidden):
            self.hidden.setdefault(folder, set()).add(name)
        shot.tops = {key: self._top(key) for key in dict.fromkeys((*new_parents, *paths))}
        queue, root = [], str(self.root)
        for key in paths:
            if (top := shot.tops[key]) and top.unsaved:
                shot.unsaved[key] = top.unsaved
            elif top and top.is_folder:
                queue.append((os.path.isabs(key), 0, key, absolute(self.root, key)))
        heapq.heapify(queue)
        while queue:  # shallow before deep and dot folders last, in case the room runs out
            dotted, depth, key, path = heapq.heappop(queue)
            for name in self._folder(key, path):
                rank = dotted or name[0] == ".", depth + 1
                if (inner := child(path, name)) != root:  # which an added folder may hold
                    heapq.heappush(queue, (*rank, child(key, name), inner))
        return shot

    def _top(self, key: str) -> FileState | None:
        path = absolute(self.root, key)
        try:
            stat = os.lstat(path)
        except OSError:
            return None
        return self._read(path, stat) if self._is_real(os.path.dirname(path)) else None

    def _folder(self, key: str, path: str) -> list[str]:
        """Save one folder's files, and return the folders in it."""
        self.tick()
        listed = self._list(key, path)
        if isinstance(listed, str):
            self.shot.unsaved[key] = listed
            return []
        row = self._cached(path, listed)
        self.shot.folders[key] = row.listing
        if row.unsaved:
            self.shot.unsaved |= {child(key, k): why for k, why in json.loads(row.unsaved).items()}
        folders = os.fsdecode(row.subfolders).split("/") if row.subfolders else []
        is_git = path.endswith(f"{os.sep}.git") or (
            "objects" in folders and "refs" in folders and "HEAD" in listed[0]
        )
        if is_git and not self._in_repository(key):
            self.shot.repositories.append(key)
        return folders

    def _in_repository(self, key: str) -> bool:
        return any(key.startswith(up + os.sep) for up in self.shot.repositories)

    def _list(self, key: str, path: str) -> Stats | str:
        """The names and stats of all that a folder holds, or why it is not looked into."""
        skipped = key.rpartition(os.sep)[2] in DEPENDENCY_FOLDERS and key not in self.shot.paths
        if skipped and not self._in_repository(key):  # where it would be a branch's name
            return DEPENDENCIES
        late = time.monotonic() > self.deadline
        if late or (self.earlier and self.earlier.unsaved.get(key) == TOO_MANY):
            return TOO_MANY
        try:
            names = os.listdir(path)
            if len(names) > self.entries:
                self.entries -= len(names) // 4  # one crowded folder should not cost all others
                return TOO_MANY
            self.entries -= len(names)
            if hidden := self.hidden.get(path.lower(), set()) - {".env"}:
                names = [name for name in names if name.lower() not in hidden]
            return _stats(path, names)
        except OSError:
            return LOCKED

    def _cached(self, path: str, listed: Stats) -> Cached:
        names, stats = listed
        hidden = sorted(self.hidden.get(path.lower(), ()))
        fingerprint = contents.digest(marshal.dumps((names, list(map(FACTS, stats)), hidden), 2))
        db = self.store.db
        found = db.execute(BY_PATH, (os.fsencode(path),)).fetchone()
        if found and found[0] == fingerprint:
            row = Cached(*found)
        elif moved := db.execute(BY_FINGERPRINT, (fingerprint,)).fetchone():
            row = self._remember(path, Cached(*moved))  # a renamed folder is not read again
        else:
            known = self.store.listing(found and found[1])
            return self._remember(path, self._save(path, listed, fingerprint, known))
        self.room -= row.small_bytes
        self.large_room -= row.large_bytes
        return row

    def _remember(self, path: str, row: Cached) -> Cached:
        query = "REPLACE INTO folders VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
        self.store.db.execute(query, (os.fsencode(path), *row, time.time()))
        return row

    def _save(
        self, path: str, listed: Stats, fingerprint: str, known: dict[str, FileState]
    ) -> Cached:
        listing, room, large_room = {}, self.room, self.large_room
        hidden = self.hidden.get(path.lower(), ())
        for name, stat in sorted(zip(*listed, strict=True), key=lambda pair: pair[1].st_size):
            self.tick()
            state, inner = known.get(name), os.path.join(path, name)
            if name.lower() in hidden:
                state = files.unread(stat, SECRET)  # so that a change to it is seen
            elif (
                not state
                or not files.unchanged(state, stat)
                or state.unsaved == SECRET
                or (state.unsaved in (NO_ROOM, TOO_LARGE) and not self.earlier)
            ):
                state = self._read(inner, stat)
            elif state.digest:
                self._spend(inner, stat.st_size)
            listing[name] = state
            if state.unsaved in (NO_ROOM, TOO_LARGE) or (state.digest and not state.ctime):
                fingerprint = ""  # look again next time
        unsaved = {k: s.unsaved for k, s in listing.items() if s.unsaved not in ("", SECRET)}
        return Cached(
            fingerprint,
            self.store.contents.put(json.dumps(listing, sort_keys=True).encode()),
            room - self.room,
            large_room - self.large_room,
            json.dumps(unsaved) if unsaved else "",
            os.fsencode("/".join(k for k, s in listing.items() if s.is_folder and not s.unsaved)),
        )

    def _read(self, path: str, stat: os.stat_result) -> FileState:
        state = files.read(path, stat, self.store.contents.put, self._keep)
        if state.digest:
            self._spend(path, stat.st_size)
        elif state.is_file and not state.unsaved:
            return files.unread(stat, TOO_LARGE if stat.st_size > contents.SMALL_FILE else NO_ROOM)
        return state

    def _keep(self, file: BinaryIO, path: str, size: int) -> str:
        """Save a file's bytes, if there is room for them."""
        saved, start = self.store.contents, time.monotonic()
        if size <= contents.SMALL_FILE:
            return saved.put(file.read(size)) if size <= self.room and start < self.deadline else ""
        name = saved.link(file, path, size) if contents.linkable(path, size) else ""
        if not name and size <= min(self.large_room, MOST_LARGE_BYTES):
            name = saved.copy(file, path, size)
        self.deadline += time.monotonic() - start
        return name

    def _spend(self, path: str, size: int) -> None:
        if size <= contents.SMALL_FILE:
            self.room -= size
        elif not (contents.linkable(path, size) and _links(path) > 1):
            self.large_room -= size


def _links(path: str) -> int:
    try:
        return os.lstat(path).st_nlink
    except OSError:
        return 0


def _stats(folder: str, names: list[str]) -> Stats:
    # Nearly all of a snapshot's time goes here. A descriptor spares the kernel the path's walk.
    if os.stat in os.supports_dir_fd:
        descriptor, lstat = os.open(folder, os.O_RDONLY | os.O_DIRECTORY), os.lstat
        try:
            with suppress(FileNotFoundError):
                return names, [lstat(name, dir_fd=descriptor) for name in names]
        finally:
            os.close(descriptor)
    found = {}
    for name in names:
        with suppress(FileNotFoundError):  # it went away meanwhile
            found[name] = os.lstat(os.path.join(folder, name))
    return list(found), list(found.values())
