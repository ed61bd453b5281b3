"""Guided mode, against a server whose scripted steps must fit the schemas that it is sent."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import fault, reply

from tyke.agent import build
from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core import paths
from tyke.core.events import Notice, StreamReset, TextDelta
from tyke.core.messages import estimate, user
from tyke.core.schema import validator
from tyke.extensions.small_model.examples import EXAMPLES
from tyke.extensions.small_model.guided.stream import ReplyStream
from tyke.tools import catalog

SAID = {"reply": "Fine."}


def step(action, **args):
    return {action: [args]}


def last_said(request):
    return request["messages"][-1]["content"]


def fits(request, step):
    try:
        validator(request["response_format"]["json_schema"]["schema"])(step)
    except ValueError:
        return False
    return True


@pytest.fixture
def play(server, ws):
    """Runs a task in which the model writes `steps`, and gives the requests that it got."""
    (paths.private(paths.config_dir()) / "config.toml").write_text("small = true")
    (ws / "a.ini").write_text("host = x\nport = 1\n")
    (ws / "b.txt").write_text("bee\n")

    def play(task, *steps, functions=(), **options):
        usual = {"cwd": ws, "mode": "yolo", "tool_mode": "guided"}
        session = Session(Options(**usual | options), functions=functions)
        before, play.events = len(server.requests), []
        server.script(*(reply(json.dumps(step), piece=3) for step in steps))
        play.outcome = session.send(task, emit=play.events.append)
        requests = server.requests[before:]
        assert play.outcome.status == "done", play.outcome.error
        for request, step in zip(requests, steps, strict=True):
            assert fits(request, step), step
        return requests

    return play


def test_a_task_is_planned_bare_and_its_first_look_comes_with_the_step(play, ws):
    edit = step("edit", path="a.ini", line="port = 1", new_text="port = 2")
    planning, editing = play("Set the port to 2 in a.ini", "change edit", edit)
    assert last_said(planning) == "Task: Set the port to 2 in a.ini"
    assert "a.ini:\n1: host = x\n2: port = 1" in last_said(editing)
    assert (ws / "a.ini").read_text() == "host = x\nport = 2\n"
    assert "tools" not in editing
    for wrong in (
        step("edit", path="b.txt", line=1, new_text=""),
        step("delete", path="a.ini"),
        SAID,
    ):
        assert not fits(editing, wrong)


def test_each_request_extends_the_last_though_files_change_and_after_a_resume(play):
    copy, add = step("copy", path="b.txt", to="c.txt"), step("append", path="b.txt", content="é")
    requests = play("Copy b.txt to c.txt and add é to b.txt", "change copy append", copy, add)
    requests += play("What is in b.txt?", "answer look", SAID, resume="")
    requests += play("Thanks", "answer", SAID, resume="")
    for earlier, later in zip(requests, requests[1:], strict=False):  # noqa: RUF007
        assert later["messages"][: len(earlier["messages"])] == earlier["messages"]


def test_a_questions_plan_can_hold_no_change(play):
    planning, answering = play("How would I remove b.txt?", "how", SAID)
    assert fits(planning, "change delete")
    assert not fits(planning, "answer delete") and not fits(planning, "how delete")
    assert not fits(answering, step("delete", path="b.txt"))


def test_an_order_is_reported_in_the_tools_words(play, ws):
    steps = step("rename", path="b.txt", to="c.txt"), step("delete", path="a.ini")
    play("Rename b.txt to c.txt and drop a.ini", "change rename delete", *steps)
    assert play.outcome.text == "Moved b.txt to c.txt.\nDeleted a.ini."


def test_a_step_that_fails_ends_the_plan_and_is_owned_up_to(play, ws):
    copy = step("copy", path="c.txt", to="d.txt")
    _, first, again = play("Copy c.txt to d.txt, then drop b.txt", "change copy delete", copy, copy)
    assert not fits(first, step("copy", path="a.ini", to="d.txt"))
    assert not fits(again, step("delete", path="b.txt"))
    assert play.outcome.text.startswith("Not done.")
    assert "I did not get to these steps: delete." in play.outcome.text
    assert (ws / "b.txt").exists()


def test_a_missing_file_is_never_bent_into_another(play):
    gone = step("delete", path="Makefile")
    _, _, again = play("Delete the Makefile", "change delete", gone, gone)
    assert not fits(again, step("delete", path="b.txt"))
    assert play.outcome.changed == ()


def test_a_file_that_was_just_changed_is_not_deleted_by_a_stray_step(play, ws):
    steps = step("cut", path="a.ini", line="port = 1"), step("delete", path="a.ini")
    play("Delete the last line of a.ini", "change cut delete", *steps)
    assert (ws / "a.ini").read_text() == "host = x\n"


def test_a_pattern_is_offered_only_if_the_task_speaks_of_such_files(play, ws):
    (ws / "c.log").touch()
    both = {"delete": [{"path": "b.txt"}, {"path": "*.log"}]}
    _, deleting = play("Delete b.txt and the logs", "change delete", both)
    assert not fits(deleting, step("delete", path="*.txt"))
    assert [path.name for path in ws.iterdir()] == ["a.ini"]


def test_lines_are_named_by_their_text_or_by_a_number_that_the_task_gives(play, ws):
    (ws / "b.txt").write_text("a\nb\n  c\nd\nb\ne\n")
    cuts = {"cut": [{"path": "b.txt", "line": line} for line in ("a", "c", "c", "b #5", 6)]}
    _, cutting = play("把b.txt里的a, c, 第二个b和第 6 行删掉", "change cut", cuts)
    assert (ws / "b.txt").read_text() == "b\nd\n"
    assert not fits(cutting, step("cut", path="b.txt", line=2))
    assert not fits(cutting, step("cut", path="b.txt", line="z"))


def test_an_edit_that_names_no_file_may_reach_many(play, ws):
    for name in ("p.md", "q.md"):
        (ws / name).write_text("Fernhill sells bread.\n")
    swap = step("replace", path="*.md", old_text="Fernhill", new_text="Oakmead")
    play("We are now Oakmead, not Fernhill", "change edit", swap)
    assert (ws / "p.md").read_text() == (ws / "q.md").read_text() == "Oakmead sells bread.\n"


def test_a_task_that_quotes_a_whole_line_cannot_delete_its_file(play, ws):
    _, cutting = play(
        "Delete bee from b.txt", "change delete", step("cut", path="b.txt", line="bee")
    )
    assert not fits(cutting, step("delete", path="b.txt"))
    assert (ws / "b.txt").read_text() == ""


def test_a_step_that_copies_its_example_is_asked_for_again_without_it(play, ws):
    steps = step("delete", path="*.zip"), step("delete", path="*.ini")
    _, first, again = play("Bin the settings", "change delete", *steps)
    assert "*.zip" in last_said(first) and "*.zip" not in last_said(again)
    assert not (ws / "a.ini").exists()


def test_a_web_page_is_planned_only_once_an_address_has_come_up(play):
    assert not fits(play("Any errors in b.txt?", "answer", SAID)[0], "answer fetch")
    assert fits(play("Is https://zoo.example a zoo?", "answer", SAID)[0], "answer fetch")


def test_a_line_that_was_not_shown_whole_is_not_rewritten_whole(play, ws):
    (ws / "long.md").write_text("Some filler here. " * 200 + "The fee is 7 euros.\n")
    reword = step("reword", path="long.md", old_text="fee is 7", new_text="fee is 9")
    _, editing = play("Make the fee 9 in long.md", "change edit", reword)
    assert not fits(editing, step("edit", path="long.md", line=1, new_text="The fee is 9 euros."))
    assert (ws / "long.md").read_text().endswith("here. The fee is 9 euros.\n")


@pytest.mark.parametrize("plan", ["answer", "answer look", "answer calc"])
def test_a_table_must_be_queried_before_it_is_answered_from(play, ws, plan):
    (ws / "s.csv").write_text("kind,n\n" + "tea,2\ncake,3\n" * 100)
    query = step("query", path="s.csv", sql="SELECT SUM(n) FROM t")
    _, querying, _ = play("Total of s.csv?", plan, query, {"reply": "500"})
    assert not fits(querying, SAID)
    assert play.outcome.text == "500\n\nSource: s.csv"


def test_a_search_that_finds_nothing_is_tried_once_more(play):
    steps = (
        step("grep", pattern="wasp"),
        step("search", query="hornet, insect, sting, nest, Wespe, 黄蜂"),
        SAID,
    )
    _, _, again, last = play("Find wasp", "answer look", *steps)
    assert not fits(again, SAID)
    assert not fits(last, step("grep", pattern="bee"))


def test_a_repeated_call_is_not_run_again(play):
    grep = step("grep", pattern="bee")
    *_, last = play("Any insect?", "answer look", grep, grep, SAID)
    assert not fits(last, grep)


def test_a_guessed_figure_is_withdrawn_and_worked_out(play, ws):
    (ws / "order.txt").write_text("boxes: 37\nprice: 41\n")
    steps = {"reply": "1200"}, step("calc", expression="37*41"), {"reply": "1,517"}
    _, _, again, _ = play("What is the total of order.txt?", "answer look", *steps)
    assert not fits(again, SAID)
    assert not fits(again, step("calc", expression="boxes*41"))
    streamed = [e for e in play.events if isinstance(e, TextDelta | StreamReset)]
    assert "".join(e.text for e in streamed[streamed.index(StreamReset()) + 1 :]) == "1,517"


def test_a_guessed_figure_is_not_written_to_a_file(play, ws):
    guess, right = (step("create", path="n.txt", content=n) for n in ("1200", "1517"))
    play("Save 37 * 41 in n.txt", "change create", guess, step("calc", expression="37*41"), right)
    assert (ws / "n.txt").read_text() == "1517"


@pytest.mark.parametrize(
    ("task", "plan", "answer"),
    [
        ("Is host x in a.ini?", "answer look", "Yes."),
        ("Who is Clinton?", "answer", "The 42nd president."),
    ],
)
def test_a_right_answer_passes_untouched(play, task, plan, answer):
    play(task, plan, {"reply": answer})
    assert play.outcome.text == answer


def test_a_right_call_passes_untouched(play):
    sums = {"calc": [{"expression": "(8-2)*3"}, {"expression": "8-2*3"}]}
    *_, last = play("Work out (8-2)*3, then 8-2*3", "answer calc", sums, SAID)
    assert last_said(last).startswith("Result: 18\n\nResult: 2\n")


def test_a_users_function_is_called_once_for_each_case(play):
    def stock(item: str) -> int:
        """How many of an item are on the shelf."""
        return len(item)

    both = {"stock": [{"item": "pears"}, {"item": "figs"}]}
    planning, calling, last = play("Pears? Figs?", "answer stock", both, SAID, functions=[stock])
    assert "How many of an item" in json.dumps(planning)
    assert not fits(calling, step("stock"))
    assert last_said(last).startswith("Result: 5\n\nResult: 4")


def test_a_users_function_keeps_a_name_that_an_example_also_has(play):
    def copy(text: str) -> str:
        return "copied"

    *_, last = play("Copy hi", "change copy", step("copy", text="hi"), SAID, functions=[copy])
    assert last_said(last).startswith("Result: copied")


def prepared(ws, tools=("default",), **fields):
    session = Session(Options(cwd=ws, log=False, tools=tools))
    with session.open_run() as run:
        request = replace(session.request(run), messages=[user("Go")], **fields)
        return request.guide.prepare(request)


def test_the_prompt_is_short_and_names_only_the_tools_on_offer(ws):
    def words(request):
        return request.system + "".join(message.text for message in request.messages)

    assert estimate(words(prepared(ws))) < 500
    assert "calc" in words(prepared(ws, ["calc"]))
    assert "delete" not in words(prepared(ws, ["calc"]))


@pytest.mark.parametrize("name", [name for name in catalog.BUILT_IN if name in EXAMPLES])
def test_each_example_fits_its_tool(name):
    spec, actions = build.load_tool(name).spec, {e.action for es in EXAMPLES.values() for e in es}
    for example in EXAMPLES[name]:
        if example.args is not None:
            assert (example.args | example.fixed).keys() <= spec.schema["properties"].keys()
            numbered = {key: 1 for key, hint in example.hints.items() if hint == "line"}
            validator(spec.schema)(example.args | example.fixed | numbered)
        assert {s for plan in example.plans.values() for s in plan.split()[1:]} <= {
            *actions,
            "look",
        }


def test_a_step_that_must_call_offers_no_reply_and_one_that_must_answer_no_call(ws):
    def request(**fields):
        schema = prepared(ws, ["write_file"], **fields).schema
        return {"response_format": {"json_schema": {"schema": schema}}}

    write = step("create", path="a", content="")
    assert [fits(request(must_call=True), each) for each in (write, SAID)] == [True, False]
    assert [fits(request(must_answer=True), each) for each in (write, SAID)] == [False, True]


def test_the_answers_own_schema_is_enforced_with_its_references(play):
    schema = {"type": "array", "items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "integer"}}}
    steps = step("delete", path="b.txt"), {"reply": [1, 2]}
    *_, last = play("Drop b.txt and give two numbers", "change delete", *steps, schema=schema)
    assert play.outcome.text == "[1, 2]"
    assert not fits(last, {"reply": ["1"]})


@pytest.mark.parametrize("piece", [1, 3, 500])
@pytest.mark.parametrize(
    ("written", "saved"),
    [("Hi.}]}. Thank you. Thank you.", "Hi."), ('{1: [{2: 3}]} on"}]}', "{1: [{2: 3}]} on")],
)
def test_a_call_that_forgets_its_last_quote_ends_there(server, ws, written, saved, piece):
    call = '{"create":[{"path":"n.txt","content":"' + written
    server.script('"change create"', reply(call, piece=piece))
    Session(Options(cwd=ws, mode="yolo", tool_mode="guided")).send("Make n.txt")
    assert (ws / "n.txt").read_text() == saved


def test_a_cut_off_call_does_not_run_and_a_server_without_schemas_still_answers(server, ws):
    cut = reply('{"create":[{"path":"a.txt","content":"ha', cut_off=True)
    server.script('"change create"', cut, "Plain words.")
    session = Session(Options(cwd=ws, mode="yolo", tool_mode="guided"))
    assert session.send("Write a.txt").text == "Plain words."
    assert not list(ws.iterdir())


@given(st.text(), st.booleans(), st.integers(1, 7))
def test_any_answer_streams_whole(text, escaped, size):
    pieces, source = [], json.dumps({"reply": text}, ensure_ascii=escaped)
    stream = ReplyStream(pieces.append)
    for start in range(0, len(source), size):
        stream.emit(TextDelta(source[start : start + size]))
    assert "".join(piece.text for piece in pieces) == text


def test_a_doubtful_order_is_planned_again_as_a_question_and_the_answer_says_so(play, server, ws):
    doubtful = reply('"change delete"', odds={'"change': 0.5, '"how': 0.4})
    server.script(doubtful, '"how"', json.dumps(SAID))
    outcome = Session(Options(cwd=ws, mode="yolo", tool_mode="guided")).send("Steps to bin b.txt")
    assert not fits(server.requests[1], "change delete")
    assert outcome.text.startswith("Fine.\n\nNo file was changed.")
    assert (ws / "b.txt").exists()


def test_the_name_of_a_changing_step_counts_towards_an_order(play, server, ws):
    plan = reply('"change create"', odds={'"change': 0.5, '"create': 0.4})
    server.script(plan, json.dumps(step("create", path="c.txt", content="hi")))
    Session(Options(cwd=ws, mode="yolo", tool_mode="guided")).send("Create c.txt, saying hi")
    assert (ws / "c.txt").read_text() == "hi"


def test_a_model_that_guessed_at_a_file_must_search_before_it_gives_up(play, ws):
    (ws / "c.txt").write_text("The garage wants it on Friday.\n")
    guesses = step("grep", pattern="mechanic"), step("read", path="b.txt")
    search = step("search", query="car, garage, van, repair, service, tyres")
    lost = {"reply": "Nothing mentions anything."}
    play("when is the mechanic due", "answer look", *guesses, lost, search, SAID)
    assert play.outcome.text == "Fine."


def test_the_report_of_an_order_leaves_its_cost_known(play):
    copy = step("copy", path="b.txt", to="c.txt")
    play("Copy b.txt to c.txt", "change copy", copy, model="openai:gpt-4o", priced=True)
    assert play.outcome.cost > 0


def test_among_many_files_none_is_opened_on_a_guess(play, ws):
    for day in range(30):
        (ws / f"{day}.md").write_text("Garage on Friday.")
    search = step("search", query="car, garage, van, repair, service, tyres")
    looking = play("when is the mechanic due", "answer look", search, SAID)[1]
    assert not fits(looking, step("read", path="7.md"))


def test_the_title_of_the_passages_supports_no_answer(play, ws):
    (ws / "c.txt").write_text("The mechanic is nice.\n\nThe garage wants it on Friday.\n")
    search = step("search", query="car, garage, van, repair, service, tyres")
    play("when is the mechanic due", "answer look", {"reply": "Found nothing."}, search, SAID)
    assert play.outcome.text == "Fine."


def test_a_refusal_of_tools_leads_to_guided_mode_from_then_on(server, ws, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", server.url)
    refusal = fault(400, "registry.ollama.ai/library/tiny:1b does not support tools")
    server.script(refusal, *['"answer"', json.dumps(SAID)] * 2)
    session, events = Session(Options(cwd=ws, log=False, model="ollama:mock")), []
    assert [session.send("Hi", emit=events.append).text for _ in range(2)] == ["Fine."] * 2
    assert [("tools" in b, "format" in b) for b in server.requests] == [
        (True, False),
        *[(False, True)] * 4,
    ]
    assert Notice("Tool mode: guided.") in events
    assert [b["options"].get("repeat_penalty") for b in server.requests] == [None, 1, 1, 1, 1]


def test_a_function_under_a_built_in_tools_name_gets_none_of_its_examples(play):
    def search_files(shelf: int):
        """Find a box in the archive."""

    planning, _ = play("Hi", "answer", SAID, functions=[search_files], tools=("calc",))
    assert "Find a box in the archive." in json.dumps(planning)
    assert "eye test" not in json.dumps(planning)
