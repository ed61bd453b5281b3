"""The model behind `local:`, which gets its own weights and server ready."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tyke.core.cancel import Cancelled, CancelToken
from tyke.core.errors import ModelError, Problem, TykeError
from tyke.core.events import Notice, RunIO, StreamReset
from tyke.core.messages import Json, Message
from tyke.core.model import Capabilities, Request
from tyke.models.catalog import SMALL_PARAMETERS
from tyke.models.embedded import engine, names, store
from tyke.models.embedded.chat import LlamaChat
from tyke.models.embedded.engine import Engine, EngineServer, call
from tyke.models.embedded.prompt_cache import Slot
from tyke.models.http import HttpClientTransport
from tyke.models.providers import history

NOT_STARTED = EngineServer(0, "http://127.0.0.1", "")
UNSEEN = Capabilities(8192, tools=False, schemas=True, vision=False, grammars=True, small=True)


class _Died(ModelError):
    pass


class Embedded:
    def __init__(
        self,
        name: str | None,
        *,
        offline: bool = False,
        debug: bool = False,
        window: int | None = None,
        llama_server: str | None = None,
    ) -> None:
        """`window` overrides TYKE_ENGINE_WINDOW. `llama_server` names a program to run in place
        of the wheel's server, so it must come from the user's own config.toml."""
        self._source = None if name in (None, "", names.DEFAULT) else str(names.parse(name or ""))
        self._offline, self._debug = offline, debug
        self._window, self._llama_server = window, llama_server
        self._engine: Engine | None = None
        self._http = HttpClientTransport()
        self._capabilities, self._architecture = UNSEEN, ""
        self._warming = CancelToken()

    @property
    def name(self) -> str:
        """`local:default` until a download has settled which model that is."""
        return f"local:{self._resolved if self._source or self.on_disk else names.DEFAULT}"

    @property
    def on_disk(self) -> bool:
        return store.find(self._resolved) is not None

    def expected(self) -> Capabilities:
        """What `connect` is likely to return, with no download and no server."""
        from tyke.models.embedded.metadata import Metadata

        if self._engine:
            return self._capabilities
        if not (path := store.find(self._resolved)):
            self._architecture = names.ARCHITECTURES.get(self._resolved, "")
            return UNSEEN._replace(tools=self._resolved in names.ARCHITECTURES)
        model, window = Metadata.of(path), self._window or engine.setting("TYKE_ENGINE_WINDOW")
        self._architecture = model.architecture
        self._capabilities = UNSEEN._replace(
            window=min(window, model.window or window),
            tools="tool_calls" in model.template,
            small=model.parameters < SMALL_PARAMETERS,
        )
        return self._capabilities

    def connect(self, io: RunIO) -> Capabilities:
        self._connected(io)
        return self._capabilities

    def payload(self, request: Request) -> Json:
        return self._chat(NOT_STARTED).payload(request)

    def warm(self, request: Request, io: RunIO) -> None:
        """Start the server and read `request`, which lacks only the user's next message.

        Meant for another thread, while the user types. It downloads nothing and reports no fault.
        A `reply` breaks it off, and goes on from what it has read.
        """
        self._warming.cancel()
        self._warming = cancel = CancelToken()
        with suppress(TykeError, OSError, Cancelled), io.cancel.hook(cancel.cancel):
            if self.on_disk:
                shared, reading = self._connected(io), replace(io, cancel=cancel)
                with shared.slot(reading) as (server, slot):
                    cancel.check()
                    prompt = self._chat(server).prompt(request)
                    Slot(shared, server, slot, reading).read_ahead(prompt)

    def reply(self, request: Request, io: RunIO) -> Message:
        self._warming.cancel()
        try:
            return self._attempt(request, io)
        except ModelError as error:
            if not isinstance(error, _Died) and error.error_kind != "bad_output":
                raise
            io.emit(StreamReset())
            io.emit(Notice(f"{str(error).splitlines()[0]} Trying again.", "warn"))
        return self._attempt(request, io)

    @property
    def _resolved(self) -> str:
        return self._source or store.default(offline=self._offline)

    def _attempt(self, request: Request, io: RunIO) -> Message:
        """Chat's own retries are left out: they would go to a dead server's port."""
        shared = self._seeing(self._connected(io), request, io)
        with shared.slot(io) as (server, slot):
            try:
                chat = self._chat(server, id_slot=slot)
                chat.refuse_unseen(request, io)
                Slot(shared, server, slot, io).prepare(chat.prompt(request))
                return chat.attempt(request, io)
            except ModelError as error:
                if error.error_kind != "outage" or not shared.died(server):
                    raise
                if not shared.record.exists():
                    raise ModelError("The engine was stopped in mid-reply.") from error
                raise _Died(shared.failure("died while running"), "outage") from error

    def _seeing(self, plain: Engine, request: Request, io: RunIO) -> Engine:
        """A projector takes a download and memory, so only a request with an image gets it."""
        shown = (history.images(m) or any(r.images for r in m.results) for m in request.messages)
        if not (self._capabilities.vision and any(shown)):
            return plain
        name = store.projector(self._resolved, offline=self._offline)
        path, launch = store.gguf_path(name, io, offline=self._offline), plain.launch
        return Engine.of(Path(launch.model), launch.program, launch.window, str(path))

    def _connected(self, io: RunIO) -> Engine:
        if self._source in names.FOR_SEARCH:
            raise ModelError(
                Problem.of_model(f"{self.name} is for search, and cannot chat. Choose another")
            )
        if not self._engine:
            program = engine.require(self._llama_server)  # before a download that nothing could run
            path = store.gguf_path(self._source, io, offline=self._offline)
            self._source = self._resolved
            shared = Engine.of(path, program, self._window)
            server = shared.ensure(io)
            props = call(server, "/props", None, io.cancel)
            template = props.get("chat_template_caps", {})
            self._capabilities = UNSEEN._replace(
                window=props["default_generation_settings"]["n_ctx"],
                # Some templates offer tools, but cannot show the model the calls that it made.
                tools=bool(template.get("supports_tools") and template.get("supports_tool_calls")),
                vision=bool(store.projector(self._source, offline=self._offline)),
                small=server.parameters < SMALL_PARAMETERS,
            )
            self._engine, self._architecture = shared, server.architecture
        return self._engine

    def _chat(self, server: EngineServer, **extra: object) -> LlamaChat:
        return LlamaChat(
            self.name,
            "local",
            server.url,
            server.key,
            capabilities=self._capabilities,
            architecture=self._architecture,
            extra=extra,
            transport=self._http,
            debug=self._debug,
        )
