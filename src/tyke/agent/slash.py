"""Turns `/name arguments` into the prompt of a command that is kept in `.claude`."""

import re
from dataclasses import replace
from functools import partial

from tyke.agent.session import Session
from tyke.core.errors import ApprovalError
from tyke.core.events import Notice, RunIO
from tyke.core.messages import ToolCall, call_id
from tyke.extensions.claude_code import approval, settings, slash_commands
from tyke.safety import trust


def expand(session: Session, line: str, io: RunIO, *, dry_run: bool = False) -> str:
    """What to send for `line`: itself, unless it names a command.

    A project's shell lines run only once it is trusted, and none runs in a `dry_run`.
    """
    found = re.fullmatch(rf"(?s)/({slash_commands.NAME})(?:\s+(.*))?", line.strip())
    command = found and slash_commands.discover(session.workspace).get(found[1].lower())
    if not found or not command:
        return line

    if dry_run:
        return command.prompt(
            found[2] or "", "(the output of `{}`)".format, session.gate(replace(io, ask=None))
        )
    header, body = command.read()
    ignored = ", ".join(key for key in slash_commands.UNSUPPORTED if key in header)
    if ignored and trust.first_mention(command.path, "unsupported", ignored):
        io.emit(Notice(f"tyke ignores these keys of /{command.name}: {ignored}.", "warn"))
    if command.reader.repository and slash_commands.shell_lines(body):
        root = session.workspace.root
        if io.ask and not (claim := approval.claim(settings.load(command.folder, root))).trusted:
            claim.put(io.ask, io.cancel)
        # Read afresh, since the files may have changed while the question was open.
        if not approval.claim(settings.load(command.folder, root)).trusted:
            raise ApprovalError(
                f"/{command.name} runs commands, and {command.folder} is not trusted. "
                + approval.HOW_TO_TRUST
            )
    return command.prompt(found[2] or "", partial(_output, session, io), session.gate(io))


def _output(session: Session, io: RunIO, line: str) -> str:
    """The line is a call of `bash`, so the rules, the hooks and the sandbox all apply to it."""
    session = session.with_options(tools=("bash",))
    io.emit(Notice(session.redact(f"$ {line}")))
    with session.open_run(io.emit, io.ask, io.cancel) as (opened, run):
        run.direct = True
        call = ToolCall(call_id(), "bash", {"command": line})
        result = opened.dispatch(call, run, preview=False)
    if result.status not in ("ok", "error"):
        raise ApprovalError(f"Nothing was sent, as that command did not run. {result.text}")
    return result.text
