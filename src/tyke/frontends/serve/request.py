"""Reads the body of a chat completion request, and names the field that is wrong."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from tyke.agent import attachments
from tyke.core import bounded_json
from tyke.core.errors import UsageError
from tyke.core.messages import Image, Json, Message, Text, attachment
from tyke.core.model import Think
from tyke.frontends.serve.errors import ApiError, invalid
from tyke.spec.agent_file import read_schema

EFFORTS: dict[str, Think] = {
    "none": "off",
    "minimal": "low",
    "low": "low",
    "medium": "medium",
    "high": "high",
    "xhigh": "high",
    "max": "high",
}


class Strict(BaseModel):
    """Unknown fields are passed over, since clients send many that mean nothing to an agent."""

    model_config = ConfigDict(strict=True)


class ImageUrl(Strict):
    url: str


class FilePart(Strict):
    file_data: str
    filename: str | None = None


class ContentPart(Strict):
    type: Literal["text", "refusal", "image_url", "file"]
    text: str | None = None
    refusal: str | None = None
    image_url: ImageUrl | None = None
    file: FilePart | None = None


def _as_parts(content: Any) -> Any:
    if isinstance(content, str | None):
        return [{"type": "text", "text": content or ""}]
    if not isinstance(content, list):
        raise ValueError("it must be text or a list of parts")
    return content


class ChatMessage(Strict):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Annotated[list[ContentPart], BeforeValidator(_as_parts)] = []


class NamedSchema(Strict):
    schema_: Json = Field(alias="schema")


class ResponseFormat(Strict):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: NamedSchema | None = None


class StreamOptions(Strict):
    include_usage: bool | None = None


def _as_list(stop: Any) -> Any:
    if isinstance(stop, str):
        return [stop]
    return [] if stop is None else stop


class Body(Strict):
    model: str
    messages: list[ChatMessage] = Field(min_length=1)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    response_format: ResponseFormat | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    reasoning_effort: str | None = None
    max_tokens: int | None = Field(None, gt=0)
    max_completion_tokens: int | None = Field(None, gt=0)
    stop: Annotated[list[str], BeforeValidator(_as_list)] = []
    n: int | None = None
    logprobs: bool | None = None
    tool_choice: Any = None


@dataclass(frozen=True)
class ChatRequest:
    model: str
    prompt: Message  # it may be empty, for an agent that has a task of its own
    prompt_field: str  # where the body has it
    history: list[Message]
    system: str
    options: Json  # fields of Options that the client set
    max_tokens: int | None
    stop: list[str]  # the answer ends before the first of these
    stream: bool
    include_usage: bool


def parse(data: bytes) -> ChatRequest:
    body = _body(data)
    if body.n not in (None, 1):
        raise invalid("n", "an agent gives one answer. Send one request for each.")
    if body.logprobs:
        raise invalid("logprobs", "an agent has none to give.")
    if body.tool_choice not in (None, "auto", "none"):
        raise invalid(
            "tool_choice",
            "an agent calls its own tools and never the client's. For JSON, use response_format.",
        )
    if body.reasoning_effort not in (None, *EFFORTS):
        raise invalid("reasoning_effort", f"it must be one of {', '.join(EFFORTS)}.")
    system, messages = _conversation(body.messages)
    options = {
        "schema": _schema(body.response_format),
        "temperature": body.temperature,
        "think": EFFORTS.get(body.reasoning_effort or ""),
    }
    return ChatRequest(
        body.model,
        messages[-1],
        f"messages[{_last(body.messages)}].content",
        messages[:-1],
        system,
        {name: value for name, value in options.items() if value is not None},
        body.max_completion_tokens or body.max_tokens,
        [each for each in body.stop if each],
        bool(body.stream),
        bool(body.stream_options and body.stream_options.include_usage),
    )


def _body(data: bytes) -> Body:
    try:
        value = bounded_json.loads(data)
    except ValueError as error:
        raise ApiError(400, "invalid_json", f"The body is not JSON: {error}.") from None
    if not isinstance(value, dict):
        raise ApiError(400, "invalid_json", "The body must be a JSON object.")
    try:
        return Body.model_validate(value)
    except ValidationError as error:
        first = error.errors()[0]
        path = "".join(f"[{at}]" if isinstance(at, int) else f".{at}" for at in first["loc"])
        problem = first["msg"].removeprefix("Value error, ")
        problem = "it must be an object" if first["type"] == "model_type" else problem
        raise invalid(path[1:], f"{problem}.") from None


def _conversation(given: list[ChatMessage]) -> tuple[str, list[Message]]:
    """The client's instructions, and its messages, of which the last is the prompt."""
    system, messages = [], []
    last = _last(given)
    for index, each in enumerate(given):
        where = f"messages[{index}].content"
        parts = [_part(part, f"{where}[{n}]") for n, part in enumerate(each.content)]
        images = [part for part in parts if isinstance(part, Image)]
        if images and each.role != "user":
            raise invalid(where, "only a user message can hold an image.")
        texts = attachments.spaced(
            [replace(part, text=part.text.strip("\n")) for part in parts if isinstance(part, Text)]
        )
        text = "".join(part.text for part in texts)
        if not any(map(attachment, texts)):
            texts = [Text(text)] if text.strip() else []
        kept: tuple[Text | Image, ...] = (*texts, *images)
        if index == last and each.role != "user":
            raise invalid("messages", "the conversation must end with a user message.")
        if each.role == "system" or each.role == "developer":
            system.append(text)
        elif kept or index == last:
            # A chat may have begun with another model, whose tools the agent does not have.
            if each.role == "tool":
                messages.append(Message("user", (Text(f"<tool_result>\n{text}\n</tool_result>"),)))
            else:
                messages.append(Message(each.role, kept))
    return "\n\n".join(system), messages


def _last(given: list[ChatMessage]) -> int:
    return max((n for n, each in enumerate(given) if each.role in ("user", "assistant")), default=0)


def _part(part: ContentPart, where: str) -> Text | Image:
    try:
        match part:
            case ContentPart(type="image_url", image_url=ImageUrl(url=url)):
                if not url.startswith("data:"):
                    raise UsageError("The server fetches nothing. Send the image as a data: URL.")
                return attachments.uploaded("The image", url.partition(",")[2], image=True)
            case ContentPart(type="file", file=FilePart(file_data=data, filename=name)):
                return attachments.uploaded(name or "file", data.rpartition(",")[2])
    except UsageError as error:
        raise invalid(where, str(error)) from None
    if (text := getattr(part, part.type)) is None:
        raise invalid(f"{where}.{part.type}", "Field required.")
    return Text(text)


def _schema(wanted: ResponseFormat | None) -> Json | None:
    if wanted is None or wanted.type == "text":
        return None
    if wanted.type == "json_object":
        return {"type": "object"}
    if wanted.json_schema is None:
        raise invalid("response_format.json_schema", "Field required.")
    try:
        return read_schema(wanted.json_schema.schema_, Path())
    except UsageError as error:
        raise invalid("response_format.json_schema.schema", str(error)) from None
