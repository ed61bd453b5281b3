"""Asks the model, under a schema, what a person meant by their reply to a journey's question."""

import json
from collections.abc import Callable, Sequence
from typing import Literal

from tyke.core.errors import ModelError, TykeError
from tyke.core.messages import HARNESS, Message, Text, user
from tyke.core.model import Request
from tyke.core.output import OutputValidator
from tyke.extensions.journey.steps import Stage

Meaning = Literal["accept", "decline", "other", "correct"]
SideRequest = Callable[[Request], Message]  # puts a request to the model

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
CORRECTIONS = {
    "skill": [("Shall I install it?", "Wait, I would rather name you Otto.", "correction")],
    "file": [
        ("What is my job?", "Wait, I would rather name you Otto.", "correction"),
        ("What is my name?", "Sorry, I said nurse but I am a midwife.", "correction"),
    ],
}
# By stage: the model's word for it, and a correction of its answer.
TOPICS = {
    "user": ("the user", "I made a typo, my name is Samira."),
    "identity": ("the assistant's name or character", "Go by Otto instead, and be sterner."),
    "mission": ("the mission", "Make your job planning trips, not meals."),
    "goals": ("the goals", "Drop the second goal, and add a weekly report."),
}


def judge(stage: Stage, reply: str, earlier: Sequence[Stage], send: SideRequest) -> Meaning:
    """`earlier` are the stages whose answers the reply may correct."""
    kind = "skill" if stage.skill else "file"
    words, task, examples = dict(WORDS[kind]), TASKS[kind], list(EXAMPLES[kind])
    if earlier:
        words["correction"] = "correct"
        task += " correction: it changes what they answered to an earlier question."
        examples[2:2] = CORRECTIONS[kind]
    shots = [(_shown(question, example), label) for question, example, label in examples]
    return words[_label(task, shots, _shown(stage.question, reply), list(words), send)]


def corrected(reply: str, earlier: Sequence[Stage], send: SideRequest) -> Stage:
    """The one of `earlier` whose answer the reply changes."""
    stages = {TOPICS[stage.id][0]: stage for stage in earlier}
    if len(stages) == 1:
        return earlier[0]
    shots = [(user(TOPICS[stage.id][1]), topic) for topic, stage in stages.items()]
    task = "The user corrects something that they told their assistant. Label what it is about."
    return stages[_label(task, shots, user(reply[:MAX_CHARACTERS]), list(stages), send)]


def _label(
    task: str,
    shots: list[tuple[Message, str]],
    asked: Message,
    labels: list[str],
    send: SideRequest,
) -> str:
    """A label that does not fit is sent back to be mended."""
    schema = {
        "type": "object",
        "properties": {"label": {"type": "string", "enum": labels}},
        "required": ["label"],
        "additionalProperties": False,
    }
    messages = []
    for example, label in shots:
        messages += [example, Message("assistant", (Text(json.dumps({"label": label})),))]
    messages.append(asked)
    validator = OutputValidator()
    while True:
        said = send(Request([("the journey", task)], messages, schema=schema, temperature=0))
        try:
            verdict, complaint = validator.check(said, schema)
        except TykeError as error:
            raise ModelError(UNJUDGED) from error
        if not complaint:
            return str(json.loads(verdict)["label"])
        messages = [*messages, said, user(complaint, HARNESS)]


def _shown(question: str, reply: str) -> Message:
    return user(f"Question: {question}\nReply: {reply[:MAX_CHARACTERS]}")
