"""The gate's part in a command or in model-written Python, whose files cannot all be known.

The sandbox closes the paths that rules cover. What is left to decide here is when to ask for one
to be opened, and what to do about a restriction that the sandbox cannot hold.
"""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from tyke.safety import commands, rights
from tyke.safety.permissions import Permissions
from tyke.safety.plan import Plan
from tyke.safety.policy import Ruling
from tyke.tools.base import ToolContext
from tyke.tools.gate import check

MOST_NAMED = 200  # of a line's words, and of the matches of each glob
UNSEEN = "A hook guards files, and cannot see which of them this would use."


def rulings_on(context: ToolContext, plan: Plan) -> Iterator[Ruling]:
    root, line = context.workspace.root, commands.parse(plan.command)
    reads_only = rights.only_reads(line)
    words = [word for words in (*line.commands, *line.programs) for word in words[1:]]
    named = _paths(root, [*words, *line.sources])
    # The sandbox hides a file, but not git's copy of it: HEAD:pay.txt
    stored = [
        word.partition(":")[2] for words in line.programs if words[0] == "git" for word in words
    ]
    yield from (check(context, path) for path in _paths(root, stored))
    yield from (check(context, path, writing=True) for path in _paths(root, line.targets))
    if rules := context.workspace.permissions:
        yield from _by_rules(rules, root, named, confined=plan.confined, reads_only=reads_only)
    for guard in context.guards:
        for path in filter(os.path.isfile, named):
            yield guard.ruling(context, path, writing=False)
            # It may only be read, as a script is, so a hook's no to a write is put to the person.
            if not reads_only and (ruling := guard.ruling(context, path, writing=True)).reason:
                yield ruling._replace(verdict="always_ask")
        if guard.misses_commands(writing=not reads_only):
            yield Ruling("ask", UNSEEN)


def _by_rules(
    rules: Permissions, root: Path, named: list[Path], *, confined: bool, reads_only: bool
) -> Iterator[Ruling]:
    for rule in (*rules.deny, *rules.ask):
        if rule.kind not in ("read", "write") or (rule.kind == "write" and reads_only):
            continue
        pattern, ruling = rule.paths(root), rules.ruling(rule)
        everything = not rule.unless and pattern.matches(root)
        meant = everything or any(rule.covers(path, root, writing=True) for path in named)
        # A line may name a file that it must not write, and only read it.
        certain = rule.kind == "read" and (everything or not confined)
        if meant and (certain or ruling.verdict != "deny"):
            yield ruling
        elif not confined or rule.unless or not pattern.searchable:
            yield Ruling("always_ask", f"No sandbox can hold this to the rule {rule.cited}.")


def _paths(root: Path, words: Iterable[str]) -> list[Path]:
    """What the words would mean as paths. Those of files that are no concern match no rule."""
    names = []
    for word in islice(dict.fromkeys(words), MOST_NAMED):
        name = os.path.expanduser(re.sub(r"^-*[\w-]+=", "", word))
        if name and not re.search(r"^-|[\0\n]", name) and len(name) < 1000:
            names += [*islice(glob.iglob(name, root_dir=root), MOST_NAMED)] or [name]
    return list(dict.fromkeys(Path(os.path.realpath(root / name)) for name in names))
