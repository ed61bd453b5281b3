"""The slash commands. Each runs on the worker, and its docstring is its line in /help."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tyke.agent import logs
from tyke.agent.session import Session
from tyke.core.compaction import count_tokens
from tyke.core.conversation import Conversation
from tyke.core.errors import UsageError, suggest
from tyke.core.events import Question
from tyke.core.messages import estimate
from tyke.core.model import Request
from tyke.core.text import escape_controls, listed
from tyke.frontends.chat import changes, desktop, jobs, mentions, reports, switches
from tyke.frontends.chat.transcript import typed
from tyke.frontends.terminal.lines import shorten, table
from tyke.frontends.terminal.margin import Margin
from tyke.safety.policy import MODES

if TYPE_CHECKING:
    from tyke.extensions.claude_code.slash_commands import SlashCommand
    from tyke.frontends.chat.controller import ChatController

KEYS = (
    ("@path", "attach a file; Tab completes it"),
    ("!command", "run it yourself; the output goes with your next message"),
    ("!!command", "the same, and the model never sees it"),
    ("\\ Enter", "a new line; so is Alt-Enter, or in the IDE Ctrl-J"),
    ("↑ ↓", "earlier lines"),
    ("Shift-Tab", "the next mode"),
    ("Ctrl-G", "write the line in your editor"),
    ("Ctrl-O", "unfold the last tool call; again for the one before"),
    ("Enter", "during a turn: the model reads the line before its next step"),
    ("Esc, Ctrl-C", "stop the turn, and keep the conversation"),
    ("Ctrl-D", "leave"),
)


def _help(controller: ChatController, _: str) -> None:
    """these commands and keys"""
    from rich.table import Table
    from rich.text import Text

    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="cyan", no_wrap=True)
    for row in [*_listing(controller).items(), *KEYS]:
        grid.add_row(*map(Text, row))
    controller.transcript.add(Margin(grid, ""))


def _cost(controller: ChatController, _: str) -> None:
    """show the tokens and the cost so far, by model"""
    controller.transcript.say(reports.costs(controller.spent), "")


def _copy(controller: ChatController, _: str) -> None:
    """copy the last answer"""
    session = controller.session
    replies = [m for m in session.conversation.messages if m.role == "assistant" and m.text.strip()]
    if not replies:
        raise UsageError("There is no answer to copy yet.")
    text = escape_controls(session.redact(replies[-1].text))
    if desktop.copy(text):
        controller.transcript.say("Copied the last answer.")
    else:
        controller.copied.append(text)
        controller.transcript.say("Asked the terminal to copy the last answer. Not all of them do.")


def _export(controller: ChatController, name: str) -> None:
    """save the conversation as Markdown: /export FILE"""
    from tyke.frontends.chat.export import export

    export(controller, name)


def _mcp(controller: ChatController, _: str) -> None:
    """list the MCP servers, with their state and tools"""
    controller.transcript.status = "Asking the MCP servers"
    reports.show_servers(controller.session, controller.worker.handle.io, controller.transcript)


def _tools(controller: ChatController, _: str) -> None:
    """list the agent's tools"""
    rows = [[tool.name, shorten(tool.description, 60)] for tool in _request(controller).tools]
    controller.transcript.say(table(rows) or "No tools.", "")


def _prompt(controller: ChatController, _: str) -> None:
    """show what the model sees"""
    request, transcript = _request(controller), controller.transcript
    sections = [
        *((f"From {at}, about {estimate(text):,} tokens", text) for at, text in request.sections),
        ("Tools", ", ".join(tool.name for tool in request.tools) or "none"),
    ]
    for message in request.messages:
        calls = [f"{call.name} {call.args}" for call in message.calls]
        words = [message.content, *calls, *(result.text for result in message.results)]
        sections.append((message.role.capitalize(), "\n".join(filter(None, words))))
    for title, text in sections:
        transcript.say(title, "cyan")
        transcript.detail(text)
    transcript.say(f"About {count_tokens(request):,} tokens in all.")


def _rewind(controller: ChatController, count: str) -> None:
    """take back the last turns, conversation and files: /rewind N"""
    from tyke.frontends.chat.rewind import rewind

    rewind(controller, count.strip())


def _jobs(controller: ChatController, words: str) -> None:
    """list the background jobs, or stop one: /jobs stop N"""
    verb, _, which = words.strip().partition(" ")
    if verb not in ("", "stop"):
        raise UsageError("Write /jobs, or /jobs stop NUMBER.")
    found = (
        jobs.stop(controller.session, which.strip()) if verb else jobs.jobs_of(controller.session)
    )
    controller.transcript.say(
        controller.session.redact("\n".join(map(str, found))) or "No jobs.", ""
    )
    if verb and found:
        controller.notes.append(f"I stopped job {listed([str(job.id) for job in found])}.")


def _compact(controller: ChatController, _: str) -> None:
    """summarise the conversation, to make room"""
    before = controller.session.conversation.messages
    controller.transcript.status = "Compacting"
    if before:
        controller.session.compact(controller.emit, controller.worker.cancel)
    if controller.session.conversation.messages is before:
        controller.transcript.say("There is too little to compact.")


def _clear(controller: ChatController, _: str) -> None:
    """start a new conversation"""
    session = controller.session.fork(lasting=True)
    controller.transcript.wipe()
    controller.transcript.say("This is a new conversation. /resume goes back.")
    controller.begin(session)


def _resume(controller: ChatController, id: str) -> None:
    """go back to an earlier conversation"""
    session = controller.session
    if not id:
        others = (p for p in logs.newest(session.workspace.root) if p != session.conversation.path)
        paths = {str(number): path for number, path in enumerate(islice(others, 9), 1)}
        if not paths:
            raise UsageError("There is no earlier conversation in this folder.")
        listing = table([number, *_about(path)] for number, path in paths.items())
        if not (
            id := controller.ask(Question("Which number? (Enter for none)", listing, "line")).text
        ):
            return
        id = paths[id].stem if id in paths else id
    if id.isdecimal() and len(id) < 3:  # a slip of the finger, and not the start of an id
        raise UsageError(f"There is no number {id}. /resume lists them.")
    own: dict[str, Any] = dict.fromkeys(("agent", "model", "provider", "tools"))
    controller.begin(Session(replace(session.options, resume=id, **own), ask=controller.ask))


def _trust(controller: ChatController, _: str) -> None:
    """trust the allow rules and hooks in .claude, or stop trusting them"""
    from tyke.extensions.claude_code import approval, settings
    from tyke.safety.workspace import claude_folders

    root = controller.session.workspace.root
    claims = [approval.claim(settings.load(folder, root)) for folder in claude_folders(root)]
    if not any(claim.detail for claim in claims):
        controller.transcript.say("No .claude folder here has allow rules or programs to trust.")
    for claim in (claim for claim in claims if claim.detail):
        claim.put(controller.ask, controller.worker.cancel)
        controller.transcript.say(f"{claim.folder} is {'' if claim.trusted else 'not '}trusted.")


def _quit(controller: ChatController, _: str) -> None:
    """leave"""
    controller.over = True


COMMANDS: dict[str, Callable[[ChatController, str], None]] = {
    command.__name__.lstrip("_").replace("_", "-"): command
    for command in (
        *(_help, switches.model, switches.agent, switches.mode, switches.think),
        *(_tools, _mcp, _prompt, _cost, changes.undo, changes.redo, changes.diff, _rewind, _jobs),
        *(_copy, _export, _compact, _clear, _resume, switches.add_dir, _trust, _quit),
    )
}
WITH_ARGUMENT = "model agent mode think resume rewind jobs diff export add-dir".split()
ALIASES = {"exit": "quit", "new": "clear"}


def run(controller: ChatController, name: str, argument: str) -> str:
    """Carry out a command of tyke's, or return the prompt of one that is kept in `.claude`."""
    command = COMMANDS.get(ALIASES.get(name, name))
    if not command:
        if name in (custom := _custom(controller)):
            from tyke.agent.slash import expand

            return expand(controller.session, f"/{name} {argument}", controller.worker.handle.io)
        hint = suggest(f"/{name}", (f"/{known}" for known in (*COMMANDS, *custom)))
        raise UsageError(f"No command /{name}.{hint} (/help lists them)")
    if argument and name not in WITH_ARGUMENT:
        raise UsageError(f"/{name} takes nothing after it.")
    command(controller, argument)
    return ""


def complete(controller: ChatController, typed: str) -> tuple[int, dict[str, str]]:
    """How much of the end of `typed` to replace, and what with, each with a few words on it."""
    if found := re.search(mentions.UNFINISHED, typed[-500:]):
        paths = mentions.paths(found[1].lstrip('"'), controller.session.workspace)
        return len(found[0]), dict.fromkeys(map(mentions.mention, paths), "")
    command, space, word = typed.partition(" ")
    if not space:
        word, known = command, _listing(controller, command) if typed[:1] == "/" else {}
    elif command == "/agent":
        known = dict.fromkeys(switches.agent_names(controller), "")
    else:
        known = dict.fromkeys({"/mode": MODES, "/think": switches.LEVELS}.get(command, ()), "")
    return len(word), {k: v for k, v in known.items() if typed and k.startswith(word)}


def _listing(controller: ChatController, start: str = "") -> dict[str, str]:
    """Each command with a few words on it. Only custom ones that begin with `start` are read."""
    known = {f"/{name}": run.__doc__ or "" for name, run in COMMANDS.items()}
    for name, command in _custom(controller).items():
        if f"/{name}".startswith(start) and (about := command.about()) is not None:
            known[f"/{name}"] = escape_controls(about)
    return known


def _custom(controller: ChatController) -> dict[str, SlashCommand]:
    from tyke.extensions.claude_code.slash_commands import discover

    found = discover(controller.session.workspace)
    return {name: each for name, each in found.items() if name not in (*COMMANDS, *ALIASES)}


def _request(controller: ChatController) -> Request:
    with controller.session.open_run(
        controller.emit, controller.ask, controller.worker.cancel, dry_run=False
    ) as (opened, run):
        return opened.request(run)


def _about(path: Path) -> tuple[str, str]:
    turns = Conversation.load(path).turns
    when = time.strftime("%b %d %H:%M", time.localtime(path.stat().st_mtime))
    return when, shorten(typed(turns[0].prompt), 50) if turns else "(all taken back)"
