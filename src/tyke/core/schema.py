"""Checks a value against a JSON Schema, old or new, and fetches nothing."""

from collections.abc import Callable
from typing import Any

from tyke.core.bounded_json import check_depth
from tyke.core.errors import UsageError
from tyke.core.messages import Json

# Keywords that map names to schemas, and those that hold one schema or a list.
NAMED = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
NESTED = ("items", "prefixItems", "contains", "additionalProperties", "propertyNames")
LOGIC = ("anyOf", "oneOf", "allOf", "not", "if", "then", "else")
SHORT_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}
UNCHECKED = {"unevaluatedProperties", "unevaluatedItems", "minContains", "maxContains"}


def short_schema(text: str) -> Json:
    """The JSON Schema for names with optional types, as in `vendor, due date, total float`."""
    properties: Json = {}
    for field in text.split(","):
        if not (words := field.replace(":", " ").split()):
            continue
        kind = words.pop() if len(words) > 1 and words[-1] in SHORT_TYPES else "str"
        if (name := " ".join(words)) in properties:
            raise UsageError(f'The name "{name}" is given twice.')
        properties[name] = {"type": SHORT_TYPES[kind]}
    if not properties:
        raise UsageError("Give names with optional types, as in: vendor, date, total float")
    closed = {"required": [*properties], "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


def nullable(schema: Json) -> Json:
    """A short schema in which any value may be null, so that a missing one need not be made up."""
    fields = schema["properties"].items()
    return schema | {"properties": {k: {"anyOf": [each, {"type": "null"}]} for k, each in fields}}


def validator(schema: Json) -> Callable[[Any], object]:
    """A function that raises ValueError for a value that does not fit."""
    import fastjsonschema

    def refuse(uri: str) -> None:
        raise UsageError(f"The schema refers to {uri}, which is not fetched. Inline it.")

    handlers = dict.fromkeys(("http", "https", "ftp", "file", "data", ""), refuse)
    try:
        check_depth(schema)
        old = _draft7(schema)
        check: Callable[[Any], object] = fastjsonschema.compile(old, handlers, use_default=False)
    except UsageError:
        raise
    except Exception as error:  # the compiler fails in many ways on a malformed schema
        raise UsageError(f"That is not a valid JSON Schema: {error}") from error
    return check


def _draft7(node: Any) -> Any:
    """fastjsonschema passes over later keywords, such as those that pydantic and zod write."""
    if isinstance(node, list):
        return [_draft7(each) for each in node]
    if not isinstance(node, dict):
        return node
    if unchecked := UNCHECKED & node.keys():
        raise UsageError(f"The schema uses {min(unchecked)}, which cannot be checked. Take it out.")
    node = node | {key: _draft7(node[key]) for key in (*NESTED, *LOGIC) if key in node}
    for key in node.keys() & NAMED:
        node[key] = {name: _draft7(each) for name, each in node[key].items()}
    if "prefixItems" in node:
        node |= {"items": node["prefixItems"], "additionalItems": node.get("items", True)}
    more = [
        {"dependencies": node[k]} for k in ("dependentRequired", "dependentSchemas") if k in node
    ]
    if "$ref" in node:  # or what stands beside it would not count
        more.append({"$ref": node.pop("$ref")})
    return node | {"allOf": [*node.get("allOf", ()), *more]} if more else node
