"""Agent files in the forms in which users of Claude Code and opencode write them."""

import pytest

from tyke.agent.session import Session
from tyke.config.options import Options
from tyke.core.errors import UsageError
from tyke.core.messages import ToolCall
from tyke.spec.agent_file import load

DEFAULT = (
    "read_file write_file edit_file delete_file move_file copy_file list_files grep search_files "
    "query_table read_all bash job calc fetch_url scrape_page search_web download_file "
    "define_tool help"
)
NO_WRITES = (
    "read_file list_files grep search_files query_table read_all bash job calc fetch_url "
    "scrape_page search_web help"
)
READ_ONLY = NO_WRITES.replace("bash job ", "")


@pytest.fixture
def agent(ws):
    def loaded(header):
        (ws / "a.md").write_text(f"---\n{header}\n---\nWork.")
        return load(ws / "a.md")

    return loaded


def rules(*rows):
    form = '\n  - action: "{}"\n    resource: "{}"\n    effect: {}'
    return "permissions:" + "".join(form.format(*row) for row in rows)


@pytest.mark.parametrize(
    ("header", "tools"),
    [
        ("tools: *", DEFAULT),
        ("tools: All tools", DEFAULT),
        ("tools: All tools except Agent, Edit, Write, NotebookEdit", NO_WRITES),
        ("disallowedTools: Write, Edit, NotebookEdit", NO_WRITES),
        ("permissionMode: plan\ntools: Read, Edit, Write", "read_file"),
        ("permissionMode: acceptEdits\ntools: Edit", "edit_file"),
        ("readonly: true", NO_WRITES),
        ("tools:\n  *: false\n  read: true", "read_file"),
        ("tools:\n  - write: false\n  - edit: deny\n  - bash: ask", NO_WRITES),
        ("tools: {write: false, edit: false}\npermission: {edit: allow}", NO_WRITES),
        ('tools: {"*": false}\npermission: {grep: allow}', "grep"),
        ('permission: {edit: allow, "*": deny}', "write_file edit_file"),
        ('permission: {edit: {"**/*": deny}, task: {"*": deny, b: allow}, db_*: deny}', NO_WRITES),
        ("permission: deny", ""),
        ("permissions: {edit: deny, bash: deny}", READ_ONLY),
        (
            rules(("edit", "*", "deny"), ("shell", "*", "deny"), ("subagent", "*", "deny")),
            READ_ONLY,
        ),
        (
            rules(("*", "*", "deny"), ("read", "**", "allow"), ("grep", "*", "ask")),
            "read_file grep",
        ),
    ],
)
def test_it_gets_the_tools_that_its_author_meant_with_no_warning(agent, header, tools):
    assert (" ".join(agent(header).tools), agent(header).warnings) == (tools, ())


@pytest.mark.parametrize(
    ("header", "push"),
    [
        ("tools: Read, Bash(git diff:*), Bash(git log:*)", "denied"),
        ('permission: {bash: {"*": allow, "git push *": deny}}', "denied"),
        ('permission: {bash: {"*": ask, "git log *": allow}}', "preview"),
        ("disallowedTools: Bash(git push *), Bash(rm -rf *)", "denied"),
        ("tools: All tools except Bash(git push:*)", "denied"),
        ('permission: {"*": deny, bash: {"git log *": allow}}', "denied"),
        (rules(("shell", "*", "deny"), ("shell", "git log *", "allow")), "denied"),
    ],
)
def test_a_pattern_holds_the_tool_to_it(agent, ws, header, push):
    assert not agent(header).warnings
    lines = "git log -1", "git log && git push"
    session = Session(Options(cwd=ws, mode="yolo"), agent=agent(header))
    with session.open_run() as (opened, run):
        calls = [ToolCall("c", "bash", {"command": line}) for line in lines]
        statuses = [opened.dispatch(each, run, preview=False).status for each in calls]
    assert statuses == ["error", push]  # git ran, and found no repository


def test_the_tools_that_tyke_lacks_share_one_warning(agent):
    found = agent("tools: Task(a, b), Read, Skill, " + ", ".join(f"Other{n}" for n in range(9)))
    [warning] = found.warnings
    assert found.tools == ("read_file",) and "Task, Skill" in warning and "7 more" in warning


@pytest.mark.parametrize(
    "header",
    [
        *("disallowedTools: Bsh", "hooks: {PreToolUse: []}", "disalowedTools: Bash"),
        *("readonly: mostly", "permissionMode: plna", "tools: Bash(git diff", "tools: Bash(a 'b)"),
    ],
)
def test_a_restriction_that_would_have_no_effect_is_an_error(agent, header):
    with pytest.raises(UsageError, match="line 2"):
        agent(header)


@pytest.mark.parametrize(
    ("given", "model"),
    [
        ("opus[1m]", None),
        ("opusplan", None),
        ("Sonnet 4.5", None),
        ("claude-opus-5[1m]", "claude-opus-5"),
        ("someone/tiny", "someone/tiny"),
        ("anthropic/claude-x\nmode: all", "anthropic/claude-x"),
        ("google/gemini-x\nmode: all", "gemini:gemini-x"),
        ("groq/llama\nmode: all", "groq/llama"),
        ("github-copilot/gpt-5\nmode: all", None),
    ],
)
def test_a_model_that_tyke_cannot_reach_chooses_nothing(agent, tmp_path, given, model):
    (tmp_path / "tyke").mkdir()
    (tmp_path / "tyke/config.toml").write_text('endpoints = { groq = "http://127.0.0.1:1" }')
    assert agent(f"model: {given}").model == model


@pytest.mark.parametrize(
    "prose",
    [
        'description: Sorts. Examples:\n\n<example>\nAnn: "Hi"\nNote: a: b\nAnn: last\n</example>',
        'description: "Sorts" mail, at last',
        'description: "Sorts mail in C:\\Users at last"',
        "description: 'Sorts Ann's mail at last'",
        "description:\n  Sorts mail: first\n  and last",
        "description: |\nSorts mail at last",
        "description: Sorts mail.\n## When\nUse it last.\n# model: opus",
        "description: Sorts last\ncolor: red\ncolor: @blue",
        "description: Sorts last\nskills: [a] [b]\ntags:\n  - when: this: that",
    ],
)
def test_broken_yaml_in_what_only_describes_an_agent_is_read_as_text(agent, prose):
    for header in (f"{prose}\ntools: Grep", f"tools: Grep\n{prose}"):
        found = agent(header)
        assert (found.tools, found.model, found.warnings) == (("grep",), None, ())
        assert "Sorts" in found.description[:8] and "last" in found.description


@pytest.mark.parametrize(
    "tools",
    [
        "[Read, mcp__git__git_log]",
        "Read, mcp__git__git_log",
        "{'*': false, read: true, mcp__git__git_log: true}",
    ],
)
def test_an_mcp_tool_is_granted_by_name_with_no_warning(agent, tools):
    found = agent(f"tools: {tools}")
    assert (found.tools, found.mcp_tools) == (("read_file",), ("mcp__git__git_log",))
    assert not found.warnings


def test_a_provider_from_a_plugin_is_known(agent, monkeypatch):
    monkeypatch.setattr(
        "tyke.core.plugins.entries",
        lambda group: {"acme": None} if group == "tyke.providers" else {},
    )
    found = agent("mode: subagent\nmodel: acme/big")
    assert (found.model, found.warnings) == ("acme/big", ())
