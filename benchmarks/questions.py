"""Scores a small model on people's questions from public data sets, which are not in this project.

python benchmarks/questions.py FILE.jsonl... [--held-out | --all] [-m MODEL] [-k REGEX] [--timed]

Each line has a `name`, a `prompt`, and `files` or the name of an `article` in `articles/` beside
it. `answer` is a pattern, and `absent` means that the file does not hold the answer. Every third
line is held out: score those at the end, and never tune on them.
"""

import argparse
import json
import re
from collections import Counter
from pathlib import Path
from statistics import median

from small_model import GENERATED, PROMPT, add_arguments, converse, session_of, yardstick

from tyke.extensions.small_model.not_found import SAYINGS

LONGEST = 600  # characters of an answer that can pass


def verdict_of(task, text):
    answer = text.partition("\nSource:")[0]
    if answer.startswith(SAYINGS["English"]):
        return "right" if task.get("absent") else "declined"
    passes = not task.get("absent") and len(answer) <= LONGEST and re.search(task["answer"], answer)
    return "right" if passes else "wrong"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--all", action="store_true")
    add_arguments(parser)
    args = parser.parse_args()
    with session_of(args) as session:
        yards = [yardstick(session.model) for _ in range(2 * args.timed)][1:]  # the first loads it
        seconds = []
        for path in args.sets:
            counts = Counter()
            for number, task in enumerate(map(json.loads, path.read_text().splitlines()), 1):
                is_chosen = args.all or (number % 3 == 0) == args.held_out
                if not is_chosen or not re.search(args.only, task["name"]):
                    continue
                files = task.get("files", {})
                if name := task.get("article"):
                    files = {name: (path.parent / "articles" / name).read_text()}
                with converse(session, files, [task["prompt"]], args.verbose) as run:
                    counts[verdict := verdict_of(task, run.text)] += 1
                    seconds.append(run.seconds)
                    print(f"{task['name']:15} {verdict:8} {run}", flush=True)
            print(f"{path.name}: {dict(counts)}", flush=True)
    print(f"The median question took {median(seconds):.1f} s.")
    if yards:
        print(f"{PROMPT} + {GENERATED} tokens: {yards[0]:.1f} s; {median(seconds) / yards[0]:.2f}×")


if __name__ == "__main__":
    main()
