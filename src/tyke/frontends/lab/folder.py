"""The agent's folder as the page sees it: no dotfile, no link, and nothing outside it."""

import io
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from tyke.agent import packaging
from tyke.agent.packaging import PackedFile
from tyke.core.atomic import write_atomic
from tyke.core.codec import Redact
from tyke.core.encoding import decode
from tyke.core.errors import UsageError
from tyke.documents.read import HEAD, image_type, read
from tyke.documents.read.document import DocumentError
from tyke.documents.write import require_fitting_name, require_text_name
from tyke.extensions.journey.steps import PROGRESS
from tyke.spec import agent_file
from tyke.tools.builtin.replace import like

MAX_FILES = 500
MAX_BYTES = 25_000_000  # of a whole agent, unpacked
TOO_LARGE = f"The lab takes an agent of up to {MAX_FILES} files and {MAX_BYTES // 10**6} MB."
PREVIEW_CHARACTERS = 20_000
UNLISTED = ("__pycache__", "__MACOSX", "node_modules")
DOCUMENTS = "documents"  # where dropped files go, since Markdown at the top joins the prompt


class AgentFolder:
    def __init__(self, root: Path) -> None:
        self.root = root

    def listing(self) -> dict[str, str]:
        """Each file, with a stamp that changes when it does."""
        found = islice(self._walk(self.root), MAX_FILES + 1)
        return {name: f"{s.st_mtime_ns} {s.st_size} {s.st_ino}" for name, s in found}

    def path(self, name: str) -> Path:
        path = self.root / name
        listed = _plain(name) and set(name.split("/")).isdisjoint(UNLISTED)
        if not listed or Path(os.path.realpath(path)) != path:
            raise UsageError(
                f"{name!r} is no file of the agent's. Use a name such as NOTES.md or skills/x.md."
            )
        return path

    def read(self, name: str) -> str:
        """A file that is not there is empty."""
        path = self.path(name)
        return agent_file.read(path) if path.is_file() else ""

    def is_editable(self, name: str) -> bool:
        """Whether it is plain text that the editor takes, or is yet to be made."""
        if not (path := self.path(name)).is_file():
            return True
        if path.stat().st_size > agent_file.LARGEST:
            return False
        data = path.read_bytes()
        return not data.startswith(b"%PDF-") and "\0" not in decode(data).text

    def data(self, name: str) -> bytes:
        if (path := self.path(name)).stat().st_size > MAX_BYTES:
            raise UsageError(f"{name} is over {MAX_BYTES // 10**6} MB, too large for the page.")
        return path.read_bytes()

    def picture_type(self, name: str) -> str | None:
        """Its media type, if it is a PNG, JPEG, GIF or WebP."""
        if not (path := self.path(name)).is_file():
            return None
        with path.open("rb") as file:
            return image_type(file.read(HEAD))

    def preview(self, name: str) -> str:
        """The start of the text that the agent would read in a file that is not editable."""
        shown = ""
        try:
            for page in read(self.path(name), name).marked():
                if len(shown := shown + page) > PREVIEW_CHARACTERS:
                    return f"{shown[:PREVIEW_CHARACTERS]}\n\n[The agent can read the rest.]"
        except DocumentError as error:
            return f"{shown}[{error}]"
        return shown

    def why_unsearchable(self, name: str) -> str:
        """Empty if the file is a picture, or has text near its start."""
        if self.picture_type(name):
            return ""
        try:
            pages = read(self.path(name), name).pages
            if any(pages[at].strip() for at in range(min(len(pages), 3))):
                return ""
        except DocumentError as error:
            return f"The agent cannot search it: it {error.reason}"
        return "No text was found at its start, so the agent may not be able to search it."

    def write(self, name: str, text: str) -> None:
        """In the encoding, and with the line ends, that the file has."""
        path = self.path(name)
        old = path.read_bytes() if path.exists() else b""
        require_text_name(name, old, text.encode())
        write_atomic(path, like(old, text))

    def rename(self, name: str, to: str) -> None:
        source, target = self.path(name), self.path(to)
        if not source.is_file():
            raise UsageError(f"There is no file {name}. Save it first.")
        # Where names ignore case, notes.md already "exists" as NOTES.md.
        if target.exists() and not target.samefile(source):
            raise UsageError(f"{to} already exists. Choose another name.")
        require_fitting_name(source, target)
        target.parent.mkdir(parents=True, exist_ok=True)
        source.rename(target)

    def document_name(self, name: str, data: bytes) -> str:
        """Where a dropped file goes. It gets a number if another file has its name."""
        self.check_size(len(data))
        given = Path(name.replace("\\", "/").rpartition("/")[2].lstrip("."))
        path, number = self.path(f"{DOCUMENTS}/{given}"), 1
        while path.exists() and not (path.is_file() and path.read_bytes() == data):
            number += 1
            path = self.path(f"{DOCUMENTS}/{given.stem} ({number}){given.suffix}")
        return f"{DOCUMENTS}/{path.name}"

    def check_size(self, *adding: int) -> None:
        """`adding` are the sizes of files that are about to be written."""
        sizes = [stat.st_size for _, stat in islice(self._walk(self.root), MAX_FILES + 1)]
        if len(sizes) + len(adding) > MAX_FILES or sum([*sizes, *adding]) > MAX_BYTES:
            raise UsageError(f"{TOO_LARGE} Delete some files.")

    def contents(self, redact: Redact) -> tuple[dict[str, PackedFile], list[str]]:
        """The files to hand to someone else, and the names of those in which a secret is masked."""
        self.check_size()
        files, masked = {}, []
        for name in [*self.listing(), PROGRESS]:
            if (path := self.root / name).is_file() and not path.is_symlink():
                clean = packaging.mask_file(data := path.read_bytes(), redact)
                files[name] = PackedFile(clean, packaging.is_executable(path))
                masked += [name] * (clean != data)
        return files, masked

    def replace(self, files: Mapping[str, PackedFile], *, dotfiles_too: bool = False) -> None:
        """The new files are written first, so that a failure leaves the old ones as they were.
        Dotfiles such as .git stay, unless told otherwise."""
        fresh = self.root / f".tyke-{os.urandom(6).hex()}.tmp"
        try:
            for name, file in files.items():
                write_atomic(fresh / name, file.data, 0o755 if file.executable else None)
            for old in set(self.root.iterdir()) - {fresh}:
                if dotfiles_too or not old.name.startswith("."):
                    shutil.rmtree(old) if old.is_dir() and not old.is_symlink() else old.unlink()
            (self.root / PROGRESS).unlink(missing_ok=True)
            for name in files:
                (self.root / name).parent.mkdir(parents=True, exist_ok=True)
                (fresh / name).rename(self.root / name)
        finally:
            shutil.rmtree(fresh, ignore_errors=True)

    def _walk(self, folder: Path) -> Iterator[tuple[str, os.stat_result]]:
        try:
            for path in sorted(folder.iterdir()):
                if not _plain(path.name) or path.name in UNLISTED or path.is_symlink():
                    continue
                if path.is_dir():
                    yield from self._walk(path)
                elif path.is_file():
                    yield path.relative_to(self.root).as_posix(), path.stat()
        except OSError:  # it was deleted during the walk
            return


def unpack(data: bytes) -> dict[str, PackedFile]:
    """The files of the agent in a zip, whether or not they lie in a folder."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = {e.filename.replace("\\", "/"): e for e in archive.infolist()}
            if stray := [name for name in entries if re.search(r"^/|^\w:|(^|/)\.\./", name)]:
                raise UsageError(f"The zip holds {stray[0]!r}, which lies outside its folder.")
            kept = {
                name.removeprefix("./"): entry
                for name, entry in entries.items()
                if _plain(name.removeprefix("./")) or name.endswith(PROGRESS)
                if set(name.split("/")).isdisjoint(UNLISTED)
            }
            headers = [name for name in kept if Path(name).name in agent_file.HEADER_FILES]
            if not headers:
                raise UsageError("The zip holds no AGENT.md. Zip an agent's whole folder.")
            header = min(headers, key=lambda name: name.count("/"))
            top = header.removesuffix(Path(header).name)
            if len(kept) > MAX_FILES or sum(e.file_size for e in kept.values()) > MAX_BYTES:
                raise UsageError(f"The zip is too large. {TOO_LARGE}")
            # Only for these two methods does a bounded read bound the work of unpacking.
            if {e.compress_type for e in kept.values()} - {
                zipfile.ZIP_STORED,
                zipfile.ZIP_DEFLATED,
            }:
                raise UsageError("The zip is packed in an unusual way. Zip it with the defaults.")
            return {
                name.removeprefix(top): PackedFile(
                    archive.open(entry).read(entry.file_size),
                    bool(entry.external_attr >> 16 & 0o100),
                )
                for name, entry in kept.items()
                if name == top + PROGRESS or (name.startswith(top) and _plain(name))
            }
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError) as error:
        raise UsageError(f"That is not a zip that can be read ({error}).") from None


def _plain(name: str) -> bool:
    parts = name.split("/")
    return len(parts) < 20 and all(re.fullmatch(r"[^.\\\0-\x1f][^\\\0-\x1f]*", p) for p in parts)
