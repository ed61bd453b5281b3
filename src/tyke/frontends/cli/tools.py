"""`tyke tools`."""

import argparse

from tyke.agent import build
from tyke.agent.session import Session
from tyke.frontends.cli.flags import add_run_flags, options_from
from tyke.frontends.terminal.lines import shorten, table
from tyke.frontends.terminal.questions import terminal_ask
from tyke.frontends.terminal.screen import Screen
from tyke.tools import catalog
from tyke.tools.arguments import signature


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("agent", nargs="?", metavar="AGENT", help="list this agent's tools alone")
    add_run_flags(parser)


def main(args: argparse.Namespace) -> int:
    if args.agent or args.tools or args.functions:
        session = Session(options_from(args))
        session.conversation.path = None
        with session.open_run(Screen().emit, terminal_ask(), dry_run=False) as (opened, run):
            specs = opened.request(run).tools
    else:
        specs = [build.load_tool(name).spec for name in catalog.BUILT_IN]
    sets = {
        tool: name for name in ("files", "code", "web", "grow") for tool in catalog.select([name])
    }
    rows = [[sets.get(s.name, ""), signature(s), shorten(s.description, 60)] for s in specs]
    print(table(rows) or "No tools.")
    return 0
