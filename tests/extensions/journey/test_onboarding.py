"""The journey, outside the lab: what counts as an answer, and what is recorded."""

import json
import shutil
from pathlib import Path

import pytest
from scripted import call

from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core.events import Answer, Message, Notice, RunIO
from tyke.extensions import journey
from tyke.extensions.journey.steps import FINISHED, PROGRESS, STAGES, Journey


@pytest.fixture
def home(ws):
    journey.create(ws / "kid")
    return ws / "kid"


def new_session(home):
    return Session(Options(agent="kid", cwd=home.parent, mode="auto"))


def answer(home, words):
    """In a new chat each time, which shows the open question first."""
    session = new_session(home)
    journey.invite(home, session.conversation, RunIO())
    return session.send(words)


def label(word):
    return json.dumps({"label": word})


def offered(request):
    return [tool["function"]["name"] for tool in request.get("tools", [])]


def grow_to(home, count):
    from tyke.extensions import skills

    for stage in STAGES[:count]:
        if stage.file:
            (home / stage.file).write_text("Name: Pip")
        else:
            skills.install(home, stage.skill)


def test_each_answer_takes_one_step_and_a_finished_journey_stays_finished(server, home):
    for stage, coming in zip(STAGES, [*(s.question for s in STAGES[1:]), FINISHED], strict=True):
        if stage.file:
            server.script(label("answer"), call("write_file", path=stage.file, content="Name: Pip"))
        server.script("Thanks.")
        assert (
            answer(home, "Yes, don't skip it" if stage.file else "Yes.").text
            == f"Thanks.\n\n{coming}"
        )
    assert [offered(request) for request in server.requests[:3]] == [[], ["write_file"], []]
    assert "don't skip it" in server.requests[0]["messages"][-1]["content"]
    assert '"enum"' in json.dumps(server.requests[0]["response_format"])

    (home / "GOALS.md").unlink()
    (home / "skills/web_fetch.md").unlink()
    server.script("A haiku.")
    assert answer(home, "Write a haiku").text == "A haiku."
    assert {"bash", "create_skill", "remember"} < set(offered(server.requests[-1]))


@pytest.mark.parametrize("count", [0, 4])
def test_what_is_no_answer_writes_nothing_and_asks_again(server, home, count):
    grow_to(home, count)
    server.script("not a label", label("neither"), "ok")
    assert answer(home, "I don't understand.").text == f"ok\n\n{STAGES[count].question}"
    assert not any(map(offered, server.requests)) and Journey(home).current() is STAGES[count]


@pytest.mark.parametrize(("count", "word"), [(2, "skip"), (4, "no"), (6, "no")])
def test_a_declined_step_is_skipped(server, home, count, word):
    grow_to(home, count)
    server.script(label(word))
    assert answer(home, "Nah").text.endswith(Journey(home).question())
    assert Journey(home).statuses()[STAGES[count].id] == "skipped"
    assert not Journey(home).exists(STAGES[count])


def test_a_sentence_is_never_a_yes(server, home):
    grow_to(home, 4)
    server.script(label("yes"))
    assert "only on a plain yes" in answer(home, "yes but what does it store").text
    io = RunIO(ask=lambda question: question.read("you tell me first what it does"))
    journey.invite(home, new_session(home).conversation, io)
    assert Journey(home).current() is STAGES[4]


@pytest.mark.parametrize("count", [3, 4])
def test_an_earlier_answer_can_be_corrected(server, home, count):
    grow_to(home, count)
    (home / "IDENTITY.md").write_text("Name: Pip\nCheerful.")
    write = call("write_file", path="IDENTITY.md", content="Name: Wren\nCheerful.")
    server.script(label("correction"), label("the assistant's name or character"), write, "Ta.")
    assert answer(home, "Actually, call yourself Wren").text == f"Ta.\n\n{STAGES[count].question}"
    assert "Name: Pip\nCheerful." in server.requests[2]["messages"][-1]["content"]
    assert '"enum": ["IDENTITY.md"]' in json.dumps(server.requests[2]["tools"])
    assert (home / "IDENTITY.md").read_text().startswith("Name: Wren")


def test_a_piped_task_is_no_answer_until_the_question_has_been_shown(server, home, tyke):
    grow_to(home, 2)
    server.script("A quiet week.")
    done = tyke("run", "./kid", stdin="Summarise my week.")
    assert done.stdout == "A quiet week.\n" and STAGES[2].question in done.stderr
    assert "bash" in offered(server.requests[0]) and not (home / "MISSION.md").exists()
    server.script(label("answer"), call("write_file", path="MISSION.md", content="Bees"), "Ta.")
    assert tyke("-c", "Look after my bees").stdout == f"Ta.\n\n{STAGES[3].question}\n"


def test_a_chat_asks_yes_no_and_skip_as_questions_with_no_model(home):
    grow_to(home, 4)
    (home / "IDENTITY.md").write_text("Name: Bob")
    events, asked, keys = [], [], ["yes", "no", "skip"]

    def ask(question):
        asked.append(question.choices)
        return Answer(keys.pop(0))

    journey.invite(home, new_session(home).conversation, RunIO(events.append, ask))
    assert asked == [("yes", "no"), ("yes", "no"), ("yes", "skip")]
    assert list(Journey(home).statuses().values())[4:] == ["done", "skipped", "skipped"]
    assert isinstance(events[0], Notice) and "Another agent is called Bob" in events[0].text
    assert isinstance(events[-1], Message) and events[-1].text.endswith(FINISHED)


def test_an_agent_that_an_earlier_release_finished_stays_finished(server, home):
    grow_to(home, 6)
    (home / "GOALS.md").unlink()
    (home / "MEMORY.md").write_text("- likes tea\n- Research: skipped\n")
    server.script("ok")
    assert answer(home, "Hello").text == "ok"
    (home / "MEMORY.md").write_text("- likes tea\n")
    assert Journey(home).current() is None and Journey(home).statuses()["research"] == "skipped"


def test_version_1_progress_opens(home):
    (home / PROGRESS).parent.mkdir()
    shutil.copy(Path(__file__).parents[2] / "stored/v1/journey.json", home / PROGRESS)
    assert list(Journey(home).statuses().values()) == [*["done"] * 6, "skipped"]


def test_a_model_that_gives_no_label_is_explained_and_the_step_stays_open(home, server):
    server.default = "Nice to meet you!"
    assert "Say it again, or choose another model" in answer(home, "I am Ada.").error
    assert Journey(home).current() is STAGES[0]
