"""`tyke redo`: makes the changes of the run that was last undone again."""

from argparse import ArgumentParser, Namespace

from tyke.core.errors import TykeError
from tyke.core.program import command
from tyke.core.text import escape_controls
from tyke.frontends.cli.undo import add_workspace, workspace
from tyke.safety.undo import UndoHistory


def add_arguments(parser: ArgumentParser) -> None:
    add_workspace(parser)


def main(args: Namespace) -> int:
    root = workspace(args)
    if not (report := UndoHistory(root).redo()):
        raise TykeError(f"Nothing to redo in {root}. ({command('undo')} --list shows its runs)")
    print(escape_controls(str(report)))
    return 0
