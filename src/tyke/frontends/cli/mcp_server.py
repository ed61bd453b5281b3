"""Serves agents over stdio, in both generations of MCP. Each call is a fresh conversation."""

import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from threading import Thread
from typing import Any

import anyio
from mcp import MCPError, stdio_server, types
from mcp.server import Server, ServerRequestContext

import tyke
from tyke.agent.session import Session
from tyke.core.errors import TykeError, suggest
from tyke.core.events import Event, Notice, Question, RunEnd, RunIO
from tyke.core.handle import RunHandle
from tyke.core.messages import Message, ToolCall
from tyke.core.model import ToolSpec
from tyke.extensions.subagents import task_schema
from tyke.frontends.terminal.lines import call_line
from tyke.frontends.terminal.screen import Screen
from tyke.safety.changes import summary
from tyke.tools.arguments import fit

AT_ONCE = 8
UNAPPROVED = (
    "These calls were not run: they need approval. The user can allow such calls by adding "
    "`--mode auto` or `-y` to the arguments of `tyke mcp`."
)


def serve(sessions: Mapping[str, Session], wire: int, level: str) -> None:
    """Returns when stdin ends. `wire` is the descriptor that the client reads."""
    workers, running = ThreadPoolExecutor(AT_ONCE), set[RunHandle[types.CallToolResult]]()

    async def list_tools(*_: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_tool(*each) for each in sessions.items()])

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if params.name not in sessions:
            problem = f'No agent "{params.name}".{suggest(params.name, sessions)}'
            raise MCPError(types.INVALID_PARAMS, problem)
        session, screen, steps = sessions[params.name], Screen(level), count(1)
        handle = RunHandle(partial(_answer, session, params), interactive=False)
        running.add(handle)
        try:
            async for event in handle.start(workers.submit):
                if not isinstance(event, Question):
                    screen.emit(event)
                if isinstance(event, ToolCall):
                    await context.session.report_progress(next(steps), message=call_line(event))
            return handle.result()
        finally:  # the client may have cancelled the call, or left
            handle.cancel()
            running.discard(handle)

    async def listen() -> None:
        server = Server(
            "tyke", version=tyke.__version__, on_list_tools=list_tools, on_call_tool=call_tool
        )
        out = await anyio.open_file(wire, "w", encoding="utf-8", newline="\n", closefd=False)
        async with stdio_server(stdout=out) as (read, write):
            await server.run(read, write, server.create_initialization_options())

    try:
        # The SDK's read of stdin cannot be interrupted, so a signal must find us elsewhere.
        listener = Thread(target=anyio.run, args=[listen], daemon=True)
        listener.start()
        listener.join()
    finally:
        for handle in list(running):
            handle.cancel()
        workers.shutdown(cancel_futures=True)


def _tool(name: str, session: Session) -> types.Tool:
    agent = session.agent
    functions = session.functions or agent.functions
    can_act = session.tool_names or functions or agent.agents or agent.mcp_servers
    about = f"Give a task to the agent {agent.name}, who sees nothing of this conversation."
    about += f" It has tools, and works in {session.workspace.root}." if can_act else ""
    return types.Tool(
        name=name,
        description=session.redact(f"{about} {agent.description[:1000]}".strip()),
        input_schema=task_schema(agent),
        output_schema=session.schema if _structured(session) else None,
        annotations=types.ToolAnnotations(read_only_hint=not can_act),
    )


def _structured(session: Session) -> bool:
    """The older generation allows only an object."""
    return (session.schema or {}).get("type") == "object"


def _answer(
    template: Session, params: types.CallToolRequestParams, io: RunIO
) -> types.CallToolResult:
    preview: list[str] = []
    calls: dict[str, ToolCall] = {}

    def watch(event: Event) -> None:
        io.emit(event)
        if isinstance(event, ToolCall):
            calls[event.id] = event
        elif isinstance(event, Notice) and event.preview:
            preview.append(event.text)
        elif isinstance(event, Message):
            held = (result for result in event.results if result.status == "preview")
            preview.extend(f"{call_line(calls[r.call_id])}\n{r.display}".strip() for r in held)

    try:
        spec, session = ToolSpec(params.name, "", task_schema(template.agent)), template.fork()
        task = fit(params.arguments or {}, spec).get("task") or ""
        outcome = session.send(session.compose(task, io), emit=watch, cancel=io.cancel)
    except (TykeError, OSError) as error:
        outcome = RunEnd("failed", error=template.redact(str(error)))
    done = outcome.status == "done"
    texts = [outcome.text if done else outcome.error]
    if outcome.status == "unapproved" and preview:
        texts = ["\n\n".join([*preview, UNAPPROVED])]
    if outcome.changed:
        texts.append(summary(outcome, "tyke undo"))
    return types.CallToolResult(
        content=[types.TextContent(text=text) for text in texts],
        structured_content=json.loads(outcome.text) if done and _structured(template) else None,
        is_error=not done,
    )
