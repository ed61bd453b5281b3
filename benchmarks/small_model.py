"""Scores a small model on a set of tasks, and times them against the engine's own speed.

python benchmarks/small_model.py [SET|FILE.jsonl] [-m MODEL] [-k REGEX] [-v]

The sets are everyday, held-out, paraphrases, absent and short. Nothing is downloaded, so pull the
model first, and the embedding model too (docs/search.md).
"""

import argparse
import os
import re
import socket
import sys
import textwrap
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tyke.agent.authoring.evals import attempt, read_tasks
from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core.events import Notice, RunIO
from tyke.core.messages import Message, user
from tyke.core.model import Request
from tyke.models.embedded.names import FALLBACK

TASKS = Path(__file__).with_name("tasks")
PROMPT, GENERATED = 200, 60  # a median task should take no longer than these tokens do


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


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="?", default="everyday")
    parser.add_argument("-m", "--model", default=f"local:{FALLBACK}")
    parser.add_argument("-k", "--only", default="", help="a regular expression for tasks' names")
    parser.add_argument("--tools", default="default")
    parser.add_argument("--tool-mode", default="auto")
    parser.add_argument("--timeout", type=float, default=180, help="seconds for a task")
    parser.add_argument(
        "--timed", action="store_true", help="compare with an embedded engine's speed"
    )
    parser.add_argument(
        "-v", dest="verbose", action="count", default=0, help="show failures; twice: all"
    )
    args = parser.parse_args()
    options = {"model": args.model, "tool_mode": args.tool_mode, "tools": args.tools.split(",")}
    options |= {"mode": "yolo", "offline": True, "log": False, "max_turns": 8}

    with socket.socket() as held, TemporaryDirectory() as scratch:
        held.bind(("127.0.0.1", 0))  # a search or a fetch goes nowhere
        for name in ("SEARXNG_URL", "http_proxy", "https_proxy"):
            os.environ[name] = f"http://127.0.0.1:{held.getsockname()[1]}"
        tasks = [t for t in tasks_named(args.tasks, Path(scratch)) if re.search(args.only, t.name)]
        session = Session(Options(**options, timeout=args.timeout))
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
