"""Writes a completion to its client, whole or as server-sent events."""

import asyncio
import json
import os
import time

from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from tyke.core.messages import Json, Usage
from tyke.frontends.serve.errors import ApiError
from tyke.frontends.serve.request import ChatRequest
from tyke.frontends.serve.run import Completion

HEARTBEAT = 10.0  # seconds between the comments that keep a silent stream open
STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
]


class ChatResponse:
    """A stream begins with its first text, so that an early failure has a status of its own."""

    def __init__(self, request: ChatRequest, scope: Scope, receive: Receive, send: Send) -> None:
        self._request, self._scope, self._receive, self._send = request, scope, receive, send
        self._head = {
            "id": f"chatcmpl-{os.urandom(12).hex()}",
            "object": "chat.completion.chunk" if request.stream else "chat.completion",
            "created": int(time.time()),
            "model": request.model,
        }
        self._begun = self._has_text = False

    async def delta(self, delta: Json) -> None:
        if self._request.stream:
            self._has_text = self._has_text or "content" in delta
            await self._write(self._chunk(delta))

    async def keep_open(self) -> None:
        """Runs until it is cancelled."""
        while self._request.stream:
            await asyncio.sleep(HEARTBEAT)
            await self._write(b": working\n\n")

    async def finish(self, outcome: Completion | ApiError) -> None:
        if isinstance(outcome, ApiError):
            if self._begun:
                await self._write(_event(outcome.body), last=True)
            else:
                await outcome.response()(self._scope, self._receive, self._send)
            return
        usage = {"usage": _usage(outcome.usage)}
        if self._request.stream:
            events = [] if self._has_text else [self._chunk({"content": outcome.text})]
            events.append(self._chunk({}, outcome.finish_reason))
            if self._request.include_usage:
                events.append(_event(self._head | {"choices": []} | usage))
            await self._write(b"".join([*events, b"data: [DONE]\n\n"]), last=True)
            return
        message = {"role": "assistant", "content": outcome.text, "refusal": None}
        choice = {"index": 0, "message": message, "finish_reason": outcome.finish_reason}
        whole = JSONResponse(self._head | {"choices": [choice | {"logprobs": None}]} | usage)
        await whole(self._scope, self._receive, self._send)

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return _event(self._head | {"choices": [choice]})

    async def _write(self, data: bytes, *, last: bool = False) -> None:
        if not self._begun:
            self._begun = True
            await self._send(
                {"type": "http.response.start", "status": 200, "headers": STREAM_HEADERS}
            )
            data = self._chunk({"role": "assistant", "content": ""}) + data
        await self._send({"type": "http.response.body", "body": data, "more_body": not last})


def _event(data: Json) -> bytes:
    return f"data: {json.dumps(data, separators=(',', ':'))}\n\n".encode()


def _usage(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.input + usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cached},
    }
