"""Adds, splits, joins and removes the paragraphs and rows of a Word file."""

import re
from collections.abc import Iterable

from tyke.core.errors import ToolError
from tyke.documents.write.word_package import WordPackage, XmlNode, parsed
from tyke.documents.write.word_typing import CELLS, NOTES, SPLIT, properties, run_like
from tyke.documents.write.word_view import ShownLine

# These move to the next paragraph when theirs is removed.
ANCHORS = (
    *("bookmarkStart", "bookmarkEnd", "commentRangeStart", "commentRangeEnd", "commentReference"),
    *("moveFromRangeStart", "moveFromRangeEnd", "moveToRangeStart", "moveToRangeEnd"),
    *("permStart", "permEnd"),
)
# A paragraph that has one of these is left, with no text.
LASTING = ("drawing", "pict", "object", "oMath", "sym", "sectPr", "del", "moveFrom", "footnoteRef")


def block_of(line: ShownLine, *, last: bool) -> XmlNode:
    """The row that a line shows, or its first or last paragraph."""
    if line.kind != "row":
        return line.paragraphs[-1 if last else 0]
    shared = set(line.paragraphs[-1].above())
    return next(node for node in line.paragraphs[0].above() if node.tag == "tr" and node in shared)


def paragraph_of(node: XmlNode) -> XmlNode:
    return next(each for each in node.above() if each.tag == "p")


def ends_section(paragraph: XmlNode) -> bool:
    return paragraph.find("pPr/sectPr") is not None


def paragraph_like(model: XmlNode | None, run: XmlNode | None, near: XmlNode, text: str) -> XmlNode:
    paragraph = near.made(f"<w:p>{properties(model, 'pPr')}</w:p>")
    paragraph.add(run_like(run, near, text))
    return paragraph


def row_like(beside: XmlNode, text: str) -> XmlNode:
    """`text` is a row in Markdown. Beside a table's first row, it looks like the second."""
    rows = [row for row in beside.parent.children if row.tag == "tr"]
    model = rows[1] if beside is rows[0] and rows[1:] else beside
    texts = re.split(r"(?<!\\)\|", text.strip().removeprefix("|").removesuffix("|"))
    row = beside.made(f"<w:tr>{properties(model, 'trPr')}</w:tr>")
    for old in (cell for cell in model.below("tc") if cell.parent is model or not cell.below("tc")):
        span = old.find("tcPr/gridSpan")
        width = 1 if span is None else int(span.get("val", 1))
        if len(texts) < width or "".join(texts[1:width]).strip():
            raise ToolError(CELLS)
        words, texts = texts[0].strip().replace(r"\|", "|"), texts[width:]
        run = next((each.parent for each in old.below("t")), None)
        row.add(cell := beside.made(f"<w:tc>{properties(old, 'tcPr')}</w:tc>"))
        cell.add(paragraph_like(old.below("p")[0], run, beside, words))
    if "".join(texts).strip():
        raise ToolError(CELLS)
    return row


def join(first: XmlNode, second: XmlNode) -> None:
    first.add(*(node for node in second.children if node.tag != "pPr"))
    del second[:]
    second.detach()


def split(paragraph: XmlNode) -> None:
    """Start a new paragraph at each SPLIT. The last of them ends the section, if this one did."""
    section = paragraph.below("sectPr")[:1]
    marks = [mark for mark in paragraph.below(SPLIT) if paragraph_of(mark) is paragraph]
    for mark in reversed(marks):
        moved: list[XmlNode] = []
        node = mark
        while node is not paragraph:
            parent = node.parent
            if parent.tag == "sdtContent":
                raise ToolError("The text is in a content control, which holds one paragraph.")
            at = parent.children.index(node) + 1
            opening = "<w:p>" if parent is paragraph else parent.opening.decode()
            look = properties(parent, f"{parent.tag}Pr")
            rest = paragraph.made(f"{opening}{look}</{parent.name}>")
            rest.add(*moved, *parent.children[at:])
            del parent[at:]
            moved, node = [rest], parent
        mark.detach()
        if section and (settings := moved[0].child("pPr")) is not None:
            section[0].detach()
            settings.add(section.pop())
        paragraph.put_beside(*moved, after=True)


def remove_paragraph(paragraph: XmlNode) -> list[XmlNode]:
    """Remove one that has lost its text, if it can go. Returns the marks of its notes."""
    fields = [each.get("fldCharType") for each in paragraph.iter("fldChar")]
    breaks = any(each.get("type") in ("page", "column") for each in paragraph.iter("br"))
    if breaks or paragraph.below(*LASTING) or fields.count("begin") != fields.count("end"):
        return []
    siblings = [node for node in paragraph.parent.children if node.tag in ("p", "tbl", "sdt")]
    if paragraph not in siblings:
        return []
    at = siblings.index(paragraph)
    tags = ["start", *(node.tag for node in siblings), "end"]
    # A cell or a header must end in a paragraph, and two tables with none between become one.
    if (tags[at], tags[at + 2]) in (("start", "end"), ("tbl", "end"), ("tbl", "tbl")):
        return []
    return _remove(paragraph)


def remove_row(row: XmlNode) -> list[XmlNode]:
    if row.below(*LASTING):
        return []
    table = next(node for node in row.above() if node.tag == "tbl")
    return _remove(row if len(table.below("tr")) > len(row.below("tr")) else table)


def _remove(block: XmlNode) -> list[XmlNode]:
    if anchors := block.below(*ANCHORS):
        inside = block.below("p")
        around = next(node for node in block.above() if len(node.below("p")) > len(inside))
        paragraphs = around.below("p")
        later = paragraphs[paragraphs.index(inside[-1]) + 1 :]
        home = later[0] if later else paragraphs[paragraphs.index(inside[0]) - 1]
        anchors = [each.parent if each.parent.tag == "r" else each for each in anchors]
        home.put(len(home.findall("pPr")) if later else len(home), *dict.fromkeys(anchors))
    block.detach()
    return block.below(*NOTES)


def remove_notes(package: WordPackage, marks: Iterable[XmlNode]) -> None:
    for mark in marks:
        kind = mark.tag.removesuffix("Reference")
        for part in package.related(package.main, f"{kind}s"):
            for note in package.xml(part).children:
                if note.get("id") == mark.get("id"):
                    note.detach()


def repeat_in_fallbacks(changed: Iterable[XmlNode]) -> None:
    """Word stores a text box twice, the second time for older programs."""
    above = (node for each in changed for node in each.above())
    for both in dict.fromkeys(node for node in above if node.tag == "AlternateContent"):
        first, *others = (form.below("txbxContent") for form in both.children)
        for boxes in others:
            for box, copy in zip(first, boxes, strict=False):
                copy.put_beside(parsed(box.markup()), after=True)
                copy.detach()
