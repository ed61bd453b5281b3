"""Compares settings of the embedded engine by CPU time, on one thread. Linux only.

python benchmarks/engine_settings.py MODEL [--batch N ...] [--ngram N,M ...] [--mmap]
                                           [--llama-server PATH] [--jobs JOB ...]

Each figure is a ratio to tyke's own settings in the same run: under 1 is faster, or smaller.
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
from tyke.models.embedded.engine import EngineServer, call, setting
from tyke.models.embedded.metadata import Metadata

CODE = """def total(orders, tax=0.2):
    net = sum(order.price * order.count for order in orders)
    return round(net * (1 + tax), 2)
"""
STEPS = """{"read_file":{"path":"orders.py"}}
{"grep":{"pattern":"tax","path":"shop/prices.py"}}
{"read_file":{"path":"shop/prices.py"}}
"""
TEXT = (
    "The mill closed in 1931. Its wheel, which had turned for two hundred years, was sold to a "
    "museum in Leeds for forty pounds."
)
# Two replies copy their prompt, and "calls" has only the frame in common with it.
TASKS = {
    "quote": f"{TEXT}\nQuote the whole sentence that says who bought the wheel.",
    "copy": f"Repeat this with 0.2 changed to 0.25, and say nothing else:\n{CODE}",
    "calls": f"{STEPS}Write three more such lines: read a.txt, grep for cat in b.md, read c.csv.",
}
EXTRA = {"quote": {"grammar": r'root ::= "Quote: \"" [^"\n]+ "\""', "n_probs": 5}}


def resident(pid):
    """In MB."""
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def cpu(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(path, jobs, batch=None, ngram=None, program=None, mmap=False):
    """CPU milliseconds a token for each job, and the memory in use after them."""

    class Changed(Wheel):
        def params(self, options):
            params = super().params(options)
            params.n_batch = params.n_ubatch = batch or params.n_batch
            if mmap:
                params.load_mode = xllamacpp.llama_load_mode.LLAMA_LOAD_MODE_MMAP
            if ngram:
                kind = xllamacpp.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE
                params.speculative.types, sizes = [kind], params.speculative.ngram_simple
                sizes.size_n, sizes.size_m = map(int, ngram.split(","))
            return params

    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    with tempfile.TemporaryDirectory() as folder:
        model = Metadata.of(path)
        window = min(model.window, setting("TYKE_ENGINE_WINDOW"))
        options = ServerOptions(str(path), model.template, "key", 1, window, 1, folder)
        backend = Program(program, options, Path(folder)) if program else Changed(options)
        pid, costs = backend.pid if program else os.getpid(), {}

        def timed(route, body):
            before = cpu(pid)
            answer = call(EngineServer(pid, backend.url, "key"), route, body, CancelToken())
            return (cpu(pid) - before) * 1000, answer

        try:
            timed("/completion", {"prompt": [999, 998], "n_predict": 1})  # maps the weights
            if "read" in jobs:
                spent, _ = timed("/completion", {"prompt": [*range(1000, 1256)], "n_predict": 0})
                costs["read"] = spent / 256
            for job in sorted(TASKS.keys() & jobs):
                body = {"messages": [{"role": "user", "content": TASKS[job]}], "temperature": 0}
                body["chat_template_kwargs"] = {"enable_thinking": False}
                timed("/v1/chat/completions", body | {"max_tokens": 1})
                body |= EXTRA.get(job, {})
                spent, answer = timed("/v1/chat/completions", body | {"max_tokens": 40})
                costs[job] = spent / answer["timings"]["predicted_n"]
                if "n_probs" in body:
                    tokens = answer["choices"][0]["logprobs"]["content"]
                    weighed = sum(bool(token["top_logprobs"]) for token in tokens)
                    print(f"  {job}: probabilities for {weighed} of {len(tokens)} tokens")
            costs["memory"] = resident(pid)
        finally:
            backend.stop()
    return costs


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("--batch", nargs="+", type=int, default=[])
    parser.add_argument("--ngram", nargs="+", default=[], help="tokens to match, and to draft")
    parser.add_argument("--llama-server", nargs="+", default=[])
    parser.add_argument("--mmap", action="store_true", help="map the file, in every trial")
    parser.add_argument("--jobs", nargs="+", default=["read", *TASKS], help="only these")
    args = parser.parse_args()
    path = gguf_path(args.model.removeprefix("local:"))
    trials = [({"read", "copy"}, {"program": each}) for each in args.llama_server]
    trials += [({"read"}, {"batch": each}) for each in args.batch]
    trials += [(set(TASKS), {"ngram": each}) for each in args.ngram]
    if args.mmap and not trials:
        trials = [({"read"}, {})]
    trials = [(jobs & {*args.jobs}, change | {"mmap": args.mmap}) for jobs, change in trials]
    every_job = {"read"}.intersection(args.jobs).union(*(jobs for jobs, _ in trials))
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        own = pool.submit(measure, path, every_job).result()
        figures = (f"{job} {figure:.1f}" for job, figure in own.items())
        print(path.name, "(ms a token, and MB)", *figures, sep="  ", flush=True)
        for jobs, change in trials:
            costs = pool.submit(measure, path, jobs, **change).result()
            ratios = (f"{job} {ms / own[job]:.2f}" for job, ms in costs.items())
            print(change, *ratios, sep="  ", flush=True)


if __name__ == "__main__":
    main()
