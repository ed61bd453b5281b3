"""A workshop's visitors: who gets which agent, and whose keys are used."""

import base64
import hmac
import io
import json
import zipfile

import labs
from labs import JOURNEY, Client
from playwright.sync_api import expect
from scripted import call

PASSWORD, HOST_KEY = "open sesame", "host-key-of-no-known-shape"


def test_visitors_are_kept_apart_and_each_finds_their_agent_again(newcomer, model, ws):
    ada, bo = newcomer(), newcomer()
    with labs.served("--password", PASSWORD, cwd=ws) as url:
        second_tab = labs.Person(ada.page.context.new_page())
        second_tab.page.goto(url)
        ada.sign_in(url, "wrong").page.wait_for_selector(":text('Wrong password.')")
        ada.sign_in(None, PASSWORD)
        model.script(*JOURNEY[0][1], labs.label("neither"), "Hello.")
        ada.say(JOURNEY[0][0])
        expect(second_tab.sign_in(None, PASSWORD).log).to_contain_text("I keep bees")
        bo.sign_in(url, PASSWORD).say("Hello")
        assert "bees" not in json.dumps(model.requests[-1]) + bo.page.content()
        bo.press("Restart")
        bo.press("Wipe everything")
        expect(bo.page.locator(".greeting")).to_be_visible()
        ada.press("Recovery code")
        code = ada.page.inner_text("dialog .code")

    with labs.served("--password", PASSWORD, cwd=ws) as moved:
        expect(ada.visit(moved).log).to_contain_text("I keep bees")
        bo.visit(moved).press("Recovery code")
        bo.page.click("dialog a")
        bo.sign_in(None, PASSWORD, "2222-2222-2222").page.wait_for_selector(
            ":text('No agent here')"
        )
        bo.sign_in(None, PASSWORD, code.lower().replace("-", " ")).open("USER.md")
        expect(bo.page.locator(".cm-content")).to_contain_text("Ada keeps bees.")

        # With a key of their own and no model, the host's key is not used in its place.
        ada.press("Settings", "header")
        ada.page.fill("[name=OPENAI_API_KEY]", "sk-visitor-key-0123456789")
        ada.press("Save settings")
        expect(ada.page.locator("dialog .toast")).to_contain_text("no model for it")
        ada.press("Close")
        ada.page.fill("#words", "Pip")
        ada.press("Send")
        expect(ada.log.locator(".error")).to_contain_text("no model for it")
        assert len(model.requests) == 5


def test_an_agent_stored_without_a_recovery_code_gets_one(serve, tmp_path):
    name = hmac.new(PASSWORD.encode(), b"old-token", "sha256").hexdigest()[:32]
    (home := tmp_path / "tyke/workshop" / name / "agent").mkdir(parents=True)
    (home / "AGENT.md").write_text("Mine.")
    url = serve("--password", PASSWORD)
    code = json.loads((home.parent / "visitor.json").read_text())["values"]["recovery_code"]
    again = Client(url, PASSWORD, code)
    assert again.ask("read", path="AGENT.md")["text"] == "Mine."
    assert next(again.events())["recovery_code"] == code
    assert not Client(url, "wrong", code).cookie


def test_the_hosts_keys_are_masked_in_a_starter(serve, pyodide, ws, tyke):
    (ws / "pip").mkdir()
    (ws / "pip/AGENT.md").write_text("Hello.")
    (ws / ".env").write_text("GEMINI_API_KEY=dotenv-key-of-the-host")
    (ws / "pip/NOTES.md").write_text(f"{HOST_KEY} dotenv-key-of-the-host", "utf-16")
    masked, env = "[secret OPENAI_API_KEY] [secret GEMINI_API_KEY]", {"OPENAI_API_KEY": HOST_KEY}
    visitor = Client(serve("pip", "--password", PASSWORD, env=env), PASSWORD)
    assert visitor.ask("read", path="NOTES.md")["text"] == masked

    flags = ["--pyodide", pyodide, "-s", HOST_KEY, "--max-cost", "1"]
    done = tyke("lab", "pip", "--export", "site", *flags, env=env)
    assert "NOTES.md is masked" in done.stderr and "cannot apply --max-cost," in done.stderr
    site = (ws / "site/site.json").read_text()
    starter = zipfile.ZipFile(io.BytesIO(base64.b64decode(json.loads(site)["seed"])))
    assert starter.read("agent/NOTES.md").decode("utf-16") == masked and HOST_KEY not in site


def test_a_visitor_is_told_that_a_secret_goes_to_the_hosts_machine(workshop, model):
    workshop.upload()
    model.script(call("set_secret", name="TOKEN"), "Done.")
    workshop.start("Store my token.")
    expect(workshop.page.locator("#question")).to_contain_text("stored on the host's machine")
