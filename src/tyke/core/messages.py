"""The typed, frozen messages of a conversation."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

Json = dict[str, Any]

# State that only its writer understands, keyed by the writer: {"gemini": {...}}.
# It is logged and replayed exactly, and everyone else ignores it.
ProviderData = Json | None

Status = Literal["ok", "error", "denied", "preview", "interrupted", "skipped"]

HARNESS = "tyke"  # the author of user messages that no person wrote: nudges and summaries
IMAGE_TOKENS = 1600
ATTACHED = "attached"  # in a Text's `provider_data`: its `name`, `opening` and `closing`
PIPED = "the input"  # the name of an attachment that came through a pipe


@dataclass(frozen=True)
class Text:
    """Words that a person or a model wrote."""

    text: str
    provider_data: ProviderData = None


@dataclass(frozen=True)
class Context(Text):
    """Text that tyke adds to a message for the model alone: the date, passages, memories."""

    source: str = ""  # who added it


@dataclass(frozen=True)
class Thinking:
    """A model's reasoning."""

    text: str
    provider_data: ProviderData = None


@dataclass(frozen=True)
class Image:
    """A picture, for a model that can see."""

    media_type: str
    data: str  # base64


@dataclass(frozen=True)
class ToolCall:
    """A model's request to run a tool."""

    id: str
    name: str
    args: Json
    error: str = ""  # why the arguments could not be read; such a call never runs
    provider_data: ProviderData = None


@dataclass(frozen=True)
class ToolResult:
    """What came of a call, whether it ran or not."""

    call_id: str
    name: str
    text: str  # for the model
    status: Status = "ok"
    display: str = ""  # for the screen: a diff, a command, a to-do list
    changed: tuple[str, ...] = ()  # the files that really changed
    images: tuple[Image, ...] = ()  # shown to the model with the text
    empty: bool = False  # a search or query that found nothing
    pending: bool = False  # it reports on work that is still going on, so asking again is no loop
    pinned: bool = False  # instructions, which compaction keeps whole
    diff: bool = False  # `display` is a diff
    pictures: tuple[Image, ...] = ()  # for the screen alone, such as a chart that was saved
    # What `text` was made from, for extensions. It is not redacted, and the codec leaves it out.
    data: Any = field(default=None, kw_only=True, compare=False, repr=False)


Part = Text | Thinking | Image | ToolCall | ToolResult


@dataclass(frozen=True)
class Usage:
    """Tokens, as the server counted them."""

    input: int = 0  # all prompt tokens, cached ones included
    output: int = 0  # reasoning included
    cached: int = 0
    cache_written: int = 0

    def __add__(self, other: "Usage") -> "Usage":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Usage(*(mine + theirs for mine, theirs in pairs))


@dataclass(frozen=True)
class Message:
    """A `tool` message holds one ToolResult; those of one reply follow it in the calls' order."""

    role: Literal["user", "assistant", "tool"]
    parts: tuple[Part, ...]
    author: str = ""  # the model's `provider:name`, or HARNESS
    usage: Usage | None = None
    truncated: bool = False  # the model hit its output limit
    provider_data: ProviderData = None
    cost: float | None = None  # US dollars, if the server said what it billed
    steering: bool = False  # the person sent it in the middle of a turn
    interrupted: bool = False  # the person stopped this reply

    @property
    def text(self) -> str:
        """What the author wrote, without any Context."""
        return "".join(part.text for part in self.parts if type(part) is Text)

    @property
    def words(self) -> str:
        """What the person typed, without anything that is attached."""
        texts = (part for part in self.parts if type(part) is Text)
        return "".join(part.text for part in texts if not attachment(part)).strip("\n")

    @property
    def attachments(self) -> list[tuple[str, str]]:
        """The name and text of each attached file, and of piped input."""
        return [found for part in self.parts if (found := attachment(part))]

    @property
    def content(self) -> str:
        """All the text that a model is sent."""
        return "".join(part.text for part in self.parts if isinstance(part, Text))

    @property
    def opens_turn(self) -> bool:
        """Whether this is a person's prompt, rather than a reply, a nudge or a steering line."""
        return self.role == "user" and self.author != HARNESS and not self.steering

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]

    @property
    def results(self) -> list[ToolResult]:
        return [part for part in self.parts if isinstance(part, ToolResult)]

    @cached_property
    def tokens(self) -> int:
        """An estimate of the room that this takes in a request."""
        return 4 + sum(map(_tokens, self.parts))


def user(text: str, author: str = "") -> Message:
    return Message("user", (Text(text),), author)


def attached(name: str, text: str, opening: str = "", closing: str = "") -> Text:
    """A file's text as a part of a prompt. The model sees it between `opening` and `closing`."""
    mark = {"name": name, "opening": opening, "closing": closing}
    return Text(opening + text + closing, {ATTACHED: mark})


def attachment(part: Part) -> tuple[str, str] | None:
    """The name and text that `attached` made this part of, if it did."""
    if not isinstance(part, Text) or not (mark := (part.provider_data or {}).get(ATTACHED)):
        return None
    text = part.text.lstrip("\n").removeprefix(mark["opening"]).removesuffix(mark["closing"])
    return mark["name"], text


def call_id() -> str:
    """An id for a call that came without one. Mistral takes nine letters and digits only."""
    return "c" + os.urandom(4).hex()


def estimate(text: str) -> int:
    """Tokens, roughly: prose runs at four bytes a token, and code at three."""
    return len(text.encode(errors="replace")) * 2 // 7


def _tokens(part: Part) -> int:
    if isinstance(part, Image):
        return IMAGE_TOKENS
    if isinstance(part, ToolCall):
        return 8 + estimate(str(part.args))
    return estimate(part.text) + IMAGE_TOKENS * len(getattr(part, "images", ()))
