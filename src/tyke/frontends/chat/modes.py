"""Steps through the modes, and knows which one an approved plan is carried out in."""

from tyke.agent.session import Session
from tyke.safety.policy import MODES, Mode


class ModeChanges:
    """Each method gives the session to go on with."""

    def __init__(self, first: Session) -> None:
        self._steps = [mode for mode in MODES if mode != "yolo" or first.mode == "yolo"]
        self._before_plan: Mode | None = None  # None leaves it to the default

    def settled(self, session: Session) -> None:
        """The person has used this mode. One that they only step past is not gone back to."""
        if session.mode != "plan":
            self._before_plan = session.modes.chosen

    def step(self, session: Session) -> Session:
        after = MODES.index(session.mode) + 1
        for mode in (*MODES[after:], *MODES[:after]):
            # An agent's header may hold the mode below the one that is asked for.
            if mode in self._steps and (stepped := session.with_options(mode=mode)).mode == mode:
                return stepped
        return session

    def leave_plan(self, session: Session) -> Session:
        session = session.with_options(mode=self._before_plan)
        if session.mode == "plan":  # config.toml makes it the default
            session = session.with_options(usual_mode=session.modes.of_folder)
        return session
