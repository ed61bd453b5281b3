import os
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core import paths
from tyke.core.errors import ToolError
from tyke.core.events import RunIO
from tyke.documents.read.document import from_text
from tyke.documents.search.passages import SIZE, split
from tyke.documents.search.terms import rank
from tyke.safety.workspace import Workspace
from tyke.tools.builtin.data import find_passages, found_output

FILLER = "The rules on parking are reviewed by the facilities group. "


@pytest.fixture
def search(ws, monkeypatch):
    monkeypatch.setattr("tyke.documents.search.SMALL", 0)  # these few files get a stored index too

    def search(query, path=".", **options):
        workspace = Workspace(ws)
        context = Session(Options(cwd=ws)).gate(RunIO())
        return find_passages(context, workspace.resolve(path), query, **options)

    return search


def sources(found):
    return [passage.source for passage in found.passages]


def notes(found):
    return tuple(line[1:-1] for line in found_output(found, "").text.split("\n") if line[:1] == "(")


def stored():
    return b"".join(path.read_bytes() for path in (paths.cache_dir() / "search").iterdir())


def test_the_best_sentence_comes_with_its_line_and_heading(search, ws):
    body = f"{FILLER * 30}Hand in each receipt within 45 days. {FILLER * 30}"
    (ws / "book.md").write_text(f"# Parking\n\nHow do I park? {FILLER}\n\n## Expenses\n\n{body}\n")
    found = search("how long do i have to hand in receipts?", "book.md", chars=60)
    assert str(found.passages[0]) == "book.md:7 (Expenses): Hand in each receipt within 45 days."


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("She was running late", "runs"),
        ("Le café est fermé", "CAFE ferme"),
        ("Le cafe\u0301", "café"),
        ("Die Rechnungen der Straße", "Rechnung"),
        ("Große Straße", "strasse"),
        ("Łódź", "lodz"),
        ("Las facturas llegaron", "factura"),
        ("Оплата квартиры", "квартира"),
        ("自行车棚的密码是7391", "车棚密码是什么"),
        ("我的猫", "猫"),
        ("来週の会議は東京で行います", "会議はどこですか"),
        ("ｺｰﾋｰを飲んだ", "コーヒー"),
        ("寿司を食べました", "食う"),
        ("회의는 서울에서 열립니다", "서울"),
        ("बैठक दिल्ली में है", "दिल्ली"),
        ("call parse_header(x)", 'header" NEAR( -x* ^'),
    ],
)
def test_words_match_across_endings_accents_and_scripts(search, ws, text, query):
    (ws / "a.txt").write_text(text)
    (ws / "b.txt").write_text(FILLER + "今天天气很好。दिन")
    assert sources(search(query)) == ["a.txt:1"]


def test_a_long_word_counts_no_more_than_a_short_one():
    texts = ["undo it now", "handle it now", *["other words here"] * 5]
    assert rank(texts, "undo handle", 2) == [1, 0]
    assert rank(texts[1::-1] + texts[2:], "undo handle", 2) == [1, 0]


def test_a_bare_heading_is_found_but_comes_last(search, ws):
    (ws / "a.md").write_text(f"# Handbook\n## Pets\nDogs are welcome. {FILLER}\n## Cars\nNone.")
    assert [str(p)[:20] for p in search("handbook dog").passages] == [
        "a.md:3 (Pets): Dogs ",
        "a.md:1 (Handbook)",
    ]


def test_the_index_follows_the_files(search, ws):
    (ws / "notes").mkdir()
    note = ws / "notes/a.md"
    note.write_text("shed 1111")
    assert sources(search("shed", "notes")) == ["notes/a.md:1"]
    before = note.stat()
    threading.Event().wait(0.02)
    note.write_text("barn 2222")
    os.utime(note, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not search("shed", "notes").passages
    note.rename(ws / "notes/b.md")
    assert sources(search("barn", "notes")) == ["notes/b.md:1"]
    (ws / "notes/b.md").unlink()
    assert not search("barn", "notes").passages
    assert b"barn 2222" not in stored()


def test_hidden_files_and_links_are_never_stored(search, ws, tmp_path):
    (ws / ".private").mkdir()
    for path in (ws / ".env", ws / ".private/a.md", ws / ".token", tmp_path / "outside.md"):
        path.write_text("zebra")
    (ws / "link.md").symlink_to(tmp_path / "outside.md")
    (ws / "a.md").write_text("horse")
    found = search("zebra")
    assert not found.passages
    assert notes(found) == (
        "Not searched: .token, .private: each is hidden. Give it as path to search it.",
        "Not searched: link.md is a link. Give it as path to search it.",
    )
    assert sources(search("zebra", ".private")) == [".private/a.md:1"]
    assert b"horse" in stored()
    assert b"zebra" not in stored()


def test_what_cannot_be_read_is_named_each_time(search, ws):
    (ws / "a.bin").write_bytes(b"\1\0\0\2\xff" * 9)
    os.mkfifo(ws / "pipe")
    for _ in range(2):
        assert [note[:29] for note in notes(search("x"))] == [
            "Not searched: a.bin is binary",
            "Not searched: pipe is not a r",
        ]
    with pytest.raises(ToolError, match="nowhere does not exist"):
        search("x", "nowhere")
    with pytest.raises(ToolError, match="no words"):
        search("?!")


def test_indexing_that_runs_out_of_time_says_so_and_goes_on(search, ws):
    for name in "abc":
        (ws / f"{name}.md").write_text(f"shed {name}")
    assert notes(search("shed", seconds=0)) == (
        "2 files are not indexed yet. Search again to go on.",
    )
    assert len(search("shed", seconds=0).passages) == 2


def test_a_damaged_index_is_made_again(search, ws):
    (ws / "a.md").write_text("shed")
    search("shed")
    for path in (paths.cache_dir() / "search").iterdir():
        path.write_bytes(b"not a database" * 100)
    assert sources(search("shed")) == sources(search("shed")) == ["a.md:1"]
    assert b"shed" in stored()


def test_searches_side_by_side_store_each_passage_once(search, ws):
    for n in range(50):
        (ws / f"{n}.md").write_text(f"shed {n}")
    counts = []

    def run():
        counts.append(len(search("shed", limit=99).passages))

    threads = [threading.Thread(target=run) for _ in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert counts == [50] * 4


@given(st.lists(st.sampled_from(["a", "b. ", " ", "\n", "\n\n", "x" * 400, "。", "\n# h\n"])))
def test_passages_lose_no_text_and_know_their_lines(pieces):
    text = "".join(pieces)
    passages = [(p.line, p.heading, p.text) for p in split("a", from_text([text]).blocks())]
    assert "".join("".join(body for _, _, body in passages).split()) == "".join(text.split())
    for line, _, body in passages:
        assert len(body) <= SIZE
        assert body.split("\n")[0].strip() in text.split("\n")[line - 1]


@given(st.text())
def test_any_query_is_only_words(query):
    assert rank([query], query, 1) in ([], [0])


@pytest.mark.parametrize("own_text", ["", "Room {n} was painted."])
def test_a_line_that_many_notes_share_leaves_room_for_the_one_that_differs(search, ws, own_text):
    for n in range(200):
        (ws / f"{n}.md").write_text(f"The boiler is fine. {own_text.format(n=n)}")
    (ws / "odd.md").write_text(f"{FILLER * 5} The boiler was condemned by the gas engineer today.")
    assert "odd.md:1" in sources(search("boiler", limit=3))
