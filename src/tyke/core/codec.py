"""The one JSON form of messages and events, shared by the log, `--json` and the lab."""

import json
from collections.abc import Callable
from dataclasses import replace
from operator import is_not
from typing import Any, TypeVar, get_args

from tyke.core import events, messages
from tyke.core.messages import Image, Json, Usage

COMPACT = json.JSONEncoder(separators=(",", ":"))  # `dumps` would make one at each call

T = TypeVar("T")
Redact = Callable[[str], str]

# These are stored in logs and read by other programs, so they never follow a rename in the code.
TAGS: dict[Any, str] = {
    messages.Text: "text",
    messages.Context: "context",
    messages.Thinking: "thinking",
    messages.Image: "image",
    messages.ToolCall: "call",
    messages.ToolResult: "result",
    messages.Message: "message",
    events.TextDelta: "delta",
    events.StreamReset: "reset",
    events.Notice: "notice",
    events.Progress: "progress",
    events.ToolProgress: "tool_progress",
    events.RunEnd: "outcome",
    events.Question: "question",
}
TYPES = {tag: kind for kind, tag in TAGS.items()} | {"summary": messages.Message}
KEYS = {"provider_data": "opaque", "truncated": "cut_off", "error_kind": "fault"}
SPARSE = set(  # keys that are written only when they are set
    "images pictures empty pending pinned diff steering interrupted "
    "ignored irreversible renamed call_id rules choices preview".split()
)
ERROR_KINDS = {"bad_output": "slip"}
OWN_WORDS = {*TYPES, *get_args(messages.Status), *events.ENDINGS.values()}
OWN_WORDS |= {"user", "assistant", "tool", "conversation", "state", "rewind"}


def encode(item: Any) -> Json:
    """A message, part, event or question as an object with a `type`."""
    data: Json = {"type": TAGS[type(item)]}
    for name in item.__match_args__:  # a dataclass's fields
        key, value = KEYS.get(name, name), getattr(item, name)
        if key in SPARSE and value == getattr(type(item), name, ...):  # its default
            continue
        if isinstance(value, Usage):
            data[key] = dict(vars(value))
        elif isinstance(value, tuple):
            data[key] = [encode(each) if type(each) in TAGS else each for each in value]
        elif value is not None:
            data[key] = ERROR_KINDS.get(value, value) if key == "fault" else value
    return data


def decode(data: Json) -> Any:
    """The message or part that `encode` gave this form. Unknown keys are passed over."""
    kind, values = TYPES[data["type"]], {}
    for name in kind.__match_args__:
        if (key := KEYS.get(name, name)) in data:
            value = data[key]
            if isinstance(value, list):
                value = tuple(decode(each) if isinstance(each, dict) else each for each in value)
            if key == "usage":
                value = Usage(**{k: v for k, v in value.items() if k in Usage.__annotations__})
            values[name] = value
    return kind(**values)


def redacted(item: T, redact: Redact) -> T:
    """`item` with `redact` applied to each string in it, however deep."""
    value: Any = item
    if isinstance(value, str):
        value = redact(value)
    elif value is None or isinstance(value, (int, Image, Usage, type)):
        pass
    elif isinstance(value, (list, tuple)):
        cleaned = [redacted(each, redact) for each in value]
        if isinstance(value, list) or any(map(is_not, cleaned, value)):
            value = type(value)(cleaned)
    elif isinstance(value, dict):
        value = {
            key: each if _is_structure(key, each) else redacted(each, redact)
            for key, each in value.items()
        }
    elif names := getattr(value, "__match_args__", None):
        changes = {
            name: clean
            for name in names
            if (old := getattr(value, name))
            and (clean := redacted(old, redact)) is not old
            and not _is_structure(name, old)
        }
        value = replace(value, **changes) if changes else value
    return value  # type: ignore[no-any-return]


def _is_structure(key: object, value: object) -> bool:
    """Whether it is one of tyke's own words. A secret may be an ordinary word, such as "user"."""
    return key in ("type", "role", "status") and isinstance(value, str) and value in OWN_WORDS
