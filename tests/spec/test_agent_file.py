from dataclasses import replace

import pytest
from scripted import call

from tyke.core.errors import UsageError
from tyke.spec import agent_file, naming
from tyke.spec.agent_file import load
from tyke.spec.naming import given_name

CLEAN = """---
name: w
description: Café: finds typos
tools: [read_file, grep]
max_turns: 5
---
Be brief.
"""


def loaded(ws, content, name="w.agent"):
    (ws / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load(ws / name)


def system(request):
    return request["messages"][0]["content"]


def test_a_plain_file_is_the_whole_prompt_and_has_no_tools(tyke, server, ws):
    (ws / "w.agent").write_text("  Line one.\n\nname: {x}\n---\nEnd.\n")
    (ws / "AGENTS.md").write_text("Project notes.")
    server.script("ok")
    tyke("w", "hi")
    assert system(server.requests[0]) == "  Line one.\n\nname: {x}\n---\nEnd.\n"
    assert "tools" not in server.requests[0]


def test_an_agent_with_tools_gets_the_projects_notes(tyke, server, ws):
    (ws / "AGENTS.md").write_text("Use tabs.")
    server.script("ok")
    tyke("coder", "hi")
    assert "Use tabs." in system(server.requests[0])
    assert {"todo", "bash"} < {t["function"]["name"] for t in server.requests[0]["tools"]}


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        "\n" + CLEAN.replace("\n", "  \n"),
        CLEAN.replace("tools:", "Tools :").replace("max_turns: 5", 'maxTurns: "5"'),
        CLEAN.replace("[read_file, grep]", "Read, Grep"),
        CLEAN.replace("[read_file, grep]", "\n\t- read_file\n\t- grep # find"),
        CLEAN.replace("[read_file, grep]", "[“read_file”,\xa0“grep”]"),
    ],
)
def test_a_file_loads_as_people_really_save_it(ws, saved):
    clean = loaded(ws, CLEAN)
    assert (clean.description, clean.tools, clean.max_turns) == (
        "Café: finds typos",
        ("read_file", "grep"),
        5,
    )
    assert loaded(ws, saved) == clean


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("---\nname: w\ntools: [read_file\n---\nHi", "line 3"),
        ("---\ntools: [read_file]\nHi", "no closing"),
        ("---\ntools: []\ntools: [bash]\n---\n", "line 3: `tools` is given twice"),
        ("---\nname: w\nmax_turns: many\n---\n", "line 3: `max_turns` must be a number"),
        ("---\ntools: 7\n---\n", "line 2: `tools` must be a list"),
        ("---\ntool: [read_file]\n---\n", "line 2"),
        ("---\ntools:[read_file]\n---\n", "line 2"),
        ("---\ndescription: x\ntools:[read_file]\n---\n", "line 3"),
        ("---\ndescription: x\n  tools: [grep]\n---\n", "line [23]"),
        ("---\ndescription: x\ntools [grep]\n---\n", "line [23]"),
        ("---\ncolor: red\n permission:\n  edit: deny\n---\n", "line [23]"),
        ("---\npermission:\n  edit: never\n---\n", "line 2: `permission` must give"),
        ("—\ntools: [grep]\n—\nHi", "--- lines"),
        ("{\\rtf1 Hi}", "not plain text"),
        (" \n", "empty"),
        ("x" * 1_000_001, "over 1 MB"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_what_cannot_be_read_names_the_file_and_line(ws, content, message):
    with pytest.raises(UsageError, match=message) as caught:
        loaded(ws, content)
    assert "w.agent" in str(caught.value)


@pytest.mark.parametrize(("line", "count"), [("name: w", 20), ("tools: []", 0), ("tools:", 0)])
def test_no_tools_key_means_the_defaults_and_an_empty_one_none(ws, line, count):
    assert len(loaded(ws, f"---\n{line}\n---\nHi").tools) == count


def test_unknown_keys_and_tools_warn(ws):
    agent = loaded(ws, "---\ntemprature: 1\ntools: [grep, NotebookEdit]\n---\nHi")
    assert agent.tools == ("grep",)
    assert 'Did you mean "temperature"' in agent.warnings[0] and "NotebookEdit" in agent.warnings[1]


def test_a_claude_code_file_loads_as_it_is(ws):
    agent = loaded(
        ws,
        "---\nname: reviewer\ndescription: Use it when: code changed. Examples:\n<example>\n"
        'Context: a diff\nuser: "look"\nassistant: "I will"\n</example>\n'
        "tools: Read, Glob, Bash, WebSearch\ndisallowedTools: Bash\n"
        "model: sonnet\ncolor: red\n---\nReview.",
    )
    assert agent.tools == ("read_file", "list_files", "search_web") and agent.model is None
    assert agent.description.endswith("</example>") and not agent.warnings


@pytest.mark.parametrize(
    "rights",
    [
        "tools:\n  write: false\n  edit: false\n  bash: false",
        "permission:\n  edit: deny\n  bash: deny",
    ],
)
def test_a_read_only_opencode_agent_cannot_write_by_another_way(ws, rights):
    agent = loaded(ws, f"---\nmode: subagent\nsteps: 7\n{rights}\n---\nReview.", "w.md")
    assert (
        " ".join(agent.tools)
        == "read_file list_files grep search_files query_table read_all calc fetch_url scrape_page "
        "search_web help"
    )
    assert replace(agent, tools=()).max_turns == 7 and not agent.warnings


def test_the_look_up_order(tyke, server, ws, tmp_path):
    server.default = lambda body: system(body)
    assert tyke("bob", "hi").stdout.startswith("You are Bob")
    for folder in (tmp_path / "tyke/agents", ws / ".claude/agents", ws / ".tyke/agents", ws):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "bob.agent").write_text(str(folder))
        assert tyke("bob", "hi").stdout == f"{folder}\n"
    assert tyke("./.tyke/agents/bob.agent", "hi").stdout == f"{ws}/.tyke/agents\n"


def test_one_broken_agent_does_not_hide_the_others(tyke, ws):
    (ws / "bad.agent").write_text("---\ntools: [\n---\n")
    done = tyke("agents")
    names = [line.split()[0] for line in done.stdout.splitlines()]
    assert {"bad", "bob", "penny", "professor", "eli5", "critic", "pirate"} <= set(names)
    assert "bad.agent, line" in done.stderr


def test_a_folder_is_joined_in_order_and_read_again_at_each_step(tyke, server, ws):
    (ws / "pip").mkdir()
    for name in ("ABC", "MEMORY", "IDENTITY", "USER", "AGENT"):
        (ws / f"pip/{name}.md").write_text(f"<{name}>")
    server.script(call("write_file", path="GOALS.md", content="<GOALS>"), "ok")
    tyke("pip", "hi")
    before, after = ([w for w in system(r).split() if w[0] == "<"] for r in server.requests)
    assert before == ["<AGENT>", "<USER>", "<IDENTITY>", "<MEMORY>", "<ABC>"]
    assert after == [*before[:3], "<GOALS>", *before[3:]]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Name: Pip", "Pip"),
        ("# Identity\n- **Name:** Mary Ann\n- Character: calm", "Mary Ann"),
        ("# Pip\nI am cheerful.", "Pip"),
        ("# IDENTITY.md\nI am Pip, a cheerful helper.", "Pip"),
        ("I am very kind. My name is Élo and I sing.", "Élo"),
        ("I am very kind.", ""),
    ],
)
def test_the_name_comes_from_identity(ws, text, name):
    (ws / "IDENTITY.md").write_text(text)
    assert given_name(ws) == name


def test_an_agent_file_may_be_in_a_windows_encoding(tmp_path):
    (tmp_path / "a.agent").write_bytes(b"Run the caf\xe9.\r\n")
    assert agent_file.load(tmp_path / "a.agent").prompt == "Run the café.\n"


@pytest.mark.parametrize(
    ("given", "name"), [("Dr. Bob", "Dr. Bob"), ("J. R. Bot", "J. R. Bot"), ("Pip. Merry.", "Pip")]
)
def test_a_full_stop_ends_a_name_except_after_a_title_or_an_initial(tmp_path, given, name):
    (tmp_path / "IDENTITY.md").write_text(f"Name: {given}\n")
    assert naming.given_name(tmp_path) == name
