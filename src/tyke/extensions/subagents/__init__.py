"""Offers other agents as tools. Each call is a fresh conversation with no more than our rights."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from tyke.core import frontmatter
from tyke.core.errors import ApprovalError, LimitError, ToolError, UsageError
from tyke.core.events import Ask, Emit, Event, Notice, Progress, RunEnd
from tyke.core.messages import Json, Message, ToolCall
from tyke.core.model import ToolSpec
from tyke.core.text import listed
from tyke.safety import trust
from tyke.safety.plan import Plan
from tyke.safety.workspace import Workspace, project_folders
from tyke.spec import lookup
from tyke.spec.agent_file import HEADER_FILES, AgentSpec, load, read
from tyke.spec.setup_files import SetupReader
from tyke.tools.base import Tool, ToolContext
from tyke.tools.catalog import RESERVED
from tyke.tools.extension import Extension
from tyke.tools.http import hosts
from tyke.tools.load_errors import report

DEEPEST = 3
MOST_OFFERED = {False: 30, True: 4}  # by whether the model is small

# Runs another agent on a task, within the rights and limits of the run that is going on.
Delegate = Callable[[AgentSpec, str, Emit, Ask | None], RunEnd]


def task_schema(agent: AgentSpec) -> Json:
    """The arguments of an agent as a tool. One with a task of its own needs none."""
    if agent.task:
        task = {"type": "string", "description": f"Left out, it is: {agent.task[:200]}"}
        return {"type": "object", "properties": {"task": task}}
    return {"type": "object", "properties": {"task": {"type": "string"}}, "required": ["task"]}


class Subagents(Extension):
    def __init__(self, agent: AgentSpec, root: Path, delegate: Delegate) -> None:
        children = _children([agent], root)
        self._tools = [_tool(_narrowed(child, agent), delegate) for child in children]

    def tools(self, context: ToolContext) -> list[Tool]:
        return self._tools


class ProjectAgents(Extension):
    """Offers the agents in `.claude/agents` and `.tyke/agents`, which no header has named."""

    def __init__(self, parent: AgentSpec, delegate: Delegate) -> None:
        self._parent, self._delegate = parent, delegate
        self._tools: list[Tool] | None = None

    def tools(self, context: ToolContext) -> list[Tool]:
        if self._tools is None:
            found = {tool.spec.name: tool for tool in reversed([*self._offers(context)])}
            tools, most = [*reversed(found.values())], MOST_OFFERED[context.capabilities.small]
            if left_out := [tool.spec.name for tool in tools[most:]]:
                text = f"Only {most} sub-agents are offered, and not {listed(left_out)}."
                if trust.first_mention(context.workspace.root, "sub-agents", text):
                    context.run.emit(Notice(text, "warn"))
            self._tools = tools[:most]
        return self._tools

    def _offers(self, context: ToolContext) -> Iterator[Tool]:
        """The nearest first. A small model is not offered the user's own."""
        workspace, folders = context.workspace, project_folders(context.workspace.root)
        readers = {} if context.capabilities.small else {Path.home(): SetupReader(workspace)}
        readers = dict.fromkeys(reversed(folders), SetupReader(workspace, folders[0])) | readers
        for folder, reader in readers.items():
            for _, place in lookup.shared_in(folder):
                if place.is_dir() or place.name == HEADER_FILES[0]:
                    continue  # a folder agent brings skills and code, so a header must name it
                try:
                    child = _unnamed_child(place, reader)
                except (UsageError, ValueError) as error:
                    report(context.run, f"sub-agent {reader.show(place)}", error)
                    continue
                if not _denied(child, workspace):
                    yield _tool(_narrowed(child, self._parent), self._delegate)


def _unnamed_child(place: Path, reader: SetupReader) -> AgentSpec:
    """A repository's agent cannot choose where the work is sent, or bring in other files."""
    if reader.repository and not place.resolve().is_relative_to(reader.repository):
        raise ValueError("it lies outside the repository")
    if reader.workspace.zone(place.resolve(), writing=False) == "secret":
        raise ValueError("it holds secrets, or a deny rule covers it")
    if not frontmatter.has_header(read(place)) and place.is_symlink():
        raise ValueError("it is a link to a file with no header")
    child = replace(load(place), home=None)
    if reader.repository:
        return replace(child, model=None, fallback=(), options={}, schema=None, agents=())
    return child


def _denied(child: AgentSpec, workspace: Workspace) -> bool:
    """Claude Code's rules `Agent` and `Agent(name)`, which it once called `Task`."""
    rules = workspace.permissions.deny if workspace.permissions else ()
    return any(r.tool in ("agent", "task") and r.pattern in ("", "*", child.name) for r in rules)


def check(agent: AgentSpec, root: Path) -> None:
    """Refuse an agent whose sub-agents are missing, or delegate in a circle."""
    _children([agent], root)


def _children(chain: list[AgentSpec], root: Path) -> list[AgentSpec]:
    """The agents that the last of `chain` names. The whole tree is checked before any runs."""
    agent, children = chain[-1], []
    for name in agent.agents:
        beside = (agent.home or agent.path or root).parent
        child = lookup.find(name, root, beside=beside)
        route = " → ".join(each.name for each in [*chain, child])
        if any(child.path == each.path for each in chain):
            raise UsageError(f"Agents delegate in a circle: {route}. Take one out of `agents`.")
        if len(chain) > DEEPEST:
            raise UsageError(f"Agents delegate more than {DEEPEST} deep: {route}.")
        _children([*chain, child], root)
        children.append(child)
    return children


def _tool(child: AgentSpec, delegate: Delegate) -> Tool:
    name = re.sub(r"[^A-Za-z0-9_-]", "_", child.name)[:60]
    name = name if re.match("[A-Za-z]", name) and name.lower() not in RESERVED else f"ask_{name}"
    about = f"Give a task to {child.name}, who sees nothing else. {child.description[:200]}"

    def plan(context: ToolContext, args: Json) -> Plan:
        if _denied(child, context.workspace):
            raise ToolError(f"A deny rule forbids the agent {child.name}.")
        task = (args.get("task") or "").strip() or child.task
        # Asking is harmless in itself: each call that the child makes meets the policy.
        return Plan("read", lambda: _run(delegate, child, context, task), timeout=None)

    return Tool(ToolSpec(name, about.strip(), task_schema(child)), plan)


def _run(delegate: Delegate, agent: AgentSpec, context: ToolContext, task: str) -> str:
    run, asks = context.run, context.run.ask

    def relay(event: Event) -> None:
        """The child's steps show as notices, so that its words are not taken for the answer."""
        if isinstance(event, Notice | Progress):
            run.emit(event)
        elif isinstance(event, ToolCall):
            run.emit(Notice(f"{agent.name} calls {event.name}"))
        elif isinstance(event, Message) and any(r.status == "preview" for r in event.results):
            text = f"{agent.name} would do this:\n{event.results[0].display}"
            run.emit(Notice(text, "error", preview=True))

    ask: Ask | None = asks and (lambda question: asks(replace(question, call_id=context.call_id)))
    outcome = delegate(agent, task, relay, ask)
    run.changed.update(dict.fromkeys(outcome.changed))
    run.cancel.check()
    if outcome.status == "interrupted":
        raise KeyboardInterrupt
    if outcome.status == "done":
        return outcome.text
    failure = {"unapproved": ApprovalError, "limit": LimitError}.get(outcome.status, ToolError)
    raise failure(f"{agent.name}: {outcome.error}")


def _narrowed(child: AgentSpec, parent: AgentSpec) -> AgentSpec:
    ours, theirs = parent.allow_hosts, child.allow_hosts

    def covered(host: str) -> bool:
        return host in (ours or ()) or bool(
            hosts.listed(f"https://{host.split('://')[-1]}", ours or ())
        )

    if ours is not None:
        theirs = ours if theirs is None else tuple(filter(covered, theirs))
    return replace(child, allow_hosts=theirs, mcp_servers={}, mcp_tools=(), journey=False)
