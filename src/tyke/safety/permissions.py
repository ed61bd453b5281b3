"""Lasting rules, such as `bash(git commit *)`, that allow a call unasked or refuse it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

from tyke.core.errors import UsageError, suggest
from tyke.safety import commands, options, patterns, rights
from tyke.safety.plan import Plan, Right
from tyke.safety.policy import Ruling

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
    unless: tuple[str, ...] = ()  # patterns that it leaves out, as when an agent has only those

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
        text = f"{self.tool}({self.pattern})" if self.pattern else self.tool
        return f"{text} (all but {', '.join(self.unless)})" if self.unless else text

    @property
    def cited(self) -> str:
        return f"{self} in {self.source}" if self.source else str(self)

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

    def paths(self, root: Path) -> patterns.PathPattern:
        return patterns.path_pattern(self.pattern or "./**", root, any_case=True)

    def covers(self, path: Path, root: Path, *, writing: bool, tool: str = "") -> bool:
        """As a deny or ask rule, whether it is about this use of a resolved path."""
        # What may not be read may not be written either: an edit shows text, and a move frees it.
        if not (self.glob("read", tool) or (writing and self.glob("write", tool))):
            return False
        if self.unless and self.kind != "write" and not path.is_file():
            return False  # a folder may be searched for the files that are left open
        spared = (patterns.path_pattern(glob, root, any_case=False) for glob in self.unless)
        return self.paths(root).matches(path) and not any(each.matches(path) for each in spared)

    def names_call(self, plan: Plan) -> bool:
        """As a deny or ask rule, whether it is about the tool, the command or the host."""
        if not self.pattern and not self.unless and self.names(plan.tool):
            return True
        if plan.effect == "shell" and (glob := self.glob("command", plan.tool)):
            line = commands.parse(plan.command)
            found = (*line.commands, *line.programs)
            if glob == "*" or any(options.may_match(glob, words) for words in found):
                return not _names_all(self.unless, line)
        if (glob := self.glob("host", plan.tool)) and _host_matches(glob, plan):
            return not any(_host_matches(each, plan) for each in self.unless)
        return False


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

    def naming(self, plan: Plan) -> list[Rule]:
        """The deny and ask rules on the tool, the command or the host of `plan`."""
        return [rule for rule in (*self.deny, *self.ask) if rule.names_call(plan)]

    def covering(self, path: Path, root: Path, *, writing: bool, tool: str = "") -> list[Rule]:
        """The deny and ask rules on this use of a resolved path."""
        rules = (*self.deny, *self.ask)
        return [rule for rule in rules if rule.covers(path, root, writing=writing, tool=tool)]

    def ruling(self, rule: Rule) -> Ruling:
        if rule in self.deny:
            return Ruling("deny", f"The user's deny rule {rule.cited} forbids it.")
        return Ruling("always_ask", f"The ask rule {rule.cited} covers it.", frozenset([rule]))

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
        return [rule.paths(root) for rule in self.deny if rule.kind == kind and not rule.unless]

    def closed(self, kind: RuleKind, root: Path, agreed: Collection[object]) -> Iterator[Path]:
        """What a sandbox must now hide, or keep read-only. `agreed` ask rules are left out."""
        for rule in (*self.deny, *(rule for rule in self.ask if rule not in agreed)):
            if rule.kind == kind and not rule.unless:
                yield from rule.paths(root).find()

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


def _host_matches(glob: str, plan: Plan) -> bool:
    try:
        return bool(plan.url) and patterns.host_matches(glob, plan.url)
    except ValueError:  # the pattern of a rule on another tool need not be a host
        return False
