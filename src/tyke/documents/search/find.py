"""Finds the passages of a folder or file that best match some words."""

import os
import sqlite3
import stat
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tyke.core.errors import ToolError
from tyke.core.text import listed
from tyke.documents.search.index import Index, Stamps, location, stamp
from tyke.documents.search.passages import Passage, narrow
from tyke.documents.search.terms import match_expression
from tyke.safety.workspace import Workspace
from tyke.tools.walk import walk

if TYPE_CHECKING:
    from tyke.documents.search.meaning import Embed

MOST_FILES = 200_000
SMALL = 200_000  # bytes that are indexed anew in milliseconds, and so need no stored index
HIDDEN = "is hidden. Give it as path to search it."
LINK = "is a link. Give it as path to search it."


@dataclass(frozen=True)
class Found:
    passages: tuple[Passage, ...]  # the best first
    notes: tuple[str, ...]  # what was not searched, and why
    files: int  # how many there are to search


class _Survey(NamedTuple):
    stamps: Stamps  # of the files to search
    size: int  # their total
    skipped: dict[str, str]  # the other paths, each with the reason


def best_passages(
    workspace: Workspace,
    top: Path,
    query: str,
    *,
    limit: int = 5,
    chars: int = 600,
    seconds: float = 20.0,
    check: Callable[[], None] = lambda: None,
    embed: "Embed | None" = None,
) -> Found:
    """Up to `limit` passages of about `chars` characters, from the resolved path `top`.

    Indexing stops after `seconds`, and goes on at the next call. `check` raises to cancel.
    With `embed`, passages are ranked by their meaning and not by their words.
    """
    deadline = time.monotonic() + seconds
    if not top.exists():
        raise ToolError(f"{workspace.show(top)} does not exist. Leave out path to search all.")
    if not (expression := match_expression(query)):
        raise ToolError("The query has no words. Use grep to find signs.")
    folder = top if top.is_dir() else top.parent
    prefix = "" if folder == workspace.root else workspace.show(folder).rstrip("/") + "/"
    if top.is_dir():
        stamps, size, skipped = _survey(workspace, top, prefix)
    else:
        stamps, size, skipped = {os.fsencode(top.name): stamp(top.stat())}, top.stat().st_size, {}

    def search(path: Path | None) -> Found:
        with closing(Index(path, folder, seconds)) as index:
            left = index.update(stamps, deadline, check)
            if embed:
                from tyke.documents.search.meaning import closest

                found = closest(index, query, embed, deadline)
            else:
                matches = _distinct(index.search(expression, limit * 4))
                # A heading with no text under it is of use only if nothing else matches.
                found = [(each, query) for each in sorted(matches, key=lambda p: not p.text)]
            notes = _grouped((prefix + name, why) for name, why in index.problems())
        if left:
            notes.append(f"{left:,} files are not indexed yet. Search again to go on.")
        if len(stamps) == MOST_FILES:
            notes.append(f"Only the first {MOST_FILES:,} files were searched. Narrow it with path.")
        if skipped and not found:  # nearly every folder has some, so they would clutter a result
            notes += _grouped(skipped.items())
        passages = tuple(
            narrow(replace(each, path=prefix + each.path), words, chars)
            for each, words in found[:limit]
        )
        return Found(passages, tuple(notes), len(stamps))

    hidden = "/." in "/" + workspace.show(top) and top != workspace.root
    if hidden or (size < SMALL and not embed):
        return search(None)
    try:
        path = location(top)
    except OSError:  # there is no cache folder to write in
        return search(None)
    try:
        return search(path)
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY":
            raise ToolError("Another search is indexing these files. Try again.") from None
        path.unlink(missing_ok=True)  # it is damaged, and holds nothing that the files do not
        return search(None)


def _survey(workspace: Workspace, top: Path, prefix: str) -> _Survey:
    stamps: dict[bytes, int] = {}
    size, folder = 0, os.fsencode(os.path.join(top, ""))
    skipped: dict[str, str] = {}
    for shown in walk(workspace, top, on_skip=skipped.__setitem__):
        name = shown[len(prefix) :]
        if (start := f"{os.sep}{name}".find(f"{os.sep}.")) >= 0:
            skipped[prefix + name[:start] + name[start:].split(os.sep)[0]] = HIDDEN
            continue
        if len(stamps) == MOST_FILES:
            break
        encoded = os.fsencode(name)
        try:
            status = os.lstat(folder + encoded)
        except OSError:  # it has just been deleted
            continue
        if stat.S_ISLNK(status.st_mode):  # it may lead outside the workspace
            skipped[shown] = LINK
        else:
            stamps[encoded] = stamp(status)
            size += status.st_size
    return _Survey(stamps, size, skipped)


def _distinct(passages: list[Passage]) -> list[Passage]:
    """Text that many files repeat is shown once."""
    first: dict[tuple[str, str], Passage] = {}
    for passage in passages:
        first.setdefault((passage.heading, passage.text), passage)
    return list(first.values())


def _grouped(problems: Iterable[tuple[str, str]]) -> list[str]:
    names = defaultdict(list)
    for name, why in problems:
        names[why].append(name)
    notes = [
        f"Not searched: {listed(each, 3)}{': each' * (len(each) > 1)} {why}"
        for why, each in names.items()
    ]
    rest = sum(map(len, list(names.values())[5:]))
    return notes[:5] + [f"{rest:,} more files could not be searched."] * bool(rest)
