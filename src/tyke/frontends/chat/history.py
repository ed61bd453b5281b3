"""The lines that the person typed, kept between runs and free of known secrets."""

import json
import os
from contextlib import suppress
from pathlib import Path

from tyke.core import paths
from tyke.core.atomic import write_atomic
from tyke.core.codec import Redact

VERSION = 1
MOST = 1_000  # lines
LONGEST = 20_000  # characters; a longer paste is recalled only until tyke ends


class InputHistory:
    """A convenience, so a file that cannot be read or written stops nothing."""

    def __init__(self, *, kept: bool = True) -> None:
        self._path = paths.data_dir() / "history" if kept else None
        self.lines = _read(self._path) if self._path else []  # the oldest first

    def add(self, line: str, redact: Redact) -> None:
        if self.lines[-1:] == [line]:
            return
        self.lines.append(line)
        if self._path and len(line) <= LONGEST:
            with suppress(OSError):
                paths.private(self._path.parent)
                with open(self._path, "ab", opener=lambda p, how: os.open(p, how, 0o600)) as file:
                    file.write(_record(redact(line)))

    def tidy(self, redact: Redact) -> None:
        """Take out the secrets that have become known since, and the oldest lines."""
        if self._path:
            stored = _read(self._path)  # another tyke may have added to it
            clean = [*map(redact, stored[-MOST:] if len(stored) > 2 * MOST else stored)]
            if clean != stored:
                with suppress(OSError):
                    write_atomic(self._path, b"".join(map(_record, clean)), 0o600)


def _record(line: str) -> bytes:
    return json.dumps({"version": VERSION, "line": line}).encode() + b"\n"


def _read(path: Path) -> list[str]:
    lines = []
    with suppress(OSError):
        for record in path.read_bytes().splitlines():
            with suppress(ValueError, KeyError, TypeError):
                lines.append(str(json.loads(record)["line"]))
    return lines
