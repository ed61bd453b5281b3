import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
from scripted import call

from tyke import Agent, Extension, TykeError
from tyke.testing import ScriptedModel
from tyke.testing import call as says

EXAMPLE = Path(__file__).parents[2] / "examples/tyke-audit"


class NoWrites(Extension):
    def before_call(self, context, call):
        return "Not today." if call.name == "write_file" else None


def test_each_hook_has_its_effect_in_order(server, ws):
    log = []

    def ping() -> str:
        return "pong"

    class All(Extension):
        @contextmanager
        def open(self, context):
            log.append("open")
            yield
            log.append("close")

        def tools(self, context):
            return [ping]

        def turn_context(self, context, message):
            return [f"They wrote {len(message.text)} letters."]

        def before_request(self, context, request):
            return replace(request, sections=[*request.sections, ("All", "Be kind.")])

        def after_call(self, context, call, result):
            log.append(call.name)
            return replace(result, text=result.text.upper())

    server.script(call("ping"), "ok")
    Agent("Hi.", extensions=[All()], cwd=ws).run("go")
    system, prompt, _, result = (m["content"] for m in server.requests[-1]["messages"])
    assert (system, prompt, result) == ("Hi.\n\nBe kind.", "They wrote 2 letters.\n\ngo", "PONG")
    assert log == ["open", "ping", "close"]


def test_a_refusal_holds_for_an_alias_and_for_a_sub_agent(ws):
    (ws / "boss.agent").write_text("---\ntools: [files]\nagents: [hand]\n---\nDelegate.")
    (ws / "hand.agent").write_text("---\ntools: [files]\n---\nWrite.")
    write = says("Write", path="a", content="x")
    model = ScriptedModel(write, says("hand", task="write a"), write, "no", "done")
    Agent.load("boss", extensions=[NoWrites()], model=model, mode="yolo", cwd=ws).run("go")
    assert model.heard.count("Not today.") == 2 and not (ws / "a").exists()


def test_a_hook_that_returns_nothing_is_named(ws):
    class Forgetful(Extension):
        def before_request(self, context, request):
            pass

    with pytest.raises(TykeError, match="Forgetful returned None"):
        Agent(extensions=[Forgetful()], model=ScriptedModel(), cwd=ws).run("go")


async def later(*_):
    return None


@pytest.mark.parametrize(
    ("name", "hook", "named"),
    [
        ("before_call", lambda *_: True, "Slip returned True"),
        ("reply", lambda *_: "cached", "Slip returned 'cached'"),
        ("before_call", later, "Slip.before_call must be a plain def"),
    ],
)
def test_a_hook_of_the_wrong_form_is_named(ws, name, hook, named):
    slip, model = type("Slip", (Extension,), {name: hook}), ScriptedModel(says("calc"))
    with pytest.raises(TykeError, match=named):
        Agent(tools=["calc"], extensions=[slip()], model=model, cwd=ws).run("go")


def test_a_hook_with_nothing_to_add_may_return_nothing(ws):
    hooks = dict.fromkeys(("open", "tools", "turn_context"), lambda *_: None)
    quiet = type("Quiet", (Extension,), hooks)
    assert Agent(extensions=[quiet()], model=ScriptedModel("Hi."), cwd=ws).run("go").text == "Hi."


def test_the_example_plugin_installs_and_runs(tyke, server, tmp_path):
    source, site = shutil.copytree(EXAMPLE, tmp_path / "source"), tmp_path / "site"
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "--target", site, source], check=True, capture_output=True)
    days = call("days_between", start="2030-01-01", end="2030-03-01")
    server.script(days, lambda body: body["messages"][-1]["content"], "hi")
    assert tyke("How long?", env={"PYTHONPATH": str(site)}).stdout == "59\n"
    line = json.loads((Path(os.environ["HOME"]) / "tyke-audit.jsonl").read_text())
    assert (line["tool"], line["status"]) == ("days_between", "ok")
    tyke("bob", "hi", env={"PYTHONPATH": str(site)})
    assert "tools" not in server.requests[-1]


@pytest.mark.parametrize(
    ("entry", "answer"),
    [
        ("[tyke.extensions]\nbad = nowhere:X", ""),
        ("[tyke.extensions]\nbad = os:getcwd", ""),
        ("[tyke.tools]\nbad = os:nothing", "fine\n"),
    ],
)
def test_a_broken_extension_ends_the_run_and_a_broken_tool_is_skipped(
    tyke, server, tmp_path, entry, answer
):
    (info := tmp_path / "site/bad-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: tyke-bad\nVersion: 1\n")
    (info / "entry_points.txt").write_text(entry)
    server.default = "fine"
    done = tyke("Say hi.", env={"PYTHONPATH": str(info.parent)})
    assert done.stdout == answer
    assert "The plugin bad of the package tyke-bad failed" in done.stderr
    quiet = tyke("Say hi.", env={"PYTHONPATH": str(info.parent), "TYKE_NO_PLUGINS": "1"})
    assert "plugin" not in quiet.stderr
