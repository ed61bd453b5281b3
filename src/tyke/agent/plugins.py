"""The extensions that installed packages add."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.metadata import EntryPoint
from typing import Any

from tyke.core import plugins
from tyke.core.errors import TykeError
from tyke.core.messages import Context, Message, ToolCall, ToolResult
from tyke.core.model import Request, Send
from tyke.tools.base import ToolContext
from tyke.tools.extension import Extension, Offered


class Plugin(Extension):
    """One that fails, even to load, ends the run with its name: it may be guarding something."""

    def __init__(self, entry: EntryPoint, *, with_tools: bool) -> None:
        self._entry, self._with_tools, self.wrapped = entry, with_tools, Extension()

    @contextmanager
    def open(self, context: ToolContext) -> Iterator[None]:
        with ExitStack() as stack:
            try:
                made = self._entry.load()()
                if not isinstance(made, Extension):
                    raise TypeError("it must be a subclass of tyke.Extension")
                if (opened := made.open(context)) is not None:
                    stack.enter_context(opened)
                self.wrapped = made
            except (Exception, SystemExit) as error:
                cause = plugins.PluginError(self._entry, error)
                advice = "Mend or uninstall it, or set TYKE_NO_PLUGINS=1."
                raise TykeError(f"{cause}. {advice}") from error
            yield

    def tools(self, context: ToolContext) -> Iterable[Offered]:
        with self._named():
            return list(self.wrapped.tools(context) or ()) if self._with_tools else ()

    def turn_context(self, context: ToolContext, message: Message) -> Iterable[Context | str]:
        with self._named():
            found = self.wrapped.turn_context(context, message)
            return found if isinstance(found, str) else list(found or ())

    def before_request(self, context: ToolContext, request: Request) -> Request:
        with self._named():
            return self.wrapped.before_request(context, request)

    def reply(self, context: ToolContext, request: Request, send: Send) -> Message:
        with self._named():
            return self.wrapped.reply(context, request, send)

    def read_only(self, context: ToolContext, call: ToolCall) -> bool:
        with self._named():
            return self.wrapped.read_only(context, call)

    def before_call(self, context: ToolContext, call: ToolCall) -> str | None:
        with self._named():
            return self.wrapped.before_call(context, call)

    def after_call(self, context: ToolContext, call: ToolCall, result: ToolResult) -> ToolResult:
        with self._named():
            return self.wrapped.after_call(context, call, result)

    def dry_run_facts(self, context: ToolContext) -> dict[str, str]:
        with self._named():
            return self.wrapped.dry_run_facts(context)

    @contextmanager
    def _named(self) -> Iterator[Any]:
        try:
            yield
        except (TykeError, BrokenPipeError):
            raise
        except Exception as error:
            raise plugins.PluginError(self._entry, error) from error
