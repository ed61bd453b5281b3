"""Background jobs: commands that outlive their call, and the `job` tool that reads or stops one."""

from __future__ import annotations

import os
import shutil
import stat
import sys
import threading
import time
from collections.abc import Set
from contextlib import suppress
from typing import TYPE_CHECKING

from tyke.core.cancel import Cancelled, CancelToken
from tyke.core.errors import ToolError, TykeError
from tyke.core.resources import Resources
from tyke.safety.plan import Plan, Right, ToolOutput
from tyke.tools.base import ToolContext

if TYPE_CHECKING:
    from tyke.safety.sandbox import Shell
    from tyke.safety.undo.background import JobRecorder

MOST_RUNNING = 16
WAIT = 2.0  # seconds for new output; each look in a row that finds none adds as much again
LONGEST_WAIT = 30.0
SETTLE = 0.3  # seconds for the rest, once some has come
STOPPING = 5.0


def job(context: ToolContext, id: int, stop: bool = False) -> Plan:
    """Get a background job's new output, or stop it."""
    found = _find(context.resources, id)

    def run() -> ToolOutput:
        if stop:
            found.stop()
        return found.look(context)

    return Plan("read", run, timeout=None)


def list_jobs(resources: Resources) -> list[BackgroundJob]:
    """Every job of the session, oldest first, whether or not it still runs."""
    jobs: Jobs | None = resources.peek("jobs")
    return list(jobs.started) if jobs else []


def stop_job(resources: Resources, id: int) -> BackgroundJob:
    """End a job and all that it started. ToolError if there is none of that number."""
    found = _find(resources, id)
    found.stop()
    return found


def beside_jobs(resources: Resources) -> bool:
    """Whether localhost should mean the sandbox's private network, rather than the machine."""
    jobs = list_jobs(resources)
    on_the_machine = any(each.running and "net" in each.held for each in jobs)
    return not on_the_machine and any("net" not in each.wanted | each.held for each in jobs)


def start(context: ToolContext, command: str, held: Set[Right], wanted: Set[Right]) -> ToolOutput:
    """Start a job with the rights `held`, and report its first output."""
    started = context.resources.get("jobs", Jobs).add(context, command, held, wanted)
    first = started.look(context)
    if not first.pending:
        return first
    advice = f"It goes on in the background. Read or stop it with job(id={started.id})."
    return ToolOutput(f"{first.text}\n{advice}", pending=True)


def _find(resources: Resources, id: int) -> BackgroundJob:
    jobs = list_jobs(resources)
    if not 0 < id <= len(jobs):
        known = "\n".join(map(str, jobs[-MOST_RUNNING:]))
        others = f"There are:\n{known}" if jobs else "None has started since tyke did."
        raise ToolError(f"There is no job {id}. {others}")
    return jobs[id - 1]


class Jobs:
    """The jobs of one session, which end when it is closed."""

    def __init__(self) -> None:
        self.started: list[BackgroundJob] = []
        self._lock = threading.Lock()

    def add(
        self, context: ToolContext, command: str, held: Set[Right], wanted: Set[Right]
    ) -> BackgroundJob:
        with self._lock:
            if sum(each.running for each in self.started) >= MOST_RUNNING:
                raise ToolError(f"{MOST_RUNNING} jobs are running already. Stop one first.")
            self.started.append(
                BackgroundJob(len(self.started) + 1, context, command, held, wanted)
            )
            return self.started[-1]

    def close(self) -> None:
        for each in self.started:
            each.stop()


class BackgroundJob:
    def __init__(
        self, id: int, context: ToolContext, command: str, held: Set[Right], wanted: Set[Right]
    ) -> None:
        from tyke.tools.builtin.capture import Capture

        self.id, self.command, self.held, self.wanted = id, command, held, wanted
        self.code: int | None = None  # None while it runs, and if it was stopped
        self._readonly, self._began = context.mode == "plan", time.monotonic()
        self._agreed = context.agreed
        self._capture, self._lock, self._cancel = Capture(context), threading.Lock(), CancelToken()
        self._news, self._over = threading.Event(), threading.Event()
        self._quiet_looks, self._told = 0, set[str]()
        self._recorder = None if self._readonly else _recorder(context, held)
        threading.Thread(target=self._live, args=(context.shell(),), daemon=True).start()

    @property
    def running(self) -> bool:
        return not self._over.is_set()

    @property
    def status(self) -> str:
        if self.running:
            return f"running for {time.monotonic() - self._began:,.0f} s"
        return "stopped" if self.code is None else f"exit {self.code}"

    def __str__(self) -> str:
        return f"{self.id}  {self.status}  {' '.join(self.command.split())[:200]}"

    def stop(self) -> None:
        self._cancel.cancel()
        self._over.wait(STOPPING)

    def look(self, context: ToolContext) -> ToolOutput:
        """The output since the last look, after waiting a little for some."""
        from tyke.tools.builtin import blocked

        self._wait(context.run.cancel)
        running = self.running
        with self._lock:
            self._news.clear()
            text = self._capture.take(last=not running).rstrip()
        status = self.status if running == self.running else "running"
        self._quiet_looks = 0 if text else self._quiet_looks + 1
        attempt = blocked.Attempt(
            self.command, text, self.code or 0, self.held, self.wanted, self._readonly
        )
        obstacles = [key for key in blocked.obstacles(attempt, context) if key not in self._told]
        self._told.update(obstacles)
        blocked.announce(context, obstacles)
        lines = [text or "No new output.", f"[job {self.id}: {status}]"]
        lines += [blocked.NOTES[key] for key in obstacles]
        return ToolOutput("\n".join(lines), failed=not running and bool(self.code), pending=running)

    def _wait(self, cancel: CancelToken) -> None:
        with cancel.hook(self._news.set):
            if self.running:
                self._news.wait(min(WAIT * (self._quiet_looks + 1), LONGEST_WAIT))
        cancel.check()
        self._over.wait(SETTLE)

    def _live(self, shell: Shell) -> None:
        try:
            if self._recorder:
                self._recorder.run(lambda: self._run(shell), traced=_traceable(shell))
            else:
                self._run(shell)
        except TykeError as error:
            self._fail(error)
        finally:
            self._over.set()
            self._news.set()

    def _run(self, shell: Shell) -> None:
        """Linux kills a sandbox when the thread that started it ends, so this stays with it."""
        from tyke.safety.process import command_line

        # The shell must outlast what the line starts with &, as that would end with it.
        command = self.command if sys.platform == "win32" else f"trap wait EXIT; {self.command}"
        try:
            with suppress(Cancelled):
                ended = shell.run(
                    command_line(command),
                    self._add,
                    self._cancel,
                    net="net" in self.held,
                    git="git" in self.held,
                    readonly=self._readonly,
                    agreed=self._agreed,
                    job=True,
                )
                self._add(ended.taken_back and f"\n{ended.taken_back}")
                self.code = ended.code
        except (ToolError, OSError) as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        self._add(str(error))
        self.code = 126  # as shells report a command that cannot be run

    def _add(self, text: str) -> None:
        with self._lock:
            self._capture.add(text)
            self._news.set()


def _recorder(context: ToolContext, held: Set[Right]) -> JobRecorder | None:
    from tyke.safety.undo import UndoStep

    step = context.step and context.step()
    if not isinstance(step, UndoStep):  # a batch's item works on copies
        return None
    return step.job_recorder(git="git" in held or not context.shell().confined)


def _traceable(shell: Shell) -> bool:
    """A traced job must end with tyke and gain no privileges, and sandlock traces it already."""
    program = shutil.which("bwrap")
    if not (program and shell.sandbox and shell.sandbox.name == "bubblewrap"):
        return False
    return not os.stat(program).st_mode & stat.S_ISUID
