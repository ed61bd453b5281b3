"""Whatever an input holds, it arrives as that input and changes nothing else."""

import json
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tyke.core.errors import ToolError
from tyke.extensions.skills.format import dump, parse

PIECES = [*"/?#&=@:;%+\\\"'<>{}. \r\n\t", "..", "%2F", "{{secrets.KEY}}", "{{input.x}}", "\\1", "é"]
ANY = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=8).map("".join)


def filled(x, **request):
    request = {"url": "https://a.test/"} | request
    text = dump({"description": "d", "inputs": [{"name": "x"}], "request": request})
    return parse("s", text).requests[0].fill({"input.x": x, "secrets.KEY": "hush"})


@given(ANY)
def test_in_a_path_it_stays_one_segment(x):
    try:
        url = urlsplit(filled(x, url="https://a.test/v1/{{input.x}}/end?k=1").url)
    except ToolError:
        assert x in (".", "..")
        return
    assert (url.netloc, url.query, url.fragment) == ("a.test", "k=1", "")
    assert [unquote(segment) for segment in url.path.split("/")] == ["", "v1", x, "end"]


@given(ANY)
def test_in_a_query_it_stays_one_value(x):
    url = urlsplit(filled(x, url="https://a.test?q={{ input.x }}&k={{secrets.KEY}}").url)
    assert (url.netloc, url.path) == ("a.test", "/")
    assert parse_qsl(url.query, keep_blank_values=True) == [("q", x), ("k", "hush")]


@given(ANY)
def test_in_a_header_it_adds_no_other(x):
    try:
        headers = filled(x, headers={"A": "<{{input.x}}>"}).headers
    except ToolError:
        assert not x.isprintable()
        return
    assert headers == {"A": f"<{x}>"}
    assert not {"\r", "\n", "\0"} & set(x)


@pytest.mark.parametrize(
    "body",
    [
        {"a": "{{input.x}}", "b": ["say {{input.x}}"]},
        '{"a": {{input.x}}, "b": ["say {{input.x}}"]}',
    ],
)
@given(ANY)
def test_in_json_it_stays_one_string(body, x):
    assert json.loads(filled(x, body=body).body) == {"a": x, "b": [f"say {x}"]}


@pytest.mark.parametrize("body", [{"a": "{{input.x}}", "b": 1}, "a={{input.x}}&b=1"])
@given(ANY)
def test_in_a_form_it_stays_one_field(body, x):
    sent = filled(x, body=body, headers={"content-type": "application/x-www-form-urlencoded"})
    assert parse_qsl(sent.body.decode(), keep_blank_values=True) == [("a", x), ("b", "1")]


@given(ANY.filter(str.isprintable))
def test_in_xml_it_stays_text(x):
    sent = filled(
        x, body='<a b="{{input.x}}">{{input.x}}</a>', headers={"Content-Type": "text/xml"}
    )
    root = ElementTree.fromstring(sent.body)
    assert (root.text or "", root.attrib, len(root)) == (x, {"b": x}, 0)


@given(ANY)
def test_as_plain_text_it_is_not_filled_again(x):
    assert (filled(x, body="{{input.x}}").body or b"") == x.encode()


@pytest.mark.parametrize("x", [3, 2.5, False, ["a"]])
def test_a_whole_json_value_keeps_its_type(x):
    assert json.loads(filled(x, body={"a": "{{input.x}}"}).body) == {"a": x}


def test_an_input_that_was_left_out_takes_its_pair_header_and_key_with_it():
    sent = filled(
        None,
        url="https://a.test/?a={{input.x}}&b=1",
        headers={"A": "Bearer {{input.x}}"},
        body={"a": "{{input.x}}", "b": None},
    )
    assert (sent.url, sent.body) == ("https://a.test/?b=1", b'{"b": null}')
    assert "A" not in sent.headers


@pytest.mark.parametrize(
    "url",
    [
        "{{input.x}}",
        "https://{{input.x}}/",
        "https://{{input.x}}.a.test/",
        "https://a.test{{input.x}}",
        "https://a.test:{{input.x}}/",
        "{{secrets.KEY}}{{input.x}}",
        "file:///{{input.x}}",
    ],
)
def test_no_input_can_be_put_where_it_would_choose_the_host(url):
    with pytest.raises(ValueError, match="fixed host"):
        filled("", url=url)


@given(ANY.filter(str.strip))
def test_any_description_survives_the_file(text):
    header = {"description": text, "request": {"url": "https://a.test", "body": {"a": "\n---\n"}}}
    skill = parse("s", dump(header))
    assert (skill.description.split(), skill.requests[0].body) == (text.split(), {"a": "\n---\n"})
