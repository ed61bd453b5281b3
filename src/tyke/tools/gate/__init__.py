"""The one gate for every read and write: secrets, the rules, an agent's own limits, and hooks.

The executor puts each path of a `Plan` to `check`. Code that opens any other file for the model,
such as those of a folder, calls `may_read` first. A member of an archive or an attachment of a
mail is `path / name`, so that a rule on either covers it.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from tyke.core.errors import UsageError
from tyke.core.events import Question
from tyke.documents.read.containers import holder
from tyke.safety.plan import Plan
from tyke.safety.policy import ALLOWED, Ruling, strictest
from tyke.tools.base import ToolContext

# What a search says of the files that it leaves out. A hook is asked only about those that match,
# so to name one would tell what it holds.
RULED = "is covered by a permission rule."
GUARDED = "any file that a hook refuses", "is left out unnamed."


def check(context: ToolContext, path: Path, *, writing: bool = False, hooks: bool = True) -> Ruling:
    """Whether a resolved path may be read, or written. The mode may still ask, or refuse.

    Each hook is a program, so a search leaves `hooks` off until a file turns out to matter.
    """
    workspace, rulings = context.workspace, []
    if rules := workspace.permissions:
        # A relative pattern restricts each added folder as it does the first.
        for root in dict.fromkeys((workspace.root, workspace.root_of(path) or workspace.root)):
            covering = rules.covering(path, root, writing=writing, tool=context.tool)
            rulings += [rules.ruling(rule) for rule in covering if rule not in context.agreed]
    if workspace.zone(path, writing=writing) == "secret":
        rulings.append(Ruling("deny", "It holds secrets, so no tool may open it."))
    if hooks and strictest(rulings).verdict != "deny":
        for guard, each in product(context.guards, filter(None, (path, holder(path)))):
            ruling = guard.ruling(context, each, writing=writing)
            if ruling.verdict == "deny" or context.agreed.isdisjoint((path, each)):
                rulings.append(ruling)
    return strictest(rulings)


def may_read(context: ToolContext, path: Path) -> bool:
    """Whether the model may be shown this file now, with no further question."""
    real = Path(os.path.realpath(path))
    open_ = context.workspace.zone(real, writing=False) in ("inside", "agent_home")
    if not open_ and context.agreed.isdisjoint((real, *real.parents)):
        return False
    return check(context, real).verdict == "allow"


def require_attachment(context: ToolContext, path: Path) -> None:
    """Return if a path that the person named, anywhere, may go to the model. Else UsageError."""
    real, run = Path(os.path.realpath(path)), context.run
    ruling, name = check(context, real), context.workspace.show(real)
    if ruling.verdict == "allow":
        return
    if ruling.verdict != "deny" and run.ask:
        answer = run.ask(Question(f"Attach {name}", ruling.reason, choices=("yes", "no")))
        run.cancel.check()
        if answer.choice == "yes":
            context.agreed.update(ruling.waives, [real])
            return
    raise UsageError(f"{name} cannot be attached, so nothing was sent. {ruling.reason}")


def check_plan(context: ToolContext, plan: Plan) -> Ruling:
    """The strictest ruling on all that `plan` does: its tool, command, host and paths."""
    rules = context.workspace.permissions
    if not rules and not context.guards:
        return ALLOWED  # secrets are a zone, which the policy refuses
    rulings = [rules.ruling(rule) for rule in rules.naming(plan)] if rules else []
    for path, writing in _touched(context, plan):
        if rulings and rulings[-1].verdict == "deny":
            break
        context.run.cancel.check()
        rulings.append(check(context, path, writing=writing))
    if plan.effect == "shell" and strictest(rulings).verdict != "deny":
        from tyke.tools.gate.shell import rulings_on

        rulings += rulings_on(context, plan)
    return strictest(rulings)


def _touched(context: ToolContext, plan: Plan) -> Iterator[tuple[Path, bool]]:
    """Each path, and whether it is written. A folder that is moved or copied takes its files."""
    yield from ((path, False) for path in plan.reads)
    yield from ((path, True) for path in plan.writes)
    if not plan.writes:
        return
    written = set(plan.writes)
    new = [path for path in plan.writes if not os.path.lexists(path)]
    for source in (*plan.reads, *plan.writes):
        if source.is_symlink() or not source.is_dir():
            continue
        targets = [path for path in new if path.name == source.name] or new
        for path in source.rglob("*"):
            moved = source in written
            if moved or context.workspace.zone(path, writing=False) != "secret":  # not copied
                yield path, moved
                yield from ((target / path.relative_to(source), True) for target in targets)
