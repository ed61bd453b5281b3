"""Guided tool calling: the model plans a task, and each step is decoded under a schema."""

import json
import re
from dataclasses import replace
from operator import itemgetter

from tyke.core import bounded_json
from tyke.core.events import Notice, RunIO, StreamReset, TextDelta
from tyke.core.messages import (
    HARNESS,
    Json,
    Message,
    Part,
    Text,
    Thinking,
    ToolCall,
    Usage,
    call_id,
)
from tyke.core.model import Request, Send
from tyke.extensions.small_model import RunGuide, mentions
from tyke.extensions.small_model.example import HOW_TO, KINDS, LOOK, ORDER, QUESTION, REPLY, Action
from tyke.extensions.small_model.guided import prompt, transcript
from tyke.extensions.small_model.guided.action_schema import plan_schema, step_schema
from tyke.extensions.small_model.guided.steps import Offer, next_offer, report
from tyke.extensions.small_model.guided.stream import CallWatch, ReplyStream, Unclosed
from tyke.extensions.small_model.guided.turn import GuidedNote, GuidedTurn
from tyke.extensions.small_model.guided.validators import doubts
from tyke.extensions.small_model.intent import RIVALS, intent_of
from tyke.models.toolcalling.grammar import compact

PLAN = rf'\s*"((?:{"|".join(KINDS)})(?: [\w .-]+)?)"\s*'
UNREADABLE = "That step could not be read. Make it again, as one JSON object."
REPEATED_CHARS = 300  # of each end of the task, in a cue


def prepare(request: Request, guide: RunGuide) -> Request:
    turn = GuidedTurn(request, guide)
    if not _has_plan(turn):
        return _request(turn, plan_schema(turn), None)
    offer = next_offer(turn)
    return _request(turn, step_schema(turn, offer), _cue(turn, offer))


def reply(send: Send, request: Request, guide: RunGuide, io: RunIO) -> Message:
    turn = GuidedTurn(request, guide)
    decoder = _Decoder(send, turn, io)
    if not _has_plan(turn):
        turn.plan = decoder.plan()
        if not turn.plan:
            return decoder.message(decoder.parts()[1], GuidedNote())  # the server ignores schemas
        kind, changes = turn.plan.split()[0], [action.name for action in turn.of_kind("change")]
        turn.unsure = not request.must_call and intent_of(kind, decoder.raw, changes) == "unsure"
        if turn.unsure and kind == ORDER:
            turn.plan = decoder.plan(orders=False) or HOW_TO
        io.emit(Notice(f"Plan: {turn.plan}{', though it may be an order' * turn.unsure}.", "debug"))
    offer, heard = next_offer(turn), set[str]()
    while offer.actions or offer.reply:
        cue = _cue(turn, offer)
        decoder.decode(step_schema(turn, offer), cue)
        action, parts = decoder.parts()
        fresh = (doubt for doubt in doubts(turn, offer, action, parts) if doubt[0] not in heard)
        if not (doubt := next(fresh, None)):
            name = action.name if action else ""
            note = GuidedNote(
                turn.plan, cue, name, offer.todo, offer.then, decoder.wrote, turn.unsure
            )
            return decoder.message(parts, note)
        check, offer = doubt
        heard.add(check)  # each gets one say, so a step always ends
        io.emit(Notice(f"Asking again ({check}): {decoder.raw.text}", "debug"))
    io.emit(TextDelta(text := report(turn)))
    return decoder.message([Text(text)], GuidedNote(turn.plan, unsure=turn.unsure))


class _Decoder:
    """Makes the requests that go into one reply, and reads what they give."""

    def __init__(self, send: Send, turn: GuidedTurn, io: RunIO) -> None:
        self._send, self._turn, self._io = send, turn, io
        self.raw = Message("assistant", (), HARNESS)  # from the latest request
        self.wrote: list[Json] = []  # the arguments of the latest step's calls
        self._usage: Usage | None = None
        self._streamed = ""

    def plan(self, *, orders: bool = True) -> str:
        plan = re.fullmatch(PLAN, self.decode(plan_schema(self._turn, orders=orders), None))
        return plan[1] if plan else ""

    def decode(self, schema: Json, cue: str | None) -> str:
        io, stream = self._io, ReplyStream(self._io.emit)
        if self._streamed:
            io.emit(StreamReset())
        watched = CallWatch.ENDING not in self._turn.evidence
        emit = CallWatch(stream.emit).emit if watched else stream.emit
        try:
            self.raw = self._send(_request(self._turn, schema, cue), RunIO(emit, io.ask, io.cancel))
        except Unclosed as call:  # its tokens go uncounted
            self.raw = replace(self.raw, parts=(Text(str(call)),), usage=None)
        self._usage, self._streamed = _combined(self._usage, self.raw.usage), stream.text
        return self.raw.text

    def parts(self) -> tuple[Action | None, list[Part]]:
        """The text is malformed only if it was cut off, or if the server ignores schemas."""
        text, actions, self.wrote = self.raw.text, self._turn.actions, []
        try:
            [(name, value)] = bounded_json.loads(text, strict=False).items()
        except (ValueError, AttributeError):
            name, value = text.lstrip('{ \n"').partition('"')[0], None
            if name not in actions:
                return None, [Text(self._streamed or text)]
        if name == REPLY:
            plain = isinstance(value, str) and self._turn.request.schema is None
            return None, [Text(value if plain else json.dumps(value, ensure_ascii=False))]
        if not (action := actions.get(name)):
            return None, [Text(text)]
        if not (value and isinstance(value, list) and all(isinstance(v, dict) for v in value)):
            error = "" if self.raw.truncated else UNREADABLE
            return action, [ToolCall(call_id(), action.tool.name, {}, error)]
        self.wrote = value
        return action, [*map(action.call, _in_order(action, value, self._turn))]

    def message(self, parts: list[Part], note: GuidedNote) -> Message:
        thoughts = [part for part in self.raw.parts if isinstance(part, Thinking)]
        return replace(
            self.raw, parts=(*thoughts, *parts), usage=self._usage, provider_data=note.stored()
        )


def _combined(earlier: Usage | None, later: Usage | None) -> Usage | None:
    """The usage of one reply that took two requests.

    The core takes `input` for the size of the history, so what the later request reread from the
    cache counts only once, while `input - cached` is still all that was read afresh.
    """
    if not (earlier and later):
        return earlier or later
    fresh = earlier.input - earlier.cached + later.input - later.cached
    return Usage(later.input, earlier.output + later.output, max(later.input - fresh, 0))


def _has_plan(turn: GuidedTurn) -> bool:
    """Whether the plan is made, or needs no asking."""
    if not turn.plan and turn.request.must_answer:
        turn.plan = QUESTION
    if not turn.plan and turn.request.must_call and len(turn.request.tools) == 1:
        first = next(iter(turn.actions.values()))
        turn.plan = f"{ORDER} {LOOK if first.kind == 'look' else first.name}"
    return bool(turn.plan)


def _cue(turn: GuidedTurn, offer: Offer) -> str:
    """Examples are given for a step that is due, unless they were for the one before."""
    taken = any(step.action in offer.actions for step in turn.steps[-1:])
    due = offer.actions if (offer.planned or not offer.reply) and not taken else ()
    due = due if offer.worked else ()
    due = [a for a in due if len(due) == 1 or not a.example.follows]
    last = turn.steps[-1].action if turn.steps else None
    computed = last and (last.kind == "compute" or last.example.follows)
    asks = offer.reply and not due and turn.request.schema is None
    looked = LOOK in turn.plan.split() and turn.has_seen_text
    advice = prompt.FROM_RESULT if computed else prompt.IF_ABSENT if looked else ""
    return prompt.cue(due, mentions.ends(turn.task, REPEATED_CHARS), advice if asks else "")


def _request(turn: GuidedTurn, schema: Json, cue: str | None) -> Request:
    request = turn.request
    return replace(
        request,
        sections=[("guided tool calling", prompt.system(turn.actions))],
        messages=[*prompt.opening(request, turn.actions), *transcript.turns(turn, cue)],
        tools=(),
        schema=schema,
        temperature=request.temperature or 0,
        top_logprobs=RIVALS if cue is None else 0,
    )


def _in_order(action: Action, calls: list[Json], turn: GuidedTurn) -> list[Json]:
    """Each call once. Those on lines get their numbers and go from the bottom up, so these hold."""
    if key := action.line_key:
        calls = [args | {key: _number(args.get("path"), args.get(key), turn)} for args in calls]
        if all(isinstance(args[key], int) for args in calls):
            calls.sort(key=itemgetter(key), reverse=True)
    return list({compact(args): args for args in calls}.values())


def _number(path: object, line: object, turn: GuidedTurn) -> object:
    return turn.lines.get(str(path), {}).get(line, line) if isinstance(line, str) else line
