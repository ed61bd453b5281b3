import pytest
from scripted import call

from tyke.agent.session import Session
from tyke.config.options import Options

FILLER = "".join(f"- Watered the plants on day {n}.\n" for n in range(20_000))


@pytest.fixture
def home(ws):
    (ws / "pip").mkdir()
    (ws / "pip/AGENT.md").write_text("---\ntools: [remember]\n---\nYou are Pip.")
    return ws / "pip"


@pytest.fixture
def talk(server, ws, home):
    """Sends one turn of a conversation, and gives the results of the calls that it makes."""
    sessions = []

    def talk(words, *calls, **options):
        sessions[:] = sessions or [Session(Options(str(home), ws, mode="yolo", **options))]
        server.script(*calls, "ok")
        assert sessions[0].send(words).status == "done"
        results = [m["content"] for m in server.requests[-1]["messages"] if m["role"] == "tool"]
        return results[len(results) - len(calls) :]

    return talk


def test_a_short_memory_is_sent_whole(talk, server, home):
    (home / "MEMORY.md").write_text("- Ada keeps bees.\n")
    talk("hi")
    system, user = server.requests[0]["messages"]
    assert "# MEMORY.md\n- Ada keeps bees." in system["content"]
    assert "bees" not in user["content"]


@pytest.mark.parametrize("tools", [None, ("none",)])
def test_a_long_one_gives_its_newest_and_matching_lines_once(talk, server, home, tools):
    old = "## Family\n- Ada's sister is called Zoë.\n## Garden\n"
    (home / "MEMORY.md").write_text(f"{old}{FILLER}- Ada moved to Leeds.\n")
    talk("hi", tools=tools)
    talk("whats my sister's name?")
    first, second = server.requests
    assert len(str(first["messages"])) < 3500
    assert "Leeds" in first["messages"][1]["content"] and "Zoë" not in str(first)
    assert second["messages"][:2] == first["messages"]
    assert "- (Family) Ada's sister is called Zoë." in second["messages"][-1]["content"]
    assert "Leeds" not in second["messages"][-1]["content"]
    assert ("tools" in first) == (tools is None)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_facts_are_found_corrected_and_forgotten_in_the_files_encoding(talk, home, encoding):
    def saved(text):
        return text.replace("\n", "\r\n").encode(encoding)

    filler = FILLER[:9900].rpartition("\n")[0] + "\n"
    (home / "MEMORY.md").write_bytes(saved(f"## Ada\n* Likes thé.\n- Has a cat.\n{filler}"))
    found, *_ = talk(
        "tidy up",
        call("search_memory", query="cats"),
        call("correct_memory", old_fact="likes thé", new_fact="Likes café."),
        call("correct_memory", old_fact="- (Ada) Has a cat."),
        call("remember", fact="Pays in €."),
    )
    assert found == "- (Ada) Has a cat."
    expected = f"## Ada\n* Likes café.\n{filler}- Pays in €.\n"
    assert (home / "MEMORY.md").read_bytes() == saved(expected)


def test_an_unclear_correction_or_a_foreign_letter_changes_nothing(talk, home):
    data = "- Ada likes thé.\n- Ada keeps bees.\n".encode("cp1252")
    (home / "MEMORY.md").write_bytes(data)
    several, none, foreign = talk(
        "tidy up",
        call("correct_memory", old_fact="Ada"),
        call("correct_memory", old_fact="has some bees"),
        call("remember", fact="Lives in 東京."),
    )
    assert "Several facts have" in several
    assert none.endswith("whole:\n- Ada keeps bees.")
    assert "cp1252" in foreign
    assert (home / "MEMORY.md").read_bytes() == data


PEOPLE = """\
# Memory
## Ann
### Health
- allergic to nuts
## Bob
- allergic to nuts
- Bob lives in Leeds; hates peanuts.
- Pets
  - a cat
"""


@pytest.mark.parametrize(
    ("old", "new", "was", "now"),
    [
        ("(Ann) allergic to nuts", "", "Health\n- allergic to nuts\n", "Health\n"),
        ("- (Ann > Health) allergic to nuts", "(Ann) well", "h\n- allergic to nuts", "h\n- well"),
        ("(bob) nuts", "eggs", "nuts\n- Bob", "eggs\n- Bob"),
        ("lives in Leeds", "lives in York.", "Leeds", "York"),
        ("Leeds", "Bob lives in York", "Leeds", "York"),
        ("Bob lives in Leeds", "", "Bob lives in Leeds; ", ""),
        ("hates peanuts.", "", "; hates peanuts", ""),
        ("a cat", "two cats", "a cat", "two cats"),
        ("allergic to nuts", "", "", ""),
        ("(Ann) a cat", "", "", ""),
        ("Pets", "", "", ""),
        ("## Bob", "", "", ""),
    ],
)
def test_a_correction_changes_only_what_it_names(talk, home, old, new, was, now):
    (home / "MEMORY.md").write_text(PEOPLE)
    [result] = talk("tidy up", call("correct_memory", old_fact=old, new_fact=new))
    assert (home / "MEMORY.md").read_text() == PEOPLE.replace(was, now)
    assert result.startswith("Error") == (not was)


@pytest.mark.parametrize(
    "text",
    [
        "## Ann\n### Food\n- tea\n### Health\n- diabetic",
        "# Bob\n## Food\n# Ann\n## Health\n- diabetic",
        "Ann\n===\n**Health**\n- diabetic",
        "Ann:\n- Health\n  - diabetic",
        "## Ann\n```\n# a comment\n```\n### Health\n- diabetic",
    ],
)
def test_a_fact_comes_with_all_that_it_stands_under(talk, server, home, text):
    (home / "MEMORY.md").write_text(f"{text}\n# Garden\n{FILLER[:9000]}")
    talk("who is diabetic?")
    assert "- (Ann > Health) diabetic" in server.requests[0]["messages"][1]["content"]


def test_a_fact_that_someone_else_has_is_still_remembered(talk, home):
    (home / "MEMORY.md").write_text("## Ann\n- tall\n## Bob\n")
    talk("note it", call("remember", fact="tall"), call("remember", fact="tall"))
    assert (home / "MEMORY.md").read_text() == "## Ann\n- tall\n## Bob\n- tall\n"
