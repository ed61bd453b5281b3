"""Scores a small model on a set of tasks, and times them against the engine's own speed.

python benchmarks/small_model.py [SET|FILE.jsonl] [-m MODEL] [-k REGEX] [-v]

The sets are everyday, held-out, paraphrases, absent and short. Nothing is downloaded, so pull the
model first.
"""

import argparse
import os
import re
import socket
import sys
import textwrap
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tyke.agent.authoring.evals import attempt, read_tasks
from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core.events import Notice, RunIO
from tyke.core.messages import Message, ToolCall, Usage, user
from tyke.core.model import Request
from tyke.models.embedded.names import FALLBACK
from tyke.tools.extension import Extension

TASKS = Path(__file__).with_name("tasks")
PROMPT, GENERATED = 400, 50  # a median look-up should take no longer than these tokens do


def yardstick(model):
    """Seconds for about that many tokens."""
    words = " ".join([os.urandom(1).hex(), *["and"] * (PROMPT - 20)])
    request = Request([], [user(words)], max_tokens=GENERATED, options={"ignore_eos": True})
    started = time.monotonic()
    model.reply(request, RunIO())
    return time.monotonic() - started


def tasks_named(name, scratch):
    if name in ("everyday", "held-out", "paraphrases", "absent"):
        sys.path.append(str(TASKS))
        import everyday

        everyday.write(scratch)
        return read_tasks(scratch / f"{name}.jsonl")
    return read_tasks(Path(name) if name.endswith(".jsonl") else TASKS / f"{name}.jsonl")


def run(session, task, verbose):
    events = []
    trial = attempt(session, task, events.append)
    usage, verdict = trial.outcome.usage, "FAIL" if trial.failures else "pass"
    tokens = f"{usage.input - usage.cached:5} read {usage.output:4} generated"
    print(f"{task.name:12} {verdict} {trial.seconds:5.1f} s {tokens}", flush=True)
    if verbose > (not trial.failures):
        lines = [e.text for e in events if isinstance(e, Notice)]
        for message in (e for e in events if isinstance(e, Message)):
            lines += [message.content, *(f"{call.name} {call.args}" for call in message.calls)]
            lines += [result.text[:400] for result in message.results]
        lines += [failure[:160] for failure in trial.failures]
        print(textwrap.indent("\n".join(filter(None, lines)), "    "), flush=True)
    return trial


def add_arguments(parser):
    parser.add_argument("-m", "--model", default=f"local:{FALLBACK}")
    parser.add_argument("-k", "--only", default="", help="a regular expression for tasks' names")
    parser.add_argument("--tool-mode", default="auto")
    parser.add_argument("--timeout", type=float, default=600, help="seconds for a task")
    parser.add_argument("--timed", action="store_true", help="compare with the engine's speed")
    parser.add_argument("-v", dest="verbose", action="count", default=0, help="show the steps")


@contextmanager
def session_of(args):
    options = {"model": args.model, "tool_mode": args.tool_mode, "timeout": args.timeout}
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))  # a search or a fetch goes nowhere
        for name in ("SEARXNG_URL", "http_proxy", "https_proxy"):
            os.environ[name] = f"http://127.0.0.1:{held.getsockname()[1]}"
        os.environ["no_proxy"] = "127.0.0.1"
        yield Session(Options(**options, mode="yolo", offline=True, log=False, max_turns=8))


class Run(NamedTuple):
    root: Path
    text: str  # the last answer, or its error
    changed: list[str]
    seconds: float
    usage: Usage

    def __str__(self):
        tokens = f"{self.usage.input - self.usage.cached} read, {self.usage.output} generated"
        return f"{self.seconds:.1f} s, {tokens}: {self.text[:300]!r}"


class Brief(Extension):
    def __init__(self, tokens):
        self.tokens = tokens

    def before_request(self, context, request):
        return replace(request, max_tokens=self.tokens)


@contextmanager
def converse(session, files, messages, verbose, words=None):
    """One conversation in a workspace of its own. `words` limits a plain reply's tokens."""

    def show(event):
        if verbose and isinstance(event, Notice | ToolCall):
            print("    ", getattr(event, "text", event), flush=True)

    with TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        twin, started = session.fork(root, extensions=[Brief(words)]), time.monotonic()
        ends = [twin.send(message, emit=show) for message in messages]
        changed = [name for end in ends for name in end.changed]
        usage = sum((end.usage for end in ends), Usage())
        yield Run(root, ends[-1].text or ends[-1].error, changed, time.monotonic() - started, usage)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="?", default="everyday")
    add_arguments(parser)
    args = parser.parse_args()
    with session_of(args) as session, TemporaryDirectory() as scratch:
        tasks = [t for t in tasks_named(args.tasks, Path(scratch)) if re.search(args.only, t.name)]
        yards = [yardstick(session.model) for _ in range(2 * args.timed)][1:]  # the first loads it
        trials = [run(session, task, args.verbose) for task in tasks]
        yards += [yardstick(session.model) for _ in range(args.timed)]

    usages = [trial.outcome.usage for trial in trials]
    middle = median(trial.seconds for trial in trials)
    print(
        f"\n{sum(not t.failures for t in trials)} of {len(trials)} passed; medians: "
        f"{middle:.1f} s, {median(u.input - u.cached for u in usages):.0f} tokens read, "
        f"{median(u.output for u in usages):.0f} generated"
    )
    if yards:
        spread = f"{min(yards):.1f} to {max(yards):.1f} s"
        print(f"{PROMPT} + {GENERATED} tokens: {spread}; ratio {middle / median(yards):.2f}")


if __name__ == "__main__":
    main()
