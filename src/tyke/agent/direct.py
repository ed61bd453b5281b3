"""Direct calls: `calc:3*7+1` runs that tool, as approved and with no model."""

from tyke.agent.attachments import LARGEST
from tyke.agent.session import Session
from tyke.core.cancel import CancelToken
from tyke.core.conversation import Conversation
from tyke.core.events import Ask, Emit, RunEnd
from tyke.core.messages import ToolCall, call_id
from tyke.tools.functions import function_tool

BUILT_IN = {
    "calc": ("calc", "expression"),
    "read": ("read_file", "path"),
    "search": ("search_web", "query"),
}


def recognise(session: Session, prompt: str) -> ToolCall | None:
    prefix, _, argument = prompt.partition(":")
    routes = dict(BUILT_IN)
    for tool in map(function_tool, session.functions):
        if len(parameters := list(tool.spec.schema["properties"])) == 1:
            routes[tool.spec.name] = (tool.spec.name, parameters[0])
    if prefix not in routes:
        return None
    name, parameter = routes[prefix]
    whole = {"max_bytes": LARGEST} if name == "read_file" else {}
    return ToolCall(call_id(), name, {parameter: argument.strip(), **whole})


def run(
    session: Session, call: ToolCall, emit: Emit, ask: Ask | None, cancel: CancelToken | None = None
) -> RunEnd:
    """It leaves `session` as it was, and no trace in a log."""
    tools = tuple(name for name, _ in BUILT_IN.values() if name == call.name) or ("none",)
    # Typing a search was its approval. A path outside the workspace still asks.
    mode = "yolo" if call.name == "search_web" else session.mode
    session = session.with_options(tools=tools, mode=mode).fork(conversation=Conversation())
    with session.open_run(emit, ask, cancel, room=2 * LARGEST) as (opened, run):
        run.direct = True
        result = opened.dispatch(call, run, preview=False)
        outcome = RunEnd("done", result.text)
        if result.status != "ok":
            held_back = result.status == "preview"
            outcome = RunEnd("unapproved" if held_back else "failed", error=result.text)
        run.emit(outcome)
    return outcome
