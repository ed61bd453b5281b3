"""Settings are saved whole and travel whole, and an error goes to whoever can mend it."""

import json

import pytest
from labs import GROWN, Client
from playwright.sync_api import expect
from scripted import fault

from tyke.config.options import Options
from tyke.frontends.lab import carried

KEY = "sk-host-key-0123456789-QRST"


@pytest.fixture
def starter(ws):
    (ws / "pip").mkdir()
    for name, text in GROWN.items():
        (ws / "pip" / name).write_text(text)
    return ws / "pip"


def test_one_bad_field_saves_nothing_and_a_common_word_is_asked_about(local, model):
    page = local.page
    local.upload()
    model.script("Yes.")
    local.say("Buy bread")
    local.press("Settings", "header")
    page.fill("[name=model]", "openai:other")
    page.get_by_label("Secret's name").fill("not a name")
    page.get_by_label("Secret's value").fill("bread")
    local.press("Save settings")
    expect(page.locator("dialog.small")).to_contain_text("stands in the chat")
    local.press("Hide it and save")
    expect(page.locator(".toast")).to_contain_text("Nothing was changed")
    page.get_by_label("Secret's name").fill("WORD")
    page.fill("[name=OPENAI_API_KEY]", "kéy")
    local.press("Save settings")
    local.press("Hide it and save")
    expect(page.locator(".toast")).to_contain_text("no key has")
    page.fill("[name=OPENAI_API_KEY]", "")
    local.press("Save settings")
    local.press("Cancel")
    expect(local.visit().log).to_contain_text("Buy bread")
    expect(page.locator("#model")).to_have_text("openai:mock")


def test_a_starters_settings_serve_its_workshop_and_its_site(
    serve, model, starter, tyke, pyodide, ws
):
    owner, elsewhere = Client(serve("pip")), {"OPENAI_BASE_URL": "", "TYKE_MODEL": ""}
    chosen = {"model": "openai:chosen", "OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": KEY}
    for name, value in chosen.items():
        assert owner.ask("choose", name=name, value=value) == {}
    model.script("Hello.")
    Client(serve("pip", "--password", "sesame", "--offline", env=elsewhere), "sesame").say("Hi")
    assert model.requests[0]["model"] == "chosen" and KEY in model.headers[0]["authorization"]

    done = tyke("lab", "pip", "--export", "site", "--pyodide", pyodide, env=elsewhere)
    site = (ws / "site/site.json").read_text()
    options = json.loads(site)["options"]
    assert (options["model"], options["keys"]) == ("openai:chosen", {"OPENAI_BASE_URL": model.url})
    assert KEY not in site and "their own machine" in done.stderr


@pytest.mark.parametrize(
    "config",
    [
        'model = "lab:big"\n[endpoints]\nlab = "https://models.example/v1?key=hidden"',
        'model = "big"\nbase_url = "https://models.example/v1"\napi_key = "hidden-key"',
    ],
)
def test_an_endpoint_goes_into_a_site_without_its_key(config, tmp_path, ws):
    (tmp_path / "tyke").mkdir(exist_ok=True)
    (tmp_path / "tyke/config.toml").write_text(config)
    options = carried.into_site(ws / "none", ws, Options(), lambda event: None)
    assert options.model == "openai:big"
    assert options.keys == {"OPENAI_BASE_URL": "https://models.example/v1"}


def test_a_fault_of_the_hosts_model_is_for_the_host(serve, model, starter, capfd):
    client = Client(serve("pip", "--password", "sesame", env={"OPENAI_API_KEY": KEY}), "sesame")
    said = "Incorrect API key provided: sk-host-****QRST"
    model.script(fault(401, said), *[fault(503, said)] * 3)
    for _ in range(2):
        events = client.say("Hello")
        assert "Ask your host" in events[-1]["error"] and not events[-1]["fault"]
        assert "QRST" not in json.dumps(events)
    assert "Incorrect API key" in capfd.readouterr().err
