"""What the history of steps tells a front end: summaries, reports and diffs."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from stat import filemode

from tyke.core.text import listed
from tyke.safety import changes as wording
from tyke.safety.undo import contents, git, renames
from tyke.safety.undo.records import PathChange, PathChanges, same
from tyke.safety.undo.store import UndoStore

MOST_LINES = 20  # of each kind in a report


@dataclass(frozen=True)
class Summary:
    label: str
    started: float  # seconds since the epoch
    paths: tuple[str, ...]  # a repository counts as one
    undone: bool
    id: str = ""
    conversation: str = ""
    turn: int = 0
    unsure: bool = False  # made while a job ran, by it or by someone else


@dataclass(frozen=True)
class Report:
    """What an undo or a redo did. As a string, it is ready to show after `escape_controls`."""

    step: Summary
    restored: tuple[str, ...]
    left: dict[str, str]  # path: why it was left alone
    notes: tuple[str, ...]
    removed: frozenset[str] = frozenset()  # those of `restored` that are no longer there
    ignored: frozenset[str] = frozenset()  # those of `restored` that git ignores
    undo: bool = True  # False for a redo

    def __str__(self) -> str:
        done, failed = ("Undid", "Could not undo") if self.undo else ("Redid", "Could not redo")
        lines = [f"{failed if self.left and not self.restored else done}: {self.step.label}"]
        lines += _some(
            f"{'removed' if path in self.removed else 'restored'} {path}"
            for path in self.restored
            if path not in self.ignored
        )
        if self.ignored:
            lines.append(f"  {done.lower()} {wording.count_ignored(self.ignored)}")
        lines += _some(f"left alone {path} ({why})" for path, why in self.left.items())
        return "\n".join([*lines, *self.notes])


def _some(found: Iterable[str]) -> list[str]:
    lines = [f"  {line}" for line in found]
    more = len(lines) - MOST_LINES
    return lines[:MOST_LINES] + [f"  and {more:,} more"] * (more > 0)


def diff(
    store: UndoStore,
    root: Path,
    changes: PathChanges,
    repositories: Mapping[str, dict[str, str]],
    hidden: Collection[str],
) -> str:
    """The user's files, then a line for each repository, then a count of the `hidden`."""
    keys = git.collapse(sorted(changes), repositories)
    plain = [key for key in keys if key not in repositories]
    shown = {key: changes[key] for key in plain if key not in hidden}
    moved = renames.find(store, shown)
    sources, parts = {new: old for old, new in moved.items()}, []
    for key, change in shown.items():
        if source := sources.get(key):
            if not wording.went_along(source, moved):
                parts.append(f"renamed {source} -> {key}\n")
            if not same(*(edit := PathChange(shown[source].old, change.new))):
                parts.append(_diff(store, key, edit))
        elif key not in moved:
            parts.append(_diff(store, key, change))
    for repository in map(git.Repository, keys[len(plain) :]):
        moves = repository.moves(
            store, root, repository.part(changes), repositories[repository.key]
        )
        parts.append(f"{repository.key}: {listed(moves) or 'changed'}\n")
    if hidden:
        parts.append(f"Also changed: {wording.count_ignored(hidden)}\n")
    return "".join(parts)


def _diff(store: UndoStore, key: str, change: PathChange) -> str:
    from tyke.documents.write import ending
    from tyke.safety.diff import DOCUMENTS, unified

    if why := next((side.unsaved for side in change if side and side.unsaved), ""):
        return f"{key}: changed, but not saved ({why})\n"
    names = [side.digest if side else "" for side in change]
    sizes = [side.size if side and side.digest else 0 for side in change]
    if names[0] == names[1]:
        text = ""
    elif max(sizes) > DOCUMENTS.get(ending(key), contents.SMALL_FILE):
        text = f"{key}: {sizes[0]:,} bytes become {sizes[1]:,}"
    else:
        old, new = (store.contents.get(name) if name else None for name in names)
        text = unified(key, old, new).removesuffix("\n")
    was, now = (filemode(side.mode) if side else "nothing" for side in change)
    # A diff says nothing of modes, folders and links.
    if not text or (all(change) and was != now) or {"d", "l"} & {was[0], now[0]}:
        text = f"{key}: {was} -> {now}\n{text}".removesuffix("\n")
    return text + "\n"
