"""What a run tells its front end, and what it asks of it."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from tyke.core.cancel import CancelToken
from tyke.core.errors import Wordings
from tyke.core.messages import Message, Part, ToolCall, Usage

Level = Literal["debug", "info", "warn", "error"]
Ending = Literal["done", "failed", "invalid", "unapproved", "limit", "interrupted"]
Choice = Literal["yes", "always", "project", "skip", "no"]  # "always" is for the conversation
Word = TypeVar("Word", bound=str)

ENDINGS: dict[int, Ending] = {
    0: "done",
    1: "failed",
    2: "invalid",
    3: "unapproved",
    4: "limit",
    130: "interrupted",
}


@dataclass(frozen=True)
class TextDelta:
    """A piece of a reply, as it streams. The Message that follows is the one that counts."""

    text: str
    thinking: bool = False


@dataclass(frozen=True)
class StreamReset:
    """The pieces streamed since the last Message are void: the request is being made again."""


@dataclass(frozen=True)
class Notice:
    """A line for the person, which the model never sees."""

    text: str
    level: Level = "info"
    preview: bool = False  # it shows a sub-agent's call that was held back


@dataclass(frozen=True)
class Progress:
    """How far a long job is. It is over when `done` reaches `total`."""

    label: str
    done: int = 0
    total: int | None = None  # None when unknown, and 0 to end a job that had no size
    unit: Literal["bytes", "tokens", "parts", "pages"] = "bytes"


@dataclass(frozen=True)
class ToolProgress:
    """Output of a call that is still running. Its ToolResult is the one that counts."""

    call_id: str
    text: str


@dataclass(frozen=True)
class RunEnd:
    """How a run ended; also its last event."""

    status: Ending
    text: str = ""  # the answer
    error: str = ""
    error_kind: str = ""  # ModelError.error_kind, when a model was the cause
    usage: Usage = field(default_factory=Usage)
    cost: float | None = None  # US dollars; None when unknown or not asked for
    changed: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()  # the changed files that git ignores
    irreversible: tuple[str, ...] = ()  # the changed files that undo cannot take back
    renamed: tuple[tuple[str, str], ...] = ()  # old and new names; both are among the changed

    @property
    def exit_code(self) -> int:
        return next(code for code, status in ENDINGS.items() if status == self.status)


# A Message is emitted once it is in the log, and a ToolCall when its turn to run has come.
Event = TextDelta | StreamReset | Message | ToolCall | Notice | Progress | ToolProgress | RunEnd


@dataclass(frozen=True)
class Question:
    """`secret` wants hidden text and `line` visible text; the other kinds want yes or no."""

    title: str
    detail: str = ""
    kind: Literal["diff", "command", "text", "secret", "line"] = "text"
    always: bool = False  # whether "always" is on offer
    call_id: str = ""  # the call that it is about, if any
    rules: tuple[str, ...] = ()  # what "always, in this project" would allow, if that is on offer
    choices: tuple[str, ...] = ()  # the only answers on offer, such as ("yes", "skip")

    @property
    def wants_text(self) -> bool:
        return self.kind in ("secret", "line")

    @property
    def offered(self) -> dict[Choice, str]:
        """The answers that may be given, each with the phrase that people are shown."""
        if self.wants_text:
            return {"yes": "yes", "no": "no"}
        offered: dict[Choice, str] = {"yes": "yes"}
        if self.always:
            offered["always"] = "always"
        if self.rules:
            offered["project"] = "always in this project"
        if "no" in self.choices or not self.choices:
            offered["no"] = "no"
        if "skip" in self.choices:
            offered["skip"] = "skip"
        return offered

    def read(self, typed: str) -> "Answer":
        """What all that was typed before Enter means. Every front end reads answers with this."""
        text = typed.strip()
        if self.wants_text:
            return Answer("yes" if text else "no", text)
        if choice := chosen(text, self.offered):
            return Answer(choice)
        return self.unanswered(text)

    def pick(self, button: str, text: str = "") -> "Answer":
        """What a button means, by its Choice. One that was not on offer chooses nothing."""
        for choice in self.offered:
            if choice == button:
                return Answer(choice, text)
        return self.unanswered("" if self.wants_text else text)  # a secret must not be a reason

    def unanswered(self, reason: str = "") -> "Answer":
        """For when the person did not choose. A no to one with `choices` would be remembered."""
        return Answer("skip" if self.choices else "no", reason)


@dataclass(frozen=True)
class Answer:
    """What the person said to a Question."""

    choice: Choice
    text: str = ""  # the reason for a no, or the text that was asked for


def chosen(typed: str, offered: Mapping[Word, str]) -> Word | None:
    """The word on offer that the whole of `typed` is: that word, its initial or its phrase."""
    text = typed.strip().rstrip(".!").lower()
    for word, phrase in offered.items():
        if text in (word, word[0], phrase.lower()):
            return word
    return None


Emit = Callable[[Event], None]
Ask = Callable[[Question], Answer]  # it must return or raise once the run is cancelled


@dataclass(eq=False, repr=False)
class RunIO:
    """How a run emits events, asks questions, is cancelled and is steered."""

    emit: Emit = lambda event: None
    ask: Ask | None = None  # None when nobody is there to answer
    cancel: CancelToken = field(default_factory=CancelToken)
    steering: deque[Sequence[Part]] = field(default_factory=deque)  # sent in mid-run, not yet read
    wordings: Wordings = field(default_factory=dict)  # where the command line's advice does not fit
