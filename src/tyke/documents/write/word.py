"""Adds Markdown to the end of a Word file, as its headings, lists, tables and paragraphs."""

import re
from collections.abc import Iterator, Mapping
from itertools import count
from typing import NamedTuple
from unicodedata import east_asian_width

from markdown_it.tree import SyntaxTreeNode

from tyke.core.errors import ToolError
from tyke.documents.read.formatted.package import value
from tyke.documents.write.word_inline import InlineWriter, bookmark, is_right_to_left
from tyke.documents.write.word_markdown import parse
from tyke.documents.write.word_package import WordPackage, parsed, text_markup
from tyke.documents.write.word_styles import INDENT, SHADED, WordStyles

RULE = '<w:pBdr><w:bottom w:val="single" w:sz="6" w:space="1" w:color="BFBFBF"/></w:pBdr>'
# Word ends a cell or a document with a paragraph, and joins tables that have none between.
GAP = '<w:p><w:pPr><w:spacing w:after="0" w:line="160" w:lineRule="exact"/></w:pPr></w:p>'
SEPARATORS = "".join(
    f'<w:footnote w:type="{kind}" w:id="{id}"><w:p><w:r><w:{kind}/></w:r></w:p></w:footnote>'
    for id, kind in enumerate(("separator", "continuationSeparator"), -1)
)
BOXES = {"[ ] ": "☐ ", "[x] ": "☒ ", "[X] ": "☒ "}
LETTER_WIDTH = 115  # about, in twentieths of a point


class Nesting(NamedTuple):
    style: str = ""
    indent: int = 0  # in levels
    lists: int = 0  # how many of those are lists


def append(data: bytes, markdown: str, pictures: Mapping[str, bytes]) -> bytes:
    """A picture that is not among `pictures` becomes a link. Nothing is fetched."""
    package = WordPackage(data)
    WordWriter(package, parse(markdown), pictures).write()
    return package.saved()


class WordWriter:
    def __init__(
        self, package: WordPackage, tree: SyntaxTreeNode, pictures: Mapping[str, bytes]
    ) -> None:
        self._package, self._tree = package, tree
        self._body = package.declared(package.main).below("body")[0]
        self._styles = WordStyles(package)
        taken = (each.get("id", "") for each in self._body.below("bookmarkStart", "docPr"))
        self._ids = count(max(map(int, filter(str.isdigit, taken)), default=0) + 1000)
        self._inline = InlineWriter(package, self._styles, pictures, self._footnote, self._ids)
        nodes = list(tree.walk())
        self._notes = {e.meta["label"]: e for e in nodes if e.type == "footnote_reference"}
        self._cited = {e.meta["label"] for e in nodes if e.type == "footnote_ref"}
        self._bookmarks = {each.get("name") for each in self._body.below("bookmarkStart")}
        sizes = [value(self._body, "sectPr/pgSz", "w") or "11906"]
        sizes += [value(self._body, "sectPr/pgMar", side) or "1440" for side in ("left", "right")]
        page, left, right = (int(float(size)) for size in sizes)
        self._width = page - left - right

    def write(self) -> None:
        markup = "".join(self._blocks(self._tree, Nesting()))
        at = len(self._body) - len(self._body.findall("sectPr"))
        if not at:
            markup = markup or "<w:p/>"
        elif self._body[at - 1].tag == "tbl" and markup.startswith("<w:tbl>"):
            markup = GAP + markup
        self._body.put(at, *parsed(f"<new>{markup}</new>".encode()).children)

    def _blocks(self, parent: SyntaxTreeNode, nesting: Nesting) -> Iterator[str]:
        for node in parent.children:
            yield from self._block(node, nesting)

    def _block(self, node: SyntaxTreeNode, nesting: Nesting) -> Iterator[str]:
        match node.type:
            case "heading":
                yield self._heading(node, nesting)
            case "paragraph":
                yield self._text(node, nesting)
            case "bullet_list" | "ordered_list":
                yield from self._list(node, nesting)
            case "blockquote":
                yield from self._blocks(node, Nesting("Quote", nesting.indent + 1, nesting.lists))
            case "fence" | "code_block":
                code = text_markup(node.content.removesuffix("\n"))
                runs = f"<w:r>{code}</w:r>"
                yield self._paragraph(runs, nesting._replace(style="HTML Preformatted"))
            case "table":
                yield self._table(node, nesting)
                yield GAP
            case "hr":
                yield f"<w:p><w:pPr>{RULE}</w:pPr></w:p>"
            case "footnote_reference" if node.meta["label"] not in self._cited:
                yield from self._blocks(node, nesting)

    def _paragraph(self, runs: str, nesting: Nesting, rtl: bool = False, number: str = "") -> str:
        look = f"<w:pStyle w:val={self._styles.id(nesting.style)}/>" if nesting.style else ""
        look += number
        if rtl:
            look += "<w:bidi/>"
        if nesting.indent and (not number or nesting.indent != nesting.lists):
            hanging = f' w:hanging="{INDENT}"' if number else ""
            look += f'<w:ind w:left="{nesting.indent * INDENT}"{hanging}/>'
        return f"<w:p><w:pPr>{look}</w:pPr>{runs}</w:p>"

    def _text(self, node: SyntaxTreeNode, nesting: Nesting, number: str = "") -> str:
        rtl = is_right_to_left(node.parent if number and node.parent else node)
        runs = self._inline.runs(node.children[0], self._room(nesting), rtl)
        return self._paragraph(runs, nesting, rtl, number)

    def _room(self, nesting: Nesting) -> int:
        return max(self._width - nesting.indent * INDENT, self._width // 4)

    def _heading(self, node: SyntaxTreeNode, nesting: Nesting) -> str:
        inline, rtl = node.children[0], is_right_to_left(node)
        runs = self._inline.runs(inline, self._room(nesting), rtl)
        if (name := bookmark(inline.content)) not in self._bookmarks:
            self._bookmarks.add(name)
            id = f'w:id="{next(self._ids)}"'
            runs = f'<w:bookmarkStart {id} w:name="{name}"/>{runs}<w:bookmarkEnd {id}/>'
        return self._paragraph(runs, nesting._replace(style=f"heading {node.tag[1]}"), rtl)

    def _list(self, node: SyntaxTreeNode, outer: Nesting) -> Iterator[str]:
        depth = min(outer.lists, 8)
        if node.type == "ordered_list":
            id = self._styles.numbers(int(node.attrs.get("start", 1)), depth, node.markup)
        else:
            id = self._styles.bullets()
        number = f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{id}"/></w:numPr>'
        nesting = Nesting(outer.style or "List Paragraph", outer.indent + 1, outer.lists + 1)
        for item in node.children:
            blocks = item.children
            if blocks and blocks[0].type == "paragraph":
                _tick(blocks[0].children[0])
                yield self._text(blocks[0], nesting, number)
                blocks = blocks[1:]
            else:
                yield self._paragraph("", nesting, number=number)
            for block in blocks:
                yield from self._block(block, nesting)

    def _table(self, node: SyntaxTreeNode, nesting: Nesting) -> str:
        rows = [row.children for section in node.children for row in section.children]
        widths = _widths(rows, self._room(nesting))
        rtl = is_right_to_left(node)
        markup = [
            f"<w:tbl><w:tblPr><w:tblStyle w:val={self._styles.id('Table Grid')}/>",
            "<w:bidiVisual/>" if rtl else "",
            f'<w:tblW w:w="{sum(widths)}" w:type="dxa"/>',
            f'<w:tblInd w:w="{nesting.indent * INDENT}" w:type="dxa"/></w:tblPr><w:tblGrid>',
            *(f'<w:gridCol w:w="{width}"/>' for width in widths),
            "</w:tblGrid>",
        ]
        for row in rows:
            header = "<w:tblHeader/>" if row is rows[0] else ""
            cells = (self._cell(*each, rtl) for each in zip(row, widths, strict=True))
            markup += [f"<w:tr><w:trPr><w:cantSplit/>{header}</w:trPr>", *cells, "</w:tr>"]
        return "".join([*markup, "</w:tbl>"])

    def _cell(self, cell: SyntaxTreeNode, width: int, rtl: bool) -> str:
        heads, inline = cell.type == "th", cell.children[0]
        if any(map(str.isalpha, inline.content)):
            rtl = rtl or is_right_to_left(cell)
        look = "<w:keepNext/>" if heads else ""
        if rtl:
            look += "<w:bidi/>"
        look += '<w:spacing w:before="40" w:after="40" w:line="240" w:lineRule="auto"/>'
        if side := str(cell.attrs.get("style", "")).removeprefix("text-align:"):
            look += f'<w:jc w:val="{side}"/>'
        runs = self._inline.runs(inline, max(width - 216, 216), rtl, bold=heads)
        return (
            f'<w:tc><w:tcPr><w:tcW w:w="{width}" w:type="dxa"/>{SHADED if heads else ""}</w:tcPr>'
            f"<w:p><w:pPr>{look}</w:pPr>{runs}</w:p></w:tc>"
        )

    def _footnote(self, label: str) -> str:
        """Returns the run that refers to the note."""
        if self._inline.part != self._package.main:
            raise ToolError(f"[^{label}] stands in a footnote, which Word does not allow.")
        self._inline.part = self._package.own_part("footnotes", SEPARATORS)
        root = self._package.declared(self._inline.part)
        id = max((int(each.get("id", 0)) for each in root), default=0) + 1
        look = f"<w:rPr><w:rStyle w:val={self._styles.id('footnote reference')}/></w:rPr>"
        text = "".join(self._blocks(self._notes[label], Nesting("footnote text"))) or "<w:p/>"
        root.add(note := parsed(f'<w:footnote w:id="{id}">{text}</w:footnote>'.encode()))
        first = note.below("p")[0]
        mark = (f"<w:r>{look}<w:footnoteRef/></w:r>", f"<w:r>{text_markup(' ')}</w:r>")
        first.put(len(first.findall("pPr")), *map(first.made, mark))
        self._inline.part = self._package.main
        return f'<w:r>{look}<w:footnoteReference w:id="{id}"/></w:r>'


def _tick(inline: SyntaxTreeNode) -> None:
    """Gives a task its box."""
    token = inline.children[0].token if inline.children else None
    if token and token.type == "text" and token.content[:4] in BOXES:
        token.content = BOXES[token.content[:4]] + token.content[4:]


def _widths(rows: list[list[SyntaxTreeNode]], room: int) -> list[int]:
    """Each column gets room for its longest word, and a share of the rest by its longest text."""

    def size(text: str) -> int:
        letters = sum(2 if east_asian_width(each) in "WF" else 1 for each in text)
        return letters * LETTER_WIDTH + 300

    least, most = [], []
    for column in zip(*rows, strict=True):
        texts = [
            "".join(e.content for e in cell.walk() if e.type in ("text", "code_inline"))
            for cell in column
        ]
        words = [word[:20] for text in texts for word in re.split(r"\s", text)]
        least.append(max(map(size, words)))
        most.append(max(size(text[:80]) for text in texts))
    if sum(most) <= room or sum(least) >= room:
        wanted = most if sum(most) <= room else least
        return [width * room // sum(wanted) for width in wanted]
    share = (room - sum(least)) / (sum(most) - sum(least))
    return [int(low + (high - low) * share) for low, high in zip(least, most, strict=True)]
