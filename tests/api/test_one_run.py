"""What one run may have of its own: uploads, a model, a schema and limits."""

import asyncio
import io
import sys
from dataclasses import dataclass

import mock_mcp
import pytest
import xlsxwriter

from tyke import Agent, RunError, TykeError
from tyke.testing import ScriptedModel, call


@dataclass
class Count:
    pears: int


def test_a_file_may_be_its_name_and_bytes(ws):
    with xlsxwriter.Workbook(data := io.BytesIO()) as book:
        book.add_worksheet().write_row(0, 0, ["pears", 4711])
    (ws / "a.txt").write_text("on disk")
    model = ScriptedModel("a", "b")
    agent = Agent(model=model)
    agent.run("Sum it", files=[("march.xlsx", data.getvalue()), ws / "a.txt"])
    assert all(text in model.heard[0] for text in ('name="march.xlsx"', "4711", "on disk"))
    agent.run("And this", files=("café.txt", bytearray("crème".encode())))
    assert "crème" in model.heard[1]


@pytest.mark.parametrize("files", [b"abc", [b"abc"], [("a.txt", "text")], [(b"abc", b"a")], [3]])
def test_any_other_file_is_refused(files):
    with pytest.raises(TykeError, match=r"`files` takes paths and \(name, bytes\)"):
        Agent(model=ScriptedModel()).run("Hi", files=files)


def test_a_schema_and_limits_hold_for_that_run_alone():
    model = ScriptedModel('{"figs": 2}', '{"pears": 3}', call("calc", expression="1"), "{}")
    agent = Agent(tools=["calc"], schema=Count, model=model)
    assert agent.run("Figs?", schema="figs int").data == {"figs": 2}
    assert agent.run("Pears?").data == Count(3)
    with pytest.raises(RunError) as caught:
        agent.run("Sum", max_turns=1)
    assert caught.value.status == "limit"


def test_a_model_holds_for_that_run_alone(server):
    server.script("a", "b")
    agent = Agent(model="openai:first", base_url=server.url, api_key="key")
    asyncio.run(agent.arun("Hi", model="openai:second"))
    assert agent.run("Hi", model=ScriptedModel("Played.")).text == "Played."
    agent.run("Hi")
    assert [request["model"] for request in server.requests] == ["second", "first"]
    with pytest.raises(TykeError, match="another provider"):
        agent.run("Hi", model="ollama:other")


def test_a_slip_in_them_is_named_at_once():
    agent = Agent(model=ScriptedModel())
    with pytest.raises(TypeError, match='Did you mean "max_turns"'):
        agent.stream("Hi", maxturns=1)
    with pytest.raises(TykeError, match="`timeout` must be a number"):
        agent.stream("Hi", timeout="soon")


def test_a_programs_mcp_servers_need_no_trust_and_must_start(ws):
    (ws / "job.agent").write_text("Use it.")
    servers = {"mock": {"command": sys.executable, "args": ["-S", mock_mcp.__file__]}}
    model = ScriptedModel(call("mcp__mock__echo", text="pears"), "Done.")
    Agent.load("job", cwd=ws, model=model, mode="yolo", mcp_servers=servers).run("Go.")
    assert "pears" in model.heard[1]
    with pytest.raises(RunError, match="needs either a `command` or a `url`"):
        Agent(model=ScriptedModel(), mcp_servers={"mock": {}}).run("Go.")
