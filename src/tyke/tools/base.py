"""What a tool is, and what it is given to work with."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from tyke.core.messages import Json
from tyke.core.model import Capabilities, Send, ToolSpec
from tyke.core.resources import Resources
from tyke.core.run_context import RunContext
from tyke.safety.policy import Mode, Ruling
from tyke.safety.workspace import Workspace

if TYPE_CHECKING:
    from tyke.models.http import Transport
    from tyke.safety.permissions import Permissions
    from tyke.safety.plan import Plan
    from tyke.safety.sandbox import Shell
    from tyke.safety.secrets import Secrets
    from tyke.safety.undo import UndoStep


class NetworkPolicy(NamedTuple):
    """How far the web tools and skills may go."""

    opened: tuple[str, ...] = ()  # --allow-host: approved already, and may be private
    only: tuple[str, ...] | None = None  # the header's allow_hosts: no other host
    offline: bool = False  # loopback alone


class Guard(Protocol):
    """A program that has a say in which files are read and written, such as a hook."""

    def ruling(self, context: ToolContext, path: Path, *, writing: bool) -> Ruling: ...

    def guards_reads(self) -> bool: ...

    def misses_commands(self, *, writing: bool) -> bool:
        """Whether it guards reads or, with `writing`, writes, and yet is shown no command."""


@dataclass(frozen=True, eq=False, repr=False)
class ToolContext:
    """A tool gets this by naming it as the type of its first parameter."""

    workspace: Workspace
    run: RunContext  # emit, ask, cancel and the conversation
    mode: Mode
    network: NetworkPolicy
    secrets: Secrets
    setting: Callable[[str], str | None]  # a variable such as SEARXNG_URL
    shell: Callable[[], Shell]  # probes for a sandbox when first called
    tools: Callable[[], Mapping[str, Tool]]  # those on offer now
    room: int  # the bytes of a result that the model gets
    approve: Callable[[Plan], None]  # puts a further plan to the policy; ToolError if refused
    transport: Transport | None = None  # in place of this machine's sockets
    capabilities: Capabilities = field(default_factory=Capabilities)  # of the model
    resources: Resources = field(default_factory=Resources)  # what outlives a run
    trusted_rules: list[Permissions] = field(default_factory=list)  # added for this run alone
    step: Callable[[], UndoStep] | None = None  # gives the run's undo step, if it has one
    ask_model: Send | None = None  # a request on the side, which counts towards the run's cost
    guards: list[Guard] = field(default_factory=list)  # added for this run alone
    call_id: str = ""  # during a call
    tool: str = ""  # likewise
    agreed: set[object] = field(default_factory=set)  # the call's approved paths and ask rules
    dry_run: bool = False  # the request is only shown, so nothing may be started for it


class Tool(NamedTuple):
    spec: ToolSpec
    plan: Callable[[ToolContext, Json], Plan]  # gets arguments that fit the schema
