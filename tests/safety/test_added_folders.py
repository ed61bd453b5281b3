"""`--add-dir`: a second folder is the workspace's, with all the same guards."""

import subprocess
from pathlib import Path

import pytest
from scripted import call

from tyke import Agent, TykeError
from tyke.core import paths
from tyke.safety.programs import installed
from tyke.safety.sandbox import probe
from tyke.safety.undo import UndoHistory
from tyke.testing import ScriptedModel
from tyke.testing import call as play


@pytest.fixture
def lib():
    """In the home folder, which the sandbox otherwise hides."""
    (folder := Path.home().resolve() / "shared lib").mkdir()
    (folder / "util.py").write_text("def old_helper(): ...\n")
    (folder / ".env").write_text("DB_PASSWORD=hunter2hunter2\n")
    return folder


def results(ws, folder, *calls):
    model = ScriptedModel(*calls, "Done.")
    tools = ["default", "code", "search_files"]
    Agent(tools=tools, model=model, cwd=ws, add_dirs=folder, mode="yolo").run("Go.")
    return model.heard[1:]


def needs_sandbox():
    if not probe():
        pytest.skip("there is no sandbox")


def test_searches_take_it_in(ws, lib):
    (ws / "main.py").write_text("old_helper()\n")
    both = results(
        ws,
        lib,
        play("grep", pattern="old_helper|hunter2"),
        play("list_files"),
        play("search_files", query="old_helper"),
    )
    assert all("main.py" in text and f"{lib}/util.py" in text for text in both), both
    one = results(
        ws,
        lib,
        play("list_files", path=f"{lib}/*.py"),
        play("grep", pattern="old", glob=f"{lib}/*.py"),
        play("grep", pattern="old", path="../home/shared lib"),
    )
    assert all("main.py" not in text and f"{lib}/util.py" in text for text in one), one
    assert "hunter2" not in "".join(both + one)


def test_its_secrets_protected_paths_and_rules_hold(ws, lib):
    paths.config_dir().mkdir(parents=True)
    rules = '[permissions]\ndeny = ["read_file(*.pem)", "edit_file(vendor/**)"]\n'
    (paths.config_dir() / "config.toml").write_text(rules)
    (lib / "key.pem").write_text("PEM TEXT")
    (lib / "notes.txt").write_text("it is hunter2hunter2")
    secret, denied, vendored, notes = results(
        ws,
        lib,
        play("read_file", path=f"{lib}/.env"),
        play("read_file", path=f"{lib}/key.pem"),
        play("write_file", path=f"{lib}/vendor/a.py", content="x"),
        play("read_file", path=f"{lib}/notes.txt"),
    )
    assert "holds secrets" in secret and "PEM TEXT" not in denied and "Refused" in vendored
    assert "it is" in notes and "hunter2" not in notes
    with pytest.raises(TykeError):
        results(ws, lib, play("write_file", path=f"{lib}/.mcp.json", content="{}"))
    assert not (lib / ".mcp.json").exists()


def test_a_command_works_there_within_the_same_limits_and_is_undone(ws, lib):
    needs_sandbox()
    subprocess.run(["git", "init", "-q", lib], check=True)
    (lib / ".gitignore").write_text("*.log\n")
    (lib / "sub").mkdir()
    (lib / "sub/.env").write_text("PLAIN=visible\n")
    line = f"""cd '{lib}'; sed -i s/old/new/ util.py; touch a.log {ws}/b.txt ../out.txt
        cat .env s*/.e*; touch .git/hook[s]/x; git status --short"""
    (text,) = results(ws, lib, play("bash", command=line))
    assert "new_helper" in (lib / "util.py").read_text(), text
    assert "visible" not in text and "DB_PASSWORD" not in text and "a.log" not in text
    assert not (lib / ".git/hooks/x").exists() and not (lib.parent / "out.txt").exists()
    report = UndoHistory(ws).undo()
    assert "old_helper" in (lib / "util.py").read_text() and not report.left
    assert not (lib / "a.log").exists() and not (ws / "b.txt").exists()


def test_a_commit_there_is_undone_too(ws, lib):
    needs_sandbox()
    commit = "git add util.py && git -c user.name=a -c user.email=a@b commit -qm"
    subprocess.run(f"git init -q && {commit} one", shell=True, cwd=lib, check=True)
    results(ws, lib, play("bash", command=f"cd '{lib}' && echo >> util.py && {commit} two"))
    log = ["git", "-C", lib, "log", "--format=%s"]
    assert subprocess.check_output(log) == b"two\none\n"
    UndoHistory(ws).undo()
    assert subprocess.check_output(log) == b"one\n"


def test_the_folder_above_the_workspace_can_be_added(lib):
    needs_sandbox()
    (ws := lib / "app").mkdir()
    (ws / "a.txt").write_text("old_helper")
    found, passages, _ = results(
        ws,
        lib,
        play("grep", pattern="old_helper"),
        play("search_files", query="old_helper"),
        play("bash", command="rm a.txt ../util.py"),
    )
    assert found.count("a.txt") == passages.count("a.txt") == 1 and "util.py" in found
    report = UndoHistory(ws).undo()
    assert sorted(report.restored) == [f"{lib}/util.py", "a.txt"] and not report.left


def test_it_is_kept_on_resume_and_told_to_the_model(tyke, server, lib):
    server.script("Hello.", call("write_file", path=f"{lib}/new.txt", content="x"), "Done.")
    assert tyke("--add-dir", "../home/shared lib", "Say hello.").returncode == 0
    assert f"Also in the workspace: {lib}" in str(server.requests[0])
    assert tyke("-c", "-y", "Write it.").returncode == 0 and (lib / "new.txt").exists()
    assert tyke("undo").returncode == 0 and not (lib / "new.txt").exists()


@pytest.mark.parametrize(
    ("name", "problem"),
    [("~/gone", "not a folder"), ("~", "holds your home folder"), ("~/.ssh", "holds secrets")],
)
def test_some_folders_cannot_be_added(ws, name, problem):
    (Path.home() / ".ssh").mkdir()
    with pytest.raises(TykeError, match=problem):
        Agent(cwd=ws, add_dirs=[name])


def test_a_program_in_it_is_never_run_unconfined(ws, lib, monkeypatch):
    (lib / "git").touch(0o755)
    monkeypatch.setenv("PATH", str(lib))
    Agent(cwd=ws, add_dirs=lib)
    assert installed("git", ws) is None
