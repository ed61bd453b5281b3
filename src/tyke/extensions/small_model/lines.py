"""Picks the lines of a file of settings or code that bear on a message."""

import math
from collections import Counter
from collections.abc import Sequence

from tyke.extensions.small_model.mentions import stems

MOST_LINES, LONGEST_LINE = 10, 200


def best_lines(lines: Sequence[str], message: str) -> list[int]:
    """The indexes of the best lines (the first, if none matches), the last, and their headings.

    A line also counts the words of its heading, so "mail timeout" finds `timeout` under `[mail]`.
    """
    wanted, headings = stems(message), _headings(lines)
    own = [wanted & stems(line) for line in lines]
    spread = Counter(stem for found in own for stem in found)
    scores = {
        index: sum(math.log(1 + len(lines) / spread[s]) for s in found | own[headings[index]])
        for index, found in enumerate(own)
        if 0 < len(lines[index].strip()) <= LONGEST_LINE
    }
    ranked = sorted(scores, key=lambda index: -scores[index])[:MOST_LINES]
    best = [index for index in ranked if scores[index] >= 0.8 * scores[ranked[0]]]
    best.append(len(lines) - 1)
    return sorted({*best, *(headings[index] for index in best)} & scores.keys())


def _headings(lines: Sequence[str]) -> list[int]:
    """For each line, the nearest one above that is indented less, or that opens its block."""
    headings: list[int] = []
    above: list[tuple[int, int]] = []  # indents and indexes, the outermost first
    opening = 0
    for index, line in enumerate(lines):
        if line.startswith("[") or (index and not lines[index - 1].strip()):
            opening = index
        if line.strip():
            indent = len(line) - len(line.lstrip())
            above = [*(each for each in above if each[0] < indent), (indent, index)]
        headings.append(above[-2][1] if len(above) > 1 else opening)
    return headings
