"""`tyke models`, `tyke doctor` and whole runs, which share this folder's hub and tiny model."""

import os
import re
import shutil
import signal
import socket
from pathlib import Path

import pytest

from tyke.models.embedded import engine, names, store


def starred(run):
    assert run.returncode == 0, run.stderr
    (line,) = [line for line in run.stdout.splitlines() if line.startswith("*")]
    return line


@pytest.fixture
def no_ollama(monkeypatch):
    folders = [f for f in os.get_exec_path() if not shutil.which("ollama", path=f)]
    monkeypatch.setenv("PATH", os.pathsep.join(folders))


@pytest.fixture
def as_ollama(server, monkeypatch):
    monkeypatch.delenv("TYKE_MODEL")
    monkeypatch.setenv("OLLAMA_HOST", server.url)
    return server


def test_looking_at_a_fresh_machine_downloads_nothing(tyke, hub, no_ollama):
    assert f"local:{names.preferred()}" in starred(tyke("models"))
    run = tyke("doctor")
    assert run.returncode == 0 and "tyke doctor --fix" in run.stdout
    assert hub.requests == 0


def test_a_model_is_pulled_run_stopped_and_removed(tyke, hub, llama):
    hub.repos["a/b"] = llama(max_position_embeddings=512)
    pulled = tyke("models", "--pull", "local:a/b")
    path = Path(pulled.stdout.strip())
    assert pulled.returncode == 0 and path.is_file()
    assert all(f"do without {name}" in pulled.stderr for name in names.FOR_SEARCH)
    run = tyke("-m", "local:a/b", "--tools", "none", "--offline", "Go on for ever.")
    assert run.returncode == 4 and "cut off" in run.stderr
    assert "running" in starred(tyke("models", env={"TYKE_MODEL": "local:a/b:Q8_0"}))
    assert "Stopped b-Q8_0" in tyke("models", "--stop").stderr and not engine.running()
    assert tyke("models", "--remove", "local:a/b").returncode == 0 and not path.exists()


def test_a_file_of_the_users_own_is_not_removed(tyke, make_gguf):
    path = make_gguf()
    assert tyke("models", "--remove", f"local:{path}").returncode == 2 and path.exists()


def test_ollamas_models_are_listed_and_pulled(tyke, as_ollama):
    assert "ollama:mock:latest" in starred(tyke("models"))
    assert tyke("models", "--pull", "llama3.2:3b").returncode == 0
    assert "ollama:llama3.2:3b" in starred(tyke("models"))
    assert tyke("models", "--pull", "gpt-5").returncode == 2


def test_the_doctor_says_where_settings_come_from_and_shows_no_key(tyke, ws):
    (ws / ".env").write_text("OPENAI_API_KEY=sk-hidden-from-all-1234\n")
    (home := Path(os.environ["TYKE_HOME"])).mkdir()
    (home / "config.toml").write_text(
        'model = "m"\nbase_url = "http://127.0.0.1/v1?key=hidden"\napi_key = "hidden-too-5678"\n'
    )
    out = tyke("doctor", env={"SEARXNG_URL": "http://me:hidden@127.0.0.1"}).stdout
    assert "OPENAI_API_KEY = …1234, from .env" in out
    assert "config:m, from config.toml" in out
    assert "hidden" not in out


def test_broken_settings_do_not_hide_the_other_checks(tyke):
    (home := Path(os.environ["TYKE_HOME"])).mkdir()
    (home / "config.toml").write_text("model = ")
    run = tyke("doctor", env={"TYKE_SANDBOX": "none"})
    assert run.returncode == 1
    assert "config.toml cannot be read" in run.stdout and "None can start" in run.stdout


@pytest.mark.parametrize(
    ("model", "advice"), [("claude-x", "Set ANTHROPIC_API_KEY"), ("local:gone.gguf", "no file")]
)
def test_a_model_that_could_not_run_fails_the_check(tyke, model, advice):
    run = tyke("doctor", "-m", model)
    assert run.returncode == 1 and advice in run.stdout


def test_only_fix_pulls_ollamas_missing_model(tyke, as_ollama):
    assert tyke("doctor", "-m", "tiny:1b").returncode == 1 and "tiny:1b" not in as_ollama.models
    assert tyke("doctor", "-m", "tiny:1b", "--fix").returncode == 0
    assert "tiny:1b" in as_ollama.models


def test_fix_gives_an_empty_ollama_a_model(tyke, as_ollama):
    as_ollama.models.clear()
    assert "ollama:llama3.2:3b, the default here" in tyke("doctor", "--fix").stdout


def test_fix_fetches_and_starts_the_embedded_model(tyke, hub, llama, no_ollama):
    hub.repos[names.FALLBACK] = llama()
    run = tyke("doctor", "--fix")
    assert run.returncode == 0 and f"local:{names.FALLBACK}, the default" in run.stdout
    assert store.find(names.FALLBACK) and engine.running()


@pytest.mark.skipif(not shutil.which("ollama"), reason="Ollama is not installed")
def test_fix_starts_an_installed_ollama(tyke, monkeypatch, make_gguf):
    # With an embedded model on disk, Ollama is not asked to download one.
    (folder := store.folder() / names.parse(names.preferred()).repo).mkdir(parents=True)
    shutil.copy(make_gguf(), folder / "tiny-Q4_K_M.gguf")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{spare.getsockname()[1]}")
    monkeypatch.setenv("OLLAMA_NO_CLOUD", "1")
    assert "Installed, but not running" in tyke("doctor").stdout
    run = tyke("doctor", "--fix")
    os.kill(int(re.search(r"Started it as process (\d+)", run.stdout)[1]), signal.SIGTERM)
    assert run.returncode == 0 and "with no models" in run.stdout
