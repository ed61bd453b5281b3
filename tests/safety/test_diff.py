import difflib
import sys

import pytest
import samples
from hypothesis import given
from hypothesis import strategies as st

from tyke.safety.diff import LineMatcher, unified

LINES = st.lists(st.sampled_from("abcde"), max_size=12)


@given(LINES, LINES, st.sampled_from([1, 40]))
def test_the_opcodes_turn_one_side_into_the_other(a, b, times):
    a, b = a * times, b * times
    codes = LineMatcher(a, b).get_opcodes()
    assert [x for tag, i, k, j, m in codes for x in (a[i:k] if tag == "equal" else b[j:m])] == b
    assert [x for _, i, k, _, _ in codes for x in a[i:k]] == a


@pytest.mark.parametrize(("old", "new"), [("", "ab"), ("a", ""), ("abcdefghijkl", "aXcdefghijl")])
def test_the_format_is_the_usual_one(old, new):
    a, b = ([f"{letter}\n" for letter in side] for side in (old, new))
    expected = "".join(difflib.unified_diff(a, b, "a/f", "b/f"))
    assert unified("f", "".join(a).encode(), "".join(b).encode()) == expected


def changed(before, after):
    diff = unified("f", "".join(before).encode(), "".join(after).encode())
    return sum(line[0] in "+-" for line in diff.splitlines()[2:])


def test_far_apart_edits_in_a_long_repetitive_file_stay_small():
    before = [f"{n % 150}\n" for n in range(40_000)]
    after = ["7\n" if n in (3, 20_000, 39_990) else line for n, line in enumerate(before)]
    assert changed(before, after) == 6


def test_every_other_row_changed_needs_no_compiled_library(monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidfuzz.distance", None)
    before = [f"row {n}\n" for n in range(6_000)]
    assert changed(before, ["x" * (n % 2) + row for n, row in enumerate(before)]) == 6_000


def test_other_encodings_are_compared_as_text():
    assert unified("f", "é\n".encode("utf-16"), "ü\n".encode("utf-16")).endswith("-é\n+ü\n")


def test_documents_are_compared_as_their_text_and_cells():
    assert "-30 days\n+60 days\n" in unified(
        "a.docx", samples.word("30 days"), samples.word("60 days")
    )
    old, new = (samples.workbook(["Item", "Cost"], ["Keys", cost]) for cost in (10, 12))
    assert "-| 2 | Keys | 10 |\n+| 2 | Keys | 12 |\n" in unified("a.xlsx", old, new)
    assert "+[a.docx cannot be read" in unified("a.docx", None, samples.word("x")[:200])
