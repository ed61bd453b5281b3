"""Reads an `.odt` or `.odp`, with the same marks as a Word file or a deck gets."""

import re
from collections import defaultdict
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from tyke.documents.read.formatted.numbering import BULLET, ListLevel, count
from tyke.documents.read.formatted.package import Package, value
from tyke.documents.read.formatted.pieces import (
    MOST_COLUMNS,
    BodyPiece,
    TableCell,
    joined,
    labelled,
    paragraph,
    slide_heading,
    table,
)
from tyke.documents.read.formatted.spans import LOWERED, RAISED, TextRun, comment, linked, picture

UNSEEN = ("tracked-changes", "change-info", "forms", "notes", "image", "title", "desc")


class OpenDocumentReader:
    def __init__(self, package: Package) -> None:
        self._package = package
        self._content, self._shared = package.xml("content.xml"), package.xml("styles.xml")
        self._styles: dict[tuple[str | None, str | None], Element] = {}  # by family and name
        self._use_styles(self._shared)
        self._use_styles(self._content)
        self._changes = {each.get("id"): each for each in self._content.iter("changed-region")}
        self._change = TextRun("")  # the one that is open, which may span paragraphs
        self._counts: dict[str | None, dict[int, int]] = defaultdict(dict)  # by list or its style
        self._after: list[BodyPiece] = []  # notes and boxes, which follow their paragraph or table

    def pieces(self) -> list[BodyPiece]:
        pieces = []
        for number, page in enumerate(self._content.findall("body/presentation/page"), 1):
            pieces += self._slide(number, page)
        for element in self._content.findall("body/text/*"):
            pieces += self._whole(element)
        self._use_styles(self._shared)
        margins = []
        for each in self._shared.findall("master-styles/master-page/*"):
            if each.tag.startswith(("header", "footer")) and each.get("display") != "false":
                margins += labelled(each.tag[:6].capitalize(), self._whole(each))
        return [*pieces, *dict.fromkeys(margins)]

    def _use_styles(self, root: Element) -> None:
        for each in (*root.findall("styles/*"), *root.findall("automatic-styles/*")):
            name = None if each.tag == "outline-style" else each.get("name")
            self._styles[each.get("family", each.tag), name] = each

    def _slide(self, number: int, page: Element) -> list[BodyPiece]:
        title: list[BodyPiece] = []
        body: list[BodyPiece] = []
        for shape in page:
            if shape.get("class") == "title":
                title += self._whole(shape)
            elif shape.get("class") != "page-number":
                body += self._whole(shape)
        notes = [piece for each in page.findall("notes/*") for piece in self._whole(each)]
        style = self._styles.get(("drawing-page", page.get("style-name")))
        hidden = value(style, "drawing-page-properties", "visibility") == "hidden"
        heading = slide_heading(number, joined(title), hidden)
        return [heading, *body, *labelled("Speaker notes", notes)]

    def _whole(self, element: Element) -> list[BodyPiece]:
        pieces = self._block(element)
        after, self._after = self._after, []
        return pieces + after

    def _blocks(self, parent: Element) -> list[BodyPiece]:
        return [piece for element in parent for piece in self._block(element)]

    def _block(self, element: Element, label: str = "", depth: int = 0) -> list[BodyPiece]:
        match element.tag:
            case "p" | "h":
                spans = list(self._spans(element, self._styled(TextRun(""), element, "paragraph")))
                level = int(element.get("outline-level", 1)) if element.tag == "h" else 0
                if level and not label and element.get("is-list-header") != "true":
                    levels = _levels(self._styles.get(("outline-style", None)))
                    label = count(self._counts["outline"], levels, level - 1, _start(element))
                return paragraph(spans, label, level, depth)
            case "list":
                style = element.get("style-name")
                if element.get("continue-list"):
                    self._counts[style] = self._counts[element.get("continue-list")]
                elif element.get("continue-numbering") != "true":
                    self._counts[style] = {}
                if id := element.get("id"):
                    self._counts[id] = self._counts[style]
                return list(self._list(element, style, 0))
            case "table":
                return table(list(self._rows(element)))
            case "annotation" | "change" | "change-start" | "change-end":
                return paragraph(list(self._inline(element, TextRun(""))))
            case "object":
                return [BodyPiece("[An embedded chart, formula or sheet is left out.]")]
        return [] if element.tag in UNSEEN else self._blocks(element)

    def _list(self, element: Element, style: str | None, depth: int) -> Iterator[BodyPiece]:
        levels = _levels(self._styles.get(("list-style", style)))
        for item in element:
            for place, child in enumerate(item):
                if child.tag == "list":
                    yield from self._list(child, style, depth + 1)
                elif place or item.tag == "list-header":
                    yield from self._block(child)
                else:
                    label = count(self._counts[style], levels, depth, _start(item))
                    yield from self._block(child, label if levels else BULLET, depth)

    def _rows(self, parent: Element) -> Iterator[list[TableCell]]:
        for row in parent:
            if row.tag != "table-row":  # a group of rows, such as the header's
                yield from self._rows(row)
                continue
            cells: list[TableCell] = []
            covers = 0  # the column up to which the last cell reaches
            for each in row:
                if each.tag == "table-cell":
                    covers = len(cells) + int(each.get("number-columns-spanned", 1))
                    cell = TableCell(self._blocks(each))
                else:
                    cell = TableCell(merged="left" if len(cells) < covers else "above")
                cells += [cell] * min(int(each.get("number-columns-repeated", 1)), MOST_COLUMNS)
            yield cells

    def _spans(self, parent: Element, style: TextRun) -> Iterator[TextRun]:
        yield self._text(parent.text, style)
        for element in parent:
            yield from self._inline(element, style)
            yield self._text(element.tail, style)

    def _text(self, text: str | None, style: TextRun) -> TextRun:
        text = re.sub(r"[ \t\r\n]+", " ", text or "")
        return self._change._replace(text=text, position=style.position, struck=style.struck)

    def _inline(self, element: Element, style: TextRun) -> Iterator[TextRun]:
        match element.tag:
            case "s" | "tab" | "line-break":
                text = {"s": " ", "tab": "\t", "line-break": "\n"}[element.tag]
                yield self._text("", style)._replace(text=text)
            case "a":
                yield from linked(list(self._spans(element, style)), element.get("href", ""))
            case "note":
                mark = f"[^{element.findtext('note-citation', '')}]"
                self._after.append(BodyPiece(f"{mark}: {joined(self._blocks(element))}"))
                yield self._text(mark, TextRun(""))._replace(aside=True)
            case "annotation":
                outer, self._change = self._change, TextRun("")
                yield comment(element.findtext("creator", ""), joined(self._blocks(element)))
                self._change = outer
            case "change" | "change-start" | "change-end":
                yield from self._tracked(element)
            case "frame" | "custom-shape" | "g" | "rect" | "ellipse":
                yield from picture(element.findtext("desc") or element.findtext("title"))
                found = self._blocks(element)
                self._after += found
            case "ruby-text":
                pass
            case _:
                if self._property(element, "text", "display") != "none":
                    yield from self._spans(element, self._styled(style, element, "text"))

    def _tracked(self, mark: Element) -> Iterator[TextRun]:
        """Inserted text lies between two marks, and deleted text is kept apart, with the change."""
        region = self._changes.get(mark.get("change-id"), Element("none"))
        for change in region[:1]:
            kind = {"insertion": "inserted", "deletion": "deleted"}.get(change.tag, "")
            span = TextRun("", change=kind, author=change.findtext("change-info/creator", ""))
            if mark.tag == "change":
                outer, self._change = self._change, TextRun("")
                yield span._replace(text=joined(self._blocks(change)))
                self._change = outer
            else:
                self._change = span if kind and mark.tag == "change-start" else TextRun("")

    def _styled(self, style: TextRun, element: Element, family: str) -> TextRun:
        height = (self._property(element, family, "text-position") or "0").split()[0]
        if height == "sub" or height.startswith("-"):
            style = style._replace(position=LOWERED)
        elif height.strip("0.%"):
            style = style._replace(position=RAISED)
        if line := self._property(element, family, "text-line-through-style"):
            style = style._replace(struck=line != "none")
        return style

    def _property(self, element: Element, family: str, key: str) -> str | None:
        name, seen = element.get("style-name"), set()
        while name not in seen and (style := self._styles.get((family, name))) is not None:
            if found := value(style, "text-properties", key):
                return found
            seen.add(name)
            name = style.get("parent-style-name")
        return None


def _start(element: Element) -> int | None:
    given = element.get("start-value", "")
    return int(given) if given.isdigit() else None


def _levels(style: Element | None) -> dict[int, ListLevel]:
    levels = {}
    for each in () if style is None else style:
        number = int(each.get("level", 1))
        first = number - int(each.get("display-levels", 1)) + 1
        counts = ".".join(f"%{n}" for n in range(max(first, 1), number + 1))
        pattern = each.get("num-prefix", "") + counts + each.get("num-suffix", "")
        if each.tag.endswith(("bullet", "image")):
            pattern = BULLET
        start = int(each.get("start-value", 1))
        levels[number - 1] = ListLevel(pattern, each.get("num-format", ""), start)
    return levels
