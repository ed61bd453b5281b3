"""What a front end may choose about a run. The command line's flags map onto it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tyke.core.messages import Json
from tyke.core.model import Think
from tyke.safety.policy import Mode


@dataclass(frozen=True, eq=False, repr=False)  # it holds keys
class Options:
    """None leaves a choice to the environment, the agent file and `config.toml`."""

    agent: str | None = None  # a name or a path
    cwd: Path | None = None  # the workspace
    add_dirs: tuple[Path, ...] = ()  # further folders of it
    system: str | None = None  # extra instructions
    schema: Json | None = None

    model: str | None = None
    provider: str | None = None
    fallback: tuple[str, ...] | None = None
    tool_mode: str | None = None
    keys: Mapping[str, str] = field(default_factory=dict)  # by variable name
    api_key: str | None = None  # for `model` alone
    base_url: str | None = None  # likewise
    scripted: bool = False  # the model is a test's script, which cannot react to a call sent back
    offline: bool = False
    think: Think | None = None
    temperature: float | None = None
    window: int | None = None  # the model's context window, in tokens
    options: Mapping[str, Any] = field(default_factory=dict)  # go into each request as they are

    tools: tuple[str, ...] | None = None  # names and sets, or +name and -name
    functions: tuple[Path, ...] = ()
    mcp: bool = True  # whether MCP servers may start
    mcp_servers: Json = field(default_factory=dict)  # the program's own, which need no trust
    mode: Mode | None = None
    usual_mode: Mode | None = None  # with no `mode`: the default, in place of the folder's own
    allow_hosts: tuple[str, ...] = ()
    allow_net: bool = False
    sandbox: bool = True
    guest: bool = False  # a stranger's agent: no Python tools, keys, Agent Skills or undo of ours

    max_turns: int | None = None
    max_cost: float | None = None
    timeout: float | None = None

    resume: str | None = None  # a conversation's id, or "" for the workspace's latest
    own_latest: bool = False  # "the latest" means that of `agent`, not of any agent
    log: bool = True
    priced: bool = False  # someone will see the cost, so it is worth working out
    debug: bool = False  # report model traffic as notices

    def for_subagent(self, cwd: Path) -> "Options":
        """The same rights, without what is particular to the parent's task."""
        # The parent's clock and its count of turns already bind the sub-agent.
        unset: dict[str, Any] = dict.fromkeys(
            ("system", "schema", "tools", "resume", "timeout", "max_turns")
        )
        return replace(self, cwd=cwd, functions=(), mcp=False, mcp_servers={}, log=False, **unset)
