"""Runs a parser in a process that can be killed, so that a bad file costs one call.

    text = worker.call(name, to_text, data)
    for rows in worker.stream(name, batches_of_rows, path): ...

The function must be importable by its name, and what goes in and out must pickle. Give paths as
absolute ones. A TykeError comes through as it is. Any other failure, a crash, a hang or running
out of memory is a DocumentError about `name`. The run that is `watching` can cancel the job, and
gets what the job `report`s. Processes are kept for the next job, with the libraries that they
have loaded. A browser has no processes, so there the function runs in place.
"""

import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from tyke.core.errors import TykeError
from tyke.core.events import Progress
from tyke.core.watching import watcher
from tyke.documents.errors import DocumentError

T = TypeVar("T")
SECONDS = 60.0  # that a job may go with no result, item or report
MEMORY = 2 * 10**9
OUT_OF_MEMORY = f"needs over {MEMORY // 10**9} GB of memory to read. Save a part of it."

in_place = sys.platform == "emscripten" or not sys.executable  # and within a worker itself


def call(name: str, function: Callable[..., T], *args: object, seconds: float = SECONDS) -> T:
    """What `function(*args)` returns."""
    if in_place:
        with explained(name):
            return function(*args)
    from tyke.documents.worker.pool import WorkerJob

    with WorkerJob(name, seconds) as job:
        value: T = job.ask("call", function, *args)
        return value


def stream(
    name: str,
    function: Callable[..., Generator[T, Any, None]],
    *args: object,
    seconds: float = SECONDS,
) -> Generator[T, Any, None]:
    """The generator `function(*args)`, which runs only as far as it is read. `send` works too.

    Each item is one exchange with the process, so yield pages or lists of rows, not cells.
    """
    if in_place:
        with explained(name):
            yield from function(*args)
        return
    from tyke.documents.worker.pool import WorkerJob

    with WorkerJob(name, seconds) as job:
        items = job.ask("start", function, *args)
        while items:
            items = job.ask("send", (yield items[0]))


def report(progress: Progress) -> None:
    """Called by a job: tells the front end how far it is, and starts the job's time anew."""
    watcher().emit(progress)


@contextmanager
def explained(name: str) -> Iterator[None]:
    """A damaged file makes a parser fail in many ways, and each becomes a DocumentError."""
    try:
        yield
    except TykeError:
        raise
    except MemoryError:
        raise DocumentError(name, OUT_OF_MEMORY) from None
    except BaseException as error:
        # A panic in Rust is a BaseException, whose class cannot be imported.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        cause = str(error).rstrip(".") or type(error).__name__
        raise DocumentError(name, f"cannot be read: {cause}.") from error
