"""OpenAI's Chat Completions, as the many compatible servers speak it."""

import json
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from tyke.core import bounded_json
from tyke.core.errors import ModelError
from tyke.core.messages import Json, Message, Thinking, ToolCall
from tyke.core.model import Request
from tyke.models.address import route
from tyke.models.providers.base import THINK, THINK_OFF, HttpModel
from tyke.models.providers.events import DONE, too_much
from tyke.models.providers.history import data_url, function_tools, images, present, system_item
from tyke.models.providers.stream import MAX_CALLS, MessageBuilder, openai_usage

STREAMED = ("text", "summary")  # the keys of a reasoning detail that come in pieces
EFFORT = r"(?i)reasoning(?!_content|_details)|think value|support thinking"


class OpenAIChat(HttpModel):
    IMAGES_APART: ClassVar[bool] = True
    OPTIONAL: ClassVar[Mapping[str, str]] = {
        "stream_options": "stream_options",
        "temperature": "temperature",
        "max_tokens": "max_completion_tokens",
        "response_format": "response_format|json_schema",
        "cache_control": "cache_control",
        "tool_choice": "tool.choice",
        THINK_OFF: EFFORT,
        THINK: EFFORT,
    }

    @property
    def url(self) -> str:
        return route(self.base_url, "v1", "/chat/completions")

    def options(self, request: Request) -> Json:
        tools = function_tools(request)
        form = {"type": "json_schema", "json_schema": {"name": "answer", "schema": request.schema}}
        effort = self.effort(request)
        limit = "max_tokens" if self.takes("max_tokens") else "max_completion_tokens"
        return {
            "model": self.model,
            "stream": True,
            "stream_options": {"include_usage": True},
            "temperature": self.temperature(request),
            "reasoning_effort": "none" if effort == "off" else effort,
            limit: request.max_tokens,
            "response_format": form if request.schema is not None and not tools else None,
            "tools": tools or None,
            "tool_choice": "required" if tools and request.must_call else None,
            # llama.cpp's own name. It refuses `logprobs` in a stream with tools.
            "n_probs": (self.capabilities.grammars and request.top_logprobs) or None,
        }

    def history(self, request: Request) -> list[bytes]:
        return system_item(request) + super().history(request)

    def encode(self, message: Message) -> list[Json]:
        if message.role == "tool":
            return [
                {"role": "tool", "tool_call_id": result.call_id, "content": result.text}
                for result in message.results
            ]
        item: Json = {"role": message.role, "content": (text := message.content)}
        if pictures := images(message):
            shown = [{"type": "image_url", "image_url": {"url": data_url(p)}} for p in pictures]
            item["content"] = shown + [{"type": "text", "text": text}] * bool(text)
        if message.calls:
            own = message.author == self.name
            item["tool_calls"] = [_call(call, own) for call in message.calls]
            state = (message.provider_data or {}).get("chat", {}) if own else {}
            # DeepSeek, Kimi and OpenRouter refuse a call that comes back without its reasoning.
            if state.get("reasoning_content"):
                thoughts = (part.text for part in message.parts if isinstance(part, Thinking))
                item["reasoning_content"] = "".join(thoughts)
            if details := state.get("reasoning_details"):
                item["reasoning_details"] = details
        return [item] if item["content"] or message.calls else []

    def read(self, stream: Iterator[Json], draft: MessageBuilder) -> None:
        calls: list[_Fragments] = []
        state: Json = {}
        usage: Json = {}
        for event in stream:
            if event is DONE:
                draft.whole = True
                break
            usage = event.get("usage") or usage
            for choice in (event.get("choices") or ())[:1]:
                delta = choice.get("delta") or choice.get("message") or {}
                draft.say(delta.get("reasoning_content") or delta.get("reasoning"), thinking=True)
                _content(delta.get("content") or delta.get("refusal"), draft)
                _reasoning(delta, state)
                draft.weigh((choice.get("logprobs") or {}).get("content"))
                for fragment in delta.get("tool_calls") or ():
                    _join(calls, fragment, draft)
                if finish := choice.get("finish_reason"):
                    self._finish(finish, draft)
        for call in calls:
            provider_data = {"chat": {"extra_content": call.extra}} if call.extra else None
            draft.call(call.id, call.name, "".join(call.arguments), provider_data)
        for detail in state.get("reasoning_details", ()):
            detail |= {key: "".join(detail[key]) for key in detail.keys() & STREAMED}
        draft.provider_data = {"chat": state} if state and calls else None
        if usage:
            self.count(usage, draft)

    def count(self, usage: Json, draft: MessageBuilder) -> None:
        draft.count(openai_usage(usage, "prompt", "completion"))

    def _finish(self, reason: str, draft: MessageBuilder) -> None:
        if reason == "content_filter":
            raise self.withheld(reason)
        if reason in ("error", "abort", "insufficient_system_resource"):
            raise ModelError(f"{self.name} failed in mid-reply ({reason}).", "outage")
        draft.whole = True  # some servers send no [DONE]
        draft.truncated = draft.truncated or reason in ("length", "model_length")


class _Fragments:
    def __init__(self, id: str | None, index: int | None) -> None:
        self.id, self.index, self.name = id, index, ""
        self.arguments: list[str] = []
        self.extra: Any = None  # where Gemini's compatible endpoint puts its signature


def _join(calls: list[_Fragments], fragment: Json, draft: MessageBuilder) -> None:
    """Servers leave out the index or the id, or give every call the same one."""
    id, index = fragment.get("id"), fragment.get("index")
    function = fragment.get("function") or {}
    name, arguments = function.get("name"), function.get("arguments")
    fitting = (c for c in reversed(calls) if index in (None, c.index) and (not id or id == c.id))
    call = next(fitting, None)
    if call is None or (name and call.name and arguments and _is_whole(call.arguments)):
        if len(calls) >= MAX_CALLS:
            raise too_much(f"{MAX_CALLS:,} tool calls")
        calls.append(call := _Fragments(id, index))
    call.name = call.name or name or ""
    call.extra = fragment.get("extra_content") or call.extra
    if arguments not in (None, ""):
        call.arguments.append(arguments if isinstance(arguments, str) else json.dumps(arguments))
        draft.measure(call.arguments[-1])


def _is_whole(arguments: list[str]) -> bool:
    if not arguments or not arguments[-1].rstrip().endswith("}"):
        return False
    try:
        return isinstance(bounded_json.loads("".join(arguments)), dict)
    except ValueError:
        return False


def _content(content: Any, draft: MessageBuilder, thinking: bool = False) -> None:
    if not isinstance(content, list):
        draft.say(content, thinking=thinking)
        return
    for part in content:  # Mistral's reasoning models send typed parts
        _content(part.get("text"), draft, thinking)
        _content(part.get("thinking"), draft, True)


def _reasoning(delta: Json, state: Json) -> None:
    if delta.get("reasoning_content"):
        state["reasoning_content"] = True
    for piece in delta.get("reasoning_details") or ():
        details = state.setdefault("reasoning_details", [])
        last = details[-1] if details else {}
        same = all(last.get(key) == piece.get(key) for key in ("type", "index"))
        if "data" in piece or not (details and same):
            details.append(last := {})
        last |= {key: value for key, value in present(piece).items() if key not in STREAMED}
        for key in piece.keys() & STREAMED:
            last.setdefault(key, []).append(piece[key] or "")


def _call(call: ToolCall, own: bool) -> Json:
    function = {"name": call.name, "arguments": json.dumps(call.args, ensure_ascii=False)}
    state: Json = (call.provider_data or {}).get("chat", {}) if own else {}
    return {"id": call.id, "type": "function", "function": function} | state
