"""Writes formatted text as plain text that keeps its meaning."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple
from xml.etree.ElementTree import Element

RAISED, LOWERED = "^", "_"
GONE = ("deleted", "moved away")
# Word raises these as they are typed, and they mean the same on the line.
ONLY_STYLE = re.compile(r"st|nd|rd|th|er|re|ère|ème|[®™©°ºª*†‡]*")


class TextRun(NamedTuple):
    text: str
    position: str = ""  # RAISED or LOWERED
    change: str = ""  # "inserted", "deleted", "moved here" or "moved away"
    author: str = ""  # of the change
    struck: bool = False
    aside: bool = False  # it is about the text, as a comment is
    source: Element | None = None  # where a Word file holds it, for an edit


def shown(spans: Iterable[TextRun]) -> str:
    """With tracked changes and comments marked."""
    return _text(with_marks(spans)).strip()


def with_marks(spans: Iterable[TextRun]) -> Iterator[TextRun]:
    """What `shown` joins. Each mark that it adds is a run of its own, with no source."""
    for (change, author), changed in groupby(spans, lambda span: (span.change, span.author)):
        runs = list(_positioned(changed))
        if change and _text(runs).strip():
            opening = remark(change, author, "").removesuffix("]")
            runs = [TextRun(opening, aside=True), *runs, TextRun("]", aside=True)]
        yield from runs


def accepted(spans: Iterable[TextRun]) -> str:
    """As a query needs it: with every change accepted, and no remarks."""
    return _text(_positioned(s for s in spans if not s.aside and s.change not in GONE)).strip()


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


def _text(spans: Iterable[TextRun]) -> str:
    return "".join(span.text for span in spans)


def _positioned(spans: Iterable[TextRun]) -> Iterator[TextRun]:
    filled = (span for span in spans if span.text)
    for (position, struck), group in groupby(filled, lambda span: (span.position, span.struck)):
        runs = list(group)
        text = _text(runs)
        core = marked = text.strip()
        if position and not ONLY_STYLE.fullmatch(core):
            marked = position + grouped(core)
        if struck and core:
            marked = f"~~{marked}~~"
        if marked != core:
            before, _, after = marked.rpartition(core)
            runs = [run._replace(text=letter) for run in runs for letter in run.text]
            mark = runs[0]._replace(source=None)
            runs.insert(len(text.rstrip()), mark._replace(text=after))
            runs.insert(text.index(core), mark._replace(text=before))
        yield from runs
