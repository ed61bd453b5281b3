"""Reads the text files of a set-up, and keeps those of a repository from reaching out of it."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tyke.core.encoding import decode_text
from tyke.safety.workspace import Workspace
from tyke.tools import gate
from tyke.tools.base import ToolContext

LARGEST = 1_000_000
MOST_FOLDERS = 1_000
# A fenced block, which runs to the end if it is never closed, or a code span.
CODE = r"(?ms:^[ \t]*(?P<fence>```+|~~~+).*?(?:^[ \t]*(?P=fence)|\Z))|``[^\n]*?``|`[^`\n]*`"
IMPORT = r"(?<![^\s(*])@(?P<name>(?:\\ |[^\s`\0]){1,500})"


class SetupReader(NamedTuple):
    """With a `repository` it reads that repository's files, and without one the user's own."""

    workspace: Workspace
    repository: Path | None = None

    def read(self, path: Path) -> str:
        """ValueError, with the reason, if `path` is off limits or is not text."""
        real = Path(os.path.realpath(path))
        if self.workspace.zone(real, writing=False) == "secret":
            raise ValueError("it holds secrets, or a deny rule covers it")
        if self.repository:
            if not real.is_relative_to(self.repository):
                raise ValueError("it lies outside the repository")
            parts = real.relative_to(self.repository).parts
            # Notes and commands are Markdown in .claude. All else that is hidden stays so.
            shown = (".claude",) if real.suffix.lower() == ".md" else ()
            if any(part.startswith(".") and part not in shown for part in parts):
                raise ValueError("it is a hidden file")
        return read_text(real)

    def read_import(self, path: Path, context: ToolContext) -> str:
        """As `read`, for a file that is no part of the set-up, and so must pass the gate."""
        text, ruling = self.read(path), gate.check(context, Path(os.path.realpath(path)))
        if ruling.verdict != "allow":
            raise ValueError(ruling.reason[0].lower() + ruling.reason[1:].rstrip("."))
        return text

    def show(self, path: Path) -> str:
        """As seen from the workspace or, for the user's own file, from the home folder."""
        if self.repository and path.is_relative_to(self.repository):
            return Path(os.path.relpath(path, self.workspace.root)).as_posix()
        return from_home(path)


def read_text(path: Path) -> str:
    """ValueError, with the reason, if `path` is no text file of a sensible size."""
    try:
        if not path.is_file():
            raise ValueError("it is not a file")
        if (size := path.stat().st_size) > LARGEST:
            raise ValueError(f"it is over {LARGEST // 10**6} MB")
        text = decode_text(path.read_bytes()) if size else ""  # some files in /proc never end
    except OSError as error:
        raise ValueError(error.strerror) from None
    if "\0" in text:
        raise ValueError("it is not text")
    return text


def from_home(path: Path) -> str:
    home = Path.home()
    return f"~/{path.relative_to(home).as_posix()}" if path.is_relative_to(home) else str(path)


def imports(text: str, folder: Path) -> Iterator[Path]:
    """The files that `@path` names outside of code. Any other `@word` may be a handle."""
    for found in re.finditer(f"{CODE}|{IMPORT}", text) if "@" in text else ():
        if name := (found["name"] or "").replace("\\ ", " "):
            for each in (name, name.partition("#")[0].rstrip(".,;:!?)*'\"")):
                if os.path.isfile(path := folder / os.path.expanduser(each)):
                    yield Path(os.path.abspath(path))
                    break


def files_under(folder: Path, ending: str = "") -> list[Path]:
    """Files at any depth, in order. Links are followed, and each folder is entered once."""
    found: list[Path] = []
    entered = set()
    for here, folders, names in islice(os.walk(folder, followlinks=True), MOST_FOLDERS):
        if (real := os.path.realpath(here)) in entered:
            folders.clear()
            continue
        entered.add(real)
        folders[:] = sorted(set(folders) - {".git", ".venv", "node_modules", "__pycache__"})
        found += [Path(here, name) for name in sorted(names) if name.lower().endswith(ending)]
    return found
