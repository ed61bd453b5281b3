"""Turns a person's keys into the answer to a run's question."""

import time

from tyke.core.events import Answer, Question
from tyke.frontends.chat.worker import Worker
from tyke.frontends.terminal.questions import choices

WHY = Question("Why not? (Enter to skip)", kind="line")
SKIP = {"s": ("skip", "[s]kip")}
PAUSE = 1.0  # seconds after typing, before a letter counts as an answer and not as more typing


class Questions:
    """For the front end's thread."""

    def __init__(self, worker: Worker) -> None:
        self._worker, self._typed = worker, 0.0
        self._introduced: Question | None = None  # its diff or command is in the transcript
        self._refused: Question | None = None  # it got a no, whose reason is being typed

    @property
    def question(self) -> Question | None:
        """Only once all that leads up to it is on the screen."""
        asked = self._worker.handle.question
        shown = asked is self._introduced and not self._worker.transcript.waiting
        if not asked or not shown or self._worker.cancel.cancelled:
            return None
        return WHY if asked is self._refused else asked

    @property
    def wants_text(self) -> bool:
        question = self.question
        return bool(question and question.kind in ("line", "secret"))

    @property
    def choices(self) -> dict[str, str]:
        """The keys that answer the question, each with its label."""
        question = self.question
        if not question or question.kind in ("line", "secret"):
            return {}
        offered = choices(question) | (SKIP if question.choices else {})
        return {
            key: label
            for key, (choice, label) in offered.items()
            if choice in question.choices or not question.choices
        }

    def typing(self, draft: str) -> None:
        """The draft has changed. A question that comes up in mid-word must not take its `a`."""
        self._typed = time.monotonic() if draft else 0.0

    def takes(self, key: str) -> bool:
        return key.lower() in self.choices and time.monotonic() - self._typed > PAUSE

    def answer(self, text: str) -> None:
        """A key among the `choices`, or the text that is wanted."""
        handle, text = self._worker.handle, text.strip()
        if not (question := handle.question):
            return
        if question is self._refused:
            handle.answer(Answer("no", text))
        elif question.kind in ("line", "secret"):
            handle.answer(Answer("yes" if text else "no", text))
        elif text.lower() == "n" and not question.choices:
            self._refused = question
        elif text.lower() == "s":
            handle.answer(Answer("skip"))
        elif offered := choices(question).get(text.lower()):
            handle.answer(Answer(offered[0]))
