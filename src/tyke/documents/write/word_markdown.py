"""Parses Markdown as people and models write it, for a Word file."""

import re
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt
from markdown_it.rules_block.table import escapedSplit
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode
from mdit_py_plugins.footnote import footnote_plugin

from tyke.core.errors import ToolError

# CommonMark sees no emphasis between a Chinese sign and a letter. A non-character, which is
# never saved, goes between the sign and the stars.
WIDE_SIGN = "[\u3001-\u303f\uff01-\uff0f\uff1a-\uff20“”]"
BESIDE_STARS = rf"(?<={WIDE_SIGN})(?=\*+\w)|(?<=\w\*\*)(?={WIDE_SIGN})"
ITEM = re.compile(r"( *)(?:[-+*]|\d+[.)]) ")


def parse(markdown: str) -> SyntaxTreeNode:
    parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])
    parser.disable("html_block").use(footnote_plugin, inline=False, move_to_end=False)
    text = re.sub(BESIDE_STARS, "\uffff", markdown.removeprefix("\ufeff"))
    lines = re.split(r"\r\n|\r|\n", text)
    _indent_lists(lines, parser.parse(text))
    tokens = parser.parse("\n".join(lines))
    _check_tables(lines, tokens)
    return SyntaxTreeNode(tokens)


def pictures(markdown: str) -> list[str]:
    """Where each picture is, as it is written."""
    found = (source(node) for node in parse(markdown).walk() if node.type == "image")
    return list(dict.fromkeys(found))


def source(picture: SyntaxTreeNode) -> str:
    address = str(picture.attrs["src"])
    return address if is_url(address) else unquote(address)


def is_url(address: str) -> bool:
    return len(urlsplit(address).scheme) > 1 or address.startswith("//")  # C: is a drive


def _indent_lists(lines: list[str], tokens: list[Token]) -> None:
    """Two spaces nest an item under `1.`, though CommonMark asks for three."""

    def covered(*kinds: str) -> set[int]:
        return {n for each in tokens if each.type in kinds and each.map for n in range(*each.map)}

    listed, code = covered("list_item_open"), covered("fence", "code_block")
    outer: list[tuple[int, int]] = []  # each item's indent as it was typed, and its text's as it is
    for number, line in enumerate(lines):
        if number not in listed and line.strip():
            outer = []
        elif number not in code and (item := ITEM.match(line)):
            indent = len(item[1])
            outer = [each for each in outer if each[0] + 2 <= indent]
            more = max(outer[-1][1] - indent, 0) if outer else 0
            lines[number] = " " * more + line
            outer.append((indent, item.end() + more))


def _check_tables(lines: list[str], tokens: list[Token]) -> None:
    """Markdown drops the cells that lie beyond the header's."""
    width = 0
    for token in tokens:
        if token.type == "table_open":
            width = 0
        elif token.type == "th_open":
            width += 1
        elif token.type == "tr_open" and token.map and width:
            row = lines[token.map[0]].lstrip("> \t").removeprefix("|")
            if "".join(escapedSplit(row)[width:]).strip():
                raise ToolError(
                    f"Line {token.map[0] + 1} has more cells than its table's header. "
                    r"Write a | within a cell as \|."
                )
