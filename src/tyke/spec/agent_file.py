"""Reads an agent from its file or folder."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from tyke.core import bounded_json, frontmatter
from tyke.core.encoding import decode_text
from tyke.core.errors import UsageError
from tyke.core.messages import Json
from tyke.core.model import Think
from tyke.safety.policy import Mode
from tyke.tools.catalog import select

if TYPE_CHECKING:
    from tyke.safety.permissions import Permissions

HEADER_FILES = ("AGENT.md", "CLAUDE.md")
LARGEST = 1_000_000  # bytes of a file that goes into a prompt whole
LARGEST_KEPT = 20_000_000  # of one that is sent in part: a hundred facts a day for five years
MISFENCED = r"(?i)\s*([—–-]+\n)?(\w+:.*\n)*?tools:.*\n(.*\n)*?[—–-]+\n"


@dataclass(frozen=True, repr=False)
class AgentSpec:
    """What an agent's file or folder says."""

    name: str
    prompt: str
    path: Path | None = None  # the file that holds the prompt and the header
    home: Path | None = None  # a folder agent's folder
    description: str = ""
    task: str = ""  # the header's `prompt`
    mode: Mode | None = None  # the highest that it runs in
    functions: tuple[Path, ...] = ()  # resolved
    model: str | None = None
    fallback: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    rules: "Permissions | None" = None  # what its header restricts, as deny and ask rules
    max_turns: int | None = None
    temperature: float | None = None
    think: Think | None = None
    window: int | None = None
    options: Json = field(default_factory=dict)
    schema: Json | None = None
    allow_hosts: tuple[str, ...] | None = None
    agents: tuple[str, ...] = ()
    mcp_servers: Json = field(default_factory=dict)
    mcp_tools: tuple[str, ...] = ()  # from `tools`: mcp__git__git_log, mcp__git or mcp__git__*
    mcp_removed: tuple[str, ...] = ()  # the same forms, from `disallowedTools` and the like
    mcp_chosen: tuple[str, ...] = ()  # servers that the person chose: trusted, and not needed
    journey: bool = False
    warnings: tuple[str, ...] = ()


def default() -> AgentSpec:
    prompt = "You are a helpful assistant. Use a tool when the task needs one. Answer briefly."
    return AgentSpec("tyke", prompt, tools=select(["default"]))


def header_file(folder: Path) -> Path | None:
    return next((folder / name for name in HEADER_FILES if (folder / name).is_file()), None)


def load(place: Path) -> AgentSpec:
    place = place.resolve()
    home = place if place.is_dir() else place.parent if place.name == HEADER_FILES[0] else None
    path = header_file(home) if home else place
    if path is None:
        raise UsageError(f"{place} is no agent: the folder has no AGENT.md.")
    text, name = read(path), home.name if home else path.stem
    if not home and not frontmatter.has_header(text):
        if not text.strip():
            raise UsageError(f"{path} is empty. Write the agent's instructions in it.")
        if "tools:" in text.lower() and re.match(MISFENCED, text[:10_000]):
            raise UsageError(f"{path}, line 1: a header must open and close with --- lines.")
        return AgentSpec(name, text, path, description=text.strip().partition("\n")[0])
    from tyke.spec.header import BadKey, interpret

    header, prompt = split(path, text)
    warnings: list[str] = []
    tools = select(["default", "grow"] if home else ["default"])
    try:
        fields = interpret(
            header, tools, lambda text: warnings.append(f"{path}: {text}"), str(path)
        )
        fields["functions"] = _beside(path, fields.get("functions", ()))
    except BadKey as error:
        found = re.search(rf"(?m)^\W?{re.escape(error.key)}", text)
        line = text.count("\n", 0, found.start() if found else 0) + 1
        raise UsageError(f"{path}, line {line}: {error}.") from None
    if "schema" in fields:
        fields["schema"] = read_schema(fields["schema"], path.parent)
    fields = {"name": name, "description": prompt.partition("\n")[0]} | fields
    return AgentSpec(prompt=prompt, path=path, home=home, warnings=tuple(warnings), **fields)


def _beside(path: Path, names: tuple[str, ...]) -> tuple[Path, ...]:
    from tyke.spec.header import BadKey

    files = [path.parent / os.path.expanduser(name) for name in names]
    for file in files:
        if not os.path.isfile(file):
            raise BadKey("functions", f"names {file}, which is not a file")
    return tuple(dict.fromkeys(file.resolve() for file in files))


def split(path: Path, text: str) -> tuple[Json, str]:
    from tyke.spec.header import counts

    if not frontmatter.has_header(text):
        return {}, text.strip()
    try:
        return frontmatter.split(text, counts)
    except ValueError as error:
        raise UsageError(f"{path}, {error}.") from None


def read(path: Path, largest: int = LARGEST) -> str:
    try:
        if path.stat().st_size > largest:
            raise UsageError(f"{path} is over {largest // 10**6} MB, too large for a prompt.")
        text = decode_text(path.read_bytes())
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None
    if "\0" in text or text.startswith("{\\rtf"):
        raise UsageError(f"{path} is not plain text. Save it as plain text, in UTF-8.")
    return text


def is_short_schema(text: str, folder: Path) -> bool:
    """Whether `text` is names with optional types, and neither JSON nor meant for a file's name."""
    if text.lstrip().startswith(("{", "[")) or os.path.isfile(folder / text):
        return False
    return not re.fullmatch(r"[^,]*\.\w+|[^,\s]*[/\\][^,\s]*", text)


def read_schema(given: Json | str, folder: Path) -> Json:
    """A JSON Schema, given as an object, as JSON, as a file under `folder`, or in short."""
    from tyke.core.schema import short_schema, validator

    schema = given
    if isinstance(given, str) and is_short_schema(given, folder):
        schema = short_schema(given)
    elif isinstance(given, str):
        inline = given.lstrip().startswith(("{", "["))
        try:
            schema = bounded_json.loads(given if inline else read(folder / given))
        except ValueError as error:
            raise UsageError(f"{'The schema' if inline else given} is not JSON: {error}.") from None
    if not isinstance(schema, dict):
        raise UsageError('A schema must be a JSON object, such as {"type": "string"}.')
    validator(schema)
    return schema
