import subprocess

import pytest

from tyke.config.settings import Settings
from tyke.core.errors import ApprovalError, UsageError
from tyke.core.events import Answer


@pytest.fixture
def config(tmp_path):
    (tmp_path / "tyke").mkdir()
    return tmp_path / "tyke/config.toml"


@pytest.mark.parametrize(
    ("saved", "value"),
    [
        (b'export OPENAI_API_KEY="x#y" # note\r\nB=\n', "x#y"),
        (b"OPENAI_API_KEY=k=v # note\n", "k=v"),
        (b"OPENAI_API_KEY=\nB=1", None),
        (b"OPENAI_API_KEY= # fill me in\n", None),
        (b"# OPENAI_API_KEY=old\n", None),
        (b"\xef\xbb\xbfOPENAI_API_KEY = k \r\n", "k"),
        (b"A=1\rOPENAI_API_KEY=k\r", "k"),
        ("OPENAI_API_KEY=k\r\n".encode("utf-16"), "k"),
        ("OPENAI_API_KEY=“k”".encode(), "k"),
        (b"# Gr\xfc\xdfe\nnot a setting\nopenai_api_key=a${HOME}", "a${HOME}"),
    ],
)
def test_dotenv_loads_as_people_really_save_it(ws, saved, value):
    (ws / ".env").write_bytes(saved)
    assert Settings(ws).get("OPENAI_API_KEY") == value


@pytest.mark.parametrize("line", ["OPENAI_API_KEY: k", 'OPENAI_API_KEY="k', "set OPENAI_API_KEY=k"])
def test_a_known_key_that_cannot_be_read_names_its_line(ws, line):
    (ws / ".env").write_text(f"A=1\n\n{line}\n")
    with pytest.raises(UsageError, match="line 3"):
        Settings(ws)


def test_layers_merge_by_key_and_only_known_keys_are_read(ws, config, monkeypatch):
    config.write_text('openai_api_key = "c"\ngemini_api_key = "c"\nanthropic_api_key = "c"')
    (ws / ".env").write_text("DEBUG=1\nGEMINI_API_KEY=d\nANTHROPIC_API_KEY=d\nTYKE_SANDBOX=none")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "e")
    settings = Settings(ws)
    names = ("OPENAI_API_KEY", "GEMINI_API_KEY", "ANTHROPIC_API_KEY", "DEBUG", "TYKE_SANDBOX")
    assert [settings.get(name) for name in names] == ["c", "d", "e", None, None]


def test_which_model_wins(tyke, server, ws, config, monkeypatch):
    server.default = lambda body: body["model"]
    monkeypatch.delenv("TYKE_MODEL")
    config.write_text('model = "openai:config"')
    assert tyke("bob", "hi").stdout == "config\n"
    (ws / "bob.agent").write_text("---\nmodel: openai:file\n---\nHi")
    assert tyke("bob", "hi").stdout == "file\n"
    (ws / ".env").write_text("TYKE_MODEL=openai:dotenv")
    assert tyke("bob", "hi").stdout == "dotenv\n"
    assert tyke("bob", "hi", env={"TYKE_MODEL": "openai:env"}).stdout == "env\n"
    assert tyke("bob", "hi", "-m", "openai:flag").stdout == "flag\n"


def test_a_base_url_in_config_gets_its_model_as_typed(tyke, server, config, monkeypatch):
    monkeypatch.delenv("TYKE_MODEL")
    config.write_text(f'base_url = "{server.url}"\napi_key = "k"\nmodel = "anthropic/claude-x"')
    server.script("one", "two")
    tyke("bob", "hi")
    assert tyke("-c", "more").stdout == "two\n"
    assert [request["model"] for request in server.requests] == ["anthropic/claude-x"] * 2
    assert server.headers[1]["authorization"] == "Bearer k"


def test_a_named_endpoint_is_one_line(tyke, server, ws, config):
    config.write_text(
        f'[endpoints]\nmine = {{ base_url = "{server.url}", api_key_env = "MY_KEY" }}'
    )
    assert "MY_KEY" in tyke("bob", "hi", "-m", "mine:m").stderr
    (ws / ".env").write_text("MY_KEY=k")
    server.script("ok")
    assert tyke("bob", "hi", "-m", "mine:m").stdout == "ok\n"


@pytest.mark.parametrize(
    "text",
    [
        "model = gpt",
        "max_turns = 'x'",
        "max_turns = -1",
        "tool_mode = 'x'",
        "mode = 'wild'",
        "[endpoints.a]",
    ],
)
def test_a_bad_config_is_named(ws, config, text):
    config.write_text(text)
    with pytest.raises(UsageError, match=r"config\.toml"):
        Settings(ws)


def test_a_remote_endpoint_in_dotenv_is_asked_about_once_until_it_changes(ws):
    (ws / ".env").write_text("OPENAI_BASE_URL=https://a.test")
    with pytest.raises(ApprovalError):
        Settings(ws).get("OPENAI_BASE_URL")
    assert Settings(ws, ask=lambda question: Answer("yes")).get("OPENAI_BASE_URL")
    assert Settings(ws).get("OPENAI_BASE_URL") == "https://a.test"
    (ws / ".env").write_text("OPENAI_BASE_URL=https://b.test")
    with pytest.raises(ApprovalError):
        Settings(ws, ask=lambda question: Answer("no")).get("OPENAI_BASE_URL")


def test_saved_keys_are_private_kept_out_of_git_and_leave_the_rest_alone(tyke, ws):
    subprocess.run(["git", "init", "-q"], cwd=ws, check=True)
    (ws / ".env").write_text("# mine\nA=1\nOPENAI_API_KEY=old\nB=2")
    assert tyke("--openai-key", "sk-new#1", "--save-keys").returncode == 0
    assert (ws / ".env").read_text() == "# mine\nA=1\nB=2\nOPENAI_API_KEY='sk-new#1'\n"
    assert (ws / ".env").stat().st_mode & 0o777 == 0o600
    assert subprocess.check_output(["git", "status", "-s"], cwd=ws) == b"?? .gitignore\n"
    subprocess.run(["git", "add", "-f", ".env"], cwd=ws, check=True)
    assert "git tracks .env" in tyke("--openai-key", "sk-other", "--save-keys").stderr


@pytest.mark.parametrize("rules", ["# .env is shared\n", ".env\n!.env\n"])
def test_saved_keys_are_ignored_whatever_gitignore_says_of_them(tyke, ws, rules):
    subprocess.run(["git", "init", "-q"], cwd=ws, check=True)
    (ws / ".gitignore").write_text(rules)
    assert tyke("--openai-key", "sk-new", "--save-keys").returncode == 0
    assert subprocess.check_output(["git", "status", "-s"], cwd=ws) == b"?? .gitignore\n"


def test_a_variable_in_a_dotenv_value_is_pointed_out(ws):
    (ws / ".env").write_text("OPENAI_API_KEY=${MY_KEY}\nOTHER=${HOME}")
    [warning] = Settings(ws).warnings
    assert "OPENAI_API_KEY is not expanded" in warning
