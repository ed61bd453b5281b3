"""Makes parts of a prompt from the images and files that another program sends."""

from base64 import b64decode

from tyke.agent import attachments
from tyke.core.errors import UsageError
from tyke.core.messages import Image, Text


def named(name: str, text: str) -> Text:
    """A file's text, marked as `tyke -f` marks it."""
    if len(text) > attachments.LARGEST:
        raise UsageError(f"{name} {attachments.TOO_LARGE}")
    name = name.replace('"', "&quot;").replace("\n", " ")
    return Text(f'\n\n<file name="{name}">\n{text}\n</file>')


def file(name: str, base64: str) -> Text | Image:
    """An image, or the text of a document or a text file."""
    data = _decoded(name, base64)
    try:
        (part,) = attachments.compose("", data) if data.strip() else [Text("")]
    except UsageError as error:
        raise UsageError(f"{name}: {error}") from None
    assert isinstance(part, Text | Image)
    return part if isinstance(part, Image) else named(name, part.text)


def image(name: str, base64: str) -> Text | Image:
    """Its type is read from its bytes, since providers refuse one that is mislabelled."""
    from tyke.documents.read import image_type

    if not image_type(_decoded(name, base64)):
        raise UsageError(f"{name} is not a PNG, JPEG, GIF or WebP image.")
    return file(name, base64)


def _decoded(name: str, base64: str) -> bytes:
    try:
        return b64decode("".join(base64.split()), validate=True)
    except ValueError:
        raise UsageError(f"{name} is not valid base64.") from None
