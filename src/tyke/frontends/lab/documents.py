"""Documents in the chat: how a dropped one joins a message, and where an answer's source is."""

import re
from collections.abc import Sequence
from pathlib import Path

from tyke.agent.session import Session
from tyke.core.errors import UsageError
from tyke.core.events import RunIO
from tyke.core.messages import Json, Part, Text
from tyke.core.text import listed
from tyke.documents.read import read
from tyke.documents.read.document import Document, DocumentError
from tyke.frontends.lab.folder import AgentFolder

ATTACHED_CHARACTERS = 12_000  # in one message. Longer documents are better searched
TABLES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")  # which are better queried
AROUND = 3_000  # the characters shown on each side of a passage
QUOTED_WORDS = 300


def compose(session: Session, words: str, names: Sequence[str], io: RunIO) -> list[Part]:
    """The prompt, with pictures and short documents attached. Others are named, for the tools."""
    if not names:
        return [Text(words)]
    folder, room = AgentFolder(session.workspace.root), ATTACHED_CHARACTERS
    attached, named = [], []
    for name in names:
        io.cancel.check()
        size = _size(folder, name, room, "query_table" in session.tool_names)
        if size <= room or "read_file" not in session.tool_names:
            attached.append(Path(name))
            room -= size
        else:
            named.append(name)
    if named:
        words += f"\n\n(see {listed(named, 20)})"
    return session.compose(words, io, files=attached, root=folder.root)


def _size(folder: AgentFolder, name: str, room: int, can_query: bool) -> int:
    """Its characters, counted until they pass `room`. What is not to be attached passes it."""
    if folder.picture_type(name):
        return ATTACHED_CHARACTERS // 4
    if can_query and name.lower().endswith(TABLES):
        return room + 1
    size = 0
    try:
        for page in read(folder.path(name), name).pages:
            if (size := size + len(page)) > room:
                break
    except DocumentError:
        return room + 1
    return size


def passage(document: Document, page: int, line: int, quote: str) -> Json:
    """The text around `quote`, or around the line if the words are not there. `page` may be 0."""
    if page > len(document.pages):
        raise UsageError(f"The file has changed, and has no page {page} now.")
    # Quotes lose the line ends and marks between their words.
    words = re.compile(r"[\W_]*".join(re.findall(r"[^\W_]+", quote)[:QUOTED_WORDS]) or "(?!)", re.I)
    for number in [page] if page else range(1, len(document.pages) + 1):
        text = document.pages[number - 1]
        if found := words.search(text, _line_span(text, line)[0]) or words.search(text):
            return _excerpt(text, *found.span(), number if document.paged else 0) | {"found": True}
    text = document.pages[max(page, 1) - 1]
    return _excerpt(text, *_line_span(text, line), page) | {"found": False}


def _line_span(text: str, line: int) -> tuple[int, int]:
    lines = text.split("\n", line)[:line]
    end = len("\n".join(lines))
    return end - len(lines[-1]), end


def _excerpt(text: str, start: int, end: int, page: int) -> Json:
    before, after = text[:start], text[end:]
    return {
        "page": page,
        "before": f"…{before[-AROUND:]}" if len(before) > AROUND else before,
        "marked": text[start:end],
        "after": f"{after[:AROUND]}…" if len(after) > AROUND else after,
    }
