"""One run of a session: its extensions, opened, and all that the loop calls."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any, Protocol

from tyke.agent import attachments, build, logs, resume
from tyke.agent.host import Host
from tyke.agent.modes import AgentModes
from tyke.agent.run_settings import RunSettings
from tyke.agent.runner import ExtensionRunner, Inherited
from tyke.agent.tool_context import open_step
from tyke.config.options import Options
from tyke.config.settings import Settings
from tyke.core import compaction
from tyke.core.codec import redacted
from tyke.core.conversation import Conversation
from tyke.core.events import Ask, Emit, Notice, RunEnd, RunIO
from tyke.core.messages import Image, Message, ToolCall, ToolResult
from tyke.core.model import Capabilities, Model, Request
from tyke.core.run_context import RunContext
from tyke.safety.workspace import Workspace
from tyke.spec.agent_file import AgentSpec
from tyke.tools.base import ToolContext
from tyke.tools.extension import Extension


class Assembled(Protocol):
    """What a run needs of its `Session`."""

    agent: AgentSpec
    options: Options
    settings: Settings
    workspace: Workspace
    host: Host
    conversation: Conversation
    extensions: tuple[Extension, ...]
    tool_names: tuple[str, ...]
    warnings: list[str]
    is_small: bool
    is_lasting: bool

    @property
    def identity(self) -> str: ...
    @property
    def model(self) -> Model: ...
    @property
    def modes(self) -> AgentModes: ...
    @property
    def run_settings(self) -> RunSettings: ...
    def all_functions(self, io: RunIO, *, dry_run: bool) -> list[Callable[..., Any]]: ...
    def tool_context(self, run: RunContext, capabilities: Capabilities) -> ToolContext: ...
    def subagent(self, agent: AgentSpec, inherited: Extension, host: Host) -> Assembled: ...
    def run(self, words: str, io: RunIO) -> RunEnd: ...
    def redact(self, text: str) -> str: ...
    def close(self) -> None: ...


class AgentRun:
    """The loop's `Runnable`."""

    def __init__(self, session: Assembled) -> None:
        self._session = session
        self._runner: ExtensionRunner  # once it is open

    @property
    def model(self) -> Model:
        return self._session.model

    @contextmanager
    def running(self, run: RunContext) -> Iterator[None]:
        session = self._session
        with ExitStack() as stack:
            session.run_settings.start_clock(run, stack)
            self._warn(run)
            if session.options.max_cost is not None:
                from tyke.models import prices

                prices.require(self.model.name)
            capabilities = self.model.connect(run)
            session.is_small = capabilities.small
            self._open(run, stack, capabilities, {})
            stack.enter_context(logs.held(session.conversation))
            setup = resume.setup(
                session.options, session.identity, self.model.name, session.tool_names
            )
            session.conversation.remember("setup", redacted(setup, session.redact))
            yield

    @contextmanager
    def opened(
        self, run: RunContext, capabilities: Capabilities | None, fields: dict[str, Any]
    ) -> Iterator[None]:
        """As `running`, but with no clock, no log and no contact with the model."""
        with ExitStack() as stack:
            self._warn(run)
            if capabilities:
                self._session.is_small = capabilities.small
            self._open(run, stack, capabilities or Capabilities(), {"dry_run": True} | fields)
            yield

    def with_context(self, message: Message) -> Message:
        runner, context = self._runner, self._runner.context
        if not context.dry_run and any(isinstance(part, Image) for part in message.parts):
            message = attachments.with_recognised_text(message, context)
        if message.attachments and not context.dry_run:
            request = self.request(context.run)
            if compaction.crowds(request, message, context.capabilities.window):
                extension, message = build.in_parts(context, request, message)
                runner.extensions = [extension, *runner.extensions]
        return runner.with_context(message)

    def request(self, run: RunContext) -> Request:
        settings = self._session.run_settings
        request = self._runner.request(settings.request(self._session.conversation.messages))
        return settings.finish(request, run)

    def reply(self, request: Request, run: RunContext) -> Message:
        session = self._session
        send = partial(self._runner.reply, send=run.metered(self.model))
        message = compaction.reply(self.model, request, run, send)
        if session.modes.depends_on_model and self.model.connect(run).small:
            session.is_small = True  # a fallback has taken over
            mode = session.modes.current
            self._runner.context = replace(self._runner.context, mode=mode)
            run.emit(Notice(f"That is a small model, so the mode is {mode}.", "warn"))
        return message

    def dispatch(self, call: ToolCall, run: RunContext, *, preview: bool) -> ToolResult:
        return self._runner.dispatch(call, preview)

    def dry_run_facts(self) -> dict[str, str]:
        """What the extensions have to say of a request that is not sent."""
        return self._runner.dry_run_facts()

    def _warn(self, run: RunContext) -> None:
        session = self._session
        while session.warnings:
            run.emit(Notice(session.warnings.pop(0), "warn"))
        session.settings.ask = run.ask or session.settings.ask

    def _open(
        self, run: RunContext, stack: ExitStack, capabilities: Capabilities, fields: dict[str, Any]
    ) -> None:
        """Build this run's extensions and open them."""
        session, host = self._session, self._session.host
        if not session.is_lasting:
            stack.callback(session.close)
        context = session.tool_context(run, capabilities)
        context = replace(context, ask_model=partial(self._ask_model, run))
        own = build.extensions(
            session.agent,
            session.options,
            session.settings,
            root=session.workspace.root,
            host=host,
            tool_names=session.tool_names,
            functions=session.all_functions(run, dry_run=fields.get("dry_run", False)),
            capabilities=capabilities,
            delegate=self._delegate,
        )
        step = host.step
        if not (step or session.options.guest):
            step = cache(partial(open_step, context, stack))
        extensions = [*own, *session.extensions]
        self._runner = ExtensionRunner(extensions, replace(context, **fields), host, step)
        for extension in self._runner.extensions:
            if (opened := extension.open(self._runner.context)) is not None:
                stack.enter_context(opened)

    def _ask_model(self, run: RunContext, request: Request, io: RunIO) -> Message:
        """The user's options may say where data can be sent, so they go with every request."""
        options = self._session.run_settings.body_options
        return run.metered(self.model)(replace(request, options=options), io)

    def _delegate(self, agent: AgentSpec, task: str, emit: Emit, ask: Ask | None) -> RunEnd:
        """Run a sub-agent on this run's budget, clock and step of undo."""
        session, run = self._session, self._runner.context.run
        host = replace(session.host, step=self._runner.step, budget=run.limits)
        child = session.subagent(agent, Inherited(self._runner, session.extensions), host)
        return child.run(task, RunIO(emit, ask, run.cancel, wordings=run.wordings))
