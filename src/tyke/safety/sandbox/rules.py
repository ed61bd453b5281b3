"""What a confined command may touch, in terms that every sandbox understands."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Protocol

from tyke.safety.workspace import Workspace

# With these, a writable .git could send git to hooks and settings elsewhere.
GIT_SETTINGS = ("hooks", "config", "config.worktree", "commondir", "gitdir")
MOST_MASKS = 200  # files of a denied folder that are hidden one by one


@dataclass(frozen=True)
class Rules:
    """All else may be read and not written. The paths need not exist."""

    cwd: Path
    writable: tuple[Path, ...] = ()
    readonly: tuple[Path, ...] = ()  # within the writable
    hidden: tuple[Path, ...] = ()
    net: bool = False
    join: tuple[str, ...] = ()  # PrivateNetwork.join, for a command that has no other network

    def inside(self, path: Path) -> bool:
        return any(path.is_relative_to(folder) for folder in self.writable)

    def pinned(self) -> list[Path]:
        """Folders that must not be renamed, as that would carry a protected path away."""
        kept = [path for path in (*self.readonly, *self.hidden) if self.inside(path)]
        above = {folder for path in kept for folder in path.parents if self.inside(folder)}
        return sorted(above - {*self.writable})


ConfinedCommand = tuple[list[str], Sequence[int]]  # the arguments, and descriptors to pass on


class PrivateNetwork(Protocol):
    """A loopback address that several commands share, and that leads nowhere else."""

    join: tuple[str, ...]  # the arguments that start a program in it

    def close(self) -> None: ...


@dataclass(frozen=True)
class Sandbox:
    name: str
    gaps: tuple[str, ...]  # what it does not stop, each a sentence
    wrap: Callable[[Sequence[str], Rules], AbstractContextManager[ConfinedCommand]]
    private_network: Callable[[], PrivateNetwork | None] = lambda: None
    ends_with_tyke: bool = True  # its commands die even if tyke is killed


def rules_for(
    workspace: Workspace, temp: Path, *, net: bool, git: bool, readonly: bool = False
) -> Rules:
    """With `git`, the repository may be written, but for its hooks and settings.

    With `readonly`, only `temp` may be.
    """
    root, home = workspace.root, workspace.home
    # Some people call their virtual environment .env.
    hidden = [path for path in workspace.secret_paths if not os.path.exists(f"{path}/pyvenv.cfg")]
    hidden += _denied(workspace)
    if readonly:
        return Rules(root, (temp,), (), tuple(hidden), net)
    stores = git_folders(root)
    kept = [*workspace.protected]
    kept += [home / name for name in ("AGENT.md", "CLAUDE.md") if home]
    for store in (*stores, root / ".git"):
        inner = [store, *store.glob("modules/*"), *store.glob("worktrees/*")] if git else [store]
        kept += [folder / name for folder in inner for name in GIT_SETTINGS]
    if (root / ".git").is_file():  # it names the repository
        kept.append(root / ".git")
    if not git:
        kept += stores
    if workspace.permissions:
        kept += [
            p for pattern in workspace.permissions.denied("write", root) for p in pattern.find()
        ]
    outer = [store for store in stores if git and not store.is_relative_to(root)]
    rules = Rules(root, (root, temp, *outer))
    within = tuple(path for path in dict.fromkeys(kept) if rules.inside(path))
    return Rules(root, rules.writable, within, tuple(hidden), net)


def _denied(workspace: Workspace) -> Iterator[Path]:
    """What deny rules hide. Files where it can be, as git takes an emptied folder for deleted."""
    patterns = workspace.permissions.denied("read", workspace.root) if workspace.permissions else []
    for path in (path for pattern in patterns for path in pattern.find()):
        inner = path.rglob("*") if path.is_relative_to(workspace.root) else ()
        files = [*islice(filter(Path.is_file, inner), MOST_MASKS + 1)]
        yield from files if 0 < len(files) <= MOST_MASKS else [Path(os.path.realpath(path))]


def owns_repository(root: Path) -> bool:
    """Whether `root` is the top of a clone, or a linked work tree that its clone points back to."""
    if (root / ".git").is_dir():
        return True
    with suppress(OSError, ValueError):  # only a linked work tree has two folders
        _, store = git_folders(root)
        back = store / os.fsdecode((store / "gitdir").read_bytes()).strip()
        return back.resolve() == root / ".git"
    return False


def git_folders(root: Path) -> list[Path]:
    """Where git keeps the repository that `root` is in: two places for a linked work tree."""
    for folder in (root, *root.parents):
        store = folder / ".git"
        if os.path.isfile(store):
            store = folder / os.fsdecode(store.read_bytes()).removeprefix("gitdir:").strip()
        if os.path.exists(store / "HEAD"):
            store = store.resolve()
            return [store.parents[1], store] if store.parent.name == "worktrees" else [store]
    return []
