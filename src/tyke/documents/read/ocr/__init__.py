"""Reads the text of scans and photos, and keeps the result so that each is read only once."""

import io
import json
import os
import tempfile
import time
from base64 import b64decode
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from tyke.core import parts, paths
from tyke.core.events import Progress
from tyke.core.messages import Image
from tyke.documents import worker
from tyke.documents.errors import DocumentError
from tyke.documents.read.document import Document
from tyke.documents.read.layout.spans import Drawing, RulingLine, Span
from tyke.documents.read.paged import PageSource, paged_document

VERSION = 1  # in a result's name: a change to the models or to their use starts afresh
KEPT_SECONDS = 30 * 24 * 3600
LONGEST_SIDE = 2400  # pixels: about 200 to the inch on A4
SMALLEST = 100  # pixels. Projects hold icons by the hundred
NO_WORDS = "is an image with no text that can be recognised."


def read_image(data: bytes, name: str) -> Document:
    if not parts.has("rapidocr"):
        raise DocumentError(name, f"is an image, whose text needs OCR. {parts.advice('rapidocr')}")
    return paged_document(_opened, data, name, NO_WORDS)


@lru_cache(maxsize=16)
def image_text(image: Image) -> str:
    """Empty if it shows none."""
    try:
        return read_image(b64decode(image.data), "an image").text
    except (DocumentError, ValueError):
        return ""


def _opened(data: bytes, name: str) -> PageSource:
    import PIL.Image
    from PIL import ImageOps, UnidentifiedImageError

    from tyke.documents.read.layout.pages import Pages

    try:
        image = PIL.Image.open(io.BytesIO(data))
    except UnidentifiedImageError:
        raise DocumentError(name, "is a damaged image.") from None
    if max(image.size) < SMALLEST:
        raise DocumentError(name, NO_WORDS)
    count = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1  # others' are a film's
    digest = sha256(data).hexdigest()

    def picture(index: int) -> Any:
        image.seek(index)
        upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith("I"):  # 16 bits to a pixel
            upright = upright.point(lambda value: value / 256)
        if not upright.has_transparency_data:
            return upright
        paper = PIL.Image.new("RGBA", upright.size, "white")
        return PIL.Image.alpha_composite(paper, upright.convert("RGBA"))

    return Pages(count, lambda index: drawing(lambda: picture(index), digest, name, index, count))


def drawing(picture: Callable[[], Any], digest: str, name: str, index: int, count: int) -> Drawing:
    """What is on page `index` of the file with that digest. `picture` makes its Pillow image."""
    key = f"{VERSION} {digest} {index}".encode()
    path = paths.cache_dir() / "search" / "recognised" / f"v{VERSION}-{sha256(key).hexdigest()}"
    with suppress(OSError, ValueError, TypeError):
        spans, height, across, down = json.loads(path.read_bytes())
        rules = [RulingLine(*rule) for rule in across], [RulingLine(*rule) for rule in down]
        found = Drawing([Span(*span) for span in spans], 0, height, *rules, recognised=True)
        path.touch()
        return found
    label = f"Recognising the text of {name}"
    if count > 1:
        label += f", page {index + 1} of {count}"
    worker.report(Progress(label))
    from tyke.documents.read.ocr.engine import recognise

    found = recognise(picture(), lambda: worker.report(Progress(label)))
    worker.report(Progress(label, 0, 0))
    with suppress(OSError):  # with no cache folder, it is only slower
        value = [list(map(astuple, found.spans)), found.bottom, found.across, found.down]
        _keep(path, json.dumps(value).encode())
    return found


def _keep(path: Path, data: bytes) -> None:
    paths.private(path.parent.parent)
    folder = paths.private(path.parent)
    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:  # for its owner alone
        file.write(data)
    os.replace(file.name, path)
    for other in os.scandir(folder):
        if other.stat().st_mtime < time.time() - KEPT_SECONDS:
            os.unlink(other)
