"""Making, keeping and running skills, and where their secrets may go."""

import json
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from tyke.core.conversation import Conversation
from tyke.core.errors import UsageError
from tyke.core.events import Answer
from tyke.core.messages import user
from tyke.extensions import skills
from tyke.models.http import Response
from tyke.tools.base import NetworkPolicy

KEY = "s3cr3t/key+1"
PLAIN = "---\ndescription: Pings: once\nrequest: {url: 'URL'}\n---\nNotes.\n"


def create(rig, url, id="ping", inputs=(), **request):
    request = {"url": url} | request
    return rig("create_skill", id=id, description="Ping.", inputs=list(inputs), request=request)


def keyed(rig, site, *hosts):
    rig.secrets.set("KEY", KEY, hosts)
    return create(rig, site.page("/a", "pong"), headers={"X-Key": "{{secrets.KEY}}"})


def test_a_created_skill_is_a_file_and_a_tool_and_the_same_id_replaces_it(rig, site, ws):
    inputs = [{"name": "n", "type": "int", "description": "How many", "required": True}]
    made = create(rig, site.page("/a", "first"), inputs=inputs, body={"n": "{{input.n}}"})
    assert made.text == "The skill ping is installed. You can now call ping(n)."
    assert "skills/ping.md" in made.changed
    assert (ws / "skills/ping.md").read_text().startswith("---\nversion: 1\ndescription: Ping.\n")
    assert rig("ping", n="3").text == "first"
    assert (site.requests[0].method, site.requests[0].body) == ("POST", b'{"n": 3}')
    create(rig, site.page("/b", "second"))
    assert rig("ping").text == "second"


def test_an_agent_with_no_folder_keeps_skills_with_its_conversation(rig, site, ws):
    rig.home = None
    assert "for this conversation" in create(rig, site.page("/a", "pong")).text
    rig.conversation = Conversation.load(rig.conversation.path)
    assert rig("ping").text == "pong"
    assert not list(ws.iterdir())


def test_making_a_skill_asks_with_its_file_and_running_it_with_its_request(rig, site, ws):
    rig.mode, rig.answers = "ask", [Answer("no")]
    assert create(rig, "https://a.test/x").status == "denied"
    assert "url: https://a.test/x" in rig.questions[0].detail
    assert not list(ws.iterdir())
    rig.secrets.set("HOOK", "https://a.test/hook/token", ("a.test",))
    rig.answers = [Answer("yes"), Answer("no")]
    create(rig, "{{secrets.HOOK}}", inputs=[{"name": "m"}], body="{{input.m}}")
    assert rig("ping", m="hi").status == "denied"
    assert rig.questions[-1].detail.startswith("POST https://a.test/secret-HOOK\n")
    assert rig.questions[-1].detail.endswith("\n\nhi")


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ({"id": "bash"}, "built-in"),
        ({"id": "Fetch"}, "built-in"),
        ({"id": "../up"}, "cannot be an id"),
        ({"body": "{{input.y}}"}, "{{input.y}} is unknown"),
        ({"body": "{{env.HOME}}"}, "{{env.HOME}} is unknown"),
        ({"body": '{"a": }'}, "not valid JSON"),
        ({"inputs": [{"name": "y"}]}, "never uses the input y"),
        ({"inputs": [{"name": "y", "type": "date"}]}, "type of y"),
        ({"method": "FLY"}, "not an HTTP method"),
    ],
)
def test_a_faulty_skill_is_explained_and_not_saved(rig, ws, args, cause):
    assert cause in create(rig, "https://a.test/", **args).text
    assert not list(ws.iterdir())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"hello", "YAML header"),
        (b"---\ndescription: d\nrequest:\n  url: {{secrets.A}}\n---\n", "line 4: put quotes"),
        (b"---\nversion: 2\nnovel: 1\n---\n", "newer tyke"),
        (b"---\ndescription: d\nreqest: {}\n---\n", 'Did you mean "request"'),
        (b"---\ndescription: d\nrequest: [1]\n---\n", "must be a mapping"),
    ],
)
def test_a_broken_file_is_reported_once_and_the_others_load(rig, site, ws, text, cause):
    (ws / "skills").mkdir()
    (ws / "skills/bad.md").write_bytes(text)
    good = PLAIN.replace("URL", site.page("/a", "pong"))
    (ws / "skills/ping.md").write_text("\ufeff" + good, newline="\r\n")
    assert [rig("ping").text, rig("ping").text] == ["pong", "pong"]
    [notice] = rig.notices
    assert "bad.md" in notice
    assert cause in notice


def test_a_secret_reaches_its_host_and_never_comes_back(rig, site):
    keyed(rig, site, "127.0.0.1")
    for status in (200, 401):
        site.page("/a", "x" * 495 + KEY, status)
        assert "s3cr" not in rig("ping").text
    assert site.requests[0].headers["X-Key"] == KEY


def test_a_secret_goes_to_no_other_host_even_by_redirect(rig, site, other):
    keyed(rig, site, "a.test")
    assert "goes only to a.test" in rig("ping").text
    assert not site.requests
    keyed(rig, site, "127.0.0.1")
    site.page("/a", status=307, Location=other.url)
    assert "secret may not go" in rig("ping").text
    assert not other.requests
    site.page("/a", status=307, Location=site.page("/b", "moved"))
    assert rig("ping").text == "moved"


def test_a_secret_is_not_sent_in_the_clear(rig):
    rig.secrets.set("KEY", KEY, ("a.test",))
    create(rig, "http://a.test/?k={{secrets.KEY}}")
    assert "unencrypted" in rig("ping").text


def test_an_unbound_secret_asks_for_its_host_once_in_yolo_too(rig, site):
    keyed(rig, site)
    assert "tyke secret set KEY --host 127.0.0.1" in rig("ping").text
    rig.answers = [Answer("no"), Answer("yes")]
    assert rig("ping").status == "error"
    assert not site.requests
    assert [rig("ping").text, rig("ping").text] == ["pong", "pong"]
    assert [q.title for q in rig.questions] == ["Send the secret KEY to 127.0.0.1"] * 2


def test_the_command_in_that_error_also_binds_an_agents_own_secret(rig, site, tyke):
    keyed(rig, site)
    command = rig("ping").text.partition("run: tyke ")[2].split()
    assert tyke(*command, stdin=KEY).returncode == 0
    assert rig("ping").text == "pong"


def test_a_webhooks_path_is_scrubbed_from_an_error_page(rig, site):
    rig.secrets.set("HOOK", site.page("/hook/token", "Cannot GET /hook/token", 404), (site.host,))
    create(rig, "{{secrets.HOOK}}")
    assert rig("ping").text.endswith("HTTP 404. Cannot GET [secret HOOK]")


def test_a_secret_url_obeys_the_address_rules(rig, site):
    rig.network = NetworkPolicy()
    rig.secrets.set("HOOK", site.url + "/token", ("127.0.0.1",))
    create(rig, "{{secrets.HOOK}}")
    assert "private address" in rig("ping").text
    rig.secrets.set("HOOK", "just-a-token")
    assert "must be a whole URL" in rig("ping").text


def test_of_the_settings_only_perplexitys_key_is_reachable_and_only_there(rig, site):
    rig.settings |= {"OPENAI_API_KEY": KEY, "PERPLEXITY_API_KEY": KEY}
    create(rig, site.url + "/?k={{secrets.OPENAI_API_KEY}}")
    assert "needs the secret OPENAI_API_KEY" in rig("ping").text
    create(rig, site.url + "/?k={{secrets.PERPLEXITY_API_KEY}}")
    assert "goes only to api.perplexity.ai" in rig("ping").text
    assert not site.requests
    sent = []

    def open(url, body, headers, **options):
        sent.append((url, headers["Authorization"]))
        return nullcontext(Response(401, {}, iter([KEY.encode()])))

    rig.transport = SimpleNamespace(open=open)
    rig("install_skill", id="perplexity_research")
    assert rig("perplexity_research", query="q").text.endswith("[secret PERPLEXITY_API_KEY]")
    assert sent == [("https://api.perplexity.ai/v1/responses", f"Bearer {KEY}")]


def test_a_known_secret_is_saved_by_name(rig, ws):
    rig.secrets.set("KEY", KEY)
    create(rig, "https://a.test/", headers={"A": f"Bearer {KEY}", "B": "[secret KEY]"})
    assert (ws / "skills/ping.md").read_text().count("{{secrets.KEY}}") == 2


@pytest.mark.parametrize("made_up", [{}, {"value": "your-key-here"}])
def test_set_secret_asks_through_a_hidden_prompt(rig, made_up):
    rig.answers = [Answer("yes", f" {KEY}\n")]
    assert 'set_secret with the name "NTFY_TOPIC"' in rig("install_skill", id="ntfy").text
    result = rig("set_secret", name="NTFY_TOPIC", **made_up)
    assert "You can now call ntfy(message, title)" in result.text
    assert (rig.questions[0].kind, "ntfy app" in rig.questions[0].detail) == ("secret", True)
    assert rig.secrets.all()["NTFY_TOPIC"] == (KEY, ())


def test_a_pasted_secret_is_stored_and_leaves_the_log(rig):
    rig.answers = []
    rig.conversation.append(user(f"my key is {KEY}"))
    assert rig("set_secret", name="KEY", value=KEY).status == "ok"
    assert "stored already" in rig("set_secret", name="KEY", value="[secret KEY]").text
    assert rig.secrets.all()["KEY"].value == KEY
    assert rig.conversation.messages[0].text == "my key is [secret KEY]"
    assert json.dumps(KEY)[1:-1] not in rig.conversation.path.read_text()


def test_set_secret_stores_nothing_without_a_value(rig):
    assert "tyke secret set KEY" in rig("set_secret", name="KEY").text
    assert "tyke secret set KEY" in rig("set_secret", name="KEY", value="made-up-key").text
    rig.answers = [Answer("yes", ""), Answer("yes", "ab")]
    assert "gave no KEY" in rig("set_secret", name="KEY").text
    assert "4 characters" in rig("set_secret", name="KEY").text
    assert not rig.secrets.all()


def test_remember_appends_one_line_and_keeps_the_rest(rig, ws):
    rig.mode = "ask"
    skills.install(ws, "remember")
    (ws / "MEMORY.md").write_bytes(b"# M\xe9mo\r\n- old")
    for _ in range(2):
        assert rig("remember", fact="Ada likes\n# tea").status == "ok"
    assert rig("remember", fact=" ").status == "error"
    assert (ws / "MEMORY.md").read_bytes() == b"# M\xe9mo\r\n- old\r\n- Ada likes # tea\r\n"


def test_a_folders_skills_can_be_listed_and_installed_without_an_agent(ws):
    assert skills.install(ws, "arxiv").proxy
    assert list(skills.installed(ws)) == ["arxiv"]
    with pytest.raises(UsageError):
        skills.install(ws, "../format")
