"""What commands and tools see of a home folder and of dotenv files, in the real sandboxes."""
# ruff: noqa: F811

import os
import sys

import pytest
from shell_context import SANDBOXES, bench, call_tool, git, repo, run  # noqa: F401

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these sandboxes are Linux's")
confined = pytest.mark.parametrize("sandbox", SANDBOXES)

LOGINS = (
    ".claude/.credentials.json .claude/history.jsonl .codex/auth.json .pgpass .bash_history "
    ".cargo/credentials.toml .config/git/credentials .config/newtool/login .fly/config.yml "
    ".local/share/newtool/login .local/share/uv/credentials/credentials.toml"
).split()


def write(path, text, mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)


@pytest.fixture
def home(tmp_path, monkeypatch):
    home = (tmp_path / "home").resolve()
    for name in LOGINS:
        write(home / name, "token hush\n")
    write(home / "Documents/diary", "dear diary\n")
    write(home / ".npmrc", "registry=https://r.test/\n//r.test/:_authToken=hush-1234\n")
    write(home / ".config/pip/pip.conf", "index-url = https://me:hush-5678@i.test/\n")
    write(home / "dotfiles/gitconfig", "[user]\nname = Ann\n[include]\npath = ~/.work\n")
    (home / ".gitconfig").symlink_to("dotfiles/gitconfig")
    write(home / ".work", "[user]\nemail = ann@example.com\n")
    write(home / ".config/git/ignore", "*.junk\n")
    write(home / ".fly/bin/fly", "#!/bin/sh\necho flown\n", 0o755)
    write(home / ".apps/x/bin/x", '#!/bin/sh\ncat "$(dirname "$(realpath "$0")")/../lib/x"', 0o755)
    write(home / ".apps/x/lib/x", "installed\n")
    (home / ".local/bin").mkdir()
    (home / ".local/bin/x").symlink_to(home / ".apps/x/bin/x")
    monkeypatch.setenv("PATH", f"{home}/.local/bin:{home}/.fly/bin:{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(home))
    return home


@confined
@pytest.mark.parametrize("place", ["../ws", "code/app", "."])
def test_a_command_sees_toolchains_and_settings_but_no_login(bench, home, sandbox, place):
    (root := (home / place).resolve()).mkdir(parents=True, exist_ok=True)
    context = bench(sandbox, root=root, mode="yolo")
    files = " ".join(f"~/{name}" for name in (*LOGINS, ".npmrc", ".config/pip/pip.conf"))
    # In capitals, so that no mask can help.
    seen = run(context, f"(cat {files}; grep -r hush ~) 2>/dev/null | tr a-z A-Z").text
    assert "HUSH" not in seen and "REGISTRY=HTTPS://R.TEST/" in seen and "//I.TEST/" in seen
    assert ("dear diary" in run(context, "cat ~/Documents/diary").text) == (place == ".")
    work = "fly; x; ls / >/dev/null && git init -q && touch a.junk && git check-ignore a.junk"
    lines = run(context, f"{work}; git config user.name; git config user.email").text.split("\n")
    assert lines == ["flown", "installed", "a.junk", "Ann", "ann@example.com"]
    run(context, "echo x >> ~/.gitconfig; echo x > ~/.config/planted; echo x > ~/.fly/bin/fly")
    assert not (home / ".config/planted").exists() and "flown" in run(context, "fly").text


@confined
def test_folders_that_variables_move_are_closed_too(bench, tmp_path, monkeypatch, sandbox):
    for name in ("XDG_CONFIG_HOME", "CARGO_HOME", "CODEX_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))
        write(tmp_path / name / "new/login", "hush")
    write(tmp_path / "XDG_CONFIG_HOME/git/config", "[user]\nname = Ann\n")
    text = run(bench(sandbox), "git config user.name; cat ../*/new/login").text
    assert text.startswith("Ann") and "hush" not in text


@confined
def test_the_user_can_show_more_and_the_model_is_told_how(bench, home, ws, sandbox):
    write(ws / ".env.test", "MODE=test\n")
    command = "cat ~/Documents/diary .env.test"
    assert "allow_read" in run(bench(sandbox), command).text
    context = bench(sandbox, allow_read=[home / "Documents", ws / ".env.test"])
    assert run(context, command).text == "dear diary\nMODE=test"
    assert run(context, "touch ~/Documents/new").status == "error"
    assert "hush" not in run(bench(sandbox, allow_read=[home]), "cat ~/.pgpass").text


@confined
def test_a_subfolder_of_a_repository_in_home_sees_all_of_it(bench, home, sandbox):
    for name in ("top", "sub/inner"):
        write(home / "app" / name, "x")
    for words in (["init"], ["add", "."], ["commit", "-m", "first"]):
        git(home / "app", *words)
    write(home / "app/.env", "A=hush")
    context = bench(sandbox, root=home / "app/sub")
    assert run(context, "git status -s; cat ../.env 2>&-; echo end").text.startswith("end")


def test_a_link_planted_on_path_opens_nothing(bench, home, ws, monkeypatch):
    write(home / "Documents/script", "hush", 0o755)
    monkeypatch.setenv("PATH", f"{ws}:{os.environ['PATH']}")
    monkeypatch.setenv("VIRTUAL_ENV", str(ws / "venv"))
    context = bench("bubblewrap", allow_read=[ws / "data"])
    run(context, "ln -s ~/Documents/script planted; ln -s ~/Documents venv; ln -s ~/Documents data")
    assert "hush" not in run(context, "cat ~/Documents/script").text


def test_file_tools_keep_to_the_same_in_a_workspace_that_is_home(use, ws, monkeypatch):
    monkeypatch.setenv("HOME", str(ws))
    for name in (*LOGINS, "notes.txt"):
        write(ws / name, "token hush")
    assert use("grep", pattern="token").text.count("hush") == 1
    assert not any("hush" in use("read_file", path=name).text for name in LOGINS)


HIDDEN = [".env", ".env.local", ".env.production", "api/.env", "deploy/prod.env", ".env~"]
EXAMPLES = [".env.example", ".env.local.sample", "api/.env.template", "env.py", "example.env"]


@pytest.fixture
def dotenvs(ws):
    for name in HIDDEN:
        write(ws / name, "WORD=hush\n")
    for name in EXAMPLES:
        write(ws / name, "WORD=shown\n")


def test_no_file_tool_reads_a_dotenv_file(use, dotenvs):
    assert all("holds secrets" in use("read_file", path=name).text for name in HIDDEN)
    found = use("grep", pattern="WORD").text
    assert "hush" not in found and found.count("shown") == len(EXAMPLES)
    assert use("copy_file", path="api", to="copy").text.endswith("may read them: api/.env.")


@confined
def test_no_command_reads_a_dotenv_file(bench, dotenvs, sandbox):
    found = run(bench(sandbox), "grep -r WORD .; cat api/.env").text
    assert "hush" not in found and found.count("shown") == len(EXAMPLES)
    assert "hides files that hold secrets" in found and "writes only" not in found


def test_a_program_that_loads_dotenv_files_still_runs(bench, dotenvs):
    load = f"{sys.executable} -c 'import dotenv; print(dotenv.load_dotenv(\"./.env\"))'"
    assert run(bench("bubblewrap"), load).text == "False"


@confined
@pytest.mark.parametrize(
    "command",
    [
        "cp .env bak",
        "cp -a .env bak",
        "git status && cp .env bak",
        "git status && install .env bak",
        "tar cf $TMPDIR/t .env",
        f"{sys.executable} -c \"import shutil; shutil.copy('.env', 'bak')\"",
    ],
)
def test_a_copy_of_a_hidden_file_fails(bench, repo, sandbox, command):
    write(repo / ".env", "A=hush\n")
    git(repo, "add", ".env")
    assert run(bench(sandbox), command).status == "error" and not os.path.lexists(repo / "bak")


@confined
def test_git_stages_no_stand_in_in_any_repository(bench, repo, dotenvs, sandbox):
    git(repo / "api", "init")
    assert run(bench(sandbox, mode="yolo"), "cd api && git add -A").status == "ok"
    assert git(repo / "api", "ls-files").split() == [".env.template"]


@confined
def test_secrets_in_history_and_remotes_are_masked(bench, repo, sandbox):
    old = "DEBUG=true\nPORT=3000\nAPI_KEY=old-hush-1\nDB_PASSWORD=postgres\nX=hush0123456789abcd\n"
    write(repo / "api/.env", old)
    git(repo, "add", "api")
    git(repo, "commit", "-m", "true: postgres on 3000")
    git(repo, "rm", "api/.env")
    git(repo, "commit", "-m", "oops")
    git(repo, "remote", "add", "a", "https://ghp_hush0123456789ab@a.test/r.git")
    git(repo, "remote", "add", "b", "https://ann:hushed@b.test/r.git")
    git(repo, "remote", "add", "c", "ssh://git@c.test/r.git")
    text = run(bench(sandbox), "git log -p; git remote -v; git show HEAD~:api/.env").text
    assert "hush" not in text and "=postgres" not in text and "+API_KEY=[secret API_KEY]" in text
    assert "true: postgres on 3000" in text and "+DEBUG=true" in text and "git@c.test" in text


@confined
def test_a_dotenv_file_saved_by_a_rename_stays_hidden_from_a_job(bench, ws, sandbox):
    write(ws / ".env", "WORD=old\n")
    context = bench(sandbox, allow_net=True)
    loop = "echo on; until test -e go; do sleep 0.01; done; tr a-z A-Z < .env; touch done"
    run(context, loop, background=True)
    write(ws / "new", "WORD=hush\n")
    (ws / "new").rename(ws / ".env")
    (ws / "go").touch()
    text = ""
    while (result := call_tool(context, "job", id=1)).pending:
        text += result.text
    text += result.text
    assert "HUSH" not in text and (".env was replaced" in text or "Permission denied" in text)


def test_a_dotenv_file_made_while_a_job_runs_is_masked(bench, ws):
    context = bench("bubblewrap")
    run(context, "echo on; until cat .env.local 2>&-; do sleep 0.01; done", background=True)
    write(ws / "new", "API_KEY=hush-1234\n")
    (ws / "new").rename(ws / ".env.local")
    assert "API_KEY=[secret API_KEY]" in call_tool(context, "job", id=1).text
