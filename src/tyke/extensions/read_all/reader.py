"""Puts short requests to the run's own model, many in a row, and shows how far it is."""

import json
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, TypeVar

from tyke.core.cancel import CancelToken
from tyke.core.codec import COMPACT, redacted
from tyke.core.errors import ModelError, ToolError
from tyke.core.events import Event, Notice, Progress, RunIO, StreamReset, TextDelta
from tyke.core.messages import HARNESS, Json, Message, Text, user
from tyke.core.model import Request
from tyke.core.output import OutputValidator
from tyke.tools.base import ToolContext

Given = TypeVar("Given")
Value = TypeVar("Value")

AT_ONCE = 4  # requests to a hosted model
SMALL_PORTION, LARGEST_PORTION = 3_000, 100_000  # bytes
MOST_FOR_SMALL, MOST_BYTES = 1_000_000, 5_000_000  # of text, in one reading
LONG_SECONDS = 90


class Unanswered(ToolError):
    """The model gave no usable reply to one request. The message says why."""


class Overlong(Unanswered):
    """The request or its reply was too long, so half as much may do."""


def record(**properties: Json) -> Json:
    """The schema of an object that has just these properties."""
    return {"type": "object", "properties": properties, "required": [*properties]}


class PartReader:
    def __init__(self, context: ToolContext) -> None:
        self._context, self._run = context, context.run
        self.small = context.capabilities.small
        self.strict = context.capabilities.schemas  # a local server, which enforces any schema
        most = SMALL_PORTION if self.small else LARGEST_PORTION
        self.size = min(most, context.capabilities.window * 3 // 2)  # under half of the window
        self.most_bytes = MOST_FOR_SMALL if self.small else MOST_BYTES
        self.author = ""  # the model that last answered
        self._local = self.small or self.strict
        self._stop = CancelToken()  # ends the requests of this reading, and not the run
        self._lock = threading.Lock()

    def announce(self, what: str, count: int, size: int) -> None:
        """Say beforehand that `count` requests, which hold `size` bytes, will take long."""
        if count > (3 if self._local else 5 * AT_ONCE) or size > 4 * self.size:
            amount = f"{count:,} parts, about {size * 2 // 7:,} tokens"
            self._run.emit(Notice(f"Reading all of {what} will take a while: {amount}."))

    def choose(self, task: str, kinds: Mapping[str, str]) -> str:
        """Which of `kinds` the task is. They map a word to its meaning."""
        meanings = "\n".join(f"- {word}: {meaning}" for word, meaning in kinds.items())
        prompt = f"A task for a long text:\n{task}\n\nWhich kind of task is it?\n{meanings}"
        kind: str = self.ask(prompt, record(kind={"type": "string", "enum": [*kinds]}))["kind"]
        return kind

    def ask(
        self,
        prompt: str,
        schema: Json,
        max_tokens: int = 1_000,
        examples: Sequence[tuple[str, Json]] = (),
    ) -> Any:
        """A value that fits `schema`. `max_tokens` stops a small model that goes in circles."""
        prompt += "\nAnswer in JSON."
        if not self.strict:
            prompt += f" Give the JSON alone, fitting: {json.dumps(schema, ensure_ascii=False)}"
        turns: list[Message] = []
        for asked, value in examples:
            said = Message(
                "assistant", (Text(COMPACT.encode(value)),), provider_data={"prefix": True}
            )
            turns += [user(asked, HARNESS), said]
        request = Request([], [*turns, user(prompt)], schema=schema, temperature=0, think="off")
        if self.small:
            request = replace(request, max_tokens=max_tokens)
        return json.loads(self.answer(request))

    def answer(self, request: Request) -> str:
        """The reply's text. One that is empty or misfits its schema is asked for once more."""
        assert self._context.ask_model
        io = RunIO(self._unstreamed, self._run.ask, self._stop)
        messages = redacted(list(request.messages), self._run.redact)
        for _ in range(2):
            self._run.limits.check_cost()
            try:
                with self._run.cancel.hook(self._stop.cancel):
                    reply = self._context.ask_model(replace(request, messages=messages), io)
            except ModelError as error:
                if error.error_kind == "overflow":
                    raise Overlong("It did not fit the model's window.") from None
                raise
            with self._lock:
                self._run.conversation.note_summary(redacted(reply, self._run.redact))
            if reply.truncated:
                raise Overlong("The model's reply was cut off.")
            self.author = reply.author
            text, complaint = OutputValidator().check(reply, request.schema, request.fits)
            if not complaint:
                return text
            messages = [*messages, reply, user(complaint, HARNESS)]
        raise Unanswered("The model gave no usable reply.")

    def each(
        self, label: str, job: Callable[[Given], Value], items: Sequence[Given]
    ) -> Iterator[Value]:
        """What `job` gives for each item, in order. Whatever it raises stops them all."""
        began, total = time.monotonic(), len(items)
        in_turn = self._local or total < 2 or sys.platform == "emscripten"
        values = (job(item) for item in items) if in_turn else self._side_by_side(job, items)
        self._run.emit(Progress(label, 0, total if total > 1 else None, "parts"))
        try:
            with closing(values):
                for done, value in enumerate(values, 1):
                    if done == (2 if in_turn else 2 * AT_ONCE):
                        self._foretell((time.monotonic() - began) / done * (total - done))
                    if done < total:
                        self._run.emit(Progress(label, done, total, "parts"))
                    yield value
        finally:
            self._run.emit(Progress(label, total, total, "parts"))

    def _side_by_side(
        self, job: Callable[[Given], Value], items: Sequence[Given]
    ) -> Generator[Value, None, None]:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(AT_ONCE) as pool:
            try:
                yield from pool.map(job, items)
            except BaseException:
                self._stop.cancel()  # or the pool would wait for the replies under way
                raise

    def _foretell(self, seconds: float) -> None:
        if seconds > LONG_SECONDS:
            self._run.emit(Notice(f"At this speed, about {seconds / 60:,.0f} minutes are left."))

    def _unstreamed(self, event: Event) -> None:
        reading_prompt = isinstance(event, Progress) and event.unit == "tokens"
        if not reading_prompt and not isinstance(event, TextDelta | StreamReset):
            self._run.emit(event)
