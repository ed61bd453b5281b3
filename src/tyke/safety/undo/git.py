"""The rules by which a repository's files go back together, and never over someone's later work.

Git is never run, so neither are a repository's hooks, filters and file monitors.
"""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from tyke.safety.undo import reftable
from tyke.safety.undo.records import PathChanges, Snapshot
from tyke.safety.undo.snapshot import Scan, absolute, child, differences
from tyke.safety.undo.store import UndoStore

# These match paths inside a git folder, written with slashes.
OBJECTS = r"(modules/.+/)?(lfs/)?objects(/.*)?"
# Each stands for a git that is running. One that came back would block the next.
TRANSIENT = r".*\.lock|(.*/)?(gc\.pid|tmp_obj_\w+|fsmonitor--daemon.*)"
# Git rewrites these freely, as when an editor fetches. A later change to one loses no work.
SCRATCH = r"(.*/)?(FETCH_HEAD|ORIG_HEAD|COMMIT_EDITMSG)"
LONGEST_TEXT = 10_000_000  # bytes that are read of a list of refs
PER_WORK_TREE = ("HEAD", "index", "logs/HEAD", "ORIG_HEAD", "COMMIT_EDITMSG")
# A repository of the reftable format keeps its refs and reflogs in the tables that this lists.
STACK = "reftable/tables.list"


def folders_of(root: Path) -> list[Path]:
    """The git folder of the repository that `root` is in, then that of its linked work tree."""
    for folder in (root, *root.parents):
        found = folder / ".git"
        if os.path.isfile(found):
            found = folder / _text(found).removeprefix("gitdir:").strip()
        if os.path.isfile(found / "HEAD"):
            found = Path(os.path.realpath(found))
            return [found.parents[1], found] if found.parent.name == "worktrees" else [found]
    return []


def owner(key: str, repositories: Collection[str]) -> str | None:
    """The git folder that a path is, or is in."""
    while repositories and key not in repositories:
        if (above := os.path.dirname(key)) in ("", key):
            return "." if "." in repositories and not above else None
        key = above
    return key if repositories else None


def collapse(keys: Iterable[str], repositories: Collection[str]) -> list[str]:
    """The paths outside git's folders, then one entry for each of those."""
    owners = {key: owner(key, repositories) for key in keys}
    plain = [key for key, found in owners.items() if not found]
    return plain + sorted({found for found in owners.values() if found})


class Repository:
    """One git folder. `key` is its path as the store writes it."""

    def __init__(self, key: str) -> None:
        self.key = key

    def inner(self, key: str) -> str:
        return key.removeprefix(self.key + os.sep).replace(os.sep, "/")

    def path(self, inner: str) -> str:
        return child(self.key, inner.replace("/", os.sep))

    def holds(self, key: str) -> bool:
        return key == self.key or key.startswith(self.key + os.sep) or self.key == "."

    def is_a(self, kind: str, key: str) -> bool:
        return bool(re.fullmatch(kind, self.inner(key), re.DOTALL))

    def part(self, changes: PathChanges) -> PathChanges:
        """Those of some changes that are to this repository."""
        return {k: c for k, c in changes.items() if self.holds(k) and not self.is_a(TRANSIENT, k)}

    def scan(self, store: UndoStore, root: Path) -> Snapshot:
        # A workspace may itself be a bare repository.
        return Scan(store, root).take([self.key], [".env"], [])

    def listings(self, snapshot: Snapshot) -> dict[str, str]:
        return {key: listing for key, listing in snapshot.folders.items() if self.holds(key)}

    def since(self, store: UndoStore, listings: dict[str, str], now: Snapshot) -> PathChanges:
        """What has changed since it had these listings."""
        current = Snapshot(folders=self.listings(now))
        return self.part(differences(store, Snapshot(folders=listings), current))

    def new_objects(self, changes: PathChanges) -> list[str]:
        """Someone's later commit or staged file may depend on any of these."""
        return [key for key, (old, _) in changes.items() if not old and self.is_a(OBJECTS, key)]

    def built_on(self, changes: PathChanges, later: Collection[str]) -> bool:
        """Whether reversing `changes` could take away, or spoil, what was done `later`."""
        touched = {self.inner(key) for key in later if not self.is_a(SCRATCH, key)}
        for key, (old, _) in changes.items():
            inner = self.inner(key)
            folder, name = inner[: inner.rfind("/") + 1], inner.rpartition("/")[2]
            if self.is_a(OBJECTS, key):
                continue
            if inner in touched:
                return True
            if name == "index" and touched & {folder + ref for ref in ("HEAD", "logs/HEAD", STACK)}:
                return True
            # Without its HEAD, a repository or a work tree is gone with all that it holds.
            made = not old and re.fullmatch(r"((worktrees|modules)/.+/)?HEAD", inner)
            if made and any(each.startswith(folder) for each in touched):
                return True
        return False

    def done_elsewhere(
        self, store: UndoStore, roots: list[Path], changes: PathChanges, listings: dict[str, str]
    ) -> set[str]:
        """Those of a call's changes that were made meanwhile in a work tree outside `roots`."""
        # A reflog that shrank is no sign of work there: `git gc` trims those of all work trees.
        edited = {
            self.inner(key)
            for key, (old, new) in changes.items()
            if old and new and (new.size > old.size or not self.inner(key).endswith("logs/HEAD"))
        }
        folder = Path(absolute(roots[0], self.key))
        ours = [found for root in roots for found in folders_of(root)[-1:]]
        trees = {"": folder} | {
            f"worktrees/{each.parent.name}/": each.parent / _text(each)
            for each in folder.glob("worktrees/*/gitdir")
        }
        theirs = set()
        for prefix, tree in trees.items():
            if (
                any(map(Path(os.path.normpath(tree)).is_relative_to, roots))
                or folder / prefix in ours
            ):
                continue
            if edited & {STACK, prefix + STACK}:
                old, new = (self._head(store, changes, listings, side, prefix) for side in (0, 1))
                if old != new:  # their refs and the call's are in the same tables
                    return set(changes)
            if edited & (own := {prefix + name for name in PER_WORK_TREE}):
                branch = _text(folder / prefix / "HEAD").removeprefix("ref: ")
                theirs |= {self.path(name) for name in (*own, branch, f"logs/{branch}")}
        return theirs & changes.keys()

    def moves(
        self, store: UndoStore, root: Path, changes: PathChanges, listings: dict[str, str]
    ) -> list[str]:
        """What some changes did to the branches and the index: "main 1a2b3c4 -> 5d6e7f8"."""
        inner = {self.inner(key): change for key, change in changes.items()}
        folder, sides = Path(absolute(root, self.key)), []
        for side in (0, 1):
            texts = {
                name: store.contents.get(state.digest).decode(errors="replace")
                for name, change in inner.items()
                if re.fullmatch("HEAD|packed-refs|refs/.*", name)
                and (state := change[side])
                and state.digest
            }
            packed = texts.pop("packed-refs", "")
            if "packed-refs" not in inner:
                packed = _text(folder / "packed-refs")
            refs = {name: sha for sha, name in re.findall(r"(?m)^(\w+) (refs/.+)$", packed)}
            sides.append(refs | texts)
        if STACK in inner:
            sides = [self._stack(store, changes, listings, side) for side in (0, 1)]
        old, new = sides
        moved = [
            f"{name.removeprefix('refs/heads/')} {_ref(old.get(name))} -> {_ref(new.get(name))}"
            for name in sorted(old.keys() | new.keys())
            if _ref(old.get(name)) != _ref(new.get(name))
            and (name in inner or not os.path.exists(folder / name))  # a loose ref wins
        ]
        return [*moved, "the index"] if "index" in inner else moved

    def _head(
        self, store: UndoStore, changes: PathChanges, listings: dict[str, str], side: int, tree: str
    ) -> tuple[str, str | None]:
        """A work tree's HEAD and the commit of its branch, on one side of some changes."""
        head = self._stack(store, changes, listings, side, tree).get("HEAD", "")
        return head, self._stack(store, changes, listings, side).get(head.removeprefix("ref: "))

    def _stack(
        self,
        store: UndoStore,
        changes: PathChanges,
        listings: dict[str, str],
        side: int,
        tree: str = "",
    ) -> dict[str, str]:
        """The refs in the reftables on one side of some changes. `listings` has the unchanged."""
        unchanged = store.listing(listings.get(self.path(f"{tree}reftable")))

        def read(name: str) -> bytes:
            change = changes.get(self.path(f"{tree}reftable/{name}"))
            state = change[side] if change else unchanged.get(name)
            return store.contents.get(state.digest) if state and state.digest else b""

        return reftable.refs(map(read, os.fsdecode(read("tables.list")).split()))


def _ref(text: str | None) -> str:
    text = (text or "none").strip()
    return text.removeprefix("ref: ").removeprefix("refs/heads/") if " " in text else text[:7]


def _text(path: Path) -> str:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return ""
    with open(path, "rb") as file:
        return os.fsdecode(file.read(LONGEST_TEXT)).replace("\0", "").strip()
