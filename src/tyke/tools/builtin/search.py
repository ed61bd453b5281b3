"""The tools that find files, by name or by what they hold."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import chain, islice
from pathlib import Path
from unicodedata import normalize

from tyke.core.errors import ToolError
from tyke.core.text import listed
from tyke.documents.read import HEAD, LARGEST, PICTURES, image_type, is_document, read
from tyke.documents.read.containers import ENDINGS, holder, is_packed
from tyke.documents.read.document import BINARY, DocumentError, no_text
from tyke.safety.plan import TIMEOUT, Plan, ToolOutput
from tyke.safety.workspace import Workspace
from tyke.tools import gate
from tyke.tools.base import ToolContext
from tyke.tools.builtin.excerpt import plain_blocks, redacted_lines
from tyke.tools.locate import MOST_GLOBS, alternatives, locate
from tyke.tools.walk import IGNORED, LINK, walk

MOST_LINES = 200
MOST_CONTEXT = 20
LONGEST_LINE = 300
LINKED_FOLDER = "is a link to a folder. Give it as path to search it."
IMAGE = "is an image. Give it as path, or use search_files, to search its text."
# These are named only when nothing was found, as no one expects a match in them.
USUAL = (IGNORED, LINK, BINARY, IMAGE)

LineSearch = Callable[[str], re.Match[str] | None]
OnSkip = Callable[[str, str], None]


class Skipped:
    """The files that a search passed over, by reason."""

    def __init__(self) -> None:
        self.names: dict[str, dict[str, None]] = {}

    def add(self, name: str, reason: str) -> None:
        self.names.setdefault(reason, {})[name] = None

    def notes(self, found: bool) -> list[str]:
        groups = [item for item in self.names.items() if not found or item[0] not in USUAL]
        return [
            f"(Not searched: {listed([*names], 5)}. {'Each' if len(names) > 1 else 'It'} {reason})"
            for reason, names in groups[:10]
        ]


def list_files(context: ToolContext, path: str = ".", pattern: str = "") -> Plan:
    """List the files under a folder; pattern is a glob."""
    top, glob = _place(context.workspace, path, pattern)

    def run() -> ToolOutput:
        skipped = Skipped()
        names = chain.from_iterable(
            _matching(context.workspace, each, glob, skipped.add, folders=not glob)
            for each in context.workspace.searched(top)
        )
        return _capped(names, "No files match." if glob else "The folder is empty.", skipped)

    return Plan("read", run, f"List {context.workspace.show(top)}", reads=(top,))


def grep(
    call: ToolContext,
    pattern: str,
    path: str = ".",
    glob: str = "",
    ignore_case: bool = True,
    context: int = 0,
) -> Plan:
    """Search inside files for a regular expression."""
    top, glob = _place(call.workspace, path, glob)
    around, skipped = min(max(context, 0), MOST_CONTEXT), Skipped()

    def hits() -> Iterator[str]:
        search, alone = _searcher(normalize("NFC", pattern), ignore_case), not top.is_dir()
        find = partial(_hits, search=search, around=around, redact=call.run.redact)
        if not alone and any(guard.guards_reads() for guard in call.guards):
            skipped.add(*gate.GUARDED)
        opened = partial(_with_members, call)
        for name in chain.from_iterable(
            _matching(call.workspace, each, glob, skipped.add, opened=opened)
            for each in call.workspace.searched(top)
        ):
            call.run.cancel.check()
            file = top if name == call.workspace.show(top) else call.workspace.root / name
            try:
                if os.path.islink(file):  # it may lead outside
                    raise DocumentError(name, LINK)
                if call.workspace.permissions and gate.check(call, file, hooks=False).reason:
                    raise DocumentError(name, gate.RULED)
                if not alone and _is_picture(file):  # each would take seconds
                    raise DocumentError(name, IMAGE)
                if alone and _is_long_text(file):
                    yield from find(name, plain_blocks(file, name), False)
                    continue
                document = read(file, name)
                lines = find(name, document.pages, len(document.pages) > 1)
                if (first := next(lines, None)) and gate.may_read(call, file):
                    yield first
                    yield from lines
            except DocumentError as error:
                skipped.add(name, error.reason)
                continue
            if blank := [str(number) for number in document.blank_pages()]:
                skipped.add(f"{name}, page {listed(blank)}", no_text())

    title = f"Search {call.workspace.show(top)}"
    return Plan("read", lambda: _capped(hits(), "No matches.", skipped), title, reads=(top,))


def _with_members(context: ToolContext, names: Iterable[str], on_skip: OnSkip) -> Iterator[str]:
    """`names`, with the files of an archive in its place, and a mail's attachments after it."""
    for name in names:
        path = context.workspace.root / name if name.lower().endswith(ENDINGS) else None
        if not path or path.is_symlink() or gate.check(context, path, hooks=False).reason:
            yield name
            continue
        try:
            yield from _members(context.workspace, path)
        except DocumentError as error:
            on_skip(name, error.reason)


def _members(workspace: Workspace, path: Path) -> Iterator[str]:
    from tyke.documents.read.containers.members import Packed

    packed = Packed.at(path, workspace.show(path))
    for file in packed.files():
        if not workspace.denied(path / packed.inner(file)):
            yield file.name


def _hits(
    name: str,
    pages: Iterable[str],
    paged: bool,
    search: LineSearch,
    around: int,
    redact: Callable[[str], str],
) -> Iterator[str]:
    """As grep prints them: `name:7: match`, `name-8- context`, and `--` at a gap.

    Unless `paged`, `pages` are the pieces of one text.
    """
    first, last_shown = 1, 0  # line numbers, as read_file's offset counts them
    for page, text in enumerate(pages, 1):
        if paged:
            first += 1  # for the line that names the page
            if not text:
                continue
            text += "\n"
        if search(text := normalize("NFC", text)):
            lines = redacted_lines(text.removesuffix("\n"), redact)
            matching = (n for n in range(len(lines)) if search(lines[n]))
            found = list(islice(matching, MOST_LINES + 1))
            near = {n + step for n in found for step in range(-around, around + 1)}
            for n in sorted(n for n in near if 0 <= n < len(lines)):
                if around and last_shown and first + n > last_shown + 1:
                    yield "--"
                last_shown, match = first + n, search(lines[n])
                start = max(0, match.start() - LONGEST_LINE // 2) if match else 0
                mark = ":" if match else "-"
                where = f"[page {page}] " if paged else ""
                yield f"{name}{mark}{last_shown}{mark} {where}{lines[n][start:][:LONGEST_LINE]}"
        first += text.count("\n")


def _is_picture(path: Path) -> bool:
    if not path.is_file():  # it may be in an archive
        return path.name.lower().endswith(PICTURES)
    try:
        with path.open("rb") as file:
            return bool(image_type(file.read(HEAD)))
    except OSError:  # reading it will say why
        return False


def _is_long_text(path: Path) -> bool:
    if not path.is_file() or path.stat().st_size <= LARGEST:
        return False
    with path.open("rb") as file:
        return not is_document(file.read(HEAD), path.name)


def _searcher(pattern: str, ignore_case: bool) -> LineSearch:
    # On a slow pattern `re` holds up every thread, a chat's too. An exported agent has no other.
    engine = import_module("regex" if find_spec("regex") else "re")
    flags = engine.MULTILINE | (engine.IGNORECASE if ignore_case else 0)
    try:
        compiled = engine.compile(pattern, flags)
    except engine.error:
        compiled = engine.compile(re.escape(pattern), flags)  # `parse(` was meant as it stands
    search: LineSearch = compiled.search
    return search if engine is re else partial(compiled.search, timeout=TIMEOUT)


def _place(workspace: Workspace, path: str, glob: str) -> tuple[Path, str]:
    """The folder and the glob, though models put a glob in `path` and a whole path in `glob`."""
    top = locate(workspace, path)
    if "*" in path and not glob and (file := holder(top)):
        return file, top.relative_to(file).as_posix()
    if "*" in path and not glob and not top.exists():
        if (root := workspace.root_of(top)) and root != workspace.root:
            return root, top.relative_to(root).as_posix()
        top, glob = workspace.root, path
    if os.path.isabs(glob) or glob.startswith("../"):
        whole = Path(os.path.normpath(top / glob))
        if (root := workspace.root_of(whole)) and root != workspace.root:
            return root, "/" + whole.relative_to(root).as_posix()
    glob = glob.removeprefix(str(workspace.root))
    parts = glob.removeprefix("./").lstrip("/").split("/")
    for depth in range(len(parts) - 1, 0, -1):  # a walk follows no link, so it starts there
        if os.path.islink(link := top.joinpath(*parts[:depth])):
            return locate(workspace, str(link)), "/" + "/".join(parts[depth:])
    return top, glob


def _matching(
    workspace: Workspace,
    top: Path,
    glob: str,
    on_skip: OnSkip,
    folders: bool = False,
    opened: Callable[[Iterator[str], OnSkip], Iterator[str]] = lambda names, on_skip: names,
) -> Iterator[str]:
    """`opened` may add members of archives to a folder's files, before `glob` chooses."""
    if is_packed(top):
        yield from filter(_filter(glob, workspace.show(top) + "/"), _members(workspace, top))
        return
    if not top.exists():
        raise ToolError(f"{workspace.show(top)} does not exist. Leave out path to see all.")
    if not top.is_dir():
        yield workspace.show(top)
        return
    # `[lang]` is a folder's name in many web projects, so brackets are tried as typed first.
    for form in dict.fromkeys((re.sub(r"(?<!\\)([\[\]])", r"\\\1", glob), glob)):
        wanted = _filter(form, workspace.show(top) + "/")

        def skip(name: str, reason: str, wanted: Callable[[str], bool] = wanted) -> None:
            if name.endswith("/") or wanted(name):
                on_skip(name, reason)

        def keep(name: str, wanted: Callable[[str], bool] = wanted) -> bool:
            path = os.path.join(workspace.root, name)
            if glob and os.path.islink(path) and os.path.isdir(path):
                on_skip(f"{name}/", LINKED_FOLDER)
            return wanted(name)

        names = filter(keep, opened(walk(workspace, top, folders=folders, on_skip=skip), skip))
        if first := next(names, None):
            yield first
            yield from names
            return


def _filter(glob: str, prefix: str) -> Callable[[str], bool]:
    """Reads `glob` as a line of .gitignore, from the workspace or from the folder at `prefix`."""
    if not glob:
        return bool
    from pathspec import GitIgnoreSpec

    globs = [
        f"*{each}" if re.fullmatch(r"\.\w+", each) else each.removeprefix("./")
        for each in islice(alternatives(normalize("NFC", glob)), MOST_GLOBS)
    ]
    try:
        spec = GitIgnoreSpec.from_lines(["*", *globs] if glob.startswith("!") else globs)
    except (ValueError, re.error):
        raise ToolError(f"{glob} is not a glob. Use one such as *.py or src/**/*.ts.") from None
    return lambda name: any(
        spec.match_file(normalize("NFC", each)) for each in {name.removeprefix(prefix), name}
    )


def _capped(lines: Iterator[str], nothing: str, skipped: Skipped) -> ToolOutput:
    found = list(islice(lines, MOST_LINES + 1))
    if len(found) > MOST_LINES:
        found[-1] = f"[Only the first {MOST_LINES}. Narrow it with path or a pattern.]"
    text = "\n".join([*(found or [nothing]), *skipped.notes(bool(found))])
    return ToolOutput(text, empty=not found)
