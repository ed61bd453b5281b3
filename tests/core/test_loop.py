import json
import signal
import time
from pathlib import Path

import pytest
from scripted import call, raw, reply, stall, think

from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core.cancel import CancelToken
from tyke.core.codec import encode
from tyke.core.conversation import records
from tyke.core.events import Notice, TextDelta
from tyke.core.messages import Message
from tyke.tools.functions import function_tool


def results(request):
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]


def wait_for(path):
    for _ in range(3000):
        if path.exists():
            return
        time.sleep(0.02)
    pytest.fail(f"{path} never appeared")


def test_each_request_extends_the_one_before(tyke, server, ws):
    (ws / "a").write_text("alpha")
    server.script(call("write_file", path="b", content="x"), call("read", file_path="a"), "done")
    assert tyke("-y", "do it").stdout == "done\n"
    first, second, third = server.requests
    assert first["tools"] == second["tools"] == third["tools"]
    assert third["messages"][: len(second["messages"])] == second["messages"]
    assert results(third) == ["Created b.", "alpha"]


def test_a_message_is_on_disk_before_its_event(server, ws):
    server.script(call("calc", expression="1+1"), "two")
    session, seen = Session(Options(cwd=ws)), []

    def emit(event):
        if isinstance(event, Message):
            seen.append(list(records(session.conversation.path))[-1] == encode(event))

    assert session.send("go", emit=emit).text == "two"
    assert seen == [True] * 4


def test_bad_calls_get_errors_that_say_what_to_try(tyke, server):
    server.script(
        [call("read_fil", path="a"), call("read_file"), call("calc", expression="x")], "ok"
    )
    assert tyke("do it").returncode == 0
    unknown, missing, failed = results(server.requests[1])
    assert 'Did you mean "read_file"' in unknown and "`path` is missing" in missing
    assert "Use numbers" in failed


def test_calls_of_a_cut_off_reply_never_run(tyke, server, ws):
    server.script(reply(call("write_file", path="a", content="half"), cut_off=True), "sorry")
    tyke("-y", "do it")
    assert "cut off" in results(server.requests[1])[0] and not (ws / "a").exists()


def test_a_cut_off_answer_does_not_reach_the_pipe(tyke, server):
    server.script(reply("half an ans", cut_off=True))
    done = tyke("bob", "hi")
    assert (done.returncode, done.stdout) == (4, "") and "cut off" in done.stderr


def test_a_reply_with_no_answer_is_nudged_twice_and_then_fails(tyke, server):
    no_calls = raw({"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls"}]})
    server.script(think("hm"), no_calls, "there")
    assert tyke("say it").stdout == "there\n"
    server.default = think("hm")
    done = tyke("say it")
    assert (done.returncode, done.stdout, len(server.requests)) == (1, "", 6)


def test_the_step_limit_ends_with_4(tyke, server):
    server.script(*(call("calc", expression=str(n)) for n in range(9)))
    done = tyke("--max-turns", 3, "do it")
    assert (done.returncode, len(server.requests)) == (4, 3) and "--max-turns" in done.stderr


def test_a_repeated_call_is_nudged_the_second_time_and_ends_the_run_the_fourth(tyke, server):
    server.default = call("calc", expression="1+1")
    assert tyke("do it").returncode == 4
    assert ["already" in text for text in results(server.requests[-1])] == [False, True, True]


def test_the_same_check_after_each_edit_is_no_loop(tyke, server):
    for n in range(5):
        server.script(call("write_file", path="a", content=str(n)), call("calc", expression="1"))
    server.script("done")
    assert tyke("-y", "do it").returncode == 0


@pytest.mark.parametrize("slow", [stall(), call("bash", command="sleep 60"), call("nap")])
def test_timeout_ends_with_4_whatever_is_slow(tyke, server, ws, slow):
    (ws / "f.py").write_text("import time\ndef nap():\n    time.sleep(60)")
    server.script(slow)
    done = tyke("-y", "--functions", "f.py", "--timeout", 1, "do it", timeout=25)
    assert done.returncode == 4 and "--timeout" in done.stderr


@pytest.mark.parametrize(
    ("how", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)]
)
def test_every_call_has_one_result_after_an_interrupt_or_a_crash(tyke, server, ws, how, code):
    server.script(
        [call("bash", command="touch up; sleep 60"), call("read_file", path="up")], "back"
    )
    with tyke.start("-y", "--no-stdin", "do it") as process:
        wait_for(ws / "up")
        process.send_signal(how)
        assert process.wait(30) == code
        assert "Traceback" not in process.stderr.read()
    assert tyke("-c", "go on").stdout == "back\n"
    first, second = results(server.requests[1])
    assert "may have partly run" in first and "Not started" in second


def test_an_interrupt_while_waiting_for_headers_hangs_up(tyke, server):
    server.script(stall())
    with tyke.start("bob", "hi", "--no-stdin", "--json") as process:
        assert server.stalled.wait(60)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130 and server.hung_up.wait(30)
        assert json.loads(process.stdout.readlines()[-1])["status"] == "interrupted"


def test_a_lone_surrogate_reaches_neither_request_nor_log(tyke, server, ws):
    (ws / "caf\udce9").touch()
    server.script(call("list_files"), "ok")
    assert tyke("list \udcff").returncode == 0
    assert results(server.requests[1]) == ["caf?"]
    assert "\\udc" not in tyke("log", "--json").stdout


def test_empty_replies_far_apart_do_not_add_up(tyke, server):
    for n in range(4):
        server.script(think("hm"), call("calc", expression=str(n)))
    server.script("done")
    assert tyke("do it").stdout == "done\n"


def interrupted(session, words, when):
    """Sends `words`, and stops the run at the first event of that kind."""
    cancel = CancelToken()
    session.send(words, emit=lambda e: isinstance(e, when) and cancel.cancel(), cancel=cancel)


def test_the_model_sees_the_part_of_its_answer_that_was_stopped(server, ws):
    session = Session(Options("bob", ws))
    server.script(stall("First, burn it."), "Sorry.")
    interrupted(session, "Help!", TextDelta)
    Session(Options(cwd=ws, resume="")).send("no, not that")
    said = [message["content"] for message in server.requests[-1]["messages"][1:]]
    assert said == ["Help!", "First, burn it.\n\n[Interrupted by the user.]", "no, not that"]


def test_a_prompt_that_is_stopped_before_any_reply_is_withdrawn(server, ws):
    session = Session(Options("bob", ws))
    server.default = "Noon."
    interrupted(session, "Delete all my notes.", Message)
    session.send("What time is it?")
    first, note, second = (m["content"] for m in server.requests[-1]["messages"][1:])
    assert (first, second) == ("Delete all my notes.", "What time is it?") and "withdrew" in note


def test_an_answer_outlasts_a_log_that_cannot_be_written(server, ws):
    def fill_the_disk(body):
        session.conversation.path = Path("/dev/full")
        return "The answer."

    session, events = Session(Options("bob", ws)), []
    server.script(fill_the_disk)
    assert session.send("hi", emit=events.append).text == "The answer."
    assert ["not saved" in e.text for e in events if isinstance(e, Notice)] == [True]


def test_a_full_stdout_is_one_line_and_exit_1(tyke, server):
    server.script("hello")
    with open("/dev/full", "w") as full:
        done = tyke("bob", "hi", stdout=full)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "No space" in done.stderr


def test_an_agent_named_before_c_picks_its_own_conversation(tyke, server, ws):
    (ws / "sec.agent").write_text("Be a secretary.")
    server.default = "ok"
    tyke("bob", "q")
    assert "no conversation with sec" in tyke("sec", "-c", "go on").stderr
    tyke("sec", "letters")
    tyke("bob", "later")
    for words, history in [(("sec", "-c"), "letters"), (("-c", "sec"), "letters")]:
        tyke(*words, "go on")
        sent = [message["content"] for message in server.requests[-1]["messages"]]
        assert sent[1] == history and sent[-1] == ("go on" if words[0] == "sec" else "sec go on")


def test_a_function_has_no_time_limit_unless_it_is_given_one():
    def slow():
        pass

    assert function_tool(slow).plan(None, {}).timeout == float("inf")
