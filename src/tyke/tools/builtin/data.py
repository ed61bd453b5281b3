"""The tool that ranks passages, and the wording of what it finds.

What it needs is imported when it runs.
"""

import os
import stat
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tyke.core.errors import ToolError
from tyke.core.text import listed
from tyke.documents.read.containers import holder
from tyke.safety.plan import Plan, ToolOutput
from tyke.tools import gate
from tyke.tools.base import ToolContext
from tyke.tools.locate import locate
from tyke.tools.walk import HIDDEN, LINK, walk

if TYPE_CHECKING:
    from tyke.documents.search import Corpus, Found

MOST_FILES = 200_000


def search_files(context: ToolContext, query: str, path: str = ".") -> Plan:
    """Find the passages about a topic in a folder or a long document, best first."""
    top = locate(context.workspace, path)
    name = context.workspace.show(top)

    def run() -> ToolOutput:
        return found_output(search_in(context, top, query), "" if top.is_dir() else name)

    return Plan("read", run, f"Search {name}", query, reads=(top,), timeout=None)


def search_in(context: ToolContext, top: Path, query: str) -> "Found":
    # A small window gets fewer and shorter passages, and none is clipped.
    limit, chars = (8, 700) if context.room >= 16_000 else (3, min(400, context.room // 6))
    if context.capabilities.small:
        limit, chars = 3, 160
    options = {"check": context.run.cancel.check, "redact": context.run.redact}
    found, *others = (
        find_passages(context, each, query, limit=limit, chars=chars, **options)
        for each in context.workspace.searched(top)
    )
    for other in others:  # each has an index of its own, so their scores cannot be compared
        found = replace(
            found,
            passages=found.passages + other.passages,
            files=found.files + other.files,
            pending=found.pending + other.pending,
            unsearched={**found.unsearched, **other.unsearched},
            skipped={**found.skipped, **other.skipped},
        )
    return found


def find_passages(context: ToolContext, top: Path, query: str, **options: Any) -> "Found":
    """Searches what the gate lets through under the resolved `top`, as `best_passages` does."""
    from tyke.documents.search import Corpus, best_passages
    from tyke.documents.search.terms import match_expression

    workspace = context.workspace
    on_disk = holder(top) or top
    if not on_disk.exists():
        raise ToolError(f"{workspace.show(top)} does not exist. Leave out path to search all.")
    if not match_expression(query):
        raise ToolError("The query has no words. Use grep to find signs.")
    folder = top if top.is_dir() else top.parent
    prefix = "" if folder == workspace.root else workspace.show(folder).rstrip("/") + "/"
    hidden = "/." in "/" + workspace.show(top) and top != workspace.root
    corpus = Corpus(top, prefix, private=hidden)
    if top.is_dir():
        withheld = _survey(context, corpus)
        if any(guard.guards_reads() for guard in context.guards):
            withheld.update([gate.GUARDED])
    else:
        withheld = {}
        corpus.add(top.name, on_disk.stat())
    while True:
        found = best_passages(corpus, query, **options)
        names = dict.fromkeys(passage.path.removeprefix(prefix) for passage in found.passages)
        refused = [name for name in names if not gate.may_read(context, folder / name)]
        if not refused:
            return replace(found, unsearched={**withheld, **found.unsearched})
        corpus.refused.update(refused)


def _survey(context: ToolContext, corpus: "Corpus") -> dict[str, str]:
    """Fills `corpus`. Returns the files that rules keep out of it, with the reason."""
    workspace, withheld = context.workspace, {}
    prefix, folder = corpus.prefix, os.path.join(corpus.top, "")
    for shown in walk(workspace, corpus.top, on_skip=corpus.skipped.__setitem__):
        name = os.path.join(workspace.root, shown).removeprefix(folder)
        if (start := f"{os.sep}{name}".find(f"{os.sep}.")) >= 0:
            corpus.skipped[prefix + name[:start] + name[start:].split(os.sep)[0]] = HIDDEN
            continue
        if len(corpus.stamps) == MOST_FILES:
            break
        try:
            status = os.lstat(folder + name)
        except OSError:  # it has just been deleted
            continue
        if stat.S_ISLNK(status.st_mode):  # it may lead outside the workspace
            corpus.skipped[shown] = LINK
        elif workspace.permissions and gate.check(context, Path(folder + name), hooks=False).reason:
            withheld[shown] = gate.RULED
        else:
            corpus.add(name, status)
    return withheld


def found_output(found: "Found", name: str) -> ToolOutput:
    """`name` is that of the one file that was searched, or empty for a folder."""
    notes = list(_not_searched(found.unsearched))
    if found.pending:
        notes.append(f"{found.pending:,} files are not indexed yet. Search again to go on.")
    if found.files == MOST_FILES:
        notes.append(f"Only the first {MOST_FILES:,} files were searched. Narrow it with path.")
    text = "\n\n".join(map(str, found.passages))
    if not text:
        files = "1 file" if found.files == 1 else f"{found.files:,} files"
        text = f"None of those words is in {name or files}. Try other words for the same thing."
        notes += _not_searched(found.skipped)  # most folders have some, which would be clutter
    text += "".join(f"\n({note})" for note in notes)
    return ToolOutput(text, empty=not found.passages, data=found)


def _not_searched(reasons: Mapping[str, str]) -> Iterator[str]:
    from tyke.documents.search.index import TOO_LONG

    groups = defaultdict(list)
    for name, why in reasons.items():
        groups[f"{why} Use grep or query_table." if why == TOO_LONG else why].append(name)
    for why, names in islice(groups.items(), 5):
        yield f"Not searched: {listed(names, 3)}{': each' if len(names) > 1 else ''} {why}"
    if rest := sum(map(len, list(groups.values())[5:])):
        yield f"{rest:,} more files could not be searched."
