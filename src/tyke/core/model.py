"""What the loop needs of a model, whatever its provider and its way of calling tools."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from tyke.core.events import RunIO
from tyke.core.messages import Json, Message

Think = Literal["off", "low", "medium", "high"]
THINK: tuple[Think, ...] = ("off", "low", "medium", "high")


@dataclass(frozen=True)
class ToolSpec:
    """A tool as a model sees it."""

    name: str
    description: str
    schema: Json
    parallel: bool = False  # its calls in one reply may run side by side
    ordered: bool = False  # its parameters stand in the order in which they are best written


class Strategy(Protocol):
    """A way of having a model call tools."""

    def prepare(self, request: "Request") -> "Request":
        """The first request that `reply` would send."""

    def reply(self, send: "Send", request: "Request", io: RunIO) -> Message:
        """The model's next message, with its calls."""


class Guide(Strategy, Protocol):
    def knows(self, tools: Sequence[ToolSpec]) -> bool:
        """Whether it has more to teach about these tools than their descriptions say."""


@dataclass(frozen=True, eq=False)
class Request:
    """What the model gets at one step."""

    sections: Sequence[tuple[str, str]]  # the system prompt, as (where from, text)
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    schema: Json | None = None  # of the final answer
    fits: Callable[[Any], object] | None = None  # a further check of it, which raises ValueError
    temperature: float | None = None
    max_tokens: int | None = None
    guide: Guide | None = None  # an extension's strategy, for the tool mode "guided"
    must_call: bool = False  # this step should be a call
    must_answer: bool = False  # it repairs an answer, so `schema` matters more than `tools`
    think: Think | None = None  # how much to reason; None leaves it to the provider
    options: Mapping[str, Any] = field(default_factory=dict)  # go into the body as they are
    top_logprobs: int = 0  # Ollama and llama.cpp then give so many rivals of each token

    @property
    def system(self) -> str:
        return "\n\n".join(text for _, text in self.sections)


class Capabilities(NamedTuple):
    """What a model can do. The defaults are for one of which nothing is known."""

    window: int = 128_000
    tools: bool = True  # native tool calls
    schemas: bool = False  # the server is known to enforce any JSON Schema while decoding
    grammars: bool = False  # the server takes a GBNF grammar in `Request.options["grammar"]`
    vision: bool = True
    small: bool = False  # a few billion parameters at most, so it needs short prompts and help
    dearer_above: int | None = None  # input tokens past which every token costs more


Send = Callable[[Request, RunIO], Message]  # sends one request to the model


class Model(Protocol):
    @property
    def name(self) -> str:
        """`provider:model`."""

    def connect(self, io: RunIO) -> Capabilities:
        """Get ready (start the engine, offer a download). Cheap after the first call."""

    def payload(self, request: Request) -> Json:
        """The body that `reply` would send. Contacts nothing."""

    def reply(self, request: Request, io: RunIO) -> Message:
        """One whole assistant message, streamed as TextDeltas on the way; else a ModelError."""
