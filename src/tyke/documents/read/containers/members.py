"""Reads a container, or what lies at a path within one."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from unicodedata import normalize

from tyke.core.errors import suggest
from tyke.core.watching import watcher
from tyke.documents import worker
from tyke.documents.errors import DocumentError
from tyke.documents.read import HEAD, LARGEST, parse
from tyke.documents.read.containers import ContainerKind, container_kind, holder
from tyke.documents.read.containers.unpack import PackedMember, unpack
from tyke.documents.read.document import Document, from_text

LONGEST_TEXT = 10_000_000  # characters of all members together
RULED = "is covered by a permission rule."


class Packed:
    """A container, one of its members, or a folder in it. It is shown as `name`."""

    def __init__(self, members: dict[str, PackedMember], key: str, name: str) -> None:
        self._members, self._key, self.name = members, key, name
        if key in members:
            self.member = members[key]
        elif held := tuple(filter(_outermost(members, key), members)):
            self.member = PackedMember(kind="zip", holds=held)
        else:
            hint = suggest(key, [*members]) or " Read the archive or mail to see what it holds."
            raise DocumentError(name, f"does not exist.{hint}")

    @classmethod
    def at(cls, path: Path, name: str) -> "Packed":
        file = holder(path) or path
        key = normalize("NFC", "/".join(path.relative_to(file).parts))
        try:
            status = file.stat()
            members = _unpacked(file, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        except OSError as error:
            raise DocumentError(name, f"cannot be read: {error.strerror}.") from None
        if members:
            return cls(members, key, name)
        if key:
            raise DocumentError(name, f"does not exist: {file.name} is no archive or mail.")
        return cls({"": PackedMember(file.read_bytes())}, "", name)  # it is only named like one

    @classmethod
    def of(cls, data: bytes, name: str, kind: ContainerKind) -> "Packed":
        return cls(worker.call(name, unpack, data, name, kind), "", name)

    @property
    def data(self) -> bytes:
        if self.member.problem:
            raise DocumentError(self.name, self.member.problem)
        if self._key not in self._members:
            raise DocumentError(self.name, "is a folder. Name a file in it.")
        return self.member.data

    def files(self, *, attachments: bool = True) -> Iterator["Packed"]:
        """Each mail and plain file at any depth, this one included, but no archive."""
        if self.member.is_mail or not self.member.kind:
            yield self
        if attachments or not self.member.is_mail:
            for each in self._held():
                yield from each.files(attachments=attachments)

    def inner(self, file: "Packed") -> str:
        """The path from here to one of `files`."""
        return file._key[len(self._key) :].lstrip("/")

    def document(self) -> Document:
        """Its own text. Members are named and not read, except for a mailbox's mails."""
        if not self.member.kind:
            return parse(self.data, self.name)
        if self.member.kind == "mbox":
            mails = (f"[{each.name}]\n{each._own_text()}" for each in self._held())
            return from_text(["\n".join(mails)])
        return from_text([self._own_text()])

    def whole(
        self,
        allowed: Callable[[str], bool] = bool,
        on_skip: Callable[[str, str], object] = lambda name, reason: None,
    ) -> Document:
        """With the text of each member whose path from here is `allowed`, under its name."""
        texts, size = [], 0
        for file in self.files():
            watcher().cancel.check()
            try:
                if file is not self and not allowed(self.inner(file)):
                    raise DocumentError(file.name, RULED)
                text = file.document().text.rstrip("\n") + "\n"
                texts.append(text if file is self else f"[{file.name}]\n{text}")
            except DocumentError as error:
                if file is self:
                    raise
                texts.append(f"[Not read: {file.name} {error.reason}]\n")
                on_skip(file.name, error.reason)
            if (size := size + len(texts[-1])) > LONGEST_TEXT:
                most = f"{LONGEST_TEXT // 10**6} million characters"
                raise DocumentError(self.name, f"holds over {most}. Name one of its files.")
        return from_text(["\n".join(texts) or self._own_text()])

    def _held(self) -> Iterator["Packed"]:
        for key in self.member.holds:
            inner = key[len(self._key) :].lstrip("/")
            yield Packed(self._members, key, f"{self.name}/{inner}")

    def _own_text(self) -> str:
        lines = [f"{each.name} ({each._about()})" for each in self._held()]
        if self.member.is_mail:
            return self.member.text + "".join(f"[Attachment: {line}]\n" for line in lines)
        if not lines:
            return f"{self.name} {self.member.problem or 'is empty.'}\n"
        return "\n".join([f"{self.name} holds these files. Read one by its path.", *lines, ""])

    def _about(self) -> str:
        if self.member.problem:
            return f"it {self.member.problem.rstrip('.')}"
        return f"{len(self.member.data):,} bytes"


@contextmanager
def as_file(path: Path, name: str) -> Iterator[Path]:
    """`path` itself or, for a member, a private copy that lasts for the block."""
    if not holder(path):
        yield path
        return
    data = Packed.at(path, name).data
    with tempfile.TemporaryDirectory(prefix="tyke-member-", ignore_cleanup_errors=True) as folder:
        (copy := Path(folder, f"member{os.path.splitext(path.name)[1]}")).write_bytes(data)
        yield copy


def _outermost(members: dict[str, PackedMember], folder: str) -> Callable[[str], bool]:
    """Tells the members under `folder` that no other member under it holds."""
    prefix = f"{folder}/"
    nested = {
        key for path, each in members.items() if path.startswith(prefix) for key in each.holds
    }
    return lambda path: path.startswith(prefix) and path not in nested


@lru_cache(maxsize=2)
def _unpacked(file: Path, size: int, *version: int) -> dict[str, PackedMember]:
    """Kept, since a search or a batch reads one member after another. Empty for a plain file."""
    if size > LARGEST:
        raise DocumentError(file.name, f"is over {LARGEST // 10**6} MB. Unpack or split it.")
    data = file.read_bytes()
    if not (kind := container_kind(data[:HEAD], file.name)):
        return {}
    return worker.call(file.name, unpack, data, file.name, kind)
