"""Finds the changes that are renames: a path went, and what it held turned up at a new one."""

from collections import Counter
from itertools import product

from tyke.safety.undo.contents import SMALL_FILE
from tyke.safety.undo.records import FileState, PathChanges, same_content
from tyke.safety.undo.snapshot import parents
from tyke.safety.undo.store import UndoStore

MOST_COMPARED = 400  # pairs of files whose lines are compared, to find those also edited
ALIKE = 0.5  # of the longer file's bytes, which is git's bar too


def find(store: UndoStore, changes: PathChanges) -> dict[str, str]:
    """The new name of each renamed path, by its old name."""
    gone = {key: old for key, (old, new) in sorted(changes.items()) if old and not new}
    made = {key: new for key, (old, new) in sorted(changes.items()) if new and not old}
    found = {}
    # A move keeps the stamp. Failing that, any file with the same bytes will do.
    for mark in (_stamp, _content):
        sources: dict[str, list[str]] = {}
        for key, state in reversed(gone.items()):
            sources.setdefault(mark(state), []).append(key)
        sources.pop("", None)
        for key, state in list(made.items()):
            if (keys := sources.get(mark(state))) and same_content(gone[keys[-1]], state):
                source = keys.pop()
                found[source] = key
                del gone[source], made[key]
    found |= _edited(store, gone, made)
    # Inodes are used again at once, so a folder is known by what went with it.
    carriers = {
        pair for a, b in found.items() for pair in zip(parents(a), parents(b), strict=False)
    }
    return {
        old: new
        for old, new in sorted(found.items())
        if (old, new) in carriers or not ((was := changes[old].old) and was.is_folder)
    }


def _stamp(state: FileState) -> str:
    return state.stamp


def _content(state: FileState) -> str:
    return state.digest if state.size else ""


def _edited(
    store: UndoStore, gone: dict[str, FileState], made: dict[str, FileState]
) -> dict[str, str]:
    olds, news = (
        {key: s for key, s in side.items() if s.is_file and s.digest and 0 < s.size <= SMALL_FILE}
        for side in (gone, made)
    )
    if not 0 < len(olds) * len(news) <= MOST_COMPARED:
        return {}
    lines = {
        key: Counter(store.contents.get(state.digest).splitlines(keepends=True))
        for key, state in (olds | news).items()
    }
    scores = []
    for old, new in product(olds, news):
        shared = sum(len(line) * count for line, count in (lines[old] & lines[new]).items())
        scores.append((shared / max(olds[old].size, news[new].size), old, new))
    found: dict[str, str] = {}
    for score, old, new in sorted(scores, reverse=True):
        if score >= ALIKE and old not in found and new not in found.values():
            found[old] = new
    return found
