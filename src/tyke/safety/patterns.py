"""The three kinds of pattern that a permission rule can hold: a command, a path and a host."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from itertools import islice, takewhile
from pathlib import Path
from urllib.parse import urlsplit

MOST_FOLDERS = 20_000  # searched for the files that one pattern matches
NOT_SEARCHED = (".git", ".venv", "node_modules")
BREAK = "\0"  # between words, as no argument can hold it


def command_matches(pattern: str, words: Sequence[str]) -> bool:
    """`*` stands for any text, and a last ` *` for no arguments too. A quoted star is itself."""
    text = BREAK.join(words)
    return any(fnmatchcase(text, glob) for glob in command_globs(pattern))


@lru_cache(maxsize=1024)
def command_globs(pattern: str) -> tuple[str, ...]:
    """ValueError if a quote is left open."""
    star = "\ue000"  # a private-use character keeps the place of each wildcard
    pattern = re.sub(r":\*$", " *", pattern)  # Claude Code's older spelling
    marked = re.sub(
        r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.|(\*)""", lambda m: star if m[1] else m[0], pattern
    )
    words = [re.sub(r"([*?[])", r"[\1]", word).replace(star, "*") for word in shlex.split(marked)]
    return (BREAK.join(words), *([BREAK.join(words[:-1])] if words[-1:] == ["*"] else []))


def host_matches(pattern: str, url: str) -> bool:
    """`pattern` is a host, `host:port` or `*.domain`; one written as a URL means its host."""
    wanted, found = split_host(pattern.removeprefix("domain:")), split_host(url)
    port = found[1] or (80 if url.startswith("http:") else 443)
    return fnmatchcase(found[0], wanted[0]) and wanted[1] in (None, port)


def split_host(text: str) -> tuple[str, int | None]:
    """ValueError if `text` names no host."""
    parts = urlsplit(text if "://" in text else f"//{text}")
    if not parts.hostname:
        raise ValueError("it names no host")
    return parts.hostname.rstrip(".").encode("idna").decode(), parts.port


class PathPattern:
    """A line of a .gitignore in the workspace, except that `/` and `~/` begin an absolute path."""

    def __init__(self, pattern: str, root: Path, *, any_case: bool) -> None:
        from pathspec import GitIgnoreSpec

        self._fold = str.lower if any_case else str
        self.absolute = pattern.startswith(("/", "~")) or os.path.isabs(pattern)
        anywhere = not self.absolute and "/" not in pattern.rstrip("/") and pattern.strip(".")
        # A folder stands for all that it holds, so a last /** adds nothing.
        parts = Path(os.path.expanduser(pattern.removesuffix("/**") or "/")).parts
        parts = ("**", *parts) if anywhere else parts
        fixed = [*takewhile(lambda part: "*" not in part and "?" not in part, parts)]
        self._base = Path(os.path.realpath(root.joinpath(*fixed)))
        self._rest = parts[len(fixed) :]
        # Brackets are common in the names of routes, and character classes rare in rules.
        rest = re.sub(r"[][]", r"\\\g<0>", "/".join(self._rest))
        self._spec = GitIgnoreSpec.from_lines([self._fold(f"/{rest}")] if rest else [])

    def matches(self, path: Path) -> bool:
        """Whether a resolved path, or a folder that it lies in, matches."""
        base, text = (self._fold(p.as_posix()).rstrip("/") + "/" for p in (self._base, path))
        if not text.startswith(base):
            return False
        return not self._rest or self._spec.match_file(text[len(base) : -1])

    @property
    def wild(self) -> bool:
        return bool(self._rest)

    def find(self) -> Iterator[Path]:
        """The outermost paths that match now. One that has no wildcard need not exist."""
        if not self._rest:
            yield self._base
            return
        for folder, folders, files in islice(self._walk(), MOST_FOLDERS):
            found = {name for name in (*folders, *files) if self.matches(Path(folder, name))}
            yield from (Path(folder, name) for name in sorted(found))
            folders[:] = [name for name in folders if name not in found]

    @cached_property
    def searchable(self) -> bool:
        """Whether `find` gets to the end of the folders in which a match could lie."""
        return not self._rest or not any(islice(self._walk(), MOST_FOLDERS, None))

    def _walk(self) -> Iterator[tuple[str, list[str], list[str]]]:
        for folder, folders, files in os.walk(self._base):
            yield folder, folders, files
            depth = len(Path(folder).relative_to(self._base).parts) + 1
            deeper = "**" in self._rest or depth < len(self._rest)
            folders[:] = [name for name in folders if deeper and name not in NOT_SEARCHED]


@lru_cache(maxsize=1024)
def path_pattern(pattern: str, root: Path, *, any_case: bool) -> PathPattern:
    return PathPattern(pattern, root, any_case=any_case)
