"""`tyke completion`: prints a shell's completion script, and answers it at each Tab."""

import argparse
import os
import re
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import argcomplete
from argcomplete.completers import ChoicesCompleter, DirectoriesCompleter, FilesCompleter
from argcomplete.lexers import split_line

from tyke.frontends.cli.flags import Parser
from tyke.spec import lookup
from tyke.tools import catalog


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"), help="print its script")


def main(args: argparse.Namespace) -> int:
    print(argcomplete.shellcode(["tyke"], shell=args.shell))
    return 0


def complete(commands: Mapping[str, str]) -> None:
    """Answers the script and exits. It reads the real parsers, so no flag can be missing."""
    before = split_line(os.environ["COMP_LINE"], int(os.environ["COMP_POINT"]))[3][1:]
    command = before[0] if before and before[0] in commands else ""
    top = Parser("tyke")
    parser: argparse.ArgumentParser = top
    if command:
        parser = top.add_subparsers(parser_class=argparse.ArgumentParser).add_parser(command)
    import_module(f"tyke.frontends.cli.{command or 'run'}").add_arguments(parser)

    def agents(prefix: str, parsed_args: argparse.Namespace, **_: Any) -> dict[str, str]:
        if "/" in prefix or prefix.startswith("."):
            return dict.fromkeys(FilesCompleter(("agent", "md"))(prefix), "")
        root = Path(getattr(parsed_args, "cwd", None) or ".").expanduser()
        return {name: "agent" for name, _ in lookup.everywhere(root) if name.isprintable()}

    def first_word(prefix: str, parsed_args: argparse.Namespace, **_: Any) -> dict[str, str]:
        if parsed_args.words or parsed_args.agent or parsed_args.latest:
            return {}
        return agents(prefix, parsed_args) | ({} if command else dict(commands))

    by_name = {"words": first_word, "agent": agents, "agents": agents, "tools": _tools}
    for action in parser._actions:
        shown = str(action.metavar)
        by_kind = FilesCompleter() if action.type is Path or re.search("FILE|PATH", shown) else None
        found = by_name.get(action.dest) or (DirectoriesCompleter() if shown == "DIR" else by_kind)
        if found:
            action.completer = found  # type: ignore[attr-defined]
    nothing = ChoicesCompleter([])
    argcomplete.autocomplete(top, always_complete_options=False, default_completer=nothing)


def _tools(prefix: str, **_: Any) -> list[str]:
    """The last of a list such as `files,+ba`."""
    done = re.sub(r"\w*$", "", prefix)
    return [done + name for name in (*catalog.SETS, *catalog.BUILT_IN)]
