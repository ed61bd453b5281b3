"""Finds the passages of some files that best match a query, with SQLite's FTS5."""

import os
import sqlite3
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tyke.core.errors import ToolError
from tyke.documents.search.index import Index, location, stamp
from tyke.documents.search.passages import Passage, narrow
from tyke.documents.search.terms import match_expression

if TYPE_CHECKING:
    from tyke.documents.search.meaning import Embed

SMALL = 200_000  # bytes that are indexed anew in milliseconds, and so need no stored index


@dataclass
class Corpus:
    """The files to search. The caller chooses them, as it knows which may be read."""

    top: Path  # a folder, or the one file
    prefix: str  # what a file's name is shown after
    private: bool  # its text must not be kept on disk
    stamps: dict[bytes, int] = field(default_factory=dict)
    size: int = 0
    skipped: dict[str, str] = field(default_factory=dict)  # the other paths, with the reasons

    def add(self, name: str, status: os.stat_result) -> None:
        self.stamps[os.fsencode(name)] = stamp(status)
        self.size += status.st_size


@dataclass(frozen=True)
class Found:
    passages: tuple[Passage, ...]  # the best first
    files: int  # how many there are to search
    pending: int  # how many of them are not indexed yet
    unsearched: Mapping[str, str]  # those that could not be read in full, with the reasons
    skipped: Mapping[str, str]  # the corpus's


def best_passages(
    corpus: Corpus,
    query: str,
    *,
    limit: int = 5,
    chars: int = 600,
    seconds: float = 20.0,
    check: Callable[[], None] = lambda: None,
    embed: "Embed | None" = None,
    redact: Callable[[str], str] = str,
) -> Found:
    """Up to `limit` passages of about `chars` characters.

    Indexing stops after `seconds`, and goes on at the next call. `check` raises to cancel.
    With `embed`, passages are ranked by their meaning and not by their words. `redact` sees text
    before it is cut, and again when it is found, as the index may be older than a secret.
    """
    deadline = time.monotonic() + seconds
    folder = corpus.top if corpus.top.is_dir() else corpus.top.parent

    def search(path: Path | None) -> Found:
        with closing(Index(path, folder, seconds, redact)) as index:
            pending = index.update(corpus.stamps, deadline, check)
            if embed:
                from tyke.documents.search.meaning import closest

                found = closest(index, query, embed, deadline)
            else:
                found = [(each, query) for each in _matching(index, query, limit * 4)]
            unsearched = {corpus.prefix + name: why for name, why in index.problems()}
        passages = tuple(
            narrow(
                replace(each, path=corpus.prefix + each.path, text=redact(each.text)), words, chars
            )
            for each, words in found[:limit]
        )
        return Found(passages, len(corpus.stamps), pending, unsearched, corpus.skipped)

    if corpus.private or (corpus.size < SMALL and not embed):
        return search(None)
    try:
        path = location(corpus.top)
    except OSError:  # there is no cache folder to write in
        return search(None)
    try:
        return search(path)
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY":
            raise ToolError("Another search is indexing these files. Try again.") from None
        path.unlink(missing_ok=True)  # it is damaged, and holds nothing that the files do not
        return search(None)


def _matching(index: Index, query: str, limit: int) -> list[Passage]:
    """Text that many files repeat is given once, and a heading with no text comes last."""
    first: dict[tuple[str, str], Passage] = {}
    if expression := match_expression(query):
        for passage in index.search(expression, limit):
            first.setdefault((passage.heading, passage.text), passage)
    return sorted(first.values(), key=lambda passage: not passage.text)
