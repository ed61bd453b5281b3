"""Turns a sheet's rows into a batch's items, and picks the sheet of a workbook."""

from collections.abc import Iterator
from itertools import islice, zip_longest

from tyke.core.errors import UsageError
from tyke.documents.tables.sheet import HEAD, Sheet, Tell, column_key, read_sheet
from tyke.documents.tables.workbook import Workbook

MOST_NAMED = 5


def choose(book: Workbook, name: str | None, wanted: set[str], note: Tell) -> Sheet:
    """The sheet called `name`, or else the only one with the `wanted` columns."""

    def suits(each: str) -> bool:
        head = islice(book.rows(each), HEAD)
        return any(wanted <= set(map(column_key, cells)) for _, cells in head)

    if name:
        chosen = [each for each in book.names if column_key(each) == column_key(name)]
    elif len(book.visible) > 1:
        chosen = list(filter(suits, book.visible)) or book.visible[:1]
    else:
        chosen = book.visible
    if len(chosen) != 1:
        raise UsageError(f"Choose a sheet with --sheet. There are: {', '.join(book.visible)}.")
    return read_sheet(book.rows(chosen[0]), wanted, note)


def records(sheet: Sheet, wanted: set[str], note: Tell) -> Iterator[dict[str, str]]:
    header = list(map(column_key, sheet.header))
    if twice := next((name for name in wanted if header.count(name) > 1), None):
        raise ValueError(f'line {sheet.line}: two columns are called "{twice}". Rename one')
    names = [n if n and n not in header[:i] else f"column {i + 1}" for i, n in enumerate(header)]
    thin: list[str] = []
    for number, cells in sheet.rows:
        row = zip_longest(names, header, cells, fillvalue="")
        record = {name: cell for name, given, cell in row if given or cell}
        if len(thin) < MOST_NAMED and sum(map(bool, cells)) * 2 < len(record):
            thin.append(str(number))
        yield record
    if thin:
        where = ", ".join(thin) + " …" * (len(thin) == MOST_NAMED)
        note(f"Mostly empty rows are run too. Delete any that hold totals or units: line {where}")
