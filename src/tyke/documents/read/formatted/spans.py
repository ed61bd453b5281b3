"""Writes formatted text as plain text that keeps its meaning."""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

RAISED, LOWERED = "^", "_"
# Word raises these as they are typed, and they mean the same on the line.
ONLY_STYLE = re.compile(r"st|nd|rd|th|er|re|ère|ème|[®™©°ºª*†‡]*")


class TextRun(NamedTuple):
    text: str
    position: str = ""  # RAISED or LOWERED
    change: str = ""  # "inserted", "deleted", "moved here" or "moved away"
    author: str = ""  # of the change
    struck: bool = False
    aside: bool = False  # it is about the text, as a comment is


def shown(spans: Iterable[TextRun]) -> str:
    """With tracked changes and comments marked."""
    texts = []
    for (change, author), changed in groupby(spans, lambda span: (span.change, span.author)):
        text = _positioned(changed)
        texts.append(remark(change, author, text) if change and text.strip() else text)
    return "".join(texts).strip()


def accepted(spans: Iterable[TextRun]) -> str:
    """As a query needs it: with every change accepted, and no remarks."""
    gone = ("deleted", "moved away")
    return _positioned(s for s in spans if not s.aside and s.change not in gone).strip()


def remark(kind: str, author: str, text: str) -> str:
    return f"[{kind} by {author}: {text}]" if author else f"[{kind}: {text}]"


def comment(author: str, text: str, about: str = "") -> TextRun:
    """`about` is the text that was marked, which ends where the comment stands."""
    if about := " ".join(about.split()):
        author += f' on "{about if len(about) < 60 else "…" + about[-60:]}"'
    return TextRun(" " + remark("comment", author.strip(), " ".join(text.split())), aside=True)


def linked(spans: list[TextRun], url: str) -> list[TextRun]:
    label = accepted(spans)
    if not label or not url or url.startswith("#") or label.rstrip("/") in url:
        return spans
    return [TextRun("[", aside=True), *spans, TextRun(f"]({url})", aside=True)]


def picture(description: str | None) -> list[TextRun]:
    words = " ".join((description or "").split())
    return [TextRun(f"[picture: {words}]", aside=True)] if words else []


def grouped(text: str) -> str:
    """In brackets, unless it is one number, word or sign."""
    return text if re.fullmatch(r"[-+−]?\w*[-+−]?|\(.*\)", text) else f"({text})"


def _positioned(spans: Iterable[TextRun]) -> str:
    texts = []
    filled = (span for span in spans if span.text)
    for (position, struck), run in groupby(filled, lambda span: (span.position, span.struck)):
        text = "".join(span.text for span in run)
        core = marked = text.strip()
        if position and not ONLY_STYLE.fullmatch(core):
            marked = position + grouped(core)
        if struck and core:
            marked = f"~~{marked}~~"
        texts.append(text.replace(core, marked, 1))
    return "".join(texts)
