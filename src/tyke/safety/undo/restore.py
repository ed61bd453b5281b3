"""Carries out the plan of an undo or a redo. A rerun finishes one that was cut off."""

import errno
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from stat import S_IMODE, S_ISLNK, S_ISREG

from tyke.core.errors import TykeError
from tyke.safety.undo import git
from tyke.safety.undo.contents import FULL, private
from tyke.safety.undo.files import is_real, put_attributes
from tyke.safety.undo.plan import RestorePlan
from tyke.safety.undo.records import FileState, PathChange, StepRecord, same_content
from tyke.safety.undo.snapshot import absolute, parents
from tyke.safety.undo.store import UndoStore

DRAFT = ".tyke-undo.tmp"
CROWDED = "it holds other files"


class Restore:
    def __init__(
        self, store: UndoStore, root: Path, record: StepRecord, *, undo: bool, retry: bool = False
    ) -> None:
        """With `retry`, only the paths that the last attempt left alone are restored."""
        self._store, self._root, self._record, self._undo = store, root, record, undo
        self._close_folders()  # those that a killed restore left open
        only = set(record.left) if retry else set()
        self.plan = RestorePlan(store, root, record, undo=undo, only=only)
        self.kept: dict[str, str] = {}  # path: the name under which its last content was kept
        self._real: set[str] = set()  # folders that were checked since the last was removed

    @property
    def restored(self) -> list[str]:
        return [key for key in self.plan.todo if key not in self.plan.left]

    def would_restore(self) -> bool:
        """False if nothing is planned but what a full or a missing folder will prevent."""
        todo = self.plan.todo
        for key, (wanted, there) in todo.items():
            if (wanted and wanted.is_folder) or not (there and there.is_folder):
                if not wanted or is_real(os.path.dirname(absolute(self._root, key))):
                    return True
            else:
                with suppress(OSError):
                    if key in self.plan.moves or not os.listdir(absolute(self._root, key)):
                        return True
        return False

    def run(self) -> None:
        record, plan = self._record, self.plan
        resumed = record.restoring is not None
        # Read-only folders must be opened for a while, so their modes go on record first.
        modes = {}
        for key in {os.path.dirname(key) or "." for key in plan.todo}:
            if is_real(path := absolute(self._root, key)):
                modes[key] = S_IMODE(os.stat(path).st_mode)
        states = ((key, state) for key, change in plan.todo.items() for state in reversed(change))
        modes |= {key: S_IMODE(state.mode) for key, state in states if state and state.is_folder}
        record.restoring = modes
        self._store.save(self._root, record)
        self._store.checkpoint()
        try:
            for key in sorted(modes):
                self._chmod_folder(key, modes[key] | 0o700)
            self._apply()
        finally:
            self._close_folders()
        record.restoring = None
        restored = self.restored
        for key in filter(None, {git.owner(key, record.repositories) for key in restored}):
            record.repositories[key] = git.Repository(key).scan(self._store, self._root).folders
        record.left, record.left_by_undo = list(plan.left), self._undo
        if (restored or resumed or not plan.left) and record.undone != self._undo:
            record.undone = self._undo
            self._store.save(self._root, record, time.time())
        else:  # a step that restored nothing is not used up
            self._store.save(self._root, record)

    def _apply(self) -> None:
        """Whatever can wait is removed last, once all that it may stand for is back."""
        plan = self.plan
        keys = sorted(plan.todo)  # a folder sorts before what it holds
        swapped = plan.swapped()
        in_the_way = {k for k in keys if swapped and not swapped.isdisjoint((k, *parents(k)))}
        targets = set(plan.moves.values())
        self._each(self._set_aside, sorted(plan.set_aside))
        # A move may need a folder made, which needs a path cleared, which needs another move.
        waiting, progress = dict(plan.moves), True
        while progress:
            busy = {up for source in waiting for up in (source, *parents(source))}
            self._each(self._clear, sorted(in_the_way - busy, reverse=True))
            blocked = in_the_way & busy
            ready = [k for k in keys if not blocked or blocked.isdisjoint((k, *parents(k)))]
            self._each(self._make_folder, (key for key in ready if key not in targets))
            progress = self._move(waiting, blocked)
        for source, target in waiting.items():  # these go in a circle, or cannot be made
            plan.leave(source, f"it could not be moved back to {target}")
            plan.leave(target, f"it is at {source}")
        self._each(self._put, keys)
        plan.keep_possible_copies()
        self._each(self._clear, reversed(keys))

    def _move(self, waiting: dict[str, str], blocked: set[str]) -> bool:
        """Make, and take out of `waiting`, the moves whose targets are free. True if any were."""
        todo, before = self.plan.todo, len(waiting)
        for source, target in list(waiting.items()):
            if target in waiting or not blocked.isdisjoint((target, *parents(target))):
                continue
            if source in todo and target in todo:
                with self._trying(target):
                    os.rename(self._checked(source), self._checked(target))
                    (wanted, moved), _ = todo[source], waiting.pop(source)
                    todo[source], todo[target] = (
                        PathChange(wanted, None),
                        PathChange(todo[target].old, moved),
                    )
                    if moved and moved.is_folder:
                        self._real.clear()
        return len(waiting) < before

    def _each(self, act: Callable[[str, PathChange], None], keys: Iterable[str]) -> None:
        for key in keys:
            if key in self.plan.todo and key not in self.plan.left:
                with self._trying(key):
                    act(key, self.plan.todo[key])

    def _set_aside(self, key: str, change: PathChange) -> None:
        names = (f"{key}.kept{number or ''}" for number in count())
        name = next(name for name in names if not os.path.lexists(absolute(self._root, name)))
        os.rename(self._checked(key), absolute(self._root, name))
        self.kept[key], self.plan.todo[key] = name, PathChange(change.old, None)

    def _clear(self, key: str, change: PathChange) -> None:
        """Remove what a rename cannot replace."""
        wanted, there = change
        if there and not (wanted and there.is_folder == wanted.is_folder):
            if there.is_folder:
                os.rmdir(self._checked(key))
                self._real.discard(absolute(self._root, key))
            else:
                os.unlink(self._checked(key))
            self.plan.todo[key] = PathChange(wanted, None)

    def _make_folder(self, key: str, change: PathChange) -> None:
        if change.old and change.old.is_folder:
            self._put(key, change)

    def _put(self, key: str, change: PathChange) -> None:
        wanted, there = change
        if not wanted or there is wanted:
            return
        path = self._checked(key)
        if wanted.is_folder:
            if not (there and there.is_folder):
                os.mkdir(path, 0o700)
                _own(path, wanted)
                put_attributes(path, wanted)
        elif not (there and same_content(there, wanted)):
            self._write(path, wanted, was_deleted=not there)
        elif there.mode != wanted.mode and not S_ISLNK(wanted.mode):
            os.chmod(path, S_IMODE(wanted.mode))
        self.plan.todo[key] = PathChange(wanted, wanted)

    def _write(self, path: str, wanted: FileState, *, was_deleted: bool) -> None:
        draft = os.path.join(os.path.dirname(path), DRAFT)
        if not wanted.digest:
            raise OSError(0, f"not saved: {wanted.unsaved}")
        with suppress(FileNotFoundError):
            os.unlink(draft)
        if S_ISLNK(wanted.mode):
            os.symlink(os.fsdecode(self._store.contents.get(wanted.digest)), draft)
            _own(draft, wanted)
        else:
            with open(draft, "xb", opener=private) as file:
                self._store.contents.write(wanted.digest, file, path)
            _own(draft, wanted)
            put_attributes(draft, wanted)
            os.chmod(draft, S_IMODE(wanted.mode))
            if was_deleted:  # an edited file counts as modified now, so that builds notice
                os.utime(draft, ns=(wanted.mtime_ns, wanted.mtime_ns))
        if not was_deleted and _shares_inode(path, wanted):
            shutil.copy(draft, path)
            os.unlink(draft)
        else:
            os.replace(draft, path)

    def _checked(self, key: str) -> str:
        """The path of `key`, which is not behind a link."""
        path = absolute(self._root, key)
        if (folder := os.path.dirname(path)) not in self._real:
            if not is_real(folder):
                raise OSError(0, "its folder is gone, or is now a link")
            self._real.add(folder)
        return path

    def _close_folders(self) -> None:
        for key, mode in sorted((self._record.restoring or {}).items(), reverse=True):
            with suppress(OSError):
                if is_real(path := absolute(self._root, key)):
                    os.unlink(os.path.join(path, DRAFT))
            self._chmod_folder(key, mode)

    def _chmod_folder(self, key: str, mode: int) -> None:
        path = absolute(self._root, key)
        with suppress(OSError):  # someone else's folder: what fails in it is named
            if is_real(path) and S_IMODE(os.stat(path).st_mode) != mode:
                os.chmod(path, mode)

    @contextmanager
    def _trying(self, key: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno in FULL:
                raise TykeError(
                    f"Cannot restore {key}: {error.strerror}. Free some space, and run this again."
                ) from error
            crowded = error.errno == errno.ENOTEMPTY
            self.plan.leave(key, CROWDED if crowded else error.strerror or str(error))


def _shares_inode(path: str, wanted: FileState) -> bool:
    """Whether a file was changed in place, and so under its other names too."""
    stat = os.lstat(path)
    linked = S_ISREG(stat.st_mode) and stat.st_nlink > 1 and stat.st_ino == wanted.inode
    return linked and wanted.is_file and os.access(path, os.W_OK)


def _own(path: str, wanted: FileState) -> None:
    with suppress(OSError, AttributeError):  # only root may give files away; Windows cannot
        os.lchown(path, wanted.uid, wanted.gid)
