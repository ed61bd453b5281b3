"""Reads Word, PowerPoint and OpenDocument files from their XML, with the standard library.

Converters drop what changes the meaning: deleted text, comments, and the raised 3 of 10^3.
"""

import io
import zipfile

from tyke.documents.errors import DocumentError
from tyke.documents.read.formatted.package import Package
from tyke.documents.read.formatted.pieces import BodyPiece

OPEN_DOCUMENT = b"application/vnd.oasis.opendocument."


def read_pieces(data: bytes, name: str) -> list[BodyPiece] | None:
    """The file's headings, paragraphs and tables, or None if it is of another format."""
    try:
        package = Package(zipfile.ZipFile(io.BytesIO(data)))
    except zipfile.BadZipFile:
        if name.lower().endswith((".docx", ".pptx", ".odt", ".odp")) and data.startswith(b"PK"):
            raise DocumentError(name, "cannot be read: it is damaged or incomplete.") from None
        return None
    main = next(iter(package.related("", "officeDocument")), "")
    if main.startswith("word/"):
        from tyke.documents.read.formatted.word import WordReader

        pieces = WordReader(package, main).pieces()
    elif main.startswith("ppt/"):
        from tyke.documents.read.formatted.slides import deck_pieces

        pieces = deck_pieces(package, main)
    elif package.read("mimetype").removeprefix(OPEN_DOCUMENT).startswith((b"text", b"presenta")):
        from tyke.documents.read.formatted.opendocument import OpenDocumentReader

        if b"encryption-data" in package.read("META-INF/manifest.xml"):
            raise DocumentError(name, "needs a password. Save a copy without one.")
        pieces = OpenDocumentReader(package).pieces()
    else:
        return None
    if not pieces:
        raise DocumentError(name, "has no text. If it holds only pictures, they need OCR.")
    return pieces
