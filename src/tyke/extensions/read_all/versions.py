"""Finds what differs between two versions of a text. It needs no model, and misses nothing."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from tyke.documents.read.document import Block
from tyke.extensions.read_all.points import Point
from tyke.extensions.read_all.portions import place

SENTENCE = re.compile(r"\S.*?(?:[.!?][\"')]?(?=\s)|[。！？]|\Z)", re.DOTALL)
LINE = re.compile(r"\S.*")
LONGEST_SENTENCE = 600  # a longer one is no prose, so its lines are compared
LEAST_ALIKE = 0.3  # the share of sentences that two versions of one text have in common


class _Sentence(NamedTuple):
    text: str  # with single spaces, since where the lines wrap is no change
    place: str


def differences(files: Mapping[str, Sequence[Block]]) -> list[Point] | None:
    """From the first of two files to the second. None if they are not versions of one text."""
    (first, before), (second, after) = files.items()
    old, new = list(_sentences(before)), list(_sentences(after))
    matcher = SequenceMatcher(None, [each.text for each in old], [each.text for each in new])
    if matcher.ratio() < LEAST_ALIKE:
        return None
    points = []
    for kind, start, end, new_start, new_end in matcher.get_opcodes():
        gone, come = old[start:end], new[new_start:new_end]
        if kind == "delete":
            points.append(Point(first, f"Only in {first}: {_quoted(gone)}", gone[0].place))
        elif kind == "insert":
            points.append(Point(second, f"Only in {second}: {_quoted(come)}", come[0].place))
        elif kind == "replace":
            text = f"{first} has {_quoted(gone)} where {second} has {_quoted(come)}"
            points.append(Point(second, text, come[0].place))
    return points


def _sentences(blocks: Iterable[Block]) -> Iterator[_Sentence]:
    for block in blocks:
        line, seen = block.line, 0
        for whole in SENTENCE.finditer(block.text):
            prose = block.kind == "paragraph" and len(whole[0]) <= LONGEST_SENTENCE
            for found in [whole] if prose else LINE.finditer(block.text, *whole.span()):
                line += block.text.count("\n", seen, found.start())
                seen = found.start()
                where = place([block._replace(text="", line=line)])
                yield _Sentence(" ".join(found[0].split()), where)


def _quoted(sentences: Iterable[_Sentence]) -> str:
    return "“" + " ".join(each.text for each in sentences) + "”"
