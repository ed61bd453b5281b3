"""The Linux sandbox where bubblewrap cannot start: the sandlock wheel, in a process of its own."""

import json
import os
import pkgutil
import sys
from collections.abc import Iterator, Sequence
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
    lists = {
        "writable": rules.writable,
        "readonly": (*rules.readonly, *rules.hidden),
        "pinned": rules.pinned(),
        "hidden": rules.hidden,
    }
    policy = {key: [str(p) for p in paths if os.path.exists(p)] for key, paths in lists.items()}
    orders = json.dumps({**policy, "net": rules.net, "library": str(library)})
    source = (pkgutil.get_data(__name__, "supervisor.py") or b"").decode()
    # -I -S: the supervisor is not confined, so it must load nothing from the workspace.
    yield [sys.executable, "-I", "-S", "-c", source, orders, *argv], ()
