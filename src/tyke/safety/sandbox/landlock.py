"""The Linux sandbox where bubblewrap cannot start: the sandlock wheel, in a process of its own."""

import json
import os
import pkgutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from tyke.safety.sandbox.rules import ConfinedCommand, Rules, Sandbox

GAPS = (
    "A program written for it can evade the checks that keep .git and protected files read-only.",
    "A command can write to /dev/shm, and see the names and arguments of your processes.",
    "With no network, a command cannot reach its own loopback server either.",
    "git diff and git add -A fail on a .env that is tracked and has changed.",
    "Work on many files is several times slower.",
)


def sandbox() -> Sandbox | None:
    spec = find_spec("sandlock")
    if not spec or not spec.origin:
        return None
    return Sandbox("sandlock", GAPS, partial(_wrap, Path(spec.origin).parents[1]))


@contextmanager
def _wrap(library: Path, argv: Sequence[str], rules: Rules) -> Iterator[ConfinedCommand]:
    # Landlock only grants, so a closed folder is left out by granting all that lies beside it.
    outside = [path for path in rules.closed if not rules.inside(path)]
    inside = [path for path in rules.closed if rules.inside(path)]
    hidden = [*rules.hidden, *(p for folder in inside for p in _all_but(folder, rules.shown))]
    readable = [*_all_but(Path("/"), outside), *rules.shown]
    lists: dict[str, Iterable[Path]] = {
        "readable": readable,
        "listable": {up for path in outside for up in path.parents if not _under(up, outside)},
        "writable": rules.writable,
        "readonly": (*rules.readonly, *rules.hidden, *inside),
        "pinned": rules.pinned(),
        "hidden": [path for path in hidden if rules.inside(path) or _under(path, readable)],
    }
    policy = {key: [str(p) for p in paths if os.path.exists(p)] for key, paths in lists.items()}
    copies = {str(p): str(rules.stand_ins[p]) for p in rules.settings if p in rules.stand_ins}
    orders = json.dumps({**policy, "copies": copies, "net": rules.net, "library": str(library)})
    source = (pkgutil.get_data(__name__, "supervisor.py") or b"").decode()
    # No argument could hold the orders where home lies beside thousands of other folders.
    with tempfile.TemporaryFile() as file:
        file.write(orders.encode())
        file.seek(0)
        # -I -S: the supervisor is not confined, so it must load nothing from the workspace.
        yield [sys.executable, "-I", "-S", "-c", source, str(file.fileno()), *argv], [file.fileno()]


def _all_but(path: Path, left_out: Sequence[Path]) -> Iterator[Path]:
    """The fewest paths that cover `path` without any of `left_out`."""
    if not any(each.is_relative_to(path) for each in left_out):
        yield path
    elif path not in left_out and os.access(path, os.R_OK):
        for entry in path.iterdir():
            if not entry.is_symlink():
                yield from _all_but(entry, left_out)


def _under(path: Path, folders: Iterable[Path]) -> bool:
    return f"{path}/".startswith(tuple(os.path.join(folder, "") for folder in folders))
