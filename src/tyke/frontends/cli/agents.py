"""`tyke agents`."""

import argparse
from pathlib import Path

from tyke.core.errors import UsageError
from tyke.frontends.terminal.lines import shorten, table
from tyke.frontends.terminal.screen import Screen
from tyke.spec import lookup
from tyke.spec.agent_file import load


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cwd", type=Path, default=Path(), metavar="DIR", help="the workspace")


def main(args: argparse.Namespace) -> int:
    root, screen = args.cwd.resolve(), Screen()
    rows: dict[str, list[str]] = {}
    for name, place in lookup.everywhere(root):
        where = place.relative_to(root) if place.is_relative_to(root) else place
        try:
            agent = load(place)
        except UsageError as error:
            screen.say(str(error), "warn", "yellow")
            rows.setdefault(name, [name, str(where), "(cannot be read)"])
            continue
        for warning in agent.warnings:
            screen.say(warning, "warn", "yellow")
        source = "bundled" if place.parent == lookup.BUNDLED else str(where)
        rows.setdefault(name, [name, source, shorten(agent.description, 60)])
    print(table(rows.values()))
    return 0
