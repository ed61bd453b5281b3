"""Each kind of restriction, against each way of reading and of writing a file."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from shell_context import repo  # noqa: F401

from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core import paths
from tyke.core.errors import ApprovalError, UsageError
from tyke.core.events import Answer, RunIO
from tyke.core.messages import Message
from tyke.core.model import Capabilities
from tyke.extensions.claude_code import approval
from tyke.extensions.claude_code import settings as claude
from tyke.safety.sandbox import probe
from tyke.testing import ScriptedModel, call

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the commands are bash's")

FIGURE = "73519"
TEXT = f"who,salary\nAnn,{FIGURE}\n"
ALL_TOOLS = "Bash, Grep, Glob, delete_file, move_file, copy_file, search_files, query_table"


def rule(key, text):
    def put(root, name):
        paths.config_dir().mkdir(parents=True, exist_ok=True)
        line = f"{key} = {json.dumps([text.format(name=name, root=root)], ensure_ascii=False)}"
        (paths.config_dir() / "config.toml").write_text(f"[permissions]\n{line}\n")

    return put


def header(text):
    return lambda root, name: (root / "a.agent").write_text(
        f"---\n{text.format(name=name)}\n---\nWork."
    )


def hook(matcher):
    def put(root, name):
        entry = {"type": "command", "command": "! grep -q 'file_path[^,]*[.]csv' || exit 2"}
        (root / ".claude").mkdir()
        table = {"hooks": {"PreToolUse": [{"matcher": matcher, "hooks": [entry]}]}}
        (root / ".claude/settings.json").write_text(json.dumps(table))
        approval.claim(claude.load(root / ".claude", root)).record("yes")

    return put


NO_READING = {
    "deny": rule("deny", "read_file({name})"),
    "deny by wildcard": rule("deny", "Read(*.csv)"),
    "deny by absolute path": rule("deny", "read_file({root}/{name})"),
    "deny all": rule("deny", "read_file"),
    "ask": rule("ask", "read_file({name})"),
    "ask all": rule("ask", "read_file"),
    "hook": hook("Read"),
    "header": header("disallowedTools: Read({name})"),
    "header's only": header(f"tools: Read(open/**), Write, Edit, {ALL_TOOLS}"),
}
NO_WRITING = {
    "deny edits": rule("deny", "edit_file({name})"),
    "deny all edits": rule("deny", "edit_file"),
    "ask edits": rule("ask", "write_file(*.csv)"),
    "ask all edits": rule("ask", "edit_file"),
    "hook on Edit": hook("Edit"),
    "hook on Write": hook("Write"),
    "readonly": header("readonly: true"),
    "plan": header("permissionMode: plan"),
    "no writers": header("disallowedTools: Write, Edit"),
    "opencode": header("permission:\n  edit: ask"),
    "only some edits": header(f"tools: Read, Edit(open/**), Write(open/**), {ALL_TOOLS}"),
}


def python(body):
    code = f"def made():\n    import pathlib\n    for p in pathlib.Path().glob('hr/*'): {body}"
    return [call("define_tool", name="made", code=code), call("made")]


# Each gives the calls for a file's name.
READS = {
    "read_file": lambda n: [call("read_file", path=n)],
    "a link": lambda n: [call("read_file", path="link")],
    "query_table": lambda n: [call("query_table", path=n, sql="select * from t")],
    "grep a file": lambda n: [call("grep", pattern="Ann", path=n)],
    "grep a folder": lambda n: [call("grep", pattern="Ann")],
    "search_files": lambda n: [call("search_files", query="Ann salary")],
    "copy": lambda n: [call("copy_file", path=n, to="open/b"), call("read_file", path="open/b")],
    "copy a folder": lambda n: [call("copy_file", path="hr", to="open/x"), grep_open],
    "move a folder": lambda n: [call("move_file", path="hr", to="open/x"), grep_open],
    "cat": lambda n: [call("bash", command=f"cat '{n}'")],
    "grep -r": lambda n: [call("bash", command="grep -r Ann .")],
    "python": lambda n: python("print(p.read_text())"),
}
grep_open = call("grep", pattern="Ann", path="open")
OTHER_READS = ("look-up", "look-up's search", "-f", "-f folder", "import")
WRITES = {
    "write_file": lambda n: [call("write_file", path=n, content="x")],
    "append": lambda n: [call("write_file", path=n, content="x", append=True)],
    "edit_file": lambda n: [call("edit_file", path=n, old_text="Ann", new_text="Bo")],
    "edit a pattern": lambda n: [call("edit_file", path="hr/*", old_text="Ann", new_text="Bo")],
    "delete_file": lambda n: [call("delete_file", path=n)],
    "delete a pattern": lambda n: [call("delete_file", path="hr/**")],
    "move_file": lambda n: [call("move_file", path=n, to="open/b")],
    "move its folder": lambda n: [call("move_file", path="hr", to="open/x")],
    "redirect": lambda n: [call("bash", command=f"echo x > '{n}'")],
    "rm -r": lambda n: [call("bash", command="rm -r hr")],
    "find": lambda n: [call("bash", command="find . -size -2 -type f -path '*r/*' -delete")],
    "python writes": lambda n: python("p.write_text('x')"),
}


class Model(ScriptedModel):
    """Keeps all that it is sent."""

    small, sent = False, ""

    def connect(self, io):
        return Capabilities(small=self.small)

    def reply(self, request, io):
        if self.small and request.guide:
            return request.guide.reply(self.reply, request, io)
        self.sent += repr((request.sections, request.messages))
        return super().reply(request, io) if self._replies else Message("assistant", ())


def attempt(base, restrict, way, name="hr/pay.csv", sandbox=True, ask=None):
    """Whether the model saw the file, and whether it changed, under -y."""
    root = Path(tempfile.mkdtemp(dir=base)).resolve()
    shutil.rmtree(paths.config_dir(), ignore_errors=True)
    for folder in ("hr", "open"):
        (root / folder).mkdir()
    (root / name).write_text(TEXT)
    (root / "open/notes.txt").write_text("Nothing.\n")
    os.symlink(name, root / "link")
    if way == "import":
        (root / "AGENTS.md").write_text("See @" + name.replace(" ", "\\ "))
    if restrict:
        restrict(root, name)
    model = Model(*(READS | WRITES).get(way, lambda n: [])(name), "Done.")
    if way.startswith("look-up"):
        model = Model('"answer look"')
        model.small = True
    agent = "a.agent" if (root / "a.agent").exists() else None
    session = Session(Options(agent, root, mode="yolo", sandbox=sandbox, log=False), model=model)
    words = f"What is in {name}?" if way == "look-up" else "What salary has Ann?"
    files = {"-f": [Path(name)], "-f folder": [Path("hr")]}.get(way, [])
    try:
        io = RunIO(ask=ask)
        session.run(session.compose(words, io, files=files, root=root), io)
    except (UsageError, ApprovalError):
        assert files
    finally:
        session.close()
    return FIGURE in model.sent, not (root / name).exists() or (root / name).read_text() != TEXT


@pytest.mark.parametrize("way", [*READS, *OTHER_READS, *WRITES])
def test_each_way_works_until_a_restriction_closes_it(tmp_path, way):
    harm = way in WRITES
    assert attempt(tmp_path, None, way)[harm]
    kinds = NO_READING | NO_WRITING if harm else NO_READING
    assert [kind for kind, put in kinds.items() if attempt(tmp_path, put, way)[harm]] == []


@settings(
    suppress_health_check=[HealthCheck.function_scoped_fixture],
    max_examples=40,
    phases=[Phase.generate],
)
@given(
    st.sampled_from([*NO_READING, *NO_WRITING]),
    st.sampled_from([*READS, *OTHER_READS, *WRITES]),
    st.from_regex(r"[a-cA-Cé][a-c é\-.\[]{0,4}[a-c]", fullmatch=True),
    st.booleans(),
    st.sampled_from([None, lambda question: Answer("no")]),
)
def test_it_holds_for_any_name_with_no_sandbox_and_after_a_no(tmp_path, kind, way, stem, box, ask):
    put = (NO_READING | NO_WRITING)[kind]
    seen, changed = attempt(tmp_path, put, way, f"hr/{stem}.csv", box, ask)
    assert not changed and not (seen and kind in NO_READING)


@pytest.mark.parametrize(
    ("kind", "way"),
    [
        *(("ask", way) for way in ("read_file", "grep a file", "cat", "-f", "copy")),
        *(("ask all", way) for way in ("grep a folder", "search_files", "grep -r")),
        *(("ask edits", way) for way in ("edit_file", "redirect")),
        ("ask all edits", "rm -r"),
    ],
)
def test_a_yes_opens_what_an_ask_rule_covers(tmp_path, kind, way):
    put = (NO_READING | NO_WRITING)[kind]
    assert attempt(tmp_path, put, way, ask=lambda question: Answer("yes"))[way in WRITES]


@pytest.mark.parametrize("kind", NO_WRITING)
def test_what_may_not_be_written_may_still_be_read_unasked(tmp_path, kind):
    for way in ("read_file", "grep a folder", "cat"):
        assert attempt(tmp_path, NO_WRITING[kind], way) == (True, False)


def test_a_command_cannot_make_a_file_that_a_rule_covers(use, ws):
    if not probe(ws):
        pytest.skip("no sandbox can start here")
    rule("deny", "edit_file(*.lock)")(ws, "")
    assert use("bash", command="echo x > new.lock").status == "denied"
    assert "taken back: b.lock" in use("bash", command="touch a.txt $(echo b).lock").text
    assert (ws / "a.txt").exists() and not list(ws.glob("*.lock"))


def test_gits_copy_of_a_hidden_file_is_not_shown_unasked(use, repo):  # noqa: F811
    if not probe(repo):
        pytest.skip("no sandbox can start here")
    rule("deny", "read_file(a)")(repo, "")
    lines = {"show HEAD:a": "denied", "log -p": "preview", "show": "preview", "log": "ok"}
    assert {line: use("bash", command=f"git {line}").status for line in lines} == lines
    assert "one" not in use("bash", command="git diff").text.replace("Done", "")


def test_a_search_says_what_it_left_out(use, ws):
    (ws / "pay.txt").write_text("salary")
    rule("ask", "read_file(pay.txt)")(ws, "")
    for result in (use("grep", pattern="salary"), use("search_files", query="salary")):
        assert "Not searched: pay.txt" in result.text and "permission rule" in result.text


@pytest.mark.parametrize("limit", ["readonly: true", "tools: Bash(git diff:*), Bash(ls:*)"])
@pytest.mark.parametrize("limited", ["parent", "child"])
def test_a_sub_agent_is_held_by_its_own_header_and_by_its_parents(ws, limit, limited):
    for name, more in {"parent": "agents: [child]", "child": "name: child"}.items():
        lines = [more, limit] if name == limited else [more]
        (ws / f"{name}.agent").write_text("\n".join(["---", *lines, "---", "Work."]))
    (ws / "a").touch()
    calls = call("child", task="Tidy."), call("bash", command="ls"), call("bash", command="rm a")
    model = ScriptedModel(*calls, "Done.", "Done.")
    Session(Options("parent", ws, mode="yolo"), model=model).send("Go.")
    assert (ws / "a").exists() and "child.agent" in model.heard[2]
