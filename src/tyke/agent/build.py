"""Decides which workspace and extensions an agent gets. All the wiring is here."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tyke.agent.host import Host
from tyke.config.options import Options
from tyke.config.settings import Settings
from tyke.core import plugins
from tyke.core.conversation import Conversation
from tyke.core.errors import UsageError, suggest
from tyke.core.events import RunIO
from tyke.core.messages import Message
from tyke.core.model import Capabilities, Request
from tyke.safety.workspace import Workspace, claude_folders, project_folders
from tyke.spec import lookup
from tyke.spec.agent_file import AgentSpec
from tyke.tools import catalog
from tyke.tools.base import Tool, ToolContext
from tyke.tools.extension import Extension

if TYPE_CHECKING:
    from tyke.agent.function_files import FunctionFile
    from tyke.extensions.subagents import Delegate
    from tyke.safety.permissions import Permissions

# The groups of the catalog whose tools an extension holds.
TOOL_MODULES = {
    "reading": "tyke.extensions.read_all",
    "web": "tyke.extensions.web.tools",
    "making": "tyke.extensions.dynamic.tools",
    "learning": "tyke.extensions.skills.manage",
    "ready-made": "tyke.extensions.skills",
}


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
    home, guest, small = agent.home, options.guest, capabilities.small
    names_servers = bool(agent.mcp_servers or agent.mcp_tools or options.mcp_servers)
    acts = bool(tool_names or functions or agent.agents or names_servers)  # else a text filter
    trusted = acts and not guest  # a guest's agent runs no code of its own, and reads none of ours
    at_home = trusted and bool(tool_names)
    coder = acts and is_coder(agent)
    shares_agents = trusted and coder and _has_shared_agents(root)
    delegates = agent.agents and options.tools != ("none",)
    serves = trusted and (names_servers or (root / ".mcp.json").is_file())
    # The user's notes are about work on files, and would mislead an agent with other tools.
    users = "read_file" in tool_names or "bash" in tool_names
    # A batch's items each have a shell of their own, which must not be started in this folder.
    shell = at_home and not host.workspace_for
    entries = [] if guest else plugins.entries("tyke.extensions").values()
    offline, llama_server = options.offline or guest, settings.config.get("llama_server")

    # Hooks are called in this order, and of two tools with one name the later wins.
    table = [
        _row(home, "extensions.memory:Memory", home, tool_names, has_tools=acts),
        _row(True, "agent.prompt:OwnPrompt", agent),
        _row(acts, "agent.toolsets:BuiltinTools", tool_names, load_tool),
        _row(acts, "agent.toolsets:Learnt", "tyke.extensions.skills", "skills", "skills"),
        _row(trusted, "agent.toolsets:Learnt", "tyke.extensions.dynamic.tools", "defined", "tools"),
        _row(shares_agents, "extensions.subagents:ProjectAgents", agent, delegate),
        _row(acts, "agent.toolsets:Functions", functions),
        guard(root) if trusted else None,  # before the notes, whose imports it guards
        _row(acts, "extensions.project_notes:ProjectNotes", users=users, guest=guest),
        _row(acts, "extensions.environment:Environment", workspace=at_home, shell=shell),
        _row(delegates, "extensions.subagents:Subagents", agent, root, delegate),
        _row(serves and _has("mcp"), "extensions.mcp:McpServers", agent, options, root, tool_names),
        _row(at_home, "extensions.agent_skills:AgentSkills"),
        _row(coder and not small, "extensions.coding:Coding", options, tool_names, functions),
        _row(coder and not options.scripted, "extensions.coding.read_before_write:ReadBeforeWrite"),
        _row(acts and home and agent.journey, "extensions.journey:Onboarding", home),
        *(_row(True, "agent.plugins:Plugin", entry, with_tools=acts) for entry in entries),
        _row(True, "extensions.small_model:model_help", acts and small, offline, llama_server),
    ]
    return [extension for extension in table if extension is not None]


def guard(root: Path) -> Extension | None:
    """The extension that brings hooks to the gate, if the workspace has any settings."""
    folders = _with_settings(root)
    return _row(folders, "extensions.claude_code:ClaudeCode", folders, root)


def in_parts(context: ToolContext, request: Request, message: Message) -> tuple[Extension, Message]:
    """For attachments that exceed the window: a shorter message, and the extension to answer it."""
    from tyke.extensions.read_all.long_input import LongInput

    extension = LongInput()
    return extension, extension.shortened(context, request, message)


def _row(condition: object, place: str, /, *args: object, **keywords: object) -> Extension | None:
    """The extension at `place`, which is `module:name` under tyke, if `condition` holds."""
    if not condition:
        return None
    module, name = place.split(":")
    extension: Extension = getattr(import_module(f"tyke.{module}"), name)(*args, **keywords)
    return extension


def _has(folder: str) -> bool:
    """An export and the hosted lab go without what needs compiled libraries."""
    return find_spec(f"tyke.extensions.{folder}") is not None


def load_tool(name: str) -> Tool:
    """Any tool of the catalog, wherever its code is."""
    return catalog.load(name, TOOL_MODULES.get(catalog.BUILT_IN.get(name, "")))


def invitation(agent: AgentSpec) -> Callable[[Conversation, RunIO], None] | None:
    """What a chat calls before each message that it takes, for an agent that speaks first."""
    if agent.journey and agent.home:
        from tyke.extensions.journey import invite

        return partial(invite, agent.home)
    return None


def is_coder(agent: AgentSpec) -> bool:
    return lookup.identity(agent) == "coder"


def workspace(
    root: Path, agent: AgentSpec, options: Options, settings: Settings, host: Host
) -> Workspace:
    """The folders that an agent works in, with its rules. Its own code is protected there."""
    if host.workspace:
        space = host.workspace
    else:
        protect = tuple(path.resolve() for path in (agent.path, *options.functions) if path)
        rules = _permissions(settings, None if options.guest else root)
        space = Workspace(root, agent.home, protect, rules)
        for folder in options.add_dirs:
            space = space.adding(folder)
    if code := [path for file in function_files(agent, options) for path in file.sources]:
        space = replace(space, protect=(*space.protect, *code))
    if own := agent.rules:  # a sub-agent's workspace already has its parent's
        space = replace(space, permissions=space.permissions | own if space.permissions else own)
    return space


def function_files(agent: AgentSpec, options: Options) -> list[FunctionFile]:
    """Those that the header adds, as they are now. Nothing in them is run."""
    if not (agent.functions and agent.path) or options.guest or options.tools == ("none",):
        return []
    from tyke.agent.function_files import FunctionFile

    given = [path.resolve() for path in options.functions]
    return [FunctionFile(path, agent.path) for path in agent.functions if path not in given]


def _permissions(settings: Settings, project: Path | None) -> Permissions | None:
    """The rules of `config.toml`, and those of Claude Code's settings that need no trust."""
    rules = _configured_rules(settings)
    if project and (folders := _with_settings(project)):
        from tyke.extensions.claude_code.settings import restrictions

        theirs = restrictions(folders, project)
        return rules | theirs if rules else theirs
    return rules


def _with_settings(root: Path) -> list[Path]:
    folders = claude_folders(root)
    if closed := [folder for folder in folders if not os.access(folder, os.R_OK | os.X_OK)]:
        raise UsageError(f"{closed[0]} cannot be read, so its rules and hooks cannot be applied.")
    return [folder for folder in folders if any(folder.glob("settings*.json"))]


def _has_shared_agents(root: Path) -> bool:
    return any(any(lookup.shared_in(folder)) for folder in (*project_folders(root), Path.home()))


def _configured_rules(settings: Settings) -> Permissions | None:
    if not (table := settings.config.get("permissions")):
        return None
    from tyke.safety.permissions import Permissions

    rules = Permissions.from_table(table, source=str(settings.config_path))
    # Glob or MultiEdit, copied from Claude Code's settings, must restrict the tool that it means.
    deny, ask = (
        tuple(r if r.kind else replace(r, tool=catalog.canonical(r.tool)) for r in each)
        for each in (rules.deny, rules.ask)
    )
    rules = replace(rules, deny=deny, ask=ask)
    for name in rules.tools:
        if name not in catalog.BUILT_IN and (hint := suggest(name, catalog.BUILT_IN)):
            settings.warnings.append(f"{settings.config_path}: a rule names no tool {name}.{hint}")
    return rules
