"""The help for small models: guided mode, and a guard that lets no question change a file.

Any model may turn out to need guided mode, after a refusal of tools or a fallback. So every run
loads this file, and the rest of the folder only when it is used.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from tyke.core.events import RunIO
from tyke.core.messages import Message, ToolCall, ToolResult
from tyke.core.model import Request, Send, ToolSpec
from tyke.tools import catalog
from tyke.tools.base import ToolContext
from tyke.tools.extension import Extension

if TYPE_CHECKING:
    from tyke.extensions.small_model.guide import JobRunner


def model_help(small: bool, offline: bool, llama_server: str | None) -> Extension:
    if not small:
        return GuidedMode(offline, llama_server)
    from tyke.extensions.small_model.guard import QuestionGuard

    return QuestionGuard(offline, llama_server)


class GuidedMode(Extension):
    """Offers guided mode with each request. The model's tool mode decides on its use."""

    def __init__(self, offline: bool, llama_server: str | None) -> None:
        self.offline, self.llama_server = offline, llama_server
        self.runner: JobRunner | None = None  # once a reply has been made in guided mode

    def before_request(self, context: ToolContext, request: Request) -> Request:
        return replace(request, guide=RunGuide(self, context))

    def after_call(self, context: ToolContext, call: ToolCall, result: ToolResult) -> ToolResult:
        if self.runner:
            self.runner.results[call.id] = result
        return result


class RunGuide:
    """A request's `Guide`."""

    def __init__(self, mode: GuidedMode, context: ToolContext) -> None:
        self._mode, self._context = mode, context

    def knows(self, tools: Sequence[ToolSpec]) -> bool:
        offered = self._context.tools()
        return any(catalog.is_built_in(offered.get(tool.name)) for tool in tools)

    def prepare(self, request: Request) -> Request:
        from tyke.extensions.small_model.guide import first_request

        return first_request(self._context, request)

    def reply(self, send: Send, request: Request, io: RunIO) -> Message:
        from tyke.extensions.small_model.guide import JobRunner

        mode = self._mode
        mode.runner = mode.runner or JobRunner(self._context, mode.offline, mode.llama_server)
        return mode.runner.reply(send, request, io)
