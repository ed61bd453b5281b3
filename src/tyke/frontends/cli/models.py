"""`tyke models`."""

import argparse
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.config.settings import Settings
from tyke.core.errors import ModelError, TykeError, UsageError
from tyke.core.events import Notice, RunIO
from tyke.core.model import Model
from tyke.core.text import escape_controls
from tyke.frontends.terminal.lines import table
from tyke.frontends.terminal.questions import terminal_ask
from tyke.frontends.terminal.screen import Screen
from tyke.models.catalog import CLOUDS, OLLAMA_DEFAULT, SMALL_PARAMETERS
from tyke.models.embedded import engine, gguf_path, names, store
from tyke.models.embedded.metadata import Metadata
from tyke.models.providers import ollama
from tyke.models.registry import ModelChoice, open_model, split

ModelRow = tuple[str, str, str]  # a name as -m takes it, a size and a remark


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--pull", nargs="?", const="local", metavar="MODEL", help="download one (default: local)")
    add("--remove", metavar="MODEL", help="delete a local: model that was downloaded")
    add("--tune", metavar="MODEL", help="score a model in each tool mode, and remember the best")
    add("--stop", action="store_true", help="stop the embedded engine now")
    parser.add_argument("--cwd", type=Path, metavar="DIR", help="the workspace")
    parser.add_argument("-v", "--verbose", action="store_true", help="more detail")


def main(args: argparse.Namespace) -> int:
    screen = Screen("verbose" if args.verbose else "info")
    if args.stop:
        return _stop(screen)
    if args.tune is not None:
        from tyke.frontends.cli.tune import tune

        return tune(args.tune, args)
    if args.remove is not None:
        return _remove(args.remove, screen)
    session = Session(Options(cwd=args.cwd, log=False), ask=terminal_ask())
    if args.pull is not None:
        print(escape_controls(_pull(args.pull, session.settings, RunIO(screen.emit))))
        return 0
    usual = chosen(session).name
    rows = [*_local(), *_ollama(session.settings), *_clouds(session.settings)]
    if not (mine := [row[0] for row in rows if _same(row[0], usual)]):
        rows.insert(0, (usual, "", ""))
    print(table(["*" * (row[0] == (mine or [usual])[0]), *row] for row in rows))
    screen.say(f"* is used unless -m names another ({origin(session)}).")
    return 0


def chosen(session: Session) -> Model:
    """The model of a plain run, without its fallbacks."""
    name, settings = session.model_choice[0], session.settings
    program = settings.config.get("llama_server")
    return open_model(
        ModelChoice(name, setting=settings.get, endpoints=settings.endpoints, llama_server=program)
    )


def origin(session: Session) -> str:
    name, where = session.model_choice
    return f"from {where}" if name else "the default here"


def _same(row: str, name: str) -> bool:
    if not (row.startswith("local:") and name.startswith("local:")):
        return row in (name, f"{name}:latest")
    one, other = (each.removeprefix("local:") for each in (row, name))
    other = store.default() if other == names.DEFAULT else other
    return (store.find(one) or one) == (store.find(other) or other)


def _local() -> Iterator[ModelRow]:
    running = {Path(each.launch.model) for each in engine.running()}
    listed = set()
    for name, size in store.installed().items():
        listed.add(path := (store.find(name) or Path()).resolve())
        yield f"local:{name}", store.amount(size), "running" * (path in running)
    for path in sorted(running - listed):
        yield f"local:{path}", "", "running"
    for repo, size in (unfinished := store.unfinished()).items():
        yield f"local:{repo}", store.amount(size), "unfinished: --pull resumes it"
    if not store.find(store.default()) and store.default() not in unfinished:
        yield f"local:{store.default()}", "", "downloaded on first use"


def _ollama(settings: Settings) -> Iterator[ModelRow]:
    with suppress(ModelError):  # most machines have none; the doctor says more
        for model in ollama.installed(ollama.host_url(settings.get("OLLAMA_HOST"))):
            size = "" if model.remote else store.amount(model.size)
            yield f"ollama:{model.name}", size, "in Ollama's cloud" * model.remote


def _clouds(settings: Settings) -> Iterator[ModelRow]:
    for provider in ("openai", "anthropic", "gemini"):
        cloud = CLOUDS[provider]
        has_key = any(settings.peek(key) for key in (cloud.key_name, cloud.other_key_name) if key)
        remark = "" if has_key else f"needs {cloud.key_name}"
        yield from ((f"{provider}:{model}", "", remark) for model in cloud.models)
    for name in settings.endpoints:
        yield f"{name}:…", "", "an endpoint in config.toml"


def _pull(name: str, settings: Settings, io: RunIO) -> str:
    """Returns what another program would need: the file, or Ollama's name."""
    provider, model = split(name, None, settings.endpoints)
    if provider == "local":
        path = gguf_path(model, io)
        if model not in names.FOR_SEARCH and Metadata.of(path).parameters < SMALL_PARAMETERS:
            _pull_for_search(io)
        return str(path)
    if provider != "ollama":
        raise UsageError(f'"{name}" cannot be downloaded: only local: and ollama: models can.')
    model = model or OLLAMA_DEFAULT
    url = ollama.host_url(settings.get("OLLAMA_HOST"))
    try:
        ollama.pull(url, model, io)
    except ModelError as error:
        if name == model and "/" in name:
            raise ModelError(f"{error}\nFor the embedded engine, write local:{name}") from error
        raise
    if ollama.Ollama(f"ollama:{model}", model, url).connect(io).small:
        _pull_for_search(io)
    return f"ollama:{model}"


def _pull_for_search(io: RunIO) -> None:
    """A small model leans on these, and whoever pulls it may be offline when it first runs."""
    for name in names.FOR_SEARCH:
        try:
            gguf_path(name, io)
        except TykeError as error:
            io.emit(Notice(f"Search will do without {name} for now. {error}", "warn"))


def _stop(screen: Screen) -> int:
    engines = engine.running()
    for each in engines:
        each.stop()
        screen.say(f"Stopped {Path(each.launch.model).stem}.")
    if not engines:
        screen.say("The embedded engine is not running.")
    return 0


def _remove(name: str, screen: Screen) -> int:
    if not name.startswith("local:"):
        raise UsageError("--remove takes a local: model. For one of Ollama's, use: ollama rm NAME")
    source = name.removeprefix("local:")
    source = store.default() if source == names.DEFAULT else source
    path, hosted = store.find(source), names.parse(source)
    if isinstance(hosted, Path) or not (path or hosted.repo in store.unfinished()):
        raise UsageError(f"{name} is no model that tyke downloaded. (tyke models lists them)")
    for each in engine.running():
        if path and each.launch.model == str(path.resolve()):
            each.stop()
    store.remove(hosted)
    screen.say(f"Removed {path.name if path else 'the unfinished download'}.")
    return 0
