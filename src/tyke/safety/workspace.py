"""The folder that an agent works in, and which paths are off limits."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tyke.core import paths
from tyke.core.errors import ToolError, UsageError
from tyke.safety import private
from tyke.safety.policy import Zone

if TYPE_CHECKING:
    from tyke.safety.patterns import PathPattern
    from tyke.safety.permissions import Permissions

SOUL = ("USER.md", "IDENTITY.md", "MISSION.md", "GOALS.md", "MEMORY.md")
PROTECTED = (
    ".git/hooks .git/config .tyke .mcp.json .claude/agents .claude/commands .claude/hooks "
    ".claude/settings.json .claude/settings.local.json"
).split()
PRIVATE_CONFIG = ("config.toml", "secrets", "trusted.json", "permissions.json")
PRIVATE_DATA = ("logs", "undo", "engine", "history", "batches", "unsaved")


@dataclass(frozen=True)
class Workspace:
    root: Path  # resolved
    home: Path | None = None  # a folder agent's own folder, resolved
    protect: tuple[Path, ...] = ()  # the running agent's header file and its --functions files
    permissions: Permissions | None = None  # the rules of the user's settings
    added: tuple[Path, ...] = ()  # further folders, resolved; none lies in another or in `root`

    @property
    def roots(self) -> tuple[Path, ...]:
        return (self.root, *self.added)

    def root_of(self, path: Path) -> Path | None:
        """The folder of the workspace that holds a resolved path."""
        return next((root for root in self.roots if path.is_relative_to(root)), None)

    def searched(self, top: Path) -> tuple[Path, ...]:
        """Where a search of `top` looks. That of the whole workspace takes in the added folders."""
        if top != self.root:
            return (top,)
        return tuple(
            root for root in self.roots if not any(up in self.added for up in root.parents)
        )

    def adding(self, folder: Path) -> Workspace:
        """The same with one more resolved folder. UsageError if that cannot be one."""
        from tyke.safety.programs import added_folders

        if not os.path.isdir(folder):
            raise UsageError(f"{folder} cannot be added to the workspace: it is not a folder.")
        if self.root_of(folder):
            return self
        if private.home_folder().is_relative_to(folder):
            raise UsageError(
                f"{folder} cannot be added to the workspace: it holds your home folder, with "
                "your logins and settings. Add the folders that the work needs."
            )
        if self.zone(folder, writing=False) == "secret":
            raise UsageError(
                f"{folder} cannot be added to the workspace: it holds secrets, or a rule denies it."
            )
        added_folders.add(folder)
        others = (each for each in self.added if not each.is_relative_to(folder))
        return replace(self, added=(*others, folder))

    @cached_property
    def secret_paths(self) -> tuple[Path, ...]:
        """What no tool may read, besides each dotenv file. These need not exist."""
        # Search indexes hold the text of other workspaces. A browser has no cache folder.
        indexes = () if sys.platform == "emscripten" else (paths.cache_dir() / "search",)
        return _real(
            *(root / ".env" for root in self.roots),
            *(paths.config_dir() / name for name in PRIVATE_CONFIG),
            *(paths.data_dir() / name for name in PRIVATE_DATA),
            *indexes,
            Path.home() / ".npmrc",
            *private.logins(),
        )

    def is_secret(self, path: Path) -> bool:
        if _under(path, self.secret_paths):
            return True
        return private.is_dotenv(path.name) and not os.path.isdir(path)

    def is_personal(self, path: Path) -> bool:
        """Whether `path` lies among the home folder's dotfiles, in a workspace that holds them."""
        home = self._held_home
        if not home or home not in path.parents:
            return False
        return private.is_personal(path.relative_to(home).parts[0])

    @cached_property
    def _held_home(self) -> Path | None:
        home = private.home_folder()
        return home if home.is_relative_to(self.root) else None

    @cached_property
    def protected(self) -> tuple[Path, ...]:
        """What no tool may write unasked. These need not exist."""
        learnt = (self.home / "skills", self.home / "tools") if self.home else ()
        scripts = self.permissions.protected if self.permissions else ()
        usual = (root / name for root in self.roots for name in PROTECTED)
        return _real(*usual, *self.protect, *learnt, *scripts)

    def denied(self, path: Path) -> bool:
        """Whether a deny rule such as `read_file(secrets/**)` hides this resolved path."""
        return any(pattern.matches(path) for pattern in self._unreadable)

    @cached_property
    def _unreadable(self) -> list[PathPattern]:
        if not (rules := self.permissions):
            return []
        return [pattern for root in self.roots for pattern in rules.denied("read", root)]

    def resolve(self, name: str, *, follow: bool = True) -> Path:
        """The real path that `name` means. With `follow` off, a link at its end is kept."""
        if "\0" in name:
            raise ToolError("A path cannot hold a NUL character.")
        if self.home and name.removeprefix("./") in SOUL:
            path = self.home / name
        else:
            path = self.root / os.path.expanduser(name)
        if follow or path.name in ("", ".."):
            path = Path(os.path.realpath(path))
        else:
            path = Path(os.path.realpath(path.parent), path.name)
        linked = follow and private.is_dotenv(os.path.basename(name)) and os.path.isfile(path)
        if linked or self.is_secret(path):
            raise ToolError(f"{name} holds secrets, and no tool may open it. Go on without it.")
        return path

    def zone(self, path: Path, *, writing: bool) -> Zone:
        """Where a resolved path lies. A write to a folder counts for all that it holds."""
        if self.is_secret(path) or (writing and _holds(path, self.secret_paths)):
            return "secret"
        if self.denied(path):
            return "secret"
        if path.parent == self.home and path.suffix == ".md" and path not in self.protect:
            # A new AGENT.md would take the place of a CLAUDE.md header.
            return (
                "protected"
                if writing and path.name.lower() in ("agent.md", "claude.md")
                else "agent_home"
            )
        if not (root := self.root_of(path)):
            return "outside"
        if self.is_personal(path):
            return "protected"
        if not writing:
            return "inside"
        inner = "/" + path.relative_to(root).as_posix().lower() + "/"
        nested = any(f"/{name}/" in inner for name in PROTECTED)
        if nested or _under(path, self.protected) or _holds(path, self.protected, missing_too=True):
            return "protected"
        return "git" if "/.git/" in inner else "inside"

    def show(self, path: Path) -> str:
        """A path as the model and the person should read it."""
        if path.parent == self.home and path.name in SOUL:
            return path.name
        return (
            path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else str(path)
        )

    @cached_property
    def in_git(self) -> bool:
        return in_git(self.root)


def in_git(root: Path) -> bool:
    return any((folder / ".git").exists() for folder in (root, *root.parents))


def project_folders(root: Path) -> list[Path]:
    """The folders from the top of the repository down to `root`; only `root` outside of one.

    A repository of dotfiles does not make the home folder a part of each project below it.
    """
    folders, home = [root, *root.parents], Path(os.path.realpath(Path.home()))
    for depth, folder in enumerate(folders):
        if home.is_relative_to(folder):
            break
        if os.path.exists(folder / ".git"):
            return folders[depth::-1]
    return [root]


def claude_folders(root: Path) -> list[Path]:
    """The `.claude` folders that apply: the user's, then the repository's from its top down."""
    above = dict.fromkeys([Path(os.path.realpath(Path.home())), *project_folders(root)])
    return [folder / ".claude" for folder in above if os.path.isdir(folder / ".claude")]


def _real(*paths: Path) -> tuple[Path, ...]:
    """Each path, and its target too where it is a link."""
    return tuple(dict.fromkeys(p for path in paths for p in (path, Path(os.path.realpath(path)))))


def _key(path: Path) -> str:
    # On macOS and Windows, `.ENV` opens `.env`.
    return str(path).lower().rstrip(os.sep) + os.sep


def _under(path: Path, folders: Iterable[Path]) -> bool:
    return _key(path).startswith(tuple(map(_key, folders)))


def _holds(folder: Path, paths: Iterable[Path], *, missing_too: bool = False) -> bool:
    key = _key(folder)
    return any(_key(p).startswith(key) and (missing_too or os.path.lexists(p)) for p in paths)
