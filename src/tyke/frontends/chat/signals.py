"""Turns the signals that end tyke into a call, as an event loop may swallow an exception."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def heeded(leave: Callable[[], None]) -> Iterator[None]:
    def handle(number: int, frame: object) -> None:
        hung_up()
        leave()

    with ExitStack() as stack:
        for number in signal.Signals:
            ends = number.name in ("SIGINT", "SIGTERM", "SIGHUP")
            if ends and signal.getsignal(number) != signal.SIG_IGN:
                stack.callback(signal.signal, number, signal.signal(number, handle))
        yield


def hung_up() -> bool:
    """Whether the terminal has gone. If so, output is dropped from now on, as it would fail."""
    if os.isatty(0):
        return False
    with open(os.devnull, "wb") as nowhere:
        for fd in (1, 2):
            os.dup2(nowhere.fileno(), fd)
    return True
