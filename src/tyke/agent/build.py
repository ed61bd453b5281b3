"""Decides which extensions an agent gets. All the wiring is here."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tyke.agent.host import Host
from tyke.config.options import Options
from tyke.config.settings import Settings
from tyke.core import plugins
from tyke.core.errors import suggest
from tyke.core.model import Capabilities
from tyke.extensions import Delegate
from tyke.extensions.small_model import model_help
from tyke.safety.workspace import claude_folders, project_folders
from tyke.spec import lookup
from tyke.spec.agent_file import AgentSpec
from tyke.tools.catalog import BUILT_IN, select
from tyke.tools.extension import Extension

if TYPE_CHECKING:
    from tyke.safety.permissions import Permissions


def extensions(
    agent: AgentSpec,
    options: Options,
    settings: Settings,
    *,
    root: Path,
    host: Host,
    tool_names: Sequence[str],
    functions: Sequence[Callable[..., Any]],
    capabilities: Capabilities,
    delegate: Delegate,
) -> list[Extension]:
    """Fresh extensions for one run. Each is imported only for an agent that needs it."""
    wants_mcp = bool(agent.mcp_servers or agent.mcp_tools)
    acts = bool(tool_names or functions or agent.agents or wants_mcp)
    installed: list[Extension] = []
    for entry in () if options.guest else plugins.entries("tyke.extensions").values():
        from tyke.agent.plugins import Plugin

        installed.append(Plugin(entry, with_tools=acts))
    found: list[Extension] = []
    if agent.home:  # first, so that a tool of the agent's own wins a clash of names
        from tyke.extensions.memory import Memory

        found.append(Memory(agent.home, tool_names, has_tools=acts))
    if not acts:  # a text filter
        return [*found, *installed, model_help(False, True, None)]
    from tyke.agent import toolsets
    from tyke.extensions import project_notes as project
    from tyke.extensions.environment import Environment

    trusted = not options.guest  # a guest's agent runs no code of its own, and reads none of ours
    found += [toolsets.BuiltinTools(tool_names), toolsets.HttpSkills()]
    if trusted:
        found.append(toolsets.DynamicTools())
    if trusted and is_coder(agent) and _has_shared_agents(root):
        from tyke.extensions.subagents import ProjectAgents

        found.append(ProjectAgents(agent, delegate))  # before the user's functions, which win
    # The user's notes are about work on files, and would mislead an agent with other tools.
    users = "read_file" in tool_names or "bash" in tool_names
    found += [toolsets.Functions(functions), project.ProjectNotes(users=users, guest=options.guest)]
    if trusted and (folders := _with_settings(root)):
        from tyke.extensions.claude_code import ClaudeCode

        found.append(ClaudeCode(folders, root))
    # A batch's items each have a shell of their own, which must not be started in this folder.
    at_home = trusted and bool(tool_names)
    found.append(Environment(workspace=at_home, shell=at_home and not host.workspace_for))
    if agent.agents and options.tools != ("none",):
        from tyke.extensions.subagents import Subagents

        found.append(Subagents(agent, root, delegate))
    if trusted and (wants_mcp or (root / ".mcp.json").is_file()):
        from tyke.extensions.mcp import McpServers

        found.append(McpServers(agent, options, root, tool_names))
    if trusted and tool_names:
        from tyke.extensions.agent_skills import AgentSkills

        found.append(AgentSkills())
    if is_coder(agent) and not capabilities.small:
        from tyke.extensions.coding import Coding

        asked = select(
            [word for word in options.tools or () if word[0] != "-"], warn=lambda _: None
        )
        own = [getattr(function, "__name__", "") for function in functions]
        # Without the shell, nothing stands in for the tools that would be left out.
        found.append(Coding([*asked, *own] if "bash" in tool_names else tool_names))
    if is_coder(agent) and not options.scripted:
        from tyke.extensions.coding.read_before_write import ReadBeforeWrite

        found.append(ReadBeforeWrite())
    if agent.journey and agent.home:
        from tyke.extensions.journey import Onboarding

        found.append(Onboarding(agent.home))
    found += installed
    offline = options.offline or options.guest
    return [*found, model_help(capabilities.small, offline, settings.config.get("llama_server"))]


def is_coder(agent: AgentSpec) -> bool:
    return lookup.identity(agent) == "coder"


def permissions(settings: Settings, project: Path | None = None) -> Permissions | None:
    """The rules of `config.toml`, and those of Claude Code's settings that need no trust."""
    rules = _configured_rules(settings)
    if project and (folders := _with_settings(project)):
        from tyke.extensions.claude_code.settings import restrictions

        theirs = restrictions(folders, project)
        return rules | theirs if rules else theirs
    return rules


def _with_settings(root: Path) -> list[Path]:
    return [folder for folder in claude_folders(root) if any(folder.glob("settings*.json"))]


def _has_shared_agents(root: Path) -> bool:
    return any(any(lookup.shared_in(folder)) for folder in (*project_folders(root), Path.home()))


def _configured_rules(settings: Settings) -> Permissions | None:
    if not (table := settings.config.get("permissions")):
        return None
    from tyke.safety.permissions import Permissions

    rules = Permissions.from_table(table, source=str(settings.config_path))
    for name in rules.tools:
        if name not in BUILT_IN and (hint := suggest(name, BUILT_IN)):
            settings.warnings.append(f"{settings.config_path}: a rule names no tool {name}.{hint}")
    return rules
