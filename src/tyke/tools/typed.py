"""Describes Python types as JSON Schemas, and makes values of those types from JSON."""

import dataclasses
import json
import sys
import types
import typing
from collections import abc
from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import Enum
from pathlib import PurePath
from typing import Annotated, Any, Literal, Union

from tyke.core.messages import Json
from tyke.core.schema import LOGIC, NAMED, NESTED

SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
# By name, so that their modules need not be imported: the format, and the method that reads it.
FORMATS = {
    "datetime.datetime": ("date-time", "fromisoformat"),
    "datetime.date": ("date", "fromisoformat"),
    "datetime.time": ("time", "fromisoformat"),
    "uuid.UUID": ("uuid", "__call__"),
}
EXAMPLES = {"date-time": "2030-01-31T09:30:00Z", "date": "2030-01-31", "time": "09:30:00"}
LISTS = (list, tuple, set, frozenset, abc.Sequence, abc.Iterable, abc.Collection, abc.Set)
MAPS = (dict, abc.Mapping, abc.MutableMapping)
UNIONS = (Union, types.UnionType)
NONE = type(None)

Warn = Callable[[Any], None]  # is told of a type that has no schema


def schema_of(kind: Any, warn: Warn, within: tuple[Any, ...] = ()) -> Json:
    """`within` holds the classes that are being described, so that a recursive one ends."""
    kind = _unaliased(kind)
    origin, args = typing.get_origin(kind) or kind, typing.get_args(kind)

    def inner(each: Any) -> Json:
        return schema_of(each, warn, (*within, kind))

    if kind in within:
        return {"type": "object"} if isinstance(kind, type) else {}
    if adapter := _pydantic(kind):
        schema = adapter.json_schema()
        return dict(_inlined(schema, schema.pop("$defs", {})))
    if origin is Annotated:
        about = " ".join(mark for mark in args[1:] if isinstance(mark, str))
        return inner(args[0]) | ({"description": about} if about else {})
    if origin in UNIONS:
        return {"anyOf": [inner(arg) for arg in args]}
    if origin is Literal or _is(kind, Enum):
        values = [getattr(each, "value", each) for each in args or kind]
        alike = len(set(map(type, values))) == 1
        return (inner(type(values[0])) if alike else {}) | {"enum": values}
    if (fields := _fields(kind)) is not None:
        properties = {name: inner(each) for name, (each, _) in fields.items()}
        return object_schema(properties, [name for name, (_, needed) in fields.items() if needed])
    if origin in LISTS:
        fixed = origin is tuple and args and args[-1] is not Ellipsis
        items = inner(Union[args] if fixed else args[0]) if args else {}  # noqa: UP007
        size = {"minItems": len(args), "maxItems": len(args)} if fixed else {}
        return {"type": "array", "items": items, **size}
    if origin in MAPS:
        each = inner(args[1]) if args else {}
        return {"type": "object"} | ({"additionalProperties": each} if each else {})
    if _name(kind) in FORMATS:
        return {"type": "string", "format": FORMATS[_name(kind)][0]}
    if _name(kind) == "decimal.Decimal":
        return {"type": "number"}
    if _is(kind, PurePath):
        return {"type": "string"}
    if kind in SCALARS:
        return {"type": SCALARS[kind]}
    if kind not in (Any, object) and not isinstance(kind, typing.TypeVar):
        warn(kind)
    return {}


def convert(kind: Any, value: Any, where: str) -> Any:
    """A JSON value as the type `kind`. A ValueError names the place, which is under `where`."""
    if (kind := _unaliased(kind)) in (str, int, float, bool):
        return value
    origin, args = typing.get_origin(kind) or kind, typing.get_args(kind)
    if adapter := _pydantic(kind):
        return _validated(adapter, value, where)
    if origin is Annotated:
        return convert(args[0], value, where)
    if origin in UNIONS:
        return _one_of(args, value, where)
    if (fields := _fields(kind)) is not None:
        _expect(dict, value, where)
        if missing := [
            name for name, (_, needed) in fields.items() if needed and name not in value
        ]:
            raise ValueError(f"`{where}.{missing[0]}` is missing")
        given = {k: convert(fields[k][0], value[k], f"{where}.{k}") for k in fields if k in value}
        return value | given if typing.is_typeddict(kind) else _made(kind, where, **given)
    if origin in LISTS and args:
        _expect(list, value, where)
        kinds = args if origin is tuple and args[-1] is not Ellipsis else [args[0]] * len(value)
        if len(kinds) != len(value):
            raise ValueError(f"`{where}` must have {len(kinds)} items")
        items = [convert(kinds[at], each, f"{where}[{at}]") for at, each in enumerate(value)]
        return origin(items) if origin in (tuple, set, frozenset) else items
    if origin in MAPS and args and isinstance(value, dict):
        return {key: convert(args[1], each, f"{where}.{key}") for key, each in value.items()}
    if origin is Literal:
        for option in args:
            if getattr(option, "value", option) == value:
                return option
        raise ValueError(f"`{where}` must be one of {list(args)}")
    if _name(kind) in FORMATS:
        form, method = FORMATS[_name(kind)]
        try:
            return (kind if method == "__call__" else getattr(kind, method))(value)
        except (ValueError, TypeError, AttributeError):
            example = f" such as {EXAMPLES[form]}" if form in EXAMPLES else ""
            raise ValueError(f"`{where}` must be a {form}{example}, not {value!r}") from None
    if _name(kind) == "decimal.Decimal":
        return _made(kind, where, str(value))
    return _made(kind, where, value) if _is(kind, Enum) or _is(kind, PurePath) else value


def without_none(kind: Any) -> Any:
    """A parameter that may be None is simply left out, which every provider can express."""
    if typing.get_origin(kind) is Annotated:
        first, *marks = typing.get_args(kind)
        return Annotated[(without_none(first), *marks)]
    if typing.get_origin(kind) in UNIONS:
        return Union[tuple(arg for arg in typing.get_args(kind) if arg is not NONE)]  # noqa: UP007
    return kind


def plain(value: Any) -> Any:
    """What `json.dumps` should write for a value that it does not know."""
    if hasattr(value, "model_dump") and not isinstance(value, type):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return value.value if isinstance(value, Enum) else str(value)


def object_schema(properties: Json, required: list[str]) -> Json:
    schema: Json = {"type": "object", "properties": properties}
    return schema | {"required": required} if required else schema


def _fields(kind: Any) -> Mapping[str, tuple[Any, bool]] | None:
    """Of a dataclass, TypedDict or NamedTuple: each field's type, and whether it is required."""
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        absent = dataclasses.MISSING
        given = (field for field in dataclasses.fields(kind) if field.init)
        needed = {f.name: f.default is absent and f.default_factory is absent for f in given}
    elif typing.is_typeddict(kind):
        needed = {name: name in kind.__required_keys__ for name in kind.__annotations__}
    elif _is(kind, tuple) and hasattr(kind, "_fields"):
        needed = {name: name not in kind._field_defaults for name in kind._fields}
    else:
        return None
    hints = typing.get_type_hints(kind, localns={kind.__name__: kind}, include_extras=True)
    return {name: (hints.get(name, Any), required) for name, required in needed.items()}


def _one_of(options: tuple[Any, ...], value: Any, where: str) -> Any:
    if value is None and NONE in options:
        return None
    if type(value) in options and type(value) is not str:
        return value
    rich = [option for option in options if option not in SCALARS]
    for option in rich:
        with suppress(ValueError):
            return convert(option, value, where)
    scalar = any(option in SCALARS for option in options if option is not NONE)
    return value if scalar or not rich else convert(rich[0], value, where)


def _made(kind: Any, where: str, /, *args: Any, **values: Any) -> Any:
    try:
        return kind(*args, **values)
    except (ValueError, TypeError, ArithmeticError, AssertionError) as error:
        raise ValueError(f"`{where}` is not valid: {error}") from error


def _expect(kind: type, value: Any, where: str) -> None:
    if not isinstance(value, kind):
        raise ValueError(f"`{where}` must be {'an object' if kind is dict else 'an array'}")


def _pydantic(kind: Any) -> Any:
    """A TypeAdapter for one of pydantic's types or constraints. Whoever has one imported it."""
    if "pydantic" not in sys.modules:
        return None
    marks = getattr(kind, "__metadata__", ())
    constrained = any(type(m).__module__.startswith(("pydantic", "annotated_types")) for m in marks)
    ours = hasattr(kind, "__get_pydantic_core_schema__") or hasattr(kind, "__pydantic_fields__")
    return sys.modules["pydantic"].TypeAdapter(kind) if constrained or ours else None


def _validated(adapter: Any, value: Any, where: str) -> Any:
    try:
        return adapter.validate_json(json.dumps(value))  # a strict model takes a date only so
    except sys.modules["pydantic"].ValidationError as error:
        places = ((".".join([where, *map(str, e["loc"])]), e["msg"]) for e in error.errors())
        raise ValueError("; ".join(f"`{place}`: {why}" for place, why in places)) from None


def _inlined(node: Any, definitions: Json, within: tuple[str, ...] = ()) -> Any:
    """Without references, which not every provider follows, and without titles."""
    if isinstance(node, list):
        return [_inlined(each, definitions, within) for each in node]
    if not isinstance(node, dict):
        return node
    node = {key: each for key, each in node.items() if key not in ("title", "discriminator")}
    if name := node.pop("$ref", "").rpartition("/")[2]:
        target = {"type": "object"} if name in within else definitions[name]
        return _inlined(target | node, definitions, (*within, name))
    for key in node.keys() & {*NESTED, *LOGIC}:
        node[key] = _inlined(node[key], definitions, within)
    for key in node.keys() & NAMED:
        node[key] = {
            field: _inlined(each, definitions, within) for field, each in node[key].items()
        }
    return node


def _unaliased(kind: Any) -> Any:
    if typing.get_origin(kind) in (typing.Required, typing.NotRequired):
        return _unaliased(typing.get_args(kind)[0])
    if isinstance(kind, typing.NewType):
        return _unaliased(kind.__supertype__)
    return _unaliased(kind.__value__) if type(kind).__name__ == "TypeAliasType" else kind


def _name(kind: Any) -> str:
    return f"{kind.__module__}.{kind.__qualname__}" if isinstance(kind, type) else ""


def _is(kind: Any, base: type) -> bool:
    return isinstance(kind, type) and issubclass(kind, base)
