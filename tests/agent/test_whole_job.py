"""A header's prompt, mode and functions, in each front end."""

import json
import os
from pathlib import Path

import pytest
from scripted import call

from tyke import Agent, RunError
from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core import paths
from tyke.core.errors import UsageError
from tyke.core.events import Answer
from tyke.spec import agent_file
from tyke.spec.header import KEYS
from tyke.testing import ScriptedModel
from tyke.testing import call as play

TOOLS = """from pathlib import Path
from shelf import PEARS
Path(__file__).with_name("ran").touch()

def stock(item: str) -> int:
    "How many there are."
    return PEARS
"""


def agent(folder, header, name="job"):
    folder.mkdir(parents=True, exist_ok=True)
    (path := folder / f"{name}.agent").write_text(f"---\n{header}\n---\nDo it.")
    return path


def shop(folder, header=""):
    path = agent(folder, f"functions: [tools.py]\n{header}")
    (folder / "tools.py").write_text(TOOLS)
    (folder / "shelf.py").write_text("PEARS = 37\n")
    return path


def said(server):
    return server.requests[-1]["messages"][-1]["content"]


def test_the_prompt_is_the_task_unless_another_is_given(tyke, server, ws):
    agent(ws, "tools: []\nprompt: Sum up: see #3.   # a comment")
    server.script(*["ok"] * 4)
    assert tyke("job").stdout == "ok\n" and said(server) == "Sum up: see #3."
    tyke("job", stdin="notes")
    assert said(server) == "Sum up: see #3.\n\n<input>\nnotes\n</input>"
    tyke("-c", stdin="And then?")
    assert said(server) == "And then?"
    tyke("job", "Other.")
    assert said(server) == "Other."


def test_a_batch_fills_in_the_prompt_and_a_parent_can_leave_it_out(ws):
    path = agent(ws, "tools: []\nprompt: Translate {word}.")
    model = ScriptedModel("Birne")
    Agent.load(path, model=model).map([{"word": "pear"}])
    assert model.heard == ["Translate pear."]
    model = ScriptedModel(play("job"), "Done.", "Told.")
    Agent.load(agent(ws, "agents: [job]\nprompt: Ask.", "boss"), model=model, cwd=ws).run()
    assert model.heard[:2] == ["Ask.", "Translate {word}."]


@pytest.mark.parametrize(
    ("header", "chosen", "mode"),
    [
        ("plan", "yolo", "plan"),
        ("ask", "auto", "ask"),
        ("ask", "preview", "preview"),
        ("auto", None, "ask"),
        ("yolo", None, "ask"),
        ("subagent", "yolo", "yolo"),
    ],
)
def test_a_header_only_lowers_the_mode(ws, header, chosen, mode):
    session = Session(Options(str(agent(ws, f"mode: {header}")), ws, mode=chosen, log=False))
    assert session.mode == mode
    assert session.with_options(mode="yolo").mode == header.replace("subagent", "yolo")


@pytest.mark.parametrize(("parent", "child"), [("plan", "auto"), ("auto", "plan")])
def test_the_lower_of_two_headers_binds_a_sub_agent(ws, parent, child):
    agent(ws, f"mode: {child}")
    boss = agent(ws, f"mode: {parent}\nagents: [job]", "boss")
    write = play("write_file", path="a.txt", content="x")
    model = ScriptedModel(play("job", task="Write."), write, "No.", "No.")
    Agent.load(boss, model=model, cwd=ws, mode="yolo").run("Go.")
    assert "Refused" in model.heard[2] and not (ws / "a.txt").exists()


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("mode: careful", "`mode` must be one of preview, plan, ask, auto"),
        ("functions: [gone.py]", "`functions` names .*gone.py, which is not a file"),
        ("functions: {a: b}", "`functions` must be a list of Python files"),
        ("prompt:\n  - 'a'\nfunctions: 3", "`functions` must be"),
    ],
)
def test_a_bad_value_is_named_with_its_file_and_key(ws, line, problem):
    with pytest.raises(UsageError, match=rf"job.agent, line \d: {problem}"):
        agent_file.load(agent(ws, line))


def test_an_unknown_key_warns_in_python_too_and_those_of_others_do_not(ws):
    with pytest.warns(UserWarning, match='unknown key `promt`. Did you mean "prompt"'):
        Agent.load(agent(ws, "promt: Hi"))
    assert not agent_file.load(agent(ws, "mode: subagent\ncolor: red\ninitialPrompt: a")).warnings


def test_the_docs_list_every_key():
    page = (Path(__file__).parents[2] / "docs/agents.md").read_text()
    assert "".join(f"| `{key.name}` | {key.about} |\n" for key in KEYS) in page


def test_a_projects_functions_wait_for_trust_and_again_after_a_change(tyke, server, ws):
    shop(ws)
    for args in (["job", "Go.", "-y"], ["batch", "job", "-y"]):
        done = tyke(*args, stdin="a")
        assert done.returncode == 3 and "tyke init --trust" in done.stderr
    assert "left out" in tyke("job", "--dry-run").stderr
    assert not (ws / "ran").exists() and not server.requests

    assert "shelf.py" in tyke("init", "--trust").stdout
    server.script(call("stock", item="pears"), "Plenty.")
    row = json.loads(tyke("batch", "job", stdin="a").stdout)
    assert row["status"] == "done" and said(server) == "37"

    (ws / "shelf.py").write_text("PEARS = 1\n")
    assert "has changed since you trusted it" in tyke("job", "Go.", "-y").stderr


def test_a_yes_is_kept_and_an_approve_function_cannot_give_it(ws):
    path = shop(ws / ".claude/agents")
    (ws / ".git").mkdir()
    (inner := ws / "src").mkdir()
    with pytest.raises(RunError, match="not trusted yet"):
        Agent.load("job", cwd=inner, model=ScriptedModel(), approve=lambda *_: True).run("Go.")
    assert not path.with_name("ran").exists()

    questions = []
    session = Session(Options("job", inner, log=False), model=ScriptedModel("a", "b"))
    for _ in range(2):
        end = session.send("Go.", ask=lambda q: questions.append(q) or Answer("yes"))
    assert end.text == "b" and len(questions) == 1 and "tools.py" in questions[0].detail


def test_your_own_functions_need_no_trust_and_a_guest_gets_none(ws):
    path = shop(paths.config_dir() / "agents")
    guest = Session(Options("job", ws, guest=True, log=False), model=ScriptedModel("Hi."))
    assert guest.send("Go.").text == "Hi." and not path.with_name("ran").exists()
    model = ScriptedModel(play("stock", item="pears"), "Plenty.")
    Agent.load("job", cwd=ws, model=model).run("Go.")
    assert model.heard == ["Go.", "37"]


def test_an_agent_cannot_rewrite_its_own_functions_unasked(ws):
    workspace = Session(Options(os.fspath(shop(ws)), ws, log=False)).workspace
    zones = [workspace.zone(ws / name, writing=True) for name in ("tools.py", "shelf.py", "a.py")]
    assert zones == ["protected", "protected", "inside"]


def test_two_agents_in_one_process_each_get_their_own_neighbours(ws):
    for count in ("5", "66"):
        path = shop(paths.config_dir() / "agents" / count)
        path.with_name("shelf.py").write_text(f"PEARS = {count}")
        model = ScriptedModel(play("stock", item="pears"), "Plenty.")
        Agent.load(path, cwd=ws, model=model).run("Go.")
        assert model.heard[1] == count
