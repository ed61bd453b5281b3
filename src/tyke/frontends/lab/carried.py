"""Carries an agent's model, and where it is served, into a workshop or an exported site."""

from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from tyke.agent.model_choice import named_model
from tyke.config.options import Options
from tyke.config.settings import Settings
from tyke.core.events import Emit, Notice
from tyke.frontends.lab.deployment import Deployment, private_folder
from tyke.frontends.lab.settings import ADDRESSES, KEYS, LabSettings
from tyke.models.address import base_url, shown
from tyke.models.catalog import CLOUDS
from tyke.models.providers.ollama import host_url
from tyke.models.registry import split
from tyke.net.loopback import is_loopback
from tyke.spec import agent_file


def into_workshop(home: Path, options: Options, emit: Emit) -> Options:
    """`home` is the starter's folder. Its keys stay with the host."""
    chosen = _chosen(home, options)
    options = _with_model(home, options, chosen, emit)
    if options.model:
        emit(Notice(f"Visitors use {options.model}, at your cost."))
    if closed := [host for host in chosen.hosts if host not in options.allow_hosts]:
        how = " ".join(f"--allow-host {host}" for host in closed)
        emit(Notice(f"The local hosts in Settings stay closed to visitors without {how}.", "warn"))
    return options


def into_site(home: Path, root: Path, options: Options, emit: Emit) -> Options:
    """Its `keys` hold only addresses. Without its own, a visitor's key would go to the vendor."""
    named, addresses = options.model or options.provider, {}
    if agent_file.header_file(home):
        chosen = _chosen(home, options)
        options = _with_model(home, options, chosen, emit)
        options = replace(options, allow_hosts=(*options.allow_hosts, *chosen.hosts))
        addresses = {name: options.keys[name] for name in ADDRESSES if name in options.keys}
    settings = Settings(root, options.keys)
    options = replace(options, model=named_model(agent_file.default(), options, settings).name)
    provider, model = split(options.model, options.provider, settings.endpoints)
    if provider == "local" and not named:
        emit(Notice("The embedded model cannot run in a browser, so visitors choose one.", "warn"))
        options = replace(options, model=None)
    elif endpoint := settings.endpoints.get(provider):
        options = replace(options, model=f"openai:{model}", provider=None)
        addresses[CLOUDS["openai"].url_name] = endpoint.base_url
    elif provider in CLOUDS and (url := settings.get(CLOUDS[provider].url_name)):
        addresses[CLOUDS[provider].url_name] = url
    elif provider == "ollama" and (url := settings.get("OLLAMA_HOST")):
        addresses["OLLAMA_HOST"] = url
    public = {name: _published(name, url, emit) for name, url in addresses.items()}
    return replace(options, keys=public)


def _chosen(home: Path, options: Options) -> LabSettings:
    return LabSettings(Deployment("local", home, private_folder(home), options))


def _with_model(home: Path, options: Options, chosen: LabSettings, emit: Emit) -> Options:
    """As the agent's own lab would choose, except that a flag outranks Settings."""
    settings = Settings(home)
    in_dotenv = (name for name in (*KEYS, *ADDRESSES) if settings.source(name) == ".env")
    keys = {name: settings.get(name) or "" for name in in_dotenv}
    options = replace(options, keys={**keys, **chosen.variables, **options.keys})
    model = chosen.values.get("model")
    if options.model or options.provider:
        if model and model != options.model:
            emit(Notice(f"The model of your flag is used, and not {model} from Settings."))
        return options
    return replace(
        options, model=model or named_model(agent_file.load(home), options, settings).name
    )


def _published(name: str, given: str, emit: Emit) -> str:
    url = host_url(given) if name == "OLLAMA_HOST" else base_url(given, name)
    emit(Notice(f"The site calls {shown(url)}, as {name} says."))
    if urlsplit(url).query:
        emit(Notice(f"The site goes without the query of {name}, which may be a key.", "warn"))
    if is_loopback(url):
        emit(Notice(f"For each visitor, {shown(url)} is their own machine.", "warn"))
    return shown(url)
