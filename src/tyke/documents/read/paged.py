"""A document whose pages are read in a worker process, each when it is first needed."""

import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

from tyke.documents import worker
from tyke.documents.errors import DocumentError
from tyke.documents.read.document import Block, BlockKind, Document

NEEDS_PASSWORD = "needs a password. Save a copy without one."
AHEAD_SECONDS = 0.05  # of reading on past the page that was asked for, which saves exchanges


class PagePiece(NamedTuple):
    """A heading, a paragraph or a table of one page."""

    kind: BlockKind
    text: str = ""
    level: int = 0  # a heading's
    rows: Sequence[Sequence[str]] = ()
    continues: bool = False  # the last table of the page before, whose header it repeats
    recognised: bool = False  # it says that the page is a scan


class PageSource(Protocol):
    count: int

    def pieces(self, index: int) -> list[PagePiece]: ...


Opener = Callable[[bytes, str], PageSource]  # takes the file and its name
Photographer = Callable[[bytes, str, int], bytes]  # and a page's index


def paged_document(
    opener: Opener, data: bytes, name: str, if_empty: str, jpeg: Photographer | None = None
) -> Document:
    pages = LazyPages(opener, data, name)
    if not any(pages):
        raise DocumentError(name, if_empty)

    def scan(index: int) -> bytes:
        return worker.call(name, jpeg, data, name, index) if jpeg and pages.is_scan(index) else b""

    return Document(pages, pages.blocks, paged=True, scan=scan)


class LazyPages(Sequence[str]):
    def __init__(self, opener: Opener, data: bytes, name: str) -> None:
        self._start = partial(worker.stream, name, _served, opener, data, name)
        self._reader: Generator[Any, int, None] | None = self._start()
        self._count: int = next(self._reader)
        self._pages: dict[int, list[PagePiece]] = {}
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(self._count)[index]]
        return "\n\n".join(map(_markdown, self._pieces(range(self._count)[index])))

    def is_scan(self, index: int) -> bool:
        return any(piece.recognised for piece in self._pieces(index))

    def blocks(self) -> Iterator[Block]:
        """The first block of a table that goes over pages has all its rows, and the others none."""
        titles: dict[int, str] = {}  # by level
        for index in range(self._count):
            line = 1
            for piece in self._pieces(index):
                text = _markdown(piece)
                if piece.kind == "heading":
                    titles = {level: each for level, each in titles.items() if level < piece.level}
                    titles[piece.level] = piece.text
                kind, rows = piece.kind, piece.rows
                if piece.continues:
                    kind, rows = "paragraph", ()
                elif rows:
                    rows = self._all_rows(index, piece)
                yield Block(piece.text or text, kind, index + 1, line, (*titles.values(),), rows)
                line += text.count("\n") + 2

    def _all_rows(self, index: int, table: PagePiece) -> list[Sequence[str]]:
        rows = list(table.rows)
        while index + 1 < self._count and table is [p for p in self._pieces(index) if p.rows][-1]:
            index += 1
            if not (further := [piece for piece in self._pieces(index) if piece.continues]):
                break
            table = further[0]
            more = list(table.rows[1:])
            if more and not more[0][0] and all(cell[0].islower() for cell in more[0] if cell):
                halves = zip(rows[-1], more.pop(0), strict=True)  # the page ended within a row
                rows[-1] = [" ".join(cells).strip() for cells in halves]
            rows += more
        return rows

    def _pieces(self, index: int) -> list[PagePiece]:
        with self._lock:
            if index not in self._pages:
                reader, self._reader = self._reader, None  # an error or a cancel ends it
                if not reader:
                    next(reader := self._start())
                self._pages.update(enumerate(reader.send(index), index))
                if len(self._pages) < self._count:
                    self._reader = reader
                else:
                    reader.close()
            return self._pages[index]


def _served(opener: Opener, data: bytes, name: str) -> Generator[Any, int, None]:
    """Gives the number of pages, and then for each index that is sent the pages from there on."""
    source = opener(data, name)
    first = yield source.count
    while True:
        pages, deadline = [], time.monotonic() + AHEAD_SECONDS
        for index in range(first, source.count):
            pages.append(source.pieces(index))
            if time.monotonic() > deadline:
                break
        first = yield pages


def _markdown(piece: PagePiece) -> str:
    if piece.kind == "heading":
        return f"{'#' * piece.level} {piece.text}"
    if not piece.rows:
        return piece.text
    rows = [piece.rows[0], ["---"] * len(piece.rows[0]), *piece.rows[1:]]
    lines = ["\t".join(row).replace("|", "\\|").replace("\t", " | ") for row in rows]
    return "\n".join([f"| {line} |" for line in lines])
