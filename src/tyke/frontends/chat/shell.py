"""The person's own commands: unconfined, with a folder and variables that last between them."""

import os
import sys
from pathlib import Path

from tyke.frontends.chat.worker import Worker

KEPT = 100_000  # characters at the end of the output


class UserShell:
    def __init__(self, root: Path) -> None:
        self.root = self.cwd = root
        self.env = dict(os.environ)

    def run(self, command: str, worker: Worker) -> str:
        """Stream the output to the worker's transcript, and return its end."""
        from shlex import quote
        from tempfile import TemporaryFile

        from tyke.safety import process

        transcript, printed = worker.transcript, ""

        def listen(text: str) -> None:
            nonlocal printed
            printed = (printed + text)[-KEPT:]
            for at in range(0, len(text), 500):
                worker.cancel.check()
                transcript.output(text[at : at + 500])
                worker.keep_pace()

        if not self.cwd.is_dir():
            gone, self.cwd = self.cwd, self.root
            transcript.say(f"{gone} has gone, so nothing was run. Back in {self.root}.", "yellow")
            return ""
        transcript.status = "Running"
        with TemporaryFile() as left:  # nameless, as the variables may hold keys
            fds = [] if sys.platform == "win32" else [left.fileno()]
            if fds:
                command = f"trap '/usr/bin/env -0 >/dev/fd/{fds[0]}' EXIT; eval {quote(command)}"
            argv = process.command_line(command)
            code = process.run(
                argv, self.cwd, self.env, listen, worker.cancel, fds=fds, leave_jobs=True
            )
            left.seek(0)
            pairs = (entry.partition("=") for entry in os.fsdecode(left.read()).split("\0"))
        if env := {name: value for name, _, value in pairs if name not in ("", "SHLVL")}:
            self.env, self.cwd = env, Path(env.get("PWD", self.cwd))
        transcript.end()
        ending = f"Exit status {code}." if code else ""
        transcript.say(ending, "red")
        return printed + ending
