"""Writes rows as CSV or TSV that a spreadsheet opens rightly, and runs nothing of."""

import codecs
import csv
import re
from collections.abc import Iterable, Sequence
from typing import BinaryIO

from tyke.documents.write.cells import NUMBER

DIALECTS = {".csv": "excel", ".tsv": "excel-tab"}
FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠].", re.DOTALL)


def write_delimited(file: BinaryIO, rows: Iterable[Sequence[object]], ending: str) -> None:
    """The header is the first of `rows`."""
    # Without the mark, Excel does not take it for UTF-8.
    text = codecs.getwriter("utf-8-sig")(file, "replace")
    # A spreadsheet may also split at a semicolon, and so find a formula inside unquoted text.
    writer = csv.writer(text, DIALECTS[ending], quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(_inert, row) for row in rows)


def _inert(cell: object) -> object:
    if isinstance(cell, float):
        return float(f"{cell:.15g}")  # hides the rounding in sums
    if isinstance(cell, str) and FORMULA.match(cell) and not NUMBER.fullmatch(cell):
        return f"'{cell}"
    return cell
