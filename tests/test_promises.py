"""What programs and stored files rely on. Add to these lists and samples; never take away."""

import inspect
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from dataclasses import fields
from pathlib import Path

import pytest
from scripted import call

import tyke
from tyke import testing
from tyke.agent import build
from tyke.agent.function_files import FunctionFile
from tyke.batch.output import ItemRow
from tyke.core import parts, paths
from tyke.core.codec import decode, encode
from tyke.core.conversation import records
from tyke.frontends.chat.history import InputHistory
from tyke.frontends.lab import engine
from tyke.frontends.lab.server import Site
from tyke.safety import trust
from tyke.safety.secrets import Secrets
from tyke.tools.arguments import signature

V1 = Path(__file__).parent / "stored/v1"

OPTIONS = "* tools model schema cwd mode max_turns approve"
API = {
    tyke.Agent: f"instructions {OPTIONS}",
    tyke.Agent.load: "name *",
    tyke.Agent.run: "self prompt * files after on_event",
    tyke.Agent.map: "self items * jobs prompt output max_cost restart",
    tyke.RunError: "message status *",
    testing.ScriptedModel: "replies *",
    testing.call: "tool *",
}
RUN = (
    "-m --model -p --provider --fallback --tool-mode --openai-key --anthropic-key --gemini-key "
    "--offline -s --system --cwd --tools --functions --schema --mode -y --yolo --allow-host "
    "--allow-net --no-sandbox --max-turns --max-cost --timeout -q --quiet -v --verbose"
)
FLAGS = {
    "run": f"{RUN} --agent -f --file -c --continue -r --resume --no-log --no-stdin --json"
    " --dry-run --save-keys --version",
    "ide": f"{RUN} --agent -c --continue --no-log",
    "lab": f"{RUN} --port --no-open --password --host --allow-name --export --pyodide",
    "batch": f"{RUN} --prompt -o --output -j --jobs --limit --restart --as --sheet --ray",
    "new": "-t --template --blank --cwd -q --quiet -v --verbose -m --model -p "
    "--provider --openai-key --anthropic-key --gemini-key --offline",
    "init": "--cwd",
    "export": "-o --output --cwd",
    "mcp": f"{RUN} --trust --no-log",
    "agents": "--cwd",
    "tools": RUN,
    "models": "--pull --remove --stop --cwd -v --verbose",
    "doctor": "--fix -m --model --cwd -v --verbose",
    "log": "-n --all --json --cwd",
    "undo": "--list --diff --cwd",
    "redo": "--cwd",
    "secret": "--host",
    "test": f"{RUN} -k --only --json",
    "completion": "",
}
TOOLS = """
read_file(path, offset?, limit?, max_bytes?)
write_file(path, content)
edit_file(path, old_text, new_text)
delete_file(path)
move_file(path, to)
copy_file(path, to)
list_files(path?, pattern?)
grep(pattern, path?, glob?, ignore_case?)
bash(command, timeout?)
calc(expression)
patch(path, hunks)
check(path?)
todo(todos)
fetch_url(url, method?, headers?, body?, max_bytes?)
scrape_page(url, max_bytes?)
search_web(query, max_results?)
download_file(url, path)
define_tool(name, code, description?)
create_skill(id, description, inputs, request, name?, proxy?)
install_skill(id)
set_secret(name, value?)
help(tool?)
web_fetch(url)
perplexity_research(query)
remember(fact)
"""
LAB = (
    "read source xray settings abilities download send answer stop clear save delete install "
    "choose keep_secret drop_secret upload restart"
)


@pytest.mark.parametrize("function", API, ids=lambda function: function.__name__)
def test_the_python_api(function):
    ordered, _, by_name = API[function].partition("*")
    names = list(inspect.signature(function).parameters)
    assert names[: len(ordered.split())] == ordered.split() and {*by_name.split()} <= {*names}


def test_the_public_names():
    assert {*tyke.__all__} >= {"Agent", "Result", "RunError", "TykeError"}
    assert {*testing.__all__} >= {"ScriptedModel", "call"}
    assert {"text", "usage", "changed", "data"} <= {*tyke.Result.__annotations__, *dir(tyke.Result)}
    row = "id input output status error usage files".split()
    assert [field.name for field in fields(ItemRow)][: len(row)] == row


@pytest.mark.parametrize("command", FLAGS)
def test_the_commands_and_their_flags(tyke, command):
    done = tyke(command, "--help")
    assert done.returncode == 0
    assert {*FLAGS[command].split()} <= {*re.findall(r"(?<![\w-])--?[a-z][\w-]*", done.stdout)}


def test_the_tools_and_their_parameters():
    for line in TOOLS.strip().splitlines():
        name, _, released = line[:-1].partition("(")
        now = signature(build.load_tool(name).spec)[len(name) + 1 : -1].split(", ")
        for index, old in enumerate(released.split(", ") if released else ()):
            assert now[index] in (old, f"{old}?"), line  # one may become optional
            now[index] = "?"
        assert all(new.endswith("?") for new in now if new), line


def test_the_labs_routes():
    routes = {route.path for route in Site(None, bool).routes}
    assert routes >= {"/", "/api/events", "/api/{name}", "/{name}"}
    assert {*LAB.split()} <= {*engine.QUERIES, *engine.COMMANDS}


def test_programs_written_for_the_first_release_print_what_they_did(server, ws):
    """`printed.txt` was made by commit d0ef9ec, with a model that repeats its prompt."""
    shutil.copytree(V1 / "programs", ws, dirs_exist_ok=True)
    server.default = lambda body: body["messages"][-1]["content"].split("</environment>\n\n")[-1]
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"}
    done = subprocess.run(["bash", "scripts.sh"], cwd=ws, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, (ws / "printed.txt").read_text()), done.stderr


def test_each_sample_that_the_manual_names_is_there():
    page = (V1.parents[2] / "docs/formats.md").read_text()
    named = re.findall(r"`((?:stored|safety|batch)/\S+)`", page)
    assert named and [name for name in named if not (V1.parents[1] / name).exists()] == []


def restore(sample, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(V1 / sample, path)


def test_a_version_1_log_opens_and_goes_on(tyke, server, tmp_path):
    restore("log.jsonl", tmp_path / "tyke/logs/old/979bebff.jsonl")
    assert "Learn two tools." in tyke("log", "979bebff").stdout
    server.script(call("double", n=21), "ok")
    assert tyke("-y", "-r", "979bebff", "go on").stdout == "ok\n"
    sent = str(server.requests[1])
    assert all(words in sent for words in ("asked for two tools", "iVBORw0KGgo=", "Post a note."))
    assert server.requests[1]["messages"][-1]["content"].startswith("42")


def test_a_version_2_log_loses_no_key_and_goes_on_without_its_rewound_turn(tyke, server, tmp_path):
    restore("../v2/log.jsonl", path := tmp_path / "tyke/logs/old/abe831f7.jsonl")
    messages = [record for record in records(path) if record["type"] == "message"]
    assert [encode(decode(record)) for record in messages] == messages
    assert "What is the code?" in tyke("log", "abe831f7").stdout
    server.script("ok")
    assert tyke("-r", "abe831f7", "go on").stdout == "ok\n"
    sent = str(server.requests[0])
    assert all(words in sent for words in ("2026-12-29", "iVBORw0KGgo", "Boil them.", "two cores"))
    assert "A slip." not in sent and "Taken back." not in sent


def test_a_version_2_log_keeps_its_attachment_its_picture_and_its_table(tyke, server, tmp_path):
    restore("../v2/log-documents.jsonl", path := tmp_path / "tyke/logs/old/4fd46466.jsonl")
    messages = [record for record in records(path) if record["type"] == "message"]
    assert [encode(decode(record)) for record in messages] == messages
    server.script(call("query_table", path="table1", sql="SELECT sum(total) FROM t"), "ok")
    assert tyke("-r", "4fd46466", "--tool-mode", "native", "add them up").stdout == "ok\n"
    sent = server.requests[1]["messages"]
    assert "= 42" in sent[-1]["content"] and "Pay by Friday." in str(sent)
    assert "iVBORw0KGgo" not in str(sent)  # a chart is for the screen alone


def test_a_guided_note_of_version_3_gives_a_follow_up_its_subject(tyke, server, ws, tmp_path):
    restore("../v2/log-documents.jsonl", tmp_path / "tyke/logs/old/4fd46466.jsonl")
    (tmp_path / "tyke/config.toml").write_text("small = true")
    (ws / "lease.md").write_text("The deposit is 1,800.\n")
    found = {"quote": "The deposit is 1,800", "answer": "1,800"}
    server.script(*map(json.dumps, ["whats the deposit", "answer look", found, "yes"]))
    done = tyke("-r", "4fd46466", "--cwd", ws, "and the deposit?")
    assert done.stdout.startswith("1,800\n\nSource: lease.md:1"), done.stderr
    assert "Before: whats the rent in lease.md" in str(server.requests[0])


def test_stored_trust_in_functions_holds_until_they_change(ws, tmp_path):
    restore("../v2/trusted.json", tmp_path / "tyke/trusted.json")
    (ws / "shelf.py").touch()
    file = FunctionFile(ws / "shelf.py", Path("/project/job.agent"))
    file.path = Path("/project/shelf.py")  # where it was trusted
    for pears, trusted in ((b"3", True), (b"4", False)):
        file.sources = {file.path: b"def stock(): return %b\n" % pears}
        assert file.trusted is trusted


@pytest.mark.skipif(not parts.has("rapidocr"), reason="needs the reader for scans")
def test_the_stored_text_of_a_scan_is_not_recognised_again(tyke, ws):
    restore("../v2/scan/receipt.png", ws / "receipt.png")
    (sample,) = V1.parent.glob("v2/scan/v1-*")
    restore(sample, kept := paths.cache_dir() / "search/recognised" / sample.name)
    before = kept.stat().st_ino
    assert "Total: 20.50" in tyke("read:receipt.png").stdout
    assert [path.stat().st_ino for path in kept.parent.iterdir()] == [before]


def test_a_new_export_finds_what_the_first_releases_export_of_the_agent_learnt(tyke, ws):
    shutil.copytree(V1 / "pip", ws / "pip")
    tyke("export", "pip")
    new = json.loads(zipfile.ZipFile(ws / "pip.pyz").read("manifest.json"))
    assert new | {"runtime": ""} == json.loads((V1 / "manifest.json").read_text()) | {"runtime": ""}


def test_a_version_1_agent_keeps_its_skill_and_its_tool(tyke, ws):
    shutil.copytree(V1 / "pip", ws / "pip")
    done = tyke("tools", "pip")
    assert "note(text)" in done.stdout and "double(n)" in done.stdout and not done.stderr


def test_version_1_secrets_approvals_and_history_open(tmp_path):
    restore("secrets.json", tmp_path / "tyke/secrets/secrets.json")
    restore("trusted.json", tmp_path / "tyke/trusted.json")
    restore("history.jsonl", tmp_path / "tyke/history")
    assert Secrets("/project/pip").all() == {
        "NOTES": ("not-a-real-token", ("notes.test",)),
        "OWN": ("not-a-real-one", ()),
    }
    what = "send prompts to its OPENAI_BASE_URL"
    assert trust.answered(Path("/project/.env"), what, "https://models.test")
    assert InputHistory().lines == ["two\nlines"]
