"""What a run gives back to a Python program."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tyke.core.codec import encode
from tyke.core.conversation import Conversation
from tyke.core.errors import TykeError, Wordings
from tyke.core.events import RunEnd
from tyke.core.limits import UsageLimits
from tyke.core.messages import Json, Message, Usage


@dataclass(frozen=True)
class RunRecord:
    """What a run leaves, with or without an answer."""

    conversation: Conversation = field(default_factory=Conversation)
    replies: Sequence[Message] = ()  # all that were paid for, those of sub-agents too

    def cost(self) -> float | None:
        from tyke.models.prices import price  # slow to import, so only when someone asks

        limits = UsageLimits(price=price)
        for reply in self.replies:
            limits.add(reply)
        return limits.cost

    def messages(self) -> list[Json]:
        copied: list[Json] = json.loads(json.dumps(list(map(encode, self.conversation.messages))))
        return copied


@dataclass(frozen=True)
class Result:
    """A finished run."""

    text: str
    usage: Usage
    changed: tuple[str, ...]  # the files that really changed
    _record: RunRecord = field(repr=False, compare=False)
    _convert: Callable[[Any], Any] | None = field(default=None, repr=False, compare=False)

    @cached_property
    def data(self) -> Any:
        """The answer of an agent with a `schema`: an instance of that type, or parsed JSON."""
        value = json.loads(self.text)
        return self._convert(value) if self._convert else value

    @property
    def messages(self) -> list[Json]:
        """The whole conversation as JSON values, which `history=` takes back."""
        return self._record.messages()

    @property
    def cost(self) -> float | None:
        """This run's cost in US dollars; None if the model's price is unknown."""
        return self._record.cost()

    def __str__(self) -> str:
        return self.text


WORDINGS: Wordings = {
    "model": " with `model=`.{}",
    "fallback": " with `fallback=`.",
    "ollama_host": "give `base_url=`, or choose with `model=`.",
    "tool_mode": "Choose another model with `model=`.",
    "window": "raise `window=` if the model can take more.",
    "max_turns": "Allow more with `max_turns=`.",
    "max_cost": "Allow more with `max_cost=`.",
    "timeout": "Allow more with `timeout=`.",
    "mode": "Not run without approval: {}. Give `approve=`, or a `mode` that allows it.",
    "allow_hosts": "add {} to `allow_hosts=`.",
    "allow_net": "",
}


class RunError(TykeError):
    """A run ended with no answer. `status` is failed, invalid, unapproved or limit.

    Like a Result, it has `usage`, `cost`, `changed` and `messages`, for what was done until then.
    """

    def __init__(self, message: str, status: str = "failed") -> None:
        super().__init__(message)
        self.status = status
        self.usage = Usage()
        self.changed: tuple[str, ...] = ()
        self._record = RunRecord()

    @classmethod
    def of(cls, end: RunEnd, record: RunRecord) -> "RunError":
        error = cls(end.error, end.status)
        error.usage, error.changed, error._record = end.usage, end.changed, record
        return error

    @property
    def messages(self) -> list[Json]:
        return self._record.messages()

    @property
    def cost(self) -> float | None:
        return self._record.cost()
