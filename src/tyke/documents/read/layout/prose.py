"""Joins lines into paragraphs and headings, and words that were split at a line's end."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

from tyke.documents.read.document import LONGEST_HEADING
from tyke.documents.read.layout.spans import UNSPACED, Line, reads_leftward, text_of
from tyke.documents.read.layout.tables import is_marker

if TYPE_CHECKING:
    from spellchecker import SpellChecker

HYPHENS = "-\u2010\xad"
ENDINGS = tuple(".!?:;。！？؟")
LEVELS = (1.7, 1.35, 1.14)  # the least size of each level of heading, against the body's
_unspaced = re.compile(f"[{UNSPACED}]").match
_first_word = re.compile(r"[^\W\d_]+(-?)").match


@dataclass
class Paragraph:
    text: str
    level: int = 0  # of a heading
    unfinished: bool = False  # its last line is full, so it may go on in the next column


def paragraphs(lines: list[Line], em: float, page: str) -> Iterator[Paragraph]:
    """`page` is all the text around, which shows how its words are spelt."""
    left, right = min([line[0].left for line in lines]), max([line[-1].right for line in lines])
    leftward = reads_leftward([line[0] for line in lines])
    steps = sorted([below[0].y - above[0].y for above, below in pairwise(lines)])
    leading = steps[len(steps) // 3] / em if steps else 0
    farthest = min(max(leading, 1.2), 2.4) * 1.2
    cuts = [
        number
        for number, (above, below) in enumerate(pairwise(lines), 1)
        if below[0].y - above[-1].y > farthest * below[-1].size
        or below[-1].right < above[0].left
        or abs(below[-1].size - above[-1].size) > 0.1 * em
    ]
    for start, end in pairwise([0, *cuts, len(lines)]):
        group = lines[start:end]
        texts = list(map(text_of, group))
        size = min(span.size for span in group[0])
        if level := _level(texts, size / em):
            yield Paragraph(unwrapped(texts, page), level)
            continue
        # How many more characters each line had room for.
        ends = [line[0].left - left if leftward else right - line[-1].right for line in group]
        # A paragraph may be narrower than the others.
        narrower = texts[-1].endswith((".", "。")) and min(ends) < right - left - 12 * size
        indent = min(ends) if narrower and any(map(runs_on, texts[1:])) else 0
        room = [(end - indent) / (0.5 * size) for end in ends]
        if right - left < 9 * size:
            room = [float("inf")] * len(group)
        yield Paragraph(
            _reflowed(texts, room, page), unfinished=end == len(lines) and ends[-1] < 7 * size
        )


def _level(texts: list[str], ratio: float) -> int:
    if ratio < LEVELS[-1] or len(texts) > 3 or sum(map(len, texts)) > LONGEST_HEADING - 10:
        return 0
    if texts[-1].endswith((".", ",", ";")) or not any(map(str.isalpha, texts[0])):
        return 0
    return next(level for level, least in enumerate(LEVELS, 1) if ratio >= least)


def _reflowed(texts: list[str], room: list[float], page: str) -> str:
    """Only a line that was full is joined to the next, so that lists and verse keep their lines."""
    flowing = any(map(runs_on, texts[1:])) or texts[-1].endswith(ENDINGS)
    lines = [[texts[0]]]
    for (above, text), spare in zip(pairwise(texts), room, strict=False):
        word = text.partition(" ")[0]
        if is_split(above, text):
            wrapped = True
        elif ". . . ." in above or "....." in above:  # an entry of a table of contents
            wrapped = False
        elif runs_on(text):
            wrapped = spare < len(word) + 8 and not is_marker(word)
        else:
            wrapped = flowing and spare < len(word) + 3 and not above.endswith(ENDINGS)
            wrapped = wrapped and not is_marker(word)
        if wrapped:
            lines[-1].append(text)
        else:
            lines.append([text])
    return "\n".join([unwrapped(line, page) for line in lines])


def runs_on(text: str) -> bool:
    """Whether `text` could be the middle of a sentence."""
    return text[:1].isalpha() and not text[0].isupper()


def is_split(above: str, below: str) -> bool:
    return above[-1:] in HYPHENS and above[-2:-1].isalnum() and below[:1].isalnum()


def unwrapped(texts: Sequence[str], page: str) -> str:
    parts = [texts[0]]
    for above, text in pairwise(texts):
        if is_split(above, text):
            parts[-1] = parts[-1][:-1]
            if above[-1] != "\xad" and _has_hyphen(above[:-1], text, page):
                parts.append("-")
        elif not (_unspaced(text) and _unspaced(above[-1:])):
            parts.append(" ")
        parts.append(text)
    return "".join(parts)


def _has_hyphen(above: str, below: str, page: str) -> bool:
    """Whether a word that is split between two lines has a hyphen there when it is whole."""
    before, after = _first_word(above[:-60:-1]), _first_word(below)
    if not before or not after:
        return True
    start, end = before[0].rstrip("-")[::-1], after[0].rstrip("-")
    if end[0].isupper() != start[-1].isupper() or len(start) == 1:
        return True
    if f"{start}-{end}" in page:
        return True
    if start + end in page:
        return False
    words = _english()
    return start + end not in words and start in words and end in words


@cache
def _english() -> "SpellChecker":
    """In another language few halves are words of this list, so nearly all are joined."""
    from spellchecker import SpellChecker

    return SpellChecker(language="en")
