"""The characters of a PDF's page, with their boxes, baselines, sizes and directions."""

import ctypes
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pypdfium2.raw as pdfium
from numpy.typing import NDArray

from tyke.documents.read.pdf import bulk
from tyke.documents.read.pdf.bulk import Floats

Array = NDArray[Any]
SPACE = ord(" ")
SLANTED = 4  # a direction, after the four quarter turns
DOWNWARD = -3  # Chinese or Japanese columns: a quarter turn, though each letter stands upright


class Characters(NamedTuple):
    """Those that leave ink, in the order of PDFium's text. Each field has a value for each."""

    code: Array
    place: Array  # in PDFium's text
    blank: Array  # a space follows it there
    typed: Array  # and that space is in the file, not PDFium's guess
    turns: Array  # clockwise, or SLANTED
    size: Floats
    left: Floats
    top: Floats
    right: Floats
    bottom: Floats
    x: Floats  # where its baseline starts
    y: Floats

    def only(self, chosen: Array) -> "Characters":
        return Characters(*[field[chosen] for field in self])

    def upright(self, turns: int) -> "Characters":
        """Their places once the page is turned back by `turns`."""
        left, top, right, bottom = turned(self[6:10], turns)
        x, y, _, _ = turned((self.x, self.y) * 2, turns)
        if turns == DOWNWARD:  # each takes the side of its column, as punctuation is set off it
            starts = opened(steps(left) < -self.size[1:])
            y = bottom[starts][starts.cumsum() - 1]
        return Characters(*self[:6], left, top, right, bottom, x, y)

    def within(self, box: Sequence[float]) -> "Characters":
        seen = (self.right >= box[0]) & (self.bottom >= box[1])
        seen &= (self.left <= box[2]) & (self.top <= box[3])
        return self if seen.all() else self.only(seen)

    def by_direction(self) -> "dict[int, Characters]":
        if (wide := self.code[1:] > 0x2E80).any():
            stacked = (np.abs(steps(self.left)) < 1) & (steps(self.bottom) > 0) & wide
            if stacked.sum() * 2 > len(self.code):
                return {DOWNWARD: self}
        found = np.bincount(self.turns).nonzero()[0].tolist()
        if len(found) == 1:
            return {found[0]: self}
        return {turns: self.only(self.turns == turns) for turns in found}


def steps(values: Array) -> Array:
    """From each value to the next. `numpy.diff` takes several times as long on a page's few."""
    found: Array = values[1:] - values[:-1]
    return found


def opened(breaks: Array) -> Array:
    """Which characters begin a stretch, given which neighbours have a break between them."""
    return np.concatenate(([True], breaks))


def turned(box: Sequence[Any], turns: int) -> tuple[Any, Any, Any, Any]:
    """Left, top, right and bottom, with y downward, after quarter turns anticlockwise."""
    left, top, right, bottom = box
    for _ in range(turns % 4):
        left, top, right, bottom = top, -right, bottom, -left
    return left, top, right, bottom


def characters_of(page: Any) -> Characters:
    """`page` is PDFium's text page."""
    codes = _codes(page)
    place = ((codes > SPACE) & (codes < 0x110000)).nonzero()[0]
    if not len(place):
        return Characters._make([place] * len(Characters._fields))
    boxes = _ask(pdfium.FPDFText_GetLooseCharBox, page, range(len(codes)), 4)
    blank = np.concatenate((codes[1:] == SPACE, [False]))[place]
    # The spaces that PDFium adds have no width.
    typed = blank & (boxes[2] > boxes[0]).take(place + 1, mode="clip")
    left, top, right, bottom = boxes.take(place, axis=1)
    top, bottom = -top, -bottom

    # The rest is asked only where it may have changed.
    jumps = (left[1:] - right[:-1] > 0.7 * (bottom - top)[1:]) | (left[1:] < left[:-1])
    asked = opened(jumps | (np.abs(steps(bottom)) > 0.3))
    origins = _ask(pdfium.FPDFText_GetCharOrigin, page, place[asked].tolist(), 2, np.float64, 2)
    x, y = origins.take(asked.cumsum() - 1, axis=1)
    asked = opened(jumps | (np.abs(steps(y)) > 0.3))
    turns, size = _styles(page, place[asked].tolist(), (bottom - top)[asked])
    spread = asked.cumsum() - 1
    style = turns[spread], size[spread]
    return Characters(codes[place], place, blank, typed, *style, left, top, right, bottom, x, -y)


def is_unreadable(page: Any, characters: Characters) -> bool:
    """Whether the fonts do not say which letters their shapes are."""
    every = len(characters.code) // 15 + 1
    places, codes = characters.place[::every].tolist(), characters.code[::every].tolist()
    unmapped = bulk.returned(pdfium.FPDFText_HasUnicodeMapError, ctypes.c_int, page, places)
    private = [0xE000 <= code < 0xF900 or code == 0xFFFD for code in codes]
    return sum(map(max, unmapped, private)) * 2 > len(places)


def _codes(page: Any) -> Array:
    count = pdfium.FPDFText_CountChars(page)
    buffer = (ctypes.c_ushort * (2 * count + 1))()
    if pdfium.FPDFText_GetText(page, 0, count, buffer) == count + 1:
        codes = np.frombuffer(buffer, np.uint16, count).astype(np.uint32)
    else:  # the text leaves some characters out, so its places are not theirs
        each = bulk.returned(pdfium.FPDFText_GetUnicode, ctypes.c_uint, page, range(count))
        codes = np.array(each, np.uint32)
    codes[(codes == 0x2) | (codes == 0xFFFE)] = ord("-")  # PDFium's marks for one at a line's end
    codes[(codes == 0xA0) | (codes == 0x9) | (codes == 0x3000)] = SPACE
    return codes


def _styles(page: Any, places: list[int], heights: Floats) -> tuple[Array, Floats]:
    """The directions and the sizes of some characters."""
    a, b, c, d = _ask(pdfium.FPDFText_GetMatrix, page, places, 4)
    nominal = bulk.returned(pdfium.FPDFText_GetFontSize, ctypes.c_double, page, places)
    sizes = np.abs(nominal) * np.hypot(c, d)
    sizes = np.where(heights > 4 * sizes, heights, sizes)  # a Type 3 font can be of any scale
    quarters = np.arctan2(-b, a) / (np.pi / 2)
    whole = quarters.round()
    turns = np.where(np.abs(quarters - whole) < 0.1, whole % 4, SLANTED)
    return turns.astype(np.intp), np.maximum(sizes.round(1), 0.1)


def _ask(
    function: Any,
    page: Any,
    places: Sequence[int],
    width: int,
    kind: Any = np.float32,
    outputs: int = 1,
) -> Floats:
    return bulk.written(function, places, width, kind, outputs, page)
