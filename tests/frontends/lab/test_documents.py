"""Documents in and out of the page, and what the agent is told of the page's buttons."""

import base64
import io
import json
import zipfile

import pytest
import samples
from labs import GROWN, Client, zipped
from playwright.sync_api import expect
from scripted import call

from tyke.documents.read.document import from_text
from tyke.frontends.lab.documents import passage

LONG = "".join(f"Hive {n} is calm.\n\n" for n in range(2000)) + "The queen was\nmarked in June.\n"


def encoded(data):
    return base64.b64encode(data).decode()


def test_a_dropped_document_is_asked_about_and_its_source_opens(local, model):
    page = local.page
    local.upload()
    local.drop("short.pdf", samples.pdf("Honey costs nine pounds."))
    local.drop("long notes.txt", LONG.encode())
    local.drop("unwanted.txt", b"Nothing to see.")
    local.press("Leave unwanted.txt out of the message")
    expect(local.visit().page.locator("#attached button")).to_have_count(2)
    model.script(call("search_files", query="queen marked"), "In June.")
    local.say("When was the queen marked?")
    sent = model.requests[0]["messages"][-1]["content"]
    assert "Honey costs nine pounds." in sent and "(see documents/long notes.txt)" in sent
    assert "is calm" not in sent and "Nothing to see" not in sent
    expect(page.locator("#attached")).to_be_hidden()
    expect(local.log).not_to_contain_text("Honey costs")
    local.visit().page.click("#log .chips button")
    expect(page.locator("dialog mark")).to_contain_text("marked in June")
    expect(page.locator("dialog mark")).to_be_in_viewport()


def test_what_the_agent_made_is_shown_and_downloaded(local, model, home):
    page = local.page
    local.upload(GROWN | {"s.csv": "shop,sales\nNorth,3\nSouth,5\n", "CLAUDE.md": "Old."})
    letter = call("write_file", path="letter.docx", content="# Dear Bo")
    model.script([letter, call("query_table", path="s.csv", save_as="c.png")], "Done.")
    local.say("Make them.")
    with local.downloading() as got:
        local.press("Download letter.docx")
    assert b"Dear Bo" in zipfile.ZipFile(io.BytesIO(got)).read("word/document.xml")
    local.open("c.png")
    expect(page.locator("#picture img")).to_have_js_property("naturalWidth", 1170)
    with local.downloading() as got:
        local.press("Download file")
    assert got == (home / "c.png").read_bytes()
    local.open("CLAUDE.md")
    expect(page.locator("#picture")).to_be_hidden()
    local.press("Delete")
    local.press("Delete", "dialog")
    expect(page.locator('#tree [title="CLAUDE.md"]')).to_have_count(0)


@pytest.mark.parametrize(
    ("page", "line", "quote", "wanted"),
    [
        (2, 3, "The fee is 5.", (2, "The fee is 5\n\n", "The *fee*\nis 5", True)),
        (0, 9, "then more", (2, "The fee is 5\n\nThe *fee*\nis 5, ", "then more", True)),
        (2, 3, "Fee: 2030 = 5", (2, "The fee is 5\n\n", "The *fee*", False)),
    ],
)
def test_a_passage_is_found_by_its_words_or_else_by_its_line(page, line, quote, wanted):
    document = from_text(["Cover", "The fee is 5\n\nThe *fee*\nis 5, then more"], paged=True)
    found = passage(document, page, line, quote)
    assert (found["page"], found["before"], found["marked"], found["found"]) == wanted


@pytest.mark.parametrize("password", [None, "sesame"])
def test_undo_takes_the_last_change_and_the_agent_is_told_once(serve, model, password):
    client = Client(serve(*(["--password", password] if password else [])), password)

    def files():
        return sorted(next(client.events())["files"])

    client.ask("upload", data=encoded(zipped(GROWN)))
    model.script(call("write_file", path="NEW.md", content="new"), "Done.", "Yes.", "Yes.")
    client.say("Write it.")
    before = files()
    for request, args in (
        ("install", {"id": "weather"}),
        ("add_document", {"name": "a.txt", "data": encoded(b"a")}),
        ("rename", {"path": "NEW.md", "to": "old/NEW.md"}),
        ("delete", {"path": "IDENTITY.md"}),
    ):
        assert "error" not in client.ask(request, **args) and files() != before
        assert client.ask("send", text="/undo") == {} and files() == before
    client.ask("send", text="/undo")
    client.say("Is it there?")
    client.say("Sure?")
    told, again = (request["messages"][-1]["content"] for request in model.requests[-2:])
    assert "undid the changes to NEW.md" in told and "installed your skill weather" in told
    assert "undid" not in again

    client.ask("upload", data=encoded(zipped({"AGENT.md": "Another."})))
    client.ask("send", text="/undo")
    assert files() == sorted(GROWN) and "Be brief" in json.dumps(
        client.ask("read", path="AGENT.md")
    )
