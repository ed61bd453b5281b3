"""Fills an HTTP skill's request in one pass, encoding each value for the place where it lands."""

import html
import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlencode

from tyke.core.errors import ToolError
from tyke.tools.http import request
from tyke.tools.http.request import HttpRequest

SLOT = r"\{\{\s*(\w+\.[\w.*-]+)\s*(?:\|\s*(html|\d+)\s*)?\}\}"
# The start of a URL, which no input can touch: a fixed server, or a secret that is a URL.
ROOT = r"(?i:https?)://[^/?#{}\s]+(?=[/?]|$)|\{\{\s*secrets\.\w+\s*\}\}(?=[/?]|$)"
JSON, FORM = "application/json", "application/x-www-form-urlencoded"

Values = Mapping[str, Any]  # by full name, such as "input.city"; None or absent if not given


@dataclass(frozen=True)
class Template:
    url: str
    method: str = "GET"
    headers: Mapping[str, str] = field(default_factory=dict)
    body: Any = None  # text, or the data of a JSON or form body

    @property
    def content_type(self) -> str:
        return next((v for k, v in self.headers.items() if k.lower() == "content-type"), "")

    def names(self) -> list[str]:
        """Those of its slots, in order."""
        texts = strings([self.url, dict(self.headers), self.body])
        return list(dict.fromkeys(name for text in texts for name in slots(text)))

    def fill(self, values: Values) -> HttpRequest:
        headers = {k: fill(v, values) for k, v in self.headers.items() if _given(v, values)}
        body, kind = self._body(values)
        if kind and not self.content_type:
            headers["Content-Type"] = kind
        return request.build(self._url(values), self.method, headers, body)

    def _url(self, values: Values) -> str:
        root = re.match(ROOT, self.url)
        assert root, "checked when the skill was read"
        path, _, query = self.url[root.end() :].partition("#")[0].partition("?")
        base, _, base_query = fill(root[0], values).partition("#")[0].partition("?")
        if not re.match(r"(?i)https?://[^/]", base):
            raise ToolError(f"The secret in {root[0]} must be a whole URL, from https:// on.")
        segments = [fill(segment, values, _in_path) for segment in path.split("/")]
        if any(segment in (".", "..") for segment in segments):
            raise ToolError("An input cannot be . or .. in a URL's path.")
        query = "&".join(filter(None, [base_query, _pairs(query, values)]))
        return (base.rstrip("/") if path else base) + "/".join(segments) + "?" * bool(query) + query

    def _body(self, values: Values) -> tuple[str | None, str]:
        kind = self.content_type.lower()
        if self.body is None:
            return None, ""
        if isinstance(self.body, str) and "json" not in kind:
            if FORM in kind:
                return _pairs(self.body, values), FORM
            escape = html.escape if "xml" in kind or "html" in kind else str
            return fill(self.body, values, escape), "text/plain; charset=utf-8"
        data = _data(self.body, values)
        if FORM in kind:
            return urlencode({k: as_text(v) for k, v in data.items()}, errors="replace"), FORM
        return json.dumps(data, ensure_ascii=False, default=str), JSON


def fill(text: str, values: Values, encode: Callable[[str], str] = str) -> str:
    """What a value holds is never read again, so it cannot name another slot."""
    return re.sub(SLOT, lambda slot: encode(filtered(values.get(slot[1]), slot[2])), text)


def filtered(value: Any, how: str | None) -> str:
    """`html` escapes & < and >; a number makes one line of at most that many characters."""
    text = as_text(value)
    if how == "html":
        return html.escape(text, quote=False)
    if how:
        text = " ".join(text.split())
        return text if len(text) <= int(how) else text[: int(how)].rstrip() + "…"
    return text


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, default=str)


def slots(text: str) -> list[str]:
    return [slot[1] for slot in re.finditer(SLOT, text)]


def strings(data: Any) -> Iterator[str]:
    """Each string among the values of `data`, however deep."""
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list):
        for each in data.values() if isinstance(data, dict) else data:
            yield from strings(each)


def _given(text: str, values: Values) -> bool:
    """False for a header or a pair that holds only optional inputs which were left out."""
    names = slots(text)
    return not names or any(values.get(name) is not None for name in names)


def _pairs(query: str, values: Values) -> str:
    pairs = [pair for pair in query.split("&") if _given(pair, values)]
    return "&".join(fill(pair, values, _quoted) for pair in pairs)


def _quoted(text: str) -> str:
    return quote(text, safe="", errors="replace")


def _in_path(text: str) -> str:
    # Tokens such as Telegram's hold a colon, which a path may keep.
    return text if re.fullmatch(r"[\w.:~-]*", text, re.ASCII) else _quoted(text)


def _data(node: Any, values: Values) -> Any:
    """A slot that is a whole value keeps its type, and is left out when it was not given."""

    def alone(each: Any) -> str | None:
        slot = re.fullmatch(SLOT, each) if isinstance(each, str) else None
        return slot[1] if slot and not slot[2] else None

    def kept(each: Any) -> bool:
        return not alone(each) or _given(each, values)

    if isinstance(node, dict):
        return {str(key): _data(each, values) for key, each in node.items() if kept(each)}
    if isinstance(node, list):
        return [_data(each, values) for each in node if kept(each)]
    if name := alone(node):
        return values.get(name)
    return fill(node, values) if isinstance(node, str) else node
