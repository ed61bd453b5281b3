import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from scripted import call

BROWSER = "import sys, urllib.request as web; web.urlopen(sys.argv[1]).read()"


@pytest.fixture
def hosted(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as held:
        words = [sys.executable, Path(__file__).with_name("hosted.py"), str(held.fileno())]
        with subprocess.Popen(words, cwd=tmp_path, pass_fds=[held.fileno()]) as process:
            yield f"http://127.0.0.1:{held.getsockname()[1]}/mcp"
            process.kill()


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
