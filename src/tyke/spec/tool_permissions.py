"""Which tools a header grants, in tyke's spelling and in those of Claude Code and opencode.

Their patterns, as in `Bash(git:*)`, are not applied: an agent has a whole tool or none of it.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

from tyke.core.errors import suggest
from tyke.core.program import command
from tyke.core.text import listed
from tyke.tools.catalog import BUILT_IN, SETS, canonical, select

# Applied in this order, so that keys which remove tools override those which grant them.
KEYS = ("tools", "permission", "disallowedtools", "permissionmode", "readonly")
MCP = "mcp__"
EVERYTHING = ("*", "**", "**/*")
SWITCHES = {"true": True, "allow": True, "ask": True, "false": False, "deny": False}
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

Grant = tuple[str, str, bool]  # a tool, a pattern, and whether it is allowed


def words(value: Any) -> tuple[str, ...]:
    """A list, or text with commas or spaces. `Bash(git diff:*)` is one word."""
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        value = ",".join(value)
    if not isinstance(value, str):
        raise ValueError("must be a list of names, as in [a, b]")
    return tuple(re.findall(r"[^\s,;()\"'“”‘’]+(?:\([^)]*\))?", value))


def grant(
    key: str, value: Any, tools: tuple[str, ...], warn: Callable[[str], None]
) -> tuple[str, ...]:
    """The built-in tools that are left after one of KEYS is applied to `tools`."""
    value, patterned = "" if value is None else value, []
    if key in ("permissionmode", "readonly"):
        changes = _without(["write", "edit"]) * (str(value).lower() in ("plan", "true"))
    elif key == "permission" or (key == "tools" and _is_map(value)):
        rules = list(_rules(value or {}))
        patterned = [name for name, pattern, _ in rules if pattern not in EVERYTHING]
        whole = {canonical(name): on for name, pattern, on in rules if pattern in EVERYTHING}
        if key == "permission" and "edit_file" in whole:  # there it covers writing too
            whole.setdefault("write_file", whole["edit_file"])
        changes = _without([name for name, on in whole.items() if not on])
        if key == "tools" or not (tools and whole.get("*", True)):  # else it is already on
            changes += [f"+{name}" for name, on in whole.items() if on and name != "*"]
    else:
        given = words(value)
        patterned = [word.partition("(")[0] for word in given if "(" in word]
        names = [word.partition("(")[0] for word in given]
        changes = _without(names) if key == "disallowedtools" else _listing(names)
        tools = tools if key != "tools" or _amends(changes) else ()
    tools = select(["+none", *_known(changes, warn)], tools)
    for name in dict.fromkeys(map(canonical, patterned)):
        if name in BUILT_IN:
            warn(
                f"patterns are not applied, so it has {'all of' if name in tools else 'no'} {name}."
            )
    return tools


def mcp_tools(value: Any) -> tuple[str, ...]:
    """The MCP tools and servers that the value of `tools` grants by name."""
    if _is_map(value):
        changes = [name for name, _, on in _rules(value) if on]
    else:
        changes = _listing(list(words(value or "")))
    names = (change.removeprefix("+") for change in changes)
    return tuple(name for name in names if name.startswith(MCP))


def mcp_removed(key: str, value: Any) -> tuple[str, ...]:
    """The MCP tools and servers that one of KEYS switches off."""
    if key == "permission" or (key == "tools" and _is_map(value)):
        names = [name for name, _, on in _rules(value or {}) if not on]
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
                if (on := SWITCHES.get(str(word).lower())) is None:
                    raise ValueError(f"must give true, false, allow, ask or deny for {name}")
                yield str(name), str(pattern), on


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
    ours = (name for name in names if not re.fullmatch(THEIRS, name.lower()))
    return [f"-{each}" for name in ours for each in FAMILIES.get(canonical(name), name).split()]


def _known(changes: list[str], warn: Callable[[str], None]) -> list[str]:
    """The changes that name a built-in tool, as +name or -name. Unknown names share a warning."""
    known, unknown, ours = [], [], [*BUILT_IN, *SETS]
    for change in changes:
        if canonical(name := change.lstrip("+-")) in ours:
            known.append(change if change[0] == "-" else f"+{name}")
        elif not name.startswith(MCP):
            unknown.append(name)
    if unknown:
        hint = suggest(unknown[0], ours) if len(unknown) == 1 else ""
        warn(f"tyke has no tool {listed(unknown, 4)}.{hint} ({command('tools')} lists them)")
    return known
