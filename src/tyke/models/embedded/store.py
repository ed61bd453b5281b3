"""The models on this machine's disk, and how a missing one gets there."""

import json
import os
import sys
from pathlib import Path

from tyke.core import paths
from tyke.core.atomic import write_atomic
from tyke.core.errors import ModelError, Problem
from tyke.core.events import Event, Notice, Progress, RunIO
from tyke.core.parts import require
from tyke.models.embedded import locks, names
from tyke.models.embedded.names import Hosted

DRAFT = ".draft-"
PARTIAL = ".partial"  # in a repository's folder: downloads that were cut off


def folder() -> Path:
    """Holds `owner/repo/file.gguf`. A file that is there under such a name is whole."""
    return paths.cache_dir() / "models" / "v1"


def default(*, offline: bool = False) -> str:
    """The model for this machine, or the fallback where the hub once refused it."""
    best = names.preferred()
    if find(best):
        return best
    if find(names.LARGE):  # a slower model is better than another download
        return names.LARGE
    spare = (folder() / "refused").exists() or (offline and find(fallback()))
    return fallback() if spare else best


def fallback() -> str:
    """Whoever has an earlier fallback keeps it until they pull the present one."""
    return next(filter(find, (names.FALLBACK, names.SMOLLM2)), names.FALLBACK)


def find(name: str) -> Path | None:
    """A model's file, if it is on disk."""
    source = names.parse(name)
    if isinstance(source, Path):
        return source if source.is_file() else None
    files = source.pick(_files(folder() / source.repo))
    return folder() / source.repo / files[0] if files else None


def projector(name: str, *, offline: bool) -> str:
    """The name of a model's projector, if it is on disk or would be fetched for an image."""
    source = names.parse(name)
    if isinstance(source, Path):
        return ""
    files = list(filter(names.is_projector, _files(folder() / source.repo)))
    if name in (names.LARGE, names.SMALL) and not offline:
        files.append(names.PROJECTOR)
    return str(Hosted(source.repo, file=files[0])) if files else ""


def installed() -> dict[str, int]:
    """The size of each downloaded model, by its shortest name."""
    sizes = {}
    for home in sorted(folder().glob("*/*/")):
        repo, files = home.relative_to(folder()).as_posix(), _files(home)
        for file in files:
            parts = Hosted(repo, file=file).pick(files)
            name = repo if parts == Hosted(repo).pick(files) else f"{repo}/{parts[0]}"
            sizes[name] = sum((home / part).stat().st_size for part in parts)
    return sizes


def unfinished() -> dict[str, int]:
    """The bytes that have arrived, for each repository with a download that was cut off."""
    sizes = {
        path.parent.relative_to(folder()).as_posix(): sum(f.stat().st_size for f in path.iterdir())
        for path in sorted(folder().glob(f"*/*/{PARTIAL}"))
    }
    return {repo: size for repo, size in sizes.items() if size}


def remove(source: Hosted) -> None:
    for file in source.pick(_files(folder() / source.repo)):
        (folder() / source.repo / file).unlink()
    if all(map(names.is_projector, left := _files(folder() / source.repo))):
        for file in left:
            (folder() / source.repo / file).unlink()
    for part in (folder() / source.repo / PARTIAL).glob("*"):
        part.unlink()


def gguf_path(name: str | None, io: RunIO | None = None, *, offline: bool = False) -> Path:
    """The GGUF file of a model (None: the default), downloaded and converted if need be."""
    io = io or RunIO()
    if name and name != names.DEFAULT:
        return _obtain(name, io, offline)
    name = default(offline=offline)
    try:
        return _obtain(name, io, offline)
    except ModelError as error:
        if error.error_kind not in ("auth", "missing") or name == fallback():
            raise
    again = f"(tyke models --pull local:{name} tries again)"
    io.emit(Notice(f"The hub refused {name}, so using {fallback()} {again}.", "warn"))
    path = _obtain(fallback(), io, offline)
    write_atomic(folder() / "refused", name.encode())
    return path


def amount(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def _obtain(name: str, io: RunIO, offline: bool) -> Path:
    source = names.parse(name)
    if path := find(name):
        return path
    if isinstance(source, Path):
        cause = f"There is no file {source}. "
        raise ModelError(Problem(cause, "(tyke models lists the models)", "command"), "missing")
    if offline:
        advice = f"--offline forbids a download. Fetch it with: tyke models --pull local:{name}"
        raise ModelError(Problem(f"{name} is not on this machine, and ", advice, "download"))
    require("huggingface_hub")
    home = folder() / source.repo
    try:
        home.mkdir(parents=True, exist_ok=True)
        with locks.first_free([home / ".lock"], io, f"Waiting for a download of {name}"):
            if not find(name):
                _fetch(source, home, io)
    except OSError as error:
        raise ModelError(f"Cannot keep {name} in {home}: {error.strerror}.") from error
    return home / source.pick(_files(home))[0]


def _fetch(source: Hosted, home: Path, io: RunIO) -> None:
    """The work is done by a child, which can be stopped at once and takes its memory with it."""
    import shutil
    import subprocess

    for left in home.glob(f"{DRAFT}*"):  # by a run that was killed
        shutil.rmtree(left, ignore_errors=True)
    draft = home / f"{DRAFT}{os.urandom(4).hex()}"
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", f"{__package__}.fetch", str(source), str(draft)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"},
        start_new_session=True,
    )
    try:
        with io.cancel.hook(child.kill):
            for line in child.stdout or ():
                io.emit(_event(line))
        io.cancel.check()
        if status := child.wait():
            raise ModelError(
                f"The download of {source} died (status {status}). LOG_LEVEL=debug says more."
            )
    finally:
        child.kill()
        child.communicate()
        shutil.rmtree(draft, ignore_errors=True)


def _event(line: bytes) -> Event:
    if not line.startswith(b'["'):  # a library's warning, or a traceback
        return Notice(line.decode(errors="replace").rstrip(), "debug")
    kind, *fields = json.loads(line)
    if kind == "error":
        raise ModelError(*fields)
    return Notice(*fields) if kind == "notice" else Progress(*fields)


def _files(home: Path) -> list[str]:
    found = (path.relative_to(home).as_posix() for path in home.rglob("*.gguf"))
    whole = sorted(file for file in found if not file.startswith(DRAFT))
    return [file for file in whole if names.first_part(file) in whole]
