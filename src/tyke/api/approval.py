"""Puts a run's questions to the program's `approve` callback."""

import warnings
from collections.abc import Awaitable, Callable
from dataclasses import replace

from tyke.core.cancel import CancelToken
from tyke.core.events import Answer, Question
from tyke.tools.awaiting import resolve

Approve = Callable[[str, str], bool | str | Awaitable[bool | str]]


def ask_callback(approve: Approve, cancel: CancelToken, question: Question) -> Answer:
    if question.choices or question.wants_text:  # a matter for a person, such as trust or a secret
        return question.unanswered()
    try:
        said = resolve(approve(question.title, question.detail), cancel)
    except Exception as error:  # it goes on to the model, where the programmer would not see it
        if not cancel.cancelled:
            warnings.warn(f"`approve` raised {error!r}, so the call did not run.", stacklevel=1)
        raise
    if isinstance(said, str):
        return replace(question, always=False, rules=()).read(said)
    if not isinstance(said, bool | None):
        kind = type(said).__name__
        warnings.warn(f"`approve` gave {kind}, not bool, so the call did not run.", stacklevel=1)
    return Answer("yes" if said is True else "no")
