"""The read-only part of the file tree: what each built-in tool does, and tyke's own source."""

import json
from collections.abc import Iterable
from importlib import resources

from tyke.agent import build
from tyke.core.errors import UsageError
from tyke.extensions import skills
from tyke.tools import catalog
from tyke.tools.arguments import signature

CODE = {
    "code/loop.py": "core/loop.py",
    "code/prompt.py": "agent/prompt.py",
    "code/journey.py": "extensions/journey/steps.py",
    "code/skill_runner.py": "extensions/skills/runner.py",
    **{f"code/skills/{id}.md": f"extensions/skills/ready/{id}.md" for id in skills.BUNDLED},
}


def names(tools: Iterable[str]) -> list[str]:
    return [*(f"system/{name}.md" for name in tools), *CODE]


def read(name: str) -> str:
    if name in CODE:
        return resources.files("tyke").joinpath(CODE[name]).read_text("utf-8")
    if name not in names(catalog.BUILT_IN):
        raise UsageError(f"There is no {name}.")
    spec = build.load_tool(name.removeprefix("system/").removesuffix(".md")).spec
    return (
        f"# {signature(spec)}\n\n{spec.description}\n\n"
        "That, and this schema of its arguments, is all that the model knows of this tool.\n\n"
        f"```json\n{json.dumps(spec.schema, indent=2)}\n```\n"
    )
