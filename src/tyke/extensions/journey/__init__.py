"""Guides a blank agent through its journey, one step for each answer."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from tyke.core.atomic import write_atomic
from tyke.core.conversation import Conversation
from tyke.core.errors import TykeError, UsageError
from tyke.core.events import Emit, Event, Notice, Question, RunIO, StreamReset, TextDelta
from tyke.core.messages import HARNESS, Message, Text, ToolCall, call_id, user
from tyke.core.model import Request, Send, ToolSpec
from tyke.extensions.journey.answers import Meaning, SideRequest, corrected, judge
from tyke.extensions.journey.steps import Journey, Stage
from tyke.spec import lookup
from tyke.spec.naming import given_name, own_file
from tyke.tools import seen
from tyke.tools.base import ToolContext
from tyke.tools.extension import Extension

BLANK = """\
---
description: A new agent, waiting to be raised.
journey: true
---
You are an agent made of Markdown files.
They are all that you know about yourself and the user.
To change yourself, edit them.
Be warm and brief.
"""
SHOWN = "journey_question"  # in a conversation's state: the stage whose question the person saw
THANK = "That is done. Say thank you to me, in one short sentence. Ask nothing."
BRIEFLY = "(Reply to that briefly. Ask nothing.)"
SKIPPED = "All right, I will go without that."
NOT_INSTALLED = "I install it only on a plain yes."


def create(home: Path) -> None:
    """Make a blank agent in a folder that is new or empty."""
    if home.exists() and (not home.is_dir() or any(home.iterdir())):
        raise UsageError(f"{home} already exists. Choose another name.")
    write_atomic(home / "AGENT.md", BLANK.encode())


def invite(home: Path, conversation: Conversation, io: RunIO) -> None:
    """Put the open question to the person. A chat calls this before each message that it takes.

    A yes-or-no question is asked with its choices. Any other is answered by the next message.
    """
    journey = Journey(home)
    if (clash := name_clash(home)) and conversation.state.get("name_clash") != clash:
        conversation.state["name_clash"] = clash
        io.emit(Notice(clash, "warn"))
    stage = journey.current()
    if not conversation.messages or (stage and conversation.state.get(SHOWN) != stage.id):
        io.emit(_said(journey.question() if conversation.messages else journey.greeting()))
    while stage:
        conversation.state[SHOWN] = stage.id  # not logged, so that an unused chat leaves no log
        if not (stage.skill and io.ask):
            return
        answer = io.ask(_install_question(stage))
        if answer.text:  # a sentence chooses nothing, so the step stays open
            io.emit(_said(NOT_INSTALLED))
            return
        io.emit(_said(take_choice(journey, stage, answer.choice)))
        stage = journey.current()


def _install_question(stage: Stage) -> Question:
    return Question(f"Install {stage.skill}", choices=stage.choices)


def take_choice(journey: Journey, stage: Stage, choice: str) -> str:
    """Carry out a pressed button or key, with no model. Returns what the agent says to it."""
    journey.choose(stage, choice)
    done = f"I have installed {stage.skill}." if choice == "yes" else SKIPPED
    return f"{done}\n\n{journey.question()}"


def name_clash(home: Path) -> str:
    """A warning if the agent's name finds another agent on the command line."""
    with suppress(TykeError):
        if (name := given_name(home)) and lookup.find(name, home).home != home:
            return (
                f'Another agent is called {name} too, and "tyke {name.lower()}" runs that one. '
                f"Give me another name in IDENTITY.md, or run me by my folder: {home}"
            )
    return ""


class Onboarding(Extension):
    """Takes a message as an answer only if its question was shown. Any other is a task."""

    def __init__(self, home: Path) -> None:
        self._journey = Journey(home)
        self._stage: Stage | None = None  # whose question this run's message replies to
        self._meaning: Meaning | None = None
        self._corrected: Stage | None = None  # whose answer the message changes
        self._ran_task = False

    @contextmanager
    def open(self, context: ToolContext) -> Iterator[None]:
        stage, conversation = self._journey.current(), context.run.conversation
        self._stage = stage if stage and conversation.state.get(SHOWN) == stage.id else None
        self._record(context)  # before the run can tidy the files of a journey that is over
        yield
        self._record(context)
        if self._ran_task and conversation.path and (stage := self._journey.current()):
            context.run.emit(Notice(f"To go on raising me, answer with -c: {stage.question}"))
            conversation.remember(SHOWN, stage.id)

    def reply(self, context: ToolContext, request: Request, send: Send) -> Message:
        stage, journey, run = self._stage, self._journey, context.run
        starts = [at for at, message in enumerate(request.messages) if message.opens_turn]
        if stage is None or not starts or request.schema is not None:
            self._ran_task = True
            return send(request, run)
        turn = request.messages[starts[-1] :]
        # Notes on tools that this step does not offer would only distract.
        own = [(at, text) for at, text in request.sections if at.endswith((".md", "--system"))]
        request = replace(request, sections=own)
        if self._meaning is None:
            self._judge(stage, turn[0].words, lambda side: send(side, _unstreamed(run)))
        if self._corrected:
            reply = send(self._correcting(context, request, self._corrected, turn), run)
        elif self._meaning == "accept" and stage.skill and not _is_yes(stage, turn[0].words):
            run.emit(TextDelta(NOT_INSTALLED))
            reply = Message("assistant", (Text(NOT_INSTALLED),))
        elif self._meaning == "decline":
            reply = Message("assistant", (Text(take_choice(journey, stage, "skip")),))
        elif journey.current() is not stage:
            reply = send(_without_tools(request, turn, THANK), run)
        elif self._meaning == "other" or _failed(stage, turn):
            reply = send(_without_tools(request, request.messages, BRIEFLY), run)
        elif stage.skill:
            call = ToolCall(call_id(), "install_skill", {"id": stage.skill})
            reply = Message("assistant", (call,))
        else:
            reply = send(_writing(request, stage, turn, _answering(stage, turn[0].text)), run)
        if now := journey.current():
            run.conversation.remember(SHOWN, now.id)
        return _with_closing(reply, journey.question(), run.emit)

    def _judge(self, stage: Stage, words: str, send: SideRequest) -> None:
        earlier = self._journey.answered()
        if stage.skill and _is_yes(stage, words):
            self._meaning = "accept"
        else:
            self._meaning = judge(stage, words, earlier, send)
        if self._meaning == "correct":
            self._corrected = corrected(words, earlier, send)

    def _correcting(
        self, context: ToolContext, request: Request, stage: Stage, turn: Sequence[Message]
    ) -> Request:
        if any(result.status == "ok" for result in turn[-1].results):
            return _without_tools(request, turn, THANK)
        if _failed(stage, turn):
            return _without_tools(request, request.messages, BRIEFLY)
        home = self._journey.home
        if not (held := own_file(home, stage.file)):
            return _writing(request, stage, turn, _answering(stage, turn[0].text))
        if (path := home / stage.file).is_file():
            seen.note(context, path, path)
        task = (
            f"{stage.file} holds:\n{context.run.redact(held)}\n\nMy correction: {turn[0].text}\n\n"
            f"Write {stage.file} again with that corrected. Keep its form, and all its other lines."
        )
        return _writing(request, stage, turn, task)

    def _record(self, context: ToolContext) -> None:
        if not context.dry_run:
            with suppress(OSError):  # an agent's folder may be read-only
                self._journey.record_if_finished()


def _with_closing(reply: Message, closing: str, emit: Emit) -> Message:
    """An answer with its closing words, which a small model cannot be trusted to say."""
    if reply.calls or closing in reply.text:
        return reply
    more = f"\n\n{closing}" if reply.text.strip() else closing
    emit(TextDelta(more))
    return replace(reply, parts=(*reply.parts, Text(more)))


def _failed(stage: Stage, turn: Sequence[Message]) -> bool:
    """Whether the step's call is not worth making again. A model can mend a file that it wrote."""
    return any(stage.skill or result.status == "denied" for result in turn[-1].results)


def _is_yes(stage: Stage, words: str) -> bool:
    """A model may take a sentence for consent that is none, so only the word itself counts."""
    return _install_question(stage).read(words).choice == "yes"


def _answering(stage: Stage, answer: str) -> str:
    asked = f'You asked me: "{stage.question}"\nMy answer: {answer}'
    return f"{asked}\n\nWrite {stage.file}. {stage.instruction}"


def _writing(request: Request, stage: Stage, turn: Sequence[Message], task: str) -> Request:
    """A request that even a tiny model can meet: this turn alone, one tool, and a fixed path."""
    return replace(
        request,
        messages=[user(task), *turn[1:]],
        tools=[_with_path(tool, stage.file) for tool in request.tools if tool.name == "write_file"],
        must_call=not turn[-1].results,
    )


def _without_tools(request: Request, messages: Sequence[Message], instruction: str) -> Request:
    return replace(request, messages=[*messages, user(instruction, HARNESS)], tools=())


def _with_path(tool: ToolSpec, path: str) -> ToolSpec:
    schema = copy.deepcopy(tool.schema)
    schema["properties"]["path"] = {"type": "string", "enum": [path]}
    return replace(tool, schema=schema)


def _unstreamed(io: RunIO) -> RunIO:
    def emit(event: Event) -> None:
        if not isinstance(event, TextDelta | StreamReset):
            io.emit(event)

    return RunIO(emit, io.ask, io.cancel)


def _said(text: str) -> Message:
    return Message("assistant", (Text(text),))
