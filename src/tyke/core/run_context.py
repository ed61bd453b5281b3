"""The state of one run, from a prompt to its answer."""

import threading
from collections.abc import Iterable
from dataclasses import replace

from tyke.core.codec import Redact, redacted
from tyke.core.conversation import Conversation
from tyke.core.events import Answer, Event, Notice, Question, RunEnd, RunIO, StreamReset, TextDelta
from tyke.core.limits import UsageLimits
from tyke.core.messages import Message, Text, ToolResult
from tyke.core.model import Model, Request, Send


class RunContext(RunIO):
    """A front end's RunIO, with secrets redacted from all that passes, and a conversation."""

    def __init__(
        self, conversation: Conversation, limits: UsageLimits, redact: Redact, io: RunIO
    ) -> None:
        super().__init__(self._emit, io.ask and self._ask, io.cancel, io.steering, io.wordings)
        self.conversation, self.limits = conversation, limits
        self.changed: dict[str, None] = {}  # an ordered set
        self.ignored: set[str] = set()  # those of them that git ignores
        self.irreversible: dict[str, str] = {}  # those that undo cannot take back, and why
        self.renamed: dict[str, str] = {}  # the new names among them, by the old
        self.streamed: list[str] = []  # the reply so far, while one is being written
        self.started: set[str] = set()  # calls that began ahead of their turn, side by side
        self.objected = False  # the person has refused a call of this reply, and said why
        self.direct = False  # a person makes the calls, so results hold no remarks for a model
        self._redact, self._io = redact, io
        self._asking = threading.RLock()  # calls that run side by side ask one at a time

    def redact(self, text: str) -> str:
        # File names and arguments can hold lone surrogates, which no server accepts.
        return self._redact(text if text.isascii() else text.encode(errors="replace").decode())

    def metered(self, model: Model) -> Send:
        """A way to ask `model` that counts against this run's limits."""

        def send(request: Request, io: RunIO) -> Message:
            message = model.reply(request, io)
            self.limits.add(message)
            return message

        return send

    def add(self, message: Message) -> None:
        """Log a message, and only then show it."""
        message, self.streamed = redacted(message, self.redact), []
        self.conversation.append(message)
        self._io.emit(message)
        if problem := self.conversation.take_problem():
            self.emit(Notice(problem, "warn"))

    def add_results(self, results: Iterable[ToolResult]) -> None:
        for result in results:
            self.add(Message("tool", (result,)))

    def totalled(self, end: RunEnd) -> RunEnd:
        """`end` with what the run used and changed."""
        return replace(
            end,
            usage=self.limits.usage,
            cost=self.limits.cost,
            changed=tuple(self.changed),
            ignored=tuple(sorted(self.ignored)),
            irreversible=tuple(self.irreversible),
            renamed=tuple(self.renamed.items()),
        )

    def _emit(self, event: Event) -> None:
        if isinstance(event, StreamReset):
            self.streamed = []
        elif isinstance(event, TextDelta) and not event.thinking:
            self.streamed.append(event.text)
        self._io.emit(redacted(event, self.redact))

    def _ask(self, question: Question) -> Answer:
        assert self._io.ask
        with self._asking:
            self.cancel.check()
            said = self._io.ask(redacted(question, self.redact))
        answer = question.pick(said.choice, said.text)
        if answer.text and not question.wants_text:
            if answer.choice == "no":
                self.objected = True
            elif answer.choice == "skip":  # it is about no call, whose result could tell the model
                self.steering.append([Text(answer.text)])
        return answer
