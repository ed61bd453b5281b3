"""HTTP skills: tools that a Markdown file describes, ready-made or in an agent's folder."""

from collections.abc import Iterator
from importlib import resources
from pathlib import Path

from tyke.core.atomic import write_atomic
from tyke.core.encoding import decode_text
from tyke.core.errors import UsageError, suggest
from tyke.extensions.skills import runner
from tyke.extensions.skills.format import BUNDLED, Skill, parse
from tyke.tools.base import Tool, ToolContext
from tyke.tools.load_errors import report

__all__ = ["BUNDLED", "Skill", "bundled", "install", "installed", "learnt", "ready_made"]

STATE = "skills"  # where an agent with no folder keeps their text, by id


def learnt(context: ToolContext) -> Iterator[Tool]:
    """The agent's skills as they are now. A broken one is reported and left out."""
    home = context.workspace.home
    for id, skill in kept(context).items():
        if isinstance(skill, Skill):
            yield runner.tool(skill)
        else:
            report(context.run, f"HTTP skill {path_of(home, id) if home else id}", skill)


def kept(context: ToolContext) -> dict[str, Skill | Exception]:
    found = installed(context.workspace.home) if context.workspace.home else {}
    for id, text in context.run.conversation.state.get(STATE, {}).items():
        try:
            found.setdefault(id, parse(id, text))
        except ValueError as error:
            found.setdefault(id, error)
    return found


def bundled(id: str) -> Tool:
    """A ready-made skill as a tool, without installing it."""
    return runner.tool(parse(id, ready_text(id)))


def ready_made() -> list[Skill]:
    return [parse(id, ready_text(id)) for id in _ready_ids()]


def ready_text(id: str) -> str:
    if id not in (known := _ready_ids()):
        raise UsageError(f'There is no ready-made skill "{id}".{suggest(id, known)}')
    return resources.files(__name__).joinpath("ready").joinpath(f"{id}.md").read_text("utf-8")


def installed(home: Path) -> dict[str, Skill | Exception]:
    """By id, each skill of the agent whose folder is `home`, or why it cannot be read."""
    found: dict[str, Skill | Exception] = {}
    for path in sorted((home / "skills").glob("[!.]*.md")):
        if path.name.lower() != "readme.md":
            try:
                found[path.stem] = parse(path.stem, decode_text(path.read_bytes()))
            except (OSError, ValueError, RecursionError) as error:
                found[path.stem] = error
    return found


def install(home: Path, id: str) -> Skill:
    """Copy a ready-made skill into an agent's folder. One that is there keeps its edits."""
    text = ready_text(id)
    if isinstance(present := installed(home).get(id), Skill):
        return present
    write_atomic(path_of(home, id), text.encode())
    return parse(id, text)


def path_of(home: Path, id: str) -> Path:
    return home / "skills" / f"{id}.md"


def _ready_ids() -> list[str]:
    files = resources.files(__name__).joinpath("ready").iterdir()
    return sorted(file.name.removesuffix(".md") for file in files if file.name.endswith(".md"))
