"""Keeps the store within its limits, by dropping the oldest steps and what only they needed."""

import os
from pathlib import Path

from tyke.safety.undo.records import StepRecord
from tyke.safety.undo.store import UndoStore

MOST_BYTES = 1_000_000_000  # in the database
MOST_LARGE_BYTES = 6_000_000_000  # in the files beside it


def prune(store: UndoStore) -> None:
    """Past a limit, keep the newest steps in half of it, then the newest of the stat cache."""
    query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    if store.db.execute(query).fetchone()[0] > MOST_BYTES or (
        store.contents.grew and sum(store.contents.file_sizes().values()) > MOST_LARGE_BYTES
    ):
        _Sweep(store, 0.5).run()


def forget_workspace(store: UndoStore, root: Path) -> None:
    for record in list(store.records(root)):
        store.delete(record.id)
    for table in ("notices", "roots"):
        store.db.execute(f"DELETE FROM {table} WHERE root = ?", (os.fsencode(root),))
    for (path,) in store.db.execute("SELECT path FROM folders").fetchall():
        if Path(os.fsdecode(path)).is_relative_to(root):
            store.db.execute("DELETE FROM folders WHERE path = ?", (path,))
    _Sweep(store, float("inf")).run()


class _Sweep:
    def __init__(self, store: UndoStore, share: float) -> None:
        self.store = store
        self.room, self.large_room = MOST_BYTES * share, MOST_LARGE_BYTES * share
        # By name, the sizes of the contents that nothing has needed so far.
        self.blobs = dict(store.db.execute("SELECT digest, length(data) + 100 FROM blobs"))
        self.files = store.contents.file_sizes()

    def run(self) -> None:
        store, db = self.store, self.store.db
        query = "SELECT id, length(data) FROM steps ORDER BY at DESC"
        newest = True
        for step, size in db.execute(query).fetchall():
            record, changes = store.record(step), store.changes(step)
            needs = {state.digest for change in changes.values() for state in change if state}
            always = newest or (record.open and store.alive(step))
            if not self._keep(needs | self._snapshots(record), size + 300 * len(changes), always):
                store.delete(step)
            newest = newest and not changes
        self.room = max(self.room, 0) + MOST_BYTES * 0.4
        self.large_room = max(self.large_room, 0) + MOST_LARGE_BYTES * 0.4
        query = "SELECT path, listing FROM folders ORDER BY at DESC"
        for path, listing in db.execute(query).fetchall():
            if self.room < 0 or not self._keep(self._listed(listing), 300, False):
                db.execute("DELETE FROM folders WHERE path = ?", (path,))
        db.executemany("DELETE FROM blobs WHERE digest = ?", zip(self.blobs))
        store.checkpoint()  # so that no row outlives a file that it names
        store.contents.remove_files(self.files)

    def _keep(self, names: set[str], own_size: int, always: bool) -> bool:
        self.room -= own_size + sum(self.blobs.get(name, 0) for name in names)
        large = sum(self.files.get(name, 0) for name in names)
        self.large_room -= large
        if (self.room < 0 or (large and self.large_room < 0)) and not always:
            return False
        for name in names:
            self.blobs.pop(name, None)
            self.files.pop(name, None)
        return True

    def _snapshots(self, record: StepRecord) -> set[str]:
        listings = {name for folders in record.repositories.values() for name in folders.values()}
        names = set()
        if record.pending:
            listings.update(record.pending.folders.values())
            names = {top.digest for top in record.pending.tops.values() if top}
        return names.union(*map(self._listed, listings))

    def _listed(self, listing: str) -> set[str]:
        if listing not in self.blobs:  # it is kept already, with all that it names
            return set()
        return {listing, *(state.digest for state in self.store.listing(listing).values())}
