"""Reads a PDF by its layout with PDFium or, in an install that lacks that, plainly with pypdf."""

from tyke.core import parts
from tyke.documents.read.document import Document, no_text
from tyke.documents.read.paged import PageSource, paged_document


def read_pdf(data: bytes, name: str) -> Document:
    return paged_document(_opened, data, name, no_text(), _jpeg)


def _jpeg(data: bytes, name: str, index: int) -> bytes:
    from tyke.documents.read.pdf.drawn import DrawnPdf

    return DrawnPdf(data, name).jpeg(index)


def _opened(data: bytes, name: str) -> PageSource:
    if not parts.has("pypdfium2"):
        from tyke.documents.read.pdf.plain import PlainPages

        return PlainPages(data, name)
    from tyke.documents.read.layout.pages import Pages
    from tyke.documents.read.pdf.drawn import DrawnPdf

    pdf = DrawnPdf(data, name)
    return Pages(pdf.count, pdf.drawing)
