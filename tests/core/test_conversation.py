import json

from scripted import call, fault, stall

from tyke.core import codec
from tyke.core.messages import user


def said(request):
    return [message["content"] for message in request["messages"]]


def the_log(tmp_path):
    [path] = (tmp_path / "tyke/logs").rglob("*.jsonl")
    return path


def test_continue_keeps_the_agent_model_tools_and_instructions(tyke, server):
    server.script("one", "two")
    tyke("pirate", "first", "-m", "openai:other", "--tools", "calc", "-s", "Rhyme.")
    assert tyke("-c", "second", "part").stdout == "two\n"
    before, after = server.requests
    assert said(after) == [*said(before), "one", "second part"]
    assert (after["model"], after["tools"]) == ("other", before["tools"])


def test_rights_are_not_resumed(tyke, server, ws):
    server.script("one", call("write_file", path="a", content="x"))
    tyke("-y", "say one")
    assert tyke("-c", "write").returncode == 3 and not (ws / "a").exists()


def test_resume_takes_an_id_from_the_listing(tyke, server):
    server.script("one", "two", "three")
    tyke("bob", "first")
    tyke("penny", "second")
    newest, oldest = (line.split() for line in tyke("log").stdout.splitlines())
    assert (newest[3:5], oldest[3:5]) == (["penny", "second"], ["bob", "first"])
    tyke("-r", oldest[0][:6], "again")
    assert said(server.requests[2])[1:] == ["first", "one", "again"]
    shown = tyke("log", oldest[0]).stdout
    assert "three" in shown and "20 in, 10 out" in shown


def test_nothing_to_resume_is_a_usage_error(tyke, server, tmp_path):
    server.script("one", "two")
    tyke("bob", "hi", "--no-log")
    tyke("bob", "hi", "--cwd", tmp_path)
    assert [tyke(*flags, "hi").returncode for flags in (["-c"], ["-r", "ffff9"])] == [2, 2]
    assert tyke("log").stdout == "No conversations yet.\n"


def test_a_torn_last_line_loses_only_itself(tyke, server, tmp_path):
    server.script("one", "two", "three")
    tyke("bob", "first")
    log = the_log(tmp_path)
    torn = log.read_bytes() + b'{"type":"message","role":"us'
    log.write_bytes(torn)
    tyke("-c", "second")
    tyke("-c", "third")
    assert said(server.requests[2])[1:] == ["first", "one", "second", "two", "third"]
    assert log.read_bytes().startswith(torn) and log.stat().st_mode & 0o777 == 0o600


def test_a_log_of_a_newer_version_is_refused_and_left_alone(tyke, server, tmp_path):
    server.script("one")
    tyke("bob", "first")
    header, rest = the_log(tmp_path).read_text().split("\n", 1)
    newer = json.dumps(json.loads(header) | {"version": 99}) + "\n" + rest
    the_log(tmp_path).write_text(newer)
    assert "newer tyke" in tyke("-c", "second").stderr
    assert the_log(tmp_path).read_text() == newer


def test_two_processes_cannot_write_one_conversation(tyke, server):
    server.script(stall())
    with tyke.start("bob", "first", "--no-stdin") as first:
        assert server.stalled.wait(60)
        second = tyke("-c", "second")
        first.terminate()
    assert second.returncode == 2 and "busy" in second.stderr


def test_a_run_that_waited_for_stdin_sees_the_turns_added_meanwhile(tyke, server):
    server.script("one", "two", "three")
    tyke("bob", "first")
    with tyke.start("-c") as waiting:
        assert "Waiting" in waiting.stderr.readline()
        tyke("-c", "second")
        waiting.communicate("third", 60)
    assert said(server.requests[2])[1:] == ["first", "one", "second", "two", "third"]


def test_resuming_in_another_workspace_says_so(tyke, server, ws, tmp_path):
    server.default = "ok"
    tyke("bob", "first")
    assert tyke("-r", "last", "second").stderr == "" and len(server.requests[1]["messages"]) == 4
    assert f"began in {ws}" in tyke("-r", the_log(tmp_path).stem, "third", cwd=tmp_path).stderr


def test_an_image_that_was_refused_does_not_block_the_conversation(tyke, server, ws):
    blind = fault(400, "This model does not support images")
    server.default = lambda body: blind if "image_url" in json.dumps(body) else "ok"
    (ws / "a.png").write_bytes(b"\x89PNG")
    refused = tyke("bob", "look", "-f", "a.png")
    assert (refused.returncode, refused.stdout) == (1, "") and "cannot see" in refused.stderr
    assert tyke("-c", "never mind").stdout == "ok\n"


def test_a_secret_that_was_stored_after_it_was_said_is_not_shown(tyke, server):
    server.script("ok")
    tyke("bob", "use hunter2-9876")
    tyke("secret", "set", "TOKEN", stdin="hunter2-9876")
    for args in ([], ["last"], ["--json"]):
        assert "use [secret TOKEN]" in tyke("log", *args).stdout


def test_a_secret_that_is_one_of_a_records_own_words_masks_only_what_was_said():
    def redact(text):
        return text.replace("user", "[secret]").replace("message", "[secret]")

    said = user("a message from the user")
    assert codec.redacted(said, redact) == user("a [secret] from the [secret]")
    assert codec.decode(codec.redacted(codec.encode(said), redact)) == codec.redacted(said, redact)
