"""Tells whether two runs are of the same batch. Stored states hold these digests."""

import hashlib
import inspect
import json
from contextlib import suppress

from tyke.agent.prompt import own_sections
from tyke.agent.session import Session
from tyke.spec.agent_file import LARGEST_KEPT

# These joined the default set later, and a batch begun without them must still resume.
ADDED_TOOLS = {"search_files", "query_table", "job"}


def setup_of(session: Session, prompt: str) -> dict[str, str]:
    """A digest of each thing that shapes an answer. Rights, limits and fallbacks may change."""
    agent, sources = session.agent, []
    for function in session.functions:
        with suppress(OSError, TypeError):  # one that was typed at a prompt has none
            sources.append(inspect.getsource(function))
    instructions = [text for _, text in own_sections(agent, largest=LARGEST_KEPT)]
    tools = sorted(set(session.tool_names) - ADDED_TOOLS)
    options = session.options
    sampling = [
        options.temperature,
        options.think or agent.think,
        {**agent.options, **options.options},
    ]
    parts = {
        "agent": [instructions, session.options.system, agent.temperature, agent.agents],
        "model": session.model.name
        if sampling == [None, None, {}]
        else [session.model.name, sampling],
        "tools": [tools, sources, sorted(agent.mcp_servers)],
        "schema": session.schema,
        "prompt": prompt,
    }
    return {name: digest_of(value) for name, value in parts.items()}


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]
