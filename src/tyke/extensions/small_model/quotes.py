"""Holds an answer to its evidence: what may be quoted, where a quote is, and what it bears out."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from tyke.core.messages import Json
from tyke.documents.search.passages import SENTENCE, Passage
from tyke.extensions.small_model import mentions
from tyke.extensions.small_model.asking import Asker, FewShot, either, matching
from tyke.extensions.small_model.cells import cells
from tyke.extensions.small_model.evidence import Evidence

QUOTED = 0.75  # the share of a loose quote's words that one sentence must hold
CONTEXT = 200  # characters: a shorter quote is judged with the text that leads up to it
CLAIM = "Text: {}\nQuestion: {}\nAnswer: {}\nIs that what the text says?".format
CHECKING = FewShot(
    "Does the text give this answer to exactly this question?",
    [
        (CLAIM("The line was founded in 1952 by Ada Lund.", "Who sold the line in 1952?",
               "Ada Lund"), "no"),
        (CLAIM("Pets ride on Sundays.", "can I take my cat", "On Sundays"), "yes"),
        (CLAIM("Its smallest boat, the Tern, carries 40 people.", "What is the largest boat?",
               "the Tern"), "no"),
        (CLAIM("Fares rose in May, as fuel had become dear.", "Why did tickets go up?",
               "dear fuel"), "yes"),
        (CLAIM("pilot: 555-0100", "whats the cook's number", "555-0100"), "no"),
        (CLAIM("Gulls feed on sprats.", "What do sprats eat?", "gulls"), "no"),
        (CLAIM("He retired to Oban, where he built a pier.", "Where did Bo Lund spend his old age?",
               "Oban"), "yes"),
    ],
)  # fmt: skip


class Quote(NamedTuple):
    place: Passage
    words: str  # as they stand there
    context: str = ""  # those and what leads up to them. Nothing for a table's cells


def quote_schema(evidence: Evidence) -> Json:
    """Cells by their row and column, or words that open as the prose does somewhere.

    Left free, a model garbles cells, or restates the question.
    """
    rows = [
        f"{either([label])}: {either(values)}(, {either(values)}){{0,5}}"
        for excerpt in evidence.excerpts
        if excerpt.rows
        for label, values in cells(excerpt.rows).items()
    ]
    ways = [f"(({'|'.join(rows)})([;,] )?){{1,4}}"] if rows else []
    prose = Evidence([each for each in evidence.excerpts if not each.rows], "").text
    if openings := re.findall(rf"(?=((?:(?<!\S)\S|[{mentions.UNSPACED}]).{{0,15}}))", prose):
        ways.append(either(openings) + r'[^"\\\n]{0,240}')
    return matching("|".join(ways))


def located(quote: str, evidence: Evidence) -> Quote | None:
    quote = " ".join(quote.split()).strip(".; ")
    for excerpt in evidence.excerpts:
        rows = cells(excerpt.rows) if excerpt.rows else {}
        if any(quote.startswith(f"{row}: {cell}") for row in rows for cell in rows[row]):
            return Quote(excerpt.passage, quote)
    if not (wanted := mentions.stems(quote)):
        return None
    shares = {each: len(wanted & mentions.stems(each.words)) for each in _sentences(evidence)}
    best = max(shares, key=lambda each: (quote in each.words, shares[each], -len(each.words)))
    return best if shares[best] >= QUOTED * len(wanted) else None


def support(asker: Asker, text: str, question: str, answer: str) -> float:
    """The chance that the text bears the answer out. Given passages, a model takes any nearby."""
    return asker.agrees(CHECKING, CLAIM(text.replace('"', "'"), question, answer))


def _sentences(evidence: Evidence) -> Iterator[Quote]:
    """Each sentence or line, each pair of neighbours, and a short passage, such as a list."""
    for passage in (excerpt.passage for excerpt in evidence.excerpts):
        pieces = SENTENCE.findall(passage.text)
        for start in range(len(pieces)):
            place = replace(passage, line=passage.line + "".join(pieces[:start]).count("\n"))
            for end in (start + 1, start + 2, *[len(pieces)] * (len(passage.text) <= CONTEXT)):
                words = " ".join("".join(pieces[start:end]).split())
                before = " ".join("".join(pieces[:start]).split())
                if len(before) > (room := max(CONTEXT - len(words), 0)):
                    before = before[len(before) - room :].partition(" ")[2]
                title = passage.heading and f"{passage.heading}:"
                yield Quote(place, words, " ".join(filter(None, [title, before, words])))
