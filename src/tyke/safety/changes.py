"""Words what a run changed: the user's files by name, and the ignored ones as a count."""

import os
from collections.abc import Collection, Mapping, Sequence
from itertools import islice

from tyke.core.events import RunEnd
from tyke.core.text import listed


def summary(end: RunEnd, command: str) -> str:
    """The line that ends a run. It names `command` as the way back only if that is true of all."""
    if end.irreversible:
        promise = f"{command} cannot take back {listed(end.irreversible, 6)}"
    else:
        promise = f"{command} takes it back"
    renamed, names = dict(end.renamed), []
    new_names = set(renamed.values())
    for path in end.changed:
        if path not in renamed:
            if path not in new_names:
                names.append(path)
        elif not went_along(path, renamed):
            names.append(f"{path} -> {renamed[path]}")
    return f"Changed: {describe(names, end.ignored)} ({promise})"


def went_along(old: str, renamed: Mapping[str, str]) -> bool:
    """Whether a path was renamed only because its folder was."""
    (was_in, was), (now_in, now) = os.path.split(old), os.path.split(renamed[old])
    return was == now and renamed.get(was_in) == now_in


def describe(changed: Sequence[str], ignored: Collection[str]) -> str:
    """As in "a.py, .git and 14 ignored files"."""
    hidden = set(ignored).intersection(changed)
    parts = listed([path for path in changed if path not in hidden]), count_ignored(hidden)
    return " and ".join(filter(None, parts))


def count_ignored(paths: Collection[str]) -> str:
    """How many of some ignored paths are files, rather than folders of the others."""
    holders = {path.rpartition("/")[0] for path in paths}
    count = sum(path not in holders for path in paths)
    return f"{count:,} ignored file{'s' * (count > 1)}" if count else ""


def with_reasons(reasons: Mapping[str, str], most: int = 6) -> str:
    """Some paths, each with its reason, on one line."""
    names = [f"{key} ({why})" for key, why in islice(reasons.items(), most)]
    return ", ".join(names) + (" and more" if len(reasons) > most else "")
