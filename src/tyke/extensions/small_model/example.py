"""Worked uses of tools, from which a small model learns them, and the action that each makes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from tyke.core.messages import Json, ToolCall, call_id
from tyke.core.model import ToolSpec

# The kinds of task. A plan is one of them followed by its steps: "change copy delete". The words
# matter: without "how", or with "do" for "change", asking how to delete a file gets it deleted.
QUESTION, ORDER, HOW_TO = KINDS = "answer", "change", "how"
LOOK = "look"  # the step that any action of that kind serves
REPLY = "reply"  # what a model may write at a step that is no action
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


@dataclass(frozen=True)
class Action:
    tool: ToolSpec
    example: Example
    taught: bool  # the example is a real one, and no stand-in

    @property
    def name(self) -> str:
        return self.example.action

    @property
    def kind(self) -> ActionKind:
        return self.example.kind

    @property
    def hints(self) -> Mapping[str, str]:
        return {**self.tool.hints, **self.example.hints}

    @property
    def line_key(self) -> str:
        """The argument that names a line, if it has one."""
        return next((key for key, hint in self.hints.items() if hint == "line"), "")

    def call(self, args: Json) -> ToolCall:
        return ToolCall(call_id(), self.tool.name, args | self.example.fixed)


def actions_of(
    tools: Sequence[ToolSpec], examples_of: Callable[[ToolSpec], Sequence[Example]]
) -> dict[str, Action]:
    """A tool without examples, such as a user's function, is one action under its own name."""
    taken = {REPLY, LOOK, *KINDS}
    own = {tool.name for tool in tools if not examples_of(tool)}
    actions = {}
    for tool in tools:
        examples = examples_of(tool)
        for example in examples or [Example(tool.name, "call")]:
            name = example.action
            while name in taken or (examples and name in own):
                name += "_"
            taken.add(name)
            actions[name] = Action(tool, replace(example, action=name), taught=bool(examples))
    return actions
