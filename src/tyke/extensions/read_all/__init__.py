"""Goes through all of a long text, or many files: one short request to a part, then combines.

`read_all` is the tool, and `long_input` does the same for a prompt that exceeds the window.
"""

from tyke.safety.plan import Plan, ToolOutput
from tyke.tools.base import ToolContext
from tyke.tools.locate import is_pattern, locate


def read_all(context: ToolContext, path: str, question: str, columns: str = "") -> Plan:
    """Read all of a long file, folder or glob, to summarise, list or compare. \
columns (name, total float) gives a row per file."""
    workspace = context.workspace
    top = None if is_pattern(workspace, path) else locate(workspace, path)

    def run() -> ToolOutput:
        from tyke.extensions.read_all.result import read_files

        return read_files(context, top or path, question, columns)

    title = f"Read all of {workspace.show(top) if top else path}"
    return Plan("read", run, title, question, reads=(top,) if top else (), timeout=None)
