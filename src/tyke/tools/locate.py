"""Finds the file that a name means, and the files that a pattern means."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice
from pathlib import Path

from tyke.core.errors import ToolError, suggest
from tyke.core.text import listed
from tyke.documents.read.containers import holder, is_packed
from tyke.safety.ignore import NOISE, Ignore
from tyke.safety.workspace import Workspace
from tyke.tools.walk import walk

MOST_FILES = 10_000
MOST_GLOBS = 200
WILD = r"[*?]|\[[^/]+\]|\{[^{}]*,[^{}]*\}"
SURELY_WILD = r"\*|\{[^{}]*,[^{}]*\}"  # `report[1].pdf` and `Why?.md` are ordinary names
TYPOGRAPHY = str.maketrans("‘’“”–—", "''\"\"--")


def locate(workspace: Workspace, name: str, *, follow: bool = True, new: bool = False) -> Path:
    """As `Workspace.resolve`, but a missing name finds its `lookalike`."""
    path = workspace.resolve(name, follow=follow)
    found = lookalike(path, new)
    return path if found == path else workspace.resolve(str(found), follow=follow)


def lookalike(path: Path, new: bool = False) -> Path:
    """An absolute `path` or, if it is missing, the one entry whose name looks the same.

    Accents may be stored apart from their letters, and macOS puts a narrow space in the name of a
    screenshot. For a file that may be `new`, only the form of the accents may differ.
    """
    if os.path.lexists(path):
        return path
    from unicodedata import normalize

    def look(text: str) -> str:
        return normalize("NFC", text) if new else normalize("NFKC", text).translate(TYPOGRAPHY)

    found = Path(path.anchor)
    for part in path.parts[1:]:
        twins = []
        if not os.path.lexists(found / part):
            with suppress(OSError):
                twins = [each for each in os.listdir(found) if look(each) == look(part)]
        found /= twins[0] if len(twins) == 1 else part
    return found


def require(workspace: Workspace, path: Path) -> None:
    if not os.path.lexists(path):
        name = workspace.show(path)
        if (file := holder(path)) and is_packed(file):
            raise ToolError(f"What is in {workspace.show(file)} can only be read. Unpack it first.")
        files = list(islice(walk(workspace, workspace.root), 2_000))
        namesakes = [each for each in files if each.lower().endswith("/" + path.name.lower())]
        hint = f' Did you mean "{namesakes[0]}"?' if namesakes else suggest(name, files)
        if not hint and re.search(WILD, name):
            hint = " With no * in it, it is taken as a name."
        raise ToolError(f"{name} does not exist.{hint or ' list_files shows what does.'}")


def require_file(workspace: Workspace, path: Path) -> None:
    require(workspace, path)
    if not path.is_file():
        kind = "a folder. Name a file in it" if path.is_dir() else "not a regular file"
        raise ToolError(f"{workspace.show(path)} is {kind}.")


def require_parent(workspace: Workspace, path: Path) -> None:
    """Refuse a path to write that lies under a file."""
    if not path.parent.is_dir() and (file := next(filter(os.path.isfile, path.parents), None)):
        raise ToolError(f"{workspace.show(file)} is a file, so nothing can go inside it.")


def is_pattern(workspace: Workspace, name: str) -> bool:
    """Whether `name` has a star or a list in braces. A file that is really called that wins."""
    return bool(re.search(SURELY_WILD, name)) and not os.path.lexists(
        locate(workspace, name, follow=False)
    )


def alternatives(pattern: str) -> Iterator[str]:
    """`*.{ts,tsx}` and `*.ts, *.tsx`, each as two patterns."""
    if braces := re.fullmatch(r"(.*)\{([^{}]*,[^{}]*)\}(.*)", pattern):
        for each in braces[2].split(","):
            yield from alternatives(braces[1] + each + braces[3])
    else:
        yield from re.split(r", *(?=[*!])", pattern)


@dataclass(frozen=True)
class Match:
    path: Path  # a link is not followed
    folders: tuple[str, ...] = ()  # those that the pattern's `**` stood for
    stars: tuple[str, ...] = ()  # what each `*` in the pattern's last part stood for


def expand(
    workspace: Workspace,
    pattern: str,
    *,
    worth_naming: Callable[[Path], bool] = lambda path: True,
) -> tuple[list[Match], str]:
    """What `pattern` matches, and a note of what it nearly matches or passes over.

    `*` stays in one folder and passes over names that start with a dot. `**` descends, though not
    into links or ignored folders. If nothing matches in the case as typed, any case does.
    In a folder's name, `?` and `[ab]` are wild only beside a `*`.
    """
    search = _Search(workspace, Ignore(workspace.root))
    exact = search.matches(pattern)
    search.flags = re.IGNORECASE
    loose = search.matches(pattern)
    passed = {
        "Not matched, as the case differs": [path for path in loose if exact and path not in exact],
        "Not entered, as links to folders (begin a pattern with one)": sorted(search.links),
        "Not entered, as git ignores them (begin a pattern with one)": sorted(search.ignored),
    }
    hidden = [path for path in search.hidden(pattern) if path not in loose and worth_naming(path)]
    passed["Not matched, as hidden (give the name with its dot)"] = hidden
    note = "".join(
        f"\n{reason}: {listed([workspace.show(path) for path in paths])}."
        for reason, paths in passed.items()
        if paths
    )
    if not loose:
        deeper = re.sub(r"([^/]*)$", r"**/\1", pattern, count=1)
        below = "**" not in pattern and next(search.each(deeper), None)
        hint = f"{deeper} matches in subfolders." if below else "list_files shows what is there."
        raise ToolError(f"Nothing matches {pattern}. {hint}{note}")
    return [*(exact or loose).values()], note


@dataclass
class _Search:
    workspace: Workspace
    ignore: Ignore
    flags: int = 0
    dots: bool = False  # whether a wildcard matches a leading dot, in what git does not ignore
    links: set[Path] = field(default_factory=set)  # the folders that were passed over
    ignored: set[Path] = field(default_factory=set)

    def matches(self, pattern: str) -> dict[Path, Match]:
        found = {}
        for match in self.each(pattern):
            found[match.path] = match
            if len(found) > MOST_FILES:
                raise ToolError(f"{pattern} matches over {MOST_FILES:,} files. Narrow it.")
        return dict(sorted(found.items(), key=lambda item: str(item[0])))

    def hidden(self, pattern: str) -> list[Path]:
        """The matches if names that start with a dot counted too."""
        found = islice(replace(self, dots=True).each(pattern), 2 * MOST_FILES)
        return sorted({match.path for match in found})

    def each(self, pattern: str) -> Iterator[Match]:
        workspace = self.workspace
        for each in islice(alternatives(pattern), MOST_GLOBS):
            # `**.md` is a common slip for `**/*.md`.
            parts = re.sub(r"(^|/)\*\*(?=[^/])", r"\1**/*", each.rstrip("/")).split("/")
            parts += ["*"] * (parts[-1] == "**")
            start = workspace.resolve(".")
            while len(parts) > 1:
                part = str(start / os.path.expanduser(parts[0] or "/"))
                if parts[0] == "**" or ("*" in parts[0] and not os.path.lexists(part)):
                    break
                start, parts = locate(workspace, part), parts[1:]
            if not (root := workspace.root_of(start)):
                raise ToolError(
                    f"A pattern works only inside the workspace, and this one leads to {start}. "
                    "Name each file there."
                )
            if root != self.ignore.root:
                self.ignore = Ignore(root)
            for match in self._descend(start, parts, ()):
                # Under `**` a folder would come with its own files, each of which is a match too.
                if "**" in parts and match.path.is_dir() and not match.path.is_symlink():
                    continue
                if workspace.zone(match.path, writing=False) != "secret":
                    yield match

    def _descend(self, folder: Path, parts: list[str], folders: tuple[str, ...]) -> Iterator[Match]:
        part, *rest = parts
        try:
            entries = list(os.scandir(folder))
        except (FileNotFoundError, NotADirectoryError):
            return
        except PermissionError:
            if self.dots:
                return
            raise
        if part == "**":
            yield from self._descend(folder, rest, folders)
        for entry, stars in self._fitting(entries, part, wild=not rest or "*" in part):
            path = folder / entry.name
            hidden = entry.name[0] == "." and not part.startswith(".")
            if hidden and (not self.dots or self.ignore.ignores(path, entry.is_dir())):
                continue
            if not rest:
                yield Match(path, folders, stars)
            elif not os.path.isdir(path) or (part == "**" and entry.name in NOISE):
                continue
            elif entry.is_symlink():
                self.links.add(path)
            elif part != "**":
                yield from self._descend(path, rest, folders)
            elif self.ignore.ignores(path, folder=True):
                self.ignored.add(path)
            else:
                yield from self._descend(path, parts, (*folders, entry.name))

    def _fitting(
        self, entries: list[os.DirEntry[str]], part: str, wild: bool
    ) -> list[tuple[os.DirEntry[str], tuple[str, ...]]]:
        """The entries that one part of a pattern matches, each with what its stars stood for."""
        from unicodedata import normalize

        # `[lang]` is a folder's name in many web projects, so the name as typed comes first.
        part = normalize("NFC", part)
        readings = [re.sub(r"[?[]", r"[\g<0>]", part)]
        if wild and readings != [part]:
            readings.append(re.sub(r"\[(\w)\]", r"[[]\1]", part))  # nobody writes [1] for 1
        for reading in readings:
            form = _compile(reading, self.flags)
            tried = ((entry, form.fullmatch(normalize("NFC", entry.name))) for entry in entries)
            if fitting := [(entry, found.groups()) for entry, found in tried if found]:
                return fitting
        return []


@cache
def _compile(part: str, flags: int) -> re.Pattern[str]:
    """One part of a pattern, with a group for each `*`."""
    from fnmatch import translate

    *pieces, last = (
        translate(piece).removesuffix("\\Z").removesuffix("\\z") for piece in re.split(r"\*+", part)
    )
    if not pieces:
        return re.compile(last, flags)
    # Each middle piece takes its first place and keeps it, so that many stars cannot be slow.
    middle = "".join(f"(?>(.*?){piece})" for piece in pieces[1:])
    return re.compile(f"{pieces[0]}{middle}(.*){last}", flags | re.DOTALL)
