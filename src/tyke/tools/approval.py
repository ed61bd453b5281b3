"""Decides whether a plan runs: by the deny rules, the mode, the allow rules, then the person."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from tyke.core import paths
from tyke.core.errors import ToolError
from tyke.core.events import Answer, Notice, Question
from tyke.safety.plan import Plan
from tyke.safety.policy import ZONES, Effect, Ruling, Verdict, Zone, decide
from tyke.tools import gate
from tyke.tools.base import ToolContext

if TYPE_CHECKING:
    from tyke.safety.permissions import Permissions

DENIALS = {
    "secret": "That would touch files that hold secrets, which no tool may do.",
    "outside": "That path is outside the workspace. Use a path inside it.",
}
PLAN_MODE = "This is plan mode, which changes nothing. Put this step in your plan instead."
ANSWERS = {
    "ask": "No flag allows it, only an allow rule or a yes on a terminal.",
    "always_ask": "No flag allows it, only a yes on a terminal.",
}
MOST_AGREED = 100
WARNINGS = {
    "outside": ", outside the workspace",
    "protected": ", a protected path",
    "git": ", inside .git",
}


class Refused(ToolError):
    """The policy or the person said no."""


def allowed(plan: Plan, context: ToolContext) -> bool:
    """True to run it and False to only show it; Refused otherwise."""
    ruling = gate.check_plan(context, plan)
    if ruling.verdict == "deny":
        raise Refused(f"{ruling.reason} Do not work around it.")
    if not _settle(plan, ruling, context):
        return False
    context.agreed.update(ruling.waives, plan.reads, plan.writes)
    return True


def _settle(plan: Plan, ruling: Ruling, context: ToolContext) -> bool:
    run, root, rules = context.run, context.workspace.root, rules_in_force(context)
    if ruling.verdict == "always_ask":
        plan = replace(plan, needs_approval=True)
    if ruling.reason:
        plan = replace(plan, title=f"{ruling.reason} {plan.title or f'Call {plan.scope}'}")
    zone = zone_of(plan, context)
    reading = zone == "outside" and plan.effect == "read" and not plan.writes
    if reading and rules and rules.allows(plan, "read", root, outside=True):
        zone = "inside"
    open_ = _unsettled(plan, zone, context, rules, doubted=ruling.verdict == "ask")
    if not open_:
        return True
    if "deny" in open_.values() or (context.mode == "plan" and not run.ask):
        raise Refused(DENIALS.get(zone, PLAN_MODE))
    if run.ask is None or "preview" in open_.values():
        if ruling.reason:  # or the person would try -y, which does not answer it
            run.emit(Notice(run.redact(f"{ruling.reason} {ANSWERS[ruling.verdict]}"), "warn"))
        return False
    lasting = {} if "always_ask" in open_.values() else _lasting_rules(plan, context)
    # A right is never given to the tool as a whole, only to the commands that rules can name.
    always = bool(lasting) if plan.rights else "always_ask" not in open_.values()
    question = _question(plan, zone, context)
    answer = _put(replace(question, always=always, rules=tuple(lasting.get("allow", ()))), context)
    once_is_enough = plan.effect == "web" and context.mode in ("auto", "plan")
    if lasting and (answer.choice == "project" or (answer.choice == "always" and plan.rights)):
        _keep(lasting, context, in_project=answer.choice == "project")
    elif always and (answer.choice == "always" or once_is_enough):
        run.conversation.remember("allowed", [*run.conversation.state.get("allowed", []), *open_])
    return True


def require_approval(plan: Plan, context: ToolContext) -> None:
    """For a plan that comes up in mid-call, when it is too late for a preview."""
    if not allowed(plan, context):
        flag = f"--allow-host {plan.scope}" if plan.effect == "web" else "-y"
        raise Refused(f"{plan.title}: that needs approval ({flag}).")


def unagreed_risks(plan: Plan, at_risk: Mapping[str, str], context: ToolContext) -> dict[str, str]:
    """Of the paths that undo has no copy of, those that the person must be asked about first."""
    if context.mode == "yolo" or plan.tool == "move_file" or not at_risk:  # undo moves it back
        return {}
    if plan.effect != "shell":
        return dict(at_risk)
    from tyke.safety import commands, rights

    if plan.command and rights.only_reads(commands.parse(plan.command)):
        return {}
    agreed = context.run.conversation.state.get("beyond undo", [])
    return {path: why for path, why in at_risk.items() if path not in agreed and why not in agreed}


def accept_risks(plan: Plan, risks: Mapping[str, str], context: ToolContext) -> None:
    """Ask, or raise Refused. For commands, a yes holds for the conversation."""
    question = _question(plan, "inside", context)
    title = f"{question.title}, though {risk_warning(risks)}"
    _put(replace(question, title=title), context)
    if plan.effect == "shell":
        conversation = context.run.conversation
        # Past a point, what is agreed is the reason, such as a workspace with too many files.
        agreed = risks if len(risks) <= MOST_AGREED else risks.values()
        earlier = conversation.state.get("beyond undo", [])
        conversation.remember("beyond undo", list(dict.fromkeys([*earlier, *agreed])))


def risk_warning(risks: Mapping[str, str]) -> str:
    from tyke.safety.changes import with_reasons

    return f"undo could not bring back {with_reasons(risks)}"


def rules_in_force(context: ToolContext) -> Permissions | None:
    """Those of the settings, of this project and of this conversation; None if there are none."""
    rules, said = context.workspace.permissions, context.run.conversation.state.get("rules")
    if said or os.path.exists(os.path.join(paths.config_dir(), "permissions.json")):
        from tyke.safety import project_rules
        from tyke.safety.permissions import Permissions

        rules = (rules or Permissions()) | project_rules.load(context.workspace.root)
        rules |= Permissions.from_table(said or {}, "this conversation", project_rules.KEYS)
    for trusted in context.trusted_rules:
        rules = rules | trusted if rules else trusted
    return rules


def zone_of(plan: Plan, context: ToolContext) -> Zone:
    """The most restricted zone that `plan` touches."""
    zones = [context.workspace.zone(path, writing=False) for path in plan.reads]
    zones += [context.workspace.zone(path, writing=True) for path in plan.writes]
    return max(zones, key=ZONES.index, default="inside")


def _unsettled(
    plan: Plan, zone: Zone, context: ToolContext, rules: Permissions | None, *, doubted: bool
) -> dict[str, Verdict]:
    """What keeps `plan` from just running, under the keys by which "always" is remembered."""
    granted = {
        *context.run.conversation.state.get("allowed", []),
        *(f"web:{host}" for host in context.network.opened),
    }
    open_: dict[str, Verdict] = {}
    effects: list[Effect] = [plan.effect, "write"] if plan.writes else [plan.effect]
    for effect in effects:
        key, interactive = f"{effect}:{plan.scope}", context.run.ask is not None
        verdict = decide(
            context.mode, effect, zone, confined=plan.confined, interactive=interactive
        )
        if doubted and verdict == "allow":
            verdict = "ask"
        if plan.needs_approval and verdict in ("allow", "ask"):
            verdict = "always_ask"
        if plan.rights and verdict in ("allow", "ask"):
            verdict = "ask"
            granted.discard(key)
        if verdict == "ask" and not plan.again:
            settled = key in granted or (rules and _covered(plan, effect, rules, context))
            verdict = "allow" if settled else verdict
        if verdict != "allow":
            open_[key] = verdict
    return open_


def _covered(plan: Plan, effect: Effect, rules: Permissions, context: ToolContext) -> bool:
    root = context.workspace.root
    if effect == "shell" and plan.command:
        return rules.allows(plan, "command", root)
    if effect == "web" and plan.url:
        return rules.allows(plan, "host", root)
    return rules.allows(plan, "write" if effect == "write" and plan.writes else None, root)


def _lasting_rules(plan: Plan, context: ToolContext) -> dict[str, list[str]]:
    """The lists of rules under which `plan` would run unasked from now on; empty if none would."""
    from tyke.safety import commands, patterns, rights
    from tyke.safety.permissions import command_rules

    if plan.command:
        line = commands.parse(plan.command)
        if not line.simple:
            return {}
        lists = {"allow": command_rules(line.commands)}
        if plan.again:
            working = command_rules(w for w in line.commands if w[0] not in rights.FILTERS)
            lists |= dict.fromkeys(plan.rights, working)
        return lists
    allow = []
    if plan.url:
        host, port = patterns.split_host(plan.url)
        host = f"[{host}]" if ":" in host else host
        allow.append(f"fetch_url({host}{f':{port}' if port else ''})")
    if plan.tool and plan.writes:
        allow.append(f"{plan.tool}(./**)")
    elif plan.tool and not plan.url:
        allow.append(plan.tool)
    return {"allow": allow} if allow else {}


def _keep(lists: Mapping[str, list[str]], context: ToolContext, *, in_project: bool) -> None:
    from tyke.safety import project_rules

    # The question showed the rules with their secrets masked, and none is written down.
    lists = {key: list(map(context.run.redact, rules)) for key, rules in lists.items()}
    conversation = context.run.conversation
    if in_project:
        project_rules.add(context.workspace.root, lists)
    else:
        conversation.remember(
            "rules", project_rules.merged(conversation.state.get("rules", {}), lists)
        )


def _put(question: Question, context: ToolContext) -> Answer:
    assert context.run.ask
    answer = context.run.ask(question)
    context.run.cancel.check()
    if answer.choice in ("no", "skip"):
        raise Refused(f"The user said no{f': {answer.text}' if answer.text else '.'}")
    return answer


def _question(plan: Plan, zone: Zone, context: ToolContext) -> Question:
    title = (plan.title or f"Call {plan.scope}") + WARNINGS.get(zone, "")
    if plan.effect == "shell":
        title += "" if plan.confined else ", with no sandbox"
        return Question(title, plan.detail, "command", call_id=context.call_id)
    return Question(title, plan.detail, plan.kind, call_id=context.call_id)
