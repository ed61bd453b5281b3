"""The actions that a model can plan and take: one for each example of a tool."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from tyke.core.messages import Json, ToolCall, call_id
from tyke.core.model import ToolSpec
from tyke.extensions.small_model import RunGuide
from tyke.extensions.small_model.example import KINDS, LOOK, ActionKind, Example

REPLY = "reply"  # what a model may write at a step that is no action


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


def actions_of(tools: Sequence[ToolSpec], guide: RunGuide) -> dict[str, Action]:
    """A tool without examples, such as a user's function, is one action under its own name."""
    taken = {REPLY, LOOK, *KINDS}
    own = {tool.name for tool in tools if not guide.examples(tool)}
    actions = {}
    for tool in tools:
        examples = guide.examples(tool)
        for example in examples or [Example(tool.name, "call")]:
            name = example.action
            while name in taken or (examples and name in own):
                name += "_"
            taken.add(name)
            actions[name] = Action(tool, replace(example, action=name), taught=bool(examples))
    return actions
