"""What a programmer gets for the usual slips."""

import pydantic
import pytest

from tyke import Agent, Extension, RunError, TykeError
from tyke.testing import ScriptedModel, call

WRITE = call("write_file", path="a.txt", content="x")


def test_a_call_that_needs_approval_is_named_with_the_argument_that_allows_it(ws):
    with pytest.raises(RunError, match=r"approval: write_file\. Give `approve=`"):
        Agent(tools=["write_file"], model=ScriptedModel(WRITE), cwd=ws).run("go")


def test_a_broken_approve_warns_and_allows_nothing(ws):
    model = ScriptedModel(WRITE, "Done.")
    with pytest.warns(UserWarning, match="`approve` raised TypeError"):
        Agent(tools=["write_file"], model=model, cwd=ws, approve=lambda one: True).run("go")
    assert not (ws / "a.txt").exists()


@pytest.mark.parametrize("said", ["no", "not now", "always", "", None, False])
def test_approve_allows_nothing_by_a_value_that_is_merely_true(ws, said):
    model = ScriptedModel(WRITE, "Done.")
    Agent(tools=["write_file"], model=model, cwd=ws, approve=lambda *_: said).run("go")
    assert not (ws / "a.txt").exists()
    assert (said if said in ("not now", "always") else "said no.") in model.heard[-1]


def test_approve_may_say_yes_in_a_word_but_not_by_another_type(ws):
    model = ScriptedModel(WRITE, "No.", WRITE, "Done.")
    agent = Agent(tools=["write_file"], model=model, cwd=ws)
    with pytest.warns(UserWarning, match="gave tuple, not bool"):
        assert not agent.run("go", approve=lambda *_: (False, "too risky")).changed
    assert agent.run("go", approve=lambda *_: "Yes").changed == ("a.txt",)


def test_one_file_needs_no_list_and_an_async_generator_is_read(ws):
    async def count():
        yield 1
        yield 2

    (ws / "a.txt").write_text("Pears.")
    model = ScriptedModel(call("count"), "Done.")
    Agent(tools=[count], model=model, cwd=ws).run("go", files=str(ws / "a.txt"))
    assert "Pears." in model.heard[0] and model.heard[1] == "[1, 2]"


def test_a_wrong_prompt_or_schema_is_named(ws):
    with pytest.raises(TykeError, match="must be text, not NoneType"):
        Agent(model=ScriptedModel(), cwd=ws).stream(None)
    with pytest.raises(TykeError, match="the class Line, not an instance"):
        Agent(schema=pydantic.create_model("Line")(), cwd=ws)


@pytest.mark.parametrize(
    "wrong",
    [
        {"instructions": None},
        {"tools": print},
        {"tools": [None]},
        {"extensions": Extension()},
        {"model": 5},
        {"cwd": 5},
        {"approve": True},
        {"api_key": b"key"},
        {"allow_hosts": None},
        {"max_turns": "3"},
        {"max_turns": -1},
        {"options": {"stop": {"a"}}},
    ],
)
def test_an_argument_of_the_wrong_type_is_named(wrong):
    with pytest.raises(TykeError, match=f"^`{next(iter(wrong))}` "):
        Agent(**wrong)


@pytest.mark.parametrize("name", ["files", "after", "approve", "on_event"])
def test_a_runs_argument_of_the_wrong_type_is_named(ws, name):
    with pytest.raises(TykeError, match=f"^`{name}` must be .*, not int"):
        Agent(model=ScriptedModel(), cwd=ws).run("go", **{name: 3})


def test_tools_and_extensions_from_a_generator_are_not_lost(ws):
    class Guard(Extension):
        def before_call(self, context, call):
            return "No." if call.name == "write_file" else None

    def stock() -> int:
        return 3

    model = ScriptedModel([call("stock"), WRITE], "Done.")
    given = {"tools": iter(["write_file", stock]), "extensions": iter([Guard()])}
    Agent(model=model, cwd=ws, mode="auto", **given).run("go")
    assert model.heard[1:] == ["3", "No."]
