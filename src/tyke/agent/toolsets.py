"""The extensions that only offer tools."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from tyke.core.plugins import PluginError
from tyke.tools import catalog
from tyke.tools.base import Tool, ToolContext
from tyke.tools.extension import Extension
from tyke.tools.functions import function_tool
from tyke.tools.load_errors import warn_once


class BuiltinTools(Extension):
    """The tools that go by a name in the catalog, those of plugins included."""

    def __init__(self, names: Iterable[str]) -> None:
        self._tools: list[Tool] = []
        self._broken: list[PluginError] = []
        for name in names:
            try:
                self._tools.append(catalog.load(name))
            except PluginError as error:
                self._broken.append(error)

    def open(self, context: ToolContext) -> AbstractContextManager[object]:
        for error in self._broken:
            warn_once(context, f"{error}. It is skipped.")
        return nullcontext()

    def tools(self, context: ToolContext) -> Iterable[Tool]:
        return self._tools


class Functions(Extension):
    """The user's own Python functions."""

    def __init__(self, functions: Iterable[Callable[..., Any]]) -> None:
        self._tools = [function_tool(function) for function in functions]

    def tools(self, context: ToolContext) -> Iterable[Tool]:
        return self._tools


class HttpSkills(Extension):
    def tools(self, context: ToolContext) -> Iterable[Tool]:
        if not _any_saved(context, key="skills", folder="skills"):
            return ()
        from tyke.extensions.skills import learnt

        return learnt(context)


class DynamicTools(Extension):
    """The Python tools that a model wrote with `define_tool`."""

    def tools(self, context: ToolContext) -> Iterable[Tool]:
        if not _any_saved(context, key="defined", folder="tools"):
            return ()
        from tyke.extensions.dynamic.tools import learnt

        return learnt(context)


def _any_saved(context: ToolContext, *, key: str, folder: str) -> bool:
    """A folder agent saves what it learns in `folder`; any other, under `key` in the log."""
    home = context.workspace.home
    return key in context.run.conversation.state or bool(home and (home / folder).is_dir())
