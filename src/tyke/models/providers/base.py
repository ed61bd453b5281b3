"""What all wire formats share: building a body, sending it, and trying again."""

import copy
import json
import math
import os
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any, ClassVar

from tyke.core.errors import ErrorKind, ModelError, Problem, UsageError, prefixed
from tyke.core.events import Notice, RunIO, StreamReset
from tyke.core.messages import HARNESS, Json, Message
from tyke.core.model import Capabilities, Request, Think
from tyke.models.address import shown
from tyke.models.catalog import FIXED_TEMPERATURE
from tyke.models.http import HttpClientTransport, Transport
from tyke.models.providers import api_errors, history
from tyke.models.providers.events import MAX_ERROR_BYTES, events, head
from tyke.models.providers.history import Encoded
from tyke.models.providers.stream import MessageBuilder
from tyke.net.loopback import is_loopback

RETRIES: dict[ErrorKind, int] = {"outage": 2, "bad_output": 2, "rate": 5}
FIRST_WAIT, LONGEST_BACKOFF, LONGEST_WAIT = 0.5, 8, 120
# Reasoning models think in silence, and a CPU takes 30 ms to read each token of a prompt.
STALL_SECONDS, LOCAL_STALL_SECONDS = 300, 1800
MOST_PAUSES = MOST_AMENDMENTS = 8
UNKNOWN = Capabilities()
RESULT_IMAGES, THINK_OFF, THINK = "a tool's images", "--think off", "--think"


class Unready(ModelError):
    """The settings rule this model out, so nothing was sent."""

    exit_code = 2


class Amended(Exception):
    """The request was refused for something that the next one will leave out."""


class HttpModel(ABC):
    """A model behind HTTP. A subclass writes the body and reads the events."""

    HISTORY: ClassVar[str] = "messages"  # the body's key for the conversation
    IMAGES_APART: ClassVar[bool] = False  # a tool's result can hold only text
    # What we can do without, and how a server words its refusal of each. A key of the body is
    # left out once it is refused; for any other name, `options` asks `takes`.
    OPTIONAL: ClassVar[Mapping[str, str]] = {}

    def __init__(
        self,
        name: str,
        model: str,
        base_url: str,
        key: str | None = None,
        *,
        capabilities: Capabilities = UNKNOWN,
        extra: Json | None = None,
        transport: Transport | None = None,
        debug: bool = False,
        key_name: str = "",
        unready: Unready | None = None,
        current: Sequence[str] = (),
    ) -> None:
        """`extra` is merged into each body, `unready` says why the model must not be used, and
        `current` names the models to suggest if the server knows no such one."""
        self.name, self.model, self.base_url = name, model, base_url.rstrip("/")
        self.capabilities, self.extra = capabilities, extra or {}
        self.transport, self.debug = transport or HttpClientTransport(), debug
        self.stall: float = LOCAL_STALL_SECONDS if is_loopback(base_url) else STALL_SECONDS
        self._key, self._key_name, self._unready, self._current = key, key_name, unready, current
        self._refused: frozenset[str] = frozenset()
        self._told = False  # that the temperature is not sent
        self._encoder = history.Encoder()
        self._not_before = 0.0  # one 429 holds back every thread

    @property
    @abstractmethod
    def url(self) -> str: ...

    @abstractmethod
    def options(self, request: Request) -> Json:
        """The body without its history. Keys whose value is None are left out."""

    @abstractmethod
    def encode(self, message: Message) -> list[Json]:
        """The items that stand for a message; none for an empty one."""

    @abstractmethod
    def read(self, stream: Iterator[Json], draft: MessageBuilder) -> None: ...

    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self._key}"} if self._key else {}

    def history(self, request: Request) -> list[bytes]:
        return list(map(itemgetter(1), self.encoded(request.messages)))

    def encoded(self, messages: Sequence[Message]) -> Encoded:
        vision, results = self.capabilities.vision, self.takes(RESULT_IMAGES)
        key = f"{type(self).__name__} {self.name} {vision} {sorted(self._refused)}"

        def noted(message: Message) -> list[Json]:
            return self.encode(history.without_images(message, only_results=vision))

        if vision and results:
            return self._encoder.encoded(messages, self.encode, key, self.IMAGES_APART)
        return self._encoder.encoded(messages, noted, key, False)

    def effort(self, request: Request) -> Think | None:
        """How much reasoning to ask for. A model that cannot stop is asked for the least."""
        if not self.takes(THINK):
            return None
        return "low" if request.think == "off" and not self.takes(THINK_OFF) else request.think

    def temperature(self, request: Request) -> float | None:
        fixed = re.match(FIXED_TEMPERATURE, self.model) and not (
            self.model.startswith("gpt-") and self.effort(request) == "off"
        )
        return request.temperature if self.takes("temperature") and not fixed else None

    def takes(self, option: str) -> bool:
        return option not in self._refused

    def forgo(self, option: str) -> None:
        self._refused = self._refused | {option}

    def connect(self, io: RunIO) -> Capabilities:
        if self._unready:
            raise Unready(self._unready.args[0], self._unready.error_kind)
        return self.capabilities

    def payload(self, request: Request) -> Json:
        payload: Json = json.loads(self.body(request))
        return payload

    def body(self, request: Request) -> bytes:
        ours = {key: value for key, value in self.options(request).items() if self.takes(key)}
        options = history.merged(history.present(ours | self.extra), self.given(request))
        if self.HISTORY in options:
            raise UsageError(f'The option "{self.HISTORY}" is the conversation. Take it out.')
        items = b",".join(self.history(request))
        # The history goes last, so that the bytes of a request extend those of the one before.
        return b"".join((history.dump(options | {self.HISTORY: []})[:-2], items, b"]}"))

    def given(self, request: Request) -> Mapping[str, object]:
        """The user's own options, which outrank ours and are never left out."""
        return request.options

    def reply(self, request: Request, io: RunIO) -> Message:
        failures = amendments = 0
        served = 0.0  # the end of the last rate-limit wait that this thread has done
        unused = request.temperature and self.temperature(request) is None
        if unused and self.takes("temperature") and not self._told:
            self._told = True
            io.emit(Notice(f"{self.name} takes no temperature here, so none is sent."))
        while True:
            self.refuse_unseen(request, io)
            while served < self._not_before:
                served = self._not_before
                if (pause := served - time.monotonic()) > 0:
                    io.cancel.sleep(pause * _jitter())
            try:
                return self.attempt(request, io)
            except Amended as amended:
                amendments += 1
                if amendments > MOST_AMENDMENTS:
                    raise ModelError(f"{self.name} refuses every form of the request.") from amended
                io.emit(StreamReset())
                io.emit(Notice(str(amended)))
            except ModelError as error:
                wait = error.wait
                if wait is None:
                    wait = min(FIRST_WAIT * 2**failures, LONGEST_BACKOFF)
                if error.error_kind == "rate" and wait <= LONGEST_WAIT:
                    self._not_before = max(self._not_before, time.monotonic() + wait)
                failures += 1
                if failures > RETRIES.get(error.error_kind, 0) or wait > LONGEST_WAIT:
                    raise
                io.emit(StreamReset())
                io.emit(
                    Notice(f"{str(error).splitlines()[0]} Trying again in {round(wait, 1):g} s.")
                )
                if error.error_kind != "rate":
                    io.cancel.sleep(wait * _jitter())

    def refuse_unseen(self, request: Request, io: RunIO) -> None:
        """Other images are left out, but an answer about one that was not seen would mislead."""
        prompt = [message for message in request.messages[-1:] if message.author != HARNESS]
        shown = [image for message in prompt for image in history.images(message)]
        if not self.connect(io).vision and any(map(history.is_wordless, shown)):
            cause = f"{self.name} cannot see images. Choose a model that can"
            raise ModelError(Problem(cause, ", with -m.", "model"))

    def attempt(self, request: Request, io: RunIO) -> Message:
        draft = MessageBuilder(io.emit, request, self.body(request))
        self.exchange(draft.sent, draft, io)
        for _ in range(MOST_PAUSES):
            if not draft.resume:
                break
            body = self.continued(request, draft)
            draft.resume, draft.whole = "", False
            self.exchange(body, draft, io)
        return self.finish(request, draft)

    def continued(self, request: Request, draft: MessageBuilder) -> bytes:
        """The body that resumes a paused reply, in a format whose `read` sets `draft.resume`."""
        raise NotImplementedError

    def finish(self, request: Request, draft: MessageBuilder) -> Message:
        truncated = draft.truncated or bool(draft.resume)
        return Message(
            "assistant",
            draft.content(),
            self.name,
            draft.usage,
            truncated,
            {"logprobs": draft.logprobs} if draft.logprobs else draft.provider_data,
            draft.cost,
        )

    def exchange(self, body: bytes, draft: MessageBuilder, io: RunIO) -> None:
        headers = {"Content-Type": "application/json", "User-Agent": "tyke"} | self.headers()
        heard: list[Json] = []

        def checked(stream: Iterator[Json]) -> Iterator[Json]:
            for event in stream:
                if self.debug:
                    heard.append(event)
                if event.get("error") or event.get("type") in ("error", "response.failed"):
                    said = json.dumps(_error(event))[:MAX_ERROR_BYTES]
                    raise self.refusal(200, {}, said, draft)
                yield event

        if self.debug:
            io.emit(Notice(f"POST {shown(self.url)}\n{body.decode()}", "debug"))
        try:
            with self.transport.open(
                self.url, body, headers, cancel=io.cancel, stall=self.stall
            ) as (status, found, chunks, *_):
                if status != 200:
                    said = head(chunks)
                    heard.append({"status": status, "body": said})
                    raise self.refusal(status, found, said, draft)
                try:
                    self.read(checked(events(chunks)), draft)
                    draft.check()
                except (ArithmeticError, AttributeError, LookupError, TypeError) as error:
                    what = f"{shown(self.url)} sent a reply in another format ({error!r})."
                    raise ModelError(f"{what} Check the provider and its URL.") from error
        finally:
            if self.debug and heard:
                io.emit(Notice("\n".join(map(json.dumps, heard)), "debug"))
        io.cancel.check()
        if not draft.whole:
            raise ModelError(f"The reply from {shown(self.url)} broke off.", "outage")

    def refusal(
        self, status: int, headers: Mapping[str, str], said: str, draft: MessageBuilder
    ) -> Exception:
        error_kind, gist = api_errors.kind_of(status, said), api_errors.gist(said)
        wait = api_errors.wait_of(headers, said)
        if error_kind == "refused" and headers.get("x-should-retry") == "true":
            error_kind = "outage"
        if error_kind == "overflow" and (window := api_errors.window_of(said)):
            self.capabilities = self.capabilities._replace(window=window)
        advice = self.advice(error_kind)
        if re.search(api_errors.BLIND, said):
            if self.capabilities.vision:
                self.capabilities = self.capabilities._replace(vision=False)
                return Amended(f"{self.name} refused an image ({gist}).")
            error_kind = "refused"
            advice = Problem("Choose a model that can see images", ", with -m.", "model")
        elif error_kind == "refused" and status in (200, 400, 422):
            if option := self._culprit(said, draft):
                self.forgo(option)
                instead = "with --think low" if option == THINK_OFF else "without"
                return Amended(f"{self.name} refused {option} ({gist}). Going on {instead}.")
        elif error_kind == "refused" and (status == 404 or 300 <= status < 400):
            moved = f", which has moved to {headers['location']}" if "location" in headers else ""
            advice = f"Check the URL {shown(self.url)}{moved}."
        if wait and LONGEST_WAIT < wait < math.inf:
            advice = prefixed(f"It asks for a wait of {wait:,.0f} s. ", advice)
        how = "failed in mid-reply" if status == 200 else f"answered {status}"
        return ModelError(prefixed(f"{self.name} {how}: {gist}.\n", advice), error_kind, wait)

    def withheld(self, reason: str) -> ModelError:
        return ModelError(f"{self.name} withheld its reply ({reason}). Reword the task.")

    def _culprit(self, said: str, draft: MessageBuilder) -> str | None:
        """The first optional thing that the error names, and without which the body differs."""
        for option, wording in (*self.OPTIONAL.items(), (RESULT_IMAGES, "(?i)image")):
            if re.search(wording, said):
                (trial := copy.copy(self)).forgo(option)
                if trial.body(draft.request) != draft.sent:
                    return option
        return None

    def advice(self, error_kind: ErrorKind) -> str | Problem:
        current = f" Current ones include {', '.join(self._current)}." if self._current else ""
        if error_kind == "auth":
            verb = "Check" if self._key else "Set"
            return Problem(f"{verb} {self._key_name or 'its key'}", ".", "key")
        if error_kind == "missing":
            return Problem("Choose another model", f" with -m.{current}", "model", current)
        return api_errors.ADVICE.get(error_kind, "")


def _error(event: Json) -> Any:
    """Responses repeats the whole request around its error, which must not be searched."""
    response = event.get("response")
    return response.get("error") if isinstance(response, dict) else event


def _jitter() -> float:
    """From 1 to 1.25, so that threads which failed together do not return together."""
    return 1 + os.urandom(1)[0] / 1024
