"""One request's run of an agent, from its messages to an answer or an error."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from tyke.agent import attachments, logs
from tyke.agent.session import Session
from tyke.core.append_only import AppendOnlyText
from tyke.core.codec import redacted
from tyke.core.errors import TykeError
from tyke.core.events import ENDINGS, Event, Notice, Question, RunEnd, RunIO, TextDelta
from tyke.core.handle import RunHandle
from tyke.core.messages import Json, Message, Part, Text, ToolCall, Usage, attachment
from tyke.core.model import Request
from tyke.core.text import listed, truncate
from tyke.frontends.serve.errors import ApiError, invalid
from tyke.frontends.serve.request import ChatRequest
from tyke.frontends.terminal.lines import call_line
from tyke.frontends.terminal.screen import Screen
from tyke.safety.plan import Plan
from tyke.tools.base import ToolContext
from tyke.tools.extension import Extension

UNAPPROVED = (
    "These calls were not run: they need approval, and nobody can be asked. "
    "To allow such calls, start `tyke serve` with --mode auto, --allow-host or -y."
)
FAILURES = {  # by RunEnd.error_kind, or else by its status
    "overflow": (400, "context_length_exceeded"),
    "rate": (429, "rate_limit_exceeded"),
    "invalid": (400, "invalid_request"),
    "unapproved": (403, "approval_required"),
    "limit": (422, "limit_reached"),
    "interrupted": (503, "interrupted"),
    "failed": (502, "run_failed"),
}
SHOWN_BYTES = 4_000  # of each call that needs approval


@dataclass(frozen=True)
class Completion:
    text: str
    finish_reason: str
    usage: Usage


class MaxTokens(Extension):
    def __init__(self, most: int) -> None:
        self._most = most

    def before_request(self, context: ToolContext, request: Request) -> Request:
        return replace(request, max_tokens=self._most)


def _prompt(request: ChatRequest, task: str) -> list[Part]:
    """A message with no words of its own is for the agent's task."""
    parts = list(request.prompt.parts)
    texts = [part for part in parts if isinstance(part, Text)]
    if task and all(map(attachment, texts)):
        return [*attachments.spaced([Text(task), *texts]), *parts[len(texts) :]]
    if not parts:
        raise invalid(request.prompt_field, "it is empty, so there is nothing to answer.")
    return parts


class Run:
    def __init__(self, template: Session, request: ChatRequest, screen: Screen) -> None:
        self.actions: list[str] = []  # the calls that may have done more than read
        self.outcome: Completion | ApiError | None = None
        self.over = asyncio.Event()
        self.abandoned = False  # its client left
        system = "\n\n".join(filter(None, (template.options.system, request.system)))
        self._session = template.fork(
            host=replace(template.host, planned=self._planned),
            extensions=[MaxTokens(request.max_tokens)] if request.max_tokens else [],
        ).with_options(system=system, **request.options)
        self._request, self._screen = request, screen
        self._parts = _prompt(request, template.task)
        self._held_back: list[str] = []
        self._call = ""
        self._reply: Message | None = None
        self._handle = RunHandle(self._work, interactive=False)

    def cancel(self) -> None:
        self._handle.cancel()

    async def complete(self, send: Callable[[Json], Awaitable[None]]) -> Completion | ApiError:
        """Run the agent. `send` gets each delta, in the form that a chunk holds."""
        text = AppendOnlyText(answer_only=self._session.schema is not None)
        try:
            async with self._handle.start() as handle:
                async for event in handle:
                    assert not isinstance(event, Question)
                    if isinstance(event, TextDelta) and event.thinking:
                        await send({"reasoning_content": event.text})
                    # A stop sequence cuts the answer, and no step is known to be that till it ends.
                    elif not self._request.stop and (more := text.feed(event)):
                        await send({"content": more})
            self.outcome = self._outcome(handle.result())
        except Exception as error:
            problem = self._session.redact(f"Unexpected {error!r}.")
            self._screen.say(problem, "error", "red")
            self.outcome = self._error(500, "internal_error", problem)
        finally:
            self.over.set()
        return self.outcome

    def _work(self, io: RunIO) -> RunEnd:
        def emit(event: Event) -> None:
            self._note(event)
            if isinstance(event, RunEnd) and event.status == "unapproved" and self._held_back:
                event = replace(event, error=UNAPPROVED)  # its own speaks of a terminal
            self._screen.emit(event)  # on this thread, so that a slow stderr holds up no other
            io.emit(event)

        session = self._session
        try:
            if self._request.history:
                with logs.held(session.conversation):
                    session.conversation.rewrite(redacted(self._request.history, session.redact))
        except TykeError as error:
            return RunEnd(ENDINGS[error.exit_code], error=str(error))
        return session.run(self._parts, replace(io, emit=emit))

    def _planned(self, call: ToolCall, plan: Plan) -> None:
        if plan.effect != "read":
            self.actions.append(self._session.redact(call_line(call)))

    def _note(self, event: Event) -> None:
        match event:
            case ToolCall():
                self._call = call_line(event)
            case Message(role="assistant"):
                self._reply = event
            case Message(results=[result]) if result.status == "preview":
                self._held_back.append(f"{self._call}\n{truncate(result.display, SHOWN_BYTES)}")
            case Notice(text, preview=True):  # a sub-agent's call that needs approval
                self._held_back.append(truncate(text, SHOWN_BYTES))

    def _outcome(self, end: RunEnd) -> Completion | ApiError:
        if end.status == "done":
            return self._completion(end.text, "stop", end.usage)
        if end.status == "limit" and self._reply and self._reply.truncated:
            return self._completion(self._reply.text, "length", end.usage)
        problem = end.error
        if end.status == "unapproved" and self._held_back:
            problem = "\n\n".join([UNAPPROVED, *map(str.strip, self._held_back)])
        if end.changed:
            problem += f"\n\nChanged before that: {listed(end.changed)} (tyke undo takes it back)"
        return self._error(*FAILURES.get(end.error_kind, FAILURES[end.status]), problem)

    def _completion(self, text: str, finish_reason: str, usage: Usage) -> Completion:
        """Stop sequences are not sent to the model, where they could cut a tool call in two."""
        if found := [text.index(each) for each in self._request.stop if each in text]:
            return Completion(text[: min(found)], "stop", usage)
        return Completion(text, finish_reason, usage)

    def _error(self, status: int, code: str, problem: str) -> ApiError:
        # Not every client reads x-should-retry, and none retries a 424.
        invites_retry = status == 429 or status >= 500
        return ApiError(424 if invites_retry and self.actions else status, code, problem)
