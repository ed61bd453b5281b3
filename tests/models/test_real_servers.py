"""The wire formats against a real Ollama and a real llama.cpp server, running SmolLM2-135M."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest
from real_ollama import MODEL, REPOSITORY, create, real_ollama  # noqa: F401
from scripted.client import KEY, READ, Client

from tyke.core.errors import ModelError
from tyke.core.messages import Message, Text, ToolCall, ToolResult, user
from tyke.models.embedded import store
from tyke.models.providers import ollama

pytestmark = pytest.mark.real

ROUTES = ("openai", "anthropic", "openai-responses")
CITY = {
    "type": "object",
    "properties": {"verdict": {"enum": ["yes", "no"]}, "city": {"enum": ["Paris", "Rome"]}},
    "required": ["verdict", "city"],
    "additionalProperties": False,
}

# SmolLM2's own template has no tools. With these, and examples to copy, it makes real calls.
JINJA = """{% if tools %}<|im_start|>system
Tools: {% for t in tools %}{{ t | tojson }}{% endfor %}<|im_end|>
{% endif %}{% for m in messages %}<|im_start|>{{ m.role }}
{{ m.content or '' }}{% for c in m.tool_calls or [] %}<tool_call>
{"name": "{{ c.function.name }}", "arguments": {{ c.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""
GO = """{{ if .Tools }}<|im_start|>system
Tools: {{ range .Tools }}{{ . }}{{ end }}<|im_end|>
{{ end }}{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}{{ if .ToolCalls }}<tool_call>
{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
{{ end }}</tool_call>{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
THINKING = """{{ range .Messages }}<|im_start|>{{ .Role }}
{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
{{ if .Think }}<think>{{ end }}"""
LLAMA_SERVER = """
import sys, xllamacpp
p = xllamacpp.CommonParams()
p.model.path, p.chat_template, key = sys.argv[1:]
p.hostnames, p.port, p.api_keys, p.n_ctx, p.n_parallel = ["127.0.0.1"], 0, [key], 2048, 1
p.cpuparams.n_threads = p.cpuparams_batch.n_threads = 1
server = xllamacpp.Server(p)
print(server.listening_address, flush=True)
sys.stdin.read()
"""


def asked(client, **changes):
    client.messages[:] = [user("What is the capital of France?")]
    return client.step(**{"tools": (), "temperature": 0, "max_tokens": 40} | changes)


def check_answers(client):
    message = asked(client)
    assert "Paris" in message.text
    assert (client.shown(), message.usage.input > 10, message.usage.output > 0) == (
        message.text,
        True,
        True,
    )


def check_calls(client):
    client.messages.clear()
    for id in ("one", "two", "three"):
        client.messages += [
            user("Read a.txt"),
            Message("assistant", (ToolCall(id, "read_file", {"path": "a.txt"}),)),
            Message("tool", (ToolResult(id, "read_file", "hello"),)),
            Message("assistant", (Text("It says hello."),)),
        ]
    # Without the recovery of calls from text, which would hide a server that parsed none.
    client.model = client.model._model
    first = client.say("Read a.txt", tools=[READ], temperature=0, max_tokens=60)
    assert [(call.name, call.args) for call in first.calls] == [("read_file", {"path": "a.txt"})]
    assert client.step(max_tokens=16).usage.output > 0


def check_logprobs(client):
    """With tools in the request, where the server takes them, as the question of intent has."""
    message = asked(client, tools=[READ], top_logprobs=3, max_tokens=4)
    token, rivals = message.provider_data["logprobs"][0]
    assert message.text.startswith(token)
    assert len(rivals) == 3 and -5 < dict(rivals)[token] < 0


def check_overflows(client, words):
    client.messages[:] = [user("1 " * words)]
    with pytest.raises(ModelError) as caught:
        client.step()
    assert caught.value.error_kind == "overflow", caught.value


def test_a_real_ollama(real_ollama, tyke, ws):  # noqa: F811
    assert [model.name for model in ollama.installed(real_ollama)] == [MODEL]
    client = Client(real_ollama, MODEL)
    capabilities = client.model.connect(client)
    assert (capabilities.tools, capabilities.schemas, capabilities.vision) == (False, True, False)
    assert capabilities.small
    check_answers(client)
    assert list(json.loads(asked(client, schema=CITY).text)) == ["verdict", "city"]
    assert asked(client, schema=None, max_tokens=2).truncated
    check_overflows(client, 9000)

    seeded = Client(real_ollama, MODEL, window=1024)
    assert asked(seeded, options={"num_predict": 3}, think="high").usage.output == 3
    assert "refused --think" in seeded.notices()
    check_overflows(seeded, 1500)

    for name, mode, fault in (("absent:1b", "auto", "missing"), (MODEL, "native", "no_tools")):
        with pytest.raises(ModelError) as caught:
            Client(real_ollama, name, tool_mode=mode).step()
        assert caught.value.error_kind == fault

    (ws / "guide.md").write_text("---\ntemperature: 0\ntools: []\n---\nAnswer briefly.")
    done = tyke("./guide.md", "--json", "What is the capital of France?")
    assert (done.returncode, f'"ollama:{MODEL}"' in done.stdout) == (0, True), done.stderr

    create(real_ollama, ws, "thinker", f'FROM {MODEL}\nTEMPLATE """{THINKING}"""')
    for level in ("off", "high"):
        thinker = Client(real_ollama, "thinker")
        asked(thinker, think=level, max_tokens=8)
        assert bool(thinker.shown(thinking=True)) == (level == "high")
        assert "Going on" not in thinker.notices()

    create(real_ollama, ws, "caller", f'FROM {MODEL}\nTEMPLATE """{GO}"""')
    check_logprobs(Client(real_ollama, "ollama:caller"))
    for route in ("ollama", *ROUTES):
        check_calls(Client(real_ollama, f"{route}:caller"))


def test_a_real_llama_cpp_server():
    command = [sys.executable, "-c", LLAMA_SERVER, store.gguf_path(REPOSITORY), JINJA, KEY]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            url = next(line.strip() for line in process.stdout if line.startswith("http://"))
            for route in ROUTES:
                client = Client(url, f"{route}:smol", tool_mode="native")
                check_answers(client)
                check_overflows(client, 3000)
                assert client.model.connect(client).window == 2048
                check_calls(Client(url, f"{route}:smol"))
            client = Client(url, "openai:smol", tool_mode="native")
            known = client.model.connect(client)
            assert (known.small, known.window, known.vision) == (True, 2048, False)
            assert asked(client, options={"grammar": 'root ::= "Oslo"'}, think="off").text == "Oslo"
            client.request = replace(client.request, options={})
            assert list(json.loads(asked(client, schema=CITY).text)) == ["verdict", "city"]
            check_logprobs(Client(url, "openai:smol"))
            with pytest.raises(ModelError, match="Check OPENAI_API_KEY"):
                asked(Client(url, "openai:smol", {"OPENAI_API_KEY": "wrong"}))
        finally:
            process.kill()
