"""Chat Completions, with what llama.cpp's server adds to it."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any, ClassVar

from tyke.core.events import RunIO
from tyke.core.messages import Json
from tyke.core.model import Request
from tyke.models.embedded.progress import ReadingProgress
from tyke.models.embedded.prompt_cache import Prompt
from tyke.models.providers import llama_cpp
from tyke.models.providers.history import function_tools
from tyke.models.providers.openai_chat import OpenAIChat
from tyke.models.providers.stream import MessageBuilder

# From the models' cards, by architecture. Qwen's penalty on tokens already used is left out: it
# falls on the digits of a figure that is being copied.
QWEN = {"temperature": 0.7, "top_p": 0.8, "top_k": 20, "min_p": 0}
SAMPLING: dict[str, Json] = {"qwen35": QWEN, "smollm3": {"temperature": 0.6, "top_p": 0.95}}
SAMPLING_TO_THINK: dict[str, Json] = {"qwen35": QWEN | {"temperature": 0.6, "top_p": 0.95}}
USUAL_SAMPLING = {"temperature": 0.5}
# A small model falls into loops. DRY penalises a run that is repeated within its span. Allowing
# half the span lets any text be copied once, as a filter must, and catches only a loop.
AGAINST_LOOPS = {
    "dry_multiplier": 2.0,
    "dry_penalty_last_n": 128,
    "dry_allowed_length": 64,
    "dry_sequence_breakers": ["\a"],  # it wants one, and by default each newline ends a run
}
READ_BY_TEMPLATE = ("tools", "chat_template_kwargs")


class LlamaChat(OpenAIChat):
    """Made anew for each request."""

    OPTIONAL: ClassVar[Mapping[str, str]] = {}  # it takes every option, so a refusal is an error

    def __init__(self, *args: Any, architecture: str, **options: Any) -> None:
        super().__init__(*args, **options)
        self._architecture = architecture

    def options(self, request: Request) -> Json:
        grammar = request.options.get("grammar")
        sent = replace(
            request,
            tools=[llama_cpp.in_order(tool) for tool in request.tools],
            schema=None if grammar else request.schema,  # the server takes only one of the two
            think=None,
        )
        options = super().options(sent) | self._sampling(request) | self._lengths(request)
        if request.must_answer and request.tools:  # they head the prompt, so they stay in it
            tools = function_tools(replace(sent, must_answer=False))
            options |= {"tools": tools, "tool_choice": "none"}
        return options | {"return_progress": True} | dict(request.options)

    def _sampling(self, request: Request) -> Json:
        sampling = SAMPLING.get(self._architecture, USUAL_SAMPLING)
        if request.think not in (None, "off"):
            sampling = SAMPLING_TO_THINK.get(self._architecture, sampling)
        if request.temperature is not None:
            sampling = sampling | {"temperature": request.temperature}
        # Calls and JSON must copy names and text exactly, which a penalty on repeats would spoil.
        exact = request.tools or request.schema or request.options.get("grammar")
        return sampling if exact or request.temperature == 0 else sampling | AGAINST_LOOPS

    def _lengths(self, request: Request) -> Json:
        """Thinking multiplies the wait, so it is off unless asked for. It has tokens of its own."""
        quarter, level = self.capabilities.window // 4, request.think or "off"
        lengths = llama_cpp.thinking(level) | {"max_tokens": request.max_tokens or quarter}
        if level != "off":
            budget = min(lengths["thinking_budget_tokens"] or quarter, quarter)
            lengths["thinking_budget_tokens"] = budget
            lengths["max_tokens"] += budget
        return lengths

    def prompt(self, request: Request) -> Prompt:
        """The prefix is the system prompt and the messages up to the last one marked as fixed."""
        marked = [
            i for i, m in enumerate(request.messages, 1) if (m.provider_data or {}).get("prefix")
        ]
        fixed = request.messages[: max(marked, default=0)]
        prefix = self.payload(replace(request, messages=fixed))["messages"]
        body = self.payload(request)
        options = {key: body[key] for key in READ_BY_TEMPLATE if key in body}
        return Prompt(options, prefix, body["messages"][len(prefix) :])

    def exchange(self, body: bytes, draft: MessageBuilder, io: RunIO) -> None:
        with closing(ReadingProgress(io.emit)) as self._progress:
            super().exchange(body, draft, io)

    def read(self, stream: Iterator[Json], draft: MessageBuilder) -> None:
        super().read(map(self._watched, stream), draft)

    def _watched(self, event: Json) -> Json:
        if read := event.get("prompt_progress"):
            self._progress.update(read["processed"] - read["cache"], read["total"] - read["cache"])
        else:
            self._progress.close()
        return event
