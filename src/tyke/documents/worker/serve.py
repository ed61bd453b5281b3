"""The worker process: limits itself, and then carries out requests until its input ends."""

import faulthandler
import os
import pickle
import struct
import sys
from collections.abc import Generator
from contextlib import suppress
from typing import Any

from tyke.core.errors import TykeError
from tyke.core.events import Event, RunIO
from tyke.core.watching import watched_by
from tyke.documents import worker


class RequestServer:
    def __init__(self) -> None:
        self._replies = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)  # what a library prints must not pass for a reply
        self._items: Generator[Any, Any, None] | None = None
        self._seconds = worker.SECONDS

    def serve(self) -> None:
        with watched_by(RunIO(self._report)), suppress(EOFError):
            while True:
                self._answer(pickle.load(sys.stdin.buffer))

    def _answer(self, request: tuple[str, str, float, tuple[Any, ...]] | None) -> None:
        if request is None:  # the job is over
            self._items = None
            return
        verb, name, self._seconds, args = request
        self._wind_up()
        try:
            with worker.explained(name):
                reply = pickle.dumps(("value", self._value(verb, *args)))
        except TykeError as error:
            reply = pickle.dumps(("error", error))
        faulthandler.cancel_dump_traceback_later()
        self._write(reply)

    def _value(self, verb: str, first: Any, *args: object) -> object:
        """A generator's item comes in a list, which is empty at its end."""
        if verb == "call":
            return first(*args)
        if verb == "start":
            self._items, first = first(*args), None
        assert self._items
        try:
            return [self._items.send(first)]
        except StopIteration:
            return []

    def _report(self, event: Event) -> None:
        self._wind_up()
        self._write(pickle.dumps(("progress", event)))

    def _wind_up(self) -> None:
        """Ends a hung job even if tyke has been killed. This timer does not need the GIL."""
        faulthandler.dump_traceback_later(self._seconds * 2 + 5, exit=True)

    def _write(self, reply: bytes) -> None:
        self._replies.write(reply)
        self._replies.flush()


def main() -> None:
    worker.in_place = True
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # numpy sets memory aside for each core
    _limit_memory()
    RequestServer().serve()


def _limit_memory() -> None:
    if sys.platform == "win32":
        import ctypes

        # JOBOBJECT_EXTENDED_LIMIT_INFORMATION, with JOB_OBJECT_LIMIT_PROCESS_MEMORY set.
        limits = struct.pack("qqINNINII6Q4N", 0, 0, 0x100, *[0] * 12, worker.MEMORY, 0, 0, 0)
        kernel = ctypes.WinDLL("kernel32")
        kernel.CreateJobObjectW.restype = ctypes.c_void_p
        job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
        kernel.SetInformationJobObject(job, 9, limits, len(limits))
        kernel.AssignProcessToJobObject(job, ctypes.c_void_p(-1))  # this process
    else:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # Unlike a limit on addresses, this one lets libraries map files and reserve ranges.
        with suppress(ValueError, OSError):  # a lower limit holds already
            resource.setrlimit(resource.RLIMIT_DATA, (worker.MEMORY, worker.MEMORY))
        # If the machine runs out first, Linux is to kill this process and not tyke.
        with suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
            score.write("1000")
