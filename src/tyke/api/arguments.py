"""Checks the arguments of `Agent`, and reads its `schema`."""

import inspect
import json
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from tyke.agent.attachments import Upload
from tyke.agent.session import Session
from tyke.api.result import Result
from tyke.config.options import Options
from tyke.core.errors import UsageError, suggest
from tyke.core.messages import Json
from tyke.core.model import THINK, Request
from tyke.models import registry
from tyke.safety.policy import MODES
from tyke.spec.agent_file import read_schema
from tyke.tools.base import ToolContext
from tyke.tools.extension import Extension

if TYPE_CHECKING:
    from tyke.testing import ScriptedModel

Files = str | PathLike[str] | Upload | Sequence[str | PathLike[str] | Upload]

TYPES: dict[str, tuple[Any, str]] = {
    **dict.fromkeys(("instructions", "cwd"), (str | PathLike, "text or a Path")),
    **dict.fromkeys(("tools", "extensions", "fallback", "allow_hosts"), (Iterable, "a list")),
    **dict.fromkeys(("approve", "on_event"), (Callable | None, "a function")),
    **dict.fromkeys(("api_key", "base_url"), (str | None, "text")),
    "files": (Iterable | PathLike, "a path or a list"),
    "add_dirs": (Iterable | PathLike, "a path or a list"),
    "mcp_servers": (Mapping, 'a dict, such as {"git": {"command": "mcp-server-git"}}'),
    "after": (Result | None, "a Result"),
}


class RunOptions(TypedDict, total=False):
    """The arguments of `Agent` that one run may have its own of. None keeps the agent's."""

    model: "str | ScriptedModel | None"
    schema: Any
    max_turns: int | None
    timeout: float | None
    max_cost: float | None


class TypedOutput(Extension):
    """Sends an answer back for repair if it cannot be made into the program's type."""

    def __init__(self, convert: Callable[[Any], Any]) -> None:
        self.convert = convert

    def before_request(self, context: ToolContext, request: Request) -> Request:
        return replace(request, fits=self.convert)


def output_of(schema: Any) -> tuple[Json | None, TypedOutput | None]:
    if schema is None or isinstance(schema, dict | str):
        return None if schema is None else read_schema(schema, Path.cwd()), None
    if hasattr(type(schema), "model_fields"):
        raise UsageError(f"The schema must be the class {type(schema).__name__}, not an instance.")
    from tyke.tools.typed import convert, schema_of

    def warn(kind: Any) -> None:
        warnings.warn(f"The schema holds {kind!r}, which has no JSON Schema.", stacklevel=2)

    try:
        described = schema_of(schema, warn)
    except (NameError, TypeError) as error:
        raise UsageError(f"The schema {schema!r} cannot be described: {error}.") from error
    if not described:
        raise UsageError(
            f"The schema must be a JSON Schema or a type that has one, not {schema!r}."
        )
    described = json.loads(json.dumps(described), object_hook=_with_local_times)
    return read_schema(described, Path.cwd()), TypedOutput(
        lambda value: convert(schema, value, "answer")
    )


def _with_local_times(node: Json) -> Json:
    """JSON Schema's formats for times demand a zone, where Python's types do not."""
    if node.get("format") in ("date-time", "time"):
        form = f"An ISO 8601 {node.pop('format')}."
        node["description"] = f"{node.get('description', '')} {form}".strip()
    return node


def check_types(**given: Any) -> None:
    """The error names the type and not the value, which may be a key."""
    for name, value in given.items():
        kind, wanted = TYPES[name]
        if not isinstance(value, kind):
            raise UsageError(f"`{name}` must be {wanted}, not {type(value).__name__}.")


def check_model(model: Any) -> None:
    if not (isinstance(model, str | None) or hasattr(model, "name")):
        raise UsageError(f"`model` must be text such as provider:name, not {model!r}.")


def run_options(given: RunOptions) -> dict[str, Any]:
    known = RunOptions.__annotations__
    for name in given.keys() - known:
        hint = suggest(name, known) or f" Of the agent's, it takes {', '.join(known)}."
        raise TypeError(f"A run has no argument `{name}`.{hint}")
    check_model(given.get("model"))
    return {name: value for name, value in given.items() if value is not None}


def files_of(given: Any) -> list[Path | Upload]:
    check_types(files=given)
    if isinstance(given, str | bytes | PathLike) or _is_upload(given):
        given = [given]
    files: list[Path | Upload] = []
    for each in given:
        if isinstance(each, str | PathLike):
            files.append(Path(each))
        elif _is_upload(each) and isinstance(each[0], str | PathLike) and each[0]:
            files.append((str(each[0]), bytes(each[1])))
        else:
            parts = each if isinstance(each, tuple) else [each]
            kinds = ", ".join(type(part).__name__ for part in parts)
            raise UsageError(f"`files` takes paths and (name, bytes), not ({kinds}).")
    return files


def _is_upload(given: Any) -> bool:
    match given:
        case (_, bytes() | bytearray() | memoryview()):
            return True
    return False


def folders_of(given: Any) -> tuple[Path, ...]:
    check_types(add_dirs=given)
    folders = [given] if isinstance(given, str | PathLike) else list(given)
    for each in folders:
        if not isinstance(each, str | PathLike):
            raise UsageError(f"`add_dirs` takes paths, not {type(each).__name__}.")
    return tuple(map(Path, folders))


def check_functions(functions: Sequence[Any]) -> None:
    for each in functions:
        if not callable(each):
            raise UsageError(f"`tools` takes functions and names, not {each!r}.")


def check_extensions(extensions: Sequence[Any]) -> None:
    for each in extensions:
        if not isinstance(each, Extension):
            raise UsageError(f"`extensions` takes instances of Extension, not {each!r}.")
        for name in vars(Extension):
            if inspect.iscoroutinefunction(getattr(each, name)):
                raise UsageError(f"{type(each).__name__}.{name} must be a plain def, not async.")


def check(options: Options) -> Options:
    for name, choices in {"mode": MODES, "think": THINK}.items():
        if (value := getattr(options, name)) not in (None, *choices):
            raise UsageError(f'No {name} "{value}". Choose from {", ".join(choices)}.')
    for name in ("timeout", "max_cost", "window", "temperature"):
        value, zero = getattr(options, name), name == "temperature"
        number = type(value) in (int, float) and 0 <= value < 1e9 and (value or zero)
        if value is not None and not number:
            bound = "0 or more" if zero else "above 0"
            raise UsageError(f"`{name}` must be a number {bound}, not {value!r}.")
    if not isinstance(turns := options.max_turns or 0, int | float) or turns < 0:
        raise UsageError(f"`max_turns` must be a number above 0, not {turns!r}.")
    if not isinstance(options.options, Mapping):
        raise UsageError('`options` must be a dict, such as {"top_p": 0.9}.')
    try:
        json.dumps(dict(options.options))
    except (TypeError, ValueError) as error:
        raise UsageError(f"`options` must hold JSON values: {error}.") from None
    return options


def check_provider(session: Session, model: str) -> None:
    """A key must not go to another provider, nor data that was meant for `base_url`."""
    if session.options.api_key or session.options.base_url:
        names, endpoints = (session.model_choice.name, model), session.settings.endpoints
        ours, theirs = (registry.split(name, None, endpoints)[0] for name in names)
        if ours != theirs:
            raise UsageError(
                f"The `model` {model} has another provider than the one that this agent's "
                "`api_key` and `base_url` are for. Make a second Agent for it."
            )
