"""Puts a new agent's files on disk, from a template or a draft. It never overwrites."""

import re
from collections.abc import Collection
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from tyke.core.errors import UsageError, suggest
from tyke.spec import lookup

TEMPLATES = Path(__file__).with_name("templates")
TASKS = "tasks.jsonl"
NAME = r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}"

AgentFiles = dict[str, str]  # by their paths in the agent's folder


def templates() -> list[str]:
    return sorted(folder.name for folder in TEMPLATES.iterdir() if folder.is_dir())


def template(name: str) -> AgentFiles:
    if name not in (known := templates()):
        raise UsageError(
            f'No template "{name}".{suggest(name, known)} There are {", ".join(known)}.'
        )
    folder = TEMPLATES / name
    paths = (path for path in sorted(folder.rglob("*")) if path.suffix in (".md", ".py", ".jsonl"))
    return {path.relative_to(folder).as_posix(): path.read_text("utf-8") for path in paths}


def place_for(name: str, root: Path, commands: Collection[str]) -> Path:
    """The folder for the name, or the path, that a person gave."""
    home = root / Path(name).expanduser()
    if not re.fullmatch(NAME, home.name) or not Path(name).name:
        raise UsageError(f'"{name}" cannot name an agent. Use ASCII letters, digits, - and _.')
    if home.name in commands:
        raise UsageError(f'"{home.name}" is a command of tyke. Choose another name.')
    if home.is_symlink() or (home.exists() and (not home.is_dir() or any(home.iterdir()))):
        raise UsageError(f"{name} already exists. Choose another name.")
    for other, place in lookup.everywhere(root) if home.parent == root else ():
        if other.lower() == home.name.lower() and place.parent != lookup.BUNDLED:
            raise UsageError(f"There is already an agent {other}, at {place}. Choose another name.")
    return home


def free_place(wish: str, root: Path, commands: Collection[str]) -> Path:
    """A folder in `root` for the name that a model wrote, which is never taken for a path."""
    stem = "-".join(re.findall("[a-z0-9]+", wish.lower()))[:32].strip("-") or "helper"
    others = (
        *commands,
        *(n for n, _ in lookup.everywhere(root)),
        *(p.name for p in root.iterdir()),
    )
    taken = {name.lower() for name in others}
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return root / next(name for name in names if name not in taken)


def save(home: Path, files: AgentFiles) -> None:
    """All the files or none."""
    with ExitStack() as undo:
        for name, text in files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            with (home / name).open("xb") as file:
                undo.callback((home / name).unlink)
                file.write(text.encode())
        undo.pop_all()
