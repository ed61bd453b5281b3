"""Adds the pieces of a streamed reply up to a message."""

import json
from typing import Any

from tyke.core import bounded_json
from tyke.core.events import Emit, TextDelta
from tyke.core.messages import Json, Part, ProviderData, Text, Thinking, ToolCall, Usage, call_id
from tyke.core.model import Request
from tyke.models.providers.events import too_much

MAX_CHARACTERS = 4_000_000  # about a million tokens, of text, reasoning and arguments together
MAX_CALLS = 1_000
WEIGHED_TOKENS = 100
STRICT = json.JSONEncoder(allow_nan=False)


class MessageBuilder:
    """A reply so far. It counts only once its format's end marker has made it `whole`."""

    def __init__(self, emit: Emit, request: Request, sent: bytes) -> None:
        self.emit, self.request, self.sent = emit, request, sent  # `sent` is the request's body
        self.parts: list[Part] = []
        self.usage: Usage | None = None
        self.cost: float | None = None
        self.provider_data: ProviderData = None
        self.truncated = self.whole = False
        self.resume = ""  # set when the server has paused the reply: its token for going on
        self.logprobs: list[tuple[str, list[tuple[str, float]]]] = []
        self._words: tuple[list[str], list[str]] = [], []
        self._ids: set[str] = set()
        self._characters = 0

    def measure(self, text: str) -> None:
        """Count a piece that is kept against the limit."""
        if not isinstance(text, str):
            raise TypeError(f"{type(text).__name__} in place of text")
        self._characters += len(text)
        if self._characters > MAX_CHARACTERS:
            raise too_much(f"{MAX_CHARACTERS:,} characters")

    def show(self, text: str | None, *, thinking: bool = False) -> None:
        if text:
            self.measure(text)
            self.emit(TextDelta(text, thinking))

    def say(self, text: str | None, *, thinking: bool = False) -> None:
        """Show and keep a piece, for formats that have one text and one thought to a reply."""
        self._words[thinking].append(text or "")
        self.show(text, thinking=thinking)

    def weigh(self, tokens: list[Json] | None) -> None:
        """Keep the first tokens with their own and their rivals' log probabilities, if asked to."""
        for each in tokens or ():
            if self.request.top_logprobs and len(self.logprobs) < WEIGHED_TOKENS:
                rivals = each.get("top_logprobs") or []
                if all(rival["token"] != each["token"] for rival in rivals):
                    rivals = [*rivals, each]  # a grammar can force a token that is far down
                # JSON has no minus infinity, so a server may write null.
                known = [r for r in rivals if r["logprob"] is not None]
                pairs = [(str(r["token"]), min(r["logprob"], 0.0)) for r in known]
                self.logprobs.append((str(each["token"]), pairs))

    def count(self, usage: Usage) -> None:
        if not all(type(n) in (int, float) and 0 <= n < 1e12 for n in vars(usage).values()):
            raise TypeError("token counts that are not numbers")
        self.usage = self.usage + usage if self.usage else usage

    def call(
        self, id: str | None, name: str, arguments: Any, provider_data: ProviderData = None
    ) -> ToolCall:
        if len(self._ids) >= MAX_CALLS:
            raise too_much(f"{MAX_CALLS:,} tool calls")
        self.measure(name or "")
        # Some servers give no id, and others the same one at every step.
        if not id or str(id) in self._ids or json.dumps(str(id)).encode() in self.sent:
            id = call_id()
        self._ids.add(str(id))
        call = ToolCall(str(id), name or "unnamed", *_arguments(arguments), provider_data)
        self.parts.append(call)
        return call

    def check(self) -> None:
        """Provider data is logged and sent back unread, so it must be strict JSON."""
        kept = [self.provider_data, *(getattr(part, "provider_data", None) for part in self.parts)]
        try:
            STRICT.encode(kept)
        except ValueError as error:
            raise TypeError(error) from None

    def content(self) -> tuple[Part, ...]:
        text, thought = map("".join, self._words)
        return (*(part for part in (Thinking(thought), Text(text)) if part.text), *self.parts)


def openai_usage(usage: Json, read: str, written: str) -> Usage:
    """Its two APIs differ only in their words for the tokens `read` and `written`."""
    details = usage.get(f"{read}_tokens_details") or {}
    return Usage(
        usage.get(f"{read}_tokens") or 0,
        usage.get(f"{written}_tokens") or 0,
        details.get("cached_tokens") or 0,
        details.get("cache_write_tokens") or 0,
    )


def _arguments(value: Any) -> tuple[Json, str]:
    """The arguments, or why they cannot be read. Repairing cut ones would write half a file."""
    try:
        for _ in range(2):  # some models encode them twice
            if isinstance(value, str):
                value = bounded_json.loads(value.strip() or "{}", strict=False)
        STRICT.encode(value)
    except ValueError as error:
        return {}, f"Not run: the arguments were cut off or are not JSON ({error}). Call again."
    if value is None or isinstance(value, dict):
        return value or {}, ""
    return {}, "Not run: the arguments must be a JSON object. Call again."
