"""`tyke doctor`."""

import argparse
import math
import os
import platform
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path
from typing import Literal, NamedTuple

from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.config.settings import URLS, VARIABLES
from tyke.core import paths
from tyke.core.errors import ModelError, TykeError
from tyke.core.events import Answer, RunIO
from tyke.core.text import escape_controls
from tyke.frontends.cli.models import chosen, origin
from tyke.frontends.terminal.questions import terminal_ask
from tyke.frontends.terminal.screen import Screen
from tyke.models.address import shown
from tyke.models.catalog import OLLAMA_DEFAULT
from tyke.models.embedded import backends, engine, hardware, names, store
from tyke.models.embedded.metadata import Metadata
from tyke.models.providers import ollama
from tyke.models.registry import split
from tyke.net.loopback import is_loopback
from tyke.safety import sandbox
from tyke.safety.secrets import masked

MARKS = {"ok": ("✓", "green"), "note": ("!", "yellow"), "fault": ("✗", "red")}
DISK, MEMORY = 5 * 10**9, 4 * 10**9  # what the default models need, to arrive and to run
OLLAMA_START_SECONDS = 30
FIX = "tyke doctor --fix"


class Finding(NamedTuple):
    state: Literal["ok", "note", "fault"]  # a fault stops a plain run, and a note does not
    text: str


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--fix", action="store_true", help="start an installed Ollama, and fetch a missing model")
    add("-m", "--model", help="check this model in place of the usual one")
    add("--cwd", type=Path, metavar="DIR", help="the workspace")
    add("-v", "--verbose", action="store_true", help="more detail")


def main(args: argparse.Namespace) -> int:
    doctor, out, failures = Doctor(args), Screen(stream=sys.stdout), 0
    for topic, check in doctor.checks().items():
        for index, (state, text) in enumerate(_findings(check)):
            doctor.screen.status("")
            lines = escape_controls(text).replace("\n", "\n" + " " * 12)
            print(f"{out.styled(*MARKS[state])} {'' if index else topic:9} {lines}", flush=True)
            failures += state == "fault"
    return 1 if failures else 0


def _findings(check: Callable[[], Iterator[Finding]]) -> Iterator[Finding]:
    """One broken thing must not hide the others."""
    try:
        yield from check()
    except (TykeError, OSError) as error:
        yield Finding("fault", str(error))


class Doctor:
    def __init__(self, args: argparse.Namespace) -> None:
        self._fix = args.fix
        self._options = Options(cwd=args.cwd, model=args.model, log=False)
        self._session: Session | None = None  # None if the settings cannot be read
        self.screen = Screen("verbose" if args.verbose else "info")

    def checks(self) -> dict[str, Callable[[], Iterator[Finding]]]:
        return {
            "Python": _python,
            "Settings": self._settings,
            "Disk": _disk,
            "Memory": _memory,
            "Sandbox": self._sandbox,
            "Ollama": self._ollama,
            "Embedded": self._embedded,
            "Model": self._model,
        }

    def _settings(self) -> Iterator[Finding]:
        self._session = Session(self._options, ask=terminal_ask())
        settings = self._session.settings
        path = settings.config_path
        yield Finding("ok", f"{path}{'' if path.is_file() else ' (not there, and not needed)'}")
        for name in dict.fromkeys((*VARIABLES, *settings.key_names)):
            if value := settings.peek(name):
                value = masked(value) if name in settings.key_names else value
                value = _bare(value) if name in URLS else value
                yield Finding("ok", f"{name} = {value}, from {settings.source(name)}")
        for key in ("model", "fallback", "base_url", "api_key", "mode", "tool_mode", "max_turns"):
            if text := str(settings.config.get(key, "")):
                text = {"api_key": masked(text), "base_url": _bare(text)}.get(key, text)
                yield Finding("ok", f"{key} = {text}, from config.toml")
        for name, endpoint in settings.endpoints.items():
            if name in settings.config.get("endpoints", ()):
                yield Finding("ok", f"{name} = {_bare(endpoint.base_url)}, from config.toml")
        for name in engine.SETTINGS:
            if os.environ.get(name):
                yield Finding("ok", f"{name} = {engine.setting(name)}, from the environment")
        yield from (Finding("note", warning) for warning in settings.warnings)

    def _sandbox(self) -> Iterator[Finding]:
        if found := sandbox.probe(self._session.workspace.root if self._session else None):
            yield Finding("ok", found.name)
            yield from (Finding("note", gap) for gap in found.gaps)
            return
        mend = " Install bubblewrap, or unset TYKE_SANDBOX." * (sys.platform == "linux")
        yield Finding("note", f"None can start, so each command is asked about, but with -y.{mend}")

    def _ollama(self) -> Iterator[Finding]:
        if not self._session:
            return
        settings, program = self._session.settings, shutil.which("ollama")
        url = ollama.host_url(settings.get("OLLAMA_HOST"))
        named, _ = split(self._session.model_choice[0], None, settings.endpoints)
        startable = program and is_loopback(url) and named in ("", "ollama")
        if self._fix and program and startable and _models_at(url) is None:
            yield Finding("ok", f"Started it as process {_start_ollama(program, url)}.")
        if (models := _models_at(url)) is not None:
            yield Finding("ok", f"Running at {url}, with {', '.join(models) or 'no models'}.")
        elif startable:
            yield Finding("note", f"Installed, but not running at {url}. Start it with: {FIX}")
        elif named == "ollama":
            yield Finding("note", f"Not at {url}. Check OLLAMA_HOST, or see https://ollama.com")
        else:
            yield Finding("ok", f"Not running at {url}, and not needed.")
        if self._fix and models == [] and not named and not store.find(store.default()):
            try:
                ollama.pull(url, OLLAMA_DEFAULT, RunIO(self.screen.emit))
                yield Finding("ok", f"Downloaded {OLLAMA_DEFAULT}.")
            except ModelError as error:  # the embedded model can still serve
                yield Finding("note", str(error))

    def _embedded(self) -> Iterator[Finding]:
        try:
            program = engine.require(self._llama_server)
        except ModelError as error:
            yield Finding("note", str(error))
            return
        running = [Path(each.launch.model).stem for each in engine.running()]
        state = f"running {', '.join(running)}" if running else "starts when needed"
        yield Finding("ok", f"{program or 'xllamacpp ' + metadata.version('xllamacpp')}, {state}.")
        if used := backends.gpus(program):
            yield Finding("ok", f"It uses {', '.join(used)}.")
        elif used is not None and (vendor := hardware.gpu_vendor()):
            advice = hardware.gpu_advice(vendor, program)
            yield Finding("note", f"The {vendor} GPU is not in use. {advice}")

    @property
    def _llama_server(self) -> str | None:
        return self._session.settings.config.get("llama_server") if self._session else None

    def _model(self) -> Iterator[Finding]:
        if not self._session:
            return
        model, source = chosen(self._session), origin(self._session)
        if model.name.startswith("local:") and not self._fix:
            engine.require(self._llama_server)
            name = model.name.removeprefix("local:")
            name = store.default() if name == names.DEFAULT else name
            if not store.find(name) and not isinstance(names.parse(name), Path):
                later = f"It is downloaded on first use, or now with: {FIX}"
                yield Finding("note", f"local:{name}, {source}.\n{later}")
                return
            Metadata.of(store.gguf_path(name, offline=True))  # loading it would take longer
        else:
            model.connect(RunIO(self.screen.emit, lambda _: Answer("yes" if self._fix else "no")))
        asked = model.name.startswith(("local:", "ollama:"))
        yield Finding("ok", f"{model.name}, {source}{'' if asked else ' (not contacted)'}.")


def _python() -> Iterator[Finding]:
    system = f"{platform.system()} {platform.machine()}"
    yield Finding("ok", f"{platform.python_version()} on {system}, tyke {metadata.version('tyke')}")


def _disk() -> Iterator[Finding]:
    folders = {"TYKE_HOME": paths.data_dir(), "XDG_CACHE_HOME": paths.cache_dir()}
    for variable, folder in folders.items():
        there = next(path for path in (folder, *folder.parents) if path.exists())
        free = shutil.disk_usage(there).free
        text = f"{store.amount(free)} free for {folder}"
        if not (there.is_dir() and os.access(there, os.W_OK)):
            yield Finding("fault", f"{there} cannot be written. Mend that, or set {variable}.")
        elif free < DISK:
            yield Finding("note", f"{text}. Free some: a model takes up to {store.amount(DISK)}.")
        else:
            yield Finding("ok", text)


def _memory() -> Iterator[Finding]:
    if math.isinf(size := hardware.memory()):
        return
    text = f"{store.amount(size)}, {hardware.cores()} processors"
    if size < MEMORY:
        yield Finding("note", f"{text}. A local model may not fit: try TYKE_ENGINE_WINDOW=4096.")
    else:
        yield Finding("ok", text)


def _bare(url: str) -> str:
    """A URL without the places where a password or a key can be."""
    scheme, slashes, rest = shown(url).rpartition("://")
    return scheme + slashes + rest.rpartition("@")[2]


def _models_at(url: str) -> list[str] | None:
    try:
        return [model.name for model in ollama.installed(url)]
    except ModelError:
        return None


def _start_ollama(program: str, url: str) -> int:
    log = paths.private(paths.data_dir()) / "ollama.log"
    env = {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}
    with log.open("wb") as file:
        server = subprocess.Popen(
            [os.path.abspath(program), "serve"],
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            cwd=log.parent,
            env=env | {"OLLAMA_HOST": url},
            start_new_session=True,
        )
    deadline = time.monotonic() + OLLAMA_START_SECONDS
    while _models_at(url) is None:
        if server.poll() is not None or time.monotonic() > deadline:
            server.kill()
            raise TykeError(f"Ollama did not start. Its log is {log}")
        time.sleep(0.1)
    return server.pid
