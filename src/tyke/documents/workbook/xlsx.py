"""Streams an .xlsx workbook.

Libraries give a cell's value or its formula but not both, take an error for an empty cell, or
hold every cell up to the furthest one. A sum is right only with all of those facts.
"""

import io
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser, fromstring
from zipfile import ZipFile

from tyke.documents.workbook.formats import BUILT_IN, number_format, stored_text
from tyke.documents.workbook.formulas import calculated, shifted
from tyke.documents.workbook.grid import (
    UNCALCULATED,
    Merge,
    Row,
    Worksheet,
    cell_place,
    column_index,
    number_text,
    put,
)

CHUNK = 2**16
TRUE = ("1", "true")
# These stand apart from the rows, and are found faster than by parsing every row twice.
MERGE = re.compile(rb"""mergeCell\s[^>]*?ref=["']([A-Z]+\d+):([A-Z]+\d+)""")
COLUMN = re.compile(rb"""<(?:\w+:)?col(\s[^>]*hidden=["'](?:1|true)[^>]*?)/?>""")
FORMULA_END = rb"(?:</(?:\w+:)?f>|<(?:\w+:)?f\s[^>]*/>)\s*"
NO_VALUE = re.compile(rb"%b(?:<(?:\w+:)?v ?(?:/>|></(?:\w+:)?v>)\s*)?</(?:\w+:)?c>" % FORMULA_END)
ZERO = re.compile(rb"%b<(?:\w+:)?v>0<" % FORMULA_END)


def xlsx_sheets(data: bytes) -> Iterator[Worksheet]:
    book = _WorkbookPackage(data)
    if book.is_uncalculated():
        # The slim install lacks the engine, which also declines a few features.
        with suppress(ImportError, RuntimeError):
            rows = (row for part in book.parts for row in book.rows(part))
            book = _WorkbookPackage(
                calculated(data, (f for row in rows for f in row.formulas.values()))
            )
            book.trusts_zeros = True
    return map(book.sheet, book.parts)


class _WorkbookPackage:
    def __init__(self, data: bytes) -> None:
        self.archive = ZipFile(io.BytesIO(data))
        self.path = self.related("", "officeDocument")[0]
        root = fromstring(self.archive.read(self.path))
        targets = self.relations(self.path, "worksheet")
        self.parts = {
            targets[value]: sheet
            for sheet in root.iterfind("{*}sheets/{*}sheet")
            for key, value in sheet.items()
            if key.endswith("}id") and value in targets
        }
        options = {key: value for child in root for key, value in child.items()}
        self.from_1904 = options.get("date1904") in TRUE
        # XlsxWriter saves 0 for every formula, and asks the spreadsheet to calculate on opening.
        self.trusts_zeros = options.get("fullCalcOnLoad") not in TRUE

    def relations(self, part: str, kind: str) -> dict[str, str]:
        """By their ids, the parts of one `kind` that `part` refers to."""
        folder, name = posixpath.split(part)
        try:
            links = fromstring(self.archive.read(posixpath.join(folder, "_rels", f"{name}.rels")))
        except KeyError:
            return {}
        targets = {
            link.attrib["Id"]: posixpath.join("/", folder, link.attrib["Target"])
            for link in links
            if link.attrib["Type"].endswith(f"/{kind}")
        }
        return {key: posixpath.normpath(target).lstrip("/") for key, target in targets.items()}

    def related(self, part: str, kind: str) -> list[str]:
        return list(self.relations(part, kind).values())

    def chunks(self, part: str) -> Iterator[bytes]:
        with self.archive.open(part) as file:
            yield from iter(partial(file.read, CHUNK), b"")

    def overlapping_chunks(self, part: str) -> Iterator[bytes]:
        tail = b""
        for chunk in self.chunks(part):
            yield tail + chunk
            tail = chunk[-400:]

    def children(self, part: str, parent: str) -> Iterator[Element]:
        """The elements under the path `parent`, each forgotten once it has been given."""
        builder = TreeBuilder()
        top = builder.start("top", {})
        parser, found = XMLParser(target=builder), None
        for chunk in self.chunks(part):
            parser.feed(chunk)
            if found is not None or (found := top.find(parent)) is not None:
                yield from found[:-1]  # the last may be unfinished
                del found[:-1]
        if found is not None:
            yield from found

    def is_uncalculated(self) -> bool:
        chunks = (chunk for part in self.parts for chunk in self.overlapping_chunks(part))
        return any(
            NO_VALUE.search(chunk) or (not self.trusts_zeros and ZERO.search(chunk))
            for chunk in chunks
            if b"f>" in chunk
        ) and any(map(self._has_unsaved_value, self.parts))

    def _has_unsaved_value(self, part: str) -> bool:
        """A formula that gives empty text looks much like one with no value, until it is parsed."""
        return any(UNCALCULATED in row.cells for row in self.rows(part))

    @cached_property
    def strings(self) -> list[str]:
        parts = self.related(self.path, "sharedStrings")
        return [_text(item) for part in parts for item in self.children(part, "*")]

    @cached_property
    def styles(self) -> dict[str | None, tuple[str, bool]]:
        """By a cell's `s`, its number format and whether it is bold."""
        styles: dict[str | None, tuple[str, bool]] = {}
        for part in self.related(self.path, "styles"):
            root = fromstring(self.archive.read(part))
            codes = dict(BUILT_IN)
            for each in root.iterfind("{*}numFmts/{*}numFmt"):
                codes[int(each.attrib["numFmtId"])] = each.attrib["formatCode"]
            bold = {
                str(number)
                for number, font in enumerate(root.iterfind("{*}fonts/{*}font"))
                if any(mark.get("val", "1") in TRUE for mark in font.iterfind("{*}b"))
            }
            for number, style in enumerate(root.iterfind("{*}cellXfs/{*}xf")):
                code = codes.get(int(style.get("numFmtId", 0)), "")
                code = "" if code.lower() in ("general", "@") else code
                styles[str(number)] = code, style.get("fontId") in bold
        return styles

    def sheet(self, part: str) -> Worksheet:
        entry = self.parts[part]
        hidden = entry.get("state", "visible") != "visible"
        sheet, merges = Worksheet(entry.attrib["name"], hidden, self.rows(part)), set()
        for chunk in self.overlapping_chunks(part):
            merges.update(MERGE.findall(chunk))
            for attributes in COLUMN.findall(chunk) if b"hidden" in chunk else ():
                span = dict(re.findall(rb"""\b(min|max)=["'](\d{1,5})""", attributes))
                sheet.hidden_columns.update(range(int(span[b"min"]) - 1, int(span[b"max"])))
        sheet.merges = [Merge(*cell_place(a.decode()), *cell_place(b.decode())) for a, b in merges]
        sheet.comments = self.comments(part)
        return sheet

    def comments(self, part: str) -> dict[tuple[int, int], str]:
        notes, threads = {}, dict[tuple[int, int], list[str]]()
        for each in self.related(part, "comments"):
            for comment in self.children(each, "*/{*}commentList"):
                notes[cell_place(comment.attrib["ref"])] = _text(comment[0])
        for each in self.related(part, "threadedComment"):
            for comment in self.children(each, "*"):
                thread = threads.setdefault(cell_place(comment.get("ref", "A1")), [])
                thread.append(comment.findtext("{*}text", ""))
        # A thread also has a note, which tells older programs that they cannot edit it.
        return notes | {place: " / ".join(thread) for place, thread in threads.items()}

    def rows(self, part: str) -> Iterator[Row]:
        styles, number = self.styles, 0
        shared: dict[str, tuple[str, int, int]] = {}
        for row in self.children(part, "*/{*}sheetData"):
            number = int(row.get("r") or number + 1)
            namespace = row.tag.removesuffix("row")
            value_tag, formula_tag = f"{namespace}v", f"{namespace}f"
            cells: list[str] = []
            formulas, formats, column, is_bold = {}, {}, -1, False
            for cell in row:
                name = cell.get("r")
                column = column_index(name.rstrip("0123456789")) if name else column + 1
                text, kind = cell.findtext(value_tag), cell.get("t", "n")
                code, bold = styles.get(cell.get("s"), ("", False))
                if (formula := cell.find(formula_tag)) is not None:
                    formulas[column] = _formula(formula, number, column, shared)
                    if kind == "n" and (not text or (text == "0" and not self.trusts_zeros)):
                        text, kind = UNCALCULATED, "e"
                if kind != "n":
                    text = self._text(cell, kind, text or "")
                elif text and code:
                    text = stored_text(float(text), code, self.from_1904)
                    if number_format(code).kind == "number":
                        formats[column] = code
                elif text and not text.isdigit():
                    text = number_text(float(text))
                if text:
                    is_bold = is_bold if cells else bold
                    put(cells, column, text)
            if cells:
                yield Row(number, cells, 0, row.get("hidden") in TRUE, is_bold, formulas, formats)

    def _text(self, cell: Element, kind: str, value: str) -> str:
        if kind == "s" and value:
            return self.strings[int(value)]
        if kind == "inlineStr":
            return "".join(map(_text, cell))
        if kind == "b" and value:
            return str(value in TRUE)
        if kind == "d":
            return value.replace("T", " ").removesuffix(" 00:00:00")
        return value.strip()


def _text(item: Element) -> str:
    """The runs of a string, without the phonetic guides that Japanese text carries."""
    runs = (run for child in item if not child.tag.endswith("}rPh") for run in child.iter())
    text = "".join(run.text or "" for run in runs if run.tag.endswith("}t"))
    if "_x" in text:
        text = re.sub(r"_x(00[0-9A-F]{2})_", lambda match: chr(int(match[1], 16)), text)
    return text.replace("\r\n", "\n").replace("\0", "").strip()


def _formula(
    element: Element, row: int, column: int, shared: dict[str, tuple[str, int, int]]
) -> str:
    """Excel saves a formula that was filled down or across only in the first of its cells."""
    key = element.get("si")
    if key is None:
        return element.text or ""
    text, top, left = shared.setdefault(key, (element.text or "", row, column))
    return shifted(text, row - top, column - left)
