"""Unpacks a container and all that is nested in it, in memory and within limits."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from unicodedata import normalize

from tyke.documents import worker
from tyke.documents.errors import DocumentError
from tyke.documents.read import HEAD
from tyke.documents.read.containers import ContainerKind, container_kind

MOST_BYTES = 250_000_000
MOST_MEMBERS = 20_000
DEEPEST = 5
HIDDEN = "is hidden, and may hold secrets."


@dataclass
class PackedMember:
    data: bytes = b""
    kind: ContainerKind | None = None
    text: str = ""  # a mail's headers and body
    problem: str = ""  # why it cannot be read
    holds: tuple[str, ...] = ()  # the paths of its own members

    @property
    def is_mail(self) -> bool:
        return self.kind in ("eml", "msg")


class TooMuch(DocumentError):
    """A limit on the whole is passed, so it is refused whole."""


def unpack(data: bytes, name: str, kind: ContainerKind) -> dict[str, PackedMember]:
    """Each member by its path in the file, in order. The file itself is first, under ""."""
    unpacker = Unpacker(name)
    unpacker.open("", PackedMember(data, kind), 1)
    unpacker.members[""].data = b""  # the caller has it
    return unpacker.members


class Unpacker:
    def __init__(self, name: str) -> None:
        self.members: dict[str, PackedMember] = {}
        self._name, self._count, self._bytes = name, 0, 0

    def open(self, path: str, container: PackedMember, depth: int) -> None:
        self.members[path], held = container, []
        for name, member in self._contents(container):
            held.append(inner := self._unused(posixpath.join(path, name)))
            self.members[inner] = member
            member.kind = container_kind(member.data[:HEAD], name)
            if member.kind and depth == DEEPEST:
                self.members[inner] = PackedMember(problem=f"is nested over {DEEPEST} deep.")
            elif member.kind:
                try:
                    with worker.explained(inner):
                        self.open(inner, member, depth + 1)
                except TooMuch:
                    raise
                except DocumentError as error:
                    self.members[inner] = PackedMember(problem=error.reason)
        container.holds = tuple(held)

    def _contents(self, container: PackedMember) -> Iterator[tuple[str, PackedMember]]:
        if container.kind == "zip":
            yield from self._zipped(container.data)
            return
        from tyke.documents.read.containers.mail import read_mail, split_mailbox
        from tyke.documents.read.containers.outlook import read_outlook

        if container.kind == "mbox":
            files = [(f"{n}.eml", mail) for n, mail in enumerate(split_mailbox(container.data), 1)]
        else:
            reader = read_mail if container.kind == "eml" else read_outlook
            container.text, files = reader(container.data)
        self._admit([len(data) for _, data in files])
        for given, data in files:
            name = _tidy(given).rpartition("/")[2]
            yield name, PackedMember(problem=HIDDEN) if _is_hidden(name) else PackedMember(data)

    def _zipped(self, data: bytes) -> Iterator[tuple[str, PackedMember]]:
        try:
            archive = zipfile.ZipFile(io.BytesIO(data))
        except zipfile.BadZipFile:
            raise ValueError("it is damaged or incomplete") from None
        entries = [each for each in archive.infolist() if not each.filename.endswith(("/", "\\"))]
        entries = [each for each in entries if not each.filename.startswith("__MACOSX/")]
        self._admit([each.file_size for each in entries])
        for entry in entries:
            name = entry.filename
            if not entry.flag_bits & 0x800:  # macOS and Linux write UTF-8 without saying so
                with suppress(UnicodeError):
                    name = name.encode("cp437").decode()
            name = _tidy(name)
            yield (
                name,
                PackedMember(problem=HIDDEN) if _is_hidden(name) else _extracted(archive, entry),
            )

    def _admit(self, sizes: list[int]) -> None:
        self._count += len(sizes)
        self._bytes += sum(sizes)
        if self._count > MOST_MEMBERS:
            raise TooMuch(self._name, f"holds over {MOST_MEMBERS:,} files. Unpack or split it.")
        if self._bytes > MOST_BYTES:
            raise TooMuch(self._name, f"holds over {MOST_BYTES // 10**6} MB. Unpack or split it.")

    def _unused(self, path: str) -> str:
        """Two attachments may have one name."""
        (stem, ending), number = posixpath.splitext(path), 1
        while path in self.members:
            number += 1
            path = f"{stem} ({number}){ending}"
        return path


def _extracted(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> PackedMember:
    if entry.flag_bits & 1:
        return PackedMember(problem="needs a password. Unpack it first.")
    try:
        with worker.explained(entry.filename), archive.open(entry) as file:
            return PackedMember(file.read(entry.file_size))  # no more, whatever it really holds
    except DocumentError as error:
        return PackedMember(problem=error.reason)


def _tidy(name: str) -> str:
    """A path of one line, which stays inside its container."""
    name = re.sub(r"[\0-\x1f]", " ", normalize("NFC", name.encode(errors="replace").decode()))
    parts = [part.strip() for part in re.split(r"[/\\]", name)]
    return "/".join(part for part in parts if part.strip(".")) or "unnamed"


def _is_hidden(name: str) -> bool:
    return "/." in f"/{name}" or name.lower().endswith((".env", ".env~"))
