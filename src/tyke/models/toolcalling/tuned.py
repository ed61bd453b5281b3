"""Which tool mode has scored best for a model in `tyke models --tune`."""

from contextlib import suppress
from functools import cache

from tyke.core import paths
from tyke.core.errors import UsageError
from tyke.core.json_store import JsonStore


def best_mode(model: str) -> str:
    """Empty if the model has never been scored."""
    return _stored(_store()).get(model, "")


def remember(model: str, mode: str) -> None:
    paths.private(paths.data_dir())
    with _store().edit() as modes:
        modes[model] = mode
    _stored.cache_clear()


def _store() -> JsonStore:
    path = paths.data_dir() / "tool-modes.json"
    return JsonStore(path, "modes", lock="tool-modes.lock", private=False, indent=2, end="\n")


@cache
def _stored(store: JsonStore) -> dict[str, str]:
    with suppress(OSError, UsageError):  # a run can do without it; the next tuning names the fault
        return store.read()
    return {}
