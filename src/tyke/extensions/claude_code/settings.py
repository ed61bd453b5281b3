"""Reads the permission rules and hooks in Claude Code's settings files."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from tyke.core.errors import UsageError
from tyke.core.messages import Json
from tyke.safety import commands
from tyke.safety.permissions import KEYS, KINDS, Permissions, Rule
from tyke.spec.setup_files import read_text
from tyke.tools.catalog import canonical

FILES = ("settings.json", "settings.local.json")
EVENTS = ("PreToolUse", "PostToolUse", "PostToolUseFailure")
TIMEOUT = 600.0  # seconds, as in Claude Code
PROJECT_DIR = r"\$CLAUDE_PROJECT_DIR\b|\$\{CLAUDE_PROJECT_DIR(?::?-[^}]*)?\}"
SEARCHES = ("grep", "list_files")  # besides reading and writing, these take a path in a rule
MEND = "Mend it, as its rules and hooks cannot be applied."
WRITERS = ("tee", "touch", "rm")  # a file that a hook gives to one of these is not its script


@dataclass(frozen=True)
class Hook:
    event: str
    matcher: str
    command: str
    project: Path  # where it runs, and its CLAUDE_PROJECT_DIR
    timeout: float = TIMEOUT
    condition: Rule | None = None  # its `if`
    must_succeed: bool = False  # its failure refuses the call
    kind: str = "command"  # its `type`. A guard of any other stops each call that it matches

    @property
    def guards(self) -> bool:
        return self.event == "PreToolUse"

    def matches(self, name: str) -> bool:
        """A matcher is a list of exact names, unless it has other characters: then a regex."""
        if re.fullmatch(r"[\w|, -]+", self.matcher):
            return name in re.split("[|, ]+", self.matcher)
        return self.matcher == "*" or bool(re.search(self.matcher, name))


@dataclass
class ClaudeSettings:
    """What the settings files of one `.claude` folder say, in tyke's terms."""

    folder: Path
    project: Path  # what `/path` in a rule is relative to
    users: bool  # it is the user's own folder, in their home
    texts: dict[str, str] = field(default_factory=dict)  # each file, as it was read
    rules: Permissions = field(default_factory=Permissions)
    hooks: list[Hook] = field(default_factory=list)
    hooks_off: bool = False
    unsupported: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def scripts(self) -> list[Path]:
        """The files of the project that the hooks' commands name."""
        return [] if self.users else named_files([h.command for h in self.hooks], self.project)


def load(folder: Path, root: Path) -> ClaudeSettings:
    """`folder` is a `.claude` that applies in the workspace `root`.

    UsageError if a file, or a restriction in it, cannot be read.
    """
    users = os.path.realpath(folder.parent) == os.path.realpath(Path.home())
    settings = ClaudeSettings(folder, root if users else folder.parent, users)
    for path in (folder / name for name in FILES if os.path.lexists(folder / name)):
        try:
            settings.texts[path.name] = text = read_text(path)
            data = json.loads(text if text.strip() else "{}", object_pairs_hook=_without_repeats)
            for key, value in _expect(dict, data, "the file").items():
                if key == "permissions":
                    _add_rules(settings, _expect(dict, value, "`permissions`"), path, root)
                elif key == "hooks":
                    _add_hooks(settings, _expect(dict, value, "`hooks`"), path, root)
                elif key == "disableAllHooks":
                    settings.hooks_off = value is True
                elif key != "$schema":
                    _require_no_slip(key, ("permissions", "hooks"))
                    settings.unsupported.append(key)
        except json.JSONDecodeError as error:
            # Before Python 3.13, a trailing comma is reported at the bracket that follows it.
            before = error.doc[: error.pos].rstrip()
            line, cause = error.lineno, error.msg
            if before.endswith(",") and error.doc[error.pos :].startswith(("]", "}")):
                line, cause = before.count("\n") + 1, "JSON allows no comma after the last item"
            raise UsageError(f"{path}, line {line}: {cause}. {MEND}") from None
        except (ValueError, RecursionError, re.error) as error:
            raise UsageError(f"{path}: {error}. {MEND}") from None
    return settings


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    keys = [key for key, _ in pairs]
    for key in ("permissions", "deny", "ask", "hooks", "PreToolUse"):
        if keys.count(key) > 1:
            raise ValueError(f"`{key}` is given twice, and only the last would count")
    return dict(pairs)


def _require_no_slip(key: str, known: tuple[str, ...]) -> None:
    """A misspelt `deny` must not pass for a setting that tyke has no use for."""
    for name in known:
        if get_close_matches(key.lower(), [name.lower()], cutoff=0.85):
            raise ValueError(f"`{key}` should be `{name}`")


def restrictions(folders: list[Path], root: Path) -> Permissions:
    """What holds without any trust: the deny and ask rules, and the protection of hook scripts."""
    rules = Permissions()
    for settings in (load(folder, root) for folder in folders):
        rules |= replace(settings.rules, allow=(), protected=tuple(settings.scripts()))
    return rules


def named_files(lines: list[str], project: Path) -> list[Path]:
    """The files under `project` that shell lines have among their words."""
    found = []
    for line in lines:
        parsed = commands.parse(line)
        runs = (words for words in (*parsed.commands, *parsed.programs) if words[0] not in WRITERS)
        for word in (part for words in runs for each in words for part in each.split("=")):
            # What a word begins with may be worked out by the shell: $(git rev-parse …)/x.sh
            name = re.sub(rf"^(?:{PROJECT_DIR}|\$\(.*\)|\$\{{?\w+\}}?)/", "", word.replace('"', ""))
            path = Path(os.path.normpath(project / name))
            if path.is_relative_to(project) and os.path.isfile(path):
                found.append(path)
    return list(dict.fromkeys(found))


def _add_rules(settings: ClaudeSettings, table: Json, path: Path, root: Path) -> None:
    for key, value in table.items():
        if key not in KEYS:
            _require_no_slip(key, ("deny", "ask"))
            settings.unsupported.append(f"permissions.{key}")
            continue
        rules = []
        for text in value if isinstance(value, list) else [value]:
            try:
                rule = _rule(
                    _expect(str, text, f"each rule in `{key}`"), path, settings.project, root
                )
            except (UsageError, ValueError):
                if key != "allow":  # a missing allow rule costs only a question
                    raise
                settings.unsupported.append(f"the allow rule {str(text)[:40]!r}")
                continue
            if rule.tool == "skill" and key != "allow":  # tyke's rules cannot name one skill
                rules.append(replace(rule, tool="load_skill", pattern=""))
            elif rule.tool == "skill" or rule.pattern.startswith("!"):  # without it, less is open
                settings.unsupported.append(f"the {key} rule {text[:40]!r}")
            else:
                rules.append(rule)
        lists: dict[str, Any] = {key: tuple(rules)}
        settings.rules |= Permissions(**lists)


def _rule(text: str, source: Path, project: Path, root: Path) -> Rule:
    rule = Rule.parse(text, str(source))
    if rule.tool not in KINDS:
        rule = replace(rule, tool="load_skill" if text == "Skill" else canonical(rule.tool))
    if not rule.pattern or not (rule.kind in ("read", "write") or rule.tool in SEARCHES):
        return rule
    pattern, base = rule.pattern, Path(os.path.relpath(project, root)).as_posix()
    if pattern.startswith(("//", "~", "!")) or "/" not in pattern.rstrip("/"):
        return rule
    # `/x` is relative to the project. So is `x/y`, wherever in the project tyke was started.
    return replace(rule, pattern=f"{base}/{pattern.removeprefix('./').removeprefix('/')}")


def _add_hooks(settings: ClaudeSettings, events: Json, path: Path, root: Path) -> None:
    for event, groups in events.items():
        if event not in EVENTS:
            _require_no_slip(event, ("PreToolUse",))
            settings.unsupported.append(f"{event} hooks")
            continue
        for group in groups if isinstance(groups, list) else [groups]:
            try:
                settings.hooks += _hooks(settings, event, _expect(dict, group, "each"), path, root)
            except (ValueError, re.error, UsageError) as error:
                problem = str(error).rstrip(".")
                if event == "PreToolUse":
                    raise ValueError(f"in the PreToolUse hooks, {problem}") from None
                settings.problems.append(f"{path}: some {event} hooks are left out: {problem}.")


def _hooks(
    settings: ClaudeSettings, event: str, group: Json, path: Path, root: Path
) -> Iterator[Hook]:
    matcher, project = _expect(str, group.get("matcher") or "*", "`matcher`"), settings.project
    re.compile("" if matcher == "*" else matcher)
    for entry in _expect(list, group.get("hooks"), "`hooks`"):
        if (kind := _expect(dict, entry, "a hook").get("type", "command")) != "command":
            if event == "PreToolUse":
                yield Hook(event, matcher, f"type: {kind}", project, kind=str(kind))
            else:
                settings.unsupported.append(f"hooks of type {kind}")
            continue
        command = _expect(str, entry.get("command"), "`command`")
        if "args" in entry:  # the form that takes no shell
            words = [command, *map(str, _expect(list, entry["args"], "`args`"))]
            command = shlex.join(re.sub(PROJECT_DIR, lambda _: str(project), w) for w in words)
        timeout = entry.get("timeout")
        yield Hook(
            event,
            matcher,
            command,
            project,
            min(timeout, 86_400) if isinstance(timeout, int | float) and timeout > 0 else TIMEOUT,
            _rule(str(entry["if"]), path, project, root) if entry.get("if") else None,
            must_succeed=entry.get("onFailure") == "block",
        )


def _expect(kind: type, value: Any, what: str) -> Any:
    if not isinstance(value, kind):
        names: dict[type, str] = {dict: "an object", list: "a list", str: "text"}
        raise ValueError(f"{what} must be {names[kind]}")
    return value
