"""Chooses, by a file's ending, who plans a write or an edit of a file that is not plain text."""

from importlib import import_module
from typing import NamedTuple, Protocol, cast

from tyke.documents.write import ending
from tyke.safety.plan import Plan
from tyke.tools.base import ToolContext
from tyke.tools.locate import locate

# Each is a module beside this one, with the functions of `FormatPlanner`. It is imported on use.
PLANNERS = {".docx": "word", ".docm": "word", ".xlsx": "excel", ".xlsm": "excel"}


class EditRequest(NamedTuple):
    """The arguments of `edit_file`."""

    old_text: str
    new_text: str
    replace_all: bool = False
    line: int = 0
    cell: str = ""


class FormatPlanner(Protocol):
    """Each ends in `rewrite(..., document=True)`, or in another plan that names its `writes`."""

    def write(self, context: ToolContext, path: str, content: str, append: bool) -> Plan: ...

    def edit(self, context: ToolContext, path: str, request: EditRequest) -> Plan: ...


def planner_for(context: ToolContext, path: str) -> FormatPlanner | None:
    """None for plain text. A link counts as the file that it leads to."""
    if module := PLANNERS.get(ending(locate(context.workspace, path, new=True))):
        return cast(FormatPlanner, import_module(f"tyke.tools.builtin.{module}"))
    return None
