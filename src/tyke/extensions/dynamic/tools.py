"""Tools that the model writes in Python: making them, keeping them and calling them."""

import json
import re
import sys
from collections.abc import Iterable
from pathlib import Path

from tyke.core.atomic import write_atomic
from tyke.core.encoding import decode_text
from tyke.core.errors import ToolError
from tyke.core.messages import Json
from tyke.core.model import ToolSpec
from tyke.extensions.dynamic import signature
from tyke.safety.plan import TIMEOUT, Plan, ToolOutput
from tyke.tools.base import Tool, ToolContext
from tyke.tools.catalog import RESERVED
from tyke.tools.functions import NAME
from tyke.tools.load_errors import report

VERSION = 1
HEADER = r"(?:# tyke tool, version (\d+)\n)?(?:# description: (.*)\n)?"
MOST_FETCHES = 100
MOST_REQUEST = 10_000_000
FETCH = "\0fetch "  # as child.py writes it


def define_tool(context: ToolContext, name: str, code: str, description: str = "") -> Plan:
    """Make a tool from a typed Python function. It may use file.read/write/list and fetch(url)."""
    from textwrap import dedent

    if fenced := re.fullmatch(r"\s*```\w*\r?\n(.*?)```\s*", code, re.DOTALL):
        code = fenced[1]
    code = dedent(code.replace("\r\n", "\n")).strip("\n") + "\n"
    signature.read(name, code)  # without the header, so that an error has the right line number
    about = f"# description: {' '.join(description.split())}\n" if description.strip() else ""
    source = context.run.redact(f"# tyke tool, version {VERSION}\n{about}{code}")
    _load(name, source)
    kept = context.run.conversation.state.get("defined", {})
    path = context.workspace.home / "tools" / f"{name}.py" if context.workspace.home else None
    if name in context.tools() and name not in kept and not (path and path.exists()):
        raise ToolError(f"There is already a tool {name}. Call it, or choose another name.")

    def run() -> ToolOutput:
        if path:
            write_atomic(path, source.encode())
        else:
            context.run.conversation.remember("defined", kept | {name: source})
        return ToolOutput(f"Made the tool {name}.")

    return Plan("write", run, f"Make the tool {name}", code, saves=(path,) if path else ())


def learnt(context: ToolContext) -> Iterable[Tool]:
    """The tools made so far. One that cannot be read is reported once, and left out."""
    conversation, home = context.run.conversation, context.workspace.home
    sources: dict[str, str | Path] = dict(conversation.state.get("defined", {}))
    if home:
        sources |= {path.stem: path for path in sorted((home / "tools").glob("[!.]*.py"))}
    for name, source in sources.items():
        try:
            yield _load(
                name, source if isinstance(source, str) else decode_text(source.read_bytes())
            )
        except (ToolError, OSError, UnicodeError) as error:
            report(context.run, f"tool {name if isinstance(source, str) else source}", error)


def _load(name: str, source: str) -> Tool:
    header = re.match(HEADER, source)
    assert header
    if int(header[1] or VERSION) > VERSION:
        raise ToolError("It was written by a newer tyke. Upgrade to use it.")
    if not re.fullmatch(NAME, name):
        raise ToolError(f"{name!r} cannot name a tool: use up to 64 letters, digits and _.")
    if name.lower() in RESERVED:
        raise ToolError(f"{name} is the name of a built-in tool. Choose another name.")
    entry, docstring, schema = signature.read(name, source)
    about = header[2] or docstring or name.replace("_", " ").capitalize() + "."

    def plan(context: ToolContext, args: Json) -> Plan:
        shown = ", ".join(f"{key}={value!r}" for key, value in args.items())
        return Plan(
            "shell",
            lambda: _call(context, {"code": source, "entry": entry, "args": args}),
            f"Run the tool {name}",
            f"{name}({shown})\n\n{source[header.end() :]}",
            confined=context.shell().confined,
            timeout=None,
        )

    return Tool(ToolSpec(name, about, schema), plan)


def _call(context: ToolContext, job: Json) -> ToolOutput:
    import pkgutil

    from tyke.safety import private
    from tyke.safety.sandbox.rules import MOST_ENTRIES
    from tyke.tools.builtin import blocked, shell
    from tyke.tools.builtin.capture import Capture

    workspace, capture = context.workspace, Capture(context)
    roots = workspace.roots
    dotenvs = [path for root in roots for path in private.survey(root, MOST_ENTRIES)[0]]
    job = job | {
        "roots": [*map(str, roots)],
        "hidden": [*map(str, (*workspace.secret_paths, *dotenvs))],
        "protected": [*map(str, workspace.protected), *(str(root / ".git") for root in roots)],
    }
    # Its source and not its path, which may be inside a zip.
    script = (pkgutil.get_data(__name__, "child.py") or b"").decode()
    pending, fetches = "", 0

    def listen(text: str) -> str | None:
        nonlocal pending, fetches
        text = pending + text
        start = re.search(f"{FETCH}|\0[fetch]*\\Z|\\Z", text)  # the mark may arrive in two pieces
        assert start
        capture.add(text[: start.start()])
        pending = text[start.start() :]
        request, whole, rest = pending.partition("\n")
        if len(pending) > MOST_REQUEST or (whole and fetches >= MOST_FETCHES):
            raise ToolError(f"One call may fetch {MOST_FETCHES} times, sending 10 MB each at most.")
        if not whole:
            return None
        pending, fetches = "", fetches + 1
        capture.add(rest)
        return json.dumps(_fetch(context, request.removeprefix(FETCH))) + "\n"

    shell.warn_if_unconfined(context)
    ended = context.shell().run(
        [sys.executable, "-I", "-B", "-u", "-X", "utf8", "-c", script],
        listen,
        context.run.cancel,
        timeout=TIMEOUT,
        feed=json.dumps(job) + "\n",
        git="git" in shell.standing_rights(context),
        readonly=context.mode == "plan",
        agreed=context.agreed,
    )
    output = shell.report(capture.text(), ended, TIMEOUT)
    walled = context.shell().confined and not context.shell().allow_net
    if output.failed and walled and re.search(blocked.NO_NETWORK, output.text):
        return ToolOutput(f"{output.text}\nA tool reaches the web only by fetch(url).", failed=True)
    return output


def _fetch(context: ToolContext, line: str) -> Json:
    from tyke.tools.http.request import fetch_checked

    try:
        request = json.loads(line)
        url, method, body = str(request["url"]), str(request["method"]), request["body"]
        headers = {key: str(value) for key, value in dict(request["headers"]).items()}
        page = fetch_checked(
            context, url, method=method, headers=headers, body=None if body is None else str(body)
        )
    except (ToolError, ValueError, KeyError, TypeError) as error:
        return {"error": context.run.redact(str(error))}
    about = {key: getattr(page, key) for key in ("status", "ok", "url", "truncated", "text")}
    return about | {"headers": dict(page.headers)}
