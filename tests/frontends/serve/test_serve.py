"""`tyke serve`, as the openai package and llm see it."""

import base64
import http.client
import io
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openai
import pytest
from PIL import Image
from scripted import call, cut, fault, reply, stall, think

from tyke.config.options import Options
from tyke.frontends.cli import offered
from tyke.frontends.serve import Server, response
from tyke.frontends.serve import server as limits
from tyke.frontends.terminal.screen import Screen

KEY = "the-key-of-this-test"
HELLO = [{"role": "user", "content": "hello"}]
APPEND = call("write_file", path="log.txt", content="once\n", append=True)


def png():
    Image.new("RGB", (4, 4)).save(data := io.BytesIO(), "PNG")
    return data.getvalue()


def data_url(data, kind="image/png"):
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def asking(*parts):
    return [{"role": "user", "content": list(parts)}]


def picture(url):
    return {"type": "image_url", "image_url": {"url": url}}


@pytest.fixture
def serve(ws, server):
    """Starts the server in this process, and gives a client."""
    (ws / "bob.agent").write_text("You are Bob.")
    started = []

    def serve(origins=(), **options):
        sessions = offered.sessions([], Options(cwd=ws, **options), Screen("error"), "model")
        running = Server(sessions, KEY, origins, "error")
        listener = socket.create_server(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        started.append((running, threading.Thread(target=running.run, args=[[listener]])))
        started[-1][1].start()
        return openai.OpenAI(base_url=url, api_key=KEY)

    yield serve
    for running, thread in started:
        running.should_exit = True
        thread.join()
    assert not server.broken


def chat(client, messages=HELLO, model="bob", **more):
    return client.chat.completions.create(model=model, messages=messages, **more)


def text_of(stream):
    return "".join(c.choices[0].delta.content or "" for c in stream if c.choices)


def post(client, body, method="POST", path="/v1/chat/completions", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", client.base_url.port, timeout=30)
    data = json.dumps(body) if isinstance(body, dict) else body
    connection.request(method, path, data, {"Authorization": f"Bearer {KEY}"} | headers)
    return connection.getresponse()


def test_each_agent_is_a_model(serve):
    client = serve()
    assert {"tyke", "bob", "coder"} <= {model.id for model in client.models.list()}
    assert client.models.retrieve("Bob").id == "bob"
    with pytest.raises(openai.NotFoundError, match='Did you mean "bob"'):
        chat(client, model="bobb")


def test_history_instructions_and_settings_reach_the_model(serve, server):
    server.script(reply("Ann.", usage=(12, 3)))
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "I am Ann."},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "x"}]},
        {"role": "tool", "tool_call_id": "x", "content": "noted"},
        {"role": "assistant", "content": [{"type": "text", "text": "Hi."}]},
        {"role": "user", "content": "Who am I?"},
    ]
    tools = [{"type": "function", "function": {"name": "theirs"}}]
    answer = chat(serve(), messages, temperature=0, tools=tools, top_p=0.5)
    assert (answer.choices[0].message.content, answer.choices[0].finish_reason) == ("Ann.", "stop")
    assert (answer.model, answer.usage.total_tokens) == ("bob", 15)
    (sent,) = server.requests
    assert sent["messages"][0]["content"] == "You are Bob.\n\nBe brief."
    assert "I am Ann." in sent["messages"][1]["content"]
    assert [each["content"] for each in sent["messages"][-2:]] == ["Hi.", "Who am I?"]
    assert sent["temperature"] == 0 and "tools" not in sent


def test_a_stream_has_each_reply_and_its_reasoning_but_no_call(serve, server):
    server.script([think("Hm."), "Let me see.", call("calc", expression="6*7")], "It is 42. é😀")
    options = {"include_usage": True}
    chunks = list(chat(serve(), model="tyke", stream=True, stream_options=options))
    assert text_of(chunks) == "Let me see.\n\nIt is 42. é😀"
    deltas = [chunk.choices[0].delta for chunk in chunks[:-1]]
    assert deltas[0].role == "assistant" and deltas[1].reasoning_content == "Hm."
    assert not any(delta.tool_calls for delta in deltas)
    assert chunks[-2].choices[0].finish_reason == "stop" and chunks[-1].usage.total_tokens == 30


def test_a_stream_that_breaks_upstream_is_not_shown_twice(serve, server):
    server.script(cut("One two three"), "One two three four.")
    assert text_of(chat(serve(), stream=True)) == "One two three four."


def test_a_silent_stream_is_kept_open_and_a_late_failure_is_raised(serve, server, monkeypatch):
    monkeypatch.setattr(response, "HEARTBEAT", 0.02)
    server.script(stall(), stall())
    client = serve(timeout=0.5)
    assert (
        b": working\n\n" in post(client, {"model": "bob", "messages": HELLO, "stream": True}).read()
    )
    with pytest.raises(openai.APIError, match=r"Stopped after 0\.5 s"):
        text_of(chat(client, stream=True))


def test_images_and_files_reach_the_model(serve, server):
    server.script("Seen.")
    notes = {"filename": "notes.txt", "file_data": data_url("café".encode("utf-16"), "text/plain")}
    parts = picture(data_url(png(), "image/jpeg")), {"type": "file", "file": notes}
    chat(serve(), asking({"type": "text", "text": "Look."}, *parts))
    image, text = server.requests[0]["messages"][-1]["content"]
    assert text["text"] == 'Look.\n\n<file name="notes.txt">\ncafé\n</file>'
    assert image["image_url"]["url"] == data_url(png())


def test_response_format_gives_only_json_that_fits(serve, server):
    class Verdict(openai.BaseModel):
        score: int

    server.script('{"score": "high"}', '```json\n{"score": 3}\n```', "Sure!", '{"a": 1}')
    client = serve()
    parsed = client.chat.completions.parse(model="bob", messages=HELLO, response_format=Verdict)
    assert parsed.choices[0].message.parsed == Verdict(score=3)
    assert text_of(chat(client, stream=True, response_format={"type": "json_object"})) == '{"a": 1}'


def test_an_answer_that_is_cut_off_ends_with_length(serve, server):
    server.script(reply("Once upon", cut_off=True))
    choice = chat(serve(), max_tokens=2).choices[0]
    assert (choice.message.content, choice.finish_reason) == ("Once upon", "length")
    sent = server.requests[0]
    assert sent.get("max_tokens", sent.get("max_completion_tokens")) == 2


@pytest.mark.parametrize("stream", [False, True])
def test_a_call_that_needs_approval_is_refused_with_the_reason(serve, server, ws, stream):
    server.script(APPEND)
    with pytest.raises(openai.PermissionDeniedError, match=r"(?s)--mode auto.*log\.txt.*\+once"):
        chat(serve(), model="tyke", stream=stream)
    assert not (ws / "log.txt").exists()


def test_a_sub_agents_call_that_needs_approval_is_shown_too(serve, server, ws):
    (ws / "boss.agent").write_text("---\ntools: [default]\nagents: [coder]\n---\nDelegate.")
    server.script(call("coder", task="Log it."), APPEND)
    with pytest.raises(openai.PermissionDeniedError, match=r"(?s)coder would do this.*\+once"):
        chat(serve(), model="boss")


def test_a_failure_after_an_action_invites_no_retry(serve, server, ws):
    server.script(APPEND, fault(401, "no such key"))
    with pytest.raises(openai.APIStatusError, match=r"Changed before that: log\.txt") as raised:
        chat(serve(mode="auto"), model="tyke")
    assert raised.value.status_code == 424
    assert (ws / "log.txt").read_text() == "once\n" and len(server.requests) == 2


def test_a_client_that_times_out_and_retries_repeats_no_action(serve, server, ws):
    client = serve(mode="auto")
    server.script(call("write_file", path="warm.txt", content=""), "Warm.", APPEND, stall())
    chat(client, asking({"type": "text", "text": "Load the tools."}), model="tyke")
    with pytest.raises(openai.ConflictError, match=r"not run again.*write_file log\.txt"):
        chat(client, model="tyke", timeout=2)
    assert server.hung_up.wait(10)
    assert (ws / "log.txt").read_text() == "once\n" and len(server.requests) == 4


def test_a_retry_gets_the_first_answer_and_a_new_request_runs(serve, server, ws):
    client = serve(mode="auto")
    server.script(APPEND, "First.", APPEND, "Second.", APPEND, "Third.")
    body = {"model": "tyke", "messages": HELLO}
    keyed = {"Idempotency-Key": "1"}
    answers = [
        json.load(post(client, body, **headers))["choices"][0]["message"]["content"]
        for headers in ({}, {"x-stainless-retry-count": "1"}, {}, keyed, keyed)
    ]
    assert answers == ["First.", "First.", "Second.", "Third.", "Third."]
    assert (ws / "log.txt").read_text() == "once\n" * 3
    assert post(client, body | {"temperature": 1}, **keyed).status == 422


@pytest.mark.parametrize("acted", [False, True])
def test_a_client_that_leaves_cancels_its_run(serve, server, acted):
    client = serve(mode="auto")
    server.script(*[APPEND] * acted, stall("Thinking aloud"), "Again.")
    body = {"model": "tyke", "messages": HELLO, "stream": True}
    with post(client, body, Connection="close") as stream:
        assert stream.status == 200 and server.stalled.wait(10)
    assert server.hung_up.wait(10)
    again = post(client, body)  # nothing marks it as a retry
    assert again.status == (409 if acted else 200)


def test_streams_at_once_are_not_mixed(serve, server):
    server.default = lambda body: reply(body["messages"][-1]["content"] * 9, piece=3, pace=0.002)
    client = serve()

    def echo(n):
        return text_of(chat(client, [{"role": "user", "content": f"<{n}>"}], stream=True))

    with ThreadPoolExecutor(20) as pool:
        assert list(pool.map(echo, range(20))) == [f"<{n}>" * 9 for n in range(20)]


def test_a_full_server_says_so(serve, monkeypatch):
    monkeypatch.setattr(limits, "AT_ONCE", 0)
    with pytest.raises(openai.RateLimitError, match="Try again later"):
        chat(serve())


def test_bad_requests_name_their_cause(serve, server):
    client, good = serve(), {"model": "bob", "messages": HELLO}
    bad_schema = {"type": "json_schema", "json_schema": {"schema": {"type": "nope"}}}
    cases = [
        ("{", "not JSON"),
        (b"\xff\xfe{", "not JSON"),
        ("[" * 100_000, "nested"),
        ("[]", "must be a JSON object"),
        ({"messages": HELLO}, "model: Field required"),
        (good | {"messages": []}, "messages: "),
        (good | {"messages": ["hi"]}, "messages[0]: it must be an object"),
        (good | {"messages": [{"role": "robot", "content": "x"}]}, "messages[0].role"),
        (good | {"messages": [{"role": "user", "content": 3}]}, "text or a list of parts"),
        (good | {"messages": [{"role": "user", "content": " "}]}, "nothing to answer"),
        (good | {"messages": [{"role": "system", "content": "x"}]}, "end with a user message"),
        (good | {"messages": [*HELLO, {"role": "assistant"}]}, "end with a user message"),
        (good | {"messages": asking({"type": "input_audio"})}, "messages[0].content[0].type"),
        (good | {"messages": asking({"type": "image_url"})}, "image_url: Field required"),
        (good | {"messages": asking(picture(f"{server.url}/a.png"))}, "fetches nothing"),
        (good | {"messages": asking(picture("data:image/png;base64,é"))}, "not valid base64"),
        (good | {"messages": asking(picture(data_url(b"text")))}, "not a PNG"),
        (good | {"stream": "yes"}, "stream: "),
        (good | {"temperature": float("nan")}, "temperature: "),
        (good | {"n": 2}, "one answer"),
        (good | {"tool_choice": "required"}, "its own tools"),
        (good | {"reasoning_effort": "lots"}, "must be one of"),
        (good | {"stop": [5]}, "valid string"),
        (good | {"response_format": {"type": "json_schema"}}, "json_schema: Field required"),
        (good | {"response_format": bad_schema}, "not a valid JSON Schema"),
    ]
    for body, cause in cases:
        answer = post(client, body)
        assert (answer.status, answer.headers["x-should-retry"]) == (400, "false"), cause
        assert cause in json.load(answer)["error"]["message"]
    assert post(client, good | {"model": "\ud800"}).status == 404
    assert "POST /v1/chat/completions" in post(client, good, path="/v1/responses").read().decode()
    assert post(client, None, "GET").status == 405
    assert not server.paths


def test_the_key_the_host_the_origin_and_the_size_are_checked(serve, server, monkeypatch):
    page = "http://localhost:3000"
    client, good = serve(origins=[page]), {"model": "bob", "messages": HELLO}
    cases = [
        ({"Authorization": ""}, 401),
        ({"Authorization": "Bearer é"}, 401),
        ({"Host": "example.com"}, 403),
        ({"Host": "[::1"}, 403),
        ({"Host": "host.docker.internal.example.com"}, 403),
        ({"Origin": "http://localhost:3001"}, 403),
        ({"Origin": "null"}, 403),
        ({"Content-Length": str(10**9)}, 413),
    ]
    assert [post(client, good, **headers).status for headers, _ in cases] == [s for _, s in cases]
    preflight = {"Origin": page, "Access-Control-Request-Method": "POST", "Authorization": ""}
    assert post(client, None, "OPTIONS", **preflight).headers["access-control-allow-origin"] == page
    assert post(client, None, "GET", "/v1/models", Origin=page, Host="localhost:1").status == 200
    assert post(client, None, "GET", "/v1/models", Host="host.docker.internal:1").status == 200
    monkeypatch.setattr(limits, "LARGEST", 10)
    assert post(client, iter([b" " * 11])).status == 413  # chunked, so with no length
    assert not server.paths


def test_llm_talks_to_the_command_and_a_signal_stops_its_runs(tyke, server, ws, tmp_path):
    (ws / "bob.agent").write_text("You are Bob.")
    (ws / "dot.png").write_bytes(png())
    server.script("Hello, Ann.", "You are Ann.", stall("Well"))
    with tyke.start("serve", "bob", "--port", 0) as process:
        try:
            url = process.stdout.readline().strip()
            key = process.stderr.readline().strip().removeprefix("TYKE_SERVE_KEY=")
            entry = {"model_id": "bob", "model_name": "bob", "api_base": url, "vision": True}
            (tmp_path / "keys.json").write_text(json.dumps({"tyke": key}))
            models = json.dumps([entry | {"api_key_name": "tyke"}])
            (tmp_path / "extra-openai-models.yaml").write_text(models)

            def llm(*args):
                command = [Path(sys.executable).with_name("llm"), *args]
                env = os.environ | {"LLM_USER_PATH": str(tmp_path)}
                return subprocess.check_output(command, env=env, cwd=ws, input="", text=True)

            assert llm("-m", "bob", "I am Ann.", "-a", "dot.png") == "Hello, Ann.\n"
            assert llm("-c", "Who am I?", "--no-stream") == "You are Ann.\n"
            assert all(text in str(server.requests[1]) for text in ("image/png", "Hello, Ann."))

            stream = chat(openai.OpenAI(base_url=url, api_key=key), stream=True)
            process.send_signal(signal.SIGTERM)
            with pytest.raises(openai.APIError, match="Interrupted"):
                text_of(stream)
            assert process.wait(20) == 130 and server.hung_up.wait(10)
            assert "Traceback" not in process.stderr.read()
        finally:
            process.kill()
    assert "Who am I?" in tyke("log").stdout


def test_the_command_names_what_is_wrong(tyke, server):
    taken = tyke("serve", "--port", server.port)
    assert taken.returncode == 2 and "in use" in taken.stderr and not taken.stdout
    assert 'No agent "nobody"' in tyke("serve", "nobody", "--port", 0).stderr


@pytest.mark.parametrize("name", ["serve", "acp"])
def test_run_reaches_an_agent_that_has_a_commands_name(tyke, server, ws, name):
    (ws / f"{name}.agent").write_text("You serve tea.")
    server.default = "Tea."
    assert tyke("run", name, "hi").stdout == "Tea.\n"
    assert tyke(name, "--help").stdout.startswith(f"usage: tyke {name}")


def test_the_greatest_effort_is_taken(serve, server):
    server.script("Hi.")
    chat(serve(), reasoning_effort="max")
    assert server.requests[-1]["reasoning_effort"] == "high"


def test_stop_cuts_the_answer_and_no_call(serve, server, ws):
    client = serve(mode="auto")
    write = call("write_file", path="a.txt", content="one\ntwo END")
    server.script(write, "one\ntwo END three", "one\ntwo END three", "all of it")
    assert chat(client, model="tyke", stop=["END", "\n"]).choices[0].message.content == "one"
    assert (ws / "a.txt").read_text().startswith("one\ntwo END")
    assert text_of(chat(client, stop="END", stream=True)) == "one\ntwo "
    assert text_of(chat(client, stop=["", "END"], stream=True)) == "all of it"


def test_a_message_with_no_words_is_for_the_agents_own_task(serve, server, ws):
    (ws / "job.agent").write_text("---\ntools: []\nprompt: Sum up.\n---\nDo it.")
    client = serve()
    server.script("a", "b", "c")
    file = {"filename": "a.txt", "file_data": data_url(b"pears", "text/plain")}
    for messages in (asking(), asking({"type": "file", "file": file}), HELLO):
        chat(client, messages, "job")
    said = [request["messages"][-1]["content"] for request in server.requests]
    assert said == ["Sum up.", 'Sum up.\n\n<file name="a.txt">\npears\n</file>', "hello"]
