"""Moves a formula to another cell, and works out the formulas of an .xlsx workbook."""

import re
from collections.abc import Iterable

from tyke.documents.workbook.grid import column_index, column_letters

WORDS = r""""[^"]*"|'[^']*'|\[[^\]]*\]"""  # text, a sheet's name, or a table's column
COLUMN, ROW = r"\$?[A-Z]{1,3}", r"\$?\d+"
REFERENCE = re.compile(
    rf"{WORDS}|(?<![\w.$])({COLUMN}{ROW}|{COLUMN}:{COLUMN}|{ROW}:{ROW})(?![\w(!\[])"
)
CALL = re.compile(rf"{WORDS}|([A-Za-z_][\w.]*)\(")


def shifted(formula: str, down: int, across: int) -> str:
    """The formula as it reads when it is filled into another cell."""

    def moved(piece: re.Match[str]) -> str:
        if piece[0].startswith("$"):
            return piece[0]
        if piece[0].isdigit():
            return str(int(piece[0]) + down)
        return column_letters(max(column_index(piece[0]) + across, 0))

    def reference(match: re.Match[str]) -> str:
        return re.sub(f"{COLUMN}|{ROW}", moved, match[1]) if match[1] else match[0]

    return REFERENCE.sub(reference, formula)


def calculated(data: bytes, formulas: Iterable[str]) -> bytes:
    """The workbook, which holds `formulas`, with their values. RuntimeError says why not."""
    import formualizer

    # The engine lets IFERROR hide a function that it lacks, so each is first tried alone.
    names = {name for formula in formulas for name in CALL.findall(formula) if name}
    trial = formualizer.Workbook()
    trial.add_sheet("trial")
    for row, name in enumerate(sorted(names), 1):
        trial.set_formula("trial", row, 1, f"={name}(1,1,1)")
        if trial.evaluate_cell("trial", row, 1) == {"type": "Error", "kind": "Name"}:
            raise RuntimeError(f"tyke does not know the function {name}")
    try:
        return bytes(formualizer.recalculate_xlsx_bytes(data)["bytes"])
    except OSError as error:
        raise RuntimeError(str(error)) from None
