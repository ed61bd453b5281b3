import json
import re
import signal
import threading
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import call, fault, reply, stall
from scripted.reading import fees, lease, prompt_of, reads, small

from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core.events import Notice, Progress, RunIO
from tyke.core.messages import ToolCall
from tyke.core.schema import short_schema
from tyke.documents.figures import Figures
from tyke.extensions.read_all.portions import cut


@pytest.fixture
def read(server, ws):
    """Makes a call with the scripted model at hand. `read.events` is what the front end got."""

    def read(path, question="List the fees.", tool="read_all", **args):
        session = Session(Options(cwd=ws, mode="yolo"), conversation=read.conversation)
        read.conversation = session.conversation
        args = {"path": path, **args} | ({"question": question} if tool == "read_all" else {})
        capabilities = session.model.connect(RunIO())
        with session.open_run(read.events.append, capabilities=capabilities) as (opened, run):
            result = opened.dispatch(ToolCall("c1", tool, args), run, preview=False)
        session.close()
        return result

    read.events, read.conversation = [], None
    return read


def parts_sent(server):
    return [prompt_of(body) for body in server.requests if prompt_of(body).startswith("<text>")]


def test_a_list_has_every_item_in_order_with_its_place(server, ws, read):
    small(server)
    (ws / "lease.txt").write_text(lease())
    server.default = reads("list", lambda text: [*fees(text), "No pets."])
    result = read("lease.txt")
    sent = parts_sent(server)
    assert fees(result.data.text) == fees(lease()) and result.data.text.count("No pets") == 1
    assert "- Clause 3 costs 300 pounds (line 7)\n" in result.text
    assert result.data.source == f"all {len(sent)} parts of lease.txt" and len(sent) > 6
    assert max(map(len, sent)) < 3_300
    assert all(body["temperature"] == 0 and body["grammar"] for body in server.requests)
    assert isinstance(read.events[0], Notice) and "will take a while" in read.events[0].text
    progress = [(e.done, e.total, e.unit) for e in read.events if isinstance(e, Progress)]
    assert progress == [(n, len(sent), "parts") for n in range(len(sent) + 1)]


def test_a_list_that_is_too_long_for_a_result_is_kept_whole(server, ws, read):
    small(server)
    (ws / "fees.txt").write_text("\n".join(fees(lease(300))))
    server.default = reads("list", lambda text: fees(text)[:20])  # as its grammar would stop it
    result = read("fees.txt")
    assert fees(result.data.text) == fees(lease(300))
    assert "only the start" in result.text and "left out" not in result.text
    assert "= 300" in read(result.data.table, tool="query_table", sql="select count(*) from t").text


def test_a_long_summary_is_condensed_and_says_so(server, ws, read):
    small(server)
    (ws / "lease.txt").write_text(lease(300))
    server.default = reads("summary", lambda text: [f"{fees(text)[0]}, {'and so on ' * 15}"])
    result = read("lease.txt", "Summarise it.")
    assert "condensed from" in result.data.source and result.text.startswith(result.data.text)


def test_nothing_found_is_empty(server, ws, read):
    (ws / "a.txt").write_text("Hello.")
    server.default = reads("question")
    result = read("a.txt")
    assert result.empty and (result.data.text, result.data.source) == ("", "all of a.txt")


def test_a_part_is_halved_if_its_reply_is_cut_off_and_named_if_there_is_none(server, ws, read):
    def points(text):
        if len(fees(text)) > 4:
            return reply('{"points": [', cut_off=True)
        return "No idea." if "Clause 12 " in text else fees(text)

    (ws / "lease.txt").write_text(lease(12))
    server.default = reads("list", points, "Still no idea.")
    result = read("lease.txt")
    assert fees(result.text)[:8] == fees(lease(8)) and "Clause 12" not in result.text
    assert re.search(r"Not read: lines \d+-35 of lease.txt", result.data.source)
    assert "all" not in result.data.source


def test_a_hosted_model_reads_side_by_side_and_names_its_blocks(server, ws, read):
    together = threading.Barrier(4, timeout=20)

    def points(text):
        together.wait()
        return json.dumps({"points": [{"point": text[4], "block": 2}]})

    for name in "abcd":
        (ws / f"{name}.txt").write_text(f"{name}\n\nsecond")
    server.default = reads("list", points)
    assert read("*.txt").data.text == "\n\n".join(f"{n}.txt:\n- {n} (line 3)" for n in "abcd")


def test_files_become_rows_that_can_be_added_up_later(server, ws, read):
    small(server)
    (ws / "invoices").mkdir()
    said = {
        "Acme 1,250.50": {"vendor": "Acme", "total": "1,250.50"},
        "Beck 2.000,25 EUR": {"vendor": "Beck", "total": "2.000,25"},
        "Cole: 10 and 20": {"vendor": "Cole", "total": "30"},
        "Total 3250.75": {"vendor": "Total", "total": "3250.75"},
    }
    for number, text in zip((1, 2, 10, 11), said, strict=True):
        (ws / f"invoices/{number}.txt").write_text(text)
    (ws / "invoices/logo.bin").write_bytes(b"\0\1")
    server.default = reads("", lambda text: json.dumps(said[text]))
    found = read("invoices", "Who billed what?", columns="vendor, total float").data
    assert found.columns == ("file", "vendor", "total")
    assert found.rows[:3] == [
        ["invoices/1.txt", "Acme", 1250.5],
        ["invoices/2.txt", "Beck", 2000.25],
        ["invoices/10.txt", "Cole", None],
    ]
    assert found.source.startswith("4 files in invoices/. Not read: invoices/logo.bin is binary")
    assert "not in the file: total of invoices/10.txt" in found.source
    total = read(found.table, tool="query_table", sql="select sum(total) from t")
    assert total.text.startswith("sum(total) = 6501.5\n")


def test_a_table_lasts_as_long_as_its_conversation(server, ws, tyke):
    (ws / "a.txt").write_text("Total 12")
    reading = call("read_all", path="a.txt", question="How much?", columns="total int")
    server.script(reading, '{"total": 12}', "Kept.")
    tyke("Make a table.")
    server.script(call("query_table", path="table1", sql="select total * 2 as n from t"), "24")
    tyke("-c", "Double it.")
    assert prompt_of(server.requests[-1]).startswith("n = 24")


def test_the_model_chooses_between_the_values_of_a_long_file(server, ws, read):
    small(server)
    (ws / "bill.txt").write_text(f"Subtotal 40\n\n{lease(9)}\n\nTotal due 90")
    server.default = reads(
        "", lambda text: json.dumps({"total": "40" if "Sub" in text else "90"}), '{"value": "90"}'
    )
    found = read("bill.txt", columns=["total int"]).data
    assert found.rows == [["bill.txt", 90]] and "total of bill.txt (40, 90)" in found.source
    assert "Total due 90" in prompt_of(server.requests[-1])


@pytest.mark.parametrize(
    ("text", "said", "value"),
    [
        ("Total: $1,234.50", 1234.5, 1234.5),
        ("Summe 1.234 bei 0,19", "1.234", 1234),
        ("Weight 1.234 kg", "1.234", 1.234),
        ("Total 12 345,60 €", "12 345,60", 12345.6),
        ("Total 12 345,60 €", "12345.60", 12345.6),
        ("CHF 1'200.00", 1200, 1200),
        ("Loss (7,125)", "-7,125", -7125),
        ("Total 1,234.50", "234.50", None),
        ("Total 1,234.50", 1, None),
    ],
)
def test_a_figure_counts_only_if_the_text_has_it(text, said, value):
    assert Figures(text).number(said) == value


def test_figures_in_words_are_checked_too():
    figures = Figures("INV-0042 of 5 March 2024, due 04.04.2024, 99.50")
    assert all(map(figures.has_all_in, ["INV-0042", "2024-03-05", "04.04.2024", "$99.5", "Acme"]))
    assert not any(map(figures.has_all_in, ["INV-0043", "2023-03-05", "42.99"]))


def test_two_versions_are_compared_by_code(server, ws, read):
    old = lease(5)
    (ws / "v1.txt").write_text(old)
    (ws / "v2.txt").write_text(old.replace("300", "350").replace("\nThe", " The") + "No pets.")
    server.default = reads("compare")
    assert read("{v1.txt, v2.txt}", "What changed?").data.text == (
        "- v1.txt has “Clause 3 costs 300 pounds.” where v2.txt has “Clause 3 costs 350 pounds.” "
        "(line 5)\n- Only in v2.txt: “No pets.” (line 9)"
    )


def test_what_may_not_be_read_is_not_sent_and_is_accounted_for(
    server, ws, read, tmp_path, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789abcdef0123")
    (tmp_path / "tyke").mkdir(exist_ok=True)
    (tmp_path / "tyke/config.toml").write_text('[permissions]\ndeny = ["Read(pay.txt)"]\n')
    (tmp_path / "outside.txt").write_text("private")
    (ws / "link.txt").symlink_to(tmp_path / "outside.txt")
    for name in ("pay.txt", ".env", ".notes"):
        (ws / name).write_text("private")
    (ws / "a.txt").write_text("The key is sk-0123456789abcdef0123.")
    server.default = reads("list")
    source = read(".").data.source
    assert all(word in source for word in ("link.txt", ".notes", "denied file (1)"))
    source = read("{a.txt,pay.txt,gone.txt}").data.source
    assert "gone.txt does not exist" in source and "pay.txt is not open" in source
    assert read("pay.txt").status == "denied"
    assert not re.search("private|sk-0123", json.dumps(server.requests))


def test_an_archive_is_read_file_by_file(server, ws, read):
    with zipfile.ZipFile(ws / "all.zip", "w") as archive:
        archive.writestr("a.txt", "Clause 1 costs 5 pounds")
        archive.writestr("in/b.txt", "Clause 2 costs 6 pounds")
    server.default = reads("list", fees)
    found = read("all.zip").data
    assert (
        found.source == "all 2 files in all.zip" and "all.zip/in/b.txt:\n- Clause 2" in found.text
    )


def test_a_table_keeps_its_header_and_too_much_is_refused_unread(server, ws, read):
    small(server)
    server.default = reads("list")
    (ws / "big.csv").write_text("name,fee\n" + "someone,12\n" * 5_000)
    (ws / "huge.txt").write_text(lease(3_000))
    assert "Use query_table" in read("big.csv").text
    assert "over 1 MB of text" in read("huge.txt").text
    assert not server.requests
    (ws / "some.csv").write_text("name,fee\n" + "someone,12\n" * 700)
    read("some.csv")
    sent = parts_sent(server)
    assert len(sent) == 3 and all(each.startswith("<text>\nname,fee\nsomeone") for each in sent)
    assert "".join(sent).count("someone,12") == 700


@given(st.text("ab .\n漢é", max_size=300), st.integers(4, 60))
def test_cutting_loses_nothing(text, size):
    pieces = list(cut(text, size))
    assert "".join(pieces) == text and all(len(piece.encode()) <= size for piece in pieces)


def test_a_short_schema_has_names_with_optional_types():
    found = short_schema("vendor, due date, total float, paid: bool, int,")["properties"]
    assert {name: each["type"] for name, each in found.items()} == {
        "vendor": "string",
        "due date": "string",
        "total": "number",
        "paid": "boolean",
        "int": "string",
    }


@pytest.fixture
def many(server, ws):
    for number in range(30):
        (ws / f"{number}.txt").write_text("Hello.")
    server.script(call("read_all", path=".", question="Who?"), '{"kind": "list"}')


@pytest.mark.parametrize(("flags", "code"), [((), 130), (("--timeout", "4"), 4)])
def test_it_can_be_stopped(server, tyke, many, flags, code):
    server.default = stall()
    with tyke.start("Who is greeted?", "--no-stdin", *flags) as process:
        assert server.stalled.wait(60)
        if not flags:
            process.send_signal(signal.SIGINT)
        assert process.wait(60) == code
        assert "0 of 30 parts" in process.stderr.read()
    assert len(server.requests) <= 6


def test_it_stops_at_the_limit_on_cost(server, tyke, many):
    server.default = '{"points": []}'
    done = tyke("Who is greeted?", "-m", "openai:gpt-4o", "--max-cost", "0.0002")
    assert done.returncode == 4 and 2 < len(server.requests) < 30


def test_a_refused_key_stops_the_reading(server, ws, read):
    for number in range(30):
        (ws / f"{number}.txt").write_text("Hello.")
    server.default = reads("list", lambda text: fault(401, "bad key"))
    assert read(".").status == "error" and len(server.requests) < 30
