"""Turns a typed function with a docstring into a tool."""

import inspect
import json
import math
import re
import threading
import typing
import warnings
from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any, NamedTuple, TypeVar, overload

from tyke.core.errors import ToolError, UsageError
from tyke.core.messages import Json
from tyke.core.model import ToolSpec
from tyke.safety.plan import Plan
from tyke.tools.awaiting import resolve
from tyke.tools.base import Tool, ToolContext
from tyke.tools.typed import convert, object_schema, plain, schema_of, without_none

F = TypeVar("F", bound=Callable[..., Any])

NAME = r"[A-Za-z_][A-Za-z0-9_-]{0,63}"  # what every provider accepts
ARGS_SECTION = r"(?m)^(?:Args|Arguments|Parameters): *\n((?: +\S.*(?:\n|\Z)| *\n(?= +\S))+)"


class ToolOptions(NamedTuple):
    needs_approval: bool = False
    timeout: float | None = None
    parallel: bool = False


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(
    *, needs_approval: bool = False, timeout: float | None = None, parallel: bool = False
) -> Callable[[F], F]: ...
def tool(
    function: Any = None,
    /,
    *,
    needs_approval: bool = False,
    timeout: float | None = None,
    parallel: bool = False,
) -> Any:
    """Say how a function runs as a tool. It stays a plain function.

    Args:
        needs_approval: Ask before each call, in every mode. With nobody to ask, it does not run.
        timeout: The seconds after which the model is told that the call timed out.
        parallel: Its calls in one reply may run at the same time, each on a thread.
    """
    if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
        raise UsageError(f"A tool's timeout must be a number of seconds above 0, not {timeout!r}.")

    def mark(function: Any) -> Any:
        if inspect.ismethod(function) or inspect.isbuiltin(function):  # these take no attributes
            function = update_wrapper(partial(function), function)
        function.tool_options = ToolOptions(needs_approval, timeout, parallel)
        return function

    return mark if function is None else mark(function)


def function_tool(function: Callable[..., Any], name: str = "") -> Tool:
    """A function that returns a Plan is put to the policy; any other is trusted, and just runs."""
    name = name or str(getattr(function, "__name__", repr(function)))
    if not re.fullmatch(NAME, name):
        raise UsageError(f"{name} cannot be a tool: give it a name of ASCII letters, digits and _.")

    def warn(kind: Any) -> None:
        text = f"The tool {name} takes {kind!r}, which has no JSON Schema: it gets plain JSON."
        warnings.warn(text, stacklevel=2)

    try:
        hints = typing.get_type_hints(inspect.unwrap(function), include_extras=True)
        wants_context = ToolContext in hints.values()
        parameters = [
            parameter
            for parameter in list(inspect.signature(function).parameters.values())[wants_context:]
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        ]
        kinds = {p.name: hints.get(p.name, Any) for p in parameters}
        properties = {key: schema_of(without_none(kind), warn) for key, kind in kinds.items()}
    except NameError as error:
        raise UsageError(f"The types of {name} cannot be read: {error}.") from error
    about, described = _docstring(inspect.getdoc(function) or "")
    for key in described.keys() & properties.keys():
        properties[key] = properties[key] | {"description": described[key]}
    bare = [p.name for p in parameters if p.default is p.empty]
    required = [key for key in bare if type(None) not in typing.get_args(kinds[key])]
    plans = hints.get("return") is Plan  # as tyke's own tools do
    options = getattr(function, "tool_options", ToolOptions())

    def plan(context: ToolContext, args: Json) -> Plan:
        try:
            values = {key: convert(kinds[key], value, key) for key, value in args.items()}
        except ValueError as error:
            raise ToolError(f"{error}.") from None
        call = partial(function, *[context][:wants_context], **dict.fromkeys(bare) | values)
        if plans:
            return typing.cast(Plan, call())
        return Plan(
            "trusted",
            lambda: as_text(resolve(_gathered(call()), context.run.cancel, options.timeout)),
            f"Call {name}",
            json.dumps(args, ensure_ascii=False),
            timeout=_deadline(function, options.timeout),
            needs_approval=options.needs_approval,
        )

    schema = object_schema(properties, required)
    return Tool(ToolSpec(name, about, schema, parallel=options.parallel, ordered=plans), plan)


def _gathered(value: Any) -> Any:
    async def items() -> list[Any]:
        return [item async for item in value]

    return items() if inspect.isasyncgen(value) else value


def as_text(value: Any) -> str:
    """What a function returned, for the model."""
    if inspect.isgenerator(value):
        value = list(value)
    if value is None:
        return "Done."
    if isinstance(value, dict | list | tuple) or isinstance(plain(value), dict | list):
        return json.dumps(value, ensure_ascii=False, default=plain)
    return str(value)


def _deadline(function: Callable[..., Any], seconds: float | None) -> float | None:
    """None leaves a function alone: an async one is cancelled where it waits.

    Only on the main thread can a plain one be interrupted when its run is stopped. Elsewhere it
    is waited for, unless the user has set a limit.
    """
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        return None
    return seconds or (math.inf if threading.current_thread() is threading.main_thread() else None)


def _docstring(text: str) -> tuple[str, dict[str, str]]:
    """A docstring without its `Args:` section, and what that says of each parameter."""
    if not (section := re.search(ARGS_SECTION, text)):
        return text, {}
    indent = len(section[1]) - len(section[1].lstrip(" \t"))
    pieces = re.split(rf"(?m)^[ \t]{{{indent}}}(\w+) *(?:\(.*?\))? *:", section[1])
    described = {
        key: " ".join(about.split()) for key, about in zip(pieces[1::2], pieces[2::2], strict=True)
    }
    rest = f"{text[: section.start()].strip()}\n\n{text[section.end() :].strip()}"
    return rest.strip(), described
