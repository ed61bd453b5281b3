"""Lets a small model change no file when it was only asked a question, in any tool mode."""

from contextlib import suppress

from tyke.core.events import RunIO
from tyke.core.messages import Message, ToolCall
from tyke.core.model import Request, Send
from tyke.extensions.small_model import GuidedMode, sorting
from tyke.extensions.small_model.asking import Asker
from tyke.extensions.small_model.turn import task_index
from tyke.tools.arguments import fit
from tyke.tools.base import ToolContext


class QuestionGuard(GuidedMode):
    _latest: tuple[Send, Request] | None = None
    _verdict = ("", False)  # a message, and whether it is an order

    def reply(self, context: ToolContext, request: Request, send: Send) -> Message:
        self._latest = send, request
        return send(request, context.run)

    def read_only(self, context: ToolContext, call: ToolCall) -> bool:
        return _may_change_files(context, call) and not self._is_order(context)

    def _is_order(self, context: ToolContext) -> bool:
        if self._latest is None or self._latest[1].must_call:  # no model chose to make the call
            return True
        turn = self.runner and self.runner.turn
        if turn and turn.is_order is not None:
            return turn.is_order
        send, request = self._latest
        message = request.messages[task_index(request.messages)]
        if self._verdict[0] != (task := turn.focus.task if turn else message.words or message.text):
            asker = Asker(send, request, RunIO(ask=context.run.ask, cancel=context.run.cancel))
            acts = bool(turn) or sorting.may_act(asker, task)
            self._verdict = task, acts and sorting.is_meant(asker, task)
        return self._verdict[1]


def _may_change_files(context: ToolContext, call: ToolCall) -> bool:
    """An agent's notes in its own folder are not the person's files."""
    if tool := context.tools().get(call.name):
        with suppress(Exception):  # the executor plans it again, and reports the fault
            plan = tool.plan(context, fit(call.args, tool.spec))
            zones = {context.workspace.zone(path, writing=True) for path in plan.writes}
            return plan.effect == "shell" or bool(zones - {"agent_home"})
    return False
