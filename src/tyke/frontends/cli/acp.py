"""`tyke acp`: runs an agent inside an editor, over the Agent Client Protocol."""

import argparse
import os
from dataclasses import replace

from tyke.core.errors import UsageError
from tyke.frontends.cli.flags import add_run_flags, level_from, options_from
from tyke.frontends.terminal.screen import Screen


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("agent", nargs="?", metavar="AGENT", help="looked for in each folder that the editor opens")
    add("--no-log", action="store_true", help="keep no record of the conversations")
    add_run_flags(parser)


def main(args: argparse.Namespace) -> int:
    if args.cwd:
        raise UsageError("The editor names each session's workspace. Drop --cwd.")
    options = replace(options_from(args), log=not args.no_log, priced=False)
    from tyke.frontends.acp.stdio import serve

    serve(options, Screen(level_from(args, os.environ.get("LOG_LEVEL"))))
    return 0
