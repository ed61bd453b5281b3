"""Knows which question the person can see, and whether what they typed came after it."""

from tyke.core.events import Choice, Question, chosen
from tyke.frontends.chat.worker import Worker
from tyke.frontends.terminal.questions import TOO_EARLY, labels


class Questions:
    """For the front end's thread."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._introduced: Question | None = None  # its diff or command is in the transcript
        self._drafting = False
        self._drafted_under: Question | None = None  # what showed when the draft was begun

    @property
    def question(self) -> Question | None:
        """Only once all that leads up to it is on the screen."""
        asked = self._worker.handle.question
        shown = asked is self._introduced and not self._worker.transcript.waiting
        if not shown or self._worker.cancel.cancelled:
            return None
        return asked

    @property
    def wants_text(self) -> bool:
        question = self.question
        return bool(question and question.wants_text)

    @property
    def choices(self) -> dict[Choice, str]:
        """The answers on offer, each with its label."""
        question = self.question
        if not question or question.wants_text:
            return {}
        return labels(question.offered)

    @property
    def typed_ahead(self) -> bool:
        """Whether the draft is older than the question, and so cannot be meant for it."""
        return self._drafting and self._drafted_under is not self.question

    def chooses(self, line: str) -> bool:
        """Whether `line` is one of the answers on offer."""
        question = self.question
        return bool(question and chosen(line, question.offered))

    def typing(self, draft: str) -> None:
        """The draft has changed."""
        if not self._drafting:
            self._drafted_under = self.question
        self._drafting = bool(draft.strip())

    def answer(self, text: str) -> None:
        """Answer with a whole line, or with the word of a button."""
        if not (question := self.question):
            return
        if question.wants_text and self.typed_ahead:  # its field took the end of that message
            self._drafted_under = question
            self._worker.transcript.say(TOO_EARLY, "yellow")
        else:
            self._worker.handle.answer(question.read(text))
