import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from scripted import call

BROWSER = "import sys, urllib.request as web; web.urlopen(sys.argv[1]).read()"


@contextmanager
def hosting(tmp_path, *redirects):
    with socket.create_server(("127.0.0.1", 0)) as held:
        words = [sys.executable, Path(__file__).with_name("hosted.py"), str(held.fileno())]
        with subprocess.Popen(
            [*words, *redirects], cwd=tmp_path, pass_fds=[held.fileno()]
        ) as process:
            try:
                yield f"http://127.0.0.1:{held.getsockname()[1]}/mcp"
            finally:
                process.kill()


@pytest.fixture
def hosted(tmp_path):
    with hosting(tmp_path) as url:
        yield url


def test_a_login_lasts_is_renewed_and_stays_secret(tyke, server, hosted, tmp_path):
    agent = tmp_path / "desk.agent"
    agent.write_text(
        f"---\ntools: []\nmcpServers: {json.dumps({'crm': {'url': hosted}})}\n---\nHelp."
    )
    refused = tyke(agent, "hi")
    assert refused.returncode == 1 and "tyke mcp --login crm" in refused.stderr
    browser = {"BROWSER": f'{sys.executable} -c "{BROWSER}" %s'}
    assert "Logged in to crm" in tyke("mcp", "--login", "crm", agent, env=browser).stderr

    (tmp_path / "expired").write_text((tmp_path / "issued").read_text())
    # The server tells of its new tool on another connection, which may be a moment behind.
    wait = lambda body: time.sleep(0.5) or call("mcp__crm__whoami")  # noqa: E731
    server.script(wait, wait, call("mcp__crm__added"), "ok")
    done = tyke(agent, "hi", "-y", "-v")
    results = [m["content"] for m in server.requests[-1]["messages"] if m["role"] == "tool"]
    assert (results[0], results[2]) == ("[secret MCP_ACCESS_TOKEN]", "new")
    tokens = (tmp_path / "issued").read_text().split()
    assert len(tokens) == 2 and tokens[1] not in done.stderr + tyke("log", "last", "--json").stdout
    (store,) = (tmp_path / "tyke/secrets/mcp-v1").iterdir()
    assert store.stat().st_mode & 0o777 == 0o600

    assert "Logged out" in tyke("mcp", "--logout", "crm", agent).stderr
    assert tokens[1].encode() not in store.read_bytes()


def test_a_client_that_was_registered_beforehand_logs_in_and_renews(tyke, server, ws, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    env = {"BROWSER": f'{sys.executable} -c "{BROWSER}" %s', "CRM": "the-secret-of-the-desk"}
    agent = tmp_path / "desk.agent"

    def log_in(**oauth):
        servers = json.dumps({"crm": {"url": url, "oauth": oauth}})
        agent.write_text(f"---\ntools: []\nmcpServers: {servers}\n---\nHelp.")
        return tyke("mcp", "--login", "crm", agent, env=env).stderr

    with hosting(tmp_path, f"http://localhost:{port}/callback") as url:
        assert "`oauth.clientId`" in log_in()
        assert "from 1 to 65535" in log_in(clientId="desk", callbackPort="soon")
        said = log_in(clientId="desk", clientSecret="${CRM}", callbackPort=port, scopes="read")
        assert "Logged in to crm" in said and (tmp_path / "scopes").read_text() == "read"
        (tmp_path / "expired").write_text((tmp_path / "issued").read_text())
        server.script(call("mcp__crm__whoami"), "ok")
        assert tyke(agent, "hi", "-y", env=env).stdout == "ok\n"
    assert server.requests[-1]["messages"][-1]["content"] == "[secret MCP_ACCESS_TOKEN]"
