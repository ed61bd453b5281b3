"""`tyke serve`: offers agents as models to any client of OpenAI's Chat Completions."""

import argparse
import os
import re
import secrets
import socket
import sys
from contextlib import redirect_stdout
from dataclasses import replace

from tyke.core.errors import UsageError
from tyke.frontends.cli import offered
from tyke.frontends.cli.flags import add_run_flags, level_from, options_from
from tyke.frontends.terminal.screen import Screen

KEY = "TYKE_SERVE_KEY"
PORT = 8953


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("agents", nargs="*", metavar="AGENT", help="default: all that can be found from here")
    add("--port", type=int, default=PORT, metavar="N", help=f"default: {PORT}; 0 takes a free one")
    add(
        "--allow-origin",
        action="append",
        type=_origin,
        metavar="URL",
        help="let the web page at this origin call the server",
    )
    add("--no-log", action="store_true", help="keep no record of the conversations")
    add_run_flags(parser)


def main(args: argparse.Namespace) -> int:
    options = replace(options_from(args), log=not args.no_log, priced=False)
    screen = Screen(level_from(args, os.environ.get("LOG_LEVEL")))
    given = os.environ.pop(KEY, "").strip()  # no program that an agent starts inherits it
    if not re.fullmatch("[!-~]*", given):
        raise UsageError(f"{KEY} goes in a header, so it must be ASCII with no spaces.")
    key, out = given or f"tyke-{secrets.token_urlsafe(24)}", sys.stdout
    with redirect_stdout(sys.stderr), _listen(args.port) as listener:
        sessions = offered.sessions(args.agents, options, screen, "model")
        from tyke.frontends.serve import Server

        server = Server(sessions, key, args.allow_origin or (), screen.level)
        if not given:
            print(f"{KEY}={key}", file=sys.stderr, flush=True)
        print(f"http://127.0.0.1:{listener.getsockname()[1]}/v1", file=out, flush=True)
        screen.say(f"Serving {', '.join(sessions)}. Ctrl-C stops the server.")
        server.run([listener])
    return 0


def _listen(port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise UsageError("--port takes 0 to 65535.")
    try:
        listener = socket.create_server(("127.0.0.1", port), backlog=1024)
    except OSError as error:
        why = os.strerror(error.errno or 0)
        raise UsageError(f"Cannot listen on port {port}: {why}. Choose another --port.") from None
    # Connections inherit this. Without it, a small chunk can wait 40 ms for the last one's ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _origin(text: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9+.-]*://[^/*\s]+", origin := text.lower().rstrip("/")):
        raise argparse.ArgumentTypeError(f'must be like http://localhost:3000, not "{text}"')
    return origin
