"""Plans a new workbook, or the setting of a cell in one."""

import io

from tyke.core.errors import ToolError
from tyke.core.parts import require
from tyke.core.text import listed
from tyke.documents import worker
from tyke.documents.write import ending
from tyke.documents.write.rows import sheets_in
from tyke.documents.write.workbook import write_workbook
from tyke.safety.plan import Plan
from tyke.tools.base import ToolContext
from tyke.tools.builtin.formats import EditRequest
from tyke.tools.builtin.rewrite import counted, rewrite

SET_A_CELL = 'edit_file sets a cell: give cell, such as "B2", and new_text.'


def write(context: ToolContext, path: str, content: str, append: bool) -> Plan:
    if append:
        raise ToolError(f"Lines cannot be appended to a workbook. {SET_A_CELL}")
    if ending(path) == ".xlsm":
        raise ToolError("A new workbook has no macros. Name it .xlsx.")
    sheets, left_out = sheets_in(content)
    write_workbook(file := io.BytesIO(), sheets)
    rows = [row for sheet in sheets for row in sheet.rows if any(cell != "" for cell in row)]
    lines = [f"Saved {counted(len(rows), 'row')} to {path}."]
    if left_out:
        lines.append(
            f"Left out, as it is in no table: {listed([each[:60] for each in left_out], 3)}"
        )
    if any(isinstance(cell, str) and cell.startswith("=") for row in rows for cell in row):
        lines.append(f"What begins with = is kept as text. For a formula, {SET_A_CELL}")
    return rewrite(
        context,
        path,
        lambda _: file.getvalue(),
        create=True,
        report=lambda: "\n".join(lines),
        from_memory=True,
        document=True,
    )


def edit(context: ToolContext, path: str, request: EditRequest) -> Plan:
    if not request.cell:
        raise ToolError(f"{path} is a workbook, in which {SET_A_CELL}")
    require("xlsxwriter", "lxml")
    from tyke.documents.write.cell import set_cell

    lines: list[str] = []

    def change(old: bytes) -> bytes:
        edit = worker.call(path, set_cell, old, request.cell, request.new_text)
        done = f"Set {edit.cell} of {path} to {request.new_text}"
        if not request.new_text:
            done = f"Emptied {edit.cell} of {path}"
        if edit.gives:
            done += f", which gives {edit.gives}"
        lines.extend([f"{done}.", *edit.notes])
        return edit.data

    # A cell's name is right only while the rows are where the agent saw them.
    return rewrite(
        context, path, change, report=lambda: "\n".join(lines), from_memory=True, document=True
    )
