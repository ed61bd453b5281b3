"""Works out an agent's mode from flags, settings, its header, its folders and its model."""

from dataclasses import dataclass, replace

from tyke.config.options import Options
from tyke.config.settings import Settings
from tyke.core.errors import UsageError
from tyke.safety.policy import MODES, Mode, lowest
from tyke.safety.workspace import Workspace, in_git
from tyke.spec.agent_file import AgentSpec


@dataclass(frozen=True, eq=False, repr=False)
class AgentModes:
    agent: AgentSpec
    options: Options
    settings: Settings
    workspace: Workspace
    small: bool  # whether the model is, as far as is known

    @property
    def current(self) -> Mode:
        return lowest(self.chosen or self.usual, self.agent.mode)

    @property
    def chosen(self) -> Mode | None:
        """The mode that a flag or a setting names."""
        if self.options.mode or self.options.usual_mode:
            return self.options.mode
        configured: Mode | None = self.settings.config.get("mode")
        return configured

    @property
    def usual(self) -> Mode:
        """The mode when the user chose none. A small model may take a question for an order."""
        usual = self.options.usual_mode or self.of_folder
        return lowest(usual, "ask" if self.small else None, self.agent.mode)

    @property
    def of_folder(self) -> Mode:
        return "auto" if all(map(in_git, self.workspace.roots)) else "ask"

    @property
    def depends_on_model(self) -> bool:
        """Whether the mode would be lower if the model turned out to be small."""
        return not self.chosen and self.current == "auto"

    @property
    def offered(self) -> tuple[Mode, ...]:
        """Those that the agent's header leaves open."""
        return MODES[: MODES.index(self.agent.mode or "yolo") + 1]

    @property
    def limit(self) -> str:
        return f"{self.agent.path}: its `mode` allows no more than {self.agent.mode}."

    def check(self, mode: str) -> None:
        if mode not in self.offered:
            raise UsageError(self.limit)

    def inherited_options(self) -> Options:
        """For a session that works for this one. It gets this mode, or `ask` for a small model."""
        chosen = self.current if self.chosen else None
        return replace(self.options, mode=chosen, usual_mode=self.usual)
