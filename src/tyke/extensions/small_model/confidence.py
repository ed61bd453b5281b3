"""Tells an order from a question by how likely the model found the word for an order.

The likeliest word alone is not enough: for "explain how to rename a.txt" it is often that one, but
narrowly, where a real order gets most of the probability.
"""

import math
import re
from collections.abc import Collection
from typing import Literal

from tyke.core.messages import Message
from tyke.extensions.small_model.example import ORDER

Intent = Literal["order", "unsure", "question"]
RIVALS = 5  # for `Request.top_logprobs`
SURE, POSSIBLE = 2 / 3, 0.2  # probabilities, chosen with benchmarks/intent.py


def intent_of(kind: str, reply: Message, changes: Collection[str] = ()) -> Intent:
    """`reply` names `kind` first. If its server gives no probabilities, the word decides.

    `changes` names the steps that change files: a model may go straight to "create".
    """
    likely = _probability({ORDER, *changes}, reply)
    if kind == ORDER:
        return "order" if likely is None or likely >= SURE else "unsure"
    return "unsure" if likely and likely >= POSSIBLE else "question"


def _probability(words: Collection[str], reply: Message) -> float | None:
    """That the reply's first word is one of `words`, with any case, quote or space."""
    for token, rivals in (reply.provider_data or {}).get("logprobs", ()):
        if _letters(token):
            starts = {word[:end] for word in words for end in range(2, len(word) + 1)}
            return sum(math.exp(logprob) for rival, logprob in rivals if _letters(rival) in starts)
    return None


def _letters(token: str) -> str:
    return re.sub(r"\W", "", token).lower()
