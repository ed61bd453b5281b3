"""After an edit, works out each saved value anew or takes it out, so none is read as true."""

import re
from collections.abc import Iterator
from typing import Any

from tyke.documents.workbook.formulas import calculated
from tyke.documents.workbook.grid import cell_place
from tyke.documents.write.cell.book import (
    Area,
    EditedBook,
    Place,
    add,
    area_of,
    clear,
    covers,
    name_cells,
)
from tyke.documents.write.cell.formulas import unquoted

HAS_FORMULA = re.compile(rb"<(?:\w+:)?f[\s>/]")
RANGE = re.compile(r"(.+)!(\$?[A-Z]+\$?\d+(?::\$?[A-Z]+\$?\d+)?)")
CACHES = ("numCache", "strCache", "multiLvlStrCache", "lvl")
# What a workbook lists before its calcPr.
EARLIER = ("sheets", "functionGroups", "externalReferences", "definedNames")
UNWORKED = "Its formulas have no values until a spreadsheet opens and saves it"
PIVOTS = "Its pivot tables show their old figures until a spreadsheet opens it."


def refreshed(book: EditedBook, sheet: str, place: Place) -> tuple[bytes, list[str]]:
    """The saved workbook, and what a reader should know. `place` is the cell that was set."""
    changed: dict[str, list[Area]] = {name: [] for name in book.sheets}
    formulas: list[str] = []
    for name, part in book.sheets.items():
        if name == sheet or HAS_FORMULA.search(book.package.read(part)):
            changed[name] += _drop_values(book.xml(part), formulas)
    has_formulas = any(changed.values())
    changed[sheet].append((place, place))
    notes = []
    for part in book.parts:
        if re.search(r"/charts/chart[^/]*\.xml$", part):
            _drop_caches(book, part, changed)
    for part in book.package.related(book.main, "pivotCacheDefinition"):
        book.xml(part).set("refreshOnLoad", "1")
        notes = [PIVOTS]
    for part in book.package.related(book.main, "calcChain"):  # a list of the cells with formulas
        book.remove(part)
    if not has_formulas:
        return book.saved(), notes
    _ask_to_calculate(book.xml(book.main))
    for part in book.sheets.values():
        if b"<tableParts>" in book.package.read(part):
            for tables in book.xml(part).iterfind("{*}tableParts"):
                tables.set("count", str(len(tables)))  # the engine needs it; LibreOffice omits it
    data = book.saved()
    try:
        return calculated(data, formulas), notes
    except RuntimeError as error:
        return data, [*notes, f"{UNWORKED}: {error}."]


def empty_area(root: Any, area: Area) -> None:
    """Empties the cells that an array formula fills."""
    for row in root.iterfind("{*}sheetData/{*}row"):
        if area[0][0] <= int(row.get("r")) <= area[1][0]:
            for cell in row.iterfind("{*}c"):
                if cell.find("{*}f") is None and covers(area, cell_place(cell.get("r"))):
                    clear(cell)


def _drop_values(root: Any, formulas: list[str]) -> Iterator[Area]:
    """Gives the cells whose values came from a formula, and collects the `formulas`."""
    name_cells(root)
    for formula in root.findall("{*}sheetData/{*}row/{*}c/{*}f"):
        clear(cell := formula.getparent())
        cell.append(formula)
        formulas.append(formula.text or "")
        area = area_of(cell.get("r"))
        if formula.get("t") != "shared" and ":" in formula.get("ref", ""):
            empty_area(root, area := area_of(formula.get("ref")))
        yield area


def _drop_caches(book: EditedBook, part: str, changed: dict[str, list[Area]]) -> None:
    """A chart keeps a copy of its cells. Spreadsheets draw it from the cells themselves."""

    def may_differ(reference: str) -> bool:
        match = RANGE.fullmatch(reference)
        if not match or (sheet := unquoted(match[1])) not in changed:
            return not reference.lstrip("'").startswith("[1]")  # another workbook's cells
        (top, left), (bottom, right) = area_of(match[2])
        return any(
            first[0] <= bottom and top <= last[0] and first[1] <= right and left <= last[1]
            for first, last in changed[sheet]
        )

    references = {each.text for each in book.package.xml(part).iter("f") if each.text}
    if old := set(filter(may_differ, references)):
        for cache in list(book.xml(part).iter(*(f"{{*}}{tag}" for tag in CACHES))):
            if cache.getparent().findtext("{*}f") in old:
                cache.getparent().remove(cache)


def _ask_to_calculate(root: Any) -> None:
    if (options := root.find("{*}calcPr")) is None:
        *_, last = root.iterchildren(*(f"{{*}}{tag}" for tag in EARLIER))
        last.addnext(options := add(root, "calcPr"))
    options.set("fullCalcOnLoad", "1")
