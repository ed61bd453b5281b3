"""Makes a workbook of the tables in a text: Markdown tables, each a sheet, or else CSV."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any

from tyke.core.errors import ToolError
from tyke.core.parts import require
from tyke.documents.tables.delimited import DELIMITERS, QUOTING
from tyke.documents.write.workbook import OutputSheet, typed_rows

FENCED = re.compile(r"\A\s*```\w*\n(.*)\n```\s*\Z", re.DOTALL)
RULE = re.compile(r"^(?=.*\|)(?=.*-)[-|: \t]+\r?$", re.MULTILINE)  # under a Markdown header
NO_ROWS = "A workbook is made from CSV or a Markdown table, with the header first."


def sheets_in(text: str) -> tuple[list[OutputSheet], list[str]]:
    """The sheets, whose rows are lists, and the lines that are in none of them."""
    text = FENCED.sub(r"\1", text.removeprefix("\ufeff")).strip("\r\n")
    if not text.strip() or re.match(r'\s*(\[\s*[\[{]|\{\s*")', text):
        raise ToolError(NO_ROWS)
    if RULE.search(text) and (found := _markdown(text))[0]:
        return found
    if all(line.startswith("|") for line in text.splitlines()):
        text = re.sub(r"(?m)^\|| *\|\s*?$", "", text)
    return [_delimited(text)], []


def _delimited(text: str) -> OutputSheet:
    def split(delimiter: str) -> Iterator[list[str]]:
        lines = io.StringIO(text, newline="")
        strict = delimiter != "\t"  # few programs quote the cells of a TSV
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)

    first = re.sub(r'"[^"]*"', "", text).partition("\n")[0]
    delimiter = "\t" if "\t" in first else max(DELIMITERS, key=first.count)
    try:
        header, *rows = ([cell.strip() for cell in row] for row in split(delimiter))
    except csv.Error as error:
        raise ToolError(f"That is not valid CSV: {error}. {QUOTING}.") from None
    for number, row in enumerate(rows, 2):
        if any(row[len(header) :]):
            raise ToolError(
                f"Row {number} has {len(row)} cells, but the header has {len(header)}. "
                f'Put the header first, and "quotes" round a cell with {delimiter!r} in it.'
            )
    cut = (row[: len(header)] for row in rows)
    return OutputSheet(header, list(typed_rows(cut, "," if delimiter == ";" else ".")))


def _markdown(text: str) -> tuple[list[OutputSheet], list[str]]:
    require("xlsxwriter")  # its part holds the parser too
    from markdown_it import MarkdownIt
    from markdown_it.rules_block.table import escapedSplit
    from markdown_it.tree import SyntaxTreeNode

    sheets, left_out, name, lines = [], [], "", re.split(r"\r\n?|\n", text)
    for block in SyntaxTreeNode(MarkdownIt("js-default").parse(text)).children:
        own = lines[slice(*block.map or (0, 0))]
        if block.type == "heading":
            name = _words(block)
        elif block.type != "table":
            left_out += own
        else:
            header, *rows = ([*map(_words, n.children)] for n in block.walk() if n.type == "tr")
            for line in own:  # Markdown would drop the cells that are too many
                if any(map(str.strip, escapedSplit(line.strip().strip("|"))[len(header) :])):
                    raise ToolError(f"This row has more cells than the header: {line}")
            sheets.append(OutputSheet(header, list(typed_rows(rows)), name))
            name = ""
    return sheets, left_out


def _words(node: Any) -> str:
    """Without the marks of bold and code. Others, as in 2*3*4 and links, may be data."""
    text = node.children[0].content
    text = re.sub(r"(?i)<br ?/?>", "\n", text)
    return re.sub(r"(\*\*|`)(\S(?:.*?\S)?)\1", r"\2", text)
