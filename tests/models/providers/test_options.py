"""Thinking, options, context and the images of results, in each wire format."""

import json
from dataclasses import replace

import pytest
from scripted import call, fault, raw, think
from scripted.client import NAMES, Client
from scripted.ollama import shown

from tyke.core.errors import ModelError, UsageError
from tyke.core.messages import Context, Image, Message, Text
from tyke.models.providers.compatible import OpenRouter
from tyke.models.toolcalling.strategies import expected

PNG = Image("image/png", "aW1n")
THINKING = {
    "reasoning_effort",
    "reasoning",
    "think",
    "thinking",
    "output_config",
    "generationConfig",
}
each_format = pytest.mark.parametrize("kind", NAMES)


@pytest.fixture(autouse=True)
def capable(server):
    server.default = "Hi."
    server.models["mock:latest"] = shown(("completion", "tools", "vision", "thinking"))


def thinking(body):
    return {key: body[key] for key in body.keys() & THINKING}


def looked(server, kind):
    """A client whose history ends with two results, of which the first has an image."""
    server.script([call("read_file", path="a.png"), call("read_file", path="b")])
    client = Client(server.url, kind)
    client.step()
    client.messages[-2] = Message("tool", (replace(client.messages[-2].parts[0], images=(PNG,)),))
    return client


@each_format
def test_context_goes_ahead_of_the_words(server, kind):
    client = Client(server.url, kind)
    client.messages[:] = [Message("user", (Context("It is Monday.\n\n"), Text("What day?")))]
    client.step()
    sent = json.dumps(server.requests[0])
    assert sent.index("It is Monday.") < sent.index("What day?")


@each_format
def test_a_results_image_is_sent_once_and_the_next_request_extends_that(server, kind):
    client = looked(server, kind)
    before = client.model.payload(client.request)
    client.step()
    client.say("And?")
    assert [json.dumps(body).count(PNG.data) for body in server.requests] == [0, 1, 1]
    assert json.dumps(server.requests[2]).startswith(json.dumps(before)[:-2])
    assert server.broken == []


@each_format
@pytest.mark.parametrize("said", ["This model does not support images", "Could not process image"])
def test_a_model_that_refuses_a_results_image_is_told_of_it_instead(server, kind, said):
    client = looked(server, kind)
    server.script(fault(400, said))
    assert client.step().text == "Hi."
    sent = json.dumps(server.requests[-1])
    assert (PNG.data in sent, "cannot see" in sent, server.broken) == (False, True, [])


def test_a_model_known_to_be_blind_is_never_sent_the_image(server):
    server.models["mock:latest"] = shown()
    looked(server, "ollama").step()
    assert [m["role"] for m in server.requests[-1]["messages"]][-2:] == ["tool", "tool"]
    assert "cannot see" in server.requests[-1]["messages"][-2]["content"]


@pytest.mark.parametrize(
    ("model", "level", "fields"),
    [
        ("chat", "off", {"reasoning_effort": "none"}),
        ("chat", "high", {"reasoning_effort": "high"}),
        ("responses", "off", {"reasoning": {"effort": "none"}}),
        ("responses", "low", {"reasoning": {"effort": "low", "summary": "auto"}}),
        ("ollama", "off", {"think": False}),
        ("ollama", "medium", {"think": "medium"}),
        ("claude-sonnet-5-5", "off", {"thinking": {"type": "between_tools"}}),
        ("claude-haiku-5-5", "off", {"thinking": {"type": "disabled"}}),
        (
            "claude-opus-4-6",
            "high",
            {
                "thinking": {"type": "adaptive", "display": "summarized"},
                "output_config": {"effort": "high"},
            },
        ),
        ("claude-haiku-4-5", "low", {"thinking": {"type": "enabled", "budget_tokens": 2048}}),
        ("gemini", "off", {"generationConfig": {"thinkingConfig": {"thinkingLevel": "MINIMAL"}}}),
        (
            "gemini",
            "high",
            {
                "generationConfig": {
                    "thinkingConfig": {"thinkingLevel": "HIGH", "includeThoughts": True}
                }
            },
        ),
    ],
)
def test_think_is_sent_in_each_formats_words_and_only_when_set(server, model, level, fields):
    server.script("Hi.", [think("Hm."), "So."])
    client = Client(server.url, model)
    client.step()
    client.say("Why?", think=level)
    assert [thinking(body) for body in server.requests] == [{}, fields]
    assert client.shown(thinking=True) == "Hm."


@pytest.mark.parametrize(
    ("model", "said"),
    [
        ("chat", "Unsupported value: 'reasoning_effort' does not support 'none' with this model."),
        ("responses", "Unsupported parameter: 'reasoning.effort' is not supported."),
        ("claude-opus-5-6", '"thinking.type.disabled" is not supported for this model.'),
        ("gemini", "Thinking level MINIMAL is not supported for this model."),
    ],
)
def test_a_refused_off_becomes_low_and_a_refused_low_is_left_out(server, model, said):
    server.script(fault(400, said), "One.", fault(400, said))
    client = Client(server.url, model)
    client.step(think="off")
    client.say("Again")
    assert "low" in json.dumps(thinking(server.requests[1])).lower()
    assert (thinking(server.requests[3]), len(server.requests)) == ({}, 4)
    assert "Going on with --think low" in client.notices()


def test_an_organisation_that_gets_no_summaries_keeps_its_effort(server):
    server.script(fault(400, "Your organization must be verified to generate reasoning summaries."))
    Client(server.url, "responses").step(think="high")
    assert server.requests[1]["reasoning"] == {"effort": "high"}


def test_a_budget_leaves_room_for_the_reply_and_rules_out_a_temperature(server):
    client = Client(server.url, "claude-haiku-4-5")
    client.step(think="low", max_tokens=100, temperature=0.5)
    client.say("Again")
    assert (server.requests[0]["max_tokens"], "temperature" in server.requests[0]) == (2148, False)
    assert client.notices().count("takes no temperature") == 1


def test_gpt_takes_a_temperature_only_when_it_does_not_think(server):
    for level in (None, "off"):
        Client(server.url, "responses").step(think=level, temperature=0)
    assert [body.get("temperature") for body in server.requests] == [None, 0]


def test_options_are_merged_at_any_depth_and_outrank_ours(server):
    options = {
        "reasoning.effort": "xhigh",
        "max_output_tokens": 50,
        "include": None,
        "metadata": {"a.b": 1},
    }
    Client(server.url, "responses").step(think="low", max_tokens=99, options=options)
    [body] = server.requests
    assert body["reasoning"] == {"effort": "xhigh", "summary": "auto"}
    assert (body["max_output_tokens"], "include" in body, body["metadata"]) == (
        50,
        False,
        {"a.b": 1},
    )


def test_an_option_goes_where_ollama_reads_it(server):
    client = Client(server.url, "ollama")
    client.step(options={"top_k": 5, "options.seed": 1, "keep_alive": "1h", "num_ctx": 4096})
    [body] = server.requests
    assert (body["options"], body["keep_alive"]) == ({"num_ctx": 4096, "top_k": 5, "seed": 1}, "1h")
    assert client.model.connect(client).window == 4096


def test_an_option_that_is_refused_is_an_error_and_is_never_dropped(server):
    server.default = fault(400, "temperature must be at most 2")
    with pytest.raises(ModelError, match="at most 2"):
        Client(server.url, "chat").step(options={"temperature": 9})
    assert len(server.requests) == 1
    with pytest.raises(UsageError, match="is the conversation"):
        Client(server.url, "chat").step(options={"messages": []})


def test_options_stay_with_their_provider_in_a_fallback(server):
    server.script(fault(402, "no credit"), fault(402, "no credit"))
    Client(server.url, "chat", fallback=("openai:b", "claude-x")).step(options={"seed": 1})
    assert ["seed" in body for body in server.requests] == [True, True, False]


@pytest.mark.parametrize(("size", "small"), [(1_700_000_000, True), (8_000_000_000, False)])
def test_ollama_and_llama_cpp_say_how_large_a_model_is(server, size, small):
    server.models["mock:latest"] = shown()
    server.models["mock:latest"]["model_info"]["general.parameter_count"] = size
    server.listed = {"id": "a.gguf", "owned_by": "llamacpp", "meta": {"n_params": size}}
    server.props = {"default_generation_settings": {"n_ctx": 4096}, "modalities": {"vision": False}}
    for kind in ("ollama", "chat"):
        client = Client(server.url, kind)
        known = client.model.connect(client)
        assert known.small == small
        assert expected(client.model)[1] == ("guided" if small else "native")
        assert Client(server.url, kind, small=not small).model.connect(client).small != small
    assert (known.window, known.vision, known.grammars) == (4096, False, True)
    client.step()
    client.say("Again", think="off")
    client.say("Again", think="low")
    unasked, off, low = server.requests
    assert ("chat_template_kwargs" in unasked) == small
    assert off["chat_template_kwargs"] == {"enable_thinking": False}
    assert low["thinking_budget_tokens"] == 512


@pytest.mark.parametrize("listed", [{"id": "mock"}, {}, 5, {"id": "mock", "max_model_len": "x"}])
def test_a_server_that_says_nothing_useful_counts_as_capable(server, listed):
    server.listed = listed
    client = Client(server.url, "chat")
    known = client.model.connect(client)
    assert (known.small, known.vision, known.window) == (False, True, 128_000)


@each_format
def test_a_window_can_be_set_but_the_servers_own_limit_wins(server, kind):
    client = Client(server.url, kind, window=20_000)
    assert client.model.connect(client).window == 20_000
    server.script(fault(400, "This model's maximum context length is 9000 tokens."))
    with pytest.raises(ModelError):
        client.step()
    assert client.model.connect(client).window == 9_000


def test_openrouter_is_asked_to_cache_claude_and_says_what_it_billed(server):
    usage = {"prompt_tokens": 9, "completion_tokens": 1, "cost": 0.25}
    own_key = usage | {"is_byok": True, "cost_details": {"upstream_inference_cost": 5}}
    text = {"choices": [{"delta": {"content": "Hi."}}]}
    server.script(raw(text, {"usage": usage}), raw(text, {"usage": own_key}))
    client, costs = Client(server.url, "chat"), []
    for model in ("anthropic/claude-sonnet-5.5", "qwen/qwen3"):
        client.model = OpenRouter(f"openrouter:{model}", model, server.url)
        costs.append(client.say("Hi", think="low").cost)
    assert costs == [0.25, 5.25]
    assert [body.get("cache_control") for body in server.requests] == [{"type": "ephemeral"}, None]
    assert thinking(server.requests[0]) == {"reasoning": {"effort": "low"}}


def test_only_a_passing_failure_of_responses_is_tried_again(server):
    from typing import get_args

    from openai.types.responses import ResponseError

    retried = set()
    for code in get_args(ResponseError.model_fields["code"].annotation):
        failed = {"type": "response.failed", "response": {"error": {"code": code, "message": "No"}}}
        server.default = raw(failed)
        client = Client(server.url, "responses")
        with pytest.raises(ModelError):
            client.step()
        retried |= {code} if client.cancel.waits else set()
    assert retried == {"server_error", "rate_limit_exceeded", "vector_store_timeout"}
