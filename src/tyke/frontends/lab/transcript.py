"""All that the chat's pane shows, stored so that a reload or a restart shows it again."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tyke.core.codec import Redact, encode, redacted
from tyke.core.conversation import Conversation, records
from tyke.core.events import Progress, RunEnd, StreamReset, TextDelta
from tyke.core.json_store import JsonStore
from tyke.core.messages import Json, Message

EVENT = "lab_event"  # the key under which the log holds what is shown but is no message
UNTOLD = "lab_untold"  # and that of what goes with the next message: its `news` and `attached`
CHECKPOINT_SECONDS = 1


class PageLog:
    """Messages are in the conversation's log, and the page's other events lie between them.

    While a turn runs, `turn.json` holds what is not in the log yet, in case the lab is killed.
    """

    def __init__(self, folder: Path, publish: Callable[[Json], None], redact: Redact) -> None:
        self._log, self._checkpoint = folder / "chat.jsonl", folder / "turn.json"
        self._publish, self._saved_at = publish, 0.0
        self.unsent = ""  # the person's message, until it is in the log
        self._streaming: list[Json] = []  # the pieces of a reply, or a progress bar
        self.news: list[str] = []  # what the person has done on the page, for the model
        self.attached: list[str] = []  # the documents that they have dropped on it
        self._sending: tuple[list[str], list[str]] = [], []  # both, as the turn found them
        self._events: list[Json] = []
        for record in records(self._log) if self._log.exists() else ():
            if record.get("key") == UNTOLD:
                self.news, self.attached = record["value"]["news"], record["value"]["attached"]
            elif event := _event(record):
                self._events.append(event)
        if killed := JsonStore(self._checkpoint).read():
            self.unsent, self._streaming = killed["unsent"], [encode(TextDelta(killed["partial"]))]
            self.keep_partial(redact)
            self.end_turn(RunEnd("interrupted"))

    @property
    def is_empty(self) -> bool:
        return not self._events

    @property
    def turns(self) -> int:
        return sum(event.get("role") == "user" and not event["author"] for event in self._events)

    def conversation(self) -> Conversation:
        return Conversation.load(self._log) if self._log.exists() else Conversation(self._log)

    def replay(self) -> Json:
        return {"type": "chat", "events": [*self._events, *self._streaming]}

    def add(self, event: Json) -> None:
        """Show and store an event that the model never sees."""
        Conversation(self._log).remember(EVENT, event)
        self._show(event)

    def tell(self, deed: str) -> None:
        """Keep something that the person did, such as "deleted a.md", for the next message."""
        if (self.turns or self.unsent) and self.news[-1:] != [deed]:
            self._keep_untold([*self.news, deed], self.attached)

    def attach(self, names: list[str]) -> None:
        self._keep_untold(self.news, list(dict.fromkeys(names)))

    def mentions(self, text: str) -> int:
        """How many of the chat's entries would change if `text` were masked."""
        return sum(redacted(e, lambda said: said.replace(text, "")) != e for e in self._events)

    def add_message(self, message: Message) -> None:
        """Show a message that the run has logged."""
        if message.opens_turn:
            told, sent = self._sending
            self._keep_untold(self.news[len(told) :], [n for n in self.attached if n not in sent])
        self._streaming, self.unsent = [], ""
        self._save_checkpoint()
        self._show(encode(message))

    def stream(self, event: TextDelta | Progress | StreamReset) -> None:
        if not isinstance(event, TextDelta):
            self._streaming = []
        self._streaming.append(data := encode(event))
        if time.monotonic() > self._saved_at + CHECKPOINT_SECONDS:
            self._save_checkpoint()
        self._publish(data)

    def start_turn(self, message: str) -> None:
        self.unsent, self._sending = message, (self.news, self.attached)
        self._save_checkpoint()

    def keep_partial(self, redact: Redact) -> None:
        """Store a reply that broke off. `redact` can now find a secret that came in two pieces."""
        partial, self._streaming = redact(self._partial()), []
        if partial.strip():
            self.add({"type": "partial", "text": partial})

    def end_turn(self, end: RunEnd) -> None:
        unsent, self.unsent = self.unsent, ""
        self._checkpoint.unlink(missing_ok=True)
        outcome = {"status": end.status, "error": end.error, "fault": end.error_kind}
        self.add({"type": "outcome", **outcome, "unsent": unsent})

    def clear(self) -> None:
        self._log.unlink(missing_ok=True)
        self._events, self.news, self.attached = [], [], []
        self._publish(self.replay())

    def redact(self, redact: Redact, running: Conversation | None) -> None:
        if (clean := redacted(self._events, redact)) != self._events:
            self._events = clean
            (running or self.conversation()).redact_history(redact)
            self._publish(self.replay())

    def _keep_untold(self, news: list[str], attached: list[str]) -> None:
        if (news, attached) != (self.news, self.attached):
            self.news, self.attached = news, attached
            Conversation(self._log).remember(UNTOLD, {"news": news, "attached": attached})

    def _show(self, event: Json) -> None:
        self._events.append(event)
        self._publish(event)

    def _partial(self) -> str:
        pieces = (each for each in self._streaming if each["type"] == "delta")
        return "".join(piece["text"] for piece in pieces if not piece["thinking"])

    def _save_checkpoint(self) -> None:
        partial = self._partial()
        self._saved_at = time.monotonic() if partial else 0.0  # a reply's start is saved at once
        with suppress(OSError):  # a full disk must not end the turn
            JsonStore(self._checkpoint).write({"unsent": self.unsent, "partial": partial})


def _event(record: Json) -> Json | None:
    if record.get("key") == "greeting":  # as earlier releases stored it
        return {"type": "greeting", "text": record["value"]}
    if record.get("key") == EVENT:
        return dict(record["value"])
    return record if record["type"] == "message" else None
