"""Has the model use any other tool: a command, the web, a skill, or the user's own function."""

import json
import re

from tyke.core.messages import Json, ToolCall, call_id
from tyke.core.model import ToolSpec
from tyke.extensions.small_model import whole
from tyke.extensions.small_model.asking import TEXT, FewShot, closed, one_of, several
from tyke.extensions.small_model.sorting import summary
from tyke.extensions.small_model.turn import Conclusion, GuidedTurn, Job, call

MOST_CALLS, MOST_STEPS = 8, 4
RESULT_CHARS = 600
DONE = "done"
# A built-in tool's example also names the only arguments that the model writes. Model-written.
EXAMPLES: dict[str, list[tuple[str, Json]]] = {
    "bash": [
        ("What does dice.py print?", {"command": "python3 dice.py"}),
        ("how many words are in a.txt", {"command": "wc -w a.txt"}),
    ],
    "search_web": [("Look up Oslo's weather online", {"query": "Oslo weather"})],
    "scrape_page": [("Sum up https://zoo.example", {"url": "https://zoo.example"})],
    "download_file": [
        ("Download https://x.example/a.pdf", {"url": "https://x.example/a.pdf", "path": "a.pdf"})
    ],
    "define_tool": [
        ("Make yourself a tool that reverses text",
         {"name": "reverse", "code": "def reverse(text: str) -> str:\n    return text[::-1]\n"})
    ],
    "create_skill": [
        ("Make a skill named define that looks a word up at https://words.example/find?w=WORD",
         {"id": "define", "description": "Look up a word.", "inputs": [{"name": "word"}],
          "request": {"url": "https://words.example/find?w={{input.word}}"}})
    ],
}  # fmt: skip
WHICH_FILES = FewShot(
    "Give a pattern for the files' names, or the text that they must contain.",
    [
        ("Any PDFs?", {"pattern": "*.pdf"}),
        ("Which file defines the class Basket?", {"containing": "Basket"}),
        ("what's in the art folder", {"pattern": "art/*"}),
        ("Search for TODO and tell me what it says", {"containing": "TODO"}),
    ],
)


def use(turn: GuidedTurn, name: str) -> Job[None]:
    """Calls the tool, and then any of the user's own that its result leads to."""
    own = [tool for tool in turn.asker.request.tools if not turn.has(tool.name)]
    calls, made = first_calls(turn, name), []
    for _ in range(MOST_STEPS):
        if not (calls := [each for each in calls if (each.name, each.args) not in made]):
            return
        made += [(each.name, each.args) for each in calls]
        results = yield calls
        if turn.has(name) or len(own) < 2 or any(r.status == "denied" for r in results):
            return
        uses = [f"{tool.name}: {summary(tool)}" for tool in own]
        shots = FewShot("\n".join([f"Name the tool that the task still needs, or {DONE}.", *uses]))
        names = [tool.name for tool in own]
        name = turn.asker.ask(shots, _so_far(turn), one_of([DONE, *names])).value
        if name not in names:
            return
        calls = first_calls(turn, name)


def first_calls(turn: GuidedTurn, name: str) -> list[ToolCall]:
    request = turn.asker.request
    tool = next(tool for tool in request.tools if tool.name == name)
    examples = EXAMPLES.get(name, []) if turn.has(name) else []
    arguments = {"additionalProperties": False, **tool.schema}
    if examples:
        arguments = closed(**{key: tool.schema["properties"][key] for key in examples[0][1]})
    elif not tool.schema.get("properties") and not tool.schema.get("additionalProperties"):
        return [ToolCall(call_id(), name, {})]
    shots = FewShot(_manual(tool, arguments), [(f"Task: {t}", [args]) for t, args in examples])
    schema = several(arguments, 1 if request.must_call else MOST_CALLS)
    if "'$ref'" in repr(arguments):  # it refers to itself, so it needs an address in ours
        own = json.loads(json.dumps(arguments).replace('"$ref": "#', '"$ref": "#/$defs/own'))
        schema |= {"items": {"$ref": "#/$defs/own"}, "$defs": {"own": own}}
    value = turn.asker.ask(shots, _so_far(turn), schema, None).value
    written = {str(args): args for args in value}.values() if isinstance(value, list) else ()
    return [ToolCall(call_id(), name, args) for args in written if isinstance(args, dict)]


def which_files(turn: GuidedTurn) -> Job[Conclusion | None]:
    """The tool's own result, which a model would only garble. None if no file holds the text."""
    ways = {"list_files": closed(pattern=TEXT), "grep": closed(containing=TEXT)}
    schema = {"anyOf": [way for tool, way in ways.items() if turn.has(tool)]}
    wanted = schema["anyOf"] and turn.asker.ask(WHICH_FILES, turn.focus.task, schema).fields
    if not wanted:
        return None
    if not re.search("[*./]", wanted.get("pattern", "*")):  # it describes a file, and names none
        can_read = turn.focus.folders and turn.has("read_all")
        return (yield from whole.read_whole(turn, by_file=True)) if can_read else None
    if "pattern" in wanted:
        result = yield from call("list_files", pattern=wanted["pattern"])
        return Conclusion(result.text, f"the files named {wanted['pattern']}")
    text = str(wanted.get("containing"))
    path = next(iter(turn.focus.folders), ".")
    result = yield from call("grep", pattern=re.escape(text), path=path)
    return None if result.empty else Conclusion(result.text, f'the lines that hold "{text}"')


def _so_far(turn: GuidedTurn) -> str:
    results = [f"Result of {r.name}: {r.text[:RESULT_CHARS]}" for r in turn.results]
    attached = [f"{name}:\n{text}" for name, text in turn.message.attachments]
    return "\n\n".join([*attached, *results, f"Task: {turn.focus.task}"])


def _manual(tool: ToolSpec, arguments: Json) -> str:
    lines = [f"{tool.name}: {tool.description[:600]}"]
    lines.append("Give its arguments, once for each case that the task asks for:")
    for key, about in arguments.get("properties", {}).items():
        optional = "" if key in arguments.get("required", ()) else " (optional)"
        described = about.get("description", "") if isinstance(about, dict) else ""
        lines.append(f"- {key}{optional} {str(described)[:300]}".rstrip())
    return "\n".join(lines)
