"""Reads a PDF's text in the order that it was drawn, with pypdf, which is pure Python."""

import io
import logging
from collections.abc import Iterator
from typing import Any

import pypdf
from pypdf.errors import DependencyError, FileNotDecryptedError

from tyke.core.parts import installer
from tyke.documents.errors import DocumentError
from tyke.documents.read.paged import NEEDS_PASSWORD, PagePiece


class PlainPages:
    def __init__(self, data: bytes, name: str) -> None:
        logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # it warns on stderr of small flaws
        try:
            reader = pypdf.PdfReader(io.BytesIO(data))
            self._pages = list(reader.pages)
            if reader.is_encrypted and self._pages:
                self._pages[0].get_contents()  # the cipher is not needed before this
        except FileNotDecryptedError:
            raise DocumentError(name, NEEDS_PASSWORD) from None
        except DependencyError:  # even where the password is empty
            advice = f"is encrypted with AES. To read it: {installer()} pycryptodome"
            raise DocumentError(name, advice) from None
        self.count = len(self._pages)

    def pieces(self, index: int) -> list[PagePiece]:
        page = self._pages[index]
        text = "\n".join([page.extract_text().strip(), *_filled_in(page)]).strip()
        text = text.encode(errors="replace").decode()  # a broken font maps to surrogates
        text = text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
        return [PagePiece("paragraph", text)] if text else []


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
