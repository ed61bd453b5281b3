"""Agent Skills: folders with a SKILL.md, listed in the prompt and loaded on demand."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tyke.core import frontmatter, paths
from tyke.core.encoding import decode_text
from tyke.core.errors import ToolError, suggest
from tyke.core.messages import Json, ToolCall, ToolResult
from tyke.core.model import Request
from tyke.safety.plan import Plan
from tyke.safety.workspace import Workspace, project_folders
from tyke.spec.setup_files import files_under
from tyke.tools import gate
from tyke.tools.base import Tool, ToolContext
from tyke.tools.extension import Extension
from tyke.tools.functions import function_tool
from tyke.tools.load_errors import report

SHARED = (".agents/skills", ".claude/skills")  # in the project, and in the user's home
INTRO = "Skills: when a task fits one of these, first call load_skill with its name."
DESCRIPTION_CHARS = 1_024
FILE_BYTES = 200_000
MOST_FILES = 40


class AgentSkill(NamedTuple):
    name: str
    description: str
    path: Path  # its SKILL.md, resolved
    folder: Path  # where its other files are, resolved


def _discover(context: ToolContext) -> dict[str, AgentSkill]:
    """The nearest skill of each name."""
    workspace, projects = context.workspace, project_folders(context.workspace.root)
    roots = [workspace.home / "skills"] if workspace.home else []
    roots += [up / name for up in reversed(projects) for name in (".tyke/skills", *SHARED)]
    users = [paths.config_dir() / "skills", *(Path.home() / name for name in SHARED)]
    found: dict[str, AgentSkill] = {}
    for root in filter(os.path.isdir, dict.fromkeys([*roots, *users])):
        here: dict[str, AgentSkill] = {}
        for path in _skill_files(root):
            try:
                skill = _skill(path, workspace, None if root in users else projects[0])
                if skill and (twin := here.setdefault(skill.name, skill)).path != skill.path:
                    raise ValueError(f"{twin.path} has the same name")
            except (OSError, ValueError) as error:
                report(context.run, f"skill {path}", error)
        found |= {name: skill for name, skill in here.items() if name not in found}
    return found


def _skill_files(root: Path) -> list[Path]:
    """Each SKILL.md under `root`, at any depth."""
    return [path for path in files_under(root, "skill.md") if path.name.lower() == "skill.md"]


def _skill(path: Path, workspace: Workspace, repository: Path | None) -> AgentSkill | None:
    """None for one that only the person may use, as a slash command."""
    real, folder = Path(os.path.realpath(path)), Path(os.path.realpath(path.parent))
    if real.name.lower() == "skill.md":
        # Where only this file is linked, the skill's other files are beside the real one.
        alone = real.parent != folder and len(os.listdir(folder)) == 1
        folder = real.parent if alone else folder
    elif real.suffix.lower() != ".md" or (repository and not real.is_relative_to(repository)):
        raise ValueError("it is a link to a file that is not named SKILL.md")
    if workspace.zone(real, writing=False) == "secret":
        raise ValueError("it holds secrets, or a deny rule covers it")
    header = _header(real, (stat := real.stat()).st_mtime_ns, stat.st_size)
    name = " ".join(str(header.get("name") or path.parent.name).split())[:64]
    if not (description := " ".join(str(header.get("description") or "").split())):
        raise ValueError("its header has no description")
    hidden = header.get("disable-model-invocation") is True
    return None if hidden else AgentSkill(name, description, real, folder)


@lru_cache(maxsize=1024)
def _header(path: Path, *version: int) -> Json:
    """Cached, since skills are listed again at every step."""
    return frontmatter.split(_text(path), lambda key: key != "argument-hint")[0]


class AgentSkills(Extension):
    def __init__(self) -> None:
        self._skills: dict[str, AgentSkill] = {}

    def tools(self, context: ToolContext) -> Iterable[Tool]:
        self._skills = _discover(context)
        return [_loader(self._skills)] if self._skills else ()

    def before_request(self, context: ToolContext, request: Request) -> Request:
        if not (skills := self._skills):
            return request
        # However many there are, the list takes about the room of one result.
        share = max(60, min(DESCRIPTION_CHARS, context.room // len(skills)))
        lines = [f"- {skill.name}: {skill.description[:share]}" for skill in skills.values()]
        section = ("Agent Skills", "\n".join([INTRO, *lines]))
        return replace(request, sections=[*request.sections, section])

    def after_call(self, context: ToolContext, call: ToolCall, result: ToolResult) -> ToolResult:
        instructions = call.name == "load_skill" and not call.args.get("file")
        return replace(result, pinned=True) if instructions and result.status == "ok" else result


def _loader(skills: dict[str, AgentSkill]) -> Tool:
    def load_skill(context: ToolContext, name: str, file: str | None = None) -> Plan:
        """Read a skill's instructions, or one of its files."""
        if name not in skills:
            raise ToolError(f'There is no skill "{name}".{suggest(name, list(skills))}')
        return Plan("read", lambda: _load(context, skills[name], file))

    tool = function_tool(load_skill)
    tool.spec.schema["properties"]["name"]["enum"] = list(skills)
    return tool


def _load(context: ToolContext, skill: AgentSkill, file: str | None) -> str:
    folder = skill.folder
    try:
        if file:
            return _read(context, folder, file)
        body = frontmatter.split(_text(skill.path))[1]
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ToolError(f"{file or skill.name} cannot be read: {cause}.") from error
    others = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    shown = (name for name in others if name.lower() != "skill.md" and "/." not in f"/{name}")
    if names := sorted(islice(shown, MOST_FILES)):
        body += f"\n\nIts files are in {folder}, and load_skill reads them: {', '.join(names)}"
    return body or skill.description


def _read(context: ToolContext, folder: Path, name: str) -> str:
    """A skill may lie outside the workspace, so its folder is the fence here."""
    path = Path(os.path.realpath(folder / name))
    if not path.is_relative_to(folder):
        raise ValueError("it lies outside the skill's folder")
    if any(part.startswith(".") for part in path.relative_to(folder).parts):
        raise ValueError("it is a hidden file")
    if (ruling := gate.check(context, path)).verdict != "allow":
        raise ToolError(f"{name} cannot be read. {ruling.reason}")
    return _text(path)


def _text(path: Path) -> str:
    if not path.is_file():
        raise ValueError("there is no such file")
    if path.stat().st_size > FILE_BYTES:
        raise ValueError(f"it is over {FILE_BYTES:,} bytes")
    return decode_text(path.read_bytes())
