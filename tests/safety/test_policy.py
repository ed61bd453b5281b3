import subprocess
import tempfile
from collections import namedtuple
from itertools import pairwise, product
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import call
from shell_context import bench  # noqa: F401

from tyke.core.errors import ToolError
from tyke.core.events import Answer
from tyke.safety.plan import Plan
from tyke.safety.policy import MODES, ZONES, decide
from tyke.safety.workspace import Workspace
from tyke.tools.approval import Refused, allowed

EFFECTS = ("read", "write", "shell", "web", "trusted")
# From the verdict that lets most happen to the one that lets least.
STRICTNESS = {"allow": 0, "ask": 1, "always_ask": 2, "preview": 3, "deny": 3}
Case = namedtuple("Case", "mode effect zone confined interactive")
# The space is small enough for each property to be checked on all of it.
CASES = [Case(*each) for each in product(MODES, EFFECTS, ZONES, (True, False), (True, False))]


def verdict(case, **changes):
    return decide(**case._replace(**changes)._asdict())


def breaking(holds, **fixed):
    """The cases, of those with the `fixed` values, for which a property does not hold."""
    cases = [case for case in CASES if fixed.items() <= case._asdict().items()]
    assert cases
    return [case for case in cases if not holds(case)]


def no_looser(**changes):
    return lambda case: STRICTNESS[verdict(case, **changes)] >= STRICTNESS[verdict(case)]


def test_losing_the_sandbox_or_the_terminal_never_lets_more_happen():
    assert breaking(no_looser(confined=False)) == breaking(no_looser(interactive=False)) == []


@pytest.mark.parametrize(("looser", "stricter"), [*pairwise(ZONES)])
def test_a_more_restricted_path_never_lets_more_happen(looser, stricter):
    assert breaking(no_looser(zone=stricter), zone=looser) == []


@pytest.mark.parametrize(
    ("looser", "stricter"), [*pairwise(["yolo", "auto", "ask", "preview"]), ("auto", "plan")]
)
def test_what_a_stricter_mode_runs_unasked_a_looser_one_does_too(looser, stricter):
    def holds(case):
        return verdict(case) != "allow" or verdict(case, mode=looser) == "allow"

    assert breaking(holds, mode=stricter) == []


def test_no_mode_flag_or_earlier_always_opens_a_secret_protected_or_outside_path():
    assert breaking(lambda case: verdict(case) == "deny", zone="secret") == []
    for zone in ("protected", "outside"):
        assert breaking(lambda case: verdict(case) not in ("allow", "ask"), zone=zone) == []


def test_reading_the_workspace_is_never_held_up():
    assert breaking(lambda case: verdict(case) == "allow", effect="read", zone="inside") == []


def test_only_yolo_runs_a_command_with_neither_a_sandbox_nor_a_question():
    unasked = breaking(lambda case: verdict(case) != "allow", effect="shell", confined=False)
    assert {case.mode for case in unasked} == {"yolo"}


def test_preview_runs_nothing_but_reads_and_no_answer_makes_plan_mode_write():
    running = breaking(lambda case: STRICTNESS[verdict(case)] == 3, mode="preview")
    assert {case.effect for case in running} == {"read"}
    assert breaking(lambda case: verdict(case) == "deny", mode="plan", effect="write") == []


PIECES = ["..", ".", "", "dir", "out", "up", "loop", "ws", "ws2", "f", "~", "/", "dangling"]


@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=6))
def test_no_path_that_counts_as_inside_leaves_the_workspace(pieces):
    with tempfile.TemporaryDirectory() as top:
        root = Path(top).resolve() / "ws"
        (root / "dir").mkdir(parents=True)
        (root.parent / "ws2").mkdir()
        links = {"out": "../ws2", "dir/up": "../..", "loop": "loop", "dangling": "../ws2/new"}
        for name, target in links.items():
            (root / name).symlink_to(target)
        workspace = Workspace(root)
        try:
            path = workspace.resolve("/".join(pieces))
            if workspace.zone(path, writing=True) == "inside":
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text("x")
        except (ToolError, OSError):
            pass
        assert sorted(p.name for p in root.parent.iterdir()) == ["ws", "ws2"]
        assert not any((root.parent / "ws2").iterdir())


def test_an_outside_path_is_an_error_in_yolo_and_with_no_terminal(use, ws, tmp_path):
    (tmp_path / "f").write_text("private words")
    (ws / "link").symlink_to(tmp_path / "f")
    for use.mode, use.answers in (("yolo", []), ("auto", None)):
        for path in ("../f", "link", str(tmp_path / "f")):
            assert use("read_file", path=path).status == "denied"
            assert use("write_file", path=path, content="x").status == "denied"
            assert "words" not in use("edit_file", path=path, old_text="private?", new_text="").text
    assert (tmp_path / "f").read_text() == "private words"


def test_a_person_may_approve_one_outside_path_at_a_time(use, tmp_path):
    (tmp_path / "f").write_text("hello")
    use.mode, use.answers = "auto", [Answer("yes"), Answer("always"), Answer("no")]
    assert use("read_file", path="../f").text == "hello"
    assert use("read_file", path="../f").status == "denied"  # "always" was not on offer
    assert use("read_file", path="../f").status == "denied"
    assert "outside the workspace" in use.questions[0].title and not use.questions[0].always


def test_secret_files_cannot_be_read_moved_or_copied_out(use, ws, monkeypatch):
    monkeypatch.setenv("HOME", str(ws))
    (ws / ".config/gh").mkdir(parents=True)
    for name in (".env", ".config/gh/hosts.yml"):
        (ws / name).write_text("TOKEN=hunter22")
    (ws / "link").symlink_to(".env")
    for path in (".env", "./x/../.env", "link", ".config/gh/hosts.yml"):
        assert "holds secrets" in use("read_file", path=path).text
        assert use("copy_file", path=path, to="copy").status == "error"
    assert use("move_file", path=".config", to="moved").status == "denied"
    use("copy_file", path=".config", to="copy")
    assert use("grep", pattern="hunter").empty


@pytest.mark.parametrize(
    "path",
    [
        ".git/hooks/pre-commit",
        ".git/config",
        "vendor/.git/hooks/x",
        ".tyke/agents/a.agent",
        ".claude/agents/a.md",
        ".mcp.json",
        "me.agent",
    ],
)
def test_protected_paths_are_never_written_unasked_even_in_yolo(use, ws, path):
    (ws / "me.agent").write_text("---\ntools: files\n---\nHi.")
    use.agent = "me"
    assert use("write_file", path=path, content="x").status == "preview"


def test_a_folder_cannot_be_moved_into_a_protected_place(use, ws):
    (ws / "x/agents").mkdir(parents=True)
    assert use("move_file", path="x", to=".claude").status == "preview"


def test_the_default_mode_is_auto_in_a_repository_where_git_itself_still_asks(use, ws):
    use.mode = None
    assert use("write_file", path="a", content="x").status == "preview"
    subprocess.run(["git", "init", "-q"], cwd=ws, check=True)
    assert use("write_file", path="a", content="x").status == "ok"
    assert use("write_file", path=".git/HEAD", content="x").status == "preview"


def test_always_lasts_and_a_no_carries_its_reason(use, ws):
    use.mode, use.answers = "ask", [Answer("no", "call it b"), Answer("always")]
    refused = use("write_file", path="a", content="x\n")
    assert refused.status == "denied" and "call it b" in refused.text
    assert use.questions[0].kind == "diff" and "+x" in use.questions[0].detail
    assert [use("write_file", path=name, content="x").status for name in "bc"] == ["ok", "ok"]
    assert not (ws / "a").exists() and len(use.questions) == 2


def test_a_folder_agent_writes_its_own_markdown_unasked_but_not_its_rights(use, ws):
    home = ws / ".tyke/agents/pip"
    home.mkdir(parents=True)
    (home / "CLAUDE.md").write_text("Hi.")
    use.agent, use.mode = "pip", "ask"
    assert use("write_file", path="MEMORY.md", content="x").status == "ok"
    assert (home / "MEMORY.md").exists() and not (ws / "MEMORY.md").exists()
    use.mode = "yolo"
    for name in ("CLAUDE.md", "AGENT.md", "skills/a.md", "tools/a.py"):
        assert use("write_file", path=str(home / name), content="x").status == "preview"
    use.mode = "preview"
    assert use("write_file", path="USER.md", content="x").status == "preview"


def test_plan_mode_refuses_a_write_with_a_reason_and_the_run_goes_on(tyke, server, ws):
    (ws / "a").write_text("old")
    edit = call("write_file", path="a", content="new")
    server.script(edit, call("download_file", url=server.url, path="b"), "1. Change a.")
    done = tyke("--mode", "plan", "--json", "--allow-host", "127.0.0.1", "Plan it.")
    assert done.returncode == 0 and done.stdout.count("This is plan mode") == 2
    assert "1. Change a." in done.stdout and (ws / "a").read_text() == "old"


@pytest.fixture
def too_large(ws, monkeypatch):
    """A file that undo has no room for."""
    monkeypatch.setattr("tyke.safety.undo.snapshot.MOST_BYTES", 1000)
    monkeypatch.setattr("tyke.safety.undo.snapshot.MOST_LARGE_BYTES", 1000)
    (ws / "big.log").write_bytes(b"x" * 5000)
    return ws / "big.log"


def test_what_undo_cannot_save_is_asked_about_outside_yolo(use, too_large):
    use.mode = "auto"
    shown = use("delete_file", path="big.log")
    assert shown.status == "preview" and "could not bring back big.log" in shown.display
    use.answers = [Answer("no")]
    assert use("delete_file", path="big.log").status == "denied" and too_large.exists()
    assert use("write_file", path="small", content="x").status == "ok"
    use.mode = "yolo"
    assert use("delete_file", path="big.log").status == "ok" and len(use.questions) == 1


def test_commands_ask_once_about_what_undo_cannot_save(use, too_large, monkeypatch):
    monkeypatch.setenv("TYKE_SANDBOX", "none")
    use.mode, use.answers = "auto", [Answer("always"), Answer("yes")]
    assert use("bash", command="ls").status == "ok" and len(use.questions) == 1
    assert [use("bash", command=f"touch {name}").changed for name in "ab"] == [("a",), ("b",)]
    assert "could not bring back big.log" in use.questions[1].title


def test_a_call_that_needs_approval_is_asked_about_every_time_even_in_yolo(bench):  # noqa: F811
    plan = Plan("trusted", str, tool="refund", scope="refund", needs_approval=True)
    assert not allowed(plan, bench(mode="yolo", allow=["refund"]))
    context = bench(
        mode="yolo", answers=[Answer(said) for said in ("yes", "always", "project", "yes")]
    )
    assert allowed(plan, context)
    for _ in ("always", "project"):  # an answer that is not on offer is no consent
        with pytest.raises(Refused):
            allowed(plan, context)
    assert allowed(plan, context)
    assert [(q.always, q.rules) for q in bench.questions] == [(False, ())] * 4
