"""Picks the few lines that a model needs out of a JSON or XML reply."""

import re
from collections.abc import Callable, Mapping
from typing import Any
from xml.etree import ElementTree

from tyke.core import bounded_json
from tyke.core.messages import Json
from tyke.extensions.skills.template import SLOT, as_text, filtered, slots
from tyke.tools.http.request import Page

Picked = dict[tuple[int, ...], Any]  # by the positions that the path's stars took


def data_of(page: Page) -> Any:
    """The reply as data, or None if it is neither JSON nor XML."""
    try:
        if page.body.lstrip().startswith(b"<"):
            return _tree(ElementTree.fromstring(page.body))
        return bounded_json.loads(page.body)
    except (ValueError, LookupError, ElementTree.ParseError, RecursionError):
        return None


def find(data: Any, path: str) -> Picked:
    """The values at a dotted path, in which a number picks an item and `*` takes each."""
    found: Picked = {(): data}
    for step in path.split("."):
        nodes, found = found, {}
        for place, node in nodes.items():
            items = node if isinstance(node, list) else [node]  # XML cannot mark a list of one
            if step == "*":
                found |= {(*place, index): item for index, item in enumerate(items)}
            elif isinstance(node, dict) and step in node:
                found[place] = node[step]
            elif step.isdecimal() and int(step) < len(items):
                found[place] = items[int(step)]
    return {place: value for place, value in found.items() if value is not None}


def render(
    template: str, data: Json, labels: Mapping[str, Mapping[str, str]], redact: Callable[[str], str]
) -> str:
    """Each line once for every item that it finds; nothing, if the reply had none of it."""
    lines, wanted, answered = [], False, False
    for line in template.splitlines():
        found = {name: find(data, name) for name in slots(line)}
        replied = [places for name, places in found.items() if name.startswith("reply.")]
        wanted, answered = wanted or bool(replied), answered or any(replied)
        places = {place for each in replied or found.values() for place in each} if found else {()}
        depth = max(map(len, places), default=0)
        for place in sorted(place for place in places if len(place) == depth):

            def value(slot: re.Match[str], found: Json = found, place: Any = place) -> str:
                text = as_text(found[slot[1]].get(place[: slot[1].count("*")]))
                field = slot[1].removesuffix(".*").rpartition(".")[2]
                # Redacted before it is cut: half a secret would no longer be recognised.
                return filtered(redact(labels.get(field, {}).get(text, text)), slot[2])

            lines.append(re.sub(SLOT, value, line).rstrip())
    return "\n".join(lines).strip() if answered or not wanted else ""


def _tree(element: ElementTree.Element) -> Any:
    if not len(element):
        return (element.text or "").strip() or element.attrib or None
    children: dict[str, list[Any]] = {}
    for child in element:
        children.setdefault(child.tag.rpartition("}")[2], []).append(_tree(child))
    return {tag: each[0] if len(each) == 1 else each for tag, each in children.items()}
