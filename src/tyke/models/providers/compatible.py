"""The servers that speak Chat Completions and offer more: OpenRouter, llama.cpp and vLLM."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import Any

from tyke.core.errors import ModelError
from tyke.core.events import RunIO
from tyke.core.messages import Json
from tyke.core.model import Capabilities, Request
from tyke.models.catalog import SMALL_PARAMETERS
from tyke.models.providers import llama_cpp
from tyke.models.providers.events import events
from tyke.models.providers.openai_chat import OpenAIChat
from tyke.models.providers.stream import MessageBuilder

PROBE_SECONDS = 3


class OpenRouter(OpenAIChat):
    def options(self, request: Request) -> Json:
        options = super().options(request)
        effort = options.pop("reasoning_effort")
        return options | {
            "reasoning": effort and {"effort": effort},
            # Claude caches nothing unless it is asked to.
            "cache_control": {"type": "ephemeral"} if "anthropic/" in self.model else None,
        }

    def count(self, usage: Json, draft: MessageBuilder) -> None:
        super().count(usage, draft)
        if usage.get("cost") is not None:
            # With the user's own key for the vendor, `cost` is only OpenRouter's fee.
            details = usage.get("is_byok") and usage.get("cost_details")
            cost = usage["cost"] + ((details or {}).get("upstream_inference_cost") or 0)
            draft.cost = cost if 0 <= cost < 1e6 else None


class _Loading(Exception):
    """llama.cpp answers 503 until it has loaded its model."""


class SelfHosted(OpenAIChat):
    """Asks the server once what it runs. One that does not say is treated as any other."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._asked = self._llama = False

    def connect(self, io: RunIO) -> Capabilities:
        super().connect(io)
        if not self._asked:
            try:
                with suppress(AttributeError, LookupError, TypeError):
                    self._learn(io)
            except ModelError as error:
                if isinstance(error.__cause__, ConnectionRefusedError):  # it may yet be started
                    return self.capabilities
            except _Loading:
                return self.capabilities
            self._asked = True
        return self.capabilities

    def options(self, request: Request) -> Json:
        if self._llama:
            request = replace(request, tools=[llama_cpp.in_order(tool) for tool in request.tools])
        options = super().options(request)
        if self._llama and (level := self.effort(request)):
            options |= llama_cpp.thinking(level)
        elif self._llama and self.capabilities.small:
            options |= llama_cpp.thinking("off")
        if "grammar" in request.options:
            options["response_format"] = None  # llama.cpp takes only one of the two
        return options

    def _learn(self, io: RunIO) -> None:
        url = self.url.replace("/chat/completions", "/models")
        listed = self._get(url, io)["data"]
        # llama.cpp with one model answers to any name.
        entry: Json = next((m for m in listed if m["id"] == self.model or len(listed) == 1), {})
        self._take_window(entry.get("max_model_len"))  # vLLM
        if entry.get("owned_by") != "llamacpp":
            return
        self._llama = True
        size = (entry.get("meta") or {}).get("n_params") or math.inf
        small = size < SMALL_PARAMETERS
        self.capabilities = self.capabilities._replace(schemas=True, grammars=True, small=small)
        props = self._get(url.replace("/v1/models", "/props"), io)
        self._take_window(props["default_generation_settings"]["n_ctx"])
        self.capabilities = self.capabilities._replace(vision=bool(props["modalities"]["vision"]))

    def _take_window(self, tokens: object) -> None:
        if isinstance(tokens, int) and tokens > 0:
            self.capabilities = self.capabilities._replace(window=tokens)

    def _get(self, url: str, io: RunIO) -> Json:
        headers = {"User-Agent": "tyke"} | self.headers()
        with self.transport.open(url, None, headers, cancel=io.cancel, stall=PROBE_SECONDS) as got:
            if got.status == 503:
                raise _Loading
            return next(events(got.chunks), {}) if got.status == 200 else {}
