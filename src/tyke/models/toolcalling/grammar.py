"""Compiles a JSON Schema to a GBNF grammar that allows next to no white space.

llama.cpp's own compiler allows some, which costs tokens, and on which a small model can loop.
"""

import json
import re
from typing import Any

from tyke.core.messages import Json

PRIMITIVES = r"""
character ::= [^"\\\x00-\x1f] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4})
string ::= "\"" character* "\""
integer ::= "-"? ("0" | [1-9] [0-9]{0,18})
number ::= integer ("." [0-9]{1,18})? ([eE] [-+]? [0-9]{1,3})?
boolean ::= "true" | "false"
null ::= "null"
array ::= "[" (value ("," value)*)? "]"
object ::= "{" (string ":" value ("," string ":" value)*)? "}"
value ::= string | number | boolean | null | array | object
"""
# Denied its usual space, a model writes null after a colon, and opens a list's item with a comma.
SPACE = '" "?'
# A closing quote and line breaks are one token. Denied it, a model goes on with the string.
END = r'"\n"{0,2}'
TYPES = ("string", "integer", "number", "boolean", "null", "array", "object")
KNOWN = {
    *("type", "enum", "const", "anyOf", "pattern", "items", "minItems", "maxItems"),
    *("properties", "required", "additionalProperties", "description", "title", "default"),
}
# The pieces of a regular expression that GBNF also has, and that need no escaping in JSON:
# a class that has no quote in it, an operator, an escaped sign, literals, any character.
PIECE = (
    r'(\[(?!\^)[^]\\"]+\]|\[\^"(?:[^]\\]|\\[\\n])*\])|([()|*+?]|\{\d+(?:,\d*)?\})'
    r'|\\([][(){}|*+?.^$-])|((?:[^][(){}|*+?.^$"\\\x00-\x1f](?![*+?{]))+|[^][(){}|*+?.^$"\\])|(\.)'
)


class _Unsupported(Exception):
    pass


def gbnf(schema: Json) -> str | None:
    """The grammar, or None if the schema uses a keyword that only the server's compiler knows."""
    try:
        return f"root ::= {_expression(schema)} {END}{PRIMITIVES}"
    except _Unsupported:
        return None


def _expression(schema: Any) -> str:
    if not isinstance(schema, dict) or schema.keys() - KNOWN:
        raise _Unsupported
    if "const" in schema or "enum" in schema:
        values = schema["enum"] if "enum" in schema else [schema["const"]]
        return _either([_literal(compact(value)) for value in values])
    if "anyOf" in schema:
        return _either([_expression(each) for each in schema["anyOf"]])
    kind = schema.get("type", "object" if "properties" in schema else None)
    if isinstance(kind, list):
        return _either([_expression(schema | {"type": each}) for each in kind])
    if kind == "object" and schema.get("properties"):
        return _object(schema)
    if kind == "array":
        return _array(schema)
    if kind == "string" and "pattern" in schema:
        return rf'"\"" ({_pattern(schema["pattern"])}) "\""'
    return kind if kind in TYPES else "value"


def _object(schema: Json) -> str:
    pairs = {
        key: f"{_literal(compact(key) + ':')} {SPACE} {_expression(value)}"
        for key, value in schema["properties"].items()
    }
    required = [pair for key, pair in pairs.items() if key in schema.get("required", ())]
    optional = [pair for key, pair in pairs.items() if key not in schema.get("required", ())]
    if schema.get("additionalProperties") or len(required) != len(schema.get("required", ())):
        raise _Unsupported

    def then(first: str, rest: list[str]) -> str:
        return " ".join([first, *(f'("," {pair})?' for pair in rest)])

    if required:
        return '"{" ' + then(' "," '.join(required), optional) + ' "}"'
    starts = [then(pair, optional[index + 1 :]) for index, pair in enumerate(optional)]
    return f'"{{" {_either(starts)}? "}}"'


def _array(schema: Json) -> str:
    item = _expression(schema.get("items", {}))
    least, most = schema.get("minItems", 0), schema.get("maxItems")
    if most == 0:
        return '"[]"'
    more = f' ("," {SPACE} {item}){{{max(least - 1, 0)},{most - 1 if most else ""}}}' * (most != 1)
    return f'"[" ({item}{more}){"" if least else "?"} "]"'


def _pattern(pattern: str) -> str:
    inner = pattern[1:-1]
    if pattern != f"^{inner}$" or re.sub(PIECE, "", inner) or re.search(r"(?<!\\)\(\?", inner):
        raise _Unsupported
    pieces = [
        "character" if found[5] else found[1] or found[2] or _literal(found[3] or found[4])
        for found in re.finditer(PIECE, inner)
    ]
    return " ".join(pieces)


def _either(options: list[str]) -> str:
    if not options:
        raise _Unsupported
    return f"({' | '.join(options)})"


def _literal(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def compact(value: Any) -> str:
    """JSON as the grammar has the model write it."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
