"""`@path` in a message: which files it means, and how one that is half typed may go on."""

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tyke.core.errors import ToolError, UsageError
from tyke.safety.ignore import NOISE
from tyke.safety.workspace import Workspace
from tyke.tools.locate import locate, lookalike
from tyke.tools.walk import walk

MENTION = r'(?<![^\s(])@(?:"([^"\n]+)"|((?:\\ |[^\s\0])+))'
UNFINISHED = r'(?<![^\s(])@("[^"\n]*|[^\s"]*)\Z'
MOST = 50
PATIENCE = 0.1  # seconds of searching, however large the tree


def mentioned(line: str, workspace: Workspace, warn: Callable[[str], None]) -> list[Path]:
    """Files that exist, and `@folder/`. Any other `@word` may be a decorator or a handle."""
    found = []
    for quoted, bare in re.findall(MENTION, line):
        name = quoted or bare.replace("\\ ", " ")
        for each in (name, name.rstrip(".,;:!?)'\"")):
            path = lookalike(workspace.root / os.path.expanduser(each))
            if os.path.isfile(path) or (
                each.strip("/") and each[-1] == "/" and os.path.isdir(path)
            ):
                try:
                    found.append(Path(workspace.show(locate(workspace, each))))
                except ToolError:
                    raise UsageError(f"{each} holds secrets, so nothing was sent.") from None
                break
        else:
            if "\n" not in line and re.search(r"[./]\w", name):  # typed, and like a path
                warn(f"{each} is no file, so it is not attached.")
    return list(dict.fromkeys(found))


def paths(start: str, workspace: Workspace) -> list[str]:
    """Those that begin with `start`, then those anywhere in the workspace that hold it."""
    folder, slash, name = start.rpartition("/")
    found = []
    with suppress(OSError, ValueError):
        found = sorted(
            folder + slash + entry.name + "/" * entry.is_dir()
            for entry in os.scandir(workspace.root / os.path.expanduser(folder + slash))
            if entry.name.lower().startswith(name.lower())
            and entry.name not in NOISE
            and (name or not entry.name.startswith("."))
        )
    if len(name) > 1:
        end = time.monotonic() + PATIENCE
        for path in walk(workspace, workspace.root):
            if len(found) >= MOST or time.monotonic() > end:
                break
            if start.lower() in path.lower():
                found.append(path)
    return [path for path in dict.fromkeys(found[:MOST]) if path.isprintable()]


def mention(path: str) -> str:
    """A folder's quote is left open, for the name that follows."""
    return f'@"{path}' + '"' * (path[-1] != "/") if " " in path else f"@{path}"
