"""What earlier releases stored, and samples of the lab's own files, still open."""

import json
import shutil
from pathlib import Path

from labs import Client, label
from playwright.sync_api import expect

from tyke.frontends.lab.transcript import PageLog

SAMPLE = Path(__file__).parents[2] / "stored/v1/browser.json"
SEED = """([name, files]) => new Promise((done) => {
    const opening = indexedDB.open(name, 1);
    opening.onupgradeneeded = () => {
        const store = opening.result.createObjectStore("files");
        for (const path in files) store.put(new TextEncoder().encode(files[path]), path);
    };
    opening.onsuccess = () => done(opening.result.close());
})"""


def test_version_1_browser_storage_opens_with_its_files_chat_and_key(newcomer, host, model):
    person = newcomer()
    person.page.goto(f"{host.url}/some/sub%20path/licenses.txt")
    files = json.loads(SAMPLE.read_text().replace("MODEL_URL", model.url))
    person.page.evaluate(SEED, ["tyke-lab:/some/sub%20path/", files])
    person.visit(f"{host.url}/some/sub%20path/")
    expect(person.log).to_contain_text("Nice to meet you.")
    model.script(label("neither"), "Still here.")
    person.say("Hello")
    assert "Ada keeps bees." in model.requests[1]["messages"][0]["content"]
    assert model.headers[0]["authorization"] == "Bearer not-a-real-key-1234"


def test_a_visitors_version_1_files_open_after_the_lab_was_killed(serve, model, tmp_path):
    shutil.copytree(SAMPLE.with_name("visitor"), tmp_path / "tyke/workshop/folder")
    visitor = Client(serve("--password", "sesame"), "sesame", "2345-6789-ABCD")
    events = visitor.events()
    assert next(events)["drafts"] == {"message": "Unsent words"}
    shown = [event.get("text") or event["type"] for event in next(events)["events"]]
    assert shown == ["An earlier note.", "message", "Half a sen", "outcome"]
    model.script(label("neither"), "Hello.")
    visitor.say("Hi")
    assert "-An earlier prompt." in visitor.ask("xray")["steps"][-1]["parts"][0]["diff"]


def test_a_chat_opens_with_its_sources_and_what_the_agent_is_yet_to_be_told(ws):
    shutil.copy(SAMPLE.parents[1] / "v2/lab-chat.jsonl", ws / "chat.jsonl")
    log = PageLog(ws, print, str)
    assert (log.news, log.attached) == (["added documents/b.pdf"], ["documents/b.pdf"])
    assert log.replay()["events"][-1]["places"][0]["page"] == 2
