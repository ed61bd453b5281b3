"""The one way to add to an agent: tools, prompt text, and checks around each call."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from tyke.core.messages import Context, Message, ToolCall, ToolResult
from tyke.core.model import Request, Send
from tyke.tools.base import Tool, ToolContext

Offered = Tool | Callable[..., Any]


class Extension:
    """Override any of these. Extensions are called in the order in which they were listed.

    Each method gets the run's `context`: its workspace, its conversation, and `run.emit`.
    A sub-agent's calls pass through its parent's `read_only`, `before_call` and `after_call` too.
    """

    def open(self, context: ToolContext) -> AbstractContextManager[object]:
        """Entered before a run's first request, and left when the run ends, however it ends."""
        return nullcontext()

    def tools(self, context: ToolContext) -> Iterable[Offered]:
        """Functions to offer as tools. Called before each request, so the list may change."""
        return ()

    def turn_context(self, context: ToolContext, message: Message) -> Iterable[Context | str]:
        """Text to send ahead of the person's `message`. Called once for each turn.

        It is logged with the message. What changes between turns belongs here, since a change
        to the system prompt costs the provider's cache.
        """
        return ()

    def before_request(self, context: ToolContext, request: Request) -> Request:
        """The request to send in place of this one. Called at each step, and never logged."""
        return request

    def reply(self, context: ToolContext, request: Request, send: Send) -> Message:
        """The model's reply at this step. `send` may be called again, with other requests too.

        Each request that is sent counts towards the run's tokens and cost.
        """
        return send(request, context.run)

    def read_only(self, context: ToolContext, call: ToolCall) -> bool:
        """True runs this one call as `--mode plan` would, so that it can change no file."""
        return False

    def before_call(self, context: ToolContext, call: ToolCall) -> str | None:
        """Return text to refuse the call: the model gets it as the result.

        None passes the call on to the policy, which may still refuse it.
        """
        return None

    def after_call(self, context: ToolContext, call: ToolCall, result: ToolResult) -> ToolResult:
        """The result to log and send in place of this one. Called for refused calls too."""
        return result

    def dry_run_facts(self, context: ToolContext) -> dict[str, str]:
        """Lines for the head of `--dry-run`, by label: what the request cannot show."""
        return {}
