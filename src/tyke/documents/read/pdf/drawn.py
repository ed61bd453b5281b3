"""Asks PDFium what is on a page: text, rules, form values and comments, or else a scan."""

import ctypes
import io
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from hashlib import sha256
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from tyke.core import parts
from tyke.documents.errors import DocumentError
from tyke.documents.read.layout.spans import Drawing, Span
from tyke.documents.read.paged import NEEDS_PASSWORD
from tyke.documents.read.pdf.characters import (
    SLANTED,
    Characters,
    characters_of,
    is_unreadable,
    turned,
)
from tyke.documents.read.pdf.graphics import Graphics
from tyke.documents.read.pdf.words import plain_text, spans_of

FEW_CHARACTERS = 200  # as many as a stamp or a scanner's own line may add to a scan
SEEN_SIDE = 1568  # pixels. Providers shrink a larger image
SILENT = (pdfium.FPDF_ANNOT_LINK, pdfium.FPDF_ANNOT_POPUP)


class DrawnPdf:
    def __init__(self, data: bytes, name: str) -> None:
        try:
            self._pdf = pypdfium2.PdfDocument(data)
        except pypdfium2.PdfiumError as error:
            if error.err_code == pdfium.FPDF_ERR_PASSWORD:
                raise DocumentError(name, NEEDS_PASSWORD) from None
            raise DocumentError(name, "cannot be read as a PDF: it is damaged.") from None
        self._data, self._name, self.count = data, name, len(self._pdf)
        self._pdf.init_forms()

    def drawing(self, index: int) -> Drawing:
        with closing(self._pdf[index]) as page, closing(page.get_textpage()) as textpage:
            left, bottom, right, top = page.get_bbox()
            box = left, -top, right, -bottom
            characters, graphics = characters_of(textpage.raw).within(box), Graphics(page.raw)
            unreadable = is_unreadable(textpage.raw, characters)
            drawing = _text_layer(characters, graphics, box)
            few = len(characters.code) < FEW_CHARACTERS
            pictured = graphics.pictured > 0.25 * (right - left) * (top - bottom)
            # Letters may be drawn as shapes, too.
            wordless = not len(characters.code) and (graphics.pictured or graphics.shapes > 5)
            if (unreadable or wordless or (few and pictured)) and parts.has("rapidocr"):
                seen = self._recognised(page, index)
                typed = 0 if unreadable else _letters(drawing)
                if _letters(seen) > 1.2 * typed:
                    drawing = seen
            drawing.notes += dict.fromkeys(self._annotations(page))
        return drawing

    def jpeg(self, index: int) -> bytes:
        with closing(self._pdf[index]) as page, io.BytesIO() as file:
            page.render(SEEN_SIDE / max(page.get_size())).to_pil().save(file, "JPEG")
            return file.getvalue()

    @cached_property
    def _digest(self) -> str:
        return sha256(self._data).hexdigest()

    def _recognised(self, page: Any, index: int) -> Drawing:
        from tyke.documents.read import ocr

        def picture() -> Any:
            scale = min(ocr.LONGEST_SIDE / max(page.get_size()), 4)
            return page.render(scale, draw_annots=False, may_draw_forms=False).to_pil()

        return ocr.drawing(picture, self._digest, self._name, index, self.count)

    def _annotations(self, page: Any) -> Iterator[str]:
        """A page's form values and comments, which are no part of its own text."""
        form = self._pdf.formenv
        for number in range(pdfium.FPDFPage_GetAnnotCount(page)):
            note = pdfium.FPDFPage_GetAnnot(page, number)
            kind = pdfium.FPDFAnnot_GetSubtype(note)
            label, value = "Comment", ""
            if kind == pdfium.FPDF_ANNOT_WIDGET:
                label, value = _field(form, note)
            elif kind not in SILENT:
                value = _string(pdfium.FPDFAnnot_GetStringValue, note, b"Contents")
            pdfium.FPDFPage_CloseAnnot(note)
            if value:
                yield "\n".join(f"{label}: {value}".splitlines())


def _text_layer(characters: Characters, graphics: Graphics, box: tuple[float, ...]) -> Drawing:
    """The page is turned the way that most of its text runs."""
    directions = characters.by_direction()
    notes = [plain_text(directions.pop(SLANTED))] if SLANTED in directions else []
    turns = max(directions, key=lambda turn: len(directions[turn].code), default=0)
    _, top, _, bottom = turned(box, turns)
    across, down = graphics.rules(turns)
    drawing = Drawing([], top, bottom, across, down, notes=notes)
    for turn, chosen in directions.items():
        if turn == turns:
            drawing.spans += spans_of(chosen.upright(turn), down)
            continue
        spans = spans_of(chosen.upright(turn), [])
        upright = [_stood_up(span, turns - turn) for span in spans]
        # Several on one level are the names of narrow columns.
        if len(upright) > 1 and max(s.y for s in upright) - min(s.y for s in upright) < 3:
            drawing.spans += upright
        else:
            drawing.asides.append(spans)
    return drawing


def _stood_up(span: Span, turns: int) -> Span:
    box = span.left, span.y - 0.8 * span.size, span.right, span.y
    left, _, right, bottom = turned(box, turns)
    return Span(span.text, left, right, bottom, span.size, span.order)


def _letters(drawing: Drawing) -> int:
    return sum(char.isalnum() for span in drawing.spans for char in span.text)


def _field(form: Any, note: Any) -> tuple[str, str]:
    """A field's name and value. One that is in no form has them only in its own entries."""
    label, value = "", ""
    if form:
        label = _string(pdfium.FPDFAnnot_GetFormFieldAlternateName, form, note)
        label = label or _string(pdfium.FPDFAnnot_GetFormFieldName, form, note)
        value = _string(pdfium.FPDFAnnot_GetFormFieldValue, form, note)
        if pdfium.FPDFAnnot_GetFormFieldType(form, note) == pdfium.FPDF_FORMFIELD_LISTBOX:
            options = range(pdfium.FPDFAnnot_GetOptionCount(form, note))
            chosen = [n for n in options if pdfium.FPDFAnnot_IsOptionSelected(form, note, n)]
            labels = [_string(pdfium.FPDFAnnot_GetOptionLabel, form, note, n) for n in chosen]
            value = ", ".join(labels) or value
    label = label or _string(pdfium.FPDFAnnot_GetStringValue, note, b"T") or "Field"
    return label, value or _string(pdfium.FPDFAnnot_GetStringValue, note, b"V")


def _string(function: Any, *arguments: Any) -> str:
    size = function(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    function(*arguments, buffer, size)
    return bytes(buffer).decode("utf-16-le", "replace").replace("\0", "").strip()
