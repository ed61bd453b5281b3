"""Tells whether two runs are of the same batch. Stored states hold these digests."""

import hashlib
import inspect
import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from tyke.agent.prompt import own_sections
from tyke.agent.session import Session
from tyke.core.events import RunIO
from tyke.core.messages import Json
from tyke.spec.agent_file import LARGEST_KEPT, AgentSpec, read, split
from tyke.spec.lookup import BUNDLED
from tyke.tools.catalog import BUILT_IN

Setup = dict[str, str]  # a digest of each thing that shapes an answer

MEMORY = "MEMORY.md"
MOST_HASHED = 200_000_000  # characters, in the search for what an agent once remembered


def setup_of(session: Session, prompt: str) -> Setup:
    """What the user chose, and nothing that an upgrade or a new memory can change.

    So a bundled agent counts by its name, and tools by the words that ask for them. Rights, limits
    and fallbacks may change too.
    """
    agent, options = session.agent, session.options
    if bundled := _bundled_name(agent):
        agent = AgentSpec(bundled, f"bundled: {bundled}")
    instructions = [text for _, text in own_sections(agent, [(MEMORY, "")], LARGEST_KEPT)]
    header = split(agent.path, read(agent.path))[0] if agent.path else {}
    granted = {key: value for key, value in header.items() if str(key).lower().endswith("tools")}
    asked = options.tools and sorted(options.tools)
    return _setup(session, agent, prompt, instructions, [granted, asked])


def first_setups(session: Session, prompt: str) -> Iterator[Setup]:
    """Each setup that the first releases may have stored for this batch.

    They hashed a bundled agent's words, the names of the tools, and all of MEMORY.md. So this tries
    the words and tools that they had, and the memory without its newest lines.
    """
    then: Json = json.loads(Path(__file__).with_name("first_releases.json").read_bytes())
    tools = sorted(n for n in session.tool_names if n in then["tools"] or n not in BUILT_IN)
    agent = session.agent
    if (bundled := _bundled_name(agent)) in then["prompts"]:
        agent = AgentSpec(bundled, then["prompts"][bundled])
    sections = dict(own_sections(agent, largest=LARGEST_KEPT))
    yield _setup(session, agent, prompt, [*sections.values()], tools)
    if memory := sections.get(MEMORY):
        ends = (at for at in reversed(range(len(memory))) if memory[at] == "\n")
        most = MOST_HASHED // sum(map(len, sections.values()))
        for end in (0, *islice(ends, most)):
            earlier = sections | {MEMORY: memory[:end].rstrip()}
            texts = [text for name, text in earlier.items() if text or name != MEMORY]
            yield _setup(session, agent, prompt, texts, tools)


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:24]


def _bundled_name(agent: AgentSpec) -> str:
    return agent.path.stem if agent.path and agent.path.parent == BUNDLED else ""


def _setup(
    session: Session, agent: AgentSpec, prompt: str, instructions: list[str], tools: object
) -> Setup:
    options, sources = session.options, []
    for function in session.all_functions(RunIO()):
        with suppress(OSError, TypeError):  # one that was typed at a prompt has none
            sources.append(inspect.getsource(function))
    model: object = session.model.name
    sampling = [
        options.temperature,
        options.think or agent.think,
        {**agent.options, **options.options},
    ]
    if sampling != [None, None, {}]:
        model = [model, sampling]
    parts = {
        "agent": [instructions, options.system, agent.temperature, agent.agents],
        "model": model,
        "tools": [tools, sources, sorted(agent.mcp_servers | options.mcp_servers)],
        "schema": session.schema,
        "prompt": prompt,
    }
    return {name: digest_of(value) for name, value in parts.items()}
