"""A small model asks before it changes a file, unless the user chose a mode."""

import subprocess

import pytest
from scripted import call, fault, ollama

from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core import paths
from tyke.core.cancel import CancelToken

DELETE = call("delete_file", path="old.txt")
SMALL = ("-m", "ollama:tiny", "--tool-mode", "native")


@pytest.fixture(autouse=True)
def repository(ws, server, monkeypatch):
    subprocess.run(["git", "init", "-q"], cwd=ws, check=True)
    (ws / "old.txt").write_text("keep")
    monkeypatch.setenv("OLLAMA_HOST", server.url)
    server.models["tiny:latest"] = ollama.shown()
    server.models["tiny:latest"]["model_info"]["general.parameter_count"] = 10**9
    # As a model does that takes the question for an order, both times that it is asked.
    server.default = lambda body: '"to"' if "reported speech" in str(body) else '"change"'


def send(ws, **options):
    session = Session(Options(cwd=ws, tool_mode="native", **options))
    return session.send("Should I delete old.txt?").status, (ws / "old.txt").exists()


def test_with_nobody_to_ask_it_shows_what_it_would_do(tyke, server, ws):
    server.script(DELETE)
    ran = tyke("Should I delete old.txt?", *SMALL)
    assert ran.returncode == 3 and "? delete_file" in ran.stderr and (ws / "old.txt").exists()


def test_a_large_model_goes_ahead(server, ws):
    server.script(DELETE)
    assert send(ws) == ("done", False)


@pytest.mark.parametrize(("config", "mode"), [('mode = "auto"', None), ("", "auto")])
def test_a_chosen_mode_holds(server, ws, config, mode):
    (paths.private(paths.config_dir()) / "config.toml").write_text(config)
    server.script(DELETE)
    assert send(ws, model="ollama:tiny", mode=mode) == ("done", False)


def test_llama_cpp_says_that_its_model_is_small(server, ws):
    server.listed |= {"owned_by": "llamacpp", "meta": {"n_params": 10**9}}
    server.script(DELETE)
    assert send(ws) == ("unapproved", True)


def test_a_small_fallback_asks_from_its_first_reply(server, ws):
    server.script(fault(404, "The model does not exist."), DELETE)
    assert send(ws, fallback=("ollama:tiny",)) == ("unapproved", True)


@pytest.mark.parametrize(
    ("parent", "child"), [("openai:mock", "ollama:tiny"), ("ollama:tiny", "openai:mock")]
)
def test_a_sub_agent_asks_if_either_model_is_small(server, ws, monkeypatch, parent, child):
    monkeypatch.delenv("TYKE_MODEL")
    header = "---\ntools: [delete_file]\nmodel: {}\n{}---\nTidy up."
    (ws / "boss.agent").write_text(header.format(parent, "agents: [tidier]\n"))
    (ws / "tidier.agent").write_text(header.format(child, ""))
    server.script(call("tidier", task="Should I delete old.txt?"), DELETE)
    assert send(ws, agent="boss") == ("unapproved", True)


def test_a_batch_asks_too(tyke, server, ws):
    (ws / "tidier.agent").write_text("---\ntools: [delete_file]\n---\nTidy up.")
    (ws / "rows.txt").write_text("Should I delete old.txt?\n")
    server.script(DELETE)
    ran = tyke("batch", "tidier", "rows.txt", *SMALL)
    assert "Needs approval" in ran.stdout + ran.stderr


def test_the_mode_is_known_before_a_turn_with_no_download(server, ws):
    for model, mode in [("ollama:tiny", "ask"), ("ollama:absent", "auto"), ("local:", "ask")]:
        session = Session(Options(cwd=ws, model=model))
        session.settle_mode(CancelToken())
        assert session.mode == mode
    assert "/api/pull" not in server.paths
