"""`tyke batch [AGENT] [INPUT]`: the same agent on every line, row or file."""

import argparse
import signal
import sys
import time
from collections import deque
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from tyke.agent.session import Session
from tyke.batch import inputs
from tyke.batch.output import ItemRow, as_json
from tyke.batch.run import JOBS, Batch, BatchJob, ItemFailure, Tally
from tyke.config.options import Options
from tyke.core.cancel import CancelToken
from tyke.core.errors import UsageError
from tyke.core.events import Event, Notice, RunIO
from tyke.core.schema import nullable
from tyke.core.text import escape_controls
from tyke.documents.tables import is_table
from tyke.frontends.cli.flags import add_run_flags, level_from, options_from, positive
from tyke.frontends.terminal.lines import money
from tyke.frontends.terminal.questions import terminal_ask
from tyke.frontends.terminal.screen import Screen
from tyke.spec.agent_file import header_file, is_short_schema
from tyke.spec.lookup import BUNDLED, find
from tyke.tools import gate

MOST_FAILURES = 5  # that are told one by one; the output has them all


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("agent", nargs="?", metavar="AGENT", help="may be left out with --schema")
    add("inputs", nargs="*", metavar="INPUT", help="lines, .jsonl, .csv, .xlsx or files (stdin)")
    add("--prompt", default="", metavar="TEXT", help="what to ask, with columns in {braces}")
    add("-o", "--output", metavar="FILE", help="JSON Lines, .csv or .xlsx (default: stdout)")
    add(
        "-j", "--jobs", type=positive(int), metavar="N", help=f"items at once on a machine ({JOBS})"
    )
    add("--limit", type=positive(int), metavar="N", help="try the first N items")
    add("--restart", action="store_true", help="drop this batch's earlier answers")
    add("--as", dest="kind", choices=inputs.ENDINGS, help="what the input is, whatever its name")
    add("--sheet", metavar="NAME", help="the sheet of a workbook")
    add("--ray", nargs="?", const="auto", metavar="ADDRESS", help="run on a Ray cluster")
    add_run_flags(parser)


def main(args: argparse.Namespace) -> int:
    options = _options(args)
    if not args.inputs and (sys.stdin is None or sys.stdin.isatty()):
        raise UsageError("There is no input. Name a file or a pattern, or pipe lines in.")
    out, watched = sys.stdout.buffer, sys.stdout.isatty()

    def deliver(row: ItemRow) -> None:
        if not path:
            if watched:
                screen.status("")
            out.write(escape_controls(as_json(row).decode()).encode() if watched else as_json(row))
            out.flush()

    path = None if args.output in (None, "-") else Path(args.output).expanduser().resolve()
    job = BatchJob(args.prompt, path, args.jobs, args.limit, args.max_cost, args.restart, args.ray)
    ours = [job.beside(ending) for ending in ("", ".state", ".state-wal", ".files")]
    with redirect_stdout(sys.stderr):  # whatever a user's function prints is no row
        cancel = CancelToken()
        ask = terminal_ask(cancel)  # for a download or an endpoint; no item asks anything
        session = Session(options, ask=ask)
        screen = Screen(level_from(args, session.settings.peek("LOG_LEVEL")))
        session = session.with_options(debug=screen.level == "debug")
        for warning in session.warnings:
            screen.emit(Notice(warning, "warn"))
        bar = _BatchProgress(screen)
        with Batch(session, job, RunIO(bar.emit, ask, cancel)) as batch:
            wanted, tally = batch.template.wanted, batch.tally
            if len(args.inputs) == 1 and Path(args.inputs[0]).is_file():  # its rows are the items
                gate.require_attachment(batch.gate, Path(args.inputs[0]))
            screen.status("Reading the input…")
            items = inputs.read(args.inputs, args.kind, args.sheet, wanted, ours, screen.say)
            try:
                batch.prepare(items)
            finally:
                screen.status("")
            if not tally.total:
                raise UsageError("The input has no items.")
            session.settings.ask = None
            _stop_gently(cancel)
            try:
                batch.run(deliver, bar.show)
            finally:
                if not isinstance(sys.exception(), BrokenPipeError):
                    screen.say(_summary(tally))
    unfinished = tally.statuses.keys() - {"done"}
    return 3 if unfinished == {"unapproved"} else 1 if unfinished else 0


def _options(args: argparse.Namespace) -> Options:
    """If the first word is no agent, it is moved to the inputs."""
    options = replace(options_from(args), log=False)
    if options.schema is None:
        if not args.agent or (not args.inputs and _is_input(args, short=False)):
            raise UsageError("Name an agent first, or the fields to find: --schema 'name, age int'")
        return options
    if short := is_short_schema(args.schema, Path.cwd()):
        options = replace(options, schema=nullable(options.schema))
    if args.agent:
        if not _is_input(args, short):
            return options
        args.inputs.insert(0, args.agent)
    return replace(options, agent=str(BUNDLED / "extractor.agent"))


def _is_input(args: argparse.Namespace, short: bool) -> bool:
    """Whether the first word is an input, and no agent."""
    first = Path(args.agent).expanduser()
    if first.suffix == ".agent":
        return False
    if not first.is_file():  # even a folder's name may be an agent's too
        with suppress(UsageError):
            find(args.agent, Path(args.cwd or ".").resolve())
            return False
    if first.is_dir():
        return not header_file(first)
    if first.is_file() and first.suffix in (".md", ".txt"):  # either may be an agent's file
        if not args.inputs:
            return short and not _is_piped()
        after = Path(args.inputs[0])  # the shell gives a pattern's files one after another
        return short and after.is_file() and after.parent == first.parent and not is_table(after)
    if first.is_file():
        return first.suffix != "" or not args.inputs
    return args.agent == "-" or any(sign in args.agent for sign in "*?/")


def _is_piped() -> bool:
    return bool(sys.stdin and not sys.stdin.isatty() and sys.stdin.buffer.peek(1))  # type: ignore[union-attr]


def _stop_gently(cancel: CancelToken) -> None:
    """A KeyboardInterrupt could fall between an answer and its saving. The second signal is one."""

    def stop(number: int, _: object) -> None:
        signal.signal(number, signal.default_int_handler)
        cancel.cancel()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)


class _BatchProgress:
    def __init__(self, screen: Screen) -> None:
        self._screen, self._failures = screen, 0
        self._told: deque[str] = deque(maxlen=20)
        self._pause = 0.1 if screen.live else 30
        self._shown = time.monotonic()

    def emit(self, event: Event) -> None:
        """A notice that many items give at once is told once."""
        if isinstance(event, Notice) and not self._screen.shows("verbose"):
            failure = isinstance(event, ItemFailure)
            self._failures += failure
            if event.text in self._told or (failure and self._failures > MOST_FAILURES):
                return
            self._told.append(event.text)
        self._screen.emit(event)

    def show(self, tally: Tally) -> None:
        if (now := time.monotonic()) < self._shown + self._pause:
            return
        self._shown, ran = now, tally.statuses.total()
        rate, over = ran / (now - tally.started), tally.kept + ran
        left = timedelta(seconds=round((tally.total - over) / rate)) if ran else "?"
        pace = f"{rate:,.1f}/s" if rate >= 1 else f"{rate * 60:.1f}/min"
        line = f"{over:,}/{tally.total:,} · {pace} · {left} left"
        line += f" · {ran - tally.statuses['done']:,} failed · {_cost(tally)}"
        if self._screen.live:
            size = max(0, min(20, self._screen.width - len(line) - 2))
            self._screen.status(f"{('━' * (size * over // tally.total)).ljust(size, '─')} {line}")
        else:
            self._screen.say(line)


def _summary(tally: Tally) -> str:
    counts = {
        "done": 0,
        **tally.statuses,
        "not run": tally.total - tally.kept - tally.statuses.total(),
    }
    counts["done"] += tally.kept
    words = ", ".join(f"{number:,} {status}" for status, number in counts.items() if number)
    again = "" if counts["done"] == tally.total else ". The same command does the rest."
    return f"{words} · {_cost(tally)} · {time.monotonic() - tally.started:.1f} s{again}"


def _cost(tally: Tally) -> str:
    return money(tally.spent if tally.priced else None)
