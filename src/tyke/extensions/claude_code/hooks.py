"""Runs a hook on a tool call, with the input and the exit codes that Claude Code defines."""

import json
import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tyke.core.errors import ToolError
from tyke.core.messages import Json, ToolCall, ToolResult
from tyke.core.text import truncate
from tyke.extensions.claude_code.settings import Hook
from tyke.safety import process
from tyke.safety.plan import Plan
from tyke.safety.policy import Effect
from tyke.tools.arguments import fit
from tyke.tools.base import ToolContext
from tyke.tools.catalog import BUILT_IN
from tyke.tools.locate import expand, is_pattern, locate

# Each tool is shown as the nearest of Claude Code's, so that a guard on Write also sees a move.
TOOLS = {
    "bash": "Bash",
    "read_file": "Read",
    "query_table": "Read",
    **dict.fromkeys(("edit_file", "patch"), "Edit"),
    **dict.fromkeys("write_file delete_file move_file copy_file download_file".split(), "Write"),
    "list_files": "Glob",
    **dict.fromkeys(("grep", "search_files"), "Grep"),
    **dict.fromkeys(("fetch_url", "scrape_page"), "WebFetch"),
    "search_web": "WebSearch",
    "todo": "TodoWrite",
    "load_skill": "Skill",
}
FILE_TOOLS = ("Read", "Edit", "Write")
PARAMETERS = {"old_text": "old_string", "new_text": "new_string", "background": "run_in_background"}
MODES = {"plan": "plan", "auto": "acceptEdits", "yolo": "bypassPermissions"}
BLOCK = 2  # the one exit code that refuses a call
NOT_STARTED = 126  # from here up, the shell could not run it, or a signal ended it
MOST_OUTPUT = 1_000_000
# Gives the command its input, and keeps its stderr apart from its stdout.
LAUNCH = 'exec <"$1" 2>"$2"; exec "$0" -c "$3"'


class Use(NamedTuple):
    """A call, or its part on one file, as a hook sees it."""

    tool: str
    input: Json
    own_name: str  # tyke's name for the tool, which a matcher may use too

    def selects(self, hook: Hook, root: Path) -> bool:
        if not (hook.matches(self.tool) or hook.matches(self.own_name)):
            return False
        if not hook.condition:
            return True
        if "file_path" in self.input:
            path, writing = Path(self.input["file_path"]), self.tool != "Read"
            return hook.condition.covers(path, root, writing=writing, tool=self.own_name)
        command, url = (str(self.input.get(key, "")) for key in ("command", "url"))
        effect: Effect = "shell" if command else "read"
        plan = Plan(effect, str, tool=self.own_name, command=command, url=url)
        return hook.condition.names_call(plan)


class HookAnswer(NamedTuple):
    """What a hook answered. Each field is empty, or a message."""

    block: str = ""  # for the model
    ask: str = ""  # for the person, who must agree to the call
    context: str = ""  # for the model, with the result
    notice: str = ""  # for the person
    stop: str = ""  # the run is to end


def uses(context: ToolContext, call: ToolCall, result: ToolResult | None = None) -> list[Use]:
    """One for each file of the call. After it, those are the files that it really changed."""
    tool, args = context.tools().get(call.name), call.args
    try:
        args = fit(args, tool.spec) if tool else args  # as the tool will get them
        name = TOOLS.get(call.name, call.name)
        if call.name not in BUILT_IN:
            return [Use(name, args, call.name)]
        args = {PARAMETERS.get(key, key): value for key, value in args.items()}
        if name not in FILE_TOOLS:
            return [Use(name, args, call.name)]
        named = [args.pop(key) for key in ("path", "to") if key in args]
        if result and result.changed:
            paths = [
                path for path in map(context.workspace.resolve, result.changed) if path.exists()
            ]
        else:
            paths = _files(context, named[-1:] if call.name == "copy_file" else named)
    except ToolError:  # the executor will refuse it for the same reason
        return []
    return [Use(name, {"file_path": str(path), **args}, call.name) for path in paths]


def file_uses(path: Path, *, writing: bool) -> list[Use]:
    """The forms in which a hook may know a use of a file that no call names as such."""
    file = {"file_path": str(path)}
    if not writing:
        return [Use("Read", file, "read_file")]
    return [
        Use("Write", file | {"content": ""}, "write_file"),
        Use("Edit", file | {"old_string": "", "new_string": ""}, "edit_file"),
    ]


def run(hook: Hook, use: Use, context: ToolContext, result: ToolResult | None) -> HookAnswer:
    conversation = context.run.conversation
    event = {
        "session_id": conversation.header.get("id", ""),
        "transcript_path": str(conversation.path or ""),
        "cwd": str(context.workspace.root),
        "permission_mode": MODES.get(context.mode, "default"),
        "hook_event_name": hook.event,
        "tool_name": use.tool,
        "tool_input": use.input,
        "tool_use_id": context.call_id,
    }
    if result and result.status != "ok":
        event["error"] = result.text
    elif result:
        response = {"success": True, "stdout": result.text, "stderr": ""}
        file = {"filePath": use.input["file_path"]} if "file_path" in use.input else {}
        event["tool_response"] = response | file
    code, stdout, stderr = _execute(hook, event, context)
    if code == BLOCK:
        return HookAnswer(block=stderr or "It gave no reason.")
    if code != 0:
        how = f"took over {hook.timeout:g} s" if code is None else f"failed with exit code {code}"
        failure = f"The hook `{hook.command}` {how}. {truncate(stderr, 500)}".strip()
        # Claude Code lets a call through after a plain failure, and `grep -q x && exit 2` needs it.
        if hook.guards and (code is None or not 0 < code < NOT_STARTED):
            return HookAnswer(block=failure, stop=failure)
        return HookAnswer(block=failure) if hook.must_succeed else HookAnswer(notice=failure)
    with suppress(ValueError, RecursionError):  # output that is not JSON means nothing
        if isinstance(answer := json.loads(stdout), dict):
            return _verdict(answer, use)
    return HookAnswer()


def _files(context: ToolContext, names: Sequence[str]) -> list[Path]:
    """What the paths of a call stand for, with globs expanded."""
    workspace, found = context.workspace, []
    for name in names:
        found.append(locate(workspace, name))
        if is_pattern(workspace, name):
            with suppress(ToolError):  # the target of a move matches nothing yet
                found[-1:] = [match.path for match in expand(workspace, name)[0]]
    return list(dict.fromkeys(found))


def _execute(hook: Hook, event: Json, context: ToolContext) -> tuple[int | None, str, str]:
    if hook.kind != "command":
        return NOT_STARTED, "", "tyke runs only hooks of the type command."
    output = bytearray()

    def hear(text: str) -> None:
        output.extend(text.encode()[: MOST_OUTPUT - len(output)])

    shell = shutil.which("bash") or "/bin/sh"
    with tempfile.TemporaryDirectory(prefix="tyke-hook-", ignore_cleanup_errors=True) as folder:
        stdin, stderr = Path(folder, "stdin"), Path(folder, "stderr")
        stdin.write_bytes(json.dumps(event, ensure_ascii=False).encode(errors="replace"))
        try:
            code = process.run(
                [shell, "-c", LAUNCH, shell, str(stdin), str(stderr), hook.command],
                hook.project,
                {**os.environ, "CLAUDE_PROJECT_DIR": str(hook.project)},
                hear,
                context.run.cancel,
                timeout=hook.timeout,
                leave_jobs=True,
            )
        except ToolError as error:
            return NOT_STARTED, "", str(error)
        if code is None:
            return None, "", ""
        if not stderr.exists():  # as with the bash.exe of a Windows that has no Linux installed
            return NOT_STARTED, "", output.decode(errors="replace")
        with stderr.open(encoding="utf-8", errors="replace") as file:
            return code, output.decode(errors="replace"), file.read(MOST_OUTPUT).strip()


def _verdict(answer: Json, use: Use) -> HookAnswer:
    specific = answer.get("hookSpecificOutput")
    specific = specific if isinstance(specific, dict) else {}
    decision = specific.get("permissionDecision") or answer.get("decision")
    reason = specific.get("permissionDecisionReason") or answer.get("reason")
    reason = str(reason or "It gave no reason.")
    block = reason if decision in ("deny", "block") else ""
    updated = specific.get("updatedInput")
    if not block and isinstance(updated, dict) and use.input | updated != use.input:
        block = f"Make the call again with these arguments: {json.dumps(updated)}"
    stopped = answer.get("continue") is False
    return HookAnswer(
        block,
        ask=reason if decision == "ask" else "",
        context=str(specific.get("additionalContext") or ""),
        notice=str(answer.get("systemMessage") or ""),
        stop=str(answer.get("stopReason") or reason) if stopped else "",
    )
