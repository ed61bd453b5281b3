"""Encodes the parts of a request for the wire, each message only once."""

import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from tyke.core.codec import COMPACT
from tyke.core.messages import Image, Json, Message, Part, Text, ToolResult, attachment
from tyke.core.model import Request

TEXT_ONLY = "\n[An image, which this model cannot see. Only its text follows.]\n"
UNSEEN = "\n[An image, which this model cannot see.]\n"

Encode = Callable[[Message], list[Json]]
Encoded = list[tuple[Message, bytes]]  # each message that is not empty, and its items as JSON


class Encoder:
    """Remembers the last history, so that one which extends it costs only what is new."""

    def __init__(self) -> None:
        # One tuple, never changed in place, as threads share an encoder.
        self._last: tuple[str, list[Message], Encoded] = "", [], []

    def encoded(
        self, messages: Sequence[Message], encode: Encode, key: str, apart: bool
    ) -> Encoded:
        """`key` identifies `encode`. With `apart`, the images of results follow as the user's."""
        messages, (last_key, seen, found) = list(messages), self._last
        # How the messages after the last reply are arranged can still change.
        replies = (n for n in reversed(range(len(messages))) if messages[n].role == "assistant")
        settled = next(replies, 0)
        if key != last_key or settled < len(seen) or messages[: len(seen)] != seen:
            seen, found = [], []
        found = _extended(found, messages[len(seen) : settled], encode, key, apart)
        self._last = key, messages[:settled], found
        return _extended(found, messages[settled:], encode, key, apart)


def _extended(
    found: Encoded, more: list[Message], encode: Encode, key: str, apart: bool
) -> Encoded:
    found = found.copy()
    if apart and any(result.images for message in more for result in message.results):
        more = list(_with_images_apart(more))
    for message in map(_with_one_text, more):
        # Many chat templates insist that roles alternate.
        if message.role == "user" and found and found[-1][0].role == "user":
            message = Message("user", (*found.pop()[0].parts, Text("\n\n"), *message.parts))
        if data := cached(message, encode, key):
            found.append((message, data))
    return found


def _with_one_text(message: Message) -> Message:
    """A prompt and its attachments are sent as one text."""
    if not any(map(attachment, message.parts)):
        return message
    parts: list[Part] = []
    for part in message.parts:
        if parts and type(part) is Text and type(last := parts[-1]) is Text:
            parts[-1] = Text(last.text + part.text)
        else:
            parts.append(part)
    return replace(message, parts=tuple(parts))


def _with_images_apart(messages: list[Message]) -> Iterator[Message]:
    """Nothing may come between the results of one reply, so their images follow the last."""
    for _, group in groupby(messages, lambda message: message.role):
        run, parts = list(group), list[Part]()
        for result in (result for message in run for result in message.results if result.images):
            parts += [Text(f"The image from {result.name} ({result.call_id}).\n"), *result.images]
        yield from [*run, Message("user", tuple(parts))] if parts else run


def cached(message: Message, encode: Encode, key: str) -> bytes:
    """Messages are frozen, so each can keep its encoded forms. `key` identifies `encode`."""
    data: bytes | None = message.__dict__.get(key)
    if data is None:
        data = message.__dict__[key] = dump(encode(message))[1:-1]
    return data


def turns(found: Iterable[tuple[Message, bytes]], model: str, key: str) -> list[bytes]:
    """For formats with two roles, where results are the user's: one item for each run of a role."""
    heads = [dump({"role": role, key: []})[:-2] for role in ("user", model)]
    return [
        b"%b%b]}" % (heads[own], b",".join([data for _, data in run]))
        for own, run in groupby(found, lambda pair: pair[0].role == "assistant")
    ]


def system_item(request: Request) -> list[bytes]:
    return [dump({"role": "system", "content": request.system})] if request.system else []


def function_tools(request: Request, rewrite: Callable[[Json], Json] = dict) -> list[Json]:
    """The tools as Chat Completions and Ollama take them.

    There a schema that is enforced leaves no way to call one, so a request has one or the other.
    """
    functions = (
        {"name": tool.name, "description": tool.description, "parameters": rewrite(tool.schema)}
        for tool in (() if request.must_answer else request.tools)
    )
    return [{"type": "function", "function": function} for function in functions]


def dump(value: object) -> bytes:
    return COMPACT.encode(value).encode()


def present(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def images(message: Message) -> list[Image]:
    return [part for part in message.parts if isinstance(part, Image)]


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.data}"


def legal(word: str) -> str:
    """A call's id or name, which another model may have written, in a form that clouds take."""
    if re.fullmatch(r"[\w-]{1,64}", word, re.ASCII):
        return word
    return f"x{zlib.crc32(dump(word)):08x}"


def without_images(message: Message, *, only_results: bool = False) -> Message:
    """`message` with its text, or else a note, in place of each image."""

    def noted(part: Part) -> Part:
        if isinstance(part, ToolResult) and part.images:
            return replace(part, text=part.text + "".join(map(_note, part.images)), images=())
        return Text(_note(part)) if isinstance(part, Image) and not only_results else part

    return replace(message, parts=tuple(map(noted, message.parts)))


def is_wordless(image: Image) -> bool:
    return _note(image) == UNSEEN


def _note(image: Image) -> str:
    from tyke.documents.read.ocr import image_text

    text = image_text(image)
    return f"{TEXT_ONLY}{text}\n" if text else UNSEEN


def merged(body: Json, changes: Mapping[str, Any]) -> Json:
    """`body` with `changes` merged in at every depth. `a.b` is `b` in `a`, and null removes."""
    for path, value in changes.items():
        *outer, name = path.split(".")
        change = {name: value}
        for name in reversed(outer):
            change = {name: change}
        body = _merged(body, change)
    return body


def _merged(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    changed = {key: _merged(old.get(key), value) for key, value in new.items()}
    return {k: v for k, v in (old | changed).items() if v is not None or k not in new}
