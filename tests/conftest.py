"""Every test gets a machine of its own: an empty home, and no server but those that it starts."""

import compileall
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")

TYKE = str(Path(sys.executable).with_name("tyke"))
INHERITED = ("TYKE_", "OLLAMA_", "OPENAI_", "ANTHROPIC_", "GEMINI_", "GOOGLE_", "XDG_", "GIT_")
CACHE = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")


def pytest_sessionstart():
    os.environ["PATH"] += os.pathsep + str(Path(TYKE).parent)  # the dev extra's MCP servers
    # Under PYTHONDONTWRITEBYTECODE, each of the many processes would compile tyke again.
    compileall.compile_dir(Path(__file__).parents[1] / "src", quiet=2)


@pytest.fixture(scope="session")
def dead_port():
    """A port that is ours and refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch, dead_port, request):
    real = request.node.get_closest_marker("real")
    for name in list(os.environ):
        proxy = name.upper().endswith("_PROXY") and not real
        if proxy or name.startswith(INHERITED) or name.endswith("_API_KEY"):
            monkeypatch.delenv(name)
    for name in ("LOG_LEVEL", "NO_COLOR", "FORCE_COLOR", "SEARXNG_URL", "COLUMNS", "LINES"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TYKE_HOME", str(tmp_path / "tyke"))
    monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{dead_port}")
    if real:
        monkeypatch.setenv("XDG_CACHE_HOME", CACHE)  # download each model once
    else:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{dead_port}")


@pytest.fixture
def ws(tmp_path):
    """The workspace."""
    (tmp_path / "ws").mkdir()
    return (tmp_path / "ws").resolve()


@pytest.fixture
def server(monkeypatch):
    """The scripted server, as the default model."""
    from scripted import Server

    with Server() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("TYKE_MODEL", "openai:mock")
        yield server


@pytest.fixture
def tyke(ws):
    """Runs the installed command in the workspace, with no terminal. `tyke.start` does not wait."""

    def start(*args, env=None, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(
            [TYKE, *map(str, args)],
            env=os.environ | (env or {}),
            **{"cwd": ws, "encoding": "utf-8", "start_new_session": True} | pipes | options,
        )

    def run(*args, stdin="", timeout=120, **options):
        with start(*args, **options) as process:
            try:
                out, err = process.communicate(stdin, timeout)
            finally:
                process.kill()
        return subprocess.CompletedProcess(args, process.returncode, out, err)

    run.start = start
    return run


@pytest.fixture
def use(ws):
    """Makes one tool call through the real gate: `use("read_file", path="a").text`.

    `use.mode` and `use.answers` say how; `use.questions` is what was asked.
    """
    from tyke.agent.session import Session
    from tyke.config.options import Options
    from tyke.core.messages import ToolCall

    def ask(question):
        use.questions.append(question)
        return use.answers.pop(0)

    def use(tool, /, **args):
        options = Options(cwd=ws, agent=use.agent, mode=use.mode, tools=("default", "code"))
        session = Session(options, conversation=use.conversation)
        session.conversation.path, use.conversation = None, session.conversation
        with session.open_run(ask=None if use.answers is None else ask) as (opened, run):
            return opened.dispatch(ToolCall("c1", tool, args), run, preview=False)

    use.mode, use.agent, use.answers, use.questions, use.conversation = "yolo", None, None, [], None
    return use
