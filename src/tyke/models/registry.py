"""Turns a model's name and the settings into a model."""

import os
import re
from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from tyke.core import plugins
from tyke.core.errors import ModelError, Problem, UsageError, suggest
from tyke.core.events import RunIO
from tyke.core.messages import Json, Message
from tyke.core.model import Capabilities, Model, Request
from tyke.models.address import base_url, shown
from tyke.models.catalog import CLOUDS, DEARER_ABOVE, IMPLIED, OLLAMA_DEFAULT, PROVIDERS, WINDOWS
from tyke.models.toolcalling.strategies import with_tools
from tyke.net.loopback import is_loopback

if TYPE_CHECKING:
    from tyke.models.http import Transport
    from tyke.models.providers.base import Unready

PLUGINS = "tyke.providers"  # each entry point is a function of a model's name and a ModelChoice


class Endpoint(NamedTuple):
    """A server that speaks Chat Completions."""

    base_url: str
    key_name: str | None = None  # the variable that holds its key
    key: str | None = None

    def __repr__(self) -> str:
        return f"Endpoint({shown(self.base_url)!r})"  # without the key


class ModelChoice(NamedTuple):
    """`provider`, `api_key`, `base_url`, `window` and `small` do not apply to the fallbacks."""

    model: str | None = None
    provider: str | None = None
    fallback: tuple[str, ...] = ()
    api_key: str | None = None  # outranks the provider's variable
    base_url: str | None = None  # likewise
    window: int | None = None  # tokens, in place of what is known of the model
    small: bool | None = None  # likewise
    llama_server: str | None = None  # a program that runs `local:` models in place of ours
    tool_mode: str = "auto"
    offline: bool = False
    debug: bool = False  # report all traffic as notices
    setting: Callable[[str], str | None] = os.environ.get
    endpoints: Mapping[str, Endpoint] = {}
    transport: "Transport | None" = None

    def __repr__(self) -> str:
        return f"ModelChoice({self.model!r})"  # without the keys


def open_model(choice: ModelChoice) -> Model:
    """Contacts nothing, except to ask Ollama what it has when no model is named."""
    first = split(choice.model, choice.provider, choice.endpoints)
    if choice.base_url and first == ("", ""):
        raise UsageError("A base_url needs a model. Name the one that the server runs.")
    if choice.base_url and not choice.provider and first == ("ollama", choice.model):
        # No vendor was named, so the server is a compatible one, and gets no vendor's key.
        first, choice = ("openai", first[1]), choice._replace(api_key=choice.api_key or "")
    plain = choice._replace(api_key=None, base_url=None, window=None, small=None)
    names = dict.fromkeys(split(name, None, choice.endpoints) for name in choice.fallback)
    found = [_open(*first, choice), *(_open(*name, plain) for name in names if name != first)]
    if choice.window or choice.small is not None:
        found[0] = Sized(found[0], choice.window, choice.small)
    models = [with_tools(model, choice.tool_mode) for model in found]
    if len(models) == 1:
        return models[0]
    from tyke.models.fallback import Fallback

    return Fallback(models)


def split(
    model: str | None, provider: str | None, endpoints: Mapping[str, Endpoint]
) -> tuple[str, str]:
    """The provider and its own name for the model. Either is empty if left to the default."""
    model, known = (model or "").strip(), [*endpoints, *PROVIDERS]
    prefix, *rest = re.split("[:/]", model, maxsplit=1)
    if (named := provider or (prefix if rest else "")) and named not in known:
        known += plugins.entries(PLUGINS)
    if provider and provider not in known:
        raise UsageError(
            f'No provider "{provider}".{suggest(provider, known)} '
            f"There are {', '.join(known)}; config.toml can name more."
        )
    # Endpoints have models such as groq/compound, so there a slash is part of the name.
    own = provider == prefix and (prefix not in endpoints or model.startswith(f"{prefix}:"))
    if prefix in known and (own or not provider) and (rest or prefix in PROVIDERS):
        return prefix, "".join(rest)
    if provider or not model:
        return provider or "", model
    return _implied(model), model


def _open(provider: str, model: str, choice: ModelChoice) -> Model:
    if provider in choice.endpoints:
        return _endpoint(provider, model, choice)
    if provider in CLOUDS:
        return _cloud(provider, model or CLOUDS[provider].models[0], choice)
    if provider not in ("", "local", "ollama"):
        added: Model = plugins.load(plugins.entries(PLUGINS)[provider])(model, choice)
        return added
    if provider == "local" and choice.base_url:
        raise UsageError("A local: model runs inside tyke, so it has no base_url. Take that out.")
    if provider != "local" and (found := _ollama(model, choice, needed=bool(provider))):
        return found
    if not find_spec("tyke.models.embedded"):
        raise ModelError(
            "An exported agent has no embedded model. Start Ollama and pull a model "
            "(ollama pull llama3.2:3b), or name a cloud's with -m.",
            "missing",
        )
    from tyke.models.embedded import Embedded

    return Embedded(
        model or None,
        offline=choice.offline,
        debug=choice.debug,
        window=choice.window,
        llama_server=choice.llama_server,
    )


def _ollama(model: str, choice: ModelChoice, *, needed: bool) -> Model | None:
    from tyke.models.providers import ollama

    url = ollama.host_url(choice.base_url or choice.setting("OLLAMA_HOST"))
    unready = _offline(url, choice)
    if not model and not unready:
        model = ollama.best(url, choice.transport) or ""
    if not model and not needed:
        return None
    model = model or OLLAMA_DEFAULT
    window = (choice.setting("OLLAMA_CONTEXT_LENGTH") or "0").strip()
    if not window.isdecimal():
        raise UsageError(f'OLLAMA_CONTEXT_LENGTH is "{window}". Give a number, such as 32768.')
    return ollama.Ollama(
        f"ollama:{model}",
        model,
        url,
        _key(choice, "OLLAMA_API_KEY"),
        key_name="api_key" if choice.api_key else "OLLAMA_API_KEY",
        window=choice.window or int(window),
        offline=choice.offline,
        unready=unready,
        transport=choice.transport,
        debug=choice.debug,
    )


def _endpoint(provider: str, model: str, choice: ModelChoice) -> Model:
    if not model:
        raise UsageError(
            Problem.of_model(f'The endpoint "{provider}" has no default model. Name one')
        )
    endpoint = choice.endpoints[provider]
    url = base_url(choice.base_url or endpoint.base_url, f"The base_url of {provider}")
    choice = choice._replace(api_key=choice.api_key or endpoint.key)
    wire = CLOUDS["openai"].wire if _is_at(url, "api.openai.com") else _compatible(url, model)
    return _wire(
        wire, provider, model, url, choice, endpoint.key_name or "", bool(endpoint.key_name)
    )


def _cloud(provider: str, model: str, choice: ModelChoice) -> Model:
    cloud = CLOUDS[provider]
    source = "base_url" if choice.base_url else cloud.url_name
    url = base_url(choice.base_url or choice.setting(cloud.url_name) or cloud.url, source)
    compatible = provider.startswith("openai") and not _is_at(url, "api.openai.com")
    names = filter(None, (cloud.key_name, cloud.other_key_name))
    key_name = next((name for name in names if _key(choice, name)), cloud.key_name)
    more: dict[str, Any] = {}
    if not compatible or model.startswith("gpt-"):
        more["current"] = cloud.models
    if provider == "anthropic":
        version = choice.setting("ANTHROPIC_VERSION")
        if version and not re.fullmatch("[!-~]+", version):
            raise UsageError(f"ANTHROPIC_VERSION is {version!a}. Give a date, such as 2023-06-01.")
        more |= {"version": version, "token": key_name == cloud.other_key_name}
    wire = _compatible(url, model) if compatible and provider == "openai" else cloud.wire
    if window := _listed(WINDOWS, model):  # `_wire` puts the user's own in place of both
        more["capabilities"] = Capabilities(window, dearer_above=_listed(DEARER_ABOVE, model))
    return _wire(wire, provider, model, url, choice, key_name, not compatible, **more)


def _listed(tokens: dict[str, int], model: str) -> int | None:
    return next((n for start, n in tokens.items() if re.match(start, model)), None)


def _compatible(url: str, model: str) -> str:
    """The class for a server that speaks Chat Completions."""
    if _is_at(url, "openrouter.ai"):
        return "compatible.OpenRouter"
    own = (is_loopback(url) or url.startswith("http:")) and _implied(model) not in CLOUDS
    return "compatible.SelfHosted" if own else "openai_chat.OpenAIChat"


def _implied(model: str) -> str:
    return next((to for start, to in IMPLIED.items() if model.startswith(start)), "ollama")


def _wire(
    wire: str,
    provider: str,
    model: str,
    url: str,
    choice: ModelChoice,
    key_name: str,
    needs_key: bool,
    **more: Any,
) -> Model:
    from tyke.models.providers.base import Unready

    name, key, unready = f"{provider}:{model}", _key(choice, key_name), _offline(url, choice)
    if needs_key and not key and not unready:
        cause = f"{name} needs a key. Set {key_name}"
        unready = Unready(Problem(cause, ", in the environment or .env.", "key"), "auth")
    if choice.window:
        more["capabilities"] = Capabilities(window=choice.window)
    module, kind = wire.split(".")
    opened: Model = getattr(import_module(f"tyke.models.providers.{module}"), kind)(
        name,
        model,
        url,
        key,
        key_name=key_name if choice.api_key is None else "api_key",
        unready=unready,
        transport=choice.transport,
        debug=choice.debug,
        **more,
    )
    return opened


def _key(choice: ModelChoice, name: str) -> str:
    """The key that was given as an argument, or else the one in the variable `name`."""
    if choice.api_key is None:
        key = (name and choice.setting(name)) or ""
    else:
        key, name = choice.api_key, "api_key"
    if not re.fullmatch("[ -~]*", key := key.strip()):
        raise UsageError(f"{name} holds characters that no key has. Copy it again.")
    return key


def _offline(url: str, choice: ModelChoice) -> "Unready | None":
    from tyke.models.providers.base import Unready

    if not choice.offline or is_loopback(url):
        return None
    advice = f"--offline rules out {shown(url)}. Drop it, or choose a local model."
    return Unready(Problem("", advice, "offline", shown(url)), "outage")


def _is_at(url: str, domain: str) -> bool:
    return f".{urlsplit(url).hostname}".endswith(f".{domain}")


class Sized:
    """Puts the user's word on a model's size in place of what is known of it."""

    def __init__(self, model: Model, window: int | None, small: bool | None) -> None:
        self.model, self.window, self.small = model, window, small

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def on_disk(self) -> bool:
        return getattr(self.model, "on_disk", False)

    def expected(self) -> Capabilities:
        """What `connect` is likely to return. Contacts nothing."""
        known: Capabilities = getattr(self.model, "expected", Capabilities)()
        small = known.small if self.small is None else self.small
        return known._replace(window=self.window or known.window, small=small)

    def connect(self, io: RunIO) -> Capabilities:
        known = self.model.connect(io)
        # The model starts from the user's window, so a smaller one is its server's own limit.
        window = min(known.window, self.window or known.window)
        small = known.small if self.small is None else self.small
        return known._replace(window=window, small=small)

    def payload(self, request: Request) -> Json:
        return self.model.payload(request)

    def reply(self, request: Request, io: RunIO) -> Message:
        return self.model.reply(request, io)

    def warm(self, request: Request, io: RunIO) -> None:
        if warm := getattr(self.model, "warm", None):
            warm(request, io)
