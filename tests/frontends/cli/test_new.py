import json
import subprocess
import sys

import pytest
from scripted import call, fault

from tyke.agent.authoring.evals import read_tasks
from tyke.agent.authoring.scaffold import templates
from tyke.spec.agent_file import load

TINY = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
TASK = {"prompt": "Sum it.", "files": [], "answer_has": ["1.5"], "writes": [], "removes": []}
NEAREST = {"kind": "researcher", "name": "Tech News", "prompt": "You follow tech.", "request": ""}


def form(**changes):
    usual = {"name": "adder", "description": "Adds.", "prompt": "Add.", "tools": ["calc"]}
    return json.dumps(usual | {"tasks": [TASK]} | changes)


def shown(done, label):
    """The arguments of the command that `tyke new` suggests."""
    return done.stdout.partition(f"{label} it:")[2].splitlines()[0].split()[1:]


def test_a_described_agent_is_shown_and_its_commands_work(tyke, server):
    files = [{"path": "a.txt", "content": "1"}, {"path": "old/b.txt", "content": ""}]
    edit = TASK | {"files": files, "writes": [{"path": "a.txt", "has": "2"}], "answer_has": []}
    tasks = [TASK, TASK, edit | {"removes": ["old/b.txt"]}]
    server.script(form(tools=["write_file", "delete_file"], tasks=tasks))
    done = tyke("new", "one that adds")
    assert "tools: [write_file, delete_file]\n---\nAdd.\n" in done.stdout
    assert "tools" not in server.requests[0]
    work = [call("write_file", path="a.txt", content="2"), call("delete_file", path="old/b.txt")]
    server.script("Hello.", "It is 1.5", "It is 125", work, "Done.")
    assert tyke(*shown(done, "Run"), "hi").stdout == "Hello.\n"
    results = tyke(*shown(done, "Test"), "--json").stdout.splitlines()[:3]
    assert [json.loads(line)["passed"] for line in results] == [True, False, True]


@pytest.mark.parametrize(
    ("wish", "name"),
    [
        ("../../Up Here", "up-here"),
        ("/", "helper"),
        ("test", "test-2"),
        ("bob", "bob-2"),
        ("mine", "mine-2"),
        ("notes", "notes-2"),
    ],
)
def test_the_models_name_is_no_path_and_takes_nothing_over(tyke, server, ws, wish, name):
    (ws / "mine.agent").write_text("Mine.")
    (ws / "Notes").write_text("Mine.")
    server.script(form(name=wish))
    assert shown(tyke("new", "one that adds"), "Run") == [name]
    assert {path.name for path in ws.iterdir()} == {"mine.agent", "Notes", name}


@pytest.mark.parametrize("gap", ["\n", "\r", "\x85", "\u2028", '"\n', "'\n"])
def test_what_the_model_writes_stays_text(tyke, server, ws, gap):
    keys = f"x{gap}model: openai:big{gap}mcpServers: {{a: {{command: b}}}}{gap}tools: [bash]"
    server.script(form(description=keys, prompt=f"---\n{keys}\n---\n\x1b[2J\0\ud800"))
    done = tyke("new", "sums", "one that adds")
    agent = load(ws / "sums")
    assert (agent.tools, agent.model, agent.mcp_servers) == (("calc",), None, {})
    assert "mcpServers" in agent.description and "\x1b" not in done.stdout


def test_a_draft_is_repaired_and_unsound_tasks_are_dropped(tyke, server, ws):
    paths = ("../x", ".mcp.json", "a/.git/config")
    tasks = [*(TASK | {"files": [{"path": path, "content": ""}]} for path in paths), TASK]
    good = form(tools=["analyse_csv"], tasks=tasks)
    server.script(form(tools=["teleport"]), form(mcpServers={}), good)
    tyke("new", "one", "that", "adds")
    assert [task.files for task in read_tasks(ws / "adder/tasks.jsonl")] == [{}]
    assert load(ws / "adder").tools == () and (ws / "adder/tools/analyse_csv.py").is_file()


def test_a_model_that_cannot_draft_starts_from_the_nearest_template(tyke, server, ws):
    server.script("No.", "No.", "No.", json.dumps(NEAREST))
    done = tyke("new", "a researcher that follows tech news")
    agent = load(ws / "tech-news")
    assert agent.tools == ("scrape_page", "search_web") and "follows tech news" in agent.prompt
    assert read_tasks(ws / "tech-news/tasks.jsonl") and shown(done, "Test")[-1] == "-y"


@pytest.mark.parametrize(("kind", "has_tools"), [("chat", False), ("coder", True)])
def test_with_no_template_near_it_still_has_tasks(tyke, server, ws, kind, has_tools):
    server.script(form(tasks=[]), json.dumps(NEAREST | {"kind": kind, "request": "Go."}))
    tyke("new", "pal", "a pal")
    assert ("edit_file" in (load(ws / "pal").tools or ())) == has_tools
    assert read_tasks(ws / "pal/tasks.jsonl")[0].prompt == "Go."


def test_a_failing_model_leaves_nothing(tyke, server, ws):
    server.script(fault(401))
    done = tyke("new", "one that adds")
    assert (done.returncode, done.stdout, len(server.requests)) == (1, "", 1)
    assert not any(ws.iterdir())


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "Describe the agent"),
        (["pip"], "Describe the agent"),
        (["a", "--blank", "-t", "writer"], "either"),
        (["a", "-t", "writter"], 'Did you mean "writer"'),
        (["a", "-t", "../bundled"], "No template"),
        (["my agent", "--blank"], "cannot name"),
        ([".", "--blank"], "cannot name"),
        (["undo", "-t", "writer"], "is a command"),
        (["full", "-t", "writer"], "already exists"),
        (["full", "one that adds"], "already exists"),
        (["Mine", "--blank"], "already an agent"),
        (["x " * 3000], "over 4,000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_is_explained_and_nothing_is_written(tyke, server, ws, args, message):
    (ws / "full").mkdir()
    (ws / "full/notes.txt").write_text("Mine.")
    (ws / "mine.agent").write_text("Mine.")
    done = tyke("new", *args)
    assert done.returncode == 2 and message in done.stderr
    assert len(list(ws.rglob("*"))) == 3 and not server.requests


def test_a_blank_agent_asks_to_be_raised(tyke, ws):
    assert shown(tyke("new", ".tyke/agents/pip", "--blank"), "Run") == [".tyke/agents/pip"]
    assert load(ws / ".tyke/agents/pip").journey


@pytest.mark.parametrize("name", [name for name in templates() if name != "python"])
def test_a_template_needs_no_model_and_an_idle_one_fails_all_its_tasks(tyke, server, name):
    done = tyke("new", "mine", "--template", name)
    assert not server.requests
    server.default = "I have done all that you asked for."
    tested = tyke(*shown(done, "Test"))
    assert "0 of 3 passed" in tested.stdout and not tested.stderr


def test_the_python_project_passes_its_tests_and_has_room_for_sql(tyke, server, ws):
    def python(*args):
        return subprocess.run([sys.executable, *args], cwd=ws, capture_output=True, text=True)

    tyke("new", "mine", "--template", "python")
    assert "7 passed" in python("-m", "pytest", "mine").stdout
    server.script(call("calc", expression="6*7"), lambda body: body["messages"][-1]["content"])
    assert python("mine/agent.py", "Note: six sevens?").stdout == "42\n"
    before, sql, after = (ws / "mine/agent.py").read_text().partition("# def sql")
    source = before + (sql + after).replace("\n# ", "\n")[2:].replace("read]", "read, sql]")
    (ws / "mine/agent.py").write_text(source)
    (ws / "data.db").touch()
    assert python("mine/agent.py", "sql:select 1").stdout == "(1,)\n"


@pytest.mark.real
def test_even_the_tiniest_real_model_gives_an_agent_that_loads(tyke, ws):
    try:
        done = tyke("new", "a researcher that follows tech news", "-m", TINY, timeout=600)
    finally:
        tyke("models", "--stop")
    assert done.returncode == 0, done.stderr
    [home] = ws.iterdir()
    assert "follows tech news" in load(home).prompt and read_tasks(home / "tasks.jsonl")
