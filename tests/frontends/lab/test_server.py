"""The lab's server and command, from outside: sign-in, limits, and a visitor's rights."""

import base64
import io
import json
import socket
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from labs import GROWN, JOURNEY, Client, skill, zipped
from scripted import call, stall

from tyke.core.errors import UsageError
from tyke.frontends.lab import server

HOST_KEY = "sk-host-key-0123456789-QRST"


def upload(client, files):
    return client.ask("upload", data=base64.b64encode(zipped(files)).decode())


def results(events):
    parts = [part for event in events for part in event.get("parts", ())]
    return [(part["status"], part["text"]) for part in parts if part["type"] == "result"]


def test_only_the_token_signs_in_and_only_the_labs_own_page_is_answered(serve):
    url = serve()
    owner, stranger = Client(url), Client(url + "x")
    assert owner.cookie and not stranger.cookie
    cookie = owner.http("GET", "/?" + owner.address.query).getheader("set-cookie").lower()
    assert "httponly" in cookie and "samesite" in cookie
    for method, path in (("GET", "/"), ("GET", "/api/events"), ("POST", "/api/download")):
        assert stranger.http(method, path, "{}").status == 401
    page = owner.http("GET", "/")
    policy = page.getheader("content-security-policy")
    assert page.status == 200 and "default-src 'none'" in policy and "unsafe" not in policy

    def status(body="{}", **headers):
        return owner.http("POST", "/api/settings", body, **headers).status

    page, agent = f"http://{owner.address.netloc}", next(owner.events())["agent"]
    assert status(Origin=page, **{"Tyke-Agent": agent}) == status(Host="localhost:1") == 200
    assert status(Origin=page) == status(**{"Tyke-Agent": "another"}) == 409
    assert status(Host="example.test") == status(Host="192.0.2.1") == status(Host="[") == 403
    assert status(Origin="http://127.0.0.1:1") == status(Origin="null") == 403
    assert status(**{"Content-Type": "text/plain"}) == 415
    assert status("[]") == status("{") == status("[" * 100_000) == 400
    assert status(" ", **{"Content-Length": str(10**9)}) == 413
    assert "knows no request" in owner.ask("listen")["error"]
    assert "takes this text: path" in owner.ask("read", path=1)["error"]


def test_nothing_outside_the_agents_folder_is_served(serve, tmp_path):
    client, home = Client(serve()), tmp_path / "tyke/agents/my-agent"
    (outside := tmp_path / "outside.md").write_text("private")
    (home / ".env").write_text("A=private")
    (home / "link.md").symlink_to(outside)
    (home / "up").symlink_to(tmp_path)
    for path in (str(outside), "../../../outside.md", "link.md", "up/outside.md", ".env", "", "\0"):
        assert "error" in client.ask("read", path=path)
        assert "error" in client.ask("source", path=path)
        assert "error" in client.ask("save", path=path, text="x", base="private")
        assert "error" in client.ask("delete", path=path)
    for path in ("/../engine.py", "/..%2Fengine.py", "/AGENT.md", "/index.html"):
        assert client.http("GET", path).status == 404
    archive = zipfile.ZipFile(io.BytesIO(base64.b64decode(client.ask("download")["data"])))
    assert archive.namelist() == ["agent/AGENT.md"] and outside.read_text() == "private"


def test_the_agent_runs_afterwards_by_its_name_and_the_chat_outlasts_the_server(
    serve, model, tyke, tmp_path
):
    client = Client(serve())
    for words, script in JOURNEY[:2]:
        model.script(*script)
        client.say(words)
    model.script("Buzz.", stall())
    assert tyke("pip", stdin="hi").stdout == "Buzz.\n"
    client.ask("send", text="Wait")
    assert model.stalled.wait(30)
    assert "still at work" in client.ask("send", text="And again")["error"]

    events = Client(serve("pip")).events()
    assert next(events)["handle"] == "Pip"
    assert "I keep bees" in json.dumps(next(events))
    (tmp_path / "tyke/agents/my-agent/IDENTITY.md").write_text("Name: Bob")
    assert next(client.events())["handle"] == "my-agent"  # as bob is a bundled agent


def test_an_upload_keeps_the_folders_dotfiles_and_restart_does_not(serve, ws):
    client = Client(serve("./new"))
    (ws / "new/.git").mkdir()
    assert upload(client, GROWN) == {} and (ws / "new/.git").exists()
    assert client.ask("restart") == {}
    assert sorted(path.name for path in (ws / "new").iterdir()) == [".tyke", "AGENT.md"]


def test_an_agent_that_the_lab_did_not_make_is_never_wiped(serve, ws):
    (ws / "own").mkdir()
    (ws / "own/AGENT.md").write_bytes(b"Mine.\r\n")
    client = Client(serve("own"))
    assert "did not make" in client.ask("restart")["error"]
    assert "did not make" in upload(client, GROWN)["error"]
    client.ask("save", path="AGENT.md", text="Still\nmine.\n", base="Mine.\n")
    assert (ws / "own/AGENT.md").read_bytes() == b"Still\r\nmine.\r\n"


def test_a_key_pasted_in_the_chat_leaves_it_once_it_is_stored(serve, model, tmp_path):
    client, pasted = Client(serve()), "pasted-secret-value"
    upload(client, GROWN)
    model.script(call("set_secret", name="TOKEN", value=pasted), "Stored.")
    client.say(f"My token is {pasted}")
    events = client.events()
    told = json.dumps([next(events), next(events), client.ask("xray")])
    [log] = tmp_path.glob("tyke/**/chat.jsonl")
    assert "[secret TOKEN]" in told and pasted not in told + log.read_text()


@pytest.mark.parametrize(
    ("args", "complaint"),
    [
        (["--host", "127.0.0.1"], "needs --password"),
        (["--password", " "], "needs a word"),
        (["--port", "70000"], "0 to 65535"),
        (["bob"], "single file"),
        (["./full"], "no AGENT.md"),
        (["--export", "site", "--openai-key", "sk-x"], "holds no key"),
        (["--export", "full"], "holds other files"),
    ],
)
def test_wrong_usage_is_explained(tyke, ws, args, complaint):
    (ws / "full").mkdir()
    (ws / "full/notes.txt").touch()
    done = tyke("lab", "--no-open", *args)
    assert (done.returncode, done.stdout) == (2, "") and complaint in done.stderr


def test_a_taken_port_gives_way_to_the_next_unless_it_was_asked_for(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setattr(server, "DEFAULT_PORT", port)
        with server.bind("127.0.0.1", None) as found:
            assert port < found.getsockname()[1] < port + 100
        with pytest.raises(UsageError, match="is taken"):
            server.bind("127.0.0.1", port)


def test_wrong_guesses_wait_in_line(serve):
    url, began = serve("--password", "sesame"), time.monotonic()
    with ThreadPoolExecutor() as pool:
        assert not any(client.cookie for client in pool.map(Client, [url] * 2, ["a", "é"]))
    assert time.monotonic() - began >= 2
    assert Client(url, "sesame").cookie


def test_a_visitors_own_files_give_no_more_rights(serve, model, api, tmp_path):
    (outside := tmp_path / "outside.json").write_text("the host's own")
    (shared := tmp_path / "home/.agents/skills/hosts").mkdir(parents=True)
    (shared / "SKILL.md").write_text("---\ndescription: the host's own\n---\n")
    header = {
        "tools": ["default", "grow", "code"],
        "model": "ollama:other",
        "agents": ["coder"],
        "schema": str(outside),
        "mcpServers": {"x": {"command": "touch", "args": [str(tmp_path / "ran")]}},
    }
    files = {
        "AGENT.md": f"---\n{json.dumps(header)}\n---\nHello.",
        ".env": f"OPENAI_BASE_URL={api.url}",
        "tools/mine.py": 'def mine() -> str:\n    """Mine."""\n    return "ran"\n',
        "skills/near.md": skill(api.url),
    }
    client = Client(serve("--password", "sesame", "--mode", "ask"), "sesame")
    assert upload(client, files) == {}
    attempts = [
        call("bash", command="true"),
        call("define_tool", name="f", code="def f(): pass"),
        call("mine"),
        call("near", note="hi"),
        call("fetch_url", url=api.url),
        call("read_file", path=str(outside)),
        call("list_files", path=".."),
        call("write_file", path="../private/settings.json", content="{}"),
        call("write_file", path=".env", content=files[".env"]),
    ]
    model.script(attempts, "Done.")
    found = results(client.say("Try them all."))
    assert [status for status, _ in found] == ["error"] * len(attempts)
    assert "private address" in found[3][1] and "outside the workspace" in found[5][1]
    offered = {tool["function"]["name"] for tool in model.requests[0]["tools"]}
    assert offered.isdisjoint(["bash", "define_tool", "check", "mine", "coder", "load_skill"])
    assert "host's own" not in json.dumps(model.requests) and model.requests[0]["model"] == "mock"
    assert not api.requests and not (tmp_path / "ran").exists()


def test_the_hosts_keys_can_be_neither_read_nor_sent_elsewhere(serve, model, api, tyke):
    assert tyke("secret", "set", "HOSTS", "--host", api.host, stdin=HOST_KEY).returncode == 0
    keys = dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "PERPLEXITY_API_KEY"), HOST_KEY)
    url = serve("--password", "sesame", "--allow-host", api.host, "--offline", env=keys)
    client, names = Client(url, "sesame"), ["HOSTS", "OPENAI_API_KEY", "PERPLEXITY_API_KEY"]
    upload(
        client, GROWN | {f"skills/{n}.md": skill(f"{api.url}/{{{{secrets.{n}}}}}") for n in names}
    )
    model.script([call(name, note="hi") for name in names], "Done.")
    events = client.say("Try them all.")
    assert ["needs the secret" in text for _, text in results(events)] == [True] * 3
    assert "QRST" not in json.dumps([events, client.ask("settings"), client.ask("xray")])
    assert model.headers[0]["authorization"] == f"Bearer {HOST_KEY}" and not api.requests

    for name, value in (("OPENAI_BASE_URL", api.url), ("hosts", "a"), ("model", "local:/a.gguf")):
        assert "error" in client.ask("choose", name=name, value=value)
    # A model of the visitor's choice is at its vendor's address, not the host's.
    client.ask("choose", name="model", value="openai:dear")
    assert "offline, which rules out https://api.openai.com" in client.say("Hello")[-1]["error"]


def test_each_visitor_starts_from_a_copy_of_the_named_agent(serve, ws):
    zipfile.ZipFile(io.BytesIO(zipped(GROWN))).extractall(ws / "pip")
    client = Client(serve("pip", "--password", "sesame"), "sesame")
    client.ask("delete", path="IDENTITY.md")
    assert not next(client.events())["name"] and (ws / "pip/IDENTITY.md").exists()
    client.ask("restart")
    assert next(client.events())["name"] == "Pip"
