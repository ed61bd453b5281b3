"""Which tools a header grants, and what it restricts, in tyke's spelling and those of others."""

import re
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from typing import Any, NamedTuple

from tyke.core.errors import suggest
from tyke.core.program import command
from tyke.core.text import listed
from tyke.tools.catalog import ALIASES, BUILT_IN, SETS, canonical, select

# Applied in this order, so that keys which remove tools override those which grant them.
KEYS = ("tools", "permission", "disallowedtools", "permissionmode", "readonly")
MCP = "mcp__"
EVERYTHING = ("*", "**", "**/*")
SWITCHES = {"true": "allow", "allow": "allow", "ask": "ask", "false": "deny", "deny": "deny"}
PERMISSION_MODES = "plan default manual acceptedits auto dontask bypasspermissions ".split(" ")
ASKED = ("read_file", "edit_file", "bash", "fetch_url")  # what `"*": ask` comes to
# Switching a tool off also switches off the tools that could do the same job.
FAMILIES = {
    "*": "default code grow",
    "write_file": "write_file delete_file move_file copy_file download_file define_tool",
    "edit_file": "edit_file patch",
    "bash": "bash check define_tool",
    "fetch_url": "fetch_url scrape_page download_file",
}
# Tools that only other harnesses have. Switching one off is no typo, so it gives no warning.
THEIRS = (
    r"task\w*|(sub)?agent|skill|question|askuserquestion|notebook\w+|\w*plan_?(mode|enter|exit)"
    r"|lsp|codesearch|external_directory|doom_loop|apply_patch|.+\*"
)

Grant = tuple[str, str, str]  # a tool, a pattern, and allow, ask or deny


class Restriction(NamedTuple):
    """A permission rule that a header makes."""

    verdict: str  # deny or ask
    tool: str
    pattern: str = ""
    unless: tuple[str, ...] = ()


NO_WRITING = Restriction("deny", "edit_file")


def words(value: Any) -> tuple[str, ...]:
    """A list, or text with commas or spaces. `Bash(git diff:*)` is one word."""
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        value = ",".join(value)
    if not isinstance(value, str):
        raise ValueError("must be a list of names, as in [a, b]")
    if value.count("(") != value.count(")"):
        raise ValueError("has a bracket with no partner")
    value = re.sub(r"(?<=\w) +\(", "(", value)
    return tuple(re.findall(r"[^\s,;()\"'“”‘’]+(?:\((?:[^()]|\([^()]*\))*\))?", value))


def grant(
    key: str, value: Any, tools: tuple[str, ...], warn: Callable[[str], None]
) -> tuple[str, ...]:
    """The built-in tools that are left after one of KEYS is applied to `tools`."""
    value = "" if value is None else value
    if key in ("permissionmode", "readonly"):
        changes = _without(["write", "edit"]) if _read_only(key, value) else []
    elif key == "permission" or (key == "tools" and _is_map(value)):
        rules = [(name, pattern, word != "deny") for name, pattern, word in _rules(value or {})]
        whole = {canonical(name): on for name, pattern, on in rules if pattern in EVERYTHING}
        # A tool that is left on for some patterns is held to them by a rule.
        for name, pattern, on in rules:
            if on and pattern not in EVERYTHING and not whole.get(canonical(name), False):
                whole[canonical(name)] = True
        if key == "permission" and "edit_file" in whole:  # there it covers writing too
            whole.setdefault("write_file", whole["edit_file"])
        changes = _without([name for name, on in whole.items() if not on])
        if key == "tools" or not (tools and whole.get("*", True)):  # else it is already on
            changes += [f"+{name}" for name, on in whole.items() if on and name != "*"]
    elif key == "disallowedtools":
        changes = _without(list(words(value)))
    else:
        changes = _listing(list(words(value)))
        tools = tools if _amends(changes) else ()
    return select(["+none", *_known([_parts(each)[0] for each in changes], warn)], tools)


def restrictions(key: str, value: Any) -> list[Restriction]:
    """The deny and ask rules that one of KEYS amounts to. They bind commands too."""
    value = "" if value is None else value
    if key in ("permissionmode", "readonly"):
        return [NO_WRITING] if _read_only(key, value) else []
    rest = "allow"  # what holds for a tool that is named only with patterns
    if key == "permission" or (key == "tools" and _is_map(value)):
        grants = list(_rules(value or {}))
        rest = next((word for name, _, word in reversed(grants) if name == "*"), rest)
    elif key == "disallowedtools":
        grants = [(*_parts(word), "deny") for word in words(value)]
    else:
        given = list(words(value))
        end = next((at for at, word in enumerate(given) if word.lower() == "except"), len(given))
        grants = [(*_parts(word), "allow") for word in given[:end] if word[0] != "-"]
        grants += [(*_parts(word), "deny") for word in given[end + 1 :]]
        rest = "deny"
    by_tool: dict[str, dict[str, str]] = {}
    for name, pattern, word in grants:
        if (tool := canonical(name.lstrip("+"))) in BUILT_IN or tool.startswith(MCP):
            by_tool.setdefault(tool, {})["*" if pattern in EVERYTHING else pattern] = word
    off = {tool for tool, said in by_tool.items() if said == {"*": "deny"}}
    found = []
    if "edit_file" in off and ("write_file" in off or key == "permission"):
        found.append(NO_WRITING)
    # A rule on either of these covers both, so each gets what the other is granted.
    writers = [
        by_tool[tool] for tool in ("edit_file", "write_file") if tool in by_tool.keys() - off
    ]
    for tool, said in by_tool.items():
        if tool in off:
            continue
        found += [Restriction(w, tool, p) for p, w in said.items() if p != "*" and w != "allow"]
        shared = writers if tool in ("edit_file", "write_file") else [said]
        spared = tuple(p for each in shared for p, word in each.items() if word != "deny")
        spared = tuple(pattern for pattern in dict.fromkeys(spared) if pattern != "*")
        if (word := said.get("*", rest)) == "ask" or (word == "deny" and spared):
            found.append(Restriction(word, tool, unless=spared))
    if rest == "ask":
        found += [Restriction("ask", tool) for tool in ASKED if tool not in by_tool]
    return found


def _read_only(key: str, value: Any) -> bool:
    word = str(value).lower()
    if key == "readonly" and word not in ("true", "false", ""):
        raise ValueError("must be true or false")
    if key == "permissionmode" and word not in PERMISSION_MODES:
        raise ValueError("must be plan, default, acceptEdits, auto, dontAsk or bypassPermissions")
    return word in ("plan", "true")


def _parts(word: str) -> tuple[str, str]:
    """The tool and the pattern of `Bash(git diff:*)`."""
    name, _, pattern = word.partition("(")
    return name, pattern.removesuffix(")").strip() or "*"


def mcp_tools(value: Any) -> tuple[str, ...]:
    """The MCP tools and servers that the value of `tools` grants by name."""
    if _is_map(value):
        changes = [name for name, _, word in _rules(value) if word != "deny"]
    else:
        changes = _listing(list(words(value or "")))
    names = (change.removeprefix("+") for change in changes)
    return tuple(name for name in names if name.startswith(MCP))


def mcp_removed(key: str, value: Any) -> tuple[str, ...]:
    """The MCP tools and servers that one of KEYS switches off."""
    if key == "permission" or (key == "tools" and _is_map(value)):
        names = [name for name, _, word in _rules(value or {}) if word == "deny"]
    elif key == "tools":
        names = [change[1:] for change in _listing(list(words(value or ""))) if change[0] == "-"]
    else:
        names = list(words(value or "")) if key == "disallowedtools" else []
    return tuple(name for name in names if name.startswith(MCP))


def _is_map(value: Any) -> bool:
    return isinstance(value[0] if value and isinstance(value, list) else value, dict)


def _rules(value: Any) -> Iterator[Grant]:
    """opencode's forms: `deny`, `{bash: deny}`, `{bash: {"*": deny}}`, and a list of rules."""
    for entry in value if isinstance(value, list) else [value]:
        entry = entry if isinstance(entry, dict) else {"*": entry}
        if "action" in entry:
            entry = {str(entry["action"]): {str(entry.get("resource", "*")): entry.get("effect")}}
        for name, rule in entry.items():
            for pattern, word in rule.items() if isinstance(rule, dict) else [("*", rule)]:
                if (plain := SWITCHES.get(str(word).lower())) is None:
                    raise ValueError(f"must give true, false, allow, ask or deny for {name}")
                yield str(name), str(pattern), plain


def _listing(names: list[str]) -> list[str]:
    """Claude Code shows its agents' tools as "All tools except Edit", and people copy that."""
    lower = [name.lower() for name in names]
    end = lower.index("except") if "except" in lower else len(names)
    kept = [name for name in names[:end] if name.lower() != "tools"]
    kept = ["default" if name.lower() in ("*", "all", "inherit") else name for name in kept]
    return kept + _without(names[end + 1 :])


def _amends(changes: list[str]) -> bool:
    return bool(changes) and all(change[0] in "+-" for change in changes)


def _without(names: list[str]) -> list[str]:
    names = [name for name, pattern in map(_parts, names) if pattern in EVERYTHING]
    ours = (name for name in names if not re.fullmatch(THEIRS, name.lower()))
    return [f"-{each}" for name in ours for each in FAMILIES.get(canonical(name), name).split()]


def _known(changes: list[str], warn: Callable[[str], None]) -> list[str]:
    """The changes that name a built-in tool, as +name or -name. Unknown names share a warning."""
    known, unknown, ours = [], [], [*BUILT_IN, *SETS]
    for change in changes:
        if canonical(name := change.lstrip("+-")) in ours:
            known.append(change if change[0] == "-" else f"+{name}")
        elif change[0] == "-" and get_close_matches(name.lower(), [*ours, *ALIASES], cutoff=0.8):
            raise ValueError(f"takes away {name}, which is no tool's name")
        elif not name.startswith(MCP):
            unknown.append(name)
    if unknown:
        hint = suggest(unknown[0], ours) if len(unknown) == 1 else ""
        warn(f"tyke has no tool {listed(unknown, 4)}.{hint} ({command('tools')} lists them)")
    return known
