"""Decides what an undo or a redo will restore, move, keep and leave alone. It changes nothing."""

import os
from collections import Counter
from collections.abc import Collection
from functools import cache
from pathlib import Path
from stat import S_ISREG

from tyke.safety.undo import files, git
from tyke.safety.undo.records import (
    DEPENDENCIES,
    GIT_V1,
    SECRET,
    SPECIAL,
    FileState,
    PathChange,
    PathChanges,
    StepRecord,
    same,
    same_content,
)
from tyke.safety.undo.snapshot import absolute, parents
from tyke.safety.undo.store import UndoStore

CHANGED_SINCE = "changed since"
BUILT_ON = "git was used there since, and that work would be lost"
CUT_OFF = "the run was cut off, so its work there cannot be told from yours"


class RestorePlan:
    """In every `Change` here, `old` is the state that is wanted and `new` the one to replace."""

    def __init__(
        self,
        store: UndoStore,
        root: Path,
        record: StepRecord,
        *,
        undo: bool,
        only: Collection[str] = (),
    ) -> None:
        """With `only`, the rest of the step's paths are not looked at."""
        self._store, self._root, self._record = store, root, record
        self._resumed = record.restoring is not None
        self._is_real, self._names = cache(files.is_real), cache(os.listdir)
        self.changes: PathChanges = {
            key: change if undo else PathChange(change.new, change.old)
            for key, change in sorted(store.changes(record.id).items())
            if not only or key in only
        }
        self.todo: PathChanges = {}
        self.moves: dict[str, str] = {}  # from: to
        self.set_aside: set[str] = set()  # files to keep under another name, and then replace
        self.left: dict[str, str] = {}  # path: why it is left alone
        # Paths that differ only in case, which may be one path on this file system.
        folded = Counter(map(str.casefold, self.changes))
        self._twins = {key for key in self.changes if folded[key.casefold()] > 1}

        for key, (wanted, expected) in self.changes.items():
            there = self._look(key, wanted, expected)
            if same(there, wanted):
                continue
            if same(there, expected) or (self._resumed and not there):
                self.todo[key] = PathChange(wanted, there)
            else:
                self.left[key] = CHANGED_SINCE
        for key in record.repositories:
            self._plan_repository(git.Repository(key), cut_off=undo and record.killed)
        self._plan_moves()
        self._plan_unsaved()
        self.keep_possible_copies()

    def leave(self, key: str, why: str) -> None:
        self.left.setdefault(key, why)
        self.todo.pop(key, None)

    def swapped(self) -> set[str]:
        """The paths that must be cleared before anything can be put there."""
        both = ((key, old, new) for key, (old, new) in self.todo.items() if old and new)
        return self._twins | {key for key, old, new in both if old.is_folder != new.is_folder}

    def keep_possible_copies(self) -> None:
        """If a file cannot come back, whatever the step wrote may be all that is left of it.

        The restore calls this again before it removes anything, as a write may have failed.
        """
        repositories = self._record.repositories
        lost = [key for key in self.left if key in self.changes and self._loses(key)]
        lost = [k for k in lost if self.left[k] not in (BUILT_ON, CUT_OFF)]
        # A file that was renamed is known by its content, even if its old name is in use again.
        wanted = {old.digest: k for k in self.left if (old := self.changes.get(k, (None,))[0])}
        # Only for something that is gone for good are edited files worth keeping in two versions.
        unsaved = any(
            old and not old.digest and not (new and new.is_folder)
            for old, new in map(self.changes.__getitem__, lost)
        )
        for key in repositories if lost else ():
            repository = git.Repository(key)
            if repository.new_objects(repository.part(self.todo)):
                self._leave_repository(repository, f"it may hold the only copy of {lost[0]}")
        for key, (old, there) in list(self.todo.items()) if self.left else ():
            if not there or not there.is_file or not there.size or key in self.moves:
                continue
            if git.owner(key, repositories) or (old and same_content(old, there)):
                continue
            if not old and (copy_of := wanted.get(there.digest) or (lost and lost[0])):
                self.leave(key, f"it may hold the only copy of {copy_of}")
            elif old and (unsaved or there.digest in wanted):
                self.set_aside.add(key)

    def _loses(self, key: str) -> bool:
        """Whether the step took away content that will be missing while this path is left."""
        wanted, made = self.changes[key]
        if not wanted or wanted.unsaved == SPECIAL:
            return False
        if wanted.is_folder:
            return bool(wanted.unsaved) and not (made and wanted.unsaved in (DEPENDENCIES, GIT_V1))
        if not wanted.is_file or wanted.unsaved == GIT_V1 or not wanted.size:
            return False
        if not made or not made.is_file or not made.size:
            return True
        if wanted.digest or wanted.unsaved == SECRET:
            return False
        return made.inode != wanted.inode or made.size < wanted.size

    def _look(
        self, key: str, wanted: FileState | None, expected: FileState | None
    ) -> FileState | None:
        """What is at a path itself. Behind a link there is nothing."""
        path = absolute(self._root, key)
        try:
            stat = os.lstat(path)
            if not self._is_real(os.path.dirname(path)) or not self._spelled_so(key):
                return None
        except OSError:
            return None
        if expected and files.unchanged(expected, stat):
            return expected
        if expected and expected.unsaved == GIT_V1 and expected.is_folder:
            return expected if expected.inode == stat.st_ino else files.unread(stat, "")
        if expected and not expected.digest and expected.stamp == files.stamp(stat):
            return files.unread(stat, expected.unsaved)
        # Only a file that may match is read: it could be huge, or hold secrets.
        if S_ISREG(stat.st_mode) and not any(
            s and s.digest and (s.size == stat.st_size or s.staged) for s in (wanted, expected)
        ):
            return files.unread(stat, CHANGED_SINCE)
        there = files.read(path, stat)
        return there._replace(unsaved=there.unsaved or expected.unsaved) if expected else there

    def _spelled_so(self, key: str) -> bool:
        twins = (absolute(self._root, up) for up in (key, *parents(key)) if up in self._twins)
        return key not in self._twins or all(
            name in self._names(folder) for folder, name in map(os.path.split, twins)
        )

    def _plan_repository(self, repository: git.Repository, *, cut_off: bool) -> None:
        if not (ours := repository.part(self.changes)):
            return None
        now = repository.scan(self._store, self._root)
        later = repository.since(self._store, self._record.repositories[repository.key], now)
        for key, (_, there) in list(later.items()):
            if (
                key in ours
                and key not in self.left
                and (self._resumed or same(there, ours[key].new))
            ):
                del later[key]
        # Once a run is dead, a commit of the user's looks like one of its own.
        if cut_off and any(made for _, made in ours.values()):
            return self._leave_repository(repository, CUT_OFF)
        blocked = [key for key in ours if key in self.left]
        if repository.built_on(ours, [*later, *blocked]):
            return self._leave_repository(repository, BUILT_ON)
        for key in blocked:
            if repository.is_a(git.SCRATCH, key):
                del self.left[key]
        if any(not repository.is_a(git.SCRATCH, key) for key in later):
            for key in repository.new_objects(ours):
                self.todo.pop(key, None)
        # A branch that comes back needs its commits, which `git gc` may have dropped since.
        for key, (old, there) in later.items():
            gone = old and not there and not old.unsaved and key not in ours
            if gone and repository.is_a(git.OBJECTS, key):
                self.todo[key] = PathChange(old, None)
        return None

    def _leave_repository(self, repository: git.Repository, why: str) -> None:
        for key in filter(repository.holds, [*self.left, *self.todo]):
            self.left.pop(key, None)
            self.leave(key, why)
        self.moves = {a: b for a, b in self.moves.items() if a in self.todo and b in self.todo}
        for key, (wanted, there) in list(self.todo.items()):
            # The file that ties a linked work tree or a submodule to its repository.
            if os.path.basename(key) == ".git" and not wanted and there and there.is_file:
                self.leave(key, why)

    def _plan_moves(self) -> None:
        """What was moved is moved back. Only so can something come back that has no copy."""
        swapped = self.swapped()
        found: dict[str, list[tuple[str, FileState]]] = {}
        for key, (wanted, there) in self.todo.items():
            if there and not (wanted and same_content(there, wanted)):
                found.setdefault(there.stamp, []).append((key, there))
        for key, (wanted, there) in self.todo.items():
            if not wanted or (there and same_content(there, wanted)) or not found.get(wanted.stamp):
                continue
            source, moved = found[wanted.stamp][-1]
            needed = wanted.unsaved or (moved.unsaved and moved.is_file)
            # A copy would do for the rest, but a move is quicker, and keeps times and hard links.
            simple = moved.is_file and not there and not self.todo[source].old
            simple = simple and swapped.isdisjoint((key, *parents(key), *parents(source)))
            if (needed or simple) and same_content(moved, wanted):
                self.moves[source] = key
                found[wanted.stamp].pop()
        # What a moved folder holds goes with it.
        folders = {key for key in self.moves if (new := self.todo[key].new) and new.is_folder}
        for key in [*self.todo, *self.left] if folders else ():
            if not folders.isdisjoint(parents(key)):
                for planned in (self.todo, self.moves, self.left):
                    planned.pop(key, None)

    def _plan_unsaved(self) -> None:
        """What has no copy in the store is neither made nor removed."""
        targets = set(self.moves.values())
        for key, (wanted, there) in list(self.todo.items()):
            if wanted and there and same_content(wanted, there):
                continue
            if wanted and wanted.unsaved and not wanted.digest and key not in targets:
                if key in self.moves:  # what is there now goes back to its own place
                    self.todo[key] = PathChange(None, there)
                    self.left[key] = f"not saved: {wanted.unsaved}"
                else:
                    self.leave(key, f"not saved: {wanted.unsaved}")
            elif there and there.unsaved and key not in self.moves:
                if wanted and there.is_file and os.path.basename(key).lower() != ".env":
                    self.set_aside.add(key)
                else:
                    self.leave(key, f"there is no other copy of it: {there.unsaved}")
