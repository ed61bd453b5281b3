import csv
import json
import os
import pty
import re
import shutil
import signal
import sqlite3
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest
from scripted import delay, fault, reply, stall

from tyke import Agent, TykeError
from tyke.agent.session import Session
from tyke.batch import fingerprint
from tyke.batch import run as batch
from tyke.config.options import Options
from tyke.spec import lookup
from tyke.tools import catalog

WORDS = [f"w{n}" for n in range(1, 21)]
LOUD = [word.upper() for word in WORDS]
BATCH = ("batch", "tagger", "in.txt", "-o", "out.jsonl")
SCHEMA = json.dumps({"type": "object", "properties": {"tag": {}, "status": {}}})


@pytest.fixture(autouse=True)
def words(ws):
    (ws / "in.txt").write_text("\n".join(WORDS))


def test_rows_come_in_input_order_whatever_finishes_first(tyke, echo):
    echo.special["Tag: w1"] = delay(0.4, "slow")
    run = tyke("batch", "tagger", "--prompt", "Tag: {text}", stdin="w1\nw2\nw2\n")
    first, *rest = map(json.loads, run.stdout.splitlines())
    usage = {"input": 10, "output": 5, "cached": 0, "cache_written": 0, "cost": None}
    told = {"output": "slow", "status": "done", "error": None, "usage": usage, "files": None}
    assert first == {"id": 1, "input": "w1", **told}
    assert [(row["id"], row["output"]) for row in rest] == [(2, "TAG: W2"), (3, "TAG: W2")]
    assert (run.returncode, len(echo.asked)) == (0, 3)


def test_json_lines_on_stdin_have_columns(tyke, echo):
    tyke("batch", "tagger", "--prompt", "Tag {text}", stdin='{"n": 1, "text": "a"}\n')
    assert echo.asked == ["Tag a"]


def test_a_state_without_an_output_is_kept_for_a_month(tyke, echo):
    tyke(*BATCH[:3], "--limit", 1)
    (state,) = Path(os.environ["TYKE_HOME"]).glob("batches/*")
    tyke("batch", "tagger", stdin="other")
    os.utime(state, (0, 0))
    tyke("batch", "tagger", stdin="other")
    assert not state.exists()


def test_an_unknown_column_stops_it_before_any_request(tyke, echo, server, ws):
    (ws / "in.csv").write_text("id,review\n1,a\n")
    run = tyke("batch", "tagger", "in.csv", "--prompt", "{text}", "-o", "out.jsonl")
    assert (run.returncode, server.paths, list(ws.glob("out*"))) == (2, [], [])
    assert "Its columns are: id, review." in run.stderr


def test_csv_has_the_schemas_fields_and_no_formula(tyke, echo, ws):
    answers = {"=1+1": "@SUM(A1)", "-5": " =cmd", "+x": -5, "é": ["a"]}
    echo.special = {k: json.dumps({"tag": v, "status": "\tx"}) for k, v in answers.items()}
    run = tyke("batch", "tagger", "--schema", SCHEMA, "-o", "out.csv", stdin="\n".join(answers))
    with (ws / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *lines = csv.reader(file)
    assert " ".join(header) == "input tag output.status status error"
    assert [(line[0], line[1]) for line in lines] == [
        ("'=1+1", "'@SUM(A1)"),
        ("-5", "' =cmd"),
        ("'+x", "-5"),
        ("é", '["a"]'),
    ]
    assert (run.returncode, lines[0][2]) == (0, "'\tx")


def test_a_failed_item_stops_nothing_and_is_all_that_is_redone(tyke, echo, rows):
    echo.special["w3"] = fault(400, "Not that one")
    run = tyke(*BATCH)
    assert (run.returncode, rows("output")) == (1, [*LOUD[:2], None, *LOUD[3:]])
    assert rows()[2]["status"] == "failed" and "Not that one" in rows()[2]["error"]
    assert "Item 3: " in run.stderr and "19 done, 1 failed" in run.stderr
    echo.special.clear()
    assert (tyke(*BATCH).returncode, rows("output"), echo.asked[20:]) == (0, LOUD, ["w3"])


def test_a_row_with_nothing_in_it_is_not_paid_for(tyke, echo, rows, ws):
    (ws / "in.csv").write_text("id,text\n1,\n2,b\n")
    tyke("batch", "tagger", "in.csv", "--prompt", "Tag {text}", "-o", "out.jsonl")
    assert (rows("status"), echo.asked) == (["invalid", "done"], ["Tag b"])


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.parametrize("to_file", [True, False])
def test_after_a_kill_or_ctrl_c_only_what_is_missing_is_redone(
    tyke, echo, rows, until, blow, to_file
):
    command = (*BATCH[: 5 if to_file else 3], "-j", 3)
    echo.special = dict.fromkeys(["w2", "w9", "w12"], stall())
    with tyke.start(*command) as process:
        until(lambda: len(echo.asked) == 12)
        os.killpg(process.pid, blow)
        _, said = process.communicate(timeout=30)
    if blow == signal.SIGINT:
        assert process.returncode == 130 and "9 done, 11 not run" in said
        assert not to_file or rows("id") == [1, 3, 4, 5, 6, 7, 8, 10, 11]
    echo.special.clear()
    run = tyke(*command)
    printed = [json.loads(line)["output"] for line in run.stdout.splitlines()]
    assert (run.returncode, rows("output") or printed) == (0, LOUD)
    assert sorted(echo.asked[12:]) == sorted(["w2", "w9", *WORDS[11:]])
    assert not list(Path(os.environ["TYKE_HOME"]).glob("batches/*"))


def test_the_output_grows_meanwhile_and_a_second_run_is_kept_out(tyke, echo, rows, until):
    echo.special["w20"] = stall()
    with tyke.start(*BATCH) as process:
        try:
            until(lambda: len(rows()) == 19)
            second = tyke(*BATCH)
        finally:
            process.kill()
    assert second.returncode == 2 and "Another tyke" in second.stderr


def test_limit_tries_the_first_few_and_the_rest_follow(tyke, echo, rows):
    assert (tyke(*BATCH, "--limit", 3).returncode, rows("output")) == (0, LOUD[:3])
    assert (tyke(*BATCH).returncode, sorted(echo.asked)) == (0, sorted(WORDS))
    assert (tyke(*BATCH, "--limit", 3).returncode, rows("output")) == (0, LOUD)


def test_a_changed_agent_is_noticed(tyke, echo, rows, ws):
    tyke(*BATCH)
    for change, flags in {"prompt": ("--prompt", "A {text}"), "model": ("-m", "openai:b")}.items():
        assert f"a change to the {change}." in tyke(*BATCH, *flags).stderr
    (ws / "tagger.agent").write_text("Tag it better.")
    run = tyke(*BATCH)
    assert run.returncode == 2 and "a change to the agent." in run.stderr
    assert (rows("output"), len(echo.asked)) == (LOUD, 20)
    assert (tyke(*BATCH, "--restart").returncode, len(echo.asked)) == (0, 40)


def test_a_changed_input_costs_only_its_changes(tyke, echo, rows, ws):
    tyke(*BATCH)
    (ws / "in.txt").write_text("\n".join(["new", *WORDS[:-1], "edited"]))
    assert "The input has changed" in tyke(*BATCH).stderr
    assert rows("output") == ["NEW", *LOUD[:-1], "EDITED"]
    assert sorted(echo.asked[20:]) == ["edited", "new"]
    (ws / "in.txt").write_text("another\nfile\nw1")
    assert "most of the input" in tyke(*BATCH).stderr and len(rows()) == 21


def test_a_changed_file_is_redone_and_results_are_never_input(tyke, echo, rows, ws):
    (ws / "bad.bin").write_bytes(b"ELF\1\0\0")
    command = ("batch", "tagger", "*", "-o", "out.jsonl")
    tyke(*command)
    (ws / "in.txt").write_text("other")
    tyke(*command)
    assert rows("input") == ["bad.bin", "in.txt", "tagger.agent"]
    assert rows("status") == ["invalid", "done", "done"]
    assert echo.asked[2:] == ['<file name="in.txt">\nother\n</file>']


@pytest.mark.parametrize("name", ["out.jsonl", "out.jsonl.state"])
def test_a_file_that_is_not_this_batchs_is_left_alone(tyke, echo, ws, name):
    (ws / name).write_text("precious " * 20)
    assert (tyke(*BATCH, "--restart").returncode, echo.asked) == (2, [])
    assert {path.read_text() for path in ws.glob("out*")} == {"precious " * 20}


def test_so_is_an_output_that_was_edited_and_a_deleted_one_comes_back(tyke, echo, rows, ws):
    tyke(*BATCH)
    (ws / "out.jsonl").write_text("my notes")
    assert "has been changed since" in tyke(*BATCH).stderr
    assert (ws / "out.jsonl").read_text() == "my notes"
    (ws / "out.jsonl").unlink()
    assert (tyke(*BATCH).returncode, rows("output"), len(echo.asked)) == (0, LOUD, 20)


def test_one_429_holds_back_every_worker(tyke, echo, server, rows):
    times, together = [], threading.Barrier(4)

    def first(body):
        if together.wait(30):
            return delay(1, echo)
        times.append(time.monotonic())
        return fault(429, headers={"Retry-After": "2"})

    server.script(*[first] * 4)
    server.default = lambda body: times.append(time.monotonic()) or echo
    assert (tyke(*BATCH, "-j", 4).returncode, rows("output")) == (0, LOUD)
    assert min(times[1:]) - times[0] >= 2


def test_a_server_that_takes_few_at_once_fails_no_item(tyke, echo, server, rows):
    room = threading.Semaphore(2)

    def strict(body):
        if not room.acquire(blocking=False):
            return fault(429, headers={"Retry-After": "0.01"})
        time.sleep(0.1)
        room.release()
        return echo

    server.default = strict
    assert (tyke(*BATCH, "-j", 16).returncode, rows("output")) == (0, LOUD)


def test_a_429_that_never_clears_fails_in_the_end(tyke, echo, server, rows):
    server.default = fault(429, headers={"Retry-After": "0"})
    assert (tyke(*BATCH, "--limit", 4).returncode, rows("status")) == (1, ["failed"] * 4)


def test_a_bad_key_stops_it_at_once(tyke, echo, server):
    server.script(stall())
    server.default = fault(401, "Incorrect API key")
    run = tyke(*BATCH, "-j", 2)
    assert (run.returncode, len(echo.asked), run.stderr.count("Incorrect API key")) == (1, 2, 1)


def test_max_cost_covers_the_whole_batch_over_all_its_runs(tyke, echo, server, rows):
    server.default = reply("ok", usage=(100_000, 0))
    command = (*BATCH, "-m", "openai:gpt-4o", "-j", 1, "--max-cost")
    assert (tyke(*command, 0.6).returncode, len(rows())) == (4, 3)
    assert [usage["cost"] for usage in rows("usage")] == [0.25] * 3
    assert (tyke(*command, 0.6).returncode, len(echo.asked)) == (4, 3)
    assert (tyke(*command, 1.1).returncode, len(echo.asked)) == (4, 5)
    assert "price of openai:mock is unknown" in tyke(*BATCH, "--max-cost", 1).stderr


def test_a_timeout_ends_its_item_alone(tyke, echo, rows):
    echo.special["w1"] = stall()
    assert tyke(*BATCH, "--timeout", 2).returncode == 1
    assert rows("status") == ["limit"] + ["done"] * 19


def test_a_terminal_shows_rate_time_left_failures_and_cost(tyke, echo, server):
    server.latency, echo.special["w1"], shown = 0.05, fault(400), b""
    ours, theirs = pty.openpty()
    flags = ("-j", 2, "-m", "openai:gpt-4o")
    with tyke.start(*BATCH, *flags, stderr=theirs, env={"TERM": "xterm"}), suppress(OSError):
        os.close(theirs)
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    bar = r"━+─* \d+/20 · [\d.]+/(s|min) · 0:\d\d:\d\d left · 1 failed · \$0\.\d+"
    assert re.search(bar, shown.decode())


def test_the_first_versions_state_still_opens_and_a_newer_one_is_refused(tyke, echo, rows, ws):
    with closing(sqlite3.connect(ws / "out.jsonl.state")) as state:
        state.executescript(Path(__file__).with_name("state-v1.sql").read_text())
    assert (tyke(*BATCH, "--limit", 4).returncode, sorted(echo.asked)) == (0, ["w2", "w4"])
    assert rows("output") == ["kept", "W2", "kept", "W4"]
    with closing(sqlite3.connect(ws / "out.jsonl.state")) as state:
        state.execute("PRAGMA user_version = 99")
    assert "newer tyke" in tyke(*BATCH).stderr


def test_map_gives_rows_in_order_and_redoes_only_failures(echo, ws):
    agent, items = Agent("Tag it.", cwd=ws), [{"Text": word} for word in WORDS]
    echo.special["w2"] = fault(400)
    first = agent.map(iter(items), prompt="{text}", jobs=4)
    assert [row.output for row in first] == [LOUD[0], None, *LOUD[2:]]
    assert (first[1].status, first[1].input) == ("failed", {"Text": "w2"})
    echo.special.clear()
    assert [row.output for row in agent.map(items, prompt="{text}")] == LOUD
    assert echo.asked[20:] == ["w2"]


def test_map_takes_files_and_an_output_and_raises_what_stops_it(echo, server, rows, ws):
    agent = Agent("Tag it.", cwd=ws)
    assert agent.map([]) == []
    assert "W20" in agent.map([ws / "in.txt"], output=ws / "out.jsonl")[0].output
    assert rows("status") == ["done"]
    with pytest.raises(TykeError, match="many items"):
        agent.map("abc")
    server.default = fault(401)
    with pytest.raises(TykeError, match="401"):
        agent.map(WORDS)


def test_a_batch_begun_before_the_default_tools_grew_still_resumes(tyke, server, rows, ws):
    shutil.copytree(Path(__file__).with_name("begun"), ws, dirs_exist_ok=True)
    (ws / "clerk/MEMORY.md").write_text("- a fact\n" * 1000)  # it used to be sent whole
    with closing(sqlite3.connect(ws / "out.jsonl.state")) as state:
        state.executescript((ws / "state.sql").read_text())
    server.default = "new"
    command = ("batch", "./clerk", "in.csv", "-o", "out.jsonl")
    assert (tyke(*command).returncode, rows("output")) == (0, ["kept", "kept", "new"])
    assert "query_table" in [tool["function"]["name"] for tool in server.requests[0]["tools"]]
    assert "a change to the model" in tyke(*command, "--temperature", 1).stderr


@pytest.mark.parametrize("output", [None, "out.jsonl"])
@pytest.mark.parametrize("release", ["first", "this"])
@pytest.mark.parametrize("agent", ["coder", "./clerk"])
def test_a_batch_outlives_an_upgrade_and_a_new_memory(
    echo, server, ws, monkeypatch, tmp_path, agent, release, output
):
    def run():
        return Agent.load(agent, cwd=ws).map(WORDS[:3], output=output and ws / output)

    (ws / "clerk").mkdir()
    (ws / "clerk/AGENT.md").write_text("File it.")
    (ws / "clerk/MEMORY.md").write_text("- one\n")
    with monkeypatch.context() as then:
        if release == "first":
            then.setattr(batch, "setup_of", lambda *job: next(fingerprint.first_setups(*job)))
        server.script(fault(400))
        run()
    (ws / "clerk/MEMORY.md").write_text("- one\n- two\n- three\n")
    (tmp_path / "coder.agent").write_text("---\ntools: [default, code]\n---\nOther words.")
    for module in (lookup, fingerprint):
        monkeypatch.setattr(module, "BUNDLED", tmp_path)
    if release == "this":
        monkeypatch.setitem(catalog.SETS, "default", catalog.SETS["default"] + " todo")
    assert [row.status for row in run()] == ["done"] * 3
    assert len(echo.asked) == 4


def test_another_bundled_agent_or_other_tools_make_another_batch(echo, ws):
    (mine := ws / "mine.agent").write_text("---\ntools: [calc]\n---\nTag it.")
    Agent.load("bob").map(WORDS, output=ws / "a.jsonl")
    Agent.load(mine).map(WORDS, output=ws / "b.jsonl")
    mine.write_text("---\ntools: [grep]\n---\nTag it.")
    with pytest.raises(TykeError, match="a change to the agent"):
        Agent.load("penny").map(WORDS, output=ws / "a.jsonl")
    with pytest.raises(TykeError, match="a change to the tools"):
        Agent.load(mine).map(WORDS, output=ws / "b.jsonl")


def test_the_digests_that_states_hold_do_not_drift(server, ws):
    stored = json.loads((Path(__file__).parents[1] / "stored/v2/batch-setup.json").read_text())
    assert fingerprint.setup_of(Session(Options("coder", ws)), "{text}") == stored
