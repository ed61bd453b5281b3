"""A save changes the bytes that were edited, and no others."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tyke.core.text import escape_controls
from tyke.frontends.ide.buffer import EditedText

ODD = [b"\r", b"\n", b"\r\n", b"\f", b"\x1b", b"\xfc", b"a", *map(str.encode, "\ufeff\u2028␛é\x85")]


@given(st.lists(st.sampled_from(ODD)).map(b"".join))
def test_any_file_comes_back_as_it_was_and_is_safe_to_show(data):
    document = EditedText(data)
    assert document.encode(document.text) == data
    assert escape_controls(document.text) == document.text
    assert len((document.text + ".").splitlines()) == document.text.count("\n") + 1


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a\r\nb\r\n", b"a\r\nB\r\nnew\r\n"),
        (b"a\r\nb\nc\r\nd\r\ne\n", b"a\r\nB\nnew\r\nc\r\nd\r\ne\n"),
        (b"\xef\xbb\xbfGr\xfc\xdfe\n\f\nb", b"\xef\xbb\xbfGr\xfc\xdfe\n\f\nB\nnew"),
    ],
)
def test_an_edit_keeps_endings_marks_and_foreign_bytes(before, after):
    document = EditedText(before)
    assert document.encode(document.text.replace("b", "B\nnew")) == after
