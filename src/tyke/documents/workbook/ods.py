"""Reads an OpenDocument spreadsheet."""

import io
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from tyke.documents.workbook.formats import clock_text
from tyke.documents.workbook.grid import UNCALCULATED, Merge, Row, Worksheet, number_text, put

OFFICE, TABLE, TEXT, STYLE = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("office", "table", "text", "style")
)
DURATION = re.compile(r"PT(\d+)H(\d+)M(\d+)")
SHOWN = re.compile(r"[-−(]?([^\d−-]*)[-−]?\d(?:[\d\s.,'’]*?)(?:[.,](\d{1,2}))?(\D*)")


def ods_sheets(data: bytes) -> Iterator[Worksheet]:
    hidden, bold = set(), set()  # the names of styles
    sheet, rows, number, column = Worksheet(""), list[Row](), 1, 0
    with ZipFile(io.BytesIO(data)) as archive, archive.open("content.xml") as content:
        for _, element in iterparse(content):
            if element.tag == f"{STYLE}style":
                properties = {(k.partition("}")[2], v) for e in element for k, v in e.items()}
                if ("display", "false") in properties:
                    hidden.add(element.attrib[f"{STYLE}name"])
                if ("font-weight", "bold") in properties:
                    bold.add(element.attrib[f"{STYLE}name"])
            elif element.tag == f"{TABLE}table-column":
                count = _count(element, "columns-repeated")
                if _is_hidden(element):
                    sheet.hidden_columns.update(range(column, column + count))
                column += count
            elif element.tag == f"{TABLE}table-row":
                row, count = _row(element, number, sheet, bold), _count(element, "rows-repeated")
                if row.cells:
                    rows += (row._replace(number=number + each) for each in range(count))
                number += count
                element.clear()
            elif element.tag == f"{TABLE}table":
                sheet.name, sheet.rows = element.get(f"{TABLE}name", ""), iter(rows)
                sheet.hidden = element.get(f"{TABLE}style-name") in hidden
                yield sheet
                sheet, rows, number, column = Worksheet(""), [], 1, 0


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{TABLE}number-{what}", 1))


def _is_hidden(element: Element) -> bool:
    return element.get(f"{TABLE}visibility", "visible") != "visible"


def _row(element: Element, number: int, sheet: Worksheet, bold: set[str]) -> Row:
    """Adds the row's merged cells and comments to `sheet`."""
    cells: list[str] = []
    formulas, formats, end, is_bold = {}, {}, 0, False
    for cell in element:
        start, end = end, end + _count(cell, "columns-repeated")
        if (comment := cell.find(f"{OFFICE}annotation")) is not None:
            sheet.comments[number, start] = _paragraphs(comment)
        down, across = _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
        if down * across > 1:
            sheet.merges.append(Merge(number, start, number + down - 1, start + across - 1))
        text, code = _value(cell)
        if text and not cells:
            is_bold = cell.get(f"{TABLE}style-name") in bold
        for column in range(start, end) if text else ():
            put(cells, column, text)
            if formula := cell.get(f"{TABLE}formula"):  # such as of:=SUM([.B2:.B4])
                formulas[column] = re.sub(r"\[\.?([^\]]*)\]", r"\1", formula.partition("=")[2])
                formulas[column] = formulas[column].replace(":.", ":")
            if code:
                formats[column] = code
    return Row(number, cells, 0, _is_hidden(element), is_bold, formulas, formats)


def _value(cell: Element) -> tuple[str, str]:
    """The stored value, and a number format that gives it the unit which the cell shows."""
    kind, shown = cell.get(f"{OFFICE}value-type"), _paragraphs(cell)
    if kind in ("float", "currency", "percentage") and not shown.startswith(("#", "Err:")):
        code = ""
        if (parts := SHOWN.fullmatch(shown)) and (parts[1] or parts[3]):
            code = f'"{parts[1]}"#,##0.{"0" * len(parts[2] or "")}"{parts[3].rstrip(")")}"'
        return number_text(float(cell.attrib[f"{OFFICE}value"])), code
    if kind == "date":
        return cell.attrib[f"{OFFICE}date-value"].replace("T", " ").removesuffix(" 00:00:00"), ""
    if kind == "time" and (time := DURATION.match(cell.attrib[f"{OFFICE}time-value"])):
        return clock_text(int(time[1]) * 3600 + int(time[2]) * 60 + int(time[3])), ""
    if kind == "boolean":
        return cell.attrib[f"{OFFICE}boolean-value"].capitalize(), ""
    if not kind and not len(cell) and cell.get(f"{TABLE}formula"):
        return UNCALCULATED, ""
    return shown, ""


def _paragraphs(element: Element) -> str:
    return "\n".join(map(_words, element.iterfind(f"{TEXT}p"))).strip()


def _words(element: Element) -> str:
    if element.tag == f"{TEXT}s":
        return " " * int(element.get(f"{TEXT}c", 1))
    if element.tag in (f"{TEXT}tab", f"{TEXT}line-break"):
        return " "
    return (element.text or "") + "".join(_words(child) + (child.tail or "") for child in element)
