"""Finds an agent by its name or path."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from tyke.core import paths
from tyke.core.errors import UsageError, suggest
from tyke.safety.workspace import project_folders
from tyke.spec.agent_file import AgentSpec, header_file, load
from tyke.spec.naming import name_of

BUNDLED = Path(__file__).with_name("bundled")


class UnknownAgent(UsageError):
    """No agent has the name."""


def find(name: str, root: Path, also: Iterable[str] = (), beside: Path | None = None) -> AgentSpec:
    """`also` are other words that `name` may be a typo of; `beside` is a folder to try first."""
    path = Path(os.path.expanduser(name))
    if "/" in name or os.sep in name or path.suffix in (".agent", ".md", ".txt") or name == ".":
        for place in ((beside or Path()) / path, root / path):
            if place.exists():
                return load(place)
    known = {}
    for stem, place in chain(
        _inside(beside, (".agent", ".md")) if beside else (), everywhere(root)
    ):
        if name.lower() in (stem.lower(), place.name.lower()):
            return load(place)
        known[stem] = place
    for place in known.values():  # by the name in its header or its IDENTITY.md
        with suppress(UsageError):
            definition = load(place)
            if name.lower() in (definition.name.lower(), name_of(definition).lower()):
                return definition
    if os.path.isfile(f"{name}.agent.txt"):
        raise UsageError(f"An editor added .txt to {name}.agent. Rename it.")
    hint = suggest(name, [*known, *also])
    raise UnknownAgent(f'No agent "{name}" (tyke agents lists them).{hint}')


def everywhere(root: Path) -> Iterator[tuple[str, Path]]:
    """Each agent's name and place, in the order of look-up."""
    for folder in dict.fromkeys((root, Path.cwd())):
        yield from _inside(folder, (".agent",))
        yield from shared_in(folder)
    yield from _inside(paths.config_dir() / "agents", (".agent", ".md"), deep=True)
    yield from _inside(BUNDLED, (".agent",))
    # Last, so that a `coder` written for another harness does not take the bundled one's name.
    for folder in reversed(project_folders(root)[:-1]):
        yield from shared_in(folder)
    yield from shared_in(Path.home())


def shared_in(folder: Path) -> Iterator[tuple[str, Path]]:
    """The name and place of each agent that a project's folder, or the home folder, keeps."""
    for name in (".tyke/agents", ".claude/agents"):
        yield from _inside(folder / name, (".agent", ".md"), deep=True)


def _inside(
    folder: Path, endings: tuple[str, ...], deep: bool = False
) -> Iterator[tuple[str, Path]]:
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        return
    for entry in entries:
        if entry.name.startswith(".") or entry.name.lower() == "readme.md":
            continue
        with suppress(OSError):
            if not entry.is_dir():
                if entry.name.lower().endswith(endings):
                    yield entry.name.rpartition(".")[0], Path(entry)
            elif header_file(Path(entry)):
                yield entry.name, Path(entry)
            elif deep and not entry.is_symlink():
                yield from _inside(Path(entry), endings, deep)


def identity(agent: AgentSpec) -> str:
    """The name or path under which `find` returns this agent; empty if it has no file."""
    path = agent.home or agent.path
    return "" if path is None else path.stem if path.parent == BUNDLED else str(path)
