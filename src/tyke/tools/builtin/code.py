"""The tools for coding: several edits at once, checks, and a to-do list."""

import re
from functools import partial
from pathlib import Path
from shlex import quote
from typing import Literal, TypedDict

from tyke.core.codec import redacted
from tyke.core.errors import ToolError
from tyke.documents.write import ending
from tyke.safety.plan import Plan, ToolOutput
from tyke.tools.base import ToolContext
from tyke.tools.builtin.formats import PLANNERS, EditRequest
from tyke.tools.builtin.replace import edited, in_cells, replace_text
from tyke.tools.builtin.rewrite import EDIT_BYTES, rewrite
from tyke.tools.builtin.shell import command_plan
from tyke.tools.builtin.syntax import PARSERS, syntax_error
from tyke.tools.locate import locate

# Commands that check a file whose language has no parser here.
CHECKERS = {
    **dict.fromkeys((".js", ".mjs", ".cjs"), "node --check"),
    **dict.fromkeys((".sh", ".bash"), "bash -n"),
    ".rb": "ruby -c",
    ".php": "php -l",
    ".go": "gofmt -e -l",
    ".c": "cc -fsyntax-only",
}
# The project's own check: a file, what it must hold, and the command. The first match counts.
PROJECTS = (
    ("Makefile", r"(?m)^check:", "make check"),
    ("Makefile", r"(?m)^test:", "make test"),
    ("package.json", r'"check"\s*:', "npm run check"),
    ("package.json", r'"test"\s*:', "npm test"),
    ("Cargo.toml", "", "cargo check"),
    ("go.mod", "", "go vet ./..."),
    *((name, "", "{python} -m pytest -q") for name in ("pyproject.toml", "test*.py", "test*/*.py")),
)
BOXES = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]"}


class Hunk(TypedDict):
    old_text: str
    new_text: str


class Todo(TypedDict):
    content: str
    status: Literal["pending", "in_progress", "completed"]


def patch(context: ToolContext, path: str, hunks: list[Hunk]) -> Plan:
    """Make several edits to one file: all, or none."""
    if PLANNERS.get(ending(path)) == "word":
        from tyke.tools.builtin import word

        edits = (EditRequest(hunk["old_text"], hunk["new_text"]) for hunk in hunks)
        return word.edit(context, path, *edits)

    def change(text: str) -> str:
        for number, hunk in enumerate(hunks, 1):
            edit = partial(replace_text, old=hunk["old_text"], new=hunk["new_text"])
            try:
                text = in_cells(text, edit) if path.lower().endswith(".ipynb") else edit(text)
            except ToolError as error:
                raise ToolError(f"Hunk {number} failed, so none was applied. {error}") from None
        return text

    return rewrite(context, path, lambda data: edited(data, change))


def check(context: ToolContext, path: str = "") -> Plan:
    """Check one file's syntax or, with no path, run the project's own check."""
    target = locate(context.workspace, path)
    if target == context.workspace.root:
        return command_plan(context, _project_check(target))
    name, ending = context.workspace.show(target), target.suffix.lower()
    if not target.is_file() or target.stat().st_size > EDIT_BYTES:
        raise ToolError(f"{name} is no file that can be checked. Leave out path for the project.")
    if ending in CHECKERS and target.is_relative_to(context.workspace.root):
        return command_plan(context, f"{CHECKERS[ending]} {quote('./' + name)}")
    if ending not in PARSERS:
        raise ToolError(f"There is no check for {name}. Leave out path to check the project.")

    def run() -> ToolOutput:
        if error := syntax_error(name, target.read_bytes()):
            return ToolOutput(error, failed=True)
        return ToolOutput(f"The syntax of {name} is fine.")

    return Plan("read", run, f"Check {name}", reads=(target,))


def todo(context: ToolContext, todos: list[Todo]) -> Plan:
    """Replace your to-do list."""

    def run() -> ToolOutput:
        context.run.conversation.remember("todos", redacted(todos, context.run.redact))
        left = sum(item["status"] != "completed" for item in todos)
        shown = "\n".join(f"{BOXES[item['status']]} {item['content']}" for item in todos)
        return ToolOutput(f"{left} of {len(todos)} left to do.", shown)

    return Plan("read", run)


def _project_check(root: Path) -> str:
    python = ".venv/bin/python" if (root / ".venv/bin/python").exists() else "python3"
    for pattern, needle, command in PROJECTS:
        for file in root.glob(pattern):
            if file.is_file() and re.search(needle, file.read_text("utf-8", "replace")):
                return command.format(python=python)
    raise ToolError("This project has no check that I know. Run its tests with bash.")
