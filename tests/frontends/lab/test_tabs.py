"""Several tabs of one browser, and several people at one computer."""

from urllib.parse import urlsplit

import labs
from labs import Client
from playwright.sync_api import expect
from shell_context import eventually

from tyke.frontends.lab.deployment import private_folder


def another_tab(person):
    return labs.Person(person.page.context.new_page()).visit(person.page.url)


def test_a_tab_cannot_touch_the_agent_that_took_its_port(newcomer, model, ws):
    with labs.served("./first", cwd=ws) as url:
        old = newcomer().visit(url)
        old.press("Restart")
    with labs.served("./second", "--port", urlsplit(url).port, cwd=ws) as url:
        (ws / "second/USER.md").write_text("Bo")
        old.page.context.request.get(url)  # which gives the browser the new cookie
        old.press("Wipe everything")
        expect(old.page.locator("#problem")).to_contain_text("another agent")
        assert (ws / "second/USER.md").exists()
        old.press("Reload")
        expect(old.page.locator('#tree [title="USER.md"]')).to_be_visible()


def test_signing_out_or_in_as_another_shuts_every_tab(workshop, model):
    url, other = workshop.page.url, another_tab(workshop)
    workshop.upload()
    [cookie] = workshop.page.context.cookies()
    workshop.press("Sign out")
    code = workshop.page.inner_text("dialog .code")
    workshop.press("Sign out", "dialog")
    expect(other.page.locator("#problem")).to_contain_text("signed out")
    expect(other.page.locator("main")).to_be_hidden()
    stolen = {"Cookie": f"{cookie['name']}={cookie['value']}"}
    assert Client(url).http("GET", "/", **stolen).status == 401

    workshop.sign_in(None, "sesame")
    expect(workshop.page.locator("#name")).to_have_text("No name yet")
    other.visit(f"{url}").page.goto(f"{url}?recover")
    other.sign_in(None, "sesame", code)
    expect(other.page.locator("#name")).to_have_text("Pip")
    expect(workshop.page.locator("#problem")).to_contain_text("another agent")


def test_seven_tabs_can_send_and_an_old_draft_gives_way(local, model, home):
    local.upload()
    local.open("IDENTITY.md")
    local.type("You are")
    local.page.fill("#words", "Hel")
    drafts = private_folder(home) / "drafts.json"
    eventually(lambda: drafts.exists() and '"Hel"' in drafts.read_text())
    url, away = local.page.url, another_tab(local)
    local.page.goto("about:blank")
    *_, last = (another_tab(away) for _ in range(6))
    expect(last.page.locator(".cm-content")).to_contain_text("You are")
    last.type(" terse.\n")
    last.save()
    model.script("Hi.")
    last.say("Hello")
    for tab in (away, local.visit(url)):
        expect(tab.log).to_contain_text("Hi.")
        expect(tab.page.locator(".cm-content")).to_contain_text("You are terse.")
        expect(tab.page.locator("#saved")).to_have_text("Saved")
        expect(tab.page.locator("#words")).to_have_value("")
