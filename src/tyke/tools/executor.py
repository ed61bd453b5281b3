"""Takes a call from the model to its result: plan, decide, ask, snapshot, run, clip."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from tyke.core.errors import ApprovalError, LimitError, ToolError, TykeError, suggest, worded
from tyke.core.messages import Status, ToolCall, ToolResult
from tyke.core.text import truncate
from tyke.safety.deadline import within
from tyke.safety.plan import Plan, ToolOutput
from tyke.tools import approval
from tyke.tools.arguments import fit
from tyke.tools.base import ToolContext
from tyke.tools.catalog import canonical

if TYPE_CHECKING:
    from tyke.safety.undo import UndoStep

DISPLAY_BYTES = 200_000
PROTECTED = "\nThis path is protected: no flag allows it, only a yes on a terminal."


def dispatch(
    call: ToolCall,
    context: ToolContext,
    step: Callable[[], UndoStep] | None,
    *,
    preview: bool,
    planned: Callable[[ToolCall, Plan], None] | None = None,
) -> ToolResult:
    """`step` gives the run's undo step, if any. With `preview`, the call is shown and not run."""
    changed: list[str] = []
    status: Status
    plan = undo = None
    try:
        tools = context.tools()
        name = call.name if call.name in tools else canonical(call.name)
        if name not in tools:
            hint = suggest(call.name, tools) or f" There are: {', '.join(tools) or 'none'}."
            raise ToolError(f"There is no tool {call.name}.{hint}")
        plan = tools[name].plan(context, fit(call.args, tools[name].spec))
        plan = replace(plan, scope=plan.scope or name, tool=name)
        if planned:
            planned(call, plan)
        if preview or not approval.allowed(plan, context):
            return _shown(call, plan, PROTECTED * (approval.zone_of(plan, context) == "protected"))
        undo = step() if step and _may_write(plan, context) else None
        if undo and (risks := _save(plan, context, undo)):
            return _shown(call, plan, f"\nIt needs a yes or -y: {approval.risk_warning(risks)}.")
        output = _carry_out(plan, context, undo, changed)
        status = "error" if output.failed else "ok"
    except (LimitError, ApprovalError):
        raise
    except approval.Refused as refusal:
        output, status = ToolOutput(f"Refused, so nothing was done. {refusal}"), "denied"
    except (Exception, SystemExit) as error:
        label = "" if context.run.direct else "Error: "
        output, status = ToolOutput(label + _explain(error, context)), "error"
    # Redact first: a secret that has been cut in two is no longer recognised.
    text = truncate(context.run.redact(output.text), context.room, plan.advice if plan else "")
    if plan and plan.effect == "shell" and status != "denied":
        if undo and changed:
            text += f"\n(Changed: {undo.describe(changed)})"
        elif not output.pending and not context.run.direct:
            text += "\n(No file changed.)"
    display = truncate(context.run.redact(output.display), DISPLAY_BYTES)
    return ToolResult(
        call.id,
        call.name,
        text,
        status,
        display,
        tuple(changed),
        output.images,
        output.empty,
        output.pending,
        diff=bool(display and plan and plan.kind == "diff"),
        pictures=output.pictures,
        data=output.data,
    )


def _shown(call: ToolCall, plan: Plan, why: str) -> ToolResult:
    text = "Not run: it needs approval."
    return ToolResult(
        call.id, call.name, text, "preview", plan.detail + why, diff=plan.kind == "diff"
    )


def _may_write(plan: Plan, context: ToolContext) -> bool:
    if plan.effect == "shell":
        return not (context.mode == "plan" and plan.confined)
    return bool(plan.writes or plan.saves)


def _save(plan: Plan, context: ToolContext, undo: UndoStep) -> dict[str, str]:
    """Take undo's snapshot. Returns what it lacks, if that needs a yes and nobody can give one."""
    paths = None if plan.effect == "shell" else (*plan.writes, *plan.saves)
    at_risk = undo.before(paths, context.run)
    if not (risks := approval.unagreed_risks(plan, at_risk, context)):
        return {}
    undo.abandon()  # what the person edits while the question waits is not the call's doing
    if not context.run.ask:
        return risks
    approval.accept_risks(plan, risks, context)
    undo.before(paths, context.run)
    return {}


def _carry_out(
    plan: Plan, context: ToolContext, undo: UndoStep | None, changed: list[str]
) -> ToolOutput:
    run, output = context.run, ToolOutput("")
    if context.resources.peek("jobs"):
        from tyke.safety.sandbox import watch

        watch.expect((*plan.writes, *plan.saves))
    try:
        given = within(plan.timeout, run.cancel, plan.run, acts=plan.effect != "read")
        output = ToolOutput(given) if isinstance(given, str) else given
    finally:
        if undo:  # told even after an interrupt
            changed += undo.after(git=not output.git_sealed)
            run.changed.update(dict.fromkeys(changed))
            run.ignored, run.irreversible = undo.ignored, undo.irreversible
    return output


def _explain(error: BaseException, context: ToolContext) -> str:
    if isinstance(error, TykeError):
        return worded(error, context.run.wordings)
    if isinstance(error, OSError) and error.filename:
        name = str(error.filename2 or error.filename).removeprefix(f"{context.workspace.root}/")
        return f"{error.strerror}: {name}"
    return f"{type(error).__name__}: {error}"
