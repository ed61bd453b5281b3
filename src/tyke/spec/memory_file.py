"""Reads a folder agent's MEMORY.md, which may be far longer than a prompt."""

from pathlib import Path

from tyke.core.encoding import decode_text
from tyke.core.errors import UsageError

MEMORY = "MEMORY.md"
BUDGET = 8000  # bytes up to which it is sent whole
LARGEST = 20_000_000  # a hundred facts a day for five years


def memory_is_long(home: Path) -> bool:
    return _size(home) > BUDGET


def memory_text(home: Path) -> str:
    """The whole file; empty if there is none."""
    path, size = home / MEMORY, _size(home)
    if size > LARGEST:
        raise UsageError(f"{path} is over {LARGEST // 10**6} MB. Move its oldest lines elsewhere.")
    try:
        return decode_text(path.read_bytes()) if size else ""
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None


def _size(home: Path) -> int:
    path = home / MEMORY
    # Only links to Markdown are followed, or a command could link a secret into the prompt.
    return path.stat().st_size if path.is_file() and path.resolve().suffix == ".md" else 0
