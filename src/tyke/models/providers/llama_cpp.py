"""What a request needs for llama.cpp's server, whether that is tyke's own or the user's."""

from dataclasses import replace
from itertools import takewhile

from tyke.core.messages import Json
from tyke.core.model import Think, ToolSpec

THINKING_BUDGETS = {"low": 512, "medium": 2048}  # tokens


def thinking(level: Think) -> Json:
    """The fields for a level. llama.cpp ignores a switch that the template lacks."""
    return {
        "chat_template_kwargs": {"enable_thinking": level != "off"},
        "thinking_budget_tokens": THINKING_BUDGETS.get(level),  # older builds know only this name
    }


def in_order(tool: ToolSpec) -> ToolSpec:
    """The tool, such that its arguments can be written in the order of its signature.

    The grammar for calls in XML, as Qwen3.5's are, puts the required ones first, which would ask
    for a replacement before the text that it replaces. A call that lacks one is refused later.
    """
    if not tool.ordered:  # the order in another program's schema may mean nothing
        return tool
    required = tool.schema.get("required", [])
    leading = list(takewhile(required.__contains__, tool.schema.get("properties", {})))
    if len(leading) == len(required):
        return tool
    return replace(tool, schema=tool.schema | {"required": leading})
