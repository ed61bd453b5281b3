"""Puts one short question to the model, with worked examples, and decodes the reply by a schema."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from tyke.core import bounded_json
from tyke.core.events import Event, Notice, RunIO, StreamReset, TextDelta
from tyke.core.messages import HARNESS, Json, Message, Text, Usage, user
from tyke.core.model import Request, Send
from tyke.models.toolcalling.grammar import compact

TEXT: Json = {"type": "string"}
RIVALS = 5  # tokens whose probabilities a server reports at each place


class FewShot(NamedTuple):
    """What opens each request of one stage. The embedded engine reads it once, and keeps that."""

    instruction: str
    examples: Sequence[tuple[str, Any]] = ()  # what is asked, and the right value


class StageReply(NamedTuple):
    value: Any  # None if the reply was cut off, or the server ignored the schema
    tokens: Sequence[tuple[str, Sequence[tuple[str, float]]]] = ()  # each with its rivals

    @property
    def fields(self) -> Json:
        return self.value if isinstance(self.value, dict) else {}

    def chance_of(self, word: str) -> float:
        """That the value, which is a choice among words, opens with `word`."""
        for token, rivals in self.tokens:
            if _letters(token):
                starts = {word[:end] for end in range(2, len(word) + 1)}
                return sum(math.exp(log) for rival, log in rivals if _letters(rival) in starts)
        return float(str(self.value).lower().startswith(word))


class Asker:
    """Makes the requests that go into one reply, and adds up what they use."""

    def __init__(self, send: Send, request: Request, io: RunIO) -> None:
        self._send, self.request, self.io = send, request, io
        self.last = Message("assistant", (), HARNESS)  # from the latest request
        self.usage: Usage | None = None

    def ask(self, shots: FewShot, text: str, schema: Json, most: int | None = 200) -> StageReply:
        """`most` limits the reply's tokens."""
        reply = self._stage(shots, text, schema, most)
        try:
            value = bounded_json.loads(reply.text, strict=False)
        except ValueError:
            value = None
        return StageReply(value, (reply.provider_data or {}).get("logprobs", ()))

    def write(self, shots: FewShot, text: str, most: int) -> str:
        """A reply in plain text. Empty if it was cut off."""
        reply = self._stage(shots, text, None, most)
        return "" if reply.truncated else reply.text

    def agrees(self, shots: FewShot, text: str) -> float:
        """The chance that the model says yes."""
        return self.ask(shots, text, one_of(["yes", "no"]), most=4).chance_of("yes")

    def talk(self, messages: Sequence[Message]) -> Message:
        """A reply in the agent's own voice, which streams."""
        return self._sent(replace(self.request, messages=messages, tools=(), guide=None), self.io)

    def _stage(self, shots: FewShot, text: str, schema: Json | None, most: int | None) -> Message:
        request = replace(opening(self.request, shots, text, schema), max_tokens=most)
        reply = self._sent(request, RunIO(self._unstreamed, self.io.ask, self.io.cancel))
        self.io.emit(Notice(f"Decoded: {reply.text}", "debug"))
        return reply

    def _sent(self, request: Request, io: RunIO) -> Message:
        self.last = self._send(request, io)
        if self.last.usage:
            self.usage = self.last.usage + (self.usage or Usage())
        return self.last

    def _unstreamed(self, event: Event) -> None:
        if not isinstance(event, TextDelta | StreamReset):
            self.io.emit(event)


def opening(request: Request, shots: FewShot, text: str, schema: Json | None) -> Request:
    """The request for one stage. Examples are real turns, from which a small model learns best."""
    turns: list[Message] = []
    for asked, value in shots.examples:
        written = Text(compact(value) if schema else value)
        turns += [user(asked, HARNESS), Message("assistant", (written,))]
    if turns:
        turns[-1] = replace(turns[-1], provider_data={"prefix": True})
    return Request(
        [("guided mode", shots.instruction)],
        [*turns, user(text, HARNESS)],
        schema=schema,
        temperature=0,
        think="off",
        options=request.options,
        top_logprobs=RIVALS,
    )


def closed(**properties: Json) -> Json:
    """An object with just these keys, in this order."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def one_of(values: Iterable[object]) -> Json:
    return {"enum": list(dict.fromkeys(values))}


def several(items: Json, most: int, least: int = 1) -> Json:
    return {"type": "array", "items": items, "minItems": least, "maxItems": most}


def matching(pattern: str) -> Json:
    return {"type": "string", "pattern": f"^({pattern})$"}


def either(texts: Iterable[str]) -> str:
    """A pattern for any of the texts. Servers match it against JSON, so none may need escapes."""
    plain = (text for text in dict.fromkeys(texts) if compact(text) == f'"{text}"')
    return "(" + "|".join(re.sub(r"[][(){}|*+?.^$]", r"\\\g<0>", text) for text in plain) + ")"


def _letters(token: str) -> str:
    return re.sub(r"\W", "", token).lower()
