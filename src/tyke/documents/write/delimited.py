"""Writes rows as CSV or TSV that a spreadsheet opens rightly, and runs nothing of."""

import codecs
import csv
import re
from collections.abc import Iterable, Sequence
from tempfile import TemporaryFile
from typing import BinaryIO

from tyke.documents.write.cells import NUMBER

DIALECTS = {".csv": "excel", ".tsv": "excel-tab"}
FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠].", re.DOTALL)


def write_delimited(file: BinaryIO, rows: Iterable[Sequence[object]], ending: str) -> None:
    """The header is the first of `rows`."""
    with TemporaryFile("w+", encoding="utf-8", errors="replace", newline="") as text:
        plain = csv.writer(text, DIALECTS[ending])
        # A spreadsheet may also split at a semicolon, and so find a formula inside unquoted text.
        quoting = csv.writer(text, DIALECTS[ending], quoting=csv.QUOTE_NONNUMERIC)
        is_ascii = True
        for row in rows:
            words = "".join(cell for cell in row if isinstance(cell, str))
            is_ascii &= words.isascii()
            (quoting if re.search("[;,\t]", words) else plain).writerow(map(_inert, row))
        # Excel needs the mark to take a file for UTF-8, but other programs trip over it.
        file.write(b"" if is_ascii else codecs.BOM_UTF8)
        text.seek(0)
        file.writelines(line.encode() for line in text)


def _inert(cell: object) -> object:
    if isinstance(cell, float):
        return float(f"{cell:.15g}")  # hides the rounding in sums
    if isinstance(cell, str) and FORMULA.match(cell) and not NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell
