"""What a job is given, and how it makes calls and ends."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from tyke.core.messages import HARNESS, Json, Message, ToolCall, ToolResult, call_id
from tyke.core.model import Request
from tyke.extensions.small_model.asking import Asker
from tyke.extensions.small_model.focus import Focus
from tyke.tools import catalog
from tyke.tools.base import ToolContext

T = TypeVar("T")
# A job yields calls, which the loop runs like any others, and is sent their results.
Job = Generator[list[ToolCall], list[ToolResult], T]


@dataclass(frozen=True)
class Conclusion:
    """An answer that tyke puts together."""

    text: str
    source: str = ""  # the place and the quote, the formula or the query
    places: Sequence[Json] = ()  # for a front end that can open them
    found: bool = True

    def __str__(self) -> str:
        return f"{self.text}\n\nSource: {self.source}" if self.source else self.text


@dataclass
class GuidedTurn:
    context: ToolContext
    asker: Asker  # replaced at each step of the loop
    message: Message  # the person's
    focus: Focus
    offline: bool
    llama_server: str | None
    is_order: bool | None = False  # None for a tool's own kind, which may or may not be one
    results: list[ToolResult] = field(default_factory=list)

    def has(self, tool: str) -> bool:
        return has_built_in(self.context, self.asker.request, tool)


def has_built_in(context: ToolContext, request: Request, tool: str) -> bool:
    """False for a user's function under the name of a built-in tool."""
    offered = any(spec.name == tool for spec in request.tools)
    return offered and catalog.is_built_in(context.tools().get(tool))


def task_index(messages: Sequence[Message]) -> int:
    """Of the person's latest message. A line typed in mid-turn counts, as it may change the job."""
    tasks = (i for i, each in enumerate(messages) if each.role == "user" and each.author != HARNESS)
    return max(tasks, default=0)


def call(tool: str, **args: object) -> Job[ToolResult]:
    [result] = yield [ToolCall(call_id(), tool, args)]
    return result
