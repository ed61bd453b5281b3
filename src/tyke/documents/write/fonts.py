"""Finds the installed fonts that can draw a text."""

import unicodedata
from contextlib import suppress

from matplotlib.font_manager import FontEntry, FontProperties, findfont, fontManager, get_font

FIRST = "DejaVu Sans"  # comes with matplotlib


def fonts_for(text: str) -> tuple[list[str], str]:
    """The families to try in turn, and the characters that none of them has."""
    missing = {sign for sign in text if unicodedata.category(sign)[0] not in "CZ"}
    missing -= _drawn_by(FIRST, missing)
    families = [FIRST]
    if missing:
        names = dict.fromkeys(entry.name for entry in sorted(fontManager.ttflist, key=_plainness))
        # This one has a box for every character.
        drawn = {name: _drawn_by(name, missing) for name in names if "Last Resort" not in name}
        while missing & drawn[best := max(drawn, key=lambda name: len(drawn[name] & missing))]:
            families.append(best)
            missing -= drawn[best]
    return families, "".join(sorted(missing))


def _plainness(entry: FontEntry) -> tuple[bool, int]:
    return "Sans" not in entry.name, len(entry.name)


def _drawn_by(family: str, signs: set[str]) -> set[str]:
    with suppress(OSError, RuntimeError, ValueError):  # it is damaged, or has been removed
        font = get_font(findfont(FontProperties(family=[family]), fallback_to_default=False))
        return {sign for sign in signs if font.get_char_index(ord(sign))}
    return set()
