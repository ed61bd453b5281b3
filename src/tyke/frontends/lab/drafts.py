"""Stores what is typed on the page but not yet sent or saved."""

from pathlib import Path

from tyke.core.errors import UsageError
from tyke.core.json_store import JsonStore

MAX_CHARACTERS = 5_000_000


class Drafts:
    def __init__(self, folder: Path) -> None:
        self._store = JsonStore(folder / "drafts.json")
        self.values: dict[str, str] = self._store.read()

    def set(self, name: str, text: str) -> None:
        """The page chooses the names. Empty text deletes the draft."""
        values = {key: each for key, each in (self.values | {name: text}).items() if each}
        if sum(map(len, [*values, *values.values()])) > MAX_CHARACTERS:
            raise UsageError("There is too much unsaved text to keep. Save some files.")
        self._store.write(values)
        self.values = values
