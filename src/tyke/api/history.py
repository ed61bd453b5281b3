"""Reads the messages that a program stored, and refuses what no provider would take."""

from collections.abc import Sequence
from typing import Any

from tyke.core.bounded_json import check_depth
from tyke.core.codec import decode
from tyke.core.errors import UsageError
from tyke.core.messages import Image, Message, Text, Thinking, ToolCall, ToolResult

PARTS = {"user": (Text, Image), "assistant": (Text, Thinking, ToolCall), "tool": (ToolResult,)}
FIELDS: dict[str, type] = {"args": dict} | dict.fromkeys(
    ("text", "id", "call_id", "name", "data", "media_type"), str
)


def read(history: Sequence[Any]) -> list[Message]:
    """Each item is one of `result.messages`, or `{"role": …, "content": "…"}`."""
    if not isinstance(history, list | tuple):
        kind = type(history).__name__
        raise UsageError(f"`history` must be a list such as result.messages, not a {kind}.")
    messages: list[Message] = []
    waiting: list[str] = []  # the calls that have no result yet
    for index, item in enumerate(history):
        try:
            messages.append(message := _message(item))
            if waiting[:1] != [result.call_id for result in message.results]:
                raise ValueError(
                    "each call must be followed by its result, so cut at a user message"
                )
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            why = error if isinstance(error, ValueError) else f"it is not a message ({error!r})"
            raise UsageError(f"history[{index}] cannot be used: {why}.") from None
        waiting = waiting[1:] + [call.id for call in message.calls]
    return messages


def _message(item: Any) -> Message:
    check_depth(item)
    if "type" not in item and isinstance(item.get("content"), str):
        item = {
            "type": "message",
            "role": item["role"],
            "parts": [{"type": "text", "text": item["content"]}],
        }
    message = decode(item)
    if not isinstance(message, Message) or message.role not in PARTS:
        raise ValueError(f"its role must be one of {', '.join(PARTS)}")
    for part in message.parts:
        stored = FIELDS.keys() & part.__match_args__
        typed = all(isinstance(getattr(part, key), FIELDS[key]) for key in stored)
        if not isinstance(part, PARTS[message.role]) or not typed:
            raise ValueError(f"a {message.role} message cannot hold {part!r:.80}")
    return message
