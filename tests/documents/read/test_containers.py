"""Archives and mail, and what is inside them."""

import mailbox
import subprocess
import sys
from pathlib import Path
from struct import pack

import pytest
import samples

from tyke import Agent
from tyke.agent.attachments import compose
from tyke.batch import inputs
from tyke.documents.errors import DocumentError
from tyke.documents.read import parse, read
from tyke.documents.read.containers import unpack
from tyke.testing import ScriptedModel, call

SECRET = "TOKEN=plover"


@pytest.fixture
def archive(ws):
    attachments = {"lease.docx": samples.word("The deposit is 900"), ".env": SECRET.encode()}
    files = {
        "a/costs.xlsx": samples.workbook(["item", "kg"], ["sand", 3], ["lime", 4]),
        "a/note.txt": "one\nThe boiler leaks\n",
        "a/prod.env": SECRET,
        ".aws/credentials": SECRET,
        "../up.txt": "above",
        "inner.zip": samples.zipped({"m.eml": samples.mail("Łódź", "Grüße", attachments)}),
        "broken.zip": b"PK\3\4 cut",
    }
    (ws / "docs.zip").write_bytes(samples.zipped(files))


def test_members_are_listed_read_and_queried_by_path(use, archive):
    assert "docs.zip/a/note.txt (21 bytes)" in use("read_file", path="docs.zip").text
    assert use("list_files", path="docs.zip/a", pattern="*.txt").text == "docs.zip/a/note.txt"
    assert use("read_file", path="docs.zip/a/note.txt", offset=2).text == "The boiler leaks\n"
    assert use("read_file", path="docs.zip/up.txt").text == "above"
    assert "900" in use("read_file", path="docs.zip/inner.zip/m.eml/lease.docx").text
    assert (
        "= 7" in use("query_table", path="docs.zip/a/costs.xlsx", sql="select sum(kg) from t").text
    )
    assert "can only be read" in use("delete_file", path="docs.zip/a/note.txt").text
    assert 'Did you mean "a/note.txt"' in use("read_file", path="docs.zip/a/notes.txt").text


@pytest.mark.parametrize("path", [".", "docs.zip", "docs.zip/inner.zip"])
def test_searches_go_inside(use, archive, path):
    source = "docs.zip/inner.zip/m.eml/lease.docx:1: The deposit is 900"
    assert use("grep", pattern="deposit", path=path).text.startswith(source)
    assert use("grep", pattern="deposit", path=path, glob="*.docx").text.startswith(source)
    assert use("search_files", query="deposit", path=path).text.startswith(source)


def test_secrets_inside_stay_hidden(use, ws, archive):
    paths = ["a/prod.env", ".aws/credentials", "inner.zip/m.eml", "inner.zip/m.eml/.env"]
    seen = [use("read_file", path=f"docs.zip/{path}").text for path in paths]
    seen += [use("grep", pattern="TOKEN").text, use("search_files", query="token").text]
    seen.append(attached := compose("", files=[Path("docs.zip")], root=ws)[0].text)
    assert "plover" not in "".join(seen)
    assert "The deposit is 900" in attached and "broken.zip cannot be read" in attached


@pytest.mark.parametrize("rule", ["*.docx", "docs.zip/inner.zip", "docs.zip", "other.txt"])
def test_a_deny_rule_covers_members(ws, archive, rule):
    (ws / ".claude").mkdir()
    (ws / ".claude/settings.json").write_text(f'{{"permissions": {{"deny": ["Read({rule})"]}}}}')
    mail = "docs.zip/inner.zip/m.eml"
    calls = [call("read_file", path=path) for path in (mail, f"{mail}/lease.docx")]
    calls += [call("grep", pattern="deposit"), call("search_files", query="deposit")]
    model = ScriptedModel(calls, "Done.")
    agent = Agent(model=model, cwd=ws, tools=["read_file", "grep", "search_files"])
    agent.run("Look it up.", files=[] if rule == "docs.zip" else [ws / "docs.zip"])
    assert ["is 900" in text for text in model.heard] == [rule == "other.txt"] * 5


def test_a_mail_gives_its_headers_text_and_attachments(use, ws):
    (ws / "m.eml").write_bytes(samples.mail("Łódź", "Grüße", {"a.txt": b"one", "é.bin": b"\0"}))
    text = use("read_file", path="m.eml").text
    assert text.startswith(
        "From: Zoë <zoe@example.org>\nTo: office@example.org\n"
        "Date: Fri, 02 Jan 2026 10:00:00 +0100\nSubject: Łódź\n\nGrüße\n"
    )
    assert "[m.eml/a.txt]\none\n" in text and "[Not read: m.eml/é.bin is binary" in text


def test_html_a_wrong_label_and_a_forwarded_mail():
    data = (
        b'Subject: caf\xe9\r\nContent-Type: multipart/mixed; boundary="b"\r\n\r\n--b\r\n'
        b"Content-Type: text/html; charset=iso-8859-1\r\n\r\n"
        b"<style>p{}</style><p>\x805 &amp; up\r\n"
        b"--b\r\nContent-Type: message/rfc822\r\n\r\n"
        + samples.mail("Old", "Inner")
        + b"\r\n--b--\r\n"
    )
    text = parse(data, "m.eml").text
    assert text.startswith("Subject: café\n\n€5 & up\n") and "Subject: Old\n\nInner" in text


def test_a_mailbox_is_its_mails_and_a_batch_has_an_item_for_each(ws, archive, monkeypatch):
    box = mailbox.mbox(ws / "in.mbox")
    box.add(b"Subject: One\n\nFrom here on\n")
    box.add(samples.mail("Two", "Hi", {"a.txt": b"attached"}))
    box.close()
    assert "[in.mbox/1.eml]\nSubject: One\n\nFrom here on\n" in read(ws / "in.mbox").text
    monkeypatch.chdir(ws)
    items = list(inputs.read(["in.mbox"], None, None, set(), [], print))
    assert [item.input for item in items] == ["in.mbox/1.eml", "in.mbox/2.eml"]
    template = inputs.PromptTemplate("Sort {text}")
    assert "attached" in template.parts(items[1])[0].text
    assert template.digest(items[0]) != template.digest(items[1])
    items = inputs.read(["docs.zip/a"], None, None, set(), [], print)
    assert [item.input for item in items] == ["docs.zip/a/costs.xlsx", "docs.zip/a/note.txt"]


def test_an_outlook_message():
    def properties(skip, texts, *numbers):
        streams = {f"__substg1.0_{id}001F": text.encode("utf-16-le") for id, text in texts.items()}
        fixed = b"".join(pack("<HHIQ", kind, id, 0, number) for kind, id, number in numbers)
        return streams | {"__properties_version1.0": bytes(skip) + fixed}

    texts = {"0037": "Łódź", "1000": "Hi\r\nthere", "0C1A": "Zoë", "5D01": "zoe@example.org"}
    message = properties(32, texts, (0x40, 0x39, 116444736000000000))
    message["__recip_version1.0_#00000000"] = properties(8, {"3001": "Office"}, (3, 0x0C15, 2))
    attachment = properties(8, {"3707": "a.txt"}) | {"__substg1.0_37010102": b"one"}
    message["__attach_version1.0_#00000000"] = attachment
    assert parse(samples.compound_file(message), "m.msg").text == (
        "From: Zoë <zoe@example.org>\nCc: Office\nDate: Thu, 01 Jan 1970 00:00:00 +0000\n"
        "Subject: Łódź\n\nHi\nthere\n[Attachment: m.msg/a.txt (3 bytes)]\n\n[m.msg/a.txt]\none\n"
    )


def test_limits_on_size_members_and_nesting(monkeypatch):
    data = samples.zipped({"a.txt": "deep"})
    for _ in range(unpack.DEEPEST):
        data = samples.zipped({"a.zip": data})
    assert "is nested over 5 deep" in parse(data, "a.zip").text
    monkeypatch.setattr(unpack, "MOST_BYTES", 10**6)
    monkeypatch.setattr(unpack, "MOST_MEMBERS", 3)
    for files, limit in [({"a": bytes(2 * 10**6)}, "1 MB"), (dict.fromkeys("abcd", ""), "3 files")]:
        with pytest.raises(DocumentError, match=f"^a.zip holds over {limit}"):
            unpack.unpack(samples.zipped({"b.zip": samples.zipped(files)}), "a.zip", "zip")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("en.msg", "hello: Hello\n"),
        ("a.yaml", "Received: yes\n"),
        ("The input", f"From {'a' * 40} Mon Sep 17 00:00:00 2001\nMIME-Version: 1.0\n\n+x\n"),
    ],
)
def test_text_that_only_looks_like_mail_stays_as_it_is(ws, name, text):
    (ws / name).write_text(text)
    assert read(ws / name).text == text and text in compose("", files=[ws / name])[0].text


def test_an_export_reads_word_files_and_legacy_text_in_an_archive(tyke, server, ws):
    (ws / "a.agent").write_text("Be brief.")
    files = {"a.docx": samples.word("The deposit"), "b.csv": "Łódź,5".encode("cp1250")}
    (ws / "d.zip").write_bytes(samples.zipped(files))
    assert tyke("export", "./a.agent", "-o", "a.pyz").returncode == 0
    command = [sys.executable, "-IS", "a.pyz", "--dry-run", "Sum up", "-f", "d.zip"]
    done = subprocess.run(command, cwd=ws, capture_output=True, encoding="utf-8")
    assert "The deposit" in done.stdout and "Łódź,5" in done.stdout, done.stderr
