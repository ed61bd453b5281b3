"""The tools that read, write, move and delete files."""

from functools import partial

from tyke.core.errors import ToolError
from tyke.documents.read.containers import holder
from tyke.safety.plan import Plan, ToolOutput
from tyke.tools import gate, seen
from tyke.tools.base import ToolContext
from tyke.tools.builtin import replace, transfer
from tyke.tools.builtin.excerpt import Window, excerpt
from tyke.tools.builtin.formats import EditRequest, planner_for
from tyke.tools.builtin.rewrite import EDIT_BYTES, counted, replace_in_many, rewrite
from tyke.tools.locate import is_pattern, locate, require_file

READ_BYTES = 200_000


def read_file(
    context: ToolContext,
    path: str,
    offset: int = 1,
    limit: int | None = None,
    max_bytes: int = READ_BYTES,
    page: int = 1,
    column: int = 1,
) -> Plan:
    """Read a text file, document or image. offset and limit count lines."""
    target = locate(context.workspace, path)
    name = context.workspace.show(target)
    # Models say 0 or -1 for "no limit".
    most = min(max_bytes, EDIT_BYTES) if max_bytes > 0 else READ_BYTES
    start = max(page, 1), max(offset, 1), max(column, 1)
    window = Window(*start, lines=max(limit or 0, 0), most=most, room=context.room)

    def allowed(attachment: str) -> bool:
        return gate.may_read(context, target / attachment)

    def sees() -> bool:
        return not context.run.direct and context.capabilities.vision

    def run() -> ToolOutput:
        if holder(target):
            from tyke.documents.read.containers.members import as_file

            with as_file(target, name) as copy:
                return excerpt(copy, name, window, context.run.redact, allowed, sees)
        require_file(context.workspace, target)
        # Taken first, so that a change in between does not count as seen.
        data = target.read_bytes() if target.stat().st_size <= EDIT_BYTES else None
        output = excerpt(target, name, window, context.run.redact, allowed, sees)
        if data is not None:
            seen.note(context, target, data)
        return output

    return Plan("read", run, f"Read {name}", reads=(target,))


def write_file(context: ToolContext, path: str, content: str, append: bool = False) -> Plan:
    """Create or replace a file, or append lines to it."""
    if path.endswith("/"):
        raise ToolError(f"{path} is a folder. Write a file in it, and the folder is made too.")
    if planner := planner_for(context, path):
        return planner.write(context, path, content, append)
    if not append:
        whole = partial(replace.like, content=content)
        return rewrite(context, path, whole, create=True, from_memory=True)

    def change(old: bytes) -> bytes:
        return replace.edited(old, lambda text: replace.append_text(text, content))

    added = f"Added {counted(len(content.splitlines()), 'line')} to {path}."
    return rewrite(context, path, change, create=True, report=lambda: added, appends=True)


def edit_file(
    context: ToolContext,
    path: str,
    old_text: str = "",
    *,
    new_text: str,
    replace_all: bool = False,
    line: int = 0,
    cell: str = "",
) -> Plan:
    """Replace exact old_text, a numbered line, or an .xlsx cell. path may be a glob."""
    if cell and not path.lower().endswith((".xlsx", ".xlsm")):
        raise ToolError("A cell can be set only in an .xlsx or .xlsm workbook.")
    if not (line or cell) and is_pattern(context.workspace, path):
        return replace_in_many(context, path, old_text, new_text)
    if planner := planner_for(context, path):
        return planner.edit(context, path, EditRequest(old_text, new_text, replace_all, line, cell))
    notebook, done = path.lower().endswith(".ipynb"), ""
    if notebook and line:
        raise ToolError("In a notebook, give old_text from a cell in place of a line number.")

    def change(text: str) -> str:
        nonlocal done
        if line and not old_text:
            done = f"{'Changed' if new_text else 'Removed'} line {line} of {path}."
            return replace.replace_line(text, line, new_text)
        if replace_all:
            found = replace.occurrences(text, old_text)
            done = f"Replaced {counted(found, 'occurrence')} in {path}."
        return replace.replace_text(text, old_text, new_text, replace_all, line)

    def edit(old: bytes) -> bytes:
        if notebook:
            return replace.edited(old, lambda source: replace.in_cells(source, change))
        return replace.edited(old, change)

    return rewrite(context, path, edit, report=lambda: done, from_memory=not old_text)


def delete_file(context: ToolContext, path: str) -> Plan:
    """Delete a file, an empty folder, or a glob's files."""
    return transfer.delete(context, path)


def move_file(context: ToolContext, path: str, to: str) -> Plan:
    """Move or rename a file, folder or glob (*.png to img/, *.htm to *.html)."""
    return transfer.transfer(context, path, to, copy=False)


def copy_file(context: ToolContext, path: str, to: str) -> Plan:
    """Copy a file, folder or glob."""
    return transfer.transfer(context, path, to, copy=True)
