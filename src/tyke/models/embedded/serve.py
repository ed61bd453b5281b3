"""The detached process that runs llama.cpp's server until it is idle or its record is removed."""

import json
import os
import secrets
import signal
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from tyke.core.atomic import write_atomic
from tyke.core.errors import ModelError
from tyke.core.events import RunIO
from tyke.models.embedded import hardware, locks
from tyke.models.embedded.backends import Program, ServerOptions, Wheel
from tyke.models.embedded.engine import VERSION, Engine, EngineServer, Launch
from tyke.models.embedded.metadata import Metadata

TICK = 0.1


def main(folder: Path, launch: Launch, prefixes: str, idle: float) -> None:
    engine = Engine(folder, launch)
    with locks.first_free([engine.life], RunIO(), ""), ExitStack() as held:
        model = Metadata.of(Path(launch.model))
        options = _options(launch, model, prefixes)
        if launch.program:
            signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # by way of `stop`
        backend = Program(launch.program, options, folder) if launch.program else Wheel(options)
        try:
            server = EngineServer(
                os.getpid(),
                backend.url,
                options.key,
                model.parameters,
                model.recurrent,
                model.architecture,
            )
            record = {"version": VERSION, **server._asdict(), "launch": launch._asdict()}
            write_atomic(engine.record, json.dumps(record).encode(), 0o600)
            while backend.alive() and not _dismissed(engine, idle, held):
                time.sleep(TICK)
        finally:
            backend.stop()
        os._exit(0)  # an orderly end would wait for the reply in progress


def _dismissed(engine: Engine, idle: float, held: ExitStack) -> bool:
    """Whether the record is gone, or was removed just now because the server is idle."""
    try:
        if time.time() - engine.record.stat().st_mtime <= idle:
            return False
    except FileNotFoundError:
        return True
    # With every slot in hand, no client can be between finding the server and using it.
    if all(held.enter_context(locks.attempt(slot)) for slot in engine.slots):
        engine.record.unlink(missing_ok=True)
        return True
    held.close()
    return False


def _options(launch: Launch, model: Metadata, prefixes: str) -> ServerOptions:
    # Left alone, llama.cpp counts the machine's physical cores, even those that we may not use.
    usable = hardware.cores() if hardware.cores() < (os.cpu_count() or 1) else -1
    return ServerOptions(
        launch.model,
        "" if model.template == model.own_template else model.template,
        secrets.token_urlsafe(32),
        launch.slots,
        launch.slots * min(launch.window, model.window or launch.window),
        launch.threads or usable,
        prefixes,
        embeddings=model.architecture == "bert",
        projector=launch.projector,
    )


if __name__ == "__main__":
    folder, launch, prefixes, idle = json.loads(sys.argv[1])
    try:
        main(Path(folder), Launch(*launch), prefixes, idle)
    except ModelError as error:
        sys.exit(f"error: {error}")
