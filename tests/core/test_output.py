import json

import pytest

from tyke.core.schema import validator

SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def test_an_answer_is_repaired_until_it_fits(tyke, server):
    server.script("five", '{"n": "5"}', '```JSON\n{"n": 5}\n```')
    done = tyke("bob", "hi", "--schema", json.dumps(SCHEMA))
    assert json.loads(done.stdout) == {"n": 5}
    assert server.requests[0]["response_format"]["json_schema"]["schema"]["required"] == ["n"]
    assert "must be integer" in server.requests[2]["messages"][-1]["content"]


@pytest.mark.parametrize("answer", ['{"m": 1}', '{"n": 1, "x": NaN}', '{"n": 1, "x": 1e999}'])
def test_repairs_are_bounded_and_then_stdout_is_empty(tyke, server, ws, answer):
    (ws / "s.json").write_text(json.dumps(SCHEMA), "utf-8-sig")
    (ws / "a.agent").write_text("---\nschema: s.json\ntools: []\n---\nCount.")
    server.default = answer
    done = tyke("a", "hi")
    assert (done.returncode, done.stdout, len(server.requests)) == (1, "", 3)


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ("{oops", "not JSON"),
        ("[]", "object"),
        ('{"type": "text"}', "not a valid"),
        ('{"unevaluatedProperties": false}', "cannot be checked"),
        ("no.json", "no.json"),
        ("schemas/none", "schemas/none"),
        ("a, a int", "twice"),
    ],
)
def test_a_bad_schema_is_refused_before_any_request(tyke, server, schema, cause):
    done = tyke("bob", "hi", "--schema", schema)
    assert done.returncode == 2 and cause in done.stderr and not server.paths


def test_a_remote_reference_is_never_fetched(tyke, server):
    done = tyke("bob", "hi", "--schema", json.dumps({"$ref": f"{server.url}/s.json"}))
    assert done.returncode == 2 and "not fetched" in done.stderr and not server.paths


@pytest.mark.parametrize(
    ("model", "key"), [("openai:mock", "response_format"), ("ollama:mock", "format")]
)
def test_a_repair_is_enforced_where_tools_had_ruled_that_out(tyke, server, model, key):
    server.script("five", '{"n": 5}')
    env = {"OLLAMA_HOST": server.url}
    assert tyke("count them", "-m", model, "--schema", json.dumps(SCHEMA), env=env).returncode == 0
    sent = [("tools" in request, key in request) for request in server.requests]
    assert sent == [(True, False), (False, True)]


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"prefixItems": [{"type": "integer"}], "items": False}, [1], ["a"]),
        ({"items": {"prefixItems": [{}], "items": {"type": "null"}}}, [[1, None]], [[1, 2]]),
        ({"dependentRequired": {"a": ["b"]}}, {"a": 1, "b": 1}, {"a": 1}),
        ({"$ref": "#/$defs/a", "maxLength": 1, "$defs": {"a": {"type": "string"}}}, "a", "ab"),
        ({"type": "array", "items": {"$ref": "#"}}, [[]], [[1]]),
        ({"properties": {"minContains": {"const": 1}}}, {"minContains": 1}, {"minContains": 2}),
    ],
)
def test_keywords_of_newer_drafts_are_checked(schema, good, bad):
    before = json.dumps(schema)
    check = validator(schema)
    check(good)
    with pytest.raises(ValueError, match="data"):
        check(bad)
    assert json.dumps(schema) == before


@pytest.mark.parametrize("words", [("bob", "--schema", "due date, n int"), ("short",)])
def test_names_with_types_are_a_schema_in_a_flag_or_a_header(tyke, server, ws, words):
    (ws / "short.agent").write_text("---\nschema: due date, n int\ntools: []\n---\nCount.")
    server.script('{"due date": "May", "n": "2"}', '{"due date": "May", "n": 2}')
    assert json.loads(tyke(*words, "hi").stdout) == {"due date": "May", "n": 2}
