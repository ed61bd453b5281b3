"""The SQLite file that holds every workspace's steps, and the lock around it."""

import json
import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tyke.core import paths
from tyke.core.cancel import CancelToken
from tyke.core.errors import TykeError
from tyke.safety.undo.contents import Contents
from tyke.safety.undo.records import FileState, PathChange, PathChanges, StepRecord, file_state

VERSION = 3
PATIENCE = 120  # seconds to wait for other runs, which may be taking their first snapshots

SCHEMA = (
    "TABLE IF NOT EXISTS blobs (digest TEXT PRIMARY KEY, data BLOB)",
    "TABLE IF NOT EXISTS steps (id TEXT PRIMARY KEY, root BLOB, at REAL, open INT, data TEXT)",
    "TABLE changes (step TEXT, path BLOB, at REAL, unsaved INT, ignored INT, states TEXT,"
    " PRIMARY KEY (step, path)) WITHOUT ROWID",
    "INDEX changes_unsaved ON changes (step, unsaved) WHERE unsaved = 1",
    # The stat cache: a folder whose stats still give `fingerprint` is not read again.
    "TABLE folders (path BLOB PRIMARY KEY, fingerprint TEXT, listing TEXT,"
    " small_bytes INT, large_bytes INT, unsaved TEXT, subfolders BLOB, at REAL)",
    "INDEX folders_fingerprint ON folders (fingerprint)",
    # The unsaved paths that the user has been told of.
    "TABLE notices (root BLOB, path BLOB, PRIMARY KEY (root, path)) WITHOUT ROWID",
)
# Since version 3: the folder that each history belongs to. `root` is what its steps are filed
# under, which is its `path` unless another folder has taken that.
ROOTS = "TABLE roots (root BLOB PRIMARY KEY, path BLOB, id TEXT)"
# The steps of this process. Pyodide has no file locks to show that they are alive.
_claimed: set[str] = set()


class UndoStore:
    def __init__(self, db: sqlite3.Connection, folder: Path) -> None:
        self.db, self.folder = db, folder
        self.contents = Contents(db, folder / "files")

    def listing(self, name: str | None) -> dict[str, FileState]:
        """What a folder held, by name."""
        if not name:
            return {}
        return {k: FileState(*v) for k, v in json.loads(self.contents.get(name)).items()}

    def records(
        self, root: Path, *, only_open: bool = False, conversation: str | None = None
    ) -> Iterator[StepRecord]:
        """A workspace's steps, or one conversation's, the last touched first."""
        query = """SELECT id FROM steps WHERE root = :root AND open >= :open
            AND (:of IS NULL OR json_extract(data, '$.conversation') = :of) ORDER BY at DESC"""
        asked = {"root": os.fsencode(root), "open": only_open, "of": conversation}
        rows = self.db.execute(query, asked).fetchall()
        return (self.record(name) for (name,) in rows)

    def record(self, step: str) -> StepRecord:
        row = self.db.execute("SELECT data FROM steps WHERE id = ?", (step,)).fetchone()
        if not row:
            raise TykeError(f"The undo store in {self.folder} was removed during this run.")
        return StepRecord.from_json(json.loads(row[0]))

    def save(self, root: Path, record: StepRecord, at: float | None = None) -> None:
        """`at` places the step among the others. Without it, a stored step keeps its place."""
        query = """INSERT INTO steps VALUES (:id, :root, coalesce(:at, :now), :open, :data)
            ON CONFLICT (id) DO UPDATE SET at = coalesce(:at, at), open = :open, data = :data"""
        row = {"id": record.id, "root": os.fsencode(root), "at": at, "now": time.time()}
        self.db.execute(query, row | {"open": record.open, "data": json.dumps(record.to_json())})

    def delete(self, step: str) -> None:
        self.db.execute("DELETE FROM steps WHERE id = ?", (step,))
        self.db.execute("DELETE FROM changes WHERE step = ?", (step,))

    def changes(self, step: str) -> PathChanges:
        rows = self.db.execute("SELECT path, states FROM changes WHERE step = ?", (step,))
        return {os.fsdecode(path): _change(states) for path, states in rows}

    def change(self, step: str, key: str) -> PathChange | None:
        query = "SELECT states FROM changes WHERE step = ? AND path = ?"
        row = self.db.execute(query, (step, os.fsencode(key))).fetchone()
        return _change(row[0]) if row else None

    def changed_paths(self, step: str) -> list[str]:
        rows = self.db.execute("SELECT path FROM changes WHERE step = ?", (step,))
        return [os.fsdecode(path) for (path,) in rows]

    def ignored_paths(self, step: str) -> set[str]:
        """Those that only commands changed, and that git ignored at the time."""
        rows = self.db.execute("SELECT path FROM changes WHERE step = ? AND ignored", (step,))
        return {os.fsdecode(path) for (path,) in rows}

    def last_change(self, step: str) -> float | None:
        """When a step last changed anything; None if it has no changes."""
        query = "SELECT max(at) FROM changes WHERE step = ?"
        at: float | None = self.db.execute(query, (step,)).fetchone()[0]
        return at

    def has_unsaved_changes(self, step: str) -> bool:
        query = "SELECT 1 FROM changes INDEXED BY changes_unsaved WHERE step = ? AND unsaved = 1"
        return bool(self.db.execute(query, (step,)).fetchone())

    def last_written(self, filed: bytes, most: int) -> list[tuple[str, FileState]]:
        """Both sides of the latest changes of the steps that are filed under some root."""
        query = """SELECT path, states FROM steps CROSS JOIN changes ON step = id
            WHERE root = ? ORDER BY steps.at DESC LIMIT ?"""
        rows = self.db.execute(query, (filed, most))
        return [(os.fsdecode(path), s) for path, states in rows for s in _change(states) if s]

    def recorded_since(
        self, root: Path, since: float, *, unsure: bool
    ) -> dict[str, FileState | None]:
        """The states in which steps, the `unsure` ones too if so, left paths after some time."""
        query = """SELECT path, states FROM steps CROSS JOIN changes ON step = id
            WHERE root = ? AND steps.at >= ? AND changes.at > ?
            AND (? OR json_extract(data, '$.unsure') IS NOT 1) ORDER BY changes.at"""
        rows = self.db.execute(query, (os.fsencode(root), since, since, unsure))
        return {os.fsdecode(path): _change(states).new for path, states in rows}

    def put_change(self, step: str, key: str, change: PathChange, at: float, ignored: bool) -> None:
        unsaved = any(state and state.unsaved for state in change)
        query = """INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (step, path) DO UPDATE
            SET at = excluded.at, unsaved = excluded.unsaved, states = excluded.states,
                ignored = ignored AND excluded.ignored"""
        self.db.execute(query, (step, os.fsencode(key), at, unsaved, ignored, json.dumps(change)))

    def drop_changes(self, step: str, keys: Iterable[str]) -> None:
        query = "DELETE FROM changes WHERE step = ? AND path = ?"
        self.db.executemany(query, ((step, os.fsencode(key)) for key in keys))

    def first_notice(self, root: Path, key: str) -> bool:
        """True the first time that it is asked about a workspace's path."""
        query = "INSERT OR IGNORE INTO notices VALUES (?, ?)"
        return self.db.execute(query, (os.fsencode(root), os.fsencode(key))).rowcount > 0

    def relabel(self, change: Callable[[str], str]) -> None:
        query = "SELECT id, json_extract(data, '$.label') FROM steps"
        update = "UPDATE steps SET data = json_set(data, '$.label', ?) WHERE id = ?"
        for name, label in self.db.execute(query).fetchall():
            if (new := change(label)) != label:
                self.db.execute(update, (new, name))

    def checkpoint(self) -> None:
        """Make what was written so far survive a crash. The lock is kept."""
        self.db.execute("COMMIT")
        self.db.execute("BEGIN EXCLUSIVE")

    def claim(self, step: str) -> "RunLock | None":
        """None if the step's run is alive, and so holds the claim itself."""
        if step in _claimed:
            return None
        lock = _connect(self.folder / f"{step}.lock", 0)
        if _begin(lock, "journal_mode = OFF"):
            return RunLock(step, lock, self.folder / f"{step}.lock")
        lock.close()
        return None

    def alive(self, step: str) -> bool:
        if claim := self.claim(step):
            claim.close()
        return not claim


class RunLock:
    """A lock that says that a step's run is alive, and that dies with its process."""

    def __init__(self, step: str, lock: sqlite3.Connection, path: Path) -> None:
        self._step, self._lock, self._path = step, lock, path
        _claimed.add(step)

    def close(self) -> None:
        self._lock.close()
        self._path.unlink(missing_ok=True)
        _claimed.discard(self._step)


def default_folder() -> Path:
    return paths.data_dir() / "undo"


@contextmanager
def transaction(
    folder: Path | None = None, cancel: CancelToken | None = None
) -> Iterator[UndoStore]:
    """The store, for this caller alone. What the block writes is kept whole or not at all."""
    folder = folder or default_folder()
    try:
        with closing(_connect(paths.private(folder) / "store.db", 0.1)) as db:
            deadline = time.monotonic() + PATIENCE
            # Only an empty file takes this setting, which gives pruned space back to the disk.
            empty = not (folder / "store.db").stat().st_size
            while not _begin(db, "auto_vacuum = FULL" if empty else "auto_vacuum"):
                if cancel:
                    cancel.check()
                if time.monotonic() > deadline:
                    raise TykeError(f"Another tyke has held {folder} for minutes. Stop that one.")
            db.execute("PRAGMA locking_mode = EXCLUSIVE")
            db.execute("PRAGMA secure_delete = ON")  # or old labels would linger in free space
            store = UndoStore(db, folder)
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version > VERSION:
                raise TykeError(f"{folder} was written by a newer tyke. Upgrade to open it.")
            if version < VERSION:
                _upgrade(store, version)
            yield store
            db.execute("COMMIT")
    except (FileNotFoundError, sqlite3.DatabaseError, zlib.error) as error:
        if isinstance(error, sqlite3.OperationalError) or not folder.is_dir():
            raise _unwritable(folder, error) from error
        raise TykeError(f"The undo store is damaged ({error}). Remove {folder}.") from error
    except OSError as error:
        raise _unwritable(folder, error) from error


def _unwritable(folder: Path, error: Exception) -> TykeError:
    return TykeError(
        f"Cannot write the undo store in {folder}: {error}. "
        "Free some space there, or set TYKE_HOME to another folder."
    )


def _upgrade(store: UndoStore, version: int) -> None:
    if version < 2:
        _to_version_2(store)
    store.db.execute(f"CREATE {ROOTS}")
    store.db.execute("DELETE FROM folders")  # the cached states lack extended attributes
    store.db.execute(f"PRAGMA user_version = {VERSION}")


def _to_version_2(store: UndoStore) -> None:
    """Set up an empty store, or one of version 1, which kept a step's changes in its record."""
    db = store.db
    db.execute("DROP TABLE IF EXISTS folders")
    for part in SCHEMA:
        db.execute(f"CREATE {part}")
    for (step,) in db.execute("SELECT id FROM steps").fetchall():
        data = json.loads(db.execute("SELECT data FROM steps WHERE id = ?", (step,)).fetchone()[0])
        for key, (old, new, at) in data.pop("changes").items():
            store.put_change(step, key, PathChange(file_state(old), file_state(new)), at, False)
        db.execute("UPDATE steps SET data = ? WHERE id = ?", (json.dumps(data), step))


def _change(states: str) -> PathChange:
    old, new = json.loads(states)
    return PathChange(file_state(old), file_state(new))


def _connect(path: Path, timeout: float) -> sqlite3.Connection:
    path.touch(0o600)
    return sqlite3.connect(path, timeout=timeout, isolation_level=None, check_same_thread=False)


def _begin(db: sqlite3.Connection, pragma: str) -> bool:
    """Take a database's lock, unless someone has it. Then it is too late for `pragma`."""
    try:
        db.execute(f"PRAGMA {pragma}")
        db.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
    return db.in_transaction
