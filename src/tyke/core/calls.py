"""Runs the calls of one reply, so that each gets exactly one result, in the calls' order."""

import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

from tyke.core.messages import Message, ToolCall, ToolResult
from tyke.core.model import ToolSpec
from tyke.core.run_context import RunContext

CUT_OFF = "Not run: your reply was cut off. Make the call again, with less in it."
STEERED = "Not run: the user has sent a new message. Read it first."
OBJECTED = "Not run: the user has refused an earlier call. Read their reason first."
AT_ONCE = 8

Dispatch = Callable[..., ToolResult]


def execute(
    reply: Message, tools: Sequence[ToolSpec], dispatch: Dispatch, run: RunContext
) -> Iterator[tuple[ToolCall, ToolResult]]:
    """Neighbouring calls of `parallel` tools run side by side, and the others one by one."""
    preview = False  # once a call is held back, those after it are only shown too
    run.objected = False

    def result_of(call: ToolCall) -> ToolResult:
        run.cancel.check()
        if reply.truncated or call.error:
            return ToolResult(call.id, call.name, call.error or CUT_OFF, "error")
        if run.steering:
            return ToolResult(call.id, call.name, STEERED, "skipped")
        if run.objected:
            return ToolResult(call.id, call.name, OBJECTED, "skipped")
        return dispatch(call, run, preview=preview)

    threads = sys.platform != "emscripten"
    parallel = {tool.name for tool in tools if tool.parallel and threads}
    for together, group in groupby(reply.calls, lambda call: call.name in parallel):
        calls = list(group)
        several = together and len(calls) > 1
        results = _side_by_side(result_of, calls, run) if several else map(result_of, calls)
        for call in calls:
            run.cancel.check()
            run.emit(call)
            result = next(results)
            preview = preview or result.status == "preview"
            yield call, result


def close_open_calls(run: RunContext) -> None:
    """Providers refuse a history in which a call has no result."""
    run.add_results(
        ToolResult(call.id, call.name, "Interrupted: it may have partly run.", "interrupted")
        if index == 0 or call.id in run.started
        else ToolResult(call.id, call.name, "Not started: the run was stopped.", "skipped")
        for index, call in enumerate(run.conversation.unanswered())
    )


def _side_by_side(
    result_of: Callable[[ToolCall], ToolResult], calls: list[ToolCall], run: RunContext
) -> Iterator[ToolResult]:
    from concurrent.futures import ThreadPoolExecutor
    from contextvars import copy_context

    def job(call: ToolCall) -> ToolResult:
        run.cancel.check()
        run.started.add(call.id)
        return result_of(call)

    with ThreadPoolExecutor(AT_ONCE) as pool:
        try:
            futures = [pool.submit(copy_context().run, job, call) for call in calls]
            results = [future.result() for future in futures]
        except KeyboardInterrupt:  # only this thread gets it, and the pool waits for the others
            run.cancel.cancel()
            raise
    yield from results
