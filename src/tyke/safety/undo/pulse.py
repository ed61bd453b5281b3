"""Notes when a run was last alive, so that what follows a kill is not taken for its work."""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

BEAT = 1.0  # seconds
# If stdin ends with no line, tyke has died: note the time, and record the call's changes at once.
WATCHDOG = 'read -r _ || { echo >"$0" && exec "$@"; }'
RECOVER = """import sys; sys.path.append(sys.argv[1])
from pathlib import Path; from tyke.safety.undo import UndoHistory
UndoHistory(Path(sys.argv[2]), Path(sys.argv[3])).steps()"""


class Pulse:
    """The heartbeat is for when the watchdog dies too, as in a power cut, or cannot start."""

    def __init__(self, folder: Path, step: str, root: Path) -> None:
        self._path, self._over = _path(folder, step), threading.Event()
        self._watchdog: subprocess.Popen[bytes] | None = None
        self._path.touch(0o600)
        self.beat()
        if sys.platform == "emscripten":
            return
        threading.Thread(target=self._keep_beating, daemon=True).start()
        places = map(str, (Path(__file__).parents[3], root, folder))
        recover = [sys.executable, "-I", "-c", RECOVER, *places]
        with suppress(OSError):  # Windows has no sh
            self._watchdog = subprocess.Popen(
                ["/bin/sh", "-c", WATCHDOG, self._path, *recover],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
            )

    def beat(self) -> None:
        until = time.time() + BEAT
        with suppress(OSError):
            os.utime(self._path, (until, until))

    def close(self) -> None:
        self._over.set()
        if self._watchdog:
            self._watchdog.communicate(b"\n")

    def _keep_beating(self) -> None:
        while not self._over.wait(BEAT / 2):
            self.beat()


def ended_ns(folder: Path, step: str) -> int | None:
    """When a dead run's work ended. None for a run of a tyke that did not note it."""
    try:
        return _path(folder, step).stat().st_mtime_ns
    except OSError:
        return None


def remove(folder: Path, step: str) -> None:
    _path(folder, step).unlink(missing_ok=True)


def _path(folder: Path, step: str) -> Path:
    return folder / f"{step}.pulse"
