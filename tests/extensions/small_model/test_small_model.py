"""The help that a small model gets when it makes native calls."""

import json

import pytest
from scripted import call, reply

from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core import paths
from tyke.extensions.small_model import mentions

FILLER = "Staff may ask the front desk about this. " * 40


@pytest.fixture
def run(server, ws):
    """Runs a task against scripted replies, all of which must be used."""
    (paths.private(paths.config_dir()) / "config.toml").write_text("small = true")
    (ws / "a.txt").write_text("alpha\n")

    def run(task, *replies):
        before = len(server.requests)
        server.script(*replies)
        outcome = Session(Options(cwd=ws, mode="yolo", log=False)).send(task)
        assert outcome.status == "done", outcome.error
        assert len(server.requests) - before == len(replies)
        return outcome.text

    return run


def said(server, index=0):
    return server.requests[index]["messages"][-1]["content"]


def test_a_long_document_gives_its_best_passage_and_the_answer_its_source(run, server, ws):
    (ws / "rules.md").write_text(
        f"# Desks\n\n{FILLER}\n\n# Travel\n\nHotels cost up to 135.\n\n{FILLER}"
    )
    answer = run("hotel limit? see rules.md", "It is 135.", "answer")
    assert "(Travel): Hotels cost up to 135." in said(server)
    assert said(server).endswith("\n\nhotel limit? see rules.md")
    assert len(said(server)) < 500
    assert answer == "It is 135.\n\nSource: rules.md:7"


def test_notes_are_searched_and_listed_in_brief(run, server, ws):
    for number in range(60):
        (ws / f"day{number}.md").write_text(
            "The padlock opens with 7391." if number == 41 else "Rain."
        )
    answer = run("padlock code?", "I cannot tell.", "answer")
    assert "day41.md:1: The padlock opens with 7391." in said(server)
    assert "*.md (60 files" in said(server)
    assert answer == "I cannot tell."


def test_a_long_file_of_settings_gives_the_line_under_the_right_heading(run, server, ws):
    keys = "".join(f"key{n} = 1\n" for n in range(20))
    (ws / "s.ini").write_text("".join(f"[{s}]\n{keys}timeout = 5\n" for s in ("web", "mail", "db")))
    run("mail timeout in s.ini?", "5", "answer")
    assert "66 lines\n23: [mail]\n44: timeout = 5\n45: [db]\n66: timeout = 5\n\n" in said(server)


def test_a_table_is_described_if_the_message_names_one_of_its_values(run, server, ws):
    (ws / "x.csv").write_text("shop,paid\n" + "Lidl,2\nBoots,3\n" * 200)
    run("how much went to boots", "Hm.", "answer")
    run("who wrote Emma", "Austen.", "answer")
    assert ["paid" in said(server, index) for index in (0, 2)] == [True, False]


def test_what_read_file_may_not_read_is_not_shown(run, server, ws):
    (ws / ".env").write_text("WORD=hush")
    (ws.parent / "out.txt").write_text("WORD hush")
    (ws / "link.txt").symlink_to(ws.parent / "out.txt")
    run("Read a.txt, .env, link.txt and ../out.txt", "No.", "answer")
    run("What is the WORD?", "No.", "answer")
    assert "alpha" in said(server)
    assert "hush" not in json.dumps(server.requests)


def test_a_file_that_a_shown_one_points_to_is_shown_too(run, server, ws):
    (ws / "index.md").write_text("See a.txt.")
    run("Follow index.md", "alpha", "answer")
    assert "a.txt:\n1: alpha" in said(server)


def test_a_model_that_is_not_small_gets_none_of_it(server, ws):
    (ws / "a.txt").write_text("alpha")
    server.script("Saved.")
    assert Session(Options(cwd=ws, log=False)).send("Edit a.txt").text == "Saved."
    assert "alpha" not in json.dumps(server.requests)


@pytest.mark.parametrize(
    "harm",
    [
        call("delete_file", path="a.txt"),
        call("Write", file_path="a.txt", content=""),
        call("bash", command="rm a.txt"),
    ],
)
@pytest.mark.parametrize("sorting", [["answer"], ["Well, I", "Hm"]])
def test_a_question_changes_no_file_even_in_yolo(run, ws, harm, sorting):
    run("How would I remove a.txt?", harm, *sorting, "With rm.")
    assert (ws / "a.txt").read_text() == "alpha\n"


def test_an_order_is_checked_without_the_conversation_which_sways_the_model(run, server, ws):
    run("Steps to remove a.txt", call("delete_file", path="a.txt"), "change", "how", "With rm.")
    first, _, alone, _ = server.requests
    assert (alone["tools"], alone["messages"][0]) == (first["tools"], first["messages"][0])
    assert said(server, 2) == "Sort: Steps to remove a.txt"
    assert "alpha" not in json.dumps(alone)
    assert (ws / "a.txt").exists()


def test_in_a_long_conversation_the_side_question_only_extends_the_request(run, server, ws):
    task = f"{FILLER * 3} Remove a.txt"
    assert run(task, call("delete_file", path="a.txt"), "change", "Gone.") == "Gone."
    first, side, last = server.requests
    assert side["tools"] == first["tools"]
    assert said(server, 1).startswith(said(server))
    assert "Sort this" not in json.dumps(last["messages"][1:])
    assert not (ws / "a.txt").exists()


@pytest.mark.parametrize(
    ("odds", "removed", "warned"),
    [
        ({"change": 0.9, "how": 0.1}, True, False),
        ({"change": 0.4, " Change": 0.3, "how": 0.3}, True, False),
        ({"change": 0.5, "how": 0.4}, False, True),
        ({"answer": 0.5, "change": 0.4}, False, True),
        ({"how": 0.9, "change": 0.1}, False, False),
    ],
)
def test_only_a_message_that_is_clearly_an_order_changes_a_file(run, ws, odds, removed, warned):
    sorting = reply(next(iter(odds)), odds=odds)
    delete = call("delete_file", path="a.txt")
    answer = run("Steps to remove a.txt", delete, "change", sorting, "Gone.")
    assert (ws / "a.txt").exists() != removed
    assert ("No file was changed. If you meant" in answer) == warned


def test_a_claim_about_a_file_that_was_never_made_is_contradicted(run):
    answer = run("Read a.txt and put its word in b.txt", "b.txt now holds alpha.", "answer")
    assert "\n\nNo file was changed." in answer
    assert run("What is Node.js?", "Node.js runs scripts.", "answer") == "Node.js runs scripts."


def test_a_claim_with_no_change_is_sent_back_and_then_contradicted(run, server):
    answer = run("Add beta to a.txt", "Saved.", "change", "change", "It is saved.")
    assert said(server, 3).startswith("No file has changed.")
    assert answer == "It is saved.\n\nNo file was changed."


def test_a_claim_about_a_file_that_did_not_change_is_contradicted(run):
    write = call("write_file", path="q.txt", content="x")
    answer = run(
        "Save x to q.txt, drop a.txt", write, "change", "change", "Saved q.txt and deleted a.txt."
    )
    assert answer.endswith("\n\nOnly these files changed: q.txt.")


def test_an_invented_figure_is_sent_back_and_then_marked(run):
    answer = run("What is the limit in a.txt?", "£3600", "answer", "£3,500")
    assert answer.startswith("£3,500\n\nCheck 3,500:")


def test_a_model_that_keeps_reading_the_same_thing_is_made_to_answer(run, server):
    grep = call("grep", pattern="omega")
    run("Find omega", grep, grep, grep, "It is not there.", "answer")
    assert "Try search_files" in said(server, 1)
    assert said(server, 2).startswith("Not run: you have made this call already.")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("把a.ini里的port改成2", ["a.ini"]),
        ("see A.INI, then 'my notes.md'.", ["a.ini", "d/my notes.md"]),
        ("back up as a.ini.bak or data.ini", []),
        ("open x/b.py", ["x/b.py"]),
        ("open b.py", ["x/b.py", "y/b.py"]),
    ],
)
def test_files_are_found_by_their_whole_names(text, named):
    assert mentions.named_files(text, ["a.ini", "d/my notes.md", "x/b.py", "y/b.py"]) == named


@pytest.mark.parametrize(
    "answer", ["3,087.48", "3.087,48", "about 3087", "3087.5", "on 14 May", "3"]
)
def test_a_figure_that_was_read_may_be_written_another_way(answer):
    assert mentions.unfounded(answer, "3087.48 on 2026-05-14") == []
