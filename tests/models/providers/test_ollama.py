"""Ollama's window, its missing models and its slips, against the scripted server."""

import pytest
import scripted.ollama
from scripted import call, cut, fault
from scripted.client import Client
from scripted.ollama import shown

from tyke.core.errors import ModelError, UsageError
from tyke.core.events import Answer, Progress
from tyke.core.model import Capabilities, ToolSpec
from tyke.models.providers import ollama
from tyke.models.toolcalling.strategies import expected

SLIP = "error parsing tool call: raw='{}]', err=invalid character ']' after top-level value"


@pytest.mark.parametrize(
    ("value", "url"),
    [
        (None, "http://127.0.0.1:11434"),
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        ("localhost", "http://localhost:11434"),
        (' "127.0.0.1:11434" ', "http://127.0.0.1:11434"),
        (":11434", "http://127.0.0.1:11434"),
        ("[::1]:11434", "http://[::1]:11434"),
        ("::", "http://[::1]:11434"),
        ("box.example", "http://box.example:11434"),
        ("http://localhost:11434/v1/", "http://localhost:11434"),
        ("http://box.example", "http://box.example"),
        ("https://box.example/ollama/", "https://box.example/ollama"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(value, url):
    assert ollama.host_url(value) == url


@pytest.mark.parametrize("value", ["host:port", "ftp://box", "a b", "[::1", "http://"])
def test_a_host_that_is_no_address_is_refused_by_name(value):
    with pytest.raises(UsageError, match="OLLAMA_HOST"):
        ollama.host_url(value)


def test_no_server_fails_at_once_and_names_the_url(dead_port):
    client = Client(f"127.0.0.1:{dead_port}", "ollama")
    with pytest.raises(ModelError, match=rf"http://127.0.0.1:{dead_port}.*\n.*ollama serve"):
        client.step()
    assert client.cancel.waits == []


def test_the_window_is_explicit_and_constant_and_truncation_is_off(server):
    server.default = "Hi."
    client = Client(server.url, "ollama")
    client.step()
    client.say("More")
    for body in server.requests:
        assert (body["options"], body["truncate"], body["shift"]) == (
            {"num_ctx": 16384},
            False,
            False,
        )


def test_the_window_grows_once_for_a_long_input(server):
    server.default = "Hi."
    client = Client(server.url, "ollama")
    client.say("word " * 12_000)
    del client.messages[1:]
    client.step()
    assert [body["options"]["num_ctx"] for body in server.requests] == [32768, 32768]


@pytest.mark.parametrize(
    "refusal",
    [fault(400, "the input length exceeds the context length"), fault(500, "no user query found")],
)
def test_an_overflow_tries_the_larger_window_and_then_says_so(server, refusal):
    server.default = refusal
    with pytest.raises(ModelError) as caught:
        Client(server.url, "ollama").step()
    assert caught.value.error_kind == "overflow"
    assert [body["options"]["num_ctx"] for body in server.requests] == [16384, 32768]


@pytest.mark.parametrize(
    ("model", "setting", "window"),
    [
        (shown(window=8192), None, 8192),
        (shown(window=131072), "65536", 65536),
        (shown(window=8192), "65536", 8192),
        (shown(parameters='stop "x"\nnum_ctx                        4096'), None, 4096),
    ],
)
def test_the_window_follows_the_model_and_the_user(server, model, setting, window):
    server.models["mock:latest"], server.default = model, "Hi."
    client = Client(server.url, "ollama", {"OLLAMA_CONTEXT_LENGTH": setting})
    client.step()
    assert client.model.connect(client) == Capabilities(
        window, tools=True, schemas=True, vision=False
    )
    assert server.requests[0]["options"]["num_ctx"] == window


@pytest.mark.parametrize("slip", [fault(500, SLIP), cut("", {"error": SLIP})])
def test_a_call_that_ollama_cannot_parse_is_retried_a_few_times(server, slip):
    server.script(slip, call("read_file", path="a"))
    server.default = slip
    client = Client(server.url, "ollama")
    assert client.step().calls[0].args == {"path": "a"}
    with pytest.raises(ModelError) as caught:
        client.step()
    assert (caught.value.error_kind, len(server.requests)) == ("bad_output", 5)


def test_references_in_a_tools_schema_are_inlined(server):
    schema = {"properties": {"path": {"$ref": "#/$defs/P"}}, "$defs": {"P": {"type": "string"}}}
    server.script("Hi.")
    Client(server.url, "ollama").step(tools=[ToolSpec("t", "", schema)])
    sent = server.requests[0]["tools"][0]["function"]["parameters"]
    assert sent == {"properties": {"path": {"type": "string"}}}


@pytest.mark.parametrize(("version", "guided"), [("0.24.0", False), ("0.32.0-rc1", True)])
def test_a_small_model_thinks_only_where_a_schema_needs_it(server, monkeypatch, version, guided):
    def manage(path, *rest, usual=scripted.ollama.manage):
        return (200, [{"version": version}]) if path == "/api/version" else usual(path, *rest)

    monkeypatch.setattr(scripted.ollama, "manage", manage)
    server.models["mock:latest"], server.default = shown(["completion", "tools", "thinking"]), "{}"
    server.models["mock:latest"]["model_info"]["general.parameter_count"] = 4 * 10**9
    client = Client(server.url, "ollama")
    client.step(tools=())
    client.say("Again", schema={"type": "object"})
    assert [body.get("think") for body in server.requests] == [False, False if guided else None]
    assert expected(client.model)[1] == ("guided" if guided else "native")
    assert ("Upgrade Ollama" in client.notices()) != guided


def test_an_old_ollamas_thinking_is_never_turned_off_beside_a_schema(server):
    server.models["mock:latest"], server.default = shown(["completion", "thinking"]), "{}"
    client = Client(server.url, "ollama")
    client.step(tools=(), max_tokens=50)
    client.say("Again", schema={"type": "object"})
    assert [body.get("think") for body in server.requests] == [False, None]


def test_a_missing_model_is_pulled_on_a_yes_with_one_progress_bar(server):
    server.script("Hi.")
    client = Client(server.url, "new:1b")
    client.ask = lambda question: Answer("yes")
    assert client.step().text == "Hi."
    progress = [event for event in client.events if isinstance(event, Progress)]
    assert [event.done == event.total for event in progress] == [False] * 6 + [True]
    assert progress[-1].total == 1010


@pytest.mark.parametrize(("answer", "offline"), [(None, False), ("no", False), ("yes", True)])
def test_otherwise_a_missing_model_is_an_error_with_the_command(server, answer, offline):
    client = Client(server.url, "new:1b", offline=offline)
    client.ask = answer and (lambda question: Answer(answer))
    with pytest.raises(ModelError, match="ollama pull new:1b") as caught:
        client.step()
    assert (caught.value.error_kind, server.paths) == ("missing", ["/api/show"])


def test_a_pull_that_fails_says_why(server):
    client = Client(server.url, "unknown:1b")
    client.ask = lambda question: Answer("yes")
    with pytest.raises(ModelError, match=r"Could not download unknown:1b.*does not exist"):
        client.step()


def test_offline_refuses_a_model_that_ollama_relays_to_its_cloud(server):
    server.models["big:cloud"] = shown() | {"remote_host": "https://cloud.example"}
    with pytest.raises(ModelError, match="--offline"):
        Client(server.url, "big:cloud", offline=True).step()


def test_the_best_model_is_known_good_else_calls_tools_else_chats(server):
    ranked = {
        "mistral-small:24b": shown(size=3),
        "qwen3.5:4b": shown(size=3),
        "qwen3.5:2b": shown(size=1),
        "llama3.2:latest": shown(size=2),
        "tools:7b": shown(size=7),
        "tools:1b": shown(size=1),
        "talk:70b": shown(["completion"], size=70),
    }
    never = {"embed:1b": shown(["embedding"]), "big:cloud": shown(size=99) | {"remote_host": "x"}}
    server.models = never | dict(reversed(ranked.items()))
    for name in ranked:
        assert ollama.best(server.url) == name
        del server.models[name]
    assert ollama.best(server.url) is None


@pytest.mark.parametrize(
    ("name", "meant"), [("antropic:claude-x", "anthropic"), ("a.gguf", "local:a.gguf")]
)
def test_a_slip_that_sent_a_name_to_ollama_is_pointed_out(server, name, meant):
    with pytest.raises(ModelError, match=f'Did you mean "{meant}"'):
        Client(server.url, name).step()


def test_a_slip_is_pointed_out_where_there_is_no_ollama_too(dead_port):
    with pytest.raises(ModelError, match=r'Did you mean "local:tiny\.gguf"'):
        Client(f"http://127.0.0.1:{dead_port}", "tiny.gguf").step()
