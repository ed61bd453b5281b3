"""Search by embeddings: its index with stand-in vectors, and a paraphrase with the real model."""

import pytest

from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core.events import RunIO
from tyke.documents.search import meaning
from tyke.models.embedded import engine, names, store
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


def asked_in_other_words(guided, ws, *values):
    (ws / "a.md").write_text("The wifi password is pear.\n")
    (ws / "b.md").write_text("Dentist moved my appointment to Monday.\n")
    return guided("when are my teeth checked", "answer look", *values)


def test_a_model_of_another_server_downloads_nothing(guided, ws):
    text = asked_in_other_words(guided, ws, "gums, smile, molar, floss", "English")
    assert text.startswith("I could not find that.")
    assert not store.folder().exists()


@pytest.mark.real
def test_the_real_models_find_a_paraphrase(guided, ws, tyke):
    for name in (names.EMBEDDER, names.RERANKER):
        store.gguf_path(name)
    try:
        said = {"quote": "appointment to Monday", "answer": "Monday"}
        assert asked_in_other_words(guided, ws, said, "yes").startswith("Monday\n\nSource: b.md:1")
    finally:
        for each in engine.running():
            each.stop()
    assert "cannot chat" in tyke("bob", "hi", "-m", f"local:{names.EMBEDDER}").stderr
