"""Plans new content for one file or many: one preview, and all of them checked before any write."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from tyke.core.atomic import write_atomic
from tyke.core.encoding import decode
from tyke.core.errors import ToolError
from tyke.core.text import listed
from tyke.documents.read import HEAD, is_document
from tyke.safety.diff import unified
from tyke.safety.plan import Change, Plan, ToolOutput
from tyke.tools.base import ToolContext
from tyke.tools.builtin.replace import (
    NotFound,
    check_stand_ins,
    edited,
    in_cells,
    occurrences,
    replace_text,
)
from tyke.tools.builtin.syntax import broken_by
from tyke.tools.locate import expand, locate, require_file, require_parent

EDIT_BYTES = 10_000_000
BULK_BYTES = 100_000_000  # of all the files that one call changes
NOT_TEXT = (".docx", ".xlsx", ".pptx", ".odt", ".ods", ".odp", ".epub", ".pdf", ".rtf")


def rewrite(
    context: ToolContext,
    path: str,
    change: Callable[[bytes], bytes],
    create: bool = False,
    report: Callable[[], str] = str,
) -> Plan:
    """The plan to put `change(old bytes)` in a file. `report` may word the result."""
    target = locate(context.workspace, path, new=create)
    name = context.workspace.show(target)
    try:
        old = _current(context, target, create)
        new = change(old or b"")
        check_stand_ins(old or b"", new, context.run.redact)
    except ToolError as error:
        # The message may quote the file, so it is given only to whoever may read that.
        miss = ToolOutput(f"Error: {error}", failed=True)
        return Plan("read", lambda: miss, f"Read {name}", reads=(target,))
    verb = "Create" if old is None else "Change"
    done = f"Nothing changed: {name} already holds that." if old == new else report()
    changes = [Change(target, name, old, new)]
    return _plan(context, changes, f"{verb} {name}", done or f"{verb}d {name}.")


def replace_in_many(context: ToolContext, pattern: str, old_text: str, new_text: str) -> Plan:
    """The plan to replace every occurrence in every file that `pattern` matches."""
    matches, note = expand(context.workspace, pattern)
    replace_text(old_text, old_text, new_text)  # refuses an empty or idle edit
    changes, passed, count, size = [], [], 0, 0

    def change(text: str) -> str:
        nonlocal count
        count += occurrences(text, old_text)
        return replace_text(text, old_text, new_text, every=True)

    for path in (match.path for match in matches if not match.path.is_dir()):
        context.run.cancel.check()
        name = context.workspace.show(path)
        try:
            if path.is_symlink():
                raise NotFound
            text = decode(old := _current(context, path, create=False) or b"").text
            if "\0" in text:
                raise NotFound
        except (ToolError, OSError):
            passed.append(name)
            continue
        notebook = name.lower().endswith(".ipynb")
        if not (notebook or occurrences(text, old_text)):
            continue
        try:
            new = edited(old, partial(in_cells, change=change, only=True) if notebook else change)
            check_stand_ins(old, new, context.run.redact)
        except NotFound:
            continue
        except ToolError as error:
            raise ToolError(f"No file was changed, because of {name}. {error}") from None
        if (size := size + len(old) + len(new)) > 2 * BULK_BYTES:
            raise ToolError(f"That would change over {BULK_BYTES // 10**6} MB. Narrow the pattern.")
        changes.append(Change(path, name, old, new))
    if passed:
        note += f"\nLeft alone, as links or not plain text of a size to edit: {listed(passed)}."
    if not changes:
        raise ToolError(f"old_text is in no file that matches {pattern}.{note}")
    what = f"{counted(count, 'occurrence')} in {counted(len(changes), 'file')}"
    names = listed([change.name for change in changes])
    return _plan(context, changes, f"Replace {what}", f"Replaced {what}: {names}.{note}")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _current(context: ToolContext, path: Path, create: bool) -> bytes | None:
    if create and not os.path.lexists(path):
        require_parent(context.workspace, path)
        return None
    require_file(context.workspace, path)
    name = context.workspace.show(path)
    if path.stat().st_size > EDIT_BYTES:
        raise ToolError(f"{name} is over {EDIT_BYTES // 10**6} MB, too large to edit.")
    data = path.read_bytes()
    # read_file showed a conversion, and text written back would destroy the document.
    if is_document(data[:HEAD], "") and not data.startswith(b"{"):
        raise ToolError(f"{name} is not plain text, so it cannot be edited. Write a new file.")
    return data


def _plan(context: ToolContext, changes: Sequence[Change], title: str, done: str) -> Plan:
    diff = "".join(unified(change.name, change.old, change.new) for change in changes)

    def run() -> ToolOutput:
        for change in changes:
            if _current(context, change.path, change.old is None) != change.old:
                raise ToolError(
                    f"{change.name} was changed by someone else meanwhile. Read it again."
                )
            if change.old not in (None, change.new) and not os.access(change.path, os.W_OK):
                raise ToolError(f"{change.name} is read-only.")
        real = [change for change in changes if change.old != change.new]
        notes = [note for change in real for note in _notes(change)]
        for count, change in enumerate(real):
            context.run.cancel.check()
            try:
                write_atomic(change.path, change.new)
            except OSError as error:
                before = f" {counted(count, 'file')} had been changed by then." * bool(count)
                raise ToolError(f"{error.strerror}: {change.name}.{before}") from None
        return ToolOutput("\n".join([done, *notes]), diff if real else "")

    paths = tuple(change.path for change in changes)
    return Plan(
        "write", run, title, diff, writes=paths, kind="diff", changes=tuple(changes), timeout=None
    )


def _notes(change: Change) -> list[str]:
    """What the writer should know of a change, beyond that it was made."""
    notes = []
    if error := broken_by(change.name, change.old, change.new):
        notes.append(f"It now has a syntax error: {error}")
    if change.name.lower().endswith(NOT_TEXT) and not is_document(change.new, ""):
        notes.append(f"It holds plain text, so it will not open as {change.path.suffix}.")
    if change.old is None:
        return notes
    if change.path.stat().st_nlink > 1:
        notes.append(
            f"{change.name} was a hard link, now split: its other names keep the old text."
        )
    was, now = decode(change.old).encoding, decode(change.new).encoding
    if was != now == "utf-8" and not change.new.isascii():
        notes.append(f"{change.name} is now in UTF-8, as {was} cannot hold the new text.")
    return notes
