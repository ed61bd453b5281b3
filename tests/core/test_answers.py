"""What counts as an answer to a question."""

import pytest

from tyke.core.events import Answer, Question

CALL = Question("Delete essay", always=True, rules=("delete_file(./**)",))
TRUST = Question("Trust .claude", choices=("yes", "no"))


@pytest.mark.parametrize(
    ("typed", "choice"),
    [("y", "yes"), (" YES. ", "yes"), ("a", "always"), ("always in this project", "project")],
)
def test_a_whole_answer_is_taken(typed, choice):
    assert CALL.read(typed) == Answer(choice)


@pytest.mark.parametrize("typed", ["stop", "wait", "yy", "yes?", "yes but", "y\nn", "s", "", "."])
def test_anything_else_is_a_reason_and_is_never_remembered(typed):
    assert CALL.read(typed) == Answer("no", typed)
    assert TRUST.read(typed) == Answer("skip", typed)


@pytest.mark.parametrize("choice", ["always", "project", "Yes please"])
def test_what_is_not_on_offer_cannot_be_typed_or_clicked(choice):
    assert Question("Delete").read(choice) == Answer("no", choice)
    assert Question("Delete").pick(choice) == Answer("no")
    assert TRUST.pick(choice) == Answer("skip")
    assert Question("Key", kind="secret").pick(choice, "hunter2") == Answer("no")
