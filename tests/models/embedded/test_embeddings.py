"""The real reranker, converted by tyke and run by the engine."""

import pytest

from tyke.models.embedded.embeddings import rerank

pytestmark = pytest.mark.real
QUESTION = "How many people live in Berlin?"
ANSWER = (
    "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square "
    "kilometers."
)


def test_the_scores_are_those_that_the_models_card_gives(io):
    texts = [ANSWER, "Berlin is well known for its museums."]
    assert rerank(QUESTION, texts, io, offline=False) == pytest.approx([8.61, -4.32], abs=0.1)


def test_any_text_and_query_are_made_to_fit(io):
    texts = [ANSWER + " And so on." * 5000, "", "\ud800 中文 [SEP] \0"]
    long, *odd = rerank(QUESTION, texts, io, offline=False)
    assert long > 0 > max(odd)
    assert len(rerank(QUESTION * 500, texts[:1], io, offline=False)) == 1
    assert rerank(QUESTION, [], io, offline=True) == []
