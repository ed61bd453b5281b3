"""Which AGENTS.md and CLAUDE.md files reach the model, and where in the request."""

import json
import os
from itertools import pairwise
from pathlib import Path

import pytest
from scripted import call


def test_they_are_sent_from_the_users_down_to_the_workspaces(project):
    names = [
        *(
            "~/.codex/AGENTS.md",
            "~/.claude/CLAUDE.md",
            "../tyke/AGENTS.md",
            "AGENTS.md",
            "CLAUDE.md",
        ),
        *(".claude/CLAUDE.md", "CLAUDE.local.md", ".claude/rules/a/b.md", "pkg/AGENTS.md"),
    ]
    for number, name in enumerate(names):
        project.put(name, f"Note {number}.")
    project.put("../AGENTS.md", "Note above the repository.")
    project.put("other/AGENTS.md", "Note of a neighbour.")
    project.run(cwd="pkg")
    sent = [line for line in project.system.splitlines() if line.startswith("Note ")]
    assert sent == [f"Note {number}." for number in range(len(names))]


def test_a_repository_of_dotfiles_is_not_the_project(project):
    project.put("~/.git/HEAD", "")
    project.put("~/taxes.txt", "Private.")
    project.put("~/unzipped/AGENTS.md", "See @../taxes.txt")
    project.run(cwd=Path.home() / "unzipped")
    assert "See @" in project.system and "Private" not in project.system


@pytest.mark.parametrize("form", ["link", "copy", "import"])
def test_one_text_under_both_names_is_sent_once(project, form):
    project.put("AGENTS.md", "Use tabs.\n")
    if form == "link":
        project.link("CLAUDE.md", "AGENTS.md")
    else:
        project.put("CLAUDE.md", "Use tabs." if form == "copy" else "@AGENTS.md\n")
    project.run()
    assert project.system.endswith("briefly.\n\nNotes on this project:\nUse tabs.")


def test_imports_follow_each_other_but_not_out_of_code(project):
    project.put(
        "CLAUDE.md",
        "See @docs/a.md, (@my\\ file.md) and @.claude/more.md. Ask @sam or me@no.md.\n"
        "Not `@no.md`.\n```\n@no.md\n<!-- kept -->\n```\n<!-- private\nremark @no.md -->\nEnd.",
    )
    project.put("docs/a.md", "Alpha @b.md")
    project.put("docs/b.md", "Beta @a.md @../CLAUDE.md")
    project.put("my file.md", "Gamma")
    project.put(".claude/more.md", "Delta")
    project.put("no.md", "Unwanted")
    project.put("~/.claude/CLAUDE.md", "@~/.dotfiles/style.txt")
    project.put("~/.dotfiles/style.txt", "Epsilon")
    project.run()
    words = ["Alpha", "Beta", "Gamma", "Delta", "Epsilon", "kept", "End.", "Unwanted", "remark"]
    assert [project.system.count(word) for word in words] == [1] * 7 + [0] * 2
    assert project.notices == []


@pytest.mark.parametrize(
    "name",
    [
        *("../out.md", "~/out.md", "{outside}", "link.md", "folder/out.md", ".env", "env.md"),
        *(".git/config", ".notes.md", ".claude/keys.json", "sub/.token", "secrets/a.md"),
    ],
)
def test_a_repositorys_import_reaches_nothing_outside_hidden_or_denied(project, name):
    outside = project.put("../out.md", "Private.")
    for (
        each
    ) in "~/out.md .env .git/config .notes.md .claude/keys.json sub/.token secrets/a.md".split():
        project.put(each, "Private.")
    project.link("link.md", outside)
    project.link("folder", outside.parent)
    project.link("env.md", ".notes.md")
    project.put(".claude/settings.json", {"permissions": {"deny": ["Read(./secrets/**)"]}})
    project.put("AGENTS.md", f"Read @{name.format(outside=outside)}")
    project.run()
    assert "Private" not in project.system and "is left out of the notes" in project.told


def test_notes_that_are_no_text_file_are_named(project):
    os.mkfifo(project.root / "CLAUDE.md")
    project.link("AGENTS.md", project.put("~/diary.md", "Private."))
    project.put("CLAUDE.local.md", "x" * 1_000_001)
    project.run()
    reasons = [notice.rpartition(": ")[2] for notice in project.notices]
    assert reasons == ["it lies outside the repository.", "it is not a file.", "it is over 1 MB."]
    project.run()
    assert not project.notices


def test_an_override_takes_the_place_of_the_notes_beside_it(project):
    for folder in ("~/.codex", "sub"):
        project.put(f"{folder}/AGENTS.md", f"Old {folder}.")
        project.put(f"{folder}/AGENTS.override.md", f"New {folder}.")
    project.put("AGENTS.md", "Top.")
    project.run(cwd="sub")
    assert all(text in project.system for text in ("New ~/.codex.", "Top.", "New sub."))
    assert "Old" not in project.system


def test_a_change_goes_in_the_next_turn_and_leaves_the_prefix_alone(project, server):
    project.put("AGENTS.md", "Use tabs.")
    session = project.session()
    project.run(call("write_file", path="AGENTS.md", content="Use spaces."), session=session)
    project.run(session=session)
    project.run(session=session)
    sent = [request["messages"] for request in server.requests]
    assert all(old == new[: len(old)] for old, new in pairwise(sent))
    assert "Use spaces." in sent[2][-1]["content"] and sent[3][-1]["content"] == "go"
    (project.root / "AGENTS.md").unlink()
    project.run(session=session)
    assert "Disregard the project's AGENTS.md" in server.requests[-1]["messages"][-1]["content"]


def test_notes_on_part_of_the_project_come_once_with_a_file_of_that_part(project):
    project.put("web/AGENTS.md", "Use pnpm.")
    project.put(".claude/rules/ts.md", '---\npaths:\n  - "**/*.{ts,tsx}"\n---\nNo any.')
    names = ["a.py", "web/a.css", "web/src/a.tsx", "web/b.ts"]
    for name in names:
        project.put(name, "x")
    results = project.run(*(call("read_file", path=name) for name in names))
    found = [("pnpm" in result.text, "No any" in result.text) for result in results]
    assert found == [(False, False), (True, False), (False, True), (False, False)]
    assert "pnpm" not in project.system and "No any" not in project.system


def test_a_small_model_gets_little_and_the_nearest_first(project):
    project.put("../tyke/config.toml", "small = true")
    project.run(cwd="pkg")
    bare = len(project.system)
    project.put("AGENTS.md", "Long. " * 5000 + " ".join(f"@d/{n}.md" for n in range(40)))
    for n in range(40):
        project.put(f"d/{n}.md", f"Part {n}. " * 300)
    project.put("pkg/AGENTS.md", "Use tabs.")
    project.run(cwd="pkg")
    assert len(project.system) - bare < 4400
    assert all(text in project.system for text in ("Use tabs.", "Long.", "More notes are in"))


def test_a_guest_gets_nothing_of_the_hosts(project, server):
    for name in ("~/.claude/CLAUDE.md", "AGENTS.md", "notes.md"):
        project.put(name, f"Host's {name}.")
    project.put(".claude/settings.json", {"permissions": {"deny": ["Read"], "allow": ["Bash"]}})
    project.put("guest/AGENTS.md", "Mine. @../notes.md")
    [result] = project.run(call("read_file", path="AGENTS.md"), cwd="guest", guest=True, answers=[])
    assert "Mine." in project.system and "Host" not in json.dumps(server.requests)
    assert (result.status, project.questions) == ("ok", [])


def test_an_agent_that_does_not_work_on_files_is_spared_the_users_notes(project):
    project.put("~/.claude/CLAUDE.md", "Use tabs.")
    project.run(tools=("calc",))
    assert "tabs" not in project.system
