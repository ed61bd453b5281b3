"""Finds out whether the person asked a question or gave an order, by asking the model."""

import math
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from itertools import groupby, zip_longest
from typing import Literal

from tyke.core.messages import HARNESS, Message, Text, user
from tyke.core.model import Request
from tyke.extensions.small_model import mentions
from tyke.extensions.small_model.example import HOW_TO, KINDS, ORDER, QUESTION, Action

Intent = Literal["order", "unsure", "question"]
RIVALS = 5  # for `Request.top_logprobs`
SURE, POSSIBLE = 2 / 3, 0.2  # probabilities, chosen with benchmarks/intent.py
GUIDE = (
    f'If asked to sort a message, say "{ORDER}" if it orders a change to files, '
    f'"{HOW_TO}" if it asks how, whether or what if, else "{QUESTION}"'
)
ASKING = f'Sort this message, with one word, "{QUESTION}", "{HOW_TO}" or "{ORDER}":'
LONGEST_REREAD = 1000  # tokens of a conversation
SCHEMA = {
    "type": "object",
    "properties": {"sort": {"enum": list(KINDS)}},
    "required": ["sort"],
    "additionalProperties": False,
}


def section(actions: Mapping[str, Action]) -> str:
    """Examples for the system prompt. Without any, a small model takes all for an order.

    Empty if no tool is known to change files.
    """
    lines = [f"{task} => {kind}" for task, kind in _examples(actions)]
    return "\n".join([f"{GUIDE}:", *lines]) if lines else ""


def ask(
    request: Request, task: str, actions: Mapping[str, Action], send: Callable[[Request], Message]
) -> Intent:
    """What the task is. An answer that cannot be read counts as a question, which is harmless.

    The first question extends `request`, so that a server's cache holds all the rest. But there a
    model leans towards "order". So that is checked without the conversation, with the examples as
    turns, unless the conversation is too long for the server to read again.
    """
    task = mentions.ends(task, 300)
    first = _sort(request, [*request.messages, user(f"{ASKING}\n{task} =>", HARNESS)], send)
    if first == "question" or sum(m.tokens for m in request.messages) > LONGEST_REREAD:
        return first
    pairs = [
        (f"{GUIDE}.", "Understood."),
        *((f"Sort: {t}", k) for t, k in _examples(actions)),
    ]
    turns = [
        message
        for asked, said in pairs
        for message in (user(asked, HARNESS), Message("assistant", (Text(said),)))
    ]
    turns[-1] = replace(turns[-1], provider_data={"prefix": True})
    return _sort(request, [*turns, user(f"Sort: {task}", HARNESS)], send)


def _sort(request: Request, messages: list[Message], send: Callable[[Request], Message]) -> Intent:
    """The schema is a second resort: with it some servers drop the tools, which head the prompt."""
    plain = replace(
        request, messages=messages, schema=None, temperature=0, think="off", max_tokens=4
    )
    weighed = replace(plain, top_logprobs=RIVALS)
    for attempt in (weighed, replace(plain, schema=SCHEMA, must_answer=True, max_tokens=16)):
        reply = send(attempt)
        if said := re.fullmatch(rf"(?i)\W*(?:sort\W+)?({'|'.join(KINDS)})\W*", reply.text):
            return intent_of(said[1].lower(), reply)
    return "question"


def _examples(actions: Mapping[str, Action]) -> list[tuple[str, str]]:
    """Tasks and their kinds: one of each kind from each tool that works on files."""
    found: dict[str, list[tuple[str, str]]] = {kind: [] for kind in KINDS}
    for _, uses in groupby(actions.values(), key=lambda action: action.tool.name):
        plans = [each for use in uses if use.example.sees for each in use.example.plans.items()]
        for kind, task in {plan.split()[0]: task for task, plan in reversed(plans)}.items():
            found[kind].append((task, kind))
    dealt = [each for row in zip_longest(*found.values()) for each in row if each]
    return dealt if found[ORDER] else []


def intent_of(kind: str, reply: Message, changes: Collection[str] = ()) -> Intent:
    """`reply` names `kind` first. If its server gives no probabilities, the word decides.

    `changes` names the steps that change files: a model may go straight to "create".
    The likeliest word alone is not enough: for "explain how to rename a.txt" it is often that for
    an order, but narrowly, where a real order gets most of the probability.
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
