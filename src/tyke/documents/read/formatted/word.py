"""Reads a `.docx` as Word shows it with all markup on."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from tyke.documents.read.formatted.drawings import equation, graphic
from tyke.documents.read.formatted.numbering import WordNumbering, written
from tyke.documents.read.formatted.package import Package, children, value
from tyke.documents.read.formatted.pieces import (
    MOST_COLUMNS,
    BodyPiece,
    TableCell,
    joined,
    labelled,
    paragraph,
    table,
)
from tyke.documents.read.formatted.spans import (
    LOWERED,
    RAISED,
    TextRun,
    accepted,
    comment,
    linked,
    picture,
)

CHANGES = {"ins": "inserted", "del": "deleted", "moveTo": "moved here", "moveFrom": "moved away"}
CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
POSITIONS = {"superscript": RAISED, "subscript": LOWERED}
# What Insert Symbol most often takes from a font of pictures, by the font and its own code.
SYMBOLS = {
    "Wingdings": {0xFB: "✗", 0xFC: "✓", 0xFD: "☒", 0xFE: "☑", 0xA8: "☐", 0x6F: "☐", 0xE0: "→"},
    "Symbol": {0x2D: "−", 0xA3: "≤", 0xB3: "≥", 0xB0: "°", 0xB1: "±", 0xB4: "×", 0xB9: "≠"}
    | dict(enumerate("ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ", 0x41))
    | dict(enumerate("αβχδεφγηιϕκλμνοπθρστυϖωξψζ", 0x61)),
}
PLAIN = TextRun("")


class WordReader:
    def __init__(self, package: Package, main: str) -> None:
        self._package, self._main, self._part = package, main, main
        styles = package.related_xml(main, "styles")
        self._styles = {each.get("styleId"): each for each in styles.findall("style")}
        self._numbering = WordNumbering(package.related_xml(main, "numbering"))
        self._notes: dict[str, dict[str | None, Element]] = {}  # by kind, and then by id
        self._noted = {"footnote": 0, "endnote": 0}
        self._marked: dict[str | None, list[TextRun]] = {}  # the text so far of each open comment
        self._after: list[BodyPiece] = []  # notes and boxes, which follow their paragraph or table

    def pieces(self) -> list[BodyPiece]:
        root = self._package.xml(self._main)
        pieces = []
        for element in root.findall("body/*"):
            pieces += self._block(element, PLAIN)
            pieces += self._after
            self._after = []
        margins = []
        for kind in ("header", "footer"):
            for reference in root.iter(f"{kind}Reference"):
                self._part = self._package.target(self._main, reference.get("r:id"))
                found = self._blocks(self._package.xml(self._part), PLAIN)
                margins += labelled(kind.capitalize(), [*found, *self._after])
                self._after = []
        return [*pieces, *dict.fromkeys(margins)]

    def _blocks(self, parent: Element, style: TextRun) -> list[BodyPiece]:
        return [piece for element in children(parent) for piece in self._block(element, style)]

    def _block(self, element: Element, style: TextRun) -> list[BodyPiece]:
        match element.tag:
            case "p":
                return self._paragraph(element, style)
            case "tbl":
                return table([self._row(row, style) for row in _within(element, "tr")])
            case "altChunk":
                return [
                    BodyPiece("[An embedded document is left out. Save the file again in Word.]")
                ]
        return self._blocks(element, _changed(style, element))

    def _row(self, row: Element, style: TextRun) -> list[TableCell]:
        for change in row.findall("trPr/*"):
            style = _changed(style, change)
        cells = [TableCell()] * min(int(value(row, "trPr/gridBefore") or 0), MOST_COLUMNS)
        for cell in _within(row, "tc"):
            width = min(int(value(cell, "tcPr/gridSpan") or 1), MOST_COLUMNS)
            if continues(cell, "vMerge"):
                cells += [TableCell(merged="above")] * width
            elif continues(cell, "hMerge"):
                cells += [TableCell(merged="left")] * width
            else:
                cells.append(TableCell(self._blocks(cell, style)))
                cells += [TableCell(merged="left")] * (width - 1)
        return cells

    def _paragraph(self, element: Element, style: TextRun) -> list[BodyPiece]:
        styles = self._chain(value(element, "pPr/pStyle"))
        spans = list(self._spans(element, style, styles))
        id, label, depth = _first([element, *styles], "pPr/numPr/numId"), "", 0
        gone = any(element.find(f"pPr/rPr/{tag}") is not None for tag in ("del", "moveFrom"))
        if id and not gone:
            depth = self._depth(element, styles, id)
            label = self._numbering.label(id, depth)
        return self._rendered(element, spans, label, _heading_level(element, styles), depth)

    def _rendered(
        self, element: Element, spans: list[TextRun], label: str, heading: int, depth: int
    ) -> list[BodyPiece]:
        """The editor puts itself here, to learn where each paragraph is shown."""
        return paragraph(spans, label, heading, depth)

    def _depth(self, element: Element, styles: list[Element], id: str) -> int:
        """A style's level in a list is given by the list, and only sometimes by the style."""
        for each in (element, *styles):
            depth = self._numbering.depth_of_style(id, each.get("styleId", ""))
            if depth is not None:
                return depth
            if given := value(each, "pPr/numPr/ilvl"):
                return min(int(given), 8)
        return 0

    def _spans(self, parent: Element, style: TextRun, styles: list[Element]) -> Iterator[TextRun]:
        for element in children(parent):
            match tag := element.tag:
                case _ if tag in CHARACTERS or tag in ("t", "delText", "sym", "symEx"):
                    span = style._replace(text=_characters(element), source=element)
                    for marked in self._marked.values():
                        marked.append(span)
                    yield span
                case "r":
                    sources = [element, *self._chain(value(element, "rPr/rStyle")), *styles]
                    if not _is_on(sources, "rPr/vanish"):
                        yield from self._spans(element, _formatted(style, sources), styles)
                case "hyperlink":
                    url = self._package.target(self._part, element.get("r:id"))
                    yield from linked(list(self._spans(element, style, styles)), url)
                case "footnoteReference" | "endnoteReference":
                    mark = self._note(tag.removesuffix("Reference"), element)
                    yield style._replace(
                        text=mark, position="", struck=False, aside=True, source=element
                    )
                case "commentRangeStart":
                    self._marked[element.get("id")] = []
                case "commentReference":
                    about = accepted(self._marked.pop(element.get("id"), []))
                    note, found = self._linked_note("comment", element)
                    span = comment(note.get("author", ""), joined(found), about)
                    yield span._replace(source=element)
                case "txbxContent":
                    found = self._blocks(element, style._replace(position="", struck=False))
                    self._after += found
                case "chart" | "relIds":
                    self._after += graphic(self._package, self._part, element)
                case "docPr":
                    yield from picture(element.get("descr"))
                case "OLEObject":
                    yield TextRun("[An embedded object is left out.]", aside=True)
                case "oMath":
                    yield style._replace(text=equation(element))
                case "checkBox":
                    yield TextRun("☒" if _is_on([element], "checked", "default") else "☐")
                case "ddList":
                    chosen = int(value(element, "result") or 0) + 1
                    yield TextRun(value(element, f"listEntry[{chosen}]") or "")
                case "pPr" | "rPr" | "sdtPr" | "rt":
                    pass
                case _:
                    yield from self._spans(element, _changed(style, element), styles)

    def _note(self, kind: str, reference: Element) -> str:
        """Returns the note's mark. Its text will follow the paragraph."""
        self._noted[kind] += 1
        mark = f"[^{written(self._noted[kind], '1' if kind == 'footnote' else 'i')}]"
        found = self._linked_note(kind, reference)[1]
        self._after.append(BodyPiece(f"{mark}: {joined(found)}"))
        return mark

    def _linked_note(self, kind: str, reference: Element) -> tuple[Element, list[BodyPiece]]:
        """A footnote, an endnote or a comment, and what it says."""
        part = next(iter(self._package.related(self._main, f"{kind}s")), "")
        if kind not in self._notes:
            self._notes[kind] = {each.get("id"): each for each in self._package.xml(part)}
        note = self._notes[kind].get(reference.get("id"), Element(kind))
        outer, self._part, self._marked = (self._part, self._marked), part, {}
        found = self._blocks(note, PLAIN)
        self._part, self._marked = outer
        return note, found

    def _chain(self, id: str | None) -> list[Element]:
        """A style, and those that it is based on."""
        chain: list[Element] = []
        while id and (style := self._styles.get(id)) is not None and style not in chain:
            chain.append(style)
            id = value(style, "basedOn")
        return chain


def _within(parent: Element, tag: str) -> Iterator[Element]:
    """Rows and cells may be wrapped in a content control."""
    for element in parent:
        if element.tag == tag:
            yield element
        else:
            yield from _within(element, tag)


def continues(cell: Element, merge: str) -> bool:
    found = cell.find(f"tcPr/{merge}")
    return found is not None and found.get("val") != "restart"


def _first(sources: list[Element], path: str) -> str | None:
    return next(filter(None, (value(each, path) for each in sources)), None)


def _is_on(sources: list[Element], *paths: str) -> bool:
    for source in sources:
        for path in paths:
            if (found := source.find(path)) is not None:
                return found.get("val") not in ("0", "false", "off")
    return False


def _changed(style: TextRun, element: Element) -> TextRun:
    if element.tag not in CHANGES:
        return style
    return style._replace(change=CHANGES[element.tag], author=element.get("author", ""))


def _formatted(style: TextRun, sources: list[Element]) -> TextRun:
    position = POSITIONS.get(_first(sources, "rPr/vertAlign") or "", "")
    height = _first(sources, "rPr/position") or ""  # in half points
    # Programs also nudge whole lines by this, and ordinary text by a little.
    if re.fullmatch(r"-?([4-9]|\d\d)", height) and len(sources[0].findtext("t", "")) < 6:
        position = LOWERED if height.startswith("-") else RAISED
    return style._replace(position=position, struck=_is_on(sources, "rPr/strike", "rPr/dstrike"))


def _characters(element: Element) -> str:
    if element.tag not in ("sym", "symEx"):  # the latter is an emoji
        return CHARACTERS.get(element.tag, element.text or "")
    code = int(element.get("char", "0"), 16)
    if code > 0xFF and code >> 8 != 0xF0:
        return chr(code)
    return SYMBOLS.get(element.get("font", ""), {}).get(code & 0xFF, "[symbol]")


def _heading_level(element: Element, styles: list[Element]) -> int:
    """From 1, or 0 for body text. Built-in styles keep their English names in every language."""
    for each in (element, *styles):
        if level := value(each, "pPr/outlineLvl"):
            return (int(level) + 1) % 10
        if named := re.fullmatch(r"(?i)heading (\d)|title", value(each, "name") or ""):
            return int(named[1] or 1)
    return 0
