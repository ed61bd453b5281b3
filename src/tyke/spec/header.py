"""What the header of an agent file means, in tyke's spelling and in those of other harnesses."""

import json
import re
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from tyke.core import plugins
from tyke.core.errors import UsageError, suggest
from tyke.core.messages import Json
from tyke.core.model import THINK
from tyke.safety.policy import MODES
from tyke.spec import tool_permissions

if TYPE_CHECKING:
    from tyke.safety.permissions import Permissions

# Keys are compared in lower case, without _ and -.
SYNONYMS = {
    "steps": "maxturns",
    "maxsteps": "maxturns",
    "allowedtools": "tools",
    "permissions": "permission",
}
# These say how another harness shows or starts an agent.
IGNORED = (
    "color hidden disable disabled enabled topp effort reasoningeffort textverbosity variant "
    "memory background isolation skills initialprompt version author tags category "
    "license metadata argumenthint userinvocable"
).split()
OPENCODE_MODES = ("primary", "subagent", "all")  # there, `mode` says who may start the agent
# Claude Code's model aliases. Here they mean the default model, never a cloud provider.
MODEL_SIZES = r"(?i)(inherit|default|sonnet|opus|opusplan|haiku|fable)[-\s\d.]*(\[1m\])?"


def _model(value: Any) -> str | None:
    return None if re.fullmatch(MODEL_SIZES, _text(value)) else _text(value).removesuffix("[1m]")


def _text(value: Any) -> str:
    if isinstance(value, dict | list):
        raise ValueError("must be text")
    return str(value).strip()


def _number(kind: type, least: float) -> Callable[[Any], Any]:
    def read(value: Any) -> Any:
        if not re.fullmatch(r"\d+" if kind is int else r"\d*\.?\d+", str(value).strip()):
            raise ValueError(f"must be a number such as {'10' if kind is int else '0.7'}")
        if kind(value) < least:
            raise ValueError(f"must be at least {least}")
        return kind(value)

    return read


def _only(what: str, *kinds: type) -> Callable[[Any], Any]:
    def read(value: Any) -> Any:
        if not isinstance(value, kinds):
            raise ValueError(f"must be {what}")
        return value

    return read


def _think(value: Any) -> str:
    level = "off" if value is False else _text(value).lower()  # YAML reads a bare `off` as false
    if level not in THINK:
        raise ValueError(f"must be one of {', '.join(THINK)}")
    return level


def _mode(value: Any) -> str | None:
    if (mode := _text(value).lower()) in OPENCODE_MODES:
        return None
    if mode not in MODES:
        raise ValueError(f"must be one of {', '.join(MODES[:-1])}")
    return mode


def _python_files(value: Any) -> tuple[str, ...]:
    names = value.split(",") if isinstance(value, str) else value
    if not isinstance(names, list) or not all(_text(name).endswith(".py") for name in names):
        raise ValueError("must be a list of Python files, as in [tools.py]")
    return tuple(map(_text, names))


def _options(value: Any) -> Json:
    if not isinstance(value, dict):
        raise ValueError("must map names to values, such as {top_p: 0.9}")
    plain: Json = json.loads(json.dumps(value, default=str))  # YAML has dates, and JSON has not
    return plain


def _servers(value: Any) -> Json:
    """A map of servers. In Claude Code's list form, a bare name means one of .mcp.json."""
    entries = value if isinstance(value, list) else [value]
    if not all(isinstance(entry, dict | str) for entry in entries):
        raise ValueError("must map names to servers")
    maps = (entry if isinstance(entry, dict) else {entry: None} for entry in entries)
    return {str(name): server for each in maps for name, server in each.items()}


class HeaderKey(NamedTuple):
    name: str  # as the docs spell it
    read: Callable[[Any], Any]
    about: str  # its row in docs/agents.md, which scripts/reference.py writes
    field: str = ""  # of AgentSpec, if that has another name


KEYS = (
    HeaderKey("name", _text, "Its name in listings, and to an agent that delegates to it"),
    HeaderKey("description", _text, "What it is for, shown in the same places"),
    HeaderKey("prompt", _text, "[The task](#a-whole-job), when none is given", "task"),
    HeaderKey(
        "tools",
        tool_permissions.words,
        "[Tools and sets](tools.md), or `+name` and `-name`. Default: the usual ones. Empty: none",
    ),
    HeaderKey("functions", _python_files, "Python files beside it, whose functions become tools"),
    HeaderKey("mode", _mode, "The most that runs unasked: `preview`, `plan`, `ask` or `auto`"),
    HeaderKey("model", _model, "Its [model](models.md). Flags and the environment come first"),
    HeaderKey("fallback", tool_permissions.words, "Models to try when that one is down"),
    HeaderKey("max_turns", _number(int, 1), "The most replies of the model in one run"),
    HeaderKey("temperature", _number(float, 0), "0 is the most predictable"),
    HeaderKey("think", _think, "How much the model reasons: `off`, `low`, `medium` or `high`"),
    HeaderKey("window", _number(int, 1), "The model's context window, in tokens"),
    HeaderKey("options", _options, "Fields for each request, such as `{top_p: 0.9}`"),
    HeaderKey(
        "schema",
        _only("a JSON Schema, or the name of a file with one", dict, str),
        "The answer's form: `vendor, total float`, a JSON Schema, or the name of a file with one",
    ),
    HeaderKey("allow_hosts", tool_permissions.words, "The only hosts for its [web tools](web.md)"),
    HeaderKey("agents", tool_permissions.words, "Agents to [delegate](#delegation) to"),
    HeaderKey("mcpServers", _servers, "Its [MCP servers](mcp.md)", "mcp_servers"),
    HeaderKey(
        "journey", _only("true or false", bool), "`true` while it is [being raised](#the-journey)"
    ),
)
FIELDS = {key.name.lower().replace("_", ""): key for key in KEYS}


class BadKey(ValueError):
    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"`{key}` {problem}")
        self.key = key


def counts(key: str) -> bool:
    """Whether a key's value changes how the agent runs, and so must be exact."""
    plain = _plain(key)
    return plain not in ("name", "description") and plain in (
        *FIELDS,
        *tool_permissions.KEYS,
        "tool",
    )


def interpret(
    header: Json, tools: tuple[str, ...], warn: Callable[[str], None], source: str = ""
) -> Json:
    """The fields of an AgentSpec. `tools` are those that it gets if the header does not say.

    `source` is the file that its rules are said to come from.
    """
    fields: Json = {}
    order = {key: rank for rank, key in enumerate(tool_permissions.KEYS)}
    for key in sorted(header, key=lambda key: order.get(_plain(key), 0)):
        plain, value = _plain(key), header[key]
        try:
            if plain in tool_permissions.KEYS:
                tools = tool_permissions.grant(plain, value, tools, warn)
                if found := tool_permissions.restrictions(plain, value):
                    fields["rules"] = _with_rules(fields.get("rules"), found, source)
                if removed := tool_permissions.mcp_removed(plain, value):
                    fields["mcp_removed"] = (*fields.get("mcp_removed", ()), *removed)
                if plain == "tools":
                    fields["mcp_tools"] = tool_permissions.mcp_tools(value)
            elif plain in FIELDS:
                if value is not None or plain == "allowhosts":
                    known = FIELDS[plain]
                    fields[known.field or known.name] = known.read("" if value is None else value)
            elif plain == "tool" or plain.startswith("tools:"):
                raise ValueError("is not a key. Write `tools: [a, b]`")
            elif plain == "hooks":
                if "pretooluse" in str(value).lower():
                    raise ValueError(
                        "cannot guard an agent here. Put them in .claude/settings.json"
                    )
                warn("`hooks` are not run.")
            elif close := get_close_matches(plain, tool_permissions.KEYS, cutoff=0.85):
                raise ValueError(f"is not a key, so it would restrict nothing. Write `{close[0]}`")
            elif plain not in IGNORED:
                warn(f"unknown key `{key}`.{suggest(str(key), (each.name for each in KEYS))}")
        except ValueError as error:
            raise BadKey(str(key), str(error)) from None
    if fields.get("mode") == "yolo":
        warn("`mode: yolo` does nothing, as a header can only lower the mode. Run it with -y.")
    opencode = (
        header.get("mode") in OPENCODE_MODES
        or "permission" in map(_plain, header)
        or isinstance(header.get("tools"), dict)
    )
    if opencode and "/" in (fields.get("model") or ""):
        fields["model"] = _opencode_model(fields["model"], warn)
    return fields | {"tools": tools}


def _with_rules(
    rules: "Permissions | None", found: list[tool_permissions.Restriction], source: str
) -> "Permissions":
    from tyke.safety.permissions import Permissions, Rule

    rules = rules or Permissions()
    for verdict, tool, pattern, unless in found:
        # To Claude Code, /docs is in the project, and //docs is an absolute path.
        if tool.endswith("_file"):
            pattern, *rest = (re.sub("^/(?!/)", "./", each) for each in (pattern, *unless))
            unless = tuple(rest)
        try:
            for each in filter(None, (pattern, *unless)):
                Rule.parse(f"{tool}({each})")
        except UsageError as error:
            raise ValueError(f"cannot be applied: {str(error).rstrip('.')}") from None
        rule = Rule(tool, pattern, source, unless)
        rules |= Permissions(deny=(rule,)) if verdict == "deny" else Permissions(ask=(rule,))
    return rules


def _plain(key: object) -> str:
    plain = re.sub("[-_ ]", "", str(key).lower())
    return SYNONYMS.get(plain, plain)


def _opencode_model(model: str, warn: Callable[[str], None]) -> str | None:
    """In opencode, `a/b` is always a provider and a model. To tyke it could be an Ollama model."""
    from tyke.config.settings import Settings
    from tyke.models.catalog import PROVIDERS

    provider, _, name = model.partition("/")
    if provider in (*PROVIDERS, *plugins.entries("tyke.providers"), *Settings(Path()).endpoints):
        return model
    if provider == "google":
        return f"gemini:{name}"
    warn(f"the default model is used, as config.toml has no endpoint {provider}.")
    return None
