"""Recognises a request that is being tried again, so that no action is taken twice."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256

from tyke.core.text import listed
from tyke.frontends.serve.errors import ApiError
from tyke.frontends.serve.run import Completion, Run

KEPT = 3600.0  # seconds for which an outcome is remembered
UNMARKED = 60.0  # seconds after a client left, in which the same body counts as a retry
MOST = 10_000


@dataclass(frozen=True)
class Identity:
    digest: str  # of the body
    key: str  # the client's Idempotency-Key, if it sent one
    marked: bool  # the client says that this is, or may be, a retry

    @classmethod
    def of(cls, body: bytes, headers: Mapping[str, str]) -> "Identity":
        key = headers.get("idempotency-key", "")
        again = headers.get("x-stainless-retry-count", "0") != "0"  # the openai packages send it
        return cls(sha256(body).hexdigest(), key, again or bool(key))

    @property
    def name(self) -> str:
        return f"key {self.key}" if self.key else self.digest


@dataclass(frozen=True)
class Remembered:
    digest: str
    outcome: Completion | ApiError
    abandoned: bool
    ended: float = field(default_factory=time.monotonic)


class Retries:
    """For the event loop's thread."""

    def __init__(self) -> None:
        self.running: dict[Run, Identity] = {}
        self._ended: dict[str, Remembered] = {}  # the oldest first

    async def earlier(self, request: Identity) -> Completion | ApiError | None:
        """What to answer in place of running the agent, if anything."""
        while run := self._first_try(request):
            await run.over.wait()
            self.end(run)
        if not (found := self._ended.get(request.name)):
            return None
        age = time.monotonic() - found.ended
        if age < (KEPT if request.marked else UNMARKED if found.abandoned else 0):
            if found.digest != request.digest:
                problem = "That Idempotency-Key was used for another request."
                return ApiError(422, "idempotency_key_reused", problem)
            return found.outcome
        del self._ended[request.name]  # it is asked anew, so a retry would be of this request
        return None

    def begin(self, run: Run, request: Identity) -> None:
        self.running[run] = request

    def end(self, run: Run) -> None:
        if not (request := self.running.pop(run, None)) or not (outcome := run.outcome):
            return
        if not run.actions and not (request.key and isinstance(outcome, Completion)):
            return  # running it again does no harm
        if run.abandoned and isinstance(outcome, ApiError):
            problem = (
                "This request is not run again: its client left an earlier try, which had got as "
                f"far as {listed(run.actions)}. Check what was done, and send a new message."
            )
            outcome = ApiError(409, "already_started", problem)
        self._ended.pop(request.name, None)
        self._ended[request.name] = Remembered(request.digest, outcome, run.abandoned)
        if len(self._ended) > MOST:
            del self._ended[next(iter(self._ended))]

    def _first_try(self, request: Identity) -> Run | None:
        same = (run for run, other in self.running.items() if other.name == request.name)
        return next((run for run in same if request.marked or run.abandoned), None)
