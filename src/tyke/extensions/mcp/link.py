"""Keeps connections to MCP servers, each on a thread of its own, as the SDK is asynchronous."""

import asyncio
import contextvars
import os
import shlex
import tempfile
import threading
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.oauth import AuthorizationRequiredError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from pydantic import ValidationError

from tyke.core.cancel import CancelToken
from tyke.core.errors import ToolError
from tyke.core.messages import Json
from tyke.core.program import command
from tyke.extensions.mcp.oauth import Learn, stored_login
from tyke.safety.plan import TIMEOUT

T = TypeVar("T")
STARTING = 60.0  # seconds; npx and uvx may first have to download the server
MOST_PAGES = 100
LARGEST_EVENT = 50_000_000
TAIL_BYTES = 4_000


@dataclass(frozen=True)
class McpServer:
    """Either `command` or `url` is given."""

    name: str
    cwd: Path
    command: Sequence[str]
    env: Mapping[str, str]
    url: str
    headers: Mapping[str, str]
    sse: bool  # the HTTP transport of 2024
    proxied: bool
    timeout: float | None
    oauth: Mapping[str, str]  # what a login needs, if the client was registered beforehand


class Link:
    """Starts connecting at once. Its methods block, and fail with ToolError."""

    def __init__(self, server: McpServer, learn: Learn) -> None:
        self.server, self.instructions, self._learn = server, "", learn
        self.changed = False  # the server says that its tools are no longer those last listed
        self.unusable: list[str] = []  # the tools that its last list described wrongly
        self.failure = ""  # why it is of no more use
        self.worked = False
        # A pipe that nobody reads would fill up and freeze the server.
        self._log = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self._status = ""  # of the last HTTP request, if it was refused
        # A loop keeps the context that it was made in, and so would keep this run's session alive.
        self._loop = contextvars.Context().run(asyncio.new_event_loop)
        self._client: asyncio.Future[Client] = self._loop.create_future()
        self._stop = asyncio.Event()
        self._thread = threading.Thread(target=self._live, daemon=True)
        self._thread.start()

    def tools(self, cancel: CancelToken) -> list[types.Tool]:
        async def every_page(client: Client) -> list[types.Tool]:
            tools, cursor, self.changed, self.unusable = [], None, False, []
            for _ in range(MOST_PAGES if client.server_capabilities.tools else 0):
                page = await client.list_tools(cursor=cursor)
                tools += page.tools
                if not (cursor := page.next_cursor):
                    break
            return tools

        try:
            tools = self._run(every_page, self.server.timeout or STARTING, cancel)
        except ToolError as error:
            self.failure = str(error)
            self.stop()
            raise
        self.worked = True
        return tools

    def call(
        self, name: str, args: Json, cancel: CancelToken, show: Callable[[str], None]
    ) -> types.CallToolResult:
        """Each report of progress goes to `show`, and starts the time limit afresh."""
        news: SimpleQueue[str | None] = SimpleQueue()

        async def report(progress: float, total: float | None, message: str | None) -> None:
            count = f"{progress:g} of {total:g}" if total else f"{progress:g}"
            news.put(f"{message} ({count})" if message else count)

        def job(client: Client) -> Awaitable[types.CallToolResult]:
            return client.call_tool(name, args, progress_callback=report)

        return self._run(job, self.server.timeout or TIMEOUT, cancel, news, show)

    def stop(self) -> None:
        """The SDK closes a program's stdin, then sends its process group TERM, and then KILL."""
        with suppress(RuntimeError):  # it has stopped already
            self._loop.call_soon_threadsafe(self._stop.set)

    def join(self) -> None:
        if self._thread is not threading.current_thread():  # garbage is collected on any thread
            self._thread.join()
            self._log.close()

    def _run(
        self,
        job: Callable[[Client], Awaitable[T]],
        seconds: float,
        cancel: CancelToken,
        news: SimpleQueue[str | None] | None = None,
        show: Callable[[str], None] = lambda text: None,
    ) -> T:
        async def connected() -> T:
            return await job(await asyncio.shield(self._client))

        if self.failure:
            raise ToolError(self.failure)
        future = asyncio.run_coroutine_threadsafe(connected(), self._loop)
        reports = news or SimpleQueue()
        future.add_done_callback(lambda _: reports.put(None))
        try:
            with cancel.hook(future.cancel):
                while (report := reports.get(timeout=seconds)) is not None:
                    show(report)
                return future.result()
        except (CancelledError, Empty):
            cancel.check()
            late = f"no answer in {seconds:g} s. Its `timeout`, in milliseconds, allows more"
            raise ToolError(self._explain(late)) from None
        except Exception as error:
            message = self._explain(_cause(error))
            if self._status == "401" or isinstance(_root(error), AuthorizationRequiredError):
                login = command(f"mcp --login {shlex.quote(self.server.name)}")
                message += f" Log in with `{login}`, or give it a key in `headers`."
            closed = isinstance(error, MCPError) and error.code == types.CONNECTION_CLOSED
            if closed or self._status.startswith("404"):  # 404: it has forgotten the session
                self.failure = message
            raise ToolError(message) from None
        finally:
            future.cancel()  # which tells the server

    def _explain(self, cause: str) -> str:
        self._log.seek(start := max(self._log.seek(0, os.SEEK_END) - TAIL_BYTES, 0))
        # Whole lines only: a secret that has been cut in two is no longer recognised.
        lines = self._log.read().decode(errors="replace").strip().splitlines()[bool(start) :]
        status = f" (HTTP {self._status})" if self._status else ""
        tail = "\n  ".join([" It last wrote:", *lines[-5:]]) if lines else ""
        return f"The MCP server {self.server.name} failed: {cause.rstrip('.')}{status}.{tail}"

    def _live(self) -> None:
        with suppress(RuntimeError), asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._hold())  # closing it wants a thread, which an exiting Python refuses

    async def _hold(self) -> None:
        async with anyio.create_task_group() as group:
            group.start_soon(self._connect)
            await self._stop.wait()
            group.cancel_scope.cancel()

    async def _connect(self) -> None:
        try:
            async with AsyncExitStack() as stack:
                client = Client(
                    await self._transport(stack),
                    client_info=types.Implementation(name="tyke", version=version("tyke")),
                    message_handler=self._note_message,
                    middleware=[self._without_unusable],
                    validate_tool_results=False,  # the model reads the text, whatever its shape
                    cache=None,
                )
                await stack.enter_async_context(client)
                self.instructions = client.instructions or ""
                self._client.set_result(client)
                await self._watch(client)
                await anyio.sleep_forever()
        except Exception as error:
            if not self._client.done():
                self._client.set_exception(error)

    async def _watch(self, client: Client) -> None:
        """A server of the newer generation tells of changes only when it is asked to."""
        if (tools := client.server_capabilities.tools) and tools.list_changed:
            with suppress(Exception):  # an older one refuses, and sends them unasked
                async with client.listen(tools_list_changed=True) as changes:
                    async for _ in changes:
                        self.changed = True

    async def _without_unusable(self, message: Any, send: Callable[[Any], Awaitable[Json]]) -> Json:
        """The SDK would refuse the whole list for one bad tool."""
        result = await send(message)
        if message.method != "tools/list" or not isinstance(result.get("tools"), list):
            return result
        usable = [tool for tool in result["tools"] if _is_usable(tool)]
        others = (tool for tool in result["tools"] if tool not in usable)
        self.unusable += [
            str(tool.get("name") if isinstance(tool, dict) else tool) for tool in others
        ]
        return result | {"tools": usable}

    async def _transport(self, stack: AsyncExitStack) -> Any:
        server = self.server
        if server.command:
            program, *args = server.command
            launch = StdioServerParameters(
                command=program, args=args, env=dict(server.env), cwd=server.cwd
            )
            return stdio_client(launch, self._log)  # type: ignore[arg-type]

        own_key = any(name.lower() == "authorization" for name in server.headers)
        auth = None if own_key else await stored_login(server.url, self._learn)

        def http(*_: Any, **__: Any) -> httpx2.AsyncClient:
            return httpx2.AsyncClient(
                auth=auth,
                headers=dict(server.headers),
                timeout=httpx2.Timeout(TIMEOUT, read=None),
                trust_env=server.proxied,
                event_hooks={"response": [self._note_status]},
            )

        if server.sse:
            return sse_client(
                server.url, httpx_client_factory=http, max_sse_event_size=LARGEST_EVENT
            )
        return streamable_http_client(
            server.url,
            http_client=await stack.enter_async_context(http()),
            max_sse_event_size=LARGEST_EVENT,
            keep_open_on_network_error=True,
        )

    async def _note_message(self, message: Any) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self.changed = True
        elif isinstance(message, ValidationError):  # a stray line, which may explain a failure
            self._log.write(f"{message.errors()[0]['input']}\n".encode(errors="replace"))

    async def _note_status(self, response: httpx2.Response) -> None:
        """The SDK's errors leave the status out."""
        if response.request.method == "POST" or self.server.sse:
            hint = "; give it a key in `headers`" if response.status_code == 403 else ""
            self._status = f"{response.status_code}{hint}" if response.is_error else ""


def _is_usable(tool: Any) -> bool:
    try:
        return types.Tool.model_validate(tool).input_schema.get("type") == "object"
    except ValidationError:
        return False


def _root(error: BaseException) -> BaseException:
    return _root(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _cause(error: BaseException) -> str:
    error = _root(error)
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename} cannot be started: {error.strerror}"
    if isinstance(error, ValidationError):
        return f"its reply is not valid MCP: {error.errors()[0]['msg']}"
    return str(error.__cause__ or error).partition("\n")[0] or type(error).__name__
