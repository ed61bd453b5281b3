"""An agent, assembled: its spec, settings, model and extensions, and one conversation."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from tyke.agent import attachments, build, logs, model_choice, resume
from tyke.agent.agent_run import AgentRun
from tyke.agent.host import Host
from tyke.agent.modes import AgentModes
from tyke.agent.run_settings import RunSettings
from tyke.agent.tool_context import open_context
from tyke.config.options import Options
from tyke.config.settings import Settings
from tyke.core import compaction, loop
from tyke.core.cancel import CancelToken
from tyke.core.codec import redacted
from tyke.core.conversation import Conversation
from tyke.core.errors import TykeError, UsageError
from tyke.core.events import Ask, Emit, Notice, RunEnd, RunIO
from tyke.core.messages import Part, Text
from tyke.core.model import Capabilities, Model
from tyke.core.resources import Resources
from tyke.core.run_context import RunContext
from tyke.safety.policy import Mode
from tyke.safety.secrets import Secrets
from tyke.spec import agent_file, lookup
from tyke.spec.agent_file import AgentSpec
from tyke.tools.base import ToolContext
from tyke.tools.catalog import select
from tyke.tools.extension import Extension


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
        self.workspace = build.workspace(root, self.agent, options, self.settings, self.host)
        keys = [*self.settings.provider_keys(), ("api_key", options.api_key or "")]
        self.secrets = self.host.secrets or Secrets(self.identity, keys)
        # A secret may have been stored since it was said.
        self.conversation.messages = redacted(self.conversation.messages, self.redact)
        self.tool_names = _tool_names(self.agent, options)
        self.is_small = False  # whether the model is, as far as is known
        self.warnings = [*self.settings.warnings, *self.agent.warnings]  # told at the next turn
        if options.mode and self.mode != options.mode and not self.host.budget:  # no sub-agent
            self.warnings.append(self.modes.limit)
        self.resources = Resources(shared=Resources())
        self.is_lasting = True  # whether they outlive a run
        self._model = [model] if model else []  # opened at first use, and shared with forks

    @property
    def identity(self) -> str:
        return lookup.identity(self.agent)

    @property
    def schema(self) -> dict[str, Any] | None:
        return self.run_settings.schema

    @property
    def task(self) -> str:
        """The header's prompt, which opens a conversation that is given no other."""
        return "" if self.conversation.messages else self.agent.task

    @property
    def mode(self) -> Mode:
        return self.modes.current

    @property
    def modes(self) -> AgentModes:
        return AgentModes(self.agent, self.options, self.settings, self.workspace, self.is_small)

    @property
    def run_settings(self) -> RunSettings:
        return RunSettings(self.agent, self.options, self.settings)

    @property
    def model_choice(self) -> model_choice.NamedModel:
        return model_choice.named_model(self.agent, self.options, self.settings)

    @property
    def model(self) -> Model:
        if not self._model:
            choices = self.agent, self.options, self.settings, self.host.transport
            self._model.append(model_choice.open_model(*choices))
        return self._model[0]

    def all_functions(self, io: RunIO, *, dry_run: bool = False) -> list[Callable[..., Any]]:
        """The header's functions, once they are trusted, and then those that were given."""
        functions: list[Callable[..., Any]] = []
        for file in build.function_files(self.agent, self.options):
            if dry_run and not file.trusted:
                io.emit(Notice(f"{file.refusal} Its functions are left out.", "warn"))
            else:
                file.confirm(io)
                functions += self.resources.shared.get(f"functions {file.digest}", file.load)
        return [*functions, *self.functions]

    def settle_mode(self, cancel: CancelToken) -> None:
        """Learn the model's size before a turn, if `mode` hangs on it. Nothing is downloaded."""
        if not self.modes.depends_on_model:
            return
        from tyke.models.toolcalling.strategies import expected

        with suppress(TykeError, OSError):  # a fault is left for the first turn
            model = getattr(self.model, "preferred", self.model)  # of a chain of fallbacks
            self.is_small = expected(model)[0].small
            if not model.name.startswith("local:"):  # which would have to be loaded
                self.is_small = model.connect(RunIO(cancel=cancel)).small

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
        return loop.run(AgentRun(self), parts, self._new_run(io))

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
        context = self.tool_context(self._new_run(io), Capabilities())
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
            twin.warnings, twin.is_lasting = [], lasting
        twin.host, twin.extensions = host or self.host, (*self.extensions, *extensions)
        twin._model = [model] if model else self._model
        if root:
            twin.workspace = replace(self.workspace, root=root.resolve())
            twin.options = self.modes.inherited_options()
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

    def subagent(self, agent: AgentSpec, inherited: Extension, host: Host) -> Session:
        """Another agent in this workspace, with no more rights than this one has."""
        agent = replace(agent, tools=tuple(name for name in agent.tools if name in self.tool_names))
        options = self.modes.inherited_options().for_subagent(self.workspace.root)
        named = model_choice.named_model(agent, options, self.settings)
        child = Session(
            options,
            agent=agent,
            model=None if named.source is model_choice.AGENT_FILE else self.model,
            extensions=[inherited],
            host=replace(host, workspace=self.workspace, secrets=self.secrets),
        )
        child.resources = self.resources
        return child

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
    ) -> Iterator[tuple[AgentRun, RunContext]]:
        """A run outside the loop, for `request` and `dispatch`. The model is not contacted.

        `context` sets fields of the ToolContext. MCP servers start only with `dry_run=False`.
        """
        agent, run = AgentRun(self), self._new_run(RunIO(emit, ask, cancel or CancelToken()))
        with agent.opened(run, capabilities, context):
            yield agent, run

    def compact(self, emit: Emit, cancel: CancelToken) -> None:
        with self.open_run(emit, None, cancel) as (agent, run):
            request = agent.request(run)
            fixed = compaction.count_tokens(replace(request, messages=[]))
            compaction.compact(self.model, request, run, fixed)

    def redact(self, text: str) -> str:
        return self.secrets.redact(text)

    def tool_context(self, run: RunContext, capabilities: Capabilities) -> ToolContext:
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

    def _new_run(self, io: RunIO) -> RunContext:
        limits = self.run_settings.limits(self.host.budget)
        return RunContext(self.conversation, limits, self.redact, io)


def _tool_names(agent: AgentSpec, options: Options) -> tuple[str, ...]:
    return agent.tools if options.tools is None else select(options.tools, agent.tools)
