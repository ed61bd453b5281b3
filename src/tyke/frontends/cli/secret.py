"""`tyke secret set | list | remove`."""

import argparse
import sys
from pathlib import Path
from urllib.parse import urlsplit

from tyke.core.errors import UsageError, suggest
from tyke.core.events import Question
from tyke.core.frontmatter import decode
from tyke.core.program import command
from tyke.frontends.terminal.lines import table
from tyke.frontends.terminal.questions import terminal_ask
from tyke.frontends.terminal.screen import Screen
from tyke.safety.secrets import Secrets, check_name, masked

LONGEST = 16_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("action", choices=("set", "list", "remove"), help="set asks for the value, or reads stdin")
    add("name", nargs="?", metavar="NAME")
    add("--host", action="append", default=[], metavar="H", help="a host that it may be sent to")


def main(args: argparse.Namespace) -> int:
    secrets = Secrets()
    stored = secrets.everyones()
    if args.action == "list":
        rows = [
            [name, masked(value), ", ".join(hosts) or "no host yet", Path(owner).stem]
            for owner, own in stored.items()
            for name, (value, hosts) in own.items()
        ]
        print(table(rows) or "No secrets yet.")
    elif not args.name:
        raise UsageError(f"Name the secret: {command('secret')} {args.action} NAME")
    elif args.action == "set":
        check_name(args.name)  # before the person has typed its value
        hosts = tuple(_host(host) for host in args.host)
        secrets.set(args.name, _value(args.name), hosts)
        Screen().say(f"Saved {args.name}.")
    elif owners := [owner for owner, own in stored.items() if args.name in own]:
        for owner in owners:
            Secrets(owner).remove(args.name)
        Screen().say(f"Removed {args.name}.")
    else:
        names = [name for own in stored.values() for name in own]
        raise UsageError(f'No secret "{args.name}".{suggest(args.name, names)}')
    return 0


def _value(name: str) -> str:
    if sys.stdin.isatty() and (ask := terminal_ask()):
        return ask(Question(f"The value of {name} (hidden)", kind="secret")).text
    data = sys.stdin.buffer.read(LONGEST + 1)
    if len(data) > LONGEST:
        raise UsageError(f"A secret can be {LONGEST:,} bytes at most.")
    try:
        return decode(data).strip()
    except UnicodeError:
        raise UsageError("A secret must be text, in UTF-8.") from None


def _host(given: str) -> str:
    try:
        if host := urlsplit(given if "://" in given else f"//{given}").hostname:
            return host
    except ValueError:
        pass
    raise UsageError(f'"{given}" is not a host such as api.example.com.')
