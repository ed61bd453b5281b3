"""Ranks passages by the likeness of their sentences' embeddings to a question's."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from tyke.documents.search.index import Index
from tyke.documents.search.passages import SENTENCE, Passage

Embed = Callable[[Sequence[str]], Sequence[Sequence[float]]]  # gives vectors of length 1

MOST_PASSAGES = 3000  # about 1.5 MB of text, which takes minutes to embed on two cores
ALIKE = 0.25  # the least cosine of a sentence that is worth showing


def closest(
    index: Index, question: str, embed: Embed, deadline: float, refused: set[str]
) -> list[tuple[Passage, str]]:
    """Passages, the closest first, each with its closest sentence.

    Embedding stops at `deadline`, and goes on at the next call if the index is stored.
    """
    rows = index.with_vectors(MOST_PASSAGES + 1)
    if not 0 < len(rows) <= MOST_PASSAGES:
        return []
    asked = np.array(embed([question])[0], np.float32)
    found: dict[str, Passage] = {}  # by sentence, so that a repeated one shows once
    for id, (passage, vectors) in rows.items():
        if passage.path in refused:
            continue
        sentences = [each.strip() for each in SENTENCE.findall(passage.text) if each.strip()]
        if not vectors and sentences and time.monotonic() < deadline:
            vectors = np.array(embed(sentences), np.float16).tobytes()
            index.keep_vectors(id, passage.text, vectors)
        if vectors:
            scores = np.frombuffer(vectors, np.float16).reshape(len(sentences), -1) @ asked
            if (score := float(scores.max())) >= ALIKE:
                found.setdefault(sentences[scores.argmax()], replace(passage, score=score))
    return [(found[each], each) for each in sorted(found, key=lambda each: -found[each].score)]
