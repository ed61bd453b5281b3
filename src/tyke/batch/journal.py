"""Keeps each result as it comes, in SQLite, and makes the output file from them."""

import hashlib
import json
import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from tyke.batch.inputs import Item
from tyke.batch.output import ItemRow
from tyke.core import paths
from tyke.core.atomic import atomic_writer
from tyke.core.errors import UsageError
from tyke.core.messages import Json

VERSION = 1
APPLICATION = 0x74796B62  # "tykb"
PAGE = 200
KEPT_SECONDS = 30 * 24 * 3600
TABLES = f"""
BEGIN;
CREATE TABLE kept.facts (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE kept.results (key TEXT PRIMARY KEY, done INTEGER, result TEXT);
PRAGMA kept.application_id = {APPLICATION};
PRAGMA kept.user_version = {VERSION};
COMMIT;
"""
# Equal items are each run, so a key is an item's digest and which of its kind it is.
ITEMS = """
CREATE TABLE items (id INTEGER PRIMARY KEY, key TEXT, item TEXT);
INSERT INTO items
SELECT rowid, digest || '-' || row_number() OVER (PARTITION BY digest ORDER BY rowid), item
FROM spool ORDER BY rowid;
DROP TABLE spool;
"""


class Journal:
    """The input lies in a temporary database, and the results in one that is `kept`."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("", timeout=0, isolation_level=None)

    def load(self, items: Iterable[Item], digest: Callable[[Item], str]) -> tuple[int, str]:
        """Take in the whole input. Returns its length and its digest."""
        whole = hashlib.sha256()

        def entry(item: Item) -> tuple[str, str]:
            whole.update((own := digest(item)).encode())
            return own, json.dumps([item.input, item.is_file], default=str)

        self._db.executescript("CREATE TABLE spool (digest, item); BEGIN")
        self._db.executemany("INSERT INTO spool VALUES (?, ?)", map(entry, items))
        self._db.executescript(ITEMS)
        return self._one("SELECT count(*) FROM items"), whole.hexdigest()

    def open(self, path: Path) -> None:
        """Until it is closed, no other process can."""
        try:
            self._db.execute("ATTACH ? AS kept", [os.fsencode(path)])
            self._db.execute("PRAGMA kept.locking_mode = EXCLUSIVE")
            if not self._one("SELECT count(*) FROM kept.sqlite_master"):
                self._db.executescript(TABLES)
            if self._one("PRAGMA kept.application_id") != APPLICATION:
                raise UsageError(f"{path} is not a batch's state. Move it, or name another output.")
            if self._one("PRAGMA kept.user_version") > VERSION:
                raise UsageError(f"{path} was written by a newer tyke. Upgrade to open it.")
            # A commit then outlives the process at once, and a power cut after a checkpoint.
            self._db.executescript("PRAGMA kept.journal_mode = WAL; PRAGMA kept.synchronous = 1")
            self._db.executescript("BEGIN IMMEDIATE; COMMIT")
        except sqlite3.Error as error:
            if error.sqlite_errorname == "SQLITE_BUSY":
                raise UsageError("Another tyke is running this batch. Let it finish.") from None
            raise UsageError(f"Cannot keep the batch's state in {path}: {error}.") from None

    def close(self) -> None:
        self._db.close()

    def recall(self, name: str, default: Any = None) -> Any:
        value = self._one("SELECT max(value) FROM facts WHERE name = ?", name)
        return default if value is None else json.loads(value)

    def remember(self, name: str, value: Any) -> None:
        self._db.execute("REPLACE INTO facts VALUES (?, ?)", [name, json.dumps(value)])

    def record(self, key: str, result: Json) -> None:
        done = result["status"] == "done"
        self._db.execute("REPLACE INTO results VALUES (?, ?, ?)", [key, done, json.dumps(result)])

    def forget(self) -> None:
        self._db.executescript("DELETE FROM results; DELETE FROM facts WHERE name != 'written'")

    def finished(self, last: int | None = None) -> int:
        """How many of the items up to `last` are done; without it, how many results are."""
        if last is None:
            return int(self._one("SELECT count(*) FROM results WHERE done"))
        query = "SELECT count(*) FROM items JOIN results USING (key) WHERE done AND id <= ?"
        return int(self._one(query, last))

    def missing(self, last: int) -> Iterator[tuple[int, str, Item]]:
        query = (
            "SELECT id, key, item FROM items LEFT JOIN results USING (key) "
            f"WHERE done IS NOT 1 AND id > ? AND id <= ? ORDER BY id LIMIT {PAGE}"
        )
        id = 0
        # In pages: while a query is open, the write-ahead log can only grow.
        while page := self._db.execute(query, [id, last]).fetchall():
            for id, key, item in page:
                yield id, key, Item(*json.loads(item))

    def rows(self, after: int, last: int) -> Iterator[ItemRow]:
        query = (
            "SELECT id, item, result FROM items CROSS JOIN results USING (key) "
            "WHERE id > ? AND id <= ? ORDER BY id"
        )
        for id, item, result in self._db.execute(query, [after, last]):
            yield ItemRow(id, json.loads(item)[0], **json.loads(result))

    def publish(self, path: Path, write: Callable[[BinaryIO], None]) -> None:
        """Replace the output in one step, having first noted what it will hold."""
        draft = path.with_name(f".{path.name}.tmp")
        with atomic_writer(path, draft=draft) as file:
            write(file)
            file.flush()
            self.remember("written", [claim(path, self.recall("written", [])), _digest(draft)])

    def _one(self, query: str, *values: object) -> Any:
        return self._db.execute(query, values).fetchone()[0]


def unnamed(names: Iterator[str]) -> Path:
    """Where a batch with no output file keeps its state. Those long abandoned are removed.

    It has the first of `names`. A state under one of the others is moved there.
    """
    folder = paths.private(paths.data_dir() / "batches")
    for path in folder.glob("*.state"):
        with suppress(OSError):
            files = list(folder.glob(f"{path.name}*"))  # with its write-ahead log
            if all(file.stat().st_mtime < time.time() - KEPT_SECONDS for file in files):
                for file in files:
                    file.unlink()
    state, stored = folder / f"{next(names)}.state", {path.stem for path in folder.glob("*.state")}
    if stored and not state.exists() and (old := next((n for n in names if n in stored), None)):
        for file in sorted(folder.glob(f"{old}.state*"), reverse=True):  # its log goes first
            file.replace(state.with_suffix(file.suffix))
    return state


def claim(path: Path, written: list[str]) -> str:
    """The digest of the file at `path`, which must be absent, empty or one that was `written`."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return ""
    if written and path.is_file() and (digest := _digest(path)) in written:
        return digest
    what = "has been changed since this batch wrote it" if written else "is not this batch's"
    raise UsageError(f"{path} {what}, so it is left alone. Move it, or name another output.")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
