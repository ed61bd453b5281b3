"""Asks whether a `.claude` folder may allow calls and run programs, and again when it changes."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from tyke.core.cancel import CancelToken
from tyke.core.events import Ask, Question
from tyke.core.text import escape_controls, listed
from tyke.extensions.claude_code import slash_commands
from tyke.extensions.claude_code.settings import ClaudeSettings, named_files
from tyke.safety import trust
from tyke.spec.setup_files import LARGEST, files_under, read_text

WHAT = "allow calls and run programs"
LOGS = (".log", ".jsonl")  # hooks write these beside their scripts
HOW_TO_TRUST = "Read them, then run `tyke init --trust`, or /trust in the chat."


class TrustRequest(NamedTuple):
    """What a person is asked to trust."""

    folder: Path
    detail: str  # what they are shown; empty if there is nothing to trust
    content: str  # what their answer is tied to

    @property
    def trusted(self) -> bool:
        return trust.answered(self.folder, WHAT, self.content)

    @property
    def declined(self) -> bool:
        return trust.answered(self.folder, WHAT, self.content, "no")

    @property
    def lapsed(self) -> bool:
        """Whether it was trusted, and has changed since."""
        return trust.once_trusted(self.folder, WHAT) and not self.trusted

    def record(self, answer: str) -> None:
        trust.record(self.folder, WHAT, self.content, answer)

    def put(self, ask: Ask, cancel: CancelToken) -> None:
        """Ask the person. No mode, rule or flag answers for them."""
        answer = ask(Question(f"Trust {self.folder}", self.detail, choices=("yes", "no")))
        cancel.check()  # an interrupt is no answer to remember
        if answer.choice != "skip":
            self.record("no" if answer.choice == "no" else "yes")


def claim(settings: ClaudeSettings) -> TrustRequest:
    """A project's claim covers its settings, scripts and commands; the user's, what is shown."""
    hooks = [f"{hook.event} {hook.matcher}: {hook.command}" for hook in settings.hooks]
    lists = {
        "These calls would run unasked:": list(map(str, settings.rules.allow)),
        "These hooks would run around tool calls, outside the sandbox:": hooks,
    }
    if settings.users:
        detail = _shown(lists)
        return TrustRequest(settings.folder, detail, detail)
    commands = slash_commands.files_in(settings.folder)
    lines = {name: _shell_lines(path) for name, path in commands.items()}
    lists["These slash commands would run a command when you use them:"] = [
        f"/{name}: {line}" for name, found in lines.items() for line in found
    ]
    scripts = [
        *settings.scripts(),
        *named_files([line for found in lines.values() for line in found], settings.project),
        *(path for path in files_under(settings.folder / "hooks") if path.suffix not in LOGS),
    ]
    names = [path.relative_to(settings.project).as_posix() for path in dict.fromkeys(scripts)]
    if (detail := _shown(lists)) and names:
        detail += f"\nRead these scripts first: {escape_controls(listed(names))}"
    digests = [(str(path), _digest(path)) for path in sorted({*scripts, *commands.values()})]
    return TrustRequest(settings.folder, detail, repr((settings.texts, digests)))


def _shown(lists: dict[str, list[str]]) -> str:
    lines = []
    for title, entries in lists.items():
        if entries:
            lines.append(title)
        lines += ["  " + entry.replace("\n", "\n      ") for entry in dict.fromkeys(entries)]
    return escape_controls("\n".join(lines))


def _shell_lines(path: Path) -> list[str]:
    try:
        return slash_commands.shell_lines(read_text(path))
    except ValueError:
        return []


def _digest(path: Path) -> str:
    try:
        stat = path.stat()
        if not 0 < stat.st_size <= LARGEST:  # a pipe, a device, or a compiled program
            return f"{stat.st_size} {stat.st_size and stat.st_mtime_ns}"
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except OSError:
        return ""
