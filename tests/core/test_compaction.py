import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import call, fault, reply

from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core.cancel import CancelToken
from tyke.core.compaction import SUMMARISE, SUMMARY
from tyke.core.conversation import Conversation, records
from tyke.core.text import truncate

OVERFLOW = fault(400, {"error": {"message": "Too long.", "code": "context_length_exceeded"}})


def with_window(ws, window, functions=(), **options):
    session = Session(
        Options(cwd=ws, tools=("none",), max_turns=500, **options), functions=functions
    )
    connect = session.model.connect
    session.model.connect = lambda io: connect(io)._replace(window=window)
    return session


def page(n: int) -> str:
    """Fetch a page."""
    return f"page {n} " + "words " * 500


def player(steps, calls=1):
    numbers = iter(range(steps))

    def play(body):
        if body["messages"][0]["content"] == SUMMARISE:
            return "Pages were read."
        n = next(numbers, None)
        return "done" if n is None else [call("page", n=n * 10 + i) for i in range(calls)]

    return play


@given(st.text(), st.integers(100, 300))
def test_clipping_keeps_head_and_tail_within_the_limit(text, limit):
    text = "HEAD" + text * 40 + "TAIL"
    clipped = truncate(text, limit)
    assert len(clipped.encode()) <= limit
    assert clipped.startswith("HEAD") and clipped.endswith("TAIL")


def test_old_results_are_clipped_before_anything_is_summarised(server, ws):
    server.default = player(9)
    assert with_window(ws, 8000, [page]).send("read them").text == "done"
    sizes = [len(m["content"]) for m in server.requests[-1]["messages"] if m["role"] == "tool"]
    assert len(sizes) == 9 and sizes[0] <= 300 and sizes[-1] > 3000
    assert SUMMARISE not in json.dumps(server.requests)


def test_a_long_run_keeps_its_task_and_its_pairs_and_the_log_keeps_all(server, ws):
    server.default = player(60, calls=2)
    session = with_window(ws, 4000, [page])
    assert session.send("THE TASK").text == "done"
    steps = [request for request in server.requests if request.get("tools")]
    assert not server.broken and all("THE TASK" in json.dumps(step) for step in steps)
    assert max(len(json.dumps(request["messages"])) for request in server.requests) < 4000 * 4
    assert SUMMARY.strip() in json.dumps(steps[-1])
    logged = [r for r in records(session.conversation.path) if r.get("role") == "tool"]
    assert len(logged) == 120 and all(len(r["parts"][0]["text"]) > 3000 for r in logged)
    assert Conversation.load(session.conversation.path).messages == session.conversation.messages


def test_one_group_of_results_larger_than_the_window_is_clipped_to_fit(server, ws):
    server.default = player(1, calls=9)
    assert with_window(ws, 4000, [page]).send("read them").text == "done"
    assert len(json.dumps(server.requests[-1]["messages"])) < 4000 * 4


def test_an_overflow_compacts_and_retries_once(server, ws):
    session = with_window(ws, 100_000, [page])
    server.script(*(call("page", n=n) for n in range(4)), OVERFLOW, "done")
    assert session.send("read them").text == "done"
    assert len(json.dumps(server.requests[5])) < len(json.dumps(server.requests[4])) / 2
    server.default = lambda body: OVERFLOW if body.get("tools") else "Summary."
    server.requests.clear()
    assert session.send("more").error_kind == "overflow"
    assert len([request for request in server.requests if request.get("tools")]) == 2


def test_input_that_cannot_fit_is_refused_with_both_sizes_and_not_kept(server, ws):
    session = with_window(ws, 2000)
    outcome = session.send("word " * 7000)
    assert outcome.exit_code == 1 and "10,0" in outcome.error and "2,000" in outcome.error
    assert not server.requests and not session.conversation.messages


def controller(server, session, *prompts):
    """Returns the transcripts that were sent to be summarised."""
    for prompt in prompts:
        assert session.send(prompt).status == "done"
    firsts = [request["messages"] for request in server.requests]
    return [messages[1]["content"] for messages in firsts if messages[0]["content"] == SUMMARISE]


def test_the_task_outlives_a_go_on(server, ws):
    session = with_window(ws, 4000, [page])
    server.script("Ready.")
    server.default = player(40, calls=2)
    assert controller(server, session, "THE TASK", "go on")
    assert "THE TASK\n\ngo on\n\nSummary" in server.requests[-1]["messages"][1]["content"]


def test_all_the_turns_that_a_summary_replaces_are_shown_to_it_and_paid_for(server, ws, tyke):
    session, server.default = with_window(ws, 8000), "Noted."
    [transcript] = controller(server, session, *(f"fact {n} " + "words " * 300 for n in range(15)))
    assert "left out" not in transcript
    controller(server, session, "one more")
    session.compact(lambda event: None, CancelToken())
    assert "left out" not in controller(server, session)[-1]
    assert f"{len(server.requests) * 10} in" in tyke("log").stdout


def test_text_that_takes_far_more_tokens_than_was_guessed_is_still_compacted(server, ws):
    def a_token_a_byte(body):
        size = len(json.dumps(body["messages"]))
        return OVERFLOW if size > 8000 else reply("Noted.", usage=(size, 2))

    server.default = a_token_a_byte
    assert controller(server, with_window(ws, 8000), *["1234567890" * 50] * 40)


def test_a_summary_that_overflows_an_unknown_window_is_asked_for_with_less(server, ws):
    session, server.default = with_window(ws, 128_000), "Noted."
    controller(server, session, *["words " * 500] * 9)
    server.default = lambda body: OVERFLOW if len(json.dumps(body)) > 16_000 else "Noted."
    assert len(controller(server, session, "and now?")) == 2


def test_input_that_only_the_server_knows_to_be_too_large_gets_both_sizes(server, tyke):
    server.script(fault(400, "This model's maximum context length is 2000 tokens."))
    done = tyke("bob", stdin="word " * 7000)
    assert done.returncode == 1 and "10,0" in done.stderr and "2,000" in done.stderr


@pytest.mark.parametrize(
    ("prompt", "window", "compacts"),
    [("read", None, True), ("read", 900_000, False), ("long text " * 60_000, None, False)],
    ids=["by default", "with --window", "with a long document"],
)
def test_history_is_compacted_before_the_higher_price(server, ws, prompt, window, compacts):
    server.script(call("page", n=1), reply(call("page", n=2), usage=(265_000, 5)))
    server.default = "done"
    options = Options(cwd=ws, tools=("none",), model="openai:gpt-6-luna", window=window)
    events = []
    assert Session(options, functions=[page]).send(prompt, emit=events.append).text == "done"
    assert any("Compacted" in getattr(event, "text", "") for event in events) == compacts
