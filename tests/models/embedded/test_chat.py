"""What the embedded engine is asked, for the default model."""

from dataclasses import replace

import pytest

from tyke.core.events import RunIO
from tyke.core.messages import Message, Text, user
from tyke.core.model import Request, ToolSpec
from tyke.models.embedded import Embedded, names
from tyke.models.providers.stream import MessageBuilder
from tyke.models.toolcalling import native

SCHEMA = {"properties": {"path": {}, "old": {}, "new": {}}, "required": ["path", "new"]}
EDIT = ToolSpec("edit", "", SCHEMA, ordered=True)
REQUEST = Request([], [user("hi")], [EDIT])


def sent(name=names.SMALL, **changes):
    model = Embedded(name)
    model.expected()
    return model.payload(replace(REQUEST, **changes))


def test_arguments_may_come_in_the_order_of_the_signature():
    tools = sent(tools=[EDIT, ToolSpec("foreign", "", SCHEMA)])["tools"]
    required = [tool["function"]["parameters"]["required"] for tool in tools]
    assert required == [["path"], ["path", "new"]]


def test_sampling_follows_the_models_card_unless_it_is_set():
    assert sent().items() >= {"temperature": 0.7, "top_p": 0.8, "top_k": 20}.items()
    assert sent(think="low")["top_p"] == 0.95
    assert sent(names.SMOLLM3)["temperature"] == 0.6 and sent("a/b")["temperature"] == 0.5
    chosen = sent(temperature=0, options={"top_k": 5})
    assert (chosen["temperature"], chosen["top_k"]) == (0, 5)


@pytest.mark.parametrize(("level", "budget"), [(None, 0), ("low", 512), ("high", 2048)])
def test_thinking_has_a_budget_beside_the_answers(level, budget):
    body = sent(think=level, max_tokens=100)
    assert (body.get("thinking_budget_tokens", 0), body["max_tokens"]) == (budget, budget + 100)
    assert body["chat_template_kwargs"] == {"enable_thinking": bool(budget)}


def test_a_call_can_be_demanded_or_ruled_out():
    assert "tool_choice" not in sent()
    assert sent(must_call=True)["tool_choice"] == "required"
    answering = sent(must_answer=True)
    assert (answering["tool_choice"], answering["tools"]) == ("none", sent()["tools"])


@pytest.mark.parametrize("must_answer", [False, True])
def test_text_is_no_call_where_calls_are_ruled_out(must_answer):
    text = Text('Done.\n<tool_call>{"name": "edit", "arguments": {}}</tool_call>')
    request = replace(REQUEST, must_answer=must_answer)
    reply = native.reply(lambda *_: Message("assistant", (text,)), request, RunIO())
    assert (reply.text, bool(reply.calls)) == ("Done.", not must_answer)


def test_a_forced_token_is_weighed_among_its_rivals():
    draft = MessageBuilder(print, replace(REQUEST, top_logprobs=1), b"")
    likely = {"token": "a", "logprob": -0.1}
    draft.weigh([likely | {"top_logprobs": [likely]}])
    draft.weigh([{"token": "b", "logprob": -9.0, "top_logprobs": [likely]}] * 200)
    assert draft.logprobs[0] == ("a", [("a", -0.1)])
    assert draft.logprobs[1:] == [("b", [("a", -0.1), ("b", -9.0)])] * 99


def test_the_default_gets_guided_mode_before_it_is_downloaded(tyke, hub):
    run = tyke("-m", "local", "--dry-run", "What is in a.txt?")
    assert "guided" in run.stdout + run.stderr and not hub.requests
