"""Finds the files that a path means and reads them, with an account of those that it cannot."""

import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from tyke.core.errors import ToolError
from tyke.core.text import listed
from tyke.documents import read
from tyke.documents.errors import DocumentError
from tyke.documents.read.containers import holder, is_packed
from tyke.documents.read.containers.members import Packed
from tyke.documents.read.document import Block, no_text
from tyke.documents.tables import is_log, is_table
from tyke.extensions.read_all.portions import size_of
from tyke.tools import gate
from tyke.tools.base import ToolContext
from tyke.tools.locate import WILD, alternatives, expand, locate, require
from tyke.tools.walk import IGNORED, walk

MOST_FILES = 500
BIG_TABLE = "is a big table. Use query_table, which counts and adds up exactly."
MOST_NAMED = 20  # for each reason


@dataclass
class Sources:
    what: str  # the file, folder or pattern, as it is shown
    files: dict[str, list[Block]] = field(default_factory=dict)  # redacted
    unread: dict[str, str] = field(default_factory=dict)  # by name, why: "is an image."
    size: int = 0

    def not_read(self) -> str:
        """Sentences that name what was left out, if anything was."""
        groups = defaultdict(list)
        for name, reason in self.unread.items():
            groups[reason].append(name)
        sentences = []
        for reason, names in groups.items():
            each = ": each" if len(names) > 1 else ""
            sentences.append(f"Not read: {listed(names, MOST_NAMED)}{each} {reason}")
        return " ".join(sentences)


def collect(context: ToolContext, top: Path | str, most_bytes: int, most_table: int) -> Sources:
    """`top` is a resolved path or a pattern. More text than `most_bytes` is refused."""
    sources = Sources(top if isinstance(top, str) else context.workspace.show(top))
    found = (
        _matches(context, top, sources) if isinstance(top, str) else _under(context, top, sources)
    )
    paths = [each for path in found for each in _members(context, path, sources)]
    if len(paths) > MOST_FILES:
        raise ToolError(f"{sources.what} has over {MOST_FILES} files. Name fewer at a time.")
    for path in paths:
        context.run.cancel.check()
        try:
            _add(context, sources, path, most_bytes, most_table)
        except DocumentError as error:
            sources.unread[context.workspace.show(path)] = error.reason
    if not sources.files:
        raise ToolError(sources.not_read() or f"{sources.what} has no files.")
    return sources


def _members(context: ToolContext, path: Path, sources: Sources) -> list[Path]:
    """The files of an archive or the mails of a mailbox. Any other file stands for itself."""
    if not is_packed(path) or not gate.may_read(context, path):
        return [path]
    name = context.workspace.show(path)
    try:
        packed = Packed.at(path, name)
    except DocumentError as error:
        sources.unread[name] = error.reason
        return []
    if not (files := list(packed.files(attachments=False))):
        sources.unread[name] = packed.member.problem or "is empty."
    return [path / packed.inner(file) for file in files]


def _add(
    context: ToolContext, sources: Sources, path: Path, most_bytes: int, most_table: int
) -> None:
    name, table = context.workspace.show(path), is_table(path) and not is_log(path)
    if not gate.may_read(context, path):
        raise DocumentError(name, "is not open to this agent without asking.")
    too_much = ToolError(
        f"{sources.what} has over {most_bytes / 10**6:g} MB of text, which is the most that this "
        "model reads in parts. Name fewer files, or use search_files, grep or query_table."
    )
    if _plain_size(path) > 2 * (most_table if table else most_bytes):  # UTF-16 takes double
        raise DocumentError(name, BIG_TABLE) if table else too_much
    if is_packed(path):  # a mail is read with its attachments
        document = Packed.at(path, name).whole(
            lambda inner: gate.may_read(context, path / inner), sources.unread.__setitem__
        )
    else:
        document = read.read(path, name)
    blocks, size = [], 0
    for block in document.blocks():
        blocks.append(block._replace(text=context.run.redact(block.text)))
        size += size_of(block.text)
        if table and size > most_table:
            raise DocumentError(name, BIG_TABLE)
        if sources.size + size > most_bytes:
            raise too_much
    if not blocks:
        raise DocumentError(name, no_text() if document.paged else "is empty.")
    sources.files[name] = blocks
    sources.size += size
    sources.unread |= {f"page {n} of {name}": no_text() for n in document.blank_pages()}


def _plain_size(path: Path) -> int:
    """The size of a text file, which is known before it is read. Else 0."""
    try:
        if not path.is_file():
            return 0
        with path.open("rb") as file:
            head = file.read(read.HEAD)
        return 0 if b"\0" in head or read.is_document(head, path.name) else path.stat().st_size
    except OSError:
        return 0  # the reader gives the cause


def _under(context: ToolContext, top: Path, sources: Sources) -> list[Path]:
    workspace = context.workspace
    if not top.is_dir():
        require(workspace, holder(top) or top)
        return [top]
    sources.what = "the workspace" if top == workspace.root else f"{sources.what}/"

    def skipped(name: str, reason: str) -> None:
        sources.unread[name] = "is ignored." if reason == IGNORED else reason

    paths, denied = [], 0
    # The rules are applied here, since `walk` would pass over what they deny without a word.
    names = walk(replace(workspace, permissions=None), top, on_skip=skipped)
    for name in sorted(islice(names, 10 * MOST_FILES), key=_numbers_in_order):
        path = workspace.root / name
        parts = path.relative_to(top).parts
        if workspace.denied(path):
            denied += 1
        elif hidden := [n for n, part in enumerate(parts, 1) if part.startswith(".")]:
            sources.unread[workspace.show(top.joinpath(*parts[: hidden[0]]))] = "is hidden."
        else:
            paths.append(path)
    if next(names, None):
        raise ToolError(f"{sources.what} has over {MOST_FILES} files. Name fewer at a time.")
    if denied:
        sources.unread[f"any denied file ({denied:,})"] = gate.RULED
    return paths


def _matches(context: ToolContext, pattern: str, sources: Sources) -> list[Path]:
    """Each name in braces is looked for by itself, so that a missing one is noticed."""
    workspace, paths = context.workspace, []
    pattern = re.sub(r"\{[^{}]*\}", lambda braces: re.sub(", +", ",", braces[0]), pattern)
    names = list(islice(alternatives(pattern), MOST_FILES + 1))
    if "*" in pattern or any(re.search(WILD, name) for name in names):
        found = (match.path for match in expand(workspace, pattern)[0])
        paths = sorted(found, key=lambda path: _numbers_in_order(str(path)))
    for name in names:
        if "*" not in name:
            path = locate(workspace, name)
            if path.exists() or holder(path):
                paths.append(path)
            elif not re.search(WILD, name):
                sources.unread[name] = "does not exist."
    files: list[Path] = []
    for path in paths:
        inner = path.is_dir() and not path.is_symlink()
        files += _under(context, path, Sources("", unread=sources.unread)) if inner else [path]
    return list(dict.fromkeys(files))


def _numbers_in_order(name: str) -> str:
    """A key that puts chapter2 before chapter10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
