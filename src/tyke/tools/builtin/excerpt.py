"""Gives as much of a file as fits in one result, in whole lines, and says how to go on."""

import os
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from tyke.core.encoding import open_text
from tyke.core.errors import ToolError
from tyke.core.messages import Image
from tyke.documents.errors import DocumentError
from tyke.documents.read import HEAD, image_type, is_document, read, without_zeros
from tyke.documents.read.containers import container_kind
from tyke.documents.read.document import Document
from tyke.safety.plan import ToolOutput

BLOCK = 4_000_000  # characters of plain text held at once, so a file of any size can be read
IMAGE_BYTES = 5_000_000
NOTE_BYTES = 200  # kept free for the note of how to go on

NumberedLine = tuple[int, int, str]  # its number, the column that the text starts at, and the text


@dataclass(frozen=True)
class Window:
    """Which part of a file is wanted. Pages, lines and columns count from 1."""

    page: int
    line: int  # from the start of `page`
    column: int
    lines: int  # 0 for no limit
    most: int  # the bytes that were asked for
    room: int  # the bytes that the model gets


def excerpt(
    path: Path,
    name: str,
    window: Window,
    redact: Callable[[str], str],
    allowed: Callable[[str], bool],
    sees: Callable[[], bool],
) -> ToolOutput:
    """A mail comes with the text of those attachments whose names are `allowed`.

    An image comes as its recognised text, unless the model `sees`. Then a scanned page that the
    window starts at comes as both.
    """
    with path.open("rb") as file:
        head, info = file.read(HEAD), os.fstat(file.fileno())
    if kind := image_type(head):
        if sees() and info.st_size <= IMAGE_BYTES:
            return _image(path, name, kind, info.st_size)
        try:
            _converted(path, name, info.st_mtime_ns, info.st_size)
        except DocumentError as error:
            return _image(path, name, kind, info.st_size, f" It {error.reason}")
    size, extent = info.st_size, f"The file has {info.st_size:,} bytes."
    blocks: Iterable[str] = plain_blocks(path, name)
    images: tuple[Image, ...] = ()
    if kind or is_document(head, name):
        if container_kind(head, name) in ("eml", "msg"):
            from tyke.documents.read.containers.members import Packed

            document = Packed.at(path, name).whole(allowed)
        else:
            document = _converted(path, name, info.st_mtime_ns, info.st_size)
        pages = len(document.pages)
        if document.paged and window.page > pages:
            raise ToolError(f"{name} has no page {window.page}. Its last is {pages}.")
        blocks = document.marked(window.page if document.paged else 1)
        size = 0 if document.paged else len(document.text.encode())  # a PDF has pages to go by
        extent = f"The last page is {pages}." if document.paged else ""
        starts_page = document.paged and window.line == 1
        if starts_page and sees() and (jpeg := document.scan(window.page - 1)):
            images = (Image("image/jpeg", b64encode(jpeg).decode()),)
    if size and window.page > 1:
        raise ToolError(f"{name} has no pages. Use offset, which counts lines.")
    limit = min(window.most, window.room - NOTE_BYTES)
    numbered = size > limit and limit < window.most
    lines = _lines(blocks, window, redact)
    text = _fitted(lines, window, limit, numbered, extent)
    if images:
        text = f"[The image shows page {window.page}.]\n{text}"
    return ToolOutput(text, images=images)


def redacted_lines(text: str, redact: Callable[[str], str]) -> list[str]:
    """The lines of `text`, each at its own number even after a secret of several lines."""
    lines = redact(text).split("\n")
    if len(lines) == text.count("\n") + 1:
        return lines
    from tyke.safety.diff import LineMatcher

    kept: list[str] = []
    for _, _, end, start, stop in LineMatcher(text.split("\n"), lines).get_opcodes():
        kept += lines[start:stop]
        kept += [""] * (end - len(kept))
    return kept


def _image(path: Path, name: str, kind: str, size: int, note: str = "") -> ToolOutput:
    if size > IMAGE_BYTES:
        raise ToolError(f"{name} is an image of over {IMAGE_BYTES // 10**6} MB. Shrink a copy.")
    image = Image(kind, b64encode(path.read_bytes()).decode())
    return ToolOutput(f"{name} is an image ({kind}, {size:,} bytes).{note}", images=(image,))


@lru_cache(maxsize=1)
def _converted(path: Path, name: str, *version: int) -> Document:
    """Kept, since a long document is read in several calls."""
    return read(path, name)


def plain_blocks(path: Path, name: str) -> Iterator[str]:
    """A text file of any size, in blocks that end with a line unless that is very long."""
    with path.open("rb") as file, open_text(file) as text:
        for number, block in enumerate(iter(lambda: text.read(BLOCK), "")):
            yield without_zeros(block + text.readline(BLOCK), name, opening=not number)


def _lines(
    blocks: Iterable[str], window: Window, redact: Callable[[str], str]
) -> Iterator[NumberedLine]:
    """From the window's start on. A line that spans two blocks comes in two pieces."""
    number = column = 1
    for block in blocks:
        if number + (count := block.count("\n")) < window.line:
            number += count
            continue
        # Redact first: a secret that has been cut in two is no longer recognised.
        *whole, last = redacted_lines(block, redact)
        for text in (*(line + "\n" for line in whole), last):
            skip = max(window.column - column, 0) if number == window.line else 0
            if number >= window.line and text[skip:]:
                yield number, column + skip, text[skip:]
            number, column = (number + 1, 1) if text[-1:] == "\n" else (number, column + len(text))


def _fitted(
    lines: Iterator[NumberedLine], window: Window, limit: int, numbered: bool, extent: str
) -> str:
    shown: list[str] = []
    left = limit
    for number, column, text in lines:
        if window.lines and number >= window.line + window.lines:
            break
        label = f"{number}\t" if numbered and (column == 1 or not shown) else ""
        if (size := len((label + text).encode())) <= left:
            shown.append(label + text)
            left -= size
            continue
        if size > limit:  # it could never be shown whole
            room = max(left - len(label), 0 if shown else 4)  # one character, at the least
            if part := text.encode()[:room].decode(errors="ignore"):
                shown.append(f"{label}{part}\n")
            column += len(part)
        place = {"page": window.page, "offset": number, "column": column}
        onward = [f"{key}={n}" for key, n in place.items() if n > 1 or key == "offset"]
        note = f"The rest is left out. {extent}".strip()
        return f"{''.join(shown)}[{note} Go on with {', '.join(onward)}.]"
    if shown:
        return "".join(shown)
    if window.column > 1:
        return f"(Line {window.line} ends before column {window.column}.)"
    return "(The file is empty.)" if window.line == 1 else f"(It ends before line {window.line}.)"
