"""Lasting rules, such as `bash(git commit *)`, that allow a call unasked or refuse it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

from tyke.core.errors import UsageError, suggest
from tyke.safety import commands, patterns, rights
from tyke.safety.plan import Plan, Right

RuleKind = Literal["command", "read", "write", "host"]

# With a pattern, a rule on one of these covers every tool that does the same thing.
KINDS: dict[str, RuleKind] = {
    **dict.fromkeys(("bash", "shell"), "command"),
    **dict.fromkeys(("read_file", "read"), "read"),
    **dict.fromkeys(("write_file", "edit_file", "write", "edit"), "write"),
    **dict.fromkeys(("fetch_url", "webfetch"), "host"),
}
KEYS = ("allow", "ask", "deny")
EVERYTHING: dict[RuleKind, str] = {"command": "*", "read": "./**", "write": "./**", "host": "*"}


@dataclass(frozen=True)
class Rule:
    tool: str  # in lower case; it may hold *
    pattern: str = ""
    source: str = field(default="", compare=False)  # the file that it came from

    @classmethod
    def parse(cls, text: str, source: str = "") -> Rule:
        """`tool` or `tool(pattern)`. UsageError, naming `source`, if it is neither."""
        try:
            if not (match := re.fullmatch(r"([\w*.-]+)\s*(?:\((.*)\))?", text.strip(), re.DOTALL)):
                raise ValueError('write it as tool or tool(pattern), such as "bash(git add *)"')
            rule = cls(match[1].lower(), (match[2] or "").strip(), source)
            if match[2] is not None and not rule.pattern:
                raise ValueError("its pattern is empty")
            if rule.pattern and rule.kind == "command":
                patterns.command_globs(rule.pattern)
            elif rule.pattern and rule.kind == "host":
                patterns.split_host(rule.pattern.removeprefix("domain:"))
        except ValueError as error:
            where = f"{source}: " if source else ""
            raise UsageError(f"{where}{text!r} is not a permission rule: {error}.") from None
        return rule

    def __str__(self) -> str:
        return f"{self.tool}({self.pattern})" if self.pattern else self.tool

    @property
    def kind(self) -> RuleKind | None:
        return KINDS.get(self.tool)

    def glob(self, kind: RuleKind, tool: str) -> str | None:
        """The pattern that this rule holds for one kind of thing done by `tool`, if any."""
        if self.kind:
            return (self.pattern or EVERYTHING[kind]) if self.kind == kind else None
        return (self.pattern or EVERYTHING[kind]) if self.names(tool) else None

    def names(self, tool: str) -> bool:
        # mcp__git is how Claude Code names all the tools of one server.
        server = self.tool.startswith("mcp__") and tool.lower().startswith(f"{self.tool}__")
        return bool(tool) and (server or fnmatchcase(tool.lower(), self.tool))


@dataclass(frozen=True)
class Permissions:
    """Lists from several places are joined with `|`. A deny rule wins over any allow rule."""

    allow: tuple[Rule, ...] = ()
    deny: tuple[Rule, ...] = ()
    ask: tuple[Rule, ...] = ()  # asked about every time, whatever the mode and the allow rules
    # Commands that turned out to need a right, so that they get it at their first attempt.
    git: tuple[Rule, ...] = ()
    net: tuple[Rule, ...] = ()
    protected: tuple[Path, ...] = ()  # the scripts of hooks, which no tool may write unasked

    @classmethod
    def from_table(
        cls, table: Mapping[str, Any], source: str = "", keys: Sequence[str] = KEYS
    ) -> Permissions:
        """The rules of a `[permissions]` table. UsageError if any part of it is malformed."""
        for key, value in table.items():
            if key not in keys:  # a misspelt `deny` must not pass for no rules
                hint = suggest(key, keys) or f" It takes {', '.join(keys)}."
                raise UsageError(f"{source}: permissions has no key {key}.{hint}")
            if not isinstance(value, list | tuple) or not all(isinstance(v, str) for v in value):
                example = f'{key} = ["bash(git add *)"]'
                raise UsageError(f"{source}: permissions.{key} must be a list, as in {example}.")
        lists: dict[str, Any] = {
            key: tuple(Rule.parse(text, source) for text in value) for key, value in table.items()
        }
        return cls(**lists)

    def __or__(self, other: Permissions) -> Permissions:
        return Permissions(**{key: rules + vars(other)[key] for key, rules in vars(self).items()})

    @property
    def tools(self) -> set[str]:
        """The names that the rules mention, other than those with a wildcard."""
        rules = (*self.allow, *self.ask, *self.deny)
        return {r.tool for r in rules if not r.kind and "*" not in r.tool}

    def refusing(self, plan: Plan, root: Path) -> Rule | None:
        """The first deny rule that any part of `plan` matches."""
        return next((rule for rule in self.deny if _matches(rule, plan, root)), None)

    def asks(self, plan: Plan, root: Path) -> bool:
        """Whether an ask rule matches any part of `plan`."""
        return any(_matches(rule, plan, root) for rule in self.ask)

    def allows(
        self, plan: Plan, kind: RuleKind | None, root: Path, *, outside: bool = False
    ) -> bool:
        """Whether allow rules cover all that `plan` does of one kind; None for a bare call.

        With `outside`, only patterns that name an absolute path count.
        """
        if kind is None:
            return any(not rule.pattern and rule.names(plan.tool) for rule in self.allow)
        globs = [glob for rule in self.allow if (glob := rule.glob(kind, plan.tool))]
        if kind == "command":
            return "*" in globs or (bool(globs) and _names_all(globs, commands.parse(plan.command)))
        if kind == "host":
            return any(_host_matches(glob, plan) for glob in globs)
        found = [patterns.path_pattern(glob, root, any_case=False) for glob in globs]
        found = [pattern for pattern in found if pattern.absolute or not outside]
        paths = plan.reads if kind == "read" else plan.writes
        return all(any(pattern.matches(path) for pattern in found) for path in paths)

    def denied(self, kind: RuleKind, root: Path) -> list[patterns.PathPattern]:
        """The paths that no tool may read, or that none may write."""
        rules = [rule for rule in self.deny if rule.kind == kind and rule.pattern]
        return [patterns.path_pattern(rule.pattern, root, any_case=True) for rule in rules]

    def needs(self, command: str) -> set[Right]:
        """The rights that the commands of this line are remembered to need."""
        known: dict[Right, tuple[Rule, ...]] = {"git": self.git, "net": self.net}
        return {
            right
            for right, rules in known.items()
            for rule in rules
            for words in commands.parse(command).commands
            if patterns.command_matches(rule.pattern, words)
        }


def command_rules(found: Iterable[commands.Words]) -> list[str]:
    return list(dict.fromkeys(f"bash({rights.pattern_for(words)})" for words in found))


def _names_all(globs: Sequence[str], line: commands.ShellLine) -> bool:
    return line.simple and all(
        any(patterns.command_matches(glob, words) for glob in globs) for words in line.commands
    )


def _matches(rule: Rule, plan: Plan, root: Path) -> bool:
    if not rule.pattern and rule.names(plan.tool):
        return True
    if plan.command and (glob := rule.glob("command", plan.tool)):
        line = commands.parse(plan.command)
        found = (*line.commands, *line.programs)
        if glob == "*" or any(patterns.command_matches(glob, words) for words in found):
            return True
    if (glob := rule.glob("host", plan.tool)) and _host_matches(glob, plan):
        return True
    return any(_paths_matched(rule, plan, root))


def _paths_matched(rule: Rule, plan: Plan, root: Path) -> Iterator[bool]:
    # What may not be read may not be written either: an edit shows text, and a move frees it.
    touched: dict[RuleKind, tuple[Path, ...]] = {
        "read": plan.reads + plan.writes,
        "write": plan.writes,
    }
    for kind, paths in touched.items():
        if paths and (glob := rule.glob(kind, plan.tool)):
            pattern = patterns.path_pattern(glob, root, any_case=True)
            yield from map(pattern.matches, paths)
            for folder in filter(Path.is_dir, plan.writes):
                yield any(p.is_relative_to(folder) and p.exists() for p in pattern.find())


def _host_matches(glob: str, plan: Plan) -> bool:
    try:
        return bool(plan.url) and patterns.host_matches(glob, plan.url)
    except ValueError:  # the pattern of a rule on another tool need not be a host
        return False
