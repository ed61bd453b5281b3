"""Serves the page, and carries requests and events between it and a lab."""

import asyncio
import errno
import gzip
import ipaddress
import json
import mimetypes
import socket
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import suppress
from html import escape
from importlib import resources
from urllib.parse import parse_qsl, urlsplit

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tyke.core import bounded_json
from tyke.core.errors import UsageError
from tyke.core.messages import Json
from tyke.frontends.lab.auth import Owner, SignInError, Workshop
from tyke.frontends.lab.engine import Lab
from tyke.frontends.lab.folder import MAX_BYTES

DEFAULT_PORT = 3000
MAX_BODY = MAX_BYTES * 3 // 2  # a file, in base64
POLL_SECONDS = 1  # between checks for files that another program changed
COOKIE_SECONDS = 30 * 86_400
AGENT_HEADER = "Tyke-Agent"
OTHER_AGENT = "This tab shows another agent than the one that is open now. Reload the page."
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "font-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # with no-referrer, a form's Origin would be null
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class OriginGuard:
    """Refuses requests from other sites, by their Origin and, against DNS rebinding, their Host."""

    def __init__(self, app: ASGIApp, names: Iterable[str], public: bool) -> None:
        self._app, self._names, self._public = app, {name.lower() for name in names}, public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def protected(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        headers, app = Headers(scope=scope), self._app
        host, origin = headers.get("host", ""), headers.get("origin")
        if not self._is_ours(host):
            app = Response("This lab does not go by that name. See --allow-name.", 403)
        elif origin not in (None, f"http://{host}", f"https://{host}"):
            app = Response("This lab answers only its own page.", 403)
        await app(scope, receive, protected)

    def _is_ours(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._names or ipaddress.ip_address(name).is_loopback or self._public
        except ValueError:
            return False


class Site:
    def __init__(self, auth: Owner | Workshop, closing: Callable[[], bool]) -> None:
        self._auth, self._closing = auth, closing
        page = resources.files("tyke.frontends.lab").joinpath("page")
        self._files = {file.name: file.read_bytes() for file in page.iterdir()}
        self._packed = {name: gzip.compress(data, 6) for name, data in self._files.items()}
        self.routes = [
            Route("/", self.page),
            Route("/", self.sign_in, methods=["POST"]),
            Route("/api/events", self.events),
            Route("/api/sign_out", self.sign_out, methods=["POST"]),
            Route("/api/{name}", self.call, methods=["POST"]),
            Route("/{name}", self.asset),
        ]

    def page(self, request: Request) -> Response:
        token = request.query_params.get("token", "")
        if isinstance(self._auth, Owner) and self._auth.accepts(token):
            return self._signed_in(token)
        if "recover" not in request.query_params and self._auth.lab(request.cookies):
            return self._file("index.html", request)
        return self._sign_in_page(401)

    async def sign_in(self, request: Request) -> Response:
        if not isinstance(self._auth, Workshop):
            return self._sign_in_page(401)
        form = dict(parse_qsl((await _body(request, 2000)).decode(errors="replace")))
        password, code = form.get("password", ""), form.get("code", "")
        address = request.client.host if request.client else ""
        try:
            token = await self._auth.sign_in(password, code, request.cookies, address)
        except UsageError as error:
            return self._sign_in_page(401 if isinstance(error, SignInError) else 503, str(error))
        return self._signed_in(token)

    async def sign_out(self, request: Request) -> Response:
        await self._named_lab(request)
        if not isinstance(self._auth, Workshop):
            raise HTTPException(404)
        self._auth.sign_out(request.cookies)
        response = Response("{}", media_type="application/json")
        response.delete_cookie(self._auth.cookie_name)
        return response

    def asset(self, request: Request) -> Response:
        name = request.path_params["name"]
        if name not in self._files or name.endswith(".html"):
            raise HTTPException(404)
        return self._file(name, request)

    async def call(self, request: Request) -> Response:
        lab, args = await self._named_lab(request), None
        with suppress(ValueError):
            args = bounded_json.loads(await _body(request, MAX_BODY))
        if not isinstance(args, dict):
            raise HTTPException(400, "Send a JSON object.")
        result = await run_in_threadpool(lab.handle, request.path_params["name"], args)
        return Response(json.dumps(result), media_type="application/json")

    async def events(self, request: Request) -> Response:
        lab, loop = await self._lab(request), asyncio.get_running_loop()
        queue: asyncio.Queue[Json] = asyncio.Queue()

        def enqueue(event: Json) -> None:
            with suppress(RuntimeError):  # the server has stopped
                loop.call_soon_threadsafe(queue.put_nowait, event)

        async def stream() -> AsyncIterator[str]:
            unsubscribe = await run_in_threadpool(lab.listen, enqueue)
            try:
                yield "retry: 1000\n\n"
                while not self._closing():
                    try:
                        event = await asyncio.wait_for(queue.get(), POLL_SECONDS)
                    except TimeoutError:
                        if await run_in_threadpool(self._auth.lab, request.cookies) is not lab:
                            return  # signed out
                        await run_in_threadpool(lab.refresh)
                        yield ":\n\n"  # a write is how we learn that the page has gone
                    else:
                        yield f"data: {json.dumps(event)}\n\n"
            finally:
                unsubscribe()

        unbuffered = {"X-Accel-Buffering": "no"}  # for nginx
        return StreamingResponse(stream(), headers=unbuffered, media_type="text/event-stream")

    async def _lab(self, request: Request) -> Lab:
        lab = await run_in_threadpool(self._auth.lab, request.cookies)
        if lab is None:
            raise HTTPException(401, "You are signed out. Reload the page.")
        return lab

    async def _named_lab(self, request: Request) -> Lab:
        """A page must name the agent that it shows. A program, which sends no Origin, need not."""
        lab, headers = await self._lab(request), request.headers
        if headers.get("content-type") != "application/json":  # no form can send this
            raise HTTPException(415, "Send JSON.")
        named = headers.get(AGENT_HEADER)
        if named != lab.deployment.agent_id and (named or "origin" in headers):
            raise HTTPException(409, OTHER_AGENT)
        return lab

    def _signed_in(self, token: str) -> Response:
        response = RedirectResponse("./", 303)
        response.set_cookie(
            self._auth.cookie_name, token, COOKIE_SECONDS, httponly=True, samesite="lax"
        )
        return response

    def _sign_in_page(self, status: int, note: str = "") -> Response:
        kind = "workshop" if isinstance(self._auth, Workshop) else "local"
        page = self._files["sign-in.html"].decode()
        return HTMLResponse(page.replace("{kind}", kind).replace("{note}", escape(note)), status)

    def _file(self, name: str, request: Request) -> Response:
        kind = "text/javascript" if name.endswith(".js") else mimetypes.guess_type(name)[0]
        if "gzip" not in request.headers.get("accept-encoding", ""):
            return Response(self._files[name], media_type=kind)
        return Response(self._packed[name], headers={"Content-Encoding": "gzip"}, media_type=kind)


async def _body(request: Request, limit: int) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if max(len(body), int(request.headers.get("content-length", 0))) > limit:
            raise HTTPException(413, f"That is too large: a request takes {limit:,} bytes at most.")
    return bytes(body)


def bind(host: str, port: int | None) -> socket.socket:
    """With no port given, the usual one or the next that is free."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for each in range(DEFAULT_PORT, DEFAULT_PORT + 100) if port is None else [port]:
        try:
            return socket.create_server((host, each), family=family, backlog=512)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise UsageError(f"Cannot listen on {host}: {error.strerror}.") from error
    raise UsageError(f"Port {port or DEFAULT_PORT} is taken. Choose another with --port.")


def serve(auth: Owner | Workshop, listener: socket.socket, names: Iterable[str]) -> None:
    """Until interrupted. `names` are those by which a browser may call this machine."""
    site = Site(auth, lambda: server.should_exit)
    guard = Middleware(OriginGuard, names=names, public=isinstance(auth, Workshop))
    app = Starlette(routes=site.routes, middleware=[guard])
    config = uvicorn.Config(
        app, log_level="error", lifespan="off", ws="none", proxy_headers=False, server_header=False
    )
    server: uvicorn.Server = uvicorn.Server(config)
    try:
        server.run([listener])
    finally:
        labs, deadline = list(auth.labs.values()), time.monotonic() + 5
        for lab in labs:
            lab.handle("stop", {})
        while any(lab.chat.busy for lab in labs) and time.monotonic() < deadline:
            time.sleep(0.05)  # a turn ends its commands and closes its log
