"""What is particular to the exported site: its runtime, its storage and its own network."""

import json
import os
import re
import tarfile

import labs
import pytest
import samples
from labs import GROWN, skill
from playwright.sync_api import expect
from scripted import call, fault, ollama, stall

from tyke.core.errors import TykeError
from tyke.frontends.lab import runtime

KEY = "sk-visitor-key-0123456789"


def test_every_provider_is_called_from_the_page_and_the_key_goes_nowhere_else(hosted, model, host):
    hosted.upload()
    wires = {
        "openai:mock": ("OPENAI_BASE_URL", "OPENAI_API_KEY"),
        "openai-responses:mock": ("OPENAI_BASE_URL", "OPENAI_API_KEY"),
        "anthropic:mock": ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
        "gemini:mock": ("GEMINI_BASE_URL", "GEMINI_API_KEY"),
    }
    hosted.choose(
        OLLAMA_HOST=model.url,
        **{address: model.url for address, _ in wires.values()},
        **{key: KEY for _, key in wires.values()},
    )
    model.script(fault(503))  # the wait before a retry must let the worker go on
    for name in [*wires, "ollama:mock"]:
        hosted.choose(model=name)
        model.script([call("calc", expression="6*7"), call("list_files")], f"42, says {name}.")
        hosted.say("Go")
        expect(hosted.log).to_contain_text(f"42, says {name}.")
        assert (KEY in str(model.headers[-1])) == (name in wires)
    model.models["plain:latest"] = ollama.shown(["completion"])  # so its calls are guided
    model.script('"answer"', "Hello, says a small model.")
    hosted.choose(model="ollama:plain")
    hosted.say("Hello")
    expect(hosted.page.locator(".prose").last).to_have_text("Hello, says a small model.")
    expect(hosted.page.locator(".call.is-ok")).to_have_count(10)
    assert not model.broken
    assert any("anthropic-dangerous-direct-browser-access" in each for each in model.headers)

    def carries_key(request):
        return KEY in f"{request.url}{request.headers}{request.post_data}"

    def origins(requests):
        return {"/".join(request.url.split("/")[:3]) for request in requests}

    assert origins(hosted.requests) == {host.url, model.url}
    assert origins(filter(carries_key, hosted.requests)) == {model.url}
    assert all(each.method == "GET" and KEY not in str(each.headers) for each in host.requests)


def test_a_small_model_answers_from_a_dropped_document(hosted, model):
    hosted.upload()
    model.models["plain:latest"] = ollama.shown(["completion"])
    hosted.choose(model="ollama:plain", OLLAMA_HOST=model.url)
    hosted.drop("hive.pdf", samples.pdf("The queen was marked in June."))
    expect(hosted.page.locator("#attached")).to_contain_text("hive.pdf")
    said = {"quote": "marked in June", "answer": "June"}
    model.script(*map(json.dumps, ["answer look", said, "yes"]))
    hosted.say("When was the queen marked?")
    expect(hosted.page.locator(".prose").last).to_contain_text("Source: documents/hive.pdf")
    hosted.page.click("#log .chips button")
    expect(hosted.page.locator("dialog mark")).to_have_text("The queen was marked in June")


def test_what_a_browser_cannot_call_points_to_the_local_lab(hosted, model, api):
    page, url = hosted.page, api.page("/notes", "Noted.")
    skills = {"skills/shy.md": skill(url), "skills/far.md": skill(url, "proxy: true")}
    hosted.upload(GROWN | skills)
    hosted.choose(hosts=api.host)
    model.script([call("shy", note="a"), call("far", note="b"), call("bash", command="ls")], "No.")
    hosted.say("Try them.")
    notes = [re.compile(f"{cause}.*tyke lab ./FOLDER") for cause in ("CORS", "far needs the local")]
    expect(page.locator(".note.warn")).to_have_text(notes)
    expect(page.locator(".call:is(.is-error, .is-denied)")).to_have_count(3)
    assert [request.method for request in api.requests] == ["OPTIONS"]
    assert re.search("ntfy.*Open-Meteo.*local lab.*Notion", json.dumps(model.requests[0]))
    offered = {tool["function"]["name"] for tool in model.requests[0]["tools"]}
    assert "create_skill" in offered and offered.isdisjoint(["bash", "define_tool"])

    hosted.choose(model="ollama:mock", OLLAMA_HOST=api.url)
    page.fill("#words", "Hello")
    hosted.press("Send")
    expect(page.locator(".note.error")).to_contain_text("OLLAMA_ORIGINS=http://127.0.0.1:")
    hosted.press("Hosted · browser only")
    expect(page.locator("dialog")).to_contain_text("tyke lab ./FOLDER")


def test_a_reload_keeps_everything_and_a_second_tab_takes_over(hosted, model):
    hosted.choose(OPENAI_API_KEY=KEY)
    model.script(*labs.JOURNEY[0][1][:2], stall("Thank y"))
    hosted.start(labs.JOURNEY[0][0])
    expect(hosted.page.locator(".call.is-ok")).to_be_visible()
    expect(hosted.page.locator("#live")).to_contain_text("Thank y")
    hosted.visit()
    expect(hosted.log).to_contain_text(re.compile("I keep bees.*Thank y.*Stopped", re.DOTALL))

    second = labs.Person(hosted.page.context.new_page()).visit(hosted.page.url)
    expect(hosted.page.locator("#problem")).to_contain_text("open in another tab")
    hosted.clear()
    expect(hosted.page.locator(".toast")).to_contain_text("not running in this tab")
    model.script(labs.label("neither"), "Still here.")
    second.say("Hello")
    assert "Ada keeps bees." in model.requests[-1]["messages"][0]["content"]
    assert "I keep bees" in second.storage() and KEY in model.headers[-1]["authorization"]


@pytest.mark.skipif(bool(labs.FIREFOX), reason="Only Chromium lets a test set the quota.")
def test_a_full_store_says_so_and_catches_up_when_there_is_room(newcomer, host):
    person = newcomer()
    devtools = person.page.context.new_cdp_session(person.page)

    def allow(size):
        devtools.send("Storage.overrideQuotaForOrigin", {"origin": host.url, "quotaSize": size})

    allow(100_000)
    person.visit(f"{host.url}/some/sub%20path/")
    person.upload(GROWN | {"noise.bin": os.urandom(500_000)})
    expect(person.page.locator("#problem")).to_contain_text("storage is full")
    assert len(person.download()) > 500_000
    allow(10**8)
    person.clear()
    expect(person.page.locator("#problem")).to_be_hidden()
    assert "Name: Pip" in person.storage()


def test_the_page_shows_before_the_runtime_and_a_browser_without_jspi_is_told(newcomer, host):
    slow, old = newcomer().page, newcomer().page
    slow.context.route("**/pyodide/*", lambda route: None)
    slow.goto(f"{host.url}/some/sub%20path/")
    expect(slow.locator("#live")).to_contain_text("Starting")
    old.add_init_script("delete WebAssembly.Suspending")
    old.goto(slow.url)
    expect(old.locator("#problem")).to_contain_text("JSPI")


def test_a_password_gates_a_site_that_starts_with_the_leaders_choices(
    newcomer, pyodide, stack, ws, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    (ws / "pip").mkdir()
    for name, text in GROWN.items():
        (ws / "pip" / name).write_text(text)
    labs.export(ws / "site", ws / "pip", "--password", "sesame", "-m", "gemini:chosen")
    assert not re.search(f"sesame|{KEY}|{ws}", (ws / "site/site.json").read_text())
    person = newcomer()
    person.page.goto(stack.enter_context(labs.static_host(ws / "site")).url)
    for guess, sign in (("wrong", ".toast:text('Wrong')"), ("sesame", "#name:text('Pip')")):
        person.page.get_by_label("password").fill(guess)
        person.press("Enter")
        person.page.wait_for_selector(sign)
    expect(person.page.locator("#model")).to_have_text("gemini:chosen")


def test_pyodide_comes_from_the_users_registry_once_and_is_checked(
    pyodide, api, tyke, ws, tmp_path, monkeypatch
):
    with tarfile.open(package := ws / "pyodide.tgz", "w:gz", compresslevel=1) as archive:
        archive.add(pyodide.resolve(), "package")
    path = f"/npm/pyodide/-/pyodide-{runtime.VERSION}.tgz"
    for name in [name for name in os.environ if name.lower().startswith("npm_")]:
        monkeypatch.delenv(name)

    def export():
        return tyke("lab", "--export", "site", env={"PATH": ""})

    (tmp_path / "home/.npmrc").write_text(f'; mine\r\nregistry = "{api.url}/npm/"\r\n')
    api.page(path, package.read_bytes()[:-200_000])
    assert "checksum" in export().stderr and not (ws / "site").exists()
    api.page(path, package.read_bytes())
    assert export().returncode == export().returncode == 0 and len(api.requests) == 2
    assert sum(file.stat().st_size for file in (ws / "site").rglob("*")) < 17_000_000

    assert runtime.files(package, True, print).keys() == runtime.SHA256.keys()
    with pytest.raises(TykeError, match="Cannot read"):
        runtime.files(ws, True, print)
    monkeypatch.setenv("NPM_CONFIG_REGISTRY", f"{api.url}/other")
    assert runtime.registry() == f"{api.url}/other"


def test_with_no_npm_set_up_pyodide_comes_from_its_cdn(pyodide, stack, monkeypatch):
    for name in [name for name in os.environ if name.lower().startswith("npm_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(runtime, "CDN", stack.enter_context(labs.static_host(pyodide)).url)
    fetched = runtime.files(None, False, print)
    assert fetched.keys() == runtime.SHA256.keys() and runtime.files(None, True, print) == fetched
