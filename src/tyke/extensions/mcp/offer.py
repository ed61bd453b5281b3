"""Offers an MCP server's tools as ours."""

import hashlib
import json
import re
from collections.abc import Container
from typing import Any, TypeGuard

from mcp import types

from tyke.core import bounded_json
from tyke.core.events import ToolProgress
from tyke.core.messages import Image, Json
from tyke.core.model import ToolSpec
from tyke.extensions.mcp.link import McpServer
from tyke.extensions.mcp.pool import Pool
from tyke.safety.plan import Plan, ToolOutput
from tyke.tools.base import Tool, ToolContext

LONGEST_NAME = 64  # for every provider; MCP allows 128, and dots
LONGEST_DESCRIPTION = 2_000
IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
LARGEST_IMAGE = 5_000_000  # characters of base64, which is the most that Claude takes


def offer(pool: Pool, server: McpServer, tool: types.Tool, taken: Container[str]) -> Tool:
    def plan(context: ToolContext, args: Json) -> Plan:
        def show(report: str) -> None:
            context.run.emit(ToolProgress(context.call_id, f"{report}\n"))

        def run() -> ToolOutput:
            result = pool.link(server).call(tool.name, args, context.run.cancel, show)
            images = (Image(b.mime_type, b.data) for b in result.content if _is_image(b))
            return ToolOutput(_text(result), failed=result.is_error, images=tuple(images))

        # A server's own word that a tool only reads is no reason to skip the question.
        detail = json.dumps(args, ensure_ascii=False, indent=1)
        return Plan("web", run, f"Call {tool.name} of {server.name}", detail, timeout=None)

    # OpenAI wants `properties` even where there are none, and Gemini refuses `$schema`.
    schema: Json = {"properties": {}} | tool.input_schema | {"type": "object"}
    schema.pop("$schema", None)
    if schema.keys() & {"$ref", "allOf", "anyOf", "oneOf", "patternProperties"}:
        schema.setdefault("additionalProperties", True)  # more parameters are named in there
    about = (tool.description or tool.title or "").strip()[:LONGEST_DESCRIPTION]
    return Tool(ToolSpec(_name(server.name, tool.name, taken), about, schema), plan)


def _name(server: str, tool: str, taken: Container[str]) -> str:
    """As in Claude Code, whose agents' prompts use these names."""
    whole = f"mcp__{server}__{tool}"
    name = re.sub(r"[^A-Za-z0-9_-]", "_", whole)
    if len(name) > LONGEST_NAME or name in taken:
        return f"{name[: LONGEST_NAME - 9]}_{hashlib.sha256(ascii(whole).encode()).hexdigest()[:8]}"
    return name


def _text(result: types.CallToolResult) -> str:
    texts, data = list(map(_block, result.content)), result.structured_content
    if data is not None and not _repeats(texts, data):
        texts.append(json.dumps(data, ensure_ascii=False))
    return "\n".join(texts) or ("Failed." if result.is_error else "Done.")


def _repeats(texts: list[str], data: Any) -> bool:
    """Servers are asked to give their data as text too, and Python's SDK wraps it in `result`."""
    values: list[Any] = []
    for text in texts:
        try:
            values.append(bounded_json.loads(text))
        except ValueError:
            values.append(text)
    forms = [*values, *texts, values, texts] if texts else []
    return any(data in (form, {"result": form}) for form in forms)


def _is_image(block: types.ContentBlock) -> TypeGuard[types.ImageContent]:
    image = isinstance(block, types.ImageContent) and block.mime_type in IMAGE_TYPES
    return image and len(getattr(block, "data", "")) <= LARGEST_IMAGE


def _block(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text):
            return text
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ResourceLink():
            return f"{block.name}: {block.uri}"
    return "[An image.]" if _is_image(block) else f"[{block.type} left out]"
