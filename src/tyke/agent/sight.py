"""Gives a model that cannot see the text of the images that it would have been shown."""

from dataclasses import replace

from tyke.core.messages import Image, Message, Part, Text, ToolResult
from tyke.core.text import truncate
from tyke.documents.read.ocr import in_words
from tyke.tools.base import ToolContext


def prompt_in_words(message: Message, context: ToolContext) -> Message:
    """An image with no text stays, and the prompt is then refused."""

    def worded(part: Part) -> Part:
        if isinstance(part, Image) and (text := in_words(part)):
            return Text(context.run.redact(text))
        return part

    return replace(message, parts=tuple(map(worded, message.parts)))


def result_in_words(result: ToolResult, context: ToolContext) -> ToolResult:
    texts = {image: in_words(image) for image in result.images}
    text = truncate(context.run.redact(result.text + "".join(texts.values())), context.room)
    return replace(result, text=text, images=tuple(each for each in texts if not texts[each]))
