"""Times the reading of PDFs beside bare PDFium, and shows how time and memory grow with pages.

    python benchmarks/pdf.py [FILE.pdf ...]

With no files, it repeats the pages of the tests' samples. Times are of the processor, with the
libraries loaded, and the best of three runs.
"""

import io
import resource
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pypdfium2

from tyke.documents import worker
from tyke.documents.read import parse

SAMPLES = Path(__file__).parents[1] / "tests/documents/read/printed"


def files() -> Iterator[tuple[str, bytes]]:
    for name in sys.argv[1:]:
        yield Path(name).name, Path(name).read_bytes()
    for name in () if sys.argv[1:] else ("columns.pdf", "statement.pdf"):
        sample = pypdfium2.PdfDocument(SAMPLES / name)
        for pages in (200, 2000):
            long, saved = pypdfium2.PdfDocument.new(), io.BytesIO()
            long.import_pages(sample, [number % len(sample) for number in range(pages)])
            long.save(saved)
            yield name, saved.getvalue()


def bare(data: bytes) -> str:
    return "".join(page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(data))


def by_layout(data: bytes) -> str:
    return parse(data, "a.pdf").text


def seconds(reader: Callable[[bytes], str], data: bytes) -> float:
    times = []
    for _ in range(3):
        start = time.process_time()
        reader(data)
        times.append(time.process_time() - start)
    return min(times)


if __name__ == "__main__":
    worker.in_place = True  # so that one clock counts it all
    for name, data in files():
        pages = len(pypdfium2.PdfDocument(data))
        ours, theirs = seconds(by_layout, data), seconds(bare, data)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        each = f"{ours / pages * 1000:.1f} ms a page"
        print(f"{name}, {pages} pages: {each}, {ours / theirs:.1f} times PDFium's, peak {peak} MB")
