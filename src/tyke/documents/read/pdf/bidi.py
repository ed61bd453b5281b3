"""Puts right-to-left text in the order that it is read. A PDF says only where each letter is."""

import re
import unicodedata

import numpy as np

from tyke.documents.read.layout.spans import RIGHT_TO_LEFT
from tyke.documents.read.pdf.characters import Characters, opened, steps

LETTER = rf"[^\W\d_{RIGHT_TO_LEFT}]"
NUMBER = r"[$€£]?\d+(?:[.,:/-]\d+)*%?"
RIGHTWARD = re.compile(rf"{LETTER}(?:[^{RIGHT_TO_LEFT}]*(?:{LETTER}|\d))?|{NUMBER}")
LEFTWARD = re.compile(rf"[{RIGHT_TO_LEFT}](?:(?:(?!{LETTER}).)*[{RIGHT_TO_LEFT}])?")
MIRRORED = str.maketrans("()[]{}", ")(][}{")


def is_needed(characters: Characters) -> bool:
    high = characters.code[characters.code >= 0x590].tolist()
    return bool(re.search(f"[{RIGHT_TO_LEFT}]", "".join(map(chr, high))))


def as_seen(c: Characters) -> Characters:
    """Each line's characters from left to right, whatever order PDFium gave them in."""
    lines = opened(np.abs(steps(c.y)) > 0.7 * c.size[1:]).cumsum()
    # Letters that share a box are one ligature, and will be turned round with the rest.
    leftward = (c.code >= 0x590) & ((c.code < 0x900) | (c.code >= 0xFB1D))
    c = c.only(
        np.lexsort((np.where(leftward, -c.place, c.place), (c.left + c.right).round(1), lines))
    )
    # Where the order has changed, only a gap tells of a space.
    kept = np.isin(steps(c.place), (1, 2))
    gaps = c.left[1:] - c.right[:-1] > 0.15 * c.size[1:]
    typed = np.append(np.where(kept, c.typed[:-1], gaps), False)
    return c._replace(typed=typed, blank=typed | (np.append(kept, False) & c.blank))


def as_read(seen: str) -> str:
    """The text of a span whose characters are from left to right."""
    text = seen.lstrip()
    leftward = len(re.findall(f"[{RIGHT_TO_LEFT}]", text))
    if not leftward:
        return seen
    if leftward >= len(re.findall(LETTER, text)):
        read = _turned(text)
    else:
        read = LEFTWARD.sub(lambda found: _turned(found[0]), text)
    return seen.removesuffix(text) + unicodedata.normalize("NFC", read)


def _turned(text: str) -> str:
    text = RIGHTWARD.sub(lambda found: found[0][::-1], text)[::-1]
    # Some programs store a bracket as it looks, and others as it was typed.
    first = re.search(r"[()\[\]{}]", text)
    return text.translate(MIRRORED) if first and first[0] in ")]}" else text
