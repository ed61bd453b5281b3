"""Opens a workbook's XML for changing, and saves it with every other part as it was."""

import io
from bisect import bisect_left
from copy import copy
from typing import Any
from zipfile import BadZipFile, ZipFile

from lxml import etree

from tyke.core.errors import ToolError
from tyke.documents.read.formatted.package import Package
from tyke.documents.workbook.grid import cell_place, column_letters

Place = tuple[int, int]  # a row from 1, and a column from 0
Area = tuple[Place, Place]


class EditedBook:
    def __init__(self, data: bytes) -> None:
        try:
            self._archive = ZipFile(io.BytesIO(data))
        except BadZipFile:
            raise ToolError("It needs a password, or is no .xlsx. Save a plain copy.") from None
        self.package = Package(self._archive)
        self.parts = self._archive.namelist()
        self._opened: dict[str, Any] = {}
        self.main = self.package.related("", "officeDocument")[0]
        grids = self.package.related(self.main, "worksheet")
        self.sheets: dict[str, str] = {}  # the part of each
        visible = []
        for sheet in self.package.xml(self.main).iterfind("sheets/sheet"):
            if (part := self.package.target(self.main, sheet.get("r:id"))) in grids:
                self.sheets[sheet.attrib["name"]] = part
                if sheet.get("state", "visible") == "visible":
                    visible.append(sheet.attrib["name"])
        self.first_sheet = (visible or list(self.sheets))[0]

    def xml(self, part: str) -> Any:
        """A part's root. Whatever is done to it is saved."""
        if part.lower() not in self._opened:
            parser = etree.XMLParser(resolve_entities=False)
            self._opened[part.lower()] = etree.fromstring(self.package.read(part), parser)
        return self._opened[part.lower()]

    def is_open(self, part: str) -> bool:
        return part.lower() in self._opened

    def remove(self, part: str) -> None:
        """Takes out a part that the workbook links to."""
        folder, slash, name = self.main.rpartition("/")
        for link in (links := self.xml(f"{folder}{slash}_rels/{name}.rels"))[:]:
            if self.package.target(self.main, link.get("Id")) == part:
                links.remove(link)
        for entry in (types := self.xml("[Content_Types].xml"))[:]:
            if entry.get("PartName") == f"/{part}":
                types.remove(entry)
        self.parts = [each for each in self.parts if each != part]

    def saved(self) -> bytes:
        with ZipFile(file := io.BytesIO(), "w") as archive:
            for part in self.parts:
                data = self.package.read(part)
                if (root := self._opened.get(part.lower())) is not None:
                    data = etree.tostring(root, encoding="UTF-8", standalone=True)
                archive.writestr(copy(self._archive.getinfo(part)), data)
        return file.getvalue()


def add(parent: Any, tag: str, text: str | None = None, /, **attributes: str) -> Any:
    """A new last child, in its parent's namespace."""
    child = etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, tag), attributes)
    child.text = text
    return child


def clear(cell: Any) -> None:
    """Takes out a cell's formula and value, and leaves its style."""
    del cell[:]
    for name in ("t", "vm"):
        cell.attrib.pop(name, None)


def area_of(ref: str) -> Area:
    corners = ref.replace("$", "").split(":")
    return cell_place(corners[0]), cell_place(corners[-1])


def covers(area: Area, place: Place) -> bool:
    (top, left), (bottom, right) = area
    return top <= place[0] <= bottom and left <= place[1] <= right


def cell_name(place: Place) -> str:
    return f"{column_letters(place[1])}{place[0]}"


def name_cells(root: Any) -> None:
    """Some programs leave out the number of a row, or the name of a cell, that follows the last."""
    number = 0
    for row in root.iterfind("{*}sheetData/{*}row"):
        number, last = int(row.get("r") or number + 1), ""
        row.set("r", str(number))
        for cell in row.iterfind("{*}c"):
            if not cell.get("r"):
                cell.set("r", cell_name((number, cell_place(last)[1] + 1 if last else 0)))
            last = cell.get("r")


def cell_at(root: Any, place: Place) -> Any:
    """A sheet's cell, which is made if need be, in the style of its row or column."""
    name_cells(root)
    grid = root.find("{*}sheetData")
    rows = grid.findall("{*}row")
    at = bisect_left(rows, place[0], key=lambda row: int(row.get("r")))
    if at == len(rows) or int(rows[at].get("r")) != place[0]:
        grid.insert(at, add(grid, "row", r=str(place[0])))
    row = grid[at]
    cells = row.findall("{*}c")
    at = bisect_left(cells, place, key=lambda cell: cell_place(cell.get("r")))
    if at < len(cells) and cell_place(cells[at].get("r")) == place:
        return cells[at]
    row.insert(at, cell := add(row, "c", r=cell_name(place)))
    row.attrib.pop("spans", None)
    for column in root.iterfind("{*}cols/{*}col[@style]"):
        if int(column.get("min")) <= place[1] + 1 <= int(column.get("max")):
            cell.set("s", column.get("style"))
    if row.get("customFormat") in ("1", "true"):
        cell.set("s", row.get("s", "0"))
    for extent in root.iterfind("{*}dimension"):
        down, across = zip(*area_of(extent.get("ref")), place, strict=True)
        corners = (min(down), min(across)), (max(down), max(across))
        extent.set("ref", ":".join(map(cell_name, corners)))
    return cell
