"""Packs tyke, its libraries and an agent's files for the `.pyz`, the hosted lab and Download."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from stat import S_IFREG
from typing import NamedTuple

from tyke.core.codec import Redact
from tyke.core.encoding import decode
from tyke.core.errors import TykeError

# What the core, the providers and the file tools import: by module, the distribution. Each is
# pure Python, or works without its compiled part.
LIBRARIES = {
    "chardet": "chardet",
    "fastjsonschema": "fastjsonschema",
    "filelock": "filelock",
    "json_repair": "json-repair",
    "pathspec": "pathspec",
    "platformdirs": "platformdirs",
    "pypdf": "pypdf",
    "webencodings": "webencodings",
    "yaml": "PyYAML",
}
# Keys that tyke was never told of, in the shapes that their vendors give them.
KEY_SHAPES = (
    r"\b(?:sk-(?=[\w-]*\d)|pplx-|tvly-|gsk_|gh[opsu]_|github_pat_|glpat-|xox[abp]-|AIza)[\w-]{24,}"
    r"|\bAKIA[A-Z0-9]{16}\b|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]+-----END [A-Z ]*-----"
)


class PackedFile(NamedTuple):
    data: bytes
    executable: bool = False


def runtime_files(parts: Iterable[str], libraries: Mapping[str, str]) -> dict[str, PackedFile]:
    """A folder to put on `sys.path`, with the licences of all that is in it.

    `parts` are files and folders of tyke. One that starts with "-" is left out of the others.
    """
    wanted = [Path(part) for part in parts if not part.startswith("-")]
    unwanted = [Path(part[1:]) for part in parts if part.startswith("-")]
    files = {
        f"tyke/{name.as_posix()}": path.read_bytes()
        for name, path in _walk(Path(__file__).parents[1])
        if any(map(name.is_relative_to, wanted)) and not any(map(name.is_relative_to, unwanted))
    }
    for module, distribution in libraries.items():
        if not (spec := find_spec(module)) or not spec.origin:
            raise TykeError(f"{distribution} is missing. Install tyke again.")
        origin = Path(spec.origin)
        if not spec.submodule_search_locations:
            files[origin.name] = origin.read_bytes()
            continue
        for name, path in _walk(origin.parent):
            if path.suffix in (".py", ".bin"):  # chardet's statistics are .bin files
                files[f"{module}/{name.as_posix()}"] = path.read_bytes()
    for distribution in ("tyke", *libraries.values()):
        for file in metadata.files(distribution) or ():
            if re.search(r"\.dist-info/.*(LICEN[CS]E|COPYING|NOTICE)", file.as_posix()):
                files[f"licences/{distribution}/{file.name}"] = file.read_binary()
    return {name: PackedFile(data) for name, data in files.items()}


def archive(files: Mapping[str, PackedFile], prefix: bytes = b"") -> bytes:
    """A zip after `prefix`. It holds no dates, so the same files give the same bytes."""
    buffer = io.BytesIO()
    buffer.write(prefix)
    with zipfile.ZipFile(buffer, "w") as zipped:
        for name, file in sorted(files.items()):
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (S_IFREG | (0o755 if file.executable else 0o644)) << 16
            zipped.writestr(entry, file.data, zipfile.ZIP_DEFLATED, 9)
    return buffer.getvalue()


def under(folder: str, files: Mapping[str, PackedFile]) -> dict[str, PackedFile]:
    return {f"{folder}/{name}": file for name, file in files.items()}


def is_executable(path: Path) -> bool:
    return bool(path.stat().st_mode & 0o100)


def mask_secrets(text: str, redact: Redact) -> str:
    """`text` without the secrets that `redact` knows, or anything shaped like a vendor's key."""
    return re.sub(KEY_SHAPES, "[secret]", redact(text))


def mask_file(data: bytes, redact: Redact) -> bytes:
    """A file without secrets. One that holds none keeps its bytes."""
    text, encoding = decode(data)
    if "\0" in text:  # binary, so the other bytes must stay as they are
        text, encoding = data.decode("latin-1"), "latin-1"
    clean = mask_secrets(text, redact)
    return data if clean == text else clean.encode(encoding, "replace")


def _walk(folder: Path) -> Iterator[tuple[Path, Path]]:
    for path in folder.rglob("*"):
        if path.is_file() and "__pycache__" not in (name := path.relative_to(folder)).parts:
            yield name, path
