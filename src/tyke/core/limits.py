"""What ends a run that does not end by itself: turns, money and going in circles."""

import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from tyke.core.errors import LimitError, Problem
from tyke.core.messages import HARNESS, Message, ToolCall, ToolResult, Usage

Price = Callable[[str, Usage], float | None]

NUDGE = "\n\n(You already made this call and got this result. Do something else, or answer.)"
MOST_REPEATS = 4


class UsageLimits:
    """Counts turns, tokens and cost. A child's count against its parent too."""

    def __init__(
        self,
        max_turns: int | None = None,
        max_cost: float | None = None,
        price: Price | None = None,
        parent: "UsageLimits | None" = None,
        replies: list[Message] | None = None,
    ) -> None:
        """`replies` collects each reply that is counted, for pricing them later."""
        self.replies = replies
        self.max_turns, self.max_cost, self.parent = max_turns, max_cost, parent
        self.price: Price | None = price or (parent.price if parent else None)
        self.turns = 0
        self.usage = Usage()
        self.cost: float | None = 0.0 if self.price else None
        self._lock = threading.Lock()

    def start_turn(self) -> None:
        if self.max_turns is not None and self.turns >= self.max_turns:
            cause = f"Stopped after {self.turns} turns. "
            raise LimitError(Problem(cause, "Allow more with --max-turns.", "max_turns"))
        self.check_cost()
        if self.parent:
            self.parent.start_turn()
        self.turns += 1

    def check_cost(self) -> None:
        """Raises LimitError unless there is money left for another request."""
        if self.max_cost is not None:
            if self.cost is None:
                raise LimitError("Stopped: a reply's cost is unknown, so --max-cost cannot hold.")
            if self.cost >= self.max_cost:
                cause = f"Stopped at ${self.cost:.4f}. "
                raise LimitError(Problem(cause, "Allow more with --max-cost.", "max_cost"))
        if self.parent:
            self.parent.check_cost()

    def add(self, reply: Message) -> None:
        usage = reply.usage or Usage()
        cost = self.price(reply.author, usage) if self.price else None
        if self.price and reply.author == HARNESS:
            cost = 0.0  # tyke's own report, for which no model was asked
        elif self.price and reply.cost is not None:
            cost = reply.cost
        elif self.price and not usage.input and self.price(reply.author, Usage(1, 1)):
            cost = None  # the server gave no count, which does not make it free
        limits: UsageLimits | None = self
        while limits:
            with limits._lock:
                limits.usage += usage
                if limits.replies is not None:
                    limits.replies.append(reply)
                limits.cost = None if cost is None or limits.cost is None else limits.cost + cost
            limits = limits.parent


class LoopDetector:
    """Notices the same call giving the same result."""

    def __init__(self) -> None:
        self._seen: Counter[int] = Counter()
        self._stuck = ""

    def note(self, call: ToolCall, result: ToolResult) -> ToolResult:
        if result.pending:
            return result
        key = hash((call.name, repr(sorted(call.args.items())), result.text))
        times = self._seen[key] + 1
        if result.changed:  # after an edit, running the tests again is no repeat
            self._seen.clear()
        self._seen[key] = times
        if times >= MOST_REPEATS:
            self._stuck = call.name
        return replace(result, text=result.text + NUDGE) if times > 1 else result

    def check(self) -> None:
        if self._stuck:
            raise LimitError(
                f"Stopped: the same {self._stuck} call gave the same result {MOST_REPEATS} times. "
                "Reword the task or try a larger model."
            )
