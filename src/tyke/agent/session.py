"""An agent, assembled: its spec, settings, model and extensions, and one conversation."""

from __future__ import annotations

import copy
import json
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tyke.agent import attachments, build, logs, model_choice, resume
from tyke.agent.host import Host
from tyke.agent.runner import ExtensionRunner, Inherited
from tyke.agent.tool_context import open_context, open_step
from tyke.config.options import Options
from tyke.config.settings import Settings
from tyke.core import compaction, loop
from tyke.core.cancel import CancelToken
from tyke.core.codec import redacted
from tyke.core.conversation import Conversation
from tyke.core.errors import LimitError, Problem, TykeError, UsageError
from tyke.core.events import Ask, Emit, Notice, RunEnd, RunIO
from tyke.core.limits import Price, UsageLimits
from tyke.core.messages import Image, Message, Part, Text, ToolCall, ToolResult
from tyke.core.model import Capabilities, Model, Request
from tyke.core.resources import Resources
from tyke.core.run_context import RunContext
from tyke.safety.policy import MODES, Mode, lowest
from tyke.safety.secrets import Secrets
from tyke.safety.workspace import Workspace, in_git
from tyke.spec import agent_file, lookup
from tyke.spec.agent_file import AgentSpec
from tyke.tools.base import ToolContext
from tyke.tools.catalog import select
from tyke.tools.extension import Extension

if TYPE_CHECKING:
    from tyke.agent.function_files import FunctionFile

MAX_TURNS = 30
CODER_TURNS = 1000


class Session:
    """Runs one turn at a time. For many at once, `fork` it."""

    def __init__(
        self,
        options: Options,
        *,
        agent: AgentSpec | None = None,
        model: Model | None = None,
        functions: Sequence[Callable[..., Any]] = (),
        extensions: Sequence[Extension] = (),
        conversation: Conversation | None = None,
        host: Host | None = None,
        ask: Ask | None = None,
    ) -> None:
        """`agent` and `model` stand in for those that `options` name.

        `extensions` come after tyke's own. `ask` is for what comes up outside a turn, such as
        an endpoint in `.env`.
        """
        root = (options.cwd or Path.cwd()).expanduser().resolve()
        if not root.is_dir():
            raise UsageError(f"The workspace {root} is not a folder.")
        if conversation is None and options.resume is not None:
            options, conversation = resume.load(options, root, agent)
        added = (Path(os.path.realpath(os.path.expanduser(path))) for path in options.add_dirs)
        options = replace(options, add_dirs=tuple(dict.fromkeys(added)))
        self.options, self.host, self.extensions = options, host or Host(), tuple(extensions)
        self.conversation = conversation or logs.start(root, logged=options.log)
        self.settings = Settings(root, options.keys, ask)
        self.agent = agent or (
            lookup.find(options.agent, root) if options.agent else agent_file.default()
        )
        self.functions = tuple(functions)
        if options.functions:
            from tyke.agent.function_files import load_functions

            for path in options.functions:
                self.functions += tuple(load_functions(path))
        protect = [path.resolve() for path in (self.agent.path, *options.functions) if path]
        project = None if options.guest else root
        self.workspace = self.host.workspace or Workspace(
            root, self.agent.home, tuple(protect), build.permissions(self.settings, project)
        )
        for folder in () if self.host.workspace else options.add_dirs:
            self.workspace = self.workspace.adding(folder)
        if code := [path for file in self.function_files() for path in file.sources]:
            self.workspace = replace(self.workspace, protect=(*self.workspace.protect, *code))
        if own := self.agent.rules:  # a sub-agent's workspace already has its parent's
            theirs = self.workspace.permissions
            self.workspace = replace(self.workspace, permissions=theirs | own if theirs else own)
        keys = [*self.settings.provider_keys(), ("api_key", options.api_key or "")]
        self.secrets = self.host.secrets or Secrets(self.identity, keys)
        # A secret may have been stored since it was said.
        self.conversation.messages = redacted(self.conversation.messages, self.redact)
        self.tool_names = _tool_names(self.agent, options)
        self.warnings = [*self.settings.warnings, *self.agent.warnings]  # told at the next turn
        if options.mode and self.mode != options.mode and not self.host.budget:  # no sub-agent
            self.warnings.append(self._mode_limit)
        self.resources = Resources(shared=Resources())
        self._lasting = True  # whether they outlive a run
        self._model = [model] if model else []  # opened at first use, and shared with forks
        self._small = False  # whether the model is, as far as is known
        self._runner: ExtensionRunner  # during a run

    @property
    def identity(self) -> str:
        return lookup.identity(self.agent)

    @property
    def schema(self) -> dict[str, Any] | None:
        return self.agent.schema if self.options.schema is None else self.options.schema

    @property
    def task(self) -> str:
        """The header's prompt, which opens a conversation that is given no other."""
        return "" if self.conversation.messages else self.agent.task

    @property
    def mode(self) -> Mode:
        return lowest(self.chosen_mode or self.usual_mode, self.agent.mode)

    @property
    def modes(self) -> tuple[Mode, ...]:
        """Those that the agent's header leaves open."""
        return MODES[: MODES.index(self.agent.mode or "yolo") + 1]

    def check_mode(self, mode: str) -> None:
        if mode not in self.modes:
            raise UsageError(self._mode_limit)

    @property
    def _mode_limit(self) -> str:
        return f"{self.agent.path}: its `mode` allows no more than {self.agent.mode}."

    @property
    def chosen_mode(self) -> Mode | None:
        """The mode that a flag or a setting names."""
        if self.options.mode or self.options.usual_mode:
            return self.options.mode
        configured: Mode | None = self.settings.config.get("mode")
        return configured

    @property
    def usual_mode(self) -> Mode:
        """The mode when the user chose none. A small model may take a question for an order."""
        usual = self.options.usual_mode or self.folder_mode
        return lowest(usual, "ask" if self._small else None, self.agent.mode)

    @property
    def folder_mode(self) -> Mode:
        return "auto" if all(map(in_git, self.workspace.roots)) else "ask"

    @property
    def inherited_options(self) -> Options:
        """For a session that works for this one. It gets this mode, or `ask` for a small model."""
        chosen = self.mode if self.chosen_mode else None
        return replace(self.options, mode=chosen, usual_mode=self.usual_mode)

    @property
    def model_choice(self) -> model_choice.NamedModel:
        return model_choice.named_model(self.agent, self.options, self.settings)

    @property
    def model(self) -> Model:
        if not self._model:
            choices = self.agent, self.options, self.settings, self.host.transport
            self._model.append(model_choice.open_model(*choices))
        return self._model[0]

    def function_files(self) -> list[FunctionFile]:
        """Those that the header adds, as they are now. Nothing in them is run."""
        agent, options = self.agent, self.options
        if not (agent.functions and agent.path) or options.guest or options.tools == ("none",):
            return []
        from tyke.agent.function_files import FunctionFile

        given = [path.resolve() for path in options.functions]
        return [FunctionFile(path, agent.path) for path in agent.functions if path not in given]

    def all_functions(self, io: RunIO, *, dry_run: bool = False) -> list[Callable[..., Any]]:
        """The header's functions, once they are trusted, and then those that were given."""
        functions: list[Callable[..., Any]] = []
        for file in self.function_files():
            if dry_run and not file.trusted:
                io.emit(Notice(f"{file.refusal} Its functions are left out.", "warn"))
            else:
                file.confirm(io)
                functions += self.resources.shared.get(f"functions {file.digest}", file.load)
        return [*functions, *self.functions]

    def settle_mode(self, cancel: CancelToken) -> None:
        """Learn the model's size before a turn, if `mode` hangs on it. Nothing is downloaded."""
        if self.chosen_mode or self.mode != "auto":
            return
        from tyke.models.toolcalling.strategies import expected

        with suppress(TykeError, OSError):  # a fault is left for the first turn
            model = getattr(self.model, "preferred", self.model)  # of a chain of fallbacks
            self._small = expected(model)[0].small
            if not model.name.startswith("local:"):  # which would have to be loaded
                self._small = model.connect(RunIO(cancel=cancel)).small

    def send(
        self,
        words: str | Sequence[Part],
        *,
        emit: Emit = lambda event: None,
        ask: Ask | None = None,
        cancel: CancelToken | None = None,
    ) -> RunEnd:
        """Run one turn on this thread. `ask` is None when nobody is there to answer."""
        return self.run(words, RunIO(emit, ask, cancel or CancelToken()))

    def run(self, words: str | Sequence[Part], io: RunIO) -> RunEnd:
        """As `send`, in the form that a RunHandle takes."""
        parts = [Text(words)] if isinstance(words, str) else words
        return loop.run(self, parts, RunContext(self.conversation, self._limits(), self.redact, io))

    def compose(
        self,
        words: str,
        io: RunIO,
        piped: bytes = b"",
        files: Sequence[Path | attachments.Upload] = (),
        root: Path | None = None,
    ) -> list[Part]:
        """A prompt, with those of `files` that the rules and hooks let through."""
        words = words if words.strip() else self.task
        with attachments.reading(io, self.options.timeout):
            return attachments.compose(words, piped, files, root, self.gate(io) if files else None)

    def gate(self, io: RunIO) -> ToolContext:
        """What `tools.gate` needs to judge a file outside a run: the rules, and trusted hooks."""
        run = RunContext(self.conversation, self._limits(), self.redact, io)
        context = self._context(run, Capabilities())
        if not self.options.guest and (guard := build.guard(self.workspace.root)):
            guard.open(context)
        return context

    def fork(
        self,
        root: Path | None = None,
        *,
        conversation: Conversation | None = None,
        model: Model | None = None,
        host: Host | None = None,
        extensions: Sequence[Extension] = (),
        lasting: bool = False,
    ) -> Session:
        """The same agent with a new conversation, or the one given, and perhaps more changes.

        Background jobs of another conversation end with each run, unless `lasting`: then `close`.
        """
        twin = copy.copy(self)
        if conversation is not self.conversation:
            twin.resources = Resources(None if root else self.resources.shared)
            twin.warnings, twin._lasting = [], lasting
        twin.host, twin.extensions = host or self.host, (*self.extensions, *extensions)
        twin._model = [model] if model else self._model
        if root:
            twin.workspace = replace(self.workspace, root=root.resolve())
            twin.options = self.inherited_options
        twin.conversation = conversation or logs.start(twin.workspace.root, logged=self.options.log)
        return twin

    def with_options(self, **changes: Any) -> Session:
        """The same agent and conversation under other options."""
        twin = self.fork(conversation=self.conversation)
        twin.options = replace(self.options, **changes)
        twin.tool_names = _tool_names(self.agent, twin.options)
        if twin.options.model != self.options.model:
            twin._model = []
        return twin

    def switched(self, **changes: Any) -> Session:
        """The same conversation, with the agent, the model and the settings read afresh."""
        options, ask = replace(self.options, **changes), self.settings.ask
        twin = Session(options, extensions=self.extensions, conversation=self.conversation, ask=ask)
        if twin.identity == self.identity:
            twin.resources = self.resources
        return twin

    def close(self) -> None:
        """End the conversation's background jobs. Exiting does so too, and stops MCP servers."""
        self.resources.close()

    @contextmanager
    def open_run(
        self,
        emit: Emit = lambda event: None,
        ask: Ask | None = None,
        cancel: CancelToken | None = None,
        capabilities: Capabilities | None = None,
        **context: Any,
    ) -> Iterator[RunContext]:
        """A run outside the loop, for `request` and `dispatch`. The model is not contacted.

        `context` sets fields of the ToolContext. MCP servers start only with `dry_run=False`.
        """
        io = RunIO(emit, ask, cancel or CancelToken())
        run = RunContext(self.conversation, self._limits(), self.redact, io)
        with ExitStack() as stack:
            self._warn(run)
            if capabilities:
                self._small = capabilities.small
            self._open(run, stack, capabilities or Capabilities(), {"dry_run": True} | context)
            yield run

    def dry_run_facts(self) -> dict[str, str]:
        """What the extensions of the open run have to say of a request that is not sent."""
        return self._runner.dry_run_facts()

    def compact(self, emit: Emit, cancel: CancelToken) -> None:
        with self.open_run(emit, None, cancel) as run:
            request = self.request(run)
            fixed = compaction.count_tokens(replace(request, messages=[]))
            compaction.compact(self.model, request, run, fixed)

    def redact(self, text: str) -> str:
        return self.secrets.redact(text)

    # What the loop calls.

    @contextmanager
    def running(self, run: RunContext) -> Iterator[None]:
        with ExitStack() as stack:
            if seconds := self.options.timeout:
                cause = f"Stopped after {seconds:g} s. "
                late = LimitError(Problem(cause, "Allow more with --timeout.", "timeout"))
                clock = threading.Timer(seconds, run.cancel.cancel, [late])
                stack.callback(clock.cancel)
                clock.start()
            self._warn(run)
            if self.options.max_cost is not None:
                from tyke.models import prices

                prices.require(self.model.name)
            capabilities = self.model.connect(run)
            self._small = capabilities.small
            self._open(run, stack, capabilities, {})
            stack.enter_context(logs.held(self.conversation))
            setup = resume.setup(self.options, self.identity, self.model.name, self.tool_names)
            self.conversation.remember("setup", redacted(setup, self.redact))
            yield

    def with_context(self, message: Message) -> Message:
        runner, context = self._runner, self._runner.context
        shows = any(isinstance(part, Image) for part in message.parts)
        if shows and not context.dry_run and not context.capabilities.vision:
            message = attachments.without_sight(message, context)
        if message.attachments and not context.dry_run:
            request = self.request(context.run)
            if compaction.crowds(request, message, context.capabilities.window):
                extension, message = build.in_parts(context, request, message)
                runner.extensions = [extension, *runner.extensions]
        return runner.with_context(message)

    def request(self, run: RunContext) -> Request:
        agent, options, config = self.agent, self.options, self.settings.config
        temperatures = options.temperature, agent.temperature, config.get("temperature")
        request = Request(
            [],
            self.conversation.messages,
            schema=self.schema,
            temperature=next((each for each in temperatures if each is not None), None),
            think=options.think or agent.think or config.get("think"),
            options=self._body_options,
        )
        request = self._runner.request(request)
        sections = [*request.sections, ("--system", options.system or "")]
        if self.schema is not None:
            wanted = f"Give your final answer as JSON alone, fitting: {json.dumps(self.schema)}"
            sections.append(("schema", wanted))
        return replace(request, sections=[(at, run.redact(text)) for at, text in sections if text])

    def reply(self, request: Request, run: RunContext) -> Message:
        send = partial(self._runner.reply, send=run.metered(self.model))
        message = compaction.reply(self.model, request, run, send)
        if not self.chosen_mode and self.mode == "auto" and self.model.connect(run).small:
            self._small = True  # a fallback has taken over
            self._runner.context = replace(self._runner.context, mode=self.mode)
            run.emit(Notice(f"That is a small model, so the mode is {self.mode}.", "warn"))
        return message

    def dispatch(self, call: ToolCall, run: RunContext, *, preview: bool) -> ToolResult:
        return self._runner.dispatch(call, preview)

    @property
    def _body_options(self) -> dict[str, Any]:
        configured = self.settings.config.get("options", {})
        return {**configured, **self.agent.options, **self.options.options}

    def _ask_model(self, run: RunContext, request: Request, io: RunIO) -> Message:
        """The user's options may say where data can be sent, so they go with every request."""
        return run.metered(self.model)(replace(request, options=self._body_options), io)

    def _limits(self) -> UsageLimits:
        options = self.options
        price: Price | None = None
        if options.priced or options.max_cost is not None:
            from tyke.models.prices import price
        turns = options.max_turns or self.agent.max_turns or self.settings.config.get("max_turns")
        usual = CODER_TURNS if build.is_coder(self.agent) else MAX_TURNS
        return UsageLimits(turns or usual, options.max_cost, price, self.host.budget)

    def _warn(self, run: RunContext) -> None:
        while self.warnings:
            run.emit(Notice(self.warnings.pop(0), "warn"))
        self.settings.ask = run.ask or self.settings.ask

    def _context(self, run: RunContext, capabilities: Capabilities) -> ToolContext:
        return open_context(
            run,
            agent=self.agent,
            options=self.options,
            settings=self.settings,
            workspace=self.workspace,
            secrets=self.secrets,
            mode=self.mode,
            resources=self.resources,
            capabilities=capabilities,
            transport=self.host.transport,
        )

    def _open(
        self, run: RunContext, stack: ExitStack, capabilities: Capabilities, fields: dict[str, Any]
    ) -> None:
        """Build this run's extensions and open them."""
        if not self._lasting:
            stack.callback(self.close)
        context = replace(self._context(run, capabilities), ask_model=partial(self._ask_model, run))
        own = build.extensions(
            self.agent,
            self.options,
            self.settings,
            root=self.workspace.root,
            host=self.host,
            tool_names=self.tool_names,
            functions=self.all_functions(run, dry_run=fields.get("dry_run", False)),
            capabilities=capabilities,
            delegate=self._delegate,
        )
        step = self.host.step or (
            None if self.options.guest else cache(partial(open_step, context, stack))
        )
        self._runner = ExtensionRunner(
            [*own, *self.extensions], replace(context, **fields), self.host, step
        )
        for extension in self._runner.extensions:
            if (opened := extension.open(self._runner.context)) is not None:
                stack.enter_context(opened)

    def _delegate(self, agent: AgentSpec, task: str, emit: Emit, ask: Ask | None) -> RunEnd:
        """Run a sub-agent, with no more rights than this run has, and on its budget and clock."""
        run = self._runner.context.run
        agent = replace(agent, tools=tuple(name for name in agent.tools if name in self.tool_names))
        options = self.inherited_options.for_subagent(self.workspace.root)
        named = model_choice.named_model(agent, options, self.settings)
        host = replace(self.host, workspace=self.workspace, secrets=self.secrets)
        child = Session(
            options,
            agent=agent,
            model=None if named.source is model_choice.AGENT_FILE else self.model,
            extensions=[Inherited(self._runner, self.extensions)],
            host=replace(host, step=self._runner.step, budget=run.limits),
        )
        child.resources = self.resources
        return child.run(task, RunIO(emit, ask, run.cancel, wordings=run.wordings))


def _tool_names(agent: AgentSpec, options: Options) -> tuple[str, ...]:
    return agent.tools if options.tools is None else select(options.tools, agent.tools)
