"""The page in Chromium. Tests that take `person` run against the server and under Pyodide."""

import io
import json
import re
import threading
import zipfile
from pathlib import Path

from labs import GROWN, JOURNEY
from playwright.sync_api import expect
from scripted import call, fault, reply, stall, think

from tyke.core import loop

SECRET, KEY = "hunter2-hunter2-wxyz", "sk-visitor-key-0123456789"
CUT_OR_SMALL = """[...document.querySelectorAll("button, h1, h2, #saved")]
    .filter((each) => each.offsetParent)
    .filter((each) => each.scrollWidth > each.clientWidth + 1
        || (each.tagName === "BUTTON" && each.offsetHeight < 44))
    .map((each) => each.textContent)"""


def system(request):
    return request["messages"][0]["content"]


def test_the_whole_journey_raises_an_agent_that_the_command_line_runs(person, model, tyke, ws):
    page = person.page
    expect(page.locator(".greeting")).to_contain_text("Who are you?")
    for done, (words, script) in enumerate(JOURNEY, 1):
        model.script(*script)
        person.say(words)
        expect(page.locator("#pips :is(.done, .skipped)")).to_have_count(done)
    for path in ("USER.md", "GOALS.md", "skills/remember.md", "skills/web_fetch.md"):
        expect(page.locator(f'#tree [title="{path}"]')).to_be_visible()
    expect(page).to_have_title("Pip · tyke lab")
    expect(page.locator("#words")).to_have_attribute("placeholder", "Talk to Pip")
    expect(page.locator(".agent > b").first).to_have_text("Pip")

    page.click("#journey")
    expect(page.locator("dialog")).to_contain_text("Pip is all grown up.")
    expect(page.locator("dialog li").last).to_have_text("7Do researchSkippedInstall")
    person.press("Install Phone notification")
    expect(page.locator('#tree [title="skills/ntfy.md"]')).to_be_attached()
    page.click(".ideas button")
    expect(page.locator("#words")).to_have_value(re.compile("^Remember"))
    person.open("GOALS.md")
    person.press("Delete")
    person.press("Delete", "dialog")
    person.clear()
    expect(page.locator(".greeting")).to_have_text("Hello, I am Pip. What shall we do?")

    zipfile.ZipFile(io.BytesIO(person.download())).extractall(ws)
    model.script("Buzz.")
    assert tyke("./pip", stdin="Who are you?").stdout == "Buzz.\n"
    assert "Ada keeps bees." in system(model.requests[-1])


def test_a_hand_edit_changes_the_next_request_and_the_xray_shows_it(person, model):
    page = person.page
    person.upload()
    model.script("Hello.", reply("Arr.", usage=(1234, 2)))
    person.say("One")
    person.open("IDENTITY.md")
    person.type("You talk like a pirate.")
    person.save()
    person.say("Two")
    assert ["pirate" in system(request) for request in model.requests] == [False, True]

    person.press("X-ray")
    assert json.loads(page.text_content(".raw")) == model.requests[1]
    expect(page.locator('.request mark[title="IDENTITY.md"]')).to_contain_text("like a pirate")
    expect(page.locator('.request mark[title="AGENT.md"]')).to_have_text("Be brief.")
    expect(page.locator(".legend .plus")).to_have_text(["+You talk like a pirate."])
    expect(page.locator(".legend .lead")).to_have_text("1,234 tokens")
    person.press("Turn 1, step 1")
    assert json.loads(page.text_content(".raw")) == model.requests[0]
    person.press("Close")

    person.open("/code/loop.py")
    person.type("spoilt", at="Control+Home")
    first_line = Path(loop.__file__).read_text().splitlines()[0]
    expect(page.locator(".cm-line").first).to_have_text(first_line)
    page.click('summary[title="/system"]')
    person.open("/system/write_file.md")
    expect(page.locator(".cm-content")).to_contain_text("write_file(path, content")


def test_a_created_skill_calls_an_api_with_a_secret_that_nothing_else_sees(person, model, api):
    page = person.page
    cors = {"Access_Control_Allow_Origin": "*", "Access_Control_Allow_Headers": "*"}
    url = api.page("/notes", "Noted.", **cors)
    person.upload()
    person.choose(hosts=api.host, OPENAI_API_KEY=KEY)
    request = {"method": "POST", "url": url, "headers": {"X-Key": "{{secrets.NOTES_KEY}}"}}
    request["body"] = {"note": "{{input.note}}"}
    inputs = [{"name": "note"}]
    model.script(
        call("create_skill", id="note", description="Post a note.", inputs=inputs, request=request),
        call("set_secret", name="NOTES_KEY"),
        call("note", note="bees swarmed"),
        "Posted.",
    )
    person.start("Learn to post notes.")
    expect(page.locator("#question h3")).to_contain_text("Create the skill note")
    person.press("Yes")
    expect(page.locator("#question [type=password]")).to_be_focused()
    expect(page.locator("#chat :is(input, textarea):visible")).to_have_count(1)
    page.keyboard.insert_text(SECRET)
    page.keyboard.press("Enter")
    expect(page.locator("#question h3")).to_contain_text("Send the secret")
    person.finish()

    [post] = [each for each in api.requests if each.method == "POST"]
    assert (post.headers["X-Key"], json.loads(post.body)) == (SECRET, {"note": "bees swarmed"})
    page.locator(".call summary").last.click()
    expect(page.locator(".call").last.get_by_text("Noted.")).to_be_visible()
    person.press("Settings", "header")
    expect(page.locator(".secret")).to_contain_text("NOTES_KEY …wxyz")
    expect(page.locator("[name=OPENAI_API_KEY]")).to_have_attribute("placeholder", "…6789")
    seen = page.content() + json.dumps(model.requests)
    person.press("View")
    expect(page.locator(".cm-content")).to_contain_text("{{secrets.NOTES_KEY}}")
    person.type(f"\n{SECRET} {KEY}")
    person.save()
    archive = zipfile.ZipFile(io.BytesIO(person.download("Download")))
    seen += "".join(archive.read(name).decode() for name in archive.namelist())
    assert "Post a note." in seen and SECRET not in seen and KEY not in seen

    person.press("Settings", "header")
    person.press("Delete", ".skill")
    person.press("Delete", "dialog.small")
    expect(page.locator('#tree [title="skills/note.md"]')).to_have_count(0)


def test_markup_in_replies_and_file_names_stays_text(person, model, api):
    page, tag = person.page, f"<img src={api.url}/a onerror=alert(1)>"
    person.upload()
    text = f"**Bold** {tag}\n\n<script>alert(2)</script>\n\n![cat]({api.url}/b) [x](javascript:1)"
    name = "<b>x<img src=x onerror=alert(3)>.md"
    model.script(call("write_file", path=name, content=tag), reply(think(tag), text))
    person.say(tag)
    answer = page.locator(".prose").last
    expect(answer.locator("strong")).to_have_text("Bold")
    expect(answer).to_contain_text(f"{tag}\n<script>alert(2)</script>")
    expect(answer.locator(f'[href="{api.url}/b"]')).to_have_text("[image: cat]")
    expect(answer.locator("[href^=javascript]")).to_have_count(0)
    expect(page.locator("#path")).to_have_text(name)
    person.press("X-ray")
    expect(page.locator(".request")).to_contain_text(tag)
    assert page.locator(":is(main, dialog) :is(img, script)").count() == 0
    assert not api.requests


def test_stop_ends_a_streaming_reply_a_silent_wait_and_a_question(person, model):
    page = person.page
    person.upload()
    waits = {
        "#live .prose:has-text('Once upon')": stall("Once upon a time"),
        "#question .plus:has-text('+milk')": call("write_file", path="a.txt", content="milk"),
        "#live :text('Pip is thinking')": stall(),
    }
    for count, (sign, item) in enumerate(waits.items(), 1):
        model.stalled.clear()
        model.hung_up.clear()
        model.script(item)
        person.start("Go")
        page.wait_for_selector(sign)
        assert "question" in sign or model.stalled.wait(30)
        person.press("Stop")
        expect(person.log.get_by_text("Stopped.", exact=True)).to_have_count(count)
        assert "question" in sign or model.hung_up.wait(30)
    model.script(call("write_file", path="a.txt", content="milk"), "As you like.")
    person.start("Again")
    page.fill("#question input", "not now")
    person.press("No")
    expect(person.log).to_contain_text("As you like.")
    assert "not now" in model.requests[-1]["messages"][-1]["content"] and not model.broken
    expect(page.locator('#tree [title="a.txt"]')).to_have_count(0)


def test_when_both_change_a_file_neither_change_is_lost(person, model):
    page, saved = person.page, threading.Event()
    person.upload(GROWN | {"GOALS.md": "- one\n"})
    person.open("GOALS.md")
    person.type("- typed first\n", at="Control+Home")
    model.script(call("write_file", path="GOALS.md", content="- one\n- two\n"), "Done.")
    person.say("Add a goal, while I have not saved.")
    person.save()
    expect(page.locator(".cm-line")).to_have_text(["- typed first", "- one", "- two", ""])

    late = call("write_file", path="GOALS.md", content="- typed first\n- one\n- two\n- three\n")
    added = call("write_file", path="GOALS.md", content="- three", append=True)  # once refused
    model.script(lambda body: saved.wait(30) and late, added, "Done.")
    person.start("Add another, while I save.")
    person.type("- saved meanwhile\n")
    person.save()
    saved.set()
    person.finish()
    lines = ["- typed first", "- one", "- two", "- saved meanwhile", "- three", ""]
    expect(page.locator(".cm-line")).to_have_text(lines)


def test_restart_wipes_everything_after_a_confirmation(person, model, tmp_path):
    page = person.page
    person.choose(OPENAI_API_KEY=KEY)
    person.press("Settings", "header")
    page.get_by_label("Secret's name").fill("TOKEN")
    page.get_by_label("Secret's value").fill(SECRET)
    person.press("Add")
    expect(page.locator(".secret")).to_have_count(1)
    person.press("Close")
    page.click("#journey")
    person.press("Install remember")
    page.keyboard.press("Escape")
    model.script(*JOURNEY[0][1][:2], stall("Thanks"))
    person.start(JOURNEY[0][0])
    assert model.stalled.wait(30)

    person.press("Restart")
    page.keyboard.press("Escape")
    expect(page.locator("#pips .done")).to_have_count(2)
    person.press("Restart")
    person.press("Wipe everything")
    expect(page.locator("#path")).to_have_text("AGENT.md")
    expect(page.locator("#pips .done")).to_have_count(0)
    stored = person.storage() + "".join(
        path.read_bytes().decode("latin-1") for path in tmp_path.glob("tyke/**/*") if path.is_file()
    )
    assert "waiting to be raised" in stored
    assert not re.search(f"{KEY}|{SECRET}|bees|USER.md|remember", stored)
    person.visit()
    expect(page.locator(".greeting")).to_contain_text("I am new")


def test_a_saved_chart_is_shown_and_outlives_a_reload(local, model, home):
    local.upload()
    (home / "s.csv").write_text("shop,sales\nNorth,3\nSouth,5\n")
    model.script(call("query_table", path="s.csv", save_as="c.png"), "Done.")
    local.say("Chart it.")
    local.visit()
    picture = local.page.get_by_alt_text("Saved a bar chart of 2 rows to c.png.")
    expect(picture).to_have_js_property("naturalWidth", 1170)


def test_a_reload_in_mid_turn_loses_nothing(local, model):
    page = local.page
    local.upload()
    model.script(call("write_file", path="a.txt", content="milk"), stall("Half a sentence"))
    local.start("Write it down.")
    page.wait_for_selector("#question form")
    local.type("Unsaved words")
    page.fill("#words", "Unsent words")
    local.visit()
    expect(page.locator("#question .plus")).to_have_text("+milk")
    expect(page.locator(".cm-content")).to_contain_text("Unsaved words")
    expect(page.locator("#words")).to_have_value("Unsent words")
    local.press("Yes")
    expect(page.locator("#live")).to_contain_text("Half a sentence")
    local.visit()
    expect(page.locator("#live")).to_contain_text("Half a sentence")
    expect(page.locator(".call")).to_contain_text("done")
    expect(page.locator(".person")).to_contain_text("Write it down.")
    assert len(model.requests) == 2


def test_the_tree_follows_another_program_and_a_broken_header_can_be_fixed(local, model, home):
    page = local.page
    (home / "IDENTITY.md").write_text("Name: Zed\n")
    (home / "AGENT.md").write_text("---\ntools: [a\n---\n")
    expect(page.locator("#name")).to_have_text("Zed")
    expect(page.locator("#problem")).to_contain_text("AGENT.md, line 2")
    page.fill("#words", "Hello")
    local.press("Send")
    expect(page.locator(".toast")).to_contain_text("AGENT.md, line 2")
    expect(page.locator("#words")).to_have_value("Hello")
    local.open("AGENT.md")
    page.click(".cm-content")
    page.keyboard.press("Control+a")
    page.keyboard.press("Delete")
    local.type("Be brief.")
    local.save()
    expect(page.locator("#problem")).to_be_hidden()
    model.script(fault(401, "Bad key"))
    local.say("Hello")
    local.press("Open Settings")
    expect(page.locator("dialog h2")).to_have_text("Settings")


def test_a_models_download_shows_progress(local, api):
    def pull(handler):
        line = {"status": "pulling", "digest": "a", "total": 9 * 10**8, "completed": 3 * 10**8}
        handler.reply(200, {"Content-Length": None}, json.dumps(line).encode() + b"\n")
        api.closing.wait()

    api.page("/api/show", {"error": "model 'absent' not found"}, 404)
    api.routes["/api/pull"] = pull
    local.choose(model="ollama:absent", OLLAMA_HOST=api.url)
    local.page.fill("#words", "Hello")
    local.press("Send")
    local.press("Yes")
    expect(local.page.locator("#live")).to_contain_text("300 of 900 MB")
    local.visit()
    expect(local.page.locator("#live progress")).to_have_js_property("value", 3 * 10**8)
    local.press("Stop")
    expect(local.page.locator("#words")).to_have_value("Hello")


def test_the_page_fits_a_phone_works_by_keyboard_and_loads_nothing_from_elsewhere(local):
    page = local.page
    local.upload(GROWN | {"A rather long name for a file.md": "text"})
    local.open("A rather long name for a file.md")
    for width, height in ((340, 640), (667, 330)):
        page.set_viewport_size({"width": width, "height": height})
        for pane in ("Files", "Editor", "Chat", "Menu"):
            page.locator("header").get_by_text(pane, exact=True).press("Enter")
            assert page.locator(f"section[aria-label={pane}]").is_visible() or pane == "Menu"
            assert page.evaluate(CUT_OR_SMALL) == []
            assert page.evaluate("document.documentElement.scrollWidth") == width
        assert page.locator("#scroll").bounding_box()["height"] > 200
    page.set_viewport_size({"width": 1200, "height": 700})
    page.press("#mode", "Enter")
    expect(page.locator("dialog")).to_contain_text("skills reach any API")
    page.keyboard.press("Escape")
    page.focus("#mode")
    reached = set()
    for _ in range(30):
        page.keyboard.press("Tab")
        reached.add(page.evaluate("document.activeElement.id || document.activeElement.title"))
    assert {"journey", "restart", "AGENT.md", "code", "words", "send"} <= reached
    assert {request.url.split("/")[2] for request in local.requests} == {page.url.split("/")[2]}


def test_a_silent_model_is_explained_and_errors_name_the_pages_controls(local, model):
    page = local.page
    local.upload()
    page.clock.install()
    model.script(stall(), fault(404, "The model `mock` does not exist"))
    local.start("Hello")
    assert model.stalled.wait(30)
    expect(page.locator("#waiting")).to_contain_text(re.compile(r"Pip is thinking… \d+ s"))
    page.clock.fast_forward(45_000)
    expect(page.locator("#waiting .warn")).to_contain_text(
        re.compile(f"{model.url}.*Stop.*Settings")
    )
    local.press("Stop")
    local.say("Hello")
    expect(local.log.locator(".error")).to_contain_text("model in Settings.")


def test_an_agent_delegates_and_a_name_that_is_taken_is_pointed_out(local, model, home):
    local.upload(GROWN | {"AGENT.md": "---\nagents: [bob]\n---\nAsk Bob."})
    model.script(call("bob", task="Say hi"), "Hi from Bob.", "Bob says hi.")
    local.say("Ask Bob")
    assert model.requests[-1]["messages"][-1]["content"] == "Hi from Bob."
    (home / "IDENTITY.md").write_text("Name: Bob")
    expect(local.log).to_contain_text("Another agent is called Bob")
    (home / "IDENTITY.md").write_text("Name: Dr. Bob")
    expect(local.page.locator("#name")).to_have_text("Dr. Bob")


def test_the_journeys_buttons_need_no_model(local, model):
    page = local.page
    for done, choice in enumerate(["Skip"] * 4 + ["Yes", "No", "Skip"], 1):
        local.press(choice, "#choices")
        expect(page.locator("#pips :is(.done, .skipped)")).to_have_count(done)
        expect(page.locator("#choices:visible", has_text=f"Step {done} ")).to_have_count(0)
    expect(local.log).to_contain_text("all grown up")
    expect(page.locator('#tree [title^="skills/"]')).to_have_text(["remember.md"])
    assert not model.requests
