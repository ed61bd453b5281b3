"""The entry point: picks the command, and turns whatever ends it into an exit code."""

import io
import os
import signal
import sys
from importlib import import_module

from tyke.core.cancel import Cancelled
from tyke.core.errors import TykeError, UsageError
from tyke.frontends.cli.flags import Parser
from tyke.frontends.terminal.screen import Screen

# Each is a module beside this one, with `add_arguments` and `main`, imported only when used.
COMMANDS = {
    "run": "run an agent; for scripts, as it never takes a name for a command",
    "ide": "edit, run and chat in four panes",
    "lab": "raise an agent in the browser",
    "batch": "run an agent on every row or file",
    "new": "make an agent from a description or a template",
    "init": "add a guide from which coding assistants can write agents",
    "export": "pack an agent into one file that needs only Python",
    "mcp": "offer agents as tools to an MCP client",
    "acp": "run an agent inside an editor, over the Agent Client Protocol",
    "serve": "offer agents as models to any OpenAI client",
    "agents": "list the agents that can be found from here",
    "tools": "list the tools",
    "models": "list, fetch and stop models",
    "doctor": "check this machine, and say how to mend it",
    "log": "list conversations, or show one",
    "undo": "take back what the last run did to files",
    "redo": "do it again after all",
    "secret": "keep secrets that the model never sees",
    "test": "try an agent on a file of tasks",
    "completion": "print the completion script for bash, zsh or fish",
}
# The libraries that a command needs, and that a slim install lacks.
NEEDS = {
    "ide": "textual rich",
    "lab": "starlette",
    "serve": "starlette",
    "mcp": "mcp",
    "acp": "acp",
}


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    for name in ("stdout", "stderr"):
        if (stream := getattr(sys, name)) is None:  # the caller closed it
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):  # each ends child processes and closes the log
        if hasattr(signal, name) and (name != "SIGHUP" or not signal.getsignal(signal.SIGHUP)):
            signal.signal(getattr(signal, name), signal.default_int_handler)
    try:
        try:
            return _dispatch(argv)
        finally:
            sys.stdout.flush()
    except (KeyboardInterrupt, Cancelled):
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at exit
        return 141
    except Exception as error:
        if isinstance(error, OSError) and not _flushed():
            Screen().say(f"Cannot write the output: {error.strerror}.", "error", "red")
            return 1
        if {"-v", "--verbose"} & set(argv) and not isinstance(error, UsageError):
            import traceback

            traceback.print_exc()
        known = isinstance(error, TykeError | OSError)
        text = str(error) if known else f"Unexpected {error!r}. -v shows where."
        Screen().say(text, "error", "red")
        return error.exit_code if isinstance(error, TykeError) else 1


def _flushed() -> bool:
    """Whether stdout took what it was given. If not, that is dropped, as Python flushes at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return False
    return True


def _dispatch(argv: list[str]) -> int:
    if "_ARGCOMPLETE" in os.environ:  # the shell wants completions
        import_module("tyke.frontends.cli.completion").complete(COMMANDS)
    # argparse would take the `-bash` of `--tools -bash` for a flag.
    while "--tools" in argv[: argv.index("--") if "--" in argv else None][:-1]:
        at = argv.index("--tools")
        argv = [*argv[:at], f"--tools={argv[at + 1]}", *argv[at + 2 :]]
    name = argv[0] if argv else ""
    if name not in COMMANDS or name == "run":
        from tyke.frontends.cli import run

        args = run.parse(argv[name == "run" :], {} if name == "run" else COMMANDS)
        if not args.command:
            return run.main(args)
        name = args.command  # it came after flags
        return _dispatch([name, *argv[: argv.index(name)], *argv[argv.index(name) + 1 :]])
    module, about = import_module(f"tyke.frontends.cli.{name}"), COMMANDS[name]
    parser = Parser(f"tyke {name}", f"{about[0].upper()}{about[1:]}.")
    module.add_arguments(parser)
    args = parser.parse_intermixed_args(argv[1:])
    if name in NEEDS:
        import_module("tyke.core.parts").require(*NEEDS[name].split())
    return int(module.main(args))
