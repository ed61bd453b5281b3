"""A parser that hangs, aborts or eats memory costs one call."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import bad_parsers
import pytest

from tyke.agent.attachments import reading
from tyke.core.cancel import Cancelled
from tyke.core.errors import LimitError
from tyke.core.events import Progress, RunIO
from tyke.core.watching import watched_by
from tyke.documents import worker
from tyke.documents.errors import DocumentError
from tyke.documents.worker.pool import AT_ONCE

LINUX = pytest.mark.skipif(sys.platform != "linux", reason="untouched memory counts only there")


@pytest.mark.parametrize(
    ("job", "reason"),
    [
        ((os.abort,), "crashed its reader"),
        pytest.param((bad_parsers.eat,), "needs over 2 GB", marks=LINUX),
        ((bad_parsers.refuse,), "needs a password"),
        ((int, "x"), "cannot be read: invalid literal"),
    ],
)
def test_a_failure_names_the_file_and_the_next_call_works(job, reason):
    with pytest.raises(DocumentError, match=f"^a.pdf {reason}"):
        worker.call("a.pdf", *job)
    assert worker.call("b.pdf", len, b"abc") == 3


def test_a_hang_is_ended():
    with pytest.raises(DocumentError, match="took over 1 s"):
        worker.call("a.pdf", bad_parsers.hang, seconds=1)


def test_progress_reaches_the_run_and_a_cancel_kills_the_process():
    pid, events, io = worker.call("a", os.getpid), [], RunIO()
    io.emit = lambda event: (events.append(event), io.cancel.cancel())
    with watched_by(io), pytest.raises(Cancelled):
        worker.call("a.pdf", bad_parsers.hang)
    assert events == [Progress("Reading", 1, 9), Progress("Reading", 0, 0)]
    assert worker.call("a", os.getpid) != pid


def test_many_threads_share_a_few_processes():
    with ThreadPoolExecutor(24) as threads:
        pids = set(threads.map(lambda _: worker.call("a", bad_parsers.noisy), range(48)))
    assert len(pids) <= AT_ONCE and os.getpid() not in pids


@pytest.mark.parametrize("in_place", [False, True])
def test_a_stream_runs_as_far_as_it_is_read(in_place, monkeypatch):
    monkeypatch.setattr(worker, "in_place", in_place)
    squares = worker.stream("a", bad_parsers.squares)
    assert [next(squares), squares.send(3), worker.call("b", abs, -1)] == [0, 9, 1]
    with pytest.raises(StopIteration):
        squares.send(9)


def test_the_timeout_holds_while_attachments_are_read():
    with pytest.raises(LimitError, match="while reading the files"), reading(RunIO(), 0.3):
        worker.call("a.pdf", bad_parsers.hang)
