"""`tyke new`: makes an agent from a description, from a template, or blank."""

import argparse
import re
import shlex
from pathlib import Path

from tyke.agent.authoring import scaffold
from tyke.core.errors import UsageError
from tyke.core.events import Event, Notice, Progress, RunIO
from tyke.core.text import escape_controls
from tyke.frontends.cli.flags import KEY_FLAGS, level_from
from tyke.frontends.cli.main import COMMANDS
from tyke.frontends.cli.run import NAME
from tyke.frontends.terminal.screen import Screen
from tyke.spec.agent_file import load
from tyke.tools.catalog import select

LONGEST = 4000  # characters of a description


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [NAME] 'DESCRIPTION' | NAME --template T | NAME --blank"
    add = parser.add_argument
    add("words", nargs="*", metavar="NAME DESCRIPTION", help="the model can choose the name")
    add("-t", "--template", metavar="T", help=", ".join(scaffold.templates()))
    add("--blank", action="store_true", help="an agent that knows nothing, and asks to be raised")
    add("--cwd", type=Path, default=Path(), metavar="DIR", help="where to make its folder")
    add("-q", "--quiet", action="store_true", help="only errors and questions on stderr")
    add("-v", "--verbose", action="store_true", help="more detail, and tracebacks")
    add = parser.add_argument_group("the model that writes it").add_argument
    add("-m", "--model", help="provider:name, or a bare name")
    add("-p", "--provider", help="local, ollama, openai, anthropic, gemini, or an endpoint")
    for provider, variable in KEY_FLAGS.items():
        add(f"--{provider}-key", metavar="KEY", help=f"in place of {variable}")
    add("--offline", action="store_true", help="download nothing and reach only loopback")


def main(args: argparse.Namespace) -> int:
    root, (name, wish) = args.cwd.expanduser().resolve(), _name_and_wish(args)
    if not root.is_dir():
        raise UsageError(f"{root} is not a folder.")
    home = scaffold.place_for(name, root, COMMANDS) if name else None
    if home and args.blank:
        from tyke.extensions import journey

        journey.create(home)
        files = {"AGENT.md": journey.BLANK}
    else:
        chosen, files = _draft(wish, root, args) if wish else ("", scaffold.template(args.template))
        home = home or scaffold.free_place(chosen, root, COMMANDS)
        scaffold.save(home, files)
    print(escape_controls(_summary(home, files)))
    return 0


def _name_and_wish(args: argparse.Namespace) -> tuple[str, str]:
    words = [word.strip() for word in args.words if word.strip()]
    if args.blank or args.template is not None:
        if len(words) != 1 or (args.blank and args.template is not None):
            raise UsageError("Give one name, with either --template or --blank.")
        return words[0], ""
    named = words and re.fullmatch(NAME, words[0]) and len(words) <= 2
    name = words.pop(0) if named and not re.fullmatch(NAME, "".join(words[1:])) else ""
    if not words:
        raise UsageError(
            "Describe the agent, as in: tyke new 'a tutor for French verbs'\n"
            f"Or give a name with --blank, or with --template {'|'.join(scaffold.templates())}."
        )
    if len(wish := " ".join(words)) > LONGEST:
        raise UsageError(f"The description is over {LONGEST:,} characters. Save it as NAME.agent.")
    return name, wish


def _draft(wish: str, root: Path, args: argparse.Namespace) -> tuple[str, scaffold.AgentFiles]:
    from tyke.agent.authoring.generate import draft
    from tyke.agent.session import Session
    from tyke.config.options import Options
    from tyke.frontends.terminal.questions import terminal_ask

    keys = {name: key for flag, name in KEY_FLAGS.items() if (key := vars(args)[f"{flag}_key"])}
    options = Options(
        cwd=root,
        model=args.model,
        provider=args.provider,
        keys=keys,
        offline=args.offline,
        log=False,
    )
    session = Session(options, ask=(ask := terminal_ask()))
    screen = Screen(level_from(args, session.settings.get("LOG_LEVEL")))
    for warning in session.warnings:
        screen.say(warning, "warn", "yellow")

    def emit(event: Event) -> None:
        if isinstance(event, Notice | Progress):
            screen.emit(event)

    screen.say(f"Asking {session.model.name} to write the agent…")
    return draft(session, session.redact(wish), RunIO(emit, ask))


def _summary(home: Path, files: scaffold.AgentFiles) -> str:
    here = Path.cwd().resolve()
    place = home.relative_to(here) if home.is_relative_to(here) else home
    name, made = shlex.quote(place.as_posix()), f"Made {place}/ with {', '.join(files)}."
    if "AGENT.md" not in files:
        return f"{made}\n\nRun it:   python {name}/agent.py 'calc:2+2'\nTest it:  pytest {name}"
    agent = name if re.fullmatch(NAME, name) else f"--agent {name}"
    lines = [made, "", files["AGENT.md"], f"Run it:   tyke {agent}"]
    if scaffold.TASKS in files:
        # Nobody is there to approve a host during a test.
        yes = " -y" if set(load(home).tools) & set(select(["web"])) else ""
        lines.append(f"Test it:  tyke test {name} {name}/{scaffold.TASKS}{yes}")
    return "\n".join(lines)
