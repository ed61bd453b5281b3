"""Starts an agent's MCP servers and offers their tools."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tyke.config.options import Options
from tyke.core import parts
from tyke.core.errors import ApprovalError, ToolError, TykeError, UsageError, suggest
from tyke.core.events import Emit, Event, Notice, Progress
from tyke.core.model import Request
from tyke.core.text import truncate
from tyke.extensions.mcp.config import (
    FILE,
    WIDE,
    ServerEntry,
    is_trusted,
    keys_in,
    read_shared,
    server_of,
)
from tyke.safety.secrets import Secrets
from tyke.spec import lookup
from tyke.spec.agent_file import AgentSpec
from tyke.tools.base import Tool, ToolContext
from tyke.tools.catalog import select
from tyke.tools.extension import Extension
from tyke.tools.load_errors import warn_once

if TYPE_CHECKING:
    from tyke.extensions.mcp.link import Link
    from tyke.extensions.mcp.pool import Pool


class ServerState(NamedTuple):
    name: str
    problem: str  # why it is not connected, if it is not
    tools: list[str]


class McpServers(Extension):
    def __init__(
        self, agent: AgentSpec, options: Options, root: Path, tool_names: Sequence[str]
    ) -> None:
        self._agent, self._options, self._root, self._tool_names = agent, options, root, tool_names
        self._links: list[tuple[ServerEntry, Link]] = []
        self._tools: dict[str, dict[str, Tool]] = {}  # by server and name
        self._notes: list[tuple[str, str]] = []  # what the servers say about their tools

    def declared(self, secrets: Secrets, emit: Emit) -> list[ServerEntry]:
        """The servers that a run would start. `secrets` learns the keys that they are given."""
        return [entry for entry in self._written(secrets, emit) if not entry.disabled]

    def survey(self, context: ToolContext) -> list[ServerState]:
        """How each server stands, once those that are not running have been tried again."""
        problems: dict[str, str] = {}

        def note(entry: ServerEntry, error: TykeError) -> None:
            problems[entry.name] = str(error)

        entries = self._written(context.secrets, context.run.emit)
        self._connect(context, [entry for entry in entries if not entry.disabled], note, retry=True)
        states = []
        for entry in entries:
            if entry.name in self._tools:
                problem = ""
            elif entry.disabled:
                problem = "Its entry says `disabled`."
            else:
                refused = "You said no to it. `tyke mcp --trust` approves it."
                problem = problems.get(entry.name, refused)
            states.append(ServerState(entry.name, problem, list(self._tools.get(entry.name, ()))))
        return states

    def _written(self, secrets: Secrets, emit: Emit) -> list[ServerEntry]:
        options, agent, path = self._options, self._agent, self._root / FILE
        if not options.mcp or options.tools == ("none",):
            return []
        own = {name: server for name, server in agent.mcp_servers.items() if server is not None}
        borrowed = [name for name in agent.mcp_servers if name not in own]
        # A header that narrows its tools, as a reviewer's does, wants only what it names.
        wide = self._tool_names and {*agent.tools, *self._tool_names} >= {*select(WIDE)}
        try:
            shared = read_shared(path) if wide or borrowed or agent.mcp_tools else {}
        except UsageError as error:
            if borrowed:
                raise
            emit(Notice(f"{error} Its servers are left out.", "warn"))
            shared = {}
        for name in borrowed:
            if name not in shared:
                hint = suggest(name, shared)
                raise UsageError(f'{agent.name} needs the MCP server "{name}" in {path}.{hint}')
        entries = [
            ServerEntry(name, server, None, False)
            if name in agent.mcp_chosen
            else ServerEntry(name, server, agent.path, True)
            for name, server in own.items()
        ]
        entries += [
            ServerEntry(name, server, path, name in borrowed)
            for name, server in shared.items()
            if name in borrowed or ((wide or self._granted(name)) and name not in own)
        ]
        entries = [entry for entry in entries if entry.name not in options.mcp_servers]
        entries += [ServerEntry(name, own, None, True) for name, own in options.mcp_servers.items()]
        for name, secret in (found for entry in entries for found in keys_in(entry.written)):
            secrets.learn(name, secret)
        return entries

    def open(self, context: ToolContext) -> AbstractContextManager[object]:
        tell = partial(_tell, context)

        def leave_out(entry: ServerEntry, error: TykeError) -> None:
            if entry.needed:
                raise error
            tell(Notice(f"Going on without {entry.name}. {error}", "warn"))

        if not context.dry_run:
            self._connect(context, self.declared(context.secrets, tell), leave_out)
        return nullcontext()

    def dry_run_facts(self, context: ToolContext) -> dict[str, str]:
        names = ", ".join(each.name for each in self.declared(context.secrets, context.run.emit))
        return {"mcp": f"{names} (not started: their tools are left out)"} if names else {}

    def tools(self, context: ToolContext) -> Iterable[Tool]:
        for entry, link in self._links:
            if link.changed:
                with suppress(ToolError):  # the next call will tell of that
                    self._take(context, entry, link)
        return [tool for tools in self._tools.values() for tool in tools.values()]

    def before_request(self, context: ToolContext, request: Request) -> Request:
        notes = [(source, truncate(text, context.room)) for source, text in self._notes]
        return replace(request, sections=[*request.sections, *notes])

    def _connect(
        self,
        context: ToolContext,
        entries: Sequence[ServerEntry],
        leave_out: Callable[[ServerEntry, TykeError], None],
        retry: bool = False,
    ) -> None:
        """Start the servers, or find them running, and take their tools."""
        run, tell = context.run, partial(_tell, context)
        ready, name = [], self._options.agent or lookup.identity(self._agent)
        for entry in entries:
            try:
                parts.require("mcp")
                if is_trusted(entry, name, self._root, run):
                    server = server_of(entry, self._agent, self._root, self._options.offline)
                    ready.append((entry, server))
            except (UsageError, ApprovalError) as error:
                leave_out(entry, error)
        if not ready:
            return
        tell(Progress("Starting the MCP servers"))
        pool = _pool(context)
        links = [(entry, pool.link(server, retry=retry or entry.needed)) for entry, server in ready]
        for entry, link in links:
            try:
                self._take(context, entry, link)
                self._links.append((entry, link := pool.link(link.server)))
                self._notes.append((f"the MCP server {entry.name}", link.instructions))
            except ToolError as error:
                leave_out(entry, error)
        tell(Progress("Starting the MCP servers", 0, 0))

    def _take(self, context: ToolContext, entry: ServerEntry, link: Link) -> None:
        """List a server's tools, and keep those that the agent may have."""
        from tyke.extensions.mcp.offer import offer

        pool, granted = _pool(context), self._granted(entry.name)
        listing, own = pool.tools(link, context.run.cancel), dict[str, Tool]()
        removed = [name + end for name in self._agent.mcp_removed for end in ("", "__*")]
        taken = {
            name for server, tools in self._tools.items() if server != entry.name for name in tools
        }
        for listed in listing:
            tool = offer(pool, link.server, listed, taken | own.keys())
            if any(fnmatchcase(tool.spec.name, name) for name in removed):
                continue
            if not granted or any(fnmatchcase(tool.spec.name, name) for name in granted):
                own[tool.spec.name] = tool
        self._tools[entry.name] = own
        for name in link.unusable:
            why = "its description is not valid MCP, which wants an input schema of type object"
            warn_once(
                context, f"The tool {name} of the MCP server {entry.name} is left out: {why}."
            )
        for name in granted:
            if not any(fnmatchcase(each, name) for each in own):
                warn_once(context, f"The MCP server {entry.name} has no tool {name}.")

    def _granted(self, server: str) -> list[str]:
        """The names or patterns in the header's `tools` that mean tools of this server."""
        prefix = f"mcp__{re.sub('[^A-Za-z0-9_-]', '_', server)}"
        named = (f"{name}__*" if name == prefix else name for name in self._agent.mcp_tools)
        return [name for name in named if name.startswith(f"{prefix}__")]


def _tell(context: ToolContext, event: Event) -> None:
    """Once, and not at every turn of a chat."""
    told = context.resources.shared.get("mcp notices", set[Event])
    if event not in told:
        told.add(event)
        context.run.emit(event)


def _pool(context: ToolContext) -> Pool:
    from tyke.extensions.mcp.pool import Pool  # it loads the SDK, which takes about a second

    return context.resources.shared.get("mcp", lambda: Pool(context.secrets.learn))
