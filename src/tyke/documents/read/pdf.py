"""Reads a PDF's pages with pypdf: anydoc has no pages, and refuses a file with one scan in it."""

import io
import logging
from collections.abc import Generator, Iterator, Sequence
from typing import Any

from tyke.documents import worker
from tyke.documents.read.document import NO_TEXT, DocumentError


class PdfPages(Sequence[str]):
    """Each page's text, extracted when it is first asked for."""

    def __init__(self, data: bytes, name: str) -> None:
        self._data, self._name = data, name
        self._texts: dict[int, str] = {}
        self._reader: Generator[Any, int, None] | None = None
        self._count: int = self._open()
        if not any(self):
            raise DocumentError(name, NO_TEXT)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        index = range(len(self))[index]
        if index not in self._texts:
            if not self._reader:
                self._open()
            reader, self._reader = self._reader, None  # a failure or a cancel ends it
            assert reader
            self._texts[index] = reader.send(index)
            self._reader = reader
        return self._texts[index]

    def _open(self) -> Any:
        reader = worker.stream(self._name, _pages, self._data, self._name)
        count, self._reader = next(reader), reader
        return count


def _pages(data: bytes, name: str) -> Generator[Any, int, None]:
    """The number of pages, and then the text of each page whose index is sent."""
    try:
        import pypdf
    except ImportError:
        raise DocumentError(name, "is a PDF, which needs pypdf: pip install pypdf.") from None
    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it warns on stderr of small flaws
    try:
        pages = list(pypdf.PdfReader(io.BytesIO(data)).pages)
        index = yield len(pages)
        while True:
            page = pages[index]
            text = "\n".join([page.extract_text().strip(), *_filled_in(page)]).strip()
            text = text.encode(errors="replace").decode()  # a broken font maps to surrogates
            index = yield text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
    except pypdf.errors.FileNotDecryptedError:
        raise DocumentError(name, "needs a password. Save a copy without one.") from None
    except Exception as error:  # a damaged file fails in many ways
        raise DocumentError(name, f"cannot be read as a PDF: {error}.") from error


def _filled_in(page: Any) -> Iterator[str]:
    """A page's form values and comments, which are no part of its own text."""
    seen = set()
    for reference in page.annotations or ():
        if not isinstance(note := reference.get_object(), dict):
            continue
        label, value = "Comment", None
        if note.get("/Subtype") == "/Widget":
            field: Any = note["/Parent"] if "/T" not in note and "/Parent" in note else note
            label, value = field.get("/TU") or field.get("/T", "Field"), field.get("/V")
        elif note.get("/Subtype") not in ("/Link", "/Popup"):
            value = note.get("/Contents")
        value = value.get_object() if value is not None else None
        if isinstance(value, list):
            value = ", ".join(map(str, value))
        if isinstance(value, str) and value:
            # A tick box's value is a PDF name, such as /Yes.
            if type(value).__name__ == "NameObject":
                value = value[1:]
            if (line := f"{label}: {value}") not in seen:
                seen.add(line)
                yield line
