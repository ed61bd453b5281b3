"""Shows a workbook as a person sees it: each sheet as a grid, with its letters and numbers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from tyke.core.text import listed
from tyke.documents.workbook import sheets_here
from tyke.documents.workbook.formats import shown_text
from tyke.documents.workbook.grid import Merge, Row, Worksheet, column_letters


def workbook_text(data: bytes, name: str) -> str:
    """Markdown. A cell's formula, its comment and what it is merged over follow its value."""
    sections, hidden = [], []
    for sheet in sheets_here(data, name):
        if sheet.hidden:
            hidden.append(sheet.name)
        else:
            sections.append("\n".join(_lines(sheet)))
    if hidden:
        sections.append(f"[Hidden sheets are left out: {listed(hidden)}.]")
    return "\n\n".join(sections) + "\n"


def _lines(sheet: Worksheet) -> Iterator[str]:
    grid: defaultdict[int, dict[int, str]] = defaultdict(dict)
    hidden_rows = set()
    for row in sheet.rows:
        if row.hidden:
            hidden_rows.add(row.number)
        else:
            grid[row.number] = {at: _shown(row, at) for at, cell in enumerate(row.cells) if cell}
    for merge in sheet.merges:
        if merge.left in grid.get(merge.top, ()):
            grid[merge.top][merge.left] += f" [merged {_range(merge)}]"
    for (number, column), comment in sheet.comments.items():
        if number not in hidden_rows:
            grid[number][column] = f"{grid[number].get(column, '')} [comment: {comment}]".lstrip()
    used = {column for cells in grid.values() for column in cells}
    columns = sorted(used - sheet.hidden_columns)
    yield f"## {sheet.name}\n"
    if columns:
        yield _line("", map(column_letters, columns))
        yield "|-" * (len(columns) + 1) + "|"
        for number in sorted(grid):
            yield _line(str(number), (grid[number].get(column, "") for column in columns))
    else:
        yield "(empty)"
    if hidden_rows:
        yield f"\n[Hidden rows are left out: {listed(list(map(str, sorted(hidden_rows))))}.]"
    if letters := list(map(column_letters, sorted(used & sheet.hidden_columns))):
        yield f"\n[Hidden columns are left out: {listed(letters)}.]"


def _shown(row: Row, column: int) -> str:
    text = row.cells[column]
    if column in row.formats:
        text = shown_text(text, row.formats[column])
    if column in row.formulas:
        text += f" [={row.formulas[column]}]"
    return text


def _range(merge: Merge) -> str:
    return f"{column_letters(merge.left)}{merge.top}:{column_letters(merge.right)}{merge.bottom}"


def _line(number: str, cells: Iterable[str]) -> str:
    texts = (cell.replace("|", "\\|").replace("\n", "<br>") for cell in cells)
    return f"| {number} | {' | '.join(texts)} |"
