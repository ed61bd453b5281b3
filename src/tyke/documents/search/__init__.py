"""Finds the passages of some files that best match a query, with SQLite's FTS5."""

import os
import re
import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from tyke.core.errors import ToolError
from tyke.documents.search.index import Index, location, stamp
from tyke.documents.search.passages import SENTENCE, Passage, narrow
from tyke.documents.search.terms import match_expression, rank

if TYPE_CHECKING:
    from tyke.documents.search.meaning import Embed

SMALL = 200_000  # bytes that are indexed anew in milliseconds, and so need no stored index
MOST_COMPARED = 5_000  # passages looked through for one that is no copy


@dataclass
class Corpus:
    """The files to search. The caller chooses them, as it knows which may be read."""

    top: Path  # a folder, or the one file
    prefix: str  # what a file's name is shown after
    private: bool  # its text must not be kept on disk
    stamps: dict[bytes, int] = field(default_factory=dict)
    size: int = 0
    skipped: dict[str, str] = field(default_factory=dict)  # the other paths, with the reasons
    refused: set[str] = field(default_factory=set)  # files or members whose passages are withheld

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

                found = closest(index, query, embed, deadline, corpus.refused)
            else:
                found = [(each, query) for each in _matching(index, query, limit, corpus.refused)]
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


def _matching(index: Index, query: str, limit: int, refused: set[str]) -> list[Passage]:
    """Text that many files repeat must not crowd out the one file that says something else."""
    expression, count = match_expression(query), limit * 4
    while expression:
        found = index.search(expression, count)
        fresh, repeats = _varied([each for each in found if each.path not in refused], query, limit)
        if len(fresh) >= limit or len(found) < count or count >= MOST_COMPARED:
            return sorted(fresh + repeats, key=lambda passage: not passage.text)
        count = min(count * 16, MOST_COMPARED)
    return []


def _varied(found: list[Passage], query: str, limit: int) -> tuple[list[Passage], list[Passage]]:
    """Those to show first, and those that match by a sentence which is shown enough already.

    Copies of a whole passage are dropped. Sentences that differ only in their figures are alike.
    """
    distinct: dict[tuple[str, str], Passage] = {}
    for passage in found:
        distinct.setdefault((passage.heading, passage.text), passage)
    sentences = {each: [*map(str.strip, SENTENCE.findall(each.text))] for each in distinct.values()}
    every = [*dict.fromkeys(chain.from_iterable(sentences.values()))]
    places = {every[index]: place for place, index in enumerate(rank(every, query, len(every)))}
    shown: Counter[str] = Counter()
    fresh: list[Passage] = []
    repeats: list[Passage] = []
    for passage, own in sentences.items():
        best = min(filter(places.__contains__, own), key=places.__getitem__, default=passage.text)
        shown[form := re.sub(r"\d+", "0", best)] += 1
        (fresh if shown[form] <= max(limit // 2, 1) else repeats).append(passage)
    return fresh, repeats
