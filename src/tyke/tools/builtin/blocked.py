"""Works out what the sandbox kept a command from doing, for the model and the person to be told.

A sandbox reports nothing itself. The evidence is what the parsed line is known to need, and the
errors that the operating system gave the command, which show even when a pipe hides its status.
"""

import os
import re
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from pathlib import Path

from tyke.core.errors import Problem, worded
from tyke.core.events import Notice
from tyke.safety import rights
from tyke.safety.commands import parse
from tyke.safety.plan import Right
from tyke.safety.workspace import Workspace
from tyke.tools.base import ToolContext

REFUSED = r"Read-only file system|Permission denied|Operation not permitted|resource busy"
READ_ONLY = "Read-only file system"
NOT_FOUND = r"(?i)no such file|not found|cannot (find|open|access)|does not exist|permission denied"
NOT_LISTENING = r"connection refused|ECONNREFUSED|(failed to|couldn't|could not) connect"
NO_ROUTE = (
    r"network is unreachable|name resolution"
    r"|(couldn't|could not|unable to) resolve (host|proxy|'[\w-]+\.)"
    r"|name or service not known|nodename nor servname|dns error"
    r"|\b(EAI_AGAIN|ENOTFOUND|ENETUNREACH)\b|connect (EACCES|EPERM)"
    r"|connect: (permission denied|operation not permitted)|\(from versions: none\)"
)
NO_NETWORK = (
    rf"(?i){NO_ROUTE}|{NOT_LISTENING}|failed to establish a new connection|dial (tcp|udp)"
    r"|urlopen error"
)
GIT_REFUSED = (
    rf"(?i)\.git/(?!hooks|config).{{0,300}}({REFUSED})"
    r"|insufficient permission for adding an object"
    rf"|unable to create temporary file: ({REFUSED})"
)
FETCHER_STATUS = {"curl": (6, 7), "wget": (4,)}  # with -s or -q, the status alone says it

NOTES = {
    "git": "The sandbox keeps .git read-only.",
    "net": "The sandbox has no network. The user can allow it with --allow-net.",
    "files": "The sandbox writes only to the workspace and $TMPDIR, and not to files that "
    "are protected or that a rule covers.",
    "plan": "In plan mode the sandbox is read-only, but for $TMPDIR. Put changes in your plan.",
    "jobs": "In the sandbox, localhost reaches only its jobs. See with job if one is listening.",
    "secret": "The sandbox hides files that hold secrets, and those that the user's rules cover.",
    "home": "Of the home folder, the sandbox shows only toolchains and their settings. "
    "The user can show more with allow_read in config.toml.",
}
WARNINGS = {
    "git": "The sandbox kept .git read-only for that command.",
    "net": Problem(
        "The sandbox gave that command no network. ", "--allow-net opens it.", "allow_net"
    ),
    "files": "The sandbox may have kept that command from writing a file.",
    "home": "The sandbox hid part of your home folder. allow_read in config.toml shows more.",
}


@dataclass(frozen=True)
class Attempt:
    """One run of a line in the sandbox."""

    command: str
    output: str
    code: int | None
    held: Set[Right]
    wanted: Set[Right]  # what it was known to need beforehand
    readonly: bool = False
    beside_jobs: bool = False  # it shared a private network with jobs


def obstacles(attempt: Attempt, context: ToolContext) -> list[str]:
    """The keys in NOTES of what stood in the way."""
    if not context.shell().confined:
        return []
    line, failed = parse(attempt.command), attempt.code != 0
    # An error message that a command merely shows, from a log say, is no evidence.
    text = "" if rights.only_reads(line) and not failed else attempt.output
    found: set[str] = {*attempt.wanted}
    if re.search(GIT_REFUSED, text):
        found.add("git")
    statuses = [code for words in line.programs for code in FETCHER_STATUS.get(words[0], ())]
    if attempt.code in statuses or re.search(NO_NETWORK, text):
        unanswered = attempt.code == 7 or re.search(NOT_LISTENING, text, re.IGNORECASE)
        local = attempt.beside_jobs and unanswered and not re.search(NO_ROUTE, text, re.IGNORECASE)
        found.add("jobs" if local else "net")
    keys = sorted(found - {*attempt.held})
    secret, home = _unreadable(attempt, text, context)
    if not keys and re.search(REFUSED, text) and (READ_ONLY in text or not (secret or home)):
        keys = ["files"]
    if attempt.readonly:
        keys = ["plan" if key in ("git", "files") else key for key in keys]
    if secret:
        keys.append("secret")
    if home:
        keys.append("home")
    return keys


def announce(context: ToolContext, keys: list[str]) -> None:
    """Tell the person too, who may see no more of the call than that it ran."""
    for key in filter(WARNINGS.__contains__, keys):
        context.run.emit(Notice(worded(WARNINGS[key], context.run.wordings), "warn"))


def names_a_secret(commands: Iterable[Sequence[str]], workspace: Workspace) -> bool:
    words = (word for words in commands for word in words[1:200])
    return any(workspace.zone(p, writing=False) == "secret" for p in _existing(words, workspace))


def _unreadable(attempt: Attempt, errors: str, context: ToolContext) -> tuple[bool, bool]:
    """Whether a secret, and whether a closed part of home, is named by the line or its errors.

    They seem empty or missing, which would mislead with no word of why.
    """
    workspace = context.workspace
    words = [word for words in parse(attempt.command).commands for word in words[1:200]]
    for line in errors.splitlines()[-200:]:
        if re.search(NOT_FOUND, line):
            words += re.findall(r"[^\s'\"‘’`:,()]+", line)[:20]
    rules = context.shell().last_rules
    paths = [path for path in _existing(words, workspace) if rules and not rules.readable(path)]
    hidden = [path for path in paths if workspace.zone(path, writing=False) == "secret"]
    return bool(hidden), len(hidden) < len(paths)


def _existing(words: Iterable[str], workspace: Workspace) -> Iterator[Path]:
    for word in words:
        if "\0" not in word:
            path = workspace.root / os.path.expanduser(re.sub(r"^\$(HOME|{HOME})", "~", word))
            if os.path.exists(path):
                yield Path(os.path.realpath(path))
