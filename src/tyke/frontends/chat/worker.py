"""Does jobs in order on a thread, so that the screen stays alive and Ctrl-C is heard."""

import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from tyke.core.cancel import Cancelled, CancelToken
from tyke.core.errors import TykeError
from tyke.core.events import Event, Question, RunIO
from tyke.core.handle import RunHandle
from tyke.frontends.chat.transcript import Transcript

BACKLOG = 10  # blocks that a job may be ahead of the screen
SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


class Worker:
    def __init__(
        self, transcript: Transcript, listener: Callable[[Event | Question], None] | None = None
    ) -> None:
        """`listener` hears the events and questions of each job."""
        self.transcript, self._listener = transcript, listener
        self.handle: RunHandle[object] = RunHandle(lambda io: None)  # of the job that is running
        self._jobs: deque[Callable[[], object]] = deque()
        self._lock, self._began = threading.Lock(), 0.0
        self._thread: threading.Thread | None = None

    @property
    def cancel(self) -> CancelToken:
        return self.handle.io.cancel

    @property
    def waiting(self) -> int:
        return len(self._jobs)

    @property
    def busy(self) -> bool:
        return self._thread is not None

    @property
    def activity(self) -> str:
        """A line that says what is going on, if it has gone on long enough to wonder."""
        seconds = time.monotonic() - self._began
        if not self.busy or seconds < 0.2:
            return ""
        doing = "Stopping" if self.cancel.cancelled else self.transcript.status or "Working"
        count = len(self._jobs) + len(self.handle.io.steering)
        queued = f" · {count} queued" if count else ""
        mark = SPINNER[int(seconds * 8) % len(SPINNER)]
        return f"{mark} {doing} · {seconds:.0f} s{queued} · Esc stops"

    def start(self, job: Callable[[], object]) -> None:
        with self._lock:
            self._jobs.append(job)
            if self._thread is None:
                self._began = time.monotonic()
                self._thread = threading.Thread(target=self._work, daemon=True)
                self._thread.start()

    def interrupt(self) -> None:
        """Stop the job that is running, and drop those that wait for it."""
        with self._lock:
            dropped = len(self._jobs) + len(self.handle.io.steering)
            self.handle.io.steering.clear()
            self._jobs.clear()
            self.cancel.cancel()
        if dropped:
            self.transcript.say(f"Dropped {dropped} queued. ↑ brings a line back.", "yellow")

    def close(self) -> None:
        """Interrupt, and give the job time to end its processes and its undo step."""
        thread = self._thread
        self.interrupt()
        if thread:
            thread.join(10)

    def keep_pace(self) -> None:
        """Wait for the screen, or an interrupt would be followed by pages of old text."""
        while len(self.transcript.waiting) > BACKLOG and not self.cancel.cancelled:
            time.sleep(0.002)

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._jobs:
                    self._thread = None
                    return
                self.handle = RunHandle(partial(_do, self._jobs.popleft()), listener=self._listener)
                self._began = time.monotonic()
            problem, style = "", "red"
            try:
                self.handle.start(lambda work: work()).result()  # on this thread
            except Cancelled:
                problem, style = "Interrupted.", "yellow"
            except (TykeError, OSError) as error:
                problem = str(error)
            except (Exception, SystemExit) as error:  # a bug must not cost the conversation
                import traceback

                brief = f"Unexpected {error!r}. -v shows where."
                problem = traceback.format_exc() if self.transcript.verbose else brief
            self.transcript.end()
            self.transcript.say(problem, style)


def _do(job: Callable[[], object], io: RunIO) -> object:
    return job()
