"""Reads and writes the lab's small, versioned JSON files, which only their owner may open."""

import json
from pathlib import Path

from tyke.core import paths
from tyke.core.atomic import write_atomic
from tyke.core.errors import UsageError
from tyke.core.messages import Json

VERSION = 1


def load(path: Path) -> Json:
    """A file that is not there holds no values."""
    if not path.exists():
        return {}
    try:
        data = json.loads(path.read_bytes())
        if data["version"] > VERSION:
            raise UsageError(f"{path} was written by a newer tyke. Upgrade.")
        return dict(data["values"])
    except (ValueError, KeyError, TypeError) as error:
        raise UsageError(f"{path} is damaged ({error!r}). Remove it.") from error


def save(path: Path, values: Json) -> None:
    paths.private(path.parent)
    write_atomic(path, json.dumps({"version": VERSION, "values": values}).encode(), 0o600)
