"""Finds, starts and stops the server that all of a user's processes share for one model."""

import json
import os
import re
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from hashlib import sha256
from http.client import HTTPConnection, HTTPException
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from tyke.core import paths
from tyke.core.cancel import CancelToken
from tyke.core.errors import ModelError, Problem, UsageError
from tyke.core.events import Progress, RunIO
from tyke.core.messages import Json
from tyke.core.parts import advice
from tyke.models.embedded import hardware, locks

VERSION = 1
SETTINGS = {  # the default, the least and the most
    "TYKE_ENGINE_SLOTS": (1, 1, 64),
    "TYKE_ENGINE_WINDOW": (16_384, 512, 1 << 20),
    "TYKE_ENGINE_THREADS": (0, 0, 512),
    "TYKE_ENGINE_IDLE": (600, 1, 10**9),
}
# All that the server inherits: what Python and the maths libraries need, and no key.
INHERITED = ("PATH", "HOME", "LANG", "LC_", "TMP", "TEMP", "SYSTEMROOT", "PYTHON", "LD_", "DYLD_")
INHERITED_TUNING = ("OMP_", "GOMP_", "GGML_", "MKL_", "OPENBLAS_")
INHERITED_GPU = ("CUDA_", "HIP_", "HSA_", "ROCR_", "ROCM_", "VK_", "ONEAPI_", "SYCL_", "ZES_")
SECRET = "KEY|TOKEN|SECRET|PASSWORD"  # another service may share a prefix, as VK_TOKEN does
STOP_WAIT = 3.0
OTHER_WAYS = (
    "Other ways: Install Ollama from https://ollama.com, set "
    "llama_server in config.toml to a llama-server program, or name another model"
)
NO_WHEEL = f"It has no build for some platforms. {OTHER_WAYS}"
OLD_PROCESSOR = (
    f"This processor lacks instructions that the embedded engine uses, such as AVX2. {OTHER_WAYS}"
)
ILLEGAL_INSTRUCTION = (-4, 0xC000001D)  # as an exit status: SIGILL, and Windows's code


class Launch(NamedTuple):
    """What a server is started with. Clients that agree on all of it share one."""

    model: str
    edition: str  # changes when the model's file or the program does
    slots: int
    window: int
    threads: int
    program: str = ""  # a llama-server to run in place of the wheel's
    projector: str = ""  # the file with which it sees images

    @classmethod
    def of(cls, path: Path, program: str, window: int | None, projector: str) -> "Launch":
        """`program` is what `require` returned."""
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise ModelError(
                    Problem(
                        f"{path} is not a GGUF file. ", "(tyke models lists the models)", "command"
                    )
                )
        stats = (os.stat(file) for file in (path, program) if file)
        return cls(
            str(path.resolve()),
            " ".join(f"{stat.st_size}-{stat.st_mtime_ns}" for stat in stats),
            setting("TYKE_ENGINE_SLOTS"),
            window or setting("TYKE_ENGINE_WINDOW"),
            setting("TYKE_ENGINE_THREADS"),
            program,
            projector,
        )


class EngineServer(NamedTuple):
    pid: int
    url: str
    key: str
    parameters: int = 0  # these are from the model's Metadata, which is slow to read
    recurrent: bool = False
    architecture: str = ""


class Engine:
    """A folder of locks and a record. The record counts only while its writer holds `life`."""

    def __init__(self, folder: Path, launch: Launch) -> None:
        self.folder, self.launch = folder, launch
        self.record = folder / "server.json"  # its time is that of the last use
        self.life = folder / "life.lock"
        self.log = folder / "server.log"
        self.slots = [folder / f"slot-{number}.lock" for number in range(launch.slots)]

    @classmethod
    def of(
        cls, path: Path, program: str = "", window: int | None = None, projector: str = ""
    ) -> "Engine":
        launch = Launch.of(path, program, window, projector)
        return cls(paths.private(paths.private(_root()) / digest(VERSION, launch)), launch)

    def find(self) -> EngineServer | None:
        try:
            record = json.loads(self.record.read_bytes())
            server = EngineServer(**{k: record[k] for k in EngineServer._fields if k in record})
        except (OSError, ValueError, KeyError, TypeError):
            return None
        return server if self._alive() else None

    def ensure(self, io: RunIO) -> EngineServer:
        self._touch()
        with locks.first_free([self.folder / "start.lock"], io, "Waiting for the engine"):
            return self.find() or self._orphan(io) or self._start(io)

    @contextmanager
    def slot(self, io: RunIO) -> Iterator[tuple[EngineServer, int]]:
        """A running server, and one of its slots for the caller alone."""
        with locks.first_free(self.slots, io, "Waiting for the model, which is busy") as slot:
            try:
                yield self.ensure(io), slot
            finally:
                self._touch()

    def died(self, server: EngineServer) -> bool:
        """Asked after a broken connection. A dying process may free its lock a moment later."""
        deadline = time.monotonic() + 1
        while self.find() == server and time.monotonic() < deadline:
            time.sleep(locks.POLL)
        return self.find() != server

    def stop(self) -> None:
        """The server leaves when its record does, so no signal can go to a recycled pid."""
        self.record.unlink(missing_ok=True)
        deadline = time.monotonic() + STOP_WAIT
        while self._alive() and time.monotonic() < deadline:
            time.sleep(locks.POLL)

    def _orphan(self, io: RunIO) -> EngineServer | None:
        """Wait out a server with no good record: it is leaving, or loading for a dead client."""
        self.record.unlink(missing_ok=True)
        while self._alive() and not self.find():
            io.cancel.sleep(locks.POLL)
        return self.find()

    def _start(self, io: RunIO) -> EngineServer:
        import subprocess
        import threading

        order = [str(self.folder), self.launch, str(prefix_dir()), setting("TYKE_ENGINE_IDLE")]
        with self.log.open("wb") as log:
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.serve", json.dumps(order)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env=environment(),
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        threading.Thread(target=child.wait, daemon=True).start()  # or it would linger as a zombie
        label = f"Loading {Path(self.launch.model).stem}"
        io.emit(Progress(label))
        try:
            while not (server := self.find()):
                if child.returncode in ILLEGAL_INSTRUCTION:
                    raise ModelError(Problem.of_model(OLD_PROCESSOR), "missing")
                if child.returncode is not None:
                    raise ModelError(self.failure("could not load"))
                io.cancel.sleep(locks.POLL)
        except BaseException:
            child.terminate()
            raise
        finally:
            io.emit(Progress(label, 0, 0))
        return server

    def failure(self, what: str) -> str:
        lines = self.log.read_text("utf-8", "replace").splitlines()
        errors = [line for line in lines if re.search("(?i)error|assert", line)]
        reason = errors[0].strip()[:200] if errors else "no error logged: is memory short?"
        return f"The engine {what} {self.launch.model} ({reason}).\nIts log is {self.log}"

    def _alive(self) -> bool:
        with locks.attempt(self.life) as free:
            return not free

    def _touch(self) -> None:
        with suppress(FileNotFoundError):
            os.utime(self.record)


def running() -> list[Engine]:
    engines = []
    for record in sorted(_root().glob("*/server.json")):
        with suppress(OSError, ValueError, KeyError, TypeError):
            engines.append(
                Engine(record.parent, Launch(**json.loads(record.read_bytes())["launch"]))
            )
    return [engine for engine in engines if engine.find()]


def require(llama_server: str | None = None) -> str:
    """The full path of the program that the `llama_server` setting names; "" for the wheel."""
    if not llama_server:
        if not find_spec("xllamacpp"):
            raise ModelError(
                Problem.of_model(f"{advice('xllamacpp', 'gguf')}\n{NO_WHEEL}"), "missing"
            )
        if hardware.lacks_avx2():
            raise ModelError(Problem.of_model(OLD_PROCESSOR), "missing")
        return ""
    import shutil

    name = os.path.expanduser(llama_server)
    # A relative path would run whatever the workspace has there.
    if not os.path.isabs(found := shutil.which(name) or ""):
        raise UsageError(
            f'llama_server in config.toml is "{llama_server}", which is neither the full path of '
            "a program nor the name of one on PATH."
        )
    return found


def environment() -> dict[str, str]:
    """The variables that the server is started with."""
    starts = INHERITED + INHERITED_TUNING + INHERITED_GPU
    kept = {
        k: v for k, v in os.environ.items() if k.startswith(starts) and not re.search(SECRET, k)
    }
    # Threads that spin for long while they wait make a busy machine crawl.
    return {"GOMP_SPINCOUNT": "5000"} | kept


def setting(name: str) -> int:
    default, least, most = SETTINGS[name]
    text = os.environ.get(name, "").strip() or str(default)
    if not (text.isdecimal() and len(text) < 12 and least <= int(text) <= most):
        raise UsageError(f"{name} must be a whole number from {least} to {most}, not {text!r}.")
    return int(text)


def prefix_dir() -> Path:
    return paths.private(paths.cache_dir() / "prefixes")


def digest(*values: object) -> str:
    return sha256(json.dumps(values).encode()).hexdigest()[:24]


def _root() -> Path:
    return paths.data_dir() / "engine"


def call(server: EngineServer, path: str, body: Json | None, cancel: CancelToken) -> Json:
    """Calls one of the server's own endpoints, those beside the chat."""
    headers = {"Authorization": f"Bearer {server.key}", "Content-Type": "application/json"}
    method, data = ("GET", None) if body is None else ("POST", json.dumps(body))
    try:
        with closing(HTTPConnection(server.url.removeprefix("http://"))) as connection:
            connection.request(method, path, data, headers)
            sock = connection.sock
            with cancel.hook(lambda: sock.shutdown(socket.SHUT_RDWR)):
                response = connection.getresponse()
                answer: Json = json.loads(response.read())
    except (OSError, HTTPException, ValueError) as error:
        cancel.check()
        raise ModelError(f"The engine did not answer ({error}).", "outage") from error
    if response.status != 200:
        raise ModelError(f"The engine refused {path}: {answer.get('error', answer)}")
    return answer
