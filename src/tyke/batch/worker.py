"""Runs items on this machine, each in a conversation of its own, on any number of threads."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tyke.agent.session import Session
from tyke.batch.folder import ItemFolder, item_session
from tyke.core.cancel import CancelToken
from tyke.core.events import Emit, Event, Notice, RunEnd, RunIO
from tyke.core.limits import UsageLimits
from tyke.core.messages import Message, Part, ToolCall
from tyke.models import prices


class FinishedItem(NamedTuple):
    outcome: RunEnd
    folder: Path | None = None  # a temporary one, with what the item wrote


class ItemRunner:
    def __init__(self, session: Session, max_cost: float | None, emit: Emit) -> None:
        self._session, self._emit = session, emit
        self._budget, self._cancel = (
            UsageLimits(max_cost=max_cost, price=prices.price),
            CancelToken(),
        )

    def connect(self, io: RunIO) -> None:
        """Whatever would fail or be downloaded for every item, happens once."""
        model = self._session.model
        model.connect(io)
        if self._budget.max_cost is not None:
            prices.require(model.name)

    def run(self, parts: Sequence[Part], spent: float) -> FinishedItem:
        """`spent` is the batch's cost so far, with that of earlier runs and other machines."""
        if self._budget.cost is not None and self._budget.cost < spent:
            self._budget.cost = spent
        own, cancel = ItemFolder(self._session.workspace), CancelToken()  # --timeout cancels this
        session = item_session(self._session, own, self._budget)
        calls: dict[str, ToolCall] = {}
        held: list[str] = []

        def emit(event: Event) -> None:
            if isinstance(event, Notice):
                self._emit(event)
            elif isinstance(event, ToolCall):
                calls[event.id] = event
            elif isinstance(event, Message):
                asked = [calls[r.call_id] for r in event.results if r.status == "preview"]
                held.extend(
                    f"{c.name} {json.dumps(c.args, ensure_ascii=False):.200}" for c in asked
                )

        outcome = RunEnd("interrupted")
        try:
            with self._cancel.hook(cancel.cancel):
                outcome = session.send(parts, emit=emit, cancel=cancel)
        finally:
            folder = own.close(keep=outcome.status == "done")
        if held and outcome.status == "unapproved":
            error = f"Needs approval: {held[0]}. Allow it with --mode auto or -y."
            outcome = replace(outcome, error=error)
        return FinishedItem(outcome, folder)

    def stop(self) -> None:
        self._cancel.cancel()
