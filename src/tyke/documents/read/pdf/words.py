"""Gathers characters into spans, by the gaps between them."""

import re
import unicodedata

import numpy as np

from tyke.documents.read.layout.spans import WIDE_GAP, RulingLine, Span, joined
from tyke.documents.read.pdf import bidi
from tyke.documents.read.pdf.bulk import Floats
from tyke.documents.read.pdf.characters import SPACE, Array, Characters, steps

PLAIN = {0x2010: "-", 0x2011: "-", 0xF0B7: "•", 0xF0A7: "•"}  # Word's bullets are in private fonts
SHAPED = re.compile("[\u2f00-\u2fdf\ufb00-\ufdff\ufe70-\ufefc]+")  # ligatures and other forms
ACCENTS = {"´": "\u0301", "`": "\u0300", "¨": "\u0308", "ˆ": "\u0302", "˜": "\u0303", "ˇ": "\u030c"}
CJK = 0x2E80  # the first code of scripts that are spread out with no spaces
HANGING = tuple("，。、．")  # mostly blank, and may stick out of a line into the next column
MOST_WALLS = 500


def spans_of(characters: Characters, walls: list[RulingLine]) -> list[Span]:
    """The characters run from left to right. No span crosses one of `walls`."""
    leftward = bidi.is_needed(characters)
    if leftward:
        characters = bidi.as_seen(characters)
    c = _without_overprints(characters)
    em = np.maximum(c.size[1:], c.size[:-1])
    gap = (c.left[1:] - c.right[:-1]) / em
    moved = (np.abs(steps(c.y)) > 0.07 * em) | (steps(c.left) < -0.5 * em)
    # From here on, only the places where anything stands between two characters.
    at = (moved | (gap > 0.1) | c.blank[:-1]).nonzero()[0]
    gap, moved = gap[at], moved[at]
    spaced, parted = _read_gaps(c, at, gap, moved)
    if walls:
        parted |= _walled(walls, c, at)
    breaks = parted | moved
    # A word in the next line, or far off, continues nothing.
    far = (np.abs(c.y[at + 1] - c.y[at]) > 0.7 * em[at]) | (gap > WIDE_GAP) | (gap < -0.5)
    spaced &= ~(parted | (moved & far))

    # One text holds all the spans, each after a line feed.
    cells = np.zeros((len(c.code), 3), np.uint32)
    cells[:, 0] = c.code
    cells[at[breaks], 1] = ord("\n")
    cells[at[spaced], 2] = SPACE
    texts = _decoded(cells).split("\n")
    starts = np.concatenate(([0], at[breaks] + 1))
    rights = np.maximum.reduceat(c.right, starts)
    columns = c.left[starts], rights, c.y[starts], c.size[starts], c.place[starts] + 1
    spans = joined(map(Span, texts, *[column.tolist() for column in columns]))
    for span in spans:
        if not span.text.isascii():
            span.text = _cleaned(bidi.as_read(span.text) if leftward else span.text)
            if span.text[1:].endswith(HANGING):
                span.right -= span.size
    return [span for span in spans if span.text.strip()]


def plain_text(characters: Characters) -> str:
    """For text at a slant, such as a watermark."""
    cells = np.column_stack([characters.code, characters.typed * SPACE])
    return _cleaned(_decoded(cells)).strip()


def _read_gaps(c: Characters, at: Array, gap: Floats, moved: Array) -> tuple[Array, Array]:
    """Which gaps are spaces, and which may be between two cells."""
    before, after, typed = c.code[at], c.code[at + 1], c.typed[at]
    unspaced = (after >= CJK) & (after < 0xAC00)
    # PDFium also guesses at a space where the font changes, as it may before a full stop.
    guessed = c.blank[at] & ((gap > 0.12) | ((before >= ord("A")) & (after >= ord("0"))))
    spaced = typed | ((guessed | (gap > 0.2)) & ~unspaced)
    parted = (gap > WIDE_GAP) & ~moved
    figure = after - ord("0") < 10  # codes are unsigned
    if parted.any():
        parted &= ~_justified(c, at, gap, moved, figure)
    bare = (gap > 0.1) & ~typed & ~moved & (gap <= WIDE_GAP)
    if not bare.any():
        return spaced, parted
    # Even gaps between single letters spread a word out.
    single = steps(np.concatenate(([-1], at, [len(c.code) - 1]))) == 1
    letters = bare & single[1:] & single[:-1] & (before >= ord("A")) & (after >= ord("A"))
    even = (np.abs(steps(gap)) < 0.1) & letters[1:] & letters[:-1]
    spread = np.concatenate((even, [False])) | np.concatenate(([False], even))
    spaced &= ~spread | (gap > 0.55)
    bare &= ~spread & (gap > 0.15) & (before < CJK) & (after < CJK)
    if typed.sum() <= 3 * (bare & (after >= ord("a"))).sum():  # TeX, for one, types no spaces
        return spaced, parted | (bare & figure & (before - ord("0") < 10) & (gap > 0.5))
    # Where spaces are typed, a gap of another width is between two cells, however narrow it is.
    spaces = np.sort(gap[typed])
    return spaced, parted | (bare & (np.abs(gap - spaces[len(spaces) // 2]) > 0.03))


def _justified(c: Characters, at: Array, gap: Floats, moved: Array, figure: Array) -> Array:
    """Which gaps are in a line that was stretched evenly, to end where an ordinary line does."""
    line = moved.cumsum()
    count = int(line[-1]) + 1
    inner = ~moved & (gap > 0.2)
    widest, narrowest = np.zeros(count), np.full(count, np.inf)
    np.maximum.at(widest, line[inner], gap[inner])
    np.minimum.at(narrowest, line[inner], gap[inner])
    gaps = np.bincount(line[inner], minlength=count)
    figures = np.bincount(line[inner & figure], minlength=count)
    even = (widest > WIDE_GAP) & (widest < 7) & (widest - narrowest < 0.35) & (figures * 2 <= gaps)
    if even.any():
        left = c.left[np.concatenate(([0], at[moved] + 1))]
        right = c.right[np.concatenate((at[moved], [-1]))]
        ordinary = (widest <= WIDE_GAP) & (gaps > 1)
        flush = np.abs(right[even, None] - right[ordinary]) < 2
        even[even] = (flush & (np.abs(left[even, None] - left[ordinary]) < 40)).any(axis=1)
    found: Array = even[line]
    return found


def _walled(walls: list[RulingLine], c: Characters, at: Array) -> Array:
    """Which gaps have a rule in them."""
    x, start, end = np.array(walls[:MOST_WALLS]).T[:, :, None]
    y = c.y[at] - c.size[at] / 3
    between = (c.right[at] - 0.5 < x) & (x < c.left[at + 1] + 0.5)
    found: Array = (between & (start < y) & (y < end)).any(axis=0)
    return found


def _without_overprints(c: Characters) -> Characters:
    """Drops a letter that was printed again to look bold, and puts accents on their letters."""
    shift, width = np.abs(steps(c.left)), (c.right - c.left)[:-1]
    # The letters of a ligature, such as ff, share one box.
    over = ((shift < 0.6 * width) & (shift > 0)).nonzero()[0]
    dropped = []
    for place in over[np.abs(c.y[over + 1] - c.y[over]) < 0.4 * c.size[over]].tolist():
        first, second = chr(c.code[place]), chr(c.code[place + 1])
        if first == second and shift[place] < 0.3 * width[place]:
            dropped.append(place)
        elif first in ACCENTS:
            letter = unicodedata.normalize("NFC", second.replace("ı", "i") + ACCENTS[first])
            if len(letter) == 1:
                c.code[place + 1] = ord(letter)
                dropped.append(place)
    return c.only(np.delete(np.arange(len(c.code)), dropped)) if dropped else c


def _decoded(codes: Array) -> str:
    """Zeros are padding. PDFium gives a character past U+FFFF in two halves."""
    text = (
        codes.compress(codes.ravel() > 0)
        .astype("<u4")
        .tobytes()
        .decode("utf-32-le", "surrogatepass")
    )
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def _cleaned(text: str) -> str:
    text = SHAPED.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text.translate(PLAIN))
    return text[:-1].replace("\xad", "") + text[-1:]
