"""The headings, paragraphs and tables that a reader finds, and the Document that they make."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from tyke.documents.read.document import Block, Document
from tyke.documents.read.formatted.spans import TextRun, accepted, shown

MOST_COLUMNS = 1_000


class BodyPiece(NamedTuple):
    text: str
    kind: Literal["heading", "paragraph", "item", "table"] = "paragraph"
    level: int = 0  # of a heading from 1, and of a list's item from 0
    plain: str = ""  # its text with changes accepted and no remarks
    rows: Sequence[Sequence[str]] = ()  # a table's cells, likewise


class TableCell(NamedTuple):
    """One place in a table's grid."""

    pieces: Sequence[BodyPiece] = ()
    merged: Literal["", "left", "above"] = ""  # where the cell that covers this place begins


def paragraph(
    spans: Sequence[TextRun], label: str = "", heading: int = 0, depth: int = 0
) -> list[BodyPiece]:
    """`label` is its number or bullet. A table's cell may hold a number and nothing else."""
    if not (text := shown(spans)) and not any(map(str.isalnum, label)):
        return []
    text, plain = f"{label} {text}".strip(), f"{label} {accepted(spans)}".strip()
    if heading:
        return [BodyPiece(" ".join(text.split()), "heading", heading, plain)]
    return [BodyPiece(text, "item" if label else "paragraph", depth, plain)]


def labelled(label: str, pieces: Iterable[BodyPiece]) -> list[BodyPiece]:
    """Text that stands outside the flow, such as a header."""
    text = joined(pieces)
    return [BodyPiece(f"[{label}: {text}]")] if text else []


def joined(pieces: Iterable[BodyPiece]) -> str:
    return " ".join(word for piece in pieces for word in piece.text.split())


def slide_heading(number: int, title: str, hidden: bool) -> BodyPiece:
    name = f"Slide {number} (hidden)" if hidden else f"Slide {number}"
    return BodyPiece(f"{name}: {title}" if title else name, "heading", 1)


def table(grid: Sequence[Sequence[TableCell]]) -> list[BodyPiece]:
    """A merged label counts for each row, or in the header each column, that it covers.

    A merged amount counts once, so that a sum is right.
    """
    width = max(map(len, grid), default=0)
    if width < 2:  # a frame round some text
        return [piece for row in grid for cell in row for piece in cell.pieces]
    texts: list[list[str]] = []
    rows: list[list[str]] = []
    heads = True
    for cells in grid:
        line, row = [""] * width, [""] * width
        is_title = all(cell.merged == "left" for cell in cells[1:])
        for x, cell in enumerate(cells):
            if cell.merged == "left" and x and heads and not is_title:
                line[x], row[x] = row[x - 1], row[x - 1]
            elif cell.merged == "above" and rows:
                amount = x and re.fullmatch(r"\W*\d[\d\W]*\w{0,3}", rows[-1][x])
                if amount or (texts[-1][x] and not rows[-1][x]):
                    line[x] = "(merged with above)"
                else:
                    line[x] = row[x] = rows[-1][x]
            else:
                line[x] = joined(cell.pieces).replace("|", "\\|")
                row[x] = "\n".join(piece.plain for piece in cell.pieces if piece.plain)
        heads = heads and is_title
        if any(line):
            texts.append(line)
            rows.append(row)
    if not texts:
        return []
    text = "\n".join(f"| {' | '.join(line)} |" for line in [texts[0], ["---"] * width, *texts[1:]])
    plain = "; ".join(", ".join(row) for row in rows)
    return [BodyPiece(text, "table", 0, plain, [row for row in rows if any(row)])]


def from_pieces(pieces: Sequence[BodyPiece]) -> Document:
    """As Markdown, with an empty line between all but the items of a list."""
    texts: list[str] = []
    starts, line = [], 1
    for piece, after in zip(pieces, [*pieces[1:], None], strict=True):
        text = piece.text + "\n"
        if piece.kind == "heading":
            text = f"{'#' * min(piece.level, 6)} {text}"
        elif piece.kind == "item":
            text = "  " * piece.level + text
        if after and not piece.kind == after.kind == "item":
            text += "\n"
        texts.append(text)
        starts.append(line)
        line += text.count("\n")

    def blocks() -> Iterator[Block]:
        titles: dict[int, str] = {}  # by level
        for piece, start in zip(pieces, starts, strict=True):
            if piece.kind == "heading":
                titles = {level: each for level, each in titles.items() if level < piece.level}
                titles[piece.level] = piece.text
            kind = "paragraph" if piece.kind == "item" else piece.kind
            yield Block(piece.text, kind, None, start, tuple(titles.values()), piece.rows)

    return Document(["".join(texts)], blocks)
