"""Turns the blocks of an editor's prompt into the parts of a message."""

from collections.abc import Callable, Sequence
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from acp import schema

from tyke.agent import attachments
from tyke.core.errors import UsageError
from tyke.core.messages import Image, Part, Text
from tyke.safety.workspace import Workspace
from tyke.tools import gate
from tyke.tools.base import ToolContext

PromptBlock = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)


def parts(
    blocks: Sequence[PromptBlock], context: ToolContext, expand: Callable[[str], str]
) -> list[Part]:
    """The words, in which a mention stands as `@name`, and then what is attached.

    `expand` gives what to send for the words, which may be a slash command.
    """
    words: list[str] = []
    attached: list[Part] = []
    before: PromptBlock | None = None
    for block in blocks:
        match block:
            case schema.TextContentBlock():
                words.append("\n" * isinstance(before, schema.TextContentBlock) + block.text)
            case schema.ImageContentBlock():
                attached.append(attachments.uploaded("The image", block.data, image=True))
            case schema.ResourceContentBlock():
                name, path = _named(block.uri, context)
                words.append(f" @{name} ")
                if path and path.is_file():  # a folder or an address is left to the agent's tools
                    attached += _read(path, context.workspace)
            case schema.EmbeddedResourceContentBlock(resource=resource):
                name, _ = _named(resource.uri, context)
                words.append(f" @{name} ")
                if isinstance(resource, schema.TextResourceContents):
                    attached.append(attachments.named(name, resource.text))
                else:
                    attached.append(attachments.uploaded(name, resource.blob))
            case _:
                raise UsageError("tyke takes text, images and files, but no audio.")
        before = block
    text = expand(_joined(words))
    if not text.strip() and not attached:
        raise UsageError("Nothing to answer: the prompt is empty.")
    texts = [part for part in (Text(text), *attached) if isinstance(part, Text) and part.text]
    images = [part for part in attached if isinstance(part, Image)]
    return [*attachments.spaced(texts), *images]


def _joined(words: Sequence[str]) -> str:
    text = ""
    for more in words:
        text += more[1:] if more.startswith(" ") and text.endswith((" ", "\n")) else more
    return text.strip()


def _named(uri: str, context: ToolContext) -> tuple[str, Path | None]:
    """What to call a resource, and its path if it is a file. A fragment says which lines."""
    try:
        address = urlsplit(uri)
        if address.scheme != "file":
            return uri, None
        path = Path(url2pathname(address.path)).resolve()
    except ValueError:
        raise UsageError(f"{uri!r} is not a valid URI.") from None
    name = context.workspace.show(path)
    gate.require_attachment(context, path)
    return f"{name}#{address.fragment}" if address.fragment else name, path


def _read(path: Path, workspace: Workspace) -> list[Part]:
    return attachments.compose("", files=[Path(workspace.show(path))], root=workspace.root)
