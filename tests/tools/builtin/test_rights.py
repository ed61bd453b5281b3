"""How a command gets .git or the network in a real sandbox, and what is said if it does not."""

import socket
from dataclasses import replace

import pytest
from shell_context import SANDBOXES, bench, git, repo, run  # noqa: F401

from tyke.core import paths
from tyke.core.events import Answer, Notice
from tyke.tools.base import NetworkPolicy
from tyke.tools.builtin.shell import describe_sandbox

# ruff: noqa: F811
confined = pytest.mark.parametrize("sandbox", SANDBOXES)
YES = Answer("yes")


def log(root):
    return git(root, "log", "--format=%s").split()


@pytest.fixture
def reach():
    """A command, of no well-known kind, that succeeds only if it has the network."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"bash -c ': > /dev/tcp/127.0.0.1/{server.getsockname()[1]}'"


@confined
def test_a_commit_is_asked_about_first_and_runs_once(bench, repo, sandbox):
    context = bench(sandbox, answers=[YES, Answer("no", "Not yet.")])
    assert run(context, "echo x >> runs; git commit -am second").status == "ok"
    refused = run(context, "echo x >> runs; git commit --allow-empty -m third")
    assert refused.status == "denied" and "Not yet." in refused.text
    assert log(repo) == ["second", "first"] and (repo / "runs").read_text() == "x\n"
    assert {q.title for q in bench.questions} == {"Run a command, and let it write to .git"}


def test_an_install_is_asked_about_first_and_gets_the_network_alone(
    bench, repo, reach, monkeypatch
):
    (repo / "pip").write_text(f"#!/bin/sh\necho x >> runs; {reach} && ! git add a 2>/dev/null")
    (repo / "pip").chmod(0o755)
    assert run(bench("bubblewrap", mode="ask", answers=[YES]), "./pip install x").status == "ok"
    assert (repo / "runs").read_text() == "x\n"
    assert [q.title for q in bench.questions] == ["Run a command, and let it use the network"]


def test_rules_give_the_right_only_to_a_line_that_they_name_whole(bench, repo):
    context = bench("bubblewrap", allow=["bash(git add *)", "bash(git commit *)"])
    assert "keeps .git read-only" in run(context, "git commit -am no && touch b").text
    assert run(context, "git add -A && git commit -m second").status == "ok"
    assert log(repo) == ["second", "first"]


@pytest.mark.parametrize(("choice", "questions"), [("yes", 4), ("always", 3), ("project", 2)])
def test_how_long_each_answer_lasts(bench, repo, choice, questions):
    first, second = (bench("bubblewrap", answers=lambda _: Answer(choice)) for _ in range(2))
    for number, context in enumerate((first, first, second)):
        run(context, f"git commit --allow-empty -m c{number} | tail -{number + 1}")
    run(second, "git tag v1")
    assert len(log(repo)) == 4 and len(bench.questions) == questions
    assert bench.questions[0].rules == ("bash(git commit *)", "bash(tail *)")


def test_always_for_the_tool_is_no_grant_of_a_right(bench, repo):
    context = bench("bubblewrap", mode="ask", answers=[Answer("always"), Answer("no")])
    assert [run(context, c).status for c in ("ls", "pwd", "git add a")] == ["ok", "ok", "denied"]


def test_an_unforeseen_need_is_offered_as_a_rerun_and_can_be_remembered(bench, reach):
    sandbox = "bubblewrap"
    assert run(bench(sandbox), reach).text.endswith("allow it with --allow-net.")
    refused = run(bench(sandbox, answers=[Answer("no", "Later.")], allow=["bash"]), reach)
    assert refused.status == "error" and refused.text.endswith("The user said no: Later.")
    assert run(bench(sandbox, answers=[], allow_net=True), reach).status == "ok"
    assert run(bench(sandbox, answers=[Answer("project")]), reach).status == "ok"
    assert run(bench(sandbox), reach).status == "ok" and len(bench.questions) == 2


def test_offline_withholds_the_network_even_from_a_rule(bench, reach):
    context = bench("bubblewrap", answers=[], allow=["bash"])
    offline = replace(context, network=NetworkPolicy(offline=True))
    result = run(offline, f"pip() {{ {reach}; }}; pip install x")
    assert result.status == "error" and "no network" in result.text


@confined
def test_model_and_person_learn_what_was_blocked_though_the_status_hides_it(
    bench, repo, reach, sandbox
):
    context = bench(sandbox)
    for command, note in {
        "git commit -am x 2>&1 | tail -0": "keeps .git read-only",
        "git stash": "keeps .git read-only",
        f"{reach} 2>&1 | tail -3": "no network",
        "touch ../x; true": "writes only to the workspace",
    }.items():
        bench.events.clear()
        assert note in run(context, command).text
        assert [event.level for event in bench.events if isinstance(event, Notice)] == ["warn"]


def test_an_error_message_in_a_file_is_not_blamed_on_the_sandbox(bench, ws):
    (ws / "log").write_text("Read-only file system\nCould not resolve host")
    assert "sandbox" not in run(bench("bubblewrap"), "cat log | head").text


@confined
def test_the_sandbox_enforces_deny_rules_on_paths_and_says_so(bench, repo, sandbox):
    (repo / "keys").mkdir()
    (repo / "keys/id").write_text("hush")
    git(repo, "add", "keys")
    git(repo, "commit", "-m", "keys")
    (repo / "b.pem").write_text("hush")
    deny = ["read_file(keys/**)", "read_file(*.pem)", "edit_file(a)"]
    context = bench(sandbox, mode="yolo", deny=deny)
    text = run(context, "cat keys/id b.pem; echo three | tee a").text
    assert "hush" not in text and "The sandbox hides" in text
    assert (repo / "a").read_text() == "two\n"
    if sandbox == "bubblewrap":  # where the files have stand-ins, which git must pass over
        assert run(context, "git add -A && git commit -m second").status == "ok"
        assert git(repo, "show", "--format=", "--name-only").split() == ["a"]


def test_an_env_file_made_in_mid_session_is_not_committed_as_its_stand_in(bench, repo):
    context = bench("bubblewrap", mode="yolo")
    run(context, "echo A=1 > .env")
    assert run(context, "git add -A && git commit -m second").status == "ok"
    assert git(repo, "ls-files").split() == ["a"]


@pytest.mark.parametrize("layout", ["subfolder", "linked work tree", "borrowed link"])
def test_yolo_opens_an_outer_repository_only_to_its_own_work_tree(bench, repo, layout):
    git(repo, "worktree", "add", linked := repo.parent / "linked")
    root = {"subfolder": repo / "sub", "linked work tree": linked}.get(layout, repo.parent / "copy")
    root.mkdir(exist_ok=True)
    if layout == "borrowed link":
        (root / ".git").write_text((linked / ".git").read_text())
    command = "touch b; git add b && git commit -m second && ! git config a.b c"
    context = bench("bubblewrap", root=root, mode="yolo", answers=[YES])
    assert run(context, command).status == "ok" and log(root) == ["second", "first"]
    assert len(bench.questions) == (layout != "linked work tree")


@confined
def test_plan_mode_runs_commands_but_lets_none_write(bench, repo, sandbox):
    context = bench(sandbox, mode="plan", answers=[], allow=["bash"])
    assert "+two" in run(context, 'git diff > "$TMPDIR/d"; cat "$TMPDIR/d"').text
    for command in ("echo x > a", "rm a", "chmod 600 a", "git commit -am x"):
        result = run(context, command)
        assert result.status == "error" and "In plan mode" in result.text
    assert (repo / "a").read_text() == "two\n" and log(repo) == ["first"]


def test_with_no_sandbox_plan_mode_asks_about_each_command_whatever_the_rules(bench):
    assert run(bench(mode="plan", allow=["bash"]), "ls").status == "denied"
    assert run(bench(mode="plan", allow=["bash"], answers=[YES]), "ls").status == "ok"
    assert not bench.questions[0].always and not bench.questions[0].rules


def test_the_description_follows_what_commands_can_do(bench, repo):
    assert describe_sandbox(bench()) == "Commands run in bash, with no sandbox."
    assert "write to .git or use the network" in describe_sandbox(bench("bubblewrap", answers=[]))
    assert describe_sandbox(bench("bubblewrap", mode="yolo", allow_net=True)).endswith("network.")
    assert "read-only" in describe_sandbox(bench("bubblewrap", mode="plan"))


def test_allow_net_is_a_setting(bench, use, reach):
    bench("bubblewrap")
    assert use("bash", command=reach).status == "error"
    (paths.private(paths.config_dir()) / "config.toml").write_text("allow_net = true")
    assert use("bash", command=reach).status == "ok"
