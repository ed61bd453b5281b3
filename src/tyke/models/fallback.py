"""Tries models in order. It repeats one request, never a step, so no tool runs twice."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from tyke.core.errors import ModelError, prefixed
from tyke.core.events import Notice, RunIO, StreamReset
from tyke.core.messages import Json, Message
from tyke.core.model import Capabilities, Model, Request

T = TypeVar("T")

FALL_BACK_ON = ("outage", "rate", "quota", "missing")
REST_SECONDS = 600  # how long a model that failed is passed over


class Fallback:
    def __init__(self, models: Sequence[Model]) -> None:
        self._models = models
        self._first, self._until = 0, 0.0

    @property
    def name(self) -> str:
        """The model that was asked for. A reply's `author` tells which one answered."""
        return self._models[0].name

    @property
    def preferred(self) -> Model:
        """The model that the next request will go to first."""
        return self._models[self._start()]

    def connect(self, io: RunIO) -> Capabilities:
        return self._in_turn(lambda model: model.connect(io), io)

    def payload(self, request: Request) -> Json:
        model = self.preferred
        return model.payload(self._fitted(request, model))

    def reply(self, request: Request, io: RunIO) -> Message:
        def ask(model: Model) -> Message:
            model.connect(io)
            return model.reply(self._fitted(request, model), io)

        return self._in_turn(ask, io)

    def warm(self, request: Request, io: RunIO) -> None:
        if warm := getattr(self.preferred, "warm", None):
            warm(request, io)

    def _fitted(self, request: Request, model: Model) -> Request:
        """Options are written for one provider, and another would refuse them."""
        same = model.name.partition(":")[0] == self.name.partition(":")[0]
        return request if same else replace(request, options={})

    def _start(self) -> int:
        return self._first if time.monotonic() < self._until else 0

    def _in_turn(self, act: Callable[[Model], T], io: RunIO) -> T:
        at, cause = self._start(), ""
        while True:
            try:
                return act(self._models[at])
            except ModelError as error:
                # A spare model whose key is missing must not hide the ones after it.
                if error.error_kind not in FALL_BACK_ON and not (at and error.error_kind == "auth"):
                    raise
                at += 1
                if at == len(self._models):
                    self._until = 0.0
                    if cause and error.exit_code != ModelError.exit_code:
                        # A spare that was never set up is not why the run failed.
                        raise ModelError(prefixed(f"{cause}\n", error.args[0]), "outage") from error
                    raise
                self._first, self._until = at, time.monotonic() + REST_SECONDS
                cause = str(error).splitlines()[0]
                io.emit(StreamReset())
                io.emit(Notice(f"{cause} Falling back to {self._models[at].name}.", "warn"))
