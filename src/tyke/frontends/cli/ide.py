"""`tyke ide [DIR]`."""

import argparse
import io
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from tyke.agent.session import Session
from tyke.core import paths
from tyke.core.atomic import write_atomic
from tyke.core.errors import UsageError
from tyke.frontends.cli.flags import add_run_flags, options_from

CONFIG = """\
# tyke's settings. Left as it is, this file changes nothing: tyke then uses a running Ollama,
# or else its embedded model.
#
# For any OpenAI-compatible provider, fill in these four and start tyke again.

# The provider's key. A server of your own may need none.
api_key = ""

# Its address, such as "https://api.example.com/v1" or "http://localhost:8080/v1".
base_url = ""

# The model, as the provider spells it. With no base_url, any name that -m takes.
model = ""

# The model to try when that one is down, or a list of them. It may stay empty.
fallback = ""

# What needs your yes: preview, ask, auto or yolo.
# By default it is auto in a git repository, and ask elsewhere or for a small model.
# mode = "ask"
"""


class _Unfailing(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", nargs="?", type=Path, metavar="DIR", help="the project (default: this folder)")
    add("--agent", metavar="NAME", help="in place of coder")
    add("-c", "--continue", dest="latest", action="store_true", help="go on with the latest here")
    add("--no-log", action="store_true", help="keep no record of the conversation")
    add_run_flags(parser)


def main(args: argparse.Namespace) -> int:
    options = replace(
        options_from(args),
        agent=args.agent or (None if args.latest else "coder"),
        cwd=args.folder or args.cwd,
        resume="" if args.latest else None,
        log=not args.no_log,
    )
    session = Session(options)
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        raise UsageError('The IDE needs a terminal. In a script, use: tyke run coder "TASK"')
    from tyke.frontends.chat import commands
    from tyke.frontends.chat.controller import ChatController
    from tyke.frontends.chat.signals import heeded
    from tyke.frontends.ide.app import Ide

    controller = ChatController(session, commands.run, verbose=args.verbose)
    path = session.settings.config_path
    if not path.exists() and not path.is_symlink():
        with suppress(OSError):  # the defaults need no file
            paths.private(path.parent)
            write_atomic(path, CONFIG.encode(), 0o600)
            controller.transcript.say(f"To use your own provider, fill in {path}")
    # Textual writes here from a thread. If that dies with the terminal, the app waits for ever.
    vars(sys)["__stderr__"] = io.TextIOWrapper(
        io.BufferedWriter(_Unfailing(2, "w", False)), "utf-8"
    )
    ide = Ide(controller)
    try:
        with heeded(controller.kill):
            ide.run()
    finally:
        for copy in ide.shut():
            print(f"Your unsaved text is in {copy}", file=sys.stderr)
    if ide.failure:
        raise ide.failure
    return 130 if controller.killed else ide.return_code or 0
