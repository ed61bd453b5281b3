"""Stores the answers of "always, in this project" with the user's settings."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from tyke.core import paths
from tyke.core.json_store import JsonStore, check_objects
from tyke.core.messages import Json
from tyke.safety.permissions import Permissions

KEYS = ("allow", "git", "net")


def load(root: Path) -> Permissions:
    """The rules stored for the workspace `root`."""
    store = _store()
    return Permissions.from_table(store.read().get(str(root), {}), str(store.path), KEYS)


def add(root: Path, rules: Mapping[str, Sequence[str]]) -> None:
    """Add to the lists of `root`, each named by one of KEYS."""
    with _store().edit() as projects:
        projects[str(root)] = merged(projects.get(str(root), {}), rules)


def merged(old: Mapping[str, Sequence[str]], new: Mapping[str, Sequence[str]]) -> Json:
    lists = {key: list(dict.fromkeys((*old.get(key, ()), *new.get(key, ())))) for key in KEYS}
    return {key: rules for key, rules in lists.items() if rules}


def _store() -> JsonStore:
    path = paths.config_dir() / "permissions.json"
    return JsonStore(path, "projects", check_objects, lock="permissions.lock", indent=1, end="\n")
