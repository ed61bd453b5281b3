"""Asks the model, under a schema, what a person meant by their reply to a journey's question."""

import json
from collections.abc import Callable
from typing import Literal

from tyke.core.errors import ModelError, TykeError
from tyke.core.messages import HARNESS, Message, Text, user
from tyke.core.model import Request
from tyke.core.output import OutputValidator
from tyke.extensions.journey.steps import Stage

Meaning = Literal["accept", "decline", "other"]

MAX_CHARACTERS = 600  # of a reply that the model is shown: its start says what kind it is
UNJUDGED = "The model could not tell what your reply meant. Say it again, or choose another model."

# By kind of stage: the model's word for each meaning, the task, and examples.
WORDS: dict[str, dict[str, Meaning]] = {
    "skill": {"yes": "accept", "no": "decline", "neither": "other"},
    "file": {"answer": "accept", "skip": "decline", "neither": "other"},
}
TASKS = {
    "skill": "Label the reply. yes: they agree. no: they refuse, cannot, or put it off. "
    "neither: they are confused, ask a question or talk of something else.",
    "file": "Label the reply. answer: it gives or suggests some of what was asked for. "
    "skip: they refuse to answer. neither: only a greeting, confusion or something else.",
}
EXAMPLES = {
    "skill": (
        ("Shall I install it?", "Can't see why I wouldn't.", "yes"),
        ("Shall I install it?", "Some other time.", "no"),
        ("Shall I install it?", "What does that mean?", "neither"),
        ("Shall I install it?", "Could we leave that out?", "no"),
        ("Shall I install it?", "No worries, do it.", "yes"),
        ("Shall I install it?", "Tell me a joke.", "neither"),
    ),
    "file": (
        ("Who are you?", "Good morning!", "neither"),
        ("Who are you?", "Hello! Sam, a nurse. And you?", "answer"),
        ("What is my job?", "I'd rather not say. Next.", "skip"),
        ("What is my name?", "Maybe Rex?", "answer"),
        ("What is my job?", "What do you mean by that?", "neither"),
        ("What is my job?", "Plan my meals.", "answer"),
    ),
}


def judge(stage: Stage, reply: str, send: Callable[[Request], Message]) -> Meaning:
    """`send` puts a request to the model. A label that does not fit is sent back to be mended."""
    kind = "skill" if stage.skill else "file"
    schema = {
        "type": "object",
        "properties": {"label": {"type": "string", "enum": list(WORDS[kind])}},
        "required": ["label"],
        "additionalProperties": False,
    }
    messages = []
    for question, example, label in EXAMPLES[kind]:
        labelled = Message("assistant", (Text(json.dumps({"label": label})),))
        messages += [_shown(question, example), labelled]
    messages.append(_shown(stage.question, reply[:MAX_CHARACTERS]))
    validator = OutputValidator()
    while True:
        said = send(Request([("the journey", TASKS[kind])], messages, schema=schema, temperature=0))
        try:
            verdict, complaint = validator.check(said, schema)
        except TykeError as error:
            raise ModelError(UNJUDGED) from error
        if not complaint:
            return WORDS[kind][json.loads(verdict)["label"]]
        messages = [*messages, said, user(complaint, HARNESS)]


def _shown(question: str, reply: str) -> Message:
    return user(f"Question: {question}\nReply: {reply}")
