"""Finds the ruling lines of a PDF's page, and how much of it is pictures."""

import ctypes
from typing import Any

import numpy as np
import pypdfium2.raw as pdfium

from tyke.documents.read.layout.grids import merged
from tyke.documents.read.layout.spans import RulingLine
from tyke.documents.read.pdf import bulk
from tyke.documents.read.pdf.bulk import Floats
from tyke.documents.read.pdf.characters import turned

THIN = 4.1  # points. PDFium's box for a stroke is twice as wide as the stroke
MOST_TRACED = 4000  # shapes and segments of a page. A map or a chart has more, and is no table


class Graphics:
    def __init__(self, page: Any) -> None:
        self.pictured = 0.0  # an area
        self.shapes = 0
        self._boxes: list[Floats] = []
        self._budget = MOST_TRACED
        count = pdfium.FPDFPage_CountObjects(page)
        self._collect(pdfium.FPDFPage_GetObject, page, count, np.eye(3))

    def rules(self, turns: int) -> tuple[list[RulingLine], list[RulingLine]]:
        """Those that run across, and those that run down."""
        if not self._boxes:
            return [], []
        left, top, right, bottom = turned(tuple(np.concatenate(self._boxes).T), turns)
        across = np.column_stack([(top + bottom) / 2, left, right])
        down = np.column_stack([(left + right) / 2, top, bottom])
        flat, narrow = bottom - top < THIN, right - left < THIN
        return merged(across[flat & ~narrow].tolist()), merged(down[narrow & ~flat].tolist())

    def _collect(self, getter: Any, parent: Any, count: int, matrix: Floats) -> None:
        """`matrix` leads from the space of `parent`, a page or a form XObject, to the page's."""
        objects = bulk.returned(getter, pdfium.FPDF_PAGEOBJECT, parent, range(count))
        kinds = list(map(bulk.unchecked(pdfium.FPDFPageObj_GetType, ctypes.c_int), objects))
        found: dict[int, list[Any]] = {}
        for each, kind in zip(objects, kinds, strict=True):
            if kind != pdfium.FPDF_PAGEOBJ_TEXT:
                found.setdefault(kind, []).append(each)
        if images := found.get(pdfium.FPDF_PAGEOBJ_IMAGE):
            boxes = _placed(_bounds(images), matrix)
            self.pictured += float((boxes[:, 2:] - boxes[:, :2]).prod(axis=1).sum())
        if paths := found.get(pdfium.FPDF_PAGEOBJ_PATH):
            self.shapes += len(paths)
            boxes = _placed(_bounds(paths), matrix)
            thin = (boxes[:, 2:] - boxes[:, :2]).min(axis=1) < THIN
            self._boxes.append(boxes[thin])
            for number in np.flatnonzero(~thin).tolist():
                self._trace(paths[number], matrix)
        for form in found.get(pdfium.FPDF_PAGEOBJ_FORM, ()):
            inner = pdfium.FPDFFormObj_CountObjects(form)
            self._collect(pdfium.FPDFFormObj_GetObject, form, inner, _matrix(form) @ matrix)

    def _trace(self, path: Any, matrix: Floats) -> None:
        """The straight sides of an outline, such as a cell's box or a whole grid."""
        fill, stroked = ctypes.c_int(), ctypes.c_int()
        pdfium.FPDFPath_GetDrawMode(path, fill, stroked)
        count = pdfium.FPDFPath_CountSegments(path)
        if not stroked.value or not 1 < count < self._budget:
            return
        self._budget -= count
        getter = pdfium.FPDFPath_GetPathSegment
        segments = bulk.returned(getter, pdfium.FPDF_PATHSEGMENT, path, range(count))
        kinds = np.array(list(map(pdfium.FPDFPathSegment_GetType, segments)))
        points = bulk.written(pdfium.FPDFPathSegment_GetPoint, segments, 2, np.float32, 2).T
        sides = np.hstack([points[:-1], points[1:]])[kinds[1:] == pdfium.FPDF_SEGMENT_LINETO]
        self._boxes.append(_placed(sides, _matrix(path) @ matrix))


def _bounds(objects: list[Any]) -> Floats:
    return bulk.written(pdfium.FPDFPageObj_GetBounds, objects, 4, np.float32, 4).T


def _matrix(item: Any) -> Floats:
    m = pdfium.FS_MATRIX()
    pdfium.FPDFPageObj_GetMatrix(item, m)
    return np.array([[m.a, m.b, 0], [m.c, m.d, 0], [m.e, m.f, 1]])


def _placed(corners: Floats, matrix: Floats) -> Floats:
    """Pairs of opposite corners as boxes on the page, with y downward."""
    points = (corners.reshape(-1, 2, 2) @ matrix[:2, :2] + matrix[2, :2]) * (1, -1)
    return np.hstack([points.min(axis=1), points.max(axis=1)])
