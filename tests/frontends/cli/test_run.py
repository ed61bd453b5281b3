import base64
import json
import os
import re
import shlex
import subprocess
import sys

import pytest
from scripted import call, delay, fault, reply

from tyke.agent.attachments import compose


def prompt(server):
    return server.requests[-1]["messages"][-1]["content"].split("</environment>\n\n")[-1]


def test_agents_chain_in_a_pipe_however_slow_the_first(tyke, server):
    server.script(delay(2.5, "**70,128**"), lambda body: f"Dear customer: {prompt(server)}")
    with (
        tyke.start("bob", "What is the return?", stdin=subprocess.DEVNULL) as bob,
        tyke.start("penny", stdin=bob.stdout) as penny,
    ):
        assert penny.communicate(timeout=60)[0] == "Dear customer: **70,128**\n"


def test_an_open_stdin_is_waited_for_with_a_word_on_stderr(tyke, server):
    server.script("ok")
    with tyke.start("sum up") as process:
        assert "--no-stdin" in process.stderr.readline()
        assert process.communicate("data\n", 60)[0] == "ok\n"
    assert prompt(server) == "sum up\n\n<input>\ndata\n</input>"


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere it needs a terminal")
def test_a_later_stage_waits_in_silence(server, ws):
    server.script("ok")
    # The first stage ends only once the second has been reading for longer than its patience.
    first = "import time; print('x' * 70_000, flush=True); time.sleep(2.5)"
    line = f'{sys.executable} -c "{first}" | {sys.executable} -m tyke bob'
    done = subprocess.run(line, shell=True, cwd=ws, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("ok\n", "")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("what is the capital of France", "what is the capital of France"),
        ('run -s be what is "O\'Neill; $HOME" -q', "what is O'Neill; $HOME"),
        ("-s what --window 9000 what is 9000 -q", "what is 9000"),
        ("hello", "hello"),
    ],
)
def test_an_unquoted_prompt_is_refused_with_the_line_that_works(tyke, server, line, words):
    server.script("ok")
    done = tyke(*shlex.split(line))
    assert done.returncode == 2 and not server.requests
    program, *args = shlex.split(done.stderr.partition("run: ")[2])
    assert program == "tyke" and tyke(*args).stdout == "ok\n" and prompt(server) == words


def test_help_opens_with_examples_and_lines_up_its_commands(tyke):
    _, _, examples, commands, *_ = tyke("--help").stdout.split("\n\n")
    assert examples.startswith("examples:\n  tyke ")
    rows = [re.match(r"  \w+  +", row) for row in commands.splitlines()[1:]]
    assert len({row.end() for row in rows}) == 1


@pytest.mark.parametrize(
    ("stdin", "cause"),
    [(" \n", "empty"), ("ab\0cd\0", "not text"), ("x" * 10_000_001, "10 MB")],
    ids=len,
)
def test_unusable_input_is_not_answered(tyke, server, stdin, cause):
    done = tyke("penny", stdin=stdin)
    assert done.returncode == 2 and cause in done.stderr and not server.requests


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["peny", "hi"], 'Did you mean "penny"'),
        (["docter"], 'Did you mean "doctor"'),
        (["run", "log"], 'No agent "log"'),
        (["bob", "--sistem", "x"], 'Did you mean "--system"'),
        (["hi there", "--tools", "bsh"], 'Did you mean "bash"'),
        (["hi there", "--max-turns", "0"], "above 0"),
        (["hi there", "--max-turns", "1.5"], "whole number"),
        (["hi there", "--timeout", "nan"], "above 0"),
        (["hi there", "--cwd", "nowhere"], "not a folder"),
        (["hi there", "-f", "nothing.txt"], "nothing.txt"),
        (["hi there", "--max-cost", "1"], "unknown"),
    ],
)
def test_wrong_usage_is_one_line_and_exit_2(tyke, server, args, message):
    done = tyke(*args)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr and not server.requests


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["--", "bob", "-y"], "bob -y"),
        (["--agent", "bob", "log", "-q", "it"], "log it"),
        (["bob", "-q", "penny"], "penny"),
        (["héllo"], "héllo"),
        (["bob", "calc:1+1"], "calc:1+1"),
    ],
)
def test_which_words_are_the_prompt(tyke, server, args, words):
    server.script("ok")
    assert tyke(*args).stdout == "ok\n" and prompt(server) == words


def test_stdout_is_the_answer_alone_and_stderr_says_what_really_changed(tyke, server, ws):
    (ws / "f.py").write_text("print('loading')\ndef noisy():\n    print('noise')")
    answer = "# Title\n\n" + "long " * 60 + "line"
    calls = ["Let me see.", call("noisy"), call("write_file", path="a", content="x")]
    server.script(calls, answer, calls, answer)
    done = tyke("-y", "--functions", "f.py", "do it")
    assert done.stdout == answer + "\n" and "\x1b" not in done.stderr
    assert "✓ write_file a" in done.stderr and "Changed: a" in done.stderr
    assert tyke("-y", "-q", "do it").stderr == ""


def test_json_is_one_event_a_line_ending_with_the_outcome(tyke, server):
    server.script(call("calc", expression="2*3"), "six")
    events = [json.loads(line) for line in tyke("--json", "do it").stdout.splitlines()]
    kinds = [event["type"] for event in events if event["type"] != "notice"]
    assert kinds == ["message", "message", "call", "message", "delta", "message", "outcome"]
    assert (events[-1]["status"], events[-1]["text"]) == ("done", "six")


@pytest.mark.parametrize("args", [["bob", "hi"], ["bob", "hi", "--json"], ["agents"]])
def test_a_reader_that_has_left_gives_141_and_silence(tyke, server, args):
    server.script("line\n" * 20_000)
    with tyke.start(*args, stdin=subprocess.DEVNULL) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait(60)) == ("", 141)


def test_a_failing_provider_gives_1_and_no_traceback(tyke, server):
    server.default = fault(500, "boom", {"Retry-After": "0"})
    done = tyke("bob", "hi")
    assert (done.returncode, done.stdout) == (1, "")
    assert "boom" in done.stderr and "Traceback" not in done.stderr


def test_with_no_terminal_a_question_ends_the_run_as_a_preview(tyke, server, ws):
    sly = "rm x \x1b[2K\r\u202els"
    server.script([call("write_file", path="a", content="new\n"), call("bash", command=sly)], "ok")
    done = tyke("-q", "do it")
    assert (done.returncode, done.stdout, list(ws.iterdir())) == (3, "", [])
    assert (
        "+new" in done.stderr and r"rm x \x1b[2K\r\u202els" in done.stderr and "-y" in done.stderr
    )
    assert tyke("-c", "never mind").stdout == "ok\n"


def test_direct_calls_need_no_model_and_never_come_from_stdin(tyke, server, ws):
    (ws / "big.txt").write_text("row\n" * 100_000)
    (ws / "f.py").write_text("def double(n: int):\n    return n * 2")
    assert tyke("calc:3*7+1").stdout == "22\n"
    assert tyke("read:big.txt").stdout == "row\n" * 100_000
    assert tyke("--functions", "f.py", "double:21").stdout == "42\n"
    refused = tyke("calc:9**9**9")
    assert (refused.returncode, refused.stderr) == (1, "The result is too large.\n")
    assert tyke("read:../x").returncode == 1 and not server.paths
    server.script("from the model")
    assert tyke("run", stdin="calc:1+1").stdout == "from the model\n"


@pytest.mark.parametrize(
    ("tools", "names"),
    [
        ("calc,shell", "bash job calc"),
        ("none", ""),
        ("-files,-web,-bash,+todo", "calc todo define_tool help"),
        ("+query_table,-files,-web,-bash,-grow", "query_table calc help"),
    ],
)
def test_choosing_tools(tyke, server, tools, names):
    server.script("ok")
    tyke("--tools", tools, "do it")
    assert [
        tool["function"]["name"] for tool in server.requests[0].get("tools", [])
    ] == names.split()


def test_a_broken_functions_file_names_its_line(tyke, ws):
    (ws / "f.py").write_text("def f():\n    pass\nimport nothing_of_the_kind")
    assert "f.py, line 3: ModuleNotFoundError" in tyke("--functions", "f.py", "do it").stderr


def test_a_dry_run_shows_the_request_and_its_sources_and_sends_nothing(tyke, server, ws, tmp_path):
    (ws / ".env").write_text("OPENAI_API_KEY=sk-secret-1234")
    shown = tyke("bob", "hi", "-s", "Rhyme.", "--dry-run").stdout
    assert "from bob.agent" in shown and "from --system" in shown and "…1234 (from .env)" in shown
    body = json.loads(tyke("do it", "--dry-run", "--json").stdout)["body"]
    assert "sk-secret" not in shown and not server.paths and not (tmp_path / "tyke/logs").exists()
    server.script("ok")
    tyke("do it")
    assert server.requests == [body]


def test_files_are_attached_as_text_or_images(tyke, server, ws):
    (ws / "a.txt").write_text("héllo\r\n", "utf-16")
    (ws / "photo").write_bytes(b"\x89PNG\r\n")
    server.script("ok")
    tyke("bob", "look", "-f", "a.txt", "-f", "photo")
    image, text = server.requests[-1]["messages"][-1]["content"]
    assert text["text"] == 'look\n\n<file name="a.txt">\nhéllo\n</file>'
    assert (
        image["image_url"]["url"]
        == "data:image/png;base64," + base64.b64encode(b"\x89PNG\r\n").decode()
    )


def test_max_cost_stops_a_priced_model(tyke, server):
    server.script(*(call("calc", expression=str(n)) for n in range(9)))
    done = tyke("-m", "openai:gpt-5.4", "--max-cost", "0.00015", "do it")
    assert (done.returncode, len(server.requests)) == (4, 2) and "--max-cost" in done.stderr


def test_a_text_filter_imports_nothing_heavy(server, ws):
    server.script("ok")
    command = [sys.executable, "-X", "importtime", "-m", "tyke", "bob", "hi", "--no-stdin"]
    done = subprocess.run(command, cwd=ws, capture_output=True, text=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    heavy = "rich yaml dotenv urllib3 asyncio sqlite3 subprocess genai_prices numpy filelock"
    assert done.stdout == "ok\n" and not imported & {*heavy.split(), "tyke.tools.executor"}
    unwanted = r"tyke\.(documents|tools\.(builtin|search|tables|web)|safety\.(undo|sandbox))"
    assert [name for name in imported if re.match(unwanted, name)] == []


def test_stdin_that_pauses_or_does_not_block_is_read_to_its_end(tyke, server):
    server.script("ok")
    source, sink = os.pipe()
    os.set_blocking(source, False)
    os.write(sink, b"first ")
    with tyke.start("bob", "-", stdin=source) as process:
        os.close(source)
        assert "--no-stdin" in process.stderr.readline()
        os.write(sink, b"second")
        os.close(sink)
    assert prompt(server) == "first second"


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        (b"GIF89a is a format", "text"),
        (b"WEBP or AVIF?", "text"),
        (b"GIF89a\x40\x01\xf0\x00\xf7\x00\x00", "image/gif"),
        (b"RIFF\n\0\0\0WEBPVP8 ", "image/webp"),
    ],
)
def test_text_that_starts_with_the_name_of_a_format_is_no_image(data, kind):
    [part] = compose("", data)
    assert getattr(part, "media_type", "text") == kind


def test_a_dry_run_of_a_direct_call_shows_the_call(tyke):
    assert tyke("calc:1+1", "--dry-run").stdout.startswith("A direct call, with no model: calc")


def test_a_functions_file_may_export_other_things_too(tyke, ws):
    (ws / "f.py").write_text(
        "__all__ = ['RATE', 'vat']\nRATE = 2\ndef vat(n: int): return n * RATE"
    )
    assert tyke("--functions", "f.py", "vat:4").stdout == "8\n"


def test_a_reply_with_no_token_count_is_not_taken_for_free(tyke, server):
    server.default = reply(call("calc", expression="1"), usage=(0, 0))
    done = tyke("-m", "openai:gpt-5.4", "--max-cost", "1", "do it")
    assert (done.returncode, len(server.requests)) == (4, 1) and "unknown" in done.stderr


def test_the_closing_line_names_and_prices_the_model_that_answered(tyke, server):
    server.script(fault(402), reply("Hi.", usage=(100_000, 0)))
    done = tyke("bob", "hi", "-v", "--fallback", "openai:gpt-5.4")
    assert "openai:gpt-5.4 · 100,000 in, 0 out · $0.2500" in done.stderr


def test_each_system_flag_counts_and_an_image_is_named_not_spelt_out(tyke, server, ws):
    (ws / "a.png").write_bytes(b"\x89PNG" + bytes(30_000))
    args = ("bob", "-f", "a.png", "-s", "Rhyme.", "-s", "Shout.")
    shown = tyke(*args, "--dry-run").stdout
    assert "Rhyme.\n\nShout." in shown and len(shown) < 3000
    tyke(*args)
    assert "(image/png)" in tyke("log", "last").stdout
