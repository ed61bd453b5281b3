"""Finds the dotenv files that were ever committed, so that their secrets are masked too."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from tyke.safety import private
from tyke.safety.known_secrets import MOST_ENTRIES

LOG = (
    "-c diff.noprefix=false log --all --reflog --full-history --patch --text --unified=9999 "
    "--format= --no-color --no-ext-diff --no-textconv --no-show-signature -- "
    ":(top,icase,glob)**/.env* :(top,icase,glob)**/*.env"
).split()
MOST_REPOSITORIES = 20


class CommittedDotenvs:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._patches: dict[tuple[Path, float], str] = {}

    def texts(self, output_of: Callable[[Sequence[str]], str]) -> list[tuple[str, str]]:
        """Each version of each file, with the text of the examples in its repository."""
        around = [up for up in self._root.parents if os.path.exists(up / ".git")][:1]
        within = private.survey(self._root, MOST_ENTRIES)[1][:MOST_REPOSITORIES]
        found = []
        for top in (*around, *within):
            # A long history takes seconds to read. What is committed here was learnt as a file.
            fetched = top / ".git/FETCH_HEAD"
            key = top, os.path.getmtime(fetched) if os.path.exists(fetched) else 0
            if key not in self._patches:
                self._patches[key] = output_of(["git", "-C", str(top), *LOG])
            versions = _versions(self._patches[key])
            examples = "\n".join(text for name, text in versions if not private.is_dotenv(name))
            found += [(text, examples) for name, text in versions if private.is_dotenv(name)]
        return found


def _versions(patch: str) -> list[tuple[str, str]]:
    """The name and the new text of each file in a patch that has all lines as context."""
    found = []
    for change in re.split(r"(?m)^diff --git ", patch):
        header, _, hunk = change.partition("\n@@")
        name = header.rpartition("/")[2].strip('"\t')
        lines = [line[1:] for line in hunk.split("\n")[1:] if line.startswith(("+", " "))]
        found.append((name, "\n".join(lines)))
    return found
