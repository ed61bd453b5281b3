"""Opens a turn with what a small model would otherwise have to find, and could not take in."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path, PurePosixPath

from tyke.core.errors import ToolError
from tyke.core.text import listed, truncate
from tyke.documents.read import is_document, read
from tyke.documents.tables import describe_table, is_table
from tyke.extensions.small_model import mentions
from tyke.extensions.small_model.example import FILE, LISTING, PASSAGES, TABLE
from tyke.extensions.small_model.mentions import stems
from tyke.safety.workspace import Workspace
from tyke.tools import gate
from tyke.tools.base import ToolContext
from tyke.tools.builtin.data import find_passages
from tyke.tools.builtin.query import description_text
from tyke.tools.walk import walk

KNOWN_FILES = 2000
MOST_FILES = 3
WHOLE_BYTES, WHOLE_LINES = 1000, 40  # for all the files that are shown whole, and for each
PART_BYTES = 1200
MOST_LINES, LONGEST_LINE = 10, 200  # of a file that is not shown whole
LARGEST = 2_000_000  # bytes of a file that is read for its lines, or of a table that nobody named
PASSAGE_CHARS, INDEXING_SECONDS = 140, 10
FOUND = "Found in the user's files:"
PROSE = (".md", ".txt", ".rst", ".html", ".eml")
LISTED, ALIKE = 20, 5  # entries in a listing, and files of one kind that are named one by one


@dataclass(frozen=True)
class Glimpse:
    """One item of a first look."""

    source: str  # its kind: one of FIRST_LOOK
    text: str  # as the model reads it
    body: str  # without tyke's own title
    path: str = ""
    lines: Mapping[int, str] = field(default_factory=dict)  # those of a file that are shown


def known_files(workspace: Workspace, redact: Callable[[str], str]) -> list[str]:
    """Relative paths, shallowest first."""
    # Folders count too, or a tree of little else would be walked to its end.
    found = islice(walk(workspace, workspace.root, folders=True), KNOWN_FILES * 50)
    files = (name for name in found if not name.endswith("/"))
    return [redact(name) for name in islice(files, KNOWN_FILES)]


class FirstLook:
    """Shows only what `read_file` could read unasked."""

    def __init__(self, context: ToolContext, message: str) -> None:
        self._context, self._workspace, self._redact = (
            context,
            context.workspace,
            context.run.redact,
        )
        self._message = mentions.ends(message, 500)
        self._files = known_files(self._workspace, self._redact)
        self._room = WHOLE_BYTES
        self._question = mentions.without_names(self._message)
        self.sources: dict[str, str] = {}  # where an answer may come from, and the text there

    def glimpses(self, *, tables: bool) -> Iterator[Glimpse]:
        """`tables` says whether the model has a tool to query them."""
        named = mentions.named_files(self._message, self._files)
        # An ignored file is in no listing.
        named += [
            n for n in mentions.spelt_names(self._message) if n not in named and self._path(n)
        ]
        folders = mentions.named_folders(self._message, self._files)
        inside = [f for f in self._files if f.startswith(tuple(f"{d}/" for d in folders) or "")]
        meant = named[:MOST_FILES] or self._hinted(inside) or self._table(inside if tables else [])
        shown = [part for name in meant for part in self._file(name, tables)]
        if inside and (folders or not named or not shown):
            yield self._glimpse(LISTING, _listing(inside, whole=len(self._files) < KNOWN_FILES))
        yield from shown
        text = "\n".join(glimpse.text for glimpse in shown if glimpse.source == FILE)
        pointed = [name for name in mentions.named_files(text, self._files) if name not in meant]
        for name in pointed if len(pointed) <= 2 else ():  # a pointer, and not an index
            yield from self._file(name, tables)
        if not named and set(inside) - set(meant):
            yield from self._passages(folders[0] if folders else ".", skip=meant)

    def _hinted(self, files: list[str]) -> list[str]:
        """The files that the message may mean, as "the soup recipe" may mean soup.md."""
        words = {stem for stem in stems(self._question) if len(stem) > 3 and not stem.isdigit()}
        found = [file for file in files if words & stems(PurePosixPath(file).stem)]
        return found if len(found) <= 2 else []

    def _table(self, files: list[str]) -> list[str]:
        """The table whose columns and values share most words with the message, if any does."""
        words, shared = {stem for stem in stems(self._question) if len(stem) > 3}, {}
        for name in [file for file in files if is_table(Path(file))][:MOST_FILES]:
            with suppress(ToolError, OSError, ImportError):
                if (path := self._path(name)) and path.stat().st_size <= LARGEST:
                    shared[name] = len(words & stems(description_text(describe_table(path, name))))
        return [max(shared, key=shared.__getitem__)] if any(shared.values()) else []

    def _file(self, name: str, tables: bool) -> Iterator[Glimpse]:
        if not (path := self._path(name)):
            return
        with suppress(ToolError, OSError):
            text = read(path, name).text if path.stat().st_size <= LARGEST else None
            lines = self._redact(text or "").removesuffix("\n").split("\n")
            size = len((text or "").encode())
            if whole := text is not None and size <= self._room and len(lines) <= WHOLE_LINES:
                self._room -= size
                if text:
                    yield self._lines(name, f"{name}:", dict(enumerate(lines, 1)))
                else:
                    yield Glimpse(FILE, f"{name}:\n(empty)", "(empty)", name)
            if tables and is_table(path):
                with suppress(ToolError, ImportError):
                    yield self._glimpse(TABLE, description_text(describe_table(path, name)))
                    return
            if whole:
                return
            with path.open("rb") as file:
                converted = is_document(file.read(1024), name)
            is_prose = path.suffix.lower() in PROSE and size > 50 * len(lines)
            if text is not None and not (converted or is_prose):
                best = {index + 1: lines[index] for index in _best_lines(lines, self._question)}
                yield self._lines(name, f"{name}: some of its {len(lines):,} lines", best)
            else:
                yield from self._passages(name)

    def _passages(self, name: str, skip: Sequence[str] = ()) -> Iterator[Glimpse]:
        with suppress(ToolError, OSError, ImportError):  # a browser's Python may lack SQLite
            top, question = self._workspace.resolve(name), self._question
            found = find_passages(
                self._context,
                top,
                question,
                limit=3,
                chars=PASSAGE_CHARS,
                seconds=INDEXING_SECONDS,
                redact=self._redact,
            )
            if passages := [passage for passage in found.passages if passage.path not in skip]:
                self.sources |= {passage.source: passage.text for passage in passages}
                yield self._glimpse(PASSAGES, "\n".join(map(str, passages)), title=FOUND)

    def _lines(self, path: str, title: str, lines: dict[int, str]) -> Glimpse:
        body = "\n".join(f"{number}: {line}" for number, line in lines.items())
        glimpse = self._glimpse(FILE, body, title=title)
        kept = {n: line for n, line in lines.items() if f"\n{n}: " in glimpse.text}  # if it was cut
        return replace(glimpse, path=path, lines=kept)

    def _glimpse(self, source: str, body: str, title: str = "") -> Glimpse:
        text = self._redact(f"{title}\n{body}" if title else body)
        return Glimpse(source, truncate(text, PART_BYTES).strip(), self._redact(body))

    def _path(self, name: str) -> Path | None:
        with suppress(ToolError, OSError):
            path = self._workspace.resolve(name)
            if path.is_file() and gate.may_read(self._context, path):
                return path
        return None


def _listing(files: list[str], whole: bool) -> str:
    """The files, with many of one kind given as a pattern and a count."""
    kinds = defaultdict(list)
    for path in map(PurePosixPath, files):
        kinds[str(path.with_name(f"*{path.suffix}"))].append(path)
    entries = []
    for pattern, paths in kinds.items():
        if len(paths) > ALIKE and len(files) > LISTED // 2:
            count = f"{len(paths)}{'' if whole else '+'}"
            entries.append(f"{pattern} ({count} files, such as {paths[0].name})")
        else:
            entries += map(str, paths)
    return f"Files here: {listed(entries, LISTED)}"


def _best_lines(lines: Sequence[str], message: str) -> list[int]:
    """The indexes of the best lines (the first, if none matches), the last, and their headings.

    A line also counts the words of its heading, so "mail timeout" finds `timeout` under `[mail]`.
    """
    wanted, headings = stems(message), _headings(lines)
    own = [wanted & stems(line) for line in lines]
    spread = Counter(stem for found in own for stem in found)
    scores = {
        index: sum(math.log(1 + len(lines) / spread[s]) for s in found | own[headings[index]])
        for index, found in enumerate(own)
        if 0 < len(lines[index].strip()) <= LONGEST_LINE
    }
    ranked = sorted(scores, key=lambda index: -scores[index])[:MOST_LINES]
    best = [index for index in ranked if scores[index] >= 0.8 * scores[ranked[0]]]
    best.append(len(lines) - 1)
    return sorted({*best, *(headings[index] for index in best)} & scores.keys())


def _headings(lines: Sequence[str]) -> list[int]:
    """For each line, the nearest one above that is indented less, or that opens its block."""
    headings: list[int] = []
    above: list[tuple[int, int]] = []  # indents and indexes, the outermost first
    opening = 0
    for index, line in enumerate(lines):
        if line.startswith("[") or (index and not lines[index - 1].strip()):
            opening = index
        if line.strip():
            indent = len(line) - len(line.lstrip())
            above = [*(each for each in above if each[0] < indent), (indent, index)]
        headings.append(above[-2][1] if len(above) > 1 else opening)
    return headings
