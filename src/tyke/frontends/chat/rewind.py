"""`/rewind`: takes back turns, with their messages, to-dos and changes to files."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyke.agent import logs
from tyke.core.codec import redacted
from tyke.core.errors import UsageError
from tyke.core.events import Question
from tyke.core.text import escape_controls, listed
from tyke.frontends.chat.transcript import typed
from tyke.frontends.terminal.lines import shorten, table
from tyke.safety.undo import UndoHistory

if TYPE_CHECKING:
    from tyke.frontends.chat.controller import ChatController

LISTED = 20


def rewind(controller: ChatController, count: str) -> None:
    session, say = controller.session, controller.transcript.say
    conversation = session.conversation
    if not conversation.turns:
        raise UsageError("There is no turn to take back.")
    if not count:
        recent = enumerate(reversed(conversation.turns[-LISTED:]), 1)
        rows = [[str(n), shorten(session.redact(typed(turn.prompt)), 70)] for n, turn in recent]
        question = Question(
            "Back to before which number? (Enter for none)", table(rows[::-1]), "line"
        )
        if not (count := controller.ask(question).text):
            return
    most = len(conversation.turns)
    if not (count.isascii() and count.isdecimal() and len(count) < 9 and 0 < int(count) <= most):
        raise UsageError(f"Give a number of turns from 1 to {most}.")
    with logs.held(conversation):
        turns = conversation.turns[-int(count) :]
        # Files first: if that is cut short, the same command finishes the job.
        history = UndoHistory(session.workspace.root, conversation=conversation.id)
        reports = history.rewind({turn.number for turn in turns})
        conversation.rewind(len(turns))
    conversation.messages = redacted(conversation.messages, session.redact)
    for report in reports:
        say(str(report), "")
    if left := [path for report in reports for path in report.left]:
        controller.notes.append(f"These files have changed since: {listed(left)}.")
    prompt = session.redact(typed(turns[0].prompt))
    controller.taken_back.append(escape_controls(prompt))
    first = shorten(prompt, 60)
    say(f"Took back {len(turns)} turn{'s' * (len(turns) > 1)}, to before: {first}")
