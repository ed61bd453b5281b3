"""Reads CSV and TSV as people save them, with any of four separators."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from itertools import chain, islice

from tyke.documents.tables.lines import LONGEST_LINE
from tyke.documents.tables.rows import width
from tyke.documents.tables.sheet import HEAD, Tell, column_key, find_header
from tyke.documents.tables.values import read_number
from tyke.documents.workbook.grid import Row

Fields = tuple[int, list[str]]  # a line number, and cells that may all be empty

DELIMITERS = ",;\t|"
QUOTING = 'Put "quotes" round the cell, and double those inside it'


def read_delimited(
    lines: Iterator[str], wanted: Set[str], note: Tell, tsv: bool = False
) -> tuple[Iterator[Row], str]:
    """The rows, and their separator. With `tsv`, tabs win a tie between separators."""
    csv.field_size_limit(LONGEST_LINE)
    start = list(islice(lines, HEAD * 4))

    def merit(delimiter: str) -> tuple[int, bool, int]:
        # csv.Sniffer is misled by a title, and by prose in a single column.
        head: list[Row] = []
        with suppress(ValueError):
            head += islice(_rows(start, delimiter, lambda _: None), HEAD)
        if not head:
            return 0, False, 0
        header, *body = [row.cells for row in head[find_header(head, wanted) :]]
        fitting = sum(-1 if width(cells) > len(header) else width(cells) > 1 for cells in body)
        return len(wanted & set(map(column_key, header))), width(header) > 1, fitting

    candidates = DELIMITERS.replace(",", "") if _commas_are_in_numbers(start) else DELIMITERS
    delimiter = max("\t" + candidates if tsv else candidates, key=merit)
    if tsv and not merit(delimiter)[1]:
        delimiter = "\t"
    return _rows(chain(start, lines), delimiter, note), delimiter


def _commas_are_in_numbers(lines: list[str]) -> bool:
    """Whether this is one column of numbers such as 3,20, which is saved with no quotes."""
    filled = list(filter(None, map(str.strip, lines)))
    if not any("," in line for line in filled) or "," in filled[0]:
        return False
    return all(any(read_number(line, mark) is not None for mark in ",.") for line in filled[1:])


def _rows(lines: Iterable[str], delimiter: str, note: Tell) -> Iterator[Row]:
    raw = _tab_rows(lines) if delimiter == "\t" else _csv_rows(lines, delimiter, note)
    head = list(islice(raw, 6))
    # Python's csv module on Windows is often made to write an empty line after every row.
    gap = start = -1 if len(head) > 3 and not any(any(cells) for _, cells in head[1::2]) else 0
    for number, cells in chain(head, raw):
        if any(cells := list(map(str.strip, cells))):
            yield Row(number, cells, max(gap, 0))
            gap = start
        else:
            gap += 1


def _csv_rows(lines: Iterable[str], delimiter: str, note: Tell) -> Iterator[Fields]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    number, noted = 1, False
    try:
        for cells in reader:
            last = reader.line_num
            if last > number and not noted and (noted := _could_be_rows(cells, delimiter)):
                note(f"Lines {number} to {last} are one row, as a quote opens and closes there.")
            yield number, cells
            number = last + 1
    except csv.Error as error:
        raise ValueError(f"line {number}: {error}. {QUOTING}") from None


def _could_be_rows(cells: list[str], delimiter: str) -> bool:
    lines = delimiter.join(cells).split("\n")
    return all(line.count(delimiter) >= len(cells) - 1 for line in lines if line)


def _tab_rows(lines: Iterable[str]) -> Iterator[Fields]:
    """Spreadsheets quote the cells of a TSV, and most other programs write them as typed."""
    numbered = enumerate(lines, 1)
    unread: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def take() -> Iterator[str]:
        while line := unread.popleft() if unread else next(numbered, None):
            taken.append(line)
            yield line[1]

    for line in take():
        number, cells = taken[0][0], line.split("\t")
        if '"' in line:
            quoted = None
            with suppress(csv.Error):
                reader = csv.reader(
                    chain([line], take()), delimiter="\t", skipinitialspace=True, strict=True
                )
                quoted = next(reader)
            if quoted and (len(taken) == 1 or _is_one_row(quoted, taken)):
                cells = quoted
            else:
                unread.extendleft(reversed(taken[1:]))
        taken.clear()
        yield number, cells


def _is_one_row(cells: list[str], lines: list[tuple[int, str]]) -> bool:
    """Whether quotes that span lines hold one cell, and not the rows between two stray marks."""
    if len(cells) > 1:
        if not any("\n" in cell and "\t" in cell for cell in cells):
            return True
        if len({line.count("\t") for _, line in lines if line.strip()}) == 1:
            return False
    raise ValueError(
        f"line {lines[0][0]} opens a quote that line {lines[-1][0]} closes, so it is unclear "
        f"whether those lines are one row. {QUOTING}, and save it as CSV"
    )
