"""Plans new content for one file or many: one preview, and all of them checked before any write."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path

from tyke.core.encoding import decode
from tyke.core.errors import ToolError
from tyke.core.text import listed
from tyke.documents.errors import DocumentError
from tyke.documents.read import HEAD, is_document
from tyke.documents.write import CAN_BE_MADE, ending, require_text_name
from tyke.safety.diff import unified
from tyke.safety.plan import Change, Plan, ToolOutput
from tyke.tools import seen
from tyke.tools.base import ToolContext
from tyke.tools.builtin.formats import PLANNERS
from tyke.tools.builtin.replace import (
    NotFound,
    check_stand_ins,
    edited,
    in_cells,
    in_word,
    occurrences,
    replace_text,
    require_change,
)
from tyke.tools.builtin.saving import locked, other_names, save
from tyke.tools.builtin.syntax import broken_by
from tyke.tools.locate import expand, locate, require_file, require_parent

EDIT_BYTES = 10_000_000
BULK_BYTES = 100_000_000  # of all the files that one call changes
DOCUMENT_BYTES = 50_000_000  # pictures make up most of a document


def rewrite(
    context: ToolContext,
    path: str,
    change: Callable[[bytes], bytes],
    create: bool = False,
    report: Callable[[], str] = str,
    *,
    from_memory: bool = False,
    appends: bool = False,
    document: bool = False,
) -> Plan:
    """The plan to put `change(old bytes)` in a file. `report` may word the result.

    A change `from_memory` is right only if the file is as the agent saw it. One that `appends` is
    right whatever the file holds, so it is made even if that changes before the plan runs.
    For a `document`, `change` takes and gives that format's bytes, and not text.
    """
    target = locate(context.workspace, path, new=create)
    name = context.workspace.show(target)
    try:
        old = _current(context, target, create, document)
        new = change(old or b"")
        if not document:
            require_text_name(name, old, new)
            check_stand_ins(old or b"", new, context.run.redact)
    except ToolError as error:
        # The message may quote the file, so it is given only to whoever may read that.
        miss = ToolOutput(f"Error: {error}", failed=True)
        return Plan("read", lambda: miss, f"Read {name}", reads=(target,))
    if from_memory and old not in (None, new) and seen.is_stale(context, target, old):
        send_back = partial(_send_back, context, target, old or b"")
        return Plan("read", send_back, f"Read {name}", reads=(target,))
    verb = "Create" if old is None else "Change"
    done = f"Nothing changed: {name} already holds that." if old == new else report()
    changes = [Change(target, name, old, new)]
    again = change if appends else None
    return _plan(context, changes, f"{verb} {name}", done or f"{verb}d {name}.", again)


def _send_back(context: ToolContext, path: Path, data: bytes) -> ToolOutput:
    name = context.workspace.show(path)
    if "read_file" in context.tools():
        advice = "Read it with read_file, and keep that change."
    elif context.workspace.zone(path, writing=False) == "agent_home":  # its prompt has the file
        advice = f"Keep that change. It now holds:\n{decode(data).text}"
        seen.note(context, path, data, stale=len(data) > context.room // 2)
    else:
        advice = "Append to it, or write another file, and tell the user."
    cause = f"{name} has changed since you last saw it, so nothing was written."
    return ToolOutput(f"Error: {cause} {advice}", failed=True)


def replace_in_many(context: ToolContext, pattern: str, old_text: str, new_text: str) -> Plan:
    """The plan to replace every occurrence in every file that `pattern` matches."""

    def holds_it(path: Path) -> bool:
        with suppress(ToolError, OSError):
            data = None if path.is_symlink() else _current(context, path, create=False)
            return bool(data and occurrences(decode(data).text, old_text))
        return False

    matches, note = expand(context.workspace, pattern, worth_naming=holds_it)
    require_change(old_text, new_text)
    changes, passed, count, size = [], [], 0, 0

    def change(text: str) -> str:
        nonlocal count
        count += occurrences(text, old_text)
        return replace_text(text, old_text, new_text, every=True)

    for path in (match.path for match in matches if not match.path.is_dir()):
        context.run.cancel.check()
        name, word = context.workspace.show(path), PLANNERS.get(ending(path)) == "word"
        try:
            if path.is_symlink():
                raise NotFound
            old = _current(context, path, create=False, document=word) or b""
            text = "" if word else decode(old).text
            if "\0" in text:
                raise NotFound
        except (ToolError, OSError):
            passed.append(name)
            continue
        notebook = name.lower().endswith(".ipynb")
        if not (word or notebook or occurrences(text, old_text)):
            continue
        try:
            if word:
                new, found = in_word(old, name, old_text, new_text, every=True)
                count += found
            else:
                new = edited(
                    old, partial(in_cells, change=change, only=True) if notebook else change
                )
                check_stand_ins(old, new, context.run.redact)
        except NotFound:
            continue
        except DocumentError:  # damaged, or the lock file that Word keeps beside an open one
            passed.append(name)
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


def _current(
    context: ToolContext, path: Path, create: bool, document: bool = False
) -> bytes | None:
    if create and not os.path.lexists(path):
        require_parent(context.workspace, path)
        return None
    require_file(context.workspace, path)
    name = context.workspace.show(path)
    most = DOCUMENT_BYTES if document else EDIT_BYTES
    if path.stat().st_size > most:
        raise ToolError(f"{name} is over {most // 10**6} MB, too large to edit.")
    data = path.read_bytes()
    # read_file showed a conversion, and text written back would destroy the document.
    if not document and _is_converted(data):
        raise ToolError(f"{name} is not plain text, so it cannot be edited. {CAN_BE_MADE}")
    return data


def _is_converted(data: bytes) -> bool:
    return is_document(data[:HEAD], "") and not data.startswith(b"{")


def _plan(
    context: ToolContext,
    planned: Sequence[Change],
    title: str,
    done: str,
    again: Callable[[bytes], bytes] | None = None,
) -> Plan:
    """`again` makes the change anew, for a file that is no longer as it was."""
    diff = "".join(unified(change.name, change.old, change.new) for change in planned)
    paths = [change.path for change in planned]
    links = other_names(context.workspace, paths)

    def checked(change: Change) -> Change:
        now = _current(context, change.path, change.old is None, _is_converted(change.new))
        if now != change.old:
            if not again:
                raise ToolError(
                    f"{change.name} was changed by someone else meanwhile. Read it again."
                )
            change = Change(change.path, change.name, now, again(now or b""))
        if change.old not in (None, change.new) and not os.access(change.path, os.W_OK):
            raise ToolError(f"{change.name} is read-only.")
        return change

    def run() -> ToolOutput:
        if len(planned) > 1:  # one that fails must do so before any is written
            for change in planned:
                checked(change)
        notes: list[str] = []
        written: set[Path] = set()
        for change in planned:
            context.run.cancel.check()
            twins = links.get(change.path, [])
            if change.old == change.new or written.intersection(twins):
                continue
            try:
                with locked(change.path.parent):
                    change = checked(change)
                    notes += _notes(change, [context.workspace.show(twin) for twin in twins])
                    save(context, change, keep_links=bool(twins))
            except (OSError, ToolError) as error:
                cause = str(error)
                if isinstance(error, OSError):
                    cause = f"{error.strerror}: {change.name}."
                if written:
                    cause += f" {counted(len(written), 'file')} had been changed by then."
                raise ToolError(cause) from None
            written.add(change.path)
        return ToolOutput("\n".join([done, *notes]), diff if written else "")

    writes = tuple(dict.fromkeys(chain(paths, *links.values())))
    return Plan(
        "write", run, title, diff, writes=writes, kind="diff", changes=tuple(planned), timeout=None
    )


def _notes(change: Change, twins: Sequence[str]) -> list[str]:
    """What the writer should know of a change, beyond that it was made."""
    notes = []
    if error := broken_by(change.name, change.old, change.new):
        notes.append(f"It now has a syntax error: {error}")
    if change.old is None:
        return notes
    if twins:
        notes.append(f"It is the same file as {listed(twins)}, which changed with it.")
    elif change.path.stat().st_nlink > 1:
        notes.append(
            f"{change.name} was a hard link to an outside or ignored file, which is unchanged."
        )
    if _is_converted(change.new):
        return notes
    was, now = decode(change.old).encoding, decode(change.new).encoding
    if was != now == "utf-8" and not change.new.isascii():
        notes.append(f"{change.name} is now in UTF-8, as {was} cannot hold the new text.")
    return notes
