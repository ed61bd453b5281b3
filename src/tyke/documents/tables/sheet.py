"""Finds the header among a table's rows, and checks the rows under it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise, takewhile, zip_longest

from tyke.documents.tables.rows import (
    SAMPLE,
    are_periods,
    cells_in,
    column_kinds,
    filled,
    is_grid,
    kind_of,
    names_columns,
    units_in,
    width,
)
from tyke.documents.tables.values import is_value, is_year
from tyke.documents.workbook.grid import Row, column_letters, put

Tell = Callable[[str], None]  # told whatever is left out or assumed

HEAD = 50  # the header is among this many rows


@dataclass
class Sheet:
    """The rows can be read once. Reading raises ValueError with the line that is wrong."""

    header: list[str]  # as written: a name may be empty or repeated. Rows may add to it
    rows: Iterator[Row]  # none is wider than the header
    line: int = 0  # the header's, or 0 if there is none
    decimal: str = ""  # the decimal mark that the format suggests, if any
    typed: bool = False  # the format stores numbers as such, so 1.234 is never 1234
    by_hand: bool = True  # a person may have laid it out, with totals and headings among the rows
    above: list[str] = field(default_factory=list)  # the titles and facts over the header
    may_have_header: bool = False  # it was given none, but its first row could be one


def column_key(name: str) -> str:
    """The one spelling of a column's name."""
    return " ".join(name.replace("\ufeff", "").split()).lower()


def read_sheet(rows: Iterator[Row], wanted: Set[str], note: Tell, *, cut: bool = False) -> Sheet:
    """`wanted` holds the keys of columns that the caller expects, which settle any doubt.

    `cut` says that the format keeps cells apart, so that a wide row is no sign of a lost quote.
    """
    if not (head := list(islice(rows, HEAD))):
        return Sheet([], iter(()))
    at = find_header(head, wanted)
    named = bool(wanted & set(map(column_key, head[at].cells)))
    row, below = head[at], head[at + 1 :]
    if not named and _is_data(row, below) and all(len(filled(r)) == 1 for r in head[:at]):
        size = max(len(each.cells) for each in head[at:] if len(filled(each)) > 1 or each is row)
        header = [""] * size
        note(f"Line {row.number} holds values, so the columns are column 1, column 2 and so on.")
        sheet = Sheet(header, _body(chain(head[at:], rows), header, row, note, cut))
        sheet.may_have_header = _could_be_a_year(row, below)
    else:
        header = list(row.cells)
        if not named:
            header, at = _with_groups(head, at)
        if not named and not at and width(header) == 1:
            note(f'Line {row.number}, "{header[0]}", is taken as the header and not as a row.')
        sheet = Sheet(header, _body(chain(below, rows), header, row, note, cut), row.number)
    sheet.above = [", ".join(filter(None, each.cells)) for each in head[:at]]
    return sheet


def find_header(head: Sequence[Row], wanted: Set[str]) -> int:
    """The row with the most wanted names. Else the last row of the header, or the first of data."""
    matches = [len(wanted & set(map(column_key, row.cells))) for row in head]
    margin = min(filled(row)[0] for row in head)
    widths = [_reach(row) - margin for row in head]
    counts = Counter(widths)
    usual = max(counts, key=lambda each: (counts[each], each))
    if any(matches):
        merits = [(match, size >= usual) for match, size in zip(matches, widths, strict=True)]
        at = merits.index(max(merits))
        while at + 1 < len(head) and head[at + 1].copied and matches[at + 1] == matches[at]:
            at += 1  # a name is merged down over the header's rows
        return at
    at = next((i for i in range(len(head)) if not _is_title(head[i:], widths[i], usual)), 0)
    for start in range(at):
        block = [head[start], *takewhile(lambda row: not row.gap, head[start + 1 : at])]
        if len(filled(block[0])) > 1 and is_grid(block):  # a narrower table comes first
            return start
    if at and not head[at].gap and _has_unnamed_columns(head[at - 1], head[at:], usual):
        return at - 1
    at = _past_facts(head, at)
    for lower in range(at + 1, min(at + 4, len(head) - 1)):
        if not _is_over(head[lower - 1], head[lower], head[lower + 1 :]):
            break
        if names_columns(head[lower], head[lower + 1 :]) or head[lower - 1].spans:
            at = lower
    return at


def _reach(row: Row) -> int:
    """A row's width with its merged cells. A title that is merged across the sheet stays narrow."""
    ends = [end + 1 for end in row.spans.values()] if len(filled(row)) > 1 else []
    return max([width(row.cells), *ends])


def _is_title(rows: Sequence[Row], size: int, usual: int) -> bool:
    """Whether the first row is narrower than the table, or is one cell over its header."""
    if size < usual or len(filled(rows[0])) > 1 or usual == 1:
        return size < usual
    return usual > 2 or (len(rows) > 2 and names_columns(rows[1], rows[2:]))


def _past_facts(head: Sequence[Row], at: int) -> int:
    """A bank's export opens with facts about the account, an empty line and then the table."""
    size = width(head[at].cells)
    for after in range(at + 1, len(head) - 1):
        row, below = head[after], head[after + 1 :]
        if not row.gap or len(filled(row)) < 2 or not names_columns(row, below):
            continue
        if is_grid(head[at:after]):
            return at
        # Rows that are as wide as the table are left out only on good evidence.
        figures = sum(kind != "text" for kind in column_kinds(below).values())
        needed = 1 if any(is_value(cell) for each in head[at:after] for cell in each.cells) else 2
        if width(row.cells) > size or (width(row.cells) == size and figures >= needed):
            return after
    return at


def _has_unnamed_columns(above: Row, rows: Sequence[Row], usual: int) -> bool:
    """Whether a short row is a header whose last columns have no name, and so no title."""
    if len(filled(above)) * 2 <= usual or any(map(is_value, above.cells)):
        return False
    if names_columns(rows[0], rows[1:]):
        return False
    return len(above.cells) >= usual or any(map(is_value, rows[0].cells))


def _is_over(upper: Row, lower: Row, below: Sequence[Row]) -> bool:
    """Whether `lower` goes on with a header that `upper` starts, as merged cells lay it out."""
    if not any(map(is_value, chain.from_iterable(row.cells for row in below[:SAMPLE]))):
        return bool(upper.spans and lower.copied)
    if any(is_value(cell) and not is_year(cell) for cell in lower.cells):
        return False
    names = list(filter(None, upper.cells))
    fills_gaps = set(filled(lower)) - set(filled(upper))
    repeats = any(left == right for left, right in pairwise(names))
    if len(filled(lower)) > 1 and (fills_gaps or repeats):
        return True
    kinds = column_kinds(below[:SAMPLE])
    over_figures = all(kinds.get(column) == "number" for column in filled(lower))
    return over_figures and len(filled(lower)) < len(kinds) and not units_in(lower, below)


def _with_groups(head: Sequence[Row], at: int) -> tuple[list[str], int]:
    """The names, with the groups above them where they need those, and the first row used."""
    names, used = list(head[at].cells), column_kinds(head[at + 1 :]).keys()
    while at and not head[at].gap and len(filled(upper := head[at - 1])) > 1:
        given = list(filter(None, names))
        repeated = len(set(given)) < len(given)
        # Over an empty corner, "Region" is a name and "In thousands" is a title.
        unnamed = (used - set(filled(head[at]))) & set(filled(upper))
        if not (repeated or head[at].copied or (unnamed and (upper.spans or len(unnamed) > 1))):
            for column in unnamed:
                if " " not in upper.cells[column]:
                    put(names, column, upper.cells[column])
            break
        names, at = _under_groups(names, upper, repeated), at - 1
    return names, at


def _under_groups(names: list[str], upper: Row, prefix: bool) -> list[str]:
    joined, group, end = [], "", -1
    for column, (name, top) in enumerate(zip_longest(names, upper.cells, fillvalue="")):
        if top:  # only a workbook says how far a group reaches
            group, end = top, upper.spans.get(column, column if upper.spans else len(names))
        if name in ("", top):
            name, end = top, -1
        elif prefix and column <= end:
            name = f"{group} {name}"
        joined.append(name)
    return joined


def _is_data(first: Row, below: Sequence[Row]) -> bool:
    if not below or not any(map(is_value, first.cells)) or are_periods(first, below):
        return False
    kinds = column_kinds(below[:SAMPLE])
    pairs = [(kind_of(cell), kinds.get(column, "")) for column, cell in enumerate(first.cells)]
    return all(kind == under for kind, under in pairs if kind and under)


def _could_be_a_year(first: Row, below: Sequence[Row]) -> bool:
    """`item,2024` over amounts of about that size."""
    numbers = [column for column, cell in enumerate(first.cells) if is_value(cell)]
    under = cells_in(numbers, below)
    return all(is_year(first.cells[c]) for c in numbers) and not any(map(is_year, under))


def _body(rows: Iterator[Row], header: list[str], top: Row, note: Tell, cut: bool) -> Iterator[Row]:
    # Joined files repeat the header. With one column, that could as well be a value.
    again = top.cells if len(filled(top)) > 1 and any(header) else None
    repeated = strayed = False
    for row in rows:
        if len(row.cells) > len(header):
            if cut:
                while any(row.cells[len(header) : len(header) + 1]):
                    header.append("")
            elif width(row.cells) > len(header):
                raise ValueError(
                    f"line {row.number} has {width(row.cells)} cells, but the header on line "
                    f"{top.number} has {len(header)}. Name the column, or put quotes round a cell "
                    "with a separator in it"
                )
            if width(row.cells) > len(header) and not strayed:
                strayed, first = True, f"{column_letters(filled(row)[-1])}{row.number}"
                note(f"Cells that stand apart from the table are left out, such as {first}.")
            row = row._replace(cells=row.cells[: len(header)])
            if not any(row.cells):
                continue
        if row.cells != again:
            yield row
        elif not repeated:
            repeated = True
            note(f"Line {row.number} repeats the header. Such lines are left out.")
