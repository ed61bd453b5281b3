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
from tyke.safety.policy import ALLOWED, Ruling, strictest
from tyke.tools.base import ToolContext
from tyke.tools.extension import Extension
from tyke.tools.load_errors import warn_once

AFTER = {"ok": "PostToolUse", "error": "PostToolUseFailure"}
READERS = ("Read", "Grep", "Glob")  # these run even in preview mode
MOST_TEXT = 10_000  # bytes of a hook's message


class ClaudeCode(Extension):
    """Deny and ask rules need no trust, so they are in the workspace's permissions already."""

    def __init__(self, folders: Sequence[Path], root: Path) -> None:
        self._found, self._root = [settings.load(folder, root) for folder in folders], root
        self._hooks: dict[Hook, ClaudeSettings] = {}
        self._lock = threading.Lock()  # reads run side by side, and hooks one at a time
        self._context: dict[str, list[str]] = {}  # what hooks said before each call, by its id
        # By a call's id: what each hook said of reading, or of writing, each file.
        self._rulings: dict[str, dict[tuple[Hook, str, bool], Ruling]] = {}
        self._stop = ""

    def open(self, context: ToolContext) -> AbstractContextManager[object]:
        # A project can switch its own hooks off, but not the user's.
        all_off = any(found.users and found.hooks_off for found in self._found)
        for found in self._found:
            if not context.dry_run:
                _report(found, context)
            if not (found.rules.allow or found.hooks):
                continue
            usable = [] if all_off or found.hooks_off else found.hooks
            if _trusted(found, context):
                context.trusted_rules.append(Permissions(allow=found.rules.allow))
                self._hooks |= dict.fromkeys(usable, found)
            elif any(hook.guards for hook in found.hooks) and approval.claim(found).lapsed:
                self._stop = _changed(found)
        if self._stop or any(hook.guards for hook in self._hooks):
            context.guards.append(self)
        return nullcontext()

    def ruling(self, context: ToolContext, path: Path, *, writing: bool) -> Ruling:
        """Asks each hook that this call has not yet shown the file to."""
        known, rulings = self._rulings.setdefault(context.call_id, {}), []
        # What may not be read may not be written either: an edit shows text, and a move frees it.
        ways = [False] if path.is_file() or not (writing or path.is_dir()) else []
        for way in [*ways, True] if writing and not path.is_dir() else ways:
            for hook in (hook for hook in self._hooks if hook.guards and not self._stop):
                forms = hooks.file_uses(path, writing=way)
                use = next((use for use in forms if self._selects(use, hook, context)), None)
                if use and (hook, str(path), way) not in known:
                    answer = self._ask(hook, use, context, None)
                    known[hook, str(path), way] = _ruling(answer)
                rulings.append(known.get((hook, str(path), way), ALLOWED))
        if self._stop:
            return Ruling("deny", f"A hook stopped the run: {self._stop}")
        return strictest(rulings)

    def guards_reads(self) -> bool:
        return any(_matches(hook, "Read", "read_file") for hook in self._hooks)

    def misses_commands(self, *, writing: bool) -> bool:
        names = ["Read", "read_file"]
        if writing:
            names += ["Edit", "Write", "edit_file", "write_file"]
        blind = (hook for hook in self._hooks if not _matches(hook, "Bash", "bash"))
        return any(_matches(hook, *names) for hook in blind)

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
        self._rulings.pop(call.id, None)
        for verdict in self._run(AFTER.get(result.status, ""), context, call, result):
            messages += [verdict.block, verdict.context]
        said = _joined(messages)
        return replace(result, text=f"{result.text}\nA hook says: {said}") if said else result

    def _selects(self, use: Use, hook: Hook, context: ToolContext) -> bool:
        return any(use.selects(hook, root) for root in (self._root, *context.workspace.added))

    def _run(
        self, event: str, context: ToolContext, call: ToolCall, result: ToolResult | None
    ) -> list[HookAnswer]:
        waiting = [hook for hook in self._hooks if hook.event == event]
        if not waiting:
            return []
        verdicts = []
        for use in hooks.uses(context, call, result):
            if context.mode == "preview" and (result or use.tool not in READERS):
                continue
            for hook in (hook for hook in waiting if self._selects(use, hook, context)):
                verdicts.append(self._ask(hook, use, context, result))
                if hook.guards and "file_path" in use.input:  # its answer is acted on at once
                    seen = hook, use.input["file_path"], use.tool != "Read"
                    self._rulings.setdefault(call.id, {})[seen] = ALLOWED
        return verdicts

    def _ask(
        self, hook: Hook, use: Use, context: ToolContext, result: ToolResult | None
    ) -> HookAnswer:
        with self._lock, _under_undo(context, use, result):
            verdict = self._answer(hook, use, context, result)
        room = min(MOST_TEXT, context.room // 2)
        verdict = HookAnswer(*(truncate(context.run.redact(text), room) for text in verdict))
        self._stop = self._stop or verdict.stop
        if verdict.notice:
            context.run.emit(Notice(verdict.notice, "warn"))
        return verdict

    def _answer(
        self, hook: Hook, use: Use, context: ToolContext, result: ToolResult | None
    ) -> HookAnswer:
        found = self._hooks[hook]
        if not (before := approval.claim(found)).trusted:
            return HookAnswer(stop=_changed(found))
        verdict = hooks.run(hook, use, context, result)
        # Hooks keep state beside their scripts. What a trusted program wrote is trusted too.
        if (after := approval.claim(found)) != before:
            after.record("yes")
        return verdict


def _matches(hook: Hook, *names: str) -> bool:
    return hook.guards and any(map(hook.matches, names))


def _ruling(answer: HookAnswer) -> Ruling:
    if answer.block:
        return Ruling("deny", f"A hook refuses it: {answer.block}")
    if answer.ask:
        return Ruling("always_ask", f"A hook asks you to check it: {answer.ask}")
    return ALLOWED


def _changed(found: ClaudeSettings) -> str:
    cause = f"The files of {found.folder} have changed since you trusted them."
    return f"{cause} {approval.HOW_TO_TRUST}"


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
