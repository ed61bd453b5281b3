"""What a small model gets in any tool mode: a first look, and checks on what it does."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from tyke.core.events import Notice, RunIO, StreamReset, TextDelta
from tyke.core.messages import HARNESS, Context, Message, Text, ToolCall, ToolResult, user
from tyke.core.model import Request, Send
from tyke.core.text import listed
from tyke.extensions.small_model import RunGuide, intent, mentions
from tyke.extensions.small_model.by_meaning import SearchByMeaning
from tyke.extensions.small_model.example import FILE, ORDER, SORTING, TABLE, actions_of
from tyke.extensions.small_model.first_look import FirstLook, Glimpse
from tyke.extensions.small_model.guided.turn import GuidedTurn, note_of
from tyke.extensions.small_model.intent import Intent
from tyke.safety.policy import Effect
from tyke.tools.arguments import fit
from tyke.tools.base import ToolContext
from tyke.tools.catalog import canonical
from tyke.tools.extension import Extension

READERS = ("read_file", "search_files", "query_table")
REPEATED = "Not run: you have made this call already. Use its result, or answer."
QUESTION = " The user only asked a question, so answer it in words."
MOST_REPEATS = 2  # refused in one run, after which the model must answer
AFTER_GREP = "Try search_files, with other words for the same thing."
SHORT = 300  # characters: a longer answer is an explanation, whose figures may be its own


@dataclass(frozen=True)
class Doubt:
    note: str  # for the person, after an answer that stays in doubt
    complaint: str = ""  # for the model, which then answers once more


UNSURE = Doubt("No file was changed. If you meant that as an order, say it more bluntly.")


class SmallModel(Extension):
    """One for each run, and only for a model with `Capabilities.small`."""

    def __init__(self, offline: bool, llama_server: str | None) -> None:
        self._by_meaning = SearchByMeaning(offline, llama_server)
        self._look: list[Glimpse] = []
        self._sources: dict[str, str] = {}
        self._intents: dict[str, Intent] = {}  # of each of the person's messages
        self._asking: tuple[GuidedTurn, Send] | None = None  # at the latest step
        self._effects: dict[str, Effect] = {}  # by call
        self._done: list[tuple[Effect, bool]] = []  # each call's effect, and whether it succeeded
        self._made: list[tuple[str, object]] = []  # since a file last changed
        self._repeats = 0
        self._sent_back = False

    def turn_context(self, context: ToolContext, message: Message) -> Iterable[Context]:
        tools = context.tools()
        if not any(name in tools for name in READERS):
            return ()
        look = FirstLook(context, message.text)
        self._look = list(look.glimpses(tables="query_table" in tools))
        self._sources = look.sources
        return [Context(glimpse.text, source=glimpse.source) for glimpse in self._look]

    def before_request(self, context: ToolContext, request: Request) -> Request:
        if self._repeats >= MOST_REPEATS:
            request = replace(request, must_answer=True)
        guide, sections = RunGuide(context, self._look), request.sections
        if sorting := intent.section(actions_of(request.tools, guide.examples)):
            sections = [*sections, (SORTING, sorting)]
        return replace(request, sections=sections, guide=guide)

    def reply(self, context: ToolContext, request: Request, send: Send) -> Message:
        request = replace(request, messages=tuple(request.messages))  # the list goes on growing
        turn, run = GuidedTurn(request, RunGuide(context, self._look)), context.run
        self._asking = turn, send
        reply = send(request, run)
        self._by_meaning.serve(turn.task, reply.author)
        if plan := ORDER if request.must_call else note_of(reply).plan:
            asked: Intent = "unsure" if note_of(reply).unsure else "question"
            self._intents[turn.task] = "order" if plan.split()[0] == ORDER else asked
        if reply.calls or reply.truncated or request.schema is not None or not request.tools:
            return reply
        doubt = self._doubt(context, turn, reply)
        if doubt and doubt.complaint and not (self._sent_back or request.must_answer):
            self._sent_back = True
            run.emit(StreamReset())
            run.emit(Notice(f"Sent back: {doubt.complaint}", "debug"))
            messages = [*request.messages, reply, user(doubt.complaint, HARNESS)]
            reply = send(replace(request, messages=messages, must_call=True), run)
            if reply.calls or reply.truncated:
                return reply
            doubt = self._doubt(context, turn, reply)
        cites = self._intents.get(turn.task) != "order"
        note = doubt.note if doubt else _source(reply.text, turn.task, self._sources) * cites
        if not (note and reply.text.strip()):
            return reply
        run.emit(TextDelta(f"\n\n{note}"))
        return replace(reply, parts=(*reply.parts, Text(f"\n\n{note}")))

    def read_only(self, context: ToolContext, call: ToolCall) -> bool:
        return self._effect(context, call) in ("write", "shell") and not self._is_order(context)

    def before_call(self, context: ToolContext, call: ToolCall) -> str | None:
        # Other calls may be meant twice, as two throws of a die are.
        if self._effect(context, call) == "read" and (call.name, call.args) in self._made:
            self._repeats += 1
            return REPEATED
        return None

    def after_call(self, context: ToolContext, call: ToolCall, result: ToolResult) -> ToolResult:
        effect, name = self._effect(context, call), canonical(call.name)
        if name == "search_files" and result.data:
            result = self._by_meaning.added_to(result, context, str(call.args.get("path") or "."))
            self._sources |= {each.path: str(each) for each in reversed(result.data.passages)}
        elif name in READERS and result.status == "ok" and not result.empty:
            self._sources[str(call.args.get("path"))] = result.text
        self._done.append((effect, result.status == "ok"))
        if result.changed or effect != "read":
            self._made.clear()
        elif not result.pending:
            self._made.append((call.name, call.args))
        if name == "grep" and result.empty and "search_files" in context.tools():
            return replace(result, text=f"{result.text} {AFTER_GREP}")
        if result.status == "denied" and effect == "write" and not self._is_order(context):
            return replace(result, text="Refused, so nothing was changed." + QUESTION)
        return result

    def _doubt(self, context: ToolContext, turn: GuidedTurn, reply: Message) -> Doubt | None:
        plan, changed = note_of(reply).plan, context.run.changed
        if changed:  # guided mode's report is in the tools' own words
            return None if plan else _unchanged_files(reply.text, changed)
        acted = any(ok and effect not in ("read", "shell") for effect, ok in self._done)
        if not acted and intent.section(turn.actions):
            if self._is_order(context):
                tried = bool(plan) or any(effect != "read" for effect, _ in self._done)
                return _nothing_changed(tried=tried)
            # The task leads from a file to one that is not there, so it may have been an order.
            unmade = turn.named and mentions.named_files(reply.text, turn.missing)
            if unmade or self._intents[turn.task] == "unsure":
                return UNSURE
        about_data = len(plan.split()) > 1 if plan else self._done or turn.shows(FILE, TABLE)
        return _invented_figures(reply.text, turn.evidence) if about_data else None

    def _is_order(self, context: ToolContext) -> bool:
        if self._asking is None:  # the person called the tool, with no model between
            return True
        turn, send = self._asking
        task = turn.task
        if task not in self._intents:
            quiet = RunIO(ask=context.run.ask, cancel=context.run.cancel)
            self._intents[task] = intent.ask(
                turn.request, task, turn.actions, lambda asked: send(asked, quiet)
            )
            context.run.emit(Notice(f"Intent: {self._intents[task]}.", "debug"))
        return self._intents[task] == "order"

    def _effect(self, context: ToolContext, call: ToolCall) -> Effect:
        """What a call would do. An agent's notes in its own folder are not the person's files."""
        if call.id not in self._effects:
            tools = context.tools()
            self._effects[call.id] = "read"  # a call that cannot be planned does not run
            if tool := tools.get(call.name) or tools.get(canonical(call.name)):
                with suppress(Exception):  # the executor plans it again, and reports the fault
                    plan = tool.plan(context, fit(call.args, tool.spec))
                    zones = {context.workspace.zone(path, writing=True) for path in plan.writes}
                    own = plan.effect == "write" and zones <= {"agent_home"}
                    theirs = "write" if plan.writes and plan.effect != "shell" else plan.effect
                    self._effects[call.id] = "trusted" if own else theirs
        return self._effects[call.id]


def _nothing_changed(*, tried: bool) -> Doubt:
    complaint = "No file has changed. Make the change with a tool, or say that you cannot."
    return Doubt("No file was changed.", "" if tried else complaint)


def _unchanged_files(answer: str, changed: Collection[str]) -> Doubt | None:
    """The account of a change names a file that the change did not touch."""
    names = mentions.spelt_names(answer)
    if all(mentions.named_files(name, changed) for name in names):
        return None
    return Doubt(f"Only these files changed: {listed(list(changed))}.")


def _invented_figures(answer: str, evidence: str) -> Doubt | None:
    if len(answer) > SHORT or not (figures := mentions.unfounded(answer, evidence)):
        return None
    return Doubt(
        f"Check {listed(figures)}: it is not in anything that was read or worked out.",
        f"{figures[0]} is not in anything that you were shown. Find it or work it out with a tool.",
    )


def _source(answer: str, question: str, sources: Mapping[str, str]) -> str:
    """The place whose text holds most of what the answer adds to the question, if any does."""
    support = {place: mentions.support(answer, question, text) for place, text in sources.items()}
    best = max(support, key=support.__getitem__, default="")
    if support.get(best, 0) < mentions.SUPPORTED or best in answer:
        return ""
    return f"Source: {best}"
