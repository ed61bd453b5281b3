"""What is typed on the page but not yet sent or saved."""

from pathlib import Path

from tyke.core.errors import UsageError
from tyke.core.json_store import JsonStore

MAX_CHARACTERS = 5_000_000
MAX_OUTDATED = 5_000


class Drafts:
    """The page chooses the names. Several tabs may hold a draft of one name."""

    def __init__(self, folder: Path) -> None:
        self._store = JsonStore(folder / "drafts.json")
        self.values: dict[str, str] = self._store.read()
        self._outdated: dict[int, None] = {}  # hashes of those that a tab has gone on from

    def set(self, name: str, text: str, was: str) -> None:
        """`was` is the draft that the tab held before. Empty text deletes the draft."""
        values = {key: each for key, each in (self.values | {name: text}).items() if each}
        if sum(map(len, [*values, *values.values()])) > MAX_CHARACTERS:
            raise UsageError("There is too much unsaved text to keep. Save some files.")
        self._store.write(values)
        self.values = values
        self._outdated[hash((name, was))] = None
        self._outdated.pop(hash((name, text)), None)
        if len(self._outdated) > MAX_OUTDATED:
            del self._outdated[next(iter(self._outdated))]

    def newest(self, name: str, text: str) -> str:
        """What a tab that holds `text` should hold: the same, unless another went on from it."""
        return self.values.get(name, "") if hash((name, text)) in self._outdated else text
