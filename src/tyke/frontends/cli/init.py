"""`tyke init`: adds a guide from which a coding assistant can write and test agents."""

import argparse
import json
import re
from contextlib import suppress
from pathlib import Path

from tyke.core.atomic import write_atomic
from tyke.core.errors import UsageError
from tyke.extensions.project_notes.notes import GUIDE
from tyke.spec import agent_file, lookup
from tyke.spec.agent_file import AgentSpec

# Codex reads AGENTS.md. Claude Code and Gemini CLI each read a file of their own, where @ imports.
POINTERS = {"CLAUDE.md": "@AGENTS.md", "GEMINI.md": "@./AGENTS.md"}
OPEN, CLOSE = (
    "<!-- tyke init, version 1: running it again rewrites this part -->",
    "<!-- /tyke init -->",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cwd", type=Path, default=Path(), metavar="DIR", help="the project")
    parser.add_argument(
        "--trust",
        nargs="*",
        metavar="AGENT",
        help="instead, trust .claude and the functions of the project's agents, or only AGENT's",
    )


def main(args: argparse.Namespace) -> int:
    root = args.cwd.expanduser().resolve()
    if not root.is_dir():
        raise UsageError(f"{root} is not a folder.")
    if args.trust:
        _trust_functions([lookup.find(name, root) for name in args.trust])
        return 0
    if args.trust is not None:
        return _trust(root)
    if (root / "AGENT.md").exists():
        raise UsageError("In an agent's folder the guide would join its prompt. Go up a folder.")
    guide = Path(__file__).with_name("guide.md").read_text("utf-8").strip()
    changes: dict[Path, tuple[str, bytes, bytes]] = {}
    for name, part in {"AGENTS.md": guide, **POINTERS}.items():
        path = (root / name).resolve()
        if not path.is_relative_to(root):
            raise UsageError(f"{name} is a link out of this folder, to {path}. Run it there.")
        if path not in changes:  # one is often a link to another
            old = path.read_bytes() if path.exists() else b""
            changes[path] = name, old, _with(part, old, name)
    for path, (name, old, new) in changes.items():
        if new != old:
            write_atomic(path, new)
        print(
            f"{name} is up to date." if new == old else f"{'Added to' if old else 'Made'} {name}."
        )
    return 0


def _trust(root: Path) -> int:
    from tyke.extensions.claude_code import approval, settings
    from tyke.safety.workspace import claude_folders, project_folders

    claims = [approval.claim(settings.load(folder, root)) for folder in claude_folders(root)]
    for claim in (claims := [claim for claim in claims if claim.detail]):
        claim.record("yes")
        print(f"Trusted {claim.folder}, until it changes.\n{claim.detail}")
    agents = []
    for _, place in lookup.everywhere(root):
        with suppress(UsageError):  # it cannot run, so there is nothing to trust
            if place.is_relative_to(project_folders(root)[0]):
                agents.append(agent_file.load(place))
    if agents := [agent for agent in agents if agent.functions]:
        _trust_functions(agents)
    elif not claims:
        print("No .claude folder here has allow rules or programs to trust.")
    return 0


def _trust_functions(agents: list[AgentSpec]) -> None:
    from tyke.agent.function_files import FunctionFile

    for agent in agents:
        if not (agent.path and agent.functions):
            raise UsageError(f"{agent.name} has no `functions` to trust.")
        for file in (FunctionFile(path, agent.path) for path in agent.functions):
            file.record_trust()
            print(f"Trusted {', '.join(map(str, file.sources))}, until it changes.")


def _with(part: str, old: bytes, name: str) -> bytes:
    """`old` with `part` between our marks, in its own encoding and line endings."""
    codec = json.detect_encoding(old)
    text = old.decode(codec, "surrogateescape")
    if text.count("<!-- tyke init") != text.count(CLOSE):
        raise UsageError(f"{name} has lost one of the two `tyke init` marks. Remove the other too.")
    end = "\r\n" if "\r\n" in text else "\n"
    block = f"{OPEN}\n\n{part}\n\n{CLOSE}".replace("\n", end)
    if re.search(GUIDE, text):
        text = re.sub(GUIDE, lambda found: block, text, count=1)
    elif name not in POINTERS or not re.search(r"@(\./)?AGENTS\.md", text):
        text += end * bool(text) * (1 if text.endswith("\n") else 2) + block + end
    return text.encode(codec, "surrogateescape")
