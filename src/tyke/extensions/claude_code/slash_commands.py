"""Finds the Markdown files that are slash commands, and makes a prompt of one."""

import os
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tyke.core import frontmatter
from tyke.core.errors import UsageError
from tyke.core.events import Notice
from tyke.core.messages import Json
from tyke.extensions.claude_code.shell_text import ShellText, quoting
from tyke.safety.workspace import Workspace, claude_folders, project_folders
from tyke.spec.setup_files import SetupReader, files_under, imports
from tyke.tools.base import ToolContext

NAME = r"[^\W_][\w:-]*"
SHELL = r"(?<![^\s(])!`(?P<line>[^`\n]+)`|(?ms:^```![ \t]*\n(?P<block>.*?)\n```)"
PLACEHOLDER = (
    r"\$(?:ARGUMENTS\[(?P<index>\d{1,3})\]|(?P<short>\d)(?!\w|[.,]\d)"
    r"|(?P<brace>\{)?(?P<word>\w+)(?(brace)\}))"
)
UNSUPPORTED = ("allowed-tools", "disallowed-tools", "model", "context", "agent", "hooks")


@dataclass(frozen=True)
class SlashCommand:
    name: str
    path: Path
    folder: Path  # the .claude that it is in
    reader: SetupReader

    def read(self) -> tuple[Json, str]:
        """Its header and its text."""
        try:
            text = self.reader.read(self.path)
            if not frontmatter.has_header(text):
                return {}, text.strip()
            # To YAML, the usual `argument-hint: [issue] [branch]` is a list, or an error.
            text = re.sub(r"(?m)^(argument-hint: *)(\[.*)", _quoted, text, count=1)
            return frontmatter.split(text, lambda key: False)
        except ValueError as error:
            raise UsageError(f"{self.reader.show(self.path)} cannot be used: {error}.") from None

    def about(self) -> str | None:
        """Its line in a list of commands; None if it is not meant to be listed."""
        try:
            header, body = self.read()
        except UsageError:
            return "(cannot be read)"
        if header.get("user-invocable") is False:
            return None
        about = str(header.get("description") or body.partition("\n")[0].lstrip("# "))
        hint = f": /{self.name} {header['argument-hint']}" if header.get("argument-hint") else ""
        return " ".join(f"{about[:100]}{hint}".split())

    def prompt(self, arguments: str, run: Callable[[str], str], context: ToolContext) -> str:
        """The text, filled in. `run` gives the output of a shell line that it holds."""
        header, body = self.read()
        if not body:
            raise UsageError(f"{self.reader.show(self.path)} is empty.")
        names = header.get("arguments") or []
        names = names if isinstance(names, list) else str(names).split()
        filler = _Filler(self, arguments.strip(), [*map(str, names)], body)

        def fill(found: re.Match[str]) -> str:
            if line := found["line"] or found["block"]:
                return run(filler.shell(line))
            return found[0] if (value := filler.value(found)) is None else value

        # One pass, so that nothing in an argument or in a command's output is expanded.
        text = re.sub(f"{SHELL}|{PLACEHOLDER}", fill, body)
        if arguments.strip() and not filler.used:
            text += f"\n\nARGUMENTS: {arguments.strip()}"
        if self.path.name.lower() == "skill.md":
            text += f"\n\nThis skill's files are in {self.path.parent}."
        return "\n\n".join([text, *self._attached(body, context)])

    def _attached(self, body: str, context: ToolContext) -> Iterator[str]:
        project = self.folder.parent if self.reader.repository else self.reader.workspace.root
        for path in dict.fromkeys(imports(body, project)):
            name = self.reader.show(path).replace('"', "&quot;")
            try:
                yield f'<file name="{name}">\n{self.reader.read_import(path, context)}\n</file>'
            except ValueError as error:
                context.run.emit(Notice(f"{name} is not attached: {error}.", "warn"))


class _Filler:
    """Gives the values of a command's placeholders."""

    def __init__(self, command: SlashCommand, arguments: str, names: list[str], body: str) -> None:
        # Claude Code now counts from $0, but once counted from $1, and such files are common.
        self._first = 0 if re.search(r"\$0(?!\w|[.,]\d)|\$ARGUMENTS\[", body) else 1
        try:
            self._words = shlex.split(arguments)
        except ValueError:  # an apostrophe
            self._words = arguments.split()
        named = dict.fromkeys(names, "") | dict(zip(names, self._words, strict=False))
        self._arguments = {"ARGUMENTS": arguments, **named}
        self._paths = {
            "CLAUDE_SKILL_DIR": command.path.parent,
            "CLAUDE_PROJECT_DIR": command.reader.repository or command.reader.workspace.root,
        }
        self.used = False

    def value(self, found: re.Match[str]) -> str | None:
        """None for what is no placeholder, or counts past the last argument."""
        if found["word"] in self._paths:
            return str(self._paths[found["word"]])
        if number := found["index"] or found["short"]:
            index = int(number) - self._first
            value = self._words[index] if 0 <= index < len(self._words) else None
        else:
            value = self._arguments.get(found["word"])
        self.used |= value is not None
        return value

    def shell(self, line: str) -> str:
        """`line`, filled in so that each value stays text. `\\$1` is left to the shell."""
        text = ShellText()

        def fill(found: re.Match[str]) -> str:
            before = line[: found.start()]
            if quoting(before) == "escaped" or (value := self.value(found)) is None:
                return found[0]
            return text.after(before, value, split=found["word"] == "ARGUMENTS")

        filled = re.sub(PLACEHOLDER, fill, line)
        return "".join([*text.assignments, filled])


def discover(workspace: Workspace) -> dict[str, SlashCommand]:
    """By name. The user's own command wins over a project's, and the nearest folder's next."""
    found: dict[str, SlashCommand] = {}
    users, top = Path(os.path.realpath(Path.home())) / ".claude", project_folders(workspace.root)[0]
    nearest_first = claude_folders(workspace.root)[::-1]
    for folder in sorted(nearest_first, key=lambda each: each != users):
        reader = SetupReader(workspace, None if folder == users else top)
        for name, path in files_in(folder).items():
            found.setdefault(name, SlashCommand(name, path, folder, reader))
    return found


def files_in(folder: Path) -> dict[str, Path]:
    """The commands and skills of a `.claude` folder. `commands/git/pr.md` is named `git:pr`."""
    commands = folder / "commands"
    found = {
        ":".join(path.relative_to(commands).with_suffix("").parts).lower(): path
        for path in files_under(commands, ".md")
    }
    skills = sorted(folder.glob("skills/*/[Ss][Kk][Ii][Ll][Ll].md"))
    found |= {path.parent.name.lower(): path for path in skills}
    return {name: path for name, path in found.items() if re.fullmatch(NAME, name)}


def shell_lines(text: str) -> list[str]:
    return [found["line"] or found["block"] for found in re.finditer(SHELL, text)]


def _quoted(entry: re.Match[str]) -> str:
    return "{}'{}'".format(entry[1], entry[2].strip().replace("'", "''"))
