"""Tells from a parsed line, before it runs, whether it will write to .git or use the network."""

import re
from dataclasses import replace
from typing import Literal

from tyke.safety.commands import ShellLine, Words, quoted

# "loopback" is the network too, unless the sandbox has a loopback address of its own to offer.
Need = Literal["git", "net", "loopback"]

GIT_WRITES = frozenset(
    "add am bisect checkout cherry-pick commit commit-tree fetch gc merge mv prune pull push "
    "read-tree rebase repack reset restore revert rm switch update-index update-ref "
    "write-tree".split()
)
# These only list when given one of the words beside them, or no name (but for stash).
GIT_LISTS = {
    "branch": "-l --list --show-current --contains --no-contains --merged --no-merged --points-at",
    "tag": "-l --list -n --contains --no-contains --merged --no-merged --points-at",
    "stash": "list show",
    "notes": "list show",
    "worktree": "list",
    "submodule": "status summary foreach",
}
GIT_NETWORK = frozenset("clone fetch ls-remote pull push submodule".split())
# By program: the subcommands that download. "" stands for none at all.
DOWNLOADS = {
    "pip": "install,download,wheel,index",
    "pipx": "install,run,upgrade",
    "uv": "add,sync,lock,pip install,pip sync,pip compile,tool install,tool run,python install",
    "poetry": "add,install,lock,update",
    "pdm": "add,install,lock,sync,update",
    "pipenv": "install,lock,sync,update",
    "conda": "create,install,update",
    "npm": "install,i,add,ci,update,outdated,view,audit",
    "pnpm": "install,i,add,update,outdated,dlx",
    "yarn": ",install,add,up,upgrade,dlx",
    "bun": "install,i,add,update",
    "cargo": "add,fetch,install,update",
    "go": "get,install,mod download,mod tidy",
    "gem": "install,update",
    "bundle": ",install,add,update",
    "composer": "install,require,update",
    "dotnet": "restore,add package",
}
STAYS_LOCAL = frozenset("--offline --no-index --help -h --version".split())
FETCHERS = ("curl", "wget")
LOOPBACK = r"(\w+://)?([^/@]*@)?(localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1\])([:/].*)?"
# These print or filter what they are given, so neither right is of use to them.
FILTERS = frozenset("cat cd cut echo grep head ls printf pwd sleep tail tr true wc".split())
GIT_READS = frozenset("blame diff grep log show status".split())
GIT_ADDS = frozenset("add commit fetch".split())  # `push *` or `reset *` would cover losing work
RUNNERS = frozenset("mypy pytest ruff tsc".split())


def needs(line: ShellLine) -> set[Need]:
    """What the well-known commands of `line` cannot do without. Others find out by failing."""
    if not line.understood and line.commands:  # its guesses would find `git add` in any text
        line = replace(line, programs=line.commands)
    found = {need for words in line.programs for need in _needs(words)}
    first = next((words[0] for words in line.programs if words[0] not in FILTERS), "")
    # A program that comes earlier in the line may be the server.
    return found if first in FETCHERS else found - {"loopback"}


def only_reads(line: ShellLine) -> bool:
    """Whether `line` just shows text, so that an error message in its output is not its own."""
    reading = (
        words[0] in FILTERS or (words[0] == "git" and not GIT_READS.isdisjoint(words[1:2]))
        for words in line.programs
    )
    saves = any(word.startswith("--output") for words in line.programs for word in words)
    return line.simple and all(reading) and not saves


def pattern_for(words: Words) -> str:
    """The pattern that "always" stands for: one such as `git commit *`, or just these words."""
    name, *rest = words
    if name in FILTERS or name in RUNNERS:
        fixed = 1
    elif name == "git" and rest and rest[0] in GIT_READS | GIT_ADDS:
        fixed = 2
    elif re.fullmatch(r"python[\d.]*", name.rpartition("/")[2]) and rest[:1] == ["-m"]:
        inner = 1 if not RUNNERS.isdisjoint(rest[1:2]) else _download(words[2:])
        fixed = inner and 2 + inner
    else:
        fixed = _download(words) if rest else 0  # `yarn *` would cover `yarn run anything`
    return f"{quoted(words[:fixed])} *" if fixed else quoted(words)


def _needs(words: Words) -> set[Need]:
    name, *rest = words
    if not STAYS_LOCAL.isdisjoint(rest):
        return set()
    if name == "git" and rest:
        return _git_needs(rest[0], rest[1:])
    if name in FETCHERS:
        local = [word for word in rest if re.fullmatch(LOOPBACK, word)]
        remote = [word for word in rest if re.match("https?://", word) and word not in local]
        return {"net"} if remote else {"loopback"} if local else set()
    plain = tuple(word for word in words if not word.startswith("-"))
    return {"net"} if plain and _download(plain) else set()


def _git_needs(action: str, rest: list[str]) -> set[Need]:
    names = [word for word in rest if not word.startswith("-")]
    if action in GIT_LISTS:
        listing = not set(GIT_LISTS[action].split()).isdisjoint(rest)
        if listing or (not names and action != "stash"):
            return set()
    elif action in ("apply", "clean") or "--dry-run" in rest:
        return {"git"} if {"--index", "--cached", "--3way"} & {*rest} else set()
    found: set[Need] = {"git"} if action in GIT_WRITES or action in GIT_LISTS else set()
    local = action == "clone" and not any(":" in name for name in names)
    return found | {"net"} if action in GIT_NETWORK and not local else found


def _download(words: Words) -> int:
    """How many of the first words name a subcommand that downloads, or 0."""
    name = re.sub(r"[\d.]+$", "", words[0].rpartition("/")[2]) if words else ""
    for action in map(str.split, DOWNLOADS[name].split(",") if name in DOWNLOADS else ()):
        if list(words[1 : 1 + (len(action) or 1)]) == action:
            return 1 + len(action)
    return 0
