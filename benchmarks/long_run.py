"""Long scripted runs: no request may overflow, and the CPU of a step must follow its request.

    python benchmarks/long_run.py [--window 8192] [--steps 2000 ...] [--words 300] [--profile]

The server counts a token for every three bytes, more than tyke's own estimate, and reports that.
The peer is `json.dumps` of each request, the least that a client without a cache would pay.
"""

import argparse
import cProfile
import json
import os
import resource
import sys
import tempfile
import time
from contextlib import nullcontext
from itertools import count
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from scripted import Server, call, reply

from tyke.agent.session import Session
from tyke.config.options import Options


def run(steps, args):
    sizes, peer, numbers = [], [], count()

    def page(n: int) -> str:
        """Fetch a page."""
        return f"page {n} " + "words " * (n % 7 * args.words // 3)

    def play(body):
        began = time.thread_time()
        sizes.append(len(json.dumps(body)) // 3)
        peer.append(time.thread_time() - began)
        if "tools" not in body:
            return "Many pages were read, and there are more to read."
        n = next(numbers)
        return reply(call("page", n=n) if n < steps else "done", usage=(sizes[-1], 10))

    with tempfile.TemporaryDirectory() as work, Server(keep=False) as server:
        os.environ.update(TYKE_HOME=work, OPENAI_BASE_URL=server.url)
        server.default = play
        (folder := Path(work, "folder")).mkdir()
        options = Options(cwd=folder, model="openai:mock", max_turns=steps + 1, window=args.window)
        session = Session(options, functions=[page])
        began = time.thread_time()
        with cProfile.Profile(time.thread_time) if args.profile else nullcontext() as profile:
            end = session.send("Read every page.")
        cpu = time.thread_time() - began
    if profile:
        profile.print_stats("cumtime")
    if end.status != "done" or max(sizes) > args.window:
        sys.exit(f"{end.status} {end.error}; the largest request had {max(sizes):,} tokens")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(
        f"{steps:6,} steps: {cpu:6.2f} s, {cpu / steps * 1e3:.2f} ms a step, "
        f"{cpu / sum(peer):.2f}× the peer; requests average {sum(sizes) // len(sizes):,} tokens; "
        f"peak {peak / (2**20 if sys.platform == 'darwin' else 2**10):.0f} MiB"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--window", type=int, default=8_192)
    parser.add_argument("--steps", type=int, nargs="+", default=[2_000])
    parser.add_argument("--words", type=int, default=300, help="in an average result")
    parser.add_argument("--profile", action="store_true")
    args = parser.parse_args()
    for steps in args.steps:
        run(steps, args)


if __name__ == "__main__":
    main()
