"""The JSON Schemas of a plan, and of what the model may write at one step."""

import re
from pathlib import PurePosixPath
from typing import Any

from tyke.core.messages import Json
from tyke.extensions.small_model import mentions
from tyke.extensions.small_model.example import HOW_TO, LOOK, ORDER, QUESTION, REPLY, Action
from tyke.extensions.small_model.guided.steps import Offer
from tyke.extensions.small_model.guided.turn import GuidedTurn

WORD = "[a-zA-Z0-9 \u00c0-\ud7af-]{1,24}"  # in any script
PATTERNS = {  # by hint
    "arithmetic": r"^([0-9(). +*/%,-]|sqrt\(|round\(|abs\(|min\(|max\(|log\(|sin\(|cos\(|pi)+$",
    "select": r"^SELECT .+$",
    "words": f"^{WORD}(, {WORD}){{5,7}}$",
}
MOST_STEPS, MOST_CALLS = 4, 8  # in a plan, and in one step
ALL_FILES = 150  # more than this are too many for an enum


def plan_schema(turn: GuidedTurn, *, orders: bool = True) -> Json:
    """A question's plan can hold no step that changes files."""

    def steps(least: int, *kinds: str) -> str:
        usable = [a for a in turn.of_kind(*kinds) if turn.has_address or not a.example.online]
        names = [LOOK] * bool(turn.of_kind("look")) + [action.name for action in usable]
        words = "|".join(name.replace(".", r"\.") for name in names)
        return f"( ({words})){{{least},{MOST_STEPS}}}" if names else ""

    plans = [ORDER + steps(1, "compute", "call", "change")] if orders else []
    asking = f"({QUESTION}|{HOW_TO})" + steps(0, "compute", "call")
    plans += [] if turn.request.must_call else [asking]
    return {"type": "string", "pattern": f"^({'|'.join(plans)})$"}


def step_schema(turn: GuidedTurn, offer: Offer) -> Json:
    shared: Json = {}

    def own(name: str, part: Json) -> Json:
        """A schema that refers to itself must have an address in ours."""
        if "'$ref'" not in repr(part):
            return part
        shared[name] = _rebased(part, f"#/$defs/{name}")
        return {"$ref": f"#/$defs/{name}"}

    def calls(action: Action) -> Json:
        most = 1 if action.kind == "look" or turn.request.must_call else MOST_CALLS
        items = own(action.name, _arguments(action, turn))
        return {"type": "array", "items": items, "minItems": 1, "maxItems": most}

    options = [_closed({action.name: calls(action)}) for action in offer.actions]
    if offer.reply:
        options.append(_closed({REPLY: own(REPLY, turn.request.schema or {"type": "string"})}))
    return {"anyOf": options} | ({"$defs": shared} if shared else {})


def _arguments(action: Action, turn: GuidedTurn) -> Json:
    schema, keys = action.tool.schema, action.example.args
    properties = dict(schema.get("properties", {}))
    if keys is not None:
        properties = {key: properties[key] for key in keys if key in properties}
    if not properties:  # llama.cpp would take any keys for an object that lists none
        return schema if schema.get("additionalProperties") else {"const": {}}
    for key, hint in action.hints.items():
        if key not in properties or "enum" in properties[key]:
            continue
        if hint in PATTERNS:
            properties[key] = {"type": "string", "pattern": PATTERNS[hint]}
        elif paths := _paths(hint, action, turn):
            properties[key] = {"enum": list(dict.fromkeys(paths))}
    if action.line_key in properties:
        return _with_quotes(properties, action.line_key, turn)
    if keys is not None:
        return _closed(properties)
    return {"additionalProperties": False, **schema, "properties": properties}


def _with_quotes(properties: Json, key: str, turn: GuidedTurn) -> Json:
    """A line is named by its text, which a small model picks far better than its number.

    A number is allowed only if the task gives it, or if no line of the file was shown.
    """
    paths = properties["path"].get("enum") or turn.lines
    typed = [int(n) for n in re.findall(r"\b[0-9]{1,7}\b", mentions.ends(turn.task))]
    options = [
        properties | {"path": {"const": path}, key: {"enum": [*turn.lines[path], *typed]}}
        for path in paths
        if turn.lines.get(path)
    ]
    if unseen := [path for path in paths if not turn.lines.get(path)]:
        options.append(properties | {"path": {"enum": unseen}})
    return {"anyOf": [*map(_closed, options or [properties])]}


def _paths(hint: str, action: Action, turn: GuidedTurn) -> list[str]:
    """The paths that an argument may hold; none if it may hold any.

    A name that the task spells is always among them, and a change is never held to files that the
    task does not name: the grammar would bend a missing file's name into that of another.
    """
    if hint == "new":
        return _new_paths(action, turn)
    if hint not in ("file", "existing", "files"):
        return []
    if action.kind != "change":
        known = turn.files if len(turn.files) <= ALL_FILES else []
        return known and [*known, *turn.missing]
    last = turn.steps[-1:]
    tried = [c.args.get("path") for s in last if not s.succeeded for c in s.calls]
    tried = [path for path in tried if isinstance(path, str) and "*" not in path]
    if not (named := [*turn.named, *turn.missing, *map(str, tried)]):
        return []
    return [*named, *turn.shown, *(_groups(turn) if hint == "files" else ())]


def _new_paths(action: Action, turn: GuidedTurn) -> list[str]:
    """Where the task says that a file should be written, if it says so in full."""
    places = mentions.named_folders(turn.task, turn.files)
    return [] if places or len(action.hints) > 1 else turn.missing and turn.missing + turn.named


def _groups(turn: GuidedTurn) -> list[str]:
    """The folders and kinds of file that the task mentions beside the files that it names."""
    rest = mentions.without_names(turn.task).casefold()
    folders = mentions.named_folders(turn.task, turn.files)
    paths = [path for path in map(PurePosixPath, turn.files) if path.suffix]
    kinds = [str(p.with_name(f"*{p.suffix}")) for p in paths if p.suffix[1:].casefold() in rest]
    typed = re.findall(r"[\w./-]*\*[\w./*-]*\w", mentions.ends(turn.task))
    return [*typed, *kinds, *folders, *(f"{folder}/*" for folder in folders)]


def _closed(properties: Json) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _rebased(value: Any, root: str) -> Any:
    if isinstance(value, list):
        return [_rebased(each, root) for each in value]
    if not isinstance(value, dict):
        return value
    moved = {key: _rebased(each, root) for key, each in value.items()}
    if isinstance(ref := value.get("$ref"), str) and ref.startswith("#"):
        moved["$ref"] = root + ref[1:]
    return moved
