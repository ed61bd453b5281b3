"""The loop: ask the model, run its calls, and repeat until it answers."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Protocol

from tyke.core import calls, compaction
from tyke.core.cancel import Cancelled
from tyke.core.errors import ModelError, Problem, TykeError, worded
from tyke.core.events import ENDINGS, RunEnd
from tyke.core.limits import LoopDetector
from tyke.core.messages import HARNESS, Context, Message, Part, Text, ToolCall, ToolResult, user
from tyke.core.model import Model, Request
from tyke.core.output import OutputValidator
from tyke.core.run_context import RunContext
from tyke.core.watching import watched_by

UNAPPROVED = (
    "The calls marked ? were not run: they need approval. "
    "Answer at a terminal, or allow them with --mode auto, --allow-host or -y."
)
INTERRUPTED = "\n\n[Interrupted by the user.]"
WITHDRAWN = "[The user withdrew that message before any reply, so it is not to be acted on.]"


class Runnable(Protocol):
    """What the loop needs of an agent."""

    @property
    def model(self) -> Model: ...

    def running(self, run: RunContext) -> AbstractContextManager[None]:
        """Entered for the whole run: it holds the clock, the extensions and the log's lock."""

    def with_context(self, message: Message) -> Message:
        """The person's message, with what the model should be told along with it."""

    def request(self, run: RunContext) -> Request:
        """The prompt and tools as they are now."""

    def reply(self, request: Request, run: RunContext) -> Message:
        """The model's next message. The history is compacted first if it does not fit."""

    def dispatch(self, call: ToolCall, run: RunContext, *, preview: bool) -> ToolResult:
        """Plan a call, put it to the policy and, unless `preview`, carry it out."""


def run(agent: Runnable, prompt: Sequence[Part], run: RunContext) -> RunEnd:
    """One turn. However it ends, the conversation is left fit to go on with."""
    began = False
    try:
        with watched_by(run), agent.running(run):
            calls.close_open_calls(run)  # a crash may have left some
            message = agent.with_context(Message("user", tuple(prompt)))
            compaction.admit(agent.request(run), message, agent.model.connect(run))
            began = True
            run.add(message)
            end = _steps(agent, run)
    except (Cancelled, KeyboardInterrupt, TykeError) as stop:
        end = _stopped(run.cancel.reason or stop, run)
        calls.close_open_calls(run)
        if began and end.status == "interrupted":
            _note_interruption(run)
    end = run.totalled(end)
    run.emit(end)
    return replace(end, text=run.redact(end.text), error=run.redact(end.error))


def _steps(agent: Runnable, run: RunContext) -> RunEnd:
    validator, loops = OutputValidator(), LoopDetector()
    while True:
        run.limits.start_turn()
        while run.steering:
            run.add(Message("user", tuple(run.steering.popleft()), steering=True))
        request = agent.request(run)
        if validator.misfit:
            request = replace(request, must_answer=True)
        reply = agent.reply(request, run)
        run.add(reply)
        if reply.calls or run.steering:
            validator = OutputValidator()  # bad answers far apart in a long run do not add up
        else:
            answer, complaint = validator.check(reply, request.schema, request.fits)
            if not complaint:
                return RunEnd("done", answer)
            run.add(user(complaint, HARNESS))
        held_back = []
        for call, result in calls.execute(reply, request.tools, agent.dispatch, run):
            run.add_results([loops.note(call, result)])
            if result.status == "preview":
                held_back.append(result.name)
        if held_back:
            problem = Problem("", UNAPPROVED, "mode", ", ".join(held_back))
            return RunEnd("unapproved", error=worded(problem, run.wordings))
        loops.check()


def _stopped(cause: BaseException, run: RunContext) -> RunEnd:
    if not isinstance(cause, TykeError):
        return RunEnd("interrupted", error="Interrupted.")
    error_kind = cause.error_kind if isinstance(cause, ModelError) else ""
    return RunEnd(
        ENDINGS[cause.exit_code], error=worded(cause, run.wordings), error_kind=error_kind
    )


def _note_interruption(run: RunContext) -> None:
    """The next message may be "no, not that", so the model must see what was stopped."""
    messages = run.conversation.messages
    if partial := "".join(run.streamed):
        run.add(
            Message("assistant", (Text(partial), Context(INTERRUPTED)), HARNESS, interrupted=True)
        )
    elif messages and messages[-1].opens_turn:
        run.add(Message("assistant", (Context(WITHDRAWN),), HARNESS, interrupted=True))
