"""The extensions that only offer tools."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from typing import Any

from tyke.core.messages import Message
from tyke.core.plugins import PluginError
from tyke.tools import seen
from tyke.tools.base import Tool, ToolContext
from tyke.tools.extension import Extension
from tyke.tools.functions import function_tool
from tyke.tools.load_errors import warn_once


class BuiltinTools(Extension):
    """The tools that go by a name in the catalog, those of plugins included."""

    def __init__(self, names: Iterable[str], load: Callable[[str], Tool]) -> None:
        self._tools: list[Tool] = []
        self._broken: list[PluginError] = []
        for name in names:
            try:
                self._tools.append(load(name))
            except PluginError as error:
                self._broken.append(error)

    def open(self, context: ToolContext) -> AbstractContextManager[object]:
        for error in self._broken:
            warn_once(context, f"{error}. It is skipped.")
        return nullcontext()

    def turn_context(self, context: ToolContext, message: Message) -> Iterable[str]:
        seen.begin_turn(context)
        return ()

    def tools(self, context: ToolContext) -> Iterable[Tool]:
        return self._tools


class Functions(Extension):
    """The user's own Python functions."""

    def __init__(self, functions: Iterable[Callable[..., Any]]) -> None:
        self._tools = [function_tool(function) for function in functions]

    def tools(self, context: ToolContext) -> Iterable[Tool]:
        return self._tools


class Learnt(Extension):
    """The tools that `learnt(context)` of `module` gives. It is imported once any is saved.

    A folder agent saves what it learns in `folder`; any other, under `key` in the log.
    """

    def __init__(self, module: str, key: str, folder: str) -> None:
        self._module, self._key, self._folder = module, key, folder

    def tools(self, context: ToolContext) -> Iterable[Tool]:
        home = context.workspace.home
        if self._key in context.run.conversation.state or (home and (home / self._folder).is_dir()):
            yield from import_module(self._module).learnt(context)
