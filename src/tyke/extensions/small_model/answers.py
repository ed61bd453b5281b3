"""Checks a small model's answer against what it read and what it did."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from tyke.core.text import listed
from tyke.extensions.small_model import mentions

SHORT = 300  # characters: a longer answer is an explanation, whose figures may be its own


@dataclass(frozen=True)
class Doubt:
    note: str  # for the person, after an answer that stays in doubt
    complaint: str = ""  # for the model, which then answers once more


UNSURE = Doubt("No file was changed. If you meant that as an order, say it more bluntly.")


def nothing_changed(*, tried: bool) -> Doubt:
    complaint = "No file has changed. Make the change with a tool, or say that you cannot."
    return Doubt("No file was changed.", "" if tried else complaint)


def unchanged_files(answer: str, changed: Collection[str]) -> Doubt | None:
    """The account of a change names a file that the change did not touch."""
    names = mentions.spelt_names(answer)
    if all(mentions.named_files(name, changed) for name in names):
        return None
    return Doubt(f"Only these files changed: {listed(list(changed))}.")


def invented_figures(answer: str, evidence: str) -> Doubt | None:
    if len(answer) > SHORT or not (figures := mentions.unfounded(answer, evidence)):
        return None
    return Doubt(
        f"Check {listed(figures)}: it is not in anything that was read or worked out.",
        f"{figures[0]} is not in anything that you were shown. Find it or work it out with a tool.",
    )


def source(answer: str, question: str, sources: Mapping[str, str]) -> str:
    """The place whose text holds most of what the answer adds to the question, if any does."""
    support = {place: mentions.support(answer, question, text) for place, text in sources.items()}
    best = max(support, key=support.__getitem__, default="")
    return (
        f"Source: {best}"
        if support.get(best, 0) >= mentions.SUPPORTED and best not in answer
        else ""
    )
