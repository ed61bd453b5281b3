"""What the chat and the IDE share, driven as a front end drives it."""

import io
import json
import shutil
import subprocess
import sys
import time

import mock_mcp
import pytest
from rich.console import Console
from scripted import call, cut, fault, reply, stall, think

from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core import paths
from tyke.frontends.chat import commands
from tyke.frontends.chat.controller import ChatController
from tyke.frontends.chat.history import InputHistory


class Person:
    def __init__(self, ws, **options):
        self.controller = ChatController(Session(Options(cwd=ws, **options)), commands.run)
        self.controller.open()
        self.opening = self.read()

    def read(self):
        """What is shown until the work ends or a question comes."""
        controller, console = self.controller, Console(file=io.StringIO(), width=200)
        end = time.monotonic() + 30
        while (controller.worker.busy and not controller.question) or controller.transcript.waiting:
            assert time.monotonic() < end
            for block in controller.transcript.finished():
                console.print(block)
            time.sleep(0.002)
        return console.file.getvalue()

    def say(self, line):
        self.controller.submit(line)
        return self.read()

    def answer(self, text):
        self.controller.answer(text)
        return self.read()


@pytest.fixture
def person(ws, server):
    person = Person(ws)
    yield person
    person.controller.close()


def last_said(server):
    return server.requests[-1]["messages"][-1]["content"]


def write(name="a.txt"):
    return call("write_file", path=name, content="one\n")


def test_opening_contacts_no_model(person, server):
    assert person.controller.footer(80) == "tyke · openai:mock · ask · 0 tokens · $0"
    assert server.paths == []


def test_the_footer_adds_up_context_and_cost(ws, server):
    server.default = reply("Hi.", usage=(64_000, 0))
    person = Person(ws, model="openai:gpt-4o")
    person.say("one")
    person.say("two")
    assert (
        person.controller.footer(80) == "tyke · openai:gpt-4o · ask · 64.0k tokens (50%) · $0.3200"
    )


def test_always_answers_the_next_question_too(person, server, ws):
    server.script(write(), write("b.txt"), "Done.")
    assert "+one" in person.say("write")
    assert list(person.controller.choices) == ["yes", "always", "project", "no"]
    shown = person.answer("a")
    assert shown.count("+one") == 1, "the diff that was approved is not shown twice"
    assert (ws / "b.txt").exists()


def test_a_line_that_was_begun_before_the_question_is_no_yes(person, server, ws):
    def meanwhile(body):
        person.controller.typing("y")
        return write()

    server.script(meanwhile, "Done.")
    person.say("write")
    assert "answer again" in person.say("y") and not (ws / "a.txt").exists()
    person.controller.typing("y")
    assert "Done." in person.say("y") and (ws / "a.txt").exists()
    assert "y" not in person.controller.history.lines


def test_the_end_of_a_half_typed_message_is_not_kept_as_a_secret(ws, server):
    def meanwhile(body):
        person.controller.typing("and use the other ")
        return call("set_secret", name="KEY")

    person = Person(ws, tools=("set_secret",), mode="yolo")
    server.script(meanwhile, "Kept.")
    person.say("ask me")
    assert "answer again" in person.answer("account")
    assert "Kept." in person.answer("hunter2hunter2")
    assert person.controller.session.secrets.all()["KEY"].value == "hunter2hunter2"


def test_an_interrupt_releases_a_question_and_drops_the_queue(person, server, ws):
    server.script(write(), "Next.")
    person.say("write")
    person.controller.submit("/tools queued")
    person.controller.worker.interrupt()
    person.controller.worker.close()
    shown = person.read()
    assert "Interrupted." in shown and "Dropped 1 queued" in shown
    assert "Next." in person.say("go on")
    assert not (ws / "a.txt").exists() and "queued" not in json.dumps(server.requests)


def test_a_line_typed_during_a_turn_comes_before_its_calls(ws, server):
    def slowly(body):
        person.controller.submit("STOP, do not write that")
        return [write(), write("b.txt")]

    person = Person(ws, mode="auto")
    server.script(slowly, "Stopped.")
    shown = person.say("write")
    assert shown.index("› STOP") < shown.index("Stopped.") and not list(ws.iterdir())
    assert last_said(server) == "STOP, do not write that"
    assert "1 turn, to before: write" in person.say("/rewind 1")
    assert person.controller.session.conversation.messages == []


@pytest.mark.parametrize("line", ["please do not", "yes, but call it b", "a\nb", "skip"])
def test_any_other_line_refuses_the_call_and_skips_the_rest(person, server, ws, line):
    server.script([write(), write("b.txt")], "Fine.")
    person.say("write")
    assert "Fine." in person.say(line) and not list(ws.iterdir())
    refused, skipped = (message["content"] for message in server.requests[-1]["messages"][-2:])
    assert refused.endswith(f"said no: {line}") and skipped.startswith("Not run")


def test_a_bare_enter_is_a_no(person, server, ws):
    server.script(write(), "Fine.")
    person.say("write")
    assert "Fine." in person.say("") and not list(ws.iterdir())


def test_rewind_takes_back_messages_files_and_todos_and_the_log_keeps_them(ws, server, tyke):
    person = Person(ws, agent="coder", mode="auto")
    todo = call("todo", todos=[{"content": "b", "status": "pending"}])
    server.script(write(), "One.", [write("b.txt"), todo], "Two.", "Three.", "Four.", "Five.")
    for line in ("first", "second", "third"):
        person.say(line)
    both = person.say("/diff all")
    assert "a.txt" in both and "b.txt" in both and "a.txt" not in person.say("/diff")
    assert "from 1 to 3" in person.say("/rewind 4")
    assert "2  second" in person.say("/rewind")
    assert "removed b.txt" in person.answer("2")
    assert [path.name for path in ws.iterdir()] == ["a.txt"]
    assert "todos" not in person.controller.session.conversation.state
    person.say("fourth")
    assert tyke("-c", "fifth").stdout == "Five.\n"
    sent = json.dumps(server.requests[-1]["messages"][1:])
    assert "first" in sent and "fourth" in sent and "second" not in sent
    assert "second" in tyke("log", "last").stdout
    assert "removed a.txt" in Person(ws, resume="").say("/rewind 3")


def test_rewind_goes_back_past_a_compaction(person, server):
    server.script("word " * 2_000, "Short.", "They spoke of words.")
    person.say("one")
    person.say("two")
    person.say("/compact")
    person.say("/rewind 1")
    assert [len(m.text) for m in person.controller.session.conversation.messages] == [3, 10_000]


def test_only_a_yes_carries_out_a_plan(ws, server):
    person = Person(ws, mode="yolo")
    person.say("/mode plan")
    server.script(write(), "1. Write b.", "1. Write a.", write(), "Done.")
    person.say("add a file")
    assert person.controller.question.title == "Carry out this plan"
    person.say("you must call it a")
    assert last_said(server).endswith("you must call it a")
    assert not (ws / "a.txt").exists()
    assert "Done." in person.answer("y") and person.controller.session.mode == "yolo"
    assert (ws / "a.txt").exists() and not person.controller.question


def test_jobs_are_listed_and_stopped(ws, server):
    person = Person(ws, mode="yolo")
    server.script(call("bash", command="echo up; sleep 600", background=True), "Started.")
    person.say("serve")
    assert "sleep 600" in person.say("/jobs") and "1 job" in person.controller.footer(100)
    person.say("/jobs stop 1")
    assert "job" not in person.controller.footer(100)


def test_diff_undo_and_redo(person, server, ws):
    server.script(write(), "Done.", "Noted.")
    assert "Nothing to undo" in person.say("/undo")
    person.say("/mode auto")
    assert "Changed: a.txt" in person.say("write")
    assert "+one" in person.say("/diff")
    assert "Undid: write" in person.say("/undo") and not (ws / "a.txt").exists()
    person.say("and now?")
    assert "undo on the last changes to a.txt" in last_said(server)
    person.say("/redo")
    assert (ws / "a.txt").read_text() == "one\n"


def test_diff_hides_a_known_secret(ws, server):
    (ws / "a.txt").write_text("sk-12345678\n")
    server.script(call("delete_file", path="a.txt"), "Done.")
    person = Person(ws, mode="auto", keys={"OPENAI_API_KEY": "sk-12345678"})
    person.say("delete it")
    assert "-[secret OPENAI_API_KEY]" in person.say("/diff")


def test_switching_keeps_the_conversation(person, server):
    server.default = "Fine."
    person.say("remember pears")
    person.say("/model openai:other")
    person.say("/agent pirate")
    person.say("again")
    request = server.requests[-1]
    assert request["model"] == "other" and "tools" not in request
    assert "pirate" in request["messages"][0]["content"].lower()
    assert request["messages"][1]["content"].endswith("remember pears")
    person.say("/agent tyke")
    assert "read_file" in person.say("/tools")


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("/udno", 'Did you mean "/undo"?'),
        ("/mode wild", "ask, auto, yolo"),
        ("/agent pirat", 'Did you mean "pirate"?'),
        ("/undo 3", "takes nothing after it"),
        ("/resume", "no earlier conversation"),
        ("/resume abcdef", 'No conversation "abcdef"'),
        ("/compact", "too little to compact"),
        ("see @.env", "holds secrets"),
        ("see @blob", "is binary"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(person, server, ws, line, complaint):
    (ws / ".env").write_text("A=b")
    (ws / "blob").write_bytes(b"\x01\x02\0\0\0\0\xff\0\0")
    session = person.controller.session
    assert complaint in person.say(line)
    assert person.controller.session is session and not server.requests


@pytest.mark.parametrize("line", ["/etc/hosts is odd", "![a](b.png)", "ask @bob, or me@a.txt"])
def test_what_only_looks_special_is_a_message(person, server, ws, line):
    (ws / "a.txt").write_text("private")
    server.script("Yes.")
    person.say(line)
    assert last_said(server).endswith(f"\n\n{line}")


def test_clear_and_resume(person, server):
    server.script("About pears.", "About plums.", "More.")
    person.say("pears")
    person.say("/clear")
    person.say("plums")
    assert "pears" not in json.dumps(server.requests[-1])
    assert "pears" in person.say("/resume")
    assert "About pears." in person.answer("1")
    person.say("more")
    assert "pears" in json.dumps(server.requests[-1])
    assert "plums" not in json.dumps(server.requests[-1])


def test_compact_makes_room(person, server):
    server.script("word " * 2_000, "Short.", "They spoke of words.")
    person.say("one")
    person.say("two")
    before = person.controller.used
    assert "Compacted" in person.say("/compact")
    assert person.controller.used < before / 5
    assert "They spoke of words." in person.say("/prompt")


def test_prompt_and_help_send_nothing(person, server, ws):
    (ws / "AGENTS.md").write_text("Use tabs.")
    assert "Use tabs." in person.say("/prompt")
    shown = person.say("/help")
    assert all(f"/{name} " in shown for name in commands.COMMANDS) and not server.requests


def test_mentions_complete_and_attach(person, server, ws):
    (ws / "my docs").mkdir()
    (ws / "my docs/plan.md").write_text("pears")
    (ws / "b.txt").write_text("plums")
    assert commands.complete(person.controller, "see @my") == (
        3,
        {'@"my docs/': "", '@"my docs/plan.md"': ""},
    )
    assert list(commands.complete(person.controller, "@pla")[1]) == ['@"my docs/plan.md"']
    assert list(commands.complete(person.controller, "/mode y")[1]) == ["yolo"]
    server.script("Read.")
    person.say('compare @"my docs/plan.md" (and @b.txt).')
    assert '<file name="my docs/plan.md">\npears' in last_said(server)
    assert '<file name="b.txt">\nplums' in last_said(server)


def test_a_mistyped_mention_is_pointed_out(person, server):
    server.script("Which?")
    assert "nots.txt is no file" in person.say("see @nots.txt.")


def test_own_commands_keep_their_folder_and_variables(person, server, ws):
    (ws / "in ner").mkdir()
    person.say("!cd 'in ner'; export FRUIT=pear")
    assert f"pear in {ws}/in ner\nExit status 3." in person.say("!echo $FRUIT in $PWD; exit 3")
    person.say("!!echo pl''um")
    server.default = "Seen."
    person.say("why?")
    assert "pear in" in last_said(server) and "plum" not in last_said(server)
    person.say("and?")
    assert last_said(server) == "and?"
    (ws / "in ner").rmdir()
    assert "nothing was run" in person.say("!touch made") and not (ws / "made").exists()


def test_output_is_shown_as_a_terminal_would_leave_it(person):
    shown = person.say(r"!!printf '1%%\r99%%\r\n\033[31mred\033[0m \033]0;title\007 \377 end'")
    assert shown.endswith("\n99%\nred \\x1b]0;title\\x07 \ufffd end\n")


def test_a_direct_call_needs_no_model(person, server):
    assert person.say("calc:6*7").endswith("42\n") and not server.requests


def test_calls_are_folded_until_asked_for(person, server, ws):
    (ws / "a.txt").write_text("first\nsecond\n")
    server.script(call("read_file", path="a.txt"), "Read.")
    assert "second" not in person.say("read")
    person.controller.transcript.unfold()
    assert "second" in person.read()


def test_a_failure_keeps_the_conversation(person, server):
    server.script(fault(401, "bad key"), cut("Half an ans"), "Whole.")
    assert "bad key" in person.say("one")
    shown = person.say("two")
    assert shown.index("Half an ans") < shown.index("Never mind") < shown.index("Whole.")


def test_closing_ends_a_stalled_turn(person, server):
    server.script(stall())
    person.controller.submit("hi")
    assert server.stalled.wait(30)
    person.controller.close()
    assert server.hung_up.wait(30) and not person.controller.worker.busy


def test_a_blank_agent_greets(ws, server):
    from tyke.extensions.journey import create

    create(ws / "pup")
    assert "Will you raise me?" in Person(ws, agent="pup").opening


def test_history_is_private_and_loses_a_secret_once_it_is_known(ws, server):
    server.script(call("set_secret", name="KEY", value="hunter2hunter2"), "Kept.")
    Person(ws, tools=("set_secret",), mode="yolo").say("my key is\nhunter2hunter2")
    assert InputHistory().lines == ["my key is\n[secret KEY]"]
    assert (paths.data_dir() / "history").stat().st_mode & 0o777 == 0o600


def test_no_log_keeps_no_history(ws, server):
    Person(ws, log=False).say("/help")
    assert InputHistory().lines == []


def test_reasoning_is_shown_ahead_of_the_answer(person, server):
    server.script([think("Pears are fruit.\nSo yes."), "Yes."])
    assert "┊ Pears are fruit.\n┊ So yes.\n\nYes." in person.say("fruit?")


def test_an_edit_of_many_files_points_at_a_line_that_changed(ws, server):
    (ws / "a.txt").write_text("same\n" * 9 + "old\n")
    (ws / "b.txt").write_text("old\n")
    server.script(call("edit_file", path="*.txt", old_text="old", new_text="new"), "Done.")
    person = Person(ws, mode="auto")
    person.say("rename")
    assert list(person.controller.changed) == [("a.txt", 9)]


def test_a_question_is_not_put_before_its_diff_is_in_the_transcript(person, server, monkeypatch):
    controller, early = person.controller, []
    monkeypatch.setattr(controller.transcript, "end", lambda: early.append(controller.question))
    server.script(write())
    assert "+one" in person.say("write") and controller.question
    assert early and not any(early)


@pytest.mark.parametrize(
    ("config", "mode"), [("", "auto"), ('mode = "ask"', "ask"), ('mode = "plan"', "auto")]
)
def test_a_chat_that_began_in_plan_mode_carries_out_in_the_default_one(ws, server, config, mode):
    subprocess.run(["git", "init", "-q"], cwd=ws, check=True)
    (paths.private(paths.config_dir()) / "config.toml").write_text(config)
    person = Person(ws, mode="plan")
    server.script("1. Write a.", "Done.")
    person.say("add a file")
    assert f"The mode is {mode}." in person.answer("y")


def test_a_line_typed_under_the_question_of_trust_is_no_lasting_answer(ws, server):
    (ws / ".claude").mkdir()
    (ws / ".claude/settings.json").write_text('{"permissions": {"allow": ["Bash(ls:*)"]}}')
    person, server.default = Person(ws), "Fine."
    person.say("one")
    assert "are not in use" in person.say("two") and last_said(server).endswith("two")
    person.say("three")
    assert person.controller.question.title.startswith("Trust")
    person.controller.close()


def test_rewind_keeps_what_waits_for_the_next_message(ws, server):
    person, server.default = Person(ws, mode="auto"), "Fine."
    server.script(write())
    for line in ("write", "thanks", "/undo", "!echo pears", "/rewind 1", "go on"):
        person.say(line)
    assert "undo on the last changes to a.txt" in last_said(server) and "pears" in last_said(server)


def test_resume_lists_a_conversation_by_its_first_line(person, server):
    server.script("word " * 2_000, "Short.", "They spoke of words.", "Fine.")
    for line in ("about pears", "two", "/compact", "/clear", "oops", "/rewind 1", "/clear"):
        person.say(line)
    rows = [row.strip() for row in person.say("/resume").strip().splitlines()[-2:]]
    assert rows[0].endswith("  (all taken back)") and rows[1].endswith("  about pears")


def test_the_default_mode_follows_the_model_until_one_is_chosen(ws, server):
    subprocess.run(["git", "init", "-q"], cwd=ws, check=True)
    person, server.default = Person(ws), "Fine."
    person.say("/mode plan")
    person.say("plan it")
    assert "The mode is auto." in person.say("y")
    assert "The mode is ask." in person.say("/model local:")
    assert " · ask · " in person.controller.footer(100)
    person.say("/model openai:mock")
    assert " · auto · " in person.controller.footer(100)
    person.say("/mode auto")
    person.say("/model local:")
    assert " · auto · " in person.controller.footer(100)


def stepped(person):
    person.controller.step_mode()
    person.read()
    return person.controller.session.mode


def test_stepping_reaches_yolo_only_if_the_chat_began_in_it(ws, person):
    person.say("/mode yolo")
    assert [stepped(person) for _ in range(5)] == ["preview", "plan", "ask", "auto", "preview"]
    bold = Person(ws, mode="yolo")
    assert [stepped(bold) for _ in range(5)] == ["preview", "plan", "ask", "auto", "yolo"]


def test_a_plan_is_carried_out_in_no_mode_that_was_only_stepped_past(person, server):
    assert [stepped(person) for _ in range(3)] == ["auto", "preview", "plan"]
    server.script("The plan.", "Done.")
    person.say("plan it")
    assert "The mode is ask." in person.answer("y")


def test_the_mode_is_not_stepped_under_a_running_turn(person, server):
    server.script(write(), "Done.")
    person.say("write")
    assert stepped(person) == "ask"
    person.answer("n")
    assert person.controller.session.mode == "ask"


def test_think_lasts_until_it_is_set_back(person, server):
    server.default = "Hi."
    assert "There are off, low" in person.say("/think hard")
    for line in ("/think high", "/mode auto", "one", "/think default", "two"):
        person.say(line)
    assert [request.get("reasoning_effort") for request in server.requests] == ["high", None]


def test_cost_is_by_model_and_counts_a_summary(ws, server):
    server.default = reply("Hi. " * 200, usage=(10_000, 0))
    person = Person(ws, model="openai:gpt-4o")
    assert "No model has replied" in person.say("/cost")
    for line in ("one", "two", "three", "/compact"):
        person.say(line)
    assert "openai:gpt-4o  40,000 in, 0 out  $0.1000" in person.say("/cost")
    person.say("/model openai:mock")
    person.say("four")
    shown = person.say("/cost")
    assert "$0.1000" in shown and "In all         50,000 in, 0 out  cost unknown" in shown


def test_copy_falls_back_on_the_terminal(person, server, monkeypatch):
    monkeypatch.setattr("tyke.frontends.chat.desktop.COPIERS", [("HOME", ["false"])])
    monkeypatch.setenv("SSH_CONNECTION", "yes")
    assert "no answer" in person.say("/copy")
    server.script("Run \x1b[201~this")
    person.say("hi")
    assert "Asked the terminal" in person.say("/copy")
    assert list(person.controller.copied) == [r"Run \x1b[201~this"]


def test_export_has_what_was_compacted_and_no_secret_or_rewound_turn(person, server, ws):
    assert "nothing to export" in person.say("/export")
    (ws / "a.md").write_text("```\ncode\n```\n")
    server.script(call("read_file", path="a.md"), "First answer.")
    server.default = "Hi. " * 200
    for line in ('my key is hunter2"hunter2', "two", "/compact", "oops", "/rewind 1", "see @a.md"):
        person.say(line)
    person.controller.session.secrets.learn("KEY", 'hunter2"hunter2')
    assert "as my chat.md" in person.say('/export "my chat"')
    text = (ws / "my chat.md").read_text()
    assert "## You\n\nmy key is [secret KEY]\n\n## tyke\n\nCall of `read_file`" in text
    assert "(ok):\n\n````\n" in text and "First answer." in text and "oops" not in text
    assert "see @a.md\n\nAttached: a.md" in text


def test_export_overwrites_only_after_a_yes(person, server, ws):
    server.default = "Hi."
    person.say("hello")
    (ws / "notes.md").write_text("mine")
    assert "writes Markdown" in person.say("/export notes.docx")
    assert "no folder" in person.say("/export away/notes.md")
    person.say("/export notes")
    assert "Nothing was saved" in person.say("you must not")
    assert (ws / "notes.md").read_text() == "mine"
    person.say("/export notes.md")
    person.answer("y")
    assert "hello" in (ws / "notes.md").read_text()


def test_mcp_shows_each_servers_state_and_tries_a_failed_one_again(person, ws):
    assert "no MCP servers" in person.say("/mcp")
    late = {"command": sys.executable, "args": ["-S", str(ws / "late.py")]}
    servers = {"late": late, "off": late | {"disabled": True}, "odd": late}
    (ws / ".mcp.json").write_text(json.dumps({"mcpServers": servers}))
    person.say("/mcp")
    person.answer("y")
    shown = person.answer("n")
    assert "late: not connected" in shown and "can't open file" in shown and "`disabled`" in shown
    shutil.copy(mock_mcp.__file__, ws / "late.py")
    shown = person.say("/mcp")
    assert "late: connected" in shown and "mcp__late__" in shown and "You said no" in shown
