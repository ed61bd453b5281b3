"""`tyke [AGENT] [PROMPT]`: one task, with the manners of a Unix filter."""

import argparse
import json
import os
import re
import stat
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TextIO

import tyke
from tyke.agent import attachments
from tyke.agent.session import Session
from tyke.core.cancel import CancelToken
from tyke.core.codec import encode
from tyke.core.errors import UsageError
from tyke.core.events import Emit, Event, RunEnd, RunIO
from tyke.core.messages import HARNESS, Part
from tyke.core.program import command
from tyke.core.text import escape_controls
from tyke.frontends.cli.flags import Parser, add_run_flags, level_from, listing, options_from
from tyke.frontends.terminal.lines import closing_line
from tyke.frontends.terminal.questions import terminal_ask
from tyke.frontends.terminal.screen import Screen
from tyke.spec import lookup

NAME = r"[A-Za-z0-9_./~-]+"
RESUME_FLAG = r"-[a-z]*[cr]|--continue|--resume"
PATIENCE = 2.0  # seconds of reading stdin before stderr says what tyke waits for
EXAMPLES = """

examples:
  tyke 'What is in notes.txt?'          ask the default agent
  tyke coder 'Make the tests pass.'     name an agent first
  git diff | tyke critic                give it input
  tyke -c 'And then?'                   go on with the latest conversation
  tyke                                  chat"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("words", nargs="*", metavar="AGENT PROMPT", help="either may be left out")
    add("--agent", metavar="NAME", help="the agent; every other word is then the prompt")
    add(
        "-f",
        "--file",
        action="append",
        type=Path,
        metavar="PATH",
        help="attach a file, folder or pattern",
    )
    add("-c", "--continue", dest="latest", action="store_true", help="go on with the latest here")
    add("-r", "--resume", nargs="?", const="", metavar="ID", help="go on with a conversation")
    add("--no-log", action="store_true", help="keep no record of the conversation")
    add("--no-stdin", action="store_true", help="do not read stdin")
    add("--json", action="store_true", help="print events as JSON Lines")
    add("--dry-run", action="store_true", help="print the request and send nothing")
    add("--save-keys", action="store_true", help="keep the key flags in the workspace's .env")
    add("--version", action="version", version=f"tyke {tyke.__version__}")
    add_run_flags(parser)


def parse(argv: list[str], commands: Mapping[str, str]) -> argparse.Namespace:
    """Adds `prompt`, and `command` if the first word turns out to be one."""
    parser = Parser(
        "tyke" if commands else "tyke run",
        "Run an agent on a task, or chat with it when there is no task."
        + (EXAMPLES + listing(commands) if commands else ""),
        usage="%(prog)s [AGENT] [PROMPT] [flags]",
    )
    add_arguments(parser)
    end = argv.index("--") if "--" in argv else len(argv)
    args = parser.parse_intermixed_args(argv[:end])
    words, args.command, args.commands = args.words or [], None, commands
    if args.resume and not re.fullmatch(NAME, args.resume):  # no id, but the prompt
        words, args.resume = [args.resume, *words], ""
    args.resume = "" if args.latest and args.resume is None else args.resume
    if words in (["-"], [*words[:1], "-"]):  # by custom that is stdin, which is read anyway
        words.pop()
    # In `tyke bob -c 'go on'` the agent comes before the flag; in `tyke -c go on` there is none.
    args.own_latest = args.resume is not None and len(words) > 0 and _names_agent(argv, words, args)
    args.for_quoting = None
    if (
        words
        and not args.agent
        and (args.resume is None or args.own_latest)
        and re.fullmatch(NAME, words[0])
    ):
        if end == len(argv):  # the first word may be the start of a prompt
            args.for_quoting = (parser.without(words, argv), [*words])
        first = words.pop(0)
        args.command, args.agent = (first, None) if first in commands else (None, first)
    args.prompt = " ".join([*words, *argv[end + 1 :]])
    return args


def _names_agent(argv: list[str], words: list[str], args: argparse.Namespace) -> bool:
    flag = next((at for at, word in enumerate(argv) if re.match(RESUME_FLAG, word)), 0)
    if args.agent or words[0] not in argv[:flag] or not re.fullmatch(NAME, words[0]):
        return False
    try:
        return bool(lookup.find(words[0], (args.cwd or Path.cwd()).expanduser().resolve()))
    except UsageError:
        return False


def main(args: argparse.Namespace) -> int:
    out, cancel = sys.stdout, CancelToken()
    with redirect_stdout(sys.stderr):  # whatever a user's function prints is not the answer
        session = _session(args, cancel)
        screen = Screen(level_from(args, session.settings.peek("LOG_LEVEL")))
        session = session.with_options(debug=screen.level == "debug")
        typing = sys.stdin is not None and sys.stdin.isatty()
        if args.save_keys:
            from tyke.config.keys import save

            screen.say(save(session.workspace.root, session.options.keys))
            if not args.prompt and not args.agent:
                return 0
        if re.match(r"\w+:", args.prompt) and not session.identity:
            from tyke.agent import direct

            if call := direct.recognise(session, args.prompt):
                if args.dry_run:
                    direct_call = f"A direct call, with no model: {call.name} {call.args}"
                    print(
                        json.dumps(encode(call)) if args.json else escape_controls(direct_call),
                        file=out,
                    )
                    return 0
                emit = _as_json(out, cancel) if args.json else Screen("warn").emit
                return _finish(direct.run(session, call, emit, terminal_ask(cancel)), args, out)
        args.prompt = args.prompt or session.task
        if args.commands and typing and not (args.prompt or args.json or args.dry_run):
            return _chat(session, screen, args, out)
        piped = b"" if typing or args.no_stdin or sys.stdin is None else _read_stdin(screen)
        io = RunIO(screen.emit, None, cancel)
        if args.file or args.prompt.startswith("/"):
            io = replace(io, ask=terminal_ask(cancel))
        if args.prompt.startswith("/"):
            from tyke.agent.slash import expand

            args.prompt = expand(session, args.prompt, io, dry_run=args.dry_run)
        placeholder = "…" if args.dry_run and not piped else ""
        parts = session.compose(args.prompt or placeholder, io, piped, args.file or ())
        if args.dry_run:
            from tyke.frontends.cli.dry_run import describe

            print(describe(session, parts, screen, args.json), file=out)
            return 0
        return _answer(session, parts, args, screen, out, cancel)


def _session(args: argparse.Namespace, cancel: CancelToken) -> Session:
    options = replace(
        options_from(args), resume=args.resume, own_latest=args.own_latest, log=not args.no_log
    )
    root = (args.cwd or Path.cwd()).expanduser().resolve()
    try:
        agent = lookup.find(args.agent, root, args.commands) if args.agent else None
    except lookup.UnknownAgent as error:
        if not args.for_quoting:
            raise
        raise UsageError(f"{error} If that is a prompt, run: {_quoted(args)}") from None
    session = Session(options, agent=agent, ask=terminal_ask(cancel))
    if (began := session.conversation.header.get("workspace", str(root))) != str(root):
        session.warnings.append(f"This conversation began in {began}. --cwd goes back there.")
    return session


def _quoted(args: argparse.Namespace) -> str:
    """The command line, with its words as one prompt and its flags kept."""
    import shlex

    flags, words = args.for_quoting
    prompt = [" ".join(words)] if len(words) > 1 else ["--", *words]
    return command(shlex.join([*["run"] * (not args.commands), *flags, *prompt]))


def _chat(session: Session, screen: Screen, args: argparse.Namespace, out: TextIO) -> int:
    if not out.isatty():
        raise UsageError(
            "There is no prompt, and a chat needs a terminal on stdout. Give a prompt."
        )
    from tyke.core.parts import advice

    chat = import_module(
        "tyke.frontends.chat" if _draws() else "tyke.frontends.terminal.plain_chat"
    )
    if find_spec("tyke.frontends.chat") and not _draws():
        screen.say(advice("rich"))
    with redirect_stdout(out):
        return int(chat.main(session, screen, files=args.file or ()))


def _draws() -> bool:
    """Whether Markdown can be drawn. An export lacks the code, and a slim install its libraries."""
    from tyke.core.parts import has

    return bool(find_spec("tyke.frontends.chat")) and has("rich")


def _answer(
    session: Session,
    parts: list[Part],
    args: argparse.Namespace,
    screen: Screen,
    out: TextIO,
    cancel: CancelToken,
) -> int:
    emit: Emit = screen.emit
    started = time.monotonic()
    live = out.isatty() and not args.json and session.schema is None
    closes = screen.shows("verbose") or (screen.live and out.isatty() and screen.shows("info"))
    session = session.with_options(priced=closes)
    if live:
        from tyke.frontends.terminal.answer import LiveAnswer

        emit = LiveAnswer(screen, out, rich=_draws()).emit
    elif args.json:
        emit = _as_json(out, cancel, screen.emit)
    outcome = session.send(parts, emit=emit, ask=terminal_ask(cancel), cancel=cancel)
    if isinstance(cancel.reason, BrokenPipeError):
        raise cancel.reason
    code = outcome.exit_code if live else _finish(outcome, args, out)
    if closes and outcome.usage.input:
        # After a fallback, it is not the model that was asked for.
        replies = (m for m in session.conversation.messages if m.role == "assistant")
        authors = [reply.author for reply in replies if reply.author != HARNESS]
        model = authors[-1] if authors else session.model.name
        screen.say(closing_line(outcome, model, time.monotonic() - started))
    return code


def _finish(outcome: RunEnd, args: argparse.Namespace, out: TextIO) -> int:
    if outcome.status == "done" and not args.json:
        text = escape_controls(outcome.text) if out.isatty() else outcome.text
        out.write(text.removesuffix("\n") + "\n")
        out.flush()
    return outcome.exit_code


def _as_json(out: TextIO, cancel: CancelToken, also: Emit = lambda event: None) -> Emit:
    def emit(event: Event) -> None:
        try:
            print(json.dumps(encode(event)), file=out, flush=True)
        except BrokenPipeError as error:
            cancel.cancel(error)
        else:
            also(event)

    return emit


def _read_stdin(screen: Screen) -> bytes:
    clock = threading.Timer(PATIENCE, _explain_wait, [screen])
    clock.start()
    try:
        if sys.platform != "win32":  # a parent may have left it so that a read returns early
            os.set_blocking(sys.stdin.fileno(), True)
        return sys.stdin.buffer.read(attachments.LARGEST + 1)
    except OSError as error:
        raise UsageError(f"Cannot read stdin: {error.strerror}. Use --no-stdin.") from error
    finally:
        clock.cancel()


def _explain_wait(screen: Screen) -> None:
    """For a stdin that was left open. An earlier stage of a pipeline shows its own progress."""
    pipe = os.fstat(sys.stdin.fileno())
    if not stat.S_ISFIFO(pipe.st_mode) or not (screen.live or _parent_let_go(pipe)):
        screen.say("Waiting for the input on stdin to end. (--no-stdin skips it)")


def _parent_let_go(pipe: os.stat_result) -> bool:
    """A shell closes the pipes between its stages. A program that forgot one still holds it."""
    try:
        held = {os.readlink(end) for end in Path(f"/proc/{os.getppid()}/fd").iterdir()}
    except OSError:  # not Linux, or another user's process
        return False
    return f"pipe:[{pipe.st_ino}]" not in held
