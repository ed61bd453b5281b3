"""Streamed Markdown."""

import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.console import Console
from scripted import reply
from tmux import Terminal, needs_tmux

from tyke.frontends.terminal.markdown import LONGEST_BLOCK, Blocks


def drawn(*pieces, width=40):
    blocks, console = Blocks(), Console(file=io.StringIO(), width=width)
    for block in [*(block for piece in pieces for block in blocks.feed(piece)), *blocks.close()]:
        console.print(block)
    return console.file.getvalue()


@pytest.mark.parametrize(
    "text",
    ["List<int> and <b>x</b>", "&#27; &amp;", "edit __init__.py", "one\ntwo", "[1]: notes.txt"],
)
def test_text_that_markdown_would_eat_is_kept(text):
    assert drawn(text) == text + "\n"


def test_a_list_keeps_its_numbers_and_its_indented_parts():
    text = "1. One\n\n   More\n\n   ```sh\n   ls\n\n   pwd\n   ```\n\n2. Two"
    assert drawn(text) == " 1 One\n\n   More\n\n     ls\n\n     pwd\n\n 2 Two\n"


def test_a_narrow_table_loses_nothing():
    assert drawn(f"| a | b |\n|-|-|\n| {'x' * 90} | y |", width=30).count("x") == 90


@given(st.lists(st.sampled_from([*"\n`|-#> a\x1b\r\t*_", "```", "\n\n", "1. ", "&#27;"])))
def test_pieces_look_as_the_whole_does_and_hold_no_escape(pieces):
    assert drawn(*pieces) == drawn("".join(pieces))
    assert "\x1b" not in drawn(*pieces)


@pytest.mark.parametrize("text", ["line\n" * 999, "```\n" + "line\n" * 999, "word " * 9_999])
def test_only_a_bounded_end_is_redrawn(text):
    blocks = Blocks()
    blocks.feed(text)
    assert len(Console(width=200).render_lines(blocks.tail())) <= LONGEST_BLOCK


@needs_tmux
def test_a_long_answer_reaches_the_terminal_once_and_in_order(ws, server):
    lines = [f"line {number}" for number in range(200)]
    server.script(reply("\n".join([*lines, "\x1b[2J"]), piece=64, pace=0.005))
    with Terminal(ws) as terminal:
        assert terminal.start("tyke", "bob", "count up").ended() == 0
        assert terminal.screen(scrolled=True).split("\n")[:201] == [*lines, "\\x1b[2J"]
