"""Compares settings of the embedded engine by CPU time, on one thread. Linux only.

python benchmarks/engine_settings.py MODEL [--batch N ...] [--ngram N,M ...] [--llama-server PATH]

Each figure is a ratio to tyke's own settings in the same run: under 1 is faster.
"""

import argparse
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import xllamacpp

from tyke.core.cancel import CancelToken
from tyke.models.embedded import gguf_path
from tyke.models.embedded.backends import Program, ServerOptions, Wheel
from tyke.models.embedded.engine import EngineServer, call
from tyke.models.embedded.metadata import Metadata

CODE = """def total(orders, tax=0.2):
    net = sum(order.price * order.count for order in orders)
    return round(net * (1 + tax), 2)
"""
STEPS = """{"read_file":{"path":"orders.py"}}
{"grep":{"pattern":"tax","path":"shop/prices.py"}}
{"read_file":{"path":"shop/prices.py"}}
"""
# One reply copies its prompt, and the other has only the frame in common with it.
TASKS = {
    "copy": f"Repeat this with 0.2 changed to 0.25, and say nothing else:\n{CODE}",
    "calls": f"{STEPS}Write three more such lines: read a.txt, grep for cat in b.md, read c.csv.",
}


def cpu(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(path, jobs, batch=None, ngram=None, program=None):
    """CPU milliseconds a token, for each job."""

    class Changed(Wheel):
        def params(self, options):
            params = super().params(options)
            params.n_batch = params.n_ubatch = batch or params.n_batch
            if ngram:
                kind = xllamacpp.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE
                params.speculative.types, sizes = [kind], params.speculative.ngram_simple
                sizes.size_n, sizes.size_m = map(int, ngram.split(","))
            return params

    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    with tempfile.TemporaryDirectory() as folder:
        options = ServerOptions(str(path), Metadata.of(path).template, "key", 1, 1024, 1, folder)
        backend = Program(program, options, Path(folder)) if program else Changed(options)
        pid, costs = backend.pid if program else os.getpid(), {}

        def timed(route, body):
            before = cpu(pid)
            answer = call(EngineServer(pid, backend.url, "key"), route, body, CancelToken())
            return (cpu(pid) - before) * 1000, answer["timings"]

        try:
            timed("/completion", {"prompt": [999, 998], "n_predict": 1})  # maps the weights
            if "read" in jobs:
                spent, _ = timed("/completion", {"prompt": [*range(1000, 1256)], "n_predict": 0})
                costs["read"] = spent / 256
            for job in sorted(TASKS.keys() & jobs):
                body = {"messages": [{"role": "user", "content": TASKS[job]}], "temperature": 0}
                body["chat_template_kwargs"] = {"enable_thinking": False}
                timed("/v1/chat/completions", body | {"max_tokens": 1})
                spent, timings = timed("/v1/chat/completions", body | {"max_tokens": 40})
                costs[job] = spent / timings["predicted_n"]
        finally:
            backend.stop()
    return costs


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("--batch", nargs="+", type=int, default=[])
    parser.add_argument("--ngram", nargs="+", default=[], help="tokens to match, and to draft")
    parser.add_argument("--llama-server", nargs="+", default=[])
    args = parser.parse_args()
    path = gguf_path(args.model.removeprefix("local:"))
    trials = [({"read", "copy"}, {"program": each}) for each in args.llama_server]
    trials += [({"read"}, {"batch": each}) for each in args.batch]
    trials += [(set(TASKS), {"ngram": each}) for each in args.ngram]
    every_job = {"read"}.union(*(jobs for jobs, _ in trials))
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        own = pool.submit(measure, path, every_job).result()
        print(path.name, *(f"{job} {ms:.1f} ms" for job, ms in own.items()), sep="  ", flush=True)
        for jobs, change in trials:
            costs = pool.submit(measure, path, jobs, **change).result()
            ratios = (f"{job} {ms / own[job]:.2f}" for job, ms in costs.items())
            print(change, *ratios, sep="  ", flush=True)


if __name__ == "__main__":
    main()
