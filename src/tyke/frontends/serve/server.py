"""The HTTP server: its routes, its limits, and how it stops."""

import asyncio
import socket
import time
from collections.abc import Collection, Mapping
from functools import partial
from hmac import compare_digest
from urllib.parse import urlsplit

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from tyke.agent.session import Session
from tyke.core.errors import suggest
from tyke.core.messages import Json
from tyke.core.text import listed
from tyke.frontends.serve.errors import ApiError
from tyke.frontends.serve.request import ChatRequest, parse
from tyke.frontends.serve.response import ChatResponse
from tyke.frontends.serve.retries import Identity, Retries
from tyke.frontends.serve.run import Run
from tyke.frontends.terminal.screen import Screen
from tyke.net.loopback import is_loopback
from tyke.safety.secrets import SHORTEST_KEY

LARGEST = 32_000_000  # bytes in a request
AT_ONCE = 256  # runs, each of which has a thread
PATIENCE = 5  # seconds that runs get to stop, when the server does
# What Docker and Podman call this machine. No site can own a name under .internal.
CONTAINER_HOSTS = ("host.docker.internal", "host.containers.internal")


class Server(uvicorn.Server):
    def __init__(
        self, sessions: Mapping[str, Session], key: str, origins: Collection[str], level: str
    ) -> None:
        """Each request forks one of `sessions`. `level` is how much goes to stderr."""
        self._sessions, self._level = sessions, level
        self._retries, self._created = Retries(), int(time.time())
        for session in sessions.values() if len(key) >= SHORTEST_KEY else ():
            session.secrets.learn("TYKE_SERVE_KEY", key)
        routes = [
            Route("/v1/models", self._models),
            Route("/v1/models/{name:path}", self._model),
            Route("/v1/chat/completions", self._chat, methods=["POST"]),
        ]
        handlers = dict.fromkeys((ApiError, HTTPException, ClientDisconnect), _refusal)
        config = uvicorn.Config(
            KeyGuard(Starlette(routes=routes, exception_handlers=handlers), key, origins),
            log_level="error",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=PATIENCE,
        )
        super().__init__(config)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for run in self._retries.running:
            run.cancel()
        await super().shutdown(sockets)

    async def _models(self, request: Request) -> JSONResponse:
        return JSONResponse({"object": "list", "data": list(map(self._entry, self._sessions))})

    async def _model(self, request: Request) -> JSONResponse:
        return JSONResponse(self._entry(self._known(request.path_params["name"])))

    async def _chat(self, request: Request) -> ASGIApp:
        body = await _body(request)
        chat = await asyncio.to_thread(parse, body)  # it may have documents to convert
        template = self._sessions[self._known(chat.model)]
        return partial(self._answer, template, chat, Identity.of(body, request.headers))

    async def _answer(
        self,
        template: Session,
        chat: ChatRequest,
        identity: Identity,
        scope: Scope,
        receive: Receive,
        send: Send,
    ) -> None:
        response = ChatResponse(chat, scope, receive, send)
        if outcome := await self._retries.earlier(identity):
            return await response.finish(outcome)
        if len(self._retries.running) >= AT_ONCE:
            raise ApiError(429, "server_busy", f"{AT_ONCE} runs are going on. Try again later.")
        run = Run(template, chat, Screen(self._level))

        async def stop_if_left() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            run.abandoned = True
            run.cancel()

        self._retries.begin(run, identity)
        tasks = [asyncio.create_task(stop_if_left()), asyncio.create_task(response.keep_open())]
        try:
            outcome = await run.complete(response.delta)
        finally:
            self._retries.end(run)
            for task in tasks:
                task.cancel()
        return await response.finish(outcome)

    def _known(self, model: str) -> str:
        """The name under which that agent is served. As on the command line, case is no matter."""
        for name in sorted(self._sessions, key=lambda name: name != model):
            if name.lower() == model.lower():
                return name
        hint = suggest(model[:100], self._sessions) or f" There are: {listed([*self._sessions])}."
        raise ApiError(404, "model_not_found", f'No agent "{model[:100]}".{hint}', "model")

    def _entry(self, name: str) -> Json:
        return {"id": name, "object": "model", "created": self._created, "owned_by": "tyke"}


async def _body(request: Request) -> bytes:
    problem = f"The request is over {LARGEST // 10**6} MB. Send less, or start a new chat."
    too_large = ApiError(413, "request_too_large", problem)
    if int(request.headers.get("content-length", 0)) > LARGEST:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > LARGEST:
            raise too_large
    return bytes(body)


async def _refusal(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, ApiError):
        return error.response()
    if isinstance(error, HTTPException):
        problem = (
            f"There is no {request.method} {request.url.path}. "
            "This server has GET /v1/models and POST /v1/chat/completions."
        )
        return ApiError(error.status_code, "unknown_url", problem).response()
    return ApiError(400, "incomplete_request", "The body was cut short.").response()


class KeyGuard:
    def __init__(self, app: ASGIApp, key: str, origins: Collection[str]) -> None:
        self._app, self._key, self._origins = app, key.encode(), origins
        # A browser's preflight has no key, so it is answered between the two checks.
        self._cors = CORSMiddleware(
            self._with_key,
            allow_origins=list(origins),
            allow_methods=["GET", "POST"],
            allow_headers=["*"],
            expose_headers=["x-should-retry"],
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        app: ASGIApp = self._cors
        if not _is_local(host):  # any site can make its own name resolve to 127.0.0.1
            problem = f'The Host "{host}" is not this machine. Use 127.0.0.1 or localhost.'
            app = ApiError(403, "host_not_allowed", problem).response()
        elif origin is not None and origin not in self._origins:
            problem = f'The page at "{origin}" may not call this server. --allow-origin lets it.'
            app = ApiError(403, "origin_not_allowed", problem).response()
        await app(scope, receive, send)

    async def _with_key(self, scope: Scope, receive: Receive, send: Send) -> None:
        scheme, _, key = Headers(scope=scope).get("authorization", "").partition(" ")
        app = self._app
        if scheme.lower() != "bearer" or not compare_digest(key.strip().encode(), self._key):
            problem = (
                f"The key is {'wrong' if key else 'missing'}. Send `Authorization: Bearer KEY` "
                "with the value of TYKE_SERVE_KEY, or the key that tyke serve printed."
            )
            app = ApiError(401, "invalid_api_key", problem).response()
        await app(scope, receive, send)


def _is_local(host: str) -> bool:
    try:
        return is_loopback(f"//{host}") or urlsplit(f"//{host}").hostname in CONTAINER_HOSTS
    except ValueError:
        return False
