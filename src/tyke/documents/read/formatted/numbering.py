"""Works out the numbers that lists and headings show, which files do not store."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple
from xml.etree.ElementTree import Element

from tyke.documents.read.formatted.package import value

BULLET = "-"
ROMAN = {
    1000: "m", 900: "cm", 500: "d", 400: "cd", 100: "c", 90: "xc", 50: "l", 40: "xl",
    10: "x", 9: "ix", 5: "v", 4: "iv", 1: "i",
}  # fmt: skip
WORD_FORMS = {
    "lowerLetter": "a",
    "upperLetter": "A",
    "lowerRoman": "i",
    "upperRoman": "I",
    "decimalZero": "01",
    "none": "",
}


class ListLevel(NamedTuple):
    pattern: str  # in which %2 stands for the count at the second level
    form: str = "1"  # how it writes one: 1, 01, a, A, i, I, or empty for not at all
    start: int = 1
    restart: int = 9  # it starts anew after an item of any of this many outer levels
    legal: bool = False  # all of its counts are in digits


def written(number: int, form: str) -> str:
    if form in ("a", "A") and 0 < number < 1000:
        rounds, letter = divmod(number - 1, 26)
        return chr(ord(form) + letter) * (rounds + 1)
    if form in ("i", "I") and 0 < number < 4000:
        text = ""
        for worth, sign in ROMAN.items():
            times, number = divmod(number, worth)
            text += sign * times
        return text.upper() if form == "I" else text
    return str(number).zfill(2 if form == "01" else 1) if form else ""


def count(
    counts: dict[int, int], levels: Mapping[int, ListLevel], depth: int, start: int | None = None
) -> str:
    """The label of a list's next item at `depth`. `counts` are the list's, and move on."""
    every = defaultdict(lambda: ListLevel(""), levels)
    level = every[depth]
    counts[depth] = counts.get(depth, level.start - 1) + 1 if start is None else start
    for other in [*counts]:
        if depth < other and depth < every[other].restart:
            del counts[other]

    def number(match: re.Match[str]) -> str:
        at = int(match[1]) - 1
        return written(
            counts.setdefault(at, every[at].start), "1" if level.legal else every[at].form
        )

    return re.sub(r"%([1-9])", number, level.pattern).strip()


class WordNumbering:
    """Lists with one definition share their counts, unless one is told where to start."""

    def __init__(self, root: Element) -> None:
        self._lists = {each.get("numId"): each for each in root.findall("num")}
        self._definitions = {
            each.get("abstractNumId"): each for each in root.findall("abstractNum")
        }
        self._counts: dict[Element, dict[int, int]] = defaultdict(dict)
        self._levels: dict[str, dict[int, ListLevel]] = {}
        self._started: set[tuple[str, int]] = set()

    def depth_of_style(self, id: str, style: str) -> int | None:
        for level in self._definition(id).findall("lvl"):
            if value(level, "pStyle") == style:
                return int(level.get("ilvl", 0))
        return None

    def label(self, id: str, depth: int) -> str:
        if id not in self._lists:
            return ""
        own, definition = self._lists[id], self._definition(id)
        if id not in self._levels:
            found = [*definition.findall("lvl"), *own.findall("lvlOverride/lvl")]
            self._levels[id] = {int(each.get("ilvl", 0)): _level(each) for each in found}
        start = None
        if (id, depth) not in self._started:
            self._started.add((id, depth))
            start = value(own, f"lvlOverride[@ilvl='{depth}']/startOverride")
        counts = self._counts[definition]
        return count(counts, self._levels[id], depth, int(start) if start else None)

    def _definition(self, id: str) -> Element:
        own = self._definitions.get(value(self._lists.get(id), "abstractNumId"), Element("none"))
        if style := value(own, "numStyleLink"):  # the levels are with a list style
            return next(
                (d for d in self._definitions.values() if value(d, "styleLink") == style), own
            )
        return own


def _level(level: Element) -> ListLevel:
    form = value(level, ".//numFmt") or "decimal"
    return ListLevel(
        BULLET if form == "bullet" else value(level, "lvlText") or "",
        WORD_FORMS.get(form, "1"),
        int(value(level, "start") or 0),
        int(value(level, "lvlRestart") or 9),
        level.find("isLgl") is not None,
    )
