"""What is known in the current turn: the task, its first look, its plan and the steps so far."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property

from tyke.core.messages import HARNESS, Context, Json, Message, ToolCall, ToolResult
from tyke.core.model import Request
from tyke.extensions.small_model import RunGuide, mentions
from tyke.extensions.small_model.example import FILE, PASSAGES, Action, actions_of
from tyke.extensions.small_model.first_look import Glimpse, known_files

KEY, VERSION = "guided", 2  # of the note in a reply's `provider_data`
QUOTED_CHARS = 60  # of a line, by which the model names it


@dataclass(frozen=True)
class GuidedNote:
    """What a reply keeps, so that later requests can repeat its own byte for byte."""

    plan: str = ""
    cue: str = ""  # the words that came just before it
    action: str = ""
    todo: Sequence[str] = ()  # the steps that were left before it
    then: Sequence[str] = ()  # those that are left if it succeeds
    wrote: Sequence[Json] = ()  # the arguments of its calls, as the model wrote them
    unsure: bool = False  # the task was planned as a question, but may be an order

    def stored(self) -> Json:
        return {KEY: {"version": VERSION, **asdict(self)}}


def note_of(message: Message) -> GuidedNote:
    """Empty for a reply that was made in another mode, or by another version."""
    fields = dict((message.provider_data or {}).get(KEY, {}))
    return GuidedNote(**fields) if fields.pop("version", None) == VERSION else GuidedNote()


def is_task(message: Message) -> bool:
    """A line typed in mid-turn counts, as it may change the plan."""
    return message.role == "user" and message.author != HARNESS


@dataclass(frozen=True)
class GuidedStep:
    """One reply's calls, with their results."""

    note: GuidedNote
    action: Action | None  # None if its tool is no longer on offer
    calls: list[ToolCall]
    results: list[ToolResult]

    @property
    def succeeded(self) -> bool:
        return all(r.status == "ok" for r in self.results) and not self.found_nothing

    @property
    def found_nothing(self) -> bool:
        return all(result.empty for result in self.results)


class GuidedTurn:
    def __init__(self, request: Request, guide: RunGuide) -> None:
        self.request, self.actions = request, actions_of(request.tools, guide.examples)
        self._guide = guide
        messages = request.messages
        start = max((i for i, message in enumerate(messages) if is_task(message)), default=0)
        self._messages = messages[start:]
        self.task = messages[start].text if messages else ""
        replies = [message for message in self._messages if message.role == "assistant"]
        planned = next((note for note in map(note_of, replies) if note.plan), GuidedNote())
        self.plan, self.unsure = planned.plan, planned.unsure

    @cached_property
    def steps(self) -> list[GuidedStep]:
        steps = []
        for message in self._messages:
            if message.calls:
                note = note_of(message)
                steps.append(GuidedStep(note, self.actions.get(note.action), message.calls, []))
            elif steps:
                steps[-1].results.extend(message.results)
        return steps

    @cached_property
    def look(self) -> list[Glimpse]:
        """Empty if the task came without one, as a line typed in mid-turn does."""
        parts = self._messages[0].parts if self._messages else ()
        sources = {part.source for part in parts if isinstance(part, Context)}
        return [glimpse for glimpse in self._guide.look if glimpse.source in sources]

    def shows(self, *sources: str) -> bool:
        return any(part.source in sources for part in self.look)

    @property
    def has_seen_text(self) -> bool:
        looked = (s for s in self.steps if s.action and s.action.kind == "look" and s.succeeded)
        return self.shows(FILE, PASSAGES) or any(looked)

    @property
    def quotes_a_file(self) -> bool:
        """Whether the task shares a word, other than a file's name, with the lines shown."""
        lines = (glimpse.body for glimpse in self.look if glimpse.source == FILE)
        words = mentions.stems(mentions.without_names(self.task)) & mentions.stems("\n".join(lines))
        return any(len(word) > 2 for word in words)

    @property
    def quotes_a_line(self) -> bool:
        """Whether the task holds the whole of a line that was shown."""
        task = mentions.without_names(mentions.ends(self.task))
        quotes = (quote for lines in self.lines.values() for quote in lines if len(quote) > 2)
        return any(mentions.mentioned(task, quote) for quote in quotes)

    @cached_property
    def lines(self) -> dict[str, dict[str, int]]:
        """For each file in the first look, the numbers of the lines shown, by their text."""
        return {each.path: _by_quote(each.lines) for each in self.look if each.source == FILE}

    @cached_property
    def has_address(self) -> bool:
        """Whether a web address has come up, or a name that may be one."""
        return "://" in self.evidence or bool(self.missing)

    @cached_property
    def evidence(self) -> str:
        """All that the model has been told, as opposed to what it has said."""
        told = [m.content for m in self.request.messages if m.role == "user"]
        told += [result.text for m in self.request.messages for result in m.results]
        return "\n".join([self.request.system, *told])

    @cached_property
    def files(self) -> list[str]:
        return known_files(self._guide.context.workspace, self._guide.context.run.redact)

    @cached_property
    def named(self) -> list[str]:
        """The files that the task names."""
        return mentions.named_files(self.task, self.files)

    @cached_property
    def missing(self) -> list[str]:
        """The names that the task spells and that no known file has."""
        spelt = mentions.spelt_names(self.task)
        return [name for name in spelt if not mentions.named_files(name, self.named)]

    @cached_property
    def shown(self) -> list[str]:
        """The files whose names came up in the first look's text or in a result."""
        texts = [part.text for part in self.look if part.source == FILE]
        texts += [r.text for step in self.steps for r in step.results if r.status == "ok"]
        return mentions.named_files("\n".join(texts), self.files)

    def of_kind(self, *kinds: str) -> tuple[Action, ...]:
        return tuple(action for action in self.actions.values() if action.kind in kinds)


def _by_quote(lines: Mapping[int, str]) -> dict[str, int]:
    quotes: dict[str, int] = {}
    for number, line in lines.items():
        quote = line.strip()[:QUOTED_CHARS]
        quotes[f"{quote} #{number}" if quote in quotes else quote] = number
    return quotes
