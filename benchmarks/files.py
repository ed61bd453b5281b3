"""Measures the CPU time of a diff against difflib's, and how bulk file calls grow."""

import difflib
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core.messages import ToolCall
from tyke.safety.diff import unified
from tyke.testing import ScriptedModel


def cpu(job: Callable[[], object]) -> float:
    start = time.process_time()
    job()
    return time.process_time() - start


def one_edit(count: int) -> tuple[list[str], list[str]]:
    lines = [f"{n % 150}\n" for n in range(count)]
    return lines, [*lines[: count // 2], "x\n", *lines[count // 2 + 1 :]]


def every_other(count: int) -> tuple[list[str], list[str]]:
    rows = [f"row {n}\n" for n in range(count)]
    return rows, ["x" * (n % 2) + row for n, row in enumerate(rows)]


def diffs() -> None:
    for case, count in ((one_edit, 40_000), (every_other, 6_000)):
        peer = cpu(partial(list, difflib.unified_diff(*case(count))))
        once, fourfold = (
            cpu(partial(unified, "f", *("".join(side).encode() for side in case(size))))
            for size in (count, 4 * count)
        )
        print(
            f"{case.__name__}, {count:,} lines: {once:.3f} s, {once / peer:.3f} of difflib's "
            f"{peer:.1f} s; {fourfold / once:.1f} times as long for 4 times the lines"
        )


def bulk(count: int) -> None:
    calls = (
        ToolCall("1", "grep", {"pattern": "absent"}),
        ToolCall("2", "edit_file", {"path": "*.md", "old_text": "old", "new_text": "new"}),
        ToolCall("3", "move_file", {"path": "*.md", "to": "notes/*.txt"}),
        ToolCall("4", "delete_file", {"path": "notes/*"}),
    )
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TYKE_HOME"] = f"{folder}/tyke"
        (root := Path(folder, "files")).mkdir()
        for number in range(count):
            (root / f"{number}.md").write_text(f"old {number}\n" + "A line of a note.\n" * 100)
        session = Session(Options(cwd=root, mode="yolo", log=False), model=ScriptedModel())
        for call in calls:
            with session.open_run() as (opened, run):
                start = time.process_time()
                result = opened.dispatch(call, run, preview=False)
                assert result.status == "ok", result.text
                print(f"{call.name}, {count:,} files: {time.process_time() - start:.2f} s")


if __name__ == "__main__":
    diffs()
    bulk(1_000)
    bulk(4_000)
