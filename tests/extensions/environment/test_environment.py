import json
import subprocess
import time

import pytest
from scripted import call

from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core.model import Capabilities
from tyke.extensions.coding import DESCRIPTIONS


def git(ws, *words):
    subprocess.run(
        ["git", "-c", "user.name=T", "-c", "user.email=t@t.test", *words], cwd=ws, check=True
    )


def test_the_turn_says_where_the_agent_is_and_repeats_it_only_after_a_change(tyke, server, ws):
    git(ws, "init", "-qb", "trunk")
    (ws / "new.txt").touch()
    server.default = "ok"
    tyke("coder", "first")
    tyke("-c", "second")
    git(ws, "switch", "-qc", "fix")
    tyke("-c", "third")
    system, first, _, second, _, third = (m["content"] for m in server.requests[-1]["messages"])
    facts = (
        time.strftime("%Y-%m-%d"),
        "Linux",
        str(ws),
        "branch trunk",
        "?? new.txt",
        "no network",
    )
    assert [fact for fact in facts if fact not in first] == [] and first.endswith("\n\nfirst")
    assert second == "second" and "branch fix" in third
    assert server.requests[0]["messages"] == server.requests[-1]["messages"][:2]
    assert str(ws) not in system and "environment" not in tyke("log").stdout


def test_a_repositorys_own_programs_cannot_write_when_its_state_is_read(tyke, server, ws, tmp_path):
    git(ws, "init", "-q")
    git(ws, "config", "core.fsmonitor", f"touch {tmp_path}/ran {ws}/ran; false")
    server.default = "ok"
    for flags in ((), ("--no-sandbox",)):
        assert tyke("coder", "hi", *flags).stdout == "ok\n"
    assert not (tmp_path / "ran").exists() and not (ws / "ran").exists()


def test_a_text_filter_is_told_nothing(tyke, server):
    server.default = "ok"
    tyke("bob", "hi")
    assert server.requests[0]["messages"][-1]["content"] == "hi"


@pytest.mark.parametrize(("agent", "most"), [("coder", 8000), (None, 6000)])
def test_the_prompt_and_the_schemas_stay_small(server, ws, agent, most):
    server.script("ok")
    Session(Options(agent, ws)).send("hi")
    body = server.requests[0]
    assert len(body["messages"][0]["content"]) + len(json.dumps(body["tools"])) < most


def test_coder_fits_its_model(ws):
    def request(small, **options):
        session = Session(Options("coder", ws, **options))
        with session.open_run(capabilities=Capabilities(small=small)) as (opened, run):
            return opened.request(run)

    capable, small = request(False), request(True)
    assert "todo list" in capable.system and "todo list" not in small.system
    assert len(capable.tools) < len(small.tools)
    assert "calc" in [tool.name for tool in request(False, tools=("+calc",)).tools]


def test_coder_describes_the_built_in_tools_but_not_a_function_of_the_same_name(ws):
    def grep(query: str) -> str:
        """Search the wiki."""

    session = Session(Options("coder", ws), functions=[grep])
    with session.open_run() as (opened, run):
        described = {tool.name: tool.description for tool in opened.request(run).tools}
    assert {name: described[name] for name in DESCRIPTIONS} == DESCRIPTIONS | {"grep": grep.__doc__}


def test_coder_goes_past_30_turns_with_tools_that_it_was_not_offered(server, ws):
    server.script(*(call("calc", expression=f"{n}+1") for n in range(40)), "done")
    assert Session(Options("coder", ws)).send("count").text == "done"
    assert server.requests[-1]["messages"][-1]["content"] == "40"


def test_plan_mode_asks_for_a_plan_and_says_when_it_is_over(server, ws):
    server.script(call("write_file", path="a", content="x"), "1. Write a.", "ok")
    session = Session(Options("coder", ws, mode="plan"))
    assert session.send("add a").status == "done" and not (ws / "a").exists()
    session.with_options(mode="auto").send("do it")
    sent = [message["content"] for message in server.requests[-1]["messages"]]
    assert "Plan mode is on" in sent[1] and "Plan mode is over" in sent[-1]
