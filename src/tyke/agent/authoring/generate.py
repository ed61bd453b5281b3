"""Has a model draft an agent from a description. It fills in a form, and tyke writes the files."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import yaml

from tyke.agent import build
from tyke.agent.authoring.evals import parse_task
from tyke.agent.authoring.scaffold import TASKS, TEMPLATES, AgentFiles, template
from tyke.agent.session import Session
from tyke.core.cancel import Cancelled
from tyke.core.errors import TykeError
from tyke.core.events import Notice, RunIO
from tyke.core.messages import Json, Message, Text, user
from tyke.core.text import escape_controls
from tyke.extensions.dynamic import signature
from tyke.spec import lookup
from tyke.spec.agent_file import AgentSpec, load
from tyke.tools import catalog

BRIEF = """\
The user describes an AI agent, and you write it.
name: one to three words in lower case, joined by hyphens.
description: one line that says what it does.
prompt: its instructions, addressed to it: its job, its method and the form of its answers.
tools: the fewest that will do. To talk, or to transform text that it is given, it needs none.
tasks: three tests. Each runs in a new folder that holds only its `files`. `answer_has` lists a \
word or two that every right answer contains. `writes` lists each file that it must make or \
change, with a word that the file must then contain. `removes` lists those that must be gone.

The tools:
"""
TEXT = {"type": "string"}
PLAIN_PATH = r"\w[\w .-]{0,60}(/\w[\w .-]{0,60}){0,4}"  # so no .env, .git or .mcp.json either
MOST_TASKS = 5

# A tiny model cannot choose tools or write checks, but it can tell which of these is nearest.
# `chat` has no tools, `coder` is the bundled agent, and the others are templates.
EXAMPLES = (
    ("chat", "a tutor for French verbs", "french-tutor", "You teach French verbs."),
    ("researcher", "finds out about new films", "film-scout", "You find out about new films."),
    ("code-reviewer", "checks Go code for races", "race-checker", "You check Go code for races."),
    ("data-analyst", "charts my running log", "run-charts", "You chart the user's running log."),
    ("writer", "drafts and edits my essays", "essay-editor", "You draft and edit essays."),
    ("file-organizer", "tidies my photos", "photo-tidier", "You tidy the user's photos."),
    ("api-integrator", "talks to the Stripe API", "stripe-helper", "You use the Stripe API."),
    ("coder", "fixes failing Rust builds", "build-fixer", "You fix failing Rust builds."),
    ("chat", "a grumpy cat who gives advice", "grumpy-cat", "You are a grumpy cat. Give advice."),
)
REQUESTS = {"french-tutor": "Conjugate aller.", "grumpy-cat": "Should I move house?"}


def draft(session: Session, wish: str, io: RunIO) -> tuple[str, AgentFiles]:
    """The name that the model would like, and the agent's files."""
    if session.model.connect(io).tools:
        with suppress(_Unusable):
            return _from_nothing(session, wish, io)
        io.emit(Notice("The model's draft was unusable. Starting from a template.", "warn"))
    return _from_nearest(session, wish, io)


class _Unusable(TykeError):
    """The model answered, but not with a filled form."""


def _from_nothing(session: Session, wish: str, io: RunIO) -> tuple[str, AgentFiles]:
    ready = {path.stem: path.read_text("utf-8") for path in sorted(TEMPLATES.glob("*/tools/*.py"))}
    about = {
        n: build.load_tool(n).spec.description for n in catalog.select(["default", "code", "grow"])
    }
    about |= {name: signature.read(name, code)[1] for name, code in ready.items()}
    listing = "\n".join(f"{name}: {text.splitlines()[0]}" for name, text in about.items())
    task = _form(
        prompt=TEXT,
        files=_list(_form(path=TEXT, content=TEXT)),
        answer_has=_list(TEXT),
        writes=_list(_form(path=TEXT, has=TEXT)),
        removes=_list(TEXT),
    )
    tools = _list(TEXT | {"enum": list(about)})
    form = _form(name=TEXT, description=TEXT, prompt=TEXT, tools=tools, tasks=_list(task))
    filled = _fill(session, BRIEF + listing, form, [], wish, io)
    tasks = _tasks(filled["tasks"])
    if not filled["prompt"].strip() or not tasks:
        raise _Unusable
    built_in = catalog.select([name for name in filled["tools"] if name not in ready])
    files = {"AGENT.md": _agent(filled["description"] or wish, built_in, filled["prompt"])}
    files |= {f"tools/{name}.py": ready[name] for name in filled["tools"] if name in ready}
    return filled["name"], files | {TASKS: tasks}


def _from_nearest(session: Session, wish: str, io: RunIO) -> tuple[str, AgentFiles]:
    turns = []
    for kind, asked, name, prompt in EXAMPLES:
        example = {"kind": kind, "name": name, "prompt": prompt, "request": REQUESTS.get(name, "")}
        turns += [user(asked), Message("assistant", (Text(json.dumps(example)),))]
    form = _form(
        kind=TEXT | {"enum": sorted({kind for kind, *_ in EXAMPLES})},
        name=TEXT | {"maxLength": 32},
        prompt=TEXT | {"maxLength": 300},
        request=TEXT | {"maxLength": 120},
    )
    filled = _fill(session, "Set up each agent that is described.", form, turns, wish, io)
    kind = filled["kind"]
    if kind in ("chat", "coder"):
        base = load(lookup.BUNDLED / "coder.agent") if kind == "coder" else AgentSpec(kind, "")
        requests = filter(str.strip, (filled["request"], "What can you help me with?"))
        files = {TASKS: _tasks([{"prompt": request} for request in requests])}
    else:
        base, files = load(TEMPLATES / kind), template(kind)
        io.emit(Notice(f"The nearest template is {kind}."))
    # The model's line may have lost some of the wish, so the user's own words follow it.
    prompt = f"{base.prompt}\n\n{filled['prompt']} The user asked for: {wish}"
    return filled["name"], files | {"AGENT.md": _agent(wish, base.tools, prompt)}


def _fill(
    session: Session, brief: str, form: Json, turns: list[Message], wish: str, io: RunIO
) -> Any:
    agent = replace(AgentSpec("new", brief), temperature=0 if turns else None)
    options = replace(session.options, tools=None, functions=(), schema=form)
    writer = Session(options, agent=agent, model=session.model)
    writer.conversation.messages = turns
    outcome = writer.send(wish, emit=io.emit, ask=io.ask)
    if outcome.status == "interrupted":
        raise Cancelled
    if outcome.status != "done":
        error = (TykeError if outcome.error_kind else _Unusable)(outcome.error)
        error.exit_code = outcome.exit_code
        raise error
    return json.loads(outcome.text)


def _agent(description: str, tools: tuple[str, ...], prompt: str) -> str:
    header = {
        "description": escape_controls(" ".join(description.split())[:200]),
        "tools": list(tools),
    }
    lines = yaml.safe_dump(header, default_flow_style=None, allow_unicode=True, width=9999)
    return f"---\n{lines}---\n{escape_controls(prompt.strip())}\n"


def _tasks(forms: list[Json]) -> str:
    """The tasks that are sound, as JSON Lines. A model's words are never taken for a pattern."""
    lines: list[str] = []
    for form in forms[:MOST_TASKS]:
        files = {file["path"]: file["content"] for file in form.get("files", ())}
        after: Json = dict.fromkeys(form.get("removes", ()))
        after |= {file["path"]: _holding([file["has"]]) for file in form.get("writes", ())}
        checks = {"files": files, "answer": _holding(form.get("answer_has", [])), "after": after}
        task = {"name": f"task-{len(lines) + 1}", "prompt": form["prompt"]}
        line = json.dumps(task | {key: value for key, value in checks.items() if value})
        with suppress(ValueError):
            parse_task(line, "")
            if all(re.fullmatch(PLAIN_PATH, path) for path in files | after):
                lines.append(line + "\n")
    return "".join(lines)


def _holding(words: list[str]) -> str:
    ahead = "".join(f"(?=.*{re.escape(word)})" for word in words if word)
    return ahead and f"(?is)^{ahead}"


def _form(**fields: Json) -> Json:
    closed = {"required": list(fields), "additionalProperties": False}
    return {"type": "object", "properties": fields, **closed}


def _list(item: Json) -> Json:
    return {"type": "array", "items": item}
