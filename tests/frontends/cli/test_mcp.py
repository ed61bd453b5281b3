import json
import os
import signal
import subprocess
import sys

import anyio
import pytest
from scripted import call, fault, stall

HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "1"},
}


class Wire:
    """A client of the older generation, for which any line but JSON-RPC is a failure."""

    def __init__(self, process):
        self.process, self.notes = process, []
        self.ask("initialize", **HELLO)
        self.send(method="notifications/initialized")

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)

    def ask(self, method, **params):
        self.send(id=1, method=method, params=params)
        while (message := json.loads(self.process.stdout.readline())).get("id") != 1:
            self.notes.append(message)
        return message.get("result") or message["error"]

    def call(self, name, task="go", **more):
        result = self.ask("tools/call", name=name, arguments={"task": task}, **more)
        return result["isError"], "\n".join(block["text"] for block in result["content"])


@pytest.fixture
def connect(tyke, server):
    started = []

    def connect(*args):
        started.append(tyke.start("mcp", *args, stderr=subprocess.DEVNULL))
        return Wire(started[-1])

    yield connect
    for process in started:
        with process:
            process.kill()


def test_the_sdks_client_lists_and_calls_agents_in_the_new_generation(server, ws):
    from mcp import Client, StdioServerParameters

    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    (ws / "count.agent").write_text(f"---\ntools: []\nschema: {json.dumps(schema)}\n---\nCount.")
    (ws / "broken.agent").write_text("---\ntools: [\n---\n")
    server.script("Arr.", '{"n": 3}')

    async def use():
        launch = StdioServerParameters(
            command=sys.executable, args=["-m", "tyke", "mcp"], env=dict(os.environ), cwd=ws
        )
        async with Client(launch, mode="2026-07-28") as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            assert {"tyke", "count", "pirate"} <= tools.keys() and "broken" not in tools
            assert tools["pirate"].annotations.read_only_hint
            assert not tools["tyke"].annotations.read_only_hint
            assert (await client.call_tool("pirate", {"task": "Hi"})).content[0].text == "Arr."
            assert (await client.call_tool("count", {"task": "abc"})).structured_content == {"n": 3}

    anyio.run(use)
    assert "pirate" in server.requests[0]["messages"][0]["content"].lower()


def test_previews_and_failures_are_results_and_each_call_starts_afresh(connect, server, ws):
    (ws / "boss.agent").write_text("---\nagents: [coder]\n---\nDelegate.")
    wire = connect("coder", "boss")
    assert [tool["name"] for tool in wire.ask("tools/list")["tools"]] == ["coder", "boss"]
    write = call("write_file", path="a.txt", content="hello\n")
    server.script(write, call("coder", task="t"), write, fault(401, "bad key"))
    for agent in ("coder", "boss"):
        failed, text = wire.call(agent, "first")
        assert failed and "+hello" in text and "need approval" in text
    assert not (ws / "a.txt").exists()
    failed, text = wire.call("coder", "second")
    assert failed and "bad key" in text and "first" not in str(server.requests[-1]["messages"][1:])
    assert wire.call("coder", "")[0]
    assert "`task` is missing" in str(wire.ask("tools/call", name="coder"))
    assert 'Did you mean "coder"' in wire.ask("tools/call", name="codr")["message"]


def test_only_json_rpc_reaches_stdout_and_changes_can_be_undone(connect, server, ws, tyke):
    (ws / "loud.py").write_text(
        "import os\nprint('loading')\nos.system('echo child')\n"
        "def shout() -> str:\n    'Shout.'\n    print('hey')\n    return 'ok'\n"
    )
    wire = connect("coder", "-y", "--functions", "loud.py")
    server.script(call("shout"), call("write_file", path="a.txt", content="x"), "Done.")
    failed, text = wire.call("coder", _meta={"progressToken": "p"})
    assert not failed and text.startswith("Done.\nChanged: a.txt")
    assert wire.notes[0]["params"] == {"progressToken": "p", "progress": 1, "message": "shout"}
    assert wire.process.communicate(timeout=60)[0] == "" and wire.process.returncode == 0
    assert tyke("undo").returncode == 0 and not (ws / "a.txt").exists()


@pytest.mark.parametrize("how", ["cancel", "leave", "signal"])
def test_a_run_stops_when_the_client_cancels_or_leaves(connect, server, how):
    wire = connect("bob")
    server.script(stall(), "Meanwhile.")
    wire.send(id=7, method="tools/call", params={"name": "bob", "arguments": {"task": "go"}})
    assert server.stalled.wait(60) and wire.call("bob") == (False, "Meanwhile.")
    if how == "cancel":
        wire.send(method="notifications/cancelled", params={"requestId": 7})
    elif how == "leave":
        wire.process.stdin.close()
    else:
        wire.process.send_signal(signal.SIGTERM)
    assert server.hung_up.wait(60)
    assert how == "cancel" or wire.process.wait(60) == {"leave": 0, "signal": 130}[how]


def test_a_wrong_name_or_a_circle_of_servers_is_refused_at_the_start(tyke):
    done = tyke("mcp", "pirat")
    assert (done.returncode, done.stdout) == (2, "") and '"pirate"' in done.stderr
    assert "circle" in tyke("mcp", env={"TYKE_MCP_DEPTH": "4"}).stderr
    assert "no server to approve" in tyke("mcp", "--trust").stderr
