"""What a tool says that it would do, before anything is done."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from tyke.core.messages import Image
from tyke.safety.policy import Effect

Right = Literal["git", "net"]  # what the sandbox can grant a command: .git, or the network

TIMEOUT = 30.0


@dataclass(frozen=True, eq=False, repr=False)
class ToolOutput:
    """A result that is more than its text."""

    text: str
    display: str = ""  # for the screen
    failed: bool = False
    images: tuple[Image, ...] = ()
    empty: bool = False  # a search or query that found nothing
    pending: bool = False  # the work that it reports on is still going on
    git_sealed: bool = False  # the sandbox kept the repository read-only throughout
    pictures: tuple[Image, ...] = ()  # for the screen, and never sent to a model
    data: object = None  # what `text` was made from


class Change(NamedTuple):
    """New content for one file."""

    path: Path
    name: str  # as it is shown
    old: bytes | None  # None for a new file
    new: bytes


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """What a call would read, write or run, and the function that does it."""

    effect: Effect
    run: Callable[[], "str | ToolOutput"]  # raises ToolError to fail
    title: str = ""  # the question, without its mark: "Edit a.txt"
    detail: str = ""  # the diff, command or request shown with it
    reads: tuple[Path, ...] = ()  # resolved by Workspace.resolve
    writes: tuple[Path, ...] = ()
    saves: tuple[Path, ...] = ()  # files of tyke's own choosing: undo covers them, unjudged
    confined: bool = False  # a shell plan that runs in a sandbox
    scope: str = ""  # what one approval covers, such as a host; else the tool
    timeout: float | None = TIMEOUT  # None: `run` keeps its own time and watches the token
    advice: str = ""  # how to get the rest of a clipped result
    kind: Literal["diff", "text"] = "text"  # what `detail` is
    changes: tuple[Change, ...] = ()  # both sides of that diff, for an editor
    # What permission rules are matched against.
    tool: str = ""  # the executor fills it in
    command: str = ""  # the shell line that it runs
    background: bool = False  # it goes on after the call
    url: str = ""  # the address that it reaches
    rights: tuple[Right, ...] = ()  # that it runs with, beyond what the mode gives
    again: bool = False  # it repeats a command that failed, so no rule spares the question
    needs_approval: bool = False  # it is asked about every time, in every mode
