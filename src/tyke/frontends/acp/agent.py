"""The methods that an editor calls, and the conversations that it knows as sessions."""

import asyncio
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

from acp import PROTOCOL_VERSION, Client, RequestError, schema

import tyke
from tyke.agent import logs, resume
from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core.cancel import CancelToken
from tyke.core.codec import decode
from tyke.core.conversation import records
from tyke.core.errors import TykeError, UsageError
from tyke.core.messages import Json, Message
from tyke.frontends.acp.editor_session import EditorSession
from tyke.frontends.acp.prompt import PromptBlock
from tyke.frontends.terminal.lines import shorten
from tyke.frontends.terminal.screen import Screen
from tyke.safety.policy import MODES
from tyke.spec import agent_file, lookup

INVALID_PARAMS, INTERNAL_ERROR, NOT_FOUND = -32602, -32603, -32002
EditorMcpServer = (
    schema.McpServerStdio | schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer
)

PAGE = 50


class AcpAgent:
    """The SDK answers "method not found" for each method of the protocol that is not here."""

    def __init__(self, options: Options, screen: Screen) -> None:
        self._options, self._screen = options, screen
        self._open: dict[str, EditorSession] = {}
        self._client: Client

    def on_connect(self, client: Client) -> None:
        self._client = client

    async def initialize(self, **_: Any) -> schema.InitializeResponse:
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="tyke", version=tyke.__version__),
            auth_methods=[],
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
                mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
                session_capabilities=schema.SessionCapabilities(
                    list=schema.SessionListCapabilities(),
                    resume=schema.SessionResumeCapabilities(),
                    close=schema.SessionCloseCapabilities(),
                ),
            ),
        )

    async def new_session(
        self, cwd: str, mcp_servers: Sequence[EditorMcpServer] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        opened = await self._start(cwd, mcp_servers, None)
        opened.offer_commands()
        return schema.NewSessionResponse(session_id=opened.id, modes=opened.modes)

    async def load_session(
        self,
        cwd: str,
        session_id: str,
        mcp_servers: Sequence[EditorMcpServer] | None = None,
        **_: Any,
    ) -> schema.LoadSessionResponse:
        opened = await self._start(cwd, mcp_servers, session_id)
        await opened.replay(await asyncio.to_thread(_transcript, session_id))
        opened.offer_commands()
        return schema.LoadSessionResponse(modes=opened.modes)

    async def resume_session(
        self,
        cwd: str,
        session_id: str,
        mcp_servers: Sequence[EditorMcpServer] | None = None,
        **_: Any,
    ) -> schema.ResumeSessionResponse:
        opened = await self._start(cwd, mcp_servers, session_id)
        opened.offer_commands()
        return schema.ResumeSessionResponse(modes=opened.modes)

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        with _as_request_errors():
            return await asyncio.to_thread(_page, cwd, cursor)

    async def close_session(self, session_id: str, **_: Any) -> schema.CloseSessionResponse:
        await self._open.pop(self._find(session_id).id).close()
        return schema.CloseSessionResponse()

    async def set_session_mode(
        self, session_id: str, mode_id: str, **_: Any
    ) -> schema.SetSessionModeResponse:
        if mode_id not in MODES:
            problem = f'No mode "{mode_id}". There are {", ".join(MODES)}.'
            raise RequestError(INVALID_PARAMS, problem)
        self._find(session_id).set_mode(mode_id)
        return schema.SetSessionModeResponse()

    async def prompt(
        self, session_id: str, prompt: Sequence[PromptBlock], **_: Any
    ) -> schema.PromptResponse:
        with _as_request_errors():
            return await self._find(session_id).prompt(prompt)

    async def cancel(self, session_id: str, **_: Any) -> None:
        if opened := self._open.get(session_id):
            opened.cancel()

    async def close(self) -> None:
        await asyncio.gather(*(opened.close() for opened in self._open.values()))

    async def _start(
        self, cwd: str, servers: Sequence[EditorMcpServer] | None, id: str | None
    ) -> EditorSession:
        with _as_request_errors():
            session = await asyncio.to_thread(_session, self._options, cwd, servers or (), id)
        opened = EditorSession(session, self._client, self._screen)
        earlier, self._open[opened.id] = self._open.get(opened.id), opened
        if earlier:
            await earlier.close()
        return opened

    def _find(self, id: str) -> EditorSession:
        if id not in self._open:
            raise RequestError(NOT_FOUND, f'No session "{id}" is open. Start or load one.')
        return self._open[id]


@contextmanager
def _as_request_errors() -> Iterator[None]:
    """Editors show an error's message, so the cause goes there and not into its data."""
    try:
        yield
    except UnknownSession as error:
        raise RequestError(NOT_FOUND, str(error)) from None
    except (TykeError, OSError) as error:
        code = INVALID_PARAMS if isinstance(error, UsageError) else INTERNAL_ERROR
        raise RequestError(code, str(error)) from None


class UnknownSession(UsageError):
    pass


def _session(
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
    session.settle_mode(CancelToken())
    return session


def _transcript(id: str) -> list[Message]:
    """All that was said and not taken back, with what compaction has since summarised."""
    messages: list[Message] = []
    for record in records(_log(id)):
        if record["type"] == "message":
            messages.append(decode(record))
        elif record["type"] == "rewind":
            starts = [at for at, message in enumerate(messages) if message.opens_turn]
            del messages[min(starts[-record["turns"] :], default=len(messages)) :]
    return messages


def _page(cwd: str | None, cursor: str | None) -> schema.ListSessionsResponse:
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
