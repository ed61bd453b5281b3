import json
import re

import pytest
from scripted import reply
from scripted.reading import fees, lease, prompt_of, reads, small

BOOK = lease(120)


@pytest.fixture(autouse=True)
def bob(server, ws):
    small(server)
    (ws / "bob.agent").write_text("You are Bob. You shout.")


def shouted(body):
    return re.search(r"<input>\n(.*)\n</input>", prompt_of(body), re.S)[1].upper()


def test_a_question_gets_one_answer_from_notes_on_every_part(server, tyke):
    server.default = reads("question", fees, "MANY FEES")
    done = tyke("bob", "What does it cost?", stdin=BOOK)
    assert (done.returncode, done.stdout) == (0, "MANY FEES\n") and "all 18 parts" in done.stderr
    last = server.requests[-1]
    assert last["messages"][0]["content"] == "You are Bob. You shout."
    assert prompt_of(last).startswith("What does it cost?") and fees(prompt_of(last)) == fees(BOOK)
    assert tyke("bob", "-c", "And so?").returncode == 0


def test_a_rewrite_gives_every_part_in_order_even_if_replies_are_cut_off(server, tyke):
    def write(body):
        assert body["messages"][0]["content"].startswith("You are Bob.")
        return reply(shouted(body), cut_off=len(shouted(body)) > 1_000)

    server.default = reads("rewrite", otherwise=write)
    done = tyke("bob", "Shout this.", stdin=BOOK)
    assert done.stdout.split() == BOOK.upper().split()
    assert done.stdout.count("\n\n") == BOOK.count("\n\n")


def test_a_filter_with_no_prompt_has_its_task_in_its_file(server, tyke):
    server.default = reads("rewrite", otherwise=lambda body: prompt_of(body).upper())
    assert tyke("bob", stdin=BOOK).stdout.split() == BOOK.upper().split()
    assert "You shout." in prompt_of(server.requests[0])


@pytest.mark.parametrize("kind", ["rewrite", "list"])
def test_the_schema_holds_for_the_whole_answer(server, tyke, ws, kind):
    (ws / "book.txt").write_text(lease(250))
    schema = {"type": "object", "properties": {"fees": {"type": "array"}}, "required": ["fees"]}
    server.default = reads(kind, fees, lambda body: json.dumps({"fees": fees(prompt_of(body))}))
    done = tyke("bob", "Fees?", "-f", "book.txt", "--schema", json.dumps(schema))
    assert json.loads(done.stdout) == {"fees": fees(lease(250))}


def test_a_list_longer_than_the_window_loses_nothing(server, tyke):
    server.default = reads("list", fees)
    assert fees(tyke("bob", "List the fees.", stdin=lease(300)).stdout) == fees(lease(300))


def test_a_sum_over_rows_and_too_much_text_are_refused(server, tyke):
    server.default = reads("count")
    done = tyke("bob", "Add it up.", stdin="name,fee\n" + "someone,12\n" * 9_000)
    assert done.returncode == 2 and "query_table" in done.stderr
    done = tyke("bob", "Summarise.", stdin=lease(3_000))
    assert done.returncode == 2 and "over 1 MB" in done.stderr and len(server.requests) == 1


def test_input_that_fits_is_sent_whole_and_a_dry_run_sends_nothing(server, tyke):
    assert tyke("bob", "Summarise.", "--dry-run", stdin=BOOK).returncode == 0
    server.script("Short.")
    assert tyke("bob", "Summarise.", stdin=lease(40)).stdout == "Short.\n"
    assert len(server.requests) == 1
