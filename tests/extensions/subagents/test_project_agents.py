"""The agents of `.claude/agents` are found from anywhere, and offered to `coder`."""

import pytest
from scripted import call

from tyke.spec import lookup


def agent(name, more=""):
    return f"---\nname: {name}\ndescription: Reviews.\n{more}\n---\nYou are {name}."


def test_the_users_and_the_repositorys_are_found_but_shadow_no_bundled_one(project):
    for name in ("~/.claude/agents/mine.md", ".claude/agents/ours.md", "~/.claude/agents/coder.md"):
        project.put(name, "Theirs.")
    found = [lookup.find(name, project.root / "pkg").prompt for name in ("mine", "ours", "coder")]
    assert [prompt == "Theirs." for prompt in found] == [True, True, False]


def test_coder_delegates_under_the_same_rules_and_on_its_own_model(project, server):
    project.put(".claude/agents/r.md", agent("reviewer", "model: openai:dear\noptions: {n: 9}"))
    project.put(".claude/settings.json", {"permissions": {"deny": ["Edit(a)"]}})
    script = call("reviewer", task="Look."), call("write_file", path="a", content="x"), "Fine."
    assert project.run(*script, agent="coder", cwd="pkg")[0].text == "Fine."
    child = server.requests[2]
    assert child["messages"][0]["content"].startswith("You are reviewer.")
    assert (
        child["model"] == "mock"
        and "n" not in child
        and "deny rule" in child["messages"][-1]["content"]
    )


@pytest.mark.parametrize(
    ("deny", "offered"), [("Task(b)", ["a", "mine"]), ("Agent(mine)", ["a", "b"]), ("Agent", [])]
)
def test_which_are_offered(project, deny, offered):
    for name in ("a", "b"):
        project.put(f".claude/agents/{name}.md", agent(name))
    project.put("~/.claude/agents/mine.md", agent("mine"))
    project.put(".claude/agents/folder/AGENT.md", agent("folder"))
    project.put(".claude/agents/broken.md", agent("broken", "tools: [a"))
    project.link(".claude/agents/link.md", project.put("~/diary.md", agent("link")))
    project.put(".claude/settings.json", {"permissions": {"deny": [deny]}})
    names = {"a", "b", "mine", "folder", "broken", "link"}
    project.run(agent="coder")
    assert [name for name in project.offered if name in names] == offered
    assert "broken.md is left out" in project.told and "link.md is left out" in project.told
    project.run()
    assert not names & {*project.offered}
