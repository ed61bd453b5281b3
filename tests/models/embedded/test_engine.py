import json
import os
import re
import resource
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tyke.core.cancel import Cancelled
from tyke.core.errors import ModelError, UsageError
from tyke.core.events import Progress, RunIO, TextDelta
from tyke.core.messages import Message, Text, ToolCall, ToolResult, user
from tyke.core.model import Capabilities, Request, ToolSpec
from tyke.models.embedded import Embedded, engine, prompt_cache


@pytest.fixture
def path(make_gguf):
    return make_gguf()


@pytest.fixture
def model(path):
    return Embedded(str(path))


def ask(task="hi", rules="", tokens=8):
    example = Message("assistant", (Text("An example. " * 5),), provider_data={"prefix": True})
    messages = [user(rules * 20), example, user(task)] if rules else [user(task)]
    return Request([], messages, temperature=0, max_tokens=tokens)


def server():
    (running,) = engine.running()
    return running.find()


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def saved():
    return sorted(engine.prefix_dir().glob("*.bin"))


def test_a_pipeline_shares_one_private_detached_server(path, ws, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-for-the-engine")
    (ws / "secrets.py").write_text("raise SystemExit('imported from the workspace')")
    script = f"""
import sys
from tyke.core.events import RunIO
from tyke.models.embedded import Embedded, engine
Embedded({str(path)!r}).connect(RunIO())
assert not {{"huggingface_hub", "numpy", "xllamacpp"}} & set(sys.modules)
print(engine.running()[0].find().pid)
"""
    command = [sys.executable, "-P", "-c", script]
    clients = [subprocess.Popen(command, cwd=ws, stdout=subprocess.PIPE) for _ in range(3)]
    # Their pipes reach an end although the server lives on.
    assert {int(client.communicate(timeout=60)[0]) for client in clients} == {server().pid}
    assert server().url.startswith("http://127.0.0.1:")
    assert engine.running()[0].record.stat().st_mode & 0o077 == 0
    assert os.getsid(server().pid) == server().pid
    with pytest.raises(ModelError, match="Invalid API Key"):
        engine.call(server()._replace(key="wrong"), "/tokenize", {}, RunIO().cancel)
    if sys.platform == "linux":
        assert b"sk-not" not in Path(f"/proc/{server().pid}/environ").read_bytes()
        assert Path(f"/proc/{server().pid}/cwd").resolve() != ws


def test_capabilities_come_from_the_model_and_a_runaway_reply_is_cut_off(model, io):
    assert (
        model.connect(io)
        == model.expected()
        == Capabilities(2048, tools=False, schemas=True, vision=False, grammars=True, small=True)
    )
    reply = model.reply(Request([], [user("hi")]), io)
    assert reply.truncated and reply.usage.output == 512 and reply.author == model.name
    with pytest.raises(ModelError) as error:
        model.reply(ask("x" * 3000), io)
    assert error.value.error_kind == "overflow"


def test_a_template_with_tools_gets_them_natively_and_in_its_prefix(make_gguf, io):
    template = (
        "{% for t in tools or [] %}{{ t | tojson }}{% endfor %}"
        "{% for m in messages %}<s>{{ m.role }}\n{{ m.content }}{% for c in m.tool_calls or [] %}"
        '<tool_call>{"name": "{{ c.function.name }}", "arguments": '
        "{{ c.function.arguments | tojson }}}</tool_call>{% endfor %}</s>{% endfor %}"
        "{% if add_generation_prompt %}<s>assistant\n{% endif %}"
    )
    model = Embedded(str(make_gguf(template=template)))
    assert model.connect(io).tools
    tool = ToolSpec("stock", "Counts the shelf.", {"type": "object", "properties": {}})
    reply = model.reply(Request([("agent", "Mind it.")], [user("hi")], [tool], max_tokens=4), io)
    assert reply.usage.cached > 100 and len(saved()) == 1


def test_a_payload_starts_nothing_and_penalises_repeats_in_prose_only(model):
    assert "dry_multiplier" in model.payload(Request([], [user("hi")]))
    assert "dry_multiplier" not in model.payload(ask())
    assert "dry_multiplier" not in model.payload(
        Request([], [user("hi")], schema={"type": "object"})
    )
    assert not Path(os.environ["TYKE_HOME"]).exists()


def test_an_idle_server_leaves_but_not_while_in_use_and_the_next_turn_restarts_it(
    model, path, io, monkeypatch
):
    monkeypatch.setenv("TYKE_ENGINE_IDLE", "30")
    first = model.reply(ask(), io)
    shared = engine.Engine.of(path)
    with shared.slot(io):
        os.utime(shared.record, (0, 0))
        time.sleep(0.4)
        assert engine.running()
    os.utime(shared.record, (0, 0))
    until(lambda: not engine.running())
    assert model.reply(ask(), io).text == first.text


def test_a_server_killed_between_turns_or_within_one_is_replaced(model, io):
    first = model.reply(ask(), io)
    os.kill(server().pid, signal.SIGKILL)
    until(lambda: not engine.running())
    assert model.reply(ask(), io).text == first.text

    os.kill(doomed := server().pid, signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(model.reply, ask(), io)
        time.sleep(0.3)
        os.kill(doomed, signal.SIGKILL)
        assert reply.result().text == first.text


@pytest.mark.parametrize("damaged", [False, True])
def test_a_stale_record_is_neither_called_nor_signalled(path, model, io, damaged):
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        stranger.setblocking(False)
        url = f"http://127.0.0.1:{stranger.getsockname()[1]}"
        record = json.dumps({"version": 1, "pid": os.getpid(), "url": url, "key": "old"})
        engine.Engine.of(path).record.write_text(record[:20] if damaged else record)
        assert model.reply(ask(), io).text
        with pytest.raises(BlockingIOError):
            stranger.accept()


def test_a_running_server_whose_record_is_damaged_is_replaced(model, io):
    model.connect(io)
    old = server()
    engine.running()[0].record.write_text("{")
    assert model.reply(ask(), io).text and server() != old


def test_a_cancelled_reply_frees_the_model(model, io):
    hasty = RunIO(lambda event: isinstance(event, TextDelta) and hasty.cancel.cancel())
    with pytest.raises(Cancelled):
        model.reply(ask(tokens=2000), hasty)
    assert model.reply(ask(), io).usage.output == 8


@pytest.mark.parametrize(
    ("keep", "complaint"),
    [(0, "is not a GGUF file"), (20_000, "could not load.*not within the file")],
)
def test_a_broken_file_is_named(model, path, io, keep, complaint):
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(ModelError, match=complaint):
        model.connect(io)


def test_without_the_wheel_the_advice_is_ollama_and_nothing_is_fetched(hub, io, monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(ModelError, match="Install Ollama"):
        Embedded(None).connect(io)
    assert hub.requests == 0


def test_a_bad_setting_is_named(model, io, monkeypatch):
    monkeypatch.setenv("TYKE_ENGINE_SLOTS", "many")
    with pytest.raises(UsageError, match="TYKE_ENGINE_SLOTS must be a whole number from 1"):
        model.connect(io)


def test_a_prefix_outlives_its_server_and_a_damaged_one_is_computed_again(model, io):
    def after_a_restart():
        engine.running()[0].stop()
        io.events.clear()
        return model.reply(ask(rules="Be kind. "), io)

    first = model.reply(ask(rules="Be kind. "), io)
    (file,) = saved()
    again = after_a_restart()
    assert "restore" in io.said() and "save" not in io.said()
    assert again.text == first.text
    assert again.usage.input - again.usage.cached == len("hi" + "assistant\n") + 2

    file.write_bytes(file.read_bytes()[:5000])
    assert after_a_restart().text == first.text
    assert "save" in io.said() and saved() == [file]


def reading(io):
    return [(e.done, e.total) for e in io.events if isinstance(e, Progress) and e.unit == "tokens"]


@pytest.mark.parametrize("long", [{"rules": "x" * 30}, {"task": "x" * 600}])
def test_the_reading_of_a_long_prefix_or_message_is_shown_and_that_of_a_short_one_is_not(
    model, io, long
):
    model.reply(ask(**long), io)
    *steps, end = reading(io)
    assert steps == sorted(steps) and len(steps) >= 5 and end == (0, 0)
    assert steps[0][0] == 0 and 600 < steps[0][1] < 720
    io.events.clear()
    model.reply(ask(**long), io)
    assert not reading(io)


def test_another_agent_reads_only_where_its_prefix_differs(model, io):
    def agent(own):
        return Request([("a", "Common rules. " * 40 + own * 10)], [user("hi")], max_tokens=1)

    model.reply(agent("Be kind. "), io)
    engine.running()[0].stop()
    io.events.clear()
    assert model.reply(agent("Say less. "), io).usage.cached > 650
    assert "restore" in io.said() and not reading(io) and len(saved()) == 2


def test_warming_up_leaves_only_the_new_message_to_read(model, io):
    history = [*ask(rules="Be kind. ").messages, Message("assistant", (Text("Hello. " * 20),))]
    model.warm(Request([], history), RunIO())
    usage = model.reply(Request([], [*history, user("hi")], max_tokens=1), io).usage
    assert usage.input - usage.cached == len("hi" + "assistant\n") + 2
    assert not reading(io)


def test_a_reply_breaks_off_the_warm_up_and_goes_on_from_there(model, io):
    request, replies = ask(rules="x" * 70), []

    def type_enter(event):
        if isinstance(event, Progress) and event.done >= 512 and not replies:
            replies.append(pool.submit(model.reply, request, io))
            time.sleep(0.3)

    with ThreadPoolExecutor() as pool:
        model.warm(Request([], request.messages[:-1]), RunIO(type_enter))
        assert replies[0].result().usage.cached > 1400
    assert 256 < reading(io)[0][1] < 1000


def test_warming_up_downloads_nothing_and_raises_nothing(hub, path, io):
    Embedded("a/b").warm(ask(), io)
    path.write_bytes(b"not a model")
    Embedded(str(path)).warm(ask(), io)
    assert hub.requests == 0 and not io.events


def test_a_grammar_takes_the_place_of_the_schema(model, io):
    options = {"grammar": 'root ::= "[" [1-3] "]"'}
    request = Request([], [user("hi")], schema={"type": "object"}, options=options)
    assert re.fullmatch(r"\[[1-3]\]", model.reply(request, io).text)


def test_the_server_gets_gpu_settings_but_no_secret_that_looks_like_one(monkeypatch):
    wanted = {"VK_ICD_FILENAMES", "HSA_OVERRIDE_GFX_VERSION", "ROCR_VISIBLE_DEVICES"}
    for name in (*wanted, "VK_TOKEN"):
        monkeypatch.setenv(name, "1")
    assert wanted <= set(engine.environment()) and "VK_TOKEN" not in engine.environment()


def test_smollm3_sees_its_own_calls_and_their_results_and_no_date(make_gguf, io):
    dated = "{{ strftime_now('%Y') }}{{ tools }}{% for m in messages %}{{ m.content }}{% endfor %}"
    model = Embedded(str(make_gguf(template=dated, architectures=["SmolLM3ForCausalLM"])))
    assert model.expected().tools and model.connect(io).tools
    calls = [ToolCall(name, "stock", {"item": name}) for name in ("tea", "jam")]
    results = [Message("tool", (ToolResult(call.id, "stock", "3"),)) for call in calls]
    tool = ToolSpec("stock", "Counts the shelf.", {"type": "object", "properties": {}})
    messages = [user("hi"), Message("assistant", tuple(calls)), *results]
    body = model.payload(Request([("agent", "Mind it.")], messages, [tool]))
    prompt = engine.call(server(), "/apply-template", body, io.cancel)["prompt"]
    assert time.strftime("%Y") not in prompt
    assert prompt.index("Counts the shelf.") < prompt.index("Mind it.<|im_end|>")
    assert '<tool_call>\n{"name": "stock", "arguments": {"item": "jam"}}\n</tool_call>' in prompt
    assert "user" + "\n<tool_response>\n3\n</tool_response>" * 2 + "<|im_end|>" in prompt
    first = model.reply(ask(), io)  # nothing of the think block may leak into it
    step = model.reply(Request([], [user("hi"), first, user("More.")], max_tokens=1), io)
    assert first.text.isalpha() and step.usage.cached >= first.usage.input + 7


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
@pytest.mark.parametrize("room", [20_000, 65_000])
def test_a_disk_too_full_for_the_prefix_costs_no_answer(model, io, room):
    model.connect(io)
    resource.prlimit(pid := server().pid, resource.RLIMIT_FSIZE, (room, room))
    assert model.reply(ask(rules="Be kind. "), io).text
    assert server().pid == pid and not saved()


def test_the_next_step_keeps_the_conversation_in_the_slot(model, io):
    request = ask("A long task. " * 10, rules="Be kind. ")
    first = model.reply(request, io)
    step = Request([], [*request.messages, first, user("More.")], max_tokens=1)
    assert model.reply(step, io).usage.cached >= first.usage.input


@pytest.mark.parametrize("slots", ["1", "3"])
def test_clients_with_different_prefixes_never_get_each_others(path, io, monkeypatch, slots):
    monkeypatch.setenv("TYKE_ENGINE_SLOTS", slots)

    def uncached(rules):
        usage = Embedded(str(path)).reply(ask(rules=rules), io).usage
        return usage.input - usage.cached

    with ThreadPoolExecutor(6) as pool:
        assert max(pool.map(uncached, ["Be kind. ", "Do it well. ", "Say less. "] * 6)) <= 14
    assert len(saved()) == io.said().count("save") == 3


def test_the_prefix_store_keeps_the_most_recently_used_that_fit(tmp_path):
    (store := tmp_path / "store").mkdir()
    files = {"writing.tmp": 500, "huge.bin": 500, "new.bin": 40, "used.bin": 40, "old.bin": 40}
    for age, (name, size) in enumerate((files | {"abandoned.tmp": 1}).items()):
        (store / name).write_bytes(bytes(size))
        os.utime(store / name, (time.time() - age * 200,) * 2)
    prompt_cache.prune(store, 100)
    assert {path.name for path in store.iterdir()} == {"writing.tmp", "new.bin", "used.bin"}


@pytest.mark.real
def test_a_converted_model_answers_and_keeps_to_a_schema(io):
    model = Embedded("HuggingFaceTB/SmolLM2-135M-Instruct")
    question = [user("What is the capital of France?")]
    assert "Paris" in model.reply(Request([], question, temperature=0, max_tokens=12), io).text
    schema = {"type": "object", "properties": {"sure": {"type": "boolean"}}, "required": ["sure"]}
    schema["additionalProperties"] = False
    reply = model.reply(Request([], question, schema=schema, temperature=0), io)
    assert json.loads(reply.text) in ({"sure": True}, {"sure": False})
