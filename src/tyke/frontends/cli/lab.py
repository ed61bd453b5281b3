"""`tyke lab`: serves the lab or a workshop, or exports the lab as a static site."""

import argparse
import os
import re
import socket
import threading
import webbrowser
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tyke.agent.packaging import PackedFile, mask_secrets
from tyke.config.options import Options
from tyke.config.settings import Settings
from tyke.core import paths
from tyke.core.codec import Redact
from tyke.core.errors import UsageError
from tyke.core.json_store import JsonStore
from tyke.frontends.cli.flags import add_run_flags, options_from
from tyke.frontends.lab import carried
from tyke.frontends.lab.deployment import BLANK_AGENT, private_folder
from tyke.frontends.lab.folder import AgentFolder
from tyke.frontends.lab.settings import KEYS
from tyke.frontends.terminal.screen import Screen
from tyke.safety.secrets import Secrets
from tyke.spec import lookup
from tyke.spec.agent_file import HEADER_FILES, header_file
from tyke.spec.naming import given_name

DEFAULT_AGENT = "my-agent"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("agent", nargs="?", metavar="AGENT", help="a folder agent, or a name for a new one")
    add("--port", type=int, metavar="N", help="default: 3000 or the next free one; 0 for any")
    add("--no-open", action="store_true", help="do not open a browser")
    add("--password", metavar="WORD", help="hold a workshop: each visitor gets an agent")
    add("--host", metavar="ADDRESS", help="listen here, not on loopback; needs --password")
    add("--allow-name", action="append", metavar="NAME", help="a name that leads to this server")
    add("--export", type=Path, metavar="DIR", help="write the lab as a static site")
    add("--pyodide", type=Path, metavar="PATH", help="for --export: a local copy of Pyodide")
    add_run_flags(parser)


def main(args: argparse.Namespace) -> int:
    _check(args)
    options, screen = options_from(args), Screen("error" if args.quiet else "info")
    root = (args.cwd or Path.cwd()).expanduser().resolve()
    home, starter = _home(args.agent or DEFAULT_AGENT, root), BLANK_AGENT
    if args.export or args.password:
        redact = _host_secrets(home, root, options).redact
        options = replace(options, system=options.system and mask_secrets(options.system, redact))
        starter = _starter(home, redact, screen) if args.agent else starter
    if args.export:
        from tyke.frontends.lab.export import export

        options = carried.into_site(home, root, options, screen.emit)
        export(args.export.expanduser(), options, starter, args.password, args.pyodide, screen.emit)
        print(args.export)
        screen.say("Put that folder on any static host, under any path.")
        return 0

    from tyke.frontends.lab import auth, server

    host = args.host or "127.0.0.1"
    listener, entry = server.bind(host, args.port), ""
    port = listener.getsockname()[1]
    names = ["localhost", *(args.allow_name or ())]
    who: auth.Owner | auth.Workshop
    if args.password:
        options = carried.into_workshop(home, options, screen.emit) if args.agent else options
        who = auth.Workshop(
            args.password.strip(),
            options,
            starter,
            lambda text: screen.say(f"For a visitor: {text}", "error", "red"),
        )
        names += [host, machine := socket.gethostname(), f"{machine}.local"]
        note = f"A workshop. The visitors' agents are kept in {who.root}."
    else:
        note = f"{'The agent' if header_file(home) else 'A new agent'} lives in {home}."
        who = auth.Owner(home, options, port)
        entry = f"?token={who.token}"
    here = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = f"http://{f'[{here}]' if ':' in here else here}:{port}/{entry}"
    print(url, flush=True)
    screen.say(f"{note} Ctrl-C stops the lab.")
    if host in ("0.0.0.0", "::"):
        screen.say(f"Visitors open this machine's name or address, with :{port} after it.")
    if not args.no_open:  # a text browser would not return
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    server.serve(who, listener, names)
    return 0


def _check(args: argparse.Namespace) -> None:
    keys = args.openai_key or args.anthropic_key or args.gemini_key
    problems = {
        "--host would open the lab to the network, so it needs --password.": (
            args.host is not None and not args.password
        ),
        "--password needs a word.": args.password is not None and not args.password.strip(),
        "--port takes 0 to 65535.": not 0 <= (args.port or 0) <= 65535,
        "--pyodide goes with --export.": args.pyodide and not args.export,
        "An export holds no key: each visitor gives their own, in Settings.": args.export and keys,
    }
    if found := [text for text, wrong in problems.items() if wrong]:
        raise UsageError(found[0])


def _home(name: str, root: Path) -> Path:
    """The folder of the agent that `name` means. Its header is not read: it may need mending."""
    if re.search(r"[/\\]|^[.~]|\.(agent|md)$", name):
        folder = root / os.path.expanduser(name)
    else:
        known = list(lookup.everywhere(root))
        named = [at for stem, at in known if stem.lower() == name.lower()]
        for _, at in known:
            with suppress(UsageError):
                named += [at] * (at.is_dir() and given_name(at).lower() == name.lower())
        named.sort(key=lambda at: not at.is_dir())
        folder = named[0] if named else paths.config_dir() / "agents" / name
    folder = (folder.parent if folder.name == HEADER_FILES[0] else folder).resolve()
    if folder.is_file():
        raise UsageError(f"{name} is a single file, and the lab raises folders. Use a new name.")
    if folder.is_dir() and any(folder.iterdir()) and not header_file(folder):
        raise UsageError(f"{folder} holds other files and no AGENT.md. Name a new folder.")
    return folder


def _host_secrets(home: Path, root: Path, options: Options) -> Secrets:
    """All that visitors must not get: stored secrets, and each provider key that can be found."""
    keys = [key for at in (root, home) for key in Settings(at, options.keys).provider_keys()]
    in_the_lab = JsonStore(private_folder(home) / "settings.json").read()
    return Secrets("", [*keys, *((name, in_the_lab.get(name, "")) for name in KEYS)])


def _starter(home: Path, redact: Redact, screen: Screen) -> dict[str, PackedFile]:
    """The files with which each visitor starts."""
    if not header_file(home):
        raise UsageError(f"There is no agent in {home} to copy. Leave AGENT out for a blank one.")
    files, masked = AgentFolder(home).contents(redact)
    for name in masked:
        screen.say(f"A secret in {name} is masked in the visitors' copy.", "warn", "yellow")
    return files
