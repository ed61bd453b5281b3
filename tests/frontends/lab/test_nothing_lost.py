"""Undo, merges, drafts and confirmations, in Chromium. Each test covers several on one page."""

import io
import re
import threading
import zipfile

import labs
import pytest
import samples
from labs import GROWN
from playwright.sync_api import expect
from scripted import call, cut, fault, stall
from shell_context import eventually

from tyke.frontends.lab.deployment import private_folder

MONDAY, FRIDAY = "## Monday\n- feed the bees\n", "## Friday\n- feed the bees\n- check frost\n"


def test_a_turn_is_undone_and_redone_and_files_are_renamed_and_dropped(anyone, model):
    person, page, card = anyone, anyone.page, anyone.page.locator(".changes").first
    person.upload(GROWN | {"GOALS.md": "- mine\n", "OLD.md": "old\n"})
    edits = [
        call("write_file", path="GOALS.md", content="- its\n"),
        call("delete_file", path="OLD.md"),
    ]
    model.script(edits, "Done.", call("write_file", path="NEW.md", content="new\n"), "Done.")
    person.say("Tidy up.")
    person.say("Add a file.")
    person.open("GOALS.md")
    card.locator("summary").click()
    expect(card.locator(".file")).to_have_text(["GOALS.md", "OLD.md"])
    expect(card.locator(".minus")).to_have_text(["-- mine", "-old"])
    card.get_by_role("button", name="Undo").click()
    expect(page.locator(".cm-content")).to_have_text("- mine")
    expect(page.locator("#tree [title='OLD.md'], #tree [title='NEW.md']")).to_have_count(2)

    person.visit()
    card.get_by_role("button", name="Redo").click()
    expect(page.locator(".cm-content")).to_have_text("- its")
    person.type("- by hand")
    person.save()
    card.get_by_role("button", name="Undo").click()
    expect(card).to_contain_text("GOALS.md was left alone")
    page.fill("#words", "/undo")
    person.press("Send")
    expect(page.locator("#tree [title='NEW.md']")).to_have_count(0)
    assert len(model.requests) == 4

    person.type(", and unsaved")
    for name, sign in (
        ("IDENTITY", ".toast:text('already exists')"),
        ("PLAN", "#path:text('PLAN')"),
    ):
        if not page.is_visible("dialog"):
            person.press("Rename", "#tree")
        page.get_by_label("Name", exact=True).fill(name)
        person.press("Rename", "dialog")
        page.wait_for_selector(sign)
    expect(page.locator(".cm-content")).to_contain_text("- by hand, and unsaved")
    expect(page.locator("#tree [title='GOALS.md']")).to_have_count(0)

    person.drop("Hive notes.pdf", samples.pdf("The queen was marked in June."))
    person.open("documents/Hive notes.pdf")
    expect(page.locator(".cm-content")).to_contain_text("marked in June")
    expect(page.locator("#saved")).to_have_text("Read-only")
    model.script(call("search_files", query="queen marked"), "In June.")
    person.say("When was the queen marked?")
    assert "documents/Hive notes.pdf" in model.requests[-2]["messages"][-1]["content"]
    assert "marked in June" in model.requests[-1]["messages"][-1]["content"]


def test_edits_during_a_turn_survive_whatever_tool_the_agent_writes_with(local, model, home):
    page, diary, saved = local.page, home / "DIARY.md", threading.Event()
    local.upload(GROWN | {"DIARY.md": "# Diary\n"})
    local.open("DIARY.md")
    overwrite = call("bash", command=f"printf '%s' '# Diary\n{FRIDAY}' > DIARY.md")
    model.script(lambda body: saved.wait(30) and overwrite, "Done.")
    local.start("Add Friday.")
    local.type(MONDAY)
    local.save()
    saved.set()
    local.finish()
    assert diary.read_text() == f"# Diary\n{MONDAY}{FRIDAY}"
    expect(local.log).to_contain_text("both changes are kept")
    local.press("Undo")
    expect(page.locator(".changes")).to_contain_text("Undone")
    assert diary.read_text() == f"# Diary\n{MONDAY}"

    # Another editor saves while the question is open, and the agent then writes twice.
    again = call("write_file", path="DIARY.md", content="# Hives\n- one\n")
    model.script(call("bash", command="echo '# Hives' > DIARY.md"), again, "Done.")
    local.start("Start afresh.")
    page.wait_for_selector("#question form")
    diary.write_text(f"- from outside\n# Diary\n{MONDAY}")
    local.finish()
    assert diary.read_text() == "- from outside\n# Hives\n- one\n"


def test_drafts_partial_replies_and_errors_outlast_a_restart(newcomer, model, ws, home):
    with labs.served(cwd=ws) as url:
        person = newcomer().visit(url)
        person.upload()
        model.script(stall("Once upon a time"), cut("Half a", {"message": "no", "code": 400}))
        model.default = fault(400, "Out of order")
        person.page.fill("#words", "A story")
        # Firefox's driver would make two single clicks of it.
        person.page.click("#send", click_count=1 if labs.FIREFOX else 2, delay=150)
        expect(person.page.locator("#live")).to_contain_text("Once upon a time")
        person.press("Stop")
        person.say("Another")
        shown = person.log.inner_text()
        assert (
            re.search("(?s)Once upon a time.*Stopped.*Another", shown)
            and shown.count("Stopped") == 1
        )
        expect(person.log.locator(".error")).to_have_count(1)
        person.type("Unsaved words")
        person.page.fill("#words", "Unsent words")
        drafts = private_folder(home) / "drafts.json"
        eventually(lambda: drafts.exists() and "Unsent" in drafts.read_text())
        with person.page.expect_event("dialog") as asked:
            person.page.close(run_before_unload=True)
        assert asked.value.type == "beforeunload"

    (home / "IDENTITY.md").write_text("Name: Pip\nYou are terse.\n")
    with labs.served(cwd=ws) as url:
        person = newcomer().visit(url)
        expect(person.log).to_have_text(shown, use_inner_text=True)
        expect(person.page.locator("#words")).to_have_value("Unsent words")
        expect(person.page.locator(".cm-content")).to_contain_text("Unsaved words")
        model.script("Hi.")
        person.say("Hello")
        person.press("X-ray")
        expect(person.page.locator(".legend .plus")).to_have_text(["+You are terse."])


def test_settings_keep_what_is_typed_and_what_would_lose_something_asks(person, model):
    page = person.page
    script = zipfile.ZipInfo("skills/jam/stir.sh")
    script.external_attr = 0o755 << 16
    person.upload(GROWN | {"NOTES.md": "Buy bread.\n", script: "#!/bin/sh\n"})
    person.press("Settings", "header")
    for name, value, setting, verb in (
        ("FIRST", "bread", "openai:one", "Save settings"),
        ("SECOND", "long-secret", "openai:mock", "Add"),
    ):
        page.get_by_label("Secret's name").fill(name)
        page.get_by_label("Secret's value").fill(value)
        page.fill("[name=model]", setting)
        person.press(verb, "dialog")
        expect(page.locator(".secret").last).to_contain_text(name)
        expect(page.locator("#model")).to_have_text(setting)
    person.press("Delete", ".secret")
    person.press("Cancel")
    page.fill("[name=model]", "half typ")
    page.keyboard.press("Escape")
    person.press("Cancel")
    expect(page.locator("[name=model]")).to_have_value("half typ")
    expect(page.locator(".secret")).to_have_count(2)
    person.press("Close")
    person.press("Discard")

    model.script("Hello.")
    person.say("Hi")
    person.press("Clear")
    person.press("Cancel")
    person.visit().type("Unsaved words")
    expect(person.log).to_contain_text("Hello.")
    with person.downloading() as got:
        person.press("Download")
        person.press("Save and download")
        expect(page.locator("dialog")).to_contain_text("stands in NOTES.md")
        person.press("Download", "dialog")
    archive = zipfile.ZipFile(io.BytesIO(got))
    assert b"Unsaved words" in archive.read("pip/AGENT.md")
    assert archive.read("pip/NOTES.md") == b"Buy [secret FIRST].\n"
    runnable = [entry.filename for entry in archive.infolist() if entry.external_attr >> 16 & 0o100]
    assert runnable == ["pip/skills/jam/stir.sh"]


def test_a_merge_that_would_double_or_move_a_line_is_asked_about(local, model, home):
    page, notes, saved = local.page, home / "NOTES.md", threading.Event()
    local.upload(GROWN | {"NOTES.md": "tea 2\n"})
    local.open("NOTES.md")
    local.type("coffee 3\n")
    notes.write_text("tea 2\ncoffee 3\nbus 2\n")
    page.keyboard.press("Control+s")
    expect(page.locator("dialog")).to_contain_text('You both added "coffee 3"')
    local.press("Cancel")
    expect(page.locator("#saved")).to_have_text("Not saved")
    local.press("Save")
    local.press("Keep both")
    expect(page.locator("#saved")).to_have_text("Saved")
    assert notes.read_text() == "tea 2\ncoffee 3\ncoffee 3\nbus 2\n"

    mine = "# Allergies\n- nuts\n- soy\n- peanuts\n"
    for after, choice, wanted in (
        ("- soy", None, f"{mine}# Likes\n- tea\n"),
        ("- nuts", "No", mine),
    ):
        notes.write_text("# Allergies\n- nuts\n- soy\n")
        saved.clear()
        asked = len(model.requests)
        edit = call(
            "edit_file", path="NOTES.md", old_text=after, new_text=f"{after}\n# Likes\n- tea"
        )
        model.script(lambda body, edit=edit: saved.wait(30) and edit, "Done.")
        local.start("Note what I like.")
        eventually(lambda asked=asked: len(model.requests) > asked)
        notes.write_text(mine)
        saved.set()
        if choice:
            expect(page.locator("#question h3")).to_contain_text('"- peanuts" would stand under')
            local.press(choice, "#question")
        expect(page.locator("#send")).to_be_visible()
        assert notes.read_text() == wanted
    assert "taken back" in model.requests[-1]["messages"][-1]["content"]


def test_a_line_that_both_add_under_different_headings_is_kept_twice(local, model, home):
    diary, saved = home / "DIARY.md", threading.Event()
    heading, line = MONDAY.splitlines(keepends=True)
    overwrite = call("write_file", path="DIARY.md", content=heading + FRIDAY)
    local.upload(GROWN | {"DIARY.md": heading})
    local.open("DIARY.md")
    local.type(line)
    diary.write_text(heading + FRIDAY)
    local.save()
    assert diary.read_text() == MONDAY + FRIDAY

    # Now the line is saved while the model thinks. An overwrite is refused; an edit keeps it, once.
    in_place = call("edit_file", path="DIARY.md", old_text="## Monday", new_text="## Sunday")
    for change, merged in ((overwrite, MONDAY), (in_place, f"## Sunday\n{line}")):
        diary.write_text(heading)
        saved.clear()
        asked = len(model.requests)
        model.script(lambda body, change=change: saved.wait(30) and change, "Done.")
        local.start("Change the diary.")
        eventually(lambda asked=asked: len(model.requests) > asked)
        diary.write_text(MONDAY)
        saved.set()
        local.finish()
        assert diary.read_text() == merged


def double_click(page, selector, between):
    """The second half comes once the page shows `between`."""
    page.click(selector)
    page.wait_for_selector(between)
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.wait_for_timeout(1000)


@pytest.mark.skipif(labs.FIREFOX is not None, reason="Its driver makes two single clicks.")
def test_a_double_click_counts_once(local, model, home):
    page = local.page
    local.upload()
    model.script([call("bash", command=f"touch {name}") for name in ("one", "two")], stall("So"))
    local.start("Make two files.")
    double_click(page, "#question .go", "#question:has-text('touch two')")
    assert not (home / "two").exists()
    local.press("No", "#question")
    expect(page.locator("#live")).to_contain_text("So")
    page.fill("#words", "Half a thought")
    double_click(page, "#stop", "#send")
    expect(page.locator("#words")).to_have_value("Half a thought")
    double_click(page, ".changes button", ".changes.undone")
    assert not (home / "one").exists()


def test_neither_another_tab_nor_an_idea_replaces_what_is_typed(local, home):
    local.upload(GROWN | {"MEMORY.md": "- Research: skipped\n"})
    other = labs.Person(local.page.context.new_page()).visit(local.page.url)
    drafts = private_folder(home) / "drafts.json"
    for person, words in ((local, "First tab"), (other, "Second tab")):
        person.open("IDENTITY.md")
        person.type(words)
        eventually(lambda words=words: drafts.exists() and words in drafts.read_text())
    other.save()
    expect(local.visit().page.locator(".cm-content")).to_contain_text("First tab")
    local.save()
    assert (home / "IDENTITY.md").read_text() == "Name: Pip\nFirst tab\nSecond tab\n"

    local.page.fill("#words", "My own words")
    local.page.click("#journey")
    local.page.click(".ideas button")
    expect(local.page.locator("#words")).to_have_value(re.compile(r"My own words\nRemember"))
