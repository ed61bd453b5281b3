"""Finds the programs that tyke itself runs outside the sandbox."""

import os
import shutil
from pathlib import Path

# The folders that this process has added to any workspace, and so let commands write to.
added_folders: set[Path] = set()


def installed(name: str, workspace: Path) -> str | None:
    """A program on PATH, but not one that an earlier command could have put in the workspace."""
    paths = (
        shutil.which(name, path=folder) for folder in os.get_exec_path() if os.path.isabs(folder)
    )
    for path in (Path(found) for found in paths if found):
        real = path.resolve()
        ways = (*real.parents, path.parent.resolve(), *path.parent.resolve().parents)
        planted = workspace in ways or not added_folders.isdisjoint(ways)
        if not planted or workspace == Path("/"):
            return str(real)
    return None
