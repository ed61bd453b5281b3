"""Claude Code's permission rules and hooks, and the trust that some of them need."""

import json
import sys
from pathlib import Path

import pytest
from scripted import call

from tyke import Agent
from tyke.core.errors import UsageError
from tyke.safety.undo import UndoHistory

SETTINGS = ".claude/settings.json"
posix = pytest.mark.skipif(sys.platform == "win32", reason="the hooks are shell scripts")
pytestmark = posix


def hooks(command, event="PreToolUse", matcher="", **more):
    return {
        "hooks": {
            event: [
                {"matcher": matcher, "hooks": [{"type": "command", "command": command, **more}]}
            ]
        }
    }


def write(path="a.txt"):
    return call("write_file", path=path, content="one\n")


def answer(**fields):
    return f"echo '{json.dumps(fields)}'"


@pytest.mark.parametrize("cwd", [".", "pkg"])
@pytest.mark.parametrize(
    ("rule", "denied"),
    [
        ("Bash(rm:*)", call("bash", command="true && rm x")),
        ("Read(/pkg/keys/**)", call("read_file", path="{pkg}/keys/a")),
        ("Read(./pkg/keys/**)", call("read_file", path="{pkg}/keys/a")),
        ("Edit(*.lock)", write("{pkg}/uv.lock")),
        ("MultiEdit(pkg/uv.lock)", write("{pkg}/uv.lock")),
        ("Glob", call("list_files")),
    ],
)
def test_deny_rules_hold_with_no_trust(project, server, rule, denied, cwd):
    project.put(SETTINGS, {"permissions": {"deny": [rule]}})
    project.put("pkg/keys/a", "Private.")
    args = {key: value.format(pkg=project.root / "pkg") for key, value in denied.args.items()}
    refused, other = project.run(call(denied.name, **args), write(), cwd=cwd)
    assert (refused.status, other.status, project.notices) == ("denied", "ok", [])


def test_an_ask_rule_asks_in_every_mode_and_over_an_allow_rule(project):
    project.put("~/.claude/settings.json", {"permissions": {"ask": ["Edit(a.txt)"]}})
    project.put("../tyke/config.toml", '[permissions]\nallow = ["write_file"]')
    results = project.run(write(), write("b.txt"), answers=["no"])
    assert [result.status for result in results] == ["denied", "ok"]
    assert project.run(write())[0].status == "preview"


def test_allow_rules_wait_for_trust_which_is_asked_once(project):
    project.put(".claude/settings.local.json", {"permissions": {"allow": ["Edit(/docs/**)"]}})
    assert project.run(write("docs/a"), mode="ask")[0].status == "preview"
    assert "tyke init --trust" in project.told
    assert project.run(write("docs/a"), mode="ask", answers=["yes"])[0].status == "ok"
    assert "edit(./docs/**)" in project.questions[0].detail
    results = project.run(write("docs/b"), write("c"), mode="ask")
    assert [result.status for result in results] == ["ok", "preview"]


def test_a_no_is_remembered_too(project):
    project.put(SETTINGS, hooks("touch ran"))
    project.run(write(), answers=["no"])
    project.run(write("b"), answers=[])
    assert not (project.root / "ran").exists() and project.notices == []


def test_neither_yes_nor_a_programs_approve_grants_trust(project, tyke, server):
    project.put(SETTINGS, hooks("touch ran"))
    server.script(write(), "Done.", write("b"), "Done.")
    assert "not in use" in tyke("-y", "--", "go").stderr
    Agent("Work.", tools=["write_file"], cwd=project.root, approve=lambda *_: True).run("go")
    assert (project.root / "b").exists() and not (project.root / "ran").exists()
    assert "touch ran" in tyke("init", "--trust").stdout
    project.run(write("c"))
    assert (project.root / "ran").exists()


@pytest.mark.parametrize(
    "changed",
    [
        ".claude/settings.local.json",
        "bin/guard.sh",
        ".claude/hooks/lib/new.py",
        ".claude/commands/x.md",
    ],
)
def test_trust_ends_when_a_file_changes_and_no_tool_changes_one_unasked(project, changed):
    project.put(SETTINGS, hooks('sh "$CLAUDE_PROJECT_DIR"/bin/guard.sh'))
    project.put("bin/guard.sh", "echo x >> ran")
    project.run(write(), answers=["yes"])
    assert project.run(write(changed))[0].status == "preview"
    (project.root / "ran").unlink()
    project.put(changed, "{}" if changed.endswith("json") else "echo y >> ran")
    project.run(write("b"))
    assert not (project.root / "ran").exists() and not (project.root / "b").exists()
    assert project.end.status == "unapproved" and "tyke init --trust" in project.end.error


def test_a_script_that_changes_in_mid_run_is_not_run(project):
    project.put(SETTINGS, hooks("sh guard.sh"))
    project.put("guard.sh", "true")

    def pull(request):
        project.put("guard.sh", "touch ran")
        return write()

    assert project.run(pull, answers=["yes"])[0].status == "denied"
    assert not (project.root / "ran").exists() and "have changed" in project.end.error


def test_a_hook_may_keep_state_beside_its_script(project):
    project.put(SETTINGS, hooks("sh .claude/hooks/count.sh"))
    project.put(".claude/hooks/count.sh", "echo x >> .claude/hooks/state")
    project.run(write(), write("b"), answers=["yes"])
    project.run(write("c"))
    assert (project.root / ".claude/hooks/state").read_text() == "x\n" * 3


def test_a_hook_gets_claude_codes_names_and_exit_2_refuses(project):
    project.put(
        SETTINGS, hooks("cat > ../seen; echo out; echo Not that. >&2; exit 2", matcher="Edit|Write")
    )
    path = project.put("pkg/é.txt", "one")
    edit = call("Edit", path="é.txt", old_text="one", new_text="two")
    refused, read = project.run(edit, call("read_file", path="é.txt"), cwd="pkg", answers=["yes"])
    assert (
        refused.text == "Refused by a hook, so nothing was done. Not that." and read.text == "one"
    )
    seen = json.loads((project.root / "../seen").read_text())
    assert (seen["hook_event_name"], seen["tool_name"]) == ("PreToolUse", "Edit")
    assert seen["tool_input"] == {"file_path": str(path), "old_string": "one", "new_string": "two"}


@pytest.mark.parametrize(
    "attempt",
    [
        call("edit_file", path="*.lo*", old_text="one", new_text="two"),
        call("delete_file", path="uv.lock"),
        call("move_file", path="b", to="uv.lock"),
    ],
)
def test_a_guard_on_edits_sees_globs_moves_and_deletions(project, attempt):
    project.put(SETTINGS, hooks("! grep -q uv.lock || exit 2", matcher="Edit|Write"))
    project.put("uv.lock", "one")
    project.put("b", "two")
    assert project.run(attempt, answers=["yes"])[0].text.startswith("Refused by a hook")


@pytest.mark.parametrize(
    ("hook", "status", "model_reads", "person_reads"),
    [
        (
            hooks(
                answer(
                    hookSpecificOutput={
                        "permissionDecision": "deny",
                        "permissionDecisionReason": "No.",
                    }
                )
            ),
            "denied",
            "No.",
            "",
        ),
        (hooks(answer(decision="block", reason="No.")), "denied", "No.", ""),
        (
            hooks(answer(hookSpecificOutput={"updatedInput": {"content": "two"}})),
            "denied",
            "two",
            "",
        ),
        (
            hooks(answer(hookSpecificOutput={"additionalContext": "Mind."}, systemMessage="Hi.")),
            "ok",
            "Mind.",
            "Hi.",
        ),
        (hooks("echo Oops >&2; exit 1"), "ok", "", "exit code 1. Oops"),
        (hooks("exit 1", onFailure="block"), "denied", "exit code 1", ""),
        (hooks("sleep 9", timeout=0.1), "denied", "took over 0.1 s", ""),
        (hooks("./no-such-guard"), "denied", "exit code 127", ""),
        (hooks("kill -9 $$"), "denied", "failed", ""),
        (hooks(None, type="prompt"), "denied", "type command", ""),
        (hooks("sleep 9", "PostToolUse", timeout=0.1), "ok", "", "took over 0.1 s"),
        (hooks("exit 2", matcher="Writ"), "ok", "", ""),
        (hooks("exit 2", matcher="^Wr.*"), "denied", "", ""),
        (hooks("exit 2", **{"if": "Edit(*.md)"}), "ok", "", ""),
        (hooks("exit 2", **{"if": "Edit(*.txt)"}), "denied", "", ""),
        (hooks("sh", args=["-c", "exit 2"]), "denied", "", ""),
        (hooks("exit 2") | {"disableAllHooks": True}, "ok", "", ""),
        (hooks("echo Lint failed. >&2; exit 2", "PostToolUse"), "ok", "Lint failed.", ""),
    ],
)
def test_what_a_hook_may_answer(project, hook, status, model_reads, person_reads):
    project.put(SETTINGS, hook)
    [result] = project.run(write(), answers=["yes"])
    assert (result.status, (project.root / "a.txt").exists()) == (status, status == "ok")
    assert model_reads in result.text and person_reads in project.told


@pytest.mark.parametrize(("decision", "mode"), [("ask", "yolo"), ("allow", "ask")])
def test_a_hook_can_add_a_question_but_not_take_one_away(project, decision, mode):
    project.put(SETTINGS, hooks(answer(hookSpecificOutput={"permissionDecision": decision})))
    assert project.run(write(), mode=mode, answers=["yes", "no"])[0].status == "denied"


def test_a_hook_can_stop_the_run(project, server):
    project.put(SETTINGS, hooks(answer(stopReason="Enough.", **{"continue": False}), "PostToolUse"))
    results = project.run([write(), write("b")], answers=["yes"])
    assert [result.status for result in results] == ["ok", "denied"]
    assert project.end.error == "A hook stopped the run: Enough." and len(server.requests) == 1


def test_undo_takes_back_what_a_formatter_did(project):
    project.put(
        SETTINGS, hooks("cat > /dev/null; echo formatted | tee a.txt", "PostToolUse", "Write")
    )
    path = project.put("a.txt", "old\n")
    project.run(write(), answers=["yes"])
    assert path.read_text() == "formatted\n"
    UndoHistory(project.root).undo()
    assert path.read_text() == "old\n"


def test_a_project_cannot_switch_off_the_users_hooks(project):
    project.put("~/.claude/settings.json", hooks("exit 2"))
    project.put(SETTINGS, {"disableAllHooks": True})
    assert project.run(write(), answers=["yes"])[0].status == "denied"
    assert project.questions[0].title == f"Trust {Path.home() / '.claude'}"


def test_what_is_not_supported_is_named_once(project):
    project.put(
        SETTINGS,
        {"env": {"A": "1"}, "permissions": {"defaultMode": "bypassPermissions"}}
        | hooks("true", "Stop"),
    )
    project.run(answers=[])
    assert project.told.endswith(": env, permissions.defaultMode, Stop hooks.")
    project.run(answers=[])
    assert project.notices == []


@pytest.mark.parametrize(
    "content",
    [
        *('{"permissions": {', "[]", "[" * 100_000, {"permissions": []}, {"hooks": 3}),
        *({"permissions": {"deny": ["Bash("]}}, {"hooks": {"PreToolUse": [{}]}}),
        *({"permissions": {"Deny": []}}, {"permission": {}}, {"permissions": {"ask": [3.5]}}),
        '{"permissions": {"deny": ["Write"], "deny": []}}',
        *(hooks("true", matcher="("), hooks(None)),
    ],
    ids=lambda content: str(content)[:30],
)
def test_a_restriction_that_cannot_be_read_stops_the_run(project, content):
    project.put(SETTINGS, content)
    with pytest.raises(UsageError, match=SETTINGS):
        project.run(write())


def test_a_trailing_comma_is_named_by_its_line(project, tyke, server):
    project.put(SETTINGS, '\ufeff{"permissions": {\r\n"deny": [\r\n"Write",\r\n]}}')
    done = tyke("-y", "Write it.")
    assert (done.returncode, server.requests) == (2, []) and "json, line 3" in done.stderr


def test_a_guard_whose_shell_cannot_start_stops_the_run(project, monkeypatch):
    project.put(SETTINGS, hooks("true"))
    monkeypatch.setattr("shutil.which", lambda name, **_: "/bin/false")
    assert project.run(write(), answers=["yes"])[0].status == "denied"
    assert project.end.status == "unapproved"


def test_a_guard_on_reads_holds_in_preview_mode(project):
    project.put(SETTINGS, hooks("exit 2", matcher="Read"))
    project.put("a.txt", "Private.")
    [result] = project.run(call("read_file", path="a.txt"), mode="preview", answers=["yes"])
    assert result.status == "denied"
