"""Stores of every version open and undo."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from trees import sh

from tyke.core.errors import TykeError
from tyke.safety.undo import UndoHistory


@pytest.fixture
def load(ws, tmp_path):
    def load(name, then=""):
        file = tmp_path / "tyke/undo/store.db"
        file.parent.mkdir(parents=True)
        with closing(sqlite3.connect(file, isolation_level=None)) as db:
            db.executescript(Path(__file__).with_name(name).read_text() + then)
            db.execute("UPDATE steps SET root = ?", (os.fsencode(ws),))
        return file

    return load


def test_version_1(ws, load):
    load("store-v1.sql")
    sh(ws, "echo new >a; chmod 644 a")
    assert UndoHistory(ws).undo().restored == ("a", "d", "d/link")
    assert (ws / "d/link").read_text() == "old\n"


def test_what_a_killed_run_of_version_1_never_saw_is_not_taken_for_its_work(ws, load):
    load("store-v1-killed.sql")
    sh(ws, "umask 022; chmod 755 .; mkdir .git; echo new | tee a .git/HEAD .env")
    assert UndoHistory(ws).undo().restored == ("a",)
    assert [(ws / name).read_text() for name in ("a", ".git/HEAD")] == ["old\n", "new\n"]


def test_version_2(ws, load):
    load("store-v2.sql")
    sh(ws, "umask 022; mkdir .git; echo new | tee a .git/HEAD")
    assert UndoHistory(ws).undo().restored == ("a", ".git")
    assert (ws / "a").read_text() == (ws / ".git/HEAD").read_text() == "old\n"


def test_version_3(ws, load):
    load("store-v3.sql")
    sh(ws, "umask 022; echo new | tee a job")
    history = UndoHistory(ws)
    (unsure,) = (step for step in history.steps() if step.unsure)
    assert (history.undo().restored, history.undo()) == (("a",), None)
    assert (history.undo(unsure.id).restored, (ws / "a").read_text()) == (("job",), "old\n")


def test_the_history_of_an_upgraded_store_follows_its_folder(ws, load):
    load("store-v2.sql")
    sh(ws, "umask 022; echo new >a")
    assert UndoHistory(ws).steps()
    assert "a" in UndoHistory(ws.rename(ws.with_name("moved"))).undo().restored


def test_a_newer_or_damaged_store_is_refused(ws, load):
    file = load("store-v2.sql", "PRAGMA user_version = 99;")
    with pytest.raises(TykeError, match="newer tyke"):
        UndoHistory(ws).steps()
    file.write_text("not a database" * 100)
    with pytest.raises(TykeError, match="damaged"):
        UndoHistory(ws).steps()
