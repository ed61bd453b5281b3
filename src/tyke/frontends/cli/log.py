"""`tyke log`: lists, searches and shows conversations."""

import argparse
import json
import sys
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path

from tyke.agent import logs
from tyke.core.codec import decode, redacted
from tyke.core.conversation import records
from tyke.core.errors import UsageError
from tyke.core.limits import UsageLimits
from tyke.core.messages import Image, Json, Message
from tyke.core.text import escape_controls
from tyke.frontends.cli.flags import positive
from tyke.frontends.terminal.lines import MARKS, call_line, shorten, table, totals
from tyke.models.prices import price
from tyke.safety.secrets import Secrets

EXCERPT = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("id", nargs="?", metavar="ID", help="show this conversation; `last` is the latest here")
    add("-n", type=positive(int), default=20, help="how many to list (20)")
    add("--all", action="store_true", help="list those of every workspace")
    add("--search", nargs="+", metavar="WORDS", help="list those that match, best first")
    add("--json", action="store_true", help="print the records of ID, or of the latest")
    add("--cwd", type=Path, default=Path(), metavar="DIR", help="the workspace")


def main(args: argparse.Namespace) -> int:
    root = args.cwd.resolve()
    if args.search:
        if args.id or args.json:
            raise UsageError("--search lists conversations, so it takes no ID and no --json.")
        return _search(" ".join(args.search), None if args.all else root, args.n)
    if not args.id and not args.json:
        paths = islice(logs.newest(None if args.all else root), args.n)
        print(table(map(row, paths)) or "No conversations yet.")
        return 0
    path = logs.locate(root, args.id or "")
    if args.json:
        for record in _records(path):
            print(json.dumps(record))
        return 0
    messages = _read(path)[1]
    for message in messages:
        print(escape_controls(_shown(message)), end="\n\n")
    print(_totals(messages))
    return 0


def row(path: Path) -> list[str]:
    agent, messages = _read(path)
    return [path.stem, _when(path), agent, shorten(messages[0].text, 40), _totals(messages)]


def _search(words: str, root: Path | None, limit: int) -> int:
    """Ranks conversations by what was said in them. Tools' results would drown that out."""
    from tyke.documents.search.passages import best_sentences
    from tyke.documents.search.terms import rank

    paths, redact = (
        list(logs.newest(root))[::-1],
        Secrets().redact,
    )  # of two that tie, the later wins

    def said(path: Path) -> str:
        spoken = (r for r in records(path) if r["type"] == "message" and r["role"] != "tool")
        return redact("\n".join(decode(record).text for record in spoken))

    rows = []
    for path in (paths[at] for at in rank(map(said, paths), words, limit)):
        excerpt = " ".join(best_sentences(said(path), words, EXCERPT)[1].split())
        rows.append([path.stem, _when(path), _read(path)[0], shorten(excerpt, EXCERPT)])
    if not rows:
        hint = " Add --all to search every workspace." if root else ""
        print(f"No conversation has those words.{hint}", file=sys.stderr)
        return 1
    print(table(rows))
    return 0


def _when(path: Path) -> str:
    return datetime.fromtimestamp(path.stat().st_mtime).strftime("%Y-%m-%d %H:%M")


def _records(path: Path) -> Iterator[Json]:
    """A secret may have been stored only after it was said."""
    redact = Secrets().redact
    return (redacted(record, redact) for record in records(path))


def _read(path: Path) -> tuple[str, list[Message]]:
    agent, messages = "", []
    for record in _records(path):
        if record["type"] in ("message", "summary"):
            messages.append(decode(record))
        elif record.get("key") == "setup":
            agent = Path(record["value"]["agent"]).stem
    return agent or "tyke", messages


def _shown(message: Message) -> str:
    if message.results:
        result = message.results[0]
        return f"{MARKS.get(result.status, '·')} {result.name}: {result.text}"
    calls = [f"· {call_line(call, 200)}" for call in message.calls]
    images = [f"({part.media_type})" for part in message.parts if isinstance(part, Image)]
    return "\n".join(filter(None, [f"[{message.author or 'you'}]", message.text, *images, *calls]))


def _totals(messages: list[Message]) -> str:
    limits = UsageLimits(price=price)
    for message in messages:
        if message.usage:
            limits.add(message)
    return totals(limits.usage, limits.cost)
