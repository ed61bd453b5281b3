"""`tyke models --tune`, and the tool mode that `--dry-run` shows."""

import json
import shutil
from pathlib import Path

import pytest

from tyke.core import paths

STORED = Path(__file__).parents[2] / "stored/v1/tool-modes.json"


@pytest.fixture
def small():
    (paths.private(paths.config_dir()) / "config.toml").write_text("small = true")


def mode(tyke, *flags):
    return json.loads(tyke("run", "--dry-run", "--json", *flags, "--", "hi").stdout)["tool mode"]


def test_the_mode_that_passes_most_is_remembered_and_used(tyke, server, small):
    server.default = "answer"
    server.script(*["answer"] * 16, "Mercury")  # an answer and its sorting for each native task
    assert mode(tyke) == "native"
    done = tyke("models", "--tune", "openai:mock")
    assert [line.split()[:2] for line in done.stdout.splitlines()[2:4]] == [
        ["native", "0/8"],
        ["text", "1/8"],
    ]
    assert mode(tyke) == "text"
    assert mode(tyke, "--tool-mode", "native") == "native"
    assert json.loads((paths.data_dir() / "tool-modes.json").read_text()) == json.loads(
        STORED.read_text()
    )


def test_a_stored_choice_is_read_and_a_damaged_one_is_passed_over(tyke, server, small):
    file = Path(shutil.copy(STORED, paths.private(paths.data_dir()) / "tool-modes.json"))
    assert mode(tyke) == "text"
    file.write_text("[")
    assert mode(tyke) == "native"


def test_a_capable_model_is_not_tuned(tyke, server):
    done = tyke("models", "--tune", "openai:mock")
    assert (done.returncode, server.requests) == (2, [])
    assert "needs no tuning" in done.stderr


def test_a_dry_run_shows_an_embedded_models_real_mode_and_its_first_look(tyke, ws):
    (ws / "a.txt").write_text("alpha")
    assert mode(tyke, "-m", "local:default") == "native"
    shown = tyke(
        "run", "--dry-run", "-m", "local:HuggingFaceTB/SmolLM3-3B", "--", "read a.txt"
    ).stdout
    assert "tool mode: guided" in shown
    assert "--- added to the turn, from look:file\na.txt:\n1: alpha" in shown
