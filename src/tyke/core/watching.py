"""Lets slow work far below a run see its cancel token, and tell its front end of progress."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tyke.core.events import RunIO

_watcher: ContextVar[RunIO | None] = ContextVar("watcher", default=None)


@contextmanager
def watched_by(io: RunIO) -> Iterator[None]:
    token = _watcher.set(io)
    try:
        yield
    finally:
        _watcher.reset(token)


def watcher() -> RunIO:
    """The run that this code works for. Outside of one, nobody listens and nobody cancels."""
    return _watcher.get() or RunIO()
