"""Tools that the model writes: their schemas, where they are kept, and the walls they run in."""

import os
import shutil
import subprocess
import sys
import sysconfig
import threading
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from scripted import call
from shell_context import SANDBOXES, bench  # noqa: F401

from tyke.core.conversation import Conversation
from tyke.core.errors import ToolError
from tyke.extensions.dynamic import tools
from tyke.extensions.dynamic.tools import define_tool, learnt

# ruff: noqa: F811
ADD = 'def add(a: int, b: int = 2):\n    """Add."""\n    return a + b'


def make(context, code, name="add", description=""):
    define_tool(context, name, code, description).run()
    return next(tool for tool in learnt(context) if tool.spec.name == name)


def use(context, code, **args):
    return make(context, code).plan(context, args).run()


@pytest.fixture
def site():
    """Answers each request with a description of it."""

    class Echo(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            server.seen.append((self.path, self.headers["Content-Type"], body))
            self.send_response(201)
            self.end_headers()
            self.wfile.write(f'{{"got": {body}}}'.encode())

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Echo) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    "code",
    [
        ADD,
        f"```python\n{ADD}\n```",
        ADD.replace("\n", "\r\n"),
        f"{ADD}\nprint(add(100, 1))",
        f"def _one(): return 1\n{ADD.replace('add', 'plus')}",
        "async def add(a: int, /, *, b: int): return a + b",
        "def add(args): return args['a'] + args['b']",
        "    return args['a'] + args.get('b', 0)",
        "def add(x, y): return x + y\nreturn add(args.a, args.b)",
        "args['a'] + args['b']",
        "result = args['a'] + args['b']",
        "print(args['a'] + args['b'])",
    ],
)
def test_a_function_or_a_bare_body_is_callable_however_it_is_written(bench, code):
    context = bench()
    tool = make(context, code)
    assert [*tool.spec.schema["properties"]] == ["a", "b"]
    assert tool.plan(context, {"a": 40, "b": 2}).run().text == "42"


def test_types_give_the_schema_and_nothing_runs_to_read_it(bench, ws):
    tool = make(
        bench(),
        f"open('{ws}/ran', 'w')\ndef add(a: list[float], b: Literal['x', 'y'], "
        f"c: int | None = None, d=True, e: Optional[dict] = None, "
        f"f: open('{ws}/ran', 'w') = None): 'Sum them.'",
    )
    assert tool.spec.description == "Sum them." and not (ws / "ran").exists()
    assert tool.spec.schema["required"] == ["a", "b"]
    assert tool.spec.schema["properties"] == {
        "a": {"type": "array", "items": {"type": "number"}},
        "b": {"type": "string", "enum": ["x", "y"]},
        "c": {"type": "integer"},
        "d": {"type": "boolean"},
        "e": {"type": "object"},
        "f": {},
    }


@pytest.mark.parametrize(
    ("name", "code", "says"),
    [
        ("bash", ADD, "built-in"),
        ("Read", ADD, "built-in"),
        ("stock", ADD, "already a tool"),
        ("../up", ADD, "cannot name a tool"),
        ("add", "x = 1\nfunction add(a) {", "in line 2: function add"),
        ("add", "# soon", "no code"),
        ("add", "x = '\0'", "not Python"),
        ("add", "-" * 50_000 + "1", "not Python"),
        ("add", "x = 1\n" * 20_000, "shorter"),
    ],
    ids=lambda value: ascii(value[:12]),
)
def test_a_bad_name_or_bad_code_is_refused_with_the_reason(bench, name, code, says):
    with pytest.raises(ToolError, match=says):
        define_tool(bench(tools={"stock": None}), name, code)


def test_a_tool_lasts_for_its_conversation_and_can_be_replaced(bench, tmp_path, ws):
    first = bench(conversation=Conversation(tmp_path / "log"))
    make(first, "return 1")
    make(first, ADD, description="Two\nlines")
    resumed = bench(conversation=Conversation.load(tmp_path / "log"))
    assert [tool.spec.description for tool in learnt(resumed)] == ["Two lines"]
    assert [*learnt(bench())] == [] and os.listdir(ws) == []


def test_a_folder_agent_keeps_tools_as_files_and_a_broken_one_is_reported_once(bench, tmp_path):
    home, tools = tmp_path / "bob", tmp_path / "bob/tools"
    plan = define_tool(bench(home=home), "add", ADD, "Sums")
    assert (plan.effect, plan.saves) == ("write", (tools / "add.py",)) and not home.exists()
    plan.run()
    assert (tools / "add.py").read_text() == f"# tyke tool, version 1\n# description: Sums\n{ADD}\n"
    (tools / "notepad.py").write_bytes(
        b"\xef\xbb\xbfdef notepad():\r\n    return 'caf\xc3\xa9'\r\n"
    )
    (tools / "broken.py").write_text("def (")
    (tools / "bash.py").write_text("return 1")
    (tools / "future.py").write_text("# tyke tool, version 2\nreturn 1")
    context = bench(home=home)
    for _ in range(2):
        add, notepad = learnt(context)
    assert add.spec.description == "Sums" and notepad.plan(context, {}).run().text == "café"
    assert len(bench.events) == 3 and "broken.py" in bench.events[1].text


@pytest.mark.parametrize(
    ("code", "says"),
    [
        (
            "print('so far')\nreturn 1 / 0",
            "so far\nZeroDivisionError: division by zero\nin: return",
        ),
        ("return input()", "EOFError"),
        ("import os\nprint('a\\0b\\0')\nos._exit(3)", "a\0b\0\n[exit 3]"),
        ("return file.read('../x')", "outside the workspace"),
        ("return file.read('.env')", "protected"),
        ("file.write('.git/hooks/x', '')", "protected"),
    ],
)
def test_errors_go_back_to_the_model(bench, code, says):
    output = use(bench(), code)
    assert output.failed and says in output.text


def test_a_tool_is_timed_out(bench, monkeypatch):
    monkeypatch.setattr(tools, "TIMEOUT", 0.3)
    assert use(bench(), "while True: pass").text == "[timed out after 0.3 s]"


def test_file_reads_writes_and_lists_in_the_workspace(bench, ws):
    (ws / "json.py").write_text("raise SystemExit('this must not replace the real one')")
    code = "file.write('d/é.txt', args['text'])\nreturn [file.list('d'), file.read('d/é.txt')]"
    assert use(bench(), code, text="ü").text == '[["é.txt"], "ü"]'


@pytest.mark.parametrize("sandbox", ["none", *SANDBOXES])
def test_a_tool_runs_under_the_shells_rules(bench, ws, site, sandbox):
    context, control = bench(sandbox), sandbox == "none"
    plan = make(context, "open('../out', 'w')").plan(context, {})
    assert (plan.effect, plan.confined) == ("shell", not control)
    plan.run()
    direct = use(context, f"import urllib.request as r\nr.urlopen('{site.url}', b'1').status")
    assert (ws.parent / "out").exists() == bool(site.seen) == control
    assert direct.text.endswith("201" if control else "only by fetch(url).")


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_fetch_works_with_no_network_in_the_sandbox(bench, site, sandbox):
    code = (
        f"def add():\n    print('a', end='')\n    for n in (1, 'x' * 90_000):\n"
        f"        page = fetch('{site.url}/p', 'POST', body=[n])\n"
        "    return page.status, len(page.json()['got'][0])"
    )
    assert use(bench(sandbox, hosts=("127.0.0.1",)), code).text == "a[201, 90000]"
    assert site.seen[0] == ("/p", "application/json", "[1]")


def test_fetch_obeys_the_address_rules_even_in_yolo(bench, site):
    output = use(bench(mode="yolo"), f"fetch('{site.url}', 'POST', body='1')")
    assert output.failed and "--allow-host" in output.text and site.seen == []


def test_the_clock_stops_while_the_person_thinks_and_their_no_reaches_the_tool(
    bench, site, monkeypatch
):
    def slow_no(plan):
        time.sleep(3.1)
        raise ToolError("The user said no.")

    monkeypatch.setattr(tools, "TIMEOUT", 3)
    context = replace(bench(hosts=("127.0.0.1",)), approve=slow_no)
    assert use(context, f"fetch('{site.url}', 'POST')").text.startswith(
        "OSError: The user said no."
    )
    assert site.seen == []


def test_a_tool_runs_when_tyke_is_a_zip(tmp_path, ws):
    source = Path(tools.__file__).parents[3]
    archive = shutil.make_archive(tmp_path / "app", "zip", source, "tyke")
    script = f"""
import pathlib, sys, types
sys.path[:0] = {archive!r}, {sysconfig.get_path("purelib")!r}
from tyke.core import cancel, conversation
from tyke.safety import sandbox, workspace
from tyke.extensions.dynamic import tools
place = workspace.Workspace(pathlib.Path.cwd())
shell = sandbox.Shell(place)
run = types.SimpleNamespace(
    conversation=conversation.Conversation(), redact=str, cancel=cancel.CancelToken()
)
context = types.SimpleNamespace(
    workspace=place, run=run, mode="auto", shell=lambda: shell, tools=dict, room=4000, secrets=None,
    agreed=set(),
)
tools.define_tool(context, "add", {ADD!r}).run()
print(next(tools.learnt(context)).plan(context, {{"a": 1}}).run().text)
shell.close()
"""
    assert subprocess.check_output([sys.executable, "-ISc", script], cwd=ws) == b"3\n"


def test_a_new_tool_is_offered_on_the_next_step_and_after_a_resume(tyke, server):
    server.script(call("define_tool", name="add", code=ADD), call("add", a="40"), "Done.")
    assert tyke("-y", "Make a tool.").returncode == 0
    offered = [[tool["function"]["name"] for tool in each["tools"]] for each in server.requests]
    assert offered[1] == [*offered[0], "add"]
    assert server.requests[2]["messages"][-1]["content"].startswith("42")
    server.script(call("add", a=1), "Done.")
    assert tyke("-y", "-c", "Once more.").returncode == 0
    assert server.requests[-1]["messages"][-1]["content"].startswith("3")


def test_the_models_example_call_is_not_made_again_at_every_call(bench, ws):
    code = "def add(name): file.write(name, '')\nmade = add('example')\nprint(made)"
    assert not use(bench(), code, name="real").failed
    assert os.listdir(ws) == ["real"]


def test_a_path_arrives_as_one_and_a_generator_gives_its_items(bench):
    code = "from pathlib import Path\ndef add(path: Path): yield from path.parts"
    assert use(bench(), code, path="a/b").text == '["a", "b"]'
