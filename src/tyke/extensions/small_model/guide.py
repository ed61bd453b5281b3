"""Guided mode: runs a turn's job, and gives the loop each of its steps as the model's reply."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from tyke.core.events import RunIO, TextDelta
from tyke.core.messages import HARNESS, Context, Message, Part, Text, ToolResult, user
from tyke.core.model import Request, Send
from tyke.extensions.small_model import sorting
from tyke.extensions.small_model.asking import Asker, opening
from tyke.extensions.small_model.focus import focus_of
from tyke.extensions.small_model.jobs import job
from tyke.extensions.small_model.turn import Conclusion, GuidedTurn, Job, has_built_in, task_index
from tyke.models.toolcalling.prompted import alternating, plain
from tyke.tools.base import ToolContext

FROM_RESULTS = "Those are the real results. From them, answer briefly and in plain words: "


def first_request(context: ToolContext, request: Request) -> Request:
    """The one that asks for the kind of job."""
    built_in = partial(has_built_in, context, request)
    words = request.messages[task_index(request.messages)].words if request.messages else ""
    return opening(request, *sorting.stage(request.tools, built_in, words))


class JobRunner:
    """One for each run."""

    def __init__(self, context: ToolContext, offline: bool, llama_server: str | None) -> None:
        self._context, self._offline, self._llama_server = context, offline, llama_server
        self.turn: GuidedTurn | None = None
        self._job: Job[Conclusion | str] | None = None
        self.results: dict[str, ToolResult] = {}  # by call, with the data that the log leaves out

    def reply(self, send: Send, request: Request, io: RunIO) -> Message:
        asker, start = Asker(send, request, io), task_index(request.messages)
        message, since = request.messages[start], request.messages[start + 1 :]
        if not since and not request.must_answer:
            earlier = request.messages[:start]
            focus = focus_of(self._context, asker, message.words or message.text, earlier)
            engine = self._offline, self._llama_server
            self.turn = GuidedTurn(self._context, asker, message, focus, *engine)
            self._job = job(self.turn)
        # A job that an error broke off is not begun again, as it may have changed files.
        running, self._job = self._job, None
        if not (running and self.turn) or request.must_answer:
            return self._in_words(asker, "")
        self.turn.asker = asker
        last = max((i for i, each in enumerate(since) if each.calls), default=0)
        results = [self.results.get(r.call_id, r) for each in since[last:] for r in each.results]
        self.turn.results += results
        try:
            calls = running.send(results) if since else next(running)
        except StopIteration as ended:
            return self._concluded(asker, ended.value)
        if not calls:
            return self._in_words(asker, "")
        self._job = running
        return self._message(asker, calls)

    def _concluded(self, asker: Asker, answer: Conclusion | str) -> Message:
        if isinstance(answer, str):
            return self._in_words(asker, answer)
        if asker.request.schema is not None:
            return self._in_words(asker, f"What was found or done: {answer}")
        asker.io.emit(TextDelta(str(answer)))
        message = self._message(asker, [Text(str(answer))])
        return replace(
            message, provider_data={**(message.provider_data or {}), "sources": answer.places}
        )

    def _in_words(self, asker: Asker, shown: str) -> Message:
        """The model's own reply to the conversation. `shown` goes ahead of the last message."""
        messages = plain(asker.request.messages, calls=False)
        if asker.request.messages[-1].results and self.turn:  # it answers what it read last
            messages = alternating([*messages, user(FROM_RESULTS + self.turn.focus.task, HARNESS)])
        if shown:
            parts = (Context(f"{shown}\n\n"), *messages[-1].parts)
            messages[-1] = replace(messages[-1], parts=parts)
        reply = asker.talk(messages)
        return replace(self._message(asker, reply.parts), truncated=reply.truncated)

    def _message(self, asker: Asker, parts: Sequence[Part]) -> Message:
        note = self.turn.focus.note() if self.turn else None
        author = asker.last.author
        return Message("assistant", tuple(parts), author, asker.usage, provider_data=note)
