"""What a program that holds a session may supply in place of tyke's usual means."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tyke.core.limits import UsageLimits
    from tyke.core.messages import ToolCall
    from tyke.models.http import Transport
    from tyke.safety.plan import Plan
    from tyke.safety.secrets import Secrets
    from tyke.safety.undo import UndoStep
    from tyke.safety.workspace import Workspace


@dataclass(frozen=True, eq=False, repr=False)
class Host:
    """The lab, a batch and a parent agent each fill in a few. Sub-agents get the same."""

    transport: Transport | None = None  # carries requests to the model, and those of web tools
    secrets: Secrets | None = None
    workspace: Workspace | None = None
    workspace_for: Callable[[ToolCall], Workspace] | None = None  # where one call runs
    step: Callable[[], UndoStep] | None = None  # saves what a call may change; the host closes it
    budget: UsageLimits | None = None  # limits that several runs share
    planned: Callable[[ToolCall, Plan], None] | None = None  # sees each plan before the policy does
