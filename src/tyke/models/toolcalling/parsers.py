"""The notations in which models write a tool call as text, and a reader for each."""

import ast
import json
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from tyke.core.messages import Json

Schemas = Mapping[str, Json]  # tool name: the schema of its arguments
ParsedCalls = list[tuple[str, Json]]
# Takes the text after an opening, and gives the calls and what is left. Raises ValueError.
CallParser = Callable[[str, str, Schemas], tuple[ParsedCalls, str]]

NAME = r"(?P<name>[\w.-]+)"
STRING = r'"(?:[^"\\]|\\.)*"'
GEMMA_STRING = r'<\|"\|>(.*?)<\|"\|>'
DSML = r"｜+DSML｜+"  # the bars are U+FF5C


def _bracketed(text: str, quotes: str = rf"{STRING}|'(?:[^'\\]|\\.)*'") -> tuple[str, str]:
    """The bracketed value that `text` starts with, and the rest."""
    depth = 0
    if text.startswith(("{", "[", "(")):
        for token in re.finditer(rf"(?s){quotes}|[][{{}}()\"]", text):
            if token[0] == '"':
                break
            depth += (token[0] in "{[(") - (token[0] in "}])")
            if depth == 0:
                return text[: token.end()], text[token.end() :]
    raise ValueError("its arguments are not whole")


def _value(text: str) -> tuple[Any, str]:
    """JSON, forgiving slips in it. A value that never closes is not repaired: it was cut off."""
    source, rest = _bracketed(text.lstrip())
    try:
        return json.loads(source, strict=False), rest
    except ValueError:
        import json_repair

        return json_repair.loads(source), rest


def _arguments(text: str, name: str, schemas: Schemas) -> tuple[ParsedCalls, str]:
    args, rest = ({}, text) if text.lstrip().startswith(">") else _value(text)
    if not isinstance(args, dict):
        raise ValueError("its arguments are not a JSON object")
    return [(name, args)], rest


def _envelopes(text: str, name: str, schemas: Schemas) -> tuple[ParsedCalls, str]:
    """Objects that hold a name and arguments, in a list or one after another."""
    found: ParsedCalls = []
    while text.lstrip("; \n").startswith(("{", "[{", "[\n", "[ ")):
        value, text = _value(text.lstrip("; \n"))
        for each in value if isinstance(value, list) else [value]:
            args = each.get("arguments", each.get("parameters")) if isinstance(each, dict) else None
            args = json.loads(args) if isinstance(args, str) else args
            if not isinstance(args, dict) or not isinstance(each.get("name"), str):
                raise ValueError('it needs a "name" and "arguments"')
            found.append((each["name"], args))
    if not found:
        raise ValueError("it is empty")
    return found, text


def _elements(parameter: str, closing: str) -> CallParser:
    """Tags around raw values, which no XML parser would take."""

    def read(text: str, name: str, schemas: Schemas) -> tuple[ParsedCalls, str]:
        args = {}
        while found := re.match(rf"(?s)\s*{parameter}", text):
            flag = found.groupdict().get("string")
            as_is = flag == "true" if flag else _is_text(schemas, name, found["key"])
            args[found["key"]] = found["value"] if as_is else _scalar(found["value"])
            text = text[found.end() :]
        if not (end := re.match(rf"\s*{closing}", text)):
            raise ValueError("its tags are not closed")
        return [(name, args)], text[end.end() :]

    return read


def _python(text: str, name: str, schemas: Schemas) -> tuple[ParsedCalls, str]:
    """`[f(a=1), g()]`, or such calls a line each up to a fence."""
    source, rest = _bracketed(text) if text.startswith("[") else text.rpartition("```")[::2]
    try:
        lines: list[Any] = ast.parse(source.strip()).body
        nodes = [node for line in lines for node in getattr(line.value, "elts", [line.value])]
        if not nodes or any(n.args or not all(k.arg for k in n.keywords) for n in nodes):
            raise ValueError("its arguments need names")
        found = [(n.func.id, {k.arg: ast.literal_eval(k.value) for k in n.keywords}) for n in nodes]
        return [(tool, json.loads(json.dumps(args))) for tool, args in found], rest
    # Python's parser raises MemoryError for what is nested too deep.
    except (SyntaxError, AttributeError, TypeError, OverflowError, MemoryError) as error:
        raise ValueError("it is not a list of calls with plain values") from error


def _gemma(text: str, name: str, schemas: Schemas) -> tuple[ParsedCalls, str]:
    source, rest = _bracketed(text, f"{GEMMA_STRING}|{STRING}")

    def as_json(token: re.Match[str]) -> str:
        if token[1] is not None:
            return json.dumps(token[1])
        return f'"{token[2]}":' if token[2] else token[0]

    inner = source[1:-1]
    try:
        quoted = re.sub(rf"(?s){GEMMA_STRING}|{STRING}|(\w+)\s*[:=]", as_json, inner)
        return [(name, json.loads(f"{{{quoted}}}", strict=False))], rest
    except ValueError:  # the server has stripped the quote tokens
        pairs = [piece.strip().partition(":")[::2] for piece in inner.split(",")]
    known = schemas.get(name, {}).get("properties", {})
    if len(dict(pairs)) < len(pairs) or not dict(pairs).keys() <= known.keys():
        raise ValueError("its values need quotes")
    return [(name, {k: v if _is_text(schemas, name, k) else _scalar(v) for k, v in pairs})], rest


def _is_text(schemas: Schemas, name: str, key: str) -> bool:
    schema = schemas.get(name, {}).get("properties", {}).get(key, {"type": "string"})
    kind = schema.get("type") if isinstance(schema, dict) else None
    return kind == "string" or (isinstance(kind, list) and "string" in kind)


def _scalar(text: str) -> Any:
    try:
        return json.loads(text.lower() if text in ("True", "False") else text)
    except ValueError:
        return text


class Notation(NamedTuple):
    opening: str
    read: CallParser
    closing: str = ""
    marked: bool = True  # False: it could be ordinary text, so it must be sound and name our tools


_qwen = _elements(r"<parameter=(?P<key>[^>]+)>\n?(?P<value>.*?)\n?</parameter>", "</function>")
_dsml = _elements(
    rf'<{DSML}parameter name="(?P<key>[^"]+)"(?: string="(?P<string>\w+)")?>(?P<value>.*?)'
    rf"</{DSML}parameter>",
    rf"</{DSML}invoke>",
)

NOTATIONS = {
    "tyke": Notation(rf"<<tool:\s*{NAME}", _arguments, r"\s*>{0,2}"),
    "Hermes": Notation(r"<tool_call>\s*(?=[{\[])", _envelopes),
    "Qwen3-Coder": Notation(rf"(?:<tool_call>\s*)?<function={NAME}>", _qwen),
    "Mistral": Notation(rf"\[TOOL_CALLS\]{NAME}(?:\[CALL_ID\]\w+)?\[ARGS\]", _arguments),
    "older Mistral": Notation(r"\[TOOL_CALLS\]\s*(?=[{\[])", _envelopes),
    "Llama": Notation(r"<\|python_(?:tag|start)\|>\s*(?=\{)", _envelopes),
    "pythonic": Notation(r"(?m:^|<\|python_start\|>)(?=\[\w+\()", _python, marked=False),
    "LFM2": Notation(r"<\|tool_call_start\|>\s*(?=\[\s*[\w.-]+\()", _python),
    "LFM2 as JSON": Notation(r"<\|tool_call_start\|>\s*(?=\[?\s*\{)", _envelopes),
    "DeepSeek V4": Notation(rf'(?:<{DSML}\w+_calls>\s*)?<{DSML}invoke name="{NAME}">', _dsml),
    "DeepSeek V3": Notation(
        rf"(?:<｜+tool▁calls▁begin｜+>\s*)?<｜+tool▁call▁begin｜+>(?:function<｜+tool▁sep｜+>)?{NAME}"
        r"(?:<｜+tool▁sep｜+>|\s*```json)",
        _arguments,
        r"(?:\s*```)?",
    ),
    "Gemma 4": Notation(rf"(?:<\|tool_call>|(?m:^))call:{NAME}(?=[{{(])", _gemma),
    "Gemma 3": Notation(r"```tool_code\s*", _python),
    "gpt-oss": Notation(
        r"(?:<\|start\|>)?(?:assistant)?(?:<\|channel\|>)?(?:commentary|analysis) "
        rf"to=functions\.{NAME}\s*(?:<\|constrain\|>)?(?:json)?(?:<\|message\|>)?",
        _arguments,
    ),
    "bare JSON": Notation(r"\A\s*(?:```(?:json)?\s*)?(?=[{\[])", _envelopes, r"(?:\s*```)?", False),
}

# What may follow any call and means nothing.
CLOSERS = (
    r"(?:\s*(?:</tool_call>|<tool_call\|>|<\|(?:python_end|tool_call_end|eom_id|eot_id|call)\|>"
    rf"|</{DSML}\w+_calls>|<｜+tool▁calls?▁end｜+>))*"
)
