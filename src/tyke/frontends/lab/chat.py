"""Runs the lab's turns in the background, one at a time, and reports them to the page."""

import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from functools import partial

from tyke.agent.session import Session
from tyke.core.codec import Redact, encode, redacted
from tyke.core.errors import TykeError, UsageError
from tyke.core.events import (
    Answer,
    Event,
    Notice,
    Progress,
    Question,
    RunEnd,
    RunIO,
    StreamReset,
    TextDelta,
)
from tyke.core.handle import RunHandle
from tyke.core.messages import Json, Message, ToolCall
from tyke.core.model import Model
from tyke.extensions import journey
from tyke.frontends.lab import documents, sessions
from tyke.frontends.lab.changes import LabUndo
from tyke.frontends.lab.deployment import Deployment
from tyke.frontends.lab.edits import ConcurrentEdits
from tyke.frontends.lab.extension import LabExtension
from tyke.frontends.lab.settings import LabSettings
from tyke.frontends.lab.transcript import PageLog
from tyke.frontends.lab.xray import RequestTrace, TracedModel, TracedTransport
from tyke.safety.undo import UndoStep

HOST_CAN_READ = "Here that means stored on the host's machine, where they can read it."


class LabChat:
    """Its public methods are called with `lock` held. `changed` sends the page a new state."""

    def __init__(
        self,
        deployment: Deployment,
        transcript: PageLog,
        lock: AbstractContextManager[object],
        changed: Callable[[], None],
    ) -> None:
        self._deployment, self._transcript = deployment, transcript
        self._lock, self._changed = lock, changed
        self.changes = LabUndo(deployment, transcript)
        self.edits = ConcurrentEdits(deployment.home, lock)
        self.trace = RequestTrace(deployment.private / "prompt.json", transcript.turns)
        self.model_name = ""
        self._transport = TracedTransport(deployment.transport, self._on_address)
        self._models: dict[object, Model] = {}  # the last one, which keeps its connection
        self._handle: RunHandle[None] | None = None
        self._session: Session | None = None
        self._call: ToolCall | None = None  # the latest to start
        self._question: Json = {}  # what the page is told beside the open Question
        self._sending: list[str] = []  # the documents that go with this turn's message
        self._started = self._last_output = 0.0

    @property
    def busy(self) -> bool:
        return self._handle is not None

    def status(self) -> Json:
        question, now = self._handle and self._handle.question, time.monotonic()
        return {
            "busy": self.busy,
            "unsent": self._transcript.unsent,
            "attached": [name for name in self._attached() if name not in self._sending],
            "question": encode(question) | self._question if question and self._question else None,
            "elapsed": now - self._started if self.busy else 0,
            "silent": now - self._last_output if self.busy else 0,
            "address": "" if self.model_name.startswith("local:") else self._transport.address,
        }

    def send(self, text: str, settings: LabSettings, stage: str) -> None:
        """`stage` is that of the journey whose question the page is showing, if any."""
        conversation = self._transcript.conversation()
        session = sessions.open_session(self._deployment, settings, conversation, self._transport)
        conversation.state[journey.SHOWN] = stage
        self._session, self._started = session, time.monotonic()
        self._last_output = self._started
        self.trace.turn += 1
        self.edits.start_turn()
        self._transcript.start_turn(session.redact(text))
        self._sending = self._attached()
        job = partial(self._run, session, settings, text, list(self._transcript.news))
        self._handle = RunHandle(job, listener=self._on_event, token=self._deployment.token)
        self._handle.start(self._deployment.spawn)

    def answer(self, id: str, choice: str, text: str) -> None:
        question = self._handle.question if self._handle else None
        if id != self._question.get("id") or not self._handle or not question:
            raise UsageError("That question is closed.")
        self.edits.before_call()  # another program may have saved while the question was open
        self._question, self._last_output = {}, time.monotonic()
        self._handle.answer(question.pick(choice, text))

    def stop(self) -> None:
        if self._handle:
            self._handle.cancel()

    def clear(self) -> None:
        self._transcript.clear()
        self.trace.clear()
        self._models, self.model_name = {}, ""

    def redact_history(self, redact: Redact) -> None:
        """Take a secret that has just become known out of the past."""
        self._transcript.redact(redact, self._session.conversation if self._session else None)
        self.trace.redact(redact)

    def _attached(self) -> list[str]:
        home = self._deployment.home
        return [name for name in self._transcript.attached if (home / name).is_file()]

    def _run(
        self, session: Session, settings: LabSettings, text: str, news: list[str], io: RunIO
    ) -> None:
        step = self.changes.new_step(session.workspace, session.redact(text))
        step_id, io = step.id, replace(io, wordings=self._deployment.wordings)
        extension = LabExtension(self._deployment, self.edits, step, news)
        try:
            with closing(session.resources.shared), closing(session), closing(step):
                equipped = self._equipped(session, settings, step, extension)
                end = equipped.run(documents.compose(equipped, text, self._sending, io), io)
        except Exception as error:  # whatever it is, the page must not wait for ever
            said = f"Unexpected {error!r}."
            if isinstance(error, TykeError):
                said = self._deployment.for_the_page(error)
            kind = getattr(error, "error_kind", "")
            end = RunEnd("failed", error=session.redact(said), error_kind=kind)
        with self._lock:
            try:
                self._transcript.keep_partial(session.redact)
                messages = session.conversation.messages
                if end.status == "done" and (sources := extension.sources(messages[-1])):
                    self._transcript.add(redacted(sources, session.redact))
                if end.changed:
                    self.changes.show(step_id)
            except TykeError as error:
                self._transcript.add(encode(Notice(f"This turn has no Undo. {error}", "warn")))
            finally:
                self._handle, self._session, self._question = None, None, {}
                self._sending = []
                said = self._deployment.for_the_page(end.error)
                self._transcript.end_turn(replace(end, error=said))
                self._changed()

    def _equipped(
        self, session: Session, settings: LabSettings, step: UndoStep, extension: LabExtension
    ) -> Session:
        """`session` with this turn's model, undo step and extension."""
        key = (*settings.values.items(), session.agent.model, session.agent.fallback)
        model = self._models.get(key) or sessions.choose_model(self._deployment, settings, session)
        self._models, self.model_name = {key: model}, model.name
        return session.fork(
            conversation=session.conversation,
            model=TracedModel(model, self.trace),
            host=replace(session.host, step=lambda: step),
            extensions=[extension],
        )

    def _on_event(self, event: Event | Question) -> None:
        with self._lock:
            if not isinstance(event, Notice | StreamReset):  # a retry is no sign of life
                self._last_output = time.monotonic()
            if isinstance(event, Question):
                self._on_question(event)
            elif isinstance(event, ToolCall):
                self._call = event
            elif isinstance(event, TextDelta | Progress | StreamReset):
                self._transcript.stream(event)
            elif isinstance(event, Notice) and event.level != "debug":
                text = self._deployment.for_the_page(event.text)
                self._transcript.add(encode(replace(event, text=text)))
            elif isinstance(event, Message) and self._session:
                self._transcript.add_message(event)
                if any(result.name == "set_secret" for result in event.results):
                    self.redact_history(self._session.redact)
                self._changed()

    def _on_question(self, question: Question) -> None:
        call = self._call if self._call and self._call.name == "set_secret" else None
        if call and self._handle and question.kind != "secret" and not call.args.get("value"):
            self._handle.answer(Answer("yes"))  # the hidden field comes next, and has its own No
            return
        sensitive = bool(call) or question.kind == "secret"
        self._question = {"id": os.urandom(4).hex(), "sensitive": sensitive}
        if question.kind == "secret" and self._deployment.kind == "workshop":
            self._question["detail"] = f"{question.detail} {HOST_CAN_READ}"
        self._changed()

    def _on_address(self) -> None:
        with self._lock:
            self._changed()
