"""Background jobs, in real sandboxes."""

import re
import signal
import socket
import subprocess
import sys

import pytest
from scripted import call
from shell_context import SANDBOXES, bench, call_tool, eventually, run, sleeper  # noqa: F401

from tyke.core.errors import ToolError
from tyke.core.events import Answer
from tyke.safety.sandbox import watch
from tyke.tools.builtin import jobs

# ruff: noqa: F811
anywhere = pytest.mark.parametrize("sandbox", ["none", *SANDBOXES])
SERVE = f"{sys.executable} -S -m http.server 0 --bind 127.0.0.1"


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(jobs, "WAIT", 0.05)
    monkeypatch.setattr(jobs, "SETTLE", 0.02)
    monkeypatch.setattr("tyke.safety.sandbox.shell.WATCH_SECONDS", 0.05)


def until(context, first, pattern):
    """Polls job 1, as a model would, until what it has said matches."""
    said = [first.text]

    def seen():
        return re.search(pattern, "\n".join(said))

    eventually(lambda: seen() or said.append(call_tool(context, "job", id=1).text))
    return seen()


def test_a_server_is_reached_from_the_next_call_with_the_network_still_closed(bench, ws):
    (ws / "page").write_text("served")
    context = bench("bubblewrap", answers=[])
    port = until(context, run(context, SERVE, background=True), r"port (\d+)")[1]
    assert run(context, f"curl -s localhost:{port}/page").text == "served"
    assert until(context, call_tool(context, "job", id=1), "GET /page")
    with socket.create_server(("127.0.0.1", 0)) as ours:  # on the machine, so out of reach
        outward = run(context, f"curl -s localhost:{ours.getsockname()[1]} -m 20")
    assert "[exit 7]" in outward.text and "reaches only its jobs" in outward.text
    assert "stopped" in call_tool(context, "job", id=1, stop=True).text
    assert run(context, f"curl -s localhost:{port}/page").status == "error"


def test_with_no_private_network_the_server_and_its_client_are_asked_about(bench, ws):
    (ws / "page").write_text("served")
    context = bench("sandlock", answers=[Answer("yes")] * 2)
    port = until(context, run(context, SERVE, background=True), r"port (\d+)")[1]
    assert run(context, f"curl -s --noproxy '*' 127.0.0.1:{port}/page").text == "served"
    assert all(question.title.endswith("use the network") for question in bench.questions)
    assert len(bench.questions) == 2


@anywhere
def test_a_line_that_ends_in_an_ampersand_is_a_job_until_the_session_closes(
    bench, sleeper, sandbox
):
    context = bench(sandbox, mode="yolo")
    assert "job(id=1)" in run(context, f"nohup {sleeper.command} > /dev/null 2>&1 &").text
    eventually(sleeper.started)
    (job,) = jobs.list_jobs(context.resources)
    assert run(context, "true").status == "ok" and sleeper.alive()
    assert re.match(r"1  running for \d+ s  nohup", str(job))
    context.resources.close()
    eventually(lambda: not sleeper.alive())
    assert job.status == "stopped"


def test_each_look_gives_only_new_output_and_the_last_gives_the_status(bench, ws):
    context = bench(mode="yolo")
    command = "echo one; until test -e go; do sleep 0.01; done; echo two; exit 3"
    until(context, run(context, command, background=True), r"(?m)^one")
    quiet = call_tool(context, "job", id=1)
    assert quiet.text.startswith("No new output.") and quiet.pending
    (ws / "go").touch()
    eventually(lambda: not jobs.list_jobs(context.resources)[0].running)
    last = call_tool(context, "job", id=1)
    assert (last.text, last.status, last.pending) == ("two\n[job 1: exit 3]", "error", False)


def test_an_interrupt_of_the_turn_leaves_a_job_running(bench, sleeper):
    context = bench(mode="yolo")
    run(context, sleeper.command, background=True)
    eventually(sleeper.started)
    context.run.cancel.cancel()
    assert sleeper.alive() and not jobs.stop_job(context.resources, 1).running
    with pytest.raises(ToolError, match=r"no job 2. There are:\n1  stopped"):
        jobs.stop_job(context.resources, 2)


def test_a_job_cannot_leave_a_protected_file_but_tyke_can_write_one(bench, ws):
    context = bench("bubblewrap")
    started = run(context, "echo {} > .mcp.json; sleep 90", background=True)
    watch.expect([ws / ".tyke/notes"])
    (ws / ".tyke").mkdir()
    until(context, started, "taken back: .mcp.json")
    jobs.stop_job(context.resources, 1)
    assert sorted(path.name for path in ws.iterdir()) == [".mcp.json.blocked", ".tyke"]


@anywhere
def test_a_job_dies_with_a_killed_tyke(bench, server, ws, sleeper, sandbox, tmp_path):
    bench(sandbox)
    script = (
        "import pathlib, sys; from tyke.core.cancel import CancelToken; "
        "from tyke.safety import sandbox, workspace; "
        "shell = sandbox.Shell(workspace.Workspace(pathlib.Path.cwd())); shell.share_network(); "
        "shell.run(['sh', '-c', sys.argv[1]], len, CancelToken(), job=True)"
    )
    argv = ["env", f"TMPDIR={tmp_path}", sys.executable, "-c", script, sleeper.command]
    with subprocess.Popen(argv, cwd=ws) as process:
        eventually(sleeper.started)
        process.send_signal(signal.SIGKILL)
    eventually(lambda: not sleeper.alive())


def test_polling_is_no_loop_and_the_job_ends_with_the_run(tyke, server, sleeper):
    start = call("bash", command=f"{sleeper.command} & while sleep 0.1; do echo .; done &")
    server.script(start, *[call("job", id=1) for _ in range(5)], "Still going.")
    done = tyke("-y", "Wait for it.")
    assert (done.returncode, done.stdout.strip()) == (0, "Still going.")
    assert sleeper.started()
    eventually(lambda: not sleeper.alive())
