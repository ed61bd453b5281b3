"""Finds the header among a sheet's rows, and checks the rows under it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass
from itertools import chain, islice

from tyke.documents.tables.values import is_measurement, is_value

Row = tuple[int, list[str]]  # a line number, and cells of which at least one is filled
Tell = Callable[[str], None]  # told whatever is left out or assumed

HEAD = 50  # the header is among this many rows


@dataclass
class Sheet:
    """The rows can be read once. Reading raises ValueError with the line that is wrong."""

    header: list[str]  # as written: a name may be empty or repeated. Records add to it as they come
    rows: Iterator[Row]  # none is wider than the header
    line: int = 0  # the header's, or 0 if there is none
    decimal: str = ""  # the decimal mark that the format suggests, if any
    typed: bool = False  # the format stores numbers as such, so 1.234 is never 1234


def column_key(name: str) -> str:
    """The one spelling of a column's name."""
    return " ".join(name.replace("\ufeff", "").split()).lower()


def width(cells: Sequence[str]) -> int:
    """How many cells there are, up to the last that is filled."""
    count = len(cells)
    while count and not cells[count - 1]:
        count -= 1
    return count


def read_sheet(rows: Iterator[Row], wanted: Set[str], note: Tell) -> Sheet:
    """`wanted` holds the keys of columns that the caller expects, which settle any doubt."""
    if not (head := list(islice(rows, HEAD))):
        return Sheet([], iter(()))
    at = find_header(head, wanted)
    line, header = head[at]
    named = bool(wanted & set(map(column_key, header)))
    if not named and at == 0 and _is_data(header, head[1:]):
        note(f"Line {line} holds values, so the columns are called column 1, column 2 and so on.")
        header = [""] * max(len(cells) for _, cells in head)
        return Sheet(header, _body(chain(head, rows), header, line, note))
    if at:
        note(f"Line {line} is taken as the header, and what is above it is left out.")
    elif not named and width(header) == 1:
        note(f'Line {line}, "{header[0]}", is taken as the header and not as a row.')
    return Sheet(header, _body(chain(head[at + 1 :], rows), header, line, note), line)


def find_header(head: Sequence[Row], wanted: Set[str]) -> int:
    """The first row with the most wanted names that, unlike a title, is as wide as the rest."""
    rows = [cells for _, cells in head]
    widths = Counter(map(width, rows))
    usual = max(widths, key=lambda each: (widths[each], each))
    merits = [(len(wanted & set(map(column_key, row))), width(row) >= usual) for row in rows]
    at = merits.index(max(merits))
    if merits[at][0]:
        return at
    if at and head[at - 1][0] + 1 == head[at][0] and _heads(rows[at - 1], rows[at:], usual):
        return at - 1
    if _groups(rows[at], rows[at + 1 :], usual):
        at += 1
    # A bank's export opens with facts about the account, an empty line and then the table.
    gaps = (i for i in range(at + 1, len(rows) - 1) if head[i][0] > head[i - 1][0] + 1)
    after = next((i for i in gaps if width(rows[i]) >= usual and _labels(rows[i:])), at)
    if width(rows[after]) > width(rows[at]):
        return after
    # Rows that are as wide as the table are left out only on good evidence: one 5 is none.
    columns = zip(*rows[after + 1 :], strict=False)
    figures = sum(any(cells) and all(map(is_value, filter(None, cells))) for cells in columns)
    needed = 1 if any(map(is_value, rows[at])) else 2
    return after if figures >= needed and not _labels(rows[at:after]) else at


def _labels(rows: Sequence[list[str]]) -> bool:
    """Whether the first row is all words, over a row with numbers or dates."""
    return len(rows) > 1 and not any(map(is_value, rows[0])) and any(map(is_value, rows[1]))


def _heads(above: list[str], rows: Sequence[list[str]], usual: int) -> bool:
    """Whether a short row is a header whose last columns have no name, and so no title."""
    if sum(map(bool, above)) * 2 <= usual or any(map(is_value, above)) or _labels(rows):
        return False
    return len(above) >= usual or any(map(is_value, rows[0]))


def _groups(above: list[str], rows: Sequence[list[str]], usual: int) -> bool:
    """Whether a row with gaps, as merged cells leave, stands over the real header."""
    return "" in above[1:usual] and _labels(rows) and sum(map(bool, rows[0])) >= usual


def _is_data(first: list[str], rest: Sequence[Row]) -> bool:
    # Years and months can name columns, but then the cells below them are of another kind.
    below = rest[0][1] if rest else []
    kinds = [list(map(is_measurement, cells)) for cells in (first, below)]
    return kinds[0] == kinds[1] and any(kinds[0])


def _body(rows: Iterator[Row], header: list[str], top: int, note: Tell) -> Iterator[Row]:
    size, repeats = len(header), 0
    # Joined files repeat the header. With one column, that could as well be a value.
    again = header if width(header) > 1 else None
    for number, cells in rows:
        if len(cells) > size:
            if width(cells) > size:
                raise ValueError(
                    f"line {number} has {width(cells)} cells, but the header on line {top} has "
                    f"{size}. Name the column, or put quotes round a cell with a separator in it"
                )
            cells = cells[:size]
        if cells != again:
            yield number, cells
        elif (repeats := repeats + 1) == 1:
            note(f"Line {number} repeats the header. Such lines are left out.")
