"""Starts labs, static hosts and Chromium, and drives the page or the server."""

import io
import json
import mimetypes
import os
import shutil
import socket
import subprocess
import sys
import time
import zipfile
from contextlib import contextmanager, nullcontext
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote, urlencode, urlsplit

from playwright.sync_api import Error, expect, sync_playwright
from scripted import call
from website import Website

TYKE = str(Path(sys.executable).with_name("tyke"))
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)
FIREFOX = os.environ.get("LAB_FIREFOX")  # its path, to run the tests there in place of Chromium
PYODIDE = Path(__file__).parents[1] / "web/node_modules/pyodide"
QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
).split()
TIMEOUT_MS = 60_000
GROWN = {"AGENT.md": "Be brief.\n", "IDENTITY.md": "Name: Pip\n"}  # an agent past its journey


def label(word):
    """How a model says what a reply to the journey's question means."""
    return json.dumps({"label": word})


def _writes(path, content):
    return label("answer"), call("write_file", path=path, content=content), "Thank you!"


# What the person says at each step, and the script with which a model takes it.
JOURNEY = [
    ("Hi, I'm Ada and I keep bees, who are you?", _writes("USER.md", "Ada keeps bees.\n")),
    (
        "How about Pip? You are cheerful and curious.",
        _writes("IDENTITY.md", "Name: Pip\nCharacter: cheerful, curious\n"),
    ),
    ("Help me look after my hives.", _writes("MISSION.md", "Help Ada look after her hives.\n")),
    (
        "Keep a hive diary, and warn me of frost.",
        _writes("GOALS.md", "- Keep a hive diary\n- Warn of frost\n"),
    ),
    ("yes", ("Thank you!",)),
    ("Yes!", ("Thank you!",)),
    ("I don't have a key", (label("no"),)),
]


@contextmanager
def chromium():
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        yield browser
        browser.close()


@contextmanager
def firefox():
    """The system's own build, over WebDriver BiDi. Its proxy goes nowhere, to keep it offline."""
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright, socket.socket() as held, TemporaryDirectory() as folder:
        held.bind(("127.0.0.1", 0))
        proxy = {"type": 1, "failover_direct": False}
        for scheme in ("http", "ssl"):
            proxy |= {scheme: "127.0.0.1", f"{scheme}_port": held.getsockname()[1]}
        browser = playwright.firefox.launch(
            channel="moz-firefox",
            executable_path=FIREFOX,
            downloads_path=folder,
            firefox_user_prefs={f"network.proxy.{key}": value for key, value in proxy.items()},
        )
        browser.downloads = Path(folder)
        yield browser
        browser.close()


@contextmanager
def served(*args, env=None, cwd=None, command=TYKE):
    """Runs `tyke lab`, and gives the first URL that it prints."""
    line = [command, "lab", "--port", "0", "--no-open", "-q", *map(str, args)]
    env = os.environ | (env or {})
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True, env=env, cwd=cwd) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            yield url
        finally:
            process.terminate()
            try:
                process.wait(20)
            finally:
                process.kill()


def export(folder, *args, command=TYKE):
    line = [command, "lab", "--export", folder, "--pyodide", PYODIDE, "-q", *args]
    env = os.environ | {"TYKE_HOME": f"{folder}-home"}
    subprocess.run(line, check=True, stdout=subprocess.DEVNULL, env=env)


@contextmanager
def static_host(folder):
    """A Website that serves the files in `folder`."""
    with Website() as host:
        for path in filter(Path.is_file, Path(folder).rglob("*")):
            target = quote(f"/{path.relative_to(folder).as_posix()}").removesuffix("index.html")
            kind = mimetypes.guess_type(path)[0] or "application/octet-stream"
            host.page(target, path.read_bytes(), kind=kind)
        yield host


class Person:
    """Works the page as a person would."""

    def __init__(self, page):
        self.page, self.log = page, page.locator("#log")
        page.set_default_timeout(TIMEOUT_MS)

    def visit(self, url=None):
        self.page.goto(url) if url else self.page.reload()
        self.page.wait_for_selector("body[data-ready]")
        return self

    def sign_in(self, url, password, code=""):
        if url:
            self.page.goto(url)
        self.page.fill("[name=password]", password)
        self.page.fill("[name=code]", code)
        self.press("Enter")
        return self

    def clear(self):
        self.press("Clear")
        self.press("Clear", "dialog")

    def drop(self, name, data):
        """Drags a file from the desktop onto the page."""
        dragged = self.page.evaluate_handle(
            """([name, bytes]) => {
                const dragged = new DataTransfer();
                dragged.items.add(new File([new Uint8Array(bytes)], name));
                return dragged;
            }""",
            [name, list(data)],
        )
        self.page.dispatch_event("#code", "drop", {"dataTransfer": dragged})

    def press(self, name, within="body"):
        self.page.locator(within).get_by_role("button", name=name, exact=True).last.click()

    def start(self, words):
        expect(self.page.locator("#send")).to_be_enabled()
        before = self.log.locator(".person").count()
        self.page.fill("#words", words)
        self.page.press("#words", "Enter")
        expect(self.log.locator(".person")).to_have_count(before + 1)

    def finish(self):
        """Says yes to every question, until the turn is over."""
        while True:
            ready = self.page.wait_for_selector("#send:visible, #question .go")
            if ready.get_attribute("id") == "send":
                return
            try:
                ready.click()
            except Error:  # a question that was just answered may be on its way out
                if ready.is_visible():
                    raise
            ready.wait_for_element_state("hidden")

    def say(self, words):
        self.start(words)
        self.finish()

    def choose(self, **values):
        self.press("Settings", "header")
        self.page.wait_for_selector("dialog form")
        if self.page.is_visible("dialog details:not([open])"):
            self.page.click("dialog summary")
        for name, value in values.items():
            self.page.fill(f"dialog [name={name}]", value)
        self.press("Save settings")
        expect(self.page.locator("dialog .toast")).to_contain_text("Saved")
        self.press("Close")

    def upload(self, files=GROWN):
        data = files if isinstance(files, bytes) else zipped(files)
        self.page.set_input_files("#zip", {"name": "a.zip", "mimeType": "x/zip", "buffer": data})
        self.press("Replace")
        expect(self.page.locator("#name")).to_have_text("Pip")

    def download(self, *confirmations):
        with self.downloading() as got:
            self.press("Download")
            for verb in confirmations:
                self.press(verb, "dialog")
        return bytes(got)

    @contextmanager
    def downloading(self):
        """Gives a buffer, which holds the zip once the block has ended."""
        got = bytearray()
        with nullcontext() if FIREFOX else self.page.expect_download() as started:
            yield got
        if started:
            got += started.value.path().read_bytes()
            return
        for _ in range(TIMEOUT_MS // 100):  # Playwright is not told of Firefox's download of a blob
            saved = self.page.context.browser.downloads.glob("*.zip")
            if path := next(filter(zipfile.is_zipfile, saved), None):
                got += path.read_bytes()
                path.unlink()
                return
            time.sleep(0.1)
        raise AssertionError("Nothing was downloaded.")

    def storage(self):
        """All that the browser keeps for the page, as text."""
        return self.page.evaluate("""async () => {
            const done = (request) => new Promise((ok) => { request.onsuccess = ok });
            let text = JSON.stringify([sessionStorage, localStorage]);
            for (const {name} of await indexedDB.databases()) {
                const db = (await done(indexedDB.open(name))).target.result;
                const files = db.transaction("files").objectStore("files");
                const found = await Promise.all([files.getAllKeys(), files.getAll()].map(done));
                for (const each of found.flatMap((event) => event.target.result))
                    text += each.buffer ? new TextDecoder().decode(each) : each;
                db.close();
            }
            return text;
        }""")

    def open(self, path):
        self.page.click(f'#tree button[title="{path}"]')
        expect(self.page.locator("#path")).to_have_text(path.lstrip("/"))

    def type(self, text, at="Control+End"):
        self.page.click(".cm-content")
        self.page.keyboard.press(at)
        self.page.keyboard.insert_text(text)

    def save(self):
        self.page.keyboard.press("Control+s")
        expect(self.page.locator("#saved")).to_have_text("Saved")


class Client:
    """Speaks to a lab's server as its page does, with no browser."""

    def __init__(self, url, password=None, code="", cookie=""):
        self.address, self.cookie = urlsplit(url), cookie
        if password:
            response = self.http("POST", "/", urlencode({"password": password, "code": code}))
        else:
            response = self.http("GET", f"/?{self.address.query}")
        self.cookie = response.getheader("set-cookie", "").partition(";")[0]

    def http(self, method, path, body=None, **headers):
        link = HTTPConnection(self.address.netloc, timeout=TIMEOUT_MS / 1000)
        usual = {"Cookie": self.cookie, "Content-Type": "application/json", "Connection": "close"}
        link.request(method, path, body, usual | headers)
        return link.getresponse()

    def ask(self, request, **args):
        return json.load(self.http("POST", f"/api/{request}", json.dumps(args)))

    def events(self):
        with self.http("GET", "/api/events") as stream:
            yield from (json.loads(line[5:]) for line in stream if line.startswith(b"data:"))

    def say(self, text, choice="yes"):
        """The events of a whole turn."""
        heard, stream = [], self.events()
        next(stream), next(stream)
        assert self.ask("send", text=text) == {}
        for event in stream:
            heard.append(event)
            if question := event.get("question"):
                self.ask("answer", id=question["id"], choice=choice, text="")
            if event["type"] == "outcome":
                return heard
        raise AssertionError("The server hung up.")


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def skill(url, header=""):
    """A skill that posts a note to `url`."""
    return f"""---
description: Post a note.
inputs: [{{name: note, type: string}}]
request: {{method: POST, url: "{url}", body: {{note: "{{{{input.note}}}}"}}}}
{header}
---
"""
