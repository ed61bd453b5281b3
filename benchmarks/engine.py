"""Measures the embedded engine: its speed by model and thread count, and a saved prefix's worth.

python benchmarks/engine.py [MODEL ...] [--threads N ...] [--prefix TOKENS]
"""

import argparse
import os
import tempfile
import time

from tyke.core.events import RunIO
from tyke.core.messages import user
from tyke.core.model import Request
from tyke.models.embedded import Embedded, gguf_path
from tyke.models.embedded.engine import Engine, call, prefix_dir
from tyke.models.embedded.names import FALLBACK

MOST = 0.25  # of the time that computing a prefix takes


def speed(path):
    """Prompt and generated tokens a second, by the server's own clock."""
    engine, io = Engine.of(path), RunIO()
    body = {"prompt": list(range(1000, 1120)), "n_predict": 45, "ignore_eos": True}
    try:
        with engine.slot(io) as (server, _):
            timings = call(server, "/completion", body, io.cancel)["timings"]
    finally:
        engine.stop()
    return timings["prompt_per_second"], timings["predicted_per_second"]


def first_token(path, request):
    """Seconds to start a new server, then from the request to its first token; and the usage."""
    model, io = Embedded(str(path)), RunIO()
    try:
        start = time.perf_counter()
        model.connect(io)
        ready = time.perf_counter()
        usage = model.reply(request, io).usage
        return ready - start, time.perf_counter() - ready, usage
    finally:
        Engine.of(path).stop()


def prefix(path, tokens):
    rules = "Keep each answer short and check it first. " * (tokens // 9)
    request = Request([("rules", rules)], [user("Hello.")], max_tokens=1)
    _, computed, _ = first_token(path, request)
    start, loaded, usage = first_token(path, request)
    size = sum(file.stat().st_size for file in prefix_dir().iterdir())
    print(f"\n{path.name}: the server starts in {start:.1f} s")
    print(f"first token after a prefix of {usage.cached:,} tokens ({size / 1e6:.0f} MB on disk):")
    print(f"computed {computed:.1f} s, loaded {loaded:.2f} s, ratio {loaded / computed:.3f}")
    return loaded / computed


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", default=[FALLBACK])
    parser.add_argument("--threads", nargs="+", default=["0"], help="0 is the default count")
    parser.add_argument("--prefix", type=int, default=1000)
    args = parser.parse_args()
    paths = [gguf_path(name.removeprefix("local:")) for name in args.models]
    with tempfile.TemporaryDirectory() as home:
        os.environ["TYKE_HOME"] = os.environ["XDG_CACHE_HOME"] = home
        print(f"{'model':40} threads  prompt/s  generated/s")
        for path in paths:
            for threads in args.threads:
                os.environ["TYKE_ENGINE_THREADS"] = threads
                reading, writing = speed(path)
                print(f"{path.name:40} {threads:>7} {reading:9.1f} {writing:12.1f}", flush=True)
        del os.environ["TYKE_ENGINE_THREADS"]
        return prefix(paths[0], args.prefix) > MOST


if __name__ == "__main__":
    raise SystemExit(main())
