"""Starts llama.cpp's server: the wheel's, in this process, or a llama-server program."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from tyke.core.atomic import write_atomic
from tyke.core.cancel import CancelToken
from tyke.core.errors import ModelError
from tyke.models.embedded import engine, hardware, locks
from tyke.models.embedded.engine import call

HOST = "127.0.0.1"
# The server notices that a client has left, and reports progress, only between batches.
CPU_BATCH, GPU_BATCH = 64, 512
CHECKPOINTS = 4  # each is a copy of a recurrent model's state: 50 MB for Qwen3.5-4B
IMAGE_TOKENS = 1024  # Qwen would take 4,096 for a photo, which two cores read for minutes
PR_SET_PDEATHSIG = 1


class ServerOptions(NamedTuple):
    model: str
    template: str  # empty for the model's own
    key: str
    slots: int
    window: int  # of all slots together
    threads: int  # -1 leaves it to llama.cpp
    prefixes: str  # the folder that slots are saved in
    embeddings: bool = False  # it makes vectors, for which a text must fit in one batch
    projector: str = ""


def gpus(program: str = "") -> list[str] | None:
    """The graphics cards that a server would use; None if the program cannot list them."""
    if not program:
        try:
            import xllamacpp
        except ImportError as error:  # a build for a GPU needs its driver's libraries
            raise ModelError(f"The engine cannot be loaded: {error}") from error
        devices = xllamacpp.get_device_info()
        return [each["description"] for each in devices if each["type"].name.endswith("GPU")]
    _, listed, devices = _output(program, "--list-devices").partition("Available devices:")
    # A BLAS library is listed too, with no memory.
    return re.findall(r"(?m)^ +\w+: (.*) \([1-9]\d* MiB", devices) if listed else None


class Wheel:
    def __init__(self, options: ServerOptions) -> None:
        import xllamacpp

        self._server = xllamacpp.Server(self.params(options))
        self.url: str = self._server.listening_address

    def params(self, options: ServerOptions) -> Any:
        import xllamacpp

        params = xllamacpp.CommonParams()
        params.model.path, params.chat_template = options.model, options.template
        params.hostnames, params.port, params.api_keys = [HOST], 0, [options.key]
        params.mmproj.path, params.image_max_tokens = options.projector, IMAGE_TOKENS
        params.ui = params.warmup = False
        params.n_parallel, params.n_ctx = options.slots, options.window
        params.slot_save_path = options.prefixes + os.sep
        params.cache_ram_mib = 0  # it would swap the slots' contents behind the clients' backs
        params.n_ctx_checkpoints = CHECKPOINTS
        params.n_batch = params.n_ubatch = GPU_BATCH
        params.embedding = options.embeddings
        if not (options.embeddings or gpus()):
            params.n_batch = params.n_ubatch = CPU_BATCH
            # On a CPU it is slow for a few tokens after a long prefix, which is the usual step.
            params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
            if _read_whole(options.model):
                params.load_mode = xllamacpp.llama_load_mode.LLAMA_LOAD_MODE_NONE
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = options.threads
        return params

    def alive(self) -> bool:
        return True

    def stop(self) -> None:
        """It ends with this process."""


class Program:
    def __init__(self, program: str, options: ServerOptions, folder: Path) -> None:
        with socket.create_server((HOST, 0)) as spare:
            port = spare.getsockname()[1]
        self.url = f"http://{HOST}:{port}"
        command = [program, *_arguments(program, options, folder), "--port", str(port)]
        tie = _die_with_parent if sys.platform == "linux" else None
        self._child = subprocess.Popen(command, preexec_fn=tie)
        self.pid = self._child.pid
        try:
            self._wait_until_loaded(engine.EngineServer(0, self.url, options.key))
        except BaseException:
            self.stop()
            raise

    def alive(self) -> bool:
        return self._child.poll() is None

    def stop(self) -> None:
        self._child.kill()
        self._child.wait()

    def _wait_until_loaded(self, server: engine.EngineServer) -> None:
        while self.alive():
            with suppress(ModelError):
                call(server, "/props", None, CancelToken())
                return
            time.sleep(locks.POLL)
        raise ModelError(f"llama_server ended with status {self._child.returncode}")


def _arguments(program: str, options: ServerOptions, folder: Path) -> list[str]:
    """The same settings as the wheel gets, less those that an older build or a fork lacks."""
    write_atomic(folder / "key", options.key.encode(), 0o600)  # anyone can read a command line
    on_cpu = gpus(program) == []
    batch = CPU_BATCH if on_cpu and not options.embeddings else GPU_BATCH
    needed: dict[str, object] = {
        "--model": options.model,
        "--host": HOST,
        "--api-key-file": folder / "key",
        "--parallel": options.slots,
        "--ctx-size": options.window,
        "--slot-save-path": options.prefixes,
        "--batch-size": batch,
        "--ubatch-size": batch,
        "--jinja": None,
    }
    if options.threads > 0:
        needed["--threads"] = options.threads
    if options.embeddings:
        needed["--embeddings"] = None
    if options.projector:
        needed |= {"--mmproj": options.projector, "--image-max-tokens": IMAGE_TOKENS}
    if options.template:
        write_atomic(folder / "template.jinja", options.template.encode())
        needed["--chat-template-file"] = folder / "template.jinja"
    usage = _output(program, "--help")
    optional = {"--cache-ram": 0, "--ctx-checkpoints": CHECKPOINTS}
    flags = needed | {
        flag: value
        for flag, value in (optional | dict.fromkeys(("--no-webui", "--no-warmup"))).items()
        if flag in usage
    }
    if on_cpu and "--flash-attn [on|off" in usage:
        flags["--flash-attn"] = "off"
    if on_cpu and _read_whole(options.model):
        if "--load-mode" in usage:
            flags["--load-mode"] = "none"
        elif "--no-mmap" in usage:
            flags["--no-mmap"] = None
    return [str(word) for pair in flags.items() for word in pair if word is not None]


def _read_whole(model: str) -> bool:
    """On a CPU llama.cpp repacks the weights, and a mapped file stays in memory beside the copy.

    A model that is large for the machine is mapped all the same, so that it can be paged out.
    """
    in_parts = "-00001-of-" in model
    return not in_parts and os.path.getsize(model) < hardware.memory() / 2


def _output(program: str, flag: str) -> str:
    try:
        run = subprocess.run(
            [program, flag],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=engine.environment(),
            timeout=60,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ModelError(f"llama_server cannot be run: {error}") from error
    return (run.stdout + run.stderr).decode(errors="replace")


def _die_with_parent() -> None:
    import ctypes

    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
