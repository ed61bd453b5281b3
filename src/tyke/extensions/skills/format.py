"""Reads, checks and writes the `<id>.md` file of an HTTP skill."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from tyke.core import frontmatter
from tyke.core.errors import ToolError, suggest
from tyke.core.messages import Json
from tyke.core.model import ToolSpec
from tyke.extensions.skills.template import FORM, ROOT, SLOT, Template, as_text, slots, strings
from tyke.safety.secrets import SECRET_NAME
from tyke.tools.catalog import RESERVED
from tyke.tools.functions import NAME
from tyke.tools.http import hosts, request
from tyke.tools.typed import object_schema

VERSION = 1
BUNDLED = ("remember", "web_fetch", "perplexity_research")
TYPES = {name: name for name in "string number integer boolean array object".split()}
TYPES |= {"str": "string", "text": "string", "float": "number", "int": "integer"}
TYPES |= {"bool": "boolean", "list": "array", "dict": "object"}

# The keys that each part of a header may have, and their types.
HEADER = {"version": int, "id": str, "name": str, "description": str, "proxy": bool}
HEADER |= {"inputs": list, "secrets": dict, "lookup": dict, "request": dict, "append": dict}
HEADER |= {"result": str, "labels": dict}
INPUT = {"name": str, "type": str, "description": str, "required": bool, "default": object}
REQUEST = {"method": str, "url": str, "headers": dict, "body": object}
APPEND = {"file": str, "line": str}
KINDS = {int: "a number", str: "text", bool: "true or false", list: "a list", dict: "a mapping"}


@dataclass(frozen=True)
class Skill:
    id: str
    name: str
    description: str
    proxy: bool  # a browser cannot call its service, so it needs the local lab
    schema: Json
    defaults: Json
    secrets: Mapping[str, str]  # each that it needs, and where a person finds it
    requests: tuple[Template, ...]  # the look-up, if any, and then the request
    append: Mapping[str, str]  # in place of a request: the `file` that gets a `line`
    result: str
    labels: Mapping[str, Mapping[str, str]]  # by field, words for the codes in a reply

    @property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.id, self.description, self.schema)


def check_id(id: str) -> None:
    if not re.fullmatch(NAME, id):
        raise ValueError(f"{id!r} cannot be an id: use up to 64 ASCII letters, digits, _ and -")
    if id.lower() in RESERVED and id not in BUNDLED:
        raise ValueError(f"{id} is the name of a built-in tool: choose another id")


@lru_cache(maxsize=256)  # every file is read again at every step
def parse(id: str, text: str) -> Skill:
    """Raises ValueError, saying what to mend."""
    check_id(id)
    header = frontmatter.split(text)[0]
    if isinstance(version := header.get("version"), int) and version > VERSION:
        raise ValueError("it was written by a newer tyke: upgrade to use it")
    header = _part("the header", header, HEADER, "description")
    if header.get("id", id) != id:
        raise ValueError(f"its id is {header['id']}, so the file must be {header['id']}.md")
    if ("request" in header) == ("append" in header):
        raise ValueError("it needs a request with a url (or else an append)")
    append = _part("append", header["append"], APPEND, *APPEND) if "append" in header else {}
    schema, defaults = _inputs(header.get("inputs", []))
    inputs = [f"input.{name}" for name in schema["properties"]]
    requests = tuple(_request(key, header[key]) for key in ("lookup", "request") if key in header)
    looked = ["lookup"] * ("lookup" in header)
    _check_slots(header.get("lookup"), inputs, ["secrets"])
    _check_slots(header.get("request"), inputs, ["secrets", *looked])
    _check_slots(header.get("result"), inputs, ["reply", *looked])
    _check_slots(append, inputs, [])
    used = [name for each in requests for name in each.names()]
    secrets = [name.removeprefix("secrets.") for name in used if name.startswith("secrets.")]
    if bad := [name for name in secrets if not re.fullmatch(SECRET_NAME, name)]:
        raise ValueError(f"{bad[0]} cannot name a secret: use letters, digits and _")
    labels = header.get("labels", {})
    if not all(isinstance(table, dict) for table in labels.values()):
        raise ValueError("each of labels must map codes to words")
    return Skill(
        id,
        header.get("name", id),
        header["description"].strip(),
        header.get("proxy", False),
        schema,
        defaults,
        {name: as_text(header.get("secrets", {}).get(name)) for name in secrets},
        requests,
        append,
        header.get("result", ""),
        {key: {as_text(k): as_text(v) for k, v in table.items()} for key, table in labels.items()},
    )


def dump(header: Json) -> str:
    import yaml

    header = {"version": VERSION} | {k: v for k, v in header.items() if v is not None}
    return f"---\n{yaml.safe_dump(header, sort_keys=False, allow_unicode=True, width=9999)}---\n"


def _part(what: str, data: Any, kinds: Mapping[str, type], *required: str) -> Json:
    if not isinstance(data, dict):
        raise ValueError(f"{what} must be a mapping with {', '.join(required)}")
    data = {key: value for key, value in data.items() if value is not None}
    for key, value in data.items():
        if key not in kinds:
            hint = suggest(str(key), list(kinds)) or f" It takes {', '.join(kinds)}"
            raise ValueError(f"{what} has an unknown key, {key}.{hint}")
        if not isinstance(value, kinds[key]):
            raise ValueError(f"{key} in {what} must be {KINDS[kinds[key]]}")
    if missing := [key for key in required if not data.get(key)]:
        raise ValueError(f"{what} has no {missing[0]}")
    return dict(data)


def _inputs(inputs: list[Any]) -> tuple[Json, Json]:
    properties: Json = {}
    required, defaults = [], {}
    for each in (_part("an input", each, INPUT, "name") for each in inputs):
        name, kind = each["name"], TYPES.get(each.get("type", "string").lower())
        if not re.fullmatch(NAME, name) or name in properties:
            raise ValueError(f"{name!r} cannot name an input: use letters, digits and _, and once")
        if not kind:
            raise ValueError(f"the type of {name} must be string, number, integer or boolean")
        properties[name] = {"type": kind} | ({"items": {}} if kind == "array" else {})
        if each.get("description"):
            properties[name]["description"] = each["description"]
        if "default" in each:
            defaults[name] = each["default"]
        if each.get("required", "default" not in each):
            required.append(name)
    return object_schema(properties, required), defaults


def _request(what: str, data: Json) -> Template:
    data = _part(what, data, REQUEST, "url")
    url, body = data["url"].strip(), data.get("body")
    body = None if body in ("", {}) else body
    headers = {str(k): as_text(v) for k, v in data.get("headers", {}).items()}
    if not (root := re.match(ROOT, url)):
        raise ValueError(
            "the url must start with a fixed host, as in https://example.com/{{input.x}}, "
            "or with a secret that is a URL, as in {{secrets.WEBHOOK_URL}}"
        )
    method = data.get("method", "GET" if body is None else "POST")
    try:
        method = request.build("https://example.com", method, headers).method
        if not slots(root[0]):
            hosts.clean_url(root[0])
    except ToolError as error:
        raise ValueError(str(error).rstrip(".")) from None
    kind = Template(url, method, headers).content_type.lower()
    if "{{" in kind or "multipart" in kind:
        raise ValueError("the Content-Type must be fixed, and not multipart")
    if FORM in kind and not isinstance(body, str | dict | None):
        raise ValueError("a form's body must be a mapping")
    if isinstance(body, str) and ("json" in kind or re.match(r'\s*(\[\s*)?\{\s*"', body)):
        body = _json_body(body)
    return Template(url, method, headers, body)


def _json_body(text: str) -> Any:
    """JSON that was written as text, as data, so that no value can break out of its string."""
    quoted = re.sub(
        rf'"(?:\\.|[^"\\])*"|{SLOT}', lambda m: json.dumps(m[0]) if m[1] else m[0], text
    )
    try:
        return json.loads(quoted)
    except ValueError as error:
        raise ValueError(f"the body is not valid JSON: {error}") from None


def _check_slots(data: Any, inputs: Sequence[str], sources: Sequence[str]) -> None:
    for text in strings(data):
        odd = [f"{{{{{name}}}}}" for name in slots(text) if name not in inputs]
        odd = [slot for slot in odd if slot[2:].partition(".")[0] not in sources]
        odd += re.findall(r"\{\{[^{}]*\}\}", re.sub(SLOT, "", text))
        if odd:
            known = [*inputs, *(f"{source}.NAME" for source in sources)]
            listing = ", ".join(f"{{{{{name}}}}}" for name in known) or "nothing"
            raise ValueError(f"{odd[0]} is unknown: declare it in inputs, or use {listing}")
