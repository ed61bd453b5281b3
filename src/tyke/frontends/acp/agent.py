"""The methods that an editor calls."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from acp import PROTOCOL_VERSION, Client, RequestError, schema

import tyke
from tyke.config.options import Options
from tyke.core.errors import TykeError, UsageError
from tyke.frontends.acp import sessions
from tyke.frontends.acp.editor_session import EditorSession
from tyke.frontends.acp.prompt import Block
from tyke.frontends.acp.sessions import EditorMcpServer
from tyke.frontends.terminal.screen import Screen
from tyke.safety.policy import MODES

INVALID_PARAMS, INTERNAL_ERROR, NOT_FOUND = -32602, -32603, -32002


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
        await opened.replay(await asyncio.to_thread(sessions.transcript, session_id))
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
            return await asyncio.to_thread(sessions.page, cwd, cursor)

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
        self, session_id: str, prompt: Sequence[Block], **_: Any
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
            session = await asyncio.to_thread(sessions.start, self._options, cwd, servers or (), id)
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
    except sessions.UnknownSession as error:
        raise RequestError(NOT_FOUND, str(error)) from None
    except (TykeError, OSError) as error:
        code = INVALID_PARAMS if isinstance(error, UsageError) else INTERNAL_ERROR
        raise RequestError(code, str(error)) from None
