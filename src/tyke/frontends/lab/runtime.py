"""Gets the pinned Pyodide from a local copy, the cache, an npm registry or Pyodide's CDN."""

import hashlib
import io
import os
import re
import shutil
import subprocess
import tarfile
import zlib
from collections.abc import Mapping
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from tyke.core import paths
from tyke.core.atomic import write_atomic
from tyke.core.encoding import decode
from tyke.core.errors import TykeError, UsageError
from tyke.core.events import Emit, Notice

VERSION = "314.0.8"  # web/package.json has the same, for its types and for the tests
SHA256 = {
    "pyodide.mjs": "1bb8cc14f9405aaa7cd4e00c12edd0a8539de9cc026618d6ee5a9663f367dc70",
    "pyodide.asm.mjs": "22514b8be6980e28a02c8b1d6387ce8dfe666fc4edf8d547cff5dce29ff4d972",
    "pyodide.asm.wasm": "e14d49ceca9b4a0e274ea918f3a898de2d3880b6e5573a6cfe1a2267ecc70329",
    "python_stdlib.zip": "2bd3394a145bfbbe5bbc9d9d6ab9136abbb986c6fef6c142b3a2962227aa5c28",
    "pyodide-lock.json": "5dc2fc119108bc148c7457dc86e7675b5c87e1cafd420b9c34c1eaef7b36c010",
}
MAX_BYTES = 30_000_000
CDN = f"https://cdn.jsdelivr.net/pyodide/v{VERSION}/full"  # where Pyodide publishes a release
BY_HAND = f"Or get the package (npm pack pyodide@{VERSION}) and give it with --pyodide."


def files(local: Path | None, offline: bool, emit: Emit) -> dict[str, bytes]:
    """`local` is the package's .tgz, or a folder that holds its files."""
    if local:
        return _checked(_local(local.expanduser()), str(local))
    cached = paths.cache_dir() / f"pyodide-{VERSION}"
    with suppress(TykeError):
        return _checked(_local(cached), str(cached))
    if offline:
        raise UsageError(f"--offline rules out fetching Pyodide. Drop it. {BY_HAND}")
    npm = registry()
    url = f"{npm.rstrip('/')}/pyodide/-/pyodide-{VERSION}.tgz" if npm else CDN
    emit(Notice(f"Fetching Pyodide {VERSION} from {_shown(url)}"))
    fetched = _unpacked(_fetch(url)) if npm else {name: _fetch(f"{url}/{name}") for name in SHA256}
    found = _checked(fetched, _shown(url))
    with suppress(OSError):
        for name, data in found.items():
            write_atomic(cached / name, data)
    return found


def registry() -> str | None:
    """The user's registry, from where npm would take it. Only its global file needs Node."""
    env = {name.lower(): value for name, value in os.environ.items()}
    if url := env.get("npm_config_registry"):
        return url
    for path in (Path(".npmrc"), Path(env.get("npm_config_userconfig") or Path.home() / ".npmrc")):
        text = decode(path.read_bytes()).text if path.is_file() else ""
        if found := re.findall(r"(?m)^\s*registry\s*=\s*[\"']?([^\s\"';#]+)", text):
            return os.path.expandvars(str(found[-1]))
    if npm := shutil.which("npm"):
        asked = subprocess.run([npm, "config", "get", "registry"], capture_output=True, text=True)
        if asked.stdout.startswith("http"):
            return asked.stdout.strip()
    return None


def _fetch(url: str) -> bytes:
    try:
        with urlopen(url, timeout=60) as response:
            return bytes(response.read(MAX_BYTES))
    except (OSError, HTTPException, ValueError) as error:
        cause = getattr(error, "reason", type(error).__name__)
        raise TykeError(
            f"Cannot fetch {_shown(url)}: {cause}.\nCheck the network. {BY_HAND}"
        ) from None


def _shown(url: str) -> str:
    return re.sub("//[^/]*@", "//", url)


def _local(path: Path) -> dict[str, bytes]:
    try:
        if path.is_dir():
            return {name: (path / name).read_bytes() for name in SHA256}
        return _unpacked(path.read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename}: {error.strerror}.") from None


def _unpacked(package: bytes) -> dict[str, bytes]:
    found = {}
    with (
        suppress(tarfile.TarError, zlib.error, EOFError, OSError),  # `_checked` reports it
        tarfile.open(fileobj=io.BytesIO(package)) as archive,
    ):
        for member in archive:
            if (name := Path(member.name).name) in SHA256 and (file := archive.extractfile(member)):
                found[name] = file.read(MAX_BYTES)
    return found


def _checked(found: Mapping[str, bytes], source: str) -> dict[str, bytes]:
    for name, wanted in SHA256.items():
        if hashlib.sha256(found.get(name, b"")).hexdigest() != wanted:
            raise TykeError(f"{source} is not Pyodide {VERSION}: the checksum of {name} is wrong.")
    return dict(found)
