"""Starts, finds and lists the conversations that an editor knows as sessions."""

import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from acp import schema

from tyke.agent import logs, resume
from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core.codec import decode
from tyke.core.conversation import records
from tyke.core.errors import UsageError
from tyke.core.messages import Json, Message
from tyke.frontends.terminal.lines import shorten
from tyke.spec import agent_file, lookup

EditorMcpServer = (
    schema.McpServerStdio | schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer
)

PAGE = 50


class UnknownSession(UsageError):
    pass


def start(
    options: Options, cwd: str, servers: Sequence[EditorMcpServer], id: str | None
) -> Session:
    """A new conversation, or the one that `id` names."""
    root, conversation = _root(cwd), None
    options = replace(options, cwd=root)
    if id is not None:
        options, conversation = resume.load(replace(options, resume=_log(id).stem), root, None)
    agent = lookup.find(options.agent, root) if options.agent else agent_file.default()
    if agent.tools or agent.mcp_servers or options.tools:  # a text filter stays one
        given = {each.name: _written(each) for each in servers}
        own = {name: server for name, server in agent.mcp_servers.items() if server is not None}
        chosen = tuple(name for name in given if name not in own)
        agent = replace(agent, mcp_servers=agent.mcp_servers | given | own, mcp_chosen=chosen)
    session = Session(options, agent=agent, conversation=conversation)
    if (began := session.conversation.header.get("workspace", str(root))) != str(root):
        session.warnings.append(f"This conversation began in {began}.")
    return session


def transcript(id: str) -> list[Message]:
    """All that was said and not taken back, with what compaction has since summarised."""
    messages: list[Message] = []
    for record in records(_log(id)):
        if record["type"] == "message":
            messages.append(decode(record))
        elif record["type"] == "rewind":
            starts = [at for at, message in enumerate(messages) if message.opens_turn]
            del messages[min(starts[-record["turns"] :], default=len(messages)) :]
    return messages


def page(cwd: str | None, cursor: str | None) -> schema.ListSessionsResponse:
    """The conversations of a workspace, or of all; the latest first."""
    if cursor is not None and not (cursor.isdecimal() and len(cursor) < 10):
        raise UsageError("That cursor is not one that session/list gave.")
    first = int(cursor or 0)
    paths = list(islice(logs.newest(_root(cwd) if cwd else None), first, first + PAGE + 1))
    more = str(first + PAGE) if len(paths) > PAGE else None
    found = [_info(path, cwd) for path in paths[:PAGE]]
    return schema.ListSessionsResponse(sessions=found, next_cursor=more)


def _info(path: Path, cwd: str | None) -> schema.SessionInfo:
    header = next(records(path))
    first = decode(next(record for record in records(path) if record["type"] == "message"))
    return schema.SessionInfo(
        session_id=path.stem,
        cwd=cwd or header.get("workspace", ""),
        title=shorten(first.text.strip().partition("\n")[0], 80),
        updated_at=datetime.fromtimestamp(path.stat().st_mtime, UTC).isoformat(),
    )


def _root(cwd: str) -> Path:
    if not os.path.isabs(cwd):
        raise UsageError(f'cwd must be an absolute path, not "{cwd}".')
    if not os.path.isdir(cwd):
        raise UsageError(f"The workspace {cwd} is not a folder.")
    return Path(cwd).resolve()


def _log(id: str) -> Path:
    """Only a whole id will do, where the command line takes its start or `last`."""
    try:
        if (path := logs.locate(Path(), id)).stem == id:
            return path
    except UsageError:
        pass
    raise UnknownSession(f'No session "{id}" is stored. One is kept from its first prompt on.')


def _written(server: EditorMcpServer) -> Json:
    """As `.mcp.json` would have it."""
    if isinstance(server, schema.McpServerStdio):
        env = {each.name: each.value for each in server.env}
        return {"command": server.command, "args": server.args, "env": env}
    if isinstance(server, schema.AcpMcpServer):
        raise UsageError(f"The MCP server {server.name} must use stdio, HTTP or SSE.")
    headers = {each.name: each.value for each in server.headers}
    return {"type": server.type, "url": server.url, "headers": headers}
