"""A worked use of a tool, from which a small model learns when and how to call it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from tyke.core.messages import Json

# The kinds of task. A plan is one of them followed by its steps: "change copy delete". The words
# matter: without "how", or with "do" for "change", asking how to delete a file gets it deleted.
QUESTION, ORDER, HOW_TO = KINDS = "answer", "change", "how"
LOOK = "look"  # the step that any action of that kind serves
SORTING = "questions and orders"  # the prompt section that teaches the kinds, in unguided modes

# The sources of the Context parts that make up a first look.
FILE, TABLE, PASSAGES, LISTING = FIRST_LOOK = (
    "look:file",  # numbered lines: all of a small file, or the best of a longer one
    "look:table",
    "look:passages",
    "look:listing",
)

ActionKind = Literal[
    "look",  # reads the workspace
    "compute",  # works out a figure
    "change",  # changes files, and its result says how in words that a person can read
    "call",  # anything else
]


@dataclass(frozen=True)
class Example:
    """A tool with several uses has an example for each."""

    action: str  # one word for this use, by which plans and calls name it
    kind: ActionKind
    task: str = ""
    args: Json | None = None  # right for `task`; the model writes these keys. None: any
    fixed: Json = field(default_factory=dict)  # arguments that this use always has
    plans: Mapping[str, str] = field(default_factory=dict)  # more tasks, each with its plan
    about: str = ""  # a few words that tell it from other actions, if its name does not
    shown: str = ""  # what a first look would have shown for `task`
    sees: tuple[str, ...] = FIRST_LOOK  # the parts of a first look that are of use to it
    follows: str = ""  # a part of the first look that cannot be answered from without this call
    last_resort: bool = False  # it is tried before an answer that nothing shown supports
    online: bool = False  # it needs a web address, so it is planned only if one has come up
    destroys: bool = False  # it removes what `path` names
    milder: str = ""  # an action to offer as well, if the task speaks of what is in the file
    wider: str = ""  # the action to take if the task names no file
    instead: str = ""  # the action to take if this one needs numbered lines, and none were shown
    hints: Mapping[str, str] = field(default_factory=dict)  # in place of the tool's own
