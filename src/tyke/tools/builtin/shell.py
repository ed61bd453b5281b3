"""The bash tool: which rights a command gets, how it runs, and what the model is told of it."""

from __future__ import annotations

import sys
from collections.abc import Set
from dataclasses import replace
from typing import TYPE_CHECKING

from tyke.core.errors import ToolError
from tyke.core.events import Notice
from tyke.safety.plan import Plan, Right, ToolOutput
from tyke.tools.approval import Refused, require_approval, rules_in_force
from tyke.tools.base import ToolContext

if TYPE_CHECKING:
    from tyke.safety.sandbox import Ended
    from tyke.safety.sandbox.shell import StandIn

SECONDS = 120
MOST_SECONDS = 3600
UNCONFINED = "No sandbox can start here, so commands run unconfined. See `tyke doctor`."
DETACHED = "What was started with & ended with the command. To keep it running, use background."
ARCHIVERS = {"tar", "bsdtar", "cpio", "pax", "zip", "7z", "rsync"}
GRANTS: dict[Right, str] = {"git": "write to .git", "net": "use the network"}


def bash(
    context: ToolContext, command: str, timeout: int = SECONDS, background: bool = False
) -> Plan:
    """Run a shell command. For a server, set background."""
    return command_plan(context, command, timeout, background=background)


def command_plan(
    context: ToolContext, command: str, timeout: float = SECONDS, *, background: bool = False
) -> Plan:
    """The plan that runs `command` in the workspace, for up to `timeout` seconds or as a job."""
    from tyke.safety.commands import parse
    from tyke.tools.builtin import jobs
    from tyke.tools.builtin.capture import ADVICE

    if not command.strip():
        raise ToolError("The command is empty. Give one, such as ls.")
    seconds = min(timeout, MOST_SECONDS) if timeout and timeout > 0 else SECONDS
    background = background or (parse(command).ends_detached and sys.platform != "win32")
    standing = standing_rights(context)
    wanted = _wanted_rights(context, command, background) - standing
    plan = Plan(
        "shell",
        str,
        detail=command,
        confined=context.shell().confined,
        timeout=None,
        advice=ADVICE,
        command=command,
        background=background,
    )
    # With nobody to ask, a command that no rule covers runs without the right, and is told so.
    rules = rules_in_force(context)
    can_get = context.run.ask or (rules and rules.allows(plan, "command", context.workspace.root))
    granted = _grantable(context, wanted) if can_get else ()
    held = standing | {*granted}

    def run() -> ToolOutput:
        warn_if_unconfined(context)
        _learn_history(context, command)
        if background:
            output = jobs.start(context, command, held, wanted)
            return replace(output, git_sealed=_git_sealed(context, held))
        return _run(context, plan, seconds, held, wanted)

    title = "Start a background job" if background else "Run a command"
    return replace(plan, run=run, title=_title(title, granted), rights=granted)


def describe_sandbox(context: ToolContext) -> str:
    """What commands can do here and now, for the model to be told before it runs any."""
    from tyke.safety.process import shell_name

    shell, held = context.shell(), standing_rights(context)
    if not shell.confined:
        return f"Commands run in {shell_name()}, with no sandbox."
    if context.mode == "plan":
        files = "is read-only but for $TMPDIR"
    else:
        files = "writes only to the workspace and $TMPDIR"
    network = "has the network" if "net" in held else "has no network"
    text = f"Commands run in {shell_name()}, in a sandbox that {files} and {network}."
    closed = {right for right in GRANTS if right not in held}
    closed -= set() if _has_repository(context) else {"git"}
    if not (asked := " or ".join(GRANTS[right] for right in _grantable(context, closed))):
        return text
    if context.run.ask:
        return f"{text} The user is asked when a command needs to {asked}, so just run it."
    return f"{text} A command can {asked} only if the user's rules allow it."


def standing_rights(context: ToolContext) -> set[Right]:
    """Yolo opens the workspace's own repository unasked, but not one that encloses it."""
    from tyke.safety.sandbox.rules import git_folders, owns_repository

    roots = context.workspace.roots
    enclosed = any(git_folders(root) and not owns_repository(root) for root in roots)
    held: dict[Right, bool] = {
        "net": context.shell().allow_net,
        "git": context.mode == "yolo" and any(map(owns_repository, roots)) and not enclosed,
    }
    return {right for right in held if held[right]}


def warn_if_unconfined(context: ToolContext) -> None:
    shell, conversation = context.shell(), context.run.conversation
    unasked = context.mode == "yolo" and shell.wanted and not shell.confined
    if unasked and not conversation.state.get("warned unconfined"):
        conversation.remember("warned unconfined", True)
        context.run.emit(Notice(UNCONFINED, "warn"))


def report(text: str, ended: Ended, seconds: float) -> ToolOutput:
    lines = [text.rstrip()]
    if ended.code is None:
        lines.append(f"[timed out after {seconds:g} s]")
    elif ended.code:
        lines.append(f"[exit {ended.code}]")
    failed = ended.code != 0 or bool(ended.blocked)
    text = "\n".join(filter(None, [*lines, ended.taken_back]))
    return ToolOutput(text or "Done, with no output.", failed=failed)


def _wanted_rights(context: ToolContext, command: str, background: bool) -> set[Right]:
    """What `command` is known to need from the sandbox."""
    from tyke.safety import commands, rights
    from tyke.tools.builtin.jobs import beside_jobs

    shell, rules = context.shell(), rules_in_force(context)
    if not shell.confined:
        return set()
    needs = rights.needs(commands.parse(command))
    wanted = rules.needs(command) if rules else set()
    if "git" in needs and _has_repository(context):
        wanted.add("git")
    if "net" in needs or ("loopback" in needs and not beside_jobs(context.resources)):
        wanted.add("net")
    if background and not shell.allow_net and not shell.share_network():
        wanted.add("net")  # or it could not listen
    return wanted


def _learn_history(context: ToolContext, command: str) -> None:
    """git can show a dotenv file that was once committed, so its secrets must be known."""
    from tyke.safety.commands import parse
    from tyke.safety.known_secrets import learn_dotenv

    if any(words[0] == "git" for words in parse(command).programs):
        for text, examples in context.shell().committed_dotenvs(context.run.cancel):
            learn_dotenv(context.secrets, text, examples)


def _stand_in(context: ToolContext, command: str) -> StandIn:
    """One that can be read is given to git alone, or it could be copied as if it were the file."""
    from tyke.safety.commands import parse
    from tyke.tools.builtin.blocked import names_a_secret

    programs = parse(command).programs
    names = {words[0] for words in programs}
    if names & ARCHIVERS:
        return "locked"
    others = [words for words in programs if words[0] != "git"]
    if "git" in names and "cp" not in names and not names_a_secret(others, context.workspace):
        return "for git"
    return "device"


def _has_repository(context: ToolContext) -> bool:
    from tyke.safety.sandbox.rules import git_folders

    return any(map(git_folders, context.workspace.roots))


def _git_sealed(context: ToolContext, held: Set[Right]) -> bool:
    return context.shell().confined and "git" not in held and _has_repository(context)


def _grantable(context: ToolContext, wanted: Set[str]) -> tuple[Right, ...]:
    withheld = {*GRANTS} if context.mode == "plan" else {"net"} if context.network.offline else ()
    return tuple(right for right in GRANTS if right in wanted and right not in withheld)


def _title(action: str, granted: tuple[Right, ...]) -> str:
    grants = " and ".join(GRANTS[right] for right in granted)
    return f"{action}, and let it {grants}" if grants else action


def _run(
    context: ToolContext, plan: Plan, seconds: float, held: Set[Right], wanted: Set[Right]
) -> ToolOutput:
    """Run it. If it fails for want of a right that nobody foresaw, offer one rerun with that."""
    from tyke.safety.commands import parse
    from tyke.tools.builtin import blocked

    output, obstacles = _attempt(context, plan.command, seconds, held, wanted)
    notes = []
    if output.failed and context.run.ask and (more := _grantable(context, {*obstacles})):
        granted = tuple(right for right in GRANTS if right in more or right in held & wanted)
        title = _title("Run it again", more)
        try:
            require_approval(replace(plan, title=title, rights=granted, again=True), context)
        except Refused as refusal:
            notes.append(str(refusal))
        else:
            output, obstacles = _attempt(context, plan.command, seconds, {*held, *more}, wanted)
    blocked.announce(context, obstacles)
    line = parse(plan.command)
    if line.detaches and not any(words[0] in ("wait", "kill") for words in line.programs):
        notes.append(DETACHED)
    told = [blocked.NOTES[key] for key in obstacles]
    return replace(output, text="\n".join([output.text, *told, *notes]))


def _attempt(
    context: ToolContext, command: str, seconds: float, held: Set[Right], wanted: Set[Right]
) -> tuple[ToolOutput, list[str]]:
    from tyke.safety.process import command_line
    from tyke.tools.builtin import blocked, jobs
    from tyke.tools.builtin.capture import Capture, LiveOutput

    capture, live, readonly = Capture(context), LiveOutput(context), context.mode == "plan"

    def listen(text: str) -> None:
        capture.add(text)
        live.add(text)

    ended = context.shell().run(
        command_line(command),
        listen,
        context.run.cancel,
        timeout=seconds,
        net="net" in held,
        git="git" in held,
        readonly=readonly,
        agreed=context.agreed,
        stand_in=_stand_in(context, command),
    )
    _learn_history(context, command)  # it may have fetched more
    text = capture.text()
    beside = "net" not in held and jobs.beside_jobs(context.resources)
    attempt = blocked.Attempt(command, text, ended.code, held, wanted, readonly, beside)
    output = replace(report(text, ended, seconds), git_sealed=_git_sealed(context, held))
    return output, blocked.obstacles(attempt, context)
