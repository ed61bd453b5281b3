"""The flags that every way of running an agent takes."""

import argparse
import json
import math
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from tyke.config.options import Options
from tyke.core.errors import UsageError, suggest
from tyke.core.model import THINK
from tyke.safety.policy import MODES

KEY_FLAGS = {
    "openai": "OPENAI_API_KEY",
    "anthropic": "ANTHROPIC_API_KEY",
    "gemini": "GEMINI_API_KEY",
}
LOG_LEVELS = {"debug": "debug", "info": "info", "warn": "warn", "warning": "warn", "error": "error"}


class Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str = "", usage: str | None = None) -> None:
        super().__init__(
            prog,
            usage,
            description,
            # Asking for the terminal's width would cost every start the import of shutil.
            formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(prog, 2, 30, 100),
            allow_abbrev=False,  # an abbreviation would break when a flag is added
        )

    def error(self, message: str) -> NoReturn:
        unknown = re.match(r"unrecognized arguments: (--[\w-]+)", message)
        hint = suggest(unknown[1], self._option_string_actions) if unknown else ""
        raise UsageError(f"{message[0].upper()}{message[1:]}.{hint} ({self.prog} --help)")

    def without(self, words: list[str], argv: list[str]) -> list[str]:
        """The flags of `argv` and their values, which may be spelt like one of its `words`."""
        flags, left = [], [*words]
        for before, word in zip(["", *argv], argv, strict=False):
            action = self._option_string_actions.get(before)
            if left[:1] == [word] and not (action and action.nargs != 0):
                left.pop(0)
            else:
                flags.append(word)
        return flags


def listing(commands: Mapping[str, str]) -> str:
    """The part of `--help` that names the commands."""
    width = max(map(len, commands)) + 2
    rows = "".join(f"\n  {name:<{width}}{about}" for name, about in commands.items())
    return f"\n\ncommands (each has its own --help):{rows}"


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        with suppress(ValueError):
            if 0 < (value := kind(text)) < math.inf:
                return min(value, 10**8)
        what = "a whole number" if kind is int else "a plain number"
        raise argparse.ArgumentTypeError(f'must be {what} above 0, not "{text}"')

    return number


def _temperature(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f'must be a number such as 0.7, not "{text}"')


def _option(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not key.strip() or not equals:
        raise argparse.ArgumentTypeError(f'must be KEY=VALUE, such as top_p=0.9, not "{text}"')
    try:
        return key.strip(), json.loads(value, parse_constant=str)
    except (ValueError, RecursionError):
        return key.strip(), value


def _names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def add_run_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the model").add_argument
    add("-m", "--model", help="provider:name, or a bare name")
    add("-p", "--provider", help="local, ollama, openai, anthropic, gemini, or an endpoint")
    add("--fallback", action="extend", type=_names, metavar="M", help="try these on an outage")
    add("--tool-mode", choices=("auto", "native", "guided", "text"), help="how tools are called")
    add("--think", choices=THINK, help="how much the model reasons before it answers")
    add("--temperature", type=_temperature, metavar="T", help="0 is the most predictable")
    add("--window", type=positive(int), metavar="N", help="the context window, in tokens")
    add("--option", action="append", type=_option, metavar="KEY=VALUE", help="add to the request")
    for provider, variable in KEY_FLAGS.items():
        add(f"--{provider}-key", metavar="KEY", help=f"in place of {variable}")
    add("--offline", action="store_true", help="download nothing and reach only loopback")

    add = parser.add_argument_group("the agent").add_argument
    add("-s", "--system", action="append", metavar="TEXT", help="extra instructions")
    add("--cwd", type=Path, metavar="DIR", help="the workspace (default: the current folder)")
    add("--add-dir", action="append", type=Path, metavar="DIR", help="add a folder to it")
    add("--tools", action="extend", type=_names, help="tools and sets: a,b or +a,-b or none")
    add("--functions", action="append", type=Path, metavar="FILE.py", help="your own tools")
    add("--schema", metavar="SCHEMA", help="the answer's form: 'name, age int', or a JSON Schema")

    add = parser.add_argument_group("rights and limits").add_argument
    add(
        "--mode",
        choices=MODES,
        help="default: auto in a git repository, else (or for a small model) ask",
    )
    add("-y", "--yolo", dest="mode", action="store_const", const="yolo", help="--mode yolo")
    add("--allow-host", action="extend", type=_names, metavar="H", help="let web tools reach H")
    add("--allow-net", action="store_true", help="give the sandbox the network")
    add("--no-sandbox", action="store_true", help="run commands unconfined, after asking")
    add(
        "--max-turns",
        type=positive(int),
        metavar="N",
        help="model replies in a run (30; coder: 1000)",
    )
    add("--max-cost", type=positive(float), metavar="USD", help="stop once this is spent")
    add("--timeout", type=positive(float), metavar="S", help="stop after this many seconds")

    add = parser.add_argument_group("messages").add_argument
    add("-q", "--quiet", action="store_true", help="only errors and questions on stderr")
    add("-v", "--verbose", action="store_true", help="more detail, and tracebacks")


def options_from(args: argparse.Namespace) -> Options:
    schema = None
    if args.schema is not None:
        from tyke.spec.agent_file import read_schema

        schema = read_schema(args.schema, Path.cwd())
    keys = {variable: getattr(args, f"{name}_key") for name, variable in KEY_FLAGS.items()}
    return Options(
        agent=getattr(args, "agent", None),
        cwd=args.cwd,
        add_dirs=tuple(args.add_dir or ()),
        system=args.system and "\n\n".join(args.system),
        schema=schema,
        model=args.model,
        provider=args.provider,
        fallback=tuple(args.fallback or ()),
        tool_mode=args.tool_mode,
        keys={variable: key for variable, key in keys.items() if key},
        offline=args.offline,
        think=args.think,
        temperature=args.temperature,
        window=args.window,
        options=dict(args.option or ()),
        tools=None if args.tools is None else tuple(args.tools or ["none"]),
        functions=tuple(path.expanduser() for path in args.functions or ()),
        mode=args.mode,
        allow_hosts=tuple(args.allow_host or ()),
        allow_net=args.allow_net,
        sandbox=not args.no_sandbox,
        max_turns=args.max_turns,
        max_cost=args.max_cost,
        timeout=args.timeout,
        priced=sys.stderr.isatty(),
    )


def level_from(args: argparse.Namespace, setting: str | None) -> str:
    """How much a Screen shows. Other programs read LOG_LEVEL too, so odd values are passed over."""
    level = LOG_LEVELS.get((setting or "").lower(), "info")
    return "error" if args.quiet else "verbose" if args.verbose and level != "debug" else level
