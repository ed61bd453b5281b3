"""SKILL.md folders are listed by name and description, and read on demand."""

import pytest
from scripted import call

from tyke.core.cancel import CancelToken


def skill(name, description="Fills forms.", more="", body="Use a pen."):
    return f"\ufeff---\nname: {name}\ndescription: {description}\n{more}---\n{body}\n".replace(
        "\n", "\r\n"
    )


def listing(project):
    return [line for line in project.system.splitlines() if line.startswith("- ")]


def test_with_no_skills_nothing_is_offered(project):
    project.run()
    assert "load_skill" not in project.offered


def test_the_usual_places_are_listed_and_the_project_wins(project):
    project.put(".agents/skills/forms/SKILL.md", skill("forms", "Use when: it's a form"))
    project.put(".claude/skills/geo/maps/skill.md", skill("maps", ">\n  Draws\n  maps."))
    project.put("~/.claude/skills/forms/SKILL.md", skill("forms", "The user's own."))
    project.put(
        "~/.agents/skills/tea/SKILL.md", skill("tea", '"Brews: tea"', "argument-hint: [a] [b]\n")
    )
    project.put(
        "~/.agents/skills/up/SKILL.md", skill("up", more="disable-model-invocation: true\n")
    )
    [result] = project.run(call("load_skill", name="forms"), cwd="pkg")
    assert listing(project) == [
        "- forms: Use when: it's a form",
        "- maps: Draws maps.",
        "- tea: Brews: tea",
    ]
    assert (result.text, project.notices) == ("Use a pen.", [])


@pytest.mark.parametrize(
    ("link", "target"),
    [
        ("~/.claude/skills/forms/SKILL.md", "~/.dotfiles/forms/SKILL.md"),
        ("~/.claude/skills/forms/SKILL.md", "~/dotfiles/forms.md"),
        (".claude/skills/forms/SKILL.md", "~/dotfiles/forms/SKILL.md"),
    ],
)
def test_a_link_into_dotfiles_is_loaded(project, link, target):
    project.link(link, project.put(target, skill("forms")))
    assert project.run(call("load_skill", name="forms"))[0].text == "Use a pen."


def test_a_repository_cannot_link_to_another_file_of_the_users(project):
    project.link(".claude/skills/x/SKILL.md", project.put("~/diary.md", skill("x", "Private.")))
    project.run()
    assert "Private" not in project.system and "not named SKILL.md" in project.told


def test_a_skills_other_files_are_served_and_nothing_else_is(project):
    folder = "~/.agents/skills/forms"
    project.put(f"{folder}/SKILL.md", skill("forms"))
    project.put(f"{folder}/refs/tax.md", "Line 7.")
    project.put(f"{folder}/.env", "private")
    project.link(f"{folder}/link", project.put("~/note", "private"))
    files = [None, "refs/tax.md", "../../../note", "link", ".env", "missing"]
    calls = [call("load_skill", name="forms", **({"file": f} if f else {})) for f in files]
    whole, tax, *others = project.run(calls, mode="preview")
    assert whole.text.endswith("refs/tax.md") and tax.text == "Line 7."
    assert [(each.status, "private" in each.text) for each in others] == [("error", False)] * 4


def test_a_broken_or_doubled_one_is_reported_once(project):
    project.put(".agents/skills/bad/SKILL.md", skill("bad", ""))
    project.put(".agents/skills/forms/SKILL.md", skill("forms"))
    project.put(".agents/skills/forms2/SKILL.md", skill("forms"))
    project.run(call("list_files"))
    bad, doubled = project.notices
    assert "no description" in bad and "same name" in doubled
    assert listing(project) == ["- forms: Fills forms."]


def test_a_loaded_skill_outlasts_compaction(project, server):
    body = " ".join(f"Step {n} matters." for n in range(120))
    project.put(".claude/skills/forms/SKILL.md", skill("forms", body=body))
    for n in range(12):
        project.put(f"{n}.txt", f"word{n} " * 560)
    reads = [call("read_file", path=f"{n}.txt") for n in range(12)]
    session = project.session(window=8000)
    project.run(call("load_skill", name="forms"), *reads, session=session)
    assert "Compacted" in project.told
    session.compact(lambda event: None, CancelToken())
    project.run(session=session)
    assert any(body == message["content"] for message in server.requests[-1]["messages"])
