"""Turns a conversation's events, live or from its log, into session updates."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from acp import schema

from tyke.core.append_only import AppendOnlyText
from tyke.core.codec import Redact
from tyke.core.conversation import Conversation
from tyke.core.encoding import decode
from tyke.core.events import Event, Notice, Progress, Question, TextDelta, ToolProgress
from tyke.core.messages import HARNESS, Image, Json, Message, Thinking, ToolCall, ToolResult
from tyke.core.text import escape_controls, truncate
from tyke.frontends.terminal.lines import amount, call_line, shorten
from tyke.safety.plan import Plan
from tyke.tools.catalog import canonical

Update = (
    schema.UserMessageChunk
    | schema.AgentMessageChunk
    | schema.AgentThoughtChunk
    | schema.ToolCallStart
    | schema.ToolCallProgress
    | schema.AgentPlanUpdate
    | schema.AvailableCommandsUpdate
    | schema.CurrentModeUpdate
    | schema.UsageUpdate
)

TOOLS: dict[schema.ToolKind, str] = {
    "read": "read_file query_table",
    "edit": "write_file edit_file patch copy_file",
    "delete": "delete_file",
    "move": "move_file",
    "search": "list_files grep search_files read_all search_web",
    "execute": "bash job check",
    "think": "todo",
    "fetch": "fetch_url scrape_page download_file",
}
KINDS = {name: kind for kind, names in TOOLS.items() for name in names.split()}
TAIL = 8_000  # characters of a running call's output, all of which each update repeats
MOST_LOCATIONS = 50
QUESTION = "question"  # begins the id of a call that stands only for a question
CallContent = (
    schema.ContentToolCallContent
    | schema.FileEditToolCallContent
    | schema.TerminalToolCallContent
    | schema.ToolCallContentSession
)

DIFF_BYTES = 4_000_000  # of old and new text in one call. Past it, the unified diff is shown


@dataclass
class OpenCall:
    id: str  # the editor's, which is unique in the session
    call: ToolCall
    plan: Plan | None = None
    output: str = ""


class Updates:
    """For the run's threads."""

    def __init__(self, conversation: Conversation, redact: Redact) -> None:
        self._conversation, self._redact = conversation, redact
        self._calls: dict[str, OpenCall] = {}  # by the model's id
        self._ids: Counter[str] = Counter()
        self._running: OpenCall | None = None
        self._latest: Plan | None = None  # a sub-agent's too
        self._todos: list[Json] = []
        self._jobs: dict[str, tuple[str, int]] = {}  # by label: the id, and the percentage told
        self._text = AppendOnlyText()

    def begin_turn(self, *, answer_only: bool = False) -> None:
        self._text, self._running = AppendOnlyText(answer_only=answer_only), None

    def live(self, event: Event) -> Iterator[Update]:
        if more := self._text.feed(event):
            yield said(more)
        match event:
            case TextDelta(words, thinking=True):
                yield schema.AgentThoughtChunk(content=_text(words))
            case Message():
                yield from map(self._announce, event.calls)
                yield from (self._result(each) for each in event.results if self._is_open(each))
                yield from self._plan() if event.results else ()
            case ToolCall(id) if id in self._calls:
                self._running = self._calls[id]
                yield schema.ToolCallProgress(tool_call_id=self._running.id, status="in_progress")
            case ToolProgress(id, words) if id in self._calls:
                yield self._output(self._calls[id], words)
            case Notice(words, "info") if self._running:  # such as a sub-agent's steps
                yield self._output(self._running, f"{words}\n")
            case Notice(words, level) if level != "debug":
                yield note(words)
            case Progress(unit=unit) if event.total and unit != "tokens":
                yield from self._job(event, event.done * 100 // event.total)

    def replayed(self, messages: list[Message]) -> Iterator[Update]:
        for message in messages:
            if message.role == "user" and message.author != HARNESS:
                self.begin_turn()
                blocks: list[Any] = [_text(message.text)] if message.text else []
                blocks += [_image(p) for p in message.parts if isinstance(p, Image)]
                yield from (schema.UserMessageChunk(content=block) for block in blocks)
            for part in message.parts:
                if isinstance(part, Thinking) and part.text:
                    yield schema.AgentThoughtChunk(content=_text(part.text))
            yield from self.live(message)
        yield from self.end_turn()
        yield from self._plan()

    def end_turn(self) -> Iterator[Update]:
        """Close what a crash or a cancelled download has left open."""
        ids = [*(each.id for each in self._calls.values()), *(id for id, _ in self._jobs.values())]
        self._calls, self._jobs, self._latest = {}, {}, None
        yield from (schema.ToolCallProgress(tool_call_id=id, status="failed") for id in ids)

    def planned(self, call: ToolCall, plan: Plan) -> Iterator[Update]:
        """The diff waits for a question or a result, since the policy may yet refuse the call."""
        self._latest = plan
        if (opened := self._calls.get(call.id)) and opened.call.name == call.name:
            opened.plan = plan
            if paths := [*dict.fromkeys((*plan.writes, *plan.reads))][:MOST_LOCATIONS]:
                locations = [schema.ToolCallLocation(path=str(path)) for path in paths]
                named = KINDS.get(plan.tool) != "search" and plan.effect != "shell"
                title = shorten(self._redact(plan.title), 120) if named else ""
                yield schema.ToolCallProgress(
                    tool_call_id=opened.id, title=title or None, locations=locations
                )

    def subject(self, question: Question) -> schema.ToolCallUpdate:
        """The call that a question is about, with all that the person needs to decide."""
        opened = self._calls.get(question.call_id)
        plan = next(
            (
                each
                for each in (opened and opened.plan, self._latest)
                if each and question.kind == "diff" and self._redact(each.detail) == question.detail
            ),
            None,
        )
        language = {"diff": "diff", "command": "sh"}.get(question.kind, "")
        title = question.title
        if question.kind == "command":  # the title replaces the call's own, and stays
            title += f": {shorten(question.detail, 120)}"
        return schema.ToolCallUpdate(
            tool_call_id=opened.id if opened else self._unique(QUESTION),
            title=title,
            kind=_kind(opened.call) if opened else "other",
            status="pending",
            content=_diffs(plan, self._redact) or _verbatim(question.detail, language),
            raw_input=opened.call.args if opened else None,
        )

    def _is_open(self, result: ToolResult) -> bool:
        return result.call_id in self._calls

    def _announce(self, call: ToolCall) -> Update:
        opened = self._calls[call.id] = OpenCall(self._unique(call.id), call)
        return schema.ToolCallStart(
            tool_call_id=opened.id,
            title=call_line(call, 120),
            kind=_kind(call),
            status="pending",
            raw_input=call.args,
        )

    def _output(self, opened: OpenCall, more: str) -> Update:
        opened.output = (opened.output + more)[-TAIL:]
        shown = _verbatim(opened.output)
        return schema.ToolCallProgress(tool_call_id=opened.id, content=shown)

    def _result(self, result: ToolResult) -> Update:
        opened, self._running = self._calls.pop(result.call_id), None
        shown = _verbatim(result.text)
        if result.display and result.status in ("ok", "preview"):
            if diffs := _diffs(opened.plan, self._redact):
                shown = diffs
            elif _kind(opened.call) in ("edit", "delete"):
                shown += _verbatim(result.display, "diff")
            elif result.status == "preview":
                shown += _verbatim(result.display)
        for image in (*result.images, *result.pictures):
            shown.append(schema.ContentToolCallContent(content=_image(image)))
        return schema.ToolCallProgress(
            tool_call_id=opened.id,
            status="completed" if result.status == "ok" else "failed",
            content=shown,
        )

    def _plan(self) -> Iterator[Update]:
        if (todos := self._conversation.state.get("todos", [])) != self._todos:
            self._todos = todos
            entries = [
                schema.PlanEntry(content=each["content"], status=each["status"], priority="medium")
                for each in todos
            ]
            yield schema.AgentPlanUpdate(entries=entries)

    def _job(self, job: Progress, percent: int) -> Iterator[Update]:
        """The protocol has no progress bar, so a long job is a call whose title changes."""
        if job.label not in self._jobs:
            self._jobs[job.label] = self._unique("download" if job.unit == "bytes" else "job"), -1
            yield schema.ToolCallStart(
                tool_call_id=self._jobs[job.label][0],
                title=job.label,
                kind="fetch" if job.unit == "bytes" else "read",
            )
        id, told = self._jobs.pop(job.label)
        if percent < 100:
            self._jobs[job.label] = id, percent
        if percent != told:
            yield schema.ToolCallProgress(
                tool_call_id=id,
                title=job.label + amount(job),
                status="in_progress" if percent < 100 else "completed",
            )

    def _unique(self, id: str) -> str:
        """Some servers number the calls of each reply from zero."""
        self._ids[id] += 1
        return id if self._ids[id] == 1 else f"{id}~{self._ids[id]}"


def said(words: str) -> Update:
    return schema.AgentMessageChunk(content=_text(words))


def note(words: str) -> Update:
    """Words of tyke's own, set off from the agent's as a quotation."""
    return said("\n\n" + "".join(f"> {line}\n" for line in words.splitlines()) + "\n")


def _kind(call: ToolCall) -> schema.ToolKind:
    return KINDS.get(canonical(call.name), "other")


def _text(words: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=words)


def _image(part: Image) -> schema.ImageContentBlock:
    return schema.ImageContentBlock(data=part.data, mime_type=part.media_type)


def _verbatim(words: str, language: str = "") -> list[CallContent]:
    """Editors read text as Markdown, so it goes in a fence that it cannot close."""
    if not words.strip():
        return []
    words = escape_controls(truncate(words, DIFF_BYTES)).rstrip("\n")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", words))])
    return [schema.ContentToolCallContent(content=_text(f"{fence}{language}\n{words}\n{fence}"))]


def _diffs(plan: Plan | None, redact: Redact) -> list[CallContent]:
    """The old and new text of each file; nothing if one is not text, or they are too large."""
    changes = plan.changes if plan else ()
    if sum(len(change.old or b"") + len(change.new) for change in changes) > DIFF_BYTES:
        return []
    found: list[CallContent] = []
    for change in changes:
        old, new = (redact(decode(side or b"").text) for side in (change.old, change.new))
        if "\0" in old or "\0" in new:
            return []
        before = None if change.old is None else old
        found.append(
            schema.FileEditToolCallContent(path=str(change.path), old_text=before, new_text=new)
        )
    return found
