"""Tells what kind of file some bytes are, and hands them to the reader for that kind."""

import os
import re
import stat
from pathlib import Path

from tyke.core.encoding import decode_text
from tyke.documents import worker
from tyke.documents.errors import DocumentError
from tyke.documents.read.containers import container_kind, holder
from tyke.documents.read.document import BINARY, Document, from_text

LARGEST = 100_000_000
HEAD = 1024  # the bytes that tell a file's kind
TEXT_HEAD = 8192  # the characters that tell text from a binary file, much as in git
IMAGES = {
    rb"\x89PNG": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8[79]a.{0,6}[\0-\x08\x80-\xff]": "image/gif",  # a sentence can start with the name too
    rb"RIFF....WEBP": "image/webp",
}
OFFICE = rb"PK\x03\x04|\xd0\xcf\x11\xe0|\{\\rtf"  # a ZIP, Microsoft's older container, or RTF
TIFF = rb"II\*\0|MM\0\*"  # which scanners write, and no model takes
PICTURES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".tif", ".tiff")
PROSE = (".md", ".markdown", ".txt", ".org", ".rst")  # elsewhere, `# ` opens a comment


def image_type(data: bytes) -> str | None:
    """The media type of an image that models take, from its first bytes."""
    return next((kind for magic, kind in IMAGES.items() if re.match(magic, data, re.S)), None)


def is_document(data: bytes, name: str) -> bool:
    """Whether a file that starts with `data` needs converting, unlike plain text."""
    if re.match(OFFICE, data) or re.match(TIFF, data) or container_kind(data[:HEAD], name):
        return True
    return _is_pdf(data, name) or name.lower().endswith(".ipynb")


def read(path: Path, name: str = "", largest: int = LARGEST) -> Document:
    """The file or member at `path`. `name` stands for it in a DocumentError.

    An archive or a mail only names its members, since the caller knows which may be read.
    """
    name = name or path.name
    if holder(path):
        return _packed(path, name)
    try:
        info = os.stat(path)
        if not stat.S_ISREG(info.st_mode):
            raise DocumentError(name, "is not a regular file.")
        with open(path, "rb") as file:
            head = file.read(HEAD)
            if info.st_size > largest:
                raise DocumentError(name, f"is over {largest / 10**6:g} MB.")
            if container_kind(head, path.name):
                return _packed(path, name)
            return parse(head + file.read(), name)
    except OSError as error:
        raise DocumentError(name, f"cannot be read: {error.strerror}.") from None


def parse(data: bytes, name: str) -> Document:
    """The text in `data`. Its content decides the format; `name` marks notebooks, ZIPs and mail."""
    if kind := container_kind(data[:HEAD], name):
        from tyke.documents.read.containers.members import Packed

        return Packed.of(data, name, kind).whole()
    if image_type(data) or re.match(TIFF, data):
        from tyke.documents.read.ocr import read_image

        return read_image(data, name)
    if _is_pdf(data, name):
        from tyke.documents.read.pdf import read_pdf

        return read_pdf(data, name)
    if re.match(OFFICE, data):
        from tyke.documents.read.formatted import read_pieces
        from tyke.documents.read.formatted.pieces import from_pieces
        from tyke.documents.read.office import office_text

        if pieces := worker.call(name, read_pieces, data, name):
            return from_pieces(pieces)
        return from_text([worker.call(name, office_text, data, name)], markdown=True)
    text = without_zeros(decode_text(data), name)
    if name.lower().endswith(".ipynb"):
        from tyke.documents.read.notebook import notebook_text

        text = notebook_text(text)
    return from_text([text], markdown=name.lower().endswith(PROSE))


def without_zeros(text: str, name: str, *, opening: bool = True) -> str:
    """Zeros in a file's `opening` make it binary. A log that was open in a crash has some later."""
    if opening and "\0" in text[:TEXT_HEAD]:
        raise DocumentError(name, BINARY)
    return re.sub("\0+", "\ufffd", text) if "\0" in text else text


def _packed(path: Path, name: str) -> Document:
    from tyke.documents.read.containers.members import Packed

    return Packed.at(path, name).document()


def _is_pdf(data: bytes, name: str) -> bool:
    if name.lower().endswith(".pdf"):
        return b"%PDF-" in data[:HEAD]  # viewers allow other bytes before it
    return bool(re.match(rb"%PDF-(?!\S* [a-z])", data))  # a sentence can start with it too
