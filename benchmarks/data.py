"""Measures `search_files` against ripgrep, and the memory of `query_table` on a million rows.

python benchmarks/data.py [search] [table]
"""

import argparse
import csv
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from array import array
from datetime import date
from itertools import accumulate, chain, product
from pathlib import Path

import openpyxl

from tyke.safety.workspace import Workspace
from tyke.tools.builtin.data import find_passages

MOST_TIMES_RIPGREP, MOST_MIB = 3, 200
ROUNDS, CHANGED = 15, 10
QUERY = """
import sys
from tyke.config.options import Options
from tyke.agent.session import Session
from tyke.core.messages import ToolCall

session = Session(Options(log=False, tools=("query_table",)))
with session.open_run() as (opened, run):
    call = ToolCall("1", "query_table", {"path": sys.argv[1], "sql": sys.argv[2]})
    print(opened.dispatch(call, run, preview=False).text)
"""


def timed(job):
    """Seconds on the clock, and of CPU in this process and its children."""

    def cpu():
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    start = time.perf_counter(), cpu()
    job()
    return time.perf_counter() - start[0], cpu() - start[1]


def search(folder, count=10_000):
    chance = random.Random(1)
    words = [
        "".join(chance.choices("etaoinshrdlucm", k=chance.randint(3, 9))) for _ in range(30_000)
    ]
    zipf = list(accumulate(1 / place for place in range(1, len(words) + 1)))

    def write(number):
        sentences = (" ".join(chance.choices(words, cum_weights=zipf, k=14)) for _ in range(20))
        text = "".join(s + (".\n\n" if n % 5 == 4 else ". ") for n, s in enumerate(sentences))
        path = folder / f"{number // 100}" / f"{number}.md"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"# Note {number}\n\n{text}")

    for number in range(count):
        write(number)
    query = [words[100], words[1000], words[10_000]]  # a common word, a middling one, a rare one

    def ours():
        found = find_passages(Workspace(folder), folder, " ".join(query), limit=8, seconds=600)
        assert found.passages and not found.unsearched and not found.pending

    def ripgrep():
        line = ["rg", "-i", "-n", "|".join(query), "."]
        subprocess.run(line, cwd=folder, stdout=subprocess.PIPE, check=True)

    first, rounds = timed(ours), []
    for _ in range(ROUNDS):
        for number in chance.sample(range(count), CHANGED):
            write(number)
        rounds.append((*timed(ours), *timed(ripgrep)))
    wall, cpu, peer_wall, peer_cpu = map(statistics.median, zip(*rounds, strict=True))
    size = sum(path.stat().st_size for path in (folder.parent / "cache").rglob("*.sqlite"))
    print(f"{count:,} notes: indexed in {first[1]:.1f} s of CPU, to {size / 1e6:.0f} MB")
    print(f"CPU:   {cpu * 1e3:.0f} ms, {cpu / peer_cpu:.1f} times ripgrep's {peer_cpu * 1e3:.0f}")
    print(
        f"clock: {wall * 1e3:.0f} ms, {wall / peer_wall:.1f} times ripgrep's {peer_wall * 1e3:.0f}"
    )
    return cpu <= peer_cpu * MOST_TIMES_RIPGREP


def table(folder):
    chance, kinds = random.Random(1), "coffee rent books travel".split()
    peaks = []
    for name, count in product(("big.csv", "big.xlsx"), (100_000, 1_000_000)):
        amounts = array("i", (chance.randrange(100_000) for _ in range(count)))
        cents, days = sum(amounts), [date(2026, n % 12 + 1, n % 28 + 1) for n in range(84)]
        rows = (
            (n, days[n % 84], kinds[n % 4], f"Shop {n * 7919 % 50_000}", amount / 100)
            for n, amount in enumerate(amounts)
        )
        save(folder / name, chain([("id", "date", "category", "payee", "amount")], rows))
        sql = "SELECT sum(s) AS total FROM (SELECT sum(amount) s FROM t GROUP BY payee ORDER BY s)"
        start = time.perf_counter()
        child = subprocess.Popen(
            [sys.executable, "-c", QUERY, name, sql], cwd=folder, stdout=-1, text=True
        )
        answer = child.stdout.read()
        _, child.returncode, used = os.wait4(child.pid, 0)
        assert abs(float(answer.split()[2]) - cents / 100) < 0.005, answer
        peaks.append(used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
        seconds = time.perf_counter() - start
        print(f"{name}, {count:,} rows: {peaks[-1]:.0f} MiB, {seconds:.1f} s")
    return max(peaks) < MOST_MIB


def save(path, rows):
    if path.suffix == ".csv":
        with open(path, "w", newline="") as file:
            csv.writer(file).writerows(rows)
        return
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in rows:
        sheet.append(row)
    book.save(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["search", "table"])
    met = []
    for part in parser.parse_args().parts:
        with tempfile.TemporaryDirectory() as top:
            os.environ |= {"XDG_CACHE_HOME": f"{top}/cache", "TYKE_HOME": f"{top}/home"}
            (files := Path(top, "files").resolve()).mkdir()
            met.append({"search": search, "table": table}[part](files))
    sys.exit(not all(met))
