"""Keeps git from taking the stand-in for a hidden file to be the real file."""

import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tyke.safety.programs import installed
from tyke.safety.workspace import Workspace

# By setting: the file that git reads when it is unset, and the line that we add to a copy.
FILES = {
    "core.excludesFile": ("ignore", "{}"),  # an untracked .env is not staged
    "core.attributesFile": ("attributes", "{} filter=tyke"),  # a tracked one counts as unchanged
}
FILTER = {"filter.tyke.clean": "git cat-file blob :%f"}


def masking(workspace: Workspace, hidden: Sequence[Path], temp: Path) -> dict[str, str]:
    """Settings for git, which name files written into `temp`. No command may write there."""
    if not (git := installed("git", workspace.root)):
        return {}
    tops = {path: _top(path) or workspace.root_of(path) or path.parent for path in hidden}
    names = (path.relative_to(top).as_posix() for path, top in tops.items())
    patterns = ["/" + re.sub(r"[ *?\[\\\n]", "?", name) for name in names]
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git")
    for key, (name, line) in FILES.items():
        # Not the repository's own setting, which could name a file that is meant to be hidden.
        query = [git, "config", "--global", "--includes", "--path", key]
        asked = subprocess.run(query, capture_output=True)
        theirs = b""
        with suppress(OSError):
            theirs = Path(os.fsdecode(asked.stdout.strip()) or usual / name).read_bytes()
        ours = "\n".join(["", *map(line.format, patterns), ""])
        (temp / f"git-{name}").write_bytes(theirs + os.fsencode(ours))
    return {key: str(temp / f"git-{name}") for key, (name, _) in FILES.items()} | FILTER


def environment(settings: dict[str, str], env: dict[str, str]) -> dict[str, str]:
    """The variables that add `settings` to those that `env` already passes to git."""
    pairs = [
        (env[name], env[value])
        for name in env
        if name.startswith("GIT_CONFIG_KEY_") and (value := name.replace("KEY", "VALUE")) in env
    ]
    pairs += settings.items()
    added = {"GIT_CONFIG_COUNT": str(len(pairs))}
    for number, (key, value) in enumerate(pairs):
        added |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return added


def tracked(root: Path, paths: Sequence[Path]) -> list[Path]:
    """The files that git tracks at or under `paths`."""
    if not (git := installed("git", root)):
        return []
    by_top = defaultdict(list)
    for path in paths:
        if top := _top(path):
            by_top[top].append(path)
    found = []
    for top, own in by_top.items():
        # This runs unconfined, and a command may have written a nested repository's settings.
        line = [git, "-c", "core.fsmonitor=false", "--literal-pathspecs", "ls-files", "-z", "--"]
        names = subprocess.run([*line, *own], cwd=top, capture_output=True).stdout
        found += [top / os.fsdecode(name) for name in names.split(b"\0") if name]
    return found


def _top(path: Path) -> Path | None:
    return next((folder for folder in path.parents if os.path.exists(folder / ".git")), None)
