"""A run's limits and sampling. A flag wins over the agent's header, and that over config.toml."""

import json
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from tyke.agent import build
from tyke.config.options import Options
from tyke.config.settings import Settings
from tyke.core.errors import LimitError, Problem
from tyke.core.limits import Price, UsageLimits
from tyke.core.messages import Message
from tyke.core.model import Request, Think
from tyke.core.run_context import RunContext
from tyke.spec.agent_file import AgentSpec

MAX_TURNS = 30
CODER_TURNS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class RunSettings:
    agent: AgentSpec
    options: Options
    settings: Settings

    @property
    def schema(self) -> dict[str, Any] | None:
        return self.agent.schema if self.options.schema is None else self.options.schema

    @property
    def think(self) -> Think | None:
        return self.options.think or self.agent.think or self.settings.config.get("think")

    @property
    def body_options(self) -> dict[str, Any]:
        configured = self.settings.config.get("options", {})
        return {**configured, **self.agent.options, **self.options.options}

    def request(self, messages: Sequence[Message]) -> Request:
        """A request with no prompt or tools yet, for the extensions to fill."""
        configured = self.settings.config.get("temperature")
        temperatures = self.options.temperature, self.agent.temperature, configured
        return Request(
            [],
            messages,
            schema=self.schema,
            temperature=next((each for each in temperatures if each is not None), None),
            think=self.think,
            options=self.body_options,
        )

    def finish(self, request: Request, run: RunContext) -> Request:
        """`request` with the last sections of its prompt, and no secret in any."""
        sections = [*request.sections, ("--system", self.options.system or "")]
        if self.schema is not None:
            wanted = f"Give your final answer as JSON alone, fitting: {json.dumps(self.schema)}"
            sections.append(("schema", wanted))
        return replace(request, sections=[(at, run.redact(text)) for at, text in sections if text])

    def limits(self, budget: UsageLimits | None) -> UsageLimits:
        options = self.options
        price: Price | None = None
        if options.priced or options.max_cost is not None:
            from tyke.models.prices import price
        turns = options.max_turns or self.agent.max_turns or self.settings.config.get("max_turns")
        usual = CODER_TURNS if build.is_coder(self.agent) else MAX_TURNS
        return UsageLimits(turns or usual, options.max_cost, price, budget)

    def start_clock(self, run: RunContext, cleanup: ExitStack) -> None:
        if seconds := self.options.timeout:
            cause = f"Stopped after {seconds:g} s. "
            late = LimitError(Problem(cause, "Allow more with --timeout.", "timeout"))
            clock = threading.Timer(seconds, run.cancel.cancel, [late])
            cleanup.callback(clock.cancel)
            clock.start()
