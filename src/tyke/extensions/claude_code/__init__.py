"""Applies the allow rules and hooks of the `.claude` folders that the person has trusted."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from tyke.core.errors import ApprovalError
from tyke.core.events import Notice, Question
from tyke.core.messages import Message, ToolCall, ToolResult
from tyke.core.model import Request, Send
from tyke.core.text import listed, truncate
from tyke.extensions.claude_code import approval, hooks, settings
from tyke.extensions.claude_code.hooks import HookAnswer, Use
from tyke.extensions.claude_code.settings import ClaudeSettings, Hook
from tyke.safety import trust
from tyke.safety.permissions import Permissions
from tyke.tools.base import ToolContext
from tyke.tools.extension import Extension
from tyke.tools.load_errors import warn_once

AFTER = {"ok": "PostToolUse", "error": "PostToolUseFailure"}
MOST_TEXT = 10_000  # bytes of a hook's message


class ClaudeCode(Extension):
    """Deny and ask rules need no trust, so they are in the workspace's permissions already."""

    def __init__(self, folders: Sequence[Path], root: Path) -> None:
        self._found, self._root = [settings.load(folder, root) for folder in folders], root
        self._hooks: dict[Hook, ClaudeSettings] = {}
        self._lock = threading.Lock()  # reads run side by side, and hooks one at a time
        self._context: dict[str, list[str]] = {}  # what hooks said before each call, by its id
        self._stop = ""

    def open(self, context: ToolContext) -> AbstractContextManager[object]:
        # A project can switch its own hooks off, but not the user's.
        all_off = any(found.users and found.hooks_off for found in self._found)
        for found in self._found:
            if not context.dry_run:
                _report(found, context)
            if not (found.rules.allow or found.hooks):
                continue
            if _trusted(found, context):
                context.trusted_rules.append(Permissions(allow=found.rules.allow))
                if not (all_off or found.hooks_off):
                    self._hooks |= dict.fromkeys(found.hooks, found)
        return nullcontext()

    def reply(self, context: ToolContext, request: Request, send: Send) -> Message:
        if self._stop:  # raised here, once every call has its result
            raise ApprovalError(f"A hook stopped the run: {self._stop}")
        return send(request, context.run)

    def before_call(self, context: ToolContext, call: ToolCall) -> str | None:
        if self._stop:
            return f"Not run, as a hook stopped the run: {self._stop}"
        verdicts = self._run("PreToolUse", context, call, None)
        if reason := _joined(verdict.block for verdict in verdicts) or self._stop:
            return f"Refused by a hook, so nothing was done. {reason}"
        self._context[call.id] = [verdict.context for verdict in verdicts]
        reason = _joined(verdict.ask for verdict in verdicts)
        return _confirm(context, call, reason) if reason else None

    def after_call(self, context: ToolContext, call: ToolCall, result: ToolResult) -> ToolResult:
        messages = self._context.pop(call.id, [])
        for verdict in self._run(AFTER.get(result.status, ""), context, call, result):
            messages += [verdict.block, verdict.context]
        said = _joined(messages)
        return replace(result, text=f"{result.text}\nA hook says: {said}") if said else result

    def _run(
        self, event: str, context: ToolContext, call: ToolCall, result: ToolResult | None
    ) -> list[HookAnswer]:
        waiting = [hook for hook in self._hooks if hook.event == event]
        if not waiting or context.mode == "preview":
            return []
        verdicts, room = [], min(MOST_TEXT, context.room // 2)
        for use in hooks.uses(context, call, result):
            for hook in (hook for hook in waiting if use.selects(hook, self._root)):
                with self._lock, _under_undo(context, use, result):
                    verdict = self._answer(hook, use, context, result)
                verdict = HookAnswer(
                    *(truncate(context.run.redact(text), room) for text in verdict)
                )
                self._stop = self._stop or verdict.stop
                if verdict.notice:
                    context.run.emit(Notice(verdict.notice, "warn"))
                verdicts.append(verdict)
        return verdicts

    def _answer(
        self, hook: Hook, use: Use, context: ToolContext, result: ToolResult | None
    ) -> HookAnswer:
        found = self._hooks[hook]
        if not (before := approval.claim(found)).trusted:
            return HookAnswer(
                stop=f"The files of {found.folder} have changed since you trusted them."
            )
        verdict = hooks.run(hook, use, context, result)
        # Hooks keep state beside their scripts. What a trusted program wrote is trusted too.
        if (after := approval.claim(found)) != before:
            after.record("yes")
        return verdict


def _joined(texts: Iterable[str]) -> str:
    return "\n".join(dict.fromkeys(filter(None, texts)))


def _trusted(found: ClaudeSettings, context: ToolContext) -> bool:
    claim, run = approval.claim(found), context.run
    if claim.trusted or claim.declined or context.dry_run:
        return claim.trusted
    if run.ask:
        claim.put(run.ask, run.cancel)
    if not (claim.trusted or claim.declined):
        text = f"The allow rules and hooks of {found.folder} are not in use. "
        text += approval.HOW_TO_TRUST
        if not found.users or trust.first_mention(found.folder, "untrusted", claim.content):
            warn_once(context, text)
    return claim.trusted


def _report(found: ClaudeSettings, context: ToolContext) -> None:
    for problem in found.problems:
        warn_once(context, problem)
    names = listed(list(dict.fromkeys(found.unsupported)), 30)
    if names and trust.first_mention(found.folder, "unsupported", names):
        context.run.emit(Notice(f"tyke ignores these settings in {found.folder}: {names}.", "warn"))


def _confirm(context: ToolContext, call: ToolCall, reason: str) -> str | None:
    """The refusal, unless the person agrees to a call that a hook wants them to see."""
    if not context.run.ask:
        return f"Refused: a hook wants the user to agree, and nobody is there to ask. {reason}"
    shown = context.run.redact("\n".join(f"{key}: {value}" for key, value in call.args.items()))
    title = f"Call {call.name}, though a hook asks you to check it"
    answer = context.run.ask(Question(title, f"{reason}\n{shown}", call_id=call.id))
    context.run.cancel.check()
    if answer.choice in ("no", "skip"):
        return f"Refused, so nothing was done. The user said no. {answer.text}".strip()
    return None


@contextmanager
def _under_undo(context: ToolContext, use: Use, result: ToolResult | None) -> Iterator[None]:
    """What a formatter does to a file that the call changed is part of the same undo step."""
    changed = result and result.changed and use.tool in hooks.FILE_TOOLS
    if step := context.step() if context.step and changed else None:
        step.before([Path(use.input["file_path"])], context.run)
    try:
        yield
    finally:
        if step:
            step.after(git=False)
