"""Takes back what no mount can prevent: a protected path made afresh, or a link to one replaced."""

import os
import re
import threading
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from weakref import WeakSet

from tyke.safety.sandbox.rules import Rules

# What `git init`, `git clone` and `git config user.name` write. None of it runs a program.
HARMLESS_SETTING = (
    r'\[(core|user|init|extensions|(remote|branch) "[\w./-]+")\]'
    r"|(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode"
    r"|symlinks|objectformat|refstorage|defaultbranch|name|email|url|fetch|remote|merge) = [^\\]*|"
)


_lock = threading.Lock()  # the watches of jobs run on their own threads
_watches: "WeakSet[Watch]" = WeakSet()


def expect(paths: Sequence[Path]) -> None:
    """Tell the watches of running jobs that tyke is about to write `paths`, with approval."""
    with _lock:
        for watch in _watches:
            watch.missing = [
                p for p in watch.missing if not any(each.is_relative_to(p) for each in paths)
            ]


class Replacements:
    """Sees when another file takes the place of one that a mount hides."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._inodes = {path: _inode(path) for path in paths}

    def first(self) -> Path | None:
        return next((p for p, was in self._inodes.items() if _inode(p) not in (was, None)), None)


def _inode(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


class Watch:
    def __init__(self, rules: Rules) -> None:
        self._protected = set(rules.readonly)
        above = {f for path in rules.readonly for f in path.parents if rules.inside(f)}
        sealed = {path for path in rules.readonly if os.path.isdir(path) and not path.is_symlink()}
        # Parents first, so that a link is dealt with before anything is reached through it.
        paths = sorted((self._protected | above) - {*rules.writable})
        # What appears inside a read-only folder is not the command's doing.
        paths = [path for path in paths if sealed.isdisjoint(path.parents)]
        self.missing = [path for path in paths if not os.path.lexists(path)]
        self._links = {path: os.readlink(path) for path in paths if os.path.islink(path)}
        with _lock:
            _watches.add(self)

    def add(self, paths: Sequence[Path]) -> None:
        """Protected paths that the command turns out to have made."""
        with _lock:
            self._protected.update(paths)
            self.missing += paths

    def put_right(self) -> list[Path]:
        """Rename each such path to NAME.blocked, where it does nothing and nothing is lost."""
        with _lock:
            return self._put_right()

    def _put_right(self) -> list[Path]:
        mended = []
        for path in sorted((*self.missing, *self._links)):
            link = self._links.get(path)
            if link is None and not os.path.lexists(path):
                continue
            if os.path.realpath(path.parent) != str(path.parent):
                continue  # its real path is watched too, if a command can write there
            if os.path.islink(path) and os.readlink(path) == link:
                continue
            if link is None and self._harmless(path):
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            if not os.access(path.parent, os.W_OK):
                path.parent.chmod(path.parent.stat().st_mode | 0o700)
            if os.path.lexists(path):
                names = (Path(f"{path}.blocked{number or ''}") for number in count())
                path.rename(next(name for name in names if not os.path.lexists(name)))
            if link is not None:
                path.symlink_to(link)
            mended.append(path)
        return mended

    def _harmless(self, path: Path) -> bool:
        if path.is_symlink() or not os.access(path, os.R_OK):
            return False
        if path not in self._protected:
            return path.is_dir()  # a file called .git would name another repository
        if path.match(".git/hooks") and path.is_dir():
            return all(name.endswith(".sample") for name in os.listdir(path))
        if path.match(".git/config") and path.is_file() and path.stat().st_nlink == 1:
            lines = path.read_text(errors="replace").splitlines()
            return all(re.fullmatch(HARMLESS_SETTING, line.strip(), re.I) for line in lines)
        return False
