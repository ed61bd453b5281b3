"""A conversation, and the append-only JSON Lines log that outlives it."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tyke.core.atomic import atomic_writer
from tyke.core.codec import COMPACT, Redact, decode, encode, redacted
from tyke.core.errors import UsageError
from tyke.core.messages import Json, Message, ToolCall

VERSION = 2


class TurnStart(NamedTuple):
    """Where a turn began, so that the conversation can go back there."""

    number: int  # counted from 1, and never used again after a rewind
    prompt: Message
    history: list[Message]  # this list only grows; `length` of its messages came before
    length: int
    state: Json


class Conversation:
    """`messages` is what the model still sees; the log at `path`, if any, keeps everything."""

    def __init__(self, path: Path | None = None, **header: Any) -> None:
        self.path = path
        self.header: Json = {"type": "conversation", "version": VERSION, **header}
        self.messages: list[Message] = []
        self.state: Json = {}  # what lasts as long as the conversation: approvals, to-dos
        self.turns: list[TurnStart] = []  # those that have not been taken back
        self.turn = 0  # the number of the latest
        self._seen = 0  # the log's size when it was last read or written here
        self._problem = ""

    @property
    def id(self) -> str:
        return str(self.header.get("id", ""))

    @classmethod
    def load(cls, path: Path) -> "Conversation":
        conversation = cls(path)
        conversation.catch_up()
        return conversation

    def catch_up(self) -> None:
        """Read the log again if another process has added to it."""
        if self.path and (size := self.path.stat().st_size) > self._seen:
            self.messages, self.turns, self.turn, self._seen = [], [], 0, size
            for record in records(self.path):
                self._apply(record)

    def append(self, message: Message) -> None:
        self._write(encode(message))
        self._add(message)

    def rewind(self, count: int) -> list[TurnStart]:
        """Take back the last turns, and the state that they set. The log keeps them."""
        self._write({"type": "rewind", "turns": count})
        return self._rewind(count)

    def remember(self, key: str, value: Any) -> None:
        if self.state.get(key) != value:
            self._write({"type": "state", "key": key, "value": value})
            self.state[key] = value

    def rewrite(self, messages: Iterable[Message]) -> None:
        """Replace what the model sees, to make room."""
        messages = list(messages)
        self._write({"type": "context", "messages": [encode(each) for each in messages]})
        self.messages = messages

    def note_summary(self, reply: Message) -> None:
        """Log a reply that is no part of the dialogue, but was paid for."""
        self._write(encode(reply) | {"type": "summary"})

    def redact_history(self, redact: Redact) -> None:
        """Take a secret that has just become known out of the past, on disk too."""
        self.messages = redacted(self.messages, redact)
        self.turns = []  # they hold the old text, and are read again below
        if self.path and self.path.exists():
            with atomic_writer(self.path, 0o600) as file:
                file.writelines(_line(redacted(each, redact)) for each in records(self.path))
            self._seen = 0
            self.catch_up()

    def take_problem(self) -> str:
        """Why the log has stopped, if it has. It is told once."""
        problem, self._problem = self._problem, ""
        return problem

    def unanswered(self) -> list[ToolCall]:
        """The calls of the last reply that have no result."""
        for answered, message in enumerate(reversed(self.messages)):
            if message.role != "tool":
                return message.calls[answered:]
        return []

    def _add(self, message: Message) -> None:
        if message.opens_turn:
            self.turn += 1
            began = TurnStart(
                self.turn, message, self.messages, len(self.messages), dict(self.state)
            )
            self.turns.append(began)
        self.messages.append(message)

    def _rewind(self, count: int) -> list[TurnStart]:
        kept = max(len(self.turns) - count, 0)
        self.turns, gone = self.turns[:kept], self.turns[kept:]
        if gone:
            self.messages, self.state = gone[0].history[: gone[0].length], dict(gone[0].state)
        return gone

    def _apply(self, record: Json) -> None:
        match record["type"]:
            case "conversation":
                self.header = record
            case "message":
                self._add(decode(record))
            case "rewind":
                self._rewind(record["turns"])
            case "context":
                self.messages = [decode(each) for each in record["messages"]]
            case "state":
                self.state[record["key"]] = record["value"]

    def _write(self, record: Json) -> None:
        if self.path is None:
            return
        try:
            self._seen = _append(self.path, _line(record), self.header)
        except OSError as error:
            # A log with a gap would part calls from their results, so it ends here.
            self._problem = (
                f"Cannot write the log {self.path}: {error.strerror}. "
                "The rest of this conversation is not saved."
            )
            self.path = None


def records(path: Path) -> Iterator[Json]:
    """Each whole record of a log. Lines torn by a crash are passed over."""
    with path.open("rb") as file:
        for line in file:
            try:
                record = json.loads(line)
            except ValueError:
                continue
            if not isinstance(record, dict) or "type" not in record:
                continue
            if record.get("version", VERSION) > VERSION:
                raise UsageError(f"{path} was written by a newer tyke. Upgrade to open it.")
            yield record


def _line(record: Json) -> bytes:
    return COMPACT.encode(record).encode() + b"\n"


def _append(path: Path, data: bytes, header: Json) -> int:
    """Returns the log's new size."""
    log = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o600)
    try:
        if os.lseek(log, 0, os.SEEK_END) == 0:
            data = _line(header) + data
        elif os.lseek(log, -1, os.SEEK_END) >= 0 and os.read(log, 1) != b"\n":
            data = b"\n" + data  # a torn line must not swallow this one
        while data:
            data = data[os.write(log, data) :]
        return os.lseek(log, 0, os.SEEK_CUR)
    finally:
        os.close(log)
