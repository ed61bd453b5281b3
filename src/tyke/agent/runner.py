"""Runs an agent's extensions for the length of one run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from tyke.agent.host import Host
from tyke.agent.tool_context import moved
from tyke.core.errors import UsageError
from tyke.core.events import RunIO
from tyke.core.messages import Context, Message, ToolCall, ToolResult
from tyke.core.model import Request, Send
from tyke.tools.base import Tool, ToolContext
from tyke.tools.catalog import canonical
from tyke.tools.extension import Extension

if TYPE_CHECKING:
    from tyke.safety.undo import UndoStep

T = TypeVar("T")


class ExtensionRunner:
    def __init__(
        self,
        extensions: Sequence[Extension],
        context: ToolContext,
        host: Host,
        step: Callable[[], UndoStep] | None,
    ) -> None:
        """`step` gives the run's undo step, if it has one."""
        self.extensions, self.step, self._host = extensions, step, host
        self.context = replace(context, tools=lambda: self._tools or self._gather(), step=step)
        self._tools: dict[str, Tool] = {}  # as they were offered at the last step

    def with_context(self, message: Message) -> Message:
        """A person's message, with each extension's Context ahead of it."""
        added = []
        for extension in self.extensions:
            found = extension.turn_context(self.context, message) or ()
            for part in [found] if isinstance(found, str) else found:
                part = (
                    Context(part, source=type(extension).__name__)
                    if isinstance(part, str)
                    else part
                )
                if text := part.text.strip():
                    added.append(replace(part, text=f"{text}\n\n"))
        return replace(message, parts=(*added, *message.parts))

    def request(self, request: Request) -> Request:
        request = replace(request, tools=[tool.spec for tool in self._gather().values()])
        for extension in self.extensions:
            request = _checked(extension.before_request(self.context, request), Request, extension)
        return request

    def reply(self, request: Request, send: Send) -> Message:
        """The first extension is the outermost."""
        for extension in reversed(self.extensions):
            if type(extension).reply is not Extension.reply:
                send = partial(self._through, extension, send)
        return send(request, self.context.run)

    def dispatch(self, call: ToolCall, preview: bool) -> ToolResult:
        context, tools = replace(self.context, call_id=call.id), self.context.tools()
        if not tools:
            return ToolResult(
                call.id, call.name, "Error: you have no tools. Answer in words.", "error"
            )
        from tyke.tools import executor

        if self._host.workspace_for:
            context = moved(context, self._host.workspace_for(call))
        # A check on `write_file` must also hold when the model says `Write`.
        known = call if call.name in tools else replace(call, name=canonical(call.name))
        context = replace(context, tool=known.name, agreed=set())
        writes = context.mode != "preview"  # that mode runs less than `plan` does
        if writes and any(extension.read_only(context, known) for extension in self.extensions):
            context = replace(context, mode="plan")
        if refusal := _refusal(self.extensions, context, known):
            result = ToolResult(call.id, call.name, refusal, "denied")
        else:
            result = executor.dispatch(
                call, context, self.step, preview=preview, planned=self._host.planned
            )
        for extension in self.extensions:
            result = _checked(extension.after_call(context, known, result), ToolResult, extension)
        if (result.call_id, result.name) != (call.id, call.name):
            result = replace(result, call_id=call.id, name=call.name)
        return result

    def dry_run_facts(self) -> dict[str, str]:
        facts: dict[str, str] = {}
        for extension in self.extensions:
            facts |= _checked(extension.dry_run_facts(self.context), dict, extension)
        return facts

    def _through(self, extension: Extension, send: Send, request: Request, io: RunIO) -> Message:
        if io is not self.context.run:  # a request on the side, which is no step of the run
            return send(request, io)
        return _checked(extension.reply(self.context, request, send), Message, extension)

    def _gather(self) -> dict[str, Tool]:
        offered = [tool for each in self.extensions for tool in each.tools(self.context) or ()]
        if not offered:  # a text filter loads none of the tools' code
            self._tools = {}
            return {}
        from tyke.tools.functions import function_tool

        tools = (each if isinstance(each, Tool) else function_tool(each) for each in offered)
        self._tools = {tool.spec.name: tool for tool in tools}
        return self._tools


class Inherited(Extension):
    """What binds a sub-agent of all that its parent has."""

    def __init__(self, parent: ExtensionRunner, given: Sequence[Extension]) -> None:
        """The sub-agent has built-in extensions of its own, but not those that were `given`."""
        self._all, self._given = parent.extensions, given

    def read_only(self, context: ToolContext, call: ToolCall) -> bool:
        return any(each.read_only(context, call) for each in self._all)

    def before_call(self, context: ToolContext, call: ToolCall) -> str | None:
        return _refusal(self._given, context, call)

    def after_call(self, context: ToolContext, call: ToolCall, result: ToolResult) -> ToolResult:
        for each in self._given:
            result = _checked(each.after_call(context, call, result), ToolResult, each)
        return result


def _refusal(extensions: Sequence[Extension], context: ToolContext, call: ToolCall) -> str | None:
    for extension in extensions:
        if refusal := extension.before_call(context, call):
            return _checked(refusal, str, extension)
    return None


def _checked(value: T, kind: type[T], extension: Extension) -> T:
    if not isinstance(value, kind):
        name = type(getattr(extension, "wrapped", extension)).__name__  # a plugin is wrapped
        raise UsageError(f"The extension {name} returned {value!r} in place of a {kind.__name__}.")
    return value
