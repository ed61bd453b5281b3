"""What a confined command may touch, in terms that every sandbox understands."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Literal, Protocol

from tyke.safety import private
from tyke.safety.sandbox import home
from tyke.safety.sandbox.git import tracked
from tyke.safety.workspace import Workspace, project_folders

# With these, a writable .git could send git to hooks and settings elsewhere.
GIT_SETTINGS = ("hooks", "config", "config.worktree", "commondir", "gitdir")
MOST_MASKS = 200  # files of a denied folder that are hidden one by one
MOST_ENTRIES = 500_000  # of the workspace, searched for dotenv files


@dataclass(frozen=True)
class Rules:
    """All else may be read and not written. The paths need not exist."""

    cwd: Path
    writable: tuple[Path, ...] = ()
    readonly: tuple[Path, ...] = ()  # within the writable
    hidden: tuple[Path, ...] = ()  # whatever the other lists say
    net: bool = False
    join: tuple[str, ...] = ()  # PrivateNetwork.join, for a command that has no other network
    closed: tuple[Path, ...] = ()  # folders of which only the writable and `shown` can be read
    shown: tuple[Path, ...] = ()
    links: tuple[Path, ...] = ()  # in closed folders, on the way to what is shown
    settings: tuple[Path, ...] = ()  # files that may be read only without their logins
    stand_ins: Mapping[Path, Path] = field(default_factory=dict)  # for hidden files and settings

    def inside(self, path: Path) -> bool:
        return any(path.is_relative_to(folder) for folder in self.writable)

    def readable(self, path: Path) -> bool:
        """Of the folders that hold a path, the nearest that is in a list decides."""
        if _within(path, self.hidden):
            return False
        for each in (path, *path.parents):
            if each in self.shown or each in self.writable:
                return True
            if each in self.closed:
                return False
        return True

    def pinned(self) -> list[Path]:
        """Folders that must not be renamed, as that would carry a protected path away."""
        kept = [path for path in (*self.readonly, *self.hidden, *self.closed) if self.inside(path)]
        above = {folder for path in kept for folder in path.parents if self.inside(folder)}
        return sorted(filter(self.readable, above - {*self.writable}))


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
    hides_by_name: bool = True  # a file stays hidden when another is put in its place


def rules_for(
    workspace: Workspace,
    temp: Path,
    *,
    net: bool,
    git: bool,
    readonly: bool = False,
    allow_read: Sequence[Path] = (),
    agreed: Collection[object] = (),
) -> Rules:
    """With `git`, the repository may be written, but for its hooks and settings.

    With `readonly`, only `temp` may be. `allow_read` is shown besides what ordinary work needs.
    The ask rules in `agreed` have been answered for this command.
    """
    rules = _reading(workspace, allow_read)
    rules = replace(rules, hidden=(*rules.hidden, *_denied(workspace, agreed)))
    unwritable = [] if readonly else ruled(workspace, "write", agreed)
    roots = [root for root in workspace.roots if not _within(root, unwritable)]
    if readonly or not roots:
        return replace(rules, writable=(temp,), net=net)
    home = workspace.home
    kept = [*workspace.protected, *unwritable]
    kept += [home / name for name in ("AGENT.md", "CLAUDE.md") if home]
    kept += [path for root in roots for path in _sealed_in_git(root, git=git)]
    stores = [store for root in roots for store in _own_stores(root)] if git else []
    outer = [store for store in stores if not workspace.root_of(store)]
    rules = replace(rules, writable=(*roots, temp, *outer), net=net)
    # Even when the workspace holds the home folder, its toolchains and settings are not the work.
    kept += [path for path in (*rules.shown, *rules.settings) if workspace.is_personal(path)]
    return replace(rules, readonly=tuple(filter(rules.inside, dict.fromkeys(kept))))


def _sealed_in_git(root: Path, *, git: bool) -> Iterator[Path]:
    """What stays read-only of the repository that `root` is in."""
    stores = git_folders(root)
    for store in (*stores, root / ".git"):
        inner = [store, *store.glob("modules/*"), *store.glob("worktrees/*")] if git else [store]
        yield from (folder / name for folder in inner for name in GIT_SETTINGS)
    if (root / ".git").is_file():  # it names the repository
        yield root / ".git"
    if not git:
        yield from stores


def _reading(workspace: Workspace, allow_read: Sequence[Path]) -> Rules:
    """The rules on what may be read."""
    root, opened = workspace.root, _resolved(allow_read)
    # git takes a file that it cannot see for deleted, so the whole repository is shown.
    tops = [project_folders(each)[0] for each in workspace.roots]
    project = [*tops, *(store for each in workspace.roots for store in _own_stores(each))]
    if workspace.home and not workspace.home.samefile(private.home_folder()):
        project.append(workspace.home)
    closed = [path for path in home.closed(root) if not _within(path, opened)]
    settings = home.settings()
    needed = [*filter(os.path.exists, dict.fromkeys(home.needed(workspace.roots))), *settings]
    # A toolchain's variable may name all of a closed folder, as PYTHONPATH=~ does.
    whole = {up for path in closed for up in (path, *path.parents)} | {*_resolved(_data_folders())}
    shown = [path for path in _resolved(needed) if path not in whole]
    shown += [*project, *opened, *tracked(root, [p for p in closed if p.is_relative_to(root)])]
    shown = [path for path in dict.fromkeys(shown) if _within(path, closed)]
    ways = (*needed, *allow_read, Path.home(), *private.named_by("PWD"))
    links = {link for path in ways for link in home.links_to(path) if _within(link, closed)}

    real_settings = [path for path in _resolved(settings) if not _within(path, opened)]
    # Some people call their virtual environment .env.
    secret = [path for path in workspace.secret_paths if not os.path.exists(f"{path}/pyvenv.cfg")]
    for folder in dict.fromkeys((*tops, *filter(os.path.isdir, opened))):
        secret += _resolved(private.survey(folder, MOST_ENTRIES)[0])
    secret += filter(os.path.isfile, closed)
    exempt = {*opened, *real_settings, *(path for path in shown if path in closed)}
    hidden = [path for path in dict.fromkeys(secret) if path not in exempt]
    return Rules(
        root,
        hidden=tuple(hidden),
        closed=tuple(path for path in closed if os.path.isdir(path) and path not in shown),
        shown=tuple(shown),
        links=tuple(sorted(links)),
        settings=tuple(real_settings),
    )


def _data_folders() -> list[Path]:
    """Where programs of all kinds keep their data, though it may look like part of an install."""
    return [path for name in private.MOVABLE.values() for path in private.in_home(name)]


def _own_stores(root: Path) -> list[Path]:
    """Not a repository of dotfiles around the workspace, whose files a command cannot see."""
    return git_folders(root) if os.path.exists(project_folders(root)[0] / ".git") else []


def _resolved(paths: Iterable[Path]) -> list[Path]:
    return [Path(os.path.realpath(path)) for path in paths]


def _within(path: Path, folders: Iterable[Path]) -> bool:
    return f"{path}/".startswith(tuple(os.path.join(folder, "") for folder in folders))


def ruled(
    workspace: Workspace, kind: Literal["read", "write"], agreed: Collection[object]
) -> list[Path]:
    """The paths that deny and ask rules now close to reading, or to writing."""
    if not (rules := workspace.permissions):
        return []
    return [*dict.fromkeys(p for root in workspace.roots for p in rules.closed(kind, root, agreed))]


def _denied(workspace: Workspace, agreed: Collection[object]) -> Iterator[Path]:
    """What rules hide. Files where it can be, as git takes an emptied folder for deleted."""
    for path in ruled(workspace, "read", agreed):
        inner = path.rglob("*") if workspace.root_of(path) else ()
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
