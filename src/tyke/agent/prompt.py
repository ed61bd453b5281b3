"""Assembles the system prompt from an agent's files, afresh at every step."""

from collections.abc import Iterable
from dataclasses import replace

from tyke.core.model import Request
from tyke.safety.workspace import SOUL
from tyke.spec.agent_file import LARGEST, AgentSpec, read, split
from tyke.spec.naming import own_file
from tyke.tools.base import ToolContext
from tyke.tools.extension import Extension

Section = tuple[str, str]  # where from, and the text


class OwnPrompt(Extension):
    """An earlier extension stands in for a file by adding a section of that name."""

    def __init__(self, agent: AgentSpec) -> None:
        self._agent = agent

    def before_request(self, context: ToolContext, request: Request) -> Request:
        return replace(request, sections=own_sections(self._agent, request.sections))


def own_sections(
    agent: AgentSpec, stand_ins: Iterable[Section] = (), largest: int = LARGEST
) -> list[Section]:
    """What the agent is: its file, or each Markdown file in its folder."""
    if not agent.home or not agent.path:
        return [(agent.path.name if agent.path else "prompt", agent.prompt)]
    sections, given = [(agent.path.name, split(agent.path, read(agent.path))[1])], dict(stand_ins)
    others = sorted(path.name for path in agent.home.glob("[!.]*.md") if path != agent.path)
    for name in dict.fromkeys([*SOUL, *others]):
        if text := given[name] if name in given else own_file(agent.home, name, largest):
            sections.append((name, f"# {name}\n{text}"))
    return sections
