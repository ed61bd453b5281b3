"""Keeps the passages of one folder or file in an FTS5 index, in step with the files."""

import hashlib
import os
import sqlite3
import time
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from tyke.core import parts, paths
from tyke.core.text import listed
from tyke.core.watching import watcher
from tyke.documents.read import PICTURES, read
from tyke.documents.read.containers import is_packed
from tyke.documents.read.document import Document, DocumentError, no_text
from tyke.documents.search.passages import Passage, split
from tyke.documents.search.terms import TOKENIZER, terms

VERSION = 3  # in an index's name: a change to its tables, or to how files read, starts a new one
KEPT_SECONDS = 30 * 24 * 3600
MOST_KEPT = 50
COMMIT_SECONDS = 1.0
LARGEST_TEXT = 10_000_000  # characters of one file
TOO_LONG = f"has over {LARGEST_TEXT // 10**6} million characters."
TABLES = f"""
PRAGMA secure_delete = ON;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS files (name BLOB PRIMARY KEY, stamp INTEGER, problem TEXT) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS passages (id INTEGER PRIMARY KEY, name, path, line, page, heading, text);
CREATE TABLE IF NOT EXISTS vectors (id INTEGER PRIMARY KEY, vector BLOB);
CREATE INDEX IF NOT EXISTS by_name ON passages (name);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(name, heading, text, content='', {TOKENIZER});
"""
BEST = """
SELECT path, line, page, heading, text, -score FROM passages JOIN (
    SELECT rowid AS id, bm25(words, 0.5, 2, 1) AS score FROM words(?) ORDER BY score LIMIT ?
) USING (id) ORDER BY score, name, id
"""

Stamps = Mapping[bytes, int]  # by a file's name under the index's folder


def location(top: Path) -> Path:
    """Where the index of `top` is kept. Indexes that have long gone unused are removed."""
    folder = paths.private(paths.cache_dir() / "search")
    # Removing a passage repeats its terms, which depend on Python's Unicode tables.
    readers = parts.has("pypdfium2"), parts.has("rapidocr")
    key = f"{VERSION} {unicodedata.unidata_version} {readers} ".encode() + os.fsencode(top)
    path = folder / f"{hashlib.sha256(key).hexdigest()[:24]}.sqlite"
    path.touch(0o600)
    with suppress(OSError):  # another process may be at it too
        used = sorted(
            ((each.stat().st_mtime, each) for each in folder.glob("*.sqlite")), reverse=True
        )
        for place, (when, other) in enumerate(used):
            if place >= MOST_KEPT or when < time.time() - KEPT_SECONDS:
                other.unlink()
    return path


def stamp(status: os.stat_result) -> int:
    """Changes whenever the file does, even if its time of modification is put back."""
    return hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns))


class Index:
    def __init__(
        self, path: Path | None, folder: Path, wait: float, redact: Callable[[str], str] = str
    ) -> None:
        """With no `path`, it is temporary. It waits `wait` seconds for another process."""
        self._folder, self._redact = os.fsencode(folder), redact
        self._db = sqlite3.connect(path or "", timeout=wait, isolation_level=None)
        try:
            self._db.executescript(TABLES)
        except sqlite3.Error:
            self._db.close()
            raise

    def close(self) -> None:
        self._db.close()

    def update(self, stamps: Stamps, deadline: float, check: Callable[[], None]) -> int:
        """Indexes what has changed, until `deadline`. Returns how many files are left."""
        db = self._db
        known = dict(db.execute("SELECT name, stamp FROM files"))
        if known == stamps:
            return 0
        db.execute("BEGIN IMMEDIATE")
        for name in [name for name, old in known.items() if stamps.get(name) != old]:
            self._remove(name)
        pending = [name for name, new in reversed(list(stamps.items())) if known.get(name) != new]
        # Pictures take seconds each, so they are read last.
        pending.sort(key=lambda name: not os.fsdecode(name).lower().endswith(PICTURES))
        committed = time.monotonic()
        while pending:
            check()
            name = pending.pop()
            # Another process may have added it since `known` was read.
            if db.execute("SELECT 1 FROM files WHERE name = ?", [name]).fetchone():
                self._remove(name)
            db.execute("INSERT INTO files VALUES (?, ?, ?)", [name, stamps[name], self._add(name)])
            if (now := time.monotonic()) > deadline:
                break
            if now > committed + COMMIT_SECONDS:  # an interrupted search keeps its work
                db.execute("COMMIT")
                db.execute("BEGIN IMMEDIATE")
                committed = now
        db.execute("COMMIT")
        return len(pending)

    def search(self, expression: str, limit: int) -> list[Passage]:
        rows = self._db.execute(BEST, [expression, limit])
        return [Passage(os.fsdecode(name), *rest) for name, *rest in rows]

    def with_vectors(self, limit: int) -> dict[int, tuple[Passage, bytes | None]]:
        """Passages with text, by id, each with its sentences' embeddings if those were kept."""
        rows = self._db.execute(
            "SELECT id, vector, path, line, page, heading, text FROM passages "
            "LEFT JOIN vectors USING (id) WHERE text != '' LIMIT ?",
            [limit],
        )
        return {id: (Passage(os.fsdecode(name), *rest), v) for id, v, name, *rest in rows}

    def keep_vectors(self, id: int, text: str, vectors: bytes) -> None:
        """Only if the passage still has this text: another process may have replaced it."""
        self._db.execute(
            "REPLACE INTO vectors SELECT id, ? FROM passages WHERE id = ? AND text = ?",
            [vectors, id, text],
        )

    def problems(self) -> list[tuple[str, str]]:
        """Each file that was not searched in full, and a sentence's end that says why."""
        rows = self._db.execute("SELECT name, problem FROM files WHERE problem IS NOT NULL")
        return [(os.fsdecode(name), problem) for name, problem in rows]

    def _add(self, name: bytes) -> str | None:
        """Returns what kept the file from being indexed in full, if anything."""
        path = Path(os.fsdecode(os.path.join(self._folder, name)))
        if not is_packed(path):
            return self._add_document(name, name, partial(read, path))
        from tyke.documents.read.containers.members import Packed

        try:
            packed = Packed.at(path, os.fsdecode(name))
        except DocumentError as error:
            return error.reason
        problems = []
        for file in packed.files():
            watcher().cancel.check()
            problem = self._add_document(name, os.fsencode(file.name), file.document)
            if file is packed and problem:
                return problem
            if problem:
                problems.append(f"{packed.inner(file)} {problem}")
        return f"was searched in part: {listed(problems, 3)}" if problems else None

    def _add_document(self, name: bytes, path: bytes, load: Callable[[], Document]) -> str | None:
        """`path` is the file's `name`, or that of one of its members."""
        try:
            document = load()
            if sum(map(len, document.pages)) > LARGEST_TEXT:
                return TOO_LONG
        except DocumentError as error:
            return error.reason
        blocks = (block._replace(text=self._redact(block.text)) for block in document.blocks())
        for passage in split(os.fsdecode(path), blocks):
            heading = passage.heading.encode(errors="replace").decode()
            text = passage.text.encode(errors="replace").decode()
            row = [name, path, passage.line, passage.page, heading, text]
            added = self._db.execute("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)
            self._db.execute(
                "INSERT INTO words (rowid, name, heading, text) VALUES (?, ?, ?, ?)",
                [added.lastrowid, *_terms(path, heading, text)],
            )
        if blank := document.blank_pages():
            return no_text(f" on page {listed([str(n) for n in blank], 5)}")
        return None

    def _remove(self, name: bytes) -> None:
        old = self._db.execute(
            "SELECT id, path, heading, text FROM passages WHERE name = ?", [name]
        )
        self._db.executemany(
            "INSERT INTO words (words, rowid, name, heading, text) VALUES ('delete', ?, ?, ?, ?)",
            [(id, *_terms(path, heading, text)) for id, path, heading, text in old],
        )
        self._db.execute(
            "DELETE FROM vectors WHERE id IN (SELECT id FROM passages WHERE name = ?)", [name]
        )
        self._db.execute("DELETE FROM passages WHERE name = ?", [name])
        self._db.execute("DELETE FROM files WHERE name = ?", [name])


def _terms(name: bytes, heading: str, text: str) -> Iterator[str]:
    return map(terms, (os.path.splitext(name)[0].decode(errors="replace"), heading, text))
