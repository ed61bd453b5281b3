"""One-shot runs on a real terminal."""

import pytest
from scripted import call, reply
from tmux import Terminal, needs_tmux

pytestmark = needs_tmux


@pytest.fixture
def terminal(ws):
    with Terminal(ws) as terminal:
        yield terminal


def test_the_answer_streams_as_markdown_after_one_line_a_call(terminal, server):
    server.script(call("calc", expression="6*7"), reply("It is **42**.\n\nAnd", ending="stall"))
    terminal.start("tyke", "work it out")
    screen = terminal.wait("It is 42.")
    assert "✓ calc 6*7 → 42" in screen
    terminal.press("C-c")
    assert terminal.ended() == 130


def test_the_closing_line_has_tokens_and_cost(terminal, server):
    server.script(reply("Hi.", usage=(100_000, 0)))
    terminal.start("tyke", "bob", "hi", "-m", "openai:gpt-5.4")
    assert "100,000 in, 0 out · $0.2500" in terminal.wait("[exit 0")


def test_a_question_reaches_the_terminal_from_the_middle_of_a_pipe(terminal, server, ws):
    server.script(*(call("write_file", path=name, content="new\n") for name in "abcd"), "done")
    terminal.start("sh", "-c", "echo input | tyke 'do it' 2>../err >../out")
    assert "+new" in terminal.wait("Create a? [y]es, [a]lways, always in this [p]roject, [n]o")
    terminal.enter("call it b")
    terminal.wait("Create b?")
    terminal.enter("y")
    terminal.wait("Create c?")
    terminal.enter("a")
    assert terminal.ended() == 0
    assert sorted(path.name for path in ws.iterdir()) == ["b", "c", "d"]
    assert "call it b" in server.requests[1]["messages"][-1]["content"]
    assert (ws.parent / "out").read_text() == "done\n"


def test_a_command_cannot_hide_part_of_itself_in_a_question(terminal, server, ws):
    server.script(["\x1b[2J\x1b[8m", call("bash", command="touch x\r\x1b[2Kls")])
    terminal.start("tyke", "do it")
    screen = terminal.wait("[n]o")
    assert r"touch x\r\x1b[2Kls" in screen and r"\x1b[2J\x1b[8m" in screen
    terminal.press("C-c")
    assert terminal.ended() == 130 and not list(ws.iterdir())


def test_timeout_releases_an_open_question(terminal, server):
    server.script(call("write_file", path="a", content="x"))
    assert terminal.start("tyke", "do it", "--timeout", 2).ended() == 4


def test_a_secret_is_typed_unseen(terminal, tyke):
    terminal.start("tyke", "secret", "set", "TOKEN").wait("(hidden)")
    terminal.enter("hunter2-9876")
    assert terminal.ended() == 0 and "hunter2" not in terminal.screen()
    assert "…9876" in tyke("secret", "list").stdout


def test_prices_are_not_loaded_for_a_pipe_that_is_run_from_a_terminal(terminal, server, ws):
    server.script("Hi.")
    (ws / "genai_prices.py").write_text("raise SystemExit('loaded')")
    terminal.start("sh", "-c", "PYTHONPATH=. tyke bob hi -m openai:gpt-5.4 >out")
    assert terminal.ended() == 0 and (ws / "out").read_text() == "Hi.\n"


def test_only_a_real_diff_is_coloured_as_one(terminal, server, ws):
    (ws / "like.txt").write_text("--- a\n+++ b\n+quoted\n")
    written = call("write_file", path="new.txt", content="written\n")
    server.script(call("bash", command="cat like.txt"), written, "Done.")
    assert terminal.start("tyke", "-y", "-v", "go on").ended() == 0
    screen = terminal.screen(scrolled=True, colours=True)
    assert "\x1b[32m+written" in screen and "  +quoted" in screen
