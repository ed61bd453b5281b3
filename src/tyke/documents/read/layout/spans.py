"""Pieces of text and ruling lines with their places, and how pieces make up lines."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from tyke.documents.read.formatted.spans import LOWERED, ONLY_STYLE, RAISED, grouped

WIDE_GAP = 0.8  # more than a space
RIGHT_TO_LEFT = "\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc"
UNSPACED = "\u0e00-\u0eff\u2e80-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uffef"  # Thai, CJK
is_figure = re.compile(r"[^\w]{0,3}(?:[A-Z]{1,3}\W?)?\d[\d\W]*(?:[^\W\d]{1,3}\W?)?").fullmatch
_right_to_left = re.compile(f"[{RIGHT_TO_LEFT}]").findall


@dataclass(slots=True)
class Span:
    """Text on one baseline with no wide gap. One that opens with a space continues another."""

    text: str
    left: float
    right: float
    y: float  # the baseline
    size: float
    order: int = 0  # when it was drawn. A scan does not tell


Line = list[Span]  # from left to right


class RulingLine(NamedTuple):
    at: float  # y if it runs across, x if it runs down
    start: float
    end: float


@dataclass
class Drawing:
    """What is on a page, turned so that its text is upright."""

    spans: list[Span]
    top: float
    bottom: float
    across: list[RulingLine] = field(default_factory=list)
    down: list[RulingLine] = field(default_factory=list)
    asides: list[list[Span]] = field(default_factory=list)  # text in each other direction
    notes: list[str] = field(default_factory=list)  # form values and comments
    recognised: bool = False


def lines_of(spans: Iterable[Span]) -> list[Line]:
    lines: list[Line] = []
    y, size = float("-inf"), 0.0
    for span in sorted(spans, key=attrgetter("y")):
        drop = span.y - y
        if (drop > 0.5 * size and drop > 0.5 * span.size) or drop > 0.9 * min(size, span.size):
            lines.append([span])
            y, size = span.y, span.size
        else:
            lines[-1].append(span)
            if span.size > size:
                y, size = span.y, span.size
    by_left = attrgetter("left")
    return [joined(sorted(line, key=by_left)) if len(line) > 1 else line for line in lines]


def joined(spans: Iterable[Span]) -> list[Span]:
    """Each span with those that follow it closely, such as a word in italics or a raised mark."""
    whole: list[Span] = []
    for span in spans:
        near = whole and span.left - whole[-1].right < WIDE_GAP * span.size
        if near and (both := _together(whole[-1], span)):
            whole[-1] = both
        else:
            whole.append(span)
    return whole


def _together(first: Span, second: Span) -> Span | None:
    size = max(first.size, second.size)
    gap, drop = (second.left - first.right) / size, (second.y - first.y) / size
    before, after = first.text, second.text
    over = gap < -0.1 and abs(drop) < 0.15 and abs(second.left - first.left) < 0.15 * size
    if over and before.strip() == after.strip():  # printed twice, to look bold or cast a shadow
        return first
    if gap < -0.7:
        return None
    if len(before) == 1 and before.isupper() and first.size > 2 * second.size and drop < -0.3:
        return Span(before + after, first.left, second.right, second.y, second.size, first.order)
    if abs(drop) > 0.65:
        return None
    base = first if first.size >= second.size else second
    shifted = abs(drop) > 0.07 and min(first.size, second.size) < 0.9 * size
    if shifted and base is first and gap < 0.4 and len(after) < 12:
        after = _marked(after, raised=drop < 0)
    elif shifted and base is second and gap < 0.4 and len(before) < 5:
        before = _marked(before, raised=drop > 0)
        if after[0] != " ":
            after = f" {after}"
    elif abs(drop) > 0.3 or (gap > 0.1 and after[0] != " "):
        return None
    right = max(first.right, second.right)
    return Span(before + after, first.left, right, base.y, base.size, first.order)


def _marked(text: str, raised: bool) -> str:
    mark = text.strip()
    if ONLY_STYLE.fullmatch(mark):
        return text
    return text.replace(mark, (RAISED if raised else LOWERED) + grouped(mark), 1)


def reads_leftward(spans: Sequence[Span]) -> bool:
    text = "".join([span.text for span in spans])
    if text.isascii() or not (count := len(_right_to_left(text))):
        return False
    return count * 2 > sum(map(str.isalpha, text))


def text_of(line: Line) -> str:
    if len(line) == 1:
        return line[0].text.strip()
    return " ".join([span.text.strip() for span in (line[::-1] if reads_leftward(line) else line)])


def usual_size(spans: Iterable[Span]) -> float:
    """The size that most characters have."""
    counts: dict[float, int] = {}
    for span in spans:
        counts[span.size] = counts.get(span.size, 0) + len(span.text)
    return max(counts, key=counts.__getitem__, default=1.0)
