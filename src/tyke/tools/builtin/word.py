"""Plans to write, add to or edit a Word file."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tyke.core import parts
from tyke.core.errors import ToolError
from tyke.core.text import listed
from tyke.documents import worker
from tyke.documents.errors import DocumentError
from tyke.documents.read import parse
from tyke.documents.write import ending
from tyke.safety.plan import Plan
from tyke.tools import gate
from tyke.tools.base import ToolContext
from tyke.tools.builtin.formats import EditRequest
from tyke.tools.builtin.replace import check_stand_ins, in_word
from tyke.tools.builtin.rewrite import DOCUMENT_BYTES, counted, rewrite
from tyke.tools.locate import locate, require_file

ZIP = b"PK\x03\x04"


def write(context: ToolContext, path: str, content: str, append: bool) -> Plan:
    parts.require("mdit_py_plugins")
    from tyke.documents.write import word, word_markdown, word_styles

    target = locate(context.workspace, path, new=True)
    name = context.workspace.show(target)
    sources = word_markdown.pictures(content)
    remote = [each for each in sources if word_markdown.is_url(each)]
    files = {each: _picture(context, target, each) for each in sources if each not in remote}
    if sum(file.stat().st_size for file in files.values()) > DOCUMENT_BYTES:
        raise ToolError(f"The pictures come to over {DOCUMENT_BYTES // 10**6} MB.")
    pictures = {source: file.read_bytes() for source, file in files.items()}
    done = ""

    def change(old: bytes) -> bytes:
        nonlocal done
        done = f"{'Changed' if old else 'Created'} {name}."
        if old and append:
            _require_word(old, name)
            done = f"Added {counted(len(content.splitlines()), 'line')} to {name}."
        else:
            _check_overwrite(old, name, content, context.run.redact)
            old = word_styles.blank(ending(target))
        if remote:
            done += f" Pictures are never fetched, so these are links: {listed(remote)}."
        return worker.call(name, word.append, old, content, pictures)

    plan = rewrite(
        context,
        path,
        change,
        True,
        lambda: done,
        from_memory=not append,
        appends=append,
        document=True,
    )
    return replace(plan, reads=(*plan.reads, *files.values()))


def edit(context: ToolContext, path: str, *requests: EditRequest) -> Plan:
    """Several requests are all carried out, or none is."""
    done = ""

    def change(data: bytes) -> bytes:
        nonlocal done
        _require_word(data, path)
        for number, (old, new, every, line, _) in enumerate(requests, 1):
            if line and not old:
                old = _line(data, path, line)
                check_stand_ins(old.encode(), new.encode(), context.run.redact)
            try:
                data, count = in_word(data, path, old, new, every, line)
            except ToolError as error:
                if len(requests) == 1:
                    raise
                raise ToolError(f"Hunk {number} failed, so none was applied. {error}") from None
            if every:
                done = f"Replaced {counted(count, 'occurrence')} in {path}."
        return data

    by_line = not all(request.old_text for request in requests)
    return rewrite(context, path, change, report=lambda: done, from_memory=by_line, document=True)


def _picture(context: ToolContext, document: Path, source: str) -> Path:
    """Beside the document, as in Markdown, or else from the workspace, as in other tools."""
    path = locate(context.workspace, str(document.parent / source))
    if not path.exists():
        path = locate(context.workspace, source)
    if not gate.may_read(context, path):
        reason = gate.check(context, path, hooks=False).reason or "Read it with read_file first."
        raise ToolError(f"{source} may not be read, so nothing was written. {reason}")
    require_file(context.workspace, path)
    return path


def _require_word(data: bytes, name: str) -> None:
    if not data.startswith(ZIP):
        parse(data, name)  # it says so, if the file needs a password
        raise ToolError(f"{name} is not a Word file inside. Make it anew with write_file.")


def _check_overwrite(old: bytes, name: str, content: str, redact: Callable[[str], str]) -> None:
    """read_file shows no formatting, so text that is written back would lose it unseen."""
    from tyke.documents.write.word_styles import is_made_here

    if b"\0" not in old:
        return
    if not old.startswith(ZIP) or not worker.call(name, is_made_here, old):
        raise ToolError(
            f"Writing {name} anew would lose its formatting. Change it with edit_file, "
            "add to it with append, or write another file."
        )
    with suppress(DocumentError):  # it has no text
        check_stand_ins(parse(old, name).text.encode(), content.encode(), redact)


def _line(data: bytes, name: str, number: int) -> str:
    lines = parse(data, name).text.removesuffix("\n").split("\n")
    if not 0 < number <= len(lines):
        raise ToolError(f"There is no line {number}: the last is {len(lines)}.")
    if not lines[number - 1]:
        raise ToolError(f"Line {number} only stands between two paragraphs.")
    return lines[number - 1]
