"""Builds a prompt from its words, piped input, attached files and uploads."""

import os
import re
import threading
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

from tyke.core import parts
from tyke.core.cancel import Cancelled, CancelToken
from tyke.core.errors import LimitError, Problem, ToolError, UsageError
from tyke.core.events import Notice, RunIO
from tyke.core.messages import PIPED, Image, Message, Part, Text, attached
from tyke.core.text import listed
from tyke.core.watching import watched_by, watcher
from tyke.safety.workspace import Workspace
from tyke.tools.base import ToolContext

LARGEST = 10_000_000  # of text or images. A document's file may be larger than its text
MOST_FILES = 1_000
TOO_LARGE = f"is over {LARGEST // 10**6} MB. Send a part, or let the agent's tools read it."

Upload = tuple[str, bytes]  # the name and content of a file that is not on disk


def compose(
    words: str,
    piped: bytes = b"",
    files: Sequence[Path | Upload] = (),
    root: Path | None = None,
    context: ToolContext | None = None,
) -> list[Part]:
    """Each of `files` is an upload, or a file, folder or pattern under `root` or the current one.

    They pass the gate of `context`, which `Session.compose` supplies.
    """
    texts, images = [Text(words)] if words.strip() else [], []
    try:
        contents: list[tuple[str, str | Image]] = []
        for file in files:
            if isinstance(file, Path):
                contents += _attached(file, root or Path(), context)
            else:
                contents.append((file[0], _uploaded_content(*file)))
        if piped:
            contents.append(("", _content("The input", piped, LARGEST)))
    except ToolError as error:
        raise UsageError(str(error)) from None
    for name, content in contents:
        if isinstance(content, Image):
            images.append(content)
        elif name:
            texts.append(_tagged(name, content))
        elif content and texts:
            texts.append(attached(PIPED, content, "<input>\n", "\n</input>"))
        elif content:
            texts.append(attached(PIPED, content))
    if not texts and not images:
        raise UsageError("Nothing to answer: there is no prompt, and the input is empty.")
    return [*spaced(texts), *images]


@contextmanager
def reading(io: RunIO, seconds: float | None) -> Iterator[None]:
    """Files are read before a run begins, and yet `io` can cancel that and `--timeout` holds."""
    cancel = CancelToken()
    clock = threading.Timer(seconds or 0, cancel.cancel)
    try:
        if seconds:
            clock.start()
        with io.cancel.hook(cancel.cancel), watched_by(RunIO(io.emit, cancel=cancel)):
            yield
    except Cancelled:
        io.cancel.check()
        cause = f"Stopped after {seconds:g} s, while reading the files. "
        raise LimitError(Problem(cause, "Allow more with --timeout.", "timeout")) from None
    finally:
        clock.cancel()


def spaced(texts: Sequence[Text]) -> list[Text]:
    """`texts`, with a blank line between each and the next."""
    return [*texts[:1], *(replace(each, text=f"\n\n{each.text}") for each in texts[1:])]


def named(name: str, text: str) -> Text:
    """The text of a file that another program sent."""
    if len(text) > LARGEST:
        raise UsageError(f"{name} {TOO_LARGE}")
    return _tagged(name, text)


def uploaded(name: str, base64: str, *, image: bool = False) -> Text | Image:
    """An image's type is read from its bytes, since providers refuse one that is mislabelled."""
    from tyke.documents import read

    try:
        data = b64decode("".join(base64.split()), validate=True)
    except ValueError:
        raise UsageError(f"{name} is not valid base64.") from None
    if image and not read.image_type(data):
        raise UsageError(f"{name} is not a PNG, JPEG, GIF or WebP image.")
    try:
        content = _content(name, data, LARGEST)
    except ToolError as error:
        raise UsageError(str(error)) from None
    return content if isinstance(content, Image) else named(name, content)


def with_recognised_text(message: Message, context: ToolContext) -> Message:
    """A model that cannot see gets each image's text in its place. An image with no text stays,
    and the prompt is refused. A small model that can see gets both, as it answers by quoting."""
    from tyke.documents.read.ocr import image_text
    from tyke.models.providers.history import TEXT_ONLY

    sees = context.capabilities.vision
    if sees and not context.capabilities.small:
        return message
    if not (sees or parts.has("rapidocr")):
        context.run.emit(Notice(f"An image's text needs OCR. {parts.advice('rapidocr')}", "warn"))
    worded: list[Part] = []
    for part in message.parts:
        text = image_text(part) if isinstance(part, Image) else ""
        if sees or not text:
            worded.append(part)
        if text:
            opening = "\n[The image's text:]\n" if sees else TEXT_ONLY
            worded.append(attached("the image", context.run.redact(text), opening, "\n"))
    return replace(message, parts=tuple(worded))


def _tagged(name: str, text: str) -> Text:
    quoted = name.replace('"', "&quot;").replace("\n", " ")
    return attached(name, text, f'<file name="{quoted}">\n', "\n</file>")


def _attached(
    given: Path, root: Path, context: ToolContext | None
) -> Iterator[tuple[str, str | Image]]:
    from tyke.tools import gate
    from tyke.tools.locate import WILD, lookalike

    path = lookalike((root / given.expanduser()).absolute())
    if not path.is_dir() and (os.path.lexists(path) or not re.search(WILD, str(given))):
        if context:
            gate.require_attachment(context, path)
        yield str(given), file_content(str(given), path, context)
        return
    # The folder that is searched is the part of the path that exists.
    depth = next(n for n, up in enumerate((path, *path.parents)) if up.is_dir())
    top = (path, *path.parents)[depth].resolve()
    shown = Path(*given.parts[: len(given.parts) - depth])
    pattern = "/".join(path.parts[len(path.parts) - depth :])
    if context:
        gate.require_attachment(context, top)
    yield from _several(str(given), shown, Workspace(top), pattern, context)


def _several(
    given: str, shown: Path, folder: Workspace, pattern: str, context: ToolContext | None
) -> Iterator[tuple[str, str | Image]]:
    """A folder's files, or those that match `pattern`, and then the names of any left out."""
    from tyke.documents.errors import DocumentError
    from tyke.documents.read import read
    from tyke.documents.read.document import BINARY
    from tyke.tools import gate
    from tyke.tools.locate import expand
    from tyke.tools.walk import walk

    left_out: list[str] = []
    if pattern:
        names = [folder.show(match.path) for match in expand(folder, pattern)[0]]
    else:
        found = walk(folder, folder.root, on_skip=lambda name, _: left_out.append(name))
        names = sorted(islice(found, MOST_FILES + 1))
    if len(names) > MOST_FILES:
        raise UsageError(f"{given} has over {MOST_FILES:,} files. Let the agent's tools search it.")
    size = count = 0
    for name in names:
        path, content = folder.root / name, None
        # No one chose these by name, and a link or a dot file may hold secrets.
        if path.is_file() and not path.is_symlink() and (pattern or "/." not in f"/{name}"):
            try:
                if not context or gate.check(context, path).verdict == "allow":
                    content = file_content((shown / name).as_posix(), path, context)
                if isinstance(content, Image) and not pattern:  # a folder gives only text
                    content = read(path, name).text
            except DocumentError as error:
                content = None
                if error.reason != BINARY:
                    name += f" (it {error.reason.rstrip('.')})"
            except ToolError:
                pass
        if content is None:
            left_out.append(name)
            continue
        size += len(content.data) * 3 // 4 if isinstance(content, Image) else len(content)
        if size > LARGEST:
            raise UsageError(f"{given} {TOO_LARGE}")
        count += 1
        yield (shown / name).as_posix(), content
    if not count:
        passed_over = f": {listed(left_out)}" if left_out else ""
        raise UsageError(f"{given} has no text to attach{passed_over}.")
    if left_out:
        _tell_left_out(given, left_out)
        yield given, f"[Not attached: {listed(left_out, 30)}.]"


def _tell_left_out(given: str, names: list[str]) -> None:
    if names:
        watcher().emit(Notice(f"Not attached from {given}: {listed(names, 10)}.", "warn"))


def file_content(name: str, path: Path, context: ToolContext | None = None) -> str | Image:
    """An archive or a mail comes with those of its members that the gate of `context` allows."""
    from tyke.documents import read
    from tyke.documents.read.containers import is_packed

    if is_packed(path):
        return _packed_content(name, path, context)
    try:
        with path.open("rb") as file:  # it may be a pipe, as with <(command)
            head = file.read(read.HEAD)
            largest = _largest(name, head)
            return _content(name, head + file.read(largest), largest)
    except OSError as error:
        raise ToolError(f"Cannot attach {name}: {error.strerror}.") from None


def _packed_content(name: str, path: Path, context: ToolContext | None) -> str | Image:
    from tyke.documents.read.containers.members import Packed
    from tyke.tools import gate

    def allowed(member: str) -> bool:
        return not context or gate.check(context, path.resolve() / member).verdict == "allow"

    packed, left_out = Packed.at(path, name), []
    if not packed.member.kind:
        return _content(name, packed.data, len(packed.data))
    document = packed.whole(allowed, lambda member, _: left_out.append(member))
    _tell_left_out(name, left_out)
    return document.text.strip()


def _uploaded_content(name: str, data: bytes) -> str | Image:
    return _content(name, data, _largest(name, data))


def _largest(name: str, data: bytes) -> int:
    from tyke.documents import read

    return read.LARGEST if read.is_document(data[: read.HEAD], name) else LARGEST


def _content(name: str, data: bytes, largest: int) -> str | Image:
    from tyke.documents import read

    if len(data) > largest:
        way = TOO_LARGE if largest == LARGEST else f"is over {largest // 10**6} MB. Send a part."
        raise ToolError(f"{name} {way}")
    if kind := read.image_type(data):
        return Image(kind, b64encode(data).decode())
    if len(text := read.parse(data, name).text) > LARGEST:
        raise ToolError(f"The text of {name} {TOO_LARGE}")
    return text.strip("\n").rstrip()
