"""Parsers that go wrong in each way, for a worker process to import."""

import os
import re

from tyke.core.events import Progress
from tyke.documents import worker
from tyke.documents.errors import DocumentError


def hang():
    worker.report(Progress("Reading", 1, 9))
    re.match("(a+)+b", "a" * 99)  # holds the GIL


def eat():
    return len(bytes(3 * 10**9))


def refuse():
    raise DocumentError("a.pdf", "needs a password.")


def noisy():
    os.write(1, b"a library's warning")
    return os.getpid()


def squares():
    number = 0
    while number < 9:
        number = yield number**2
