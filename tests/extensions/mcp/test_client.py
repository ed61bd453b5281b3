import gc
import json
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import mock_mcp
import pytest
from scripted import call
from website import Website

from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core.cancel import CancelToken
from tyke.core.events import Answer, Notice, ToolProgress
from tyke.core.messages import Message


def mock(*faults, **more):
    return {"command": sys.executable, "args": ["-S", mock_mcp.__file__, *faults], **more}


def header(folder, servers, tools="[]"):
    path = folder / "user.agent"
    path.write_text(f"---\ntools: {tools}\nmcpServers: {json.dumps(servers)}\n---\nUse them.")
    return str(path)


def shared(ws, **servers):
    (ws / ".mcp.json").write_text(json.dumps({"mcpServers": servers}))


def pids(ws):
    return (ws / "pids").read_text().split() if (ws / "pids").exists() else []


def alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def until(condition):
    end = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.02)


def offered(request):
    return [tool["function"]["name"] for tool in request.get("tools", [])]


@pytest.fixture
def run(ws, tmp_path, server):
    """One turn in this process, which pays for the SDK once. `m` is a server of the user's own."""
    sessions = []

    def run(*calls, m=None, session=None, ask=None, cancel=None, **options):
        options = {"mode": "yolo", "agent": m and header(tmp_path, {"m": m})} | options
        session, events = session or Session(Options(cwd=ws, **options)), []
        sessions.append(session)
        server._items.clear()
        server.script(*calls, "ok")
        run.outcome = session.send("go", emit=events.append, ask=ask, cancel=cancel)
        run.session, run.events = session, events
        run.notices = " ".join(e.text for e in events if isinstance(e, Notice))
        run.results = [r for e in events if isinstance(e, Message) for r in e.results]
        return [result.text for result in run.results]

    yield run
    for session in sessions:
        session.resources.shared.close()


@pytest.mark.parametrize("era", ["old", "new"])
def test_both_generations_work_over_stdio_despite_stray_lines_and_much_stderr(run, ws, server, era):
    assert run(call("mcp__m__echo", text="héllo"), m=mock(era, "chatty", "noisy")) == ["héllo"]
    assert ('"initialize"' in (ws / "heard").read_text()) == (era == "old")
    assert "Echo politely." in server.requests[0]["messages"][0]["content"]


@pytest.mark.parametrize("era", ["old", "new"])
def test_both_generations_work_over_http_with_a_key_and_past_a_proxy(
    run, monkeypatch, dead_port, era
):
    def endpoint(handler):
        answer = handler.command == "POST" and mock_mcp.reply(
            json.loads(site.requests[-1].body), era == "old"
        )
        data = f"event: message\ndata: {json.dumps(answer)}\n\n".encode() if answer else b""
        status = 200 if answer else 202 if answer is None else 405
        handler.reply(status, {"Content-Type": "text/event-stream"}, data)

    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{dead_port}")
    monkeypatch.setenv("MINE", "s3cr3t-value")
    with Website() as site:
        site.routes["/mcp"] = endpoint
        m = {"url": f"{site.url}/mcp", "headers": {"Authorization": "Bearer ${MINE}"}}
        texts = run(call("mcp__m__echo", text="hi"), call("mcp__m__big"), m=m, offline=True)
    assert texts[0] == "hi" and texts[1].endswith("end")
    assert {r.headers["Authorization"] for r in site.requests} == {"Bearer s3cr3t-value"}
    assert run.session.redact("s3cr3t-value") == "[secret Authorization]"


@pytest.mark.parametrize("kind", ["http", "sse"])
def test_a_server_made_with_the_sdk_works_over_http(run, kind):
    import uvicorn
    from mcp.server.mcpserver import MCPServer

    theirs = MCPServer("sums")

    @theirs.tool()
    def add(a: int, b: int) -> int:
        return a + b

    app = theirs.sse_app(sse_path="/mcp") if kind == "sse" else theirs.streamable_http_app()
    web = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as port:
        url = f"http://127.0.0.1:{port.getsockname()[1]}/mcp"
        (thread := threading.Thread(target=web.run, args=([port],))).start()
        try:
            assert run(call("mcp__m__add", a="2", b=3), m={"type": kind, "url": url}) == ["5"]
            run.session.resources.shared.close()
        finally:
            web.should_exit = True
            thread.join()


def test_a_refusal_over_http_names_its_status_and_a_dead_port_its_cause(run, dead_port):
    with Website() as site:
        run(m={"url": site.page("/mcp", "no", 401)})
    assert run.outcome.status == "failed" and "HTTP 401" in run.outcome.error
    run(m={"url": f"http://127.0.0.1:{dead_port}/mcp"})
    assert re.search("(?i)server m failed: .*connect", run.outcome.error)


def test_a_long_line_is_read_whole_and_clipped_and_the_next_call_works(run):
    big, after = run(call("mcp__m__big"), call("mcp__m__echo", text="next"), m=mock())
    assert big.endswith("end") and "of 200,003 bytes left out" in big and after == "next"


def test_failures_and_pictures_reach_the_model(run):
    run(call("mcp__m__fail"), call("mcp__m__picture"), m=mock())
    assert [r.status for r in run.results] == ["error", "ok"] and run.results[1].images


def test_every_page_is_listed_under_legal_names_that_differ(run, server):
    def each(body):
        return [call(name, path="p") for name in offered(body)[-4:]]

    assert run(each, m=mock()) == mock_mcp.ODD_NAMES
    assert all(re.fullmatch(r"[\w-]{1,64}", name) for name in offered(server.requests[0]))


@pytest.mark.parametrize("provider", ["gemini", "anthropic", "ollama"])
def test_a_schema_with_references_is_taken_by_each_provider(run, server, monkeypatch, provider):
    monkeypatch.setenv(f"{provider.upper()}_BASE_URL", server.url)
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "k")
    monkeypatch.setenv("OLLAMA_HOST", server.url)
    texts = run(
        call("mcp__m__a_b", path="p"), m=mock(), model=f"{provider}:mock", tool_mode="native"
    )
    assert texts == ["a.b"] and not server.broken and "$schema" not in str(server.requests[0])


@pytest.mark.parametrize(
    ("m", "status", "says"),
    [
        (mock("noisy", "broken"), "failed", "the database is missing"),
        (mock("chatty", "broken"), "failed", "booting"),
        (mock("mute", timeout=1000), "failed", "no answer in 1 s"),
        ({"command": "no-such-program"}, "failed", "no-such-program cannot be started"),
        ({"args": []}, "invalid", "either a `command` or a `url`"),
        ({"command": "x", "args": "a b"}, "invalid", "`args` must be a list"),
        ({"url": "localhost:1/mcp"}, "invalid", "must start with http"),
        (mock(timeout=30), "invalid", "milliseconds"),
        (mock("${NOT_SET}"), "invalid", "needs the variable NOT_SET"),
    ],
)
def test_an_agent_does_not_run_without_a_server_that_it_names(run, server, m, status, says):
    run(m=m)
    assert run.outcome.status == status and says in run.outcome.error and not server.requests


def test_offline_refuses_a_server_elsewhere_before_any_link_is_made(run, monkeypatch):
    monkeypatch.setattr("tyke.extensions.mcp.pool.Pool", None)
    run(m={"url": "https://mcp.invalid/"}, offline=True)
    assert "Drop --offline" in run.outcome.error


def test_a_call_that_times_out_is_cancelled_and_the_next_works(run, ws):
    late, after = run(
        call("mcp__m__hang"), call("mcp__m__echo", text="next"), m=mock("old", timeout=3000)
    )
    assert "no answer in 3 s" in late and after == "next"
    until(lambda: "notifications/cancelled" in (ws / "heard").read_text())


def test_a_cancel_ends_a_call(run, ws):
    def interrupt():
        until(lambda: (ws / "heard").exists() and "hang" in (ws / "heard").read_text())
        cancel.cancel()

    cancel = CancelToken()
    threading.Thread(target=interrupt).start()
    run(call("mcp__m__hang"), m=mock(), cancel=cancel)
    assert run.outcome.status == "interrupted"


def test_a_server_lasts_across_turns_and_is_started_again_if_it_dies(run, ws):
    first = run(call("mcp__m__pid"), m=mock())
    assert run(call("mcp__m__pid"), session=run.session.fork()) == first == pids(ws)
    died, second = run(call("mcp__m__die"), call("mcp__m__pid"), session=run.session)
    assert "out of cheese" in died and [*first, second] == pids(ws)
    subprocess.run(["kill", second], check=True)
    until(lambda: not alive(second))
    assert run(call("mcp__m__pid"), session=run.session) == pids(ws)[2:]


def test_servers_end_with_their_session_and_a_fork_elsewhere_keeps_none(ws, tmp_path, server):
    server.script("ok", "ok")
    session = Session(Options(header(tmp_path, {"m": mock()}), ws))
    (other := tmp_path / "other").mkdir()
    session.fork(other).send("go")
    assert not alive(*pids(other))
    session.send("go")
    assert alive(*pids(ws))
    del session
    gc.collect()
    assert not alive(*pids(ws))


@pytest.mark.parametrize("ending", ["answer", "signal"])
def test_a_stubborn_server_behind_a_launcher_does_not_outlive_tyke(
    tyke, server, ws, tmp_path, ending
):
    line = shlex.join([sys.executable, *mock("stubborn", "chatty")["args"]])
    agent = header(tmp_path, {"m": {"command": "sh", "args": ["-c", f"{line}; true"]}})
    server.script(call("mcp__m__hang") if ending == "signal" else "ok")
    with tyke.start(agent, "go", "-y", "--no-stdin") as process:
        if ending == "signal":
            until(lambda: (ws / "heard").exists() and "hang" in (ws / "heard").read_text())
            process.send_signal(signal.SIGTERM)
        out, err = process.communicate(timeout=60)
    assert (process.returncode, out) == ((130, "") if ending == "signal" else (0, "ok\n"))
    assert not alive(*pids(ws)) and "Traceback" not in err and "booting" not in err


def test_variables_are_expanded_keys_are_scrubbed_and_others_are_not_passed_on(
    run, server, monkeypatch
):
    monkeypatch.setenv("MINE", "s3cr3t-value")
    monkeypatch.setenv("OPENAI_API_KEY", "provider-key")
    env = {"API_TOKEN": "${MINE}", "ZONE": "${NOT_SET:-Europe/Paris}", "PORT": 80, "ON": True}
    calls = [call("mcp__m__env", text=name) for name in [*env, "OPENAI_API_KEY"]]
    assert run(calls, m=mock(env=env)) == [
        *("[secret API_TOKEN]", "Europe/Paris", "80", "true", "unset")
    ]
    assert "s3cr3t" not in str(server.requests) + run.session.conversation.path.read_text()


def test_keys_in_arguments_and_addresses_are_scrubbed_too(run):
    args = ["--api-key", "first-value", "--token=second-value", "pg://me:third-value@db/a"]
    run(m=mock(*args, "--author", "plain-value"))
    text = run.session.redact("first-value second-value third-value plain-value")
    assert text == "[secret api-key] [secret token] [secret password] plain-value"


def test_each_tool_needs_approval_and_in_auto_only_once(run, ws):
    run(call("mcp__m__echo", text="hi"), m=mock(), mode="auto")
    assert run.outcome.status == "unapproved" and '"hi"' in run.results[0].display
    assert "tools/call" not in (ws / "heard").read_text()
    asked = []
    calls = [call("mcp__m__echo", text="a"), call("mcp__m__echo", text="b"), call("mcp__m__pid")]
    run(*calls, session=run.session, ask=lambda q: asked.append(q.title) or Answer("yes"))
    assert asked == ["Call echo of m", "Call pid of m"]


def test_a_projects_server_is_asked_about_once_until_it_changes_and_a_no_counts_too(run, ws):
    def turn(choice):
        asked = []
        run(ask=lambda question: asked.append(question) or Answer(choice))
        assert run.outcome.status == "done"
        return len(asked), len(pids(ws))

    shared(ws, m=mock())
    assert [turn("yes"), turn("no")] == [(1, 1), (0, 2)]
    shared(ws, m=mock("old"))
    assert [turn("no"), turn("yes")] == [(1, 2), (0, 2)]


def test_with_nobody_to_ask_even_yolo_starts_nothing_until_it_is_trusted(run, ws, server, tyke):
    shared(ws, m=mock())
    run()
    assert run.outcome.status == "done" and "tyke mcp --trust" in run.notices
    header(ws, {"own": mock()})
    run(agent="user")
    assert run.outcome.status == "unapproved" and "tyke mcp --trust user" in run.outcome.error
    assert not pids(ws)
    assert tyke("mcp", "--trust").returncode == tyke("mcp", "--trust", "user").returncode == 0
    assert run(call("mcp__m__echo", text="a")) == ["a"]
    assert run(call("mcp__own__echo", text="b"), agent="user") == ["b"]


def test_a_header_can_name_one_server_of_the_project(run, ws, tmp_path, server, tyke):
    shared(ws, one=mock(), two=mock())
    tyke("mcp", "--trust")
    run(agent=header(tmp_path, ["one"]))
    assert {name.split("__")[1] for name in offered(server.requests[0])} == {"one"}
    run(agent=header(tmp_path, ["ome"]))
    assert 'Did you mean "one"' in run.outcome.error


def test_a_projects_broken_server_or_file_costs_one_warning(run, ws, tyke):
    shared(ws, bad=mock("broken"), off=mock(disabled=True))
    tyke("mcp", "--trust")
    run()
    assert run.outcome.status == "done" and "the database is missing" in run.notices
    run(session=run.session)
    assert "database" not in run.notices and len(pids(ws)) == 1
    (ws / ".mcp.json").write_text('{"mcpServers": {,}}')
    run()
    assert run.outcome.status == "done" and ".mcp.json is not JSON" in run.notices


def test_filters_narrow_agents_guests_children_and_dry_runs_start_nothing(run, ws, tmp_path, tyke):
    shared(ws, m=mock())
    tyke("mcp", "--trust")
    agent = header(tmp_path, {"own": mock()}, "[default]")
    for options in ({"agent": "bob"}, {"agent": agent, "tools": ("none",)}, {"guest": True}):
        run(**options)
    (ws / "reviewer.agent").write_text("---\ntools: Read, Grep\n---\nReview.")
    run(agent="reviewer")
    assert "mcp: own, m (not started" in tyke(agent, "--dry-run").stdout and not pids(ws)
    (ws / "boss.agent").write_text(f"---\nagents: [{agent}]\n---\nBoss.")
    assert run(call("user", task="t"), "done", agent="boss") == ["done"] and len(pids(ws)) == 1


def test_tyke_tools_lists_them(tyke, tmp_path):
    assert "mcp__m__echo(text?)" in tyke("tools", header(tmp_path, {"m": mock()})).stdout


@pytest.mark.skipif(not shutil.which("mcp-server-time"), reason="mcp-server-time is not on PATH")
def test_the_real_time_server(run):
    zones = {"source_timezone": "UTC", "target_timezone": "Asia/Tokyo"}
    (text,) = run(
        call("mcp__m__convert_time", time="12:00", **zones), m={"command": "mcp-server-time"}
    )
    assert "T21:00:00+09:00" in text


@pytest.mark.skipif(not shutil.which("mcp-server-git"), reason="mcp-server-git is not on PATH")
def test_the_real_git_server(run, ws):
    subprocess.run(["git", "init", "-q", ws], check=True)
    Path(ws, "new.txt").touch()
    add = call("mcp__m__git_add", repo_path=".", files=["new.txt"])
    texts = run(add, call("mcp__m__git_status", repo_path="."), m={"command": "mcp-server-git"})
    assert "new file:   new.txt" in texts[1]


@pytest.mark.parametrize("era", ["old", "new"])
def test_one_bad_tool_costs_no_other_and_data_comes_beside_text_but_not_twice(run, era):
    finds = [call("mcp__m__find", text=text) for text in ("Found 1 item.", '{"id":7}')]
    assert run(finds, m=mock(era, "odd")) == ['Found 1 item.\n{"id": 7}', '{"id":7}']
    assert "The tool either of the MCP server m is left out" in run.notices


def test_a_tool_that_is_added_in_mid_task_can_be_called(run):
    assert (
        run(call("mcp__m__grow"), call("mcp__m__echo", text="hi"), m=mock("old", "odd"))[1] == "hi"
    )


def test_progress_is_shown_and_keeps_a_call_alive(run):
    assert run(call("mcp__m__slow"), m=mock("old", "odd", timeout=3000)) == ["finished"]
    assert "Baking (7 of 8)\n" in [e.text for e in run.events if isinstance(e, ToolProgress)]


def test_an_argument_may_start_at_home(run):
    shutil.copy(mock_mcp.__file__, Path.home() / "m.py")
    at_home = {"command": sys.executable, "args": ["~/m.py"]}
    assert run(call("mcp__m__echo", text="hi"), m=at_home) == ["hi"]


def test_a_header_may_grant_one_tool_of_a_server(run, ws, server, tmp_path):
    shared(ws, m=mock(), other=mock("broken"))
    (tmp_path / "one.agent").write_text("---\ntools: [mcp__m__echo]\n---\nUse it.")
    run(agent=str(tmp_path / "one.agent"), ask=lambda question: Answer("yes"))
    assert offered(server.requests[-1]) == ["mcp__m__echo"] and "other" not in run.notices


@pytest.mark.parametrize(
    ("line", "left"),
    [
        ("disallowedTools: mcp__m__echo", True),
        ("tools: {mcp__m__echo: false}", True),
        ("disallowedTools: mcp__m", False),
        ("disallowedTools: mcp__*", False),
    ],
)
def test_a_header_may_take_tools_of_a_server_away(run, server, tmp_path, line, left):
    path = tmp_path / "most.agent"
    path.write_text(f"---\n{line}\nmcpServers: {json.dumps({'m': mock()})}\n---\nUse them.")
    run(agent=str(path))
    names = offered(server.requests[-1])
    assert "mcp__m__echo" not in names and ("mcp__m__pid" in names) == left
    assert "has no tool" not in run.notices
