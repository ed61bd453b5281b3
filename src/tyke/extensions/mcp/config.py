"""Reads the entries of MCP servers, in a header or .mcp.json, and asks whether they may start."""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from tyke.core.errors import ApprovalError, UsageError
from tyke.core.events import Notice, RunIO
from tyke.core.messages import Json
from tyke.net.loopback import is_loopback
from tyke.safety import trust
from tyke.safety.secrets import SHORTEST_KEY
from tyke.spec.agent_file import AgentSpec, read

if TYPE_CHECKING:
    from tyke.extensions.mcp.link import McpServer

FILE = ".mcp.json"
# An agent with all of these is a general one, and gets the project's servers unasked.
WIDE = (
    "read_file write_file edit_file delete_file move_file copy_file list_files grep "
    "bash calc web define_tool help"
).split()
DEPTH = "TYKE_MCP_DEPTH"  # how many tykes stand above a server, which may be a tyke itself
KINDS = {
    "command": str,
    "args": list,
    "cwd": str,
    "env": dict,
    "url": str,
    "headers": dict,
    "oauth": dict,
}
KIND_NAMES = {str: "text", list: "a list", dict: "a map"}
VARIABLE = r"\$\{(\w+)(?::-([^}]*))?\}"
SECRET_NAME = r"(?i)key|token|secret|passw|auth(?!or(?!iz))|credential|cookie|(?:\b|_)(?:pat|pwd)$"
# Besides PATH, HOME and a few more, which the SDK passes on.
INHERITED = r"(?i)\w+_proxy|LANG|LC_\w+|TZ|TMPDIR|XDG_\w+|SSL_CERT_\w+|NODE_EXTRA_CA_CERTS"


class ServerEntry(NamedTuple):
    """A server as it was written, with its variables not yet expanded."""

    name: str
    written: Any
    source: Path | None
    needed: bool  # the header names it, so the agent does not run without it

    @property
    def disabled(self) -> bool:
        return isinstance(self.written, dict) and bool(self.written.get("disabled"))

    @property
    def claim(self) -> tuple[Path, str, str]:
        """What a person is asked to trust."""
        detail = json.dumps(self.written, ensure_ascii=False, sort_keys=True, default=str)
        return self.source or Path(), f"use the MCP server {self.name}", detail


def read_shared(path: Path) -> Json:
    try:
        data = json.loads(read(path).strip() or "{}") if path.is_file() else {}
    except ValueError as error:
        raise UsageError(f"{path} is not JSON: {error}.") from None
    # Claude Code's plugins leave the outer key out, and VS Code calls it `servers`.
    servers = data.get("mcpServers", data.get("servers", data)) if isinstance(data, dict) else None
    if not isinstance(servers, dict):
        raise UsageError(f'{path} must have the form {{"mcpServers": {{"NAME": {{…}}}}}}.')
    return servers


def is_trusted(entry: ServerEntry, agent: str, root: Path, run: RunIO) -> bool:
    """-y is no answer here: it keeps the sandbox, and a server runs outside of it."""
    source, projects = entry.source, (root, Path.cwd())
    if not source or not any(map(source.is_relative_to, projects)) or trust.answered(*entry.claim):
        return True
    words = ["tyke", "mcp", "--trust"]
    words += [agent] if entry.needed and agent else []
    words += ["--cwd", str(projects[0])] if projects[0] != projects[1] else []
    fix = f"run `{shlex.join(words)}`"
    if entry.needed:
        trust.confirm(*entry.claim, run.ask, fix)
    elif trust.answered(*entry.claim, "no"):
        run.emit(Notice(f"You said no to the MCP server {entry.name}. To use it, {fix}.", "debug"))
        return False
    else:
        try:
            trust.confirm(*entry.claim, run.ask, fix)
        except ApprovalError:
            run.cancel.check()
            if run.ask:
                trust.record(*entry.claim, "no")
            raise ApprovalError(f"That server of {FILE} is not approved. For it, {fix}.") from None
    return True


def server_of(entry: ServerEntry, agent: AgentSpec, root: Path, offline: bool) -> McpServer:
    where = f"{entry.source or agent.name}: the MCP server {entry.name}"
    given = entry.written if isinstance(entry.written, dict) else {}
    for key, kind in KINDS.items():
        if not isinstance(given.get(key) or kind(), kind):
            raise UsageError(f"{where}: `{key}` must be {KIND_NAMES[kind]}.")
    if bool(given.get("command")) == bool(given.get("url")):
        raise UsageError(f"{where} needs either a `command` or a `url`.")
    timeout = given.get("timeout")
    if timeout is not None and (type(timeout) not in (int, float) or not 1000 <= timeout < 1e9):
        raise UsageError(f"{where}: `timeout` counts milliseconds, and must be 1000 or more.")

    def variable(match: re.Match[str]) -> str:
        if match[1] not in os.environ and match[2] is None:
            raise UsageError(f"{where} needs the variable {match[1]}. Set it in the environment.")
        return os.environ.get(match[1]) or match[2] or ""

    def text(value: Any) -> str:
        plain = json.dumps(value) if isinstance(value, bool | dict | list) else value
        return re.sub(VARIABLE, variable, "" if plain is None else str(plain))

    def table(key: str) -> dict[str, str]:
        return {str(name): text(value) for name, value in (given.get(key) or {}).items()}

    url, program = text(given.get("url")), os.path.expanduser(text(given.get("command")))
    if not program and not _is_http(url):
        raise UsageError(f"{where}: `url` must start with http:// or https://, and name a host.")
    if url and offline and not is_loopback(url):
        raise UsageError(f"{where} is not on this machine. Drop --offline to use it.")
    port = table("oauth").get("callbackPort", "1")
    if not (re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 2**16):
        raise UsageError(f"{where}: `oauth.callbackPort` must be a number from 1 to 65535.")
    env = {name: value for name, value in os.environ.items() if re.fullmatch(INHERITED, name)}
    from tyke.extensions.mcp.link import McpServer

    return McpServer(
        entry.name,
        root / os.path.expanduser(text(given.get("cwd"))),
        [program, *(_at_home(text(each)) for each in given.get("args") or ())] if program else [],
        env | table("env") | {DEPTH: str(int(os.environ.get(DEPTH, 0)) + 1)},
        url,
        {name: value.strip() for name, value in table("headers").items()},
        sse=given.get("type") == "sse",
        proxied=not is_loopback(url),
        timeout=timeout and timeout / 1000,
        oauth=table("oauth"),
    )


def _at_home(word: str) -> str:
    return os.path.expanduser(word) if word == "~" or word.startswith("~/") else word


def _is_http(url: str) -> bool:
    try:
        return (parts := urlsplit(url)).scheme in ("http", "https") and bool(parts.hostname)
    except ValueError:
        return False


def keys_in(written: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """What looks like a key: by its name, its variable's, its flag, or its place in a URL."""
    if isinstance(written, dict):
        for key, value in written.items():
            yield from keys_in(value, str(key))
    elif isinstance(written, list):
        for before, value in zip(["", *map(str, written)], written, strict=False):
            yield from keys_in(value, before if before.startswith("-") else "")
    else:
        used = [(m[1], os.environ.get(m[1], "")) for m in re.finditer(VARIABLE, str(written))]
        text = re.sub(VARIABLE, lambda m: os.environ.get(m[1]) or m[2] or "", str(written))
        found = [(name, re.sub(r"(?i)^(bearer|basic|token) +", "", text)), *used]
        found += re.findall(r"(?<![\w-])([\w-]+)=([^&\s]+)", text)
        found += [("password", each) for each in re.findall(r"://[^/:@]*:([^/@]+)@", text)]
        for label, value in ((label.lstrip("-"), value.strip()) for label, value in found):
            is_key = re.search(SECRET_NAME, label) and not os.path.exists(value)
            if is_key and len(value) >= SHORTEST_KEY:
                yield label, value
