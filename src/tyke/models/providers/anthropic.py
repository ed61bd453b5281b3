"""Anthropic's Messages API."""

import re
import sys
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar

from tyke.core.errors import ModelError
from tyke.core.messages import (
    Image,
    Json,
    Message,
    Part,
    Text,
    Thinking,
    ToolCall,
    ToolResult,
    Usage,
)
from tyke.core.model import Request
from tyke.models.address import route
from tyke.models.catalog import ADAPTIVE_THINKING, CLOUDS, THINKS_BETWEEN_TOOLS
from tyke.models.providers import history
from tyke.models.providers.base import THINK, THINK_OFF, Amended, HttpModel
from tyke.models.providers.history import dump, legal
from tyke.models.providers.schemas import closed
from tyke.models.providers.stream import MessageBuilder

VERSION = "2023-06-01"  # the one that every gateway knows
FIRST_WITHOUT_SAMPLING = "2026-10-21"
MAX_TOKENS = 32_000  # it must be given, and thinking counts against it
BUDGETS = {"low": 2_048, "medium": 8_192, "high": 24_000}  # for models that take no effort
EFFORT = r"thinking\.\w|\beffort\b|support thinking|thinking: "
THINKING = b'thinking","'  # how the type of either kind of thinking block ends, once encoded
STORED_CHECKSUM = "seal"  # its key in logs
STALE_THINKING = r"bound to a different conversation|Invalid `?(signature|data)`? in"


class Anthropic(HttpModel):
    OPTIONAL: ClassVar[Mapping[str, str]] = {
        "temperature": "temperature",
        "cache_control": "cache_control",
        THINK_OFF: EFFORT,
        THINK: EFFORT,
        "output_config.format": "output_config|output.format|[Ss]chema is too",
    }

    def __init__(
        self, *args: Any, version: str | None = None, token: bool = False, **options: Any
    ) -> None:
        """With `token`, the key is a bearer token rather than an API key."""
        super().__init__(*args, **options)
        self._version, self._token = version or VERSION, token
        self._salt = 0  # changing it makes all earlier thinking invalid

    @property
    def url(self) -> str:
        return route(self.base_url, "v1", "/messages")

    def headers(self) -> dict[str, str]:
        headers = {"anthropic-version": self._version}
        if not self._token:
            headers["x-api-key"] = self._key or ""
        if sys.platform == "emscripten":
            headers["anthropic-dangerous-direct-browser-access"] = "true"
        # A gateway may know only one of the two ways to give a key.
        own = self.base_url.startswith(CLOUDS["anthropic"].url)
        return headers if own and not self._token else headers | super().headers()

    def options(self, request: Request) -> Json:
        tools = [
            {"name": t.name, "description": t.description, "input_schema": _object(t.schema)}
            for t in request.tools
        ]
        schema = request.schema and self.takes("output_config.format") and closed(request.schema)
        thinking = self._thinking(request) or {}
        output = {
            "effort": self.effort(request) if thinking.get("type") == "adaptive" else None,
            "format": {"type": "json_schema", "schema": schema} if schema else None,
        }
        budget = thinking.get("budget_tokens", 0)
        return {
            "model": self.model,
            "stream": True,
            "max_tokens": request.max_tokens + budget if request.max_tokens else MAX_TOKENS,
            "temperature": self.temperature(request),
            "thinking": thinking or None,
            "cache_control": {"type": "ephemeral"},
            "output_config": history.present(output) or None,
            "tools": tools or None,
            "system": request.system if request.system.strip() else None,
        }

    def temperature(self, request: Request) -> float | None:
        fixed = self._version >= FIRST_WITHOUT_SAMPLING or self.effort(request) in BUDGETS
        return None if fixed else super().temperature(request)

    def history(self, request: Request) -> list[bytes]:
        return history.turns(self._with_valid_thinking(request)[0], "assistant", "content")

    def encode(self, message: Message) -> list[Json]:
        blocks = list(filter(None, map(_block, message.parts)))
        return blocks if any("thinking" not in block["type"] for block in blocks) else []

    def finish(self, request: Request, draft: MessageBuilder) -> Message:
        message = super().finish(request, draft)
        if not any(isinstance(part, Thinking) for part in message.parts):
            return message
        checksum = zlib.crc32(
            dump(self.encode(message))[1:-1], self._with_valid_thinking(request)[1]
        )
        return replace(message, provider_data={"anthropic": {STORED_CHECKSUM: checksum}})

    def continued(self, request: Request, draft: MessageBuilder) -> bytes:
        so_far = self.finish(request, draft)
        return self.body(replace(request, messages=[*request.messages, so_far]))

    def read(self, stream: Iterator[Json], draft: MessageBuilder) -> None:
        blocks: dict[int, Json] = {}
        pieces: dict[tuple[int, str], list[str]] = {}
        counts: Json = {}
        for event in stream:
            kind, delta = event.get("type"), event.get("delta") or {}
            if kind == "content_block_start":
                delta = blocks[event["index"]] = event["content_block"]
            if kind in ("content_block_start", "content_block_delta"):
                draft.show(delta.get("thinking"), thinking=True)
                draft.show(delta.get("text"))
                draft.measure(delta.get("partial_json") or "")
                for key in delta.keys() & {"text", "thinking", "signature", "partial_json"}:
                    pieces.setdefault((event["index"], key), []).append(delta[key] or "")
            elif kind in ("message_start", "message_delta"):
                counts |= history.present(event.get("message", event).get("usage") or {})
                self._stop(delta.get("stop_reason"), draft)
            elif kind == "message_stop":
                draft.whole = True
                break
        for (index, key), texts in pieces.items():
            blocks[index][key] = "".join(texts)
        for block in blocks.values():
            _take(block, draft)
        read, written = (counts.get(f"cache_{k}_input_tokens", 0) for k in ("read", "creation"))
        fresh = counts.get("input_tokens", 0)
        draft.count(Usage(fresh + read + written, counts.get("output_tokens", 0), read, written))

    def refusal(
        self, status: int, headers: Mapping[str, str], said: str, draft: MessageBuilder
    ) -> Exception:
        if re.search(STALE_THINKING, said) and THINKING in draft.sent:
            self._salt += 1
            return Amended(f"{self.name} refused its earlier reasoning. Going on without.")
        return super().refusal(status, headers, said, draft)

    def _thinking(self, request: Request) -> Json | None:
        if (effort := self.effort(request)) is None:
            return None
        if effort == "off":
            least = "between_tools" if self.model.startswith(THINKS_BETWEEN_TOOLS) else "disabled"
            return {"type": least}
        if re.match(ADAPTIVE_THINKING, self.model):
            return {"type": "adaptive", "display": "summarized"}
        return {"type": "enabled", "budget_tokens": BUDGETS[effort]}

    def _stop(self, reason: str | None, draft: MessageBuilder) -> None:
        if reason == "refusal":
            raise self.withheld(reason)
        if reason == "schema_enforcement_failed":
            raise ModelError(f"{self.name} wrote a reply that broke its schema.", "bad_output")
        draft.truncated |= reason in ("max_tokens", "model_context_window_exceeded")
        if reason == "pause_turn":
            draft.resume = reason

    def _with_valid_thinking(self, request: Request) -> tuple[list[tuple[Message, bytes]], int]:
        """The history with only the thinking that is still valid, and its checksum.

        A thinking block is bound to the prompt, tools and messages before it. Each reply is
        stored with a checksum of those and of itself, so an edit to any of them shows.
        """
        tools = [(tool.name, tool.description, tool.schema) for tool in request.tools]
        checksum = zlib.crc32(dump([self._salt, self.name, request.system, tools]))
        kept = []
        for message, data in self.encoded(request.messages):
            after = zlib.crc32(data, checksum)
            stored = (message.provider_data or {}).get("anthropic")
            if THINKING in data and stored != {STORED_CHECKSUM: after}:
                data = history.cached(message, self._without_thinking, f"no thinking {self.name}")
                after = zlib.crc32(data, checksum)
            kept.append((message, data))
            checksum = after
        return kept, checksum

    def _without_thinking(self, message: Message) -> list[Json]:
        return [block for block in self.encode(message) if "thinking" not in block["type"]]


def _block(part: Part) -> Json | None:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text} if part.text.strip() else None
    if isinstance(part, Image):
        source = {"type": "base64", "media_type": part.media_type, "data": part.data}
        return {"type": "image", "source": source}
    if isinstance(part, ToolCall):
        return {
            "type": "tool_use",
            "id": legal(part.id),
            "name": legal(part.name),
            "input": part.args,
        }
    if isinstance(part, ToolResult):
        shown: list[Part] = [Text(part.text), *part.images]
        content = list(filter(None, map(_block, shown))) if part.images else part.text
        block = {"type": "tool_result", "tool_use_id": legal(part.call_id), "content": content}
        return block if part.status == "ok" else block | {"is_error": True}
    state = (part.provider_data or {}).get("anthropic") or {}
    if "data" in state:
        return {"type": "redacted_thinking"} | state
    return {"type": "thinking", "thinking": part.text} | state if state else None


def _take(block: Json, draft: MessageBuilder) -> None:
    if block["type"] == "text":
        draft.parts.append(Text(block.get("text", "")))
    elif block["type"] == "tool_use":
        draft.call(block.get("id"), block["name"], block.get("partial_json") or block.get("input"))
    elif block["type"] in ("thinking", "redacted_thinking"):
        state = {key: block[key] for key in ("signature", "data") if block.get(key)}
        draft.parts.append(Thinking(block.get("thinking", ""), {"anthropic": state}))


def _object(schema: Json) -> Json:
    """Anthropic takes only an object at the top of a tool's schema, with no alternatives."""
    rest = {key: value for key, value in schema.items() if key not in ("anyOf", "oneOf", "allOf")}
    return rest | {"type": "object"}
