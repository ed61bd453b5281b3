"""Follows a step as it is written: streams a reply out of its JSON, and ends a runaway call."""

import json
import re

from tyke.core import bounded_json
from tyke.core.events import Emit, Event, StreamReset, TextDelta
from tyke.extensions.small_model.example import REPLY

OPENING = rf'\s*\{{\s*"{REPLY}"\s*:\s*"'
# Whole characters of a JSON string. Half a surrogate pair waits for the other half.
WHOLE = r'(?i)(?:[^"\\]|\\["\\/bfnrt]|(?:\\ud[89ab][\da-f]{2})?\\u(?!d[89ab])[\da-f]{4})*'


class ReplyStream:
    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self.text = ""  # what has been passed on
        self._pending, self._open = "", False

    def emit(self, event: Event) -> None:
        if isinstance(event, StreamReset):
            self.text, self._pending, self._open = "", "", False
        if not isinstance(event, TextDelta) or event.thinking:
            self._emit(event)
            return
        self._pending += event.text
        if not self._open and (opening := re.match(OPENING, self._pending)):
            self._pending, self._open = self._pending[opening.end() :], True
        if self._open and (whole := re.match(WHOLE, self._pending)) and whole[0]:
            piece = json.loads(f'"{whole[0]}"', strict=False)
            self._pending = self._pending[whole.end() :]
            self.text += piece
            self._emit(TextDelta(piece))


class Unclosed(Exception):
    """A call ended without its last quote. Its argument is the call, mended."""


class CallWatch:
    """A schema takes `"text}]}` for a string that goes on, and the model then talks without end."""

    ENDING = "}]}"

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._text = ""

    def emit(self, event: Event) -> None:
        if isinstance(event, StreamReset):
            self._text = ""
        elif isinstance(event, TextDelta) and not event.thinking:
            self._text += event.text
            if "}" in event.text and (mended := _closed(self._text)):
                raise Unclosed(mended)
        self._emit(event)


def _closed(text: str) -> str | None:
    mended = text.rpartition(CallWatch.ENDING)[0] + '"' + CallWatch.ENDING
    try:
        [calls] = bounded_json.loads(mended, strict=False).values()
        nested = any("{" in str(value) for value in calls[-1].values())
    except (ValueError, AttributeError, LookupError, TypeError):
        return None
    return None if nested else mended
