"""The installed command, from a model's call to a request at a loopback site."""

import pytest
from scripted import call


def names(request):
    return [tool["function"]["name"] for tool in request["tools"]]


def test_a_skill_is_there_at_the_next_step_and_in_the_next_run(tyke, server, site, ws):
    (ws / "bob").mkdir()
    (ws / "bob/AGENT.md").write_text("You are Bob.")
    assert tyke("secret", "set", "KEY", "--host", "127.0.0.1", stdin="hush-hush").returncode == 0
    request = {"url": site.page("/say", "heard hush-hush") + "?k={{secrets.KEY}}&m={{input.m}}"}
    make = call(
        "create_skill", id="say", description="Say.", inputs=[{"name": "m"}], request=request
    )
    server.script(make, call("say", m="a&b"), "Said.", call("say", m="c"), "Again.")
    flags = ("-y", "--offline", "--allow-host", "127.0.0.1")
    assert [tyke("bob", "go on", *flags).stdout for _ in range(2)] == ["Said.\n", "Again.\n"]
    assert ["say" in names(request) for request in server.requests[:2]] == [False, True]
    assert [sent.target for sent in site.requests] == [
        "/say?k=hush-hush&m=a%26b",
        "/say?k=hush-hush&m=c",
    ]
    assert "hush-hush" not in str(server.requests)
    assert tyke("undo").returncode == 0
    assert not (ws / "bob/skills/say.md").exists()


@pytest.mark.parametrize("words", ["my key is", "x" * 60], ids=["whole", "at the label's end"])
def test_a_pasted_secret_is_left_in_no_file_but_the_store(tyke, server, tmp_path, words):
    key = "hush-hush-1234"
    calls = [call("write_file", path="a", content="a"), call("set_secret", name="KEY", value=key)]
    todos = [{"content": key, "status": "pending"}]
    server.script([*calls, call("todo", todos=todos)], "Stored.")
    assert tyke(f"{words} {key}", "-y", "--tools", "+grow,+todo").returncode == 0
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path.name for path in files if b"hush-hush" in path.read_bytes()] == ["secrets.json"]
    assert "hush-hush" not in str(server.requests[1])


def test_search_is_a_direct_call(tyke, site):
    site.page("/search", {"results": [{"title": "Owl", "url": "https://a.test"}]})
    done = tyke("search:barn owls", "--offline", env={"SEARXNG_URL": site.url})
    assert (done.returncode, done.stdout) == (0, "1. Owl\n   https://a.test\n")


def test_scraping_says_nothing_on_stderr(tyke, server, site):
    server.script(call("scrape_page", url=site.page("/", "<p>Owls", kind="text/html")), "Read.")
    done = tyke("read it", "-q", "--offline", "--allow-host", site.host)
    assert (done.stdout, done.stderr) == ("Read.\n", "")
    assert server.requests[1]["messages"][-1]["content"] == "Owls"


def test_agent_skills_are_listed_in_the_prompt_and_loaded_on_demand(tyke, server, ws):
    (ws / ".agents/skills/tea").mkdir(parents=True)
    (ws / ".agents/skills/tea/SKILL.md").write_text("---\ndescription: Brews.\n---\nWarm the pot.")
    server.script(call("load_skill", name="tea"), "Done.")
    assert tyke("make tea").returncode == 0
    assert "- tea: Brews." in str(server.requests[0])
    assert ["Warm the pot." in str(request) for request in server.requests] == [False, True]
