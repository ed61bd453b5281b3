"""Finds the AGENTS.md and CLAUDE.md files that apply in a workspace, and what they import."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tyke.core import frontmatter, paths
from tyke.safety.workspace import project_folders
from tyke.spec.setup_files import CODE, SetupReader, files_under, imports
from tyke.tools.base import ToolContext

NAMES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
USER_NAMES = (".codex/AGENTS.md", ".config/opencode/AGENTS.md", ".claude/CLAUDE.md")
RULES = ".claude/rules"
GUIDE = r"(?s)<!-- tyke init.*?<!-- /tyke init -->"  # for coding assistants, not for our agents
COMMENT = r"(?ms:^[ \t]*<!--(?:(?!<!--).)*?-->[ \t]*\n?)"
MOST_HOPS = 4  # of imports, as in Claude Code
MOST_FILES = 200


class NotesFile(NamedTuple):
    name: str  # its path, as the model reads it
    text: str
    users: bool = False  # it is the user's own, and not the project's
    imported: bool = False
    globs: tuple[str, ...] = ()  # the files that it is about, under `base`; empty for all
    base: Path = Path()


class NoteReader:
    """Gives each file, and each text, once: CLAUDE.md is often a link to AGENTS.md, or a copy."""

    def __init__(self, context: ToolContext, warn: Callable[[str], None], *, guest: bool) -> None:
        """A `guest` gets nothing from outside its workspace."""
        workspace = context.workspace
        self._context, self._workspace, self._warn = context, workspace, warn
        self._folders = [workspace.root] if guest else project_folders(workspace.root)
        self._project = SetupReader(workspace, self._folders[0])
        self._paths: set[str] = set()
        self._texts: set[str] = set()

    def of_user(self) -> list[NotesFile]:
        files = [_overridden(Path.home() / name) for name in USER_NAMES]
        files += [*files_under(Path.home() / RULES, ".md"), paths.config_dir() / "AGENTS.md"]
        reader = SetupReader(self._workspace)
        return [note for path in files for note in self._read(path, reader, self._folders[0])]

    def of_project(self) -> list[NotesFile]:
        """From the top of the repository down to the workspace."""
        return [note for folder in self._folders for note in self.of_folder(folder)]

    def of_folder(self, folder: Path) -> list[NotesFile]:
        if folder == self._workspace.home:  # these files are the agent's own prompt
            return []
        files = [_overridden(folder / name) for name in NAMES]
        files += files_under(folder / RULES, ".md")
        return [note for path in files for note in self._read(path, self._project, folder)]

    def _read(self, path: Path, reader: SetupReader, base: Path, hops: int = 0) -> list[NotesFile]:
        if not os.path.exists(path) or (real := os.path.realpath(path)) in self._paths:
            return []
        if len(self._paths) >= MOST_FILES:
            self._warn(f"Only the first {MOST_FILES} files of notes are read.")
            return []
        try:
            if hops > MOST_HOPS:
                raise ValueError(f"imports go at most {MOST_HOPS} deep")
            imported = hops or path.is_symlink()
            text = reader.read_import(path, self._context) if imported else reader.read(path)
        except ValueError as error:
            self._warn(f"{reader.show(path)} is left out of the notes: {error}.")
            return []
        self._paths.add(real)
        globs: tuple[str, ...] = ()
        markdown = not hops or path.suffix.lower() in ("", ".md", ".txt")
        if markdown:
            globs, text = _scope(text) if f"/{RULES}/" in path.as_posix() else ((), text)
            text = _without_comments(text)
        text = text.strip()
        own = NotesFile(reader.show(path), text, not reader.repository, hops > 0, globs, base)
        only_imports = all(word.startswith("@") for word in text.split())
        notes = [] if only_imports or text in self._texts else [own]
        self._texts.add(text)
        for target in imports(text, Path(real).parent) if markdown else ():
            found = self._read(target, reader, base, hops + 1)
            notes += [note._replace(globs=note.globs or globs) for note in found]
        return notes


def is_about(note: NotesFile, path: Path) -> bool:
    """Whether the `paths` in a rule's header cover a file."""
    from pathspec import GitIgnoreSpec

    with suppress(ValueError):  # a file outside the base, or a malformed glob
        return GitIgnoreSpec.from_lines(note.globs).match_file(path.relative_to(note.base))
    return False


def _overridden(path: Path) -> Path:
    """As in Codex, an AGENTS.override.md takes the place of the AGENTS.md beside it."""
    override = path.with_name("AGENTS.override.md")
    return override if path.name == "AGENTS.md" and os.path.isfile(override) else path


def _without_comments(text: str) -> str:
    if "<!--" not in text:
        return text
    return re.sub(f"(?P<code>{CODE})|{COMMENT}", lambda m: m["code"] or "", re.sub(GUIDE, "", text))


def _scope(text: str) -> tuple[tuple[str, ...], str]:
    """The globs in a rule's header, and the rest. A rule with a broken header always applies."""
    try:
        header, body = frontmatter.split(text, lambda key: False)
    except ValueError:
        return (), text
    given = header.get("paths") or []
    globs = given if isinstance(given, list) else re.findall(r"(?:\{[^}]*\}|[^,])+", str(given))
    return tuple(each for glob in globs for each in _expanded(str(glob).strip())), body


def _expanded(glob: str) -> list[str]:
    """`*.{ts,tsx}` as two globs."""
    globs = [glob]
    while len(globs) < MOST_FILES and (found := re.search(r"\{([^{}]*)\}", globs[0])):
        first = globs.pop(0)
        globs += [first.replace(found[0], word.strip(), 1) for word in found[1].split(",")]
    return globs
