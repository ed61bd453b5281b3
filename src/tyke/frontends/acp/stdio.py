"""Connects the agent to the editor on stdin and stdout, and keeps all else off them."""

import asyncio
import os
import stat
import sys

import acp

from tyke.config.options import Options
from tyke.core import bounded_json
from tyke.core.errors import UsageError
from tyke.frontends.acp.agent import AcpAgent
from tyke.frontends.terminal.screen import Screen

LONGEST_LINE = 2**40  # so none is too long: a message can hold files and pictures


def serve(options: Options, screen: Screen) -> None:
    """Returns when stdin ends."""
    asyncio.run(_serve(AcpAgent(options, screen)))


async def _serve(agent: AcpAgent) -> None:
    incoming, writer = await _streams()
    reader = asyncio.StreamReader()
    screening = asyncio.create_task(_screen(incoming, reader))
    try:
        await acp.run_agent(agent, writer, reader)  # type: ignore[arg-type]  # not all are needed
    finally:
        screening.cancel()
        await agent.close()


async def _screen(incoming: asyncio.StreamReader, screened: asyncio.StreamReader) -> None:
    """The SDK answers bad syntax with an error, but dies of deep nesting or an endless number."""
    try:
        while line := await incoming.readline():
            try:
                bounded_json.loads(line.strip() or b"{}")
            except ValueError:
                line = b"not JSON\n"
            screened.feed_data(line)
    finally:
        screened.feed_eof()


async def _streams() -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    if sys.platform == "win32":  # there the SDK looks up sys.stdout for each message
        return await acp.stdio_streams(LONGEST_LINE)
    modes = [os.fstat(descriptor).st_mode for descriptor in (0, 1)]
    if not all(stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) for mode in modes):
        raise UsageError(
            "tyke acp talks to an editor through pipes on stdin and stdout. "
            "Give the editor this command as a custom agent."
        )
    # A user's function, and any program that it starts, must neither read nor write messages.
    usual = sys.stdin
    sys.stdin, sys.stdout = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    try:
        return await acp.stdio_streams(LONGEST_LINE)
    finally:
        sys.stdin, sys.stdout = usual, sys.stderr
