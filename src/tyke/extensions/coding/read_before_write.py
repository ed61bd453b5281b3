"""Sends back, once, an overwrite of a file that the model has never read."""

from contextlib import suppress

from tyke.core.errors import ToolError
from tyke.core.messages import ToolCall
from tyke.tools import seen
from tyke.tools.arguments import fit
from tyke.tools.base import ToolContext
from tyke.tools.builtin.rewrite import EDIT_BYTES
from tyke.tools.extension import Extension
from tyke.tools.locate import locate


class ReadBeforeWrite(Extension):
    def before_call(self, context: ToolContext, call: ToolCall) -> str | None:
        if call.name != "write_file" or not (tool := context.tools().get(call.name)):
            return None
        with suppress(ToolError, OSError):  # the call itself will say what is wrong
            args = fit(call.args, tool.spec)
            path = locate(context.workspace, args.get("path", ""), new=True)
            readable = context.workspace.zone(path, writing=False) in ("inside", "agent_home")
            if args.get("append") or not readable or seen.is_noted(context, path):
                return None
            if path.is_file() and 0 < path.stat().st_size <= EDIT_BYTES:
                if seen.is_stale(context, path, data := path.read_bytes()):
                    return None  # the tool refuses that, however often it is repeated
                seen.note(context, path, data)
                return (
                    f"{context.workspace.show(path)} exists, and you have not read it. "
                    "Read it first, or repeat this call to replace all that it holds."
                )
        return None
