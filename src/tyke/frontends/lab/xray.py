"""Records each request to the model: where it went, where its parts came from, what changed."""

import json
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from tyke.core.cancel import CancelToken
from tyke.core.codec import Redact, redacted
from tyke.core.events import RunIO
from tyke.core.json_store import JsonStore
from tyke.core.messages import Json, Message, estimate
from tyke.core.model import Capabilities, Model, Request
from tyke.models.address import shown
from tyke.models.http import HttpClientTransport, Response, Transport, WebCall
from tyke.safety.diff import unified
from tyke.spec.agent_file import HEADER_FILES

MAX_STEPS = 30
TOOLS = "tools"


class RequestTrace:
    """The latest steps. Each is compared with the last prompt of the turn before.

    That prompt is stored at `path`, so the comparison holds across a restart.
    """

    def __init__(self, path: Path, turn: int) -> None:
        self.turn, self._path = turn, path
        self._steps: deque[Json] = deque(maxlen=MAX_STEPS)
        self._latest: dict[str, str] = JsonStore(path).read()
        self._earlier: dict[str, str] = {}

    def record(self, request: Request, model: Model) -> Json:
        now = dict(request.sections)
        if request.tools:
            now[TOOLS] = "\n".join(f"{tool.name}: {tool.description}" for tool in request.tools)
        last = self._steps[-1] if self._steps else None
        number = last["step"] + 1 if last and last["turn"] == self.turn else 1
        if number == 1:
            self._earlier = self._latest
        # A request on the side, such as the one that judges an answer, has a prompt of its own.
        is_agents = not now.keys().isdisjoint(HEADER_FILES)
        compared = is_agents and bool(self._earlier)
        before = self._earlier if compared else now
        if is_agents:
            self._keep(now)
        parts = [_part(source, before.get(source), now.get(source)) for source in now | before]
        for part in parts:
            if part["source"] == TOOLS:
                part["tokens"] += estimate("".join(json.dumps(t.schema) for t in request.tools))
        step = {
            "turn": self.turn,
            "step": number,
            "model": model.name,
            "parts": parts,
            "compared": compared,
            "history": sum(message.tokens for message in request.messages),
            "body": model.payload(request),
        }
        self._steps.append(step)
        return step

    def redacted(self, redact: Redact) -> list[Json]:
        return redacted(list(self._steps), redact)

    def redact(self, redact: Redact) -> None:
        self._keep(redacted(self._latest, redact))

    def clear(self) -> None:
        self._steps.clear()
        self.turn, self._latest = 0, {}
        self._path.unlink(missing_ok=True)

    def _keep(self, prompt: dict[str, str]) -> None:
        if prompt != self._latest:
            self._latest = prompt
            with suppress(OSError):  # a full disk must not end the turn
                JsonStore(self._path).write(prompt)


def _part(source: str, old: str | None, new: str | None) -> Json:
    part = {"source": source, "text": new or "", "tokens": estimate(new or "")}
    if old == new:
        return part
    sides = (None if text is None else f"{text}\n".encode() for text in (old, new))
    change = "new" if old is None else "gone" if new is None else "changed"
    return part | {"change": change, "diff": unified(source, *sides)}


class TracedModel:
    """A model whose requests are recorded."""

    def __init__(self, model: Model, trace: RequestTrace) -> None:
        self._model, self._trace = model, trace

    @property
    def name(self) -> str:
        return self._model.name

    def connect(self, io: RunIO) -> Capabilities:
        return self._model.connect(io)

    def payload(self, request: Request) -> Json:
        return self._model.payload(request)

    def reply(self, request: Request, io: RunIO) -> Message:
        step = self._trace.record(request, self._model)
        message = self._model.reply(request, io)
        step["counted"] = message.usage.input if message.usage else 0
        return message


class TracedTransport:
    """A transport that knows the model's latest address, and calls `moved` on a new one."""

    def __init__(self, transport: Transport | None, moved: Callable[[], None]) -> None:
        self._transport, self._moved = transport or HttpClientTransport(), moved
        self.address = ""

    def open(
        self,
        url: str,
        body: bytes | None,
        headers: Mapping[str, str],
        *,
        cancel: CancelToken,
        stall: float,
        web: WebCall | None = None,
    ) -> AbstractContextManager[Response]:
        if not web and shown(url) != self.address:
            self.address = shown(url)
            self._moved()
        return self._transport.open(url, body, headers, cancel=cancel, stall=stall, web=web)
