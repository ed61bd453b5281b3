"""`tyke mcp`: offers agents as tools to any MCP client, or approves a project's own servers."""

import argparse
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core.errors import UsageError, suggest
from tyke.core.events import RunIO
from tyke.frontends.cli import offered
from tyke.frontends.cli.flags import add_run_flags, level_from, options_from
from tyke.frontends.terminal.questions import terminal_ask
from tyke.frontends.terminal.screen import Screen
from tyke.safety import trust
from tyke.spec import agent_file, lookup

DEEPEST = 3
DEPTH = "TYKE_MCP_DEPTH"  # how many tykes stand above this one: each counts it up for its servers


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("agents", nargs="*", metavar="AGENT", help="default: all that can be found from here")
    add("--trust", action="store_true", help="approve their MCP servers and .mcp.json's, and exit")
    add("--login", metavar="SERVER", help="log in to a hosted server of theirs, and exit")
    add("--logout", metavar="SERVER", help="revoke and delete that login, and exit")
    add("--no-log", action="store_true", help="keep no record of the conversations")
    add_run_flags(parser)


def main(args: argparse.Namespace) -> int:
    options = replace(options_from(args), log=not args.no_log, priced=False)
    screen = Screen(level_from(args, os.environ.get("LOG_LEVEL")))
    if args.trust:
        _trust([Session(replace(options, agent=name)) for name in args.agents or [None]], screen)
        return 0
    if name := args.login or args.logout:
        _login(name, bool(args.login), _login_sessions(args.agents, options), screen)
        return 0
    if int(os.environ.get(DEPTH, 0)) > DEEPEST:
        raise UsageError(f"Agents serve each other more than {DEEPEST} deep. Is it a circle?")
    # Whatever a user's function prints, even as it is imported, must miss the client.
    wire = os.dup(1)
    os.dup2(2, 1)
    sessions = offered.sessions(args.agents, options, screen, "tool")
    screen.say(f"Serving {', '.join(sessions)} over MCP, on stdin and stdout.")
    from tyke.frontends.cli.mcp_server import serve

    serve(sessions, wire, screen.level)
    return 0


def _trust(sessions: list[Session], screen: Screen) -> None:
    from tyke.extensions.mcp import McpServers
    from tyke.extensions.mcp.config import FILE

    claims: dict[tuple[Path, str, str], Session] = {}
    for each in sessions:
        servers = McpServers(each.agent, each.options, each.workspace.root, each.tool_names)
        claims |= {entry.claim: each for entry in servers.declared(each.secrets, screen.emit)}
    if not claims:
        raise UsageError(f"There is no server to approve. Name an agent, or write {FILE}.")
    for (source, what, detail), session in claims.items():
        trust.record(source, what, detail)
        screen.say(f"{source} may now {what}: {session.redact(detail)}")


def _login_sessions(names: list[str], options: Options) -> list[Session]:
    """With no name: the default agent, which has .mcp.json's servers, and then all the others."""
    root = (options.cwd or Path.cwd()).expanduser().resolve()
    agents = [lookup.find(name, root) for name in names] or [agent_file.default()]
    for _, place in () if names else lookup.everywhere(root):
        with suppress(UsageError):
            agents += [agent for agent in [agent_file.load(place)] if agent.mcp_servers]
    return [Session(options, agent=agent) for agent in agents]


def _login(name: str, entering: bool, sessions: list[Session], screen: Screen) -> None:
    from tyke.extensions.mcp import McpServers
    from tyke.extensions.mcp import config as mcp_config

    found: dict[str, tuple[mcp_config.ServerEntry, Session]] = {}
    for each in reversed(sessions):
        servers = McpServers(each.agent, each.options, each.workspace.root, each.tool_names)
        found |= {
            entry.name: (entry, each) for entry in servers.declared(each.secrets, screen.emit)
        }
    if name not in found:
        raise UsageError(
            f'No MCP server "{name}" is in {mcp_config.FILE} or a header.{suggest(name, found)}'
        )
    entry, session = found[name]
    root, io = session.workspace.root, RunIO(screen.emit, terminal_ask())
    server = mcp_config.server_of(entry, session.agent, root, session.options.offline)
    if not (url := server.url):
        raise UsageError(f"{name} is a program. Only a server with a `url` has a login.")
    from tyke.extensions.mcp import oauth

    if not entering:
        screen.say(f"Logged out of {name}." if oauth.log_out(url) else f"Not logged in to {name}.")
    elif mcp_config.is_trusted(entry._replace(needed=True), session.identity, root, io):
        oauth.log_in(url, server.oauth, lambda at: screen.say(f"Log in at {at}", "error", "bold"))
        screen.say(f"Logged in to {name}.")
