"""Adds to a step whatever a call changed, and leaves out what others did meanwhile."""

import os
import time
from functools import cache
from pathlib import Path

from tyke.safety.ignore import NOISE, Ignore, matches
from tyke.safety.undo import git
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
from tyke.safety.undo.snapshot import Scan, absolute, differences
from tyke.safety.undo.store import UndoStore

CLOCK_SLACK = 0.02  # seconds: the kernel stamps files from a coarser clock


def recover(store: UndoStore, root: Path) -> None:
    """Finish the steps whose runs were killed."""
    for record in store.records(root, only_open=True):
        if not store.alive(record.id):
            record.killed = record.pending is not None
            finish(store, root, record)


def finish(store: UndoStore, root: Path, record: StepRecord) -> None:
    settle(store, root, record)
    record.open = False
    if at := store.last_change(record.id):
        store.save(root, record, at)
    else:
        store.delete(record.id)


def settle(
    store: UndoStore, root: Path, record: StepRecord, *, wrote_git: bool = True
) -> dict[str, bool]:
    """Record what differs from the pending snapshot. Returns, by path, whether git ignores it."""
    if not (before := record.pending):
        return {}
    record.pending = None
    after = Scan(store, root, earlier=before).take(before.paths, before.hidden, before.tops)
    changes = differences(store, before, after)
    if before.version == 1:
        changes = {k: c for k, c in changes.items() if not {".git", ".env"} & {*Path(k).parts}}
    _mark_moved_in(store, root, record, changes)
    # What another run recorded meanwhile is that run's doing.
    for key, theirs in store.changes_of_others(root, record.id, before.at).items():
        if (change := changes.pop(key, None)) and not same(theirs, change.new):
            changes[key] = PathChange(theirs, change.new)
    repositories = {*before.repositories, *after.repositories}
    read_only = [] if wrote_git else git.folders_of(root)[:1]
    for key in filter(None, {git.owner(key, repositories) for key in changes}):
        repository = git.Repository(key)
        ours = repository.part(changes)
        changes = {k: change for k, change in changes.items() if not repository.holds(k)}
        if key in before.repositories and Path(absolute(root, key)) in read_only:
            continue
        if ours := _without_others_work(store, root, record, repository, before, ours):
            record.repositories[key] = repository.listings(after)
            changes |= ours
    now = time.time()
    # What a file tool was asked to change is of interest, wherever it is.
    ignored = _ignored(root, changes, record) if "." in before.paths else set()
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
    store.save(root, record, now)
    return {key: key in ignored for key in changes}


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


def _ignored(root: Path, changes: PathChanges, record: StepRecord) -> set[str]:
    """The saved paths that git ignores, and the folders in which it ignores every change."""
    ignore, found, shown = Ignore(root), set(), set()
    rules = cache(lambda key: ignore.rules(root / key))
    under_ignored = cache(lambda key: ignore.ignores(root / key, folder=True))
    holders = set(map(os.path.dirname, changes))
    for key in sorted(changes, reverse=True):  # what a folder holds comes before the folder
        folder, name = os.path.split(key)
        states = [state for state in changes[key] if state]
        if (
            os.path.isabs(key)
            or git.owner(key, record.repositories)
            or any(s.unsaved for s in states)
        ):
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
    root: Path,
    record: StepRecord,
    repository: git.Repository,
    before: Snapshot,
    changes: PathChanges,
) -> PathChanges:
    """A call's changes to a repository. The step gives up whatever someone else has built on."""
    theirs = repository.done_elsewhere(root, changes)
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
