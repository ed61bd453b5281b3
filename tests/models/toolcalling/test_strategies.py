"""Choosing a tool mode, text mode, and reasoning that arrives in the answer."""

import json

import pytest
from scripted import call, fault, reply

from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core.events import Notice, StreamReset, TextDelta
from tyke.core.messages import Thinking


def run(ws, **options):
    events, shown = [], ""
    session = Session(Options(cwd=ws, mode="yolo", log=False, **{"tools": ("files",)} | options))
    outcome = session.send("Read a.txt", emit=events.append)
    for event in events:
        if isinstance(event, StreamReset):
            shown = ""
        elif isinstance(event, TextDelta) and not event.thinking:
            shown += event.text
    return outcome, shown, events, session


@pytest.fixture(autouse=True)
def a_file(ws):
    (ws / "a.txt").write_text("alpha")


@pytest.mark.parametrize("piece", [1, 5, 200])
@pytest.mark.parametrize(
    "text",
    [
        "<think>Probably four.</think>\n\n4",
        "Probably four.</think>\n4",
        "<|channel|>analysis<|message|>Probably four.<|end|>"
        "<|start|>assistant<|channel|>final<|message|>4",
    ],
)
def test_reasoning_is_kept_out_of_the_answer(server, ws, text, piece):
    server.script(reply(text, piece=piece))
    outcome, shown, _, session = run(ws, tools=("none",))
    assert outcome.text == shown == "4"
    assert Thinking("Probably four.") in session.conversation.messages[-1].parts


@pytest.mark.parametrize("text", ["End it with `</think>`.", "Use <think> and </think> tags.", "<"])
def test_talk_about_think_tags_is_an_answer(server, ws, text):
    server.script(reply(text, piece=1))
    outcome, shown, *_ = run(ws)
    assert outcome.text == shown == text


def test_a_call_in_the_content_runs_and_its_markup_is_never_shown(server, ws):
    markup = '<tool_call>{"name":"read_file","arguments":{"path":"a.txt"}}</tool_call>'
    server.script(reply(f"Looking.\n{markup}", piece=3), "It says alpha.")
    outcome, _, events, _ = run(ws)
    assert outcome.text == "It says alpha."
    assert server.requests[1]["messages"][-1]["content"] == "alpha"
    assert not any("<" in event.text for event in events if isinstance(event, TextDelta))


def test_auto_falls_back_to_text_and_says_so(server, ws):
    refusal = fault(400, "mock does not support tools")
    server.script(refusal, "<<tool:read_file {'path': 'a.txt',}>", "It says alpha.")
    outcome, _, events, _ = run(ws)
    assert outcome.text == "It says alpha."
    assert Notice("Tool mode: text.") in events
    assert ["tools" in request for request in server.requests] == [True, False, False]
    *_, made, result = server.requests[-1]["messages"]
    assert made == {"role": "assistant", "content": '<<tool:read_file {"path": "a.txt"}>>'}
    assert result == {"role": "user", "content": "Result of read_file:\nalpha"}


def test_a_mode_that_was_asked_for_is_not_swapped(server, ws):
    server.script(fault(400, "mock does not support tools"))
    assert run(ws, tool_mode="native")[0].error_kind == "no_tools"


def test_a_cut_off_call_in_text_mode_does_not_run(server, ws):
    server.script('<<tool:write_file {"path": "b.txt", "content": "hal', "Sorry.")
    assert run(ws, tool_mode="text")[0].text == "Sorry."
    assert not (ws / "b.txt").exists()
    assert "Make it again" in server.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize("mode", ["guided", "text"])
def test_with_no_tools_the_request_is_plain(server, ws, mode):
    server.script(call("read_file", path="a.txt"), "alpha", "You are welcome.")
    session = run(ws)[3].switched(tools=("none",), tool_mode=mode)
    assert session.send("Thanks").text == "You are welcome."
    last = server.requests[-1]
    assert [m["role"] for m in last["messages"]] == ["system", "user", "assistant", "user"]
    assert "response_format" not in last
    assert "<<tool" not in json.dumps(last)
