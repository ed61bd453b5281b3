import pytest
from manual import run_blocks
from scripted import call


def test_the_guides_examples_run(tyke, server, ws):
    tyke("init")
    server.script(
        call("grep", pattern="TODO"), lambda body: body["messages"][-1]["content"], "Bug!"
    )
    dry_run, test, function, template = run_blocks(ws / "AGENTS.md")
    assert "Find the TODO comments." in dry_run and "1 of 1 passed" in test
    assert function == "3\n" and template.endswith("Bug!\n")
    assert "@AGENTS.md" in (ws / "CLAUDE.md").read_text()
    assert "@./AGENTS.md" in (ws / "GEMINI.md").read_text()


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_what_is_there_is_kept_and_a_second_run_only_renews_the_guide(tyke, ws, codec):
    mine, notes = "Café\r\nrules".encode(codec), ws / "AGENTS.md"
    notes.write_bytes(mine)
    tyke("init")
    text = notes.read_bytes().decode(codec)
    assert notes.read_bytes().startswith(mine) and text.count("\n") == text.count("\r\n")
    notes.write_bytes((text.replace("Writing tyke", "Stale") + "More").encode(codec))
    assert "CLAUDE.md is up to date" in tyke("init").stdout
    assert notes.read_bytes().decode(codec) == text + "More"


def test_a_link_or_an_import_is_pointer_enough(tyke, ws):
    (ws / "CLAUDE.md").symlink_to("AGENTS.md")
    (ws / "GEMINI.md").write_text("@AGENTS.md\n")
    tyke("init")
    assert (ws / "CLAUDE.md").is_symlink() and "Writing tyke" in (ws / "CLAUDE.md").read_text()
    assert (ws / "GEMINI.md").read_text() == "@AGENTS.md\n"


def test_tykes_own_agents_get_the_projects_notes_and_not_the_guide(tyke, server, ws):
    (ws / "CLAUDE.md").write_text("Use tabs.")
    tyke("init")
    server.script("ok")
    tyke("coder", "hi")
    assert server.requests[0]["messages"][0]["content"].endswith("project:\nUse tabs.")


@pytest.mark.parametrize(
    "prepare",
    [
        lambda ws: (ws / "AGENT.md").write_text("An agent's own folder."),
        lambda ws: (ws / "CLAUDE.md").symlink_to("../elsewhere.md"),
        lambda ws: (ws / "CLAUDE.md").write_text("<!-- tyke init -->\nMy own words."),
    ],
)
def test_where_it_could_do_harm_it_writes_nothing(tyke, ws, prepare):
    prepare(ws)
    assert tyke("init").returncode == 2 and len(list(ws.iterdir())) == 1
