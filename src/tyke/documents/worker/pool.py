"""Starts worker processes, lends them to jobs, and kills those that fail."""

import atexit
import os
import pickle
import queue
import subprocess
import sys
import threading
from contextlib import suppress
from typing import IO, Any, Self

from tyke.core.events import Progress, RunIO
from tyke.core.watching import watcher
from tyke.documents.errors import DocumentError
from tyke.documents.worker import MEMORY, OUT_OF_MEMORY

TICK = 0.1
AT_ONCE = min(max(os.cpu_count() or 1, 2), 8)
# Not multiprocessing, which would run a caller's unguarded script again. The path comes from
# here, since an exported agent's is not Python's own.
START = (
    "import sys; sys.path[:] = sys.argv[1:]; from tyke.documents.worker.serve import main; main()"
)
CRASHED = f"crashed its reader. It is damaged, or needs over {MEMORY // 10**9} GB of memory."


class WorkerProcess:
    def __init__(self) -> None:
        self.owner = os.getpid()  # a fork must start its own
        self.killed = False
        self.replies: queue.SimpleQueue[tuple[str, Any]] = queue.SimpleQueue()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", START, *map(os.path.abspath, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=os.path.abspath(os.sep),
            start_new_session=True,  # Ctrl-C is tyke's to act on
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        # Windows cannot wait on a pipe with a time limit, so a thread reads it.
        threading.Thread(target=self._listen, args=[self._process.stdout], daemon=True).start()

    def send(self, request: object) -> None:
        assert self._process.stdin
        with suppress(OSError):  # if it has died, its replies say so
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()

    def usable(self) -> bool:
        return self.owner == os.getpid() and self._process.poll() is None

    def too_large(self) -> bool:
        """macOS ignores limits on memory, so there the size is watched from outside."""
        if sys.platform != "darwin":
            return False
        command = ["/bin/ps", "-o", "rss=", "-p", str(self._process.pid)]
        return int(subprocess.run(command, capture_output=True).stdout or 0) * 1024 > MEMORY

    def kill(self) -> None:
        assert self._process.stdin
        self.killed = True
        if self.owner == os.getpid():
            self._process.kill()
            self._process.wait()
            with suppress(OSError):
                self._process.stdin.close()

    def _listen(self, pipe: IO[bytes]) -> None:
        with pipe, suppress(Exception):  # it ends with the process, perhaps in mid-reply
            while True:
                self.replies.put(pickle.load(pipe))
        self.replies.put(("failure", CRASHED))


_idle: list[WorkerProcess] = []
_busy: set[WorkerProcess] = set()
_turns = threading.Semaphore(AT_ONCE)  # a batch's many threads share a few processes


class WorkerJob:
    """Holds one process from its first request until it is closed."""

    def __init__(self, name: str, seconds: float) -> None:
        self._name, self._seconds = name, seconds
        self._worker: WorkerProcess | None = None
        self._shown: Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._release()

    def ask(self, verb: str, *args: object) -> Any:
        io = watcher()
        while not _turns.acquire(timeout=TICK):
            io.cancel.check()
        try:
            kind, value = self._exchange((verb, self._name, self._seconds, args), io)
            if verb == "call":
                self._release()  # before the next thread's turn, so that it starts no other
        finally:
            _turns.release()
        if kind == "error":
            raise value
        return value

    def _exchange(self, request: object, io: RunIO) -> tuple[str, Any]:
        io.cancel.check()
        worker = self._worker = self._worker or _take()
        try:
            worker.send(request)
            while True:
                kind, value = self._reply(worker, io)
                if kind == "failure":
                    raise DocumentError(self._name, value)
                if kind != "progress":
                    return kind, value
                self._shown = value
                io.emit(value)
        except BaseException:
            self._worker = None
            _busy.discard(worker)
            worker.kill()
            raise

    def _reply(self, worker: WorkerProcess, io: RunIO) -> tuple[str, Any]:
        # Ticks are counted in place of the time, which runs on while tyke is suspended.
        for _ in range(round(self._seconds / TICK)):
            io.cancel.check()
            with suppress(queue.Empty):
                return worker.replies.get(timeout=TICK)
            if worker.too_large():
                return "failure", OUT_OF_MEMORY
        return "failure", f"took over {self._seconds:g} s to read. Save a part of it."

    def _release(self) -> None:
        worker, shown, self._worker, self._shown = self._worker, self._shown, None, None
        if worker and worker.killed:  # Python is exiting, and this module may be gone
            return
        if worker:
            _busy.discard(worker)
            if len(_idle) < AT_ONCE:
                worker.send(None)
                _idle.append(worker)
            else:
                worker.kill()
        if shown and (shown.total is None or shown.done < shown.total):
            watcher().emit(Progress(shown.label, 0, 0, shown.unit))


def _take() -> WorkerProcess:
    while True:
        try:
            worker = _idle.pop()
        except IndexError:
            worker = WorkerProcess()
            break
        if worker.usable():
            break
        worker.kill()
    _busy.add(worker)
    return worker


@atexit.register
def _kill_all() -> None:
    for workers in (_idle, _busy):
        while workers:
            workers.pop().kill()
