"""Permission rules: how a line is read, what each pattern covers, and what is stored."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scripted import call

from tyke.core import paths
from tyke.core.errors import UsageError
from tyke.core.events import Answer
from tyke.safety import commands, process, project_rules, rights
from tyke.safety.permissions import Permissions, command_rules
from tyke.safety.plan import Plan

ROOT = Path("/project")


def line(command):
    return Plan("shell", str, tool="bash", command=command)


def allows(command, *rules):
    return Permissions.from_table({"allow": rules}).allows(line(command), "command", ROOT)


def denies(plan, *rules, root=ROOT):
    plan = line(plan) if isinstance(plan, str) else plan
    found = Permissions.from_table({"deny": rules})
    uses = [(path, path in plan.writes) for path in (*plan.reads, *plan.writes)]
    return bool(found.naming(plan)) or any(found.covering(p, root, writing=w) for p, w in uses)


def configure(text):
    paths.config_dir().mkdir(parents=True, exist_ok=True)
    with open(paths.config_dir() / "config.toml", "a") as file:
        file.write(f"\n[permissions]\n{text}\n")


# Ways to run the command X. Each is given to a real bash below, to show that it does run it.
PLACES = [
    *("ok; X", "ok && X", "! ok || X", "ok | X", "ok\nX", "X & wait", "(X)", "{ X; }", "A=1 X"),
    *('ok "$(X)"', "ok `X`", "cat <(X)", "ok ${unset:-$(X)}", "ok ${unset:-`X`}", "A=$(X)"),
    *("if ok; then X; fi", "for i in 1; do X; done", "case a in a) X;; esac", "f() { X; }; f"),
    *("cat <<E\n$(X)\nE", "cat <<E\n`X`\nE", "cat <<-E\n\t$(X)\n\tE", "cat <<E && X\nhi\nE"),
    *("ok <<< $(X)", "[[ -n $(X) ]]", "ok # it's\nX", "ok\n\\X", "ok >/dev/null; X 2>&1"),
    *("bash -c 'X'", 'sh -ec "X"', "eval 'X'", "env -u A B=1 X", "nohup X", "time X", "exec X"),
    *("timeout -s 9 5 X", "nice -n 1 X", "command X", "echo | xargs -n 1 X", "trap 'X' 0"),
    *(
        "find . -maxdepth 0 -exec X {} \\;",
        "bash <<E\nX\nE",
        "bash <<< 'X'",
        "echo 'X' | sh",
        "time if ok; then X; fi",
        "time { X; }",
        "time (X)",
        "bash -c -- 'X'",
        "bash -o pipefail -c -e 'X'",
        "env -S 'X'",
        "echo a | xargs -I {} sh -c 'X'",
    ),
]
SPELLINGS = ["zap a", "./zap a", "\\zap a", "'zap' a", 'z"a"p a', "za\\\np a", ">/dev/null zap a"]


@pytest.fixture
def ran(tmp_path):
    """Runs a line in bash, where `ok` and `zap` do nothing, and says whether `zap` ran."""
    for name, body in {"ok": ":", "zap": f": > {tmp_path}/zapped"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)

    def ran(command):
        (tmp_path / "zapped").unlink(missing_ok=True)
        env = {"PATH": f"{tmp_path}:/usr/bin:/bin"}
        argv = process.command_line(command)
        subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True, input=b"", timeout=60)
        return (tmp_path / "zapped").exists()

    return ran


def test_a_denied_command_is_found_wherever_and_however_it_is_written(ran):
    lines = [place.replace("X", "zap a") for place in PLACES] + SPELLINGS
    assert [command for command in lines if not ran(command)] == []
    assert [command for command in lines if not denies(command, "bash(zap *)")] == []


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(st.lists(st.sampled_from(PLACES), max_size=3), st.sampled_from(SPELLINGS))
def test_no_line_that_bash_finds_another_command_in_is_allowed(ran, places, command):
    for place in places:
        command = place.replace("X", command)
    assert not (allows(command, "bash(ok *)", "bash(cat *)", "bash(wait)") and ran(command))


@pytest.mark.parametrize(
    "command",
    [
        "echo rm -rf x",
        "git commit -m 'rm x; rm y'",
        "git rm x; rmdir y; npm rm z",
        "ls # && rm x",
        "cat <<'E' > run.sh\nrm x `rm y`\nE",
        "command -v rm",
        "xargs grep rm",
    ],
)
def test_a_mere_mention_is_not_denied(command):
    assert not denies(command, "bash(rm *)")


@pytest.mark.parametrize(
    ("pattern", "denied", "let_through"),
    [
        (
            "rm -rf *",
            "rm -fr a|rm -r -f b|rm c -rf|rm -rfv d|rm -Rf -- a|rm --recursive --force a"
            "|rm --rec -f a|env A=1 rm -f -R a|uv run rm -fr a|flock l rm -fr a",
            "rm -r a|rm -f a|rm -- -rf|ls -rf|rm a",
        ),
        ("rm -rf*", "rm -fr a", "rm -r a"),
        ("rm -rf /", "rm -fr /|rm / --no-preserve-root -r -f", "rm -rf /tmp/a"),
        (
            "git push --force:*",
            "git push -f|git push origin main --force|git -C . push -uf o",
            "git push|git push --follow-tags|git add -f push",
        ),
        ("find * -delete", "find . -delete -name a", "find . -type d -name let"),
        ("curl -X POST *", "curl -s --request=POST u", "curl -X GET u"),
    ],
)
def test_a_deny_rule_matches_options_in_any_order_and_grouping(pattern, denied, let_through):
    lines = [*denied.split("|"), *let_through.split("|")]
    assert [each for each in lines if denies(each, f"bash({pattern})")] == denied.split("|")


def test_a_deny_rule_sees_past_gits_options_and_a_redirection():
    for command in ("git -C . -c a.b=c push", "git >log push", "ls && git >log push origin"):
        assert denies(command, "bash(git push *)")
    assert not denies("git pushed; git log push", "bash(git push *)")


@pytest.mark.parametrize(
    ("command", "allowed"),
    [
        ("git add", True),
        ('git add -A && git  "commit" -m "a; b\n\nc > d" 2>&1 >/dev/null', True),
        ("git add a \\\n  b", True),
        ("git commit -F - <<'E'\nUse `x`\nE", True),
        ("git addx", False),
        ("git add . && make", False),
        ('git commit -m "$(make)"', False),
        ("git add . > .git/index", False),
        ("git add . >& log", False),
        ("GIT_DIR=x git add .", False),
        ("PATH=.; git add .", False),
        ("./git add .", False),
        ("git -c core.editor=x commit", False),
        ("'git add' .", False),
        ("$GIT add .", False),
        ('git add "', False),
        ("# nothing", False),
    ],
)
def test_allow_rules_must_name_all_that_a_line_does(command, allowed):
    assert allows(command, "bash(git add *)", "Bash(git commit:*)") == allowed


@given(st.lists(st.text(st.sampled_from("ab *?[]'\"\\$;:()\né"), min_size=1), max_size=3))
def test_the_rule_offered_for_a_line_allows_it_and_no_other_arguments(arguments):
    command = commands.quoted(("./run", *arguments))
    rules = command_rules(commands.parse(command).commands)
    if commands.parse(command).simple:
        assert allows(command, *rules) and not allows(f"{command} more", *rules)


@pytest.mark.parametrize(
    ("command", "rule"),
    [
        ("git commit -m x", "git commit *"),
        (".venv/bin/python -m pip install x", ".venv/bin/python -m pip install *"),
        ("python3 -m pytest -k x", "python3 -m pytest *"),
        ("python3 -c 1", "python3 -c 1"),
        ("git push origin main", "git push origin main"),
        ("rm -rf build", "rm -rf build"),
        ("curl https://example.com", "curl https://example.com"),
        ("yarn", "yarn"),
    ],
)
def test_only_a_well_known_command_is_offered_with_a_wildcard(command, rule):
    assert command_rules(commands.parse(command).commands) == [f"bash({rule})"]


@pytest.mark.parametrize(
    ("needs", "lines"),
    [
        ("git", "git stash|git -C . commit -m x|cd a && git add .|git branch -d x|git tag v1"),
        ("net", "pip3 install x|python -m pip -q install x|uv pip install x|npm ci|yarn"),
        ("net", "curl -s https://example.com|git clone https://example.com/a|time go get x"),
        ("git net", "git pull|git push origin main"),
        ("loopback", "sleep 1; curl localhost:80/a|wget -q http://127.0.0.1:80"),
        ("", "git status|git branch -a|git stash list|git tag|git apply x|git clone . b|git"),
        ("", "pip list|pip install --no-index x|npm test|yarn test|echo git commit"),
        ("", "./serve & curl localhost|git submodule status|yarn --version"),
    ],
)
def test_what_a_line_needs_is_known_before_it_runs(needs, lines):
    for command in lines.split("|"):
        assert rights.needs(commands.parse(command)) == {*needs.split()}, command


def test_without_the_parser_deny_rules_still_hold_and_allow_rules_ask(monkeypatch):
    monkeypatch.setitem(sys.modules, "tree_sitter_bash", None)
    assert denies("true no parser && rm x", "bash(rm *)")
    assert not allows("ls no parser", "bash(ls *)")


def test_a_huge_or_deeply_nested_line_is_judged_without_failing():
    for command in (
        "$(" * 3000 + "rm x" + ")" * 3000,
        "eval " * 500 + "x; rm x",
        "rm x " * 41_000,
    ):
        assert denies(command, "bash(rm *)") and not allows(command, "bash(ls *)")


def test_on_windows_the_shell_is_named_as_cmd_and_gets_quotes_as_they_are(monkeypatch):
    monkeypatch.setattr(process, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setenv("COMSPEC", "CMD.EXE")
    argv = process.command_line('git commit -m "a b"')
    assert process.windows_line(argv) == 'CMD.EXE /d /s /c "git commit -m "a b""'
    assert process.shell_name() == "cmd"


@pytest.mark.parametrize(
    ("pattern", "covered", "not_covered"),
    [
        ("*.pem", "a.pem deep/down/B.PEM", "a.pem.txt ../a.pem"),
        ("secrets/**", "secrets secrets/a/b", "x/secrets/a secrets2"),
        ("./.env.*", ".env.local", "x/.env.local"),
        ("app/[id]/*.ts", "app/[id]/a.ts", "app/i/a.ts"),
        ("/project/../data", "../data/a", "data/a"),
    ],
)
def test_a_path_rule_covers_every_tool_that_touches_the_path(pattern, covered, not_covered):
    for name in f"{covered} {not_covered}".split():
        path, expected = ((ROOT / name).resolve(),), name in covered.split()
        reading, writing = Plan("read", str, reads=path), Plan("write", str, writes=path)
        assert denies(reading, f"read_file({pattern})") == expected, name
        assert (
            denies(writing, f"Read({pattern})") == denies(writing, f"Edit({pattern})") == expected
        )
        assert not denies(reading, f"edit_file({pattern})")


@pytest.mark.parametrize(
    ("pattern", "url", "covered"),
    [
        ("docs.example.com", "https://docs.example.com/a", True),
        ("domain:Docs.Example.com", "http://docs.example.com:81/", True),
        ("*.example.com", "https://a.b.example.com/", True),
        ("*.example.com", "https://notexample.com/", False),
        ("example.com", "https://example.com.other.test/example.com", False),
        ("example.com:8443", "https://example.com/", False),
    ],
)
def test_a_host_rule_matches_the_host_alone(pattern, url, covered):
    assert denies(Plan("web", str, tool="scrape_page", url=url), f"fetch_url({pattern})") == covered


def test_a_bare_name_covers_that_tool_and_lists_can_be_joined():
    plan = Plan("web", str, tool="mcp__git__git_log")
    assert all(denies(plan, rule) for rule in ("mcp__git__git_log", "mcp__git__*", "mcp__git"))
    assert not denies(plan, "mcp__gi", "bash", "fetch_url", "mcp__git__git_log(x)")
    joined = Permissions.from_table({"allow": ["bash"]}) | Permissions.from_table(
        {"deny": ["bash(rm *)"]}, "theirs.json"
    )
    assert joined.allow and joined.naming(line("rm x"))[0].source == "theirs.json"


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"denny": []}, "deny"),
        ({"allow": "bash"}, "must be a list"),
        ({"deny": ["rm -rf"]}, "tool or tool.pattern"),
        ({"deny": ["bash(rm *"]}, "tool or tool.pattern"),
        ({"deny": ["bash()"]}, "empty"),
        ({"deny": ["bash(echo 'a)"]}, "quotation"),
        ({"deny": ["fetch_url(/docs)"]}, "no host"),
    ],
)
def test_a_malformed_rule_is_an_error_that_names_its_file(table, cause):
    with pytest.raises(UsageError, match=f"config.toml: .*{cause}"):
        Permissions.from_table(table, "config.toml")


def test_deny_wins_over_allow_and_yolo(tyke, server, ws):
    configure('allow = ["bash"]\ndeny = ["bash(rm *)"]')
    (ws / "a").touch()
    server.script(call("bash", command="touch b && rm a"), "Done.")
    done = tyke("-y", "--json", "Tidy it up.")
    assert done.returncode == 0 and "deny rule bash(rm *)" in done.stdout
    assert (ws / "a").exists() and not (ws / "b").exists()


def test_a_denied_file_is_out_of_reach_of_every_file_tool(use, ws):
    configure('deny = ["read_file(*.pem)"]')
    (ws / "keys").mkdir()
    (ws / "keys/a.pem").write_text("hush")
    (ws / "link").symlink_to("keys/a.pem")
    assert {use("read_file", path=path).status for path in ("keys/a.pem", "link")} == {"denied"}
    assert use("move_file", path="keys", to="k").status == "denied"
    assert (
        "hush" not in use("grep", pattern="hus.").text + use("search_files", query="hush").display
    )
    use("copy_file", path="keys", to="copy")
    assert not (ws / "copy/a.pem").exists()


def test_allow_rules_spare_questions_but_open_no_protected_path(use, ws, tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/a").write_text("outside")
    configure(f'allow = ["edit_file(src/**)", "write_file(.git/**)", "read_file({tmp_path}/docs)"]')
    use.mode = "ask"
    statuses = [
        use("write_file", path=p, content="x").status for p in ("src/a", "b", ".git/config")
    ]
    assert statuses == ["ok", "preview", "preview"]
    assert use("move_file", path="src/a", to="b").status == "preview"
    assert use("read_file", path="../docs/a").text == "outside"
    assert use("write_file", path="../docs/a", content="x").status == "denied"
    use.mode = "plan"
    assert use("write_file", path="src/c", content="x").status == "denied"


def test_a_host_rule_decides_for_the_real_web_tools(tyke, server):
    configure('deny = ["fetch_url(127.0.0.1)"]')
    server.script(call("scrape_page", url=server.url), "Done.")
    done = tyke("-y", "--json", "--allow-host", "127.0.0.1", "Read it.")
    assert "deny rule fetch_url(127.0.0.1)" in done.stdout


def test_always_in_this_project_outlasts_the_conversation_and_stays_out_of_it(use, ws, tmp_path):
    use.mode, use.answers = "ask", [Answer("project")]
    assert use("write_file", path="a", content="x").status == "ok"
    assert use.questions[0].rules == ("write_file(./**)",)
    use.conversation, use.answers = None, None
    assert use("write_file", path="b", content="x").status == "ok"
    assert sorted(path.name for path in ws.iterdir()) == ["a", "b"]
    assert project_rules.load(tmp_path) == Permissions()
    assert (
        "holds secrets" in use("read_file", path=str(paths.config_dir() / "permissions.json")).text
    )


def test_the_stored_sample_opens_and_a_damaged_or_newer_file_is_named(ws):
    path = paths.private(paths.config_dir()) / "permissions.json"
    shutil.copy(Path(__file__).parents[1] / "stored/v1/permissions.json", path)
    project_rules.add(ws, {"allow": ["bash(ls *)"]})
    rules = project_rules.load(ROOT)
    assert rules.allows(line("make release && git commit -m x"), "command", ROOT)
    assert rules.needs("make release") == {"net"} and rules.needs("make") == set()
    for text, cause in (("[", "damaged"), ("{}", "damaged"), (json.dumps({"version": 2}), "newer")):
        path.write_text(text)
        with pytest.raises(UsageError, match=cause):
            project_rules.add(ws, {"allow": ["bash"]})
        assert path.read_text() == text
