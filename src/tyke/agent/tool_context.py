"""Makes the ToolContext of a run, with the shell and the undo step that its tools share."""

from __future__ import annotations

import os
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tyke.config.options import Options
from tyke.config.settings import Settings
from tyke.core.compaction import result_limit
from tyke.core.model import Capabilities
from tyke.core.resources import Resources
from tyke.core.run_context import RunContext
from tyke.safety.policy import Mode
from tyke.safety.secrets import Secrets
from tyke.safety.workspace import Workspace
from tyke.spec.agent_file import AgentSpec
from tyke.tools.base import NetworkPolicy, ToolContext

if TYPE_CHECKING:
    from tyke.models.http import Transport
    from tyke.safety.plan import Plan
    from tyke.safety.sandbox import Shell
    from tyke.safety.undo import UndoStep


@dataclass(eq=False, repr=False)
class _LazyShell:
    """Starts the conversation's shell when a tool first needs it."""

    workspace: Workspace
    resources: Resources
    secrets: Secrets
    sandbox: bool
    allow_net: bool
    allow_read: tuple[Path, ...]

    def __call__(self) -> Shell:
        # A run under other settings must not get a shell that was made under the old ones.
        key = f"shell {self.workspace} {self.sandbox} {self.allow_net} {self.allow_read}"
        return self.resources.get(key, self._start)

    def _start(self) -> Shell:
        from tyke.safety.sandbox import Shell

        return Shell(
            self.workspace,
            sandbox=self.sandbox,
            allow_net=self.allow_net,
            allow_read=self.allow_read,
            redact=self.secrets.redact,
        )


def moved(context: ToolContext, workspace: Workspace) -> ToolContext:
    """`context` for a call that runs in another folder."""
    assert isinstance(context.shell, _LazyShell)
    return replace(context, workspace=workspace, shell=replace(context.shell, workspace=workspace))


def open_context(
    run: RunContext,
    *,
    agent: AgentSpec,
    options: Options,
    settings: Settings,
    workspace: Workspace,
    secrets: Secrets,
    mode: Mode,
    resources: Resources,
    capabilities: Capabilities,
    transport: Transport | None,
) -> ToolContext:
    def setting(name: str) -> str | None:
        return None if options.guest and name in settings.key_names else settings.get(name)

    def approve(plan: Plan) -> None:
        from tyke.tools.approval import require_approval

        require_approval(plan, context)

    net = (options.allow_net or settings.config.get("allow_net", False)) and not options.offline
    names = settings.config.get("allow_read", ())
    allow_read = tuple(workspace.root / os.path.expanduser(str(name)) for name in names)
    if (agent.tools or options.tools) and not options.guest:
        from tyke.safety.known_secrets import learn_workspace

        for root in workspace.roots:
            learn_workspace(secrets, root)
    context = ToolContext(
        workspace,
        run,
        mode,
        NetworkPolicy(options.allow_hosts, agent.allow_hosts, options.offline),
        secrets,
        setting,
        shell=_LazyShell(workspace, resources, secrets, options.sandbox, net, allow_read),
        tools=dict,
        room=result_limit(0 if capabilities.small else capabilities.window),
        approve=approve,
        transport=transport,
        capabilities=capabilities,
        resources=resources,
    )
    return context


def open_step(context: ToolContext, cleanup: ExitStack) -> UndoStep:
    """The run's undo step, named for its prompt if that is logged."""
    from tyke.safety.undo import UndoStep

    run, conversation = context.run, context.run.conversation
    label = "a run that was not logged"
    if conversation.path:
        label = next((m.text for m in reversed(conversation.messages) if m.opens_turn), "")
    step = UndoStep(context.workspace, label, conversation=conversation.id, turn=conversation.turn)

    def close() -> None:
        step.close()
        if step.changed is not None:  # with its jobs' changes, and without those that cancel out
            net = dict.fromkeys(step.changed)
            run.changed = {path: None for path in run.changed if path in net} | net
            run.ignored, run.irreversible = step.ignored, step.irreversible
            run.renamed = step.renamed

    cleanup.callback(close)
    return step
