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
from tyke.safety.sandbox.git import tracked
from tyke.safety.sandbox.rules import ruled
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
        for each in context.workspace.roots:
            yield from _by_rules(rules, each, named, plan, reads_only=reads_only)
        past = any(_shows_history(words, root) for words in line.programs)
        closed = ruled(context.workspace, "read", ()) if past else []
        if files := tracked(root, [*filter(context.workspace.root_of, closed)]):
            name = context.workspace.show(files[0])
            yield Ruling("always_ask", f"A rule covers {name}, which git's history holds.")
    for guard in context.guards:
        for path in filter(os.path.isfile, named):
            yield guard.ruling(context, path, writing=False)
            # It may only be read, as a script is, so a hook's no to a write is put to the person.
            if not reads_only and (ruling := guard.ruling(context, path, writing=True)).reason:
                yield ruling._replace(verdict="always_ask")
        if guard.misses_commands(writing=not reads_only):
            yield Ruling("ask", UNSEEN)


def _by_rules(
    rules: Permissions, root: Path, named: list[Path], plan: Plan, *, reads_only: bool
) -> Iterator[Ruling]:
    for rule in (*rules.deny, *rules.ask):
        if rule.kind not in ("read", "write") or (rule.kind == "write" and reads_only):
            continue
        pattern, ruling = rule.paths(root), rules.ruling(rule)
        everything = not rule.unless and pattern.matches(root)
        meant = everything or any(rule.covers(path, root, writing=True) for path in named)
        # A line may name a file that it must not write, and only read it.
        certain = rule.kind == "read" and (everything or not plan.confined)
        # New matches are put aside when a command ends. After a job, they may be the person's own.
        too_late = plan.background and rule.kind == "write" and pattern.wild
        if meant and (certain or ruling.verdict != "deny"):
            yield ruling
        elif not plan.confined or too_late or rule.unless or not pattern.searchable:
            yield Ruling("always_ask", f"No sandbox can hold this to the rule {rule.cited}.")


def _shows_history(words: commands.Words, root: Path) -> bool:
    """Whether this is git printing what files once held, which no sandbox can hide."""
    if words[0] != "git" or len(words) < 2:
        return False
    action, rest = words[1], words[2:]
    if action in ("log", "stash", "reflog", "whatchanged"):
        return any(re.match(r"-\d*[puUL]|--(patch|cc|word-diff|unified)", word) for word in rest)
    if not {"--stat", "--name-only", "--name-status", "--no-patch"}.isdisjoint(rest):
        return "-p" in rest
    operands = [word for word in rest if not word.startswith("-")]
    if action in ("diff", "grep"):  # with no commit named, they read the files as they are now
        names = operands[1:] if action == "grep" else operands
        if action == "grep" and "--cached" in rest:
            return True
        return any(not os.path.exists(root / name) for name in names)
    if action == "show" and operands and all(":" in word for word in operands):
        return False  # each of these files has been judged by its name
    return action in ("show", "cat-file", "archive", "format-patch", "diff-tree")


def _paths(root: Path, words: Iterable[str]) -> list[Path]:
    """What the words would mean as paths. Those of files that are no concern match no rule."""
    names = []
    for word in islice(dict.fromkeys(words), MOST_NAMED):
        name = os.path.expanduser(re.sub(r"^-*[\w-]+=", "", word))
        if name and not re.search(r"^-|[\0\n]", name) and len(name) < 1000:
            names += [*islice(glob.iglob(name, root_dir=root), MOST_NAMED)] or [name]
    return list(dict.fromkeys(Path(os.path.realpath(root / name)) for name in names))
