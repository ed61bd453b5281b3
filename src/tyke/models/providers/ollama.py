"""Ollama's own API, the only one of its routes on which the window can be set."""

import re
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, suppress
from typing import Any, ClassVar, NamedTuple

from tyke.core.cancel import CancelToken
from tyke.core.compaction import count_tokens
from tyke.core.errors import ErrorKind, ModelError, Problem, suggest
from tyke.core.events import Notice, Progress, Question, RunIO
from tyke.core.messages import Json, Message, Thinking, Usage
from tyke.core.model import Capabilities, Request
from tyke.models import address
from tyke.models.catalog import OLLAMA_KNOWN_GOOD, PROVIDERS, SMALL_PARAMETERS
from tyke.models.http import HttpClientTransport, Transport
from tyke.models.providers import api_errors
from tyke.models.providers.base import LOCAL_STALL_SECONDS, THINK, Amended, HttpModel, Unready
from tyke.models.providers.events import events, head
from tyke.models.providers.history import dump, function_tools, images, present, system_item
from tyke.models.providers.schemas import inlined
from tyke.models.providers.stream import MessageBuilder

PORT = 11434
# Memory grows with the window and each change reloads the model, so there are just two sizes.
USUAL_WINDOW, LARGE_WINDOW = 16_384, 32_768
PROBE_SECONDS, SHOW_SECONDS = 3, 30
# Before this release, a model that can think is held to a schema only after it has thought.
SCHEMAS_WITHOUT_THINKING = (0, 32)
THINK_LEVEL = "a level of thinking"
# The fields of a chat request. Ollama passes over any other, so that belongs under `options`.
FIELDS = (
    "model messages stream format keep_alive tools options think truncate shift logprobs "
    "top_logprobs"
).split()


class Installed(NamedTuple):
    name: str
    size: int  # bytes
    remote: bool  # only a pointer to Ollama's cloud


class Ollama(HttpModel):
    IMAGES_APART: ClassVar[bool] = True
    OPTIONAL: ClassVar[Mapping[str, str]] = {THINK_LEVEL: "think value", THINK: "support thinking"}

    def __init__(self, *args: Any, window: int = 0, offline: bool = False, **options: Any) -> None:
        """`window` fixes `num_ctx`; with 0 it is chosen."""
        super().__init__(*args, **options)
        self._wanted, self._offline = window, offline
        self._known = self._thinks = self._thinks_for_schemas = False
        self.capabilities = Capabilities(window or LARGE_WINDOW, schemas=True)
        self._num_ctx = window or USUAL_WINDOW

    @property
    def url(self) -> str:
        return f"{self.base_url}/api/chat"

    def connect(self, io: RunIO) -> Capabilities:
        super().connect(io)
        if not self._known:
            self._learn(self._show(io), io)
            self._known = True
        return self.capabilities

    def given(self, request: Request) -> Mapping[str, object]:
        return {
            key if key.partition(".")[0] in FIELDS else f"options.{key}": value
            for key, value in request.options.items()
        }

    def options(self, request: Request) -> Json:
        if isinstance(window := request.options.get("num_ctx"), int) and window > 0:  # as --window
            self._num_ctx, self.capabilities = window, self.capabilities._replace(window=window)
        if (
            self._num_ctx < self.capabilities.window
            and count_tokens(request) > self._num_ctx * 3 // 4
        ):
            self._num_ctx = self.capabilities.window
        tools = function_tools(request, inlined)
        schema = None if tools else request.schema
        sampling = {"temperature": request.temperature, "num_predict": request.max_tokens}
        if schema:  # JSON must copy names and figures exactly
            sampling |= {"repeat_penalty": 1, "presence_penalty": 0}
        return {
            "model": self.model,
            "stream": True,
            # Ollama drops the oldest messages unless told not to.
            "truncate": False,
            "shift": False,
            "options": {"num_ctx": self._num_ctx} | present(sampling),
            "think": self._think(request, schema),
            "format": schema,
            "tools": tools or None,
            "logprobs": bool(request.top_logprobs) or None,
            "top_logprobs": request.top_logprobs or None,
        }

    def history(self, request: Request) -> list[bytes]:
        return system_item(request) + super().history(request)

    def encode(self, message: Message) -> list[Json]:
        if message.role == "tool":
            return [
                {"role": "tool", "tool_name": r.name, "tool_call_id": r.call_id, "content": r.text}
                for r in message.results
            ]
        calls = [
            {"id": c.id, "function": {"name": c.name, "arguments": c.args}} for c in message.calls
        ]
        thought = "".join(part.text for part in message.parts if isinstance(part, Thinking))
        more = {
            "images": [image.data for image in images(message)] or None,
            "thinking": thought if thought and calls and message.author == self.name else None,
            "tool_calls": calls or None,
        }
        item = {"role": message.role, "content": message.content} | present(more)
        return [item] if message.content or present(more) else []

    def read(self, stream: Iterator[Json], draft: MessageBuilder) -> None:
        for event in stream:
            message = event.get("message") or {}
            draft.say(message.get("thinking"), thinking=True)
            draft.say(message.get("content"))
            draft.weigh(event.get("logprobs") if message.get("content") else None)
            for call in message.get("tool_calls") or ():
                function = call["function"]
                draft.measure(str(function))
                draft.call(call.get("id"), function.get("name"), function.get("arguments"))
            if event.get("done"):
                draft.count(Usage(event.get("prompt_eval_count", 0), event.get("eval_count", 0)))
                draft.whole, draft.truncated = True, event.get("done_reason") == "length"
                return

    def refusal(
        self, status: int, headers: Mapping[str, str], said: str, draft: MessageBuilder
    ) -> Exception:
        largest = self.capabilities.window
        if (
            api_errors.kind_of(status, said) == "overflow"
            and b'"num_ctx":%d' % largest not in draft.sent
        ):
            self._num_ctx = largest
            return Amended(f"Reloading {self.name} with a window of {largest:,} tokens.")
        return super().refusal(status, headers, said, draft)

    def advice(self, error_kind: ErrorKind) -> str | Problem:
        if error_kind == "missing":
            return f"{_meant(self.model)} Get it with: ollama pull {self.model}".strip()
        if error_kind == "overflow":
            return Problem("Send less, or ", "raise --window if the model can take more.", "window")
        return super().advice(error_kind)

    def _think(self, request: Request, schema: Json | None) -> bool | str | None:
        effort = self.effort(request)
        if effort not in (None, "off"):
            return effort if self.takes(THINK_LEVEL) else True
        if self._thinks_for_schemas and schema is not None:
            return None
        # Unless it was asked for, thinking must not use up a short reply, nor slow a small model.
        unwanted = request.max_tokens or self.capabilities.small
        return False if effort or (self._thinks and unwanted) else None

    def _show(self, io: RunIO) -> Json:
        try:
            return _show(self.base_url, self.model, self.transport, io.cancel, self.headers())
        except ModelError as error:
            if error.error_kind == "refused":
                return {}  # a gateway that passes on only the chat
            if isinstance(error.__cause__, ConnectionRefusedError):
                cause = (
                    f"No Ollama answers at {self.base_url}, for {self.name}.{_meant(self.model)}"
                )
                cause += "\nStart it with: ollama serve. Or "
                problem = Problem(cause, "set OLLAMA_HOST, or choose with -m.", "ollama_host")
                raise ModelError(problem, "outage") from error
            if error.error_kind != "missing":
                raise
        question = Question(f"Ollama does not have {self.model}. Download it")
        if self._offline or not io.ask or io.ask(question).choice == "no":
            raise ModelError(
                f"Ollama does not have {self.model}.\n{self.advice('missing')}", "missing"
            )
        pull(self.base_url, self.model, io, self.transport)
        return _show(self.base_url, self.model, self.transport, io.cancel, self.headers())

    def _learn(self, shown: Json, io: RunIO) -> None:
        remote = bool(shown.get("remote_host"))
        if remote and self._offline:
            what = f"{self.name}, which runs in a cloud"
            raise Unready(Problem("", f"--offline rules out {what}.", "offline", what), "outage")
        info = shown.get("model_info") or {}
        trained = next(
            (n for key, n in info.items() if re.fullmatch(r"[^.]+\.context_length", key)), 0
        )
        own = re.search(r"(?m)^num_ctx\s+(\d+)", shown.get("parameters") or "")
        fixed = self._wanted or (int(own[1]) if own else 0)
        window = min(fixed or LARGE_WINDOW, trained or fixed or LARGE_WINDOW)
        can = shown.get("capabilities") or ("tools", "vision")  # older releases do not say
        small = 0 < (info.get("general.parameter_count") or 0) < SMALL_PARAMETERS
        self._thinks = "thinking" in can
        self._thinks_for_schemas = self._thinks and self._version(io) < SCHEMAS_WITHOUT_THINKING
        hampered = small and self._thinks_for_schemas  # each of its short steps would be thought
        if hampered:
            io.emit(Notice(f"Upgrade Ollama to 0.32 or later to give {self.model} guided mode."))
        self.capabilities = Capabilities(
            window,
            tools="tools" in can,
            schemas=not (remote or hampered),
            vision="vision" in can,
            small=small,
        )
        self._num_ctx = window if fixed else min(window, USUAL_WINDOW)

    def _version(self, io: RunIO) -> tuple[int, ...]:
        """Empty if the server does not say."""
        url = f"{self.base_url}/api/version"
        with suppress(ModelError):
            for reply in _call(url, None, self.transport, io.cancel, PROBE_SECONDS, self.headers()):
                return tuple(map(int, re.findall(r"\d+", str(reply.get("version")))))
        return ()


def host_url(value: str | None) -> str:
    """The URL that a value of OLLAMA_HOST stands for."""
    return re.sub("/(v1|api)$", "", address.base_url(value or "", "OLLAMA_HOST", PORT))


def installed(base_url: str, transport: Transport | None = None) -> list[Installed]:
    """Newest first. Raises ModelError if no Ollama answers."""
    replies = list(_call(f"{base_url}/api/tags", None, transport, CancelToken(), PROBE_SECONDS))
    return [
        Installed(model["name"], model.get("size") or 0, bool(model.get("remote_host")))
        for reply in replies
        for model in reply.get("models") or ()
    ]


def best(base_url: str, transport: Transport | None = None) -> str | None:
    """A known good model, else the largest that can call tools, else the largest that can chat."""
    transport, fit = transport or HttpClientTransport(), []
    with suppress(ModelError):
        models = sorted(installed(base_url, transport), key=lambda model: -model.size)
        names = [model.name for model in models if not model.remote]
        for good in OLLAMA_KNOWN_GOOD:
            for name in names:
                if name.replace("llama3.2:latest", "llama3.2:3b").startswith(good):
                    return name
        for name in names:
            with suppress(ModelError):
                can = _show(base_url, name, transport, CancelToken()).get("capabilities")
                if can and "tools" in can:
                    return name
                fit += [name] if not can or "completion" in can else []
    return fit[0] if fit else None


def pull(base_url: str, name: str, io: RunIO, transport: Transport | None = None) -> None:
    label, layers, status = f"Downloading {name}", {}, ""
    url, body = f"{base_url}/api/pull", {"model": name}
    try:
        with closing(_call(url, body, transport, io.cancel, LOCAL_STALL_SECONDS)) as lines:
            for line in lines:
                status = line.get("status", "")
                if line.get("total"):
                    layers[line.get("digest")] = line.get("completed", 0), line["total"]
                    done, total = map(sum, zip(*layers.values(), strict=True))
                    io.emit(Progress(label, min(done, total - 1), total))  # more may follow
    except ModelError as error:
        raise ModelError(f"Could not download {name}. {error}", "missing") from error
    finally:
        size = sum(total for _, total in layers.values()) if status == "success" else 0
        io.emit(Progress(label, size, size))
    if status != "success":
        raise ModelError(f"The download broke off. Resume it with: ollama pull {name}", "outage")


def _meant(name: str) -> str:
    """Any name with no known provider ends up at Ollama, so it may be a typo."""
    if name.lower().endswith(".gguf"):
        return f' Did you mean "local:{name}"?'
    prefix, *rest = re.split("[:/]", name)
    return suggest(prefix, [p for p in PROVIDERS if p != "ollama"]) if rest else ""


def _show(
    base_url: str, name: str, transport: Transport, cancel: CancelToken, auth: Json | None = None
) -> Json:
    url = f"{base_url}/api/show"
    replies = list(_call(url, {"model": name}, transport, cancel, SHOW_SECONDS, auth))
    return replies[0] if replies else {}


def _call(
    url: str,
    body: Json | None,
    transport: Transport | None,
    cancel: CancelToken,
    stall: float,
    auth: Json | None = None,
) -> Generator[Json, None, None]:
    data, headers = (
        dump(body) if body else None,
        {"Content-Type": "application/json"} | (auth or {}),
    )
    with (transport or HttpClientTransport()).open(
        url, data, headers, cancel=cancel, stall=stall
    ) as response:
        if response.status != 200:
            said = head(response.chunks)
            error_kind = api_errors.kind_of(response.status, said)
            raise ModelError(
                f"{url} answered {response.status}: {api_errors.gist(said)}.", error_kind
            )
        for event in events(response.chunks):
            if event.get("error"):
                raise ModelError(f"Ollama says: {event['error']}.")
            yield event
