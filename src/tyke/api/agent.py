"""The Agent class."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from tyke.agent.session import Session
from tyke.api import arguments
from tyke.api.approval import Approve, ask_callback
from tyke.api.arguments import Files, RunOptions, TypedOutput
from tyke.api.result import WORDINGS, Result, RunError, RunRecord
from tyke.config.options import Options
from tyke.core.cancel import CancelToken
from tyke.core.codec import encode, redacted
from tyke.core.errors import UsageError
from tyke.core.events import Event, RunEnd, RunIO
from tyke.core.limits import UsageLimits
from tyke.core.messages import Json
from tyke.core.model import Think
from tyke.safety.policy import Mode
from tyke.spec.agent_file import AgentSpec
from tyke.tools.awaiting import resolve
from tyke.tools.extension import Extension

if TYPE_CHECKING:
    from tyke.api.streams import AsyncEventStream, EventStream, Finish
    from tyke.batch.output import ItemRow
    from tyke.testing import ScriptedModel


class Agent:
    """Instructions, a model and tools. Each run is a new conversation, and many may go at once."""

    def __init__(
        self,
        instructions: str | PathLike[str] = "",
        *,
        tools: Sequence[str | Callable[..., Any]] | None = None,
        model: str | ScriptedModel | None = None,
        schema: Any = None,
        cwd: str | PathLike[str] | None = None,
        add_dirs: str | PathLike[str] | Sequence[str | PathLike[str]] = (),
        mode: Mode | None = None,
        max_turns: int | None = None,
        approve: Approve | None = None,
        extensions: Sequence[Extension] = (),
        mcp_servers: Mapping[str, Mapping[str, Any]] | None = None,
        api_key: str | None = None,
        base_url: str | None = None,
        fallback: str | Sequence[str] = (),
        temperature: float | None = None,
        think: Think | None = None,
        window: int | None = None,
        options: Mapping[str, Any] | None = None,
        timeout: float | None = None,
        max_cost: float | None = None,
        allow_hosts: str | Sequence[str] = (),
    ) -> None:
        """What is left out is taken from the agent's file, the environment and `config.toml`.

        Args:
            instructions: The system prompt. A Path names an agent, as the command line would.
            tools: Functions, and the names of built-in tools and sets.
            model: `provider:name`, or a ScriptedModel.
            schema: What the answer must fit: a dataclass, a pydantic model, another type such as
                `list[date]`, a JSON Schema, or names such as `"vendor, total float"`.
                `result.data` gives the answer in that form.
            cwd: The workspace, which tools may read and change.
            add_dirs: Further folders of the workspace.
            mode: What runs without asking: preview, plan, ask, auto or yolo.
            max_turns: The most replies of the model in one run.
            approve: `approve(title, detail)` says whether a call may run, and may be async.
                True allows it. Text is read as if typed at a terminal, so all but `y` and `yes`
                is a no, with that reason. Without it, a call that needs approval ends the run.
            extensions: Instances of Extension. All the runs of this agent share them.
            mcp_servers: MCP servers by name, each as it is written in `.mcp.json`.
            api_key: The key for `model`, in place of its provider's variable.
            base_url: The address of the model's server.
            fallback: Models to try when `model` cannot be reached.
            temperature: 0 is the most predictable.
            think: How much the model reasons: off, low, medium or high.
            window: The model's context window in tokens, where tyke does not know it.
            options: Fields that go into each request as they are, such as `{"top_p": 0.9}`.
            timeout: The seconds after which a run stops.
            max_cost: The US dollars after which a run stops.
            allow_hosts: Hosts that web tools may reach without asking.
        """
        arguments.check_types(
            instructions=instructions,
            tools=tools or (),
            cwd=cwd or "",
            approve=approve or None,
            extensions=extensions,
            api_key=api_key,
            base_url=base_url,
            fallback=fallback,
            allow_hosts=allow_hosts,
            mcp_servers=mcp_servers or {},
        )
        arguments.check_model(model)
        given = tools.split(",") if isinstance(tools, str) else list(tools or ())
        extensions = list(extensions)
        names = tuple(tool.strip() for tool in given if isinstance(tool, str))
        functions = [tool for tool in given if not isinstance(tool, str)]
        inline = AgentSpec("agent", instructions) if isinstance(instructions, str) else None
        json_schema, self._typed = arguments.output_of(schema)
        arguments.check_functions(functions)
        arguments.check_extensions(extensions)
        chosen = Options(
            agent=None if inline else fspath(instructions),
            tools=None if tools is None or (functions and not names) else names,
            model=model if isinstance(model, str | None) else model.name,  # sub-agents follow it
            schema=json_schema,
            cwd=Path(cwd) if cwd else None,
            add_dirs=arguments.folders_of(add_dirs),
            mcp_servers=dict(mcp_servers or {}),
            mode=mode,
            max_turns=max_turns,
            api_key=api_key,
            base_url=base_url,
            fallback=(fallback,) if isinstance(fallback, str) else tuple(fallback),
            temperature=temperature,
            think=think,
            window=window,
            options=options or {},
            timeout=timeout,
            max_cost=max_cost,
            allow_hosts=(allow_hosts,) if isinstance(allow_hosts, str) else tuple(allow_hosts),
            scripted=not isinstance(model, str | None),
            log=False,
        )
        self._approve = approve
        self._session = Session(
            arguments.check(chosen),
            agent=inline,
            model=None if isinstance(model, str) else model,
            functions=functions,
            extensions=extensions,
        )
        for warning in self._session.agent.warnings:
            warnings.warn(warning, stacklevel=2)

    @classmethod
    def load(cls, name: str | PathLike[str], **options: Any) -> Agent:
        """An agent by its name or path. The options are those of `Agent`."""
        return cls(Path(name), **options)

    def run(
        self,
        prompt: str = "",
        *,
        files: Files = (),
        after: Result | None = None,
        history: Sequence[Json] | None = None,
        approve: Approve | None = None,
        on_event: Callable[[Json], object] | None = None,
        **own: Unpack[RunOptions],
    ) -> Result:
        """Run on this thread until there is an answer. Raises RunError if there is none.

        Args:
            prompt: The task. Left out, it is the `prompt` of the agent's file.
            files: Attachments: text, documents, images, folders or patterns. One that is not on
                disk is `(name, bytes)`.
            after: A result whose conversation to continue, with its to-dos and approvals.
            history: The `messages` of an earlier result, perhaps from another process.
            approve: For this run, in place of the agent's.
            on_event: Called with each event, as the dict that `--json` prints.
            own: A `model`, `schema`, `max_turns`, `timeout` or `max_cost` for this run alone.
        """
        arguments.check_types(on_event=on_event or None)
        cancel = CancelToken()

        def emit(event: Event) -> None:
            if on_event:
                resolve(on_event(encode(event)), CancelToken())

        job = self._job(prompt, files, after, history, approve, own)
        finish = job(RunIO(emit, None, cancel))
        try:
            return finish()
        except RunError as error:
            if error.status == "interrupted":
                raise KeyboardInterrupt from None
            raise

    async def arun(
        self,
        prompt: str = "",
        *,
        files: Files = (),
        after: Result | None = None,
        history: Sequence[Json] | None = None,
        approve: Approve | None = None,
        on_event: Callable[[Json], object] | None = None,
        **own: Unpack[RunOptions],
    ) -> Result:
        """As `run`, without blocking the loop. Cancelling the task stops the run.

        Async tools, an async `approve` and `on_event` run on the caller's loop.
        """
        arguments.check_types(on_event=on_event or None)
        events = self.astream(
            prompt, files=files, after=after, history=history, approve=approve, **own
        )
        try:
            async for event in events:
                if on_event and inspect.isawaitable(handled := on_event(event)):
                    await handled
        finally:
            await events.aclose()
        return events.result

    def stream(
        self,
        prompt: str = "",
        *,
        files: Files = (),
        after: Result | None = None,
        history: Sequence[Json] | None = None,
        approve: Approve | None = None,
        **own: Unpack[RunOptions],
    ) -> EventStream:
        """The events of a run on another thread, as dicts. The last has the type `outcome`.

        Closing the iterator stops the run. Afterwards its `result` is what `run` would give.
        """
        from tyke.api.streams import EventStream
        from tyke.core.handle import RunHandle

        return EventStream(RunHandle(self._job(prompt, files, after, history, approve, own)))

    def astream(
        self,
        prompt: str = "",
        *,
        files: Files = (),
        after: Result | None = None,
        history: Sequence[Json] | None = None,
        approve: Approve | None = None,
        **own: Unpack[RunOptions],
    ) -> AsyncEventStream:
        """As `stream`, for `async for`."""
        from tyke.api.streams import AsyncEventStream
        from tyke.core.handle import RunHandle

        return AsyncEventStream(RunHandle(self._job(prompt, files, after, history, approve, own)))

    def map(
        self,
        items: Iterable[str | Json | Path],
        *,
        jobs: int | None = None,
        prompt: str = "",
        output: str | PathLike[str] | None = None,
        max_cost: float | None = None,
        restart: bool = False,
    ) -> list[ItemRow]:
        """One row for each item, in order, as `tyke batch` gives them. `approve` is not asked.

        Args:
            items: Texts, dicts of fields, or Paths to attach.
            jobs: How many run at once.
            prompt: The task for each item, in which `{field}` is filled in.
            output: A file for the rows. A batch that was cut short resumes from it.
            max_cost: The US dollars after which the whole batch stops.
            restart: Run every item anew, in place of resuming.
        """
        from tyke.batch.run import map_items

        return map_items(
            self._session.fork(extensions=[self._typed] if self._typed else []),
            items,
            prompt=prompt,
            output=output,
            jobs=jobs,
            max_cost=max_cost,
            restart=restart,
        )

    def _job(
        self,
        prompt: str,
        files: Files,
        after: Result | None,
        history: Sequence[Json] | None,
        approve: Approve | None,
        own: RunOptions,
    ) -> Callable[[RunIO], Finish]:
        """One run, for any thread. Mistakes in the arguments are raised here and now."""
        if not isinstance(prompt, str):
            raise UsageError(f"The prompt must be text, not {type(prompt).__name__}.")
        arguments.check_types(after=after or None, approve=approve or None)
        attached = arguments.files_of(files)
        if after and history is not None:
            raise UsageError("Give either `after` or `history`, not both.")
        approve, bill = approve or self._approve, UsageLimits(replies=[])
        session, typed = self._for_run(arguments.run_options(own), bill)
        conversation = session.conversation
        if after:
            conversation.messages = list(after._record.conversation.messages)
            conversation.state = dict(after._record.conversation.state)
        elif history is not None:
            from tyke.api.history import read

            conversation.messages = redacted(read(history), session.redact)

        def job(io: RunIO) -> Finish:
            ask = partial(ask_callback, approve, io.cancel) if approve else None
            io = replace(io, ask=ask, wordings=WORDINGS)
            end = session.run(session.compose(prompt, io, files=attached), io)
            return partial(_finish, end, RunRecord(conversation, bill.replies or ()), typed)

        return job

    def _for_run(
        self, changes: dict[str, Any], bill: UsageLimits
    ) -> tuple[Session, TypedOutput | None]:
        """A new conversation under the run's own options, and the type of its answer."""
        typed, model, script = self._typed, changes.get("model"), None
        if "schema" in changes:
            changes["schema"], typed = arguments.output_of(changes["schema"])
        if isinstance(model, str):
            arguments.check_provider(self._session, model)
            changes["scripted"] = False
        elif model:
            script = model
            changes |= {"model": script.name, "scripted": True}
        arguments.check(replace(self._session.options, **changes))
        host = replace(self._session.host, budget=bill)
        session = self._session.with_options(**changes)
        return session.fork(model=script, host=host, extensions=[typed] if typed else []), typed


def _finish(end: RunEnd, record: RunRecord, typed: TypedOutput | None) -> Result:
    if end.status != "done":
        raise RunError.of(end, record)
    return Result(end.text, end.usage, end.changed, record, typed.convert if typed else None)
