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
    server.script(*["answer"] * 8, "Mercury")  # an answer for each native task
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


def test_a_dry_run_shows_the_default_models_real_mode(tyke):
    assert mode(tyke, "-m", "local:default") == "guided"
