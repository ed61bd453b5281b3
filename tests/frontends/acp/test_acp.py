"""`tyke acp`, as the SDK's own client sees it."""

import asyncio
import base64
import functools
import io
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import acp
import pytest
from acp import RequestError, schema
from acp.contrib import SessionAccumulator
from PIL import Image
from scripted import call, fault, reply, stall, think

from tyke.agent import logs
from tyke.config.options import Options
from tyke.core.conversation import Conversation
from tyke.core.events import Progress
from tyke.frontends.acp.agent import AcpAgent
from tyke.frontends.acp.updates import Updates
from tyke.frontends.terminal.screen import Screen

MOCK_MCP = str(Path(__file__).parents[2] / "mock_mcp.py")
EDIT = call("edit_file", path="a.txt", old_text="two", new_text="2")


class Editor:
    """`answers` are the options that it picks. With none left, it never answers."""

    def __init__(self, ws):
        self.ws, self.updates, self.asked, self.answers = ws, [], [], []
        self.view, self.waiting = SessionAccumulator(), asyncio.Event()

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)
        self.view.apply(schema.SessionNotification(session_id=session_id, update=update))

    async def request_permission(self, tool_call, options, **_):
        self.asked.append((tool_call, options))
        if not self.answers:
            self.waiting.set()
            await asyncio.Future()
        if isinstance(answer := self.answers.pop(0), Exception):
            raise answer
        outcome = schema.AllowedOutcome(outcome="selected", option_id=answer)
        return schema.RequestPermissionResponse(outcome=outcome)

    async def connect(self, **options):
        """To an agent in this process, through the protocol's own bytes."""
        ours, theirs = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]
        self.served = AcpAgent(Options(**options), Screen("error"))
        self.task = asyncio.create_task(acp.run_agent(self.served, *theirs[::-1]))
        self.agent = acp.connect_to_agent(self, *ours[::-1])
        await self.agent.initialize(protocol_version=1)

    async def open(self, servers=(), **options):
        await self.connect(**options)
        made = await self.agent.new_session(cwd=str(self.ws), mcp_servers=list(servers))
        self.id = made.session_id
        return made

    async def say(self, *blocks):
        blocks = [schema.TextContentBlock(text=b) if isinstance(b, str) else b for b in blocks]
        return (await self.agent.prompt(session_id=self.id, prompt=blocks)).stop_reason

    def text(self, kind=schema.AgentMessageChunk):
        return "".join(each.content.text for each in self.updates if isinstance(each, kind))

    @property
    def calls(self):
        return list(self.view.snapshot().tool_calls.values())


@pytest.fixture
def editor(ws, server):
    (ws / "a.txt").write_text("one\ntwo\n")
    yield Editor(ws)
    assert not server.broken


def on_a_loop(test):
    @functools.wraps(test)
    def run(editor, **fixtures):
        async def main():
            try:
                await asyncio.wait_for(test(editor, **fixtures), 60)
            finally:
                if hasattr(editor, "served"):
                    await editor.served.close()

        asyncio.run(main())

    return run


@on_a_loop
async def test_text_and_thoughts_stream_and_a_read_has_its_location(editor, server, ws):
    server.script([think("Hm."), "Looking.", call("read_file", path="a.txt")], "It counts to two.")
    await editor.open()
    assert await editor.say("What is in a.txt?") == "end_turn"
    assert editor.text() == "Looking.\n\nIt counts to two."
    assert editor.text(schema.AgentThoughtChunk) == "Hm."
    (read,) = editor.calls
    assert (read.title, read.kind, read.status) == ("Read a.txt", "read", "completed")
    assert [each.path for each in read.locations] == [str(ws / "a.txt")]
    assert [each.used for each in editor.updates if isinstance(each, schema.UsageUpdate)] == [15]


@on_a_loop
async def test_a_saved_chart_is_shown_as_a_picture(editor, server, ws):
    (ws / "s.csv").write_text("shop,sales\nNorth,3\nSouth,5\n")
    server.script(call("query_table", path="s.csv", save_as="c.svg"), "Done.")
    editor.answers = ["yes"]
    await editor.open()
    await editor.say("Chart it.")
    assert "South | 5" in editor.asked[0][0].content[0].content.text
    assert editor.calls[0].content[-1].content.mime_type == "image/png"


@on_a_loop
async def test_an_edit_is_asked_about_with_its_old_and_new_text(editor, server, ws):
    create = call("write_file", path="b.txt", content="new\n")
    server.script(EDIT, EDIT, create, "Done.")
    editor.answers = ["no", "always"]
    await editor.open()
    editor.answers.append("yes")
    assert await editor.say("Edit.") == "end_turn"
    subject, options = editor.asked[0]
    (diff,) = subject.content
    assert (diff.path, diff.old_text, diff.new_text) == (
        str(ws / "a.txt"),
        "one\ntwo\n",
        "one\n2\n",
    )
    assert [o.kind for o in options] == ["allow_once", *["allow_always"] * 2, "reject_once"]
    refused, edited, created = editor.calls
    assert [each.status for each in editor.calls] == ["failed", "completed", "completed"]
    assert subject.tool_call_id == refused.tool_call_id
    assert list(edited.content) == [diff] and created.content[0].old_text is None
    assert (ws / "a.txt").read_text() == "one\n2\n"


@pytest.mark.parametrize("answer", ["never offered", RequestError(-32603, "broken")])
@on_a_loop
async def test_an_odd_answer_is_a_no(editor, server, ws, answer):
    server.script(EDIT, "Then not.")
    editor.answers = [answer]
    await editor.open()
    assert await editor.say("Edit.") == "end_turn"
    assert (ws / "a.txt").read_text() == "one\ntwo\n"


@on_a_loop
async def test_an_error_in_the_editor_is_not_remembered_as_distrust(editor, server, ws):
    (ws / ".claude").mkdir()
    (ws / ".claude/settings.json").write_text('{"permissions": {"allow": ["Bash(ls:*)"]}}')
    server.default, editor.answers = "Fine.", [RequestError(-32603, "broken"), "no"]
    await editor.open()
    for _ in range(3):
        await editor.say("Hello.")
    assert len(editor.asked) == 2


@on_a_loop
async def test_a_diff_holds_no_secret(editor, server, ws):
    key = "sk-0123456789abcdefghij"
    (ws / "a.txt").write_text(f"{key}\ntwo\n")
    server.script(EDIT, "Done.")
    editor.answers = ["yes"]
    await editor.open(keys={"OPENAI_API_KEY": key})
    await editor.say("Edit.")
    assert editor.calls[0].content[0].new_text == "[secret OPENAI_API_KEY]\n2\n"
    assert key not in str([editor.updates, editor.asked])


@on_a_loop
async def test_a_sub_agents_edit_is_asked_about_under_the_parents_call(editor, server, ws):
    (ws / "boss.agent").write_text("---\nagents: [aide]\n---\nDelegate.")
    (ws / "aide.agent").write_text("---\ntools: [files]\n---\nEdit.")
    server.script(call("aide", task="edit"), EDIT, "Edited.", "Done.")
    editor.answers = ["yes"]
    await editor.open(agent="boss")
    await editor.say("Go.")
    (delegated,), ((subject, _),) = editor.calls, editor.asked
    assert subject.tool_call_id == delegated.tool_call_id and delegated.status == "completed"
    assert subject.content[0].new_text == "one\n2\n" and editor.text() == "Done."


@on_a_loop
async def test_a_commands_output_streams_and_stays_text(editor, server):
    server.script(call("bash", command="echo '```'; echo '# hi'; sleep 0.5"), "Ran.")
    await editor.open(mode="yolo")
    await editor.say("Run.")
    progress = [u for u in editor.updates if isinstance(u, schema.ToolCallProgress) and u.content]
    assert progress[0].status is None and progress[0].content[0].content.text.startswith(
        "````\n```"
    )
    assert (editor.calls[0].kind, editor.calls[0].status) == ("execute", "completed")


@on_a_loop
async def test_modes(editor, server, ws):
    made = await editor.open()
    assert made.modes.current_mode_id == "ask" and len(made.modes.available_modes) == 5
    server.script(EDIT, "A plan.", EDIT, EDIT, "Done.")
    for mode, text in (("plan", "two"), ("preview", "two"), ("auto", "2")):
        await editor.agent.set_session_mode(session_id=editor.id, mode_id=mode)
        assert await editor.say("Edit.") == "end_turn"
        assert (ws / "a.txt").read_text() == f"one\n{text}\n"
    assert not editor.asked and editor.calls[1].content[0].new_text == "one\n2\n"


@on_a_loop
async def test_a_stricter_mode_stops_the_turn(editor, server):
    server.script(stall())
    await editor.open(mode="yolo")
    turn = asyncio.create_task(editor.say("Go."))
    await asyncio.to_thread(server.stalled.wait, 20)
    await editor.agent.set_session_mode(session_id=editor.id, mode_id="ask")
    assert await turn == "cancelled" and "yolo mode" in editor.text()


@on_a_loop
async def test_cancel_stops_a_reply_or_an_open_question_and_the_session_goes_on(editor, server, ws):
    server.script(stall("Once"), EDIT, "Still here.")
    await editor.open()
    first = asyncio.create_task(editor.say("Tell a story."))
    await asyncio.to_thread(server.stalled.wait, 20)
    with pytest.raises(RequestError, match="still answering"):
        await editor.say("And another.")
    await editor.agent.cancel(session_id=editor.id)
    second = asyncio.create_task(editor.say("Edit."))  # without waiting for the first to stop
    await editor.waiting.wait()
    await editor.agent.cancel(session_id=editor.id)
    assert [await first, await second, await editor.say("Hi.")] == [*["cancelled"] * 2, "end_turn"]
    assert server.hung_up.is_set() and editor.calls[0].status == "failed"
    assert (ws / "a.txt").read_text() == "one\ntwo\n" and "Interrupted by" not in editor.text()


@on_a_loop
async def test_a_session_is_listed_and_loaded_with_its_plan_and_no_context(editor, server, ws):
    todos = [{"content": "Edit", "status": "in_progress"}]
    server.script(call("todo", todos=todos), EDIT, "Edited.", "Taken back.", "You asked twice.")
    await editor.open(mode="auto", tools=("files", "todo"))
    await editor.say("Edit a.txt")
    assert [entry.content for entry in editor.view.snapshot().plan_entries] == ["Edit"]
    await editor.say("Never mind.")
    await editor.agent.close_session(session_id=editor.id)
    stored = Conversation.load(logs.locate(ws, editor.id))
    assert stored.messages[0].content != stored.messages[0].text
    stored.rewind(1)

    later = Editor(ws)
    await later.connect()
    (listed,) = (await later.agent.list_sessions(cwd=str(ws))).sessions
    assert (listed.session_id, listed.title) == (editor.id, "Edit a.txt")
    later.id = editor.id
    await later.agent.load_session(cwd=str(ws), session_id=later.id, mcp_servers=[])
    assert (later.text(schema.UserMessageChunk), later.text()) == ("Edit a.txt", "Edited.")
    assert [each.status for each in later.calls] == ["completed"] * 2
    assert "-two\n+2" in later.calls[1].content[-1].content.text
    assert [entry.status for entry in later.view.snapshot().plan_entries] == ["in_progress"]
    await later.say("What did I ask?")
    before, after = (server.requests[n]["messages"] for n in (2, 4))
    assert after[: len(before)] == before


@on_a_loop
async def test_mentions_selections_and_images_reach_the_model(editor, server, ws):
    (ws / "my notes é.txt").write_text("milk")
    Image.new("RGB", (4, 4)).save(png := io.BytesIO(), "PNG")
    image = base64.b64encode(png.getvalue()).decode()
    selection = schema.TextResourceContents(uri=f"{(ws / 'a.txt').as_uri()}#L2:2", text="unsaved")
    server.script("Seen.")
    await editor.open()
    await editor.say(
        "Compare ",
        schema.ResourceContentBlock(name="n", uri=(ws / "my notes é.txt").as_uri()),
        " with ",
        schema.EmbeddedResourceContentBlock(resource=selection),
        schema.ImageContentBlock(data=image, mime_type="image/png"),
    )
    picture, text = server.requests[0]["messages"][-1]["content"]
    assert text["text"].endswith(
        'Compare @my notes é.txt with @a.txt#L2:2\n\n<file name="my notes é.txt">\nmilk\n</file>'
        '\n\n<file name="a.txt#L2:2">\nunsaved\n</file>'
    )
    assert picture["image_url"]["url"].endswith(image)


@on_a_loop
async def test_the_editors_mcp_servers_run_and_a_broken_one_is_left_out(editor, server, ws):
    (ws / "bob.agent").write_text("---\ntools: [calc]\n---\nYou are Bob.")
    env = [schema.EnvVariable(name="COLOUR", value="teal")]
    servers = [
        schema.McpServerStdio(name="mock", command=sys.executable, args=[MOCK_MCP], env=env),
        schema.McpServerStdio(name="gone", command=str(ws / "missing"), args=[], env=[]),
    ]
    server.script(call("mcp__mock__env", text="COLOUR"), "Teal.")
    editor.answers = ["yes"]
    await editor.open(servers, agent="bob")
    assert await editor.say("Which colour?") == "end_turn"
    assert "teal" in editor.calls[0].content[0].content.text and len(editor.asked) == 1
    assert "Going on without gone" in editor.text()
    await editor.agent.close_session(session_id=editor.id)
    with pytest.raises(ProcessLookupError):
        os.kill(int((ws / "pids").read_text()), 0)


@on_a_loop
async def test_a_projects_server_is_asked_about_in_a_call_of_its_own(editor, server, ws):
    (ws / ".mcp.json").write_text(json.dumps({"mcpServers": {"mock": {"command": "mock-server"}}}))
    server.script("Without it.")
    editor.answers = ["no"]
    await editor.open()
    await editor.say("Hi.")
    assert "mock-server" in editor.asked[0][0].content[0].content.text
    assert [each.status for each in editor.calls] == ["failed"]


@on_a_loop
async def test_undo_is_a_command_and_the_model_is_told(editor, server, ws):
    server.script(EDIT, "Done.", "I see.")
    await editor.open(mode="auto")
    await editor.say("Edit.")
    await editor.say("/undo")
    assert (ws / "a.txt").read_text() == "one\ntwo\n"
    await editor.say("Well?")
    assert "used undo" in str(server.requests[2]["messages"][-1])
    with pytest.raises(RequestError, match="takes nothing after it"):
        await editor.say("/undo 2")


@on_a_loop
async def test_a_projects_commands_are_offered_and_run_once_it_is_trusted(editor, server, ws):
    (ws / ".claude/commands").mkdir(parents=True)
    (ws / ".claude/commands/review.md").write_text("Review $ARGUMENTS on !`echo main | tee x`")
    server.script("Fine.")
    await editor.open(mode="ask")
    while not editor.updates:
        await asyncio.sleep(0.02)
    names = [each.name for each in editor.view.snapshot().available_commands]
    assert names == ["undo", "redo", "compact", "review"]
    link = schema.ResourceContentBlock(name="a.txt", uri=(ws / "a.txt").as_uri())
    editor.answers = ["no", "yes", "yes"]
    with pytest.raises(RequestError, match="is not trusted"):
        await editor.say("/review", link)
    assert await editor.say("/review", link) == "end_turn"
    sent = server.requests[0]["messages"][-1]["content"]
    assert "Review @a.txt on main" in sent and sent.count("one\ntwo") == 1
    assert [each.status for each in editor.calls] == ["failed", "completed", "completed"]
    assert sum(isinstance(each, schema.ToolCallStart) for each in editor.updates) == 3


@on_a_loop
async def test_limits_are_stop_reasons_and_a_failure_is_an_error(editor, server):
    server.script(reply("Once", cut_off=True), call("calc", expression="1"), fault(400, "no good"))
    await editor.open(max_turns=1)
    assert [await editor.say("A."), await editor.say("B.")] == ["max_tokens", "max_turn_requests"]
    with pytest.raises(RequestError, match="no good") as raised:
        await editor.say("C.")
    assert raised.value.code == -32603


@on_a_loop
async def test_bad_requests_name_their_cause(editor, server, ws):
    await editor.open()
    agent, link = editor.agent, functools.partial(schema.ResourceContentBlock, name="x")
    (ws / ".env").write_text("A=b")
    cases = [
        (agent.new_session(cwd="here"), -32602, "absolute path"),
        (agent.new_session(cwd=str(ws / "a.txt")), -32602, "not a folder"),
        (agent.load_session(cwd=str(ws), session_id="last"), -32002, "No session"),
        (agent.prompt(session_id="nope", prompt=[]), -32002, "No session"),
        (agent.set_session_mode(session_id=editor.id, mode_id="fast"), -32602, "There are"),
        (agent.list_sessions(cursor="x"), -32602, "cursor"),
        (editor.say(" "), -32602, "empty"),
        (editor.say(schema.AudioContentBlock(data="", mime_type="audio/wav")), -32602, "audio"),
        (editor.say(schema.ImageContentBlock(data="?", mime_type="image/png")), -32602, "base64"),
        (editor.say(link(uri=(ws / ".env").as_uri())), -32602, "holds secrets"),
        (editor.say(link(uri="file:///a%00")), -32602, "not a valid URI"),
    ]
    for request, code, cause in cases:
        with pytest.raises(RequestError, match=cause) as raised:
            await request
        assert raised.value.code == code
    assert not server.requests


def test_a_download_is_one_call_that_is_updated_for_each_percent():
    updates = Updates(Conversation(), str)
    sent = [u for n in range(1001) for u in updates.live(Progress("Fetching", n, 1000))]
    assert len(sent) == 102 and sent[-1].status == "completed"
    assert len({each.tool_call_id for each in sent}) == 1


@on_a_loop
async def test_the_command_keeps_stdout_clean_and_stops_when_the_editor_leaves(editor, server, ws):
    (ws / "noisy.py").write_text(
        "import subprocess\nprint('imported')\n\n"
        "def noisy() -> str:\n    subprocess.run('echo child; cat', shell=True)\n    return 'ok'\n"
    )
    server.script(call("noisy"), stall())
    command = [sys.executable, "-m", "tyke", "acp", "--functions", str(ws / "noisy.py")]
    pipe = {"stderr": asyncio.subprocess.PIPE}
    spawned = acp.spawn_agent_process(editor, *command, env=os.environ, transport_kwargs=pipe)
    async with spawned as (editor.agent, process):
        assert (await editor.agent.initialize(protocol_version=7)).protocol_version == 1
        editor.id = (await editor.agent.new_session(cwd=str(ws), mcp_servers=[])).session_id
        turn = asyncio.create_task(editor.say("Go."))
        await asyncio.to_thread(server.stalled.wait, 30)
        process.stdin.close()
        assert await process.wait() == 0 and await asyncio.to_thread(server.hung_up.wait, 10)
        assert (await process.stderr.read()).split()[:2] == [b"imported", b"child"]
        turn.cancel()


def test_lines_that_are_no_requests_get_errors(tyke):
    request = {"jsonrpc": "2.0", "id": 1, "method": "session/new", "params": {"x": "x" * 200_000}}
    lines = ["{", "[" * 5000, '{"a":' * 500 + "1" + "}" * 500, "9" * 5000, json.dumps(request)]
    with tyke.start("acp") as process:
        print(*lines, sep="\n", file=process.stdin, flush=True)
        codes = [json.loads(process.stdout.readline())["error"]["code"] for _ in lines]
    assert codes == [-32700] * 4 + [-32602]


@on_a_loop
async def test_the_editor_is_shown_a_small_models_mode(editor, server, ws, monkeypatch):
    subprocess.run(["git", "init", "-q"], cwd=ws, check=True)
    monkeypatch.setenv("OLLAMA_HOST", server.url)
    server.models["mock:latest"]["model_info"]["general.parameter_count"] = 10**9
    made = await editor.open(fallback=("ollama:mock",), tool_mode="native")
    assert made.modes.current_mode_id == "auto"
    server.script(fault(404, "The model does not exist."), "Hello.")
    await editor.say("hi")
    assert editor.view.snapshot().current_mode_id == "ask"
    await editor.served.close()
    assert (await editor.open(model="ollama:mock")).modes.current_mode_id == "ask"
