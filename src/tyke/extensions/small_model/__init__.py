"""The help for small models: guided tool calling, a first look, and checks on what they do.

Any model may turn out to need guided mode, after a refusal of tools or a fallback. So every run
loads this file, and the rest of the folder only when it is used.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from tyke.core.events import RunIO
from tyke.core.messages import Message
from tyke.core.model import Request, Send, ToolSpec
from tyke.tools import catalog
from tyke.tools.base import ToolContext
from tyke.tools.extension import Extension

if TYPE_CHECKING:
    from tyke.extensions.small_model.example import Example
    from tyke.extensions.small_model.first_look import Glimpse


def model_help(small: bool, offline: bool, llama_server: str | None) -> Extension:
    if not small:
        return GuidedMode()
    from tyke.extensions.small_model.checks import SmallModel

    return SmallModel(offline, llama_server)


class GuidedMode(Extension):
    """Offers guided tool calling with each request. The model's tool mode decides on its use."""

    def before_request(self, context: ToolContext, request: Request) -> Request:
        return replace(request, guide=RunGuide(context))


class RunGuide:
    """A request's `Guide`, with what it knows of the run: the workspace and the first look."""

    def __init__(self, context: ToolContext, look: Sequence[Glimpse] = ()) -> None:
        self.context, self.look = context, look

    def examples(self, tool: ToolSpec) -> Sequence[Example]:
        """Only built-in tools have any, and not a user's function under the name of one."""
        from tyke.extensions.small_model.examples import EXAMPLES

        offered = self.context.tools().get(tool.name)
        if tool.name in EXAMPLES and catalog.is_built_in(offered):
            return EXAMPLES[tool.name]
        return ()

    def knows(self, tools: Sequence[ToolSpec]) -> bool:
        return any(map(self.examples, tools))

    def prepare(self, request: Request) -> Request:
        from tyke.extensions.small_model import guided

        return guided.prepare(request, self)

    def reply(self, send: Send, request: Request, io: RunIO) -> Message:
        from tyke.extensions.small_model import guided

        return guided.reply(send, request, self, io)
