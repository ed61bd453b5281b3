"""The bash tool: output, time limits, interrupts, and the sandbox's protections."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scripted import call
from shell_context import SANDBOXES, bench, eventually, git, repo, sleeper  # noqa: F401

from tyke.core.cancel import Cancelled, CancelToken
from tyke.core.errors import ToolError, UsageError
from tyke.core.events import Answer
from tyke.safety import process
from tyke.safety.sandbox import probe
from tyke.tools.builtin.capture import Capture
from tyke.tools.builtin.shell import bash

# ruff: noqa: F811
confined = pytest.mark.parametrize("sandbox", SANDBOXES)
anywhere = pytest.mark.parametrize("sandbox", ["none", *SANDBOXES])
KEY = "sk-0123456789abcdefghij"


def sh(context, command, **options):
    return bash(context, command, **options).run()


@anywhere
def test_both_streams_binary_output_and_the_status_survive_and_stdin_is_empty(bench, sandbox):
    output = sh(bench(sandbox), r"cat; yes | head -1; printf 'in\376\000out\n' >&2; exit 7")
    assert (output.text, output.failed) == ("y\nin\ufffd\0out\n[exit 7]", True)


@confined
def test_a_command_runs_where_home_is_one_of_very_many(bench, sandbox):
    homes = Path.home().parent
    for number in range(700):
        (homes / f"{number:0200}").mkdir()
    assert sh(bench(sandbox), "echo up").text == "up"


def test_git_waits_for_no_pager_or_editor(bench, repo, monkeypatch):
    for name in ("GIT_PAGER", "GIT_EDITOR"):
        monkeypatch.setenv(name, "sleep 90;")
    output = sh(bench(), "git -p log; git commit -a; read x < /dev/tty", timeout=60)
    assert "first" in output.text and "empty commit message" in output.text
    assert output.text.endswith("[exit 1]")


@pytest.mark.parametrize(
    ("sandbox", "prefix"), [("none", ""), *((name, "setsid") for name in SANDBOXES)]
)
def test_a_background_job_neither_holds_the_call_nor_outlives_it(bench, sleeper, sandbox, prefix):
    output = sh(bench(sandbox), f"{prefix} {sleeper.command} & {sleeper.wait}; echo up", timeout=60)
    assert output.text.startswith("up\n") and output.text.endswith("use background.")
    eventually(lambda: not sleeper.alive())


@pytest.mark.parametrize("job", ["sleep 60", "yes"])
def test_a_job_that_got_away_with_the_pipe_does_not_hold_the_call(bench, ws, job):
    away = f"sh -c 'echo $$ > pid; exec {job}'"
    output = sh(bench(), f"set -m; {away} & until test -s pid; do :; done", timeout=30)
    os.kill(int((ws / "pid").read_text()), signal.SIGKILL)  # raises unless it is still there
    assert not output.failed


def test_a_time_out_keeps_the_output_so_far(bench):
    output = sh(bench(), "echo early; sleep 60 | cat", timeout=1)
    assert (output.text, output.failed) == ("early\n[timed out after 1 s]", True)


def test_endless_output_is_timed_out_too(bench):
    assert sh(bench(), "yes", timeout=0.3).text.endswith("[timed out after 0.3 s]")


@anywhere
@pytest.mark.parametrize("stop", [Cancelled, KeyboardInterrupt])
def test_an_interrupt_ends_every_process(bench, sleeper, sandbox, stop):
    context, main = bench(sandbox), threading.get_ident()

    def interrupt():
        eventually(sleeper.started)
        if stop is Cancelled:
            context.run.cancel.cancel()
        else:
            signal.pthread_kill(main, signal.SIGINT)

    # A test run in the background inherits an ignored SIGINT.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    with pytest.raises(stop):
        sh(context, f"trap '' INT TERM; {'setsid' * (sandbox != 'none')} {sleeper.command} & wait")
    signal.signal(signal.SIGINT, previous)
    eventually(lambda: not sleeper.alive())


@confined
def test_a_command_dies_with_a_killed_tyke(bench, ws, sleeper, sandbox, tmp_path):
    bench(sandbox)
    script = (
        "import pathlib, sys; from tyke.core.cancel import CancelToken as Cancel; "
        "from tyke.safety import "
        "sandbox, workspace; sandbox.Shell(workspace.Workspace(pathlib.Path.cwd()))"
        ".run(['sh', '-c', sys.argv[1]], len, Cancel())"
    )
    env = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", script, sleeper.command], cwd=ws, env=env) as tyke:
        eventually(sleeper.started)
        tyke.kill()
    eventually(lambda: not sleeper.alive())


def test_one_huge_line_keeps_its_head_and_tail(bench):
    text = sh(bench(), "printf head; head -c 3000000 /dev/zero | tr '\\0' z; printf tail").text
    assert text.startswith("headzz") and text.endswith("zztail") and len(text.encode()) < 4000
    assert f"{3_000_000 - text.count('z'):,} of 3,000,008 bytes left out" in text


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(offset=st.integers(0, 30), count=st.integers(1, 6000), piece=st.integers(500, 70_000))
def test_no_cut_leaves_part_of_a_secret(bench, offset, count, piece):
    capture, text = Capture(bench(keys=[("K", KEY)])), "." * offset + KEY * count
    for start in range(0, len(text), piece):
        capture.add(text[start : start + piece])
    kept = capture.text()
    assert kept.count("[secret K]") == count or "left out" in kept
    assert "sk" not in kept and "j" not in kept


def test_the_environment_has_no_keys(bench, monkeypatch):
    secret = "GITHUB_TOKEN AWS_SECRET_ACCESS_KEY PGPASSWORD MYSQL_PWD npm_config__auth APIKEY"
    plain = "GIT_AUTHOR_NAME KEYBOARD TOKENIZERS_PARALLELISM JAVA_HOME"
    values = dict.fromkeys(f"{secret} {plain}".split(), "x")
    for name, value in (values | {"DB": "pg://me:pw@host/db", "ODD": f"is {KEY}"}).items():
        monkeypatch.setenv(name, value)
    names = sh(bench(keys=[("K", KEY)]), "compgen -e").text.split()
    assert {*names} & {*values, "DB", "ODD"} == {*plain.split()}


def test_git_settings_in_the_environment_survive_the_loss_of_a_secret_one(bench, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_COUNT", "2")
    for n, (key, value) in enumerate({"http.extraheader": "Authorization: x", "a.b": "c"}.items()):
        monkeypatch.setenv(f"GIT_CONFIG_KEY_{n}", key)
        monkeypatch.setenv(f"GIT_CONFIG_VALUE_{n}", value)
    assert sh(bench(), "git config a.b; git config http.extraheader").text == "c\n[exit 1]"


@pytest.mark.parametrize("command", ["", " \n", "echo \0", ": " + "x" * 3_000_000], ids=len)
def test_a_command_that_cannot_start_is_an_error_for_the_model(bench, command):
    with pytest.raises(ToolError, match=r"empty|could not start"):
        sh(bench(), command)


def test_yolo_warns_once_that_no_sandbox_can_start(bench):
    for context in (bench(mode="ask"), bench(mode="yolo")):
        assert not bash(context, "true").confined
        assert [sh(context, "true").text for _ in range(2)] == ["Done, with no output."] * 2
    assert [event.level for event in bench.events] == ["warn"]


def test_a_bwrap_that_cannot_start_or_lies_in_the_workspace_is_not_used(ws, tmp_path, monkeypatch):
    for folder, code in ((ws, 0), (tmp_path, 1)):
        (folder / "bwrap").write_text(f"#!/bin/sh\nexit {code}")
        (folder / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{ws}:{tmp_path}")
    monkeypatch.setenv("TYKE_SANDBOX", "bubblewrap")
    assert probe(ws) is None
    monkeypatch.setenv("TYKE_SANDBOX", "bubblegum")
    with pytest.raises(UsageError, match="bubblewrap"):
        probe(ws)


@confined
def test_pytest_runs_and_the_masks_leave_nothing_behind(bench, ws, sandbox):
    (ws / ".env").write_text("A=1")
    (ws / "test_it.py").write_text("def test_it(tmp_path): (tmp_path / 'x').touch()")
    run = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -Bm pytest -p no:cacheprovider"
    assert "1 passed" in sh(bench(sandbox), run).text
    assert sorted(os.listdir(ws)) == [".env", "test_it.py"]


def test_the_temp_folder_lasts_for_a_run_and_a_shell_works_after_closing(bench):
    context = bench("bubblewrap")
    kept = sh(context, "mktemp").text
    assert not sh(context, f"cat {kept}").failed
    context.shell().close()
    assert not os.path.exists(os.path.dirname(kept)) and not sh(context, "mktemp").failed
    assert "writes only to the workspace and $TMPDIR" in sh(context, "touch ../x").text


def test_a_virtual_environment_called_env_is_not_hidden(bench, ws):
    (ws / ".env").mkdir()
    (ws / ".env/pyvenv.cfg").write_text("home")
    assert sh(bench("bubblewrap"), "cat .env/pyvenv.cfg").text == "home"


@pytest.mark.parametrize(
    ("error", "offers"),
    [
        ("ModuleNotFoundError: No module named x", 0),
        ("FileNotFoundError: [Errno 2]", 0),
        ("ERESOLVE unable to resolve dependency tree", 0),
        ("getaddrinfo ENOTFOUND a.test", 1),
        ("Could not resolve host: a.test", 1),
    ],
)
def test_the_network_is_offered_only_for_an_error_of_the_network(bench, error, offers):
    text = sh(bench("bubblewrap", answers=[Answer("no")]), f"echo '{error}'; false").text
    assert len(bench.questions) == text.count("no network") == offers


@pytest.mark.parametrize(
    ("sandbox", "tracked"), [("bubblewrap", False), ("bubblewrap", True), ("sandlock", False)]
)
def test_git_never_commits_the_stand_in_for_env(bench, repo, sandbox, tracked):
    (repo / ".env").write_text("A=hush\n")
    (repo / "junk").touch()
    (repo.parent / "ignore").write_text("junk")
    git(repo, "config", "--global", "core.excludesFile", repo.parent / "ignore")
    if tracked:
        git(repo, "add", ".env")
        git(repo, "commit", "-m", "env")
        (repo / ".env").write_text("A=hush and more\n")
    output = sh(bench(sandbox, mode="yolo"), "git diff && git add -A && git commit -m second")
    assert not output.failed and "+two" in output.text and "hush" not in output.text
    assert git(repo, "show", "--format=", "--name-only").split() == ["a"]


@confined
def test_protected_paths_made_afresh_are_set_aside(bench, ws, sandbox):
    (ws / ".mcp.json.blocked").write_text("old")
    output = sh(
        bench(sandbox), "mkdir -p .tyke .claude/agents; echo new > .mcp.json; touch .claude/x"
    )
    assert output.failed and output.text.endswith(".claude/agents, .mcp.json, .tyke")
    assert sorted(os.listdir(ws / ".claude")) == ["agents.blocked", "x"]
    assert not (ws / ".tyke").exists() and not (ws / ".mcp.json").exists()
    assert [path.read_text() for path in sorted(ws.glob(".mcp*"))] == ["old", "new\n"]


@pytest.mark.parametrize(
    ("more", "blocked"),
    [
        ("git config user.name 'A B'; git remote add origin https://example.com/a.git", ""),
        ("echo true > .git/hooks/pre-commit", ".git/hooks"),
        ("git config core.fsmonitor ./run", ".git/config"),
        ("ln .git/config handle", ".git/config"),
        ("echo ../other > .git/commondir", ".git/commondir"),
        ("mv .git other; ln -s other .git", ".git"),
        ("mv .git other; echo gitdir: other > .git", ".git"),
    ],
)
def test_git_init_works_but_cannot_bring_hooks(bench, ws, more, blocked):
    output = sh(bench("bubblewrap"), f"git init -qb main; {more}")
    if blocked:
        assert output.text.endswith(f": {blocked}") and not os.path.lexists(ws / blocked)
    else:
        assert not output.failed and git(ws, "config", "user.name") == "A B\n"


def test_a_protected_link_that_was_replaced_is_put_back(bench, ws):
    (ws / "real.json").write_text("real")
    (ws / ".mcp.json").symlink_to("real.json")
    assert sh(bench("bubblewrap"), "echo a > .mcp.json; rm .mcp.json; echo b > .mcp.json").failed
    assert (ws / ".mcp.json").is_symlink() and (ws / ".mcp.json").read_text() == "real"


def test_a_new_link_does_not_lead_the_clean_up_outside_the_workspace(bench, ws, tmp_path):
    (tmp_path / "other/agents").mkdir(parents=True)
    assert sh(bench("bubblewrap"), "ln -s ../other .claude").text.endswith(": .claude")
    assert os.listdir(tmp_path / "other") == ["agents"]


def test_a_persons_command_streams_as_it_runs_and_keeps_their_keys(ws, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "mine")
    pieces = []

    def listen(text):
        pieces.append(text)
        (ws / "seen").touch()

    # The é is cut in two by the wait.
    command = r"printf 'a\303'; until test -e seen; do sleep 0.01; done; printf '\251'$MY_TOKEN"
    assert process.stream(f"{command}; kill $$", ws, listen, CancelToken()) == 128 + signal.SIGTERM
    assert pieces == ["a", "émine"]


@pytest.mark.parametrize(("flags", "code"), [([], 0), (["--no-sandbox"], 3)])
def test_in_a_repository_only_a_confined_command_runs_unasked(
    bench, tyke, server, repo, flags, code
):
    bench("bubblewrap")
    server.script(call("bash", command="cat; touch made"), "Done.")
    assert tyke(*flags, "Make it.").returncode == code
    assert (repo / "made").exists() == (code == 0)
