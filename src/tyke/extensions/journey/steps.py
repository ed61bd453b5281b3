"""The seven steps in which a blank agent is raised, and how far an agent has come."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from tyke.core.json_store import JsonStore
from tyke.spec.naming import given_name, own_file

StepStatus = Literal["open", "done", "skipped"]

PROGRESS = ".tyke/journey.json"  # in a folder that no tool writes unasked
OLD_SKIP = "- Research: skipped"  # how earlier releases ended the journey, in MEMORY.md
FINISHED = "I am all grown up! Give me a task, or ask me to learn a new skill."


class Stage(NamedTuple):
    """A step either has the agent write `file`, as `instruction` says, or installs `skill`."""

    id: str  # stored, so it never changes
    title: str
    question: str
    file: str = ""
    instruction: str = ""
    skill: str = ""
    choices: tuple[str, ...] = ("skip",)  # the buttons. Any but "yes" goes on without the step


STAGES = (
    Stage(
        "user",
        "Meet you",
        "Who are you? Tell me your name and a little about yourself.",
        "USER.md",
        "Put in it my name and all that I said about myself.",
    ),
    Stage(
        "identity",
        "Get a name",
        "What is my name, and what should my character be?",
        "IDENTITY.md",
        'Start it with "Name: " and the name that I gave you, then add your character.',
    ),
    Stage("mission", "Find a mission", "What is my mission?", "MISSION.md", "Put my answer in it."),
    Stage("goals", "Set goals", "What are my first goals?", "GOALS.md", "Put my answer in it."),
    Stage(
        "memory",
        "Gain memory",
        "Shall I install my memory skill?",
        skill="remember",
        choices=("yes", "no"),
    ),
    Stage(
        "web",
        "Read the web",
        "Shall I install my skill for reading web pages?",
        skill="web_fetch",
        choices=("yes", "no"),
    ),
    Stage(
        "research",
        "Do research",
        "Shall I install my research skill? It needs a Perplexity key, so you may skip it.",
        skill="perplexity_research",
        choices=("yes", "skip"),
    ),
)


@dataclass(frozen=True)
class Journey:
    """Until the end, a step is done while its file is there, so undoing a turn reopens its step.

    Skipped steps are recorded at once, and all steps at the end, after which files may be tidied.
    """

    home: Path

    def exists(self, stage: Stage) -> bool:
        if stage.file:
            return bool(own_file(self.home, stage.file))
        return (self.home / "skills" / f"{stage.skill}.md").is_file()

    def statuses(self) -> dict[str, StepStatus]:
        recorded = self._recorded()
        if not recorded and OLD_SKIP in own_file(self.home, "MEMORY.md"):
            recorded = {s.id: "skipped" if s.id == "research" else "done" for s in STAGES}
        return {s.id: "done" if self.exists(s) else recorded.get(s.id, "open") for s in STAGES}

    def current(self) -> Stage | None:
        statuses = self.statuses()
        return next((stage for stage in STAGES if statuses[stage.id] == "open"), None)

    def answered(self) -> list[Stage]:
        """Those whose answer the person can still correct."""
        statuses = self.statuses()
        return [stage for stage in STAGES if stage.file and statuses[stage.id] != "open"]

    def question(self) -> str:
        return stage.question if (stage := self.current()) else FINISHED

    def greeting(self, *, guided: bool = True) -> str:
        """What a front end says for the agent before the first message."""
        name, stage = given_name(self.home), self.current() if guided else None
        hello = f"Hello, I am {name}." if name else "Hello!"
        if stage is STAGES[0] and not name:
            hello += " I am new, and I know nothing yet. Will you raise me?"
        return f"{hello} {stage.question if stage else 'What shall we do?'}"

    def choose(self, stage: Stage, choice: str) -> None:
        """Carry out one of the stage's `choices`."""
        if choice == "yes":
            from tyke.extensions import skills

            skills.install(self.home, stage.skill)
        else:
            self._store().write(self._recorded() | {stage.id: "skipped"})
        self.record_if_finished()

    def record_if_finished(self) -> None:
        if "open" not in (statuses := self.statuses()).values() and statuses != self._recorded():
            self._store().write(statuses)

    def _recorded(self) -> dict[str, StepStatus]:
        steps = self._store().read()
        return {id: "done" if was == "done" else "skipped" for id, was in steps.items()}

    def _store(self) -> JsonStore:
        return JsonStore(self.home / PROGRESS, "steps", private=False, indent=1)
