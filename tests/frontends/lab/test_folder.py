"""Merging two people's edits, and reading zips as people really make them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from labs import GROWN, zipped

from tyke.agent.packaging import PackedFile
from tyke.core.atomic import write_atomic
from tyke.core.errors import UsageError
from tyke.frontends.lab.folder import MAX_BYTES, MAX_FILES, AgentFolder, unpack
from tyke.frontends.lab.merge import merge

texts = st.lists(st.sampled_from("abcdefg"), max_size=8).map("\n".join)


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "merged"),
    [
        ("a b c", "A b c", "a b C", "A b C"),
        ("a b c", "b c", "a b c d", "b c d"),
        ("a b c", "a X c", "a Y c", "a X Y c"),
        ("a b c", "a X c", "a X c d", "a X c d"),
        ("a b c", "a c", "a B c", "a B c"),
        ("", "x", "y", "x y"),
        ("a", "a Mon feed", "a Fri feed frost", "a Mon feed Fri feed frost"),
        ("a", "a Mon feed", "a Fri feed", "a Mon feed Fri feed"),
        ("a", "a X", "a X Y", "a X Y"),
    ],
)
def test_both_edits_are_kept(base, ours, theirs, merged):
    sides = (text.replace(" ", "\n") for text in (base, ours, theirs))
    assert merge(*sides).text.split() == merged.split()


def lines(text):
    return text.replace("|", "\n") + "\n"


@pytest.mark.parametrize("rest", ["", "||## Last|- end"])
@pytest.mark.parametrize("heading", ["## Likes", "|## Likes", "Likes:", "**Likes**", "Likes|-----"])
def test_a_new_line_stays_under_its_heading_whoever_wrote_first(heading, rest):
    start, section = "## Allergies|- nuts", f"{heading}|- tea"
    base, mine, other, wanted, copied = (
        lines(start + middle + rest)
        for middle in (
            "",
            "|- peanuts",
            f"|{section}",
            f"|- peanuts|{section}",
            f"|{section}|- peanuts",
        )
    )
    assert merge(base, mine, other, independent=True) == (wanted, "")
    assert merge(base, other, mine, independent=True) == (wanted, "")
    # The agent's edit was applied to the text with the new line, and pushed that down.
    assert merge(base, mine, copied).text.split() == wanted.split()


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "merged", "doubt"),
    [
        (
            "tea 2",
            "tea 2|coffee 3",
            "tea 2|coffee 3|bus 2",
            "tea 2|coffee 3|coffee 3|bus 2",
            "twice",
        ),
        ("tea 2", "tea 2|coffee 3", "tea 2|coffee 3", "tea 2|coffee 3|coffee 3", "twice"),
        ("tee 2", "tea 2", "tea 2|bus 2", "tea 2|bus 2", ""),
        ("# A|a|# B|b", "# A|a|# B|b|mine", "# A|a", "# A|a|mine", 'would stand under "# A"'),
        ("# A|a|b", "# A|a|b|mine", "# A|a|# C|b", "# A|a|# C|b|mine", 'would stand under "# C"'),
        ("- a", "- a|- b", "- a|  - of a", "- a|  - of a|- b", ""),
        ("# A", "# A|x|# B|b", "# A|y|# C|c", "# A|x|y|# B|b|# C|c", ""),
        ("# A|a|b", "# A|a|b|c", "# A|A|b", "# A|A|b|c", ""),
    ],
)
def test_a_merge_is_in_doubt_only_if_a_line_would_move_or_double(base, ours, theirs, merged, doubt):
    found = merge(*map(lines, (base, ours, theirs)), independent=True)
    assert found.text == lines(merged) and doubt in found.doubt and bool(doubt) == bool(found.doubt)


def test_a_name_that_the_tree_would_hide_is_refused(ws):
    (ws / "NOTES.md").write_text("mine")
    with pytest.raises(UsageError, match="Use a name such as"):
        AgentFolder(ws).rename("NOTES.md", "node_modules/NOTES.md")


@given(texts, texts, texts)
def test_no_new_line_is_lost_and_none_is_made_up(base, ours, theirs):
    merged, written = set(merge(base, ours, theirs).text.split()), {*ours.split(), *theirs.split()}
    assert written - set(base.split()) <= merged <= written
    assert (
        merge(base, ours, base) == merge(base, base, ours) == merge(base, ours, ours) == (ours, "")
    )


@pytest.mark.parametrize("top", ["", "./", "pip/", "Downloads/pip/", "pip\\"])
def test_a_zip_gives_the_same_agent_however_it_was_made(top):
    litter = {"__MACOSX/pip/._AGENT.md": "", f"{top}.DS_Store": "", f"{top}.env": "", "pip/": ""}
    files = unpack(zipped({top + name: text for name, text in GROWN.items()} | litter))
    assert files == {name: PackedFile(text.encode()) for name, text in GROWN.items()}


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"../a.md": ""}, "outside its folder"),
        ({"/a.md": ""}, "outside its folder"),
        ({"big.md": "a" * MAX_BYTES}, "too large"),
        (dict.fromkeys(map(str, range(MAX_FILES)), ""), "too large"),
    ],
)
def test_a_zip_past_the_limits_is_refused(files, complaint):
    with pytest.raises(UsageError, match=complaint):
        unpack(zipped(GROWN | files))


def test_what_is_no_agents_zip_is_refused():
    for data in (b"text", zipped(GROWN)[:-30], zipped({"a.md": ""})):
        with pytest.raises(UsageError, match=r"not a zip|no AGENT\.md"):
            unpack(data)


def test_a_failed_replacement_keeps_the_old_files(ws):
    (ws / "AGENT.md").write_text("old")
    with pytest.raises(OSError):
        AgentFolder(ws).replace({"a": PackedFile(b""), "a/b": PackedFile(b"")})
    assert [path.read_text() for path in ws.iterdir()] == ["old"]


def test_a_document_never_replaces_another_or_leaves_its_folder(ws):
    given = [("a.txt", b"1"), ("a.txt", b"1"), ("../a.txt", b"2"), (".env", b"3")]
    added = []
    for name, data in given:
        write_atomic(path := ws / AgentFolder(ws).document_name(name, data), data)
        added.append(str(path.relative_to(ws / "documents")))
    assert added == ["a.txt", "a.txt", "a (2).txt", "env"]
