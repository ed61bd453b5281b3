"""Assembles the system prompt from files, afresh at every step."""

import json

from tyke.core.messages import Json
from tyke.safety.workspace import SOUL
from tyke.spec.agent_file import AgentSpec, read, split
from tyke.spec.memory_file import MEMORY, memory_is_long, memory_text
from tyke.spec.naming import own_file

Section = tuple[str, str]  # where from, and the text


def own_sections(agent: AgentSpec, *, whole: bool = False) -> list[Section]:
    """What the agent is: its file, or each Markdown file in its folder.

    Unless `whole`, a long MEMORY.md is left to the Memory extension.
    """
    if not agent.home or not agent.path:
        return [(agent.path.name if agent.path else "prompt", agent.prompt)]
    sections = [(agent.path.name, split(agent.path, read(agent.path))[1])]
    others = sorted(path.name for path in agent.home.glob("[!.]*.md") if path != agent.path)
    for name in dict.fromkeys([*SOUL, *others]):
        if name == MEMORY and memory_is_long(agent.home):
            text = memory_text(agent.home).strip() if whole else ""
        else:
            text = own_file(agent.home, name)
        if text:
            sections.append((name, f"# {name}\n{text}"))
    return sections


def schema_section(schema: Json) -> Section:
    return "schema", f"Give your final answer as JSON alone, fitting: {json.dumps(schema)}"
