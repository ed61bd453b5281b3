"""Adds to a step whatever a call changed, and leaves out what others did meanwhile."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from pathlib import Path

from tyke.safety.ignore import NOISE, Ignore, matches
from tyke.safety.undo import git, pulse, roots
from tyke.safety.undo.files import age_when_moved
from tyke.safety.undo.records import (
    LOCKED,
    MOVED_IN,
    TOO_MANY,
    PathChange,
    PathChanges,
    Snapshot,
    StepRecord,
    same,
    same_content,
)
from tyke.safety.undo.snapshot import Scan, absolute, differences, parents
from tyke.safety.undo.store import UndoStore

CLOCK_SLACK = 0.02  # seconds: the kernel stamps files from a coarser clock

# For each of this process's running jobs: its recorder's `settled`, and its workspace.
recorders: dict[Callable[[], AbstractContextManager[None]], Path] = {}


@contextmanager
def jobs_settled(root: Path) -> Iterator[None]:
    """Record what this process's jobs did in `root`. What the block does is not their work."""
    with ExitStack() as stack:
        for settled, workspace in list(recorders.items()):
            if workspace == root:
                stack.enter_context(settled())
        yield


def recover(store: UndoStore, root: Path) -> None:
    """Find a workspace's steps if it has moved, and finish those whose runs were killed."""
    roots.follow(store, root)
    for record in store.records(root, only_open=True):
        if store.alive(record.id):
            continue
        if before := record.pending:
            record.pending = None
            after, changes = compare(store, root, before)
            repositories = {*before.repositories, *after.repositories}
            if ended := pulse.ended_ns(store.folder, record.id):
                changes, record.killed = _until(ended, root, changes, repositories)
            else:
                record.killed = True
            add_changes(store, root, record, before, after, changes)
        finish(store, root, record)


def finish(store: UndoStore, root: Path, record: StepRecord) -> None:
    settle(store, root, record)
    record.open = record.job = False
    if at := store.last_change(record.id):
        store.save(root, record, at)
    else:
        store.delete(record.id)
    store.checkpoint()
    pulse.remove(store.folder, record.id)


def settle(
    store: UndoStore, root: Path, record: StepRecord, *, wrote_git: bool = True
) -> dict[str, bool]:
    """Record what differs from the pending snapshot. Returns, by path, whether git ignores it."""
    if not (before := record.pending):
        return {}
    record.pending = None
    after, changes = compare(store, root, before)
    found = add_changes(store, root, record, before, after, changes, wrote_git=wrote_git)
    store.save(root, record, time.time())
    return found


def compare(store: UndoStore, root: Path, before: Snapshot) -> tuple[Snapshot, PathChanges]:
    """A snapshot of the same paths as they are now, and what differs."""
    after = Scan(store, root, earlier=before).take(before.paths, before.hidden, before.tops)
    changes = differences(store, before, after)
    if before.version == 1:
        changes = {k: c for k, c in changes.items() if not {".git", ".env"} & {*Path(k).parts}}
    return after, changes


def add_changes(
    store: UndoStore,
    root: Path,
    record: StepRecord,
    before: Snapshot,
    after: Snapshot,
    changes: PathChanges,
    *,
    wrote_git: bool = True,
) -> dict[str, bool]:
    """Add to a step some of what `compare` found. The caller saves the record."""
    changes = dict(changes)
    _mark_moved_in(store, root, record, changes)
    # What a job or another run recorded meanwhile is not recorded twice.
    for key, theirs in store.recorded_since(root, before.at, unsure=record.unsure).items():
        if (change := changes.pop(key, None)) and not same(theirs, change.new):
            changes[key] = PathChange(theirs, change.new)
    repositories = {*before.repositories, *after.repositories}
    folders = _workspace_folders(root, before)
    read_only = [] if wrote_git else [found for f in folders for found in git.folders_of(f)[:1]]
    for key in filter(None, {git.owner(key, repositories) for key in changes}):
        repository = git.Repository(key)
        ours = repository.part(changes)
        changes = {k: change for k, change in changes.items() if not repository.holds(k)}
        if key in before.repositories and Path(absolute(root, key)) in read_only:
            continue
        if ours := _without_others_work(store, folders, record, repository, before, ours):
            record.repositories[key] = repository.listings(after)
            changes |= ours
    now = time.time()
    # What a file tool was asked to change is of interest, wherever it is.
    ignored = _ignored(folders, changes, record) if "." in before.paths else set()
    for key, (old, new) in changes.items():
        if (earlier := store.change(record.id, key)) and same(earlier.new, old):
            old = earlier.old
        elif earlier and not git.owner(key, record.repositories):
            record.shared.append(key)
        if same(old, new):
            store.drop_changes(record.id, [key])
        else:
            store.put_change(record.id, key, PathChange(old, new), now, key in ignored)
    lost = {k: why for k, why in after.unsaved.items() if why in (TOO_MANY, LOCKED)}
    record.unsaved |= {key: why for key, why in lost.items() if key in before.folders}
    return {key: key in ignored for key in changes}


def _workspace_folders(root: Path, snapshot: Snapshot) -> list[Path]:
    """`root`, and the added folders if the snapshot is a command's, which holds them all."""
    if "." not in snapshot.paths:
        return [root]
    return [root, *(Path(k) for k in snapshot.paths if k not in (".", *snapshot.repositories))]


def irreversible(store: UndoStore, record: StepRecord) -> dict[str, str]:
    """The changes of a step that undo cannot take back, each with the reason."""
    if not store.has_unsaved_changes(record.id):
        return {}
    changes = store.changes(record.id)
    olds = {old.stamp for old, _ in changes.values() if old and (old.unsaved or old.is_file)}
    news = {new.stamp for _, new in changes.values() if new}
    found = {}
    for key, (old, new) in changes.items():
        if old and new and same_content(old, new):
            continue
        # What was only moved can be moved back, if its old place is free.
        if old and old.unsaved and (old.stamp not in news or (new and new.unsaved)):
            found[key] = old.unsaved
        elif new and new.unsaved and new.stamp not in olds:
            found[key] = new.unsaved
    return found


def _until(
    ended_ns: int, root: Path, changes: PathChanges, repositories: set[str]
) -> tuple[PathChanges, bool]:
    """The changes that were made before a run died, and whether any of them is in doubt."""

    @cache
    def written_since(key: str) -> bool | None:
        try:
            stat = os.lstat(absolute(root, key))
        except OSError:
            return None
        return max(stat.st_ctime_ns, stat.st_mtime_ns) >= ended_ns  # Windows has no true ctime

    later = {key: new for key, (_, new) in changes.items() if new and written_since(key)}
    gone = {old.stamp: key for key, (old, new) in changes.items() if old and not new}
    moves = {gone[new.stamp]: key for key, new in later.items() if new.stamp in gone}
    moved = {*moves, *moves.values()}
    ours, doubt = {}, False
    for key, change in changes.items():
        if git.owner(key, repositories):  # its files go back together or not at all
            doubt = doubt or key in later
        elif key in later or not moved.isdisjoint((key, *parents(key))):
            continue
        if not change.new:  # a deletion leaves its time only on the folder
            folders = (written_since(up) for up in (*parents(key), "."))
            doubt = doubt or next((each for each in folders if each is not None), False)
        ours[key] = change
    return ours, doubt


def _ignored(folders: list[Path], changes: PathChanges, record: StepRecord) -> set[str]:
    """The saved paths that git ignores, and the folders in which it ignores every change."""
    root, ignores, found, shown = folders[0], [*map(Ignore, folders)], set(), set()
    ignore_at = cache(
        lambda key: next((i for i in ignores if (root / key).is_relative_to(i.root)), ignores[0])
    )
    rules = cache(lambda key: ignore_at(key).rules(root / key))
    under_ignored = cache(lambda key: ignore_at(key).ignores(root / key, folder=True))
    holders = set(map(os.path.dirname, changes))
    for key in sorted(changes, reverse=True):  # what a folder holds comes before the folder
        folder, name = os.path.split(key)
        states = [state for state in changes[key] if state]
        if git.owner(key, record.repositories) or any(s.unsaved for s in states):
            hidden = False
        elif key in holders:
            hidden = key not in shown
        else:
            path = absolute(root, key) + "/" * states[-1].is_folder
            hidden = name in NOISE or under_ignored(folder) or matches(path, rules(folder))
        found.add(key) if hidden else shown.add(folder)
    return found


def _without_others_work(
    store: UndoStore,
    folders: list[Path],
    record: StepRecord,
    repository: git.Repository,
    before: Snapshot,
    changes: PathChanges,
) -> PathChanges:
    """A call's changes to a repository. The step gives up whatever someone else has built on."""
    theirs = repository.done_elsewhere(store, folders, changes, repository.listings(before))
    if theirs == changes.keys():
        record.shared.append(repository.key)
    if theirs:
        dropped = theirs.union(repository.new_objects(changes))
        changes = {key: change for key, change in changes.items() if key not in dropped}
    if not changes or repository.key not in record.repositories:
        return changes
    earlier = repository.part(store.changes(record.id))
    between = repository.since(store, record.repositories[repository.key], before)
    later = [k for k, c in between.items() if not (k in earlier and same(earlier[k].new, c.new))]
    if later or theirs:
        store.drop_changes(record.id, repository.new_objects(earlier))
    if repository.built_on(earlier, later):
        store.drop_changes(record.id, (k for k in earlier if not repository.is_a(git.OBJECTS, k)))
        record.shared.append(repository.key)
    return changes


def _mark_moved_in(store: UndoStore, root: Path, record: StepRecord, changes: PathChanges) -> None:
    """A file that is older than the run, yet was nowhere in the snapshot, is the only copy."""
    known = {old.inode for old, _ in changes.values() if old}
    marked: dict[str, int] = {}
    if changes and store.has_unsaved_changes(record.id):
        states = ((key, new) for key, (_, new) in store.changes(record.id).items())
        marked = {key: new.inode for key, new in states if new and new.unsaved == MOVED_IN}
    marked_inodes = set(marked.values())
    run_seconds = time.time() - record.started + CLOCK_SLACK
    for key, (old, new) in changes.items():
        if not new or not new.is_file or new.unsaved:
            continue
        if (
            key in marked
            or new.inode in marked_inodes
            or (new.inode not in known and age_when_moved(absolute(root, key)) > run_seconds)
        ):
            changes[key] = PathChange(old, new._replace(unsaved=MOVED_IN))
