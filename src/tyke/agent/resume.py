"""What a conversation records of how it was set up, and how it goes on with that."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tyke.agent import logs
from tyke.config.options import Options
from tyke.core.conversation import Conversation
from tyke.core.errors import UsageError
from tyke.core.messages import Json
from tyke.spec import lookup
from tyke.spec.agent_file import AgentSpec
from tyke.tools.catalog import select


def setup(options: Options, agent: str, model: str, tools: Sequence[str]) -> Json:
    """What to record. Rights, but for the folders, are not among it: they are given afresh."""
    return {
        "agent": agent,
        "model": model,
        "tools": list(tools),
        "own_tools": options.tools is None,
        "functions": [str(path.resolve()) for path in options.functions],
        "add_dirs": [*map(str, options.add_dirs)],
        "system": options.system,
        "tool_mode": options.tool_mode,
    }


def load(options: Options, root: Path, agent: AgentSpec | None) -> tuple[Options, Conversation]:
    """The conversation that `options.resume` names, and `options` filled in from it."""
    if options.own_latest and agent and not options.resume:
        conversation = _latest_of(agent, root)
    else:
        conversation = Conversation.load(logs.locate(root, options.resume or ""))
    conversation.path = conversation.path if options.log else None
    recorded = conversation.state.get("setup", {})
    # One that is gone stays out, as does one that has become a link to somewhere else.
    folders = map(Path, recorded.get("add_dirs", ()))
    kept = [folder for folder in folders if os.path.isdir(folder) and folder.resolve() == folder]
    options = replace(options, add_dirs=(*kept, *options.add_dirs))
    if not options.model and not options.provider:
        tool_mode = options.tool_mode or recorded.get("tool_mode")
        options = replace(options, model=recorded.get("model"), tool_mode=tool_mode)
    if options.agent and not (
        agent and options.own_latest and lookup.identity(agent) == recorded.get("agent")
    ):
        return options, conversation
    options = replace(
        options,
        agent=recorded.get("agent") or None,
        tools=_tools(options, recorded),
        functions=options.functions or tuple(map(Path, recorded.get("functions", ()))),
        system=options.system or recorded.get("system"),
    )
    return options, conversation


def _tools(options: Options, recorded: Json) -> tuple[str, ...] | None:
    """An agent that had its own tools gets them as they are now."""
    if recorded.get("own_tools") and not options.tools:
        return None
    return select(options.tools or ["+none"], recorded.get("tools", ()))


def _latest_of(agent: AgentSpec, root: Path) -> Conversation:
    for conversation in map(Conversation.load, logs.newest(root)):
        if conversation.state.get("setup", {}).get("agent") == lookup.identity(agent):
            return conversation
    raise UsageError(f"There is no conversation with {agent.name} in {root} to continue.")
