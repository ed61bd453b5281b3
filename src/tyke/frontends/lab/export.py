"""Writes the lab as a static site: the page, Pyodide, and tyke's own Python in a zip."""

import base64
import json
from collections.abc import Mapping
from dataclasses import fields
from importlib import resources
from pathlib import Path

from tyke.agent import packaging
from tyke.agent.packaging import PackedFile
from tyke.config.options import Options
from tyke.core.atomic import write_atomic
from tyke.core.errors import UsageError
from tyke.core.events import Emit, Notice
from tyke.frontends.lab import passphrase, runtime
from tyke.models.registry import split

VERSION = 1
# The parts of tyke that run in a browser.
PARTS = [
    *"__init__.py core net safety documents tools models config spec extensions agent".split(),
    *"frontends/__init__.py frontends/lab -frontends/lab/page".split(),
    *"-agent/authoring -models/embedded -safety/sandbox -extensions/mcp".split(),
]
# The fields of Options that the site carries, and those that are only for the export itself.
CARRIED = "model provider tool_mode mode system tools allow_hosts max_turns".split()
CARRIED += "think temperature window options keys".split()  # `keys` holds only addresses
NOT_FOR_THE_SITE = "agent cwd offline debug priced".split()
FLAGS = {"sandbox": "--no-sandbox", "log": "--no-log"}  # where the field's name is not the flag's
# A static host sends no policy, so the page states its own.
POLICY = (
    '<meta http-equiv="Content-Security-Policy" content="default-src \'none\'; '
    "script-src 'self'; worker-src 'self'; style-src 'self'; font-src 'self'; "
    "img-src 'self' data:; form-action 'none'; base-uri 'none'\">"
)


def export(
    target: Path,
    options: Options,
    starter: Mapping[str, PackedFile],
    password: str | None,
    pyodide: Path | None,
    emit: Emit,
) -> None:
    """`starter` is the agent with which each visitor starts. An earlier export is written over.

    `options` are those that `carried.into_site` gave.
    """
    taken = target.exists() and (target.is_file() or any(target.iterdir()))
    if taken and not (target / "tyke.zip").is_file():
        raise UsageError(f"{target} holds other files. Name a new or empty folder.")
    if split(options.model, options.provider, {})[0] == "local":
        raise UsageError("The embedded model cannot run in a browser. Name another, or none.")
    if dropped := _dropped_flags(options):
        emit(
            Notice(
                f"A browser cannot apply {', '.join(dropped)}, so the site goes without.", "warn"
            )
        )
    site = {
        "version": VERSION,
        "options": {name: getattr(options, name) for name in CARRIED},
        "seed": base64.b64encode(packaging.archive(packaging.under("agent", starter))).decode(),
        "gate": password and passphrase.digest(password),
    }
    page = {
        f.name: f.read_bytes()
        for f in resources.files("tyke.frontends.lab").joinpath("page").iterdir()
    }
    del page["sign-in.html"], page["events.js"]
    page["index.html"] = (
        page["index.html"]
        .replace(b'data-engine="server"', b'data-engine="worker"')
        .replace(b"<title>", f"{POLICY}<title>".encode())
    )
    python = packaging.archive(packaging.runtime_files(PARTS, packaging.LIBRARIES))
    files = {"tyke.zip": python, "site.json": json.dumps(site).encode(), **page}
    for name, data in runtime.files(pyodide, options.offline, emit).items():
        # Many hosts do not know that .mjs is JavaScript, and a browser then refuses it.
        files[f"pyodide/{name.replace('.mjs', '.js')}"] = data
    for name, data in files.items():
        write_atomic(target / name, data)


def _dropped_flags(options: Options) -> list[str]:
    return [
        FLAGS.get(field.name, f"--{field.name.replace('_', '-')}")
        for field in fields(options)
        if field.name not in (*CARRIED, *NOT_FOR_THE_SITE)
        and getattr(options, field.name) not in (getattr(Options(), field.name), ())
    ]
