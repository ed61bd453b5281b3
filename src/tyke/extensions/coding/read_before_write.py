"""Sends back, once, an overwrite of a file that the model has not seen as it now is."""

import hashlib
from contextlib import suppress

from tyke.core.errors import ToolError
from tyke.core.messages import ToolCall, ToolResult
from tyke.tools.arguments import fit
from tyke.tools.base import ToolContext
from tyke.tools.builtin.rewrite import EDIT_BYTES
from tyke.tools.catalog import canonical
from tyke.tools.extension import Extension
from tyke.tools.locate import locate

WATCHED = ("read_file", "write_file", "edit_file", "patch")
STALE = "stale"  # in place of a digest: the file changed, and an edit since then did not show how


class ReadBeforeWrite(Extension):
    """The conversation keeps a digest of each file read or written, so a resumed one knows too."""

    def before_call(self, context: ToolContext, call: ToolCall) -> str | None:
        if canonical(call.name) == "read_file" or not (target := _target(context, call)):
            return None
        name, digest, overwrites = target
        conversation = context.run.conversation
        if (seen := conversation.state.get(f"seen:{name}")) == digest:
            return None
        if not overwrites:
            conversation.remember(f"seen:{name}", seen and STALE)
            return None
        conversation.remember(f"seen:{name}", digest)
        why = "has changed since you last saw it" if seen else "exists, and you have not read it"
        return f"{name} {why}. Read it first, or repeat this call to replace all that it holds."

    def after_call(self, context: ToolContext, call: ToolCall, result: ToolResult) -> ToolResult:
        if result.status == "ok" and (target := _target(context, call)):
            name, digest, overwrites = target
            conversation = context.run.conversation
            stale = conversation.state.get(f"seen:{name}") == STALE
            if overwrites or canonical(call.name) == "read_file" or not stale:
                conversation.remember(f"seen:{name}", digest)
        return result


def _target(context: ToolContext, call: ToolCall) -> tuple[str, str, bool] | None:
    """The name and digest of the call's file, if it has content, and whether all is replaced."""
    name = canonical(call.name)
    if name in WATCHED and (tool := context.tools().get(name)):
        with suppress(ToolError, OSError):  # the call itself will say what is wrong
            args = fit(call.args, tool.spec)
            path = locate(context.workspace, args["path"], new=name == "write_file")
            readable = context.workspace.zone(path, writing=False) in ("inside", "agent_home")
            if readable and path.is_file() and 0 < path.stat().st_size <= EDIT_BYTES:
                digest = hashlib.sha256(path.read_bytes()).hexdigest()[:16]
                overwrites = name == "write_file" and not args.get("append")
                return context.workspace.show(path), digest, overwrites
    return None
