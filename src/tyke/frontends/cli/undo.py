"""`tyke undo`: takes back the last run in a workspace, or shows what there is to take back."""

import sys
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tyke.config.settings import Settings
from tyke.core.errors import TykeError, UsageError
from tyke.core.text import escape_controls
from tyke.safety.secrets import Secrets
from tyke.safety.undo import UndoHistory


def add_arguments(parser: ArgumentParser) -> None:
    show = parser.add_mutually_exclusive_group()
    show.add_argument("--list", action="store_true", help="list the runs, and undo nothing")
    show.add_argument("--diff", action="store_true", help="show what the last run changed")
    parser.add_argument(
        "--ignored", action="store_true", help="with --diff: show the files that git ignores too"
    )
    parser.add_argument(
        "--jobs", action="store_true", help="take what changed beside a job, and may be your work"
    )
    add_workspace(parser)


def add_workspace(parser: ArgumentParser) -> None:
    parser.add_argument("--cwd", metavar="DIR", default=".", help="the workspace")


def workspace(args: Namespace) -> Path:
    root = Path(args.cwd).expanduser().resolve()
    if not root.is_dir():
        raise UsageError(f"{args.cwd} is not a folder. Give --cwd the folder that the run was in.")
    return root


def main(args: Namespace) -> int:
    if args.ignored and not args.diff:
        raise UsageError("--ignored goes with --diff. Undo always takes back ignored files too.")
    root = workspace(args)
    history = UndoHistory(root)
    nothing = f"Nothing to undo in {root}. If the run was in another folder, name it with --cwd."
    step = None
    if args.jobs:
        step = next((each.id for each in history.steps() if each.unsure and not each.undone), None)
        if not step:
            raise TykeError(f"Nothing that changed beside a job is left to undo in {root}.")
    if args.list or args.diff:
        if text := _table(history) if args.list else history.diff(step=step, ignored=args.ignored):
            redact = Secrets(keys=Settings(root).provider_keys()).redact
            print(escape_controls(redact(text)), end="")
        else:
            print(escape_controls(nothing), file=sys.stderr)
    elif report := history.undo(step):
        print(escape_controls(str(report)))
    elif any(each.unsure and not each.undone for each in history.steps()):
        raise TykeError("Files changed while a job ran, by it or by you. To undo that, add --jobs.")
    else:
        raise TykeError(nothing)
    return 0


def _table(history: UndoHistory) -> str:
    return "".join(
        f"{time.strftime('%Y-%m-%d %H:%M', time.localtime(step.started))}  "
        f"{len(step.paths):>5,} {'undone ' if step.undone else 'changed'}  {step.label}"
        f"{' (beside its job: see --jobs)' if step.unsure else ''}\n"
        for step in history.steps()
    )
