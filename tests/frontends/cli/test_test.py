"""`tyke test`."""

import json

import pytest
from scripted import call, fault

GOOD = {"name": "good", "prompt": "Hi", "answer": "(?i)hello"}


def tasks(ws, *rows):
    lines = [row if isinstance(row, str) else json.dumps(row) for row in rows]
    (ws / "t.jsonl").write_text("\r\n".join(lines), "utf-8-sig")
    return "t.jsonl"


def test_each_task_gets_a_fresh_workspace_and_may_write_in_it(tyke, server, ws):
    write = {"name": "w", "prompt": "Write", "after": {"d/b.txt": "^b$"}}
    listing = {"name": "l", "prompt": "List", "files": {"x/own.txt": ""}}
    server.script(call("write_file", path="d/b.txt", content="b"), "Done", call("list_files"), "Ok")
    done = tyke("test", tasks(ws, write, "", listing))
    assert done.returncode == 0, done.stdout + done.stderr
    assert "2 of 2 passed" in done.stdout
    assert server.requests[-1]["messages"][-1]["content"].split() == ["x/", "x/own.txt"]
    assert [path.name for path in ws.iterdir()] == ["t.jsonl"]


def test_every_way_to_fail_is_named(tyke, server, ws):
    files = dict.fromkeys(("keep", "go", "edit"), "x")
    task = GOOD | {"files": files, "after": {"go": None, "edit": "y", "new": ""}}
    server.script(call("write_file", path="keep", content="z"), "Bye")
    done = tyke("test", "--json", tasks(ws, task))
    result, summary = map(json.loads, done.stdout.splitlines())
    assert (done.returncode, summary["passed"]) == (1, 0)
    assert result["faults"] == [
        "The answer 'Bye' does not match (?i)hello",
        "keep was changed",
        "go is still there",
        "edit holds 'x', which does not match y",
        "new is missing",
    ]
    assert result["usage"]["output"] == 10


def test_models_are_compared_on_the_named_agent(tyke, server, ws):
    (ws / "bob.agent").write_text("You are Bob.")
    server.script("Hello", "No")
    file = tasks(ws, GOOD, GOOD | {"name": "other"})
    done = tyke("test", "bob", file, "-m", "openai:a", "-m", "openai:b", "-k", "good")
    assert done.returncode == 1
    assert [line.split()[1] for line in done.stdout.splitlines() if line[:4] == "good"] == [
        "pass",
        "FAIL",
    ]
    assert [request["model"] for request in server.requests] == ["a", "b"]
    assert server.requests[0]["messages"][0]["content"] == "You are Bob."


def test_a_refused_key_is_tried_once(tyke, server, ws):
    server.script(fault(401))
    done = tyke("test", tasks(ws, GOOD, GOOD | {"name": "next"}))
    assert (done.returncode, len(server.requests)) == (1, 1)
    assert "0 of 2 passed" in done.stdout


def test_a_folder_agent_keeps_no_memory_of_a_test(tyke, server, ws):
    (ws / "ada").mkdir()
    (ws / "ada/AGENT.md").write_text("You are Ada.")
    server.script(call("write_file", path="MEMORY.md", content="a test"), "Hello")
    assert tyke("test", "ada", tasks(ws, GOOD)).returncode == 0
    assert [path.name for path in (ws / "ada").iterdir()] == ["AGENT.md"]


def faults(done):
    return [json.loads(line)["faults"] for line in done.stdout.splitlines()[:-1]]


def test_a_required_call_must_succeed_with_fitting_arguments(tyke, server, ws):
    wanted = ["calc", {"calc": {"expression": "^6"}}, {"calc": {"expression": "^7"}}, "read_file"]
    server.script(call("calc", expression="6*7"), call("read_file", path="gone"), "Hello")
    assert faults(tyke("test", "--json", tasks(ws, GOOD | {"calls": wanted}))) == [
        [
            'No call of calc with {"expression": "^7"} succeeded (those that did: calc)',
            "No call of read_file succeeded (those that did: calc)",
        ]
    ]


def test_a_command_judges_the_workspace_afterwards(tyke, server, ws):
    task = GOOD | {"command": "grep -q yes a.txt || { echo wrong; exit 3; }"}
    for content in ("yes", "no"):
        server.script(call("write_file", path="a.txt", content=content), "Hello")
    done = tyke("test", "--json", tasks(ws, task, task | {"name": "bad"}))
    assert faults(done) == [[], [f"`{task['command']}` exited with 3: wrong"]]


def test_a_folder_is_copied_and_its_files_must_stay(tyke, server, ws):
    (ws / "start").mkdir()
    (ws / "start/a.bin").write_bytes(b"\0\1")
    (ws / "start/b.txt").write_text("b")
    server.script(call("write_file", path="b.txt", content="c"), "Hello")
    done = tyke("test", "--json", tasks(ws, GOOD | {"folder": "start"}))
    assert faults(done) == [["b.txt was changed"]]
    assert (ws / "start/b.txt").read_text() == "b"


@pytest.mark.parametrize(
    ("header", "file"), [("ada/AGENT.md", "ada/tasks.jsonl"), ("ada.agent", "ada.tasks.jsonl")]
)
def test_an_agents_own_tasks_are_found_by_its_name(tyke, server, ws, header, file):
    (ws / header).parent.mkdir(exist_ok=True)
    (ws / header).write_text("You are Ada.")
    done = tyke("test", "ada")
    assert done.returncode == 2
    assert f"write them in {ws / file}" in done.stderr
    (ws / file).write_text(json.dumps(GOOD))
    server.script("Hello")
    assert "1 of 1 passed" in tyke("test", "ada").stdout


@pytest.mark.parametrize(
    ("row", "why"),
    [
        ('{"prompt": ', "not JSON"),
        ("[]", "JSON object"),
        ({"name": "x"}, 'needs a "prompt"'),
        (GOOD, "also named"),
        ({"prompt": "x", "anwser": "y"}, 'Did you mean "answer"'),
        ({"prompt": "x", "answer": "("}, "not a regular expression"),
        ({"prompt": "x", "after": {"a": 1}}, "not a regular expression"),
        ({"prompt": "x", "calls": [{"grep": "x"}]}, 'each of "calls" must be'),
        ({"prompt": "x", "calls": [{"grep": {"pattern": "("}}]}, "not a regular expression"),
        ({"prompt": "x", "folder": "nowhere"}, "no folder"),
        pytest.param("[" * 5000 + "]" * 5000, "nested", id="deep"),
        ({"prompt": "x", "files": {"a": 1}}, "must be text"),
        ({"prompt": "x", "files": {"../a": ""}}, "inside the workspace"),
        ({"prompt": "x", "files": {"a": "", "a/b": ""}}, "both a file and a folder"),
    ],
)
def test_a_bad_task_is_refused_by_line_before_any_runs(tyke, server, ws, row, why):
    done = tyke("test", tasks(ws, GOOD, "", row))
    assert (done.returncode, server.requests) == (2, [])
    assert "t.jsonl, line 3: " in done.stderr
    assert why in done.stderr


def test_nobody_is_told_to_write_tasks_into_the_package(tyke, server):
    assert tyke("test", "coder").stderr == "coder has no tasks. Name a file of tasks after it.\n"


def test_a_command_that_fails_in_silence_is_named_with_its_status(tyke, server, ws):
    server.script("Hello")
    done = tyke("test", "--json", tasks(ws, GOOD | {"command": "false"}))
    assert faults(done) == [["`false` exited with 1"]]
