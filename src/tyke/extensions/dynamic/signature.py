"""Reads the entry point and the schema out of a tool's Python source, without running any of it."""

import ast
import warnings

from tyke.core.errors import ToolError
from tyke.core.messages import Json
from tyke.tools.typed import object_schema

TYPES = {
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    **dict.fromkeys(("str", "Path"), "string"),
    **dict.fromkeys(("list", "List", "tuple", "Tuple", "set", "Sequence", "Iterable"), "array"),
    **dict.fromkeys(("dict", "Dict", "Mapping"), "object"),
}
MOST_CODE = 100_000
Function = ast.FunctionDef | ast.AsyncFunctionDef


def read(name: str, code: str) -> tuple[str, str, Json]:
    """The function to call ("" for a bare body), its docstring, and the schema of its arguments."""
    tree = _parse(code)
    if not tree.body:
        raise ToolError("There is no code. Give a Python function: def name(text: str): ...")
    functions = {node.name: node for node in tree.body if isinstance(node, Function)}
    rest = [node for node in tree.body if not isinstance(node, Function | ast.ClassDef)]
    returns = any(isinstance(node, ast.Return) for each in rest for node in ast.walk(each))
    if returns or not functions or (name not in functions and _keys(rest)):
        return "", ast.get_docstring(tree) or "", object_schema(*_keys(tree.body) or ({}, []))
    public = [function for key, function in functions.items() if not key.startswith("_")]
    entry = functions.get(name) or (public or [*functions.values()])[-1]
    return entry.name, ast.get_docstring(entry) or "", _parameters(entry)


def _parse(code: str) -> ast.Module:
    if len(code) > MOST_CODE:
        raise ToolError(f"The code is over {MOST_CODE:,} characters. Make it shorter.")
    try:
        with warnings.catch_warnings(action="ignore"):  # or "\d" in a string would reach stderr
            return ast.parse(code)
    except SyntaxError as error:
        line = (error.text or "").strip()[:200]
        raise ToolError(f"That is not Python: {error.msg} in line {error.lineno}: {line}") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise ToolError(f"That is not Python: {str(error) or 'it is nested too deeply'}.") from None


def _parameters(function: Function) -> Json:
    given = function.args
    positional = [*given.posonlyargs, *given.args]
    if [each.arg for each in positional] == ["args"] and (keys := _keys(function.body)):
        return object_schema(*keys)
    defaults = [*[None] * (len(positional) - len(given.defaults)), *given.defaults]
    pairs = [*zip([*positional, *given.kwonlyargs], [*defaults, *given.kw_defaults], strict=True)]
    kinds = {each.arg: _schema(each.annotation) or _like(default) for each, default in pairs}
    return object_schema(kinds, [each.arg for each, default in pairs if default is None])


def _keys(body: list[ast.stmt]) -> tuple[Json, list[str]] | None:
    """What a body takes from `args`, and which of that it cannot do without."""
    kinds: Json = {}
    needed: dict[str, None] = {}
    for node in (node for statement in body for node in ast.walk(statement)):
        match node:
            case ast.Subscript(ast.Name("args"), ast.Constant(str(key))):
                needed[key] = None
            case ast.Call(ast.Attribute(ast.Name("args"), "get"), [ast.Constant(str(key)), *rest]):
                kinds[key] = _like(rest[0] if rest else None)
            case ast.Attribute(ast.Name("args"), key) if not hasattr(dict, key):
                needed[key] = None
    required = [key for key in needed if key not in kinds]
    return ({key: {} for key in required} | kinds, required) if kinds or needed else None


def _schema(kind: ast.expr | None) -> Json:
    match kind:
        case ast.Name(name) | ast.Attribute(_, name) | ast.Constant(str(name)) if name in TYPES:
            return {"type": TYPES[name]} | ({"items": {}} if TYPES[name] == "array" else {})
        case ast.BinOp(left, ast.BitOr(), right):
            return _either([left, right])
        case ast.Subscript(ast.Name(name) | ast.Attribute(_, name) as outer, inner):
            items = inner.elts if isinstance(inner, ast.Tuple) and inner.elts else [inner]
            if name in ("Optional", "Union"):
                return _either(items)
            if name == "Annotated":
                return _schema(items[0])
            if name == "Literal" and all(map(_like, items)):
                return _either_of([*map(_like, items)]) | {"enum": [*map(ast.literal_eval, items)]}
            schema = _schema(outer)
            return schema | {"items": _schema(items[0])} if "items" in schema else schema
    return {}


def _either(kinds: list[ast.expr]) -> Json:
    return _either_of([_schema(kind) for kind in kinds if ast.unparse(kind) != "None"])


def _either_of(options: list[Json]) -> Json:
    if not options or {} in options:
        return {}
    return options[0] if all(each == options[0] for each in options) else {"anyOf": options}


def _like(value: ast.expr | None) -> Json:
    """The schema that a constant, such as a default, suggests."""
    kind = type(value.value).__name__ if isinstance(value, ast.Constant) else ""
    return {"type": TYPES[kind]} if kind in TYPES else {}
