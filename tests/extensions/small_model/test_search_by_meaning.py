"""Search by embeddings: its index with stand-in vectors, and a paraphrase with the real model."""

import pytest
from scripted import call

from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core import paths
from tyke.core.events import RunIO
from tyke.documents.search import meaning
from tyke.models.embedded import embeddings, engine, names, store
from tyke.tools.builtin.data import find_passages

TOPICS = (("teeth", "Dentist"), ("car", "Garage"))


@pytest.fixture
def search(ws):
    def embed(texts):
        search.embedded += texts
        return [[float(any(word in text for word in topic)) for topic in TOPICS] for text in texts]

    def search(question, **options):
        search.embedded = []
        found = find_passages(
            Session(Options(cwd=ws)).gate(RunIO()), ws, question, chars=20, embed=embed, **options
        )
        return list(map(str, found.passages))

    (ws / "a.md").write_text("It rained all day long.\nDentist on Monday.\n")
    (ws / "b.md").write_text("Garage on Friday.\n")
    (ws / ".hidden.md").write_text("Dentist owed 90.\n")
    return search


def test_the_closest_sentence_is_shown_and_one_that_is_unlike_is_not(search):
    assert search("my teeth") == ["a.md:2: Dentist on Monday."]
    assert "Dentist owed 90." not in search.embedded
    assert search("my boat") == []


def test_only_a_file_that_changed_is_embedded_again(search, ws):
    search("my car")
    (ws / "b.md").write_text("Dentist in June.\n")
    assert search("my car") == []
    assert search.embedded == ["my car", "Dentist in June."]


def test_too_much_text_is_not_embedded(search, monkeypatch):
    monkeypatch.setattr(meaning, "MOST_PASSAGES", 1)
    assert (search("my car"), search.embedded) == ([], [])


def searched(server, ws):
    """What a small model is told when it searches for the question's own words."""
    (paths.private(paths.config_dir()) / "config.toml").write_text("small = true")
    (ws / "a.md").write_text("The wifi password is pear.\n")
    (ws / "b.md").write_text("Dentist moved my appointment to Monday.\n")
    server.script(call("search_files", query="teeth"), "Monday.", "answer")
    Session(Options(cwd=ws, log=False)).send("when am i getting my teeth checked")
    return server.requests[1]["messages"][-1]["content"]


def test_a_model_of_another_server_downloads_nothing(server, ws):
    assert searched(server, ws).startswith("None of those words")
    assert not store.folder().exists()


def test_close_passages_come_first_and_once_and_name_the_source(server, ws, monkeypatch):
    def embed(texts, **options):
        return [[float("teeth" in text or "Dentist" in text), 0.1] for text in texts]

    monkeypatch.setattr(store, "find", lambda name: True)
    monkeypatch.setattr(embeddings, "embed", embed)
    (paths.private(paths.config_dir()) / "config.toml").write_text("small = true")
    (ws / "a.md").write_text("Appointment: the garage, for an appointment.\n")
    (ws / "my diary.md").write_text("Dentist appointment moved to Monday morning.\n")
    server.script(call("search_files", query="appointment"), "Monday morning.", "answer")
    session = Session(Options(cwd=ws))
    assert session.send("teeth, when?").text == "Monday morning.\n\nSource: my diary.md"
    assert server.requests[1]["messages"][-1]["content"].split("\n\n") == [
        "my diary.md:1: Dentist appointment moved to Monday morning.",
        "a.md:1: Appointment: the garage, for an appointment.",
    ]
    assert '"data"' not in session.conversation.path.read_text()


@pytest.mark.real
def test_the_real_model_finds_a_paraphrase(server, ws, tyke):
    store.gguf_path(names.EMBEDDER)
    try:
        (ws / "c.pdf").write_bytes(b"%PDF-1.4 cut off")
        found, note = searched(server, ws).split("\n")
        assert found == "b.md:1: Dentist moved my appointment to Monday."
        assert note.startswith("(Not searched: c.pdf")
    finally:
        for each in engine.running():
            each.stop()
    assert "cannot chat" in tyke("bob", "hi", "-m", f"local:{names.EMBEDDER}").stderr
