"""Reads a `.pptx`: each slide's text and tables, then its speaker notes and comments."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from tyke.documents.read.formatted.drawings import equation, graphic
from tyke.documents.read.formatted.numbering import BULLET, ListLevel, count
from tyke.documents.read.formatted.package import Package, children, value
from tyke.documents.read.formatted.pieces import (
    BodyPiece,
    TableCell,
    joined,
    labelled,
    paragraph,
    slide_heading,
    table,
)
from tyke.documents.read.formatted.spans import LOWERED, RAISED, TextRun, comment, linked, picture

FORMS = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}
PATTERNS = {"ParenBoth": "({})", "ParenR": "{})", "Plain": "{}"}


def deck_pieces(package: Package, main: str) -> list[BodyPiece]:
    people = [*package.related_xml(main, "commentAuthors"), *package.related_xml(main, "authors")]
    authors = {each.get("id"): each.get("name", "") for each in people}
    pieces = []
    for number, entry in enumerate(package.xml(main).findall("sldIdLst/sldId"), 1):
        part = package.target(main, entry.get("r:id"))
        pieces += SlideReader(package, part).pieces(number)
        for notes in package.related(part, "notesSlide"):
            pieces += labelled("Speaker notes", SlideReader(package, notes).shapes())
        for each in package.related_xml(part, "comments").iter():
            if each.tag in ("cm", "reply"):
                text = each.findtext("text") or joined(SlideReader(package, "").text(each))
                pieces += paragraph([comment(authors.get(each.get("authorId"), ""), text)])
    return pieces


class SlideReader:
    def __init__(self, package: Package, part: str) -> None:
        self._package, self._part = package, part
        self._root = package.xml(part)
        self._title: list[BodyPiece] = []

    def pieces(self, number: int) -> list[BodyPiece]:
        body, hidden = self.shapes(), self._root.get("show") in ("0", "false")
        return [slide_heading(number, joined(self._title), hidden), *body]

    def shapes(self) -> list[BodyPiece]:
        return list(self._shapes(self._root))

    def text(self, shape: Element) -> list[BodyPiece]:
        pieces: list[BodyPiece] = []
        counts: dict[int, int] = {}
        is_list = shape.find("nvSpPr/nvPr/ph") is not None and self._root.tag == "sld"
        is_list = is_list and value(shape, "nvSpPr/nvPr/ph", "type") in (None, "body")
        for each in shape.findall("txBody/p"):
            if spans := list(self._spans(each)):
                depth = min(int(value(each, "pPr", "lvl") or 0), 8)
                pieces += paragraph(spans, _label(each, depth, counts, is_list), depth=depth)
        return pieces

    def _shapes(self, parent: Element) -> Iterator[BodyPiece]:
        for element in children(parent):
            match element.tag:
                case "sp":
                    role = value(element, "nvSpPr/nvPr/ph", "type")
                    if role in ("title", "ctrTitle"):
                        self._title += self.text(element)
                    elif role != "sldNum":
                        yield from self.text(element)
                case "tbl":
                    rows = element.findall("tr")
                    yield from table([[*map(self._cell, row.findall("tc"))] for row in rows])
                case "chart" | "relIds":
                    yield from graphic(self._package, self._part, element)
                case "pic":
                    yield from paragraph(picture(value(element, "nvPicPr/cNvPr", "descr")))
                case _:
                    yield from self._shapes(element)

    def _cell(self, cell: Element) -> TableCell:
        if cell.get("vMerge") in ("1", "true"):
            return TableCell(merged="above")
        if cell.get("hMerge") in ("1", "true"):
            return TableCell(merged="left")
        return TableCell(self.text(cell))

    def _spans(self, parent: Element) -> Iterator[TextRun]:
        for element in children(parent):
            if element.tag in ("r", "fld"):
                span = TextRun(element.findtext("t", ""))
                if height := float((value(element, "rPr", "baseline") or "0").rstrip("%")):
                    span = span._replace(position=RAISED if height > 0 else LOWERED)
                struck = value(element, "rPr", "strike") in ("sngStrike", "dblStrike")
                url = self._package.target(self._part, value(element, "rPr/hlinkClick", "r:id"))
                yield from linked([span._replace(struck=struck)], url if ":" in url else "")
            elif element.tag == "br":
                yield TextRun("\n")
            elif element.tag == "oMath":
                yield TextRun(equation(element))
            else:
                yield from self._spans(element)


def _label(element: Element, depth: int, counts: dict[int, int], is_list: bool) -> str:
    """`is_list` says that the slide's layout gives the shape bullets."""
    if (numbered := element.find("pPr/buAutoNum")) is not None:
        scheme = numbered.get("type", "")
        pattern = PATTERNS.get(re.sub(r"^[a-z]+([LU]c)?", "", scheme), "{}.")
        start = int(numbered.get("startAt", 1))
        level = ListLevel(pattern.format(f"%{depth + 1}"), FORMS.get(scheme[:7], "1"), start)
        if counts.get(depth, 0) < start:
            counts.pop(depth, None)
        return count(counts, {depth: level}, depth)
    for deeper in [each for each in counts if each >= depth]:
        del counts[deeper]
    if element.find("pPr/buNone") is None and (is_list or element.find("pPr/buChar") is not None):
        return BULLET
    return ""
