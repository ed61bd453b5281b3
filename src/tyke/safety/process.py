"""Runs a program with no terminal, streams what it prints, and stops it on time or on demand."""

import codecs
import os
import queue
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from tyke.core.cancel import CancelToken
from tyke.core.errors import ToolError

# Gets each piece of output, on the caller's thread. A string that it returns goes to stdin.
OutputListener = Callable[[str], object]

# Nobody can press a key, so nothing may wait for one.
UNATTENDED = {
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER"), "cat"),
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
    "GIT_TERMINAL_PROMPT": "0",
    "DEBIAN_FRONTEND": "noninteractive",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PYTHONUNBUFFERED": "1",  # or what was printed before a time-out is lost
}
CMD_OPTIONS = ("/d", "/s", "/c")  # with /s, cmd strips the outer quotes and leaves the rest alone
# Runs its arguments, and kills their process group when the other end of stdin is closed.
LIFELINE = 'exec 3<&0 </dev/null; ( (read _ <&3; kill -9 0) >/dev/null 2>&1 & ); exec "$@" 3<&-'
CHUNK = 65_536
BACKLOG = 4  # chunks read ahead; past that, the program waits for its listener
LAST_READ = 0.25  # seconds to wait for output, once the program has gone and left a job behind


def command_line(command: str) -> list[str]:
    """The arguments that hand `command` to this machine's shell."""
    if sys.platform == "win32":
        return [os.environ.get("COMSPEC", "cmd"), *CMD_OPTIONS, command]
    return [shutil.which("bash") or "/bin/sh", "-c", command]


def shell_name() -> str:
    return Path(command_line("")[0]).stem.lower()


def windows_line(argv: Sequence[str]) -> str:
    """Popen would escape a quote as \\", which cmd takes for a backslash and a quote."""
    if tuple(argv[1:-1]) != CMD_OPTIONS:
        return subprocess.list2cmdline(argv)
    return f'{subprocess.list2cmdline(argv[:-1])} "{argv[-1]}"'


def stream(command: str, cwd: Path, listener: OutputListener, cancel: CancelToken) -> int:
    """Run a command that a person typed: unconfined, with their environment and no time limit."""
    code = run(command_line(command), cwd, os.environ, listener, cancel, leave_jobs=True)
    assert code is not None
    return code


def run(
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    listener: OutputListener,
    cancel: CancelToken,
    *,
    timeout: float | None = None,
    feed: str | None = None,
    fds: Sequence[int] = (),
    leave_jobs: bool = False,
    lifeline: bool = False,
) -> int | None:
    """The exit status, or None after a time-out. Stdin is empty unless `feed` opens it.

    With `lifeline`, which takes the place of `feed`, the program ends even if tyke is killed.
    """
    cancel.check()
    if lifeline and sys.platform != "win32":
        argv, feed = ["/bin/sh", "-c", LIFELINE, "sh", *argv], ""
    try:
        child = subprocess.Popen(
            windows_line(argv) if sys.platform == "win32" else argv,
            cwd=cwd,
            env={**env, **UNATTENDED},
            stdin=subprocess.DEVNULL if feed is None else subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=fds,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:  # too long, a NUL in it, or its folder has gone
        raise ToolError(f"The command could not start: {error}.") from error
    running = _Running(child, leave_jobs)
    try:
        with cancel.hook(running.kill):
            code = running.follow(listener, feed, timeout, cancel)
    except BaseException:
        running.kill()
        raise
    finally:
        running.abandon()
    cancel.check()
    return code


class _Running:
    """Threads do all the blocking, as Windows cannot select on a pipe."""

    def __init__(self, child: "subprocess.Popen[bytes]", leave_jobs: bool) -> None:
        self.child, self.leave_jobs = child, leave_jobs
        self.news: queue.SimpleQueue[bytes | int] = queue.SimpleQueue()  # output, or the status
        self.replies: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self.room = threading.Semaphore(BACKLOG)
        self.silent, self.abandoned = threading.Event(), False

    def follow(
        self, listener: OutputListener, feed: str | None, timeout: float | None, cancel: CancelToken
    ) -> int | None:
        for job in (self._read, self._wait, *([] if feed is None else [self._write])):
            threading.Thread(target=job, daemon=True).start()
        self.replies.put(feed)
        decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        deadline = time.monotonic() + (timeout or threading.TIMEOUT_MAX / 2)
        code, late, open_, last_bytes = None, False, True, CHUNK * (BACKLOG + 2)
        while code is None or (open_ and last_bytes > 0):
            cancel.check()
            if code is None and not late and time.monotonic() >= deadline:
                late = True
                self.kill()
            try:
                wait = LAST_READ if late else max(deadline - time.monotonic(), 0)
                item = self.news.get(timeout=wait if code is None else min(wait, LAST_READ))
            except queue.Empty:
                if code is None:
                    continue
                break
            if isinstance(item, int):
                code, deadline = item, time.monotonic() + LAST_READ
                continue
            self.room.release()
            open_, began = bool(item), time.monotonic()
            last_bytes -= 0 if code is None else len(item)
            if (text := decode(item, not item)) and isinstance(reply := listener(text), str):
                self.replies.put(reply)
                deadline += time.monotonic() - began  # a person may have been asked
        if late or code is None:
            return None
        return code if code >= 0 else 128 - code  # as shells report a signal

    def kill(self) -> None:
        with suppress(OSError):
            if sys.platform == "win32":
                tree = ["taskkill", "/T", "/F", "/PID", str(self.child.pid)]
                subprocess.run(tree, capture_output=True)
            else:
                os.killpg(self.child.pid, signal.SIGKILL)

    def abandon(self) -> None:
        self.abandoned = True
        self.room.release()
        self.replies.put(None)
        self.silent.wait(0.1)  # the pipe closes when the last process that holds it has died

    def _read(self) -> None:
        assert self.child.stdout
        with self.child.stdout as pipe:
            # A job that was left running is still read, or its next print would end it.
            while chunk := os.read(pipe.fileno(), CHUNK):
                if not self.abandoned:
                    self.news.put(chunk)
                    self.room.acquire()
        self.silent.set()
        self.news.put(b"")

    def _write(self) -> None:
        assert self.child.stdin
        with suppress(OSError), self.child.stdin as pipe:
            for reply in iter(self.replies.get, None):
                pipe.write(reply.encode())
                pipe.flush()

    def _wait(self) -> None:
        # Not on the main thread, where Popen.wait holds a KeyboardInterrupt back for 250 ms.
        code = self.child.wait()
        if not self.leave_jobs:
            self.kill()
        self.news.put(code)
