"""A conversation that an editor has open: its turns, its mode and its questions."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from acp import Client, RequestError, schema

from tyke.agent.session import Session
from tyke.core.cancel import Cancelled
from tyke.core.codec import redacted
from tyke.core.errors import TykeError, UsageError
from tyke.core.events import Answer, Choice, Event, Notice, Question, RunEnd, RunIO
from tyke.core.handle import RunHandle
from tyke.core.messages import Context, Message, Text
from tyke.frontends.acp import commands, prompt
from tyke.frontends.acp.commands import COMMANDS
from tyke.frontends.acp.prompt import PromptBlock
from tyke.frontends.acp.updates import QUESTION, Update, Updates, note
from tyke.frontends.terminal.screen import Screen
from tyke.safety.policy import MODES, Mode

ABOUT_MODES: dict[Mode, str] = {
    "preview": "Shows each change and command, and runs none",
    "plan": "Reads and plans, and changes nothing",
    "ask": "Asks before each change, command and use of the web",
    "auto": "Changes files and runs commands in the sandbox; asks about the web",
    "yolo": "Asks only about protected paths",
}
ONLY_SHOWN = "Nothing more was run, as the mode is Preview. Choose another mode to go on."
NO_TYPING = "The editor has no hidden field to type it in. Use `tyke secret set` in a terminal."

Asking = tuple[Question, schema.ToolCallUpdate]


class EditorSession:
    def __init__(self, session: Session, client: Client, screen: Screen) -> None:
        self.id: str = session.conversation.header["id"]
        self._client, self._screen = client, screen
        self._loop = asyncio.get_running_loop()
        self._outbox: asyncio.Queue[Update | Asking | None] = asyncio.Queue()  # None ends a turn
        self._updates = Updates(session.conversation, session.redact)
        host = replace(session.host, planned=lambda *both: self._post(self._updates.planned(*both)))
        self._session = session.fork(conversation=session.conversation, host=host)
        self._handle: RunHandle[RunEnd] | None = None  # of the latest prompt, until it is answered
        self._mode = session.mode  # that the latest prompt runs in
        self._turn = asyncio.Lock()
        self._notes: list[Context] = []  # for the model, with the next prompt
        self._offer: asyncio.Task[None] | None = None

    @property
    def modes(self) -> schema.SessionModeState:
        modes = [
            schema.SessionMode(id=mode, name=mode.capitalize(), description=about)
            for mode, about in ABOUT_MODES.items()
            if mode in self._session.modes.offered
        ]
        return schema.SessionModeState(current_mode_id=self._session.mode, available_modes=modes)

    def set_mode(self, mode: Mode) -> None:
        """A turn keeps the mode that it began in, so a stricter one has to stop it."""
        self._session.modes.check(mode)
        self._session = self._session.with_options(mode=mode)
        if self._handle and MODES.index(mode) < MODES.index(self._mode):
            self._post([note(f"Stopped, so that nothing more runs in {self._mode} mode.")])
            self.cancel()

    def offer_commands(self) -> None:
        """Call it last in a request: an editor drops updates for a session that it has not got."""

        async def offer() -> None:
            await asyncio.sleep(0.05)  # the SDK has no hook for after the response
            offered = await asyncio.to_thread(commands.offered, self._session)
            with suppress(ConnectionError):
                await self._send(schema.AvailableCommandsUpdate(available_commands=offered))

        self._offer = asyncio.create_task(offer())

    async def replay(self, messages: list[Message]) -> None:
        for update in self._updates.replayed(redacted(messages, self._session.redact)):
            await self._send(update)

    async def prompt(self, blocks: Sequence[PromptBlock]) -> schema.PromptResponse:
        if self._handle and not self._handle.io.cancel.cancelled:
            raise UsageError("This session is still answering. Wait for it, or cancel it.")
        handle = RunHandle(partial(self._work, self._session, blocks), listener=self._hear)
        self._handle, self._mode = handle, self._session.mode
        try:
            async with self._turn:  # a cancelled turn may still be stopping
                self._outbox = asyncio.Queue()
                async with handle.start():
                    await self._relay(handle)
                    await asyncio.to_thread(handle.wait)
                return schema.PromptResponse(stop_reason=await self._stop_reason(handle))
        finally:
            if self._handle is handle:
                self._handle = None

    def cancel(self) -> None:
        if self._handle:
            self._handle.cancel()

    async def close(self) -> None:
        """Stop the turn, the background jobs and the MCP servers."""
        self.cancel()
        if self._offer:
            self._offer.cancel()
        async with self._turn:
            await asyncio.to_thread(self._session.close)
            await asyncio.to_thread(self._session.resources.shared.close)

    # On the run's threads.

    def _work(self, session: Session, blocks: Sequence[PromptBlock], io: RunIO) -> RunEnd:
        try:
            self._updates.begin_turn(answer_only=session.schema is not None)
            parts = prompt.parts(blocks, session.gate(io), partial(commands.expand, session, io))
            if isinstance(parts[0], Text) and (command := COMMANDS.get(parts[0].text)):
                done = command(session, io)
                self._notes += [Context(done.to_model, source="undo")] * bool(done.to_model)
                io.emit(Notice(session.redact(done.to_person)))
                return RunEnd("done")
            turn = session.conversation.turn
            end = session.run([*self._notes, *parts], io)
            if session.conversation.turn != turn:
                self._notes = []
            if end.status == "done" and (usage := session.conversation.messages[-1].usage):
                size = session.model.connect(io).window
                self._post([schema.UsageUpdate(used=usage.input + usage.output, size=size)])
            return end
        except Cancelled:
            return RunEnd("interrupted")
        finally:
            self._post([*self._updates.end_turn(), None])

    def _hear(self, item: Event | Question) -> None:
        if isinstance(item, Question):
            self._post([(item, self._updates.subject(item))])
            return
        if not self._session.modes.chosen and self._session.mode != self._mode:
            self._mode = self._session.mode  # the default follows the size of the model
            self._post([schema.CurrentModeUpdate(current_mode_id=self._mode)])
        if isinstance(item, Notice | RunEnd):
            self._screen.emit(item)
        self._post(self._updates.live(item))

    def _post(self, items: Iterable[Update | Asking | None]) -> None:
        for item in items:
            self._loop.call_soon_threadsafe(self._outbox.put_nowait, item)

    # On the event loop.

    async def _relay(self, handle: RunHandle[RunEnd]) -> None:
        # A question waits in a task of its own, so that a cancel needs no answer to it.
        questions = []
        try:
            while (item := await self._outbox.get()) is not None:
                if isinstance(item, tuple):
                    questions.append(asyncio.create_task(self._ask(handle, *item)))
                else:
                    await self._send(item)
        finally:
            for task in questions:
                task.cancel()

    async def _ask(
        self, handle: RunHandle[RunEnd], question: Question, subject: schema.ToolCallUpdate
    ) -> None:
        answer: Answer | None = None
        try:
            if question.wants_text:
                await self._send(note(f"{question.title} is needed. {NO_TYPING}"))
                answer = Answer("no")
                return
            id = subject.tool_call_id
            own = id.startswith(QUESTION)  # it is about no call that the editor knows
            if own:
                await self._send(schema.ToolCallStart(tool_call_id=id, title=question.title))
            answer = await _ask_permission(self._client, self.id, question, subject)
            status: schema.ToolCallStatus = "completed" if own else "in_progress"
            if not answer or answer.choice in ("no", "skip"):
                status = "failed"
            await self._send(schema.ToolCallProgress(tool_call_id=id, status=status))
        except ConnectionError:
            answer = None
        finally:
            if answer:
                handle.answer(answer)
            else:
                handle.cancel()

    async def _stop_reason(self, handle: RunHandle[RunEnd]) -> schema.StopReason:
        cancel = handle.io.cancel
        if cancel.cancelled and not cancel.reason:  # the protocol wants this, whatever came of it
            return "cancelled"
        end = handle.result()
        if end.status == "done":
            return "end_turn"
        if end.status == "unapproved":
            await self._send(note(ONLY_SHOWN if self._mode == "preview" else end.error))
            return "end_turn"
        if end.status == "limit":
            await self._send(note(end.error))
            cut_off = any(last.truncated for last in self._session.conversation.messages[-1:])
            return "max_tokens" if cut_off else "max_turn_requests"
        raise (UsageError if end.status == "invalid" else TykeError)(end.error)

    async def _send(self, update: Update) -> None:
        await self._client.session_update(session_id=self.id, update=update)


def _options(question: Question) -> list[schema.PermissionOption]:
    shown: dict[Choice, tuple[str, schema.PermissionOptionKind]] = {
        "yes": ("Allow", "allow_once"),
        "always": ("Allow for this conversation", "allow_always"),
        "project": (f"Always allow {', '.join(question.rules)} in this project", "allow_always"),
        "no": ("Reject", "reject_once"),
        "skip": ("Skip", "reject_once"),
    }
    return [
        schema.PermissionOption(option_id=choice, name=name, kind=kind)
        for choice, (name, kind) in shown.items()
        if choice in question.offered
    ]


async def _ask_permission(
    client: Client, session_id: str, question: Question, subject: schema.ToolCallUpdate
) -> Answer | None:
    """None if the turn was cancelled. An error, or an option that was not offered, is a no."""
    try:
        response = await client.request_permission(
            session_id=session_id, tool_call=subject, options=_options(question)
        )
    except (RequestError, ValueError):
        return question.unanswered()
    if not isinstance(outcome := response.outcome, schema.AllowedOutcome):
        return None
    return question.pick(outcome.option_id)
